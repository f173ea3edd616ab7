"""Runs cases on a Dask cluster, whose workers have smtmc but none of the user's files."""

import queue
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from smtmc.commands.file_bundle import FileBundle, relocate_path
from smtmc.commands.job import Job
from smtmc.model.errors import UsageError
from smtmc.processes import runner
from smtmc.processes.cluster import connect_to_cluster
from smtmc.processes.deadline import Deadline
from smtmc.processes.tuning import TUNING
from smtmc.result.result import Result, make_error_result
from smtmc.suites.cases import PATH_SETTINGS, SuiteCase


def run_on_cluster(
    cases: Sequence[SuiteCase], address: str, deadline: Deadline
) -> Generator[dict[int, Result]]:
    """Yield batches of results by case index until `deadline`. Dask reschedules a dead worker's case."""
    with connect_to_cluster(address) as client:
        finished_futures: queue.SimpleQueue[Any] = queue.SimpleQueue()
        pending_indices = {}
        for index, case in enumerate(cases):
            try:
                bundle = _CaseBundle(case)
            except Exception as error:
                yield {index: runner.convert_exception_to_result(error)}
                continue
            future = client.submit(_run_bundle, bundle, pure=False)
            future.add_done_callback(finished_futures.put)
            pending_indices[future] = index
        while pending_indices and not deadline.is_expired:
            batch = {}
            with suppress(queue.Empty):
                future = finished_futures.get(timeout=TUNING.poll_seconds)
                batch[pending_indices.pop(future)] = _get_future_result(future)
            yield batch


def _get_future_result(future: Any) -> Result:
    try:
        return cast(Result, future.result())
    except Exception as error:
        return Result("unknown", f"the cluster lost this case: {type(error).__name__}: {error}", kind="limit")


class _CaseBundle:
    """A case and its input files. Dask does not traverse an instance of a plain class."""

    def __init__(self, case: SuiteCase) -> None:
        case = _relocate_case(case, Path("/"))
        names = (*PATH_SETTINGS, "constants", "environment")
        job = Job.from_settings(
            case.command, case.spec, {name: value for name, value in case.settings.items() if name in names}
        )
        # A worker has another environment, and another working directory for a spec's data files.
        inputs = {
            "environment": dict(job.request.environment),
            "libraries": [*job.request.libraries, Path.cwd()],
        }
        self.case = (
            replace(case, settings=case.settings | inputs) if job.request.spec.suffix == ".tla" else case
        )
        self.files = FileBundle(job.request, job.input_paths)


def _run_bundle(bundle: _CaseBundle) -> Result:
    try:
        return bundle.files.run_on_copy(lambda root: _relocate_case(bundle.case, root).run_check())
    except UsageError as error:
        return make_error_result(error)


def _relocate_case(case: SuiteCase, root: Path) -> SuiteCase:
    def relocate_paths(value: Path | list[Path]) -> Any:
        return list(map(relocate_paths, value)) if isinstance(value, list) else relocate_path(root, value)

    paths = {name: relocate_paths(case.settings[name]) for name in case.settings.keys() & PATH_SETTINGS}
    return replace(case, spec=relocate_paths(case.spec), settings=case.settings | paths)
