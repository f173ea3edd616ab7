"""Encodes the choice of a set element with free inputs, which a solver assigns and a search enumerates.

Each element has exactly one input pattern that satisfies the guard, so the patterns count the elements.
"""

import math
from collections import defaultdict
from functools import cache
from typing import NamedTuple

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL, OneHot
from smtmc.circuits.symbolic import arithmetic, bit_vectors, sets
from smtmc.circuits.symbolic.conversions import (
    build_set,
    convert_to_bit_vector,
    merge_alternatives,
    require_kind,
)
from smtmc.circuits.symbolic.operators import encode_operator
from smtmc.circuits.symbolic.unbounded_integers import UnboundedInteger, UnboundedIntegerError
from smtmc.circuits.symbolic.values import (
    SATURATED_CASE_COUNT,
    GuardedValue,
    SymbolicValue,
    count_cases,
    make_function,
)
from smtmc.encoder.expressions import ExpressionEncoder, SymbolicBindings
from smtmc.encoder.tuning import TUNING
from smtmc.model.errors import UnsupportedError
from smtmc.model.membership import build_membership, is_structured
from smtmc.model.terms import Bind, Call, Const, Named, Op, Symbol, Term
from smtmc.model.values import INT, INT_KIND, NAT, Infinite


class Choice(NamedTuple):
    guard: int
    value: SymbolicValue
    fields: tuple[OneHot, ...]

    @property
    def pattern_count(self) -> int:
        """An estimate of the number of elements to choose from."""
        return (
            SATURATED_CASE_COUNT
            if count_cases(self.value) >= SATURATED_CASE_COUNT
            else math.prod(map(len, self.fields))
        )


def _build_exclusion_test(elements: Term) -> tuple[Symbol, Term]:
    symbol = Symbol("element")
    return symbol, Op("not", (build_membership(symbol, elements, elements.location),))


