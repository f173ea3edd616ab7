"""The part of a partitioned search that runs in one process, and a search that has only one such part."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from smtmc.engines.bfs.partitioned.state_sets import DiskStateSet, MemoryStateSet, StateSet, Storage
from smtmc.engines.bfs.partitioned.tuning import TUNING
from smtmc.model.errors import LimitError
from smtmc.native.pass_runner import Hit, PassRunner, StrippedPass
from smtmc.native.program import IntegerArray, Rows, copy_with_padding
from smtmc.native.state_table import StateTable, partition_rows
from smtmc.processes.resources import get_available_memory

_SHARD_SALT = 2


class WorkerLostError(LimitError):
    """A shard is gone, so the level must be generated again."""


class ShardSettings(NamedTuple):
    passes: list[StrippedPass]
    width: int
    key_offset: int
    is_on_disk: bool
    max_memory: int | None

    def split_rows(self, rows: Rows, shard_count: int) -> list[Rows]:
        """Return the rows that each shard owns."""
        return partition_rows(rows, self.key_offset, shard_count, _SHARD_SALT) if shard_count > 1 else [rows]


class Expansion(NamedTuple):
    generated: IntegerArray  # By transition.
    hits: list[Hit]


class Shard:
    """Owns the states whose hash gives `index` of `count`, and can expand any state."""

    def __init__(
        self, settings: ShardSettings, index: int, count: int, thread_count: int, directory: Path
    ) -> None:
        self._settings, self._index, self._count = settings, index, count
        self._runners = [PassRunner(settings.passes) for _ in range(thread_count)]
        max_bytes = int(get_available_memory(settings.max_memory) * TUNING.table_memory_fraction)
        if max_bytes < TUNING.min_table_bytes:
            raise LimitError(f"only {max_bytes:,} bytes of memory are left for states; see --max-memory")
        storage = Storage(settings.width, settings.key_offset, thread_count, max_bytes, directory)
        self.states: StateSet = DiskStateSet(storage) if settings.is_on_disk else MemoryStateSet(storage)
        # The successors of one chunk have many duplicates, which need not be sent.
        self._outbox = StateTable(settings.width, settings.key_offset, 1, max_bytes) if count > 1 else None
        self._new_rows: Iterator[Rows] | None = None

    def __reduce__(self) -> str:
        raise TypeError("a shard cannot be copied")  # Dask would otherwise spill or replicate it.

    def expand_rows(
        self, rows: Rows, batch_size: int, should_store: bool, thread: int = 0
    ) -> tuple[Expansion, list[Rows]]:
        """Store this shard's successors of `rows`. Return the expansion, and the successors by owner."""
        runner, rows, hits = self._runners[thread], copy_with_padding(rows), list[Hit]()
        generated = np.zeros(self._settings.passes[0].program.rule_count, np.int64)
        runner.reset_quotas()
        for start in range(0, len(rows), batch_size):
            successors, _, counts, batch_hits = runner.run_passes(rows[start : start + batch_size])
            generated += counts
            hits += [hit._replace(row=start + hit.row) for hit in batch_hits]
            if should_store and self._outbox:
                self._outbox.add_rows(successors)
            elif should_store:
                self.states.add_successors(successors, thread)
        return Expansion(generated, hits), self._split_outbox(self._outbox) if self._outbox else []

    def _split_outbox(self, outbox: StateTable) -> list[Rows]:
        outbox.compact_rows()
        groups = self._settings.split_rows(outbox.rows[: outbox.row_count], self._count)
        outbox.rebuild_index(0)
        self.states.add_successors(groups[self._index], 0)
        return groups

    def add_rows(self, groups: Sequence[Rows], is_visited: bool) -> None:
        for rows in filter(len, groups):
            if is_visited:
                self.states.add_visited(rows)
            else:
                self.states.add_successors(rows, 0)

    def take_new_rows(self) -> Rows | None:
        """Return the next chunk of the level's new states, or None at the end of the level."""
        self._new_rows = self._new_rows or self.states.generate_new_rows()
        if (rows := next(self._new_rows, None)) is None:
            self._new_rows = None
        return rows

    def count_states(self) -> int:
        return len(self.states)


class ShardGroup(Protocol):
    """All the shards of a search. A method may raise `MemoryFullError` or `WorkerLostError`."""

    chunk_bytes: int
    batches_per_task: int

    @property
    def parallel_chunk_count(self) -> int: ...

    def create_shards(self, settings: ShardSettings) -> None: ...

    def drop_shards(self) -> None: ...

    def add_rows(self, rows: Rows, is_visited: bool) -> None: ...

    def expand_chunks(self, chunks: Sequence[Rows], batch_size: int, should_store: bool) -> list[Expansion]:
        """Expand at most `parallel_chunk_count` chunks."""

    def generate_new_rows(self) -> Iterable[Rows]: ...

    def count_states(self) -> int: ...


class LocalShardGroup:
    def __init__(self, thread_count: int, directory: Path) -> None:
        self.chunk_bytes, self.parallel_chunk_count = TUNING.chunk_bytes, thread_count
        self.batches_per_task = TUNING.batches_per_task
        self._directory, self._pool = directory, ThreadPoolExecutor(thread_count)
        self._shards: list[Shard] = []

    def create_shards(self, settings: ShardSettings) -> None:
        self._shards = [Shard(settings, 0, 1, self.parallel_chunk_count, self._directory)]

    def drop_shards(self) -> None:
        self._shards = []

    def add_rows(self, rows: Rows, is_visited: bool) -> None:
        self._shards[0].add_rows([rows], is_visited)

    def expand_chunks(self, chunks: Sequence[Rows], batch_size: int, should_store: bool) -> list[Expansion]:
        futures = [
            self._pool.submit(self._shards[0].expand_rows, rows, batch_size, should_store, thread)
            for thread, rows in enumerate(chunks)
        ]
        wait(futures)
        return [future.result()[0] for future in futures]

    def generate_new_rows(self) -> Iterable[Rows]:
        return self._shards[0].states.generate_new_rows()

    def count_states(self) -> int:
        return self._shards[0].count_states()
