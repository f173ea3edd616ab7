"""Formatted strings. One that depends on the state is opaque, and can serve only as a message."""

from collections.abc import Callable
from typing import Any

from smtmc.frontends.python.modeling.sources import is_standard_module
from smtmc.frontends.python.translation.core.execution import SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import (
    UntranslatableError,
    is_generated,
)
from smtmc.frontends.python.translation.core.symbolic import (
    MutableCell,
    ObjectValue,
    OpaqueException,
    OpaqueText,
    PythonValue,
    get_python_type,
    get_tuple_items,
    get_type_name,
    is_concrete,
    list_alternatives,
)
from smtmc.frontends.python.translation.core.tuning import TUNING
from smtmc.frontends.python.translation.datamodel.dispatch import has_enum_members, split_enum_members
from smtmc.frontends.python.translation.datamodel.operators import fold_constants

_CONVERSIONS: dict[int, Callable[[Any], Any]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


def create_text(execution: SymbolicExecution) -> OpaqueText:
    """A machine gets an opaque call instead, unless this is a message, as the string may be needed."""
    if execution.sample_results and not execution.is_in_message:
        raise UntranslatableError("a formatted string")
    return OpaqueText()


def format_value(execution: SymbolicExecution, value: PythonValue, conversion: int, spec: str) -> PythonValue:
    """Translate a replacement field of an f-string. `conversion` is the code of its letter, or -1."""

    def format_constant(value: Any) -> str:
        return format(_CONVERSIONS[conversion](value) if conversion in _CONVERSIONS else value, spec)

    def format_alternative(value: PythonValue) -> PythonValue:
        if has_enum_members(value):
            return split_enum_members(execution, format_alternative, value)
        if is_concrete(value):
            return fold_constants(execution, format_constant, value)
        _require_total_conversion(execution, value)
        cls = str if isinstance(value, OpaqueText) else get_python_type(value)
        # With these presentation types, an integer may be out of range.
        if spec.endswith(tuple("ceEfFgG%")) or (spec and cls not in (bool, int, str)):
            raise UntranslatableError(f"the format {spec!r} on a {cls.__name__}")
        if spec:
            fold_constants(execution, format_constant, cls())
        return create_text(execution)

    return execution.dispatch_on_types(format_alternative, value)


def _require_total_conversion(execution: SymbolicExecution, value: PythonValue, depth: int = 0) -> None:
    """Reject `value` unless converting it to a string runs no user code, and therefore cannot raise."""
    for alternative in list_alternatives(value):
        components: tuple[PythonValue, ...] = ()
        if isinstance(alternative, OpaqueText):
            classes = set[type]()
        elif isinstance(alternative, OpaqueException):
            classes = set(alternative.classes)
        elif isinstance(alternative, ObjectValue) and issubclass(alternative.cls, BaseException):
            classes, components = {alternative.cls}, (execution.read_cell(alternative.get_cell("args")),)
        elif isinstance(alternative, MutableCell):
            classes, components = set(), (execution.read_cell(alternative),)
        elif (items := get_tuple_items(alternative)) is not None:
            classes, components = set(), items
        else:
            classes = execution.shapes.list_classes(execution.infer_shape(alternative))
        if depth > TUNING.max_shape_depth or not all(map(_has_standard_conversions, classes)):
            raise UntranslatableError(f"the formatting of this {get_type_name(alternative)}")
        for component in components:
            _require_total_conversion(execution, component, depth + 1)


def _has_standard_conversions(cls: type) -> bool:
    methods = [getattr(cls, name) for name in ("__format__", "__str__", "__repr__")]
    return all(
        not hasattr(method, "__code__")
        or is_standard_module(method.__globals__.get("__name__"))
        or is_generated(method)
        for method in methods
    )
