"""The tuning constants of the translator. They trade translation time against the code that is translated."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TranslationTuning:
    # A work unit is one expression, comparison, iterator or loop iteration.
    max_work_units: int = 500_000
    max_call_depth: int = 200
    max_shape_depth: int = 12
    max_unrolled_items: int = 1 << 16
    # A `while` with a constant condition is unrolled for this many iterations that may exit early.
    max_speculative_iterations: int = 16
    # A power is expanded into multiplications.
    max_exponent: int = 64
    # With loops unrolled, a slice of a sequence of up to this length is split into a case for each length.
    max_case_split_length: int = 24
    max_cached_opaque_results: int = 1 << 22


TUNING = TranslationTuning()
