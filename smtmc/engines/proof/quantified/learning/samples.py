"""Bit-parallel evaluation of lemmas on states that every invariant must admit."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, reduce

import numpy as np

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
    rename_variables,
    replace_arguments,
)
from smtmc.engines.proof.quantified.language.spec_instance import Sort
from smtmc.engines.proof.quantified.learning.finite_system import Array, FiniteSystem, compare_columns
from smtmc.engines.proof.quantified.tuning import TUNING

_WORD_BITS = 64


class SampleSet:
    """`values` has a row for each ground atom of `system`, and a column for each state."""

    def __init__(self, system: FiniteSystem, values: Array) -> None:
        self.system = system
        values = np.pad(values, ((0, 0), (0, -values.shape[1] % _WORD_BITS)), mode="wrap")
        self._words = np.packbits(values, axis=1, bitorder="little").view(np.uint64)
        self._tabulate_literal = lru_cache(256)(self._compute_table)

    def get_states(self, indices: Array) -> Array:
        """Return a row of the ground atoms' values for each of the samples `indices`."""
        columns = self._words.view(np.uint8)[:, indices >> 3]
        return (columns >> (indices & 7).astype(np.uint8) & 1).T

    def evaluate_cube(self, lemma: Lemma) -> tuple[Array, Array]:
        """Return the bindings of `lemma`, in columns, and for each the bitset of violating samples."""
        bindings = self.system.list_bindings(lemma.sorts, lemma.relations)
        word_count = max(1, TUNING.max_evaluated_words // max(1, bindings.shape[1]))
        columns = (
            self._evaluate_literal(literal, lemma.sorts, bindings, word_count) for literal in lemma.literals
        )
        words = reduce(np.bitwise_and, columns)
        return bindings, np.broadcast_to(words, (bindings.shape[1], words.shape[-1]))

    def admits_lemma(self, lemma: Lemma) -> bool:
        return not self.evaluate_cube(lemma)[1].any()

    def _evaluate_literal(
        self, literal: Literal, sorts: tuple[Sort, ...], bindings: Array, word_count: int
    ) -> Array:
        if isinstance(literal, AtomLiteral):
            indices = self.system.atom_indices[literal.atom][tuple(bindings[list(literal.arguments)])]
            words = self._words[indices, :word_count]
        else:
            variables = list_variables(literal)
            normal_form = rename_variables(literal, {index: rank for rank, index in enumerate(variables)})
            table = self._tabulate_literal(normal_form, tuple(sorts[index] for index in variables))
            words = table[(*bindings[variables], slice(word_count))]
        return words if literal.is_positive else ~words

    def _compute_table(self, literal: QuantifiedLiteral, sorts: tuple[Sort, ...]) -> Array:
        """Return the samples that satisfy `literal`, taken as positive, with an axis for each variable."""
        system, quantifier, word_count = self.system, literal.quantifier, self._words.shape[1]
        # `BOUND` indexes the last row of the bindings.
        bindings = system.list_bindings((*sorts, quantifier.sort), ())
        parts = (self._evaluate_literal(part, sorts, bindings, word_count) for part in literal.body)
        body = reduce(np.bitwise_or, parts).reshape(-1, *system.get_shape([quantifier.sort]), word_count)
        if quantifier.membership:
            arguments = system.list_bindings(sorts, ())[list(literal.quantifier_arguments)]
            table = np.zeros_like(body[:, 0])
            for subset, members in enumerate(system.list_subset_members(quantifier.sort)):
                is_quorum = self._words[system.atom_indices[quantifier.membership][subset, *arguments]]
                if is_quorum.any():
                    table |= is_quorum & np.bitwise_and.reduce(body[:, members], axis=1)
        else:
            table = np.bitwise_and.reduce(body, axis=1)
        return table.reshape(*system.get_shape(sorts), word_count)


def _relax_relations(lemma: Lemma, sample_sets: Iterable[SampleSet]) -> Lemma:
    """Return `lemma` with each of its relations, in order, as weak as the samples allow."""
    if not lemma.relations:
        return lemma
    lefts, rights, _ = map(list, zip(*lemma.relations, strict=True))
    # The relations between the variables, in each binding under which a sample satisfies the literals.
    columns = []
    for samples in sample_sets:
        bindings, words = samples.evaluate_cube(replace(lemma, relations=()))
        bindings = bindings[:, words.any(axis=1)]
        columns.append(compare_columns(bindings[lefts], bindings[rights]))
    violations = np.hstack(columns)
    orders = np.array([[relation.orders] for relation in lemma.relations])
    for index, left in enumerate(lefts):
        satisfies_others = np.delete(violations & orders, index, axis=0).all(axis=0)
        excluded_orders = int(np.bitwise_or.reduce(violations[index, satisfies_others]))
        if excluded_orders & (LESS | GREATER) and not lemma.sorts[left].is_ordered:
            excluded_orders |= LESS | GREATER
        orders[index] |= ANY_ORDER ^ excluded_orders
    relations = zip(lefts, rights, orders[:, 0].tolist(), strict=True)
    return replace(lemma, relations=tuple(Relation(*item) for item in relations if item[2] != ANY_ORDER))


def _split_variable(lemma: Lemma, position: int) -> Lemma | None:
    """Return the equivalent lemma in which the argument at `position` is a new, equal variable."""
    arguments = [index for literal in lemma.literals for index in literal.arguments]
    old, new = arguments[position], len(lemma.sorts)
    if old == BOUND or arguments.count(old) < 2 or new >= TUNING.max_variables:
        return None
    arguments[position] = new
    remaining_arguments = iter(arguments)
    copies = [
        Relation(new if left == old else left, new if right == old else right, orders)
        for left, right, orders in lemma.relations
        if old in (left, right)
    ]
    return Lemma(
        (*lemma.sorts, lemma.sorts[old]),
        tuple(replace_arguments(literal, remaining_arguments) for literal in lemma.literals),
        (Relation(old, new, EQUAL), *copies, *lemma.relations),
    )


def generalize_lemma(lemma: Lemma, sample_sets: Sequence[SampleSet], with_splitting: bool) -> Lemma:
    """Return a lemma that implies `lemma`, which holds in `sample_sets`, and that holds there too."""
    lemma = _relax_relations(lemma, sample_sets)
    for position in range(sum(len(literal.arguments) for literal in lemma.literals) * with_splitting):
        if split_lemma := _split_variable(lemma, position):
            equality, *relations = split_lemma.relations
            is_ordered = split_lemma.sorts[-1].is_ordered
            for orders in (LESS, GREATER) if is_ordered else (LESS | GREATER,):
                new_cases = replace(split_lemma, relations=(equality._replace(orders=orders), *relations))
                has_cases = any(
                    samples.system.list_bindings(new_cases.sorts, new_cases.relations).size
                    for samples in sample_sets
                )
                if has_cases and all(samples.admits_lemma(new_cases) for samples in sample_sets):
                    lemma = _relax_relations(split_lemma, sample_sets)
                    break
    return lemma