class ChoiceEncoder:
    def __init__(self, expressions: ExpressionEncoder, with_unbounded_integers: bool) -> None:
        """Without `with_unbounded_integers`, a choice among all integers raises `UnboundedIntegerError`."""
        self._with_unbounded_integers = with_unbounded_integers
        self._expressions = expressions
        self._integer_variables: defaultdict[int, UnboundedInteger] = defaultdict(UnboundedInteger)
        # The number of variables in use. Transitions exclude each other, so each can start again from 0.
        self.integer_count = 0
        self._builder, self._graph = expressions.builder, expressions.graph
        self._get_exclusion_test = cache(_build_exclusion_test)

    def choose_element(self, domain: Term, scope: SymbolicBindings) -> Choice:
        choices = self.list_alternatives(domain, scope)
        if (
            len(choices) > 1
            and sum(choice.pattern_count for choice in choices) <= TUNING.max_enumerated_elements
        ):
            # Unlike `combine_choices`, this leaves no pattern unused.
            return self._choose_by_enumeration(domain, scope)
        return self.combine_choices(choices)

    def list_alternatives(self, domain: Term, scope: SymbolicBindings) -> list[Choice]:
        """Return a choice for each operand of the union `domain`. An element belongs to the first operand.

        Later operands exclude the elements of earlier ones, so the choices are disjoint.
        """
        builder, encode_value = self._builder, self._expressions.encode_value
        match domain if is_structured(domain) else None:
            case Named(_, _, body):
                return self.list_alternatives(body, scope)
            case Call() as call:
                return self.list_alternatives(
                    call.definition.body, self._expressions.bind_arguments(call, scope)
                )
            case Op("interval", (low, high)):
                return [
                    self._choose_integer(
                        domain,
                        *(require_kind(builder, encode_value(end, scope), INT_KIND) for end in (low, high)),
                    )
                ]
            case Op("powerset", (base,)):
                return [self._choose_subset(sets.enumerate_members(builder, encode_value(base, scope)))]
            case Op("product", factors):
                return [
                    self._choose_function([(TRUE_LITERAL, *pair) for pair in enumerate(factors, 1)], scope)
                ]
            case Op("records", (Const(names), *factors)):
                return [
                    self._choose_function(
                        [(TRUE_LITERAL, *pair) for pair in zip(names, factors, strict=True)], scope
                    )
                ]
            case Op("functions", (keys, values)):
                return [
                    self._choose_function(
                        [
                            (*key, values)
                            for key in sets.enumerate_concrete_members(builder, encode_value(keys, scope))
                        ],
                        scope,
                    )
                ]
            case Bind("filter", symbol, base, body):
                choices = self.list_alternatives(base, scope)
                if self._is_sparse(domain, sum(choice.pattern_count for choice in choices), scope):
                    return [self._choose_by_enumeration(domain, scope)]
                return [self._filter_choice(choice, symbol, body, scope) for choice in choices]
            case Op("difference", (left, right)):
                return self._choose_from_difference(left, right, scope)
            case Op("union", (left, right)):
                return self.list_alternatives(left, scope) + self._choose_from_difference(right, left, scope)
            case Op("flatten", (Bind("map", symbol, indices, body),)):
                return self._choose_from_indexed_union(
                    symbol,
                    sets.enumerate_members(builder, encode_value(indices, scope)),
                    body,
                    scope,
                )
            case Op("sequences"):
                raise UnsupportedError(
                    "cannot choose among all sequences; bound their length", domain.location
                )
        return [self._choose_by_enumeration(domain, scope)]

    def _choose_subset(self, members: list[GuardedValue]) -> Choice:
        """Use a bit for each of `members` or, if few are present at once, for each rank among those."""
        builder, graph, guards = self._builder, self._graph, [guard for guard, _ in members]
        # With fewer bits, the caller would enumerate the subsets of all `members` instead.
        min_size = TUNING.max_ground_elements.bit_length()
        size = sets.bound_true_count(builder, guards, len(guards) // 2, min_size)
        bits = tuple(graph.add_field(2) for _ in range(size))
        if size == len(members):
            is_used, is_chosen = guards, [bit[1] for bit in bits]
        else:
            at_least, is_chosen = [TRUE_LITERAL] + [FALSE_LITERAL] * size, []
            for guard in guards:
                ranked_bits = [
                    graph.make_conjunction((at_least[rank], at_least[rank + 1] ^ 1, bit[1]))
                    for rank, bit in enumerate(bits)
                ]
                is_chosen.append(graph.make_and(guard, graph.make_disjunction(ranked_bits)))
                at_least = sets.add_to_thresholds(builder, at_least, guard)
            is_used = at_least[1:]
        return Choice(
            graph.make_conjunction(map(graph.make_or, [bit[0] for bit in bits], is_used, strict=True)),
            build_set(builder, zip(is_chosen, [item for _, item in members], strict=True)),
            bits,
        )

    def _is_sparse(self, domain: Term, pattern_count: int, scope: SymbolicBindings) -> bool:
        """Return whether the constant filter `domain` accepts few of its `pattern_count` patterns.

        The rejected patterns of several such choices would multiply.
        """
        is_constant = domain.dependencies.is_stateless and all(
            count_cases(scope[symbol]) == 1 for symbol in domain.free_symbols
        )
        if not is_constant or pattern_count not in TUNING.filtered_pattern_counts:
            return False
        elements, _ = self._builder.run_isolated((), self._expressions.encode_value, domain, scope)
        return type(elements) is frozenset and len(elements) <= min(
            TUNING.max_enumerated_elements, pattern_count // 4
        )

    def _choose_by_enumeration(self, domain: Term, scope: SymbolicBindings) -> Choice:
        elements = self._expressions.encode_value(domain, scope)
        if elements is NAT or elements is INT:
            number = self._create_integer_variable(domain)
            return Choice(sets.encode_membership(self._builder, number, elements), number, ())
        if type(elements) is Infinite:
            raise UnsupportedError(
                f"cannot choose among all of {elements}; use a finite set", domain.location
            )
        return self._choose_member(sets.enumerate_members(self._builder, elements))

    def _choose_from_difference(self, left: Term, right: Term, scope: SymbolicBindings) -> list[Choice]:
        return [
            self._filter_choice(choice, *self._get_exclusion_test(right), scope)
            for choice in self.list_alternatives(left, scope)
        ]

    def _create_integer_variable(self, domain: Term) -> UnboundedInteger:
        if not self._with_unbounded_integers:
            raise UnboundedIntegerError(
                "a search cannot choose among all the integers; use a finite range", domain.location
            )
        self.integer_count += 1
        return self._integer_variables[self.integer_count]

    def _choose_member(self, members: list[tuple[int, SymbolicValue]]) -> Choice:
        return self.combine_choices([Choice(guard, item, ()) for guard, item in members])

    def _choose_from_indexed_union(
        self, symbol: Symbol, indices: list[tuple[int, SymbolicValue]], body: Term, scope: SymbolicBindings
    ) -> list[Choice]:
        graph, choices = self._graph, []
        for position, (guard, index) in enumerate(indices):
            for choice in (
                self._builder.run_guarded((guard,), self.list_alternatives, body, scope | {symbol: index})
                or ()
            ):
                choice = choice._replace(guard=graph.make_and(guard, choice.guard))
                for earlier_guard, earlier_index in indices[:position]:
                    disjoint_choice = self._filter_choice(
                        choice, *self._get_exclusion_test(body), scope | {symbol: earlier_index}
                    )
                    choice = choice._replace(
                        guard=graph.make_ite(earlier_guard, disjoint_choice.guard, choice.guard)
                    )
                choices.append(choice)
        return choices

    def _filter_choice(self, choice: Choice, symbol: Symbol, test: Term, scope: SymbolicBindings) -> Choice:
        if not choice.guard:
            return choice
        is_satisfied = self._builder.run_guarded(
            (choice.guard,), self._expressions.encode_predicate, test, scope | {symbol: choice.value}
        )
        return choice._replace(guard=self._graph.make_and(choice.guard, is_satisfied or FALSE_LITERAL))

    def _encode_optional_guard(self, is_used: int, choice: Choice) -> int:
        """Return `choice.guard` where `is_used` holds. Elsewhere, require value index 0 in its fields."""
        if is_used == TRUE_LITERAL:
            return choice.guard
        return self._graph.make_ite(
            is_used, choice.guard, self._graph.make_conjunction([field[0] for field in choice.fields])
        )

    def combine_choices(self, choices: list[Choice]) -> Choice:
        graph = self._graph
        choices = [choice for choice in choices if choice.guard]
        if len(choices) <= 1:
            return choices[0] if choices else Choice(FALSE_LITERAL, None, ())
        selector = graph.add_field(len(choices))
        pairs = list(zip(selector, choices, strict=True))
        guard = graph.make_conjunction([self._encode_optional_guard(*pair) for pair in pairs])
        value = merge_alternatives(self._builder, [(is_used, choice.value) for is_used, choice in pairs])
        return Choice(guard, value, (selector, *(field for choice in choices for field in choice.fields)))

    def _choose_function(
        self, keys: list[tuple[int, SymbolicValue, Term]], scope: SymbolicBindings
    ) -> Choice:
        choices = {key: (is_present, self.choose_element(values, scope)) for is_present, key, values in keys}
        guard = self._graph.make_conjunction(
            [self._encode_optional_guard(*pair) for pair in choices.values()]
        )
        entries = {key: choice.value for key, (_, choice) in choices.items() if choice.guard}
        value = make_function(entries, {key: choices[key][0] for key in entries})
        return Choice(guard, value, tuple(field for _, choice in choices.values() for field in choice.fields))

    def _choose_integer(self, domain: Term, low: SymbolicValue, high: SymbolicValue) -> Choice:
        builder, graph = self._builder, self._graph
        if UnboundedInteger in (type(low), type(high)):
            variable = self._create_integer_variable(domain)
            return Choice(arithmetic.encode_outside_range(builder, variable, low, high) ^ 1, variable, ())
        first, last = convert_to_bit_vector(builder, low).low, convert_to_bit_vector(builder, high).high
        if last - first < TUNING.max_enumerated_interval_size:
            return self._choose_member(
                sets.enumerate_concrete_members(builder, encode_operator(builder, "interval", [low, high]))
            )
        bits = [graph.add_field(2) for _ in range((last - first).bit_length())]
        number = bit_vectors.add_vectors(
            graph, bit_vectors.make_constant(first), bit_vectors.make_unsigned([bit[1] for bit in bits])
        )
        return Choice(
            arithmetic.encode_outside_range(builder, number, low, high) ^ 1,
            bit_vectors.narrow_range(number, first, last),
            tuple(bits),
        )
