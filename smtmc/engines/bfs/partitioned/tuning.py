"""The tuning constants of the partitioned search."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PartitionTuning:
    # The size of a sequential read, and of the states in a message to or from a cluster worker.
    chunk_bytes: int = 1 << 20
    cluster_chunk_bytes: int = 16 << 20
    # The batches that a thread expands in one task, and a cluster worker. A Dask task costs milliseconds.
    batches_per_task: int = 8
    batches_per_cluster_task: int = 128
    # A shard on disk has two open files for each partition.
    disk_partitions: int = 64
    write_buffer_bytes: int = 1 << 17
    # The share of the free memory for state tables. The rest is for buffers and for the parent process.
    table_memory_fraction: float = 0.5
    min_table_bytes: int = 8 << 20
    max_checkpoint_time_fraction: float = 0.04
    # A killed run's processes may take this long to exit.
    lock_timeout_seconds: float = 2
    lock_poll_seconds: float = 0.05
    worker_poll_seconds: float = 1
    max_cluster_restarts: int = 5
    # A trace is rebuilt from the states that differ from their successor in at most so many bits, in turn.
    parent_distances_bits: tuple[int, ...] = (4, 12, 32)


TUNING = PartitionTuning()
