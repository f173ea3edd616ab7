"""The set operators on symbolic values."""

import itertools
from collections.abc import Sequence
from functools import partial, reduce

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL
from smtmc.circuits.symbolic import arithmetic, bit_vectors
from smtmc.circuits.symbolic.builder import Builder
from smtmc.circuits.symbolic.comparison import encode_containment, encode_identity, encode_member_kinds
from smtmc.circuits.symbolic.conversions import (
    build_set,
    combine_cases,
    convert_to_bit_vector,
    convert_to_set,
    encode_truth,
    enumerate_cases,
    enumerate_guarded_cases,
    group_by_value,
    lift_function,
    merge_alternatives,
    require_kind,
    split_by_kind,
)
from smtmc.circuits.symbolic.values import (
    Cases,
    GuardedValue,
    SymbolicSet,
    SymbolicValue,
    count_cases,
    is_unbounded,
    make_boolean,
    make_cases,
    make_function,
    make_set,
)
from smtmc.circuits.tuning import TUNING
from smtmc.model import operators
from smtmc.model.values import (
    INT_KIND,
    KINDS,
    NAT,
    SET_KIND,
    STRING,
    STRING_KIND,
    Infinite,
    Value,
    are_kinds_incompatible,
)


def has_kind(builder: Builder, value: SymbolicValue, kind: str) -> int:
    parts = split_by_kind(builder, value)
    builder.mark_undefined(
        builder.graph.make_disjunction(
            [guard for other_kind, (guard, _) in parts.items() if are_kinds_incompatible(kind, other_kind)]
        )
    )
    return parts[kind][0] if kind in parts else FALSE_LITERAL


def encode_membership(builder: Builder, value: SymbolicValue, elements: SymbolicValue) -> int:
    graph = builder.graph
    if type(elements) is Infinite:
        has_element_kind = has_kind(builder, value, STRING_KIND if elements is STRING else INT_KIND)
        if elements is not NAT or not has_element_kind:
            return has_element_kind
        return graph.make_and(
            has_element_kind,
            arithmetic.encode_less_than(builder, -1, split_by_kind(builder, value)[INT_KIND][1]),
        )
    if type(elements) is Cases and any(type(case) is Infinite for case in elements.guards):
        case_results = [
            (guard, builder.run_guarded((guard,), encode_membership, builder, value, case))
            for case, guard in elements.guards.items()
        ]
        return graph.make_disjunction(
            [graph.make_and(guard, is_member or FALSE_LITERAL) for guard, is_member in case_results]
        )
    elements = convert_to_set(builder, elements)
    is_member = encode_containment(builder, elements, value)
    for kind, (guard, _) in split_by_kind(builder, value).items():
        for member_kind, has_member_kind in encode_member_kinds(builder, elements).items():
            if are_kinds_incompatible(kind, member_kind):
                builder.mark_undefined(graph.make_conjunction((guard, has_member_kind, is_member ^ 1)))
    return is_member


def encode_subset(builder: Builder, left: SymbolicValue, right: SymbolicValue) -> int:
    graph = builder.graph
    right = require_kind(builder, right, SET_KIND)
    if type(right) is frozenset:
        right = convert_to_set(builder, right)
    missing = [
        graph.make_and(
            guard,
            (builder.run_guarded((guard,), encode_membership, builder, item, right) or FALSE_LITERAL) ^ 1,
        )
        for guard, item in convert_to_set(builder, left).list_guarded_members()
    ]
    return graph.make_disjunction(missing) ^ 1


def check_kinds(builder: Builder, elements: SymbolicValue) -> None:
    """Mark undefined the states where `elements` mixes kinds, as `operators.check_kinds` rejects them."""
    if type(elements) is frozenset:
        return operators.check_kinds(elements)
    elements = convert_to_set(builder, elements)
    possible_kinds = {KINDS.get(value_type) for value_type in set(map(type, elements.members))}
    possible_kinds.update(
        kind
        for _, symbolic_member in elements.symbolic_members
        for kind in split_by_kind(builder, symbolic_member)
    )
    kinds = [kind for kind in dict.fromkeys(KINDS.values()) if kind in possible_kinds]
    for first, second in itertools.combinations(kinds, 2):
        guards = encode_member_kinds(builder, elements)
        builder.mark_undefined(
            builder.graph.make_and(guards.get(first, FALSE_LITERAL), guards.get(second, FALSE_LITERAL))
        )


