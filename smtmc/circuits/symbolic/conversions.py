"""Conversions between the enumerated and the structural representations of symbolic values."""

import math
from collections.abc import Callable, Container, Iterable, Sequence

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL
from smtmc.circuits.symbolic import bit_vectors, unbounded_integers
from smtmc.circuits.symbolic.builder import UNDEFINED_VALUE_ERRORS, Builder, NoValueError
from smtmc.circuits.symbolic.unbounded_integers import UnboundedInteger
from smtmc.circuits.symbolic.values import (
    BitVector,
    Cases,
    GuardedValue,
    Symbolic,
    SymbolicFunction,
    SymbolicMap,
    SymbolicSet,
    SymbolicUnion,
    SymbolicValue,
    count_cases,
    get_case_guards,
    is_enumerated,
    make_cases,
    make_function,
    make_map,
    make_pair,
    make_set,
)
from smtmc.circuits.tuning import TUNING
from smtmc.model.errors import UnsupportedError
from smtmc.model.values import (
    BOOL_KIND,
    FALSE,
    FUNCTION_KIND,
    INT_KIND,
    SET_KIND,
    TRUE,
    Fn,
    Infinite,
    Value,
    get_entries,
    get_kind,
    make_function_value,
)

_STRUCTURAL_KINDS = {
    BitVector: INT_KIND,
    UnboundedInteger: INT_KIND,
    SymbolicSet: SET_KIND,
    SymbolicFunction: FUNCTION_KIND,
    SymbolicMap: FUNCTION_KIND,
}
_COMPOUND_TYPES = frozenset({tuple, Fn, frozenset})
_ABSENT = object()
_UNBOUNDED_MESSAGE = (
    "an unbounded integer is used where its values must be enumerated; give it a finite range"
)
_TOO_MANY_CASES_MESSAGE = f"a value has more than {TUNING.max_cases:,} cases; reduce the model's constants"


def group_by_value(builder: Builder, guarded_values: Iterable[GuardedValue]) -> dict[Value, int]:
    """Map each value in `guarded_values` to the disjunction of its guards."""
    groups: dict[Value, list[int]] = {}
    for guard, value in guarded_values:
        if guard:
            groups.setdefault(value, []).append(guard)
    make_disjunction = builder.graph.make_disjunction
    return {
        value: make_disjunction(guards) if len(guards) > 1 else guards[0] for value, guards in groups.items()
    }


def combine_cases(
    builder: Builder, factors: Iterable[dict[Value, int]], max_exact_cases: int = TUNING.max_exact_cases
) -> list[GuardedValue]:
    """Return the Cartesian product of the cases in `factors`, as guarded tuples.

    Above `max_exact_cases` combinations, keep only the sampled ones.
    """
    graph = builder.graph
    combinations: list[GuardedValue] = [(TRUE_LITERAL, ())]
    is_sampling = False
    for factor in factors:
        is_sampling |= len(combinations) > 1 and len(combinations) * len(factor) > max_exact_cases
        if len(combinations) * len(factor) > 16 * TUNING.max_cases:
            raise UnsupportedError(_TOO_MANY_CASES_MESSAGE)
        prefixes, combinations = combinations, []
        for prefix_guard, prefix in prefixes:
            cases = keep_sampled_cases(builder, factor, prefix_guard) if is_sampling else factor
            combinations += [
                (guard, (*prefix, value))
                for value, case_guard in cases.items()
                if (guard := graph.make_and(prefix_guard, case_guard))
            ]
        if len(combinations) > TUNING.max_cases:
            raise UnsupportedError(_TOO_MANY_CASES_MESSAGE)
    return combinations


