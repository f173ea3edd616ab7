"""Rewrites Apalache's `Guess(S)`, which is any element of S, into quantifiers.

A step is possible if some choice allows it, and a property must hold for every choice. A shared subterm
denotes one value, so its choices are bound around all of its occurrences.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, partial
from typing import Any, Literal, NamedTuple

from smtmc.frontends.tla.parsing.syntax import Primitive
from smtmc.frontends.tla.resolution.primitives import build_failure
from smtmc.model.errors import SourceLocation, UnsupportedError
from smtmc.model.membership import build_cardinality, build_membership, is_infinite, is_structured
from smtmc.model.model import Model
from smtmc.model.terms import (
    Action,
    And,
    Bind,
    Call,
    Const,
    Definition,
    Except,
    Fair,
    Fold,
    Hide,
    If,
    Lookup,
    Named,
    Op,
    Or,
    Pick,
    Symbol,
    Term,
    make_let,
    make_op,
    unwrap_definitions,
    walk_terms,
)
from smtmc.model.values import TRUE, intern_model_value

type Quantifier = Literal["exists", "forall"]
# For each term whose choices are already bound, the term that replaces it.
type Substitution = dict[Term, Term]

_DUAL: dict[Quantifier, Quantifier] = {"exists": "forall", "forall": "exists"}
# The lowering never duplicates an effect, and `Term.dependencies` shows which terms may contain one. Like the
# clock, and unlike a random constant, a guess has a new value at each evaluation.
_EFFECT = "clock"
# The domain of a choice whose value is not read. A model value can be compared with any other value.
_UNUSED_DOMAIN = Const(frozenset([intern_model_value("UnusedGuess")]))


@dataclass(eq=False, repr=False)
class Guess(Op):
    """`args` is the set, then the symbols in scope. Each valuation of those symbols is a separate choice."""


class Generator(Guess):
    """The guess of a `Gen`. Its set is never empty, and may be built from infinite ones."""


class GuessPrimitive(Primitive):
    """Its `build` also takes the keyword `symbols`: those in scope at the use."""


def build_guess(
    location: SourceLocation | None, elements: Term, symbols: Sequence[Symbol] = (), kind: type[Guess] = Guess
) -> Term:
    return kind(_EFFECT, (elements, *symbols), location=location)


ANY_ELEMENT = GuessPrimitive("AnyElement", (0,), build_guess)


class _Choice(NamedTuple):
    """`domain` is never empty, and may use the symbols of earlier choices."""

    symbol: Symbol
    domain: Term
    location: SourceLocation | None


def expand_guesses(model: Model) -> Model:
    """Return `model` with quantifiers in place of its guesses."""
    expander = _GuessExpander()

    expand_existential = partial(expander.expand_formula, quantifier="exists", substitution={})
    expand_universal = partial(expander.expand_formula, quantifier="forall", substitution={})

    return replace(
        model,
        init=expand_existential(model.init),
        next=expand_existential(model.next),
        checks=tuple(
            replace(
                check, term=(expand_existential if check.kind == "reach" else expand_universal)(check.term)
            )
            for check in model.checks
        ),
        fairness=tuple(map(expand_existential, model.fairness)),
        constraints=tuple(map(expand_existential, model.constraints)),
        action_constraints=tuple(map(expand_existential, model.action_constraints)),
        predicates={name: expand_universal(term) for name, term in model.predicates.items()},
        view=model.view and reject_guesses(model.view, "a VIEW"),
        symmetry=model.symmetry and reject_guesses(model.symmetry, "a SYMMETRY"),
        alias=model.alias and reject_guesses(model.alias, "an ALIAS"),
    )


def reject_guesses(term: Term, role: str) -> Term:
    """Return `term`, or if it has a guess, a term that fails on evaluation with a message about `role`."""
    guess = _find_guess(term)
    return (
        make_op("refuse", Const(f"Guess has no single value in {role}"), location=guess.location)
        if guess
        else term
    )


def _find_guess(term: Term) -> Term | None:
    subterms = walk_terms(term) if _EFFECT in term.dependencies.effects else ()
    return next((subterm for subterm in subterms if isinstance(subterm, Guess)), None)


def _create_refusal(position: str, location: SourceLocation | None) -> UnsupportedError:
    return UnsupportedError(f"Guess is not supported {position}; choose the value with \\E instead", location)


def _get_operands(term: Term) -> tuple[Term, ...]:
    """Return the subterms whose choices are also choices of `term`."""
    match term:
        case Named(body=body) | Action(body=body) | Pick(domain=body):
            return (body,)
        case Call(definition, args) if not definition.is_recursive:
            return (*args, definition.body)
        case Hide() | Fair():
            return ()
    return term.children


def _replace_operands(term: Term, operands: Sequence[Term]) -> Term:
    match term:
        case Named() | Action():
            return replace(term, body=operands[0])
        case Pick(target):
            return replace(
                term, domain=operands[0], test=build_membership(target, operands[0], term.location)
            )
        case Call(definition) if not definition.is_recursive:
            definition = Definition(definition.name, definition.params, operands[-1])
            return Call(definition, tuple(operands[:-1]), location=term.location)
        case Lookup(name):
            # This drops `at_key`, which refers to the old operands.
            return Op(name, tuple(operands), location=term.location)
        case Op() | And() | Or() | Call():
            return replace(term, args=tuple(operands))
    replacements: dict[int, Any] = {id(old): new for old, new in zip(term.children, operands, strict=True)}
    values = {field.name: getattr(term, field.name) for field in fields(term)}
    return replace(term, **{name: replacements.get(id(value), value) for name, value in values.items()})


def _split_junction(term: Term) -> Term:
    """Nest an `And` or `Or` to the right, so that a choice is bound after the guards that precede it."""
    if isinstance(term, And | Or) and len(term.args) > 2:
        return replace(term, args=(term.args[0], replace(term, args=term.args[1:])))
    return term


def _map_domains(choices: Iterable[_Choice], transform: Callable[[Term], Term]) -> list[_Choice]:
    return [choice._replace(domain=transform(choice.domain)) for choice in choices]


def _guard_choices(choices: Iterable[_Choice], condition: Term) -> list[_Choice]:
    return _map_domains(
        choices, lambda domain: If(condition, domain, _UNUSED_DOMAIN, location=domain.location)
    )


class _GuessExpander:
    def __init__(self) -> None:
        self._find_guess = cache(_find_guess)

    def expand_formula(self, term: Term, quantifier: Quantifier, substitution: Substitution) -> Term:
        """Return the formula that `term` is true for some or for all choices, depending on `quantifier`."""
        if term in substitution or not self._find_guess(term):
            return substitution.get(term, term)
        term = _split_junction(term)
        if isinstance(term, Hide | Fair):
            action_quantifier = quantifier if isinstance(term, Hide) and term.is_searched else "exists"
            actions = [self.expand_formula(child, action_quantifier, {}) for child in term.children]
            return _replace_operands(term, actions)
        choices: list[_Choice] = []
        if quantifiers := _get_operand_quantifiers(term, quantifier):
            operands = _get_operands(term)
            values = [
                operand
                for operand, operand_quantifier in zip(operands, quantifiers, strict=True)
                if operand_quantifier is None
            ]
            shared_terms = (
                []
                if _is_distributive(quantifier, term) and not values
                else self._find_shared_terms(term, substitution)
            )
            substitution = self._bind_terms([*shared_terms, *values], substitution, choices)
            formulas = [
                self.expand_formula(operand, operand_quantifier or quantifier, substitution)
                for operand, operand_quantifier in zip(operands, quantifiers, strict=True)
            ]
            result = _replace_operands(term, formulas)
        else:
            result = self._extract_choices(term, substitution, choices)
        for choice in reversed(choices):
            if term.dependencies.is_temporal:
                raise _create_refusal("where one choice spans a temporal formula", choice.location)
            result = _quantify_formula(quantifier, choice, result)
        return result

    def _bind_terms(
        self, terms: Sequence[Term], substitution: Substitution, choices: list[_Choice]
    ) -> Substitution:
        """Append the choices of `terms` to `choices`, and return `substitution` extended with `terms`."""
        unique_terms = list(dict.fromkeys(terms))
        values = (
            self._extract_choices(make_op("tuple", *unique_terms), substitution, choices).children
            if unique_terms
            else ()
        )
        return substitution | dict(zip(unique_terms, values, strict=True))

    def _find_shared_terms(self, term: Term, substitution: Substitution) -> list[Term]:
        """Return the maximal subterms with a guess that one evaluation of `term` may read repeatedly."""

        def iterate_subterms(roots: Iterable[Term], is_boundary: Callable[[Term], bool]) -> Iterator[Term]:
            pending, visited = list(roots)[::-1], set()
            while pending:
                subterm = pending.pop()
                if subterm not in visited and subterm not in substitution and self._find_guess(subterm):
                    visited.add(subterm)
                    yield subterm
                    pending += () if is_boundary(subterm) else reversed(_get_operands(subterm))

        def is_shared(subterm: Term) -> bool:
            is_in_scope = subterm.dependencies.free_symbols <= term.dependencies.free_symbols
            is_formula = isinstance(subterm, Named | Call | And | Or | If) and subterm.dependencies.primes
            return counts[subterm] > 1 and is_in_scope and not is_formula

        operands = _get_operands(term)
        subterms = [list(iterate_subterms([operand], lambda _: False)) for operand in operands]
        counts = Counter(subterm for group in subterms for subterm in group)
        if isinstance(term, Bind | Fold):
            counts.update(
                subterm
                for subterm in subterms[-1]
                if subterm.dependencies.free_symbols <= term.dependencies.free_symbols
            )
        candidates = list(iterate_subterms(operands, is_shared))
        for subterm in candidates:
            if isinstance(subterm, Guess) and counts[subterm] > 1 and not is_shared(subterm):
                raise _create_refusal("in a function that is applied without being built", subterm.location)
        return list(filter(is_shared, candidates))

    def _extract_choices(self, term: Term, substitution: Substitution, choices: list[_Choice]) -> Term:
        """Append the choices of `term` to `choices`, and return its value in terms of their symbols."""
        if term in substitution or not self._find_guess(term):
            return substitution.get(term, term)
        if isinstance(term, Hide | Fair):
            return self.expand_formula(term, "exists", {})
        if (
            isinstance(term, Call)
            and term.definition.is_recursive
            and (guess := self._find_guess(term.definition.body))
        ):
            raise _create_refusal("in a recursive definition", guess.location)
        term = _split_junction(term)
        substitution = self._bind_terms(self._find_shared_terms(term, substitution), substitution, choices)
        operands: list[Term] = []
        for operand in _get_operands(term):
            operand_choices: list[_Choice] = []
            value = self._extract_choices(operand, substitution, operand_choices)
            lifted_choices, value = (
                _lift_choices(term, operands, operand_choices, value) if operand_choices else ([], value)
            )
            choices += lifted_choices
            operands.append(value)
        if isinstance(term, Generator):
            choices.append(_Choice(Symbol("seed"), operands[0], term.location))
            return choices[-1].symbol
        if isinstance(term, Guess):
            return _add_choice(operands[0], term.location, choices)
        return _replace_operands(term, operands)


def _get_operand_quantifiers(term: Term, quantifier: Quantifier) -> list[Quantifier | None]:
    """Return each operand's quantifier (None if its value is needed), or [] if `term` is no connective."""
    match term:
        case And() | Or() | Named() | Action() | Op("always" | "eventually"):
            return [quantifier] * len(_get_operands(term))
        case Op("not"):
            return [_DUAL[quantifier]]
        case If(otherwise=Const(value)) if value is TRUE and term.dependencies.is_temporal:
            return [_DUAL[quantifier], quantifier, quantifier]
        case If():
            return [None, quantifier, quantifier]
        case Bind("exists" | "forall"):
            return [None, quantifier]
        case Call(definition, args) if not definition.is_recursive:
            return [*(None for _ in args), quantifier]
    return []


