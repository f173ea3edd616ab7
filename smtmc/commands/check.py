"""The `check` command: a portfolio of breadth-first search, BMC and proof."""

from dataclasses import replace
from functools import partial

from smtmc.commands.tuning import TUNING
from smtmc.model.model import Model
from smtmc.options import CheckOptions, Progress, ProveOptions
from smtmc.processes.portfolio import PortfolioTask, is_complete, run_portfolio
from smtmc.processes.resources import get_core_count
from smtmc.result.result import Result
lazy from smtmc.commands import prove
lazy from smtmc.engines.bfs import bfs
lazy from smtmc.engines.bmc import bmc
lazy from smtmc.engines.replay.trace_matching import has_infinite_choice


def run_check(model: Model, options: CheckOptions, progress: Progress) -> Result:
    thread_count = max(1, (options.workers or get_core_count()) - TUNING.solver_core_count)
    options = replace(options, workers=thread_count)

    # The search starts first, and decides a small spec before a solver is imported. Its scheduling weight
    # exceeds that of both solvers, so on two cores it keeps one and they share the other.
    tasks = [
        PortfolioTask("bfs", lambda report: bfs.run_bfs(model, options, report), thread_count=thread_count),
        PortfolioTask(
            "prove",
            lambda report: prove.run_prove(model, options.convert_to(ProveOptions), report),
            TUNING.solver_delay_seconds,
            niceness=4,
        ),
        PortfolioTask(
            "bmc",
            lambda report: bmc.run_bmc(model, replace(options, workers=1), report),
            TUNING.solver_delay_seconds,
            niceness=6,
        ),
    ]
    return run_portfolio(tasks, progress, partial(_is_conclusive, model, options))


def _is_conclusive(model: Model, options: CheckOptions, result: Result) -> bool:
    if result.kind == "usage":
        return True
    is_from_search = result.distinct is not None
    if is_from_search and result.kind == "evaluation":
        # A search fails on a set that it cannot enumerate, but a solver can encode it.
        return not has_infinite_choice(model)
    # A search is `bounded` if it finished under an unverified reduction, or with sampled successors.
    return (is_from_search and result.verdict == "bounded") or is_complete(options.keep_going, result)