def keep_sampled_cases(
    builder: Builder,
    guards: dict[Value, int],
    condition: int = TRUE_LITERAL,
    known_values: Container[Value] = (),
) -> dict[Value, int]:
    """Return the cases of `guards` that are in `known_values`, or in a sample that satisfies `condition`.

    Mark the other cases undefined where `condition` holds.
    """
    graph, find_samples = builder.graph, builder.samples.find_satisfying_samples
    graph.charge_work(len(guards) + TUNING.sampling_overhead_work)
    samples = builder.get_reaching_samples() & find_samples(condition)
    kept_guards = {
        value: guard
        for value, guard in guards.items()
        if find_samples(guard) & samples or value in known_values
    }
    if len(kept_guards) < len(guards):
        builder.omit_case(
            graph.make_and(
                condition,
                graph.make_disjunction(
                    [guard for value, guard in guards.items() if value not in kept_guards]
                ),
            )
        )
    return kept_guards


def enumerate_cases(builder: Builder, value: SymbolicValue) -> dict[Value, int]:
    """Map each concrete value that `value` can have to its guard."""
    if is_enumerated(value):
        return get_case_guards(value)
    if "cases" in value.conversions:
        return value.conversions["cases"]  # type: ignore[no-any-return]
    previous_omitted_count = builder.omitted_case_count
    guards = group_by_value(builder, _expand_cases(builder, value))
    if builder.omitted_case_count == previous_omitted_count:
        value.conversions["cases"] = guards
    return guards


def enumerate_guarded_cases(builder: Builder, guard: int, value: SymbolicValue) -> list[GuardedValue]:
    case_guards = (
        get_case_guards(value)
        if is_enumerated(value)
        else builder.run_guarded((guard,), enumerate_cases, builder, value) or {}
    )
    return [(builder.graph.make_and(guard, case_guard), case) for case, case_guard in case_guards.items()]


def _expand_cases(builder: Builder, value: SymbolicValue) -> list[GuardedValue]:
    def enumerate_optional_cases(guard: int, item: SymbolicValue) -> dict[Value, int]:
        return {_ABSENT: guard ^ 1} | {
            case: case_guard for case_guard, case in enumerate_guarded_cases(builder, guard, item)
        }

    if type(value) in (UnboundedInteger, SymbolicMap):
        raise UnsupportedError(_UNBOUNDED_MESSAGE)
    if type(value) is SymbolicUnion:
        return [case for part in value.parts.values() for case in enumerate_guarded_cases(builder, *part)]
    if type(value) is BitVector and value.case_count <= TUNING.max_exact_cases:
        numbers = range(value.low, value.high + 1)
        return [
            (bit_vectors.encode_equality(builder.graph, value, bit_vectors.make_constant(number)), number)
            for number in numbers
        ]
    if type(value) is BitVector:
        weights = [1 << index for index in range(len(value.bits))]
        weights[-1] *= -1
        digits = [{0: bit ^ 1, weight: bit} for weight, bit in zip(weights, value.bits, strict=True)]
        cases = [(guard, sum(combination)) for guard, combination in combine_cases(builder, reversed(digits))]
        return [(guard, number) for guard, number in cases if value.low <= number <= value.high]
    if type(value) is SymbolicSet:
        subsets = combine_cases(
            builder, [enumerate_optional_cases(*member) for member in value.list_guarded_members()]
        )
        return [(guard, frozenset(combination) - {_ABSENT}) for guard, combination in subsets]
    factors = [
        enumerate_optional_cases(value.presence_conditions[key], item)
        if key in value.presence_conditions
        else enumerate_cases(builder, item)
        for key, item in value.entries.items()
    ]
    return [
        (
            guard,
            make_function_value(
                {key: item for key, item in zip(value.entries, items, strict=True) if item is not _ABSENT}
            ),
        )
        for guard, items in combine_cases(builder, factors)
    ]


def lift_function(
    builder: Builder, concrete_function: Callable[..., Value], args: Sequence[SymbolicValue]
) -> SymbolicValue:
    """Apply `concrete_function` to each combination of the cases of `args`."""
    return tabulate_function(
        builder, concrete_function, combine_cases(builder, [enumerate_cases(builder, arg) for arg in args])
    )


