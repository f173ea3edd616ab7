"""Splits SPECIFICATION and PROPERTY formulas into their parts, as TLC does."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from smtmc.frontends.tla.lowering.modalities import Modalities
from smtmc.frontends.tla.parsing.config import ConfigName
from smtmc.model.errors import ConfigError, ParseError, UnsupportedError
from smtmc.model.model import Check
from smtmc.model.terms import (
    And,
    Assign,
    Bind,
    Call,
    Const,
    Definition,
    If,
    Named,
    Op,
    Or,
    Term,
    Variable,
    unwrap_definitions,
    walk_terms,
)
from smtmc.model.values import FALSE, TRUE


class Conjunct(NamedTuple):
    """A conjunct. `enclose` wraps a term in the parameter bindings and quantifiers that surround it."""

    term: Term
    enclose: Callable[[Term], Term] = lambda term: term
    is_quantified: bool = False
    is_consequent: bool = False

    @property
    def enclosed_term(self) -> Term:
        return self.enclose(self.term)


def get_consequent(formula: Term, specification: Term | None) -> Term | None:
    """Return P if `formula` is `specification => P`, and otherwise None."""
    match formula:
        case If(antecedent, consequent, Const(value)) if value is TRUE and antecedent is specification:
            return consequent
    return None


def iterate_conjuncts(conjunct: Conjunct, specification: Term | None = None) -> Iterator[Conjunct]:
    """Yield the conjuncts of `conjunct`, treating `specification => P` as P."""
    term, enclose = conjunct.term, conjunct.enclose
    match term if term.dependencies.is_temporal else None:
        case And(args):
            for arg in args:
                yield from iterate_conjuncts(conjunct._replace(term=arg), specification)
        case Named(_, _, body) | Call(Definition(_, (), body, False)):
            yield from iterate_conjuncts(conjunct._replace(term=body), specification)
        case If() if consequent := get_consequent(term, specification):
            yield from iterate_conjuncts(
                conjunct._replace(term=consequent, is_consequent=True), specification
            )
        case Call(Definition(_, params, body, False), args):

            def enclose_in_call(inner: Term) -> Term:
                return enclose(Call(Definition("", params, inner), args, location=inner.location))

            yield from iterate_conjuncts(conjunct._replace(term=body, enclose=enclose_in_call), specification)
        case Bind("forall", symbol, domain, body) if domain.dependencies.is_stateless:

            def enclose_in_forall(inner: Term) -> Term:
                return enclose(Bind("forall", symbol, domain, inner, location=term.location))

            yield from iterate_conjuncts(
                conjunct._replace(term=body, enclose=enclose_in_forall, is_quantified=True), specification
            )
        case _:
            yield conjunct


def check_levels(formula: Term) -> None:
    """Raise `ParseError` if a temporal subformula is a non-logical operand or is joined to an action."""
    for term in walk_terms(formula):
        if not any(child.dependencies.is_temporal for child in term.children):
            continue
        match term:
            case And() | Or() | If() | Op("not" | "iff" | "always" | "eventually") | Named():
                pass
            case Bind("forall" | "exists", _, domain) if not domain.dependencies.is_temporal:
                pass
            case _:
                raise ParseError(
                    "a temporal formula cannot be an operand here; use a Boolean or temporal operator",
                    term.location,
                )
        if any(child.dependencies.primes and not child.dependencies.is_temporal for child in term.children):
            raise ParseError("an action cannot be joined to a temporal formula; write [][A]_v", term.location)


def extract_initial_predicate(formula: Term, name: ConfigName) -> Term:
    """Return the state-level conjuncts of the specification `formula`, lowered in the initial mode."""
    predicates = [
        conjunct.enclosed_term
        for conjunct in iterate_conjuncts(Conjunct(formula))
        if not conjunct.term.dependencies.is_temporal
    ]
    if not predicates:
        raise ConfigError(
            f"the specification {name.text} has no initial predicate; add a conjunct such as Init",
            name.location,
        )
    if any(isinstance(predicate, Const) and predicate.value is FALSE for predicate in predicates):
        message = (
            f"the specification {name.text} has a conjunct that is the constant FALSE, so it has no behavior"
        )
        raise ConfigError(message, name.location)
    return predicates[0] if len(predicates) == 1 else And(tuple(predicates), location=formula.location)


def extract_next_and_fairness(
    formula: Term, name: ConfigName, modalities: Modalities
) -> tuple[Term, tuple[Term, ...]]:
    """Return the next-state action and the other temporal conjuncts of the specification `formula`."""
    actions: list[Term] = []
    fairness = []
    for conjunct in iterate_conjuncts(Conjunct(formula)):
        match conjunct.term:
            case Op("always", (body,)) if not body.dependencies.is_temporal:
                action = modalities.get_boxed_action(body)
                if action is None or conjunct.is_quantified or actions:
                    message = (
                        "a specification can have one conjunct [][Next]_v, and no other [] on a state or step"
                    )
                    raise UnsupportedError(message, conjunct.term.location)
                actions.append(conjunct.enclose(action))
            case term if term.dependencies.is_temporal:
                fairness.append(conjunct.enclosed_term)
    if not actions:
        raise ConfigError(
            f"the specification {name.text} has no conjunct of the form [][Next]_v", name.location
        )
    return actions[0], tuple(fairness)


def find_subscript_variables(formula: Term) -> set[Variable]:
    """Return the variables in v, for the conjunct `[][Next]_v` of the specification `formula`."""
    variables = set()
    for conjunct in iterate_conjuncts(Conjunct(formula)):
        match conjunct.term:
            case Op("always", (body,)) if not body.dependencies.is_temporal:
                unchanged = unwrap_definitions(body).children[1]
                components = unchanged.args if isinstance(unchanged, And) else [unchanged]
                variables |= {
                    component.target.variable for component in components if isinstance(component, Assign)
                }
    return variables


def split_property(
    formula: Term, name: ConfigName, modalities: Modalities, specification: Term | None
) -> Iterator[Check]:
    """Yield one check for each conjunct of the property `formula`."""
    for conjunct in iterate_conjuncts(Conjunct(formula), specification):
        match conjunct.term:
            case Op("always", (Call(Definition(invariant), ()) as body,)) if (
                conjunct.is_consequent
                and invariant
                and not (body.dependencies.is_temporal or body.dependencies.primes)
            ):
                # As in TLC, `Spec => []Inv` is reported as the invariant Inv.
                yield Check("invariant", invariant, conjunct.enclose(body))
            case Op("always", (body,)) if not body.dependencies.is_temporal:
                yield Check(
                    "step" if modalities.get_boxed_action(body) else "invariant",
                    name.text,
                    conjunct.enclose(body),
                )
            case Const(value) if value is FALSE:
                message = f"the property {name.text} has a conjunct that is the constant FALSE"
                raise ConfigError(message, name.location)
            case term if term.dependencies.is_temporal:
                yield Check("liveness", name.text, conjunct.enclosed_term)
            case term if term.dependencies.primes:
                message = f"the property {name.text} has an action as a conjunct; write it as [][A]_v"
                raise ConfigError(message, term.location or name.location)
            case _:
                yield Check("initial", name.text, conjunct.enclosed_term)
