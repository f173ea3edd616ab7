"""IC3, also called property-directed reachability (PDR).

A lemma of frame n is a cube that no trace enters within n steps. Frame n is the set of states outside the
lemmas of frames n and higher, and frame 0 is Init. Once some frame has no lemma of its own, the lemmas of the
higher frames are inductive.

Unlike in standard IC3, no lemma excludes a sampled reachable state, at any depth. So few lemmas merely bound
the depth, and a proof obligation that contains a sample yields a counterexample immediately.
"""

import heapq
from collections import Counter
from collections.abc import Iterable
from functools import partial
from itertools import count

from smtmc.circuits.system.transition_system import CircuitTrace, InductiveProof, TransitionSystem
from smtmc.engines.proof.ic3.causal_lemmas import CausalLemmaGenerator
from smtmc.engines.proof.method import Answer, ProgressCallback
from smtmc.engines.proof.tuning import TUNING
from smtmc.invariants.lemmas.frames import Frames
from smtmc.invariants.lemmas.obligations import ProofObligation, find_bad_cube, lift_predecessor
from smtmc.invariants.reachable_samples import ReachableSamples
from smtmc.invariants.symmetry import generate_cube_permutations, generate_orbit
from smtmc.model.bit_masks import get_bit_indices
from smtmc.model.phases import log_event


