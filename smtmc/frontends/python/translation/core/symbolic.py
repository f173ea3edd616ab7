"""Symbolic values: Python values as functions of the state. Any other object is *concrete*."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any

from smtmc.frontends.python.modeling.codec import construct_record
from smtmc.frontends.python.modeling.sources import FunctionNode
from smtmc.frontends.python.translation.core.shapes import Kind, Shape, get_kind_type
from smtmc.model.terms import Symbol, Term

type PythonValue = Any
type GuardedPythonValue = tuple[Term, PythonValue]
UNBOUND: Any = object()
# The value of a variable that a loop assigns but cannot carry in a term. Reading it is untranslatable.
UNTRACKED: Any = object()


class SymbolicObject:
    """The base class of the values that are not concrete."""


@dataclass(eq=False)
class TermValue(SymbolicObject):
    """The value of `term`, whose type is `kind`."""

    term: Term
    kind: Kind


@dataclass(eq=False)
class TupleValue(SymbolicObject):
    """A tuple of known length. `term` is the term that it was unpacked from, if any."""

    items: tuple[PythonValue, ...]
    term: Term | None = None


@dataclass(eq=False)
class RecordValue(SymbolicObject):
    cls: type
    fields: dict[str, PythonValue]


@dataclass(eq=False)
class UnionValue(SymbolicObject):
    """Values that cannot be merged, such as None and a record. Exactly one of the tests holds."""

    alternatives: list[GuardedPythonValue]
    term: Term | None = None
    shape: Shape = frozenset()  # The shape of `term`.


@dataclass(eq=False)
class MutableCell(SymbolicObject):
    """A list, set, bytearray or dict, or one attribute of an object of class `cls`.

    It was created under the condition `path`, and is writable only in `barrier`. The content of a dict is
    a tuple of pairs or, if their order is unknown, a frozendict.
    """

    cls: type
    content: PythonValue
    path: frozenset[Term]
    barrier: object
    creation_index: int


@dataclass(eq=False)
class ObjectValue(SymbolicObject):
    """A mutable instance of `cls` that the translated call created. Its identity is that of this object.

    An attribute gets its cell at the first access, as a copy of `unbound_cell`.
    """

    cls: type
    unbound_cell: MutableCell
    attributes: dict[str, MutableCell] = field(default_factory=dict)

    def get_cell(self, name: str) -> MutableCell:
        return self.attributes.setdefault(name, replace(self.unbound_cell))


class OpaqueValue(SymbolicObject):
    """A value that can be passed around, but to which no operation applies."""


class OpaqueText(OpaqueValue):
    """A string that was formatted from symbolic values, such as the message of an exception."""


@dataclass(eq=False)
class OpaqueException(OpaqueValue):
    """An instance of one of `classes`, whose attributes are unknown."""

    classes: frozenset[type]


class UnknownException:
    """Stands for an exception class that was not tracked. Code that could catch it is untranslatable."""


class TranslationLimit:
    """Stands for the class of a failure that is not an exception, such as an exceeded loop bound."""


@dataclass(eq=False)
class DictView(SymbolicObject):
    """The keys, values or items of `mapping`. It is not an iterator, and shows later changes."""

    mapping: PythonValue
    part: str


@dataclass(eq=False)
class RangeValue(SymbolicObject):
    """A range with a symbolic bound."""

    start: PythonValue
    stop: PythonValue
    step: int = 1


@dataclass(eq=False)
class FunctionScope:
    """A function's variables. `names` is replaced and never mutated, so that branches can share it.

    After the function has returned, `returns` has the path condition and the variables at each return.
    """

    function: FunctionType
    local_names: frozenset[str]
    names: dict[str, PythonValue] = field(default_factory=dict)
    parent: FunctionScope | None = None
    creation_index: int = 0
    returns: list[tuple[tuple[Term, ...], dict[str, PythonValue]]] = field(default_factory=list)


# Mutable storage: a variable of a scope, or the content of a cell, which has no name.
type Location = tuple[FunctionScope | MutableCell, str]


@dataclass(eq=False)
class ClosureValue(SymbolicObject):
    node: FunctionNode
    scope: FunctionScope
    defaults: dict[str, PythonValue]


@dataclass(eq=False)
class BoundMethod(SymbolicObject):
    """A function, or the name of a built-in method, with its first argument."""

    function: PythonValue
    receiver: PythonValue


@dataclass(eq=False)
class YieldStep:
    value: PythonValue


@dataclass(eq=False)
class FailureStep:
    """`exception` is raised if `test` holds."""

    test: Term
    exception: PythonValue


@dataclass(eq=False)
class ConditionalStep:
    """Adjacent steps that have the same `choice`, other than None, have mutually exclusive tests."""

    test: Term
    steps: StreamSteps
    choice: object = None


@dataclass(eq=False)
class LoopStep:
    """`steps` for each `symbol` in `domain`. Unless `ordered`, Python may iterate in any order."""

    symbol: Symbol
    domain: Term
    ordered: bool
    steps: StreamSteps


# The yields and failures of an iteration, in order.
type StreamSteps = list[StreamStep]
type StreamStep = YieldStep | FailureStep | ConditionalStep | LoopStep


@dataclass(eq=False)
class Stream(SymbolicObject):
    """An iterator. Its steps are computed at its creation, where `path` holds.

    They are valid only while each location in `reads` still has the value that they were computed from.
    """

    steps: StreamSteps
    is_ordered: bool = True
    reads: dict[Location, PythonValue] = field(default_factory=dict)
    path: tuple[Term, ...] = ()
    # The `SymbolicExecution.repetition` token under which it can be consumed, once.
    repetition: object = None


def get_exception_classes(exception: PythonValue) -> frozenset[type]:
    """Return the classes that `exception` may have. It is a class, an instance or a union of these."""
    if isinstance(exception, OpaqueException):
        return exception.classes
    if isinstance(exception, UnionValue):
        return frozenset().union(*map(get_exception_classes, list_alternatives(exception)))
    return frozenset([exception if isinstance(exception, type) else get_python_type(exception)])


def is_concrete(*values: PythonValue) -> bool:
    return not any(isinstance(value, SymbolicObject) for value in values)


def list_alternatives(value: PythonValue) -> list[PythonValue]:
    return (
        [alternative for _, alternative in value.alternatives] if isinstance(value, UnionValue) else [value]
    )


def make_tuple(items: Iterable[PythonValue]) -> PythonValue:
    item_tuple = tuple(items)
    return item_tuple if is_concrete(*item_tuple) else TupleValue(item_tuple)


def make_record(cls: type, field_values: dict[str, PythonValue]) -> PythonValue:
    return (
        construct_record(cls, field_values)
        if is_concrete(*field_values.values())
        else RecordValue(cls, field_values)
    )


def get_tuple_items(value: PythonValue) -> tuple[PythonValue, ...] | None:
    """Return the items of `value` if it is a tuple of known length, else None."""
    return value.items if isinstance(value, TupleValue) else value if type(value) is tuple else None


def get_python_type(value: PythonValue) -> type:
    """Return the Python type of `value`, which must not be a `UnionValue`."""
    match value:
        case TermValue(_, kind):
            return get_kind_type(kind)
        case RecordValue(cls) | MutableCell(cls) | ObjectValue(cls):
            return cls
        case TupleValue():
            return tuple
        case RangeValue():
            return range
    return type(value)


def get_type_name(value: PythonValue) -> str:
    names = {Stream: "iterator", DictView: "dict view", ClosureValue: "function", BoundMethod: "method"}
    names |= {OpaqueText: "formatted string", OpaqueException: "built-in exception"}
    return names.get(type(value), get_python_type(value).__name__)
