"""Tuning constants of the proof check. They affect speed only."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CertificateTuning:
    # With this many queries MiniSat is faster, until one of them takes this many conflicts.
    min_minisat_queries: int = 50
    max_minisat_conflicts: int = 10_000


TUNING = CertificateTuning()
