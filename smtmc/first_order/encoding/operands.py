"""Narrows encoded values to what an operator needs, and collects the conditions under which that fails."""

from collections.abc import Callable

from smtmc.first_order import logic
from smtmc.first_order.encoding.values import (
    BOOLEAN,
    INTEGER,
    UNDEFINED,
    Encoded,
    Function,
    Item,
    List,
    Record,
    Scalar,
    Set,
    convert_to_function,
    encode_equality,
    encode_exists,
    find_scalar,
    iterate_pairs,
    make_explicit_set,
    merge_items,
    wrap_integer,
    wrap_item,
)
from smtmc.first_order.logic import FALSE, ONE, ZERO, Formula, disjoin, make_and, make_not
from smtmc.first_order.types import Type, are_tuple_keys, get_variant_kind, list_component_types
from smtmc.model.errors import UnsupportedError
from smtmc.model.values import FUNCTION_KIND, SET_KIND, STRING_KIND, are_kinds_incompatible

EMPTY_LIST = List(ZERO, lambda index: UNDEFINED, frozenset)


class Definedness:
    """Accumulates the condition under which the evaluation in progress fails."""

    def __init__(self) -> None:
        self._failures: list[Formula] = []

    def add_failure(self, condition: Formula) -> None:
        if condition is not FALSE:
            self._failures.append(condition)

    def require(self, condition: Formula) -> None:
        self.add_failure(make_not(condition))

    def run_isolated[T](self, compute: Callable[[], T]) -> tuple[T, Formula]:
        """Return the result of `compute` and its failure condition, which is not added to the current one."""
        outer_failures, self._failures = self._failures, []
        try:
            return compute(), disjoin(self._failures)
        finally:
            self._failures = outer_failures

    def run_guarded[T](self, guard: Formula, compute: Callable[[], T]) -> T:
        """Run `compute`, which is evaluated only where `guard` holds."""
        result, failure = self.run_isolated(compute)
        self.add_failure(make_and(guard, failure))
        return result

    def require_boolean(self, value: Encoded) -> Formula:
        guard, term = find_scalar(value, BOOLEAN)
        self.require(guard)
        return term

    def require_integer(self, value: Encoded) -> Formula:
        guard, term = find_scalar(value, INTEGER)
        self.require(guard)
        return term

    def _require_any[T: Item](self, branches: list[tuple[Formula, T]], value: Encoded, default: T) -> T:
        if len(branches) < len(value) or not value:
            self.require(disjoin(guard for guard, _ in branches))
        return merge_items(branches) if branches else default

    def require_set(self, value: Encoded) -> Set:
        sets = [(guard, item) for guard, item in value if isinstance(item, Set)]
        return self._require_any(sets, value, make_explicit_set(()))

    def require_function(self, value: Encoded) -> Function:
        return self._require_any(list_functions(value), value, convert_to_function(EMPTY_LIST))

    def require_list(self, value: Encoded) -> List:
        if {get_item_kind(item) for _, item in value} == {STRING_KIND}:
            raise UnsupportedError("a string as a sequence has no first-order translation")
        return self._require_any(list_sequences(value), value, EMPTY_LIST)

    def require_comparable(self, left: Encoded, right: Encoded) -> None:
        self.add_failure(_encode_incomparability(left, right))

    def require_comparable_with_elements(self, value: Encoded, elements: Set) -> None:
        """Require that `value` is in `elements`, or has the kind of all of them."""
        kinds = set(map(get_variant_kind, elements.variant.element))
        if any(are_kinds_incompatible(get_item_kind(item), kind) for _, item in value for kind in kinds):
            has_other_kind = encode_exists(elements, lambda element: encode_kind_clash(value, element))
            self.add_failure(make_and(make_not(elements.contains(value)), has_other_kind))


def list_functions(value: Encoded) -> list[tuple[Formula, Function]]:
    return [(guard, convert_to_function(item)) for guard, item in value if not isinstance(item, Scalar | Set)]


def list_sequences(value: Encoded) -> list[tuple[Formula, List]]:
    """Return the alternatives of `value` that are sequences."""
    return [
        (guard, item if isinstance(item, List) else _convert_to_list(convert_to_function(item)))
        for guard, item in value
        if isinstance(item, List | Function) or (isinstance(item, Record) and are_tuple_keys(item.keys))
    ]


def _convert_to_list(function: Function) -> List:
    if not function.domain.bounds or not function.domain.is_index_range:
        raise UnsupportedError(
            "cannot tell whether this function is a sequence, as its domain is not written 1..n"
        )
    high = function.domain.bounds[1]
    return List(
        logic.make_ite(logic.make_le(ONE, high), high, ZERO),
        lambda index: function.apply(wrap_integer(index)),
        lambda: function.variant.value,
    )


def get_item_kind(item: Item) -> str | None:
    return (
        get_variant_kind(item.variant)
        if isinstance(item, Scalar)
        else SET_KIND
        if isinstance(item, Set)
        else FUNCTION_KIND
    )


def encode_kind_clash(left: Encoded, right: Encoded) -> Formula:
    return disjoin(
        make_and(first_guard, second_guard)
        for first_guard, second_guard, first, second in iterate_pairs(left, right)
        if are_kinds_incompatible(get_item_kind(first), get_item_kind(second))
    )


def _may_clash(left: Type, right: Type) -> bool:
    """Return False only if all values of the two types can be compared."""
    return any(
        are_kinds_incompatible(kind := get_variant_kind(first), other_kind := get_variant_kind(second))
        or (
            kind == other_kind == FUNCTION_KIND
            and any(
                _may_clash(first_part, second_part)
                for first_part in list_component_types(first)
                for second_part in list_component_types(second)
            )
        )
        for first in left
        for second in right
    )


def _encode_incomparability(left: Encoded, right: Encoded) -> Formula:
    """Return a condition that holds wherever `operators.are_incomparable` does."""
    conditions = [encode_kind_clash(left, right)]
    for first_guard, second_guard, first, second in iterate_pairs(left, right):
        if first is second or isinstance(first, Scalar | Set) or isinstance(second, Scalar | Set):
            continue
        if isinstance(first, Record) and isinstance(second, Record):
            condition = _encode_record_incomparability(first, second)
        else:
            condition = _encode_function_incomparability(*map(convert_to_function, (first, second)))
        conditions.append(make_and(first_guard, second_guard, condition))
    return disjoin(conditions)


def _encode_record_incomparability(left: Record, right: Record) -> Formula:
    if left.keys != right.keys:
        return FALSE
    clashes = list(map(_encode_incomparability, left.fields, right.fields, strict=True))
    if (has_clash := disjoin(clashes)) is FALSE:
        return FALSE
    return make_and(
        has_clash,
        *map(
            logic.make_or, clashes, map(encode_equality, left.fields, right.fields, strict=True), strict=True
        ),
    )


def _encode_function_incomparability(left: Function, right: Function) -> Formula:
    if not _may_clash(left.variant.value, right.variant.value):
        return FALSE
    return make_and(
        encode_equality(wrap_item(left.domain), wrap_item(right.domain)),
        encode_exists(left.domain, lambda key: _encode_incomparability(left.apply(key), right.apply(key))),
    )
