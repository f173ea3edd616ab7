"""Equality and membership of symbolic values."""

from collections.abc import Collection
from functools import lru_cache

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL
from smtmc.circuits.symbolic import bit_vectors
from smtmc.circuits.symbolic.builder import Builder
from smtmc.circuits.symbolic.conversions import (
    convert_to_bit_vector,
    convert_to_function,
    convert_to_map,
    convert_to_set,
    enumerate_cases,
    group_by_value,
    is_map,
    split_by_kind,
)
from smtmc.circuits.symbolic.unbounded_integers import UnboundedInteger, compare_integers
from smtmc.circuits.symbolic.values import (
    Cases,
    Symbolic,
    SymbolicFunction,
    SymbolicMap,
    SymbolicSet,
    SymbolicValue,
    get_case_guards,
    is_enumerated,
)
from smtmc.circuits.tuning import TUNING
from smtmc.model.operators import are_incomparable
from smtmc.model.values import (
    FUNCTION_KIND,
    INT_KIND,
    Fn,
    Infinite,
    Value,
    are_kinds_incompatible,
    get_entries,
    get_kind,
)

type KindsByPath = frozenset[tuple[tuple[Value, ...], str]]


def encode_identity(builder: Builder, left: SymbolicValue, right: SymbolicValue) -> int:
    """Return the condition that `left` and `right` are identical. Unlike `=`, this is always defined."""
    return _compare_values(builder, left, right)[0]


def encode_equality(builder: Builder, left: SymbolicValue, right: SymbolicValue) -> int:
    is_identical, is_incomparable = _compare_values(builder, left, right)
    builder.mark_undefined(is_incomparable)
    return is_identical


def match_candidates(
    builder: Builder, value: SymbolicValue, candidates: Collection[Value]
) -> dict[Value, int]:
    """Map each of the `candidates` that `value` can equal to its guard."""
    if is_enumerated(value) or value.case_count <= min(len(candidates), TUNING.max_matched_cases):
        return {case: guard for case, guard in enumerate_cases(builder, value).items() if case in candidates}
    return {
        candidate: guard for candidate in candidates if (guard := encode_identity(builder, value, candidate))
    }


def encode_containment(builder: Builder, elements: SymbolicSet, value: SymbolicValue) -> int:
    members, make_and = elements.members, builder.graph.make_and
    if not isinstance(value, Symbolic) and not elements.symbolic_members:
        return members.get(value, FALSE_LITERAL)
    matches = [
        make_and(guard, members[case]) for case, guard in match_candidates(builder, value, members).items()
    ]
    matches += [
        make_and(guard, encode_identity(builder, value, member))
        for guard, member in elements.symbolic_members
    ]
    return builder.graph.make_disjunction(matches)


def _encode_inclusion(builder: Builder, larger: SymbolicSet, smaller: SymbolicSet) -> int:
    graph = builder.graph
    return graph.make_conjunction(
        graph.make_or(guard ^ 1, encode_containment(builder, larger, item))
        for guard, item in smaller.list_guarded_members()
    )


def encode_member_kinds(builder: Builder, elements: SymbolicSet) -> dict[str | None, int]:
    """Map each kind to the condition that `elements` has a member of that kind."""
    if "kinds" not in elements.conversions:
        guarded_kinds = [(guard, get_kind(member)) for member, guard in elements.members.items()]
        guarded_kinds += [
            (builder.graph.make_and(guard, kind_guard), kind)
            for guard, symbolic_member in elements.symbolic_members
            for kind, (kind_guard, _) in split_by_kind(builder, symbolic_member).items()
        ]
        elements.conversions["kinds"] = group_by_value(builder, guarded_kinds)
    return elements.conversions["kinds"]  # type: ignore[no-any-return]


def _compare_values(builder: Builder, left: SymbolicValue, right: SymbolicValue) -> tuple[int, int]:
    """Return the conditions that `left` and `right` are identical, and that they are incomparable."""
    if left is right:
        return TRUE_LITERAL, FALSE_LITERAL
    if not isinstance(left, Symbolic):
        if not isinstance(right, Symbolic):
            return (
                (TRUE_LITERAL, FALSE_LITERAL)
                if left == right
                else (FALSE_LITERAL, int(are_incomparable(left, right)))
            )
        left, right = right, left
    result = builder.comparisons.get((left, right))
    if result is None:
        compare = _compare_cases if is_enumerated(left) and is_enumerated(right) else _compare_parts
        result = builder.comparisons[left, right] = compare(builder, left, right)
    return result


@lru_cache(1 << 14)
def _collect_kinds(value: Value) -> KindsByPath:
    kind = get_kind(value)
    kinds = [] if kind is None else [((), kind)]
    if type(value) is tuple or type(value) is Fn:
        kinds += [
            ((key, *path), item_kind)
            for key, item in get_entries(value)
            for path, item_kind in _collect_kinds(item)
        ]
    return frozenset(kinds)


def _collect_case_kinds(value: SymbolicValue) -> KindsByPath:
    if type(value) is not Cases:
        return _collect_kinds(value)
    if "kinds" not in value.conversions:
        value.conversions["kinds"] = frozenset().union(*map(_collect_kinds, value.guards))
    return value.conversions["kinds"]  # type: ignore[no-any-return]


