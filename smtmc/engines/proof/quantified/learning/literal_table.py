"""Numbers the ground literals of one instance, and evaluates them on the states of any instance."""

import random
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from smtmc.engines.proof.quantified.language.atoms import Atom, Quantifier
from smtmc.engines.proof.quantified.language.lemmas import BOUND, AtomLiteral, Literal, QuantifiedLiteral
from smtmc.engines.proof.quantified.language.spec_instance import Sort
from smtmc.engines.proof.quantified.learning.finite_system import Array, FiniteSystem, pack_integer
from smtmc.engines.proof.quantified.tuning import TUNING

UNMAPPED = -1
PAIR_COST = 3
_EXCLUDED_COST = 100


class Valuation(NamedTuple):
    """Two bitsets of ground atoms. One that mentions an unmapped element is in neither."""

    true_atoms: int
    false_atoms: int

    def intersect(self, other: Valuation) -> Valuation:
        return Valuation(self.true_atoms & other.true_atoms, self.false_atoms & other.false_atoms)


def _pack_valuation(values: Sequence[Array], are_known: Sequence[Array]) -> Valuation:
    is_known = pack_integer(np.concatenate([np.zeros(0, bool), *are_known]))
    true_atoms = pack_integer(np.concatenate([np.zeros(0, bool), *values])) & is_known
    return Valuation(true_atoms, is_known ^ true_atoms)


