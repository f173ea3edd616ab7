"""The function operators on a `SymbolicMap`, whose keys have unbounded integers."""

from collections.abc import Callable

from smtmc.circuits.aig.graph import FALSE_LITERAL
from smtmc.circuits.symbolic.builder import Builder
from smtmc.circuits.symbolic.comparison import encode_containment, encode_identity
from smtmc.circuits.symbolic.conversions import (
    build_set,
    convert_to_map,
    convert_to_set,
    group_by_value,
    merge_alternatives,
)
from smtmc.circuits.symbolic.values import SymbolicValue, make_map, make_pair


def apply_map(builder: Builder, value: SymbolicValue, key: SymbolicValue) -> SymbolicValue:
    graph, has_match, alternatives = builder.graph, FALSE_LITERAL, []
    for guard, other_key, item in convert_to_map(builder, value).list_entries():
        is_match = graph.make_and(guard, encode_identity(builder, key, other_key))
        alternatives.append((graph.make_and(is_match, has_match ^ 1), item))
        has_match = graph.make_or(has_match, is_match)
    builder.mark_undefined(has_match ^ 1)
    return merge_alternatives(builder, alternatives)


def update_map(
    builder: Builder,
    value: SymbolicValue,
    key: SymbolicValue,
    compute_item: Callable[[SymbolicValue], SymbolicValue],
) -> SymbolicValue:
    is_key = encode_containment(builder, convert_to_set(builder, encode_keys(builder, value)), key)
    item = builder.run_guarded((is_key,), lambda: compute_item(apply_map(builder, value, key)))
    if item is None:
        return value
    return merge_maps(builder, make_map([(is_key, make_pair(key, item))]), value)


def encode_keys(builder: Builder, value: SymbolicValue) -> SymbolicValue:
    return build_set(
        builder, [(guard, key) for guard, key, _ in convert_to_map(builder, value).list_entries()]
    )


def merge_maps(builder: Builder, first: SymbolicValue, second: SymbolicValue) -> SymbolicValue:
    """Return `first @@ second`."""
    primary, fallback = convert_to_map(builder, first), convert_to_map(builder, second)
    keys = convert_to_set(builder, encode_keys(builder, primary))
    remaining_pairs = [
        (builder.graph.make_and(guard, encode_containment(builder, keys, key) ^ 1), pair)
        for (guard, pair), (_, key, _) in zip(fallback.pairs, fallback.list_entries(), strict=True)
    ]
    guards = group_by_value(builder, primary.pairs + remaining_pairs)
    return make_map(zip(guards.values(), guards, strict=True))
