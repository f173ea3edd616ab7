"""The operators on symbolic functions, records and sequences."""

from collections.abc import Callable, Sequence
from itertools import islice, zip_longest

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL
from smtmc.circuits.symbolic import arithmetic, maps
from smtmc.circuits.symbolic.builder import Builder
from smtmc.circuits.symbolic.comparison import match_candidates
from smtmc.circuits.symbolic.conversions import (
    convert_to_function,
    enumerate_cases,
    is_map,
    lift_function,
    merge_alternatives,
    split_by_kind,
)
from smtmc.circuits.symbolic.sets import bound_true_count, has_kind
from smtmc.circuits.symbolic.values import (
    GuardedValue,
    Symbolic,
    SymbolicFunction,
    SymbolicValue,
    is_enumerated,
    is_unbounded,
    make_cases,
    make_function,
    make_map,
    make_pair,
    make_sequence,
    make_set,
)
from smtmc.circuits.tuning import TUNING
from smtmc.model.values import FUNCTION_KIND, STRING_KIND, Value


def _match_keys(builder: Builder, function: SymbolicFunction, key: SymbolicValue) -> dict[Value, int]:
    """Return the keys of `function` that `key` can equal, each with its guard."""
    key_guards = match_candidates(builder, key, function.entries)
    return {
        case: match_guard
        for case, guard in key_guards.items()
        if (match_guard := builder.graph.make_and(guard, function.get_presence_condition(case)))
    }


def apply_function(builder: Builder, value: SymbolicValue, key: SymbolicValue) -> SymbolicValue:
    if is_map(value):
        return maps.apply_map(builder, value, key)
    function = convert_to_function(builder, value)
    if not isinstance(key, Symbolic) and function.get_presence_condition(key):
        builder.mark_undefined(function.get_presence_condition(key) ^ 1)
        return function.entries[key]
    graph, key_guards = builder.graph, match_candidates(builder, key, function.entries)
    if is_enumerated(key) or key.case_count <= TUNING.max_matched_cases:
        # Listing the invalid keys takes fewer gates than negating the valid ones; usually there are none.
        builder.mark_undefined(
            graph.make_disjunction(
                [
                    graph.make_and(guard, function.get_presence_condition(case) ^ 1)
                    for case, guard in enumerate_cases(builder, key).items()
                ]
            )
        )
    else:
        builder.mark_undefined(graph.make_disjunction(_match_keys(builder, function, key).values()) ^ 1)
    return merge_alternatives(
        builder, [(guard, function.entries[case]) for case, guard in key_guards.items()]
    )


def update_function(
    builder: Builder,
    value: SymbolicValue,
    key: SymbolicValue,
    compute_item: Callable[[SymbolicValue], SymbolicValue],
) -> SymbolicValue:
    if is_map(value):
        return maps.update_map(builder, value, key, compute_item)
    function = convert_to_function(builder, value)
    entries = dict(function.entries)
    for case, match_guard in _match_keys(builder, function, key).items():
        old_item = entries[case]
        new_item = builder.run_guarded((match_guard,), compute_item, old_item)
        if new_item is not None:
            # The entry of an absent key is ignored, so a concrete key needs no merging.
            entries[case] = (
                merge_alternatives(builder, [(match_guard, new_item), (match_guard ^ 1, old_item)])
                if isinstance(key, Symbolic)
                else new_item
            )
    return make_function(entries, function.presence_conditions, function.is_sequence)


def encode_domain(builder: Builder, value: SymbolicValue) -> SymbolicValue:
    if is_map(value):
        return maps.encode_keys(builder, value)
    function = convert_to_function(builder, value)
    return make_set(dict.fromkeys(function.entries, TRUE_LITERAL) | function.presence_conditions)


