"""The checks that a native search delegates to the evaluator."""

from contextlib import suppress

import numpy as np

from smtmc.counterexamples.violations import is_check_violated
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import EvaluationError
from smtmc.model.model import Check
from smtmc.model.terms import Foreign
from smtmc.model.values import State
from smtmc.native.passes import NativeBadState
from smtmc.native.program import Rows
from smtmc.native.state_table import StateTable
from smtmc.native.stepper import NativeCandidate, Stepper


def is_confirmed(evaluator: Evaluator, candidate: NativeCandidate, states: list[State]) -> bool:
    """Return whether the evaluator finds a violation or an error in `states`, a path's last one or two."""
    check, choice_witnesses = candidate.bad_state.check, candidate.choice_witnesses
    if candidate.bad_state.cause == "overflow":
        return False
    if check or candidate.successor is None:
        return is_check_violated(evaluator, states, check, choice_witnesses)
    try:
        evaluator.satisfies_constraints(*reversed(states))
    except EvaluationError:
        return True
    return False


class EvaluatedInvariant:
    """An invariant that is not encoded. It is evaluated once for each valuation of its variables."""

    def __init__(self, evaluator: Evaluator, stepper: Stepper, check: Check, max_bytes: int) -> None:
        self._evaluator, self._stepper, self._bad_state = (
            evaluator,
            stepper,
            NativeBadState("violation", check),
        )
        # A Python predicate takes the whole state, but its translation has only the variables that it reads.
        self._term = (check.term.body if isinstance(check.term, Foreign) else None) or check.term
        packing, reads = stepper.packing, self._term.dependencies.reads
        field_masks = [
            (1 << len(packing.fields[field.index])) - 1 if reads >> field.path[0] & 1 else 0
            for field in stepper.circuit.layout.fields
        ]
        self._mask = packing.pack_rows([field_masks])[0]
        self._checked_valuations = StateTable(packing.width, 0, 1, max_bytes)

    def find_candidates(self, rows: Rows, first_index: int) -> list[NativeCandidate]:
        """Return the first of `rows` that fails, if any. `first_index` is the index of `rows[0]`."""
        is_new = self._checked_valuations.add_rows(rows[:, : len(self._mask)] & self._mask) < 0
        for index in np.flatnonzero(is_new).tolist():
            candidate = NativeCandidate(self._bad_state, first_index + index)
            state = self._stepper.decode_state(rows[index])
            with suppress(EvaluationError):
                if self._evaluator.evaluate_predicate(self._term, state):
                    continue
            return [candidate]
        return []
