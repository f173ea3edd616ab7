"""Integer arithmetic on bit vectors. Each result is as wide as its range requires, so none overflows."""

from collections.abc import Callable, Sequence
from itertools import accumulate

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL, AndInverterGraph
from smtmc.circuits.symbolic.values import BitVector, SymbolicValue


def _compute_width(low: int, high: int) -> int:
    return max((bound if bound >= 0 else ~bound).bit_length() for bound in (low, high)) + 1


def sign_extend(vector: BitVector, width: int) -> list[int]:
    return vector.bits[:width] + vector.bits[-1:] * (width - len(vector.bits))


def _make_vector(bits: list[int], low: int, high: int) -> BitVector:
    """Return `bits`, resized for a result that is known to lie in `low..high`."""
    bits = sign_extend(BitVector(bits, low, high), _compute_width(low, high))
    if low >= 0 or high < 0:
        bits[-1] = int(high < 0)
    return BitVector(bits, low, high)


def make_constant(value: int) -> BitVector:
    return BitVector([value >> index & 1 for index in range(_compute_width(value, value))], value, value)


def make_unsigned(bits: Sequence[int]) -> BitVector:
    return BitVector([*bits, FALSE_LITERAL], 0, (1 << len(bits)) - 1)


def simplify_vector(vector: BitVector) -> SymbolicValue:
    """Return the integer value of `vector` if all its bits are constant, or else `vector`."""
    if max(vector.bits) > TRUE_LITERAL:
        return vector
    return sum(bit << index for index, bit in enumerate(vector.bits)) - (vector.bits[-1] << len(vector.bits))


def select_vector(graph: AndInverterGraph, alternatives: Sequence[tuple[int, BitVector]]) -> BitVector:
    """Return the vector of `alternatives` whose guard holds."""
    low, high = min(vector.low for _, vector in alternatives), max(vector.high for _, vector in alternatives)
    rows = [sign_extend(vector, _compute_width(low, high)) for _, vector in alternatives]
    guards = [guard for guard, _ in alternatives]
    columns = zip(*rows, strict=True)
    return _make_vector(
        [
            graph.make_disjunction(list(map(graph.make_and, guards, column, strict=True)))
            for column in columns
        ],
        low,
        high,
    )


def mask_vector(graph: AndInverterGraph, condition: int, vector: BitVector) -> BitVector:
    """Return `vector` where `condition` holds, and 0 elsewhere."""
    return _make_vector(
        [graph.make_and(condition, bit) for bit in vector.bits], min(vector.low, 0), max(vector.high, 0)
    )


def _add_bits(graph: AndInverterGraph, left: list[int], right: list[int], carry: int) -> list[int]:
    sum_bits = []
    for first, second in zip(left, right, strict=True):
        half_sum = graph.make_xor(first, second)
        sum_bits.append(graph.make_xor(half_sum, carry))
        carry = graph.make_or(graph.make_and(first, second), graph.make_and(half_sum, carry))
    return sum_bits


def add_vectors(graph: AndInverterGraph, left: BitVector, right: BitVector) -> BitVector:
    low, high = left.low + right.low, left.high + right.high
    width = _compute_width(low, high)
    return _make_vector(
        _add_bits(graph, sign_extend(left, width), sign_extend(right, width), FALSE_LITERAL), low, high
    )


def subtract_vectors(graph: AndInverterGraph, left: BitVector, right: BitVector) -> BitVector:
    low, high = left.low - right.high, left.high - right.low
    width = _compute_width(low, high)
    inverted = [bit ^ 1 for bit in sign_extend(right, width)]
    return _make_vector(_add_bits(graph, sign_extend(left, width), inverted, TRUE_LITERAL), low, high)


def sum_vectors(graph: AndInverterGraph, terms: Sequence[BitVector]) -> BitVector:
    """Sum `terms` in a balanced tree, in which most adders are narrow."""
    if len(terms) <= 1:
        return terms[0] if terms else make_constant(0)
    half = len(terms) // 2
    return add_vectors(graph, sum_vectors(graph, terms[:half]), sum_vectors(graph, terms[half:]))


