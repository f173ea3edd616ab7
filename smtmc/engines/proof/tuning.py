"""Tuning constants and work limits of the proof engines."""

from dataclasses import dataclass

from smtmc.invariants.tuning import TUNING as INVARIANT_TUNING
from smtmc.invariants.tuning import InvariantTuning


@dataclass(frozen=True)
class ProofTuning:
    # The depth that the first layout is sampled to.
    horizon_steps: int = 64
    # A model that exceeds either limit probably has infinitely many states, and gets `unknown`.
    max_refinements: int = 60
    max_witness_states: int = 1000
    # The circuit sizes for which SAT sweeping pays off.
    sweep_gates: range = range(8000, 60_000)
    # The limit of all vacuity warnings together. The simulation of each premise counts as some obligations.
    max_vacuity_obligations: int = 1000
    premise_cost_obligations: int = 20
    # The limits of the BMC run that replaces a counterexample by a shortest one.
    max_shortening_propagations: int = 4_000_000
    max_shortening_unrolled_gates: int = 1_000_000
    max_shortening_refinements: int = 10
    # Liveness to safety: a random simulation saves its state once in this many steps.
    monitor_period_steps: int = 8
    # k-liveness: the rounds of all acceptance conditions that a trace may complete.
    max_accepting_rounds: int = 255

    # IC3: the conjectures tried for each obligation, and the literals that a causal conjecture draws on.
    max_conjectures_per_obligation: int = 2
    max_causal_literals: int = 40
    # With poor samples, conjectures are often refuted. Further refutations are rationed by obligations.
    free_refutations: int = 6
    obligations_per_refutation: int = 500
    max_literal_weakening_queries: int = 3
    # A simulation step through this many gates costs a small part of one obligation.
    simulated_gates_per_obligation: int = 200
    min_simulation_steps: int = 64
    max_simulation_history_values: int = 300_000

    # The exact search. A work unit is about a microsecond.
    # Its first turn precedes IC3. The later ones are a multiple of the work of IC3's obligations and queries.
    exact_work_per_gate: float = 100
    exact_safety_share: float = 0.15
    exact_liveness_share: float = 1.0
    obligation_overhead_work: int = 1000
    query_overhead_work: int = 100
    query_gates_per_work: int = 30
    kernel_loading_work: int = 400_000
    gate_evaluations_per_work: int = 200
    successor_words_per_work: int = 50
    # A complete enumeration nearly always leads to a proof, so its lemmas are charged far below their cost.
    charged_queries_per_lemma: float = 0.3
    charged_queries_after_binary_lemmas: float = 0.02
    max_enumerated_witnesses: int = 400
    invariants: InvariantTuning = INVARIANT_TUNING

    spacer_horizon_steps: int = 32
    spacer_max_refinements: int = 30
    spacer_max_counterexample_steps: int = 1000

    # A counterexample to induction: the queries that simplify it, and the magnitudes tried for integers.
    max_simplification_queries: int = 300
    small_integer_bounds: tuple[int, ...] = (0, 1, 3, 10)


TUNING = ProofTuning()
