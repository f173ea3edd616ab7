"""Quantified lemmas, each the negation of a cube."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from smtmc.engines.proof.quantified.language.atoms import Atom, Quantifier
from smtmc.engines.proof.quantified.language.spec_instance import Sort

# A relation between two variables is the union of the orders that it admits.
LESS, EQUAL, GREATER = 1, 2, 4
ANY_ORDER = LESS | EQUAL | GREATER
# The argument that stands for the element that a quantifier binds.
BOUND = -1


class AtomLiteral(NamedTuple):
    """`arguments` are indices of variables."""

    atom: Atom
    arguments: tuple[int, ...]
    is_positive: bool


class QuantifiedLiteral(NamedTuple):
    """`quantifier` applied to the disjunction of `body`."""

    quantifier: Quantifier
    quantifier_arguments: tuple[int, ...]
    body: tuple[AtomLiteral, ...]
    is_positive: bool

    @property
    def arguments(self) -> tuple[int, ...]:
        return (*self.quantifier_arguments, *(index for literal in self.body for index in literal.arguments))


type Literal = AtomLiteral | QuantifiedLiteral


def replace_arguments[T: Literal](literal: T, arguments: Iterator[int]) -> T:
    """Return `literal` with the next items of `arguments` as its arguments."""
    if isinstance(literal, AtomLiteral):
        return literal._replace(arguments=tuple([next(arguments) for _ in literal.arguments]))
    return literal._replace(
        quantifier_arguments=tuple([next(arguments) for _ in literal.quantifier_arguments]),
        body=tuple([replace_arguments(part, arguments) for part in literal.body]),
    )


def rename_variables[T: Literal](literal: T, images: Mapping[int, int] | Sequence[int]) -> T:
    return replace_arguments(
        literal, (BOUND if index == BOUND else images[index] for index in literal.arguments)
    )


def list_variables(*literals: Literal) -> list[int]:
    return list(dict.fromkeys(index for literal in literals for index in literal.arguments if index != BOUND))


class Relation(NamedTuple):
    left: int
    right: int
    orders: int


@dataclass(frozen=True)
class Lemma:
    """For no values of the variables, which have `sorts`, do all `literals` and `relations` hold."""

    sorts: tuple[Sort, ...]
    literals: tuple[Literal, ...]
    relations: tuple[Relation, ...] = ()


def merge_variables(lemma: Lemma, kept: int, removed: int) -> Lemma | None:
    """Return the case of `lemma` in which two variables are equal, or None if its relations exclude that."""
    images = [index - (index > removed) for index in range(len(lemma.sorts))]
    images[removed] = images[kept]
    relations: dict[tuple[int, int], int] = {}
    for left, right, orders in lemma.relations:
        if images[left] > images[right]:
            left, right = right, left
            orders = orders & EQUAL | LESS * bool(orders & GREATER) | GREATER * bool(orders & LESS)
        pair = images[left], images[right]
        relations[pair] = relations.get(pair, EQUAL if pair[0] == pair[1] else ANY_ORDER) & orders
    if not all(relations.values()):
        return None
    return Lemma(
        lemma.sorts[:removed] + lemma.sorts[removed + 1 :],
        tuple(dict.fromkeys(rename_variables(literal, images) for literal in lemma.literals)),
        tuple(Relation(left, right, orders) for (left, right), orders in relations.items() if left != right),
    )
