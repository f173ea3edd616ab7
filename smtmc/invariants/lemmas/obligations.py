"""The proof obligations of IC3: cubes of states that lead to a bad state, lifted from solutions."""

from collections.abc import Iterator
from dataclasses import dataclass

from smtmc.circuits.system.circuit import Transition
from smtmc.circuits.system.transition_system import TransitionSystem
from smtmc.invariants.lemmas.frames import Frames
from smtmc.invariants.lemmas.queries import StepQuery


@dataclass(eq=False)
class ProofObligation:
    """From each state of `cube`, a step with the choices of `assignment` reaches a bad state or `parent`.

    A conjecture takes no step: it is a cube that contains its `parent` and appears to be unreachable too.
    """

    cube: int
    assignment: int
    parent: ProofObligation | None = None
    transition: Transition | None = None
    is_conjecture: bool = False
    is_refuted: bool = False
    conjecture_count: int = 0

    def iterate_chain(self) -> Iterator[ProofObligation]:
        obligation: ProofObligation | None = self
        while obligation:
            yield obligation
            obligation = obligation.parent


def find_bad_cube(system: TransitionSystem, frames: Frames, frame_index: int) -> ProofObligation | None:
    """Return an obligation for states of frame `frame_index` that are bad or have a bad step, or None."""
    step_relation = system.step
    if step_relation.bad_states_before and (query := frames.get_query("none", frame_index)).has_bad_state(
        frame_index
    ):
        justify = system.cube_encoding.compute_justification(assignment := query.read_assignment())
        cube = next(
            justification
            for bad_state in step_relation.bad_states_before
            if (justification := justify(bad_state.literal)) >= 0
        )
        return ProofObligation(cube & system.cube_encoding.state_mask, assignment)
    if step_relation.bad_states_after and (query := frames.get_query("any", frame_index)).has_bad_state(
        frame_index
    ):
        return lift_predecessor(
            system, query, [bad_state.literal for bad_state in step_relation.bad_states_after], None
        )
    return None


def lift_predecessor(
    system: TransitionSystem, query: StepQuery, target_literals: list[int], parent: ProofObligation | None
) -> ProofObligation:
    """Lift the solution of `query` to a cube whose step makes a target true and enters `parent`."""
    assignment, transition = query.read_assignment(), query.read_transition()
    justify = system.cube_encoding.compute_justification(assignment)
    required_cube = next(
        justification for target in target_literals if (justification := justify(target)) >= 0
    )
    required_cube |= justify(transition.guard) | ~justify(transition.overflow)
    if parent:
        required_cube |= parent.cube << system.cube_encoding.state_bit_count
    cube = system.cube_encoding.compute_preimage(
        justify, required_cube, [system.step.monitors, transition.updates]
    )
    return ProofObligation(cube, assignment, parent, transition)
