"""Runs the cases of a suite concurrently, and summarizes their outcomes."""

import re
import time
import zlib
from collections import Counter
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from smtmc.commands.outputs import add_write_errors, render_trace
from smtmc.commands.rendering import RenderTask, render_all
from smtmc.commands.settings import convert_option, convert_settings
from smtmc.commands.table import SUITE_OPTION_NAMES
from smtmc.commands.tuning import TUNING
from smtmc.model.errors import SmtmcError, UsageError
from smtmc.options import Progress
from smtmc.processes import files
from smtmc.processes.deadline import Deadline
from smtmc.processes.resources import get_core_count
from smtmc.processes.runner import ProcessGroup
from smtmc.result.result import Outcome, Result, make_error_result
from smtmc.result.text import format_count
from smtmc.suites.cases import SuiteCase, read_suite
from smtmc.suites.junit import format_junit_xml
lazy from smtmc.suites.cluster import run_on_cluster

# Yields the new results by case index, several times a second.
type Batches = Generator[dict[int, Result]]


def run_suite(file: str | Path, settings: Mapping[str, Any]) -> Result:
    start_time = time.monotonic()
    try:
        path: Path = convert_option("file", Path, file)
        settings = convert_settings("suite", SUITE_OPTION_NAMES, settings)
        deadline = Deadline.from_timeout(settings.get("timeout"), "the suite ")
        junit_path, trace_directory = settings.get("junit"), settings.get("counterexamples")
        cases = read_suite(path)
        if trace_directory:
            trace_directory.mkdir(parents=True, exist_ok=True)
        if junit_path:
            files.check_writable(junit_path, [path])
        if address := settings.get("cluster"):
            batches = run_on_cluster(cases, address, deadline)
        else:
            batches = _run_locally(cases, settings.get("workers"), deadline)
        results = _collect_results(cases, batches, deadline, settings.get("progress"))
    except SmtmcError as error:
        return make_error_result(error)
    except OSError as error:
        return make_error_result(UsageError(str(error)))
    pairs = list(zip(cases, results, strict=True))
    outcomes = [case.compare_result(result) for case, result in pairs]
    warnings = [f"{case.name}: {text}" for case, result in pairs for text in result.warnings]
    tasks = {}
    if junit_path:
        tasks[junit_path] = RenderTask(
            lambda *results: {"": format_junit_xml(path.name, outcomes, results)}, results
        )
    if trace_directory:
        for case, result in pairs:
            trace_path = trace_directory / _get_trace_file_name(case)
            tasks[trace_path] = RenderTask(partial(render_trace, trace_path, case.spec), [result])
    write_errors = []
    try:
        warnings += _write_files(tasks, deadline)
    except (UsageError, OSError) as error:
        write_errors.append(str(error))
    summary = replace(
        _summarize_outcomes(outcomes), warnings=tuple(warnings), seconds=time.monotonic() - start_time
    )
    return add_write_errors(summary, write_errors)


def _run_locally(cases: Sequence[SuiteCase], worker_limit: int | None, deadline: Deadline) -> Batches:
    """Run `cases` in child processes. Without `worker_limit`, a portfolio may also use idle cores."""
    worker_count = worker_limit or get_core_count()
    concurrency = min(worker_count, len(cases))
    workers_per_case = worker_count // concurrency
    if worker_limit:
        cases = [case.limit_workers(workers_per_case) for case in cases]
    waiting = list(enumerate(cases))[::-1]
    with ProcessGroup[int](deadline) as children:
        while children or (waiting and not deadline.is_expired):
            while waiting and len(children) < concurrency:
                index, case = waiting.pop()
                children.start_task(index, partial(case.run_check, default_thread_count=workers_per_case))
            yield {index: result for index, result, is_final in children.wait_for_reports() if is_final}


def _collect_results(
    cases: Sequence[SuiteCase], batches: Batches, deadline: Deadline, progress: Progress | None
) -> list[Result]:
    """Return a result for each of `cases`, `unknown` if it is unfinished. `batches` ends by `deadline`."""
    start_time = time.monotonic()
    results: dict[int, Result] = {}
    reason = deadline.reason
    try:
        with closing(batches):
            for batch in batches:
                results |= batch
                if progress:
                    message = f"{len(results)} of {format_count(len(cases), 'case')} done"
                    progress(Result("unknown", message, kind="limit", seconds=time.monotonic() - start_time))
    except KeyboardInterrupt:
        reason = "the suite was interrupted"
    return [results.get(index, Result("unknown", reason, kind="limit")) for index in range(len(cases))]


def _summarize_outcomes(outcomes: Sequence[Outcome]) -> Result:
    verdict_counts = Counter(outcome.verdict for outcome in outcomes)
    failure_count = verdict_counts["violated"] + verdict_counts["error"]
    parts = [f"{verdict_counts['holds']} of {format_count(len(outcomes), 'case')} as expected"]
    parts += [
        f"{count} {label}"
        for count, label in ((failure_count, "failed"), (verdict_counts["unknown"], "undecided"))
        if count
    ]
    summary = Result("holds", ", ".join(parts), properties=tuple(outcomes), engine="suite")
    if failure_count:
        return replace(summary, verdict="violated", kind="suite")
    return replace(summary, verdict="unknown", kind="limit") if verdict_counts["unknown"] else summary


def _get_trace_file_name(case: SuiteCase) -> str:
    stem = re.sub(r"[^a-z0-9_=-]+", "-", case.name.lower())[:100].strip("-")
    # Two names may differ only in characters that the file name drops.
    return f"{stem}{'' if stem == case.name else f'.{zlib.crc32(case.name.encode()):08x}'}.itf.json"


def _write_files(tasks: Mapping[Path, RenderTask], deadline: Deadline) -> Iterator[str]:
    """Write the file of each task, or remove the old trace of a case that now passes. Yield the warnings."""
    renderings = render_all(list(tasks.values()), deadline)
    deadline = deadline.extend_to(TUNING.output_grace_seconds)
    for (path, task), rendered in zip(tasks.items(), renderings, strict=True):
        if rendered.omission_reason:
            yield rendered.describe_omission(path)
        for content in rendered.files.values():
            files.write_file(path, content, deadline)
        if not rendered.files and task.results[0].verdict in ("holds", "bounded"):
            path.unlink(missing_ok=True)
