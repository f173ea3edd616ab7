"""Coverage-guided random simulation of one instance.

The class of a state is the number of true instances of each atom. Each round of walks starts in the classes
that the previous round discovered, since plain walks rarely reach the states that refute a plausible lemma.
"""

import random
from dataclasses import replace

import numpy as np

from smtmc.circuits.layout.layout import ValueIndices
from smtmc.circuits.system.random_simulation import ALL_LANES, LANE_COUNT, Lanes, blend_lanes
from smtmc.engines.proof.quantified.learning.finite_system import (
    Array,
    FiniteSystem,
    UnsafeStateError,
    pack_integer,
    unpack_integers,
)
from smtmc.engines.proof.quantified.tuning import TUNING
from smtmc.invariants.system_simulation import SystemSimulator
from smtmc.invariants.tuning import TUNING as INVARIANT_TUNING


def _list_columns(matrix: Array) -> list[bytes]:
    rows = np.ascontiguousarray(matrix.T)
    return rows.view(f"V{rows.shape[1]}").ravel().tolist()  # type: ignore[no-any-return]


def _pack_states(states: Lanes) -> list[bytes]:
    """Return the state in each lane as a bit for each field value but the first, after one unused bit."""
    bits = unpack_integers([0, *(lanes for field in states for lanes in field[1:])], LANE_COUNT)
    return _list_columns(np.packbits(np.ascontiguousarray(bits.T), axis=1).T)


class StateSampler:
    """A result has a row for each ground atom and a column for each state. The first is the given state."""

    def __init__(self, system: FiniteSystem) -> None:
        self._system, self._rng = system, random.Random(0)
        self._permutations = np.random.default_rng(0)

    def sample_from_state(self, state: ValueIndices) -> Array:
        return self._explore_states(
            self._system.replicate_state(state, ALL_LANES), 1, TUNING.max_successor_samples
        )

    def sample_from_init(self, initial_state: ValueIndices) -> Array:
        system, states = self._system.system, self._system.replicate_state(initial_state, ALL_LANES)
        simulator, waiting_lanes = SystemSimulator(system, system.initial, self._rng), ALL_LANES ^ 1
        for _ in range(INVARIANT_TUNING.init_attempts):
            step = simulator.simulate_step(states, waiting_lanes)
            states = blend_lanes(states, step.successor, step.moved_lanes)
            waiting_lanes ^= step.moved_lanes
        return self._explore_states(states, TUNING.simulation_rounds, TUNING.max_samples)

    def _explore_states(self, starts: Lanes, round_count: int, max_count: int) -> Array:
        first_state = _pack_states(starts)[0]
        visited_states, representatives = dict[bytes, None](), dict[bytes, bytes]()
        for _ in range(round_count):
            states = [state for state in self._walk_randomly(starts) if state not in visited_states]
            if not (states := self._select_states(states, TUNING.max_states_per_round)):
                break
            visited_states |= dict.fromkeys(states)
            classes = dict(zip(self._classify_states(states), states, strict=True))
            discovered = {key: state for key, state in classes.items() if key not in representatives}
            representatives |= discovered
            starts = self._unpack_states(
                self._rng.choices([*(discovered or classes).values()], k=LANE_COUNT * 3 // 4)
                + self._rng.choices([*representatives.values()], k=LANE_COUNT // 4)
            )
        selected = [
            first_state,
            *self._select_states([*representatives.values()], max_count),
            *self._select_states([*visited_states], max_count),
        ]
        return self._evaluate_atoms([*dict.fromkeys(selected)][:max_count])

    def _select_states(self, states: list[bytes], max_count: int) -> list[bytes]:
        return [states[index] for index in self._permutations.permutation(len(states))[:max_count].tolist()]

    def _walk_randomly(self, states: Lanes) -> dict[bytes, None]:
        """Return the distinct states of walks from `states`, by some transitions if all take too long."""
        system = self._system.system
        relation = system.step.relation
        fraction = TUNING.max_simulated_updates / (
            1 + sum(len(entry.updates) for entry in relation.transitions)
        )
        transitions = tuple(
            transition
            for transition in relation.transitions
            if len(transition.updates) * len(relation.transitions) < TUNING.max_simulated_updates
            or self._rng.random() < fraction
        )
        system = replace(
            system, step=replace(system.step, relation=replace(relation, transitions=transitions))
        )
        simulator = SystemSimulator(system, system.step, self._rng)
        visited_states = dict.fromkeys(_pack_states(states))
        for _ in range(TUNING.steps_per_round):
            step = simulator.simulate_step(states, ALL_LANES)
            if step.bad_lanes:
                raise UnsafeStateError
            states = blend_lanes(states, step.successor, step.moved_lanes)
            visited_states |= dict.fromkeys(_pack_states(states))
        return visited_states

    def _unpack_states(self, states: list[bytes]) -> Lanes:
        rows = np.frombuffer(b"".join(states), np.uint8).reshape(len(states), -1)
        columns = map(pack_integer, np.ascontiguousarray(np.unpackbits(rows, axis=1).T)[1:])
        fields = [[next(columns) for _ in field[1:]] for field in self._system.circuit.state]
        return [[(1 << len(states)) - 1 - sum(field), *field] for field in fields]

    def _evaluate_atoms(self, states: list[bytes]) -> Array:
        return unpack_integers(
            self._system.evaluate_atoms(self._unpack_states(states), len(states)), len(states)
        )

    def _classify_states(self, states: list[bytes]) -> list[bytes]:
        values = self._evaluate_atoms(states)
        counts = [
            values[indices.ravel()].sum(axis=0, dtype=np.uint8)
            for indices in self._system.atom_indices.values()
        ]
        return _list_columns(np.array([np.zeros(len(states), np.uint8), *counts]))
