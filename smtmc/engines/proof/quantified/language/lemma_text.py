"""Formats lemmas as TLA+."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, count
from typing import NamedTuple

from smtmc.engines.proof.quantified.language.atoms import (
    ELEMENT,
    Atom,
    Text,
    format_text,
    list_parameters,
)
from smtmc.engines.proof.quantified.language.lemmas import (
    ANY_ORDER,
    BOUND,
    EQUAL,
    GREATER,
    LESS,
    AtomLiteral,
    Lemma,
    Literal,
    QuantifiedLiteral,
    Relation,
    list_variables,
)
from smtmc.engines.proof.quantified.language.spec_instance import INTEGERS, NATURALS, Sort, SpecInstance

_OPERATORS = {
    LESS: "<",
    EQUAL: "=",
    GREATER: ">",
    LESS | EQUAL: "<=",
    LESS | GREATER: "#",
    EQUAL | GREATER: ">=",
}


class _Formula(NamedTuple):
    text: str
    is_compound: bool = False


def _format_operand(formula: _Formula) -> str:
    return f"({formula.text})" if formula.is_compound else formula.text


def _join_formulas(operator: str, formulas: Sequence[_Formula]) -> str:
    return formulas[0].text if len(formulas) == 1 else f" {operator} ".join(map(_format_operand, formulas))


class _LemmaFormatter:
    def __init__(self, lemma: Lemma, instance: SpecInstance) -> None:
        self._lemma, self._instance, self._used_names = lemma, instance, set[str]()
        # Variables are named in the order of their first use.
        self._variables = list_variables(*sorted(lemma.literals, key=_is_negative))
        self._names = {index: self._allocate_name(lemma.sorts[index]) for index in self._variables}
        self._element_name = self._allocate_name(ELEMENT.sort)
        self._ranges = self._find_ranges()

    def _allocate_name(self, sort: Sort) -> str:
        """Return an unused name after the initial of `sort`, in upper case for a set."""
        initial = sort.text[0].lower() if sort.text[0].isalpha() else "i"
        initial = "Q" if sort.member_sort else "i" if sort in (NATURALS, INTEGERS) else initial
        suffixes = count(1) if self._lemma.sorts.count(sort) > 1 else chain([""], count(1))
        names = (f"{initial}{suffix}" for suffix in suffixes)
        name = next(
            name for name in names if name not in self._used_names and not self._instance.is_defined(name)
        )
        self._used_names.add(name)
        return name

    def _format_text(self, text: Text, atom: Atom, arguments: Sequence[str]) -> str:
        return format_text(
            text, {ELEMENT: self._element_name, **dict(zip(atom.parameters, arguments, strict=True))}
        )

    def _format_atom(self, atom: Atom, arguments: Sequence[str], is_positive: bool) -> _Formula:
        if atom.negation and not is_positive:
            return _Formula(self._format_text(atom.negation, atom, arguments))
        text, is_compound = self._format_text(atom.text, atom, arguments), atom.is_compound
        for index, elements in self._ranges.items():
            # The quantifier of this variable makes the guard redundant.
            text = re.sub(
                rf"(^|(?<=/\\ )){re.escape(f'{self._names[index]} \\in {elements}')} /\\ ", "", text
            )
        if is_positive:
            return _Formula(text, is_compound and ("/\\" in text or "\\E" in text))
        return _Formula(f"~({text})" if is_compound or " > " in text else f"~{text}")

    def _generate_ranges(self, bound_indices: Collection[int]) -> Iterator[tuple[int, str]]:
        """Yield variables with finite sets, over `bound_indices`, outside of which the lemma is true."""
        for literal in self._lemma.literals:
            if isinstance(literal, AtomLiteral) and literal.is_positive:
                indices = dict(zip(literal.atom.parameters, literal.arguments, strict=True))
                names = [self._names[index] for index in literal.arguments]
                for parameter, elements in literal.atom.ranges:
                    if all(indices[other] in bound_indices for other in list_parameters(elements)):
                        yield indices[parameter], self._format_text(elements, literal.atom, names)
        for left, right, orders in self._lemma.relations:
            lower, upper = (left, right) if orders & LESS else (right, left)
            if self._lemma.sorts[left] == NATURALS and upper in bound_indices and orders != LESS | GREATER:
                yield lower, f"0..{self._names[upper]}"

    def _find_ranges(self) -> dict[int, str]:
        """Return a finite set for each variable of an infinite sort that has one, in dependency order.

        A variable with a single value is named by the expression of that value.
        """
        sorts, ranges = self._lemma.sorts, dict[int, str]()
        bound_indices = [index for index, sort in enumerate(sorts) if sort not in (NATURALS, INTEGERS)]
        while entry := next(
            (entry for entry in self._generate_ranges(bound_indices) if entry[0] not in bound_indices), None
        ):
            index, elements = entry
            if singleton := re.fullmatch(r"\{([^:{}]*)\}", elements):
                self._names[index] = singleton[1]
            ranges[index] = elements
            bound_indices.append(index)
        return ranges

    def _format_literal(self, literal: Literal, is_negated: bool) -> _Formula:
        is_positive = literal.is_positive != is_negated
        if isinstance(literal, AtomLiteral):
            return self._format_atom(
                literal.atom, [self._names[index] for index in literal.arguments], is_positive
            )
        quantifier = literal.quantifier
        bound_name = self._names[BOUND] = self._allocate_name(quantifier.sort)
        arguments = [self._names[index] for index in literal.quantifier_arguments]
        is_comprehension = quantifier.membership and not quantifier.family
        is_universal = is_positive or is_comprehension
        parts = [self._format_literal(part, not is_universal) for part in literal.body]
        body = _join_formulas("\\/" if is_universal else "/\\", parts)
        inner, outer = ("\\A", "\\E") if is_universal else ("\\E", "\\A")
        if not quantifier.membership:
            return _Formula(f"{inner} {bound_name} \\in {quantifier.sort.text} : {body}", is_compound=True)
        if not quantifier.family:
            members = f"{{{bound_name} \\in {quantifier.sort.text} : {body}}}"
            return self._format_atom(quantifier.membership, [members, *arguments], is_positive)
        family = format_text(quantifier.family, dict(zip(quantifier.parameters, arguments, strict=True)))
        quorum = self._allocate_name(quantifier.sort.powerset)
        return _Formula(f"{outer} {quorum} \\in {family} : {inner} {bound_name} \\in {quorum} : {body}", True)

    def _format_part(self, part: Literal | Relation, is_negated: bool) -> _Formula:
        if not isinstance(part, Relation):
            return self._format_literal(part, is_negated)
        operator = _OPERATORS[part.orders ^ ANY_ORDER * is_negated]
        names = [self._names[part.left], self._names[part.right]]
        return _Formula(f" {operator} ".join(sorted(names) if operator in ("=", "#") else names))

    def _format_implication(self, tautologies: Collection[str]) -> str:
        """Return the matrix of the lemma. Its conclusions are the parts that read better when negated."""
        lemma = self._lemma
        parts = [*lemma.literals, *lemma.relations]
        conclusions: Sequence[Literal | Relation] = (
            [literal for literal in lemma.literals if _is_negative(literal)]
            or [relation for relation in lemma.relations if relation.orders == LESS | GREATER]
            or [max(reversed(parts), key=lambda part: type(part) is QuantifiedLiteral)]
        )
        premises = [self._format_part(part, False) for part in parts if part not in conclusions]
        premises = [premise for premise in premises if premise.text not in tautologies]
        conclusion = _join_formulas("\\/", [self._format_part(part, True) for part in conclusions])
        premise = " /\\ ".join(map(_format_operand, premises))
        return f"{premise} => {conclusion}" if premises else conclusion

    def format_lemma(self) -> str:
        names, sorts = self._names, self._lemma.sorts
        variables_by_sort: dict[Sort, list[str]] = {}
        for index in self._variables:
            if index not in self._ranges:
                variables_by_sort.setdefault(sorts[index], []).append(names[index])
        sort_bounds = ", ".join(
            f"{', '.join(group)} \\in {sort.text}" for sort, group in variables_by_sort.items()
        )
        range_bounds = [
            f"{names[index]} \\in {elements}"
            for index, elements in self._ranges.items()
            if elements != f"{{{names[index]}}}"
        ]
        matrix = self._format_implication([*range_bounds, *(f"{name} = {name}" for name in names.values())])
        return "".join(f"\\A {bound} : " for bound in [sort_bounds, *range_bounds] if bound) + matrix


def _is_negative(literal: Literal) -> bool:
    if isinstance(literal, QuantifiedLiteral) and not literal.quantifier.membership:
        return not any(part.is_positive for part in literal.body)
    return not literal.is_positive


def format_lemma(lemma: Lemma, instance: SpecInstance) -> str:
    return _LemmaFormatter(lemma, instance).format_lemma()