def _compare_cases(builder: Builder, left: SymbolicValue, right: SymbolicValue) -> tuple[int, int]:
    graph = builder.graph
    smaller, larger = sorted((get_case_guards(left), get_case_guards(right)), key=len)
    is_identical = graph.make_disjunction(
        [graph.make_and(guard, larger[case]) for case, guard in smaller.items() if case in larger]
    )
    kinds = _collect_case_kinds(left) | _collect_case_kinds(right)
    if len(dict(kinds)) == len(kinds):
        return is_identical, FALSE_LITERAL
    incomparable_guards = [
        graph.make_and(
            guard,
            graph.make_disjunction(
                [
                    other_guard
                    for other, other_guard in larger.items()
                    if case != other and are_incomparable(case, other)
                ]
            ),
        )
        for case, guard in smaller.items()
    ]
    return is_identical, graph.make_disjunction(incomparable_guards)


def _compare_parts(builder: Builder, left: SymbolicValue, right: SymbolicValue) -> tuple[int, int]:
    graph = builder.graph
    is_identical = is_incomparable = FALSE_LITERAL
    for left_kind, (left_guard, first) in split_by_kind(builder, left).items():
        for right_kind, (right_guard, second) in split_by_kind(builder, right).items():
            guard = graph.make_and(left_guard, right_guard)
            if left_kind == right_kind:
                parts_identical, parts_incomparable = _compare_kind(builder, left_kind, first, second)
                is_identical = graph.make_or(is_identical, graph.make_and(guard, parts_identical))
                is_incomparable = graph.make_or(is_incomparable, graph.make_and(guard, parts_incomparable))
            elif are_kinds_incompatible(left_kind, right_kind):
                is_incomparable = graph.make_or(is_incomparable, guard)
    return is_identical, is_incomparable


def _compare_kind(
    builder: Builder, kind: str | None, left: SymbolicValue, right: SymbolicValue
) -> tuple[int, int]:
    graph = builder.graph
    if is_enumerated(left) and is_enumerated(right):
        return _compare_values(builder, left, right)
    if UnboundedInteger in (type(left), type(right)):
        return compare_integers(builder, "eq", left, right), FALSE_LITERAL
    if kind == INT_KIND:
        return bit_vectors.encode_equality(
            graph, convert_to_bit_vector(builder, left), convert_to_bit_vector(builder, right)
        ), FALSE_LITERAL
    if is_map(left) or is_map(right):
        return _compare_maps(builder, convert_to_map(builder, left), convert_to_map(builder, right))
    if kind == FUNCTION_KIND:
        return _compare_functions(
            builder, convert_to_function(builder, left), convert_to_function(builder, right)
        )
    if type(left) is not SymbolicSet:
        left, right = right, left
    if is_enumerated(right) and any(type(case) is Infinite for case in get_case_guards(right)):
        return graph.make_disjunction(
            [
                graph.make_and(guard, encode_identity(builder, left, case))
                for case, guard in get_case_guards(right).items()
                if type(case) is not Infinite
            ]
        ), FALSE_LITERAL
    right = convert_to_set(builder, right)
    is_superset = _encode_inclusion(builder, left, right)
    return is_superset and graph.make_and(is_superset, _encode_inclusion(builder, right, left)), FALSE_LITERAL


def _compare_maps(builder: Builder, left: SymbolicMap, right: SymbolicMap) -> tuple[int, int]:
    graph = builder.graph
    first, second = SymbolicSet({}, tuple(left.pairs)), SymbolicSet({}, tuple(right.pairs))
    incomparable_guards = [
        graph.make_conjunction(
            (guard, other_guard, is_incomparable, encode_identity(builder, key, other_key))
        )
        for guard, key, item in left.list_entries()
        for other_guard, other_key, other_item in right.list_entries()
        if (is_incomparable := _compare_values(builder, item, other_item)[1])
    ]
    return (
        graph.make_and(_encode_inclusion(builder, first, second), _encode_inclusion(builder, second, first)),
        graph.make_disjunction(incomparable_guards),
    )


def _compare_functions(builder: Builder, left: SymbolicFunction, right: SymbolicFunction) -> tuple[int, int]:
    graph = builder.graph
    has_same_domain = TRUE_LITERAL
    if left.presence_conditions or right.presence_conditions or left.entries.keys() != right.entries.keys():
        has_same_domain = graph.make_conjunction(
            graph.make_xor(left.get_presence_condition(key), right.get_presence_condition(key)) ^ 1
            for key in left.entries | right.entries
        )
    identical_entries, identical_or_incomparable = [has_same_domain], [has_same_domain]
    for key, item in left.entries.items():
        if not identical_or_incomparable[-1]:
            return FALSE_LITERAL, FALSE_LITERAL
        if key in right.entries:
            is_identical, is_incomparable = _compare_values(builder, item, right.entries[key])
            identical_entries.append(graph.make_or(left.get_presence_condition(key) ^ 1, is_identical))
            identical_or_incomparable.append(graph.make_or(identical_entries[-1], is_incomparable))
    is_identical = graph.make_conjunction(identical_entries)
    return is_identical, FALSE_LITERAL if identical_entries == identical_or_incomparable else graph.make_and(
        graph.make_conjunction(identical_or_incomparable), is_identical ^ 1
    )
