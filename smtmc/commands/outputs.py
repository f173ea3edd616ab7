"""The output files of a command."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from smtmc.commands.job import Job
from smtmc.commands.rendering import Files, RenderTask, render_all
from smtmc.commands.tuning import TUNING
from smtmc.model.errors import UsageError
from smtmc.model.order import is_field_name
from smtmc.processes import files
from smtmc.processes.deadline import Deadline
from smtmc.result.itf import format_trace_file
from smtmc.result.result import Result
from smtmc.result.text import format_verdict
lazy from smtmc.result.html import render_page
lazy from smtmc.result.regression_test import format_regression_test


def render_trace(path: Path, spec: Path, result: Result) -> Files:
    trace_text = format_trace_file(result, spec.name)
    return {str(path): files.encode_text(trace_text)} if trace_text else {}


def _render_report(path: Path, job: Job, result: Result) -> Files:
    return {str(path): files.encode_text(render_page(result, f"smtmc {job.command} {job.request.spec.name}"))}


def _render_regression_test(path: Path, job: Job, result: Result) -> Files:
    if not (result.trace and result.replayed and result.verdict in ("violated", "error")):
        return {}
    return {str(path): files.encode_text(format_regression_test(result, job.command, job.request, path))}


def _render_export(path: Path, job: Job, result: Result) -> Files:
    return {
        str(path.with_suffix(suffix) if index else path): content
        for index, (suffix, content) in enumerate(result.files.items())
    }


def _select_engine_file(suffix: str, path: Path, job: Job, result: Result) -> Files:
    return {str(path): result.files[suffix]} if suffix in result.files else {}


# By option name: the renderer, and the noun for the warning if it renders no file.
_RENDERERS: dict[str, tuple[Callable[[Path, Job, Result], Files], str]] = {
    "save": (lambda path, job, result: render_trace(path, job.request.spec, result), "trace"),
    "html": (_render_report, "report"),
    "emit_test": (_render_regression_test, "counterexample"),
    "output": (_render_export, "export"),
    "certificate": (partial(_select_engine_file, ".smt2"), "certificate"),
    "emit_invariant": (partial(_select_engine_file, ".tla"), "inductive invariant"),
}


def _get_output_paths(job: Job) -> dict[str, Path]:
    return {name: job.settings[name] for name in _RENDERERS if name in job.settings}


def check_output_paths(job: Job) -> None:
    if module_path := job.settings.get("emit_invariant"):
        if job.request.spec.suffix != ".tla":
            raise UsageError(f"--emit-invariant needs a TLA+ spec to extend, not {job.request.spec.name}")
        if (
            not is_field_name(module_path.stem)
            or module_path.suffix != ".tla"
            or module_path.stem == job.request.spec.stem
        ):
            raise UsageError(f"{module_path.name} cannot be the file of a new TLA+ module; try Found.tla")
    used_paths = job.input_paths
    for path in _get_output_paths(job).values():
        files.check_writable(path, used_paths)
        used_paths.append(path)


def write_outputs(job: Job, result: Result, deadline: Deadline) -> Result:
    """Write the files for `result` by `deadline`, and return it with any write warnings and errors."""
    paths = _get_output_paths(job)
    warnings, write_errors = [], []
    tasks = [RenderTask(partial(_RENDERERS[name][0], path, job), [result]) for name, path in paths.items()]
    renderings = render_all(tasks, deadline)
    deadline = deadline.extend_to(TUNING.output_grace_seconds)
    for (name, path), rendered in zip(paths.items(), renderings, strict=True):
        if rendered.omission_reason:
            warnings.append(rendered.describe_omission(path))
        elif not rendered.files:
            warnings.append(f"there is no {_RENDERERS[name][1]}, so {path} was not written")
        try:
            for target, content in rendered.files.items():
                files.check_writable(Path(target), job.input_paths)
                files.write_file(Path(target), content, deadline)
        except UsageError as error:
            write_errors.append(error.message)
    printed_files = result.files if result.kind == "exported" and "output" not in paths else {}
    return add_write_errors(
        replace(result, warnings=(*result.warnings, *warnings), files=printed_files), write_errors
    )


def add_write_errors(result: Result, write_errors: list[str]) -> Result:
    """Turn `result` into a usage error if there are `write_errors`. The message keeps its verdict."""
    if not write_errors:
        return result
    message = "\n".join([*write_errors, f"the result was {format_verdict(result)}: {result.message}"])
    return replace(result, verdict="error", kind="usage", message=message)
