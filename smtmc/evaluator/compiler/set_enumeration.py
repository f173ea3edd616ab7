"""Enumerates a set lazily, in the model's order, from the structure of its term.

`build_enumeration` rewrites a set's term into one whose result is iterable. Such a result is not a value,
and never leaves the compiled code.
"""

import heapq
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from smtmc.evaluator.tuning import TUNING
from smtmc.model.errors import LimitError
from smtmc.model.membership import is_structured
from smtmc.model.operators import MAX_SET_SIZE, require_boolean, require_integer, require_set
from smtmc.model.order import Order
from smtmc.model.terms import Bind, Call, Definition, If, Named, Op, Symbol, Term, make_op
from smtmc.model.values import Fn, Infinite, Value, make_function_value

# The number of items, and a function from each index to one of them.
type IndexedElements = tuple[int, Callable[[int], Value]]


@dataclass(eq=False, repr=False)
class LazyFilter(Term):
    """The elements of the enumeration `items` for which `body` is true."""

    symbol: Symbol
    items: Term
    body: Term

    @property
    def children(self) -> tuple[Term, ...]:
        return self.items, self.body

    @property
    def bound_symbols(self) -> tuple[Symbol, ...]:
        return (self.symbol,)


def build_enumeration(elements: Term) -> Term:
    return _build_structural_enumeration(elements) or make_op("sorted", elements, location=elements.location)


def _build_structural_enumeration(elements: Term) -> Term | None:
    location = elements.location
    match elements:
        case Op("interval" | "powerset" as name, args):
            return make_op(f"list_{name}", *args, location=location)
        case Op("product", factors):
            return make_op(
                "list_product",
                *[_build_structural_enumeration(factor) or factor for factor in factors],
                location=location,
            )
        case Op("records" | "functions" as name, (keys, *factors)):
            return make_op(
                f"list_{name}",
                keys,
                *[_build_structural_enumeration(factor) or factor for factor in factors],
                location=location,
            )
        case Op("union", parts) | Op("flatten", (Op("set", parts),)) if is_structured(elements):
            return make_op("list_union", make_op("tuple", *map(build_enumeration, parts)), location=location)
        case Op("flatten", (Bind("map", symbol, domain, body),)) if is_structured(body):
            return make_op(
                "list_union",
                Bind("map", symbol, domain, build_enumeration(body), location=location),
                location=location,
            )
        case Named(_, _, body):
            return _build_structural_enumeration(body)
        case Bind("filter", symbol, domain, body) if items := _build_structural_enumeration(domain):
            return LazyFilter(symbol, items, body, location=location)
        case If(test, then, otherwise) if is_structured(elements):
            return If(test, build_enumeration(then), build_enumeration(otherwise), location=location)
        case Call(Definition(_, params, body, False), args) if items := _build_structural_enumeration(body):
            return Call(Definition("", params, items), args, location=location)
    return None


class LazyEnumeration:
    """At most `size` elements, generated on demand and cached if they are few."""

    def __init__(
        self,
        enumerator: SetEnumerator,
        size: int,
        items: Callable[[], Iterable[Value]],
        build_index: Callable[[], IndexedElements] | None = None,
    ) -> None:
        self.build_index = build_index
        self._enumerator = enumerator
        self._iterate_items = items
        self._cached_items = tuple(items()) if size <= TUNING.max_eager_elements else None
        self.size = size if self._cached_items is None else len(self._cached_items)

    def __iter__(self) -> Iterator[Value]:
        return self._generate_items() if self._cached_items is None else iter(self._cached_items)

    def _generate_items(self) -> Iterator[Value]:
        cached_items, max_cached_elements = [], TUNING.max_cached_elements
        for count, item in enumerate(self._iterate_items()):
            if count >= self._enumerator.max_elements:
                raise LimitError(f"cannot enumerate a set of more than {count:,} elements; use a smaller set")
            if count < max_cached_elements:
                cached_items.append(item)
            yield item
        if len(cached_items) < max_cached_elements:
            self._cached_items = tuple(cached_items)


def _get_size(items: Any) -> int:
    return items.size if type(items) is LazyEnumeration else len(items)


def index_enumeration(items: Iterable[Value]) -> IndexedElements:
    """Return random access to `items`, without enumerating them if possible, to sample a huge set."""
    if type(items) is LazyEnumeration and items.build_index:
        return items.build_index()
    sequence = items if type(items) is range else tuple(items)
    return len(sequence), sequence.__getitem__


