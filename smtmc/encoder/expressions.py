"""Symbolic evaluation of terms."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL
from smtmc.circuits.symbolic import functions, ordering, sets
from smtmc.circuits.symbolic.builder import Builder, NoValueError
from smtmc.circuits.symbolic.conversions import (
    build_set,
    convert_to_set,
    encode_truth,
    get_boolean_literal,
    is_map,
    lift_function,
    merge_alternatives,
)
from smtmc.circuits.symbolic.operators import encode_operator
from smtmc.circuits.symbolic.values import (
    GuardedValue,
    Symbolic,
    SymbolicSet,
    SymbolicValue,
    is_unbounded,
    make_boolean,
    make_function,
    make_map,
    make_pair,
)
from smtmc.encoder.recursion import RecursionUnroller
from smtmc.encoder.tabulation import Tabulation
from smtmc.encoder.tuning import TUNING
from smtmc.model.bit_masks import get_bit_indices
from smtmc.model.operators import check_contents
from smtmc.model.terms import (
    And,
    Assign,
    Bind,
    Call,
    Const,
    Except,
    Fold,
    Foreign,
    Hide,
    If,
    Lookup,
    Named,
    Op,
    Or,
    Pick,
    Symbol,
    Term,
    Var,
    unwrap_definitions,
)
lazy from smtmc.reductions.order_independence import is_commutative_fold

# The value of each symbol in scope and, by its index, of each primed variable that has one.
type SymbolicBindings = dict[Symbol | int, SymbolicValue]


class _TermCache(NamedTuple):
    evaluate: Callable[[Any, SymbolicBindings], SymbolicValue]
    inputs: tuple[Symbol | int, ...]
    # For each tuple of inputs: the value, its undefined condition, and whether cases were omitted.
    results: dict[tuple[SymbolicValue, ...], tuple[SymbolicValue, int, bool]]
    is_stateless: bool


class ExpressionEncoder:
    """Encodes terms in one symbolic state, memoized by the values that each term depends on.

    With `in_order`, a quantifier always iterates over concrete elements in the model's order. Otherwise it
    may leave members symbolic, and an error that an earlier element would short-circuit then makes the result
    undefined. So does an error at a key that a `Lookup` does not read, or in a function that is restricted to
    no keys.
    """

    def __init__(
        self, builder: Builder, tabulation: Tabulation, state: Sequence[SymbolicValue], in_order: bool
    ) -> None:
        self.builder, self.graph = builder, builder.graph
        self.recursion = RecursionUnroller(builder)
        # Set by `ActionEncoder`, which itself depends on this class.
        self.encode_enabled: Callable[[Hide, SymbolicBindings], int]
        self._tabulation, self._state, self._in_order = tabulation, state, in_order
        self._split_conjuncts = cache(_split_conjuncts)
        self._term_caches: dict[Term, _TermCache] = {}
        self._element_test_caches: dict[tuple[SymbolicValue, ...], dict[SymbolicValue, int]] = {}

    def encode_predicate(self, term: Term, scope: SymbolicBindings) -> int:
        return encode_truth(self.builder, self.encode_value(term, scope))

    def encode_value(self, term: Term, scope: SymbolicBindings) -> SymbolicValue:
        if type(term) is Symbol:
            return scope[term]
        if type(term) is Const:
            return term.value
        evaluate, inputs, results, is_stateless = self._term_caches.get(term) or self._create_term_cache(term)
        key = tuple(map(scope.get, inputs))
        builder = self.builder
        cached = results.get(key)
        if cached is None and is_stateless and len(results) >= TUNING.uncompiled_evaluations:
            for arg in key:
                if isinstance(arg, Symbolic):
                    break
            else:
                builder.count_step()
                value = self._tabulation.compile_function(term)(*key)
                results[key] = value, FALSE_LITERAL, False
                return value
        # A case that was omitted under one path condition may be needed under this one.
        if cached is None or (cached[2] and builder.is_sampled(cached[1])):
            previous_omitted_count = builder.omitted_case_count
            outer_center = builder.profile.switch_center(term) if term.location else None
            value, undefined_condition = builder.run_isolated((), evaluate, term, scope)
            if outer_center is not None:
                builder.profile.switch_center(outer_center)
            cached = results[key] = (
                value,
                undefined_condition,
                builder.omitted_case_count > previous_omitted_count,
            )
        value, undefined_condition, has_omitted_cases = cached
        builder.omitted_case_count += has_omitted_cases
        return builder.merge_isolated_result(value, undefined_condition) if undefined_condition else value

    def _create_term_cache(self, term: Term) -> _TermCache:
        dependencies = term.dependencies
        evaluate: Callable[..., SymbolicValue] = partial(
            _HANDLERS.get(type(term), ExpressionEncoder._encode_labeled), self
        )
        is_recursive = isinstance(term, Call) and term.definition.is_recursive
        if dependencies.is_stateless and isinstance(term, Bind | Fold | Call) and not is_recursive:
            evaluate = partial(self._encode_stateless, evaluate)
        primed_indices = get_bit_indices(dependencies.primes)
        term_cache = self._term_caches[term] = _TermCache(
            evaluate, (*term.free_symbols, *primed_indices), {}, dependencies.is_stateless
        )
        return term_cache

    def _encode_stateless(
        self,
        encode_structurally: Callable[[Term, SymbolicBindings], SymbolicValue],
        term: Term,
        scope: SymbolicBindings,
    ) -> SymbolicValue:
        args = [scope[symbol] for symbol in term.free_symbols]
        return self._tabulation.encode_call(
            self.builder, term, args, False, partial(encode_structurally, term, scope)
        )

    def _encode_variable(self, term: Var, scope: SymbolicBindings) -> SymbolicValue:
        value = scope.get(term.variable.index) if term.primed else self._state[term.variable.index]
        if value is None:
            raise NoValueError
        return value

    def _encode_operator(self, term: Op, scope: SymbolicBindings) -> SymbolicValue:
        args = [self.encode_value(arg, scope) for arg in term.args]
        result = args[1] if term.name == "print" else encode_operator(self.builder, term.name, args)
        if term.checks_kinds:
            sets.check_kinds(self.builder, result)
            if term.checks_contents:
                check_contents(result)
        return result

    def _encode_lookup(self, term: Lookup, scope: SymbolicBindings) -> SymbolicValue:
        """Encode only the entry that is read if the function's keys would have to be enumerated."""
        constructor = unwrap_definitions(term.args[0])
        if self._in_order or (
            isinstance(constructor, Bind)
            and constructor.kind == "function"
            and ordering.has_wide_members(self.builder, self.encode_value(constructor.domain, scope))
        ):
            return self.encode_value(term.at_key, scope)
        return self._encode_operator(term, scope)

    def _encode_foreign(self, term: Foreign, scope: SymbolicBindings) -> SymbolicValue:
        if term.body:
            return self.encode_value(term.body, scope)
        return lift_function(
            self.builder, term.function, [self.encode_value(arg, scope) for arg in term.args]
        )

    def _encode_labeled(self, term: Named, scope: SymbolicBindings) -> SymbolicValue:
        return self.encode_value(term.body, scope)

    def _encode_junction(self, term: And | Or, scope: SymbolicBindings) -> SymbolicValue:
        is_disjunction, is_undecided = type(term) is Or, TRUE_LITERAL
        for arg in term.args:
            is_undecided = self.graph.make_and(
                is_undecided,
                (
                    self.builder.run_guarded((is_undecided,), self.encode_predicate, arg, scope)
                    or FALSE_LITERAL
                )
                ^ is_disjunction,
            )
            if not is_undecided:
                break
        return make_boolean(is_undecided ^ is_disjunction)

    def _encode_conditional(self, term: If, scope: SymbolicBindings) -> SymbolicValue:
        test = self.encode_predicate(term.test, scope)
        if test <= TRUE_LITERAL:
            return self.encode_value(term.then if test else term.otherwise, scope)
        then = self.builder.run_guarded((test,), self.encode_value, term.then, scope)
        otherwise = self.builder.run_guarded((test ^ 1,), self.encode_value, term.otherwise, scope)
        # A fast path, which every implication takes.
        if (then_literal := get_boolean_literal(then)) is not None and (
            otherwise_literal := get_boolean_literal(otherwise)
        ) is not None:
            return make_boolean(self.graph.make_ite(test, then_literal, otherwise_literal))
        return merge_alternatives(self.builder, [(test, then), (test ^ 1, otherwise)])

    def _encode_assignment(self, term: Assign, scope: SymbolicBindings) -> SymbolicValue:
        return encode_operator(
            self.builder, "eq", [self.encode_value(term.target, scope), self.encode_value(term.value, scope)]
        )

    def _encode_pick(self, term: Pick, scope: SymbolicBindings) -> SymbolicValue:
        return self.encode_value(term.test, scope)

    def _encode_hide(self, term: Hide, scope: SymbolicBindings) -> SymbolicValue:
        return make_boolean(self.encode_enabled(term, scope))

    def _encode_except(self, term: Except, scope: SymbolicBindings) -> SymbolicValue:
        function, key = self.encode_value(term.function, scope), self.encode_value(term.key, scope)
        return functions.update_function(
            self.builder, function, key, lambda old: self.encode_value(term.new, scope | {term.old: old})
        )

    def bind_arguments(self, term: Call, scope: SymbolicBindings) -> SymbolicBindings:
        """Return the scope of the body of `term.definition`."""
        return scope | {
            param: self.encode_value(arg, scope)
            for param, arg in zip(term.definition.params, term.args, strict=True)
        }

    def _encode_call(self, term: Call, scope: SymbolicBindings) -> SymbolicValue:
        definition, body_scope = term.definition, self.bind_arguments(term, scope)
        if not definition.is_recursive:
            return self.encode_value(definition.body, body_scope)

        def unroll_call() -> SymbolicValue:
            with self.recursion.enter_call(definition, body_scope):
                return self.encode_value(definition.body, body_scope)

        if not definition.dependencies.is_stateless:
            return unroll_call()
        # The arguments may have read the state, though the definition does not.
        generic_call = self._tabulation.get_generic_call(definition)
        return self._tabulation.encode_call(
            self.builder,
            generic_call,
            [body_scope[symbol] for symbol in generic_call.free_symbols],
            True,
            unroll_call,
        )

    def enumerate_domain(self, domain: Term, scope: SymbolicBindings) -> list[GuardedValue]:
        """Return the guarded elements that a quantifier over `domain` iterates over."""
        return (ordering.list_ordered_members if self._in_order else sets.enumerate_distinct_members)(
            self.builder, self.encode_value(domain, scope)
        )

    def _make_element_test(self, term: Bind, scope: SymbolicBindings) -> Callable[..., int]:
        """Return a function that encodes `term.body` for an element under path conditions.

        Its results are cached, because actions that differ only in the set repeat the same tests.
        """
        builder, body = self.builder, term.body
        inputs = (self._term_caches.get(body) or self._create_term_cache(body)).inputs
        key = (
            body,
            term.symbol,
            *[scope.get(input_key) for input_key in inputs if input_key is not term.symbol],
        )
        defined_results = self._element_test_caches.setdefault(key, {})

        def test_element(element: SymbolicValue, *conditions: int) -> int:
            if (literal := defined_results.get(element)) is None:
                literal, undefined_condition = builder.run_isolated(
                    conditions, self.encode_predicate, body, scope | {term.symbol: element}
                )
                if undefined_condition:
                    builder.mark_undefined(self.graph.make_conjunction((*conditions, undefined_condition)))
                elif literal is not None:
                    defined_results[element] = literal
            return literal or FALSE_LITERAL

        return test_element

    def stage_tests(self, term: Bind, domain: SymbolicValue) -> Bind | None:
        """Return an equivalent of `term` that is cheaper for the large set `domain`, if there is one."""
        is_large = type(domain) is SymbolicSet and len(domain.members) > TUNING.max_unstaged_members
        return self._split_conjuncts(term) if is_large and not self._in_order else None

    def _encode_binder(self, term: Bind, scope: SymbolicBindings) -> SymbolicValue:
        builder, graph, domain = self.builder, self.graph, self.encode_value(term.domain, scope)
        if staged_term := self.stage_tests(term, domain):
            return self.encode_value(staged_term, scope)
        test_element = self._make_element_test(term, scope)

        def encode_body(element: SymbolicValue, guard: int) -> SymbolicValue:
            return builder.run_guarded((guard,), self.encode_value, term.body, scope | {term.symbol: element})

        def filter_elements(elements: list[GuardedValue]) -> list[GuardedValue]:
            return [(graph.make_and(guard, test_element(item, guard)), item) for guard, item in elements]

        if term.kind == "select":
            return functions.compact_sequence(
                builder, filter_elements(functions.require_sequence_items(builder, domain))
            )
        if term.kind == "function":
            return self._encode_function(term, domain, scope, encode_body)
        if term.kind == "choose" and not self._in_order and ordering.has_wide_members(builder, domain):
            return ordering.select_minimum(
                builder, filter_elements(convert_to_set(builder, domain).list_guarded_members())
            )
        if term.kind == "choose":
            return self._encode_choose(ordering.list_ordered_members(builder, domain), test_element)
        is_ordered = self._in_order or not convert_to_set(builder, domain).symbolic_members
        members = (
            ordering.list_ordered_members(builder, domain)
            if is_ordered
            else convert_to_set(builder, domain).list_guarded_members()
        )
        if term.kind == "filter":
            return build_set(builder, filter_elements(members))
        if term.kind == "map":
            images = [(guard, encode_body(item, guard)) for guard, item in members]
            result = build_set(builder, [(guard, image) for guard, image in images if image is not None])
            if term.checks_kinds:
                sets.check_kinds(builder, result)
            return result
        is_existential, is_undecided = term.kind == "exists", TRUE_LITERAL
        for guard, item in members:
            if (
                is_decisive := test_element(item, is_undecided if is_ordered else TRUE_LITERAL, guard)
                ^ is_existential
                ^ 1
            ):
                is_undecided = graph.make_and(is_undecided, graph.make_and(guard, is_decisive) ^ 1)
            if is_ordered and not is_undecided:
                break
        return make_boolean(is_undecided ^ is_existential)

    def _encode_function(
        self,
        term: Bind,
        domain: SymbolicValue,
        scope: SymbolicBindings,
        encode_body: Callable[[SymbolicValue, int], SymbolicValue],
    ) -> SymbolicValue:
        builder, keys = self.builder, convert_to_set(self.builder, domain)
        match term.body:
            case Op("apply", (source, key)) if (
                key is term.symbol and key not in source.free_symbols and not keys.symbolic_members
            ):
                if (
                    len(keys.members) > TUNING.max_pointwise_keys
                    and not self._in_order
                    and not is_map(function := self.encode_value(source, scope))
                ):
                    return functions.restrict_function(builder, function, keys.members)
        if keys.is_unbounded:
            return make_map(
                (guard, make_pair(key, item))
                for guard, key in keys.list_guarded_members()
                if (item := encode_body(key, guard)) is not None
            )
        items = [
            (key, guard, encode_body(key, guard))
            for guard, key in sets.enumerate_concrete_members(builder, domain)
        ]
        entries = {key: item for key, _, item in items if item is not None}
        return make_function(entries, {key: guard for key, guard, item in items if item is not None})

    def _encode_choose(self, members: list[GuardedValue], test_element: Callable[..., int]) -> SymbolicValue:
        graph, is_undecided, alternatives = self.graph, TRUE_LITERAL, []
        for guard, item in members:
            is_witness = graph.make_and(guard, test_element(item, is_undecided, guard))
            alternatives.append((graph.make_and(is_undecided, is_witness), item))
            is_undecided = graph.make_and(is_undecided, is_witness ^ 1)
            if not is_undecided:
                break
        self.builder.mark_undefined(is_undecided)
        return merge_alternatives(self.builder, alternatives)

    def _encode_fold(self, term: Fold, scope: SymbolicBindings) -> SymbolicValue:
        builder, source = self.builder, term.items
        accumulator = self.encode_value(term.start, scope)
        while isinstance(source, Named):
            source = source.body
        if isinstance(source, Op) and source.name == "sorted":
            elements = self.encode_value(source.args[0], scope)
            # Sorting unbounded integers is costly for a solver.
            is_unordered = (
                is_unbounded(elements)
                and not self._in_order
                and is_commutative_fold(term, must_be_strict=True)
            )
            items = (sets.enumerate_members if is_unordered else ordering.sort_members)(builder, elements)
        else:
            items = functions.require_sequence_items(builder, self.encode_value(source, scope))
        for guard, item in items:
            next_accumulator = builder.run_guarded(
                (guard,), self.encode_value, term.body, scope | {term.total: accumulator, term.item: item}
            )
            accumulator = merge_alternatives(builder, [(guard, next_accumulator), (guard ^ 1, accumulator)])
        return accumulator


