"""A beam search that finds layout overflows and undefined values before the exhaustive search does."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from smtmc.circuits.system.circuit import RefinementWitness
from smtmc.kernels.constants import LANE_COUNT
from smtmc.model.values import State
from smtmc.native.pass_runner import QUOTAS
from smtmc.native.program import IntegerArray, copy_with_padding
from smtmc.native.state_table import StateTable
from smtmc.native.stepper import Stepper
from smtmc.native.tuning import TUNING


def run_beam_search(
    stepper: Stepper, start_depths: dict[State, int], max_depth: float, encoding_work: int
) -> Iterator[RefinementWitness]:
    """Yield refinement witnesses from a breadth-first search that keeps a sample of each level.

    `start_depths` maps each start state to its depth. The search ends at `max_depth` or at a violation.
    """
    budget, rng = encoding_work * TUNING.gate_evaluations_per_encoding_work, np.random.default_rng(0)
    state_table, worker = (
        StateTable(stepper.width, stepper.key_offset, 1, TUNING.beam_search_bytes),
        stepper.create_worker(),
    )
    rows, depths = stepper.encode_states(list(start_depths)), np.array(list(start_depths.values()))
    beam_width = encoding_work // TUNING.encoding_work_per_beam_state
    beam_width = min(max(beam_width, TUNING.min_beam_states), TUNING.max_beam_states)
    while len(rows) and budget > 0:
        worker.reset_quotas()
        steps = worker.expand_rows(rows)
        budget -= _count_gate_evaluations(stepper, len(rows), len(steps.rows))
        undefined_rows = []
        for candidate in steps.candidates:
            row = candidate.row or 0
            if candidate.bad_state.cause == "violation":
                max_depth = min(max_depth, int(depths[row]))
            else:
                undefined_rows += [row] * (candidate.bad_state.cause == "undefined")
                yield candidate.to_witness(stepper.decode_candidate(candidate, rows), int(depths[row]))
        # A row with an undefined value may have invalid successors, and past the quota it is unreported.
        if len(undefined_rows) >= QUOTAS["undefined"]:
            return
        is_expandable = depths < max_depth
        is_expandable[undefined_rows] = False
        new_indices = np.flatnonzero(
            (state_table.add_rows(steps.rows) < 0) & is_expandable[steps.origins[:, 0]]
        )
        beam_indices = new_indices[_sample_steps(steps.origins[new_indices, 1], beam_width, rng)]
        rows, depths = copy_with_padding(steps.rows[beam_indices]), depths[steps.origins[beam_indices, 0]] + 1


def _count_gate_evaluations(stepper: Stepper, row_count: int, successor_count: int) -> int:
    """Return the cost of expanding a level of `row_count` rows."""
    constraint_gate_count = stepper.constraint_pass.program.gate_count if stepper.constraint_pass else 0
    return (
        math.ceil(row_count / LANE_COUNT) * stepper.expansion_pass.program.gate_count
        + math.ceil(successor_count / LANE_COUNT) * constraint_gate_count
        + successor_count * TUNING.gate_evaluations_per_successor
        + TUNING.gate_evaluations_per_level
    )


def _sample_steps(transitions: NDArray[np.int32], count: int, rng: np.random.Generator) -> IntegerArray:
    """Return `count` random indices into `transitions`, biased to rare ones, which more often find new
    values.
    """
    if len(transitions) <= count:
        return np.arange(len(transitions))
    ranks = rng.random(len(transitions)) * np.bincount(transitions)[transitions]
    return np.argpartition(ranks, count)[:count]
