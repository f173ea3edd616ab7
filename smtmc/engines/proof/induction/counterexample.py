"""Confirms a counterexample to induction with the evaluator."""

from typing import NamedTuple

from smtmc.counterexamples.failure_localization import locate_false_conjunct
from smtmc.engines.proof.induction.findings import Explanation, InductionFailure, Invariant
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import EvaluationError, InternalError, LimitError, SourceLocation
from smtmc.model.model import ChoiceWitnesses
from smtmc.model.values import State
from smtmc.result.result import Step, Trace


class InductionCounterexample(NamedTuple):
    failure: InductionFailure
    # None for a step of Init.
    state: State | None
    successor: State | None
    # None if there is no step, even a failing one.
    choice_witnesses: ChoiceWitnesses | None


def replay_counterexample(
    evaluator: Evaluator, invariant: Invariant, counterexample: InductionCounterexample
) -> Explanation:
    steps: list[Step] = []
    try:
        message, location = _explain_failure(evaluator, invariant, counterexample, steps)
    except EvaluationError as error:
        message = f"{invariant.name} is not shown to be inductive, as evaluation fails here: {error.message}"
        location = error.location
    return Explanation(message, Trace(tuple(steps), order=evaluator.model.order), location)


def _explain_failure(
    evaluator: Evaluator, invariant: Invariant, counterexample: InductionCounterexample, steps: list[Step]
) -> tuple[str, SourceLocation | None]:
    """Return a message and a location, and append each confirmed state to `steps`."""
    (conjunct, action, is_implication, _), source_state, successor, choice_witnesses = counterexample
    name, state, primed = invariant.name, source_state, None

    def append_step(label: str, values: State) -> None:
        names = [variable.name for variable in evaluator.model.variables]
        steps.append(Step(label, dict(zip(names, values, strict=True))))

    if state is not None:
        append_step(f"any state that satisfies {name}", state)
        if (
            not all(evaluator.evaluate_predicate(premise.term, state) for premise in invariant.conjuncts)
            and conjunct
        ):
            raise InternalError(f"the solver's state does not satisfy {name}")
    if conjunct is None:
        if choice_witnesses is not None:
            list(evaluator.generate_labeled_successors(state, choice_witnesses))
        raise LimitError(
            f"the encoding is undefined in a state of the types of {name}, though evaluation succeeds"
        )
    if successor is not None:
        if not (step := evaluator.find_step(state, successor, choice_witnesses)):
            raise InternalError("the solver's counterexample to induction is not a step of Init or Next")
        append_step(evaluator.format_action_label(step, state), successor)
        state, primed = (state, successor) if is_implication and state else (successor, None)
    if evaluator.evaluate_predicate(conjunct.term, state, primed):
        raise LimitError(
            f"the encoding of {conjunct.name} is undefined or false where the evaluator finds it true"
        )
    failure_location = locate_false_conjunct(evaluator, conjunct.term, state, primed)
    if is_implication and source_state is None:
        headline = f"property {conjunct.name} is false in an initial state"
    elif is_implication:
        headline = f"{name} does not imply {conjunct.name}" + f" on a step of {action}" * bool(primed)
    elif source_state is None:
        headline = f"{name} is not inductive: {conjunct.name} is false in an initial state"
    else:
        headline = f"{name} is not inductive: {action} breaks {conjunct.name}"
    caveat = "; the first state may be unreachable, so this is no violation" * (source_state is not None)
    message = headline + failure_location.describe_failure(conjunct.name) + caveat
    return message, failure_location.location or conjunct.term.location
