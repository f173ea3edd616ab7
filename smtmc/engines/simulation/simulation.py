"""Seeded random walks: thousands at once on a kernel, or one by one on the evaluator."""

import random
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice, repeat

from smtmc.counterexamples.state_minimization import minimize_counterexample
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.counterexamples.violations import is_check_violated
from smtmc.engines.simulation.tuning import TUNING
from smtmc.engines.simulation.walk_counts import WalkCounts
from smtmc.model.errors import EvaluationError, UnsupportedError
from smtmc.model.model import SAFETY_KINDS, STEP_KINDS, Check, Model
from smtmc.model.phases import log_phase
from smtmc.model.values import State
from smtmc.options import Progress, SimulateOptions
from smtmc.processes.deadline import Deadline
from smtmc.result.result import Result, Trace, Verdict
lazy from smtmc.engines.simulation.interpreted_simulation import InterpretedSimulator
lazy from smtmc.engines.simulation.native_simulation import NativeSimulator
lazy from smtmc.engines.simulation.walk_liveness import WalkLivenessChecker

# Runs parts elsewhere, and yields each with its result, in order. The result is None if it was lost.
type PartMapper = Callable[[Iterator[SimulateOptions]], Iterator[tuple[SimulateOptions, Result | None]]]


def run_simulation(
    model: Model,
    options: SimulateOptions,
    progress: Progress,
    save_walk: Callable[[Trace], None] | None = None,
    map_parts: PartMapper | None = None,
) -> Result:
    """`save_walk` receives each finished walk."""
    recorder = VerdictRecorder(model, options.keep_going, options.seed, options.allow_vacuous)
    # Only the reference engine has the states of each walk as values.
    needs_walks = save_walk or (options.checks_liveness and model.get_checks("liveness"))

    def run_engine(engine: str) -> Result:
        def generate_batches() -> Iterator[WalkCounts]:
            parts = _split_run(replace(options, engine=engine))
            for part, result in map_parts(parts) if map_parts else zip(parts, repeat(None)):
                if (
                    result
                    and result.initial
                    and result.runs == part.runs
                    and _has_no_finding(result, recorder)
                ):
                    recorder.warnings += result.warnings
                    yield WalkCounts(part.runs, result.generated or 0, result.initial[0])
                elif engine == "reference":
                    yield from _run_reference_walks(recorder, part, save_walk)
                else:
                    simulator = NativeSimulator if engine == "native" else InterpretedSimulator
                    yield from simulator(recorder, part).run_walks()
                if recorder.is_finished:
                    return

        return _collect_result(generate_batches(), recorder, engine, options, progress)

    for engine in () if needs_walks else ("interpreter", "native"):
        is_output_lost = engine == "native" and model.prints_all
        if options.engine in ("auto", engine) and not (recorder.is_finished or is_output_lost):
            try:
                return run_engine(engine)
            except UnsupportedError:
                if options.engine == engine:
                    raise
    return run_engine("reference")


def _split_run(options: SimulateOptions) -> Iterator[SimulateOptions]:
    deadline = Deadline.from_timeout(options.max_seconds)
    for index, start in enumerate(range(0, options.runs, TUNING.walks_per_part), options.part_index):
        yield replace(
            options,
            runs=min(TUNING.walks_per_part, options.runs - start),
            max_seconds=options.max_seconds and deadline.seconds_left,
            part_index=index,
        )


def _has_no_finding(result: Result, recorder: VerdictRecorder) -> bool:
    """A part with a violation or a new witness runs again here, and is recorded as in a local run."""
    undecided_names = {check.name for check in recorder.get_undecided_checks(*SAFETY_KINDS)}
    return result.verdict in ("bounded", "unknown") and not any(
        outcome.verdict == "holds" and outcome.name in undecided_names for outcome in result.properties
    )


