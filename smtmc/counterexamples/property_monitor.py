"""Evaluates the checks on the states and steps of a search, and passes counterexamples to the recorder."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.counterexamples.violations import is_check_applicable, rank_violation
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import EvaluationError, SmtmcError
from smtmc.model.model import STEP_KINDS, Check, CheckKind, ChoiceWitnesses
from smtmc.model.values import FALSE, TRUE, State, Value

NO_PARENT = -1  # The parent index of an initial state.


class CompiledCheck(NamedTuple):
    """A compiled `check`, and its value in a state or a step that is neither a violation nor a witness."""

    check: Check
    evaluate: Callable[..., Value]
    passing_value: Value


class PropertyMonitor:
    """Buffers the first counterexample to each check until `report_counterexamples`.

    `get_path` returns the path to the state with a given index.
    """

    def __init__(
        self,
        recorder: VerdictRecorder,
        get_path: Callable[[int], list[State]],
        choice_witnesses: ChoiceWitnesses | None = None,
        minimize_path: Callable[[Evaluator, list[State], Check | None], list[State]] | None = None,
    ) -> None:
        self._minimize_path = minimize_path
        self.has_failed_expansion = False
        self._recorder = recorder
        self._evaluator = recorder.evaluator
        self._get_path = get_path
        self._choice_witnesses = choice_witnesses
        # The key None is for an error in a constraint or in the generation of successors.
        self._counterexamples: dict[Check | None, list[State]] = {}
        self._expects_initial_states = True
        self._compile_undecided_checks()

    def _compile_undecided_checks(self) -> None:
        def compile_checks(*kinds: CheckKind) -> list[CompiledCheck]:
            return [
                CompiledCheck(
                    check, self._evaluator.compile_term(check.term), FALSE if check.is_goal else TRUE
                )
                for check in self._recorder.get_undecided_checks(*kinds)
                if check not in self._counterexamples
                and (self._expects_initial_states or check.kind != "initial")
            ]

        self.state_checks = compile_checks("initial", "invariant", "reach")
        self.step_checks = compile_checks(*STEP_KINDS)
        self.deadlock_checks = compile_checks("deadlock")

    def satisfies_constraints(self, parent_index: int, state: State | None, successor: State) -> bool:
        try:
            return self._evaluator.satisfies_constraints(successor, state)
        except EvaluationError:
            self._counterexamples.setdefault(None, [*self._get_path(parent_index), successor])
            return False

    def record_failed_expansion(self, index: int) -> None:
        self._counterexamples[None] = self._get_path(index)
        self.has_failed_expansion = True

    def record_error(self, parent_index: int, state: State, error: EvaluationError) -> None:
        """Record an `error` at `state` that a replay would not raise, such as one in the VIEW."""
        self.report_counterexamples()
        if not self._recorder.is_finished:
            self._recorder.record_evaluation_error([*self._get_path(parent_index), state], error)
        self.has_failed_expansion = True

    def check_state(self, parent_index: int, state: State) -> None:
        self._evaluate_checks(self.state_checks, parent_index, state, state, ())

    def check_step(self, parent_index: int, state: State, successor: State) -> None:
        self._evaluate_checks(self.step_checks, parent_index, successor, state, successor)

    def check_deadlock(self, parent_index: int, state: State) -> None:
        self._evaluate_checks(self.deadlock_checks, parent_index, state, state, ())

    def _evaluate_checks(
        self,
        compiled_checks: list[CompiledCheck],
        parent_index: int,
        last_state: State,
        state: State,
        primed: State,
    ) -> None:
        for check, evaluate, passing_value in compiled_checks:
            try:
                if evaluate(state, primed) is passing_value:
                    continue
            except EvaluationError:
                pass  # The replay raises the error again, unless it does not evaluate the goal there.
            except (SmtmcError, RecursionError) as error:
                self._evaluator.raise_located_error(error, check.term)
            if not (check.is_goal and self._is_rejected([state, last_state], check)):
                self._counterexamples[check] = [*self._get_path(parent_index), last_state]
                self._compile_undecided_checks()

    def _is_rejected(self, path: list[State], goal: Check) -> bool:
        """Return whether the constraints reject the end of `path` as a witness of `goal`, or fail on it."""
        with self._evaluator.effects.isolate_side_effects(), suppress(EvaluationError):
            self._evaluator.effects.level += goal.is_on_step
            return not is_check_applicable(self._evaluator, path, goal)
        return True

    def report_counterexamples(self, initial: bool = True) -> None:
        """Report the shortest first, then in the order of the checks, with errors just before deadlock.

        Pass `initial=False` once no more initial states will follow.
        """
        if not self._counterexamples and self._expects_initial_states <= initial:
            return
        counterexamples, self._counterexamples, model = self._counterexamples, {}, self._evaluator.model
        for check in sorted(
            counterexamples, key=lambda check: (len(counterexamples[check]), rank_violation(model, check))
        ):
            if not self._recorder.is_finished:
                path = counterexamples[check]
                path = self._minimize_path(self._evaluator, path, check) if self._minimize_path else path
                self._recorder.confirm_counterexample(path, check, self._choice_witnesses)
        self._expects_initial_states &= initial
        self._compile_undecided_checks()