class IC3:
    """Init must have no bad state. The cubes in `proved_lemmas` must be inductive together."""

    def __init__(
        self, system: TransitionSystem, samples: ReachableSamples, proved_lemmas: Iterable[int] = ()
    ) -> None:
        self._system, self._cube_encoding, self._samples = system, system.cube_encoding, samples
        self.frames = Frames(system, proved_lemmas)
        self._initial_query = self.frames.get_query("none", 0)
        self._causal_lemmas = CausalLemmaGenerator(system, self._initial_query.intersects_cube, samples)
        self._symmetries = generate_cube_permutations(system)
        self._literal_activity: Counter[int] = Counter()
        self._obligation_count = self._refutation_count = 0

    def solve_system(self, report: ProgressCallback, candidate_lemmas: Iterable[int] = ()) -> Answer:
        """Return a proof or a counterexample. `candidate_lemmas` are tried in frame 1."""
        frames = self.frames
        while True:
            while obligation := find_bad_cube(self._system, frames, frames.top_index):
                if trace := self._block_obligation(obligation, report):
                    return trace
            frames.top_index += 1
            log_event(
                f"ic3 frame {frames.top_index}: {len(frames.lemmas)} lemmas, "
                f"{self._obligation_count} obligations, {frames.query_count} queries"
            )
            report(frames.top_index, frames.query_count)
            for cube in candidate_lemmas if frames.top_index == 1 else ():
                if self._is_new_lemma(1, cube):
                    self.frames.add_lemma(cube, 1)
            if (invariant := frames.push_lemmas()) is not None:
                return InductiveProof(invariant)

    def _block_obligation(
        self, first_obligation: ProofObligation, report: ProgressCallback
    ) -> CircuitTrace | None:
        """Add lemmas until `first_obligation` is blocked in the top frame, or return a counterexample."""
        frames, sequence_numbers = self.frames, count(0, -1)
        queue: list[tuple[int, int, ProofObligation]] = []
        entry: tuple[int, ProofObligation] | None = frames.top_index, first_obligation
        while entry or queue:
            if entry and (trace := self._find_trace_to_cube(entry[1].cube)):
                if counterexample := self._extend_trace(trace, entry[1]):
                    return counterexample
                queue = sorted(
                    queued
                    for queued in queue
                    if not any(ancestor.is_refuted for ancestor in queued[2].iterate_chain())
                )
            elif entry:
                heapq.heappush(queue, (entry[0], next(sequence_numbers), entry[1]))
            if not queue:
                break
            report(frames.top_index, frames.query_count)
            if trace := self._simulate_if_due():
                return trace
            frame_index, _, obligation = queue[0]
            outcome = self._process_obligation(obligation, frame_index)
            if isinstance(outcome, ProofObligation):
                entry = frame_index - (outcome.transition is not None), outcome
            else:
                heapq.heappop(queue)
                entry = (outcome + 1, obligation) if outcome < frames.top_index else None
        return None

    def _simulate_if_due(self) -> CircuitTrace | None:
        """Count an obligation. Each time the count doubles, run a new and longer random simulation."""
        self._obligation_count += 1
        gates_per_obligation = TUNING.simulated_gates_per_obligation
        step_count = (
            self._obligation_count
            * gates_per_obligation
            // (len(self._system.circuit.graph) + gates_per_obligation)
        )
        if step_count < TUNING.min_simulation_steps or self._obligation_count.bit_count() > 1:
            return None
        self._initial_query.intersects_cube(0)
        step_count = min(
            step_count,
            TUNING.max_simulation_history_values // (self._cube_encoding.state_bit_count + 1),
        )
        return ReachableSamples(
            self._system, self._initial_query.read_initial_assignment(), self._obligation_count
        ).simulate_steps(step_count)

    def _process_obligation(self, obligation: ProofObligation, frame_index: int) -> int | ProofObligation:
        """Block `obligation` and return the highest blocked frame, or return one to block first."""
        cube = obligation.cube
        if (blocking_frame := self.frames.find_blocking_frame(cube)) >= frame_index:
            return blocking_frame
        if conjecture := self._propose_conjecture(obligation):
            return ProofObligation(conjecture, 0, obligation, is_conjecture=True)
        query = self.frames.get_query("allowed", frame_index - 1)
        if (core := query.find_blocking_core(frame_index - 1, cube)) is None:
            return lift_predecessor(self._system, query, [self._system.step.allowed], obligation)
        return self._add_lemma_orbit(
            self._generalize_cube(self._exclude_reachable_states(core, cube), frame_index), frame_index
        )

    def _propose_conjecture(self, obligation: ProofObligation) -> int | None:
        """Return a few literals of `obligation.assignment` that appear mutually exclusive, or None.

        They are also added to `obligation.cube`.
        """
        max_conjectures = TUNING.max_conjectures_per_obligation
        max_refutations = (
            TUNING.free_refutations + self._obligation_count // TUNING.obligations_per_refutation
        )
        if (
            obligation.is_conjecture
            or obligation.conjecture_count == max_conjectures
            or self._refutation_count > max_refutations
        ):
            return None
        conjecture = self._samples.find_unobserved_subcube(
            obligation.cube
        ) or self._causal_lemmas.propose_cube(obligation.cube, obligation.assignment)
        obligation.conjecture_count = obligation.conjecture_count + 1 if conjecture else max_conjectures
        obligation.cube |= conjecture or 0
        return conjecture

    def _find_trace_to_cube(self, cube: int) -> CircuitTrace | None:
        if sample_mask := self._samples.find_samples_in_cube(cube):
            return self._samples.build_trace_to(sample_mask)
        return (
            [self._initial_query.read_initial_assignment()]
            if self._initial_query.intersects_cube(cube)
            else None
        )

    def _extend_trace(self, trace: CircuitTrace, first_obligation: ProofObligation) -> CircuitTrace | None:
        """Extend `trace` along the obligation chain to the bad state. Mark each conjecture on it as refuted.

        Return None if the trace reaches a conjecture, but not its parent.
        """
        cube_encoding, monitors = self._cube_encoding, self._system.step.monitors
        for obligation in first_obligation.iterate_chain():
            if obligation.is_conjecture:
                obligation.is_refuted = True
                self._refutation_count += 1
                self._samples.add_trace(trace)
                if (
                    not obligation.parent
                    or cube_encoding.extract_successor(trace[-1]) & obligation.parent.cube
                ):
                    return None
                continue
            assignment = cube_encoding.extract_successor(trace[-1]) | cube_encoding.extract_choices(
                obligation.assignment
            )
            trace.append(
                cube_encoding.apply_transition(assignment, obligation.transition, monitors)
                if obligation.transition
                else assignment
            )
        return trace

    def _has_known_reachable_state(self, cube: int) -> bool:
        return bool(self._samples.find_samples_in_cube(cube)) or self._initial_query.intersects_cube(cube)

    def _exclude_reachable_states(self, core: int, cube: int) -> int:
        """Return `core` with enough other literals of `cube` to exclude all samples and initial states."""
        other_literals = self._cube_encoding.split_cube(cube ^ core)
        sample_mask = self._samples.find_samples_in_cube(core)
        while sample_mask and other_literals:
            cube_literal = min(
                other_literals,
                key=lambda literal: (sample_mask & self._samples.get_signature(literal)).bit_count(),
            )
            other_literals.remove(cube_literal)
            core, sample_mask = core | cube_literal, sample_mask & self._samples.get_signature(cube_literal)
        while self._initial_query.intersects_cube(core):
            state = self._initial_query.read_assignment()
            core |= next(cube_literal for cube_literal in other_literals if cube_literal & state)
        return core

    def _generalize_cube(self, cube: int, frame_index: int) -> int:
        """Generalize `cube` inductively: first drop literals, then allow more values in each."""
        for cube_literal in sorted(
            self._cube_encoding.split_cube(cube), key=self._literal_activity.__getitem__
        ):
            is_droppable = cube & cube_literal and not self._has_known_reachable_state(cube ^ cube_literal)
            if (
                is_droppable
                and (core := self.frames.find_blocking_core(cube ^ cube_literal, frame_index)) is not None
            ):
                cube = self._exclude_reachable_states(core, cube ^ cube_literal)
        for cube_literal in self._cube_encoding.split_cube(cube):
            if cube_literal & cube_literal - 1:
                cube = self._weaken_literal(cube ^ cube_literal, cube_literal, frame_index)
        return cube

    def _weaken_literal(self, other_literals: int, cube_literal: int, frame_index: int) -> int:
        """Allow more values in `cube_literal`: those that no sample, initial state or step produces."""
        query, samples = self.frames.get_query("allowed", frame_index - 1), self._samples
        sample_mask = samples.find_samples_in_cube(other_literals)
        excluded_values = sum(
            [1 << bit for bit in get_bit_indices(cube_literal) if sample_mask & samples.value_signatures[bit]]
        )
        for _ in range(TUNING.max_literal_weakening_queries):
            if excluded_values == cube_literal:
                break
            if self._initial_query.intersects_cube(other_literals | excluded_values):
                excluded_values |= self._initial_query.read_assignment() & cube_literal
            elif query.find_blocking_core(frame_index - 1, other_literals | excluded_values) is None:
                excluded_values |= (
                    self._cube_encoding.extract_successor(query.read_assignment()) & cube_literal
                )
            else:
                return other_literals | excluded_values
        return other_literals | cube_literal

    def _add_lemma_orbit(self, cube: int, frame_index: int) -> int:
        """Push the lemma `cube` as far as possible, add its symmetric images, and return its frame index."""
        self._literal_activity.update(self._cube_encoding.split_cube(cube))
        frame_index = self.frames.add_to_highest_frame(cube, frame_index)
        for image in generate_orbit(cube, self._symmetries, partial(self._is_new_lemma, frame_index)):
            self.frames.add_lemma(image, frame_index)
        return frame_index

    def _is_new_lemma(self, frame_index: int, cube: int) -> bool:
        """Return whether `cube` is unblocked at `frame_index`, and relatively inductive."""
        return (
            self.frames.find_blocking_frame(cube) < frame_index
            and not self._has_known_reachable_state(cube)
            and self.frames.find_blocking_core(cube, frame_index) is not None
        )
