"""Dispatch of an operation on the operand types that the operation tables list."""

from collections.abc import Callable, Mapping
from functools import partial
from inspect import getattr_static
from itertools import product
from types import FunctionType
from typing import Any

from smtmc.frontends.python.modeling.codec import is_enum
from smtmc.frontends.python.translation.core.execution import SymbolicExecution
from smtmc.frontends.python.translation.core.operand_types import classify_operand
from smtmc.frontends.python.translation.core.shapes import UntranslatableError
from smtmc.frontends.python.translation.core.symbolic import (
    ObjectValue,
    OpaqueValue,
    PythonValue,
    Stream,
    TermValue,
    UnionValue,
    get_python_type,
    get_type_name,
    is_concrete,
    list_alternatives,
)
from smtmc.frontends.python.translation.datamodel.operations import get_support


def apply_operation(
    execution: SymbolicExecution,
    name: str,
    translate: Callable[..., PythonValue],
    *operands: PythonValue,
    keywords: Mapping[str, PythonValue] = frozendict(),
    folds_constants: bool = False,
) -> PythonValue:
    """Call `translate` if the tables list the types of `operands` for the operation `name`.

    `folds_constants` means that `translate` has CPython evaluate concrete operands, which may have any type.
    """
    operand_count = len(operands)

    def apply_to_values(*values: PythonValue) -> PythonValue:
        support = _find_support(name, values, keywords)
        if support <= {"translated"} or (folds_constants and is_concrete(*values)):
            return translate(
                *values[:operand_count], **dict(zip(keywords, values[operand_count:], strict=True))
            )
        if support == {"raising"}:
            execution.fail_path(TypeError)
        for index, value in enumerate(values):
            # One operand at a time, as splitting the others too would only enlarge the terms.
            if isinstance(value, UnionValue):
                return execution.dispatch_on_types(partial(apply_to_alternative, values, index), value)
        if folds_constants and has_enum_members(*values):
            return split_enum_members(execution, apply_to_values, *values)
        for index, value in enumerate(values):
            prefix, suffix = values[:index], values[index + 1 :]
            if (
                name not in ("next", "in", ".update")
                and _is_only_iterable(value)
                and _find_support(name, (*prefix, Stream([]), *suffix), keywords) == {"translated"}
            ):
                return apply_to_values(*prefix, execution.translate_call(iter, value), *suffix)
        labels = [""] * operand_count + [f"{keyword}=" for keyword in keywords]
        signature = ", ".join(
            label + get_type_name(value) for label, value in zip(labels, values, strict=True)
        )
        subject = (
            f"a call of {name.lstrip('.')}"
            if name[-1].isalpha() and name not in ("in", "is")
            else f"`{name}`"
        )
        raise UntranslatableError(f"{subject} on ({signature})")

    def apply_to_alternative(
        values: tuple[PythonValue, ...], index: int, alternative: PythonValue
    ) -> PythonValue:
        return apply_to_values(*values[:index], alternative, *values[index + 1 :])

    return apply_to_values(*operands, *keywords.values())


def _find_support(
    name: str, values: tuple[PythonValue, ...], keywords: Mapping[str, PythonValue]
) -> set[str]:
    """Return the support for each combination of the types of `values`, the last of which are keywords."""
    alternatives = list(map(list_alternatives, values))
    if any(isinstance(alternative, OpaqueValue) for group in alternatives for alternative in group):
        return {"unlisted"}
    count = len(values) - len(keywords)
    return {
        get_support(name, types[:count], tuple(zip(keywords, types[count:], strict=True)))
        for types in product(*({classify_operand(value) for value in group} for group in alternatives))
    }


def _is_only_iterable(value: PythonValue) -> bool:
    """Return whether `value` is an object that each built-in function treats like its iterator."""
    conversions = "__bytes__", "__buffer__", "__index__", "__radd__"
    return (
        isinstance(value, ObjectValue)
        and hasattr(value.cls, "__iter__")
        and not any(hasattr(value.cls, name) for name in conversions)
    )


def call_special_method(
    execution: SymbolicExecution,
    name: str,
    receiver: PythonValue,
    /,
    *args: PythonValue,
    **keywords: PythonValue,
) -> PythonValue:
    """Call the method `name` of the class of `receiver`, as an operator does."""
    cls = get_python_type(receiver)
    if not isinstance(method := getattr_static(cls, name, None), FunctionType):
        raise UntranslatableError(f"an operation on a {cls.__name__}, which does not define {name}")
    return execution.translate_call(method, receiver, *args, **keywords)


def split_enum_members(
    execution: SymbolicExecution, operation: Callable[..., PythonValue], *values: PythonValue
) -> PythonValue:
    """Apply `operation` to `values`, with a case split on the members of each symbolic enum."""

    def expand_enum(value: PythonValue) -> PythonValue:
        if not (isinstance(value, TermValue) and is_enum(value.kind)):
            return value
        members: Any = value.kind
        return UnionValue(
            [
                (execution.factory.make_op("same", value.term, execution.convert_to_term(member)), member)
                for member in members
            ]
        )

    return execution.dispatch_on_types(
        lambda *alternatives: execution.dispatch_on_types(operation, *map(expand_enum, alternatives)), *values
    )


def has_enum_members(*values: PythonValue) -> bool:
    return any(isinstance(value, TermValue) and is_enum(value.kind) for value in values)