def tabulate_function(
    builder: Builder, concrete_function: Callable[..., Value], rows: Iterable[GuardedValue]
) -> SymbolicValue:
    results, failure_guards = [], []
    for guard, values in rows:
        try:
            results.append((guard, concrete_function(*values)))
        except UNDEFINED_VALUE_ERRORS:
            failure_guards.append(guard)
    builder.mark_undefined(builder.graph.make_disjunction(failure_guards))
    return make_cases(group_by_value(builder, results))


def split_by_kind(builder: Builder, value: SymbolicValue) -> dict[str | None, GuardedValue]:
    """Map each kind that `value` can have to its guard and the value under that guard."""
    if not isinstance(value, Symbolic):
        return {get_kind(value): (TRUE_LITERAL, value)}
    if type(value) is SymbolicUnion:
        return value.parts
    if type(value) is not Cases:
        return {_STRUCTURAL_KINDS[type(value)]: (TRUE_LITERAL, value)}
    if "parts" not in value.conversions:
        groups: dict[str | None, dict[Value, int]] = {}
        for case, guard in value.guards.items():
            groups.setdefault(get_kind(case), {})[case] = guard
        value.conversions["parts"] = {
            kind: (builder.graph.make_disjunction(group.values()), make_cases(group))
            if len(groups) > 1
            else (TRUE_LITERAL, value)
            for kind, group in groups.items()
        }
    return value.conversions["parts"]  # type: ignore[no-any-return]


def require_kind(builder: Builder, value: SymbolicValue, kind: str) -> SymbolicValue:
    """Return the part of `value` that has `kind`, and mark the other parts undefined."""
    guarded_part = split_by_kind(builder, value).get(kind)
    if guarded_part is None:
        raise NoValueError
    builder.mark_undefined(guarded_part[0] ^ 1)
    return guarded_part[1]


def get_boolean_literal(value: SymbolicValue) -> int | None:
    """Return the literal of `value` if it is a Boolean in every state, or else None."""
    if type(value) is Cases:
        guards = value.guards
        return guards.get(TRUE) if len(guards) == 2 and FALSE in guards else None
    return TRUE_LITERAL if value is TRUE else FALSE_LITERAL if value is FALSE else None


def encode_truth(builder: Builder, value: SymbolicValue) -> int:
    literal = get_boolean_literal(value)
    return encode_truth(builder, require_kind(builder, value, BOOL_KIND)) if literal is None else literal


def convert_to_bit_vector(builder: Builder, value: SymbolicValue) -> BitVector:
    if type(value) is not BitVector:
        value = require_kind(builder, value, INT_KIND)
    if type(value) is UnboundedInteger:
        raise UnsupportedError(_UNBOUNDED_MESSAGE)
    if type(value) is not Cases:
        return value if type(value) is BitVector else bit_vectors.make_constant(value)
    if "bit_vector" not in value.conversions:
        alternatives = [(guard, bit_vectors.make_constant(case)) for case, guard in value.guards.items()]
        value.conversions["bit_vector"] = bit_vectors.select_vector(builder.graph, alternatives)
    return value.conversions["bit_vector"]  # type: ignore[no-any-return]


def convert_to_set(builder: Builder, value: SymbolicValue) -> SymbolicSet:
    if type(value) is not SymbolicSet:
        value = require_kind(builder, value, SET_KIND)
    if type(value) is SymbolicSet:
        return value
    if type(value) is frozenset:
        return SymbolicSet(dict.fromkeys(builder.order.sort_values(value), TRUE_LITERAL))
    if any(type(case) is Infinite for case in get_case_guards(value)):
        raise NoValueError
    if "set" not in value.conversions:
        members = [
            (guard, element)
            for case, guard in value.guards.items()
            for element in builder.order.sort_values(case)
        ]
        value.conversions["set"] = SymbolicSet(group_by_value(builder, members))
    return value.conversions["set"]  # type: ignore[no-any-return]


