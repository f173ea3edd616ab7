"""Breadth-first search, by the engine that suits the model.

The reference search finishes a small model before a kernel could be loaded. The interpreter is fast on any
model. The native search is faster still if the circuit is small, so it gets a share of a long search's time.
"""

import time
from dataclasses import replace
from functools import partial

from smtmc.counterexamples.replay import collect_effects
from smtmc.engines.bfs.conclusion import conclude_search
from smtmc.engines.bfs.level_search import LevelSearch
from smtmc.engines.bfs.liveness import LivenessChecker
from smtmc.engines.bfs.native_competitor import NativeCompetitor
from smtmc.engines.bfs.reference import ReferenceSearch
from smtmc.engines.bfs.tuning import TUNING
from smtmc.model.errors import UnsupportedError
from smtmc.model.model import Model
from smtmc.model.phases import log_event, log_phase
from smtmc.model.terms import Foreign, is_tabulated, list_foreign_calls
from smtmc.options import BfsOptions, Progress
from smtmc.processes.runner import ProcessGroup, Task
from smtmc.result.result import Result
lazy from smtmc.engines.bfs import circuit_search, interpreted, native
lazy from smtmc.engines.bfs.messages.search import MessageSearch
lazy from smtmc.engines.bfs.partitioned.launch import open_partitioned_search
lazy from smtmc.interpreter.value_table import is_kernel_compiled


def run_bfs(model: Model, options: BfsOptions, progress: Progress) -> Result:
    if options.work_dir or options.cluster:
        return _run_partitioned(model, options, progress)
    if options.engine == "native":
        return _run_native(model, options, progress)
    if options.engine == "interpreter":
        return _run_interpreter(model, options, progress)
    liveness = LivenessChecker(model, options)
    search = ReferenceSearch(model, options, liveness.needs_graph)
    finish_reference = partial(finish_search, search, liveness)
    # A circuit or the interpreter would have to call every action under CPython, on every state.
    is_untranslated = is_tabulated(model.next) and not any(
        call.body for call in list_foreign_calls(model.next)
    )
    effects = search.recorder.evaluator.effects
    assumption_print_count = effects.print_count
    if options.engine == "reference" or is_untranslated or _warm_up(search, liveness, progress):
        return finish_reference(progress)
    if model.prints_all and effects.print_count > assumption_print_count:
        # Another search would repeat that output.
        return finish_reference(progress)
    progress(search.build_result())
    if result := _try_message_search(model, options, progress):
        return result
    can_race = not (model.prints_all or is_kernel_compiled())
    if can_race and (result := _search_while_compiling(finish_reference, progress)):
        return result
    # The assumptions are checked and have printed. They run again if the registers that they set are read.
    reads_registers = model.get_checks("postcondition") or "tlc_get" in collect_effects(model)
    checks = tuple(check for check in model.checks if check.kind != "assumption" or reads_registers)
    try:
        return _run_interpreter(replace(model, checks=checks), options, progress)
    except UnsupportedError as error:
        result = finish_reference(progress)
        warning = f"the reference search ran, as the faster ones cannot: {error}"
        return replace(result, warnings=(*result.warnings, warning))


def finish_search(search: LevelSearch, liveness: LivenessChecker, progress: Progress) -> Result:
    with log_phase(f"{search.engine_name} search"):
        search.finish_search(liveness, progress)
    return conclude_search(search, liveness, search.options, progress, run_bfs)


def _try_message_search(model: Model, options: BfsOptions, progress: Progress) -> Result | None:
    """Return None unless `model` is a message system whose checks read only the shared variables."""
    system = model.message_system
    if not system or options.coverage or model.constraints or model.symmetry:
        return None
    for check in model.checks:
        predicate = check.term.body if isinstance(check.term, Foreign) else None
        if check.kind != "deadlock" and not (
            check.kind in ("invariant", "reach")
            and predicate
            and not predicate.dependencies.reads & ~system.shared_variables
        ):
            return None
    try:
        search = MessageSearch(model, options, system)
        return finish_search(search, LivenessChecker(model, options), progress)
    except UnsupportedError as error:
        log_event(f"the search of messages ends: {error}")
        return None


def _run_native(model: Model, options: BfsOptions, progress: Progress) -> Result:
    liveness = LivenessChecker(model, options)
    with log_phase("native search"):
        refiner = circuit_search.make_depth_limited_refiner(model, options, liveness.predicates)
        search = circuit_search.finish_search(
            native.NativeSearch(model, options, refiner), liveness, progress
        )
    return conclude_search(search, liveness, options, progress, run_bfs)


def _run_partitioned(model: Model, options: BfsOptions, progress: Progress) -> Result:
    liveness = LivenessChecker(model, options)
    with log_phase("partitioned search"), open_partitioned_search(model, options) as search:
        circuit_search.finish_search(search, liveness, progress)
        return conclude_search(search, liveness, options, progress, run_bfs)


@log_phase("reference search, as a warm-up")
def _warm_up(search: ReferenceSearch, liveness: LivenessChecker, progress: Progress) -> bool:
    """Advance `search` while that is cheaper than a kernel, by term evaluations. Return True if it ends."""
    end_time = time.process_time() + TUNING.max_warm_up_cpu_seconds
    term_count = search.term_count
    # Only this search prints, so a small model that prints must stay with it.
    is_silent = "print" not in collect_effects(search.model)
    if term_count > TUNING.max_warm_up_terms and is_silent and not search.recorder.is_finished:
        return False
    max_work = TUNING.max_warm_up_term_evaluations / (1 + len(liveness.predicates) / TUNING.atoms_per_search)
    while not search.expand_states(seconds=0):
        expanded_count = max(search.expanded_count, 1)
        remaining_count = (len(search.states) - expanded_count) / TUNING.queue_fraction
        work = expanded_count * term_count + search.generated_count * TUNING.term_evaluations_per_successor
        projected_work = work * (1 + remaining_count / expanded_count)
        is_large = work >= TUNING.min_warm_up_term_evaluations and projected_work > max_work
        # Each level costs a kernel search a few calls from Python, however few states it has.
        is_narrow = work < search.depth * TUNING.term_evaluations_per_level
        if is_large or time.process_time() > end_time:
            if not is_narrow:
                return False
            if search.advance_search(liveness, progress):
                break
    return True


def _search_while_compiling(reference_task: Task, progress: Progress) -> Result | None:
    """Return the answer of `reference_task`, or None if the interpreter's kernels are compiled first."""

    def compile_kernels(_: Progress) -> Result:
        interpreted.load_kernels()
        return Result("unknown", "the kernels are compiled", "limit")

    with ProcessGroup[str]() as processes:
        processes.start_task("compiler", compile_kernels)
        processes.start_task("reference", reference_task)
        while True:
            for name, result, is_final in processes.wait_for_reports():
                if name == "compiler":
                    return None
                if is_final and result.engine:
                    return result
                progress(result)


def _run_interpreter(model: Model, options: BfsOptions, progress: Progress) -> Result:
    liveness = LivenessChecker(model, options)
    with log_phase("compilation for the interpreter"):
        search = interpreted.InterpretedSearch(model, options, liveness.predicates)
    has_competitor = options.engine == "auto" and not model.prints_all
    with log_phase("interpreter search"), ProcessGroup[None]() as processes:
        competitor = NativeCompetitor(processes, partial(_run_native, model, options), search)
        while not search.advance_search(liveness, progress):
            if has_competitor and (result := competitor.run_if_due(progress)):
                return result
    return conclude_search(search, liveness, options, progress, run_bfs)
