"""Translation of indexing, slicing and item assignment on sequences, dicts and objects."""

import operator
from functools import partial

from smtmc.frontends.python.translation.core.execution import SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import UntranslatableError, join_shapes
from smtmc.frontends.python.translation.core.symbolic import (
    MutableCell,
    ObjectValue,
    PythonValue,
    get_python_type,
    get_tuple_items,
    is_concrete,
    make_tuple,
)
from smtmc.frontends.python.translation.core.tuning import TUNING
from smtmc.frontends.python.translation.core.value_converter import is_term_backed
from smtmc.frontends.python.translation.datamodel import mappings
from smtmc.frontends.python.translation.datamodel.dispatch import (
    apply_operation,
    call_special_method,
    has_enum_members,
    split_enum_members,
)
from smtmc.frontends.python.translation.datamodel.operators import (
    convert_to_integer,
    fold_constants,
    get_item_shape,
    translate_length,
    unwrap_collection,
    wrap_collection,
)
from smtmc.frontends.python.translation.prelude import sequences
from smtmc.model.terms import Except, Symbol, Term


def translate_subscript(
    execution: SymbolicExecution, container: PythonValue, index: PythonValue
) -> PythonValue:
    def look_up_index(container: PythonValue, index: PythonValue) -> PythonValue:
        if isinstance(container, ObjectValue):
            return call_special_method(execution, "__getitem__", container, index)
        if mappings.is_mapping(container):
            return mappings.look_up_key(execution, container, index, partial(execution.fail_path, KeyError))
        if isinstance(container, dict | frozendict):
            raise UntranslatableError(
                f"a lookup in a {type(container).__name__}, which is a subclass of dict"
            )
        if is_concrete(container, index):
            return fold_constants(execution, operator.getitem, container, index)
        if has_enum_members(index):
            return split_enum_members(execution, look_up_index, container, index)
        return execution.dispatch_on_types(
            lambda content: _read_item(execution, content, index), unwrap_collection(execution, container)
        )

    return apply_operation(
        execution,
        "[]",
        partial(execution.dispatch_on_types, look_up_index),
        container,
        index,
        folds_constants=True,
    )


def _translate_index(execution: SymbolicExecution, content: PythonValue, index: PythonValue) -> Term:
    """Return `index` as the core's 1-based position in `content`. Fail if it is out of range."""
    factory, make_op = execution.factory, execution.factory.make_op
    number, size = (
        convert_to_integer(execution, index),
        convert_to_integer(execution, translate_length(execution, content)),
    )
    position = make_op(
        "add", factory.make_ite(make_op("lt", number, 0), make_op("add", number, size), number), 1
    )
    execution.fail_if(
        factory.make_disjunction([make_op("lt", position, 1), make_op("lt", size, position)]), IndexError
    )
    return position


def _read_item(execution: SymbolicExecution, content: PythonValue, index: PythonValue) -> PythonValue:
    position, items = _translate_index(execution, content, index), get_tuple_items(content)
    if items is not None and is_concrete(index):
        return items[index]
    if items is None or is_term_backed(content):
        return execution.wrap_term(
            execution.factory.make_op("apply", execution.convert_to_term(content), position),
            get_item_shape(execution, content),
        )
    return execution.merge_values(
        [
            (execution.factory.make_op("same", position, item_position), item)
            for item_position, item in enumerate(items, 1)
        ]
    )


def store_item(
    execution: SymbolicExecution, container: PythonValue, index: PythonValue, item: PythonValue
) -> None:
    factory = execution.factory

    def replace_item(item: PythonValue, content: PythonValue, index: PythonValue) -> PythonValue:
        position, items = _translate_index(execution, content, index), get_tuple_items(content)
        if items is None:
            term = Except(
                execution.convert_to_term(content), position, Symbol("old"), execution.convert_to_term(item)
            )
            return execution.wrap_collection_term(
                term, tuple, join_shapes([get_item_shape(execution, content), execution.infer_shape(item)])
            )
        position_tests = [
            factory.make_op("same", position, item_position) for item_position in range(1, len(items) + 1)
        ]
        return make_tuple(
            execution.merge_values([(is_target, item), (factory.make_not(is_target), old_item)])
            for is_target, old_item in zip(position_tests, items, strict=True)
        )

    def write_item(item: PythonValue, container: PythonValue, index: PythonValue) -> None:
        cell = require_local(container)
        item = convert_to_byte(execution, item) if cell.cls is bytearray else item
        execution.write_cell(
            cell, execution.dispatch_on_types(partial(replace_item, item), cell.content, index)
        )

    def dispatch_on_operands(container: PythonValue, index: PythonValue, item: PythonValue) -> None:
        execution.dispatch_on_types(partial(store_in_container, index, item), container)

    def store_in_container(index: PythonValue, item: PythonValue, container: PythonValue) -> None:
        if isinstance(container, ObjectValue):
            call_special_method(execution, "__setitem__", container, index, item)
        elif (cell := require_local(container)).cls is dict:
            execution.write_cell(cell, mappings.add_entry(execution, execution.read_cell(cell), index, item))
        else:
            split_enum_members(execution, partial(write_item, item), cell, index)

    apply_operation(execution, "[]=", dispatch_on_operands, container, index, item)


