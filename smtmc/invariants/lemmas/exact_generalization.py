"""Generalizes an unreachable cube, given all reachable states.

A signature is a set of those states, with a bit for each. Most of an intersection's words are zero, so only
the others are kept.
"""

from functools import lru_cache

import numpy as np

from smtmc.circuits.system.cubes import CubeEncoding
from smtmc.invariants.lemmas.binary_lemmas import Signatures
from smtmc.invariants.tuning import TUNING
from smtmc.model.bit_masks import get_bit_indices


class ExactGeneralizer:
    """`value_signatures` has a row for each state bit. There must be at least one field and one state."""

    def __init__(self, cube_encoding: CubeEncoding, value_signatures: Signatures) -> None:
        self._cube_encoding, self._value_signatures = cube_encoding, value_signatures
        self._state_counts = np.bitwise_count(value_signatures).sum(axis=1).tolist()
        self._all_states = np.bitwise_or.reduce(value_signatures[: cube_encoding.offsets[1]])
        self._get_signature = lru_cache(TUNING.max_cached_signatures)(self._compute_signature)
        self._get_excluded_count = lru_cache(None)(self._count_excluded_states)

    def _compute_signature(self, cube_literal: int) -> Signatures:
        is_positive, value_bits = self._cube_encoding.list_literal_values(cube_literal)
        signature: Signatures = np.bitwise_or.reduce(self._value_signatures[value_bits])
        return signature if is_positive else signature ^ self._all_states

    def _count_excluded_states(self, cube_literal: int) -> int:
        return sum([self._state_counts[bit] for bit in get_bit_indices(cube_literal)])

    def _intersect_literals(self, cube: int) -> Signatures:
        signature: Signatures = self._all_states
        for cube_literal in self._cube_encoding.split_cube(cube):
            signature = signature & self._get_signature(cube_literal)
        return signature

    def has_state_in_cube(self, cube: int) -> bool:
        return bool(self._intersect_literals(cube).any())

    def find_state_in_cube(self, cube: int) -> int:
        """Return the index of the first state in `cube`, which must have one."""
        return int(np.unpackbits(self._intersect_literals(cube).view(np.uint8), bitorder="little").argmax())

    def generalize_cube(self, cube: int) -> int | None:
        """Return a maximal cube without reachable states that contains `cube`, or None if `cube` has some."""
        if (lemma := self._select_literals(cube)) is None:
            return None
        for cube_literal in self._cube_encoding.split_cube(lemma):
            signature, bits = self._intersect_literals(lemma ^ cube_literal), get_bit_indices(cube_literal)
            (words,) = signature.nonzero()
            is_observed = (self._value_signatures[np.ix_(bits, words)] & signature[words]).any(axis=1)
            lemma ^= sum([1 << bits[index] for index in np.flatnonzero(~is_observed).tolist()])
        return lemma

    def _select_literals(self, cube: int) -> int | None:
        """Cover the reachable states greedily: take the literal that excludes most of those that remain."""
        if not (cube_literals := self._cube_encoding.split_cube(cube)):
            return None
        subcube = max(cube_literals, key=self._get_excluded_count)
        (words,) = self._get_signature(subcube).nonzero()
        # The remaining states that each literal contains.
        remaining = np.array([self._get_signature(literal).take(words) for literal in cube_literals])
        signature = remaining[cube_literals.index(subcube)]
        for _ in cube_literals:
            if not len(words := signature.nonzero()[0]):
                return subcube
            remaining = remaining.take(words, axis=1) & signature.take(words)
            index = int(np.bitwise_count(remaining).sum(axis=1, dtype=np.uint32).argmin())
            subcube, signature = subcube | cube_literals[index], remaining[index]
        return None
