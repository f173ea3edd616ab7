"""Tuning constants and work limits of bounded model checking."""

import math
from dataclasses import dataclass

from smtmc.invariants.tuning import TUNING as INVARIANT_TUNING
from smtmc.invariants.tuning import InvariantTuning


@dataclass(frozen=True)
class BmcTuning:
    # Up to this bound, static checks and lemmas cost more than they save.
    max_plain_bound_steps: int = 2
    # A larger circuit gets its static checks only together with lemmas.
    max_small_circuit_gates: int = 5000
    # The solver's limit before lemmas are mined, which takes about three times as long, and Houdini's limit.
    propagations_per_gate_before_lemmas: float = 300
    houdini_propagations_per_gate: float = 3000
    # With fewer depths left, the first limit rises in inverse proportion.
    depths_to_repay_lemmas: int = 7
    # Added to the circuit's size in both limits, for the fixed costs of a small circuit.
    overhead_gates: int = 3000
    invariants: InvariantTuning = INVARIANT_TUNING
    # An inductive proof from all reachable states is abandoned after this many counterexamples to induction.
    max_counterexamples_to_induction: int = 5000
    # A proof of step constants may take this many conflicts, and this fraction of those so far, both times
    # the ratio of the candidates to the other values and transitions. Each solution counts as some conflicts.
    step_constant_conflicts: int = 1500
    step_constant_conflict_fraction: float = 0.4
    max_step_constant_ratio: float = 4
    conflicts_per_solution: int = 30
    # Symmetry breaking: the conflicts before the SYMMETRY is verified, and the permutations that are used.
    conflicts_before_symmetry_breaking: int = 1000
    max_permutations: int = 48
    # Partial-order reduction: the size of the dependence relation, and of a test for a stuttering step.
    max_transition_pairs: int = 1_500_000
    max_compared_updates: int = 8

    # Past any of these limits the verdict is `unknown`.
    max_enabling_instances: int = 2000
    max_propagations_per_solver: float = math.inf
    max_refinements: float = math.inf


TUNING = BmcTuning()
