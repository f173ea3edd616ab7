"""In-place changes to the containers that the translated call created."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from smtmc.frontends.python.translation.core.execution import SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import UntranslatableError
from smtmc.frontends.python.translation.core.symbolic import (
    MutableCell,
    PythonValue,
    Stream,
    get_python_type,
    list_alternatives,
)
from smtmc.frontends.python.translation.datamodel import streams
from smtmc.frontends.python.translation.datamodel.dispatch import apply_operation
from smtmc.frontends.python.translation.datamodel.operators import (
    OPERATOR_NAMES,
    translate_binary,
    translate_concatenation,
    unwrap_collection,
)
from smtmc.frontends.python.translation.datamodel.subscripts import convert_to_byte, require_local
from smtmc.frontends.python.translation.prelude import dicts, sequences


def collect_bytes(execution: SymbolicExecution, items: PythonValue) -> PythonValue:
    """Return `tuple(bytes(items))`, where `items` is an iterable."""
    if execution.catching_scope and any(isinstance(source, Stream) for source in list_alternatives(items)):
        # An item that is out of range raises before the iterator computes the next one.
        source = streams.create_stream(execution, items)
        converted = streams.map_stream(execution, source, partial(convert_to_byte, execution))
        return streams.collect_tuple(execution, streams.create_iterator(execution, lambda: converted))
    content = streams.collect_tuple(execution, items)
    source = streams.create_stream(execution, content)
    converted = streams.map_stream(execution, source, partial(convert_to_byte, execution))
    if streams.infer_item_shape(execution, source.steps) <= {int}:
        streams.raise_failures(execution, converted)
        return content
    return streams.collect_tuple(execution, streams.create_iterator(execution, lambda: converted))


def _collect_items(execution: SymbolicExecution, cell: MutableCell, items: PythonValue) -> PythonValue:
    return (
        collect_bytes(execution, items) if cell.cls is bytearray else streams.collect_tuple(execution, items)
    )


def extend_container(execution: SymbolicExecution, container: PythonValue, items: PythonValue, /) -> None:
    """Translate `extend` or `update`. CPython adds each item before an iterator computes the next one."""
    cell = require_local(container)
    if any(
        isinstance(alternative, Stream) and (cell, "") in alternative.reads
        for alternative in list_alternatives(items)
    ):
        raise UntranslatableError(f"a {cell.cls.__name__} that is extended by an iterator that reads it")
    if execution.catching_scope and streams.can_raise(items):
        raise UntranslatableError(
            f"a {cell.cls.__name__} that is extended by an iterator that may raise, in a `try`"
        )
    if cell.cls is set:
        execution.write_cell(
            cell,
            translate_binary(execution, operator.or_, cell.content, streams.collect_set(execution, items)),
        )
    else:
        execution.write_cell(
            cell, translate_concatenation(execution, cell.content, _collect_items(execution, cell, items))
        )


def replace_content(execution: SymbolicExecution, container: PythonValue, items: PythonValue) -> None:
    """Translate `container[:] = items`."""

    def write_content(container: PythonValue, items: PythonValue) -> None:
        cell = require_local(container)
        execution.write_cell(cell, _collect_items(execution, cell, items))

    execution.dispatch_on_types(
        lambda alternative: apply_operation(execution, "[:]=", write_content, alternative, items), container
    )


def replace_slice(execution: SymbolicExecution, *operands: PythonValue, items: PythonValue) -> None:
    """Translate `container[start:stop] = items`, where `operands` are the first three."""
    translate = partial(execution.translate_call, sequences.replace_slice)
    apply_operation(execution, "[::]=", translate, *operands, items)


def _is_invalid_in_place_repetition(target: PythonValue, operand: PythonValue) -> bool:
    """On a subclass of int, such as an IntEnum, `*=` raises where `*` would repeat a sequence."""
    cls = get_python_type(target)
    has_sequence = any(
        issubclass(get_python_type(alternative), Sequence) for alternative in list_alternatives(operand)
    )
    return has_sequence and issubclass(cls, int) and cls not in (int, bool)


def apply_in_place(
    execution: SymbolicExecution,
    function: Callable[[Any, Any], Any],
    target: PythonValue,
    operand: PythonValue,
) -> PythonValue:
    """Return the result of an augmented assignment, where `function` is the binary operator."""

    def mutate_cell(target: PythonValue, operand: PythonValue) -> PythonValue:
        cell = require_local(target)
        if cell.cls is dict:
            execution.translate_call(dicts.update, cell, operand)
        elif function is not operator.add:
            execution.write_cell(
                cell,
                execution.dispatch_on_types(
                    partial(unwrap_collection, execution),
                    translate_binary(execution, function, cell, operand),
                ),
            )
        elif cell.cls is bytearray and any(alternative is cell for alternative in list_alternatives(operand)):
            raise UntranslatableError("`+=` of a bytearray and itself")
        else:
            extend_container(execution, cell, operand)
        return cell

    def apply_to_target(target: PythonValue) -> PythonValue:
        has_method = hasattr(get_python_type(target), f"__i{function.__name__.rstrip('_')}__")
        if not (
            has_method or (function is operator.mul and _is_invalid_in_place_repetition(target, operand))
        ):
            return translate_binary(execution, function, target, operand)
        return apply_operation(execution, f"{OPERATOR_NAMES[function]}=", mutate_cell, target, operand)

    return execution.dispatch_on_types(apply_to_target, target)
