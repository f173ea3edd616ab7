"""Symbolic values, which represent the value of a term in all states at once.

A concrete value is accepted wherever a symbolic value is. A symbolic value is exact only in the states in
which its term is evaluated and defined; in other states its literals are arbitrary.
"""

import math
from collections.abc import Iterable
from functools import cached_property
from itertools import compress, islice
from operator import is_not
from typing import Any

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL
from smtmc.circuits.symbolic.builder import NoValueError
from smtmc.model.values import FALSE, TRUE, Value, make_function_value

type SymbolicValue = Any
type GuardedValue = tuple[int, SymbolicValue]
SATURATED_CASE_COUNT = 1 << 30


class Symbolic:
    """The base class of symbolic values, which are compared and hashed by identity."""

    @cached_property
    def case_count(self) -> int:
        """An upper bound on the number of concrete values, which may saturate at `SATURATED_CASE_COUNT`."""
        raise NotImplementedError

    @cached_property
    def is_unbounded(self) -> bool:
        """Whether an unbounded integer is part of this value, so that it cannot be enumerated."""
        return False

    @cached_property
    def conversions(self) -> dict[str, Any]:
        """A cache of other representations of this value, filled by the conversion functions."""
        return {}


class Cases(Symbolic):
    """One of several concrete values. `guards` maps each value to its condition."""

    def __init__(self, guards: dict[Value, int]) -> None:
        self.guards = guards

    @cached_property
    def case_count(self) -> int:
        return len(self.guards)


class BitVector(Symbolic):
    """An integer from `low` to `high`, in two's complement, least significant bit first."""

    def __init__(self, bits: list[int], low: int, high: int) -> None:
        self.bits, self.low, self.high = bits, low, high

    @cached_property
    def case_count(self) -> int:
        return self.high - self.low + 1


class SymbolicSet(Symbolic):
    """Concrete `members` and `symbolic_members`, each with its guard. Symbolic members may be duplicates."""

    def __init__(self, members: dict[Value, int], symbolic_members: tuple[GuardedValue, ...] = ()) -> None:
        self.members, self.symbolic_members = members, symbolic_members

    @cached_property
    def case_count(self) -> int:
        optional_count = sum(guard != TRUE_LITERAL for guard in self.members.values())
        return _multiply_saturating(
            [1 << min(optional_count, 30), *(count_cases(member) + 1 for _, member in self.symbolic_members)]
        )

    @cached_property
    def is_unbounded(self) -> bool:
        return any(is_unbounded(member) for _, member in self.symbolic_members)

    def list_guarded_members(self) -> list[GuardedValue]:
        return [*zip(self.members.values(), self.members, strict=True), *self.symbolic_members]


class SymbolicFunction(Symbolic):
    """A value for each possible key. `presence_conditions` has the guard of each key that may be absent.

    With `is_sequence`, the keys are 1..n in order, and a key is present only if all lower keys are.
    """

    def __init__(
        self, entries: dict[Value, SymbolicValue], presence_conditions: dict[Value, int], is_sequence: bool
    ) -> None:
        self.entries, self.presence_conditions, self.is_sequence = entries, presence_conditions, is_sequence

    @cached_property
    def case_count(self) -> int:
        return _multiply_saturating(
            count_cases(item) + (key in self.presence_conditions) for key, item in self.entries.items()
        )

    @cached_property
    def is_unbounded(self) -> bool:
        return any(map(is_unbounded, self.entries.values()))

    def get_presence_condition(self, key: Value) -> int:
        return self.presence_conditions.get(key, TRUE_LITERAL) if key in self.entries else FALSE_LITERAL

    def list_differing_keys(self, other: SymbolicFunction) -> list[Value]:
        """Return a superset of the keys at which `self` and `other` differ, possibly with duplicates."""
        return _list_differing_keys(self.entries, other.entries) + _list_differing_keys(
            self.presence_conditions, other.presence_conditions
        )


def _list_differing_keys(left: dict[Value, SymbolicValue], right: dict[Value, SymbolicValue]) -> list[Value]:
    """Compare `left` and `right` without hashing a key, which is slow for a record."""
    joined = left | right
    changed = compress(left, map(is_not, left.values(), joined.values(), strict=False))
    return [*changed, *islice(right | left, len(right), None), *islice(joined, len(left), None)]


