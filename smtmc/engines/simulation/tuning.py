"""The tuning constants of `simulate`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SimulationTuning:
    progress_seconds: float = 0.5
    max_reference_initial_states: int = 10_000
    max_interpreted_initial_states: int = 100_000
    walks_per_batch: int = 4096
    # The walks of a seed depend on this, but not on where the parts run.
    walks_per_part: int = 1 << 16
    history_bytes: int = 1 << 28
    max_refinements: int = 40


TUNING = SimulationTuning()
