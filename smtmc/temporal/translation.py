"""Translates a model's fairness and liveness properties into acceptance cases, for every engine.

A property fails if some behavior satisfies one of its cases. Actions occur only as `[][A]_v` and `<><<A>>_v`,
so every formula is invariant under stuttering.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple

from smtmc.evaluator.compiler.expressions import is_evaluated_once
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import SourceLocation, UnsupportedError
from smtmc.model.model import Check, Model
from smtmc.model.terms import And, Bind, Call, Const, Fair, If, Named, Op, Or, Symbol, Term, make_let, make_op
from smtmc.model.values import TRUE, Value
from smtmc.temporal.formula import (
    FALSE_FORMULA,
    TRUE_FORMULA,
    TemporalFormula,
    make_always,
    make_conjunction,
    make_disjunction,
    make_eventually,
    make_negation,
)
from smtmc.temporal.tuning import TUNING

type Bindings = dict[Symbol, Value]
_DETERMINISTIC_EFFECTS = frozenset({"print", "tlc_set"})


@dataclass(frozen=True)
class TemporalAtom:
    """A state predicate or an action, with the `values` of `term.free_symbols`.

    The action of a fairness condition never stutters, and starts only where the atom at `enabled_atom_index`
    holds.
    """

    term: Term
    values: tuple[Value, ...]
    enabled_atom_index: int | None = field(default=None, compare=False)

    @property
    def is_action(self) -> bool:
        return bool(self.term.dependencies.primes)

    @cached_property
    def closed_term(self) -> Term:
        term = self.term
        for symbol, value in zip(self.term.free_symbols, self.values, strict=True):
            term = make_let(symbol, Const(value), term)
        return term


class StreettPair(NamedTuple):
    """If infinitely many steps satisfy `trigger`, so do infinitely many `response`. Neither is temporal."""

    trigger: TemporalFormula
    response: TemporalFormula


class AcceptanceCase(NamedTuple):
    """The behaviors that satisfy all `conditions` and `residual_formula`."""

    conditions: tuple[StreettPair, ...]
    residual_formula: TemporalFormula


class Premise(NamedTuple):
    """The left side of a `~>` in a property, for any values of the quantifiers around it."""

    check: Check
    formula: TemporalFormula
    location: SourceLocation | None


class LivenessProblem(NamedTuple):
    """Formulas index `atoms`. `fair_cases` has the fair behaviors, `violations` those that fail a check."""

    atoms: tuple[TemporalAtom, ...] = ()
    fair_cases: tuple[AcceptanceCase, ...] = ()
    violations: dict[Check, tuple[AcceptanceCase, ...]] = {}  # noqa: RUF012  (never changed)
    premises: tuple[Premise, ...] = ()

    @property
    def predicates(self) -> tuple[Term, ...]:
        return tuple(atom.closed_term for atom in self.atoms)


def translate_liveness(model: Model, has_queue: bool = False) -> LivenessProblem:
    """Return an empty problem if `model` has no liveness check.

    With `has_queue`, a property may read `TLCGet("queue")`, as those for trace validation do.
    """
    if not model.get_checks("liveness"):
        return LivenessProblem()
    expander = _Expander(Evaluator(model, quiet=True))
    fairness = expander.expand_term(And(model.fairness), {})
    expander.has_queue = has_queue
    violations, premises = {}, []
    for check in model.get_checks("liveness"):
        expander.premises.clear()
        disjuncts = make_negation(expander.expand_term(check.term, {})).list_operands("or")
        violations[check] = tuple(
            case for disjunct in disjuncts for case in _split_cases(make_conjunction([fairness, disjunct]))
        )
        premises += [
            Premise(check, make_disjunction(instances), term.location)
            for term, instances in expander.premises.items()
        ]
    return LivenessProblem(tuple(expander.atoms), tuple(_split_cases(fairness)), violations, tuple(premises))


def _split_cases(
    formula: TemporalFormula, max_cases: int = TUNING.max_distributed_cases
) -> Iterator[AcceptanceCase]:
    parts = formula.list_operands("and")
    conditions = {part: condition for part in parts if (condition := _match_streett_pair(part))}
    disjunctions = []
    for part in parts:
        if part.kind == "or" and part.is_temporal and part not in conditions and len(part.parts) <= max_cases:
            disjunctions.append(part)
            max_cases //= len(part.parts)
    if disjunctions:
        other_conjuncts = [part for part in parts if part not in disjunctions]
        for disjuncts in product(*(disjunction.parts for disjunction in disjunctions)):
            yield from _split_cases(make_conjunction([*other_conjuncts, *disjuncts]), max_cases)
    elif formula != FALSE_FORMULA:
        residual_formula = make_conjunction(part for part in parts if part not in conditions)
        # The residual formula implies this pair, which rejects most loops without examining a prefix.
        implied = (
            [StreettPair(make_negation(persistent_condition), FALSE_FORMULA)]
            if (persistent_condition := _derive_persistent_condition(residual_formula)) != TRUE_FORMULA
            else []
        )
        yield AcceptanceCase((*conditions.values(), *implied), residual_formula)


def _derive_persistent_condition(formula: TemporalFormula) -> TemporalFormula:
    """Return a condition that eventually holds on every step, if `formula` holds at some position."""
    if not formula.is_temporal:
        return TRUE_FORMULA
    if formula.kind == "always" and not formula.parts[0].is_temporal:
        return formula.parts[0]
    return (make_disjunction if formula.kind == "or" else make_conjunction)(
        map(_derive_persistent_condition, formula.parts)
    )


def _match_streett_pair(formula: TemporalFormula) -> StreettPair | None:
    """Convert a disjunction of any number of `[]<>P` and at most one `<>[]Q`. Otherwise return None."""
    recurring, persistent = list[TemporalFormula](), list[TemporalFormula]()
    for part in formula.list_operands("or"):
        match part:
            case ("always", [("eventually", [body], _)], _) if not body.is_temporal:
                recurring.append(body)
            case ("eventually", [("always", [body], _)], _) if not body.is_temporal and not persistent:
                persistent.append(body)
            case _:
                return None
    return StreettPair(make_negation(make_disjunction(persistent)), make_disjunction(recurring))


def _is_constant(term: Term) -> bool:
    return term.dependencies.is_stateless and term.dependencies.effects <= {"print"}


def _reject_nondeterminism(atom: Term, has_queue: bool) -> None:
    """Reject an `atom` whose value can change on reevaluation: it would make fair behaviors look unfair."""
    pending, visited = [atom], set()
    while pending:
        term = pending.pop()
        is_cached_constant = (
            term.dependencies.is_stateless and not term.free_symbols and is_evaluated_once(term)
        )
        match term:
            case Op("tlc_set"):
                continue  # It is TRUE, whatever its operands read.
            case Op("tlc_get", (Const("queue"),)) if has_queue:
                continue
        if (
            term not in visited
            and (effects := term.dependencies.effects - _DETERMINISTIC_EFFECTS)
            and not is_cached_constant
        ):
            if isinstance(term, Op) and term.name in effects:
                message = (
                    "this depends on the run, so it has no fixed value in a temporal formula or in fairness"
                )
                raise UnsupportedError(message, term.location)
            visited.add(term)
            pending += [*term.children, *([term.definition.body] if isinstance(term, Call) else [])]


class _Expander:
    """Expands definitions and quantifiers down to the maximal subterms that are not temporal."""

    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self.has_queue = False
        self.atoms: dict[TemporalAtom, int] = {}
        self.premises: dict[Term, list[TemporalFormula]] = {}
        self._make_sorted_domain = cache(
            lambda domain, location: make_op("sorted", domain, location=location)
        )

    def expand_term(self, term: Term, bindings: Bindings) -> TemporalFormula:
        def expand_subterm(part: Term) -> TemporalFormula:
            return self.expand_term(part, bindings)

        if not term.dependencies.is_temporal:
            if term.dependencies.primes:
                message = "an action can occur in a temporal formula only as [][A]_v or <><<A>>_v"
                raise UnsupportedError(message, term.location)
            return self._make_atom(term, bindings)
        match term:
            case Op("always" | "eventually" as name, (body,)):
                self._record_premise(term, bindings)
                operand = (
                    expand_subterm(body) if body.dependencies.is_temporal else self._make_atom(body, bindings)
                )
                return make_always(operand) if name == "always" else make_eventually(operand)
            case Fair(strong, enabled, step):
                enabled_atom = self._make_atom(enabled, bindings)
                disabled, step_atom = (
                    make_negation(enabled_atom),
                    self._make_atom(step, bindings, enabled_atom),
                )
                exemption = (
                    make_eventually(make_always(disabled))
                    if strong
                    else make_always(make_eventually(disabled))
                )
                return make_disjunction([exemption, make_always(make_eventually(step_atom))])
            case And(parts):
                return make_conjunction(map(expand_subterm, parts))
            case Or(parts):
                return make_disjunction(map(expand_subterm, parts))
            case Op("not", (body,)):
                return make_negation(expand_subterm(body))
            case Op("iff", (left, right)):
                return expand_subterm(If(left, right, make_op("not", right)))
            case If(test, then, Const(value)) if value is TRUE:
                return expand_subterm(Or((make_op("not", test), then)))
            case If(test, then, otherwise):
                return expand_subterm(Or((And((test, then)), And((make_op("not", test), otherwise)))))
            case Named(_, _, body):
                return expand_subterm(body)
            case Call(definition, args):
                values = [self._evaluate_constant(arg, bindings) for arg in args]
                arguments = dict(zip(definition.params, values, strict=True))
                return self.expand_term(definition.body, bindings | arguments)
            case Bind("forall" | "exists" as kind, symbol, domain, body):
                items = self._evaluate_constant(self._make_sorted_domain(domain, term.location), bindings)
                instances = (self.expand_term(body, bindings | {symbol: item}) for item in items)
                return make_conjunction(instances) if kind == "forall" else make_disjunction(instances)
        raise UnsupportedError(
            "a temporal formula cannot be an operand of this operator; use a Boolean or temporal operator",
            term.location,
        )

    def _evaluate_constant(self, term: Term, bindings: Bindings) -> Value:
        if not _is_constant(term):
            message = (
                "around a temporal formula this must be a constant, but it depends on the state or the run"
            )
            raise UnsupportedError(message, term.location)
        return self._evaluator.evaluate_term(term, bindings=bindings)

    def _make_atom(
        self, term: Term, bindings: Bindings, enabled: TemporalFormula = TRUE_FORMULA
    ) -> TemporalFormula:
        if _is_constant(term):
            return (
                TRUE_FORMULA if self._evaluator.evaluate_predicate(term, bindings=bindings) else FALSE_FORMULA
            )
        match term:
            case Op("not", (body,)):
                return make_negation(self._make_atom(body, bindings))
        _reject_nondeterminism(term, self.has_queue)
        values = tuple(bindings[symbol] for symbol in term.free_symbols)
        atom = TemporalAtom(term, values, enabled.atom if enabled.kind == "atom" else None)
        return TemporalFormula("atom", (), self.atoms.setdefault(atom, len(self.atoms)))

    def _record_premise(self, term: Term, bindings: Bindings) -> None:
        match term:
            case Op("always", (If(premise, Op("eventually"), Const(value)),)):
                if value is TRUE and not premise.dependencies.is_temporal:
                    self.premises.setdefault(term, []).append(self.expand_term(premise, bindings))
