"""The tuning constants of the evaluator. They affect speed and memory use, and never a value."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EvaluatorTuning:
    """A cost is in the units of `TermAnalysis.estimate_cost`: about one simple operator."""

    # Code generation.
    min_memoized_cost: int = 12
    min_cached_cost: int = 2
    max_inlined_action_cost: int = 40

    # Memoization.
    memo_miss_cost: int = 12
    max_misses_per_hit: int = 16
    max_memo_entries: int = 1 << 19
    memo_trial_misses: int = 1 << 12
    # A compound value counts as one more entry for this many items.
    items_per_memo_entry: int = 8

    # Lazy set enumeration.
    max_eager_elements: int = 1 << 10
    max_cached_elements: int = 1 << 17
    # A larger interval is enumerated lazily, so that `limit_enumeration` applies to it.
    max_range_size: int = 1 << 13

    # Symmetry: the cache holds one image of a value for each permutation.
    max_cached_images: int = 1 << 21
    min_cached_values: int = 1 << 8


TUNING = EvaluatorTuning()
