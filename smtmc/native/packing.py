"""Packs state fields into rows of 64-bit words, each field as its value index in binary."""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL, AndInverterGraph, OneHot
from smtmc.circuits.layout.layout import ValueIndices
from smtmc.native.program import IntegerArray, Rows, allocate_rows


class Packing:
    """The bit layout of fields with `sizes` values. `fields` has their bit ranges; `width` is in words."""

    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes = sizes
        ends = list(accumulate((size - 1).bit_length() for size in sizes))
        self.fields = [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        self.bit_count = ends[-1] if ends else 0
        self.width = max(1, -(-self.bit_count // 64))

    def add_inputs(self, graph: AndInverterGraph) -> list[int]:
        """Return a new input of `graph` for each bit of a row, and FALSE for the padding."""
        return [
            graph.add_input() if bit < self.bit_count else FALSE_LITERAL for bit in range(64 * self.width)
        ]

    def decode_fields(self, graph: AndInverterGraph, bits: Sequence[int]) -> list[OneHot]:
        return [
            decode_binary(graph, [bits[bit] for bit in field], size)
            for field, size in zip(self.fields, self.sizes, strict=True)
        ]

    def encode_fields(self, graph: AndInverterGraph, fields: dict[int, OneHot]) -> dict[int, int]:
        """Return the literal at each bit position of `fields`, which maps field indices to one-hot values."""
        return {
            position: graph.make_disjunction(
                [literal for value_index, literal in enumerate(value_literals) if value_index >> bit & 1]
            )
            for field_index, value_literals in fields.items()
            for bit, position in enumerate(self.fields[field_index])
        }

    def unpack_row(self, row: Rows) -> list[int]:
        packed_bits = int.from_bytes(row[: self.width].astype("<u8").tobytes(), "little")
        return [packed_bits >> field.start & ((1 << len(field)) - 1) for field in self.fields]

    def pack_rows(self, states: Sequence[ValueIndices]) -> Rows:
        rows = allocate_rows(len(states), self.width)
        for row, value_indices in zip(rows, states, strict=True):
            packed_bits = sum(
                value_index << field.start
                for value_index, field in zip(value_indices, self.fields, strict=True)
            )
            row[:] = np.frombuffer(packed_bits.to_bytes(8 * self.width, "little"), "<u8")
        return rows

    def pack_patterns(self, patterns: IntegerArray) -> Rows:
        """Return the rows of `patterns`: mixed-radix numbers in which the last field varies fastest."""
        rows, quotients = allocate_rows(len(patterns), self.width), patterns.astype(np.uint64)
        for field, size in reversed(list(zip(self.fields, self.sizes, strict=True))):
            quotients, value_index = np.divmod(quotients, np.uint64(size))
            rows[:, 0] |= value_index << np.uint64(field.start)
        return rows


def decode_binary(graph: AndInverterGraph, bits: Sequence[int], size: int) -> OneHot:
    """Return the one-hot encoding of `bits`, a binary number less than `size`."""
    if not bits:
        return (TRUE_LITERAL,)
    half = 1 << (len(bits) - 1)
    low_literals = decode_binary(graph, bits[:-1], min(size, half))
    # If setting the top bit would give a number of at least `size`, that bit need not be read.
    lower_half = [
        graph.make_and(bits[-1] ^ 1, literal) if half + value_index < size else literal
        for value_index, literal in enumerate(low_literals)
    ]
    return (
        *lower_half,
        *(graph.make_and(bits[-1], literal) for literal in low_literals[: max(size - half, 0)]),
    )
