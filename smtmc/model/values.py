"""Concrete values. Each has one representation, so Python's `==` and `hash` identify states.

| Value                          | Representation         |
| ------------------------------ | ---------------------- |
| Boolean                        | `TRUE`, `FALSE`        |
| integer, string                | `int`, `str`           |
| model value                    | `ModelValue`           |
| finite set                     | `frozenset`            |
| `Nat`, `Int`, `STRING`         | `Infinite`             |
| function on `1..n`, `n >= 0`   | `tuple`                |
| any other function, or record  | `Fn`                   |
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

# Dispatch is on exact types, in hot loops; a union here would need a cast on nearly every line.
type Value = Any
type State = tuple[Value, ...]


class _Singleton:
    """A value that is equal only to itself, and pickled by name."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name.upper()


class Bool(_Singleton):
    """A Boolean. Python's `True` equals 1, which would merge two distinct states."""

    __slots__ = ()

    def __bool__(self) -> bool:
        return self is TRUE


class Infinite(_Singleton):
    """A set that supports membership tests but cannot be enumerated."""

    __slots__ = ()


TRUE, FALSE = Bool("TRUE"), Bool("FALSE")
NAT, INT, STRING = Infinite("Nat"), Infinite("Int"), Infinite("STRING")
BOOLEAN = frozenset((FALSE, TRUE))


class ModelValue:
    """An uninterpreted constant. Create one with `intern_model_value`."""

    __slots__ = ("kind", "name")

    def __init__(self, name: str) -> None:
        self.name = name
        # As in TLC, a name such as T_a has type T; an untyped one compares with anything.
        self.kind = f"model value of type {name[0]}" if len(name) > 2 and name[1] == "_" else None

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return intern_model_value, (self.name,)


@cache
def intern_model_value(name: str) -> ModelValue:
    return ModelValue(name)


class Fn(dict[Value, Value]):
    """A function whose domain is not `1..n`. Never mutated after construction; see `make_function_value`."""

    __slots__ = ("_hash",)
    _hash: int

    def __hash__(self) -> int:  # type: ignore[override]
        try:
            return self._hash
        except AttributeError:
            self._hash = hash(frozenset(self.items()))
            return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        # String hashes differ between processes, so the cached hash must not be pickled.
        return Fn, (dict(self),)


def make_boolean(condition: object) -> Bool:
    return TRUE if condition else FALSE


def make_function_value(entries: dict[Value, Value]) -> Value:
    """Return the function with `entries` in its canonical representation."""
    if entries and 1 not in entries:
        return Fn(entries)
    try:
        return tuple([entries[index] for index in range(1, len(entries) + 1)])
    except KeyError:
        return Fn(entries)


def get_entries(value: Value) -> Iterable[tuple[Value, Value]]:
    """Return the (key, value) pairs of the function `value`, in either representation."""
    return enumerate(value, 1) if type(value) is tuple else value.items()


BOOL_KIND, INT_KIND, STRING_KIND, SET_KIND, FUNCTION_KIND = "Boolean", "integer", "string", "set", "function"
KINDS: dict[type, str] = {
    Bool: BOOL_KIND,
    int: INT_KIND,
    str: STRING_KIND,
    frozenset: SET_KIND,
    Infinite: SET_KIND,
    tuple: FUNCTION_KIND,
    Fn: FUNCTION_KIND,
}


def get_kind(value: Value) -> str | None:
    """Return the kind of `value`. Only equal kinds are comparable; None (untyped) matches any."""
    return KINDS.get(type(value)) or value.kind


def are_kinds_incompatible(left: str | None, right: str | None) -> bool:
    return left != right and left is not None and right is not None


def permute_value(value: Value, permutation: dict[Value, Value]) -> Value:
    """Return `value` with its model values renamed by `permutation`."""
    value_type = type(value)
    if value_type is ModelValue:
        return permutation.get(value, value)
    if value_type is tuple or value_type is frozenset:
        return value_type([permute_value(item, permutation) for item in value])
    if value_type is Fn:
        return Fn(
            {permute_value(key, permutation): permute_value(item, permutation) for key, item in value.items()}
        )
    return value
