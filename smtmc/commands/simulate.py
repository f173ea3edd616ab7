"""The `simulate` command, whose walks may be spread over a Dask cluster."""

from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from smtmc.commands import project
from smtmc.commands.tuning import TUNING
from smtmc.engines.simulation.simulation import run_simulation
from smtmc.model.errors import LimitError, SmtmcError, UsageError
from smtmc.model.model import Model
from smtmc.model.phases import log_event
from smtmc.model.request import Request
from smtmc.options import Progress, SimulateOptions
from smtmc.processes import runner
from smtmc.processes.cluster import connect_to_cluster
from smtmc.result.result import Result
lazy from smtmc.commands.file_bundle import FileBundle, relocate_path
lazy from smtmc.evaluator.random_constants import evaluate_random_constants
lazy from smtmc.frontends.python.loader import prepare_process


def run_simulate(model: Model, options: SimulateOptions, progress: Progress) -> Result:
    if not options.cluster:
        return run_simulation(model, options, progress)
    if not (options.request and options.request.spec.is_file()):
        raise UsageError("--cluster needs a spec file, which is sent to the workers")
    with connect_to_cluster(options.cluster) as client:
        return run_simulation(
            model, options, progress, map_parts=partial(_map_parts, client, options.request)
        )


def _map_parts(
    client: Any, request: Request, parts: Iterator[SimulateOptions]
) -> Iterator[tuple[SimulateOptions, Result | None]]:
    """Dask reschedules the part of a dead worker."""
    if not (thread_count := sum(client.nthreads().values())):
        raise LimitError("the cluster has no worker")
    bundle = FileBundle(request, filter(None, [request.config]))
    # A TLA+ spec may read data files in the working directory.
    libraries = (*request.libraries, *[Path.cwd()] * (request.spec.suffix == ".tla"))
    run_part = partial(_run_part, bundle, _relocate_request(Path("/"), replace(request, libraries=libraries)))
    submissions = (
        (part, client.submit(run_part, replace(part, request=None, cluster=None, workers=1), pure=False))
        for part in parts
    )
    pending = deque(islice(submissions, TUNING.pending_parts_per_thread * thread_count))
    while pending:
        part, future = pending.popleft()
        pending.extend(islice(submissions, 1))
        error = future.exception()
        if isinstance(error, SmtmcError):
            raise error
        log_event(f"part {part.part_index} of the walks: {repr(error) if error else future.result().message}")
        yield part, None if error else future.result()


def _run_part(bundle: FileBundle, request: Request, part: SimulateOptions) -> Result:
    return bundle.run_on_copy(
        lambda root: runner.run_task(partial(_load_and_simulate, _relocate_request(root, request), part))
    )


def _load_and_simulate(request: Request, part: SimulateOptions, progress: Progress) -> Result:
    with prepare_process(request) if request.spec.suffix == ".py" else nullcontext():
        model = project.import_front_end(request.spec).load_model(request)
        return run_simulation(evaluate_random_constants(model, part.seed), part, progress)


def _relocate_request(root: Path, request: Request) -> Request:
    return replace(
        request,
        spec=relocate_path(root, request.spec),
        config=request.config and relocate_path(root, request.config),
        libraries=tuple(relocate_path(root, path) for path in request.libraries),
    )
