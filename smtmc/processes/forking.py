"""Forks a process whose other threads may hold locks, and isolates the child from the caller's state."""

import _imp
import fcntl
import io
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from importlib._bootstrap import _module_locks  # type: ignore[attr-defined]
from typing import NoReturn, TextIO
lazy import ctypes
lazy import logging

from smtmc.processes.deadline import Deadline
from smtmc.processes.tuning import TUNING

_PR_SET_PDEATHSIG = 1
_FIRST_FREE_DESCRIPTOR = 3
_THREAD_COUNT_VARIABLES = (
    "MKL_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)

# The pipe ends of all calls in this process. A child closes those of the other calls.
_pipe_descriptors: set[int] = set()
# Modules whose import has outlasted one wait, such as one that runs a server. No fork waits for them again.
_stalled_imports: set[str] = set()
# Finalizing an inherited stream would flush it, which takes its lock.
_inherited_streams: list[object] = []


@contextmanager
def _exclude_forks() -> Iterator[None]:
    """Hold the global import lock, which `os.fork` takes in every thread, the caller's included."""
    _imp.acquire_lock()
    try:
        yield
    finally:
        _imp.release_lock()


@contextmanager
def prepare_fork(deadline: Deadline) -> Iterator[None]:
    """Exclude other forks, new imports and SIGINT while a child is created and recorded."""
    _wait_for_concurrent_imports(deadline)
    signal_mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        with _exclude_forks():
            yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, signal_mask)


def open_pipe() -> tuple[int, int]:
    """Return the read end and the write end. Neither takes the number of a closed standard stream."""
    ends = os.pipe()
    reader, writer = (fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, _FIRST_FREE_DESCRIPTOR) for end in ends)
    for end in ends:
        os.close(end)
    _pipe_descriptors.update((reader, writer))
    return reader, writer


def close_pipe_ends(*descriptors: int) -> None:
    with _exclude_forks():
        for descriptor in descriptors:
            _pipe_descriptors.remove(descriptor)
            os.close(descriptor)


def fork_process() -> int:
    """Call within `prepare_fork`. The child must then call `isolate_child`, and never return."""
    # Python warns of a caller's threads. As an error, that would lose the child's pid.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return os.fork()


def isolate_child(parent_pid: int, kept_descriptors: Collection[int]) -> None:
    """Replace the inherited locks, streams and signal handling that could block or break this child."""
    _reset_import_locks()
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    # With SIGCHLD ignored, `subprocess` reports exit code 0 for every process.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    close_pipe_ends(*_pipe_descriptors.difference(kept_descriptors))
    _replace_streams()
    exit_with_parent(parent_pid)
    # BLAS starts a thread for each core of the host as NumPy is imported. No engine uses them.
    os.environ.update(dict.fromkeys(_THREAD_COUNT_VARIABLES, "1"))


def exit_with_parent(parent_pid: int) -> None:
    """Make this process exit when `parent_pid` does, for any reason. Usable as a `preexec_fn`."""

    def poll_parent() -> NoReturn:
        while os.getppid() == parent_pid:
            time.sleep(TUNING.poll_seconds)
        os._exit(1)

    if sys.platform == "linux":
        # Unlike a thread, the kernel need not wait for a solver to release the GIL.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
        if os.getppid() != parent_pid:
            os._exit(1)
    else:
        threading.Thread(target=poll_parent, daemon=True).start()


def _find_concurrent_imports() -> set[str]:
    """Return the names of the modules that other threads are importing."""
    locks = {name: reference() for name, reference in _module_locks.copy().items()}
    return {name for name, lock in locks.items() if lock and lock.owner not in (None, threading.get_ident())}


def _wait_for_concurrent_imports(deadline: Deadline) -> None:
    """A child must repeat an interrupted import, which extension modules such as NumPy's do not allow."""
    end_time = min(deadline.end_time, time.monotonic() + TUNING.import_timeout_seconds)
    while pending_names := _find_concurrent_imports() - _stalled_imports:
        if time.monotonic() > end_time:
            _stalled_imports.update(pending_names)
        time.sleep(TUNING.import_poll_seconds)


def _reset_import_locks() -> None:
    """Discard the modules that other threads were importing, and release this thread's locks too.

    The caller may itself be within an import, and the child runs its task in a new thread.
    """
    prefixes = tuple(f"{name}." for name in _find_concurrent_imports())
    for name in [name for name in sys.modules if f"{name}.".startswith(prefixes)]:
        del sys.modules[name]
    _module_locks.clear()
    while _imp.lock_held():
        _imp.release_lock()


class _DiagnosticFile(io.FileIO):
    """Discards output that cannot be written, as after `| head`, since that must not change a verdict."""

    def write(self, data: object) -> int:
        view = memoryview(data)  # type: ignore[arg-type]
        with suppress(OSError):
            return os.write(self.fileno(), view)
        return view.nbytes


def _reopen_stream(stream: TextIO | None) -> TextIO | None:
    """Return a stream with a new lock and an empty buffer on the file of `stream`, if it has one."""
    _inherited_streams.append(stream)
    try:
        file = _DiagnosticFile(stream.fileno(), "w", closefd=False)  # type: ignore[union-attr]
    except AttributeError, OSError, ValueError:
        return None
    encoding = getattr(stream, "encoding", None)
    return io.TextIOWrapper(io.BufferedWriter(file), encoding, "backslashreplace", line_buffering=True)


def _replace_streams() -> None:
    """Standard output belongs to the result, so all that a model or a solver prints goes to stderr."""
    _inherited_streams.extend((sys.stdout, sys.__stdout__, sys.__stderr__))
    stream = _reopen_stream(sys.stderr) or _reopen_stream(sys.__stderr__) or open(os.devnull, "w")  # noqa: SIM115
    for descriptor in (1, 2):
        os.dup2(stream.fileno(), descriptor)
    for name in ("stdout", "stderr", "__stdout__", "__stderr__"):
        setattr(sys, name, stream)
    if "logging" in sys.modules:
        # `logging` renews its own locks after a fork, but not those of its streams.
        for logger in (logging.root, *logging.root.manager.loggerDict.values()):
            for handler in getattr(logger, "handlers", ()):
                if reopened := _reopen_stream(vars(handler).get("stream")):
                    handler.stream = reopened
