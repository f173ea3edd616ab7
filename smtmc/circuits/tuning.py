"""The tuning constants of `smtmc.circuits`, which trade encoding time against circuit size."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CircuitTuning:
    """A work unit is one unit of `AndInverterGraph.work`."""

    # And-inverter graphs.
    max_graph_work: int = 4_000_000
    # The field values whose exclusion `OneHotGraph` tracks. Each costs two bits per gate.
    max_tracked_field_values: int = 4096
    # Evaluation steps count as work even if they create no gates.
    steps_per_work_unit: int = 2
    steps_per_work_charge: int = 32
    sampling_overhead_work: int = 8
    simulated_samples_per_work_unit: int = 2048
    # The number of source terms that the log and an error list as the most expensive.
    reported_cost_centers: int = 5

    # Above this many combinations, only the sampled ones are encoded, and the others are undefined.
    max_exact_cases: int = 512
    max_cases: int = 1 << 16
    # A compound value with more cases than this stays one symbolic member of a set.
    max_expanded_member_cases: int = 8
    # A value with at most this many cases is enumerated when it is matched against keys.
    max_matched_cases: int = 32
    # An operator is applied case by case if its arguments have at most this many combinations.
    max_lifted_arithmetic_cases: int = 200
    max_lifted_structural_cases: int = 6
    # At most this many conditions are counted in unary, which solvers propagate better than binary.
    max_unary_count_conditions: int = 24
    # Of more conditions than this, only as many may hold at once as in some sample.
    max_exact_count_conditions: int = 10
    # Members with more cases than this on average are ordered by comparators instead of enumerated.
    min_ordered_cases_per_member: int = 16

    # A state path with more distinct integers than this is stored as a bit vector.
    max_enumerated_integers: int = 24
    # A state path with more distinct functions than this is split by key.
    max_enumerated_functions: int = 400
    # Sets are stored as sorted lists if the distinct elements outnumber the scalars of the largest set by
    # this factor.
    sparse_set_ratio: int = 48
    # A set with unbounded integers has at least this many slots, and they double at each overflow.
    min_list_capacity: int = 4


TUNING = CircuitTuning()
