"""Lex-leader constraints on the first and the last state of a path, for a verified SYMMETRY.

A permutation maps a counterexample to another of the same length, so some counterexample has the greatest end
states of their orbit. Partial-order reduction changes only the states in between, so the two are compatible.
"""

from collections.abc import Sequence
from contextlib import suppress
from heapq import nsmallest

from smtmc.circuits.layout.cells import StateField
from smtmc.circuits.layout.sorted_set_cell import ElementIndex
from smtmc.engines.bmc.tuning import BmcTuning
from smtmc.evaluator.evaluator import Evaluator
from smtmc.evaluator.symmetry import Permutation
from smtmc.model.errors import SmtmcError
from smtmc.model.phases import log_event
from smtmc.model.values import permute_value
from smtmc.reductions.verification import verify_reductions
from smtmc.solvers.unrolling import Unrolling

# A field index and a value index.
type FieldValue = tuple[int, int]


class SymmetryBreaking:
    def __init__(self, unrolling: Unrolling, evaluator: Evaluator, tuning: BmcTuning) -> None:
        self._unrolling = unrolling
        permutations = _select_permutations(evaluator, tuning.max_permutations)
        self._comparisons = _list_comparisons(unrolling.circuit.layout.fields, permutations)
        log_event(f"symmetry breaking uses {len(permutations)} permutations")

    def encode_canonical(self) -> int:
        """Return a literal that implies that no permutation makes the end states of the path greater."""
        formula, states = self._unrolling.formula, self._unrolling.states
        is_canonical = formula.add_variable()
        for pairs in self._comparisons:
            is_tied = is_canonical
            for state in states[0], states[-1]:
                for (field_index, value_index), (image_field_index, image_value_index) in pairs:
                    literal, image = (
                        state[field_index][value_index],
                        state[image_field_index][image_value_index],
                    )
                    if literal != image:
                        was_tied, is_tied = is_tied, formula.add_variable()
                        formula.add_clause([-was_tied, literal, -image])
                        formula.add_clause([-was_tied, literal, is_tied])
                        formula.add_clause([-was_tied, -image, is_tied])
        return is_canonical


def _select_permutations(evaluator: Evaluator, max_count: int) -> list[Permutation]:
    """Return the permutations that move the fewest values, or none if the SYMMETRY is not verified."""
    with suppress(SmtmcError):
        if "SYMMETRY" not in verify_reductions(evaluator.model):
            return nsmallest(
                max_count,
                evaluator.compute_symmetry_group(),
                key=lambda permutation: sum(value != image for value, image in permutation.items()),
            )
    return []


def _list_comparisons(
    fields: Sequence[StateField], permutations: Sequence[Permutation]
) -> list[list[tuple[FieldValue, FieldValue]]]:
    """Return, for each permutation, the field values that order the states, each with its image.

    A layout need not be symmetric, so the order uses only the field values that have all their images. They
    must mean the same in any layout. A value index of 0 does not, since an unused cell has it too.
    """
    field_values = {
        (field.path, field.role, field.detail, field.values[value_index]): (field.index, value_index)
        for field in fields
        if field.role in ("value", "member", "key", "length")
        and not any(isinstance(key, ElementIndex) for key in field.path)
        for value_index in range(1, len(field.values))
    }
    comparisons: list[list[tuple[FieldValue, FieldValue]]] = [[] for _ in permutations]
    for meaning, field_value in field_values.items():
        images = [permute_value(meaning, permutation) for permutation in permutations]
        if all(image in field_values for image in images):
            for pairs, image in zip(comparisons, images, strict=True):
                if image != meaning:
                    pairs.append((field_value, field_values[image]))
    return comparisons