class SymbolicMap(Symbolic):
    """A function with unbounded integers in its keys. Its guarded `pairs` are tuples of a key and an item.

    Pairs that are present at once and have equal keys have equal items.
    """

    case_count, is_unbounded = SATURATED_CASE_COUNT, True

    def __init__(self, pairs: list[GuardedValue]) -> None:
        self.pairs = pairs

    def list_entries(self) -> list[tuple[int, SymbolicValue, SymbolicValue]]:
        """Return the guard, the key and the item of each pair."""
        return [(guard, *_split_pair(pair)) for guard, pair in self.pairs]


def _split_pair(pair: SymbolicValue) -> tuple[SymbolicValue, SymbolicValue]:
    return (pair.entries[1], pair.entries[2]) if type(pair) is SymbolicFunction else pair


class SymbolicUnion(Symbolic):
    """A value whose kind depends on the state, such as a record or `Nil`. `parts` is indexed by kind."""

    def __init__(self, parts: dict[str | None, GuardedValue]) -> None:
        self.parts = parts

    @cached_property
    def case_count(self) -> int:
        return sum(count_cases(part) for _, part in self.parts.values())

    @cached_property
    def is_unbounded(self) -> bool:
        return any(is_unbounded(part) for _, part in self.parts.values())


def _multiply_saturating(factors: Iterable[int]) -> int:
    return min(math.prod(factors), SATURATED_CASE_COUNT)


def count_cases(value: SymbolicValue) -> int:
    return value.case_count if isinstance(value, Symbolic) else 1


def is_unbounded(value: SymbolicValue) -> bool:
    return isinstance(value, Symbolic) and value.is_unbounded


def is_enumerated(value: SymbolicValue) -> bool:
    """Return whether `value` is concrete or `Cases`."""
    return type(value) is Cases or not isinstance(value, Symbolic)


def get_case_guards(value: SymbolicValue) -> dict[Value, int]:
    """Return the guard of each case of the enumerated `value`."""
    return value.guards if type(value) is Cases else {value: TRUE_LITERAL}


def make_boolean(literal: int) -> SymbolicValue:
    return Cases({TRUE: literal, FALSE: literal ^ 1}) if literal > TRUE_LITERAL else (FALSE, TRUE)[literal]


def make_cases(guards: dict[Value, int]) -> SymbolicValue:
    if FALSE_LITERAL in guards.values():
        guards = {value: guard for value, guard in guards.items() if guard}
    if len(guards) == 2 and TRUE in guards and FALSE in guards:
        return make_boolean(guards[TRUE])
    if not guards:
        raise NoValueError
    return Cases(guards) if len(guards) > 1 else next(iter(guards))


def make_set(members: dict[Value, int], symbolic_members: tuple[GuardedValue, ...] = ()) -> SymbolicValue:
    if FALSE_LITERAL in members.values():
        members = {value: guard for value, guard in members.items() if guard}
    if symbolic_members or max(members.values(), default=TRUE_LITERAL) > TRUE_LITERAL:
        return SymbolicSet(members, symbolic_members)
    return frozenset(members)


def make_function(
    entries: dict[Value, SymbolicValue], presence_conditions: dict[Value, int], is_sequence: bool = False
) -> SymbolicValue:
    """Return a function value. Each key of `presence_conditions` must be in `entries`."""
    if constant_keys := [key for key, guard in presence_conditions.items() if guard <= TRUE_LITERAL]:
        entries, presence_conditions = dict(entries), dict(presence_conditions)
        for key in constant_keys:
            if not presence_conditions.pop(key):
                del entries[key]
    if not presence_conditions and not any(isinstance(item, Symbolic) for item in entries.values()):
        return make_function_value(entries)
    return SymbolicFunction(entries, presence_conditions, is_sequence)


def make_pair(key: SymbolicValue, item: SymbolicValue) -> SymbolicValue:
    return make_sequence([(TRUE_LITERAL, key), (TRUE_LITERAL, item)])


def make_map(pairs: Iterable[GuardedValue]) -> SymbolicValue:
    """Return the function of the guarded `pairs`, which must agree on the item of each key."""
    pairs = [(guard, pair) for guard, pair in pairs if guard]
    if any(guard != TRUE_LITERAL or isinstance(pair, Symbolic) for guard, pair in pairs):
        return SymbolicMap(pairs)
    return make_function_value(dict(pair for _, pair in pairs))


def make_sequence(items: Iterable[GuardedValue]) -> SymbolicValue:
    """Return the sequence of `items` before the first false guard. Each guard must imply the previous one."""
    entries, presence_conditions = {}, {}
    for index, (guard, item) in enumerate(items, 1):
        if not guard:
            break
        entries[index], presence_conditions[index] = item, guard
    return make_function(entries, presence_conditions, is_sequence=True)
