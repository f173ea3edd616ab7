"""The tuning constants of the encoder. They affect speed and circuit size, and never a verdict."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EncoderTuning:
    """A work unit is one unit of `AndInverterGraph.work`. A core does about 150,000 of them in a second."""

    # Validation of a new circuit by sampling.
    validation_rounds: int = 6
    max_witnesses_per_round: int = 200
    min_walk_steps: int = 24
    # The cost of an encoding pass apart from its gates.
    pass_overhead_work: int = 10_000
    work_per_idle_state: int = 100
    # A field with more integer values than this is taken to grow with each step.
    max_stable_integers: int = 6

    # Speculation on the values that a step could store.
    passes_before_speculation: int = 2
    max_speculated_values: int = 1000
    speculated_values_per_overflow: int = 24
    max_unbounded_integer_passes: int = 20

    # Sampling with the evaluator.
    initial_sample_states: int = 64
    max_candidates_per_state: int = 5000
    max_successors_per_state: int = 256
    max_sampled_states: int = 600
    max_idle_states: int = 32
    idle_states_per_restart: int = 4
    start_states: int = 64
    max_sample_steps: int = 20_000
    min_tabulated_states: int = 2000

    # Sampling by a search on the interpreter. It runs before another pass once the passes have taken this
    # much work, or in place of a first pass that would take more than the second figure.
    min_work_before_search: int = 12_000
    max_work_without_search: int = 60_000
    max_search_initial_states: int = 5000
    max_search_steps: int = 1_500_000
    max_growth_past_horizon: float = 1.1
    # The search becomes a beam if the next level is projected to exceed the budget.
    beam_steps: int = 200_000
    random_samples: int = 3000
    max_sampled_values_per_variable: int = 2000
    max_search_samples: int = 30_000
    max_search_bytes: int = 1 << 31
    # Walks from exhaustive samples start at every depth, so they are many and short.
    exhaustive_start_states: int = 2048
    exhaustive_walk_steps: int = 8
    # After more refinements than this, transitions that no sample enables are encoded too.
    max_refinements_with_omitted_steps: int = 2

    # Encoding of predicates, actions and choices.
    max_optional_predicate_work: int = 60_000
    max_branches: int = 2_000_000
    # A set with at most this many elements gets a branch for each, in which the element is a constant.
    max_ground_elements: int = 16
    # Nested quantifiers multiply their branches; past this, the inner ones become choices.
    max_ground_branches: int = 2048
    # Past this many siblings, a branch that no sample reaches is omitted before its assignments.
    max_unchecked_branches: int = 256
    max_enumerated_interval_size: int = 24
    max_enumerated_elements: int = 200
    filtered_pattern_counts: range = range(64, 5000)
    # `[key \in S |-> f[key]]` with more keys than this is encoded as a restriction of `f`.
    max_pointwise_keys: int = 16
    # A filter of a set with more possible members than this applies its conjuncts one at a time.
    max_unstaged_members: int = 32

    # Tabulation of stateless functions.
    # After this many evaluations, a stateless term is compiled for its concrete arguments.
    uncompiled_evaluations: int = 32
    max_exact_table_rows: int = 2048
    # A large table has only the sampled cases. This estimates the ratio of all cases to those.
    cases_per_sampled_case: int = 8
    max_always_tabulated_cases: int = 16
    max_always_tabulated_recursive_cases: int = 128
    # A structural encoding that exceeds this is abandoned, whatever the size of the table.
    max_structural_work: int = 200_000
    # The same for a recursion, whose unrolling may be exponential, if exhaustive samples can fill its table.
    max_recursive_structural_work: int = 3000

    # Unrolling of recursion. Calls are counted from the outermost recursive call.
    max_recursion_depth: int = 2000
    # Up to this many calls are unrolled without checking that a sample reaches them.
    max_unchecked_calls: int = 64
    max_calls_without_samples: int = 100


TUNING = EncoderTuning()
