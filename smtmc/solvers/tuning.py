"""Tuning constants of the solver layer. They affect speed only."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SolverTuning:
    # An at-most-one constraint on more literals uses the product encoding.
    max_pairwise_literals: int = 5
    # A gate with more operands has them all encoded, since a scan after each would take quadratic time.
    max_short_circuit_operands: int = 8
    # CaDiCaL stops only at a conflict limit, so its propagation limit is polled at this interval.
    poll_interval_conflicts: int = 1000
    # With several workers, a query is split after this many conflicts.
    conflicts_before_split: int = 3000
    cubes_per_worker: int = 2
    # The limit of each query of a static check.
    static_check_conflicts: int = 20_000
    # The number of choice instances of Next that one search adds to rule out deadlock.
    max_enabling_instances: int = 32
    # SAT sweeping: the limit of each query, the counterexamples simulated together, and the lanes of each.
    sweep_conflicts: int = 200
    sweep_batch_counterexamples: int = 6
    sweep_neighbor_lanes: int = 64


TUNING = SolverTuning()
