"""Tuning constants and work limits of the inference of quantified invariants."""

from dataclasses import dataclass

ENGINE_NAME = "quantified"


@dataclass(frozen=True)
class Effort:
    max_steps: int  # Each step learns, proves or refutes a lemma.
    max_search_nodes: int  # Over all searches for a lemma.
    max_graph_work: int  # For the circuit of one instance.
    max_size: int  # Of the instances that are added after the initial ones.
    cost_limits: tuple[int, ...]  # The maximum cost of a lemma in each attempt.
    with_definitions: bool = True  # Whether the spec's own predicates are atoms.


@dataclass(frozen=True)
class InferenceTuning:
    all_sizes_effort: Effort = Effort(
        max_steps=3000,
        max_search_nodes=20_000_000,
        max_graph_work=4_000_000,
        max_size=6,
        cost_limits=(4, 5, 6),
    )
    # An attempt ends after this many candidates that the first-order solver cannot decide.
    max_undecided_candidates: int = 2
    fixed_size_effort: Effort = Effort(
        max_steps=400, max_search_nodes=600_000, max_graph_work=1_000_000, max_size=0, cost_limits=(4,)
    )

    # The size of each sort in the first instance.
    base_size: int = 3
    # Two quorums of 3 or 4 nodes look like any two nodes, so one instance has this many.
    quorum_size: int = 5

    # `prove` also infers lemmas on small instances, after a delay, if Next ranges over a set this large.
    min_large_size: int = 4
    start_delay_seconds: float = 3.0

    # The evaluator's random walks, from which types and the sorts of parameters are guessed.
    walk_count: int = 12
    walk_steps: int = 30
    max_initial_states: int = 200
    max_generated_states: int = 15_000
    max_enumerated_elements: int = 20_000
    # A state path with more distinct integers than this, which are in no sort, is a counter.
    max_integer_literals: int = 4
    max_type_widenings: int = 12

    # The atoms.
    max_ground_atoms: int = 6000
    max_definition_arity: int = 3
    max_definition_arguments: int = 600
    definition_test_states: int = 60
    max_quantified_sort_size: int = 7
    # The ground atoms for each bound element, of which two may form the body of a quantifier.
    max_paired_atoms: int = 160

    # The samples of each instance.
    simulation_rounds: int = 10
    steps_per_round: int = 8
    max_states_per_round: int = 8192
    max_simulated_updates: int = 8000
    max_samples: int = 1 << 15
    # The samples that are added with a state that no lemma excludes.
    max_successor_samples: int = 512
    # One evaluation of a lemma covers at most this many 64-bit words, over all its bindings.
    max_evaluated_words: int = 1 << 20

    # The search for a lemma. A plain literal costs 1, and one with a quantifier 2 or 3.
    # So few lemmas are this cheap that the first one is taken, relevant or not.
    max_trusted_cost: int = 2
    max_variables: int = 7
    compared_witness_count: int = 128
    max_candidates: int = 12
    max_induction_tests: int = 3
    max_nodes_per_search: int = 200_000
    nodes_per_evaluation: int = 20


TUNING = InferenceTuning()
