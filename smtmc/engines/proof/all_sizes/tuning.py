"""Tuning constants of the proofs for all sizes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class AllSizesTuning:
    # For given sizes, the number of choices of families and subsets that are tested against the assumptions.
    max_candidates: int = 200
    max_family_element_count: int = 10
    random_family_count: int = 12

    # The small instances. The variants of one vector of sizes differ in their families and subsets.
    max_instance_size: int = 8
    large_naturals: tuple[int, ...] = (12, 20)
    max_variants: int = 3
    max_size_vectors: int = 500
    max_mixed_size_vectors: int = 12
    # The number of small instances in which a counterexample to induction is sought.
    max_counterexample_instances: int = 25
    max_initial_enumeration: int = 100_000


TUNING = AllSizesTuning()
