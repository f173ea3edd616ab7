"""Checks an invariant at fixed constants in first-order logic, which has sequences and infinite types."""

from collections.abc import Sequence
from contextlib import suppress

from smtmc.engines.proof.induction.counterexample import InductionCounterexample, replay_counterexample
from smtmc.engines.proof.induction.findings import Explanation, InductionFailure, InductionFindings, Invariant
from smtmc.evaluator.evaluator import Evaluator
from smtmc.first_order.checker import InductionChecker, Obligation
from smtmc.first_order.decoding import find_small_step
from smtmc.first_order.tuning import TUNING
from smtmc.model.actions import INIT
from smtmc.model.errors import EvaluationError, LimitError, SmtmcError, UnsupportedError
from smtmc.model.membership import is_infinite
from smtmc.model.model import ChoiceWitnesses, Model
from smtmc.model.parameters import Parameters
from smtmc.model.terms import Bind, Pick, Term, walk_terms
from smtmc.model.values import State


def create_checker(
    model: Model, invariant: Invariant, parameters: Parameters | None = None
) -> InductionChecker:
    return InductionChecker(model, parameters, [conjunct.term for conjunct in invariant.conjuncts])


def check_unbounded_types(
    evaluator: Evaluator, model: Model, invariant: Invariant, circuit_error: LimitError
) -> InductionFindings:
    """Check `invariant`, whose types have no circuit for the reason in `circuit_error`."""
    try:
        checker = create_checker(model, invariant)
        if undeclared_names := checker.system.list_undeclared_names():
            raise LimitError(
                f"no conjunct `{undeclared_names[0]} \\in S` gives a representable type; add one"
            )
        report = checker.check_invariant(invariant.conjuncts, TUNING.candidate_work_factors)
    except UnsupportedError as error:
        raise UnsupportedError(f"{circuit_error.message}; and {error.message}", error.location) from None
    explanations = [
        refute_obligation(evaluator, checker, invariant, failure.obligation) for failure in report.failures
    ]
    if not any(explanations) and report.may_be_provable:
        report = checker.check_invariant(invariant.conjuncts)
        explanations = [None] * len(report.failures)
    if report.is_proved:
        disabled_actions = checker.list_disabled_actions(invariant.conjuncts)
        return InductionFindings(has_initial_state=INIT not in disabled_actions)
    failures = [
        convert_failure(failure.obligation, explanation is not None)
        for failure, explanation in zip(report.failures, explanations, strict=True)
    ]
    failures.sort(key=lambda failure: not failure.is_refuted)
    explanation = next(filter(None, explanations), None)
    return InductionFindings(failures, explanation or explain_undecided(invariant, failures))


def convert_failure(obligation: Obligation, is_refuted: bool = False) -> InductionFailure:
    return InductionFailure(
        obligation.conjunct, obligation.action, obligation.kind == "implication", is_refuted
    )


def describe_failure(failure: InductionFailure) -> str:
    """Return the claim that was not proved, as a clause."""
    conjunct, action, is_implication, _ = failure
    if not conjunct:
        return f"{action} is evaluated without an error"
    if action == INIT:
        return f"{conjunct.name} holds in the initial states"
    if is_implication:
        return f"{conjunct.name} is implied" + f" on a step of {action}" * bool(action)
    return f"{action} preserves {conjunct.name}"


def explain_undecided(invariant: Invariant, failures: Sequence[InductionFailure]) -> Explanation:
    first = failures[0]
    message = (
        f"cannot tell whether {invariant.name} is inductive: there is no proof that "
        f"{describe_failure(first)}, and no small counterexample"
    )
    return Explanation(message, location=first.conjunct.term.location if first.conjunct else None)


def list_infinite_choices(model: Model) -> list[Term]:
    """Return the terms of `model` that range over a set which the evaluator cannot enumerate."""
    terms = walk_terms(model.init, model.next, *(check.term for check in model.checks))
    return [term for term in terms if isinstance(term, Bind | Pick) and is_infinite(term.domain)]


def refute_obligation(
    evaluator: Evaluator, checker: InductionChecker, invariant: Invariant, obligation: Obligation
) -> Explanation | None:
    """Return a replayed counterexample to `obligation`, or None. The constants of `checker` are all fixed."""
    if not (step := find_small_step(checker, obligation, checker.encode_hypotheses(invariant.conjuncts))):
        return None
    state, choice_witnesses = step
    # The solver's model may not be standard, and the evaluator cannot quantify over an infinite set.
    with suppress(SmtmcError):
        if state is not None and not all(
            evaluator.evaluate_predicate(conjunct.term, state) for conjunct in invariant.conjuncts
        ):
            return None
        successor = None
        if obligation.branch and obligation.conjunct:
            successor = _find_failing_successor(evaluator, obligation, state, choice_witnesses)
            if successor is None:
                return None
        counterexample = InductionCounterexample(
            convert_failure(obligation, True), state, successor, choice_witnesses
        )
        return replay_counterexample(evaluator, invariant, counterexample)
    return None


def _find_failing_successor(
    evaluator: Evaluator, obligation: Obligation, state: State | None, choice_witnesses: ChoiceWitnesses
) -> State | None:
    assert obligation.conjunct
    is_on_step = obligation.kind == "implication" and state is not None
    for successor, action, _ in evaluator.generate_labeled_successors(state, choice_witnesses):
        if state is None or not action or action.name == obligation.action:
            try:
                states = (state, successor) if is_on_step else (successor, None)
                if not evaluator.evaluate_predicate(obligation.conjunct.term, *states):
                    return successor
            except EvaluationError:
                return successor
    return None
