"""Runs tasks in child processes, which can be stopped at any moment, even inside a solver."""

import os
import select
import signal
import sys
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import NamedTuple, NoReturn, Self
lazy import traceback

from smtmc.model.errors import InternalError, LimitError, SmtmcError, UnsupportedError
from smtmc.model.phases import report_phase, set_phase_listener
from smtmc.options import Progress
from smtmc.processes.deadline import NO_DEADLINE, Deadline
from smtmc.processes.interpreter import run_on_large_stack
from smtmc.processes.messages import Receiver, Sender
from smtmc.processes.time_slicing import ParentLink, Scheduler
from smtmc.processes.tuning import TUNING
from smtmc.result.result import Result, has_traces, make_error_result, omit_traces
lazy from smtmc.processes import forking

type Task = Callable[[Progress], Result]

INTERRUPTED = "interrupted"
TRACES_NOT_TRANSFERRED = "traces are omitted, as the run ended before they were transferred"
_INITIAL_RESULT = Result("unknown", "nothing has been checked yet", kind="limit")


# Set in a child whose parent limits its workers.
_parent_link: ParentLink | None = None


def run_task(
    task: Task,
    timeout: float | None = None,
    progress: Progress | None = None,
    worker_limit: int | None = None,
) -> Result:
    """Return the result of `task`, or its last partial result after `timeout` seconds or Ctrl-C.

    `progress` receives the latest result several times a second, even if unchanged. At most `worker_limit`
    of the task's processes are busy at a time.
    """
    start_time = time.monotonic()
    latest = _INITIAL_RESULT
    try:
        with ProcessGroup[None](Deadline.from_timeout(timeout), worker_limit) as children:
            children.start_task(None, task)
            while children:
                for report in children.wait_for_reports():
                    latest = report.result
                if progress and children:
                    progress(
                        replace(latest, seconds=time.monotonic() - start_time, phase=children.get_phase())
                    )
    except KeyboardInterrupt:
        latest = _make_stopped_result(latest, INTERRUPTED)
    except (SmtmcError, OSError) as error:
        latest = convert_exception_to_result(error)
    return replace(latest, seconds=time.monotonic() - start_time)


def _make_stopped_result(latest: Result, reason: str) -> Result:
    """Return the result of a run stopped for `reason`: `unknown`, unless `latest` is a violation."""
    if latest.verdict == "violated":
        return replace(latest, warnings=(*latest.warnings, f"{reason} before every property was decided"))
    return replace(latest, verdict="unknown", kind="limit", message=f"{reason}; {latest.message}")


def convert_exception_to_result(error: BaseException) -> Result:
    if os.environ.get("SMTMC_DEBUG"):
        traceback.print_exception(error, limit=-60)
    if isinstance(error, MemoryError):
        error = LimitError("ran out of memory")
    elif isinstance(error, RecursionError):
        error = LimitError("recursion or nesting is too deep; check that recursive definitions terminate")
    elif not isinstance(error, SmtmcError):
        error = InternalError(f"{type(error).__name__}: {error} (set SMTMC_DEBUG=1 for a traceback)")
    return make_error_result(error)


class Report[Key: Hashable](NamedTuple):
    key: Key
    result: Result
    final: bool


@dataclass(eq=False, repr=False)
class _Child:
    pid: int
    receiver: Receiver
    grant_pipe: tuple[int, int]
    latest: Result = _INITIAL_RESULT
    # Whether `latest` is the final result, of which only the traces are still in transfer.
    has_verdict: bool = False
    phase: str = ""

    def get_final_result(self, stop_reason: str) -> Result:
        return self.latest if self.has_verdict else _make_stopped_result(self.latest, stop_reason)