def convert_to_function(builder: Builder, value: SymbolicValue) -> SymbolicFunction:
    if type(value) is not SymbolicFunction:
        value = require_kind(builder, value, FUNCTION_KIND)
    if type(value) is SymbolicFunction:
        return value
    if type(value) is SymbolicMap:
        raise UnsupportedError(_UNBOUNDED_MESSAGE)
    if type(value) is tuple:
        return SymbolicFunction(dict(get_entries(value)), {}, True)
    if type(value) is Fn:
        # Equal functions may list their keys in different orders, which must not change the gates.
        return SymbolicFunction(
            {key: value[key] for key in builder.order.sort_values(frozenset(value))}, {}, False
        )
    if "function" not in value.conversions:
        alternatives = [(guard, convert_to_function(builder, case)) for case, guard in value.guards.items()]
        value.conversions["function"] = _merge_functions(builder, alternatives)
    return value.conversions["function"]  # type: ignore[no-any-return]


def is_map(value: SymbolicValue) -> bool:
    """Return whether `value`, where it is a function, is a `SymbolicMap`."""
    if type(value) is SymbolicUnion and FUNCTION_KIND in value.parts:
        value = value.parts[FUNCTION_KIND][1]
    return type(value) is SymbolicMap


def convert_to_map(builder: Builder, value: SymbolicValue) -> SymbolicMap:
    value = require_kind(builder, value, FUNCTION_KIND)
    if type(value) is SymbolicMap:
        return value
    function = convert_to_function(builder, value)
    return SymbolicMap(
        [
            (function.get_presence_condition(key), make_pair(key, item))
            for key, item in function.entries.items()
        ]
    )


def build_set(builder: Builder, members: Iterable[GuardedValue]) -> SymbolicValue:
    concrete_members: list[GuardedValue] = []
    symbolic_members: list[GuardedValue] = []
    for guard, member in members:
        if not isinstance(member, Symbolic):
            concrete_members.append((guard, member))
        elif member.case_count <= TUNING.max_expanded_member_cases or (
            type(member) is Cases and _COMPOUND_TYPES.isdisjoint(map(type, member.guards))
        ):
            concrete_members += enumerate_guarded_cases(builder, guard, member)
        else:
            symbolic_members.append((guard, member))
    symbolic_guards = group_by_value(builder, symbolic_members)
    return make_set(
        group_by_value(builder, concrete_members),
        tuple(zip(symbolic_guards.values(), symbolic_guards, strict=True)),
    )


def merge_alternatives(builder: Builder, alternatives: Iterable[GuardedValue]) -> SymbolicValue:
    """Return the value of `alternatives` whose guard holds. Exactly one must; an undefined value is None."""
    feasible = [(guard, value) for guard, value in alternatives if guard and value is not None]
    if not feasible:
        raise NoValueError
    first = feasible[0][1]
    if all(value is first for _, value in feasible):
        return first
    if all(is_enumerated(value) for _, value in feasible):
        case_guards = [get_case_guards(value) for _, value in feasible]
        distinct_cases = set().union(*case_guards)
        value_types = set(map(type, distinct_cases))
        # Repeated merging would double the cases of a compound value each time.
        has_too_many_cases = len(distinct_cases) > max(16, 1.5 * max(map(len, case_guards))) and (
            tuple in value_types or Fn in value_types
        )
        if (
            len(distinct_cases) == 1
            or Infinite in value_types
            or not (has_too_many_cases or frozenset in value_types)
        ):
            return _merge_enumerated(builder, feasible)
    groups: dict[str | None, list[GuardedValue]] = {}
    for guard, value in feasible:
        for kind, (kind_guard, part) in split_by_kind(builder, value).items():
            if joint_guard := builder.graph.make_and(guard, kind_guard):
                groups.setdefault(kind, []).append((joint_guard, part))
    merged = {kind: _merge_kind(builder, kind, group) for kind, group in groups.items()}
    if len(merged) <= 1:
        return merge_alternatives(builder, [(TRUE_LITERAL, value) for value in merged.values()])
    return SymbolicUnion(
        {
            kind: (builder.graph.make_disjunction([guard for guard, _ in groups[kind]]), merged[kind])
            for kind in merged
        }
    )


def _merge_enumerated(builder: Builder, alternatives: list[GuardedValue]) -> SymbolicValue:
    return make_cases(
        group_by_value(
            builder, [case for pair in alternatives for case in enumerate_guarded_cases(builder, *pair)]
        )
    )


