"""Checks that tainted variables influence nothing but the next values of tainted variables."""

from functools import cache
from typing import NamedTuple, NoReturn

from smtmc.model.model import Model
from smtmc.model.terms import (
    Action,
    And,
    Assign,
    Bind,
    Call,
    Const,
    Hide,
    If,
    Named,
    Op,
    Or,
    Pick,
    Symbol,
    Term,
    Var,
    walk_terms,
)
from smtmc.model.values import TRUE
from smtmc.reductions.errors import UnverifiedReductionError

# These are observable even where their value is stored in an omitted variable.
_OBSERVABLE_OPERATORS = frozenset({"assertion_failed", "tlc_set"})


class Taint(NamedTuple):
    """What may differ between two states with one view: a bit for each variable, and bound symbols."""

    variables: int
    symbols: frozenset[Symbol] = frozenset()

    def affects_term(self, term: Term) -> bool:
        variables = term.dependencies.reads | term.dependencies.primes
        return bool(variables & self.variables or term.dependencies.free_symbols & self.symbols)


class FlowChecker:
    """`assigned` has a bit for each primed variable that may already have a value."""

    def __init__(self, model: Model, description: str) -> None:
        self._model, self._description = model, description
        self._checked_actions: set[tuple[Term, Taint, int]] = set()
        self._checked_values: set[tuple[Term, Taint]] = set()
        self.find_assigned = cache(self._compute_assigned)

    def check_action(self, term: Term, taint: Taint, assigned: int) -> None:
        """Check that the branches of `term`, and the retained values that they assign, are untainted."""
        key = term, taint, assigned & taint.variables
        if key in self._checked_actions or not taint.affects_term(term):
            return
        self._checked_actions.add(key)
        if self.find_assigned(term, taint, assigned & taint.variables) is not None:
            return
        match term:
            case And(conjuncts):
                for conjunct in conjuncts:
                    self.check_action(conjunct, taint, assigned)
                    assigned |= conjunct.dependencies.primes
            case Or(disjuncts):
                for disjunct in disjuncts:
                    self.check_action(disjunct, taint, assigned)
            case If(test, then, otherwise):
                self.check_value(test, taint)
                self.check_action(Or((then, otherwise)), taint, assigned)
            case Bind("exists" | "forall" as kind, _, domain, body):
                self.check_value(domain, taint)
                self.check_action(
                    body, taint, assigned | (body.dependencies.primes if kind == "forall" else 0)
                )
            case Named(_, _, body) | Action(_, _, body):
                self.check_action(body, taint, assigned)
            case Call(definition):
                self.check_action(definition.body, self.bind_arguments(term, taint), assigned)
            case Pick(target, domain) if not target.dependencies.primes & assigned:
                self.check_value(domain, taint)
            case _:
                self.check_value(term, taint)

    def _compute_assigned(self, term: Term, taint: Taint, assigned: int) -> int | None:
        """If `term` always succeeds and only assigns tainted variables, return their bits."""
        match term:
            case Const(value) if value is TRUE:
                return 0
            case Assign(target, value) if target.dependencies.primes & taint.variables & ~assigned:
                self._check_unobservable(value, taint)
                return target.dependencies.primes
            case And(conjuncts):
                total = 0
                for conjunct in conjuncts:
                    if (bits := self.find_assigned(conjunct, taint, assigned | total)) is None:
                        return None
                    total |= bits
                return total
            case If(test, then, otherwise):
                bits = self.find_assigned(then, taint, assigned)
                if bits is not None and bits == self.find_assigned(otherwise, taint, assigned):
                    self._check_unobservable(test, taint)
                    return bits
            case Named(_, _, body):
                return self.find_assigned(body, taint, assigned)
            case Call(definition) if not definition.is_recursive:
                return self.find_assigned(definition.body, self.bind_arguments(term, taint), assigned)
        return None

    def check_value(self, term: Term, taint: Taint) -> None:
        """Check that the value of `term` is untainted."""
        if (term, taint) in self._checked_values or not taint.affects_term(term):
            return
        self._checked_values.add((term, taint))
        match term:
            case Named(_, _, body) | Action(_, _, body):
                self.check_value(body, taint)
            case Op("print", (printed, result)):
                self._check_unobservable(printed, taint)
                self.check_value(result, taint)
            case Call(definition, args):
                for part in (*args, definition.body):
                    self.check_value(part, taint)
            case Hide(variables, action, False):
                # Under ENABLED, the copy of an omitted variable is omitted too.
                names = {var.name for var in self._model.variables if taint.variables >> var.index & 1}
                hidden = sum(1 << var.index for var in variables if var.name in names)
                self.check_action(
                    action, taint._replace(variables=taint.variables | hidden), term.dependencies.primes
                )
            case _:
                if not term.children or any(
                    isinstance(child, Var | Symbol) and taint.affects_term(child) for child in term.children
                ):
                    self.reject_term(term, taint)
                for child in term.children:
                    self.check_value(child, taint)

    def bind_arguments(self, call: Call, taint: Taint) -> Taint:
        pairs = zip(call.definition.params, call.args, strict=True)
        tainted = {parameter: arg for parameter, arg in pairs if taint.affects_term(arg)}
        for arg in tainted.values():
            self._check_unobservable(arg, taint)
        return taint._replace(symbols=taint.symbols.union(tainted))

    def _check_unobservable(self, term: Term, taint: Taint) -> None:
        if taint.affects_term(term) and any(
            isinstance(part, Op) and part.name in _OBSERVABLE_OPERATORS for part in walk_terms(term)
        ):
            self.reject_term(term, taint)

    def reject_term(self, term: Term, taint: Taint) -> NoReturn:
        used = (term.dependencies.reads | term.dependencies.primes) & taint.variables or taint.variables
        names = ", ".join(var.name for var in self._model.variables if used >> var.index & 1)
        message = f"it omits all or part of {names}, on which {self._description} depends"
        raise UnverifiedReductionError(message, term.location)