@log_phase("random walks")
def _collect_result(
    batches: Iterator[WalkCounts],
    recorder: VerdictRecorder,
    engine: str,
    options: SimulateOptions,
    progress: Progress,
) -> Result:
    """Consume `batches`, reporting progress, and return the result."""
    total_walks = total_states = 0
    deadline = Deadline.from_timeout(options.max_seconds)
    initial: tuple[int, int] | None = None
    report_time = time.monotonic()

    def build_result(verdict: Verdict) -> Result:
        message = (
            f"no violation in {total_walks:,} random walks of up to {options.depth} states"
            f" (seed {options.seed})"
        )
        return recorder.build_result(
            verdict, message, engine=engine, runs=total_walks, generated=total_states, initial=initial
        )

    for counts in batches:
        total_walks += counts.walks
        total_states += counts.states
        initial = counts.initial_states, counts.initial_states
        if deadline.is_expired or recorder.evaluator.effects.is_exit_requested:
            break
        if time.monotonic() - report_time > TUNING.progress_seconds:
            progress(build_result("unknown"))
            report_time = time.monotonic()
    if not total_walks:
        recorder.record_empty_init()
    if not options.checks_liveness and (liveness_checks := recorder.get_undecided_checks("liveness")):
        names = ", ".join(sorted({check.name for check in liveness_checks}))
        recorder.limit_verdict(liveness_checks, "unknown", f"walks cannot check the liveness of {names}")
    return build_result("bounded")


def _run_reference_walks(
    recorder: VerdictRecorder, options: SimulateOptions, save_walk: Callable[[Trace], None] | None
) -> Iterator[WalkCounts]:
    """Run walks on the evaluator, each as a batch."""
    evaluator, rng = recorder.evaluator, random.Random(options.walk_seed)
    deadline = Deadline.from_timeout(options.max_seconds)

    def report_counterexample(path: list[State], check: Check | None) -> None:
        recorder.confirm_counterexample(minimize_counterexample(evaluator, path, check), check)

    def expand_path(path: list[State]) -> list[State]:
        """Return the admitted successors of `path`. As in a search, check all of them, not only the one
        taken.
        """
        try:
            evaluator.effects.level = len(path)
            successors = list(
                evaluator.generate_successors(path[-1])
                if path
                else islice(evaluator.generate_initial_states(), TUNING.max_reference_initial_states)
            )
        except EvaluationError:
            report_counterexample(path, None)
            return []
        kinds = [
            kind for kind in SAFETY_KINDS if kind not in ("deadlock", *(["initial"] if path else STEP_KINDS))
        ]
        candidates = [
            ([state], check) for check in recorder.get_undecided_checks(*kinds) for state in successors
        ]
        candidates += [
            ([], check) for check in recorder.get_undecided_checks("deadlock") if path and not successors
        ]
        for suffix, check in candidates if len(path) < options.depth or not successors else ():
            is_undecided = not recorder.is_finished and check in recorder.get_undecided_checks(check.kind)
            if is_undecided and is_check_violated(evaluator, path[-1:] + suffix, check):
                report_counterexample(path + suffix, check)
        admitted = []
        for state in successors:
            try:
                admitted += [state] * evaluator.satisfies_constraints(state, path[-1] if path else None)
            except EvaluationError:
                report_counterexample([*path, state], None)
                return []
        return admitted

    initial_states = [] if recorder.is_finished else expand_path([])
    has_liveness = initial_states and options.checks_liveness and recorder.get_undecided_checks("liveness")
    liveness = WalkLivenessChecker(recorder) if has_liveness else None
    for _ in range(options.runs if initial_states else 0):
        path: list[State] = []
        next_states = initial_states
        while next_states and len(path) < options.depth and not recorder.is_finished:
            path.append(rng.choice(next_states))
            next_states = [] if deadline.is_expired else expand_path(path)
        if save_walk and not recorder.is_finished:
            save_walk(recorder.build_trace(path))
        if liveness and not recorder.is_finished:
            liveness.check_walk(path)
        yield WalkCounts(1, len(path), len(initial_states))
        if recorder.is_finished:
            return
