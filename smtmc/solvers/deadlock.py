"""Quantifier instantiation for deadlock: Next must be disabled for all choices."""

from smtmc.circuits.layout.layout import ValueIndices
from smtmc.circuits.system.bad_states import encode_enabled_with_choices
from smtmc.circuits.system.circuit import Circuit
from smtmc.circuits.system.transition_system import encode_enabled_by
from smtmc.solvers.tuning import TUNING
from smtmc.solvers.unrolling_factory import create_unrolling


def find_enabling_choices(circuit: Circuit, state: ValueIndices | None = None) -> list[ValueIndices]:
    """Return choices that enable Next in `state`: at most one, and none if it is a deadlock.

    Without `state`, return choices that cover all states, up to `max_enabling_instances` of them.
    """
    if not circuit.choices:
        return []
    unrolling = create_unrolling(circuit, "auto")
    unrolling.add_free_state()
    formula, frame = unrolling.formula, unrolling.frames[0]
    state_assumptions = [
        value_literals[value_index]
        for value_literals, value_index in zip(unrolling.states[0], state or (), strict=False)
    ]
    formula.add_clause([frame(encode_enabled_with_choices(circuit))])
    enabling_choices: list[ValueIndices] = []
    while len(enabling_choices) < TUNING.max_enabling_instances:
        formula.add_clause([-frame(encode_enabled_by(circuit, enabling_choices[-1:]))])
        if not (solution := formula.solve(state_assumptions)):
            break
        enabling_choices.append(unrolling.decode_choices(solution).value_indices)
    return enabling_choices
