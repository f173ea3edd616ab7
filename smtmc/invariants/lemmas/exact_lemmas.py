"""Learns an inductive invariant, given all reachable states.

A cube without such a state is unreachable at every depth. So a lemma needs no query for relative induction,
and goes straight to the infinite frame. Each predecessor of a lemma's cube is blocked in the same way, until
the lemmas are inductive. Only the solver's answers end that loop.
"""

import heapq
from collections import defaultdict

from smtmc.circuits.aig.graph import TRUE_LITERAL
from smtmc.circuits.system.transition_system import InductiveProof, TransitionSystem
from smtmc.invariants.lemmas.binary_lemmas import Signatures, find_binary_lemmas
from smtmc.invariants.lemmas.exact_generalization import ExactGeneralizer
from smtmc.invariants.lemmas.frames import Frames
from smtmc.invariants.lemmas.obligations import ProofObligation, find_bad_cube, lift_predecessor
from smtmc.invariants.symmetry import generate_cube_permutations, generate_orbit
from smtmc.invariants.tuning import InvariantTuning
from smtmc.model.phases import log_event
from smtmc.solvers.solver import CadicalSolver, MinisatSolver


class LemmaLearner:
    """`value_signatures` has a row for each state bit, with a bit for each reachable state."""

    def __init__(
        self, system: TransitionSystem, value_signatures: Signatures, tuning: InvariantTuning
    ) -> None:
        self._system, self._value_signatures, self._tuning = system, value_signatures, tuning
        self._cube_encoding = system.cube_encoding
        self._generalizer = ExactGeneralizer(system.cube_encoding, value_signatures)
        self._symmetries = generate_cube_permutations(system)
        self._frames = Frames(system, (), CadicalSolver)
        # The lemmas that may have a predecessor: a heap by size, and the binary lemmas by each literal.
        self._pending: list[tuple[int, int]] = []
        self._pending_by_literal: dict[int, list[int]] = defaultdict(list)
        self.counterexample_count, self.has_binary_lemmas = 0, False

    def block_counterexample(self) -> InductiveProof | int | None:
        """Block one counterexample to induction. At the end, return a proof or the index of a bad state."""
        if not (cubes := self._find_unblocked_cubes()):
            log_event(f"ic3 with all reachable states: {len(self._frames.lemmas):,} lemmas")
            return InductiveProof(tuple(sorted(self._frames.lemmas)))
        lemmas = (lemma for lemma in map(self._generalizer.generalize_cube, cubes) if lemma is not None)
        if (lemma := next(lemmas, None)) is None:
            # A state is a deadlock of the system as long as the choices that enable Next in it are unknown.
            return self._generalizer.find_state_in_cube(cubes[-1])
        self._add_lemma_orbit(lemma)
        self.counterexample_count += 1
        if self.counterexample_count == self._tuning.counterexamples_before_binary_lemmas:
            self._add_binary_lemmas()
        return None

    def _find_unblocked_cubes(self) -> list[int]:
        """Return cubes around a state that is bad or has a step into a lemma's cube, the largest first."""
        query = self._frames.get_query("allowed", 1)
        while self._pending_by_literal:
            cube_literal, cubes = next(reversed(self._pending_by_literal.items()))
            if query.has_step_through_literal(cube_literal, cubes):
                successor = self._cube_encoding.extract_successor(query.read_assignment())
                return self._lift_predecessor(next(cube for cube in cubes if not cube & successor))
            self._pending_by_literal.popitem()
        while self._pending:
            if query.has_step(0, cube := self._pending[0][1]):
                return self._lift_predecessor(cube)
            heapq.heappop(self._pending)
        obligation = find_bad_cube(self._system, self._frames, 1)
        return [obligation.cube] if obligation else []

    def _lift_predecessor(self, cube: int) -> list[int]:
        query, parent = self._frames.get_query("allowed", 1), ProofObligation(cube, 0)
        # The constraints often read the whole state, so the first cube ignores them.
        return [
            lift_predecessor(self._system, query, [target], parent).cube
            for target in dict.fromkeys([TRUE_LITERAL, self._system.step.allowed])
        ]

    def _add_lemma_orbit(self, lemma: int) -> None:
        def is_new_lemma(cube: int) -> bool:
            return cube not in self._frames.lemmas and not self._generalizer.has_state_in_cube(cube)

        for cube in lemma, *generate_orbit(lemma, self._symmetries, is_new_lemma):
            self._frames.add_maximal_lemma(cube)
            heapq.heappush(self._pending, (len(self._cube_encoding.split_cube(cube)), cube))

    def _add_binary_lemmas(self) -> None:
        """If most lemmas so far are binary, as in a set of messages, add all the others at once."""
        split_cube, tuning, lemmas = self._cube_encoding.split_cube, self._tuning, self._frames.lemmas
        binary_count = sum(len(split_cube(cube)) <= 2 for cube in lemmas)
        if (
            binary_count < tuning.min_binary_lemma_fraction * len(lemmas)
            or self._cube_encoding.state_bit_count > tuning.max_paired_state_bits
        ):
            return
        # Any lemma that the new ones do not imply is learned again.
        cubes = find_binary_lemmas(self._cube_encoding, self._value_signatures)
        log_event(f"ic3 with all reachable states: {len(cubes):,} binary lemmas")
        self._frames, self._pending = Frames(self._system, cubes, MinisatSolver), []
        self.has_binary_lemmas = True
        for cube in cubes:
            for cube_literal in split_cube(cube):
                self._pending_by_literal[cube_literal].append(cube)