def encode_union(builder: Builder, left: SymbolicValue, right: SymbolicValue) -> SymbolicValue:
    smaller, larger = sorted(
        (convert_to_set(builder, left), convert_to_set(builder, right)),
        key=lambda operand: len(operand.members),
    )
    members = dict(larger.members)
    for element, guard in smaller.members.items():
        members[element] = builder.graph.make_or(guard, members.get(element, FALSE_LITERAL))
    symbolic_guards = group_by_value(builder, larger.symbolic_members + smaller.symbolic_members)
    return make_set(members, tuple(zip(symbolic_guards.values(), symbolic_guards, strict=True)))


def _filter_by_membership(
    builder: Builder, left: SymbolicSet, right: SymbolicSet, is_negated: bool
) -> SymbolicValue:
    make_and = builder.graph.make_and
    return build_set(
        builder,
        [
            (make_and(guard, encode_containment(builder, right, item) ^ is_negated), item)
            for guard, item in left.list_guarded_members()
        ],
    )


def encode_intersection(builder: Builder, left: SymbolicValue, right: SymbolicValue) -> SymbolicValue:
    smaller, larger = sorted(
        (convert_to_set(builder, left), convert_to_set(builder, right)),
        key=lambda side: len(side.list_guarded_members()),
    )
    return _filter_by_membership(builder, smaller, larger, is_negated=False)


def encode_difference(builder: Builder, left: SymbolicValue, right: SymbolicValue) -> SymbolicValue:
    minuend, subtrahend = convert_to_set(builder, left), convert_to_set(builder, right)
    if minuend.symbolic_members or subtrahend.symbolic_members:
        return _filter_by_membership(builder, minuend, subtrahend, is_negated=True)
    members = dict(minuend.members)
    for element, guard in subtrahend.members.items():
        if element in members:
            members[element] = builder.graph.make_and(members[element], guard ^ 1)
    return make_set(members)


def encode_generalized_union(builder: Builder, sets: SymbolicValue) -> SymbolicValue:
    members = [
        (builder.graph.make_and(guard, member_guard), item)
        for guard, inner_set in convert_to_set(builder, sets).list_guarded_members()
        if (elements := builder.run_guarded((guard,), convert_to_set, builder, inner_set))
        for member_guard, item in elements.list_guarded_members()
    ]
    return build_set(builder, members)


def enumerate_concrete_members(builder: Builder, value: SymbolicValue) -> list[GuardedValue]:
    """Return each concrete value that may be in the set `value` with its guard, in the model's order."""
    elements = convert_to_set(builder, value)
    if "concrete_members" in elements.conversions:
        return elements.conversions["concrete_members"]  # type: ignore[no-any-return]
    members, previous_omitted_count = elements.members, builder.omitted_case_count
    if elements.symbolic_members:
        members = group_by_value(
            builder,
            [
                case
                for pair in elements.list_guarded_members()
                for case in enumerate_guarded_cases(builder, *pair)
            ],
        )
    sorted_members = [
        (members[element], element) for element in sorted(members, key=builder.order.get_sort_key)
    ]
    if builder.omitted_case_count == previous_omitted_count:
        elements.conversions["concrete_members"] = sorted_members
    return sorted_members


