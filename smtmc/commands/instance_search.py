"""Searches instances of a spec at other constants for a violation."""

import itertools
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from smtmc.commands.tuning import TUNING
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.engines.bfs.bfs import run_bfs
from smtmc.engines.proof.all_sizes.instances import (
    Instance,
    evaluate_at,
    format_instance,
    list_small_instances,
)
from smtmc.engines.proof.all_sizes.question import (
    add_scope,
    describe_missing_assumption,
    list_plausible_assumptions,
)
from smtmc.engines.proof.induction.first_order import list_infinite_choices
from smtmc.engines.simulation.simulation import run_simulation
from smtmc.frontends.tla.parametric import ParametricSpec
from smtmc.model.errors import SmtmcError
from smtmc.model.model import Model
from smtmc.model.phases import log_phase
from smtmc.options import BfsOptions, Progress, ProveOptions, SimulateOptions
from smtmc.processes import runner
from smtmc.result.result import Result
lazy from smtmc.engines.bfs import interpreted

type Search = Callable[[Model, Progress], Result]


def _list_searches(options: ProveOptions) -> list[Search]:
    """Return the searches of each instance, cheapest first."""

    def search_breadth_first(engine: str, max_states: int, model: Model, progress: Progress) -> Result:
        bfs_options = options.convert_to(BfsOptions, engine=engine, max_states=max_states, workers=1)
        return run_bfs(model, bfs_options, progress)

    def simulate(model: Model, progress: Progress) -> Result:
        runs = TUNING.instance_simulation_runs
        return run_simulation(model, options.convert_to(SimulateOptions, runs=runs, workers=1), progress)

    return [
        partial(search_breadth_first, "reference", TUNING.max_instance_reference_states),
        simulate,
        partial(search_breadth_first, "interpreter", TUNING.max_instance_states),
    ]


@log_phase("search at other constants")
def search_instances(
    spec: ParametricSpec,
    options: ProveOptions,
    build_summary: Callable[[int, Sequence[Instance]], Result],
    progress: Progress,
) -> Result:
    """Return a violation, or else `build_summary` of the count of searched instances and those that hold."""
    instances, proved_instances, searched_count = list_small_instances(spec), [], 0
    for round_index, search in enumerate(_list_searches(options)):
        if round_index == 1:
            interpreted.load_kernels()  # Once, for all the forks.
        open_instances = [instance for instance in instances if instance not in proved_instances]
        for index, instance in enumerate(open_instances, 1):
            result = runner.run_task(
                partial(_search_instance, spec, instance, search), TUNING.instance_timeout_seconds
            )
            if result.replayed and (result.verdict == "violated" or result.kind == "evaluation"):
                return _describe_violation(spec, instance, result)
            proved_instances += [instance] * (result.verdict == "holds")
            searched_count = max(searched_count, index)
            progress(build_summary(searched_count, _select_maximal(proved_instances)))
    return build_summary(searched_count, _select_maximal(proved_instances))


def _select_maximal(instances: list[Instance]) -> list[Instance]:
    """Return the last few of `instances`, which are the largest."""
    return instances[-TUNING.max_reported_instances :]


def _search_instance(spec: ParametricSpec, instance: Instance, search: Search, progress: Progress) -> Result:
    model, _ = spec.instantiate(instance, is_bounded=False)
    if not (choices := list_infinite_choices(model)):
        return search(model, progress)
    # Only the configuration's bounds make this model searchable, so a trace must be replayed without them.
    result = search(spec.instantiate(instance)[0], lambda partial_result: None)
    if result.verdict == "violated" and result.trace:
        path = [tuple(step.state.values()) for step in result.trace.steps]
        witnesses = {term: list(TUNING.integer_witnesses) for term in choices}
        for check in model.checks:
            if check.name == result.property:
                recorder = VerdictRecorder(model)
                with suppress(SmtmcError):
                    recorder.confirm_counterexample(path, check, witnesses, may_be_spurious=True)
                if (
                    confirmed := recorder.build_result("unknown", "", engine=result.engine)
                ).verdict == "violated":
                    return confirmed
    return Result("unknown", "the search needs the configuration's bounds", "limit")


def _describe_violation(spec: ParametricSpec, instance: Instance, result: Result) -> Result:
    lines = [result.message, *[f"with {format_instance(spec, instance)}"] * bool(instance)]
    false_assumptions = (
        assumption
        for assumption in list_plausible_assumptions(spec)
        if not evaluate_at(spec, assumption.term, instance)
    )
    lines += map(describe_missing_assumption, itertools.islice(false_assumptions, 1))
    return add_scope(replace(result, message="\n".join(lines)), spec, trace_instance=instance)
