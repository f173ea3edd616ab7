"""The tuning constants of liveness checking."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TemporalTuning:
    max_automaton_edges: int = 20_000
    # A conjunction is distributed over disjunctions up to this many cases. The automaton handles the others.
    max_distributed_cases: int = 64
    # With fewer edges, Python finishes before a kernel could be loaded.
    min_compiled_edges: int = 15_000
    # ENABLED tries the integers at these offsets from 0 and from the bounds in an action's guards.
    enabled_candidate_offsets: range = range(-1, 12)


TUNING = TemporalTuning()
