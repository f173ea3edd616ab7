"""Construction of terms, with hash-consing and local simplification."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from typing import cast

from smtmc.model.errors import SmtmcError
from smtmc.model.operators import build_operator_table
from smtmc.model.order import Order
from smtmc.model.terms import And, Bind, BindKind, Const, If, Op, Or, Symbol, Term
from smtmc.model.values import FALSE, TRUE, Value

_IDENTITY_ELEMENTS = {"add": 0, "sub": 0, "mul": 1, "div": 1, "concatenate": (), "union": frozenset()}


class TermFactory:
    def __init__(self) -> None:
        self._interned_terms: dict[Hashable, Term] = {}
        self._operators = build_operator_table(Order())
        self.true, self.false = self.make_constant(TRUE), self.make_constant(FALSE)

    def intern_term(self, key: Hashable, create_term: Callable[[], Term]) -> Term:
        if key not in self._interned_terms:
            self._interned_terms[key] = create_term()
        return self._interned_terms[key]

    def intern_object[T](self, key: Hashable, create_object: Callable[[], T]) -> T:
        """Like `intern_term`, for an object that is part of a term."""
        return cast(T, self.intern_term(key, cast(Callable[[], Term], create_object)))

    def make_constant(self, value: Value) -> Term:
        return self.intern_term((Const, value), lambda: Const(value))

    def make_op(self, name: str, *operands: Term | int | str) -> Term:
        args = tuple(arg if isinstance(arg, Term) else self.make_constant(arg) for arg in operands)
        return self.intern_term((name, args), lambda: self._simplify_op(name, args))

    def _simplify_op(self, name: str, args: tuple[Term, ...]) -> Term:
        values = [arg.value for arg in args if isinstance(arg, Const)]
        # A folded interval would lose its bounds, and may be huge. A sorted set would lose its symmetry.
        if len(values) == len(args) and name not in ("interval", "sorted"):
            with suppress(SmtmcError):
                return self.make_constant(self._operators[name](*values))
        match args:
            case [Op("not", (operand,))] if name == "not":
                return operand
            case left, right if name == "same" and left is right:
                return self.true
            case left, Const(value) if name in _IDENTITY_ELEMENTS and value == _IDENTITY_ELEMENTS[name]:
                return left
            case Const(value), right if (
                name in ("add", "concatenate", "union") and value == _IDENTITY_ELEMENTS[name]
            ):
                return right
        return Op(name, args)

    def make_not(self, test: Term) -> Term:
        return self.make_op("not", test)

    def make_conjunction(self, tests: Iterable[Term]) -> Term:
        return self._make_junction(And, tests, self.true, self.false)

    def make_disjunction(self, tests: Iterable[Term]) -> Term:
        return self._make_junction(Or, tests, self.false, self.true)

    def _make_junction(
        self, term_class: type[And | Or], tests: Iterable[Term], identity: Term, absorbing: Term
    ) -> Term:
        operands = dict.fromkeys(test for test in tests if test is not identity)
        if absorbing in operands or any(self.make_not(operand) in operands for operand in operands):
            return absorbing
        if len(operands) <= 1:
            return next(iter(operands), identity)
        return self.intern_term((term_class.__name__, *operands), lambda: term_class(tuple(operands)))

    def make_ite(self, test: Term, then: Term, otherwise: Term) -> Term:
        if test is self.true or then is otherwise:
            return then
        if test is self.false:
            return otherwise
        return self.intern_term((If, test, then, otherwise), lambda: If(test, then, otherwise))

    def _make_boolean_ite(self, test: Term, then: Term, otherwise: Term) -> Term:
        for condition, constant, other in (test, then, otherwise), (self.make_not(test), otherwise, then):
            if constant is self.true:
                return self.make_disjunction([condition, other])
            if constant is self.false:
                return self.make_conjunction([self.make_not(condition), other])
        return self.make_ite(test, then, otherwise)

    def make_case(self, alternatives: Sequence[tuple[Term, Term]], is_boolean: bool = False) -> Term:
        """Return the term of the first of `alternatives` whose test holds. The last test is assumed."""
        result = alternatives[-1][1]
        for test, term in reversed(alternatives[:-1]):
            result = (self._make_boolean_ite if is_boolean else self.make_ite)(test, term, result)
        return result

    def make_binder(self, kind: BindKind, symbol: Symbol, domain: Term, body: Term) -> Term:
        if kind == "exists" and body is self.false:
            return body
        if (kind == "filter" and body is self.true) or (kind == "map" and body is symbol):
            return domain
        return self.intern_term((kind, symbol, domain, body), lambda: Bind(kind, symbol, domain, body))
