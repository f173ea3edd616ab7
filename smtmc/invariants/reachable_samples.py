"""Samples of the reachable states, nearly all from random simulation.

The signature of a field value is an integer with one bit for each sample, so a query over all samples takes a
few big-integer operations.
"""

import random
from functools import reduce
from itertools import accumulate
from operator import and_, or_

from smtmc.circuits.system.random_simulation import ALL_LANES, LANE_COUNT, Lanes, blend_lanes
from smtmc.circuits.system.transition_system import CircuitTrace, TransitionSystem
from smtmc.invariants.system_simulation import SystemSimulator
from smtmc.invariants.tuning import TUNING
from smtmc.model.bit_masks import get_bit_indices


class ReachableSamples:
    """Each lane starts from a random initial state or, if it finds none, from `initial_assignment`."""

    def __init__(self, system: TransitionSystem, initial_assignment: int, seed: int = 0) -> None:
        rng, cube_encoding = random.Random(seed), system.cube_encoding
        self._cube_encoding, self._simulator = cube_encoding, SystemSimulator(system, system.step, rng)
        lanes = [
            [
                ALL_LANES * (initial_assignment >> offset + value_index & 1)
                for value_index in range(len(field))
            ]
            for field, offset in zip(cube_encoding.fields, cube_encoding.offsets, strict=False)
        ]
        field_count = cube_encoding.state_field_count
        state, choices = lanes[field_count : 2 * field_count], lanes[2 * field_count :]
        init_simulator, waiting_lanes = SystemSimulator(system, system.initial, rng), ALL_LANES ^ 1
        for _ in range(TUNING.init_attempts):
            successor, new_choices, moved_lanes, _ = init_simulator.simulate_step(state, waiting_lanes)
            state = blend_lanes(state, successor, moved_lanes)
            choices = blend_lanes(choices, new_choices, moved_lanes)
            waiting_lanes ^= moved_lanes
        # For each step: the successor states, the choices, and the lanes that took the step.
        self._history = [(state, choices, ALL_LANES)]
        self._added_traces: list[CircuitTrace] = []
        self.value_signatures: list[int] = []
        self._sample_mask = self._simulated_count = 0
        self._signatures: dict[int, int] = {}
        self._partial_signatures: dict[int, tuple[int, float]] = {}

    def simulate_steps(self, step_count: int) -> CircuitTrace | None:
        """Simulate up to `step_count` more steps. Return the first trace that reaches a bad state, if any."""
        for _ in range(step_count):
            state = self._history[-1][0]
            successor, choices, moved_lanes, bad_lanes = self._simulator.simulate_step(state, ALL_LANES)
            if bad_lanes:
                lane = bad_lanes.bit_length() - 1
                return [
                    *self._extract_trace(len(self._history) - 1, lane),
                    _extract_assignment([*state, *successor, *choices], lane),
                ]
            self._history.append((blend_lanes(state, successor, moved_lanes), choices, moved_lanes))
        return None

    def commit_samples(self) -> None:
        """Compute the signatures of all the states simulated so far."""
        rows = [[lanes for field in state for lanes in field] for state, _, _ in self._history]
        self.value_signatures = [
            int.from_bytes(
                b"".join([lanes.to_bytes(LANE_COUNT // 8, "little") for lanes in column]), "little"
            )
            for column in zip(*rows, strict=True)
        ]
        self._simulated_count = LANE_COUNT * len(rows)
        self._sample_mask = (1 << self._simulated_count) - 1

    def add_trace(self, trace: CircuitTrace) -> None:
        """Add the last state of `trace`, which was found without simulation, as a sample."""
        state, lane = self._cube_encoding.extract_successor(trace[-1]), self._sample_mask + 1
        self._added_traces.append(list(trace))
        self._sample_mask |= lane
        for bit in get_bit_indices(state):
            self.value_signatures[bit] |= lane
        self._signatures.clear()

    def get_signature(self, cube_literal: int) -> int:
        if (signature := self._signatures.get(cube_literal)) is None:
            is_positive, value_bits = self._cube_encoding.list_literal_values(cube_literal)
            signature = reduce(or_, [self.value_signatures[bit] for bit in value_bits], 0)
            self._signatures[cube_literal] = signature = (
                signature if is_positive else signature ^ self._sample_mask
            )
        return signature

    def get_partial_signature(self, cube_literal: int) -> tuple[int, float]:
        """Return a subsample of the signature of `cube_literal`, and its frequency among the samples."""
        if cube_literal not in self._partial_signatures:
            signature_bytes = self.get_signature(cube_literal).to_bytes(
                self._sample_mask.bit_length() // 8 + 1, "little"
            )
            sampled_bytes = signature_bytes[
                : self._simulated_count // 8 : self._simulated_count // TUNING.partial_signature_bits + 1
            ]
            self._partial_signatures[cube_literal] = (
                int.from_bytes(sampled_bytes),
                self.get_signature(cube_literal).bit_count() / self._simulated_count,
            )
        return self._partial_signatures[cube_literal]

    def find_samples_in_cube(self, cube: int) -> int:
        """Return the mask of the samples in `cube`."""
        sample_mask = self._sample_mask
        for cube_literal in sorted(self._cube_encoding.split_cube(cube), key=self._get_frequency):
            if not (sample_mask := sample_mask & self.get_signature(cube_literal)):
                break
        return sample_mask

    def _get_frequency(self, cube_literal: int) -> float:
        return self.get_partial_signature(cube_literal)[1]

    def find_unobserved_subcube(self, cube: int) -> int | None:
        """Return a smallest subcube of `cube` without samples, where independence would predict many."""
        cube_literals = sorted(self._cube_encoding.split_cube(cube), key=self._get_frequency, reverse=True)
        rows = [
            (index + 1, cube_literal, *self.get_partial_signature(cube_literal))
            for index, cube_literal in enumerate(cube_literals)
        ]
        min_samples = TUNING.min_expected_samples
        beam = [(float(self._simulated_count), 0, -1, 0)]
        for size in range(TUNING.max_subcube_literals):
            beam = [
                (
                    expected_count * frequency,
                    subcube | cube_literal,
                    sample_mask & partial_signature,
                    next_start,
                )
                for expected_count, subcube, sample_mask, start in beam
                for next_start, cube_literal, partial_signature, frequency in rows[start:]
                if not size or expected_count * frequency >= min_samples
            ]
            for _, subcube, _, _ in sorted([entry for entry in beam if not entry[2]], reverse=True)[
                : TUNING.max_confirmed_subcubes
            ]:
                if not self.find_samples_in_cube(subcube):
                    return subcube
            del beam[TUNING.subcube_beam_width :]
        return None

    def select_frequent_literals(self, cube: int) -> int:
        """Return the most frequent literals of `cube` that together, like `cube`, contain no sample."""
        cube_literals = sorted(self._cube_encoding.split_cube(cube), key=self._get_frequency)
        suffix_signatures = list(
            accumulate(map(self.get_signature, reversed(cube_literals[1:])), and_, initial=self._sample_mask)
        )
        subcube, sample_mask = 0, self._sample_mask
        for cube_literal in cube_literals:
            if sample_mask & suffix_signatures.pop():
                subcube, sample_mask = subcube | cube_literal, sample_mask & self.get_signature(cube_literal)
        return subcube

    def build_trace_to(self, sample_mask: int) -> CircuitTrace:
        """Return the trace to the earliest sample in `sample_mask`."""
        index = (sample_mask & -sample_mask).bit_length() - 1
        return (
            self._extract_trace(*divmod(index, LANE_COUNT))
            if index < self._simulated_count
            else list(self._added_traces[index - self._simulated_count])
        )

    def _extract_trace(self, step_count: int, lane: int) -> CircuitTrace:
        trace, previous_state = [], [[0] * len(field) for field in self._history[0][0]]
        for state, choices, moved_lanes in self._history[: step_count + 1]:
            if moved_lanes >> lane & 1:
                trace.append(_extract_assignment([*previous_state, *state, *choices], lane))
                previous_state = state
        return trace


def _extract_assignment(fields: Lanes, lane: int) -> int:
    mask = 1 << lane
    return sum(
        1 << bit
        for bit, lanes in enumerate(value_lanes for field in fields for value_lanes in field)
        if lanes & mask
    )