def enumerate_distinct_members(builder: Builder, value: SymbolicValue) -> list[GuardedValue]:
    """Return the members of `value`, unordered and possibly symbolic, with guards that exclude duplicates."""
    elements = convert_to_set(builder, value)
    if len(elements.symbolic_members) ** 2 > 4 * sum(
        count_cases(symbolic_member) for _, symbolic_member in elements.symbolic_members
    ):
        return enumerate_concrete_members(builder, elements)
    graph, concrete_set = (
        builder.graph,
        SymbolicSet(elements.members) if elements.symbolic_members else elements,
    )
    return enumerate_concrete_members(builder, concrete_set) + [
        (graph.make_and(guard, encode_containment(builder, concrete_set, member) ^ 1), member)
        for guard, member in exclude_duplicates(builder, elements.symbolic_members)
    ]


def exclude_duplicates(
    builder: Builder, members: Sequence[GuardedValue], others: Sequence[GuardedValue] = ()
) -> list[GuardedValue]:
    """Return `members` with guards that are false for a duplicate of an earlier one or of one of `others`."""
    graph, distinct_members = builder.graph, []
    for index, (guard, member) in enumerate(members):
        duplicate_guards = [
            graph.make_and(other_guard, encode_identity(builder, member, other))
            for other_guard, other in (*others, *members[:index])
            if other_guard
        ]
        distinct_members.append((graph.make_and(guard, graph.make_disjunction(duplicate_guards) ^ 1), member))
    return distinct_members


def enumerate_members(builder: Builder, value: SymbolicValue) -> list[GuardedValue]:
    """Return the distinct members of `value`: concrete and in order, unless they have unbounded integers."""
    if convert_to_set(builder, value).is_unbounded:
        return enumerate_distinct_members(builder, value)
    return enumerate_concrete_members(builder, value)


def bound_true_count(builder: Builder, conditions: Sequence[int], max_bound: int, min_bound: int = 0) -> int:
    """Return an upper bound on the number of `conditions` that hold, above which the term is undefined.

    Many conditions, such as the guards of all possible messages, are bounded by the samples, unless that
    bound exceeds `max_bound`.
    """
    if len(conditions) <= TUNING.max_exact_count_conditions or not builder.samples.sample_count:
        return len(conditions)
    # Element n has the samples in which at least n of the conditions may hold.
    at_least = [builder.get_reaching_samples()]
    for condition in conditions:
        samples = builder.samples.find_satisfying_samples(condition)
        at_least[1:] = [upper | lower & samples for lower, upper in itertools.pairwise([*at_least, 0])]
        if not at_least[-1]:
            at_least.pop()
    bound = max(len(at_least) - 1, min_bound)
    if bound > max_bound:
        return len(conditions)
    builder.omit_case(encode_thresholds(builder, conditions, bound + 1)[-1])
    return bound


def encode_thresholds(builder: Builder, conditions: Sequence[int], max_count: int) -> list[int]:
    """Return a list whose element n, up to `max_count`, is true if at least n of `conditions` hold."""
    return reduce(
        partial(add_to_thresholds, builder), conditions, [TRUE_LITERAL] + [FALSE_LITERAL] * max_count
    )


def add_to_thresholds(builder: Builder, at_least: list[int], condition: int) -> list[int]:
    """Return the result `at_least` of `encode_thresholds` with `condition` counted too."""
    graph, pairs = builder.graph, itertools.pairwise(at_least)
    return [TRUE_LITERAL, *(graph.make_or(upper, graph.make_and(lower, condition)) for lower, upper in pairs)]


def count_conditions(builder: Builder, conditions: Sequence[int]) -> SymbolicValue:
    """Return the number of `conditions` that hold."""
    graph, true_count = builder.graph, conditions.count(TRUE_LITERAL)
    symbolic_conditions = [condition for condition in conditions if condition > TRUE_LITERAL]
    if len(symbolic_conditions) > TUNING.max_unary_count_conditions:
        return bit_vectors.sum_vectors(
            graph,
            [
                bit_vectors.make_constant(true_count),
                *(bit_vectors.make_unsigned([bit]) for bit in symbolic_conditions),
            ],
        )
    at_least = [*encode_thresholds(builder, symbolic_conditions, len(symbolic_conditions)), FALSE_LITERAL]
    sizes = range(len(symbolic_conditions) + 1)
    count = make_cases(
        {true_count + size: graph.make_and(at_least[size], at_least[size + 1] ^ 1) for size in sizes}
    )
    if type(count) is Cases:
        count.conversions["at_least"] = {true_count + size: at_least[size] for size in sizes}
    return count


