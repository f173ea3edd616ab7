"""Finds the cheapest lemmas that exclude one state and hold in all samples.

This is an implicit hitting set problem. Each sample, under each map of the state's elements to its own,
differs from the state in some literals, and a cube must have one of those. The search knows a few such
differences, evaluates each solution on all samples, and adds the difference of a sample that refutes it.
"""

import random
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import combinations

import numpy as np

from smtmc.engines.proof.quantified.language.lemmas import (
    GREATER,
    LESS,
    Lemma,
    Literal,
    Relation,
    list_variables,
    rename_variables,
)
from smtmc.engines.proof.quantified.learning.finite_system import Array, pack_integer, unpack_integers
from smtmc.engines.proof.quantified.learning.literal_table import (
    PAIR_COST,
    LiteralTable,
    StateImage,
    Valuation,
)
from smtmc.engines.proof.quantified.learning.samples import SampleSet
from smtmc.engines.proof.quantified.tuning import TUNING
from smtmc.model.bit_masks import get_bit_indices


def _find_agreement(state: Valuation, sample: Valuation) -> int:
    return state.true_atoms & sample.true_atoms | state.false_atoms & sample.false_atoms


def _get_lowest_bit(mask: int) -> int:
    return (mask & -mask).bit_length() - 1


class LemmaSearch:
    """A search for `state`, a row of ground atoms. It adds to `witnesses`, which later searches reuse."""

    def __init__(
        self, table: LiteralTable, state: Array, sample_sets: Sequence[SampleSet], witnesses: list[StateImage]
    ) -> None:
        self._table, self._state, self.sample_sets, self._witnesses = table, state, sample_sets, witnesses
        self._image = image = StateImage(table, table.system, state, table.identity)
        self._rng, self.node_count = random.Random(len(witnesses)), 0
        # The literals of each cost, which the state and those of `require_state` satisfy.
        self._literals_by_cost = {cost: table.select_singles(image.singles, cost) for cost in (1, 2, 3)}
        self._all_literals = sum(self._literals_by_cost.values())
        self._required_images: list[StateImage] = []
        # Near witnesses leave few literals to branch on, so they come first.
        rows = [
            (_find_agreement(image.singles, witness.singles) & self._all_literals, witness)
            for witness in witnesses
        ]
        rows.sort(key=lambda row: -row[0].bit_count())
        witnesses[:] = [witness for _, witness in rows]
        self._agreements = [agreement for agreement, _ in rows]
        self._matrix = unpack_integers(self._agreements, self._all_literals.bit_length())
        self._get_column = cache(lambda literal: pack_integer(self._matrix[:, literal]) | -1 << len(rows))
        self._get_pair_agreement = cache(lambda row: _find_agreement(image.pairs, witnesses[row].pairs))

    def require_state(self, state: Array) -> None:
        """Restrict the search to the cubes that `state` satisfies too."""
        self._required_images.append(
            image := StateImage(self._table, self._table.system, state, self._table.identity)
        )
        self._all_literals &= _find_agreement(self._image.singles, image.singles)

    def generate_lemmas(self, cost: int, with_pair: bool) -> Iterator[Lemma]:
        """Yield the lemmas of `cost` that have no cheaper subset, with or without a pair in a quantifier."""
        if not with_pair:
            yield from self._complete_cube(0, -1, cost, self._all_literals)
        elif cost >= PAIR_COST:
            pairs = reduce(
                Valuation.intersect, (image.pairs for image in self._required_images), self._image.pairs
            )
            candidates = pairs.true_atoms | pairs.false_atoms & self._table.negatable_pairs
            allowed = self._all_literals & self._literals_by_cost[1]
            yield from self._complete_with_pair(0, -1, cost - PAIR_COST, allowed, candidates)

    def _iterate_rows(self, cube: int, rows: int) -> Iterator[int]:
        """Yield the witnesses that satisfy `cube`, including new ones. `rows` is a superset of them."""
        while rows and (row := _get_lowest_bit(rows)) < len(self._agreements):
            rows &= rows - 1
            if self._agreements[row] & cube == cube:
                yield row

    def _complete_cube(self, cube: int, rows: int, budget: int, allowed: int) -> Iterator[Lemma]:
        """Add literals of `allowed` whose costs sum to `budget` to `cube`."""
        self.node_count += 1
        candidates, remaining_rows = allowed & self._literals_by_cost.get(budget, 0), rows
        while candidates:
            for row in self._iterate_rows(cube, remaining_rows):
                if not (candidates := candidates & ~self._agreements[row]):
                    break
            else:
                literal, remaining_rows = candidates & -candidates, -1 << len(self._agreements)
                candidates ^= literal
                yield from self._test_cube(cube | literal)
        if budget == 1:
            return
        if next(self._iterate_rows(cube, rows), None) is None:
            next(self._test_cube(cube), None)
        if (first_row := next(self._iterate_rows(cube, rows), None)) is None:
            return
        for cost, literals in self._literals_by_cost.items():
            for literal in (
                get_bit_indices(allowed & literals & ~self._agreements[first_row]) if cost < budget else ()
            ):
                if self.node_count > TUNING.max_nodes_per_search:
                    return
                allowed ^= 1 << literal
                yield from self._complete_cube(
                    cube | 1 << literal, rows & self._get_column(literal), budget - cost, allowed
                )

    def _complete_with_pair(
        self, cube: int, rows: int, budget: int, allowed: int, candidates: int
    ) -> Iterator[Lemma]:
        """Add one of the pair literals `candidates` to `cube`, and `budget` literals of `allowed`.

        The pairs are too many to branch on. Instead, each witness divides them: those that it satisfies need
        another literal, and the others go on to the next witness.
        """
        while candidates and self.node_count < TUNING.max_nodes_per_search:
            for row in self._iterate_rows(cube, rows):
                self.node_count += 1
                if not (satisfied := candidates & self._get_pair_agreement(row)):
                    continue
                candidates ^= satisfied
                branch_allowed = allowed
                for literal in get_bit_indices(allowed & ~self._agreements[row]) if budget else ():
                    branch_allowed ^= 1 << literal
                    yield from self._complete_with_pair(
                        cube | 1 << literal,
                        rows & self._get_column(literal),
                        budget - 1,
                        branch_allowed,
                        satisfied,
                    )
                if not candidates:
                    return
            pair, row_count = _get_lowest_bit(candidates), len(self._agreements)
            yield from self._test_cube(cube, self._table.get_pair(pair, self._image.pairs))
            if len(self._agreements) == row_count:
                candidates ^= 1 << pair
            rows = rows >> row_count << row_count if not budget else rows

    def _test_cube(self, cube: int, *other_literals: Literal) -> Iterator[Lemma]:
        """Yield the lemma of `cube` if the samples admit it, and otherwise add a witness."""
        table = self._table
        literals = [
            *(table.get_single(index, self._image.singles) for index in get_bit_indices(cube)),
            *other_literals,
        ]
        numbers = sorted(list_variables(*literals))
        if not literals or len(numbers) > TUNING.max_variables:
            return
        self.node_count += TUNING.nodes_per_evaluation
        sorts = tuple(table.elements[number][0] for number in numbers)
        pairs = sorted(combinations(range(len(sorts)), 2), key=lambda pair: pair[1] - pair[0])
        lemma = Lemma(
            sorts,
            tuple(
                rename_variables(literal, {number: index for index, number in enumerate(numbers)})
                for literal in literals
            ),
            tuple(
                Relation(left, right, LESS if sorts[left].is_ordered else LESS | GREATER)
                for left, right in pairs
                if sorts[left] == sorts[right]
            ),
        )
        for samples in self.sample_sets:
            bindings, words = samples.evaluate_cube(lemma)
            if (violating_bindings := np.flatnonzero(words.any(axis=1))).size:
                index = self._rng.choice(violating_bindings)
                images = table.extend_mapping(
                    samples.system, dict(zip(numbers, bindings[:, index].tolist(), strict=True))
                )
                violations = np.unpackbits(words[index].view(np.uint8), bitorder="little")
                self._add_witness(
                    samples, images, np.flatnonzero(violations)[: TUNING.compared_witness_count]
                )
                return
        yield lemma

    def _add_witness(self, samples: SampleSet, images: Array, sample_indices: Array) -> None:
        """Add the one of `sample_indices` that is nearest to the state, under the element map `images`."""
        states = samples.get_states(sample_indices)
        indices, is_known = self._table.atoms.map_atoms(samples.system, images, 1)
        distances = (states[:, indices[is_known, 0]] != self._state[: len(is_known)][is_known]).sum(axis=1)
        witness = StateImage(self._table, samples.system, states[distances.argmin()], images)
        self._witnesses.append(witness)
        self._agreements.append(_find_agreement(self._image.singles, witness.singles) & self._all_literals)
