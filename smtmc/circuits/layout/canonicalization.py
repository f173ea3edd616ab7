"""Selection of the least state in the model's order. Under SYMMETRY, the VIEW is applied to that state."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain, combinations, islice

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL, AndInverterGraph, OneHot
from smtmc.circuits.layout.cells import (
    BinaryIntegerCell,
    BitsetCell,
    Cell,
    EnumCell,
    FunctionCell,
    SequenceCell,
    StateField,
    UnionCell,
)
from smtmc.circuits.layout.layout import Layout
from smtmc.circuits.layout.sorted_set_cell import SortedSetCell
from smtmc.circuits.symbolic import bit_vectors
from smtmc.model.errors import UnsupportedError

type FieldLiterals = Sequence[OneHot]
type Bits = tuple[int, ...]


def select_minimum(graph: AndInverterGraph, vectors: Iterable[Bits], key_length: int) -> Bits:
    """Return the first of `vectors` with the lexicographically least key: its first `key_length` bits."""

    def select_lesser(left: Bits, right: Bits) -> Bits:
        is_tied, is_right_less, bits = TRUE_LITERAL, FALSE_LITERAL, []
        for index, (left_bit, right_bit) in enumerate(zip(left, right, strict=True)):
            if index < key_length:
                is_right_less = graph.make_or(
                    is_right_less, graph.make_conjunction([is_tied, right_bit ^ 1, left_bit])
                )
                is_tied = graph.make_and(is_tied, graph.make_xor(right_bit, left_bit) ^ 1)
            bits.append(graph.make_ite(is_right_less, right_bit, left_bit))
        return tuple(bits)

    return reduce(select_lesser, vectors)


def select_minimum_state(
    graph: AndInverterGraph, layout: Layout, states: Sequence[FieldLiterals], variable_order: Sequence[int]
) -> list[OneHot]:
    """Return the least of `states`, comparing the variables whose indices are in `variable_order`."""
    ranks = [
        [bit for index in variable_order for bit in _encode_rank(graph, layout.cells[index], field_literals)]
        for field_literals in states
    ]
    vectors = [
        tuple(chain(rank, *field_literals)) for rank, field_literals in zip(ranks, states, strict=True)
    ]
    bits = iter(select_minimum(graph, vectors, len(ranks[0]))[len(ranks[0]) :])
    return [tuple(islice(bits, len(field))) for field in states[0]]


def _sort_ranks(graph: AndInverterGraph, ranks: list[Bits]) -> list[Bits]:
    for first, second in combinations(range(len(ranks)), 2):
        left, right = ranks[first], ranks[second]
        # The vector with the lesser key carries the other key as its payload.
        ordered = select_minimum(graph, [left + right, right + left], len(left))
        ranks[first], ranks[second] = ordered[: len(left)], ordered[len(left) :]
    return ranks


def _encode_rank(graph: AndInverterGraph, cell: Cell, field_literals: FieldLiterals) -> Iterator[int]:
    """Yield the bits, most significant first, of a number that increases with the value of `cell`."""

    def encode_value_index(field: StateField) -> Iterator[int]:
        for bit_index in reversed(range((len(field.values) - 1).bit_length())):
            yield graph.make_disjunction(
                [
                    literal
                    for value_index, literal in enumerate(field_literals[field.index])
                    if value_index >> bit_index & 1
                ]
            )

    def encode_subset_rank(members: Sequence[StateField]) -> Iterator[int]:
        bits = [field_literals[field.index][1] for field in members]
        size = bit_vectors.sum_vectors(graph, [bit_vectors.make_unsigned([bit]) for bit in bits])
        yield from reversed(bit_vectors.sign_extend(size, len(bits).bit_length()))
        yield from (bit ^ 1 for bit in bits)

    nested_cells: list[Cell] = []
    match cell:
        case EnumCell():
            yield from encode_value_index(cell.field)
        case BinaryIntegerCell():
            *lower_bits, highest_bit = (field_literals[field.index][1] for field in cell.fields)
            yield from (highest_bit ^ cell.is_signed, *reversed(lower_bits))
        case BitsetCell():
            yield from encode_subset_rank(cell.fields)
        case SortedSetCell():
            # Unused cells have one rank, so between sets of one size they make no difference.
            yield from encode_value_index(cell.size)
            for rank in _sort_ranks(
                graph, [tuple(_encode_rank(graph, item, field_literals)) for item in cell.cells]
            ):
                yield from rank
        case FunctionCell():
            yield from encode_subset_rank(list(cell.presence_fields.values()))
            nested_cells = list(cell.cells.values())
        case SequenceCell():
            yield from encode_value_index(cell.length)
            nested_cells = cell.cells
        case UnionCell():
            yield from encode_value_index(cell.tag)
            nested_cells = list(cell.cells.values())
        case _:
            raise UnsupportedError(
                f"a VIEW under SYMMETRY cannot be encoded: a {type(cell).__name__} has no order; "
                "use --engine reference"
            )
    for nested_cell in nested_cells:
        yield from _encode_rank(graph, nested_cell, field_literals)
