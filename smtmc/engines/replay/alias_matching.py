"""Matches a dump of TLC whose states are values of the cfg's ALIAS.

As in TLC, a primed variable in the ALIAS reads the next state, or the same state at the end of the trace.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from smtmc.engines.replay.trace_matching import TraceMatcher
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import SmtmcError
from smtmc.model.model import Model
from smtmc.model.order import is_record
from smtmc.model.values import State, Value
from smtmc.result.trace_reader import RecordedTrace


def _evaluate_alias(evaluator: Evaluator, state: State, successor: State, level: int) -> dict[str, Value]:
    """Return the fields of the ALIAS. Where that has no value, TLC records the variables."""
    model = evaluator.model
    with evaluator.effects.isolate_side_effects(), suppress(SmtmcError):
        evaluator.effects.level = level
        if model.alias and is_record(fields := evaluator.evaluate_term(model.alias, state, successor)):
            return dict(fields)
    return {variable.name: state[variable.index] for variable in model.variables}


def list_matcher_types(model: Model, recorded_trace: RecordedTrace) -> list[type[TraceMatcher]]:
    """Return the possible readings of `recorded_trace`, with the most likely one first."""
    if not (model.alias and recorded_trace.is_from_tlc) or recorded_trace.is_log:
        return [TraceMatcher]
    evaluator, recorded_names = Evaluator(model, quiet=True), recorded_trace.states[0].keys()
    has_alias_names = False
    with suppress(SmtmcError):
        if state := next(evaluator.generate_initial_states(), None):
            has_alias_names = _evaluate_alias(evaluator, state, state, 1).keys() == recorded_names
    if not has_alias_names:
        return [TraceMatcher]
    if recorded_names != {variable.name for variable in model.variables}:
        return [AliasMatcher]
    # TLC applies the ALIAS neither to a lasso nor to a violation in an initial state.
    is_aliased = recorded_trace.loop is None and len(recorded_trace.states) > 1
    return [AliasMatcher, TraceMatcher] if is_aliased else [TraceMatcher, AliasMatcher]


class AliasMatcher(TraceMatcher):
    def _compare_variables(self) -> list[str]:
        return []

    def _find_step_mismatches(self, state: State, successor: State, index: int) -> list[tuple[str, Value]]:
        fields = _evaluate_alias(self._evaluator, state, successor, index + 1)
        mismatches = list(self._compare_values(fields.items(), index))
        # A state in which the ALIAS is undefined matches only a recorded state that has the variables.
        recorded_state = self._recorded_trace.states[index]
        return mismatches + [item for item in fields.items() if item[0] not in recorded_state]

    def find_mismatches(self, state: State, index: int) -> Iterator[tuple[str, Value]]:
        """If the ALIAS has primes, compare it on the step from `state` that comes closest."""
        successors: Iterator[State] = iter([state])
        is_last = index == len(self._recorded_trace.states) - 1 and self._recorded_trace.loop is None
        if self._model.alias and self._model.alias.dependencies.primes and not is_last:
            successors = chain(successors, self._generate_successors(state, index + 1))
        yield from min((self._find_step_mismatches(state, other, index) for other in successors), key=len)

    def _generate_successors(self, state: State, level: int) -> Iterator[State]:
        # The replay reports an error when it expands `state`.
        with self._evaluator.effects.isolate_side_effects(), suppress(SmtmcError):
            self._evaluator.effects.level = level
            successors = list(self._evaluator.generate_successors(state, self.choice_witnesses))
            return iter(successors)
        return iter(())

    def find_matching_successors(self, state: State | None, index: int) -> list[State]:
        steps = self._evaluator.generate_labeled_successors(state, self.choice_witnesses)
        successors = dict.fromkeys(step.state for step in steps)
        return [successor for successor in successors if self._matches_step(state, successor, index)]

    def can_stutter(self, state: State, index: int) -> bool:
        return self._matches_step(state, state, index)

    def _matches_step(self, state: State | None, successor: State, index: int) -> bool:
        if state and self._find_step_mismatches(state, successor, index - 1):
            return False
        return not any(self.find_mismatches(successor, index))
