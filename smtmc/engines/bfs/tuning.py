"""The tuning constants of the breadth-first searches."""

from dataclasses import dataclass

from smtmc.kernels.constants import LANE_COUNT


@dataclass(frozen=True)
class SearchTuning:
    progress_seconds: float = 0.25

    # The warm-up. The upper count takes the reference search about as long as a kernel needs to load.
    min_warm_up_term_evaluations: int = 30_000
    max_warm_up_term_evaluations: int = 400_000
    max_warm_up_terms: int = 2_000  # The evaluator takes as long to compile a spec of this size.
    term_evaluations_per_level: int = 400
    # For a model whose states are so costly that the counts would take much longer.
    max_warm_up_cpu_seconds: float = 0.3
    # The queue is taken to be this fraction of the states that remain to be expanded.
    queue_fraction: float = 0.25
    # Labeling a graph with this many atoms takes about as long as finding it.
    atoms_per_search: int = 10

    # The native search is tried if its share of the interpreter's time, and its advance, cover its encoding.
    native_time_fraction: float = 0.2
    advance_seconds: float = 1.1
    long_search_seconds: float = 60
    long_search_advance_seconds: float = 7
    native_start_seconds: float = 0.3
    encoding_seconds_per_term: float = 0.001
    max_projected_growth: int = 15

    # The reference search.
    generated_per_yield: int = 256
    initial_states_before_report: int = 10_000
    min_gc_freeze_states: int = 10_000

    interpreter_batch_steps: int = 1 << 14
    max_finished_level_states: int = 50_000

    # The native search. The successors of a batch should stay in the cache.
    batch_bytes: int = 1 << 20
    rescan_batch_rows: int = 8 * LANE_COUNT
    labeling_batch_rows: int = 4 * LANE_COUNT
    lookahead_steps: int = 24
    max_repacking_witnesses: int = 256
    min_static_check_states: int = 200_000
    max_probed_levels: int = 1000

    # Liveness. A search that may never end is checked at this size, and each time it grows by the factor.
    first_liveness_check_states: int = 1 << 18
    liveness_check_growth_factor: int = 8
    states_per_level: int = 1 << 10
    bytes_per_edge: int = 28
    max_unchecked_graph_bytes: int = 16 << 20

    # The second search gets a fraction of the first one's states, or enough states to decide a small model.
    large_search_divisor: int = 5
    small_model_states: range = range(2_000, 100_000)
    small_model_term_evaluations: int = 15_000_000
    term_evaluations_per_successor: int = 20
    # An omitted history grows at each step, so the memory for a long path is quadratic in its length.
    small_model_depth: int = 5_000

    # The search of messages. A batch should fit in the processor's cache.
    message_batch_states: int = 4096
    message_batch_steps: int = 16_384
    max_reaction_table_entries: int = 1 << 26


TUNING = SearchTuning()
