"""Runs a command on a spec, from its keywords to its output files."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from smtmc.commands.job import Job, Spec
from smtmc.commands.outputs import check_output_paths, write_outputs
from smtmc.model.errors import SmtmcError, UsageError
from smtmc.processes import runner
from smtmc.processes.deadline import Deadline
from smtmc.result.result import Result, make_error_result


def run_command(
    command: str,
    spec: Spec,
    settings: Mapping[str, Any],
    default_thread_count: int | None = None,
) -> Result:
    """Run `command` on `spec`, and write its output files.

    Without `workers` in `settings`, a search has `default_thread_count` threads and no process is paused.
    """
    try:
        job = Job.from_settings(command, spec, settings)
        check_output_paths(job)
    except SmtmcError as error:
        return make_error_result(error)
    except OSError as error:
        return make_error_result(UsageError(str(error)))
    timeout, progress, worker_limit = map(job.settings.get, ("timeout", "progress", "workers"))
    job = replace(job, options=replace(job.options, workers=worker_limit or default_thread_count))
    deadline = Deadline.from_timeout(timeout)
    return write_outputs(job, runner.run_task(job, timeout, progress, worker_limit), deadline)
