"""The values observed at each state path. Observations only accumulate.

A layout therefore represents every state that the previous one did, except for large sets at a path whose
representation has changed from a bitset to a sorted set.
"""

from collections.abc import Sequence
from itertools import pairwise

from smtmc.circuits.aig.graph import TRUE_LITERAL
from smtmc.circuits.symbolic.unbounded_integers import UnboundedInteger
from smtmc.circuits.symbolic.values import (
    BitVector,
    Cases,
    Symbolic,
    SymbolicFunction,
    SymbolicMap,
    SymbolicSet,
    SymbolicUnion,
    SymbolicValue,
    make_pair,
)
from smtmc.circuits.tuning import TUNING
from smtmc.model.order import Order
from smtmc.model.values import Fn, Value, get_entries, permute_value

# A bit vector's width depends on the order of observation, so that order must not depend on hashes.
_ORDER = Order()


def _is_growing(sizes: Sequence[int]) -> bool:
    increases = [earlier < later for earlier, later in pairwise(sizes)]
    return sum(increases) > 1 and increases[-1]


def _count_scalars(value: Value) -> int:
    if type(value) in (tuple, Fn):
        return max(1, sum(_count_scalars(item) for _, item in get_entries(value)))
    return 1


class ObservedDomain:
    """The values of one state path: a variable, or the item at a key of another path.

    All domains share `set_member_functions`, the functions that were observed inside a set. A domain that
    mostly has such values enumerates them, because the set enumerates them anyway. Any other domain is split
    by key.
    """

    def __init__(self, set_member_functions: set[Value]) -> None:
        self.set_member_functions = set_member_functions
        self.values: set[Value] = set()
        self.atoms: set[Value] = set()
        self.integers: set[int] = set()
        self.reserved_integers: set[int] = set()  # Representable, but possibly not observed.
        self.bit_width = 0  # The magnitude's width, once the integers are a bit vector.
        self.is_unbounded = False  # Whether an SMT variable represents the integers.
        self.elements: set[Value] | None = None
        self.max_set_size = 0
        # The domain of the elements, once the sets are stored as sorted lists.
        self.element_domain: ObservedDomain | None = None
        # The domain of each function as a set of pairs, once a key has had an unbounded integer.
        self.pair_set_domain: ObservedDomain | None = None
        self.functions: set[Value] = set()
        self.is_split = False
        self.children: dict[Value, ObservedDomain] = {}
        self.required_keys: set[Value] | None = None
        self.lengths: set[int] | None = set()  # None once a function was not a sequence.
        # For each call of `widen_ranges`: the negated minimum, the maximum and the sequence length.
        self._range_history: list[tuple[int, int, int]] = []

    def observe_value(self, value: SymbolicValue) -> bool:
        """Record the cases of `value`. Return whether the domain grew."""
        if isinstance(value, Symbolic):
            return self._observe_symbolic(value)
        if value in self.values:
            return False
        self.values.add(value)
        value_type = type(value)
        if value_type is int:
            return self._observe_integer(value)
        if value_type is frozenset:
            return self._observe_elements(value, len(value))
        if value_type is not tuple and value_type is not Fn:
            self.atoms.add(value)
            return True
        if self.pair_set_domain:
            return self.pair_set_domain.observe_value(frozenset(get_entries(value)))
        entries = dict(get_entries(value))
        if not self.is_split:
            self.functions.add(value)
        is_new = self._observe_entries(entries, set(entries), value_type is tuple)
        return is_new or (
            not self.is_split and (value in self.set_member_functions or self._should_enumerate_functions())
        )

    def _observe_symbolic(self, value: SymbolicValue) -> bool:
        if type(value) is Cases:
            return sum(map(self.observe_value, value.guards)) > 0
        if type(value) is SymbolicUnion:
            return sum(self.observe_value(part) for _, part in value.parts.values()) > 0
        if type(value) is UnboundedInteger:
            is_new, self.is_unbounded = not self.is_unbounded, True
            return is_new
        if type(value) is BitVector:
            # Observe enough values to make this domain a bit vector too, if the range is that large.
            lowest_values = range(value.low, min(value.high, value.low + TUNING.max_enumerated_integers) + 1)
            return sum(map(self.observe_value, [value.high, *lowest_values])) > 0
        if type(value) is SymbolicMap:
            is_new = self.pair_set_domain is None
            return self._convert_to_pair_sets().observe_value(SymbolicSet({}, tuple(value.pairs))) or is_new
        if type(value) is SymbolicSet:
            if value.is_unbounded:
                self._convert_to_sorted_sets()
            enumerated_members = [
                case
                for _, member in value.symbolic_members
                if type(member) is Cases
                for case in member.guards
            ]
            is_new = (
                self.element_domain is not None
                and sum(self.element_domain.observe_value(member) for _, member in value.symbolic_members) > 0
            )
            size = len(value.list_guarded_members())
            return (
                self._observe_elements(
                    frozenset([*value.members, *enumerated_members]), size if self.element_domain else 0
                )
                or is_new
            )
        assert type(value) is SymbolicFunction
        if self.pair_set_domain:
            return self._observe_symbolic(
                SymbolicMap([(TRUE_LITERAL, make_pair(*entry)) for entry in value.entries.items()])
            )
        is_new, self.is_split = not self.is_split, True
        required_keys = value.entries.keys() - value.presence_conditions.keys()
        return self._observe_entries(value.entries, required_keys, value.is_sequence) or is_new

    def _observe_integer(self, value: int) -> bool:
        if self.is_unbounded:
            return False
        is_signed = self.bit_width > 0 and min(self.integers, default=0) < 0
        self.integers.add(value)
        if (
            not self.bit_width
            and len(self.integers | self.reserved_integers) <= TUNING.max_enumerated_integers
        ):
            return value not in self.reserved_integers
        required_width = self._keep_extremes()
        if required_width <= self.bit_width:
            return value < 0 and not is_signed
        # With a spare bit, a counter can double before the next overflow.
        self.bit_width = required_width + 1
        return True

    def _keep_extremes(self) -> int:
        """Keep only the minimum and maximum, which determine a bit vector. Return their magnitude's width."""
        numbers = self.integers | self.reserved_integers
        self.integers, self.reserved_integers = {min(numbers), max(numbers)}, set()
        return max(map(int.bit_length, self.integers))

    def _observe_elements(self, elements: frozenset[Value], size: int) -> bool:
        is_larger, self.max_set_size = size > self.max_set_size, max(size, self.max_set_size)
        if self.element_domain:
            return sum(map(self.element_domain.observe_value, _ORDER.sort_values(elements))) > 0 or is_larger
        if self.elements is not None and elements <= self.elements:
            return False
        self.elements = self.elements or set()
        for element in elements - self.elements:
            self._record_set_member(element)
        self.elements |= elements
        return True

    def _convert_to_sorted_sets(self) -> ObservedDomain:
        if self.element_domain is None:
            elements, self.element_domain, self.elements = (
                frozenset(self.elements or ()),
                ObservedDomain(set()),
                set(),
            )
            self._observe_elements(elements, 0)
        return self.element_domain

    def _convert_to_pair_sets(self) -> ObservedDomain:
        if self.pair_set_domain is None:
            self.pair_set_domain = ObservedDomain(set())
            # A pair is always split, as `SymbolicMap` requires.
            self.pair_set_domain._convert_to_sorted_sets().is_split = True
            functions = [value for value in self.values if type(value) in (tuple, Fn)]
            for function in sorted(functions, key=_ORDER.get_sort_key):
                self.pair_set_domain.observe_value(frozenset(get_entries(function)))
            self.is_split, self.functions, self.children, self.required_keys = True, set(), {}, None
            self.lengths = None
        return self.pair_set_domain

    def _has_unbounded_integers(self) -> bool:
        inner_domains = (self.element_domain, self.pair_set_domain, *self.children.values())
        return self.is_unbounded or any(
            domain._has_unbounded_integers() for domain in inner_domains if domain
        )

    def _record_set_member(self, value: Value) -> None:
        if value and type(value) in (tuple, Fn) and value not in self.set_member_functions:
            self.set_member_functions.add(value)
            for _, item in get_entries(value):
                self._record_set_member(item)

    def _observe_entries(
        self, entries: dict[Value, SymbolicValue], required_keys: set[Value], is_sequence: bool
    ) -> bool:
        is_new = self.required_keys is None or not self.required_keys <= required_keys
        if is_new:
            self.required_keys = (
                required_keys if self.required_keys is None else self.required_keys & required_keys
            )
        if not is_sequence:
            is_new, self.lengths = is_new or self.lengths is not None, None
        elif self.lengths is not None:
            self.lengths.update((len(required_keys), len(entries)))
        for key, item in entries.items():
            is_new |= self._ensure_child(key).observe_value(item)
        return is_new

    def _list_unsplit_values(self) -> list[Value]:
        return [*self.atoms, *sorted(self.integers), *sorted(self.functions, key=_ORDER.get_sort_key)]

    def _ensure_child(self, key: Value) -> ObservedDomain:
        if key not in self.children:
            self.children[key] = ObservedDomain(self.set_member_functions)
        return self.children[key]

    def _should_enumerate_functions(self) -> bool:
        function_count = len(self.functions)
        if self.is_split or function_count > TUNING.max_enumerated_functions:
            return False
        return function_count <= 1 or 2 * len(self.functions & self.set_member_functions) >= function_count

    def _is_sparse(self) -> bool:
        """Return whether a sorted list, whose cost grows with the width of an element, beats a bitset."""
        elements, max_count = self.elements or (), TUNING.sparse_set_ratio * max(self.max_set_size, 4)
        return len(elements) > max_count and len(elements) > max_count * max(map(_count_scalars, elements))

    def select_representation(self) -> None:
        """Decide which domains are split. A split is permanent, as it admits unobserved item combinations."""
        if self.element_domain or self._is_sparse():
            self._convert_to_sorted_sets().select_representation()
        if self.pair_set_domain:
            self.pair_set_domain.select_representation()
        if not self._should_enumerate_functions():
            self.is_split, self.functions = True, set()
            self.children = {
                key: self.children[key] for key in sorted(self.children, key=_ORDER.get_sort_key)
            }
            for child in self.children.values():
                child.select_representation()

    def widen_ranges(self) -> None:
        """Fill the gaps in dense integer ranges, and reserve values beyond a growing range or length.

        Otherwise each step of a counter or a queue would cost an encoding pass.
        """
        numbers = self.integers | self.reserved_integers
        low, high = min(numbers, default=0), max(numbers, default=0)
        length = len(self.children) if self.lengths and self.is_split else 0
        grows_down, grows_up, grows_longer = map(
            _is_growing, zip(*self._range_history, (-low, high, length), strict=True)
        )
        is_dense = high - low < max(len(numbers), 1.5 * len(self.integers))
        if is_dense and not self.bit_width and high - low < TUNING.max_enumerated_integers:
            margin = min(
                (high - low + 1) // 2,
                (TUNING.max_enumerated_integers - 1 - high + low) // max(grows_down + grows_up, 1),
            )
            low, high = low - margin * grows_down, high + margin * grows_up
            self.reserved_integers.update(range(low, high + 1))
        for key in range(length + 1, length + length // 2 + 1) if grows_longer else ():
            self._ensure_child(key).merge_domain(self.children[1], {})
        self._range_history.append((-low, high, len(self.children) if self.lengths and self.is_split else 0))
        if self.pair_set_domain:
            self.pair_set_domain.widen_ranges()
        if self.element_domain and self.element_domain._has_unbounded_integers():
            # No sample shows how far such a set grows, and an unused slot costs a solver little.
            self.max_set_size = 1 << max(self.max_set_size - 1, TUNING.min_list_capacity - 1).bit_length()
        for inner_domain in (
            [self.element_domain] if self.element_domain else self.children.values() if self.is_split else ()
        ):
            inner_domain.widen_ranges()

    def merge_domain(self, other: ObservedDomain, permutation: dict[Value, Value]) -> None:
        """Add the observations of `other`, with `permutation` applied to their model values."""
        for value in other._list_unsplit_values():
            self.observe_value(permute_value(value, permutation))
        self.reserved_integers |= set() if self.bit_width else other.reserved_integers
        if other.bit_width and self.integers:
            self.bit_width = max(self.bit_width, other.bit_width, self._keep_extremes())
        self.is_unbounded |= other.is_unbounded
        if other.elements is not None:
            self._observe_elements(permute_value(frozenset(other.elements), permutation), other.max_set_size)
        if other.element_domain:
            self._convert_to_sorted_sets().merge_domain(other.element_domain, permutation)
        if other.pair_set_domain:
            self._convert_to_pair_sets().merge_domain(other.pair_set_domain, permutation)
        if other.is_split and other.required_keys is not None and not self.pair_set_domain:
            self.is_split = True
            required_keys = set(permute_value(frozenset(other.required_keys), permutation))
            self.required_keys = (
                required_keys if self.required_keys is None else self.required_keys & required_keys
            )
            self.lengths = (
                None if self.lengths is None or other.lengths is None else self.lengths | other.lengths
            )
            for key, child in list(other.children.items()):
                self._ensure_child(permute_value(key, permutation)).merge_domain(child, permutation)

    def unify_siblings(self, peers: list[ObservedDomain] | None = None) -> None:
        """Share values among similar domains, such as those of each process or of each sequence item.

        `peers` are the domains that correspond to this one. Sharing makes fewer steps overflow the layout.
        Sets are excluded, because each element would cost one bit per process.
        """
        if not self.is_split:
            if peers and len(self.values) + len(self.functions) > 1:
                for other in peers:
                    for value in other._list_unsplit_values():
                        self.observe_value(value)
            return
        siblings = list(self.children.values())
        # An optional tuple, such as a subtree, has only one length other than 0.
        has_variable_length = self.lengths is not None and len(self.lengths - {0}) > 1
        if has_variable_length:
            # Items shift along a queue, so all its cells get the same layout.
            for other in siblings[1:]:
                siblings[0].merge_domain(other, {})
            for other in siblings[1:]:
                other.merge_domain(siblings[0], {})
        for key, child in self.children.items():
            if peers:
                child.unify_siblings([other.children[key] for other in peers if key in other.children])
            elif type(key) is str or has_variable_length:
                child.unify_siblings()
            else:
                child.unify_siblings(
                    [other for other in siblings if not other.values.isdisjoint(child.values)]
                )
