"""Sorts native steps into TLC's order, which decides the representative of a view or an orbit.

Transitions are already numbered in that order. The alternatives of a symbolic choice are not, so where they
lead to several new states, the evaluator enumerates the successors of that one parent.
"""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import EvaluationError
from smtmc.model.values import State
from smtmc.native.program import IntegerArray, Rows, copy_with_padding
from smtmc.native.state_table import StateTable
from smtmc.native.stepper import StepBatch, Stepper


def order_initial_steps(evaluator: Evaluator, stepper: Stepper) -> StepBatch:
    """Return all the initial steps of `stepper` as one batch."""
    rows, origins = [np.zeros((0, stepper.width), np.uint64)], [np.zeros((0, 2), np.int32)]
    generated, candidates = np.zeros(len(stepper.circuit.initial.transitions), np.int64), []
    for batch in stepper.generate_initial_batches():
        rows.append(batch.rows.copy())
        origins.append(batch.origins.copy())
        transitions = np.flatnonzero(batch.generated)
        generated[transitions] += batch.generated[transitions]
        candidates += batch.candidates
    all_rows = np.concatenate(rows)
    order = _compute_order(stepper, all_rows, evaluator.generate_initial_states())
    return StepBatch(
        copy_with_padding(all_rows[order]), np.concatenate(origins)[order], generated, candidates
    )


def order_steps(
    evaluator: Evaluator, stepper: Stepper, state_table: StateTable, parents: Rows, steps: StepBatch
) -> None:
    """Reorder in place the `steps` of each of `parents`, which are sorted by parent and transition."""
    unordered_transitions = np.array([step.is_unordered for step in stepper.circuit.next.transitions], bool)
    parent_indices, is_unordered = steps.origins[:, 0], unordered_transitions[steps.origins[:, 1]]
    if not is_unordered.any():
        return
    is_new = state_table.find_rows(steps.rows) < 0
    new_counts = np.bincount(parent_indices[is_new], minlength=len(parents))
    for parent in np.unique(parent_indices[is_unordered & is_new]):
        if new_counts[parent] > 1:
            start, stop = np.searchsorted(parent_indices, [parent, parent + 1])
            rows, origins = steps.rows[start:stop], steps.origins[start:stop]
            order = _compute_order(
                stepper, rows, evaluator.generate_successors(stepper.decode_state(parents[parent]))
            )
            rows[:], origins[:] = rows[order], origins[order]


def _compute_order(stepper: Stepper, rows: Rows, ordered_states: Iterable[State]) -> IntegerArray:
    """Return the permutation that sorts `rows` by their states' first occurrence in `ordered_states`."""
    if len(rows) <= 1:
        return np.arange(len(rows))
    ranks: dict[State, int] = {}
    # The circuit's own bad states make the search report the error or refine the layout.
    with suppress(EvaluationError):
        for state in ordered_states:
            ranks.setdefault(state, len(ranks))
    return np.argsort([ranks.get(stepper.decode_state(row), len(ranks)) for row in rows], kind="stable")