class _AtomArray:
    """Ground atoms, whose arguments are element numbers or `BOUND`."""

    def __init__(self, entries: list[tuple[Atom, tuple[int, ...]]]) -> None:
        self.entries = entries
        self._width = width = max((len(arguments) for _, arguments in entries), default=0)
        padded_rows = [arguments + (BOUND,) * (width - len(arguments)) for _, arguments in entries]
        self._arguments = np.array(padded_rows, int).reshape(len(entries), width)
        self._get_addressing = cache(self._compute_addressing)

    def _compute_addressing(self, system: FiniteSystem) -> tuple[Array, Array, Array]:
        """Return the offset of each atom in `system`, its strides, and the stride of the bound element."""
        offsets, strides = np.zeros(len(self.entries), int), np.zeros_like(self._arguments)
        for index, (atom, arguments) in enumerate(self.entries):
            indices = system.atom_indices[atom]
            offsets[index] = indices.flat[0]
            strides[index, : len(arguments)] = [stride // indices.itemsize for stride in indices.strides]
        return offsets, strides, (strides * (self._arguments == BOUND)).sum(axis=1)

    def map_atoms(self, system: FiniteSystem, images: Array, bound_count: int) -> tuple[Array, Array]:
        """Return each atom's index in `system` for each bound element, and whether `images` maps the atom."""
        offsets, strides, bound_strides = self._get_addressing(system)
        arguments = np.append(images, 0)[self._arguments]
        is_known = (arguments != UNMAPPED).all(axis=1)
        indices = (offsets + (strides * arguments).sum(axis=1))[:, None] + bound_strides[:, None] * np.arange(
            bound_count
        )
        return indices * is_known[:, None], is_known


class _QuantifierGroup:
    """The ground quantifiers over one sort, and their bodies: each atom is followed by its negation."""

    def __init__(
        self, sort: Sort, quantifiers: list[tuple[Quantifier, tuple[int, ...]]], bodies: _AtomArray
    ) -> None:
        self.sort, self.quantifiers, self.bodies = sort, quantifiers, bodies
        self.body_count = 2 * len(bodies.entries)
        self.pairs = np.triu_indices(min(self.body_count, 2 * TUNING.max_paired_atoms), 1)

    def get_body_literal(self, index: int) -> AtomLiteral:
        return AtomLiteral(*self.bodies.entries[index // 2], index % 2 == 0)


class _GroupValues(NamedTuple):
    """For each body, the bitset of its elements. For each quantifier, its value on each bitset, if known."""

    element_masks: Array
    is_known: Array
    truth_tables: list[Array | None]


class StateImage:
    """The values of a table's literals in one state, under a partial map of the table's elements.

    `singles` has the atoms and the quantifiers over one literal, and `pairs` those over two.
    """

    def __init__(self, table: LiteralTable, system: FiniteSystem, state: Array, images: Array) -> None:
        indices, is_known = table.atoms.map_atoms(system, images, 1)
        self._groups = [(group, _evaluate_group(group, system, state, images)) for group in table.groups]
        values, are_known = [state[indices[:, 0]]], [is_known]
        for _, (element_masks, is_body_known, truth_tables) in self._groups:
            for truth_table in truth_tables:
                values.append(is_body_known if truth_table is None else truth_table[element_masks])
                are_known.append(is_body_known & (truth_table is not None))
        self.singles = _pack_valuation(values, are_known)

    @cached_property
    def pairs(self) -> Valuation:
        values, are_known = [], []
        for group, (element_masks, is_body_known, truth_tables) in self._groups:
            first, second = group.pairs
            masks, is_known = (
                element_masks[first] | element_masks[second],
                is_body_known[first] & is_body_known[second],
            )
            for truth_table in truth_tables:
                values.append(is_known if truth_table is None else truth_table.take(masks))
                are_known.append(is_known & (truth_table is not None))
        return _pack_valuation(values, are_known)


@cache
def _build_inclusion_matrix(system: FiniteSystem, sort: Sort) -> Array:
    """Return whether each bitset of elements, in rows, includes each element of `sort.powerset`."""
    subsets = np.array([sum(1 << index for index in members) for members in system.list_subset_members(sort)])
    return np.asarray(np.arange(len(subsets))[:, None] & subsets == subsets)


def _evaluate_group(
    group: _QuantifierGroup, system: FiniteSystem, state: Array, images: Array
) -> _GroupValues:
    (size,) = system.get_shape([group.sort])
    indices, is_known = group.bodies.map_atoms(system, images, size)
    masks = state[indices] @ (1 << np.arange(size))
    truth_tables: list[Array | None] = []
    for quantifier, arguments in group.quantifiers:
        mapped_arguments = images[list(arguments)]
        if not quantifier.membership:
            truth_tables.append(np.arange(1 << size) == (1 << size) - 1)
        elif UNMAPPED in mapped_arguments:
            truth_tables.append(None)
        else:
            is_quorum = state[system.atom_indices[quantifier.membership][:, *mapped_arguments]] > 0
            truth_tables.append(_build_inclusion_matrix(system, group.sort) @ is_quorum)
    both_polarities = np.stack([masks, masks ^ (1 << size) - 1], axis=1).ravel()
    return _GroupValues(both_polarities.astype(np.uint8), is_known.repeat(2), truth_tables)


class LiteralTable:
    """The arguments of its literals are indices into `elements`, which are pairs of a sort and an index."""

    def __init__(self, system: FiniteSystem) -> None:
        self.system, vocabulary = system, system.vocabulary
        sorts = dict.fromkeys(sort for atom in vocabulary.atoms for sort in atom.sorts)
        self.elements = [(sort, index) for sort in sorts for index in range(system.get_shape([sort])[0])]
        self._numbers = {
            sort: [number for number, element in enumerate(self.elements) if element[0] == sort]
            for sort in sorts
        }
        self.identity = np.array([index for _, index in self.elements], int)
        self.atoms = _AtomArray(
            [(atom, arguments) for atom in vocabulary.atoms for arguments in self._list_arguments(atom.sorts)]
        )
        quantified_sorts = dict.fromkeys(quantifier.sort for quantifier in vocabulary.quantifiers)
        self.groups = list(map(self._build_group, quantified_sorts))
        self._rng = random.Random(0)
        self._singles: list[Literal] = [AtomLiteral(*entry, True) for entry in self.atoms.entries]
        self._singles += (
            QuantifiedLiteral(*quantifier, (group.get_body_literal(index),), True)
            for group in self.groups
            for quantifier in group.quantifiers
            for index in range(group.body_count)
        )
        self._costs = np.array(list(map(_get_costs, self._singles))).reshape(-1, 2)
        self.negatable_pairs = pack_integer(
            np.concatenate(
                [
                    np.zeros(0, bool),
                    *(
                        np.full(len(group.pairs[0]), bool(quantifier.membership))
                        for group in self.groups
                        for quantifier, _ in group.quantifiers
                    ),
                ]
            )
        )

    def _list_arguments(self, sorts: Sequence[Sort]) -> list[tuple[int, ...]]:
        return list(product(*(self._numbers[sort] for sort in sorts)))

    def _build_group(self, sort: Sort) -> _QuantifierGroup:
        vocabulary = self.system.vocabulary
        quantifiers = [
            (quantifier, arguments)
            for quantifier in vocabulary.quantifiers
            if quantifier.sort == sort
            for arguments in self._list_arguments([parameter.sort for parameter in quantifier.parameters])
        ]
        bodies = [
            (atom, (*arguments[:position], BOUND, *arguments[position:]))
            for atom in sorted(vocabulary.atoms, key=lambda atom: bool(atom.cases) + len(atom.sorts))
            for position in range(len(atom.sorts))
            if atom.sorts[position] == sort and atom.cost == 1
            for arguments in self._list_arguments(atom.sorts[:position] + atom.sorts[position + 1 :])
        ]
        return _QuantifierGroup(sort, quantifiers, _AtomArray(bodies))

    def select_singles(self, valuation: Valuation, cost: int) -> int:
        """Return the bitset of the atoms whose literal in `valuation` has `cost`."""
        false_costs, true_costs = (pack_integer(column == cost) for column in self._costs.T)
        return valuation.true_atoms & true_costs | valuation.false_atoms & false_costs

    def get_single(self, index: int, valuation: Valuation) -> Literal:
        return self._singles[index]._replace(is_positive=bool(valuation.true_atoms >> index & 1))

    def get_pair(self, index: int, valuation: Valuation) -> Literal:
        is_positive = bool(valuation.true_atoms >> index & 1)
        for group in self.groups:
            pair_count = len(group.pairs[0])
            if index < pair_count * len(group.quantifiers):
                body = tuple(
                    group.get_body_literal(int(column[index % pair_count])) for column in group.pairs
                )
                return QuantifiedLiteral(*group.quantifiers[index // pair_count], body, is_positive)
            index -= pair_count * len(group.quantifiers)
        raise IndexError(index)

    def extend_mapping(self, system: FiniteSystem, mapping: dict[int, int]) -> Array:
        """Return an element index of `system` for as many `elements` as possible, given `mapping` for some.

        Like `mapping`, the result is injective and preserves order.
        """
        images = np.full(len(self.elements), UNMAPPED)
        images[list(mapping)] = list(mapping.values())
        for sort, numbers in self._numbers.items():
            unused = [index for index in range(system.get_shape([sort])[0]) if index not in images[numbers]]
            for number in numbers:
                if number in mapping:
                    unused = [index for index in unused if index > mapping[number] or not sort.is_ordered]
                elif unused:
                    later_images = [
                        mapping[other] for other in numbers if other > number and other in mapping
                    ]
                    if not sort.is_ordered:
                        self._rng.shuffle(unused)
                    if not sort.is_ordered or all(unused[0] < image for image in later_images):
                        images[number] = unused.pop(0)
        return images


def _get_costs(literal: Literal) -> tuple[int, int]:
    """Return the costs of the negative and the positive form of `literal` in a cube."""
    if isinstance(literal, AtomLiteral):
        return literal.atom.cost + bool(literal.atom.cases and literal.arguments), literal.atom.cost
    cost = 2
    # The negation of `\A` says no more than one more variable does.
    return cost if literal.quantifier.membership else _EXCLUDED_COST, cost