def _index_product(
    factors: Sequence[Iterable[Value]], make_element: Callable[[Iterator[Value]], Value]
) -> IndexedElements:
    parts = list(map(index_enumeration, factors))

    def generate_components(index: int) -> Iterator[Value]:
        for size, get_item in parts:
            index, digit = divmod(index, size)
            yield get_item(digit)

    return math.prod(size for size, _ in parts), lambda index: make_element(generate_components(index))


def _generate_product(factors: Sequence[Iterable[Value]]) -> Iterator[tuple[Value, ...]]:
    """Compute `itertools.product` without materializing the large `factors`."""
    for split, factor in enumerate(factors):
        if _get_size(factor) > TUNING.max_eager_elements:
            return (
                (*before, item, *after)
                for before in itertools.product(*factors[:split])
                for item in factor
                for after in _generate_product(factors[split + 1 :])
            )
    return itertools.product(*factors)


class SetEnumerator:
    """The operators that `build_enumeration` emits. They raise `LimitError` after `max_elements`."""

    def __init__(self, order: Order) -> None:
        self.max_elements = MAX_SET_SIZE
        self._order = order

    def get_operators(self) -> dict[str, Callable[..., Iterable[Value]]]:
        return {
            "list_interval": self._enumerate_interval,
            "list_powerset": self._enumerate_powerset,
            "list_product": self._enumerate_product,
            "list_records": self._enumerate_records,
            "list_functions": lambda keys, values: self._enumerate_records(
                keys, *[values] * len(require_set(keys))
            ),
            "list_union": self._enumerate_union,
            "list_filter": self._enumerate_filter,
        }

    def _enumerate_filter(self, items: Iterable[Value], test: Callable[[Value], Value]) -> LazyEnumeration:
        return LazyEnumeration(
            self, _get_size(items), lambda: (item for item in items if require_boolean(test(item)))
        )

    def _enumerate_interval(self, low: Value, high: Value) -> Iterable[int]:
        numbers = range(require_integer(low), require_integer(high) + 1)
        return (
            numbers
            if high - low < TUNING.max_range_size
            else LazyEnumeration(self, high - low + 1, lambda: numbers, lambda: index_enumeration(numbers))
        )

    def _enumerate_powerset(self, elements: Value) -> LazyEnumeration:
        items = self._order.sort_values(require_set(elements))
        generate_subsets = partial(itertools.combinations, items)
        sizes = range(len(items) + 1)
        return LazyEnumeration(
            self,
            1 << len(items),
            lambda: map(frozenset, itertools.chain.from_iterable(map(generate_subsets, sizes))),
            lambda: _index_product(
                [(False, True)] * len(items), lambda bits: frozenset(itertools.compress(items, bits))
            ),
        )

    def _enumerate_product(self, *factors: Any) -> LazyEnumeration:
        sort_values = self._order.sort_values
        if any(
            type(factor) in (LazyEnumeration, range, frozenset) and not _get_size(factor)
            for factor in factors
        ):
            factors = tuple(frozenset() if type(factor) is Infinite else factor for factor in factors)
        ordered_factors = [
            factor if type(factor) in (LazyEnumeration, range) else sort_values(require_set(factor))
            for factor in factors
        ]
        size = math.prod(map(_get_size, ordered_factors))
        return LazyEnumeration(
            self,
            size,
            lambda: _generate_product(ordered_factors) if size else (),
            lambda: _index_product(ordered_factors, tuple),
        )

    def _enumerate_records(self, keys: Iterable[Value], *factors: Any) -> LazyEnumeration:
        factor_by_key = dict(zip(keys, factors, strict=True))
        fields = self._order.sort_values(frozenset(factor_by_key))
        rows = self._enumerate_product(*map(factor_by_key.get, fields))
        if type(make_function_value(factor_by_key)) is tuple:
            return rows

        def make_record(row: Iterable[Value]) -> Value:
            return Fn(zip(fields, row, strict=True))

        def build_index() -> IndexedElements:
            size, get_row = index_enumeration(rows)
            return size, lambda index: make_record(get_row(index))

        return LazyEnumeration(self, rows.size, lambda: map(make_record, rows), build_index)

    def _enumerate_union(self, parts: Collection[Iterable[Value]]) -> LazyEnumeration:
        def merge_parts() -> Iterator[Value]:
            return (item for item, _ in itertools.groupby(heapq.merge(*parts, key=self._order.get_sort_key)))

        return LazyEnumeration(self, sum(map(_get_size, parts)), merge_parts)
