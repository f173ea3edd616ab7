"""Tuning constants of child processes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ProcessTuning:
    # The interval of progress reports, and of checks on the parent process and on memory use.
    poll_seconds: float = 0.25
    pipe_poll_seconds: float = 0.05
    import_poll_seconds: float = 0.005
    # How long a fork waits for the imports of other threads.
    import_timeout_seconds: float = 2.0
    time_slice_seconds: float = 0.1
    read_size_bytes: int = 1 << 20
    # A small message that arrived in time is decoded even if the deadline has just expired.
    min_decode_seconds: float = 0.5

    # Engines allocate millions of long-lived objects, which the default thresholds would rescan.
    gc_threshold_counts: tuple[int, int, int] = (500_000, 50, 1000)
    max_recursion_frames: int = 200_000
    stack_bytes: int = 512 << 20
    # A recursion is stopped if memory grows twice in a row by this much while the stack is this deep.
    deep_stack_growth_bytes: int = 400 << 20
    deep_stack_frames: int = 5000

    reserved_memory_bytes: int = 256 << 20
    # In a small container, `reserved_memory_bytes` would leave nothing for states.
    max_reserved_memory_fraction: float = 0.25


TUNING = ProcessTuning()
