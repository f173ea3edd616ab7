"""The tuning constants of the interpreter."""

from dataclasses import dataclass


@dataclass(frozen=True)
class InterpreterTuning:
    initial_bucket_count: int = 1 << 20  # The table cannot grow while a kernel runs.
    max_cached_values: int = 1 << 16  # In each of Python's caches.

    # Costs are in the units of `TermAnalysis.estimate_cost`.
    min_memoized_cost: int = 10
    memo_miss_cost: int = 10
    max_misses_per_hit: int = 16
    initial_memo_entries: int = 16
    max_memo_memory_fraction: float = 0.125
    max_memo_bytes: int = 1 << 29  # For each worker.

    max_program_bytes: int = 1 << 26
    output_bytes: int = 1 << 25
    recursion_stack_bytes: int = 1 << 25  # A deeper recursion is left to the evaluator.
    thread_stack_bytes: int = 1 << 27
    min_rows_per_thread: int = 256


TUNING = InterpreterTuning()