def restrict_function(builder: Builder, value: SymbolicValue, keys: dict[Value, int]) -> SymbolicValue:
    """Restrict the function `value` to `keys`, which maps each key to its guard."""
    function, graph = convert_to_function(builder, value), builder.graph
    source_guards = dict.fromkeys(function.entries, TRUE_LITERAL) | function.presence_conditions
    result_guards = dict.fromkeys(source_guards, FALSE_LITERAL) | keys
    pairs = zip_longest(result_guards.values(), source_guards.values(), fillvalue=FALSE_LITERAL)
    builder.mark_undefined(
        graph.make_disjunction(
            [graph.make_and(guard, is_present ^ 1) for guard, is_present in pairs if guard != is_present]
        )
    )
    return make_function(function.entries, dict(islice(result_guards.items(), len(source_guards))))


def encode_singleton_function(builder: Builder, key: SymbolicValue, item: SymbolicValue) -> SymbolicValue:
    if is_unbounded(key):
        return make_map([(TRUE_LITERAL, make_pair(key, item))])
    presence_conditions = enumerate_cases(builder, key)
    return make_function(dict.fromkeys(presence_conditions, item), presence_conditions)


def merge_functions(builder: Builder, first: SymbolicValue, second: SymbolicValue) -> SymbolicValue:
    if is_map(first) or is_map(second):
        return maps.merge_maps(builder, first, second)
    primary, fallback = convert_to_function(builder, first), convert_to_function(builder, second)
    entries, presence_conditions = (
        fallback.entries | primary.entries,
        fallback.presence_conditions | primary.presence_conditions,
    )
    smaller, larger = sorted((primary.entries, fallback.entries), key=len)
    for key in filter(larger.__contains__, smaller):
        is_present = primary.get_presence_condition(key)
        entries[key] = merge_alternatives(
            builder, [(is_present, primary.entries[key]), (is_present ^ 1, fallback.entries[key])]
        )
        presence_conditions[key] = builder.graph.make_or(is_present, fallback.get_presence_condition(key))
    return make_function(entries, presence_conditions)


def extract_sequence_items(builder: Builder, function: SymbolicFunction) -> tuple[list[GuardedValue], int]:
    """Return the items of `function` as a sequence, and the condition that it is a sequence."""
    graph = builder.graph
    items: list[GuardedValue] = []
    while len(items) + 1 in function.entries:
        items.append((function.get_presence_condition(len(items) + 1), function.entries[len(items) + 1]))
    if function.is_sequence:
        return items, TRUE_LITERAL
    non_index_guards = [
        function.get_presence_condition(key)
        for key in function.entries
        if type(key) is not int or not 0 < key <= len(items)
    ]
    gap_guards = [graph.make_and(items[index][0], items[index - 1][0] ^ 1) for index in range(1, len(items))]
    return items, graph.make_disjunction(non_index_guards + gap_guards) ^ 1


def require_sequence_items(builder: Builder, value: SymbolicValue) -> list[GuardedValue]:
    items, is_valid = extract_sequence_items(builder, convert_to_function(builder, value))
    builder.mark_undefined(is_valid ^ 1)
    return items


def is_sequence(builder: Builder, value: SymbolicValue) -> int:
    guard = has_kind(builder, value, FUNCTION_KIND)
    if not guard:
        return FALSE_LITERAL
    function = convert_to_function(builder, split_by_kind(builder, value)[FUNCTION_KIND][1])
    return builder.graph.make_and(guard, extract_sequence_items(builder, function)[1])


def enumerate_lengths(builder: Builder, items: Sequence[GuardedValue]) -> dict[int, int]:
    at_least = [TRUE_LITERAL, *(guard for guard, _ in items), FALSE_LITERAL]
    length_guards = {
        length: builder.graph.make_and(at_least[length], at_least[length + 1] ^ 1)
        for length in range(len(items) + 1)
    }
    return {length: guard for length, guard in length_guards.items() if guard}


def encode_length(builder: Builder, value: SymbolicValue) -> SymbolicValue:
    return make_cases(enumerate_lengths(builder, require_sequence_items(builder, value)))