def delete_item(execution: SymbolicExecution, container: PythonValue, index: PythonValue) -> None:
    def delete_from_container(index: PythonValue, container: PythonValue) -> None:
        if isinstance(container, ObjectValue):
            call_special_method(execution, "__delitem__", container, index)
        elif (cell := require_local(container)).cls is dict:
            mappings.delete_key(execution, cell, index)
        else:
            execution.translate_call(sequences.delete_item, cell, index)

    def dispatch_on_container(container: PythonValue, index: PythonValue) -> None:
        execution.dispatch_on_types(partial(delete_from_container, index), container)

    apply_operation(execution, "del[]", dispatch_on_container, container, index)


def require_local(container: PythonValue) -> MutableCell:
    """Return `container` if the translated call created it. No other container may be mutated."""
    if not isinstance(container, MutableCell):
        raise UntranslatableError(
            f"a change to a {get_python_type(container).__name__} that outlives the call"
        )
    return container


def convert_to_byte(execution: SymbolicExecution, value: PythonValue) -> PythonValue:
    def check_byte_range(value: PythonValue) -> PythonValue:
        number = convert_to_integer(execution, value)
        execution.fail_if(
            execution.factory.make_disjunction(
                [execution.factory.make_op("lt", number, 0), execution.factory.make_op("lt", 255, number)]
            ),
            ValueError,
        )
        return execution.wrap_integer(number)

    return apply_operation(execution, "byte", partial(split_enum_members, execution, check_byte_range), value)


def translate_slice(
    execution: SymbolicExecution,
    container: PythonValue,
    start: PythonValue,
    stop: PythonValue,
    step: PythonValue,
) -> PythonValue:
    factory, make_op = execution.factory, execution.factory.make_op

    def clamp_bound(bound: PythonValue, default: Term, size: Term) -> Term:
        if bound is None:
            return default
        number = convert_to_integer(execution, bound)
        from_end = make_op("add", number, size)
        return factory.make_ite(
            make_op("lt", number, 0),
            factory.make_ite(make_op("lt", from_end, 0), execution.convert_to_term(0), from_end),
            factory.make_ite(make_op("lt", size, number), size, number),
        )

    def slice_content(
        content: PythonValue, start: PythonValue, stop: PythonValue, step: PythonValue
    ) -> PythonValue:
        if (items := get_tuple_items(content)) is not None and is_concrete(start, stop, step):
            return make_tuple(fold_constants(execution, operator.getitem, items, slice(start, stop, step)))
        if step is not None:
            if not is_concrete(step):
                raise UntranslatableError("a slice whose step depends on the state")
            return execution.translate_call(sequences.slice_with_step, content, start, stop, step)
        size = convert_to_integer(execution, translate_length(execution, content))
        first, last = (
            make_op("add", clamp_bound(start, execution.convert_to_term(0), size), 1),
            clamp_bound(stop, size, size),
        )
        is_short = items is not None and len(items) <= TUNING.max_case_split_length
        if is_short and execution.max_argument_length is not None:
            return slice_items(content, first, last)
        return execution.wrap_collection_term(
            make_op("subsequence", execution.convert_to_term(content), first, last),
            tuple,
            get_item_shape(execution, content),
        )

    def slice_items(content: PythonValue, first: Term, last: Term) -> PythonValue:
        """Return a union of tuples of known lengths, for the positions from `first` to `last`."""
        items, length = get_tuple_items(content) or (), make_op("sub", last, make_op("sub", first, 1))

        def select_items(count: int) -> PythonValue:
            return make_tuple(
                execution.merge_values(
                    [
                        (make_op("same", first, start + 1), items[start + offset])
                        for start in range(len(items) - count + 1)
                    ]
                )
                for offset in range(count)
            )

        branches = [
            (make_op("same", length, count), partial(select_items, count))
            for count in range(1, len(items) + 1)
        ]
        return execution.fork_with_default(branches, lambda: ())

    def slice_container(
        container: PythonValue, start: PythonValue, stop: PythonValue, step: PythonValue
    ) -> PythonValue:
        if is_concrete(container, start, stop, step):
            return fold_constants(execution, operator.getitem, container, slice(start, stop, step))
        content = split_enum_members(
            execution, slice_content, unwrap_collection(execution, container), start, stop, step
        )
        return wrap_collection(execution, get_python_type(container), content)

    def dispatch_on_operands(container: PythonValue, *bounds: PythonValue) -> PythonValue:
        return execution.dispatch_on_types(
            lambda alternative: slice_container(alternative, *bounds), container
        )

    return apply_operation(
        execution, "[::]", dispatch_on_operands, container, start, stop, step, folds_constants=True
    )
