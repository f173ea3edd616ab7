"""The tuning constants of the first-order encoding and its solver."""

from dataclasses import dataclass
from typing import NamedTuple


class GroundSizes(NamedTuple):
    """The sizes of the sorts on which hypotheses are selected."""

    members: int  # A sort whose subsets have handles, as that of the members of quorums.
    others: int
    handles: int


@dataclass(frozen=True)
class FirstOrderTuning:
    # A constant interval up to this size is expanded, and so are the subsets of this many constants.
    max_expanded_interval_size: int = 16
    max_expanded_base_size: int = 6
    # `Cardinality(S) >= k` is expanded to k quantifiers up to this k.
    max_expanded_cardinality: int = 3
    max_shape_count: int = 20_000
    max_branch_count: int = 2_000
    max_type_depth: int = 8

    # Z3's work units for the first attempt at a query. A million take about a second.
    first_work_limit: int = 100_000
    # The limit of each further round, as a multiple of the first. Houdini stops earlier than a final check.
    candidate_work_factors: tuple[int, ...] = (5,)
    proof_work_factors: tuple[int, ...] = (5, 25)
    recheck_work_factors: tuple[int, ...] = (5, 5, 25, 25, 100)
    vacuity_work_limit: int = 30_000

    # The selection of hypotheses. -2 makes the lower bounds matter where -1 stands for "none".
    ground_sizes: tuple[GroundSizes, ...] = (GroundSizes(2, 2, 3), GroundSizes(3, 2, 3), GroundSizes(3, 3, 5))
    ground_integers: range = range(-2, 3)
    ground_work_limit: int = 2_000_000
    max_attempts_after_ground_model: int = 8
    max_ground_instances: int = 200_000

    # The limits on lengths and element counts under which a counterexample is sought, in turn.
    counterexample_sizes: tuple[int, ...] = (1, 2, 3, 5)
    counterexample_work_limit: int = 10_000_000
    max_minimization_queries: int = 100
    small_integer_limit: int = 3


TUNING = FirstOrderTuning()
