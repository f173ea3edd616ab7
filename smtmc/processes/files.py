"""Writes files atomically."""

import errno
import os
import select
import time
from collections.abc import Iterable
from pathlib import Path

from smtmc.model.errors import UsageError
from smtmc.processes.deadline import NO_DEADLINE, Deadline
from smtmc.processes.tuning import TUNING


def check_writable(path: Path, used_paths: Iterable[Path] = ()) -> None:
    """Raise UsageError if `path` cannot be written or is in `used_paths`. Call this before a long run."""
    if os.path.isdir(path):
        raise UsageError(f"cannot write {path}: it is a directory; name a file")
    if not os.path.isdir(path.parent):
        raise UsageError(f"cannot write {path}: the directory {path.parent} does not exist")
    if os.path.realpath(path) in map(os.path.realpath, used_paths):
        raise UsageError(f"will not write {path}: this command already uses that file; choose another path")


def encode_text(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def write_file(path: Path, data: bytes, deadline: Deadline = NO_DEADLINE) -> None:
    """`deadline` limits the wait for the reader, if `path` is a pipe or a device."""
    try:
        if path.exists() and not path.is_file():
            # A rename would replace the pipe or device by a regular file.
            _write_special_file(path, data, deadline)
        else:
            _replace_atomically(path.resolve(), data)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def _write_special_file(path: Path, data: bytes, deadline: Deadline) -> None:
    def check_deadline() -> None:
        if deadline.is_expired:
            raise TimeoutError(errno.ETIMEDOUT, f"{deadline.reason}, waiting for its reader")

    while True:
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
            break
        except OSError as error:
            if error.errno != errno.ENXIO or not path.is_fifo():
                raise
        check_deadline()
        time.sleep(TUNING.pipe_poll_seconds)
    with open(descriptor, "wb", buffering=0) as file:
        poller = select.poll()
        poller.register(descriptor, select.POLLOUT)
        unwritten = memoryview(data)
        while unwritten := unwritten[file.write(unwritten) or 0 :]:
            check_deadline()
            poller.poll(1000 * TUNING.pipe_poll_seconds)


def _replace_atomically(path: Path, data: bytes) -> None:
    temporary_path = path.with_name(f".smtmc-{os.urandom(6).hex()}.tmp")
    try:
        with temporary_path.open("xb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists():
            temporary_path.chmod(path.stat().st_mode)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)
