"""Turns a finished breadth-first search into a verdict that claims no more than the search has shown.

A search under an unverified SYMMETRY or VIEW may skip reachable states, so a second search runs without it.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import redirect_stderr
from dataclasses import replace

from smtmc.counterexamples.log_rejection import describe_unmatched_entry, find_log_access
from smtmc.counterexamples.replay import collect_effects
from smtmc.engines.bfs.liveness import ExplicitSearch, LivenessChecker
from smtmc.engines.bfs.tuning import TUNING
from smtmc.model.errors import InternalError, LimitError, UnsupportedError
from smtmc.model.model import SAFETY_KINDS, Check, Model
from smtmc.model.operators import RANDOM_OPERATORS
from smtmc.model.phases import log_phase
from smtmc.model.terms import walk_terms
from smtmc.model.values import State
from smtmc.options import BfsOptions, Engine, Progress
from smtmc.result.result import Result, Verdict, make_error_result
lazy from smtmc.reductions.verification import verify_reductions


def conclude_search(
    search: ExplicitSearch,
    liveness: LivenessChecker,
    options: BfsOptions,
    progress: Progress,
    engine: Engine[BfsOptions],
) -> Result:
    """Return the result of the finished `search`, with its counts. `engine` runs any second search."""
    if search.is_complete and not search.recorder.is_finished:
        _Conclusion(search, options, progress, engine).record_verdicts(liveness)
    elif not search.recorder.is_finished:
        liveness.decide_liveness(search)
    return _explain_log_rejection(search, search.build_result())


def _explain_log_rejection(search: ExplicitSearch, result: Result) -> Result:
    """If `result` can mean that the spec rejects a log, name the first entry that no step matches."""
    evaluator = search.recorder.evaluator
    is_deadlock = result.kind == "deadlock"
    is_rejection = is_deadlock or (search.is_complete and result.kind in ("postcondition", "liveness"))
    if not (is_rejection and (access := find_log_access(evaluator.model.next))):
        return result
    states: Iterable[State] = map(search.get_state, range(result.distinct or 0))
    if is_deadlock and result.trace:
        states = [tuple(result.trace.steps[-1].state.values())]
    description = describe_unmatched_entry(evaluator, access, states)
    return replace(result, message=f"{result.message}\n{description}") if description else result


class _Conclusion:
    """Records in the recorder of a complete search everything that limits or contradicts its pass."""

    def __init__(
        self, search: ExplicitSearch, options: BfsOptions, progress: Progress, engine: Engine[BfsOptions]
    ) -> None:
        self._search, self._options, self._progress, self._engine = search, options, progress, engine
        self._recorder = recorder = search.recorder
        self._interim_result = search.build_result(is_final=False)
        self._model = replace(
            recorder.evaluator.model, checks=tuple(recorder.get_undecided_checks(*SAFETY_KINDS, "liveness"))
        )
        self._failures = verify_reductions(self._model) if self._model.symmetry or self._model.view else {}
        self._is_sampled = bool(collect_effects(self._model) & RANDOM_OPERATORS)

    def record_verdicts(self, liveness: LivenessChecker) -> None:
        recorder, model = self._recorder, self._model
        if not self._interim_result.distinct:
            return recorder.record_empty_init()
        if self._is_sampled:
            reason = f"the spec makes random choices, so the search is a sample (seed {self._options.seed})"
            recorder.limit_verdict(model.checks, "bounded", reason)
        if model.symmetry and recorder.get_undecided_checks("liveness"):
            return self._decide_without_symmetry()
        if recorder.get_undecided_checks("liveness"):
            self._report_progress("liveness is not decided yet")
        unknown_reason = liveness.decide_liveness(self._search)
        if recorder.is_finished:
            return
        if liveness.view_failure and recorder.get_undecided_checks("liveness"):
            self._failures.setdefault("VIEW", liveness.view_failure)
        if self._failures or liveness.has_spurious_cycle:
            checks = recorder.get_undecided_checks(*SAFETY_KINDS if self._failures else (), "liveness")
            if self._search_unreduced(checks, liveness.has_spurious_cycle):
                return
        if unknown_reason:
            recorder.limit_verdict(recorder.get_undecided_checks("liveness"), "unknown", unknown_reason)
        liveness.report_vacuity(recorder)

    def _decide_without_symmetry(self) -> None:
        """A cycle of orbits says nothing about fairness, so liveness needs a complete second search."""
        recorder = self._recorder
        if self._failures and (checks := recorder.get_undecided_checks(*SAFETY_KINDS)):
            self._search_unreduced(checks, has_spurious_cycle=False)
        if not recorder.is_finished:
            model = replace(self._model, symmetry=None, checks=tuple(self._model.get_checks("liveness")))
            reason = "with SYMMETRY, liveness needs a second search, without it"
            self._run_second_search(model, self._options, reason, "unknown")

    def _search_unreduced(self, checks: Sequence[Check], has_spurious_cycle: bool) -> bool:
        """Run a limited search for `checks` without the unverified reductions. Return True if complete."""
        model, failures, options = self._model, self._failures, self._limit_work()
        if has_spurious_cycle:
            options = replace(options, max_states=self._options.max_states or options.max_states)
        unreduced = replace(
            model,
            checks=tuple(checks),
            symmetry=None if "SYMMETRY" in failures else model.symmetry,
            view=None if "VIEW" in failures or has_spurious_cycle else model.view,
        )
        causes = [f"the {keyword} is not verified: {cause}" for keyword, cause in failures.items()]
        reason = "; ".join([*causes, f"a second search ran without the {' and '.join(failures) or 'VIEW'}"])
        return self._run_second_search(unreduced, options, reason, "bounded")

    def _limit_work(self) -> BfsOptions:
        """Return options whose limits depend only on the model and on the first search's counts."""
        model, first, options = self._model, self._interim_result, self._options
        distinct, generated = first.distinct or 1, first.generated or 1
        term_count = sum(1 for _ in walk_terms(model.next, *(check.term for check in model.checks)))
        affordable_states = TUNING.small_model_term_evaluations // (
            term_count + TUNING.term_evaluations_per_successor * generated // distinct
        )
        small_limit = min(
            max(affordable_states, TUNING.small_model_states.start), TUNING.small_model_states.stop
        )
        state_limit = max(small_limit, distinct // TUNING.large_search_divisor)
        depth_limit = max(TUNING.small_model_depth, 2 * (first.depth or 0))
        return replace(
            options,
            engine="auto" if options.engine == "native" else options.engine,
            max_states=min(state_limit, options.max_states or state_limit),
            max_depth=min(depth_limit, options.max_depth or depth_limit),
        )

    def _run_second_search(
        self, model: Model, options: BfsOptions, reason: str, incomplete_verdict: Verdict
    ) -> bool:
        """Return True if the search is complete. If not, its checks get `incomplete_verdict`."""
        recorder = self._recorder
        self._report_progress(reason)
        # The assumptions may set registers, and all that the spec prints has been printed once.
        assumptions = recorder.evaluator.model.get_checks("assumption")
        try:
            with open(os.devnull, "w") as sink, redirect_stderr(sink), log_phase("second search"):
                result = self._engine(
                    replace(model, checks=(*assumptions, *model.checks)),
                    replace(options, coverage=False),
                    lambda interim: self._report_progress(f"{reason}: {interim.message}"),
                )
        except (LimitError, UnsupportedError) as error:
            result = make_error_result(error)
        # No engine has answered if the search, or a portfolio task of it, ended in an exception.
        if result.engine is None:
            if result.kind not in ("limit", "unsupported"):
                raise InternalError(f"the second search failed: {result.message}", result.place)
            recorder.limit_verdict(model.checks, incomplete_verdict, f"{reason}: {result.message}")
            return False
        verdicts = recorder.merge_result(model.checks, result)
        if result.trace and self._failures and result.kind != "liveness":
            keywords = " and ".join(self._failures)
            recorder.warnings.append(f"the {keywords} hides this trace, so TLC may not find it")
        undecided = [check for check, verdict in verdicts.items() if verdict in ("unknown", "bounded")]
        if result.kind == "vacuous":
            recorder.limit_verdict(undecided, "unknown", result.message, "vacuous")
        elif undecided or result.verdict in ("unknown", "bounded"):
            verdict: Verdict = "bounded" if result.verdict == "bounded" else incomplete_verdict
            recorder.limit_verdict(undecided, verdict, f"{reason}: {result.message}")
            return False
        return True

    def _report_progress(self, reason: str) -> None:
        """Report the result that stands if the run is stopped now."""
        interim, checks = self._interim_result, self._model.checks
        proved = {check.name for check in checks if not (self._failures or self._is_sampled)}
        proved -= {check.name for check in checks if check.is_goal or check.kind == "liveness"}
        outcomes = [
            replace(outcome, verdict="holds") if outcome.name in proved else outcome
            for outcome in interim.properties
        ]
        message = interim.message if interim.verdict == "violated" else f"{interim.message}; {reason}"
        self._progress(replace(interim, message=message, properties=tuple(outcomes)))