def _split_conjuncts(term: Bind) -> Bind | None:
    """Move the leading stateless conjuncts of a filter or of "exists" into nested filters of its domain.

    Each of those is memoized on fewer symbols, so most elements are rejected once, and not for each binding.
    """
    body, domain = unwrap_definitions(term.body), term.domain
    if term.kind not in ("filter", "exists") or not isinstance(body, And):
        return None
    conjuncts = list(body.args)
    while len(conjuncts) > 1 and conjuncts[0].dependencies.is_stateless:
        domain = Bind("filter", term.symbol, domain, conjuncts.pop(0), location=term.location)
    return None if domain is term.domain else replace(term, domain=domain, body=And(tuple(conjuncts)))


_HANDLERS: dict[type[Term], Callable[..., SymbolicValue]] = {
    Var: ExpressionEncoder._encode_variable,
    Op: ExpressionEncoder._encode_operator,
    Lookup: ExpressionEncoder._encode_lookup,
    And: ExpressionEncoder._encode_junction,
    Or: ExpressionEncoder._encode_junction,
    If: ExpressionEncoder._encode_conditional,
    Bind: ExpressionEncoder._encode_binder,
    Fold: ExpressionEncoder._encode_fold,
    Foreign: ExpressionEncoder._encode_foreign,
    Except: ExpressionEncoder._encode_except,
    Call: ExpressionEncoder._encode_call,
    Assign: ExpressionEncoder._encode_assignment,
    Pick: ExpressionEncoder._encode_pick,
    Hide: ExpressionEncoder._encode_hide,
}