def _merge_kind(builder: Builder, kind: str | None, alternatives: list[GuardedValue]) -> SymbolicValue:
    if len(alternatives) == 1:
        return alternatives[0][1]
    if any(is_map(value) for _, value in alternatives):
        return make_map(
            _merge_members(
                builder, [(guard, convert_to_map(builder, value).pairs) for guard, value in alternatives]
            )
        )
    if kind == FUNCTION_KIND:
        merged = _merge_functions(
            builder, [(guard, convert_to_function(builder, value)) for guard, value in alternatives]
        )
        return make_function(merged.entries, merged.presence_conditions, merged.is_sequence)
    if kind == SET_KIND:
        if any(type(case) is Infinite for _, value in alternatives for case in get_case_guards(value)):
            raise UnsupportedError(
                "a set is infinite in some states and state-dependent in others; use finite sets"
            )
        member_lists = [
            (guard, convert_to_set(builder, value).list_guarded_members()) for guard, value in alternatives
        ]
        return build_set(builder, _merge_members(builder, member_lists))
    if all(is_enumerated(value) for _, value in alternatives):
        return _merge_enumerated(builder, alternatives)
    if any(type(value) is UnboundedInteger for _, value in alternatives):
        return unbounded_integers.select_integer(alternatives)
    return bit_vectors.simplify_vector(
        bit_vectors.select_vector(
            builder.graph, [(guard, convert_to_bit_vector(builder, value)) for guard, value in alternatives]
        )
    )


def _merge_conditions(builder: Builder, conditions: list[tuple[int, int]], alternative_count: int) -> int:
    """Select from `conditions`, pairs of a guard and a condition. An alternative without a pair is false."""
    first = conditions[0][1]
    if len(conditions) == alternative_count and all(condition == first for _, condition in conditions):
        return first
    return builder.graph.make_disjunction(
        [builder.graph.make_and(guard, condition) for guard, condition in conditions]
    )


def _merge_members(
    builder: Builder, alternatives: list[tuple[int, list[GuardedValue]]]
) -> list[GuardedValue]:
    conditions: dict[SymbolicValue, list[tuple[int, int]]] = {}
    for guard, members in alternatives:
        for member_guard, member in members:
            conditions.setdefault(member, []).append((guard, member_guard))
    return [
        (_merge_conditions(builder, pairs, len(alternatives)), member) for member, pairs in conditions.items()
    ]


def _merge_functions(builder: Builder, alternatives: list[tuple[int, SymbolicFunction]]) -> SymbolicFunction:
    """Merge only the keys at which `alternatives` differ: a message bag has many keys, and few change."""
    first = alternatives[0][1]
    entries, presence_conditions = dict(first.entries), dict(first.presence_conditions)
    for key in dict.fromkeys(
        key for _, other in alternatives[1:] for key in first.list_differing_keys(other)
    ):
        alternatives_with_key = [alternative for alternative in alternatives if key in alternative[1].entries]
        is_present = _merge_conditions(
            builder,
            [(guard, value.get_presence_condition(key)) for guard, value in alternatives_with_key],
            len(alternatives),
        )
        try:
            entries[key] = merge_alternatives(
                builder, [(guard, value.entries[key]) for guard, value in alternatives_with_key]
            )
        except NoValueError:
            entries[key], is_present = FALSE, FALSE_LITERAL
        presence_conditions[key] = is_present
        if is_present == TRUE_LITERAL:
            del presence_conditions[key]
    return SymbolicFunction(entries, presence_conditions, all(value.is_sequence for _, value in alternatives))


def has_few_cases(args: Iterable[SymbolicValue], limit: int) -> bool:
    """Return whether `args` have at most `limit` combinations, or their only symbolic value is `Cases`."""
    symbolic_args = [arg for arg in args if isinstance(arg, Symbolic)]
    if len(symbolic_args) == 1 and type(symbolic_args[0]) is Cases:
        return True
    return math.prod(map(count_cases, symbolic_args)) <= limit
