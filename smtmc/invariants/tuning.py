"""Tuning constants of invariant mining. They affect only which candidate lemmas are tried."""

from dataclasses import dataclass


@dataclass(frozen=True)
class InvariantTuning:
    # The length of the random simulation that samples reachable states.
    simulation_steps: int = 48
    # The random choices of Init that each simulation lane tries.
    init_attempts: int = 4
    # The pool of random lane masks that simulation combines, and the interval between changes of action bias.
    random_mask_count: int = 61
    action_bias_period_steps: int = 8
    # A state that a solver found replaces that of one random walk in 2 ** this.
    added_state_lane_halvings: int = 4
    partial_signature_bits: int = 8192
    # An unobserved subcube has few literals, and would have had many samples if they were independent.
    max_subcube_literals: int = 4
    min_expected_samples: int = 30
    subcube_beam_width: int = 400
    max_confirmed_subcubes: int = 40
    # The most frequent cube literals that are paired, and the pairs that are proposed as lemmas.
    max_paired_literals: int = 1000
    max_proposed_pairs: int = 1200
    max_symmetric_lemmas: int = 400
    # Temporary clauses leave dead variables and learned clauses, so a solver is replaced after this many.
    max_temporary_clauses: int = 600

    # Lemmas from all reachable states.
    enumeration_batch_states: int = 4096
    max_enumerated_states: int = 1 << 22
    max_enumeration_bytes: int = 1 << 30
    max_cached_signatures: int = 2048
    # All binary lemmas are added after this many counterexamples to induction, if enough lemmas are binary.
    counterexamples_before_binary_lemmas: int = 150
    min_binary_lemma_fraction: float = 0.75
    max_paired_state_bits: int = 10_000


TUNING = InvariantTuning()
