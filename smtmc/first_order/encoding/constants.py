"""Encodes concrete values and symbolic constants."""

import itertools
from functools import cache

from smtmc.first_order import logic
from smtmc.first_order.encoding import sets
from smtmc.first_order.encoding.operators import make_record
from smtmc.first_order.encoding.signature import Signature
from smtmc.first_order.encoding.values import (
    BOOLEAN,
    Encoded,
    Function,
    Record,
    Scalar,
    Set,
    encode_equality,
    encode_exists,
    encode_forall,
    encode_subset,
    find_scalar,
    get_type,
    make_explicit_set,
    make_integer_set,
    make_interval,
    make_tuple,
    merge_values,
    wrap_boolean,
    wrap_item,
    wrap_key,
)
from smtmc.first_order.logic import TRUE, ZERO, Formula, make_le
from smtmc.first_order.types import INTEGER_TYPE, LiteralType, SetType, SortType, join_types
from smtmc.model.errors import UnsupportedError
from smtmc.model.order import Order
from smtmc.model.parameters import Parameters, Sort, SymbolicConstant
from smtmc.model.terms import Const, Symbol
from smtmc.model.values import NAT, STRING, Bool, Fn, Infinite, Value, make_boolean, make_function_value


def get_sort_type(sort: Sort) -> SortType:
    return SortType(sort.name, sort.elements[0].kind)


class Constants:
    def __init__(self, signature: Signature, parameters: Parameters, order: Order) -> None:
        self._signature, self._order = signature, order
        self._sorts_by_element = {element: sort for sort in parameters.sorts for element in sort.elements}
        self.encode_value = cache(self._encode_value)
        # What the question says about the constants, apart from the spec's assumptions.
        self.scope_conditions: list[Formula] = []
        self.bindings: dict[Symbol, Encoded] = {
            constant.symbol: self._encode_symbolic_constant(constant) for constant in parameters.constants
        }
        for sort in parameters.sorts:
            self._constrain_sort(sort, parameters)

    def _build_universe(self, sort: Sort) -> Set:
        variant = get_sort_type(sort)
        return self._signature.build_subset(
            frozenset([variant]), lambda value: find_scalar(value, variant)[0], is_finite=True
        )

    def _encode_symbolic_constant(self, constant: SymbolicConstant) -> Encoded:
        base = self._build_universe(constant.sort) if constant.sort else self._get_set(self.encode_value(NAT))
        subset_type = frozenset([SetType(base.variant.element)])
        union = {"natural": INTEGER_TYPE, "family": frozenset([SetType(subset_type)])}.get(
            constant.kind, subset_type
        )
        value = (
            wrap_item(base)
            if constant.kind == "sort"
            else self._signature.build_value(union, ("constant", constant.name))
        )
        if constant.kind == "natural":
            self.scope_conditions.append(base.contains(value))
            return value
        elements = self._get_set(value)
        elements.term = constant.symbol
        universe = sets.build_powerset(self._signature, base) if constant.kind == "family" else base
        self.scope_conditions.append(encode_subset(elements, universe))
        if constant.kind == "subset":
            self.scope_conditions.append(encode_exists(elements, lambda element: TRUE))
        return value

    @staticmethod
    def _get_set(value: Encoded) -> Set:
        ((_, elements),) = value
        assert isinstance(elements, Set)
        return elements

    def _constrain_sort(self, sort: Sort, parameters: Parameters) -> None:
        self.scope_conditions += [
            logic.make_not(encode_equality(self.encode_value(first), self.encode_value(second)))
            for first, second in itertools.combinations(sort.named_elements, 2)
        ]
        subsets = [
            self._get_set(self.bindings[constant.symbol])
            for constant in parameters.constants
            if constant.sort is sort and constant.kind != "family"
        ]
        self.scope_conditions.append(
            encode_forall(
                self._build_universe(sort),
                lambda element: logic.disjoin(subset.contains(element) for subset in subsets),
            )
        )

    def _encode_value(self, value: Value) -> Encoded:
        value_type = type(value)
        if value_type is Bool:
            return wrap_boolean(logic.make_truth(value))
        if value_type is frozenset or value_type is Infinite:
            elements = self._encode_set(value)
            elements.term = Const(value)
            return wrap_item(elements)
        if value_type is tuple:
            return wrap_item(make_tuple(list(map(self.encode_value, value))))
        if value_type is Fn:
            return wrap_item(self._encode_function(value))
        if not (sort := self._sorts_by_element.get(value)):
            return wrap_key(value)
        if value not in sort.named_elements:
            raise UnsupportedError(f"{value} is not an element of {sort.name} in every instance")
        return self._signature.build_value(frozenset([get_sort_type(sort)]), ("element", value.name))

    def _encode_set(self, value: Value) -> Set:
        if value is STRING:
            raise UnsupportedError("STRING has a first-order translation only in a membership test")
        if type(value) is Infinite:
            return make_integer_set(
                lambda term: make_le(ZERO, term) if value is NAT else TRUE, is_finite=False
            )
        if set(map(type, value)) == {int} and max(value) - min(value) + 1 == len(value):
            return make_interval(logic.make_integer(min(value)), logic.make_integer(max(value)))
        return make_explicit_set(list(map(self.encode_value, self._order.sort_values(value))))

    def _encode_function(self, function: Fn) -> Record | Function:
        entries = [
            (key, self.encode_value(function[key])) for key in self._order.sort_values(frozenset(function))
        ]
        if all(type(key) is str for key in function):
            return make_record(*zip(*entries, strict=True))
        return Function(
            self._get_set(self.encode_value(frozenset(function))),
            lambda key: merge_values(
                (encode_equality(key, self.encode_value(name)), value) for name, value in entries
            ),
            lambda: join_types(get_type(value) for _, value in entries),
        )


def find_constant(value: Encoded) -> Value | None:
    """Return the concrete value of `value` if it is evidently a constant, and otherwise None."""
    match value:
        case ((_, Scalar(LiteralType(literal))),):
            return literal
        case ((_, Scalar(variant, term)),) if term.is_constant():
            return make_boolean(term is TRUE) if variant == BOOLEAN else logic.get_integer(term)
        case ((_, Record(keys, fields)),):
            values = list(map(find_constant, fields))
            return None if None in values else make_function_value(dict(zip(keys, values, strict=True)))
        case ((_, Set() as elements),):
            values = [
                find_constant(case.value) if case.guard is TRUE else None for case in elements.list_cases()
            ]
            return None if None in values else frozenset(values)
    return None
