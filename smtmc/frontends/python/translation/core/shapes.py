"""Shapes: the sets of types that values may have. They are inferred from the code, not from annotations."""

import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from types import NoneType
from typing import Any

from smtmc.frontends.python.modeling.codec import get_field_names, get_field_values, is_enum
from smtmc.frontends.python.modeling.sources import defines_method
from smtmc.frontends.python.translation.core.tuning import TUNING
from smtmc.model.errors import UnsupportedError

_BINARY_METHODS = "add sub mul floordiv mod pow divmod truediv lshift rshift and or xor"
_OTHER_METHODS = """eq ne lt le gt ge hash neg pos invert abs int index bytes buffer
    len getitem iter reversed contains"""
_OPERATOR_METHODS = {f"__{prefix}{name}__" for name in _BINARY_METHODS.split() for prefix in ("", "r", "i")}
_OPERATOR_METHODS |= {f"__{name}__" for name in _OTHER_METHODS.split()}


class UntranslatableError(UnsupportedError):
    """The code is outside the subset that is translated."""


@dataclass(frozen=True)
class TupleKind:
    """A tuple of known length."""

    items: tuple[Shape, ...]


@dataclass(frozen=True)
class CollectionKind:
    """A tuple, a frozenset or a frozendict of any size. The items of a frozendict are key-value pairs."""

    container: type
    item: Shape


@dataclass(frozen=True)
class SentinelKind:
    value: Any


# A class denotes its instances. `ShapeInference` has the field shapes of a record class.
Kind = type | TupleKind | CollectionKind | SentinelKind
# A shape has at most one kind of each type, except of sentinels.
type Shape = frozenset[Kind]


def get_kind_type(kind: Kind) -> type:
    if isinstance(kind, SentinelKind):
        return sentinel
    return (
        tuple if isinstance(kind, TupleKind) else kind.container if isinstance(kind, CollectionKind) else kind
    )


def get_inner_shapes(kind: Kind) -> tuple[Shape, ...]:
    return (
        kind.items
        if isinstance(kind, TupleKind)
        else (kind.item,)
        if isinstance(kind, CollectionKind)
        else ()
    )


def sort_kinds(shape: Shape) -> list[Kind]:
    return sorted(
        shape,
        key=lambda kind: (get_kind_type(kind).__qualname__, isinstance(kind, SentinelKind) and repr(kind)),
    )


def join_shapes(shapes: Iterable[Shape]) -> Shape:
    groups: dict[Any, set[Kind]] = {}
    for shape in shapes:
        for kind in shape:
            groups.setdefault(kind if isinstance(kind, SentinelKind) else get_kind_type(kind), set()).add(
                kind
            )
    return frozenset(_join_kinds(value_type, kinds) for value_type, kinds in groups.items())


def _join_kinds(value_type: type, kinds: set[Kind]) -> Kind:
    if len(kinds) == 1:
        return kinds.pop()
    inner_shapes = list(map(get_inner_shapes, kinds))
    if all(isinstance(kind, TupleKind) for kind in kinds) and len(set(map(len, inner_shapes))) == 1:
        return TupleKind(tuple(map(join_shapes, zip(*inner_shapes, strict=True))))
    return CollectionKind(
        value_type, join_shapes(shape for kind_shapes in inner_shapes for shape in kind_shapes)
    )


def check_shape_depth(shape: Shape, remaining_depth: int = TUNING.max_shape_depth) -> Shape:
    if not remaining_depth:
        raise UntranslatableError("tuples or sets with unbounded nesting depth")
    for inner in {inner for kind in shape for inner in get_inner_shapes(kind)}:
        check_shape_depth(inner, remaining_depth - 1)
    return shape


def is_generated(method: Any) -> bool:
    """Return whether `method` was generated, as by `dataclass`."""
    if not hasattr(method, "__code__") or method.__code__.co_filename != "<string>":
        return False
    # The code of `python -c` has that file name too.
    return method.__code__.co_qualname.startswith("__create_fn__") or "_tuple_new" in method.__globals__


def has_value_equality(cls: type) -> bool:
    """Return whether `==` on instances of `cls` is equality of their core values."""
    if defines_method(cls, "__ne__") or (get_field_names(cls) is not None and cls.__hash__ is None):
        return False
    if issubclass(cls, Enum | tuple):
        return not defines_method(cls, "__eq__")
    if not dataclasses.is_dataclass(cls):
        return True
    owner = next(base for base in cls.__mro__ if "__eq__" in vars(base))
    return (
        is_generated(cls.__eq__)
        and get_field_names(owner) == get_field_names(cls)
        and all(field.compare for field in dataclasses.fields(cls))
    )


def has_lexicographic_order(cls: type) -> bool:
    """Return whether instances of `cls` are ordered lexicographically by their items or fields."""
    names = "__lt__", "__le__", "__gt__", "__ge__"
    if issubclass(cls, tuple):
        return not any(defines_method(cls, name) for name in names)
    methods = [getattr(cls, name) for name in names]
    return all(map(is_generated, methods)) and "__lt__" in vars(cls) and has_value_equality(cls)


