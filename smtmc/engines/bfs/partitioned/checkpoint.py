"""The work directory of a search: a lock, a log of the states in level order, and the last checkpoint.

A checkpoint refers to a prefix of a log, which is never changed. So it stays valid while the search goes on.
"""

import fcntl
import hashlib
import io
import json
import os
import pickle
import time
import zlib
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from smtmc.circuits.layout.cells import Cell, StateField
from smtmc.engines.bfs.partitioned.row_file import RowFile
from smtmc.engines.bfs.partitioned.tuning import TUNING
from smtmc.model.errors import LimitError, UsageError
from smtmc.model.values import State, Value
from smtmc.processes import files

FORMAT_VERSION = 1
_FORMAT_NAME = b"smtmc checkpoint"
_LOG_PREFIX = "smtmc-states-"


class StoredCounterexample(NamedTuple):
    check_index: int | None
    path: list[State]
    witnesses_by_name: dict[str, list[Value]]


class SearchState(NamedTuple):
    """The search between two levels. `fields` and `cells` are the layout of the rows."""

    level_starts: list[int]
    generated_counts: Counter[str]
    initial_counts: tuple[int, int] | None
    fields: list[StateField]
    cells: list[Cell]
    counterexamples: list[StoredCounterexample]


class _DataUnpickler(pickle.Unpickler):
    """Builds only values and layouts, so that a checkpoint cannot run code."""

    def find_class(self, module: str, name: str) -> Any:
        is_layout = module.startswith("smtmc.circuits.layout.") and name.endswith(
            ("Cell", "Field", "Index", "Domain")
        )
        is_value = module == "smtmc.model.values" and name in (
            "Fn",
            "TRUE",
            "FALSE",
            "NAT",
            "INT",
            "STRING",
            "intern_model_value",
        )
        is_record = (module, name) in [
            (__name__, "SearchState"),
            (__name__, "StoredCounterexample"),
            ("collections", "Counter"),
        ]
        if "." in name or not (is_layout or is_value or is_record):
            raise pickle.UnpicklingError(f"it refers to {module}.{name}")
        return super().find_class(module, name)


class StateLog(RowFile):
    """A file of rows with a checksum of the first `checked_count`."""

    def __init__(self, path: Path, width: int) -> None:
        super().__init__(path.open("a+b"), width)
        self.path, self.checked_count, self.checksum = path, 0, 0

    def extend_checksum(self, row_count: int) -> None:
        for _, rows in self.read_chunks(range(self.checked_count, row_count), TUNING.chunk_bytes):
            self.checksum = zlib.crc32(rows.data, self.checksum)
        self.checked_count = row_count


class WorkDirectory:
    """`identity` has everything that decides the states and the checks, by a name for the user."""

    def __init__(self, path: Path, identity: dict[str, str]) -> None:
        self.path, self._identity, self._checkpoint_path = path, identity, path / "smtmc-checkpoint"
        self._saved_log_path: Path | None = None
        self._start_time, self._checkpoint_seconds = time.monotonic(), 0.0
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock_file = (path / "smtmc-lock").open("ab")
        except OSError as error:
            raise UsageError(f"cannot use {path} as a work directory: {error.strerror}") from None
        while not self._try_lock():
            if time.monotonic() - self._start_time > TUNING.lock_timeout_seconds:
                raise UsageError(f"another run is using the work directory {path}")
            time.sleep(TUNING.lock_poll_seconds)

    def _try_lock(self) -> bool:
        try:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    def create_log(self, width: int) -> StateLog:
        return StateLog(self.path / f"{_LOG_PREFIX}{os.urandom(6).hex()}", width)

    def delete_other_logs(self, log: StateLog | None) -> None:
        """Delete every log but `log` and the checkpoint's."""
        for path in self.path.glob(f"{_LOG_PREFIX}*"):
            if path != self._saved_log_path and (log is None or path != log.path):
                path.unlink()

    @property
    def is_checkpoint_due(self) -> bool:
        elapsed_seconds = time.monotonic() - self._start_time
        return self._checkpoint_seconds <= TUNING.max_checkpoint_time_fraction * elapsed_seconds

    def save_checkpoint(self, state: SearchState, log: StateLog) -> None:
        start_time = time.monotonic()
        log.extend_checksum(state.level_starts[-1])
        os.fsync(log.file.fileno())
        header = {"identity": self._identity, "log": log.path.name, "width": log.width, "crc32": log.checksum}
        body = json.dumps(header).encode() + b"\n" + pickle.dumps(state)
        first_line = b"%s %d %s\n" % (_FORMAT_NAME, FORMAT_VERSION, hashlib.sha256(body).hexdigest().encode())
        try:
            files.write_file(self._checkpoint_path, first_line + body)
        except UsageError as error:
            raise LimitError(error.message) from None
        # The new name must be durable before the log that the old checkpoint needs is deleted.
        descriptor = os.open(self.path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)
        self._saved_log_path = log.path
        self.delete_other_logs(log)
        self._checkpoint_seconds += time.monotonic() - start_time

    def load_checkpoint(self) -> tuple[SearchState, StateLog] | None:
        """Return None if there is no checkpoint. Raise `UsageError` if there is one that cannot be used."""
        if not self._checkpoint_path.exists():
            return None
        first_line, _, body = self._checkpoint_path.read_bytes().partition(b"\n")
        version, _, digest = first_line.removeprefix(_FORMAT_NAME + b" ").partition(b" ")
        if version.isdigit() and int(version) != FORMAT_VERSION:
            raise self._make_refusal(
                f"has format {int(version)}, and this smtmc reads format {FORMAT_VERSION}"
            )
        if digest != hashlib.sha256(body).hexdigest().encode():
            raise self._make_refusal("is damaged: its checksum is wrong")
        header_line, _, payload = body.partition(b"\n")
        header = json.loads(header_line)
        if differences := {name for name, _ in header["identity"].items() ^ self._identity.items()}:
            raise self._make_refusal(
                f"belongs to another search, which differs in {', '.join(sorted(differences))}"
            )
        try:
            state: SearchState = _DataUnpickler(io.BytesIO(payload)).load()
        except pickle.UnpicklingError as error:
            raise self._make_refusal(f"is damaged: {error}") from None
        self._saved_log_path = log_path = self.path / Path(header["log"]).name
        if not log_path.is_file() or log_path.stat().st_size < 8 * header["width"] * state.level_starts[-1]:
            raise self._make_refusal(f"is damaged: {log_path.name} is missing or truncated")
        log = StateLog(log_path, header["width"])
        log.extend_checksum(state.level_starts[-1])
        if log.checksum != header["crc32"]:
            raise self._make_refusal(f"is damaged: the checksum of {log_path.name} is wrong")
        return state, log

    def _make_refusal(self, cause: str) -> UsageError:
        return UsageError(
            f"the checkpoint in {self.path} {cause}; use another directory, or delete it to start again"
        )
