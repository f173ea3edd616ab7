"""Fairness of an action that chooses among all integers, which nothing can enumerate.

A fair lasso only has to *take* steps of the action, so it is enough to try given witnesses for a step. The
action is enabled if one of a few candidates enables it, and disabled if the guards that do not depend on the
choice are false. In any other state, ENABLED is an evaluation error.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from smtmc.model.membership import build_membership, is_infinite
from smtmc.model.model import ChoiceWitnesses, Model
from smtmc.model.terms import (
    And,
    Bind,
    Call,
    Const,
    Definition,
    Fair,
    Hide,
    If,
    Named,
    Op,
    Or,
    Pick,
    Symbol,
    Term,
    Var,
    make_op,
    unwrap_definitions,
    walk_terms,
)
from smtmc.model.values import FALSE, INT, NAT, TRUE
from smtmc.temporal.tuning import TUNING

_MESSAGE = (
    "cannot decide whether this action is enabled, as it chooses among all integers; use a finite range"
)


# The key in `ChoiceWitnesses` of the integers that a solver chose for the steps of fair actions.
FAIR_STEP_WITNESSES = Const(INT)


def restrict_fairness(model: Model, choice_witnesses: ChoiceWitnesses | None) -> Model:
    """Return `model` with fairness conditions that the evaluator can decide from `choice_witnesses`."""
    integers = {
        value for values in (choice_witnesses or {}).values() for value in values if type(value) is int
    }
    return replace(model, fairness=FairnessRewriter(model.fairness).rewrite_conditions(sorted(integers)))


class FairnessRewriter:
    """`witness_count` is the most integers that one step of a fair action in `conditions` can choose."""

    def __init__(self, conditions: Sequence[Term]) -> None:
        self._conditions = conditions
        self._count_choices = cache(self._count_choices_uncached)
        self.witness_count = max(map(self._count_choices, conditions), default=0)

    def rewrite_conditions(self, witnesses: Sequence[object]) -> tuple[Term, ...]:
        """Return conditions that imply the given ones, and that try only `witnesses` for a step."""
        witness_set = make_op("set", *map(Const, witnesses))

        @cache
        def rewrite_condition(term: Term) -> Term:
            if not self._count_choices(term):
                return term
            if isinstance(term, Fair):
                step = self._restrict_choices(term.step, lambda _: witness_set)
                return replace(term, enabled=self._rewrite_enabled(term.enabled), step=step)
            return _replace_parts(term, list(map(rewrite_condition, _get_parts(term))))

        return tuple(map(rewrite_condition, self._conditions))

    def _count_choices_uncached(self, term: Term) -> int:
        counts = list(map(self._count_choices, _get_parts(term)))
        if isinstance(term, And) and not term.dependencies.is_temporal:
            return sum(counts)
        return _is_integer_choice(term) + max(counts, default=0)

    def _rewrite_enabled(self, enabled: Term) -> Term:
        assert isinstance(enabled, Hide)
        action, location = enabled.action, enabled.location
        failure = make_op("fail", Const(_MESSAGE), location=location)
        return If(
            replace(enabled, action=self._restrict_choices(action, _build_candidates)),
            Const(TRUE),
            If(self._extract_guards(action, frozenset(), True), failure, Const(FALSE), location=location),
            location=location,
        )

    def _restrict_choices(self, action: Term, get_candidates: Callable[[Term], Term]) -> Term:
        """Return an action that implies `action`, and that makes each choice among its candidates."""

        @cache
        def restrict_term(term: Term) -> Term:
            if not self._count_choices(term):
                return term
            if isinstance(term, Pick):
                # Outside ENABLED, the target has a value and only `test` is evaluated.
                return And((replace(term, domain=get_candidates(term)), term.test), location=term.location)
            parts = list(map(restrict_term, _get_parts(term)))
            if isinstance(term, Bind) and _is_integer_choice(term):
                body = And((build_membership(term.symbol, term.domain, term.location), *parts))
                return replace(term, domain=get_candidates(term), body=body)
            return _replace_parts(term, parts)

        return restrict_term(action)

    def _extract_guards(self, term: Term, unknowns: frozenset[Symbol], needs_choice: bool) -> Term:
        """Return a state predicate without `unknowns` that holds wherever `term` is enabled.

        With `needs_choice`, consider only the paths through `term` that choose among all integers.
        """

        def is_known(part: Term) -> bool:
            return not part.dependencies.primes and unknowns.isdisjoint(part.free_symbols)

        has_choice, parts = self._count_choices(term), _get_parts(term)
        if not has_choice and (needs_choice or is_known(term)):
            return Const(FALSE) if needs_choice else term
        flags = [needs_choice] * len(parts)
        match term:
            case And():
                choosers = [self._count_choices(part) > 0 for part in parts]
                flags = [needs_choice and is_chooser and sum(choosers) == 1 for is_chooser in choosers]
            case If(test) if not is_known(test):
                term = Or(parts)
            case Bind("exists", symbol, domain, body) if _is_integer_choice(term) or not is_known(domain):
                needs_choice &= not _is_integer_choice(term)
                return self._extract_guards(body, unknowns | {symbol}, needs_choice)
            case Call(definition, args) if parts:
                term = replace(term, args=tuple(arg if is_known(arg) else Const(0) for arg in args))
                pairs = zip(definition.params, args, strict=True)
                unknowns |= {param for param, arg in pairs if not is_known(arg)}
        guards = [self._extract_guards(part, unknowns, flag) for part, flag in zip(parts, flags, strict=True)]
        return _replace_parts(term, guards) if parts else Const(TRUE)


def _is_integer_set(domain: Term) -> bool:
    match unwrap_definitions(domain) if is_infinite(domain) else None:
        case Const(value):
            return value is NAT or value is INT
        case Bind("filter", _, base) | Op("difference", (base, _)):
            return _is_integer_set(base)
    return False


def _is_integer_choice(term: Term) -> bool:
    match term:
        case Pick(domain=domain) | Bind("exists", domain=domain) if term.dependencies.primes:
            return _is_integer_set(domain)
    return False


def _get_parts(term: Term) -> tuple[Term, ...]:
    """Return the subformulas in which `term` is monotonic."""
    match term:
        case And(args) | Or(args):
            return args
        case If(_, then, otherwise):
            return then, otherwise
        case (
            Named(body=body)
            | Bind("exists", body=body)
            | Call(Definition(_, _, body, False))
            | Fair(step=body)
        ):
            return (body,)
        # In an action, each element would need its own witnesses.
        case Bind("forall", body=body) if term.dependencies.is_temporal:
            return (body,)
    return ()


def _replace_parts(term: Term, parts: list[Term]) -> Term:
    match term:
        case And() | Or():
            return replace(term, args=tuple(parts))
        case If():
            return replace(term, then=parts[0], otherwise=parts[1])
        case Call(definition, args):
            return Call(Definition("", definition.params, parts[0]), args, location=term.location)
    return replace(term, body=parts[0]) if isinstance(term, Bind) else parts[0]


def _build_candidates(choice: Term) -> Term:
    """Return small integers, and those near each constant or variable in a comparison of `choice`."""
    centers = [Const(0)] + [
        operand
        for term in walk_terms(choice)
        if isinstance(term, Op) and term.name in ("lt", "le")
        for operand in term.args
        if isinstance(operand, Const) or (isinstance(operand, Var) and not operand.primed)
    ]
    candidates = [
        make_op("add", center, Const(offset), location=choice.location)
        for center in dict.fromkeys(centers)
        for offset in TUNING.enabled_candidate_offsets
    ]
    return make_op("set", *candidates, location=choice.location)
