"""Runs a TLC command line. The checking process prints the messages, in order with the spec's own output."""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from smtmc.commands.job import Job
from smtmc.evaluator.random_constants import evaluate_random_constants
from smtmc.model.errors import ParseError, UsageError
from smtmc.model.model import Model
from smtmc.options import BfsOptions, Progress, ReplayOptions, SimulateOptions
from smtmc.processes import files, runner
from smtmc.result.result import Result, Trace, make_error_result, make_export_result
from smtmc.tlc_cli.arguments import TlcArguments, parse_arguments
from smtmc.tlc_cli.failures import list_failures
from smtmc.tlc_cli.loading import load_model, make_job
from smtmc.tlc_cli.messages import Message, format_messages
from smtmc.tlc_cli.report import Report
from smtmc.tlc_cli.traces import TraceFormatter
lazy from smtmc.engines.bfs import bfs
lazy from smtmc.engines.bfs.liveness import LivenessChecker
lazy from smtmc.engines.replay.replay import run_replay
lazy from smtmc.engines.simulation.simulation import run_simulation
lazy from smtmc.exports.dot import LabelingSearch
lazy from smtmc.tlc_cli.state_dump import format_state_dump

# The key of `Result.files` under which the checking process returns the exit code.
_EXIT_CODE_KEY = "exit code"


def run_command_line(command_line: Sequence[str]) -> int:
    """Print what TLC would print for `command_line`, and return the exit code."""
    # A child's standard output is redirected, so the messages go to a duplicate of this one.
    with open(os.dup(sys.stdout.fileno()), "wb") as output:
        try:
            arguments = parse_arguments(command_line)
        except UsageError as error:
            run = _Run(TlcArguments(is_tool="-tool" in command_line), output.fileno())
            return run.print_conclusion(make_error_result(error))
        run = _Run(arguments, output.fileno())
        # A simulation stops by itself, since the end of its time is no interruption.
        timeout = None if arguments.is_simulation else arguments.stop_after_seconds
        result = runner.run_task(run.run_check, timeout, None, arguments.workers)
        if _EXIT_CODE_KEY in result.files:
            return int(result.files[_EXIT_CODE_KEY])
        return run.print_conclusion(result)


