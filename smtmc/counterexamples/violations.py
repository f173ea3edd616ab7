"""The bad-state conditions on concrete states, and the order in which violations are reported."""

import math
from collections import deque
from collections.abc import Sequence

from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import EvaluationError
from smtmc.model.model import Check, ChoiceWitnesses, Model
from smtmc.model.values import State


def is_check_applicable(evaluator: Evaluator, path: Sequence[State], check: Check) -> bool:
    """Return whether `check` is evaluated at the end of `path`. May raise `EvaluationError`.

    A goal applies only within the constraints. As in TLC, a state goal ignores action constraints.
    """
    if check.is_goal:
        return evaluator.satisfies_constraints(path[-1], path[-2] if check.is_on_step else None)
    return check.kind != "initial" or len(path) == 1


def get_check_states(path: Sequence[State], check: Check) -> tuple[State, State | None]:
    """Return the unprimed and the primed state on which `check` is evaluated at the end of `path`."""
    return (path[-2], path[-1]) if check.is_on_step else (path[-1], None)


def is_check_violated(
    evaluator: Evaluator,
    path: Sequence[State],
    check: Check | None,
    choice_witnesses: ChoiceWitnesses | None = None,
) -> bool:
    """Return whether the end of `path` violates `check`, witnesses it if it is a goal, or raises an error.

    Only the last two states are read. If `check` is None, the condition is an error in Next under
    `choice_witnesses`, or in Init if `path` is empty. For that and for a deadlock, the last state must
    satisfy the constraints.
    """
    try:
        if check is None:
            deque(
                evaluator.generate_successors(path[-1], choice_witnesses)
                if path
                else evaluator.generate_initial_states(choice_witnesses),
                maxlen=0,
            )
            return False
        if check.kind == "deadlock" and next(evaluator.generate_successors(path[-1]), None) is not None:
            return False
        return (
            is_check_applicable(evaluator, path, check)
            and evaluator.evaluate_predicate(check.term, *get_check_states(path, check)) == check.is_goal
        )
    except EvaluationError:
        return True


def rank_violation(model: Model, check: Check | None) -> tuple[bool, float]:
    """Return the sort key among traces of one length: declaration order, errors (None), then deadlock."""
    return (check.kind == "deadlock", model.checks.index(check)) if check else (False, math.inf)