def _is_distributive(quantifier: Quantifier, term: Term) -> bool:
    return isinstance(term, Or if quantifier == "exists" else And)


def _quantify_formula(quantifier: Quantifier, choice: _Choice, body: Term) -> Term:
    symbol, domain, location = choice
    if isinstance(domain, If) and is_structured(domain):
        # The encoder chooses from a large set without enumerating it only if that set is the entire domain.
        then, otherwise = (
            _quantify_formula(quantifier, choice._replace(domain=branch), body)
            for branch in (domain.then, domain.otherwise)
        )
        return If(domain.test, then, otherwise, location=location)
    return Bind(quantifier, symbol, domain, body, location=location)


def _add_choice(elements: Term, location: SourceLocation | None, choices: list[_Choice]) -> Term:
    symbol = Symbol("guess")
    if is_infinite(elements):
        if not isinstance(unwrap_definitions(elements), Const):
            raise _create_refusal("on an infinite set other than Nat and Int", location)
        choices.append(_Choice(symbol, elements, location))
        return symbol
    is_empty = make_op("eq", build_cardinality(elements, location), Const(0), location=location)
    choices.append(_Choice(symbol, If(is_empty, _UNUSED_DOMAIN, elements, location=location), location))
    message = "Guess of the empty set can be any value; test for the empty set first"
    return If(is_empty, build_failure(location, message), symbol, location=location)


