"""The tuning constants of the native kernel's callers."""

from dataclasses import dataclass

from smtmc.kernels.constants import LANE_COUNT


@dataclass(frozen=True)
class NativeTuning:
    """A gate evaluation is one gate on `LANE_COUNT` rows. A core does about 200 million a second."""

    max_initial_patterns: int = 1 << 31
    max_choice_patterns: int = 1 << 24
    initial_batch_patterns: int = 1 << 15
    sampled_initial_patterns: int = 1 << 21
    max_output_bytes: int = 1 << 31

    # The beam search takes about as long as the encoding pass that it validates.
    gate_evaluations_per_encoding_work: int = 2000
    gate_evaluations_per_successor: int = 25
    gate_evaluations_per_level: int = 20_000
    encoding_work_per_beam_state: int = 5
    min_beam_states: int = 8 * LANE_COUNT
    max_beam_states: int = 128 * LANE_COUNT
    beam_search_bytes: int = 256 << 20

    # The hash index of the state table.
    initial_index_entries: int = 1 << 16
    max_load_factor: float = 0.7
    # A smaller index grows fourfold, since memory is then cheaper than rehashing all rows.
    small_index_entries: int = 1 << 26
    min_rehash_batch_rows: int = 1 << 18


TUNING = NativeTuning()
