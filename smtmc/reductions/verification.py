"""Decides whether a search under the model's SYMMETRY and VIEW is a proof."""

from smtmc.model.model import Model
from smtmc.model.terms import Term
from smtmc.reductions.errors import UnverifiedReductionError
from smtmc.reductions.symmetry import verify_symmetry
from smtmc.reductions.view import verify_view


def verify_reductions(model: Model) -> dict[str, str]:
    """Return the keyword of each reduction of `model` that may hide a violation, with the located cause."""
    formulas = _list_checked_formulas(model)
    failures = {}
    for keyword, term, verify in (
        ("SYMMETRY", model.symmetry, verify_symmetry),
        ("VIEW", model.view, verify_view),
    ):
        try:
            if term:
                verify(model, formulas)
        except UnverifiedReductionError as error:
            failures[keyword] = str(error)
    return failures


def is_order_dependent(model: Model) -> bool:
    """Return whether the order of a search may change the states that it counts."""
    # The least state of an orbit depends on omitted variables too, and so does its view.
    return bool(model.symmetry and model.view) or bool(verify_reductions(model))


def _list_checked_formulas(model: Model) -> list[tuple[str, Term]]:
    """Return the constraints and properties that a reduced search evaluates, with their descriptions."""
    # Under SYMMETRY, liveness is decided by a search without the symmetry.
    excluded_kinds = {"assumption", "postcondition", *(["liveness"] if model.symmetry else [])}
    checks = [check for check in model.checks if check.kind not in excluded_kinds]
    return [
        *(("the CONSTRAINT", term) for term in model.constraints),
        *(("the ACTION_CONSTRAINT", term) for term in model.action_constraints),
        *((check.name, check.term) for check in checks),
    ]
