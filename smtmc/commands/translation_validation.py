"""Withdraws a pass that depends on a translation which differs from CPython."""

from dataclasses import replace
from functools import cache

from smtmc.commands.tuning import TUNING
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.counterexamples.violations import is_check_violated
from smtmc.model.errors import SmtmcError, TypeAssumptionError, UnsupportedError
from smtmc.model.model import Model
from smtmc.options import Engine, Options, Progress, SimulateOptions
from smtmc.result.result import Outcome, Result, make_error_result
lazy from smtmc.frontends.python.differential import DifferentialTest, has_translation
lazy from smtmc.frontends.python.foreign_terms import assumes_types

# These engines call the original Python functions.
_CPYTHON_ENGINES = ("reference", "replay")


def run_validated[T: Options](engine: Engine[T], model: Model, options: T, progress: Progress) -> Result:
    """Run `engine`, and test the translation before any pass is reported."""
    validator = _Validator(model, options)
    try:
        # The passes of single properties in an intermediate report are final after a timeout.
        result = engine(
            model,
            options,
            lambda report: progress(validator.validate_result(report, TUNING.base_validation_work_units)),
        )
    except UnsupportedError as error:
        result = make_error_result(error)
    if _depends_on_translation(result):
        progress(_withdraw_passes(result))
    work_limit = (
        TUNING.base_validation_work_units + (result.generated or 0) // TUNING.generated_states_per_work_unit
    )
    try:
        return validator.validate_result(result, work_limit)
    except TypeAssumptionError as error:
        return make_error_result(error)


def find_failed_assumption(model: Model, result: Result) -> SmtmcError | None:
    """Return why `model` must be checked again without a translation, given an unsupported `result`.

    An engine may report a failed assumption about a type as a state in which its encoding is undefined.
    """
    terms = model.next, *model.constraints, *model.predicates.values(), *(c.term for c in model.checks)
    if assumes_types(*terms):
        return SmtmcError("a value of a type that the translation did not expect", result.place)
    return None


class _Validator:
    def __init__(self, model: Model, options: Options) -> None:
        self._model, self._options = model, options
        self._find_refutation = cache(self._run_sample)

    def validate_result(self, result: Result, work_limit: int) -> Result:
        """Return `result`, or what replaces it if the translation differs from CPython."""
        if not _depends_on_translation(result):
            return result
        max_depth = result.bound if result.engine == "bmc" else None
        if isinstance(self._options, SimulateOptions):
            max_depth = self._options.depth - 1
        refutation = self._find_refutation(work_limit, max_depth)
        if refutation is None:
            return result
        violations = {outcome.name: outcome for outcome in refutation.properties if outcome.trace}
        remaining = _withdraw_passes(result)
        base = remaining if remaining.verdict == "violated" else replace(refutation, engine="reference")
        return replace(
            base,
            properties=tuple(
                outcome if outcome.trace else violations.get(outcome.name, outcome)
                for outcome in remaining.properties or refutation.properties
            ),
            warnings=tuple(
                text for text in dict.fromkeys(result.warnings + refutation.warnings) if text != base.message
            ),
        )

    def _run_sample(self, work_limit: int, max_depth: int | None) -> Result | None:
        """Return None without a difference; otherwise a replayed violation, or else an internal error."""
        if not has_translation(self._model):
            return None
        test = DifferentialTest(self._model, self._options.seed, work_limit, max_depth)
        test.compare_samples()
        if test.difference is None:
            return None
        violation = self._find_violation(test)
        result = violation if violation.replayed else make_error_result(test.difference)
        return replace(result, warnings=(test.difference.message,))

    def _find_violation(self, test: DifferentialTest) -> Result:
        recorder = VerdictRecorder(self._model, self._options.keep_going)
        for node in sorted(test.nodes, key=lambda node: node.depth):
            if node.state is None:
                path, choice_witnesses = test.build_path(node)
                recorder.confirm_counterexample(path, None, choice_witnesses, may_be_spurious=True)
            else:
                step = [node.parent.state, node.state] if node.parent and node.parent.state else [node.state]
                checks = recorder.get_undecided_checks("invariant") + recorder.get_undecided_checks(
                    "step"
                ) * (len(step) - 1)
                for check in checks + recorder.get_undecided_checks("deadlock") * node.is_terminal:
                    if not recorder.is_finished and is_check_violated(test.evaluator, step, check):
                        path, choice_witnesses = test.build_path(node)
                        recorder.confirm_counterexample(path, check, choice_witnesses, may_be_spurious=True)
            if recorder.is_finished:
                break
        return recorder.build_result("unknown", "")


def _depends_on_translation(result: Result) -> bool:
    """Return whether `result` has a pass that CPython did not compute, or a refusal by the encoder."""
    if result.engine in _CPYTHON_ENGINES:
        return False
    # The encoder refuses the model when it detects a difference itself, but cannot name the function.
    return result.kind == "unsupported" or _is_pass(result) or any(map(_is_pass, result.properties))


def _withdraw_passes(result: Result) -> Result:
    """Return `result` with `unknown` in place of each pass."""
    outcomes = tuple(
        Outcome(outcome.name, "unknown") if _is_pass(outcome) else outcome for outcome in result.properties
    )
    if _is_pass(result):
        message = "the translation has not been compared with CPython yet"
        result = Result("unknown", message, "limit", warnings=result.warnings, engine=result.engine)
    return replace(result, properties=outcomes, induction=None)


def _is_pass(outcome: Result | Outcome) -> bool:
    """Return whether `outcome` claims that no state is of some kind, so that no trace confirms it."""
    return outcome.kind == "unreachable" or (outcome.verdict in ("holds", "bounded") and not outcome.trace)
