"""Random walks that advance in step with an unrolling, and show which literals can be true by each depth."""

import random
from collections.abc import Iterator

from smtmc.circuits.layout.layout import ValueIndices
from smtmc.circuits.system.circuit import Circuit, Transition
from smtmc.circuits.system.random_simulation import (
    ALL_LANES,
    LANE_COUNT,
    BitParallelSimulator,
    Lanes,
    blend_lanes,
)
from smtmc.invariants.tuning import TUNING


class StepSimulation:
    """The walks start in initial states. They ignore the ACTION_CONSTRAINT, so they are only a heuristic."""

    def __init__(self, circuit: Circuit) -> None:
        self._circuit, self._rng = circuit, random.Random(0)
        init_simulator = BitParallelSimulator(circuit, circuit.initial, self._share_lanes, self._rng)
        state = [[ALL_LANES] + [0] * (len(field) - 1) for field in circuit.state]
        self._state, self._active_lanes = init_simulator.simulate_step(
            state, init_simulator.evaluate_gates(state)[1], ALL_LANES
        )
        self._previous_state = self._state
        self._simulator = BitParallelSimulator(
            circuit, circuit.next, self._share_lanes, self._rng, [circuit.constraint.holds]
        )
        self._gate_values: list[int] | None = None

    def has_value(self, field_index: int, value_index: int) -> bool:
        return bool(self._state[field_index][value_index] & self._active_lanes)

    def is_enabled(self, transition: Transition) -> bool:
        return bool(self._evaluate_gates()[transition.guard] & self._get_admitted_lanes())

    def add_state(self, value_indices: ValueIndices) -> None:
        """Move some random walks, and all that have no state, to the state with `value_indices`."""
        lanes = ALL_LANES
        for _ in range(TUNING.added_state_lane_halvings):
            lanes &= self._rng.getrandbits(LANE_COUNT)
        state = [
            [ALL_LANES * (index == value_index) for index in range(len(field))]
            for field, value_index in zip(self._state, value_indices, strict=True)
        ]
        self._state = blend_lanes(self._state, state, lanes | ALL_LANES ^ self._active_lanes)
        self._active_lanes, self._gate_values = ALL_LANES, None

    def take_step(self) -> None:
        """A walk whose state the CONSTRAINT rejects returns to its previous state instead."""
        admitted_lanes = self._get_admitted_lanes()
        successor, _ = self._simulator.simulate_step(self._state, self._evaluate_gates(), admitted_lanes)
        if rejected_lanes := self._active_lanes ^ admitted_lanes:
            successor = blend_lanes(successor, self._previous_state, rejected_lanes)
        self._previous_state, self._state, self._gate_values = self._state, successor, None

    def _evaluate_gates(self) -> list[int]:
        if self._gate_values is None:
            self._gate_values = self._simulator.evaluate_gates(self._state)[1]
        return self._gate_values

    def _get_admitted_lanes(self) -> int:
        return self._evaluate_gates()[self._circuit.constraint.holds] & self._active_lanes

    def _share_lanes(
        self, enabled: list[tuple[Transition, int]], state: Lanes
    ) -> Iterator[tuple[Transition, int]]:
        """An `ActionBias` that gives each transition about as many lanes, starting with the rarest."""
        enabled.sort(key=lambda pair: pair[1].bit_count())
        waiting_lanes = ALL_LANES
        for index, (transition, lanes) in enumerate(enabled):
            lanes &= waiting_lanes
            while lanes.bit_count() > 1 + 2 * waiting_lanes.bit_count() // (len(enabled) - index + 1):
                lanes &= self._rng.getrandbits(LANE_COUNT)
            waiting_lanes ^= lanes
            yield transition, lanes
        yield from enabled