def get_equality_family(cls: type) -> type:
    """Return the representative of the types whose values can equal those of `cls`, as in `True == 1`."""
    if issubclass(cls, int | float):
        return int
    return next((base for base in (str, tuple, bytes, frozenset) if issubclass(cls, base)), cls)


def has_custom_operators(cls: type) -> bool:
    """Return whether `cls` has an operator method that is not from a built-in type, `enum` or `dataclass`."""
    return any(
        name in _OPERATOR_METHODS and not is_generated(method)
        for base in cls.__mro__
        if base.__module__ not in ("builtins", "enum")
        for name, method in vars(base).items()
    )


def is_standard_subclass(cls: type, built_in: type) -> bool:
    """Return whether `cls` is `built_in` or a subclass. Reject a subclass that overrides operators."""
    if issubclass(cls, built_in) and has_custom_operators(cls):
        raise UntranslatableError(f"a {cls.__name__}, which redefines operators of {built_in.__name__}")
    return issubclass(cls, built_in)


class ShapeInference:
    """The shape of each field of each record class, over all the instances that the code can store.

    Shapes grow monotonically. A translation is valid if no field shape grew after it was read.
    """

    def __init__(self) -> None:
        self._field_shapes: dict[tuple[type, str], Shape] = {}
        self._read_fields: set[tuple[type, str]] = set()
        self.is_stale = False

    def start_iteration(self) -> None:
        self._read_fields.clear()
        self.is_stale = False

    def get_field_shape(self, cls: type, name: str) -> Shape:
        self._read_fields.add((cls, name))
        return self._field_shapes.get((cls, name), frozenset())

    def record_field_shape(self, cls: type, name: str, shape: Shape) -> None:
        old_shape = self._field_shapes.get((cls, name), frozenset())
        if (new_shape := join_shapes([old_shape, shape])) != old_shape:
            self._field_shapes[cls, name] = check_shape_depth(new_shape)
            self.is_stale |= (cls, name) in self._read_fields

    def infer_constant_shape(self, value: Any) -> Shape:
        value_type = type(value)
        if value_type is tuple:
            return frozenset([TupleKind(tuple(map(self.infer_constant_shape, value)))])
        if value_type is frozenset:
            return frozenset([CollectionKind(value_type, self.infer_element_shape(value))])
        if value_type is frozendict:
            return frozenset([CollectionKind(value_type, self.infer_element_shape(value.items()))])
        if value_type is sentinel:
            return frozenset([SentinelKind(value)])
        if get_field_names(value_type) is not None:
            for name, field_value in get_field_values(value).items():
                self.record_field_shape(value_type, name, self.infer_constant_shape(field_value))
        elif value_type not in (bool, int, str, NoneType) and not is_enum(value_type):
            raise UntranslatableError(
                f"a value of type {value_type.__name__} that depends on the state or is stored"
            )
        return frozenset([value_type])

    def infer_element_shape(self, values: Iterable[Any]) -> Shape:
        return join_shapes(map(self.infer_constant_shape, values))

    def has_shape(self, value: Any, shape: Shape) -> bool:
        """Return whether the constant `value` has `shape`, given the current field shapes."""
        if type(value) is sentinel:
            return SentinelKind(value) in shape
        kind = next((kind for kind in shape if get_kind_type(kind) is type(value)), None)
        if isinstance(kind, CollectionKind):
            items = value.items() if type(value) is frozendict else value
            return all(self.has_shape(item, kind.item) for item in items)
        if isinstance(kind, TupleKind):
            return len(value) == len(kind.items) and all(map(self.has_shape, value, kind.items, strict=True))
        return kind is not None and all(
            self.has_shape(field_value, self._field_shapes.get((type(value), name), frozenset()))
            for name, field_value in get_field_values(value).items()
        )

    def has_core_equality(self, shape: Shape) -> bool:
        """Return whether `==` on values of `shape` is equality of their core values."""
        for nested_shape in self._walk_shapes(shape, set()):
            types = set(map(get_kind_type, nested_shape))
            if len(set(map(get_equality_family, types))) < len(types) or not all(
                map(has_value_equality, types)
            ):
                return False
        return True

    def list_classes(self, shape: Shape) -> set[type]:
        """Return the classes of the values of `shape` and of all their components."""
        return {get_kind_type(kind) for nested in self._walk_shapes(shape, set()) for kind in nested}

    def _walk_shapes(self, shape: Shape, visited: set[Shape]) -> Iterator[Shape]:
        if shape not in visited:
            visited.add(shape)
            yield shape
            for kind in shape:
                for inner in self.get_component_shapes(kind):
                    yield from self._walk_shapes(inner, visited)

    def get_component_shapes(self, kind: Kind) -> tuple[Shape, ...]:
        if isinstance(kind, type):
            return tuple(self.get_field_shape(kind, name) for name in get_field_names(kind) or ())
        return get_inner_shapes(kind)
