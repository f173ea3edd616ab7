"""The sets of visited states that remove duplicates a level at a time: in memory, or on disk."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from smtmc.engines.bfs.partitioned.row_file import RowFile
from smtmc.engines.bfs.partitioned.tuning import TUNING
from smtmc.model.errors import LimitError
from smtmc.native.program import Rows
from smtmc.native.state_table import StateTable, partition_rows

_PARTITION_SALT = 1
_MAX_INDEX_BYTES_PER_ROW = 24


class MemoryFullError(LimitError):
    """The states of a `MemoryStateSet` exceed its budget."""


class Storage(NamedTuple):
    """The row format, as for `StateTable`, and the resources of a state set."""

    width: int
    key_offset: int
    thread_count: int
    max_bytes: int
    directory: Path


class StateSet(Protocol):
    def __len__(self) -> int:
        """Return the number of visited states."""

    def add_visited(self, rows: Rows) -> None:
        """Add distinct states. Call this only before the other methods."""

    def add_successors(self, rows: Rows, thread: int) -> None: ...

    def generate_new_rows(self) -> Iterator[Rows]:
        """Yield the distinct successors that are not visited yet, which then are."""


class MemoryStateSet:
    def __init__(self, storage: Storage) -> None:
        self._table = StateTable(storage.width, storage.key_offset, storage.thread_count, storage.max_bytes)

    def __len__(self) -> int:
        return self._table.row_count

    def add_visited(self, rows: Rows) -> None:
        self.add_successors(rows, 0)
        self._table.compact_rows()

    def add_successors(self, rows: Rows, thread: int) -> None:
        try:
            self._table.add_rows(rows, thread)
        except LimitError as error:
            raise MemoryFullError(error.message) from None

    def generate_new_rows(self) -> Iterator[Rows]:
        table, visited_count = self._table, len(self)
        table.compact_rows()
        chunk_size = max(1, TUNING.cluster_chunk_bytes // table.rows[0].nbytes)
        for start in range(visited_count, len(self), chunk_size):
            yield table.rows[start : min(start + chunk_size, len(self))]


class DiskStateSet:
    """Delayed duplicate detection. A partition has a file of visited states, and one of successors.

    The files have no names, so the system deletes them however the process ends.
    """

    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._visited, self._successors = (
            [self._create_file() for _ in range(TUNING.disk_partitions)] for _ in range(2)
        )
        table_bytes = storage.max_bytes // storage.thread_count
        self._tables = [
            StateTable(storage.width, storage.key_offset, 1, table_bytes) for _ in range(storage.thread_count)
        ]
        # Half of the budget is left for the copy of the new rows.
        self._slice_size = table_bytes // (16 * storage.width + _MAX_INDEX_BYTES_PER_ROW)

    def _create_file(self) -> RowFile:
        directory, buffer_bytes = self._storage.directory, TUNING.write_buffer_bytes
        return RowFile(tempfile.TemporaryFile("w+b", buffer_bytes, dir=directory), self._storage.width)

    def __len__(self) -> int:
        return sum(map(len, self._visited))

    def _append_to_partitions(self, files: list[RowFile], rows: Rows) -> None:
        groups = partition_rows(rows, self._storage.key_offset, len(files), _PARTITION_SALT)
        for file, group in zip(files, groups, strict=True):
            file.append_rows(group)

    def add_visited(self, rows: Rows) -> None:
        self._append_to_partitions(self._visited, rows)

    def add_successors(self, rows: Rows, thread: int) -> None:
        self._append_to_partitions(self._successors, rows)

    def generate_new_rows(self) -> Iterator[Rows]:
        with ThreadPoolExecutor(len(self._tables)) as pool:
            for partitions in batched(range(len(self._visited)), len(self._tables), strict=False):
                ranges = list(pool.map(self._merge_partition, partitions, self._tables))
                for partition, new_indices in zip(partitions, ranges, strict=True):
                    for _, rows in self._visited[partition].read_chunks(new_indices, TUNING.chunk_bytes):
                        yield rows

    def _merge_partition(self, partition: int, table: StateTable) -> range:
        """Move the new successors to the visited states, and return their indices there."""
        visited, successors = self._visited[partition], self._successors[partition]
        first_new_index, successor_count = len(visited), len(successors)
        chunk_bytes = min(TUNING.chunk_bytes, 4 * visited.width * self._slice_size)
        for start, rows in successors.read_chunks(range(successor_count), chunk_bytes):
            table.add_rows(rows)
            table.compact_rows()
            # Successors that exceed the table take one pass over the visited states for each slice.
            if start + len(rows) == successor_count or table.row_count + len(rows) > self._slice_size:
                is_new = np.ones(table.row_count, bool)
                for _, visited_rows in visited.read_chunks(range(len(visited)), TUNING.chunk_bytes):
                    indices = table.find_rows(visited_rows)
                    is_new[indices[indices >= 0]] = False
                visited.append_rows(table.rows[: table.row_count].compress(is_new, axis=0))
                table.rebuild_index(0)
        successors.truncate_rows(0)
        return range(first_new_index, len(visited))