def concatenate_sequences(builder: Builder, left: SymbolicValue, right: SymbolicValue) -> SymbolicValue:
    graph = builder.graph
    left_items, right_items = require_sequence_items(builder, left), require_sequence_items(builder, right)
    length_guards = enumerate_lengths(builder, left_items)
    items = []
    for index in range(max(length_guards, default=0) + len(right_items)):
        sources = [
            (guard, right_items[index - length])
            for length, guard in length_guards.items()
            if 0 <= index - length < len(right_items)
        ]
        alternatives = left_items[index : index + 1] + [
            (graph.make_and(guard, item_guard), item) for guard, (item_guard, item) in sources
        ]
        items.append(_merge_items(builder, alternatives))
    return make_sequence(items)


def _merge_items(builder: Builder, alternatives: list[GuardedValue]) -> GuardedValue:
    is_present = builder.graph.make_disjunction([guard for guard, _ in alternatives])
    item = (
        builder.run_guarded((is_present,), merge_alternatives, builder, alternatives) if is_present else None
    )
    return (FALSE_LITERAL, None) if item is None else (is_present, item)


def append_item(builder: Builder, value: SymbolicValue, item: SymbolicValue) -> SymbolicValue:
    return concatenate_sequences(builder, value, make_sequence([(TRUE_LITERAL, item)]))


def encode_tail(builder: Builder, value: SymbolicValue) -> SymbolicValue:
    items = require_sequence_items(builder, value)
    builder.mark_undefined(items[0][0] ^ 1 if items else TRUE_LITERAL)
    return make_sequence(items[1:])


def encode_subsequence(
    builder: Builder, value: SymbolicValue, first: SymbolicValue, last: SymbolicValue
) -> SymbolicValue:
    graph, items = builder.graph, require_sequence_items(builder, value)
    is_nonempty = arithmetic.encode_less_than(builder, last, first) ^ 1
    exceeds_length = arithmetic.encode_less_than(builder, make_cases(enumerate_lengths(builder, items)), last)
    builder.mark_undefined(
        graph.make_and(
            is_nonempty, graph.make_or(arithmetic.encode_less_than(builder, first, 1), exceeds_length)
        )
    )
    prefix_items = [
        (arithmetic.encode_less_than(builder, last, index) ^ 1, item)
        for index, (_, item) in enumerate(items, 1)
    ]
    start_guards = match_candidates(builder, first, range(1, len(items) + 1))
    alternatives = [
        (guard, make_sequence(prefix_items[start - 1 :])) for start, guard in start_guards.items()
    ]
    return merge_alternatives(
        builder, [*alternatives, (graph.make_disjunction(start_guards.values()) ^ 1, ())]
    )


def compact_sequence(builder: Builder, items: Sequence[GuardedValue]) -> SymbolicValue:
    """Return the sequence of the `items` whose guards hold."""
    capacity = bound_true_count(builder, [guard for guard, _ in items], len(items) - 1)
    return make_sequence(take_first_items(builder, items, capacity))


def take_first_items(builder: Builder, items: Sequence[GuardedValue], limit: int) -> list[GuardedValue]:
    """Return the first `limit` of the `items` whose guards hold, each with its presence condition."""
    graph = builder.graph
    count_guards = [TRUE_LITERAL][:limit]  # Element n is true if exactly n items are selected so far.
    alternatives: list[list[GuardedValue]] = [[] for _ in range(limit)]
    for guard, item in items:
        selected_guards = [graph.make_and(guard, count_guard) for count_guard in count_guards]
        for index, index_guard in enumerate(selected_guards):
            alternatives[index].append((index_guard, item))
        skipped_guards = [graph.make_and(guard ^ 1, count_guard) for count_guard in count_guards]
        count_guards = list(
            map(
                graph.make_or,
                [*skipped_guards, FALSE_LITERAL],
                [FALSE_LITERAL, *selected_guards],
                strict=False,
            )
        )[:limit]
    return [_merge_items(builder, candidates) for candidates in alternatives]


def extend_to_strings(name: str, operation: Callable[..., SymbolicValue]) -> Callable[..., SymbolicValue]:
    """Extend the sequence `operation` to strings, which are atomic, by lifting the operator `name`."""

    def apply_operation(builder: Builder, *args: SymbolicValue) -> SymbolicValue:
        if STRING_KIND in split_by_kind(builder, args[0]):
            return lift_function(builder, builder.operators[name], args)
        return operation(builder, *args)

    return apply_operation
