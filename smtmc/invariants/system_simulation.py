"""Bit-parallel random simulation of a `TransitionSystem`: bit i of each integer belongs to lane i.

With a uniform choice of actions the lanes converge, for example on an early abort. So each lane has an action
bias that changes periodically, and no lane takes a step that evidently stutters.
"""

import random
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from smtmc.circuits.aig.graph import TRUE_LITERAL
from smtmc.circuits.system.bad_states import BadState
from smtmc.circuits.system.circuit import Transition
from smtmc.circuits.system.random_simulation import (
    ALL_LANES,
    LANE_COUNT,
    BitParallelSimulator,
    Lanes,
    Simulator,
)
from smtmc.circuits.system.transition_system import StepRelation, TransitionSystem
from smtmc.invariants.tuning import TUNING


class SimulatedStep(NamedTuple):
    successor: Lanes
    choices: Lanes
    moved_lanes: int  # The lanes that took an allowed step.
    bad_lanes: int  # The lanes that reached a bad state.


class SystemSimulator:
    def __init__(self, system: TransitionSystem, step_relation: StepRelation, rng: random.Random) -> None:
        self._circuit, self._step_relation, self._rng = system.circuit, step_relation, rng
        self._transitions = transitions = step_relation.relation.transitions
        self._simulator = BitParallelSimulator(
            system.circuit, step_relation.relation, self._order_transitions, rng
        )
        self._output_simulator = Simulator(
            system.circuit.graph, system.circuit.graph.compute_cone(step_relation.list_outputs())
        )
        self._random_masks = [rng.getrandbits(LANE_COUNT) for _ in range(TUNING.random_mask_count)]
        self._constant_updates = {
            transition: _list_constant_updates(transition) if step_relation is system.step else []
            for transition in transitions
        }
        self._preferred_lanes = dict.fromkeys(transitions, ALL_LANES)
        self._step_count = 0

    def _draw_random_mask(self) -> int:
        return self._rng.choice(self._random_masks) ^ self._rng.choice(self._random_masks)

    def _update_action_bias(self) -> None:
        """Draw new preferred lanes for each transition. Half of the lanes keep their first bias."""
        changing_lanes = self._draw_random_mask() & self._random_masks[0] if self._step_count else ALL_LANES
        permissive_action_lanes = self._draw_random_mask()
        lanes_by_action = {
            name: self._draw_random_mask() | self._draw_random_mask() & permissive_action_lanes
            for name in dict.fromkeys(transition.name for transition in self._transitions)
        }
        permissive_transition_lanes = self._draw_random_mask()
        for transition, old_lanes in self._preferred_lanes.items():
            new_lanes = lanes_by_action[transition.name] & (
                permissive_transition_lanes | self._draw_random_mask() | self._draw_random_mask()
            )
            self._preferred_lanes[transition] = old_lanes ^ (old_lanes ^ new_lanes) & changing_lanes

    def simulate_step(self, state: Lanes, active_lanes: int) -> SimulatedStep:
        circuit, step_relation = self._circuit, self._step_relation
        if not self._step_count % TUNING.action_bias_period_steps:
            self._update_action_bias()
        self._step_count += 1
        choices, values = self._simulator.evaluate_gates(state)
        successor, moved_lanes = self._simulator.simulate_step(state, values, active_lanes)
        fields = (*circuit.state, *circuit.choices)
        values = self._output_simulator.evaluate_literals(
            [*zip(fields, state + choices, strict=True), *zip(circuit.successor, successor, strict=True)]
        )
        for field_index, value_literals in step_relation.monitors.items():
            successor[field_index] = [values[literal] for literal in value_literals]

        def find_bad_lanes(bad_states: Sequence[BadState]) -> int:
            return reduce(or_, [values[bad_state.literal] for bad_state in bad_states], 0)

        bad_lanes = (
            find_bad_lanes(step_relation.bad_states_before) & active_lanes
            | find_bad_lanes(step_relation.bad_states_after) & moved_lanes
        )
        return SimulatedStep(successor, choices, moved_lanes & values[step_relation.allowed], bad_lanes)

    def _order_transitions(
        self, enabled: list[tuple[Transition, int]], state: Lanes
    ) -> Iterator[tuple[Transition, int]]:
        """Yield the preferred transitions of each lane, and then all the others, as an `ActionBias`."""
        for index, (transition, lanes) in enumerate(enabled):
            if constants := self._constant_updates[transition]:
                enabled[index] = (
                    transition,
                    lanes
                    & reduce(
                        or_, [~state[field_index][value_index] for field_index, value_index in constants]
                    ),
                )
        self._rng.shuffle(enabled)
        for candidates in (
            [(transition, lanes & self._preferred_lanes[transition]) for transition, lanes in enabled],
            enabled,
        ):
            # A round on random subsets keeps the first transition from taking all the lanes.
            yield from (
                (transition, lanes & self._draw_random_mask() & self._draw_random_mask())
                for transition, lanes in candidates
                if lanes
            )
            yield from candidates


def _list_constant_updates(transition: Transition) -> list[tuple[int, int]]:
    """Return the (field index, value index) of each update of `transition`, if all are constant."""
    updates = transition.updates.items()
    constant_updates = [
        (field_index, value_literals.index(TRUE_LITERAL))
        for field_index, value_literals in updates
        if TRUE_LITERAL in value_literals
    ]
    return constant_updates if len(constant_updates) == len(updates) else []
