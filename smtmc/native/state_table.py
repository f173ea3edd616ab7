"""The distinct states, stored in full as consecutive rows in discovery order, with a hash index."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from smtmc.kernels.constants import CHUNK_ROWS, PREFETCH_BUFFER_SIZE, VECTOR_WORDS
from smtmc.kernels.kernel import Kernel
from smtmc.model.errors import LimitError
from smtmc.native.program import IntegerArray, Rows
from smtmc.native.tuning import TUNING
from smtmc.processes.resources import cap_to_address_space, map_memory

_MAX_INDEX_ENTRIES = 1 << 32  # An entry has 32 bits.


def partition_rows(rows: Rows, key_offset: int, group_count: int, salt: int) -> list[Rows]:
    """Return `group_count` groups of `rows`, such that equal states are always in the same one."""
    output, labels, ends = np.empty_like(rows), np.empty(len(rows), np.int32), np.empty(group_count, np.int64)
    Kernel("state_table", "partition_rows")(rows, key_offset, salt, labels, ends, output)
    return [output[start:end] for start, end in pairwise([0, *ends.tolist()])]


class StateTable:
    """Two rows are one state if they are equal from word `key_offset` on. Workers may add concurrently."""

    def __init__(self, width: int, key_offset: int, worker_count: int, max_bytes: int) -> None:
        self.row_count = 0
        self._key_offset, self._max_bytes = key_offset, cap_to_address_space(max_bytes)
        padding_rows = (worker_count + 1) * CHUNK_ROWS + VECTOR_WORDS
        capacity = min(self._max_bytes // (8 * width), _MAX_INDEX_ENTRIES)
        self.rows: Rows = np.frombuffer(map_memory((capacity + padding_rows) * 8 * width), np.uint64).reshape(
            -1, width
        )
        self._locks = [threading.Lock() for _ in range(worker_count)]
        self._free_ranges = [
            np.zeros(2 * VECTOR_WORDS, np.int64) for _ in range(worker_count)
        ]  # A cache line apart.
        self._top = np.zeros(VECTOR_WORDS, np.int64)
        self._table: NDArray[np.uint32] = np.zeros(0, np.uint32)
        self.rebuild_index(0)

    def get_next_index(self, worker: int) -> int:
        """Return a lower bound on the indices of the rows that `worker` adds from now on."""
        return int(self._free_ranges[worker][0])

    def has_at_least(self, row_count: int) -> bool:
        """Return whether `row_count` rows are certainly stored, despite unused reservations."""
        return bool(self._top[0] - len(self._locks) * CHUNK_ROWS >= row_count)

    def add_rows(self, rows: Rows, worker: int = 0) -> IntegerArray:
        """Insert `rows`. Return the index of each, or -1 if it was new. Call `compact_rows` afterwards."""
        indices, processed_count = np.empty(len(rows), np.int64), 0
        while processed_count < len(rows):
            with self._locks[worker]:
                size = len(self._table)
                processed_count += self._probe_rows(
                    rows[processed_count:], indices[processed_count:], True, worker
                )
            if processed_count < len(rows):
                self._grow_index(size)
        return indices

    def find_rows(self, rows: Rows) -> IntegerArray:
        """Return the index of each of `rows`, or -1 if it is absent."""
        indices = np.empty(len(rows), np.int64)
        self._probe_rows(rows, indices, False, 0)
        return indices

    def _probe_rows(self, rows: Rows, indices: IntegerArray, should_add: bool, worker: int) -> int:
        return self._probe_kernel(
            rows, indices, np.empty(PREFETCH_BUFFER_SIZE, np.int64), should_add, self._free_ranges[worker]
        )

    def _bind_kernel(self, name: str) -> Kernel:
        return Kernel("state_table", name).bind_arguments(self._table, self.rows, self._key_offset)

    def compact_rows(self) -> None:
        """Fill the gaps left by the workers' unused reservations, and update `row_count`."""
        gaps = np.concatenate([np.arange(free_range[0], free_range[1]) for free_range in self._free_ranges])
        self.row_count = int(self._top[0]) - len(gaps)
        if len(gaps) and gaps.min() < self.row_count:
            trailing_indices = np.setdiff1d(np.arange(self.row_count, self._top[0]), gaps)
            self._bind_kernel("move_rows")(trailing_indices, gaps[gaps < self.row_count])
        self._set_row_count(self.row_count)

    def _set_row_count(self, row_count: int) -> None:
        self.row_count = self._top[0] = row_count
        for free_range in self._free_ranges:
            free_range[:2] = row_count

    def rebuild_index(self, row_count: int) -> None:
        """Truncate the table to its first `row_count` rows, and index their current contents."""
        self._set_row_count(row_count)
        self._rehash_rows(
            max(
                TUNING.initial_index_entries,
                len(self._table),
                1 << int(row_count / TUNING.max_load_factor).bit_length(),
            )
        )

    def _grow_index(self, full_size: int) -> None:
        with ExitStack() as lock_stack:
            for lock in self._locks:
                lock_stack.enter_context(lock)
            if len(self._table) == full_size:
                size = full_size * (4 if full_size < TUNING.small_index_entries else 2)
                if size > _MAX_INDEX_ENTRIES or self._compute_row_capacity(size) <= self._top[0]:
                    raise LimitError(
                        "the state table fills the available memory; see --max-memory and --work-dir"
                    )
                self._rehash_rows(size)

    def _compute_row_capacity(self, table_size: int) -> int:
        return (self._max_bytes - 4 * table_size) // int(self.rows[0].nbytes)

    def _rehash_rows(self, size: int) -> None:
        self._table = np.frombuffer(map_memory(4 * size), np.uint32)
        limit = min(
            int(TUNING.max_load_factor * size) - len(self._locks) * CHUNK_ROWS,
            self._compute_row_capacity(size),
        )
        self._probe_kernel = self._bind_kernel("find_rows").bind_arguments(self._top, limit)
        ends = sorted(int(end) for free_range in self._free_ranges for end in free_range[:2])
        spans = list(zip([0, *ends[1::2]], [*ends[::2], int(self._top[0])], strict=True))
        batch_size = max(TUNING.min_rehash_batch_rows, spans[0][1] // len(self._locks) + 1)
        batches = [
            (start, min(start + batch_size, stop))
            for first, stop in spans
            for start in range(first, stop, batch_size)
        ]

        def index_batch(batch: tuple[int, int]) -> None:
            self._bind_kernel("index_rows")(*batch, np.empty(PREFETCH_BUFFER_SIZE, np.int64))

        with ThreadPoolExecutor(len(self._locks)) as pool:
            list(pool.map(index_batch, batches))