def multiply_vectors(graph: AndInverterGraph, left: BitVector, right: BitVector) -> BitVector:
    bound_products = [first * second for first in (left.low, left.high) for second in (right.low, right.high)]
    width = _compute_width(min(bound_products), max(bound_products))
    if left.case_count < right.case_count:
        left, right = right, left
    product, shifted = [FALSE_LITERAL] * width, sign_extend(left, width)
    for bit in sign_extend(right, width):
        if bit:
            product = _add_bits(
                graph, product, [graph.make_and(bit, shifted_bit) for shifted_bit in shifted], FALSE_LITERAL
            )
        shifted = [FALSE_LITERAL, *shifted[:-1]]
    return _make_vector(product, min(bound_products), max(bound_products))


def _align_bits(left: BitVector, right: BitVector) -> list[tuple[int, int]]:
    width = max(len(left.bits), len(right.bits))
    return list(zip(sign_extend(left, width), sign_extend(right, width), strict=True))


def encode_equality(graph: AndInverterGraph, left: BitVector, right: BitVector) -> int:
    if left.high < right.low or right.high < left.low:
        return FALSE_LITERAL
    # Start at the highest bit, so that comparisons with adjacent constants share gates.
    return graph.make_conjunction([graph.make_xor(*pair) ^ 1 for pair in reversed(_align_bits(left, right))])


def encode_less_than(graph: AndInverterGraph, left: BitVector, right: BitVector) -> int:
    if left.high < right.low or left.low >= right.high:
        return int(left.high < right.low)
    *lower_bits, (left_sign, right_sign) = _align_bits(left, right)
    is_less = FALSE_LITERAL
    for first, second in [*lower_bits, (right_sign, left_sign)]:
        is_less = graph.make_or(
            graph.make_and(first ^ 1, second), graph.make_and(graph.make_or(first ^ 1, second), is_less)
        )
    return is_less


def _make_vector_ite(
    graph: AndInverterGraph, condition: int, then: BitVector, otherwise: BitVector
) -> BitVector:
    if condition <= TRUE_LITERAL:
        return then if condition else otherwise
    return select_vector(graph, [(condition, then), (condition ^ 1, otherwise)])


def divide_vectors(graph: AndInverterGraph, left: BitVector, right: BitVector) -> tuple[BitVector, BitVector]:
    """Return the floor quotient and the remainder. Both are arbitrary unless `right` is positive."""
    right = _make_vector(right.bits, max(right.low, 1), max(right.high, 1))
    # For a negative dividend a, the quotient is ~(~a // b) and the remainder b - 1 - (~a % b).
    is_negative, remainder, quotient_bits = left.bits[-1], make_constant(0), []
    for bit in reversed(left.bits[:-1]):
        remainder = BitVector([graph.make_xor(bit, is_negative), *remainder.bits], 0, 2 * remainder.high + 1)
        can_subtract = encode_less_than(graph, remainder, right) ^ 1
        reduced = _make_vector_ite(graph, can_subtract, subtract_vectors(graph, remainder, right), remainder)
        remainder = _make_vector(reduced.bits, 0, min(remainder.high, right.high - 1))
        quotient_bits.append(graph.make_xor(can_subtract, is_negative))
    quotient = _make_vector(
        [*reversed(quotient_bits), is_negative], min(left.low // right.low, 0), max(left.high // right.low, 0)
    )
    negative_remainder = subtract_vectors(graph, subtract_vectors(graph, right, make_constant(1)), remainder)
    return quotient, _make_vector(
        _make_vector_ite(graph, is_negative, negative_remainder, remainder).bits, 0, right.high - 1
    )


def combine_bitwise(combine: Callable[[int, int], int], left: BitVector, right: BitVector) -> BitVector:
    bits = [combine(*pair) for pair in _align_bits(left, right)]
    sign_weight = 1 << (len(bits) - 1)
    return BitVector(bits, -sign_weight if bits[-1] else 0, sign_weight - 1)


def count_magnitude_bits(graph: AndInverterGraph, vector: BitVector, includes_zeros: bool) -> BitVector:
    """Return the number of ones in the absolute value of `vector` or, with `includes_zeros`, of digits."""
    negation = subtract_vectors(graph, make_constant(0), vector)
    bits = _make_vector_ite(graph, vector.bits[-1], negation, vector).bits[-2::-1]
    counted_bits = accumulate(bits, graph.make_or) if includes_zeros else bits
    return sum_vectors(graph, [make_unsigned([bit]) for bit in counted_bits])


def narrow_range(vector: BitVector, low: int, high: int) -> BitVector:
    """Return a vector that equals `vector` in the states where its value is in `low..high`."""
    return _make_vector(vector.bits, low, high)
