"""Runs several engines concurrently on one model, and returns the first conclusive result."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from smtmc.options import Progress
from smtmc.processes.runner import ProcessGroup, Task
from smtmc.result.result import Outcome, Result

# From lowest to highest.
_VERDICTS_BY_PRIORITY = ("error", "unknown", "bounded", "holds", "violated")


@dataclass(frozen=True)
class PortfolioTask:
    """`task` runs in a fork, so it may close over a loaded model: `partial(run, model, options)`."""

    name: str
    task: Task
    # The start delay, which ends early if no other task is running.
    delay_seconds: float = 0.0
    # With too few cores, each increase of 3 about halves the task's CPU share.
    niceness: int = 0
    thread_count: int = 1


def is_decisive(result: Result) -> bool:
    if result.verdict == "error":
        return result.kind == "evaluation" and result.replayed
    return result.verdict in ("holds", "violated") or result.kind == "vacuous"


def is_complete(keep_going: bool, result: Result) -> bool:
    """Return whether `result` is decisive and, with `keep_going`, has a verdict for each property."""
    if keep_going and result.verdict == "violated" and result.kind not in ("assumption", "assertion"):
        return all(outcome.verdict in ("holds", "violated") for outcome in result.properties)
    return is_decisive(result)


def run_portfolio(
    tasks: Sequence[PortfolioTask], progress: Progress, is_conclusive: Callable[[Result], bool] = is_decisive
) -> Result:
    """Return the first final result that satisfies `is_conclusive`, or else the merged results of `tasks`."""
    start_time = time.monotonic()
    waiting = sorted(tasks, key=lambda task: task.delay_seconds)
    results_by_engine: dict[str, Result] = {}
    with ProcessGroup[str]() as children:
        while waiting or children:
            while waiting and (not children or start_time + waiting[0].delay_seconds <= time.monotonic()):
                task = waiting.pop(0)
                children.start_task(task.name, task.task, task.niceness, task.thread_count)
            wait_seconds = start_time + waiting[0].delay_seconds - time.monotonic() if waiting else 60
            reports = children.wait_for_reports(wait_seconds)
            results_by_engine |= {name: result for name, result, _ in reports}
            has_violation = any(result.verdict == "violated" for result in results_by_engine.values())
            for _, result, is_final in reports:
                # A replayed violation takes precedence over a result that found none.
                is_overruled = has_violation and result.verdict not in ("violated", "error")
                if is_final and not is_overruled and is_conclusive(result):
                    return replace(
                        result, warnings=(*result.warnings, *_format_internal_errors(results_by_engine))
                    )
            if reports:
                progress(merge_results(results_by_engine))
    if all(result.verdict == "error" for result in results_by_engine.values()):
        return max(results_by_engine.values(), key=lambda result: result.kind != "unsupported")
    return merge_results(results_by_engine)


def merge_results(results_by_engine: dict[str, Result]) -> Result:
    """Combine the inconclusive results of several engines, with the strongest verdict for each property."""
    results = list(results_by_engine.values())
    # An invariant and a goal can share a name, so the key also has the occurrence index of the name.
    outcomes: dict[tuple[str, int], Outcome] = {}
    for result in results:
        names = [outcome.name for outcome in result.properties]
        for index, outcome in enumerate(result.properties):
            key = outcome.name, names[:index].count(outcome.name)
            outcomes[key] = max(
                outcomes.get(key, outcome),
                outcome,
                key=lambda candidate: _VERDICTS_BY_PRIORITY.index(candidate.verdict),
            )
    message = "; ".join(f"{name}: {result.message}" for name, result in results_by_engine.items())
    if len(results) > 1 and len({result.message for result in results}) == 1:
        message = results[0].message
    location = next((result.place for result in results if result.place), None)
    violation = next((result for result in results if result.verdict == "violated"), None)
    largest_search = max(results, key=lambda result: result.distinct or 0)
    return replace(
        violation or Result("unknown", message, kind="limit", place=location),
        properties=tuple(outcomes.values()),
        warnings=(
            *dict.fromkeys(text for result in results for text in result.warnings),
            *_format_internal_errors(results_by_engine),
        ),
        distinct=largest_search.distinct,
        generated=largest_search.generated,
        depth=largest_search.depth,
        initial=largest_search.initial,
        queue=largest_search.queue,
        bound=max((result.bound for result in results if result.bound is not None), default=None),
    )


def _format_internal_errors(results_by_engine: dict[str, Result]) -> list[str]:
    """Return a warning for each internal error, which another engine's verdict would otherwise hide."""
    return [
        f"{name} stopped with an internal error: {result.message}"
        for name, result in results_by_engine.items()
        if result.kind == "internal"
    ]
