"""Bit-parallel random simulation of a circuit: bit i of each integer belongs to lane i, one random walk.

It finds undefined values, layout overflows and reachable states for proofs faster than a solver does.
"""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from smtmc.circuits.aig.graph import NO_OPERAND, TRUE_LITERAL, AndInverterGraph, OneHot
from smtmc.circuits.layout.layout import Layout
from smtmc.circuits.system.circuit import Circuit, RefinementWitness, Relation, Transition
from smtmc.model.values import State

LANE_COUNT = 4096
ALL_LANES = (1 << LANE_COUNT) - 1
type Lanes = list[list[int]]
# Given the lanes in which each transition is enabled, and the state, yields transitions with subsets of those
# lanes. A lane takes the first transition that is yielded with it.
type ActionBias = Callable[[list[tuple[Transition, int]], Lanes], Iterable[tuple[Transition, int]]]


class Simulator:
    """Evaluates `nodes`, which are in topological order, on all lanes at once."""

    def __init__(self, graph: AndInverterGraph, nodes: Iterable[int]) -> None:
        self._gates = [
            (2 * node, graph.left[node], graph.right[node])
            for node in nodes
            if graph.left[node] != NO_OPERAND
        ]
        self._values = [0] * (2 * len(graph))

    def evaluate_literals(
        self, inputs: Iterable[tuple[OneHot, list[int]]], lane_mask: int = ALL_LANES
    ) -> list[int]:
        """Return the lanes of each literal, given those of `inputs`. The next call overwrites the list."""
        values = self._values
        values[TRUE_LITERAL] = lane_mask
        for value_literals, lanes in inputs:
            for literal, value in zip(value_literals, lanes, strict=True):
                values[literal], values[literal ^ 1] = value, lane_mask ^ value
        for literal, left, right in self._gates:
            values[literal] = value = values[left] & values[right]
            values[literal + 1] = lane_mask ^ value
        return values


class BitParallelSimulator:
    """Takes one random step of `relation` in each lane. `roots` are further literals to evaluate."""

    def __init__(
        self,
        circuit: Circuit,
        relation: Relation,
        action_bias: ActionBias,
        rng: random.Random,
        roots: Iterable[int] = (),
    ) -> None:
        self._circuit, self._relation, self._action_bias, self._rng = circuit, relation, action_bias, rng
        outputs = list(roots)
        for transition in relation.transitions:
            outputs += (transition.guard, transition.overflow)
            outputs += (
                literal for value_literals in transition.updates.values() for literal in value_literals
            )
        self._simulator = Simulator(circuit.graph, circuit.graph.compute_cone(outputs))

    def evaluate_gates(self, state: Lanes) -> tuple[Lanes, list[int]]:
        """Return random choices, and the lanes of each literal for `state` and those choices."""
        circuit = self._circuit
        choices = [sample_field_lanes(len(field), self._rng) for field in circuit.choices]
        inputs = zip((*circuit.state, *circuit.choices), state + choices, strict=True)
        return choices, self._simulator.evaluate_literals(inputs)

    def simulate_step(self, state: Lanes, values: list[int], active_lanes: int) -> tuple[Lanes, int]:
        """Return the successor of `state` under the gate `values`, and the active lanes that took a step."""
        enabled = [
            (transition, lanes)
            for transition in self._relation.transitions
            if (lanes := values[transition.guard] & values[transition.overflow ^ 1] & active_lanes)
        ]
        taken, waiting_lanes = dict[Transition, int](), active_lanes
        for transition, lanes in self._action_bias(enabled, state):
            if lanes := lanes & waiting_lanes:
                taken[transition] = taken.get(transition, 0) | lanes
                if not (waiting_lanes := waiting_lanes ^ lanes):
                    break
        successor = [list(field) for field in state]
        for transition, lanes in taken.items():
            for field, value_literals in transition.updates.items():
                pairs = zip(successor[field], value_literals, strict=True)
                successor[field] = [old ^ (old ^ values[literal]) & lanes for old, literal in pairs]
        return successor, active_lanes ^ waiting_lanes


def _order_by_action(
    rng: random.Random, enabled: list[tuple[Transition, int]], state: Lanes
) -> Iterator[tuple[Transition, int]]:
    """An `ActionBias` under which an action with many transitions does not dominate the others."""
    enabled = [pair for pair in enabled if pair[0].updates]
    rng.shuffle(enabled)
    ranks = {name: rng.random() for name in dict.fromkeys(transition.name for transition, _ in enabled)}
    preferred_lanes = {name: rng.getrandbits(LANE_COUNT) for name in ranks}
    enabled.sort(key=lambda pair: ranks[pair[0].name])
    for transition, lanes in enabled:
        yield transition, lanes & preferred_lanes[transition.name] & rng.getrandbits(LANE_COUNT)
    yield from enabled


