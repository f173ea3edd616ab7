"""The model's order on symbolic values, so that CHOOSE and sorting need not enumerate a member's cases."""

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL
from smtmc.circuits.symbolic import arithmetic, sets
from smtmc.circuits.symbolic.builder import Builder
from smtmc.circuits.symbolic.comparison import encode_identity
from smtmc.circuits.symbolic.conversions import (
    convert_to_function,
    convert_to_set,
    enumerate_cases,
    merge_alternatives,
    split_by_kind,
)
from smtmc.circuits.symbolic.values import (
    GuardedValue,
    SymbolicFunction,
    SymbolicValue,
    count_cases,
    get_case_guards,
    is_enumerated,
)
from smtmc.circuits.tuning import TUNING
from smtmc.model.values import FUNCTION_KIND, INT_KIND, SET_KIND, Value

# Against a value of another kind, any finite value of these kinds has the rank of this one.
_REPRESENTATIVES: dict[str | None, Value] = {INT_KIND: 0, SET_KIND: frozenset(), FUNCTION_KIND: ()}


def encode_precedes(builder: Builder, left: SymbolicValue, right: SymbolicValue) -> int:
    """Return the condition that `left` is strictly before `right` in `builder.order`."""
    graph = builder.graph
    if is_enumerated(left) and is_enumerated(right):
        left_guards, right_guards = get_case_guards(left), get_case_guards(right)
        is_left_lower, conditions = FALSE_LITERAL, []
        for case in sorted(left_guards | right_guards, key=builder.order.get_sort_key):
            conditions.append(graph.make_and(is_left_lower, right_guards.get(case, FALSE_LITERAL)))
            is_left_lower = graph.make_or(is_left_lower, left_guards.get(case, FALSE_LITERAL))
        return graph.make_disjunction(conditions)
    conditions = []
    for left_kind, (left_guard, first) in split_by_kind(builder, left).items():
        for right_kind, (right_guard, second) in split_by_kind(builder, right).items():
            if guard := graph.make_and(left_guard, right_guard):
                precedes = builder.run_guarded(
                    (guard,), _compare_parts, builder, left_kind, first, right_kind, second
                )
                conditions.append(graph.make_and(guard, precedes or FALSE_LITERAL))
    return graph.make_disjunction(conditions)


def _compare_parts(
    builder: Builder, left_kind: str | None, left: SymbolicValue, right_kind: str | None, right: SymbolicValue
) -> int:
    if left_kind != right_kind or (is_enumerated(left) and is_enumerated(right)):
        return encode_precedes(
            builder,
            left if is_enumerated(left) else _REPRESENTATIVES[left_kind],
            right if is_enumerated(right) else _REPRESENTATIVES[right_kind],
        )
    if left_kind == INT_KIND:
        return arithmetic.encode_less_than(builder, left, right)
    if left_kind == FUNCTION_KIND:
        return _compare_functions(
            builder, convert_to_function(builder, left), convert_to_function(builder, right)
        )
    left_members, right_members = (
        {member: guard for guard, member in sets.enumerate_concrete_members(builder, side)}
        for side in (left, right)
    )
    return _compare_sets(builder, left_members, right_members, FALSE_LITERAL)


def _compare_sets(builder: Builder, left: dict[Value, int], right: dict[Value, int], if_equal: int) -> int:
    """Compare by cardinality, and then by the least element that only one side has."""
    graph, precedes = builder.graph, if_equal
    for element in sorted(left | right, key=builder.order.get_sort_key, reverse=True):
        in_left, in_right = left.get(element, FALSE_LITERAL), right.get(element, FALSE_LITERAL)
        precedes = graph.make_ite(graph.make_xor(in_left, in_right), in_left, precedes)
    left_size, right_size = (sets.count_conditions(builder, list(side.values())) for side in (left, right))
    return graph.make_ite(
        encode_identity(builder, left_size, right_size),
        precedes,
        arithmetic.encode_less_than(builder, left_size, right_size),
    )


def _compare_functions(builder: Builder, left: SymbolicFunction, right: SymbolicFunction) -> int:
    """Compare by domain, and then by the item at the least key at which the functions differ."""
    graph, precedes = builder.graph, FALSE_LITERAL
    left_keys, right_keys = (
        {key: side.get_presence_condition(key) for key in side.entries} for side in (left, right)
    )
    for key in sorted(left_keys.keys() & right_keys.keys(), key=builder.order.get_sort_key, reverse=True):
        first, second = left.entries[key], right.entries[key]
        is_present = graph.make_and(left_keys[key], right_keys[key])
        if differs := graph.make_and(is_present, encode_identity(builder, first, second) ^ 1):
            item_precedes = builder.run_guarded((differs,), encode_precedes, builder, first, second)
            precedes = graph.make_ite(differs, item_precedes or FALSE_LITERAL, precedes)
    return precedes if left_keys == right_keys else _compare_sets(builder, left_keys, right_keys, precedes)


def has_wide_members(builder: Builder, value: SymbolicValue) -> bool:
    """Return whether the symbolic members of the set `value` cost more to enumerate than to compare."""
    elements = convert_to_set(builder, value)
    case_count = sum(count_cases(member) for _, member in elements.symbolic_members)
    return case_count > TUNING.min_ordered_cases_per_member * len(elements.list_guarded_members())


def select_minimum(builder: Builder, members: list[GuardedValue]) -> SymbolicValue:
    """Return the least of the `members` whose guards hold. The result is undefined if no guard holds."""
    graph, has_member, minimum = builder.graph, FALSE_LITERAL, None
    for guard, member in members:
        is_lower = graph.make_and(guard, has_member) and builder.run_guarded(
            (guard, has_member), encode_precedes, builder, member, minimum
        )
        if is_minimum := graph.make_and(guard, graph.make_or(has_member ^ 1, is_lower or FALSE_LITERAL)):
            minimum = merge_alternatives(builder, [(is_minimum, member), (is_minimum ^ 1, minimum)])
        has_member = graph.make_or(has_member, guard)
    builder.mark_undefined(has_member ^ 1)
    return merge_alternatives(builder, [(TRUE_LITERAL, minimum)])


def list_ordered_members(builder: Builder, value: SymbolicValue) -> list[GuardedValue]:
    """Return the guarded members of `value` in order. They are concrete, unless they cannot be enumerated."""
    if convert_to_set(builder, value).is_unbounded:
        return sort_members(builder, value)
    return sets.enumerate_concrete_members(builder, value)


def sort_members(builder: Builder, value: SymbolicValue) -> list[GuardedValue]:
    """Return guarded items, of which those that are present are the members of `value` in order."""
    if not has_wide_members(builder, value):
        return sets.enumerate_concrete_members(builder, value)
    graph, members = builder.graph, sets.enumerate_distinct_members(builder, value)
    if all(count_cases(member) == 1 for _, member in members):
        return members
    alternatives: list[list[GuardedValue]] = [[] for _ in members]
    for index, (guard, member) in enumerate(members):
        predecessors = [
            graph.make_and(
                other_guard,
                builder.run_guarded((guard, other_guard), encode_precedes, builder, other, member)
                or FALSE_LITERAL,
            )
            for other_guard, other in members[:index] + members[index + 1 :]
        ]
        for rank, has_rank in enumerate_cases(builder, sets.count_conditions(builder, predecessors)).items():
            alternatives[rank].append((graph.make_and(guard, has_rank), member))
    guards = [graph.make_disjunction([guard for guard, _ in candidates]) for candidates in alternatives]
    return [
        (guard, merge_alternatives(builder, candidates))
        for guard, candidates in zip(guards, alternatives, strict=True)
        if guard
    ]