def encode_cardinality(builder: Builder, elements: SymbolicValue) -> SymbolicValue:
    return count_conditions(builder, [guard for guard, _ in enumerate_distinct_members(builder, elements)])


def encode_interval(builder: Builder, low: SymbolicValue, high: SymbolicValue) -> SymbolicValue:
    first, last = convert_to_bit_vector(builder, low).low, convert_to_bit_vector(builder, high).high
    if last - first > TUNING.max_exact_cases:
        first = min(enumerate_cases(builder, require_kind(builder, low, INT_KIND)), default=1)
        last = max(enumerate_cases(builder, require_kind(builder, high, INT_KIND)), default=0)
    numbers = sorted(operators.make_interval(first, last))
    return make_set(
        {number: arithmetic.encode_outside_range(builder, number, low, high) ^ 1 for number in numbers}
    )


def encode_powerset(builder: Builder, elements: SymbolicValue) -> SymbolicValue:
    factors = [
        {(): TRUE_LITERAL, (element,): guard} for guard, element in enumerate_members(builder, elements)
    ]
    subsets = [(guard, sum(combination, ())) for guard, combination in combine_cases(builder, factors)]
    if is_unbounded(elements):
        return build_set(
            builder,
            [
                (guard, build_set(builder, [(TRUE_LITERAL, member) for member in members]))
                for guard, members in subsets
            ],
        )
    return make_set({frozenset(members): guard for guard, members in subsets})


def _enumerate_tuples(builder: Builder, factors: Sequence[SymbolicValue]) -> list[GuardedValue]:
    if any(type(factor) is Infinite for factor in factors):
        finite_sets = [convert_to_set(builder, factor) for factor in factors if type(factor) is not Infinite]
        builder.mark_undefined(
            builder.graph.make_conjunction(
                [
                    builder.graph.make_disjunction([guard for guard, _ in finite_set.list_guarded_members()])
                    for finite_set in finite_sets
                ]
            )
        )
        return []
    return combine_cases(
        builder,
        [{item: guard for guard, item in enumerate_members(builder, factor)} for factor in factors],
    )


def encode_product(builder: Builder, *factors: SymbolicValue) -> SymbolicValue:
    if any(map(is_unbounded, factors)):
        return encode_record_set(builder, range(1, len(factors) + 1), *factors)
    return make_set({items: guard for guard, items in _enumerate_tuples(builder, factors)})


def encode_record_set(builder: Builder, fields: Sequence[Value], *factors: SymbolicValue) -> SymbolicValue:
    rows = _enumerate_tuples(builder, factors)
    if any(map(is_unbounded, factors)):
        return build_set(
            builder,
            [(guard, make_function(dict(zip(fields, items, strict=True)), {})) for guard, items in rows],
        )
    return make_set({operators.make_record(fields, *items): guard for guard, items in rows})


def encode_function_set(builder: Builder, keys: SymbolicValue, values: SymbolicValue) -> SymbolicValue:
    def encode_for_domain(domain: Value) -> SymbolicValue:
        if type(domain) is Infinite:
            return encode_product(builder, domain, values)  # Both are empty, or both are infinite.
        return encode_record_set(builder, list(domain), *[values] * len(operators.require_set(domain)))

    return merge_alternatives(
        builder,
        [
            (guard, builder.run_guarded((guard,), encode_for_domain, case))
            for case, guard in enumerate_cases(builder, keys).items()
        ],
    )


def is_finite(builder: Builder, elements: SymbolicValue) -> SymbolicValue:
    elements = require_kind(builder, elements, SET_KIND)
    if type(elements) is SymbolicSet:
        return make_boolean(TRUE_LITERAL)
    return make_boolean(
        encode_truth(builder, lift_function(builder, builder.operators["is_finite"], [elements]))
    )
