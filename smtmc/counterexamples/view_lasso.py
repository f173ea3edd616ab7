"""Lassos modulo the VIEW: the loop returns to the same view, while the data that it hides keeps changing.

Such a loop is a counterexample only if it can be repeated with the same truth values of the temporal atoms.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, groupby
from typing import NamedTuple

from smtmc.counterexamples.lasso import Lasso, replay_lasso
from smtmc.counterexamples.tuning import TUNING
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.model.errors import EvaluationError
from smtmc.model.model import Check
from smtmc.model.terms import walk_terms
from smtmc.model.values import State, Value
from smtmc.temporal.translation import TemporalAtom


class ViewStep(NamedTuple):
    """The view after a step, and the truth value of each atom on that step."""

    view: Value
    labels: tuple[bool, ...]


class ViewLassoReplayer:
    def __init__(self, recorder: VerdictRecorder, atoms: Sequence[TemporalAtom]) -> None:
        self._recorder, self._evaluator, self._atoms = recorder, recorder.evaluator, atoms

    def evaluate_view(self, state: State) -> Value:
        assert self._evaluator.model.view
        return self._evaluator.evaluate_term(self._evaluator.model.view, state)

    def label_step(self, state: State, successor: State) -> tuple[bool, ...]:
        labels: list[bool] = []
        for atom in self._atoms:
            index = atom.enabled_atom_index
            is_possible = index is None or (labels[index] and state != successor)
            labels.append(
                is_possible and self._evaluator.evaluate_predicate(atom.closed_term, state, successor)
            )
        return tuple(labels)

    def generate_successors(self, state: State, view: Value) -> Iterator[State]:
        """Yield the states with `view` that can follow `state`, itself included."""
        evaluator = self._evaluator
        for successor in chain([state], evaluator.generate_successors(state)):
            if (
                successor is state or evaluator.satisfies_constraints(successor, state)
            ) and self.evaluate_view(successor) == view:
                yield successor

    def replay_steps(self, check: Check, initial_state: State, steps: Sequence[ViewStep], loop: int) -> bool:
        """Follow `steps`, repeating those from index `loop`. Return whether that violates `check`."""
        term_count = sum(1 for _ in walk_terms(self._evaluator.model.next))
        step_count = min(TUNING.max_repeated_steps, TUNING.max_repeated_term_evaluations // term_count)
        repetition_count = max(TUNING.min_loop_repetitions, step_count // (len(steps) - loop))
        lasso = None
        with self._evaluator.effects.isolate_side_effects(), suppress(EvaluationError):
            lasso = self._build_lasso(initial_state, steps, loop, repetition_count)
        if not (lasso and replay_lasso(self._recorder, check, lasso)):
            return False
        if lasso.closing_state:
            self._recorder.warnings.append(
                f"the loop of the counterexample to {check.name} returns to the same VIEW, but not to the "
                f"same state; the evaluator repeated it {repetition_count:,} times"
            )
        return True

    def _build_lasso(
        self, initial_state: State, steps: Sequence[ViewStep], loop: int, repetition_count: int
    ) -> Lasso | None:
        """Return an exact lasso if a repetition closes, and None if one cannot be completed."""
        path = [initial_state]
        if not self._extend_path(path, steps[:loop]):
            return None
        loop_starts = {path[-1]: loop}
        for _ in range(repetition_count):
            if not self._extend_path(path, steps[loop:]):
                return None
            if path[-1] in loop_starts:
                return Lasso(path[:-1], loop_starts[path[-1]]).remove_redundant_states()
            loop_starts[path[-1]] = len(path) - 1
        prefix, cycle = _remove_stuttering(path[: loop + 1]), _remove_stuttering(path[loop : len(steps) + 1])
        return Lasso(prefix[:-1] + cycle[:-1], len(prefix) - 1, closing_state=cycle[-1])

    def _extend_path(self, path: list[State], steps: Sequence[ViewStep]) -> bool:
        for view, labels in steps:
            state = path[-1]
            successors = self.generate_successors(state, view)
            match = next((other for other in successors if self.label_step(state, other) == labels), None)
            if match is None:
                return False
            path.append(match)
        return True


def _remove_stuttering(path: list[State]) -> list[State]:
    return [state for state, _ in groupby(path)]
