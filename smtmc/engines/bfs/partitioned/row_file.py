"""Packed states in a file that is only appended to."""

import errno
import os
from collections.abc import Iterator
from typing import IO

import numpy as np

from smtmc.native.program import Rows, allocate_rows


class RowFile:
    """Threads may append concurrently. `file` is buffered, binary and positioned at its end."""

    def __init__(self, file: IO[bytes], width: int) -> None:
        self.file, self.width = file, width

    def __len__(self) -> int:
        return self.file.seek(0, os.SEEK_END) // (8 * self.width)

    def append_rows(self, rows: Rows) -> None:
        self.file.write(np.ascontiguousarray(rows).data)

    def truncate_rows(self, row_count: int) -> None:
        self.file.seek(self.file.truncate(8 * self.width * row_count))

    def read_rows(self, start: int, stop: int) -> Rows:
        self.file.flush()
        rows = allocate_rows(stop - start, self.width)
        if rows.size and os.preadv(self.file.fileno(), [rows.data], 8 * self.width * start) != rows.nbytes:
            raise OSError(errno.EIO, "a file of states is shorter than it was written")
        return rows

    def read_chunks(self, indices: range, chunk_bytes: int) -> Iterator[tuple[int, Rows]]:
        """Yield the rows at `indices` in chunks, each with the index of its first row."""
        chunk_size = max(1, chunk_bytes // (8 * self.width))
        for start in indices[::chunk_size]:
            yield start, self.read_rows(start, min(start + chunk_size, indices.stop))
