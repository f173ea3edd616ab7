"""One shard on each worker of a Dask cluster. Successors go directly from worker to worker."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from operator import getitem
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, get_worker

from smtmc import __version__
from smtmc.engines.bfs.partitioned.shard import Expansion, Shard, ShardSettings, WorkerLostError
from smtmc.engines.bfs.partitioned.tuning import TUNING
from smtmc.model.errors import LimitError
from smtmc.model.phases import log_event
from smtmc.native.program import Rows
from smtmc.processes.cluster import check_version


def _create_shard(settings: ShardSettings, index: int, count: int, version: str) -> Shard:
    check_version(version)
    worker = get_worker()
    max_memory = settings.max_memory or worker.memory_manager.memory_limit
    return Shard(settings._replace(max_memory=max_memory), index, count, 1, Path(worker.local_directory))


def _describe_shard(shard: Shard) -> tuple[str, int]:
    return get_worker().id, shard.count_states()


def _select_outgoing(output: tuple[Expansion, list[Rows]], owner: int) -> Rows:
    return output[1][owner]


class ClusterShardGroup:
    """Each task is pinned to its shard's worker, and runs only after that shard's earlier ones have ended."""

    def __init__(self, client: Client) -> None:
        self.chunk_bytes, self._client = TUNING.cluster_chunk_bytes, client
        self.batches_per_task = TUNING.batches_per_cluster_task
        self._addresses: list[str] = []
        self._shards: list[Any] = []

    @property
    def parallel_chunk_count(self) -> int:
        return len(self._addresses)

    def _submit_task(self, index: int, function: Callable[..., Any], *arguments: Any) -> Any:
        return self._client.submit(function, *arguments, workers=[self._addresses[index]], pure=False)

    @contextmanager
    def _detect_loss(self) -> Iterator[None]:
        try:
            yield
        except (CancelledError, KilledWorker, OSError) as error:
            self._check_workers()
            raise LimitError(f"the cluster failed: {type(error).__name__}: {error}") from None

    def _check_workers(self) -> None:
        if lost_addresses := set(self._addresses).difference(self._client.nthreads()):
            raise WorkerLostError(f"the cluster lost the worker at {min(lost_addresses)}")

    def _gather_results(self, futures: list[Any]) -> list[Any]:
        # A task that is pinned to a dead worker would wait for ever.
        with self._detect_loss():
            for future in futures:
                while not future.done():
                    try:
                        future.exception(TUNING.worker_poll_seconds)
                    except TimeoutError:
                        self._check_workers()
            return list(self._client.gather(futures, direct=True))

    def _send_rows(self, index: int, rows: Rows) -> Any:
        with self._detect_loss():
            return self._client.scatter(rows, workers=[self._addresses[index]], direct=True, hash=False)

    def create_shards(self, settings: ShardSettings) -> None:
        self._settings, self._addresses = settings, sorted(self._client.nthreads())
        if not self._addresses:
            raise LimitError("the cluster has no worker")
        self._shards = [
            self._submit_task(index, _create_shard, settings, index, len(self._addresses), __version__)
            for index in range(len(self._addresses))
        ]
        self._worker_ids = [worker_id for worker_id, _ in self._describe_shards()]

    def _describe_shards(self) -> list[tuple[str, int]]:
        return self._gather_results(
            [self._submit_task(index, _describe_shard, shard) for index, shard in enumerate(self._shards)]
        )

    def drop_shards(self) -> None:
        self._client.cancel(self._shards)
        self._shards = []

    def _add_groups(self, groups_by_owner: list[list[Any]], is_visited: bool) -> None:
        self._gather_results(
            [
                self._submit_task(owner, Shard.add_rows, self._shards[owner], groups, is_visited)
                for owner, groups in enumerate(groups_by_owner)
            ]
        )

    def add_rows(self, rows: Rows, is_visited: bool) -> None:
        groups = self._settings.split_rows(rows, len(self._shards))
        self._add_groups([[self._send_rows(owner, group)] for owner, group in enumerate(groups)], is_visited)

    def expand_chunks(self, chunks: Sequence[Rows], batch_size: int, should_store: bool) -> list[Expansion]:
        outputs = [
            self._submit_task(
                index,
                Shard.expand_rows,
                self._shards[index],
                self._send_rows(index, rows),
                batch_size,
                should_store,
            )
            for index, rows in enumerate(chunks)
        ]
        expansions = self._gather_results(
            [self._submit_task(index, getitem, output, 0) for index, output in enumerate(outputs)]
        )
        groups_by_owner = [
            [
                self._submit_task(index, _select_outgoing, output, owner)
                for index, output in enumerate(outputs)
                if index != owner
            ]
            for owner in range(len(self._shards))
        ]
        self._add_groups(groups_by_owner, is_visited=False)
        return expansions

    def generate_new_rows(self) -> Iterator[Rows]:
        indices = list(range(len(self._shards)))
        while indices:
            chunks = self._gather_results(
                [self._submit_task(index, Shard.take_new_rows, self._shards[index]) for index in indices]
            )
            indices = [index for index, rows in zip(indices, chunks, strict=True) if rows is not None]
            yield from (rows for rows in chunks if rows is not None)

    def count_states(self) -> int:
        worker_ids, counts = zip(*self._describe_shards(), strict=True)
        # Dask would create an empty shard on a worker that restarts at the same address.
        if list(worker_ids) != self._worker_ids:
            raise WorkerLostError("a worker of the cluster has restarted")
        log_event(f"states by worker: {', '.join(f'{count:,}' for count in counts)}")
        return int(sum(counts))