class ProcessGroup[Key: Hashable]:
    """Concurrent tasks, each in a fork of this process. None outlives the `with` block.

    Each task gives exactly one final report, however it ends, and by `deadline` at the latest. The object is
    true while any is running. Tasks are time-sliced to stay within `worker_limit`, or that of an ancestor.
    """

    def __init__(self, deadline: Deadline = NO_DEADLINE, worker_limit: int | None = None) -> None:
        self._running: dict[Key, _Child] = {}
        self._deadline = deadline
        self._scheduler = Scheduler(worker_limit, _parent_link)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for child in self._running.values():
            _kill_process(child.pid)
        for key in list(self._running):
            self.stop_task(key)
        report_phase()

    def __len__(self) -> int:
        return len(self._running)

    def get_phase(self) -> str:
        """Return the phases of the running tasks, as a comma-separated list."""
        return ", ".join(dict.fromkeys(child.phase for child in self._running.values() if child.phase))

    def start_task(self, key: Key, task: Task, niceness: int = 0, thread_count: int = 1) -> None:
        """`thread_count` is the number of workers that `task` occupies."""
        if not hasattr(os, "fork"):
            raise UnsupportedError("smtmc needs a system that can fork, such as Linux, macOS or WSL")
        parent_pid = os.getpid()
        with forking.prepare_fork(self._deadline):
            (reader, writer), (grant_reader, grant_writer) = forking.open_pipe(), forking.open_pipe()
            try:
                pid = forking.fork_process()
            except OSError:
                forking.close_pipe_ends(reader, writer, grant_reader, grant_writer)
                raise
            if not pid:
                _run_child(task, parent_pid, niceness, writer, grant_reader, self._scheduler.is_enabled)
            forking.close_pipe_ends(writer)
            # With `grant_reader` open here too, a grant to a child that has exited raises no SIGPIPE.
            self._running[key] = _Child(pid, Receiver(reader), (grant_reader, grant_writer))
            self._scheduler.add_process(pid, grant_writer, niceness, thread_count)

    def stop_task(self, key: Key) -> int | None:
        """Kill task `key`, and return its exit code: negative for a signal, None if reaped elsewhere."""
        child = self._running.pop(key)
        _kill_process(child.pid)
        self._scheduler.remove_process(child.pid)
        forking.close_pipe_ends(child.receiver.descriptor, *child.grant_pipe)
        # The caller may ignore SIGCHLD, or reap children in a handler.
        with suppress(ChildProcessError):
            return os.waitstatus_to_exitcode(os.waitpid(child.pid, 0)[1])
        return None

    @contextmanager
    def resume_task(self, key: Key) -> Iterator[None]:
        """Let task `key` run within the block, and suspend it afterwards so that this process can work."""
        self._scheduler.set_suspended(self._running[key].pid, False)
        yield
        if key in self._running:
            self._scheduler.set_suspended(self._running[key].pid, True)
        report_phase()

    def wait_for_reports(self, seconds: float = TUNING.poll_seconds) -> list[Report[Key]]:
        """Return the next reports, or none after `seconds` or at the end of the time slice."""
        report_phase(self.get_phase())
        keys = {child.receiver.descriptor: key for key, child in self._running.items()}
        poller = select.poll()
        for descriptor in keys:
            poller.register(descriptor, select.POLLIN)
        if parent := self._scheduler.parent:
            poller.register(parent.grant_reader, select.POLLIN)
        seconds = min(max(0, seconds), self._deadline.seconds_left, self._scheduler.seconds_left)
        reports: list[Report[Key]] = []
        for descriptor, _ in poller.poll(1000 * seconds):
            if descriptor in keys:
                reports += self._read_reports(keys[descriptor])
            else:
                self._scheduler.read_grant(descriptor)
        if self._deadline.is_expired:
            for key, child in list(self._running.items()):
                self.stop_task(key)
                reports.append(Report(key, child.get_final_result(self._deadline.reason), True))
        elif not self._scheduler.seconds_left:
            self._scheduler.start_slice()
        return reports

    def _read_reports(self, key: Key) -> Iterator[Report[Key]]:
        child = self._running[key]
        try:
            for tag, payload in child.receiver.receive_messages(self._deadline):
                if tag == "demand":
                    self._scheduler.set_demand(child.pid, payload)
                    continue
                if tag == "phase":
                    child.phase = payload
                    continue
                child.latest, child.has_verdict = payload, tag == "verdict"
                yield Report(key, payload, tag == "final")
                if tag == "final":
                    self.stop_task(key)
                    return
        except EOFError:
            yield Report(key, child.get_final_result(_describe_exit(self.stop_task(key))), True)
        except TimeoutError:
            pass  # `wait_for_reports` stops the child.


def _kill_process(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


def _describe_exit(exit_code: int | None) -> str:
    if exit_code is None:
        return "the checking process exited early"
    if exit_code >= 0:
        return f"the checking process exited early, with code {exit_code}"
    hint = ", perhaps for lack of memory" if -exit_code == signal.SIGKILL else ""
    return f"the checking process was ended by signal {-exit_code} ({signal.strsignal(-exit_code)}){hint}"


def _run_child(
    task: Task, parent_pid: int, niceness: int, writer: int, grant_reader: int, is_time_sliced: bool
) -> NoReturn:
    """Run `task` in the child, and exit. Send a verdict before its traces, whose transfer may be slow."""
    global _parent_link
    sender = Sender(writer)
    has_sent_violation = False

    def send_progress(result: Result) -> None:
        nonlocal has_sent_violation
        if result.verdict == "violated" and not has_sent_violation:
            has_sent_violation = True
            if has_traces(result):
                sender.send_message(("progress", omit_traces(result, TRACES_NOT_TRANSFERRED)))
        sender.send_message(("progress", result))

    def run_and_send_result() -> None:
        result = task(send_progress)
        with suppress(OSError, ValueError):
            sys.stderr.flush()
        if has_traces(result):
            sender.send_message(("verdict", omit_traces(result, TRACES_NOT_TRANSFERRED)))
        sender.send_message(("final", result))

    try:
        forking.isolate_child(parent_pid, (writer, grant_reader))
        os.nice(niceness)
        set_phase_listener(lambda phase: sender.send_message(("phase", phase)))
        if is_time_sliced:
            _parent_link = ParentLink(grant_reader, lambda demand: sender.send_message(("demand", demand)))
        sender.send_message(("demand", 0))
        run_on_large_stack(
            run_and_send_result,
            lambda error: sender.send_message(("final", convert_exception_to_result(error))),
        )
    finally:
        os._exit(1)
