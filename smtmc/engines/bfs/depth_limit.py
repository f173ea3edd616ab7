"""Constraints such as `TLCGet("level") < 20`, which a level-order search enforces without encoding them."""

import math
from dataclasses import replace

from smtmc.engines.bfs.tuning import TUNING
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.conjuncts import split_conjuncts
from smtmc.model.errors import EvaluationError, UnsupportedError
from smtmc.model.model import Model
from smtmc.model.terms import And, Const, Op, Term, walk_terms


class DepthLimit:
    """`remaining_model` is `model` without the constraint conjuncts that depend only on the level.

    The native search stores the first rejected level, checks its states and then drops it. A liveness graph
    would keep edges to the dropped states, and a VIEW would leave some unchecked, so neither is supported.
    """

    def __init__(self, model: Model) -> None:
        conjuncts = [conjunct.term for term in model.constraints for conjunct in split_conjuncts("", term)]
        is_supported = not (model.view or model.get_checks("liveness"))
        level_conjuncts = tuple(
            conjunct for conjunct in conjuncts if is_supported and _is_level_constraint(conjunct)
        )
        other_conjuncts = tuple(conjunct for conjunct in conjuncts if conjunct not in level_conjuncts)
        self.remaining_model = replace(model, constraints=other_conjuncts) if level_conjuncts else model
        self._constraint, self._evaluator = (
            And(level_conjuncts),
            Evaluator(model, quiet=True) if level_conjuncts else None,
        )

    def is_level_rejected(self, level: int) -> bool:
        if not self._evaluator:
            return False
        self._evaluator.effects.level = level
        try:
            return not self._evaluator.evaluate_predicate(self._constraint)
        except EvaluationError as error:
            raise UnsupportedError(
                f"cannot evaluate the level constraint at level {level}: {error.message}", error.location
            ) from None

    def find_first_rejected_level(self) -> float:
        """Return that level, or infinity if it is not below `TUNING.max_probed_levels`."""
        return next(filter(self.is_level_rejected, range(1, TUNING.max_probed_levels)), math.inf)


def _is_level_constraint(term: Term) -> bool:
    if not term.dependencies.is_stateless or term.dependencies.effects != {"tlc_get"}:
        return False
    keys = [
        subterm.args[0]
        for subterm in walk_terms(term)
        if isinstance(subterm, Op) and subterm.name == "tlc_get"
    ]
    return all(isinstance(key, Const) and key.value == "level" for key in keys)
