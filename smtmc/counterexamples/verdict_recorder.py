"""Records the verdicts of a run. Every violation and evaluation error is replayed before it is reported."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from smtmc.counterexamples.failure_localization import locate_false_conjunct
from smtmc.counterexamples.replay import Replay, find_violation_before_error, make_replay_error
from smtmc.counterexamples.violations import get_check_states, is_check_applicable
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import AssertionFailedError, EvaluationError, SourceLocation, UnsupportedError
from smtmc.model.model import Check, CheckKind, ChoiceWitnesses, Model
from smtmc.model.phases import log_phase
from smtmc.model.values import State
from smtmc.result.result import Outcome, Result, Trace, Verdict
from smtmc.result.text import format_count

NO_INITIAL_STATE = "the model has no initial state"
# The verdicts on an undecided check, from the weakest to the strongest.
_PASS_VERDICTS: tuple[Verdict, ...] = ("unknown", "bounded", "holds")

# For each kind of check, the kind of its violation and the sentence that reports it.
_VIOLATIONS: dict[CheckKind, tuple[str, str]] = {
    "assumption": ("assumption", "assumption {} is false"),
    "initial": ("action-property", "property {} is violated by an initial state"),
    "invariant": ("invariant", "invariant {} is violated"),
    "step": ("action-property", "property {} is violated by the last step"),
    "deadlock": ("deadlock", "deadlock: the last state has no successor"),
    "reach": ("unreachable", "no reachable state satisfies {}"),
    "reach-step": ("unreachable", "no reachable step satisfies {}"),
    "liveness": ("liveness", "property {} is violated"),
    "postcondition": ("postcondition", "postcondition {} is false"),
}


def _get_property_key(check: Check) -> tuple[str, bool]:
    """Return the key that the checks of one property share. They are decided together."""
    return check.name, check.is_goal


def _find_weakest(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=_PASS_VERDICTS.index)


class _VerdictLimit(NamedTuple):
    """A reason why `checks`, and the run as a whole, can get no stronger verdict than `verdict`."""

    checks: Sequence[Check]
    verdict: Verdict
    reason: str
    kind: str


class VerdictRecorder:
    def __init__(
        self, model: Model, keep_going: bool = False, seed: int = 0, allow_vacuous: bool = False
    ) -> None:
        self.evaluator = Evaluator(model, seed=seed)
        self.warnings: list[str] = []
        self._evaluators = [self.evaluator]
        self._model = model
        self._keep_going = keep_going
        self._allow_vacuous = allow_vacuous
        self._verdict_limits: list[_VerdictLimit] = []
        self._requested_checks = [check for check in model.checks if check.kind != "assumption"]
        self._outcomes: dict[tuple[str, bool], Outcome] = {}
        self._first_failure: Result | None = None
        self._is_halted = False
        for check in model.get_checks("assumption"):
            if not self._is_halted:
                self._check_constant_formula(check)
                self._is_halted = self._first_failure is not None

    def get_undecided_checks(self, *kinds: CheckKind) -> list[Check]:
        """Return the checks of `kinds` that are not yet violated or, for goals, witnessed."""
        return [
            check
            for check in self._model.get_checks(*kinds)
            if _get_property_key(check) not in self._outcomes
        ]

    @property
    def is_finished(self) -> bool:
        """Whether the run can stop. Witnesses alone do not suffice: an assertion or evaluation may fail."""
        return self._is_halted or bool(
            self._first_failure
            and all(_get_property_key(check) in self._outcomes for check in self._requested_checks)
        )

    def include_warnings(self, evaluator: Evaluator) -> None:
        """Add to the result the warnings of another `evaluator`, which must see only reachable states."""
        self._evaluators.append(evaluator)

    def limit_verdict(
        self, checks: Sequence[Check], verdict: Verdict, reason: str, kind: str = "limit"
    ) -> None:
        """Weaken a pass of `checks`, and of the run, to `verdict`. `kind` applies if that is "unknown"."""
        self._verdict_limits.append(_VerdictLimit(checks, verdict, reason, kind))

    def record_vacuity(self, checks: Sequence[Check], cause: str) -> None:
        """Record that `checks` would pass only because of `cause`."""
        if self._allow_vacuous:
            self.warnings.append(f"the pass is vacuous: {cause}")
        else:
            reason = f"the check is vacuous: {cause} (--allow-vacuous accepts that)"
            self.limit_verdict(checks, "unknown", reason, "vacuous")

    def record_empty_init(self) -> None:
        """Record that no initial state is within the constraints."""
        if self._model.variables:
            self.record_vacuity(
                self._requested_checks,
                NO_INITIAL_STATE + " within its CONSTRAINT" * bool(self._model.constraints),
            )

    def merge_result(self, checks: Sequence[Check], result: Result) -> dict[Check, Verdict]:
        """Adopt the replayed traces in the `result` of another run on `checks`, and return its verdicts."""
        outcomes = dict(zip(dict.fromkeys(map(_get_property_key, checks)), result.properties, strict=True))
        self._outcomes |= {
            property_key: outcome for property_key, outcome in outcomes.items() if outcome.trace
        }
        self.warnings += result.warnings
        is_error = result.kind in ("evaluation", "assertion")
        if result.trace or is_error:
            self._first_failure = self._first_failure or result
            self._is_halted |= is_error or not self._keep_going
        return {check: outcomes[_get_property_key(check)].verdict for check in checks}

    def confirm_counterexample(
        self,
        path: Sequence[State],
        check: Check | None,
        choice_witnesses: ChoiceWitnesses | None = None,
        may_be_spurious: bool = False,
        *,
        is_deadlock_proved: bool = False,
    ) -> bool:
        """Replay `path`, and record its violation or witness of `check`, or its first evaluation error.

        If `check` is None, the expected error is in the constraints at the last state or in its expansion.
        If there is nothing to record, return False given `may_be_spurious`, and raise otherwise.
        `is_deadlock_proved` means that a solver has ruled out every choice from an infinite set.
        """
        is_confirmed = self._replay_path(
            path,
            choice_witnesses,
            lambda replay: (
                self._confirm_check(replay, check, is_deadlock_proved)
                if check
                else self._confirm_error(replay, choice_witnesses)
            ),
        )
        if not (is_confirmed or may_be_spurious):
            expected = f"counterexample to {check.name}" if check else "evaluation error"
            raise make_replay_error(self._model, f"the evaluator finds no {expected} at state {len(path)}")
        return is_confirmed

    def _confirm_check(self, replay: Replay, check: Check, is_deadlock_proved: bool) -> bool:
        """Record a violation or a witness of `check` at the end of `replay`, and return whether it did."""
        evaluator, path = self.evaluator, replay.states
        if check.kind == "deadlock" and (
            not replay.is_admitted() or replay.has_successor(is_deadlock_proved)
        ):
            return False
        if not is_check_applicable(evaluator, path, check):
            return False
        state, successor = get_check_states(path, check)
        evaluator.effects.level -= check.is_on_step
        if evaluator.evaluate_predicate(check.term, state, successor) != check.is_goal:
            return False
        trace = replay.build_trace(self.warnings)
        if check.is_goal:
            message = f"{check.name} is reached after {format_count(len(path) - 1, 'step')}"
            self._outcomes.setdefault(
                _get_property_key(check), Outcome(check.name, "holds", None, message, trace)
            )
        else:
            self._record_false_formula(check, trace, state, successor)
        return True

    def _confirm_error(self, replay: Replay, choice_witnesses: ChoiceWitnesses | None) -> bool:
        """Expand the last state of `replay`. Raise its error, unless an earlier successor ends the run."""
        if not replay.states or replay.is_admitted():
            try:
                replay.expand_last_state()
            except EvaluationError:
                checks = self.get_undecided_checks("initial", "invariant", "step")
                earlier_violation = find_violation_before_error(
                    self.evaluator, replay.states, checks, choice_witnesses
                )
                if (
                    earlier_violation
                    and self.confirm_counterexample(*earlier_violation, choice_witnesses, True)
                    and self._is_halted
                ):
                    return True
                raise
        return False

    def record_evaluation_error(
        self, path: Sequence[State], error: EvaluationError, choice_witnesses: ChoiceWitnesses | None = None
    ) -> None:
        """Replay `path`, and record the `error` that the evaluator raised at its end."""

        def raise_error(_: Replay) -> bool:
            raise error

        self._replay_path(path, choice_witnesses, raise_error)

    @log_phase("replay")
    def _replay_path(
        self,
        path: Sequence[State],
        choice_witnesses: ChoiceWitnesses | None,
        confirm: Callable[[Replay], bool],
    ) -> bool:
        """Replay `path` and return `confirm(replay)`. If either raises an evaluation error, record it."""
        replay = Replay(self.evaluator, choice_witnesses)
        with self.evaluator.effects.isolate_side_effects():
            self.evaluator.effects.level = 0
            try:
                replay.follow_path(path)
                return confirm(replay)
            except EvaluationError as error:
                self._record_error(error, replay)
                return True

    def _record_error(self, error: EvaluationError, replay: Replay) -> None:
        trace = replay.build_trace(self.warnings) if replay.states else None
        failure = Result("error", error.message, "evaluation", None, error.location, trace, trace is not None)
        if isinstance(error, AssertionFailedError):
            failure = replace(failure, message=f"assertion failed: {error.message}")
            if replay.is_in_next:
                failure = replace(failure, verdict="violated", kind="assertion")
        if self._first_failure:
            self.warnings.append(
                f"the check was cut short: {EvaluationError(failure.message, error.location)}"
            )
        self._first_failure = self._first_failure or failure
        self._is_halted = True

    def _check_constant_formula(self, check: Check) -> None:
        try:
            if not self.evaluator.evaluate_predicate(check.term):
                with self.evaluator.effects.isolate_side_effects():
                    self._record_false_formula(check, None, None, None)
        except EvaluationError as error:
            message = f"{check.kind} {check.name} cannot be evaluated: {error.message}"
            self._record_violation(check, None, message, error.location)

    def _record_false_formula(
        self, check: Check, trace: Trace | None, state: State | None, successor: State | None
    ) -> None:
        message, location = _VIOLATIONS[check.kind][1].format(check.name), None
        if check.kind != "deadlock":
            failure = locate_false_conjunct(self.evaluator, check.term, state, successor)
            message, location = message + failure.describe_failure(check.name), failure.location
        self._record_violation(check, trace, message, location)

    def record_lasso(self, check: Check, trace: Trace, message: str) -> None:
        """Record the violation of `check` by a `trace` that `replay_lasso` has confirmed."""
        self._record_violation(check, trace, message, check.term.location)

    def _record_violation(
        self, check: Check, trace: Trace | None, message: str, location: SourceLocation | None
    ) -> None:
        kind = "postcondition" if check.is_postcondition else _VIOLATIONS[check.kind][0]
        name = None if check.kind == "deadlock" else check.name
        self._outcomes.setdefault(
            _get_property_key(check), Outcome(check.name, "violated", kind, message, trace)
        )
        self._first_failure = self._first_failure or Result(
            "violated", message, kind, name, location, trace, trace is not None
        )
        self._is_halted |= not self._keep_going

    @log_phase("replay")
    def build_trace(
        self,
        path: Sequence[State],
        choice_witnesses: ChoiceWitnesses | None = None,
        loop: int | None = None,
        closing_state: State | None = None,
    ) -> Trace:
        """Replay and label `path`, which may stutter. With `loop`, replay the closing step too."""
        replay = Replay(self.evaluator, choice_witnesses)
        with self.evaluator.effects.isolate_side_effects():
            replay.follow_path(
                path if loop is None else [*path, closing_state or path[loop]], allow_stuttering=True
            )
            if loop is not None and not replay.is_admitted():
                raise make_replay_error(self._model, "a constraint rejects the step that closes the loop")
            return replay.build_trace(self.warnings, loop)

    def build_result(self, verdict: Verdict, message: str, **statistics: Any) -> Result:
        """Return the first violation or error, or else the engine's `verdict` on the undecided checks."""
        undecided_verdict: Verdict = "unknown" if self._is_halted else verdict
        if undecided_verdict != "unknown":
            self._decide_final_checks(verdict, statistics)
        limits = self._verdict_limits if undecided_verdict != "unknown" else []
        outcomes = {
            key: self._outcomes.get(key) or Outcome(check.name, self._get_verdict(check, undecided_verdict))
            for check in self._model.checks
            if (key := _get_property_key(check)) in self._outcomes or check.kind != "assumption"
        }
        verdict = _find_weakest([verdict, *(limit.verdict for limit in limits)])
        kinds = {limit.kind for limit in limits if limit.verdict == "unknown"}
        kind = None if verdict != "unknown" else "vacuous" if "vacuous" in kinds else "limit"
        if reasons := "; ".join(dict.fromkeys(limit.reason for limit in limits)):
            # A vacuous pass must not keep the engine's message, which claims a proof.
            message = reasons if kind == "vacuous" else f"{message}, but {reasons}"
        result = self._first_failure or Result(verdict, message, kind)
        evaluation_warnings = [text for evaluator in self._evaluators for text in evaluator.effects.warnings]
        warnings = tuple(dict.fromkeys([*self._model.warnings, *evaluation_warnings, *self.warnings]))
        return replace(result, properties=tuple(outcomes.values()), warnings=warnings, **statistics)

    def _get_verdict(self, check: Check, engine_verdict: Verdict) -> Verdict:
        """Return the verdict on the undecided property that `check` is a part of."""
        property_key = _get_property_key(check)
        limited_verdicts = [
            limit.verdict
            for limit in self._verdict_limits
            if property_key in map(_get_property_key, limit.checks)
        ]
        return _find_weakest([engine_verdict, *limited_verdicts])

    def _decide_final_checks(self, verdict: Verdict, statistics: dict[str, Any]) -> None:
        """Decide the goals and the postconditions, which require the end of the run."""
        for check in self.get_undecided_checks("reach", "reach-step"):
            if self._get_verdict(check, verdict) == "holds":
                message = _VIOLATIONS[check.kind][1].format(check.name)
                self._record_violation(check, None, message, check.term.location)
            else:
                self.limit_verdict([check], "unknown", f"no witness of {check.name} was found")
        is_complete_search = verdict == "holds" and statistics.get("distinct") is not None
        if is_complete_search:
            effects = self.evaluator.effects
            counts = {key: statistics.get(key) or 0 for key in ("distinct", "generated")}
            effects.get_statistics = (
                effects.get_statistics() | counts | {"diameter": statistics.get("depth") or 0, "queue": 0}
            ).copy
        self.evaluator.effects.level = 0
        for check in self.get_undecided_checks("postcondition"):
            if not is_complete_search and "tlc_get" in check.term.dependencies.effects:
                self.limit_verdict([check], "unknown", f"postcondition {check.name} needs a complete search")
                continue
            try:
                self._check_constant_formula(check)
                self._outcomes.setdefault(_get_property_key(check), Outcome(check.name, "holds"))
            except UnsupportedError as error:
                self.limit_verdict(
                    [check], "unknown", f"postcondition {check.name} cannot be checked: {error}"
                )
