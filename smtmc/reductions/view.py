"""Verifies a VIEW.

A variable is retained if it is a component of the view, and omitted otherwise. If omitted variables flow
only into the next values of omitted variables, then states with equal views are bisimilar.

A fair action also names the next values of omitted variables, so its steps can differ between such states.
Liveness is therefore checked under weaker fairness conditions, which do not depend on omitted variables.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from smtmc.model.model import Model
from smtmc.model.terms import (
    Action,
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
)
from smtmc.model.values import TRUE
from smtmc.reductions.information_flow import FlowChecker, Taint


def verify_view(model: Model, formulas: Sequence[tuple[str, Term]]) -> None:
    """Raise `UnverifiedReductionError` if an omitted variable may influence Next or one of `formulas`."""
    taint = _compute_taint(model)
    FlowChecker(model, "the next-state action").check_action(model.next, taint, 0)
    for description, formula in formulas:
        FlowChecker(model, description).check_value(formula, taint)


def weaken_fairness(model: Model) -> tuple[Term, ...]:
    """Return consequences of `model.fairness` that agree on corresponding steps of bisimilar states."""
    taint, checker = _compute_taint(model), FlowChecker(model, "a fairness condition")
    return tuple(_slice_formula(checker, condition, taint) for condition in model.fairness)


def _compute_taint(model: Model) -> Taint:
    assert model.view
    retained = {var.variable for var in _list_retained_variables(model.view)}
    return Taint(sum(1 << variable.index for variable in model.variables if variable not in retained))


def _list_retained_variables(view: Term) -> Iterator[Var]:
    match unwrap_definitions(view):
        case Var() as variable:
            yield variable
        case Op("tuple" | "record", components):
            for component in components:
                yield from _list_retained_variables(component)


def _slice_formula(checker: FlowChecker, term: Term, taint: Taint) -> Term:
    """Return an untainted consequence of `term`, without its assignments to omitted variables."""

    def slice_part(part: Term) -> Term:
        return _slice_formula(checker, part, taint)

    if not taint.affects_term(term):
        return term
    if checker.find_assigned(term, taint, 0) is not None:
        return Const(TRUE)
    match term:
        case And(parts) | Or(parts):
            return replace(term, args=tuple(map(slice_part, parts)))
        case If(test, then, otherwise):
            checker.check_value(test, taint)
            return replace(term, then=slice_part(then), otherwise=slice_part(otherwise))
        case Bind("exists" | "forall", _, domain, body):
            checker.check_value(domain, taint)
            return replace(term, body=slice_part(body))
        case Named(_, _, body) | Action(_, _, body):
            return slice_part(body)
        case Call(Definition(name, params, body, False)):
            sliced_body = _slice_formula(checker, body, checker.bind_arguments(term, taint))
            return replace(term, definition=Definition(name, params, sliced_body))
        case Pick(_, domain) if not taint.affects_term(domain):
            return Bind("exists", Symbol("element"), domain, Const(TRUE), location=term.location)
        case Fair():
            return _weaken_condition(checker, term, taint)
    checker.check_value(term, taint)
    return term


def _weaken_condition(checker: FlowChecker, condition: Fair, taint: Taint) -> Term:
    """Demand a step only where a retained variable can change, and accept any step of the action."""
    match condition.enabled, condition.step:
        case Hide(_, And((hidden_action, Op("not", (Op("eq", (after, before)),))))) as hide, And(
            (action, change)
        ):
            pairs = list(_list_untainted_components(after, before, taint))
            is_same = And(tuple(make_op("eq", *pair, location=hide.location) for pair in pairs))
            enabled = replace(hide, action=And((hidden_action, make_op("not", is_same))))
            checker.check_value(enabled, taint)
            step = And(
                (_slice_formula(checker, action, taint), *([] if taint.affects_term(change) else [change]))
            )
            outer, inner = ("eventually", "always") if condition.is_strong else ("always", "eventually")
            return Or(
                (
                    make_op(outer, make_op(inner, make_op("not", enabled))),
                    make_op("always", make_op("eventually", step)),
                )
            )
    checker.reject_term(condition, taint)


def _list_untainted_components(after: Term, before: Term, taint: Taint) -> Iterator[tuple[Term, Term]]:
    match unwrap_definitions(after), unwrap_definitions(before):
        case Op("tuple", next_values), Op("tuple", values):
            for pair in zip(next_values, values, strict=True):
                yield from _list_untainted_components(*pair, taint)
        case _ if not taint.affects_term(before):
            yield after, before