class _Run:
    def __init__(self, arguments: TlcArguments, descriptor: int) -> None:
        self._arguments, self._descriptor = arguments, descriptor
        # The checking process sets variables of its own.
        self._environment = dict(os.environ)
        default_seed = int.from_bytes(os.urandom(7)) if arguments.is_simulation else 0
        self._seed = default_seed if arguments.seed is None else arguments.seed
        self._report = Report(arguments, self._seed)
        self._input_paths: list[Path] = []
        self._write_errors: list[str] = []

    def run_check(self, progress: Progress) -> Result:
        """The task of the checking process. Its result has only the exit code."""

        def report_progress(result: Result) -> None:
            self._print_messages(self._report.generate_progress(result))
            progress(result)

        self._print_messages(self._report.generate_banner())
        try:
            job, model = self._load_job()
            result = self._run_engine(job, model, report_progress)
        except Exception as error:
            result = runner.convert_exception_to_result(error)
        if self._report.model is None:
            self._print_messages(self._report.generate_parsing_messages(result))
        return make_export_result({_EXIT_CODE_KEY: b"%d" % self.print_conclusion(result)}, "")

    def print_conclusion(self, result: Result) -> int:
        """Print `result`, write its trace, and return the exit code."""
        failures = list_failures(result, self._report.model)
        dump_messages, warnings = self._dump_trace(result) if failures else ([], [])
        messages = [
            *self._report.generate_conclusion(
                replace(result, warnings=(*result.warnings, *warnings)), failures
            ),
            *dump_messages,
        ]
        if self._write_errors:
            failures += list_failures(make_error_result(UsageError("\n".join(self._write_errors))), None)
            messages += failures[-1].generate_messages(TraceFormatter(None))
        self._print_messages([*messages, self._report.make_finished_message()])
        return failures[0].exit_code if failures else 0

    def _print_messages(self, messages: Iterable[Message]) -> None:
        if text := format_messages(messages, self._arguments.is_tool):
            # A reader such as `head` may close the pipe, which must not change the exit code.
            with suppress(BrokenPipeError), open(self._descriptor, "wb", closefd=False) as stream:
                stream.write(files.encode_text(text))

    def _load_job(self) -> tuple[Job, Model]:
        arguments = self._arguments
        if not arguments.spec.is_file():
            raise ParseError(f"there is no file {arguments.spec}")
        job = make_job(arguments, self._environment, self._seed)
        model = load_model(job.request, arguments)
        self._input_paths = [*job.input_paths, *model.source_map.files]
        self._open_outputs()
        self._report.model = model
        self._print_messages(self._report.generate_parsing_messages())
        return job, evaluate_random_constants(model, job.options.seed)

    def _open_outputs(self) -> None:
        """Check the paths of the output files before a long run, and redirect the spec's output."""
        arguments, used_paths = self._arguments, list(self._input_paths)
        trace_paths = [path for file_format, path in arguments.trace_dumps if file_format == "json"]
        descriptor = self._descriptor
        try:
            for path in filter(None, [arguments.user_file, arguments.state_dump, *trace_paths]):
                path.parent.mkdir(parents=True, exist_ok=True)
                files.check_writable(path, used_paths)
                used_paths.append(path)
            if arguments.walk_file_prefix:
                arguments.walk_file_prefix.parent.mkdir(parents=True, exist_ok=True)
            if arguments.user_file:
                descriptor = os.open(arguments.user_file, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        except OSError as error:
            raise UsageError(f"cannot write {error.filename}: {error.strerror}") from None
        os.dup2(descriptor, sys.stderr.fileno())

    def _run_engine(self, job: Job, model: Model, progress: Progress) -> Result:
        arguments, options = self._arguments, replace(job.options, request=job.request)
        if isinstance(options, ReplayOptions):
            return run_replay(model, options, progress)
        if isinstance(options, SimulateOptions):
            options = replace(options, max_seconds=arguments.stop_after_seconds, checks_liveness=True)
            return run_simulation(model, options, progress, self._make_walk_writer(model))
        assert isinstance(options, BfsOptions)
        defers_liveness = arguments.liveness_strategy.endswith("final")
        options = replace(options, counts_outdegrees=True, defers_liveness=defers_liveness)
        if arguments.state_dump is None:
            return bfs.run_bfs(model, options, progress)
        search = LabelingSearch(model, options)
        result = bfs.finish_search(search, LivenessChecker(model, options), progress)
        self._write_output(arguments.state_dump, format_state_dump(search, arguments.dot_options))
        return result

    def _make_walk_writer(self, model: Model) -> Callable[[Trace], None] | None:
        prefix, walks_per_worker = self._arguments.walk_file_prefix, self._arguments.walks_per_worker
        if not (prefix and walks_per_worker):
            return None
        formatter, indices = TraceFormatter(model), count()

        def write_walk(trace: Trace) -> None:
            path = Path("{}_{}_{}".format(prefix, *divmod(next(indices), walks_per_worker)))
            files.check_writable(path, self._input_paths)
            files.write_file(path, files.encode_text(formatter.format_module(path.name, trace)))

        return write_walk

    def _dump_trace(self, result: Result) -> tuple[list[Message], list[str]]:
        """Write the files of `-dumpTrace`. Return the messages and the warnings about them."""
        messages, warnings = [], []
        for file_format, path in self._arguments.trace_dumps if result.trace else ():
            if file_format != "json":
                warnings.append(f"{path} is not written: smtmc has only the format json for -dumpTrace")
            elif self._report.model is None:
                warnings.append(f"{path} is not written, as the run was stopped")
            elif result.trace and self._write_output(
                path, TraceFormatter(self._report.model).format_json(result.trace)
            ):
                messages.append(Message(None, f'"CounterExample written: {path}"'))
        return messages, warnings

    def _write_output(self, path: Path, text: str) -> bool:
        """Return whether `path` was written. An error is reported after the verdict."""
        try:
            files.write_file(path, files.encode_text(text))
        except UsageError as error:
            self._write_errors.append(error.message)
            return False
        return True
