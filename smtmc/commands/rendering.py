"""Renders results by a deadline. Traces can be of any size, so a child process renders them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from smtmc.commands.tuning import TUNING
from smtmc.options import Progress
from smtmc.processes import runner
from smtmc.processes.deadline import Deadline
from smtmc.result.result import Result, has_traces, make_export_result, omit_traces

type Files = dict[str, bytes]


class RenderTask(NamedTuple):
    """`render` is called with `results` as its arguments."""

    render: Callable[..., Files]
    results: Sequence[Result]


class Rendered(NamedTuple):
    files: Files
    # Why `files` were rendered without traces, if they were.
    omission_reason: str | None = None

    def describe_omission(self, path: Path) -> str:
        return f"{path} {'has no traces' if self.files else 'was not written'}: {self.omission_reason}"


def render_all(tasks: Sequence[RenderTask], deadline: Deadline) -> list[Rendered]:
    """Render `tasks`. One that is unfinished at `deadline` or Ctrl-C is rendered again without traces."""
    indices = [index for index, task in enumerate(tasks) if any(map(has_traces, task.results))]
    files, reason = _render_in_child([tasks[index] for index in indices], deadline) if indices else ([], "")
    finished_files = dict(zip(indices, files, strict=False))
    warning = f"traces are omitted: {reason}"
    return [
        Rendered(finished_files[index])
        if index in finished_files
        else Rendered(
            render(*(omit_traces(result, warning) for result in results)),
            reason if any(map(has_traces, results)) else None,
        )
        for index, (render, results) in enumerate(tasks)
    ]


def _render_in_child(tasks: Sequence[RenderTask], deadline: Deadline) -> tuple[list[Files], str]:
    """Return the files of the tasks that finished, in order, and why the others did not."""

    def render_tasks(progress: Progress) -> Result:
        status = Result("unknown", "rendering did not finish", kind="limit")
        for render, results in tasks:
            progress(status)
            progress(make_export_result(render(*results), status.message))
        return status

    finished_files: list[Files] = []
    reason = ""
    try:
        with runner.ProcessGroup[None](deadline.extend_to(TUNING.output_grace_seconds)) as children:
            children.start_task(None, render_tasks)
            while children:
                for _, result, is_final in children.wait_for_reports():
                    if is_final:
                        reason = result.message
                    elif result.kind == "exported":
                        finished_files.append(result.files)
    except KeyboardInterrupt:
        reason = runner.INTERRUPTED
    except OSError as error:
        reason = f"cannot start a process to render them: {error.strerror}"
    return finished_files, reason