def find_witnesses(
    circuit: Circuit, start_depths: dict[State, int], step_count: int, max_depth: float, rng: random.Random
) -> Iterator[RefinementWitness]:
    """Yield the undefined values and overflows on random walks from the states in `start_depths`.

    No step is taken from a state at `max_depth` or deeper.
    """
    undefined_conditions = [
        predicate.undefined_condition
        for term, predicate in circuit.predicates.items()
        if not term.dependencies.primes
    ]
    undefined_conditions += (circuit.constraint.undefined_condition, circuit.state_key_overflow)
    roots = [circuit.next.undefined_condition, circuit.constraint.holds, *undefined_conditions]
    simulator = BitParallelSimulator(circuit, circuit.next, partial(_order_by_action, rng), rng, roots)
    state, active_lanes = _replicate_states(circuit.layout, list(start_depths)), ALL_LANES
    depths, stride_mask = list(start_depths.values()), _make_stride_mask(len(start_depths))
    for step in range(step_count):
        choices, values = simulator.evaluate_gates(state)
        bad_lanes = [
            values[undefined_condition] & active_lanes for undefined_condition in undefined_conditions
        ]
        active_lanes &= values[circuit.constraint.holds]
        bad_lanes.append(values[circuit.next.undefined_condition] & active_lanes)
        for lanes in bad_lanes:
            active_lanes &= ~lanes
        active_lanes &= stride_mask * sum(
            1 << index for index, depth in enumerate(depths) if depth + step < max_depth
        )
        bad_lanes += (values[transition.overflow] & active_lanes for transition in circuit.next.transitions)
        for lane in {_choose_lane(lanes, rng) for lanes in bad_lanes if lanes}:
            value_indices = _extract_value_indices(state, lane)
            choice_witnesses = circuit.next.decode_witnesses(
                value_indices, _extract_value_indices(choices, lane)
            )
            yield RefinementWitness(
                [circuit.layout.unpack_state(value_indices)],
                depths[lane % len(depths)] + step,
                choice_witnesses,
            )
        state, active_lanes = simulator.simulate_step(state, values, active_lanes)
        if not active_lanes:
            return


def blend_lanes(old: Lanes, new: Lanes, lane_mask: int) -> Lanes:
    """Return `new` in the lanes of `lane_mask`, and `old` in the others."""
    return [
        [
            old_lanes if old_lanes is new_lanes else old_lanes ^ (old_lanes ^ new_lanes) & lane_mask
            for old_lanes, new_lanes in zip(*field_pair, strict=True)
        ]
        for field_pair in zip(old, new, strict=True)
    ]


def _choose_lane(lanes: int, rng: random.Random) -> int:
    start = rng.randrange(lanes.bit_length())
    upper_lanes = lanes >> start
    return start + (upper_lanes & -upper_lanes).bit_length() - 1


def _extract_value_indices(fields: Lanes, lane: int) -> list[int]:
    bit = 1 << lane
    return [next(value_index for value_index, lanes in enumerate(field) if lanes & bit) for field in fields]


def _make_stride_mask(period: int) -> int:
    """Return the mask of every `period`-th lane."""
    return sum(1 << start for start in range(0, LANE_COUNT, period))


def _replicate_states(layout: Layout, states: Sequence[State]) -> Lanes:
    """Return lanes that are filled cyclically with `states`."""
    stride_mask = _make_stride_mask(len(states))
    return [[lanes * stride_mask & ALL_LANES for lanes in field] for field in layout.transpose_states(states)]


def sample_field_lanes(value_count: int, rng: random.Random) -> list[int]:
    """Return a random partition of the lanes among the `value_count` values of a field."""
    partition = [ALL_LANES]
    while len(partition) < value_count:
        lanes, random_bits = partition.pop(0), rng.getrandbits(LANE_COUNT)
        partition += (lanes & random_bits, lanes & ~random_bits)
    rng.shuffle(partition)
    return partition


def mutate_states(layout: Layout, states: Sequence[State], rng: random.Random) -> Lanes:
    """Return `states` with randomized fields: about a third in half of the lanes, and a few in the rest."""
    mutated_fields, draw_bits = [], rng.getrandbits
    high_mutation_lanes = draw_bits(LANE_COUNT)
    for field in _replicate_states(layout, states):
        mutated_lanes = (
            draw_bits(LANE_COUNT)
            & (draw_bits(LANE_COUNT) | draw_bits(LANE_COUNT))
            & (high_mutation_lanes | draw_bits(LANE_COUNT) & draw_bits(LANE_COUNT))
        )
        pairs = zip(field, sample_field_lanes(len(field), rng), strict=True)
        mutated_fields.append([old & ~mutated_lanes | new & mutated_lanes for old, new in pairs])
    return mutated_fields
