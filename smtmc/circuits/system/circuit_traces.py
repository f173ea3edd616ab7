"""Finds the first bad state of a circuit trace, and decodes and minimizes the counterexample."""

from functools import cache
from typing import NamedTuple

from smtmc.circuits.system.bad_states import BadState
from smtmc.circuits.system.circuit import Transition
from smtmc.circuits.system.cubes import Justification
from smtmc.circuits.system.transition_system import CircuitTrace, TransitionSystem
from smtmc.counterexamples.trace_minimization import minimize_trace
from smtmc.counterexamples.tuning import TUNING
from smtmc.model.model import ChoiceWitnesses
from smtmc.model.values import State


class CandidateCounterexample(NamedTuple):
    """A `trace` up to its first `bad_state`. Its last successor is meaningless unless `has_successor`."""

    trace: CircuitTrace
    bad_state: BadState
    has_successor: bool


def find_first_bad_state(system: TransitionSystem, trace: CircuitTrace) -> CandidateCounterexample | None:
    for step_index, assignment in enumerate(trace):
        step_relation, justify = (
            system.get_step_relation(step_index),
            system.cube_encoding.compute_justification(assignment),
        )
        for has_successor, bad_states in (
            (False, step_relation.bad_states_before),
            (True, step_relation.bad_states_after),
        ):
            for bad_state in bad_states:
                if justify(bad_state.literal) >= 0:
                    return CandidateCounterexample(trace[: step_index + 1], bad_state, has_successor)
    return None


def decode_counterexample(
    system: TransitionSystem, candidate: CandidateCounterexample
) -> tuple[list[State], ChoiceWitnesses]:
    cube_encoding, circuit, (trace, _, has_successor) = system.cube_encoding, system.circuit, candidate
    field_count = len(circuit.layout.fields)
    states = [
        cube_encoding.decode_value_indices(cube_encoding.extract_successor(assignment))[:field_count]
        for assignment in (trace if has_successor else trace[:-1])
    ]
    choice_witnesses: ChoiceWitnesses = {}
    for step_index, (state, assignment) in enumerate(zip([[], *states], trace, strict=False)):
        step_witnesses = system.get_step_relation(step_index).relation.decode_witnesses(
            state, cube_encoding.decode_value_indices(cube_encoding.extract_choices(assignment))
        )
        for term, values in step_witnesses.items():
            choice_witnesses[term] = list(dict.fromkeys(choice_witnesses.get(term, []) + values))
    return list(map(circuit.layout.unpack_state, states)), choice_witnesses


def trim_counterexample(
    system: TransitionSystem, candidate: CandidateCounterexample
) -> CandidateCounterexample:
    """Return `candidate` without its cycles, and without the steps that its bad state does not need."""
    cube_encoding, (trace, bad_state, has_successor) = system.cube_encoding, candidate
    last_indices = {
        assignment & cube_encoding.state_mask: step_index for step_index, assignment in enumerate(trace)
    }
    acyclic_trace, step_index = trace[:1], 1
    while step_index < len(trace):
        step_index = last_indices[trace[step_index] & cube_encoding.state_mask] + 1
        acyclic_trace.append(trace[step_index - 1])
    if not 2 < len(acyclic_trace) <= TUNING.max_trimmed_steps:
        return CandidateCounterexample(acyclic_trace, bad_state, has_successor)
    replayer = _AssignmentReplayer(system, candidate)
    assignments = minimize_trace(acyclic_trace if has_successor else acyclic_trace[:-1], replayer)
    shorter = find_first_bad_state(system, [*assignments[:-1], *replayer.complete_trace(assignments[-1])])
    return shorter if shorter and shorter.bad_state == bad_state else candidate


class _AssignmentReplayer:
    """A `StepReplayer` on the assignments of taken steps, with the bad state of `candidate`."""

    def __init__(self, system: TransitionSystem, candidate: CandidateCounterexample) -> None:
        self._cube_encoding, self._step_relation, self._candidate = (
            system.cube_encoding,
            system.step,
            candidate,
        )
        self._get_transition = cache(self._find_transition)

    def _is_true(self, literal: int, assignment: int) -> bool:
        return self._cube_encoding.compute_justification(assignment)(literal) >= 0

    def _take_transition(self, assignment: int, transition: Transition, justify: Justification) -> int | None:
        is_enabled = justify(transition.guard) >= 0 > justify(transition.overflow)
        return (
            self._cube_encoding.apply_transition(assignment, transition, self._step_relation.monitors)
            if is_enabled
            else None
        )

    def _find_transition(self, assignment: int) -> Transition:
        justify, transitions = (
            self._cube_encoding.compute_justification(assignment),
            self._step_relation.relation.transitions,
        )
        return next(
            transition
            for transition in transitions
            if self._take_transition(assignment, transition, justify) == assignment
        )

    def complete_trace(self, assignment: int) -> CircuitTrace:
        """Return `assignment`, then the candidate's last choices if its bad state precedes a step."""
        trace, _, has_successor = self._candidate
        return (
            [assignment]
            if has_successor
            else [
                assignment,
                self._cube_encoding.extract_successor(assignment)
                | self._cube_encoding.extract_choices(trace[-1]),
            ]
        )

    def repeat_step(self, source: int, before: int, after: int) -> int | None:
        assignment = self._cube_encoding.extract_successor(source) | self._cube_encoding.extract_choices(
            after
        )
        return self._take_transition(
            assignment, self._get_transition(after), self._cube_encoding.compute_justification(assignment)
        )

    def is_admitted(self, before: int, after: int) -> bool:
        return self._is_true(self._step_relation.allowed, after)

    def is_bad(self, before: int, after: int) -> bool:
        is_reached = self._candidate.has_successor or self.is_admitted(before, after)
        return is_reached and self._is_true(self._candidate.bad_state.literal, self.complete_trace(after)[-1])
