"""Cardinalities of sets of any size, and theorems about them that are proved over Venn regions.

No threshold is recognized as a majority. The solver derives quorum intersection from the spec's own
inequality and the pigeonhole theorem.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

from smtmc.first_order import logic
from smtmc.first_order.encoding.signature import Signature
from smtmc.first_order.encoding.values import Encoded, Scalar, Set, encode_equality, encode_exists
from smtmc.first_order.logic import (
    FALSE,
    INT,
    ONE,
    TRUE,
    ZERO,
    Formula,
    conjoin,
    disjoin,
    make_and,
    make_le,
    make_lt,
    make_not,
    make_or,
    make_sum,
)
from smtmc.first_order.types import SetType


class VennTheorem(NamedTuple):
    """If the cardinalities of `arity` finite sets satisfy `premise`, some element is in the `region`.

    `region` takes the element's membership in each set.
    """

    name: str
    arity: int
    premise: Callable[..., Formula]
    region: Callable[..., Formula]

    def build_refutation(self) -> list[Formula]:
        """Return constraints on the sizes of the Venn regions. The theorem holds if they are `unsat`."""
        sizes = {
            membership: logic.create_symbol("region", INT)
            for membership in itertools.product((FALSE, TRUE), repeat=self.arity)
        }
        cardinalities = [
            make_sum(*(size for membership, size in sizes.items() if membership[index] is TRUE))
            for index in range(self.arity)
        ]
        return [
            self.premise(*cardinalities),
            *(make_le(ZERO, size) for size in sizes.values()),
            *(make_le(size, ZERO) for membership, size in sizes.items() if self.region(*membership) is TRUE),
        ]


_NONEMPTY = VennTheorem("a set of positive size has an element", 1, lambda a: make_lt(ZERO, a), lambda a: a)
_MONOTONE = VennTheorem(
    "a larger set is not a subset", 2, lambda a, b: make_lt(b, a), lambda a, b: make_and(a, make_not(b))
)
_PIGEONHOLE = VennTheorem(
    "subsets A and B of U intersect if |A| + |B| > |U|",
    3,
    lambda a, b, u: make_lt(u, make_sum(a, b)),
    lambda a, b, u: make_or(make_and(a, b), make_and(make_or(a, b), make_not(u))),
)
_PIGEONHOLE_OUTSIDE = VennTheorem(
    "subsets A and B of U intersect outside F if |A| + |B| > |U| + |F|",
    4,
    lambda a, b, u, f: make_lt(make_sum(u, f), make_sum(a, b)),
    lambda a, b, u, f: make_or(make_and(a, b, make_not(f)), make_and(make_or(a, b), make_not(u))),
)


class Cardinalities:
    def __init__(self, signature: Signature) -> None:
        self.used_theorems: dict[VennTheorem, None] = {}
        self._signature = signature
        self._constant_sets: dict[SetType, dict[Formula, Set]] = {}
        self._universes: dict[Set, None] = {}
        self._counted_variants: set[SetType] = set()
        self._varying_terms: dict[Formula, SetType] = {}
        self._instances: set[tuple[VennTheorem, SetType, tuple[Set, ...]]] = set()

    def count_elements(self, elements: Set) -> Formula:
        """Return the cardinality of the finite set `elements`."""
        if (count := _compute_closed_form(elements)) is not None:
            if elements.term and _has_only_scalars(elements):
                self.note_universe(elements)
            return count
        term = self._count_by_handle(elements)
        if elements.term:
            self._add_constant_set(elements)
        else:
            term = self._relate_to_operands(elements, term)
            self._varying_terms[term] = elements.variant
        return term

    def note_universe(self, elements: Set) -> None:
        """Note a constant set whose size has a closed form. A spec may write N for the size of 1..N."""
        self._universes[elements] = None
        if elements.variant in self._counted_variants:
            self._add_constant_set(elements)

    def _relate_to_operands(self, elements: Set, cardinality: Formula) -> Formula:
        """Return `cardinality`, with an axiom for it if `elements` adds or removes a few scalars."""
        for guard, part in elements.branches:
            if part.operands and part.variant == elements.variant:
                cardinality = logic.make_ite(guard, self.count_elements(part), cardinality)
        if not elements.operands:
            return cardinality
        sign, base, change = elements.operands
        if not base.variant.is_finite or not _has_only_scalars(change):
            return cardinality
        change_count = _count_explicit_elements(
            change, lambda value: logic.make_equal(base.contains(value), logic.make_truth(sign < 0))
        )
        if change_count is None:
            return cardinality
        # A branch may have an undefined element, which only its handle omits.
        base_count = self._count_by_handle(base) if base.branches else self.count_elements(base)
        total = make_sum(base_count, logic.make_product(logic.make_integer(sign), change_count))
        variable = logic.create_symbol("size", INT)
        definition = conjoin(logic.make_equal(variable, term) for term in (cardinality, total))
        return self._signature.define_term("size", variable, definition)

    def note_comparison(self, left: Formula, right: Formula) -> None:
        """If two varying cardinalities are compared, add the costly pigeonhole theorem for any universe."""
        pending, variants = [left, right], {}
        while pending and self._varying_terms:
            if (term := pending.pop()) in self._varying_terms:
                variants[term] = self._varying_terms[term]
            elif not term.is_ite():
                pending += term.args()
        for variant in variants.values() if len(variants) > 1 else ():
            self._add_theorem(_PIGEONHOLE, variant)

    def _count_by_handle(self, elements: Set) -> Formula:
        return self._count_handle(elements.variant, self._signature.get_handle(elements, elements.variant))

    def _count_handle(self, variant: SetType, handle: Formula) -> Formula:
        def build_axiom(term: Formula, variables: Sequence[Formula]) -> Formula:
            has_element = encode_exists(self._signature.decode_set(variant, variables[0]), lambda value: TRUE)
            return make_and(make_le(ZERO, term), logic.make_implies(has_element, make_le(ONE, term)))

        term = self._signature.apply_symbol(("cardinality", variant), INT, [handle], build_axiom)
        if variant not in self._counted_variants:
            self._counted_variants.add(variant)
            self._add_theorem(_NONEMPTY, variant)
            self._add_theorem(_MONOTONE, variant)
            for universe in list(self._universes):
                self.note_universe(universe)
        return term

    def _add_constant_set(self, elements: Set) -> None:
        variant = elements.variant
        cardinality = self._count_by_handle(elements)
        constant_sets = self._constant_sets.setdefault(variant, {})
        if cardinality in constant_sets:
            return
        constant_sets[cardinality] = elements
        self._add_theorem(_PIGEONHOLE, variant, elements)
        if (count := _compute_closed_form(elements)) is not None:
            self._signature.add_axiom(("cardinality", variant), logic.make_equal(cardinality, count))
        for pair in itertools.permutations(constant_sets.values(), 2):
            if pair[1] not in self._universes:
                self._add_theorem(_PIGEONHOLE_OUTSIDE, variant, *pair)

    def _add_theorem(self, theorem: VennTheorem, variant: SetType, *last_sets: Set) -> None:
        """Add `theorem` as an axiom, with `last_sets` as its last operands and any sets as the others."""
        if (theorem, variant, last_sets) in self._instances:
            return
        self._instances.add((theorem, variant, last_sets))
        self.used_theorems[theorem] = None
        signature = self._signature
        variables = [
            logic.create_symbol("h", signature.get_sort(variant))
            for _ in range(theorem.arity - len(last_sets))
        ]
        sets = [*(self._signature.decode_set(variant, variable) for variable in variables), *last_sets]
        premise = theorem.premise(
            *(self._count_handle(variant, signature.get_handle(part, variant)) for part in sets)
        )
        conclusion = disjoin(
            logic.make_exists(terms, theorem.region(*(part.contains(value) for part in sets)))
            for _, terms, value in signature.list_shapes(variant.element)
        )
        signature.add_axiom(
            ("cardinality", variant), logic.make_forall(variables, logic.make_implies(premise, conclusion))
        )


def _has_only_scalars(elements: Set) -> bool:
    """Return whether each element has a value even where its term is undefined, as an axiom requires."""
    return all(
        len(value) == 1 and value[0][0] is TRUE and isinstance(value[0][1], Scalar)
        for _, _, value in elements.list_cases()
    )


def _compute_closed_form(elements: Set) -> Formula | None:
    if not elements.bounds:
        return _count_explicit_elements(elements, lambda value: TRUE)
    low, high = elements.bounds
    return logic.make_ite(make_le(low, high), make_sum(logic.make_difference(high, low), ONE), ZERO)


def _count_explicit_elements(elements: Set, test: Callable[[Encoded], Formula]) -> Formula | None:
    """Return the number of elements that satisfy `test`, or None unless `elements` is a finite list."""
    cases = elements.list_cases()
    if any(case.variables for case in cases):
        return None
    terms = []
    for index, (_, guard, value) in enumerate(cases):
        is_repeat = disjoin(
            make_and(encode_equality(value, case.value), case.guard) for case in cases[:index]
        )
        terms.append(logic.make_ite(make_and(guard, make_not(is_repeat), test(value)), ONE, ZERO))
    return make_sum(*terms)


def encode_minimum_size(elements: Set, size: int, chosen: Sequence[Encoded] = ()) -> Formula:
    """Return the condition that `elements` has `size` distinct elements besides those `chosen`."""
    if size <= 0:
        return TRUE
    return encode_exists(
        elements,
        lambda value: make_and(
            conjoin(make_not(encode_equality(value, other)) for other in chosen),
            encode_minimum_size(elements, size - 1, (*chosen, value)),
        ),
    )
