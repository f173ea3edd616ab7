"""Searches for an invariant that the first-order check accepts."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from smtmc.certificates.invariant_module import QuantifiedInvariant
from smtmc.engines.proof.induction.first_order import convert_failure, describe_failure
from smtmc.engines.proof.quantified.inference import Candidate, generate_invariants
from smtmc.engines.proof.quantified.tuning import TUNING
from smtmc.first_order.checker import Failure, InductionChecker
from smtmc.first_order.tuning import TUNING as FIRST_ORDER_TUNING
from smtmc.frontends.tla.parametric import ParametricSpec
from smtmc.model.conjuncts import Conjunct
from smtmc.model.errors import LimitError, UnsupportedError
from smtmc.model.phases import log_event, log_phase
from smtmc.model.terms import Term


class ProvedInvariant(NamedTuple):
    """`conjuncts` are the terms of `invariant`, followed by the properties."""

    invariant: QuantifiedInvariant
    conjuncts: list[Conjunct]


def _find_failure(
    candidate: Candidate, conjuncts: list[Conjunct], checker: InductionChecker
) -> Failure | None:
    """Prove each obligation from the few lemmas that a small instance needs, and failing that from all.

    An irrelevant quantified hypothesis can keep the solver from ever finishing.
    """
    types = conjuncts[: len(candidate.invariant.types)]
    for obligation in checker.list_obligations(conjuncts):
        goal = obligation.conjunct
        names = (
            []
            if goal in types or obligation.is_initial
            else candidate.find_support(goal.name if goal else "", obligation.action)
        )
        support = [conjunct for conjunct in conjuncts if conjunct in (*types, goal) or conjunct.name in names]
        for hypotheses, work_factors in (
            (support, FIRST_ORDER_TUNING.candidate_work_factors),
            ([*support, *checker.properties], FIRST_ORDER_TUNING.proof_work_factors),
            (conjuncts, FIRST_ORDER_TUNING.proof_work_factors),
        ):
            answer = checker.prove_obligation(obligation, checker.encode_hypotheses(hypotheses), work_factors)
            if answer.status == "unsat":
                break
        else:
            return Failure(obligation, answer.status)
    return None


@log_phase("first-order check of a candidate")
def _check_candidate(
    candidate: Candidate, checker: InductionChecker, lower_expression: Callable[[str], Term]
) -> ProvedInvariant | Failure:
    """Check `candidate`, without any of its types that is not shown to be inductive."""
    invariant = candidate.invariant
    texts = invariant.conjuncts
    conjuncts = [
        *(Conjunct(name, lower_expression(text)) for name, text in texts.items()),
        *checker.properties,
    ]
    if not (failure := _find_failure(candidate, conjuncts, checker)):
        return ProvedInvariant(invariant, conjuncts)
    if failure.conjunct and failure.conjunct in conjuncts[: len(invariant.types)]:
        types = [text for text in invariant.types if text != texts[failure.conjunct.name]]
        return _check_candidate(
            candidate._replace(invariant=invariant._replace(types=types)), checker, lower_expression
        )
    return failure


def _describe_failure(failure: Failure, invariant: QuantifiedInvariant) -> str:
    claim = describe_failure(convert_failure(failure.obligation))
    lemma = invariant.lemmas.get(failure.conjunct.name) if failure.conjunct else None
    return f"with the inferred lemmas, it is not shown that {claim}" + f", which is {lemma}" * bool(lemma)


def infer_invariant(spec: ParametricSpec, checker: InductionChecker) -> ProvedInvariant:
    """Return an invariant that passes `checker`, or raise `LimitError` with the reason why there is none."""
    lower_expression, reason = cache(spec.lower_expression), ""
    # The spec's own predicates give short lemmas, but the first-order check may be unable to use them.
    for with_definitions in (True, False):
        effort, undecided_count = replace(TUNING.all_sizes_effort, with_definitions=with_definitions), 0
        try:
            for candidate in generate_invariants(spec, effort):
                if not isinstance(outcome := _check_candidate(candidate, checker, lower_expression), Failure):
                    return outcome
                log_event(reason := _describe_failure(outcome, candidate.invariant))
                undecided_count += outcome.status != "sat"
                if undecided_count == TUNING.max_undecided_candidates:
                    break
            else:
                break
        except UnsupportedError as error:
            reason = error.message
    raise LimitError(reason)