def _lift_choices(
    term: Term, earlier_operands: Sequence[Term], choices: list[_Choice], value: Term
) -> tuple[list[_Choice], Term]:
    """Move `choices` outside `term`. They belong to the operand after `earlier_operands`, now `value`."""
    location = term.location
    match term, earlier_operands:
        case (And() | If(), [condition]):
            return _guard_choices(choices, condition), value
        case (Or(), [condition]) | (If(), [condition, _]):
            return _guard_choices(choices, make_op("not", condition, location=location)), value
        case Call(definition, args), _ if len(earlier_operands) == len(args):
            params, values = definition.params, tuple(earlier_operands)
            return _map_domains(choices, lambda domain: Call(Definition("", params, domain), values)), value
        case Except(old=old), [function, key]:
            entry = make_op("apply", function, key, location=location)
            is_updated = make_op("in", key, make_op("domain", function, location=location), location=location)
            return _guard_choices(_map_domains(choices, partial(make_let, old, entry)), is_updated), value
        case (Fold(), [_, _]) | (Bind("select"), [_]):
            raise _create_refusal("in the operator of a fold or of SelectSeq", choices[0].location)
        case Bind(symbol=key), [keys]:
            return _tabulate_choices(key, keys, choices, value)
    return choices, value


def _tabulate_choices(
    key: Symbol, keys: Term, choices: list[_Choice], value: Term
) -> tuple[list[_Choice], Term]:
    """Replace each choice that is made for every `key` in `keys` by the choice of a function on `keys`."""
    tables: list[_Choice] = []

    def bind_entries(body: Term) -> Term:
        for choice, table in zip(choices, tables, strict=False):
            if choice.symbol in body.dependencies.free_symbols:
                body = make_let(
                    choice.symbol, make_op("apply", table.symbol, key, location=choice.location), body
                )
        return body

    for _, domain, location in choices:
        domain, table = bind_entries(domain), Symbol("guess")
        values = make_op("flatten", Bind("map", key, keys, domain, location=location), location=location)
        if key in domain.dependencies.free_symbols:
            entry = make_op("apply", table, key, location=location)
            is_valid = Bind(
                "forall", key, keys, make_op("in", entry, domain, location=location), location=location
            )
            functions: Term = Bind(
                "filter", table, make_op("functions", keys, values, location=location), is_valid
            )
        else:
            functions = make_op("functions", keys, domain, location=location)
        tables.append(_Choice(Symbol("guess"), functions, location))
    return tables, bind_entries(value)
