"""The integer operators on symbolic values that have too many cases to lift."""

from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate
from typing import cast

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL, AndInverterGraph
from smtmc.circuits.symbolic import bit_vectors
from smtmc.circuits.symbolic.builder import Builder
from smtmc.circuits.symbolic.conversions import convert_to_bit_vector, require_kind
from smtmc.circuits.symbolic.unbounded_integers import (
    INTEGER_OPERATORS,
    Operator,
    UnboundedInteger,
    compare_integers,
    convert_to_integer_term,
)
from smtmc.circuits.symbolic.values import BitVector, Cases, SymbolicValue, get_case_guards, is_enumerated
from smtmc.model.errors import LimitError
from smtmc.model.operators import MAX_INTEGER_BITS
from smtmc.model.values import INT_KIND


def _encode_thresholds(builder: Builder, value: SymbolicValue) -> dict[int, int]:
    """Map each case of the enumerated integer `value`, in ascending order, to `value >= case`."""
    conversions: dict[str, dict[int, int]] = value.conversions if type(value) is Cases else {}
    if "at_least" not in conversions:
        cases, guards = zip(*sorted(get_case_guards(value).items(), reverse=True), strict=True)
        thresholds = list(zip(cases, accumulate(guards, builder.graph.make_or), strict=True))
        conversions["at_least"] = dict(reversed(thresholds)) | {cases[-1]: TRUE_LITERAL}
    return conversions["at_least"]


def encode_less_than(builder: Builder, left: SymbolicValue, right: SymbolicValue) -> int:
    graph = builder.graph
    left, right = require_kind(builder, left, INT_KIND), require_kind(builder, right, INT_KIND)
    if UnboundedInteger in (type(left), type(right)):
        return compare_integers(builder, "lt", left, right)
    if not (is_enumerated(left) and is_enumerated(right)):
        return bit_vectors.encode_less_than(
            graph, convert_to_bit_vector(builder, left), convert_to_bit_vector(builder, right)
        )
    if type(right) is int and type(left) is Cases:
        return encode_less_than(builder, right - 1, left) ^ 1
    at_least = _encode_thresholds(builder, right)
    numbers, conditions = list(at_least), [*at_least.values(), FALSE_LITERAL]
    if max(get_case_guards(left)) < numbers[0]:
        return TRUE_LITERAL
    return graph.make_disjunction(
        [
            graph.make_and(guard, conditions[bisect_right(numbers, case)])
            for case, guard in get_case_guards(left).items()
        ]
    )


def encode_outside_range(
    builder: Builder, value: SymbolicValue, low: SymbolicValue, high: SymbolicValue
) -> int:
    return builder.graph.make_or(
        encode_less_than(builder, value, low), encode_less_than(builder, high, value)
    )


_VECTOR_OPERATORS: dict[str, Callable[[AndInverterGraph, BitVector, BitVector], BitVector]] = {
    "add": bit_vectors.add_vectors,
    "sub": bit_vectors.subtract_vectors,
    "mul": bit_vectors.multiply_vectors,
    "div": lambda graph, left, right: bit_vectors.divide_vectors(graph, left, right)[0],
    "mod": lambda graph, left, right: bit_vectors.divide_vectors(graph, left, right)[1],
    "bit_and": lambda graph, left, right: bit_vectors.combine_bitwise(graph.make_and, left, right),
    "bit_or": lambda graph, left, right: bit_vectors.combine_bitwise(graph.make_or, left, right),
    "bit_xor": lambda graph, left, right: bit_vectors.combine_bitwise(graph.make_xor, left, right),
}
ARITHMETIC_OPERATORS = frozenset(_VECTOR_OPERATORS)


def encode_bit_count(builder: Builder, value: SymbolicValue, includes_zeros: bool) -> SymbolicValue:
    vector = convert_to_bit_vector(builder, value)
    return bit_vectors.simplify_vector(
        bit_vectors.count_magnitude_bits(builder.graph, vector, includes_zeros)
    )


def encode_arithmetic(
    name: str, builder: Builder, left: SymbolicValue, right: SymbolicValue
) -> SymbolicValue:
    left, right = require_kind(builder, left, INT_KIND), require_kind(builder, right, INT_KIND)
    if name in ("div", "mod"):
        builder.mark_undefined(encode_less_than(builder, 0, right) ^ 1)
    if UnboundedInteger in (type(left), type(right)) and name in INTEGER_OPERATORS:
        return UnboundedInteger(
            cast("Operator", name), (convert_to_integer_term(left), convert_to_integer_term(right))
        )
    result = _VECTOR_OPERATORS[name](
        builder.graph, convert_to_bit_vector(builder, left), convert_to_bit_vector(builder, right)
    )
    if len(result.bits) > MAX_INTEGER_BITS:
        raise LimitError(f"an integer is too large: expected at most {MAX_INTEGER_BITS:,} bits")
    return bit_vectors.simplify_vector(result)
