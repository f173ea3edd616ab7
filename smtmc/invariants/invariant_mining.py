"""Random simulation in support of BMC: early layout overflows, and mined invariants."""

from collections.abc import Sequence
from dataclasses import replace

from smtmc.circuits.system.bad_states import encode_overflow
from smtmc.circuits.system.circuit import Circuit, RefinementWitness
from smtmc.circuits.system.circuit_traces import (
    decode_counterexample,
    find_first_bad_state,
    trim_counterexample,
)
from smtmc.circuits.system.transition_system import build_safety_system
from smtmc.invariants.houdini import propose_lemmas, run_houdini
from smtmc.invariants.reachable_samples import ReachableSamples
from smtmc.invariants.tuning import InvariantTuning
from smtmc.model.model import Check
from smtmc.solvers.system_unrolling import find_initial_assignment
from smtmc.solvers.unrolling import Lemma


def find_overflow_by_simulation(
    circuit: Circuit, bound: int, tuning: InvariantTuning
) -> RefinementWitness | None:
    """Return a simulated path without undefined values that overflows the layout within `bound` steps."""
    if circuit.is_exhaustively_sampled:
        return None
    overflow, system = encode_overflow(circuit, circuit.next), build_safety_system(circuit, (), (), ())
    initial_assignment = find_initial_assignment(system) if overflow else None
    trace = (
        None
        if initial_assignment is None
        else ReachableSamples(system, initial_assignment).simulate_steps(
            min(2 * bound, tuning.simulation_steps)
        )
    )
    candidate = find_first_bad_state(system, trace) if trace else None
    # An undefined value may be an evaluation error, whose shortest trace the solver must find.
    if candidate and candidate.bad_state.literal == overflow != circuit.next.undefined_condition:
        path, choice_witnesses = decode_counterexample(system, trim_counterexample(system, candidate))
        if len(path) <= bound:
            return RefinementWitness(
                path, len(path) - 1, choice_witnesses, "a layout overflow in random simulation"
            )
    return None


def mine_invariants(
    circuit: Circuit, assumed: Sequence[Check], max_propagations: float, tuning: InvariantTuning
) -> list[Lemma]:
    """Return lemmas that hold on every path whose earlier states satisfy the `assumed` checks."""
    system = build_safety_system(circuit, assumed, (), assumed)
    # Simulation may continue past bad states, since soundness depends only on Houdini.
    system = replace(system, step=replace(system.step, bad_states_before=(), bad_states_after=()))
    if (initial_assignment := find_initial_assignment(system)) is None:
        return []
    samples, cube_encoding = ReachableSamples(system, initial_assignment), system.cube_encoding
    samples.simulate_steps(tuning.simulation_steps)
    samples.commit_samples()

    def encode_negated_literal(cube_literal: int) -> int:
        is_positive, value_bits = cube_encoding.list_literal_values(cube_literal)
        return (
            circuit.graph.make_disjunction([cube_encoding.value_literals[bit] for bit in value_bits])
            ^ is_positive
        )

    cubes = run_houdini(system, propose_lemmas(cube_encoding, samples, tuning), max_propagations)
    return [tuple(map(encode_negated_literal, cube_encoding.split_cube(cube))) for cube in cubes]
