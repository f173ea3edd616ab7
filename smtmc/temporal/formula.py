"""Propositional temporal formulas in negation normal form. Each position of a behavior is a step."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

type Kind = Literal["atom", "not-atom", "and", "or", "always", "eventually"]


class TemporalFormula(NamedTuple):
    """Construct one with the `make_` functions, which simplify it. `atom` is an atom's index."""

    kind: Kind
    parts: tuple[TemporalFormula, ...] = ()
    atom: int = -1

    @property
    def is_temporal(self) -> bool:
        return self.kind in ("always", "eventually") or any(part.is_temporal for part in self.parts)

    @property
    def is_prefix_independent(self) -> bool:
        """Whether it is a combination of `[]<>` and `<>[]`, and so has the same value at every position."""
        if self.kind in ("and", "or"):
            return all(part.is_prefix_independent for part in self.parts)
        return {self.kind, *(part.kind for part in self.parts)} == {"always", "eventually"}

    def list_operands(self, kind: Kind) -> tuple[TemporalFormula, ...]:
        return self.parts if self.kind == kind else (self,)


TRUE_FORMULA, FALSE_FORMULA = TemporalFormula("and"), TemporalFormula("or")
_DUALS: dict[Kind, Kind] = {"atom": "not-atom", "and": "or", "always": "eventually"}
_DUALS |= {dual: kind for kind, dual in _DUALS.items()}


def make_negation(formula: TemporalFormula) -> TemporalFormula:
    return TemporalFormula(_DUALS[formula.kind], tuple(map(make_negation, formula.parts)), formula.atom)


def _join_formulas(kind: Kind, formulas: Iterable[TemporalFormula]) -> TemporalFormula:
    """Join `formulas` with `kind`. Short-circuit, since the remaining formulas may be undefined."""
    parts: dict[TemporalFormula, None] = {}
    for formula in formulas:
        if formula == TemporalFormula(_DUALS[kind]):
            return formula
        parts.update(dict.fromkeys(formula.list_operands(kind)))
    return next(iter(parts)) if len(parts) == 1 else TemporalFormula(kind, tuple(parts))


def make_conjunction(formulas: Iterable[TemporalFormula]) -> TemporalFormula:
    return _join_formulas("and", formulas)


def make_disjunction(formulas: Iterable[TemporalFormula]) -> TemporalFormula:
    return _join_formulas("or", formulas)


def make_always(body: TemporalFormula) -> TemporalFormula:
    """Return `[]body`, with each `[]<>` and `<>[]` hoisted so that it can become an acceptance condition."""
    if body.kind == "always" or body.is_prefix_independent:
        return body
    if body.kind == "and" and body.is_temporal:
        return make_conjunction(map(make_always, body.parts))
    if body.kind == "or":
        if independent_parts := [part for part in body.parts if part.is_prefix_independent]:
            remainder = make_disjunction(part for part in body.parts if not part.is_prefix_independent)
            return make_disjunction([make_always(remainder), *independent_parts])
        if all(part.kind == "eventually" for part in body.parts):
            body = TemporalFormula("eventually", (make_disjunction(part.parts[0] for part in body.parts),))
    return TemporalFormula("always", (body,))


def make_eventually(body: TemporalFormula) -> TemporalFormula:
    return make_negation(make_always(make_negation(body)))
