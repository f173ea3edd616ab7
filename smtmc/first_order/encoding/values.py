"""Encoded values: scalars are SMT terms, and sets and functions are Python closures over such terms.

An `Encoded` value is a tuple of alternatives. Where its term is defined, exactly one guard holds.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import NamedTuple

from smtmc.first_order import logic
from smtmc.first_order.logic import FALSE, ONE, TRUE, Formula, conjoin, disjoin, make_and, make_not
from smtmc.first_order.tuning import TUNING
from smtmc.first_order.types import (
    INTEGER_TYPE,
    BooleanType,
    FunctionType,
    IntegerType,
    LiteralType,
    RecordType,
    SequenceType,
    SetType,
    SortType,
    Type,
    Variant,
    are_tuple_keys,
    is_finite_type,
    join_types,
)
from smtmc.model.terms import Term
from smtmc.model.values import Value


@dataclass(frozen=True)
class Scalar:
    """A Boolean, an integer, an element of a sort, or a literal, whose `term` is TRUE."""

    variant: BooleanType | IntegerType | SortType | LiteralType
    term: Formula
    # The set whose cardinality this is.
    counted_set: Set | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Record:
    """A record or a tuple. The keys are sorted strings, or 1 to n."""

    keys: tuple[Value, ...]
    fields: tuple[Encoded, ...]

    @cached_property
    def variant(self) -> RecordType:
        return RecordType(tuple(zip(self.keys, map(get_type, self.fields), strict=True)))


class Case(NamedTuple):
    """The values of `value` for all values of the fresh `variables` that satisfy `guard`."""

    variables: tuple[Formula, ...]
    guard: Formula
    value: Encoded


class Handle(NamedTuple):
    """A `term` of the sort that has one element for each value of `variant`."""

    variant: Variant
    term: Formula


@dataclass(eq=False)
class Set:
    """`list_cases` covers exactly the elements, possibly with repeats, and has new variables at each call."""

    contains: Callable[[Encoded], Formula]
    list_cases: Callable[[], list[Case]]
    get_element_type: Callable[[], Type]
    # Whether the construction guarantees finiteness. The element type may guarantee it too.
    is_finite: bool = True
    handle: Handle | None = None
    # If the set is the same in all states, a term for it.
    term: Term | None = None
    # The least and the greatest element of an interval.
    bounds: tuple[Formula, Formula] | None = None
    # If the set is a conditional, its alternatives. Exactly one guard holds.
    branches: Sequence[tuple[Formula, Set]] = ()
    # If the set is a union or a difference, the sign of the second operand, and the operands.
    operands: tuple[int, Set, Set] | None = None

    @cached_property
    def variant(self) -> SetType:
        element = self.get_element_type()
        return SetType(element, self.is_finite or is_finite_type(element))

    @property
    def is_index_range(self) -> bool:
        return self.bounds is not None and self.bounds[0] is ONE


@dataclass(eq=False)
class List:
    """A sequence of any length. `get_item` is meaningful from 1 to `length`."""

    length: Formula
    get_item: Callable[[Formula], Encoded]
    get_item_type: Callable[[], Type]
    handle: Handle | None = None

    @cached_property
    def variant(self) -> SequenceType:
        return SequenceType(self.get_item_type())


@dataclass(eq=False)
class Function:
    """`apply` is meaningful in `domain`."""

    domain: Set
    apply: Callable[[Encoded], Encoded]
    get_value_type: Callable[[], Type]
    handle: Handle | None = None

    @cached_property
    def variant(self) -> FunctionType:
        keys = self.domain.variant
        constant_domain = self.domain if self.domain.term else None
        return FunctionType(keys.element, self.get_value_type(), constant_domain, keys.is_finite)


type Mapping = Record | List | Function
type Item = Scalar | Set | Mapping
type Encoded = tuple[tuple[Formula, Item], ...]

UNDEFINED: Encoded = ()
BOOLEAN, INTEGER = BooleanType(), IntegerType()


def wrap_item(item: Item) -> Encoded:
    return ((TRUE, item),)


def wrap_boolean(formula: Formula) -> Encoded:
    return wrap_item(Scalar(BOOLEAN, formula))


def wrap_integer(term: Formula) -> Encoded:
    return wrap_item(Scalar(INTEGER, term))


@cache
def wrap_key(key: Value) -> Encoded:
    """Return the encoding of an integer, a string, or a model value outside all sorts."""
    return (
        wrap_integer(logic.make_integer(key))
        if type(key) is int
        else wrap_item(Scalar(LiteralType(key), TRUE))
    )


def make_tuple(fields: Sequence[Encoded]) -> Record:
    return Record(tuple(range(1, len(fields) + 1)), tuple(fields))


def get_type(value: Encoded) -> Type:
    return join_types([frozenset([item.variant for _, item in value])])


def find_scalar(value: Encoded, variant: Variant) -> tuple[Formula, Formula]:
    """Return the condition that `value` is a scalar of `variant`, and its term, which is 0 by default."""
    for guard, item in value:
        if isinstance(item, Scalar) and item.variant == variant:
            return guard, item.term
    return FALSE, FALSE if variant is BOOLEAN else logic.ZERO


def select_value(test: Formula, then: Callable[[], Encoded], otherwise: Callable[[], Encoded]) -> Encoded:
    """Return a conditional. A branch that cannot be taken is not built."""
    if test.is_bool_constant():
        return then() if test is TRUE else otherwise()
    return merge_values([(test, then()), (make_not(test), otherwise())])


def merge_values(branches: Iterable[tuple[Formula, Encoded]]) -> Encoded:
    """Return the value of the branch whose guard holds. Guards are exclusive; if none holds, any value."""
    branches = [(guard, value) for guard, value in branches if guard is not FALSE and value]
    if len({value for _, value in branches}) == 1:
        return branches[0][1]
    groups: dict[object, list[tuple[Formula, Item]]] = {}
    for outer_guard, value in branches:
        for inner_guard, item in value:
            if (guard := make_and(outer_guard, inner_guard)) is not FALSE:
                tag = item.variant if isinstance(item, Scalar) else getattr(item, "keys", type(item))
                groups.setdefault(tag, []).append((guard, item))
    return tuple(
        (disjoin(guard for guard, _ in group) if len(groups) > 1 else TRUE, merge_items(group))
        for group in groups.values()
    )


def merge_items[T: Item](branches: Sequence[tuple[Formula, T]]) -> T:
    """Merge items of one class, and of one scalar variant or one tuple of keys."""
    guards, items = zip(*branches, strict=True)
    first = items[0]
    if len(set(items)) == 1:
        return branches[0][1]

    def select_terms(terms: Iterable[Formula]) -> Formula:
        return logic.select_term(list(zip(guards, terms, strict=True)))

    def merge_parts(parts: Iterable[Encoded]) -> Encoded:
        return merge_values(zip(guards, parts, strict=True))

    result: Item
    match first:
        case Scalar(variant):
            result = Scalar(variant, select_terms(item.term for item in items))
        case Record(keys):
            result = Record(keys, tuple(map(merge_parts, zip(*(item.fields for item in items), strict=True))))
        case Set():
            # Where no guard holds, the set must agree with its handle, which is that of the last branch.
            parts = list(zip((*guards[:-1], make_not(disjoin(guards[:-1]))), items, strict=True))
            result = unite_guarded_sets(parts)
            result.branches = parts
        case List():
            result = List(
                select_terms(item.length for item in items),
                lambda index: merge_parts(item.get_item(index) for item in items),
                lambda: join_types(item.variant.item for item in items),
            )
        case _:
            result = Function(
                merge_items([(guard, item.domain) for guard, item in zip(guards, items, strict=True)]),
                lambda key: merge_parts(item.apply(key) for item in items),
                lambda: join_types(item.variant.value for item in items),
            )
    return result  # type: ignore[return-value]


def combine_cases(cases: Iterable[Case]) -> list[Case]:
    """Drop the impossible cases, and combine those with one value and no variables."""
    guards: dict[tuple[tuple[Formula, ...], Encoded], list[Formula]] = {}
    for variables, guard, value in cases:
        if guard is not FALSE:
            guards.setdefault((variables, value), []).append(guard)
    return [Case(variables, disjoin(parts), value) for (variables, value), parts in guards.items()]


def unite_guarded_sets(branches: Sequence[tuple[Formula, Set]]) -> Set:
    """Return the union of the sets whose guards hold."""
    return Set(
        lambda value: disjoin(make_and(guard, part.contains(value)) for guard, part in branches),
        lambda: combine_cases(
            case._replace(guard=make_and(guard, case.guard))
            for guard, part in branches
            for case in part.list_cases()
        ),
        lambda: join_types(part.variant.element for _, part in branches),
        all(part.is_finite for _, part in branches),
    )


def make_explicit_set(elements: Sequence[Encoded]) -> Set:
    return Set(
        lambda value: disjoin(encode_equality(value, element) for element in elements),
        lambda: combine_cases(Case((), TRUE, element) for element in elements),
        lambda: join_types(map(get_type, elements)),
    )


def make_integer_set(test: Callable[[Formula], Formula], is_finite: bool) -> Set:
    def test_membership(value: Encoded) -> Formula:
        guard, term = find_scalar(value, INTEGER)
        return make_and(guard, test(term))

    def list_cases() -> list[Case]:
        variable = logic.create_symbol("i", logic.INT)
        return combine_cases([Case((variable,), test(variable), wrap_integer(variable))])

    return Set(test_membership, list_cases, lambda: INTEGER_TYPE, is_finite)


def make_interval(low: Formula, high: Formula) -> Set:
    interval = make_integer_set(lambda term: logic.make_between(low, term, high), is_finite=True)
    interval.bounds = low, high
    first, last = logic.get_integer(low), logic.get_integer(high)
    if first is not None and last is not None and last - first < TUNING.max_expanded_interval_size:
        interval.list_cases = make_explicit_set(list(map(wrap_key, range(first, last + 1)))).list_cases
    return interval


def encode_exists(elements: Set, test: Callable[[Encoded], Formula]) -> Formula:
    return disjoin(
        logic.make_exists(variables, make_and(guard, test(value)))
        for variables, guard, value in elements.list_cases()
    )


def encode_forall(elements: Set, test: Callable[[Encoded], Formula]) -> Formula:
    return make_not(encode_exists(elements, lambda value: logic.push_negation(test(value))))


def encode_subset(left: Set, right: Set) -> Formula:
    return TRUE if left is right else encode_forall(left, right.contains)


def convert_to_function(mapping: Mapping) -> Function:
    match mapping:
        case Record(keys, fields):
            domain = make_explicit_set(list(map(wrap_key, keys)))
            domain.bounds = (ONE, logic.make_integer(len(keys))) if are_tuple_keys(keys) else None
            return Function(
                domain,
                lambda key: merge_values(
                    (encode_equality(key, wrap_key(name)), value)
                    for name, value in zip(keys, fields, strict=True)
                ),
                lambda: join_types(map(get_type, fields)),
            )
        case List(length, get_item):
            return Function(
                make_interval(ONE, length),
                lambda key: get_item(find_scalar(key, INTEGER)[1]),
                lambda: mapping.variant.item,
            )
    return mapping


def iterate_pairs(left: Encoded, right: Encoded) -> Iterator[tuple[Formula, Formula, Item, Item]]:
    return (
        (first_guard, second_guard, first, second)
        for first_guard, first in left
        for second_guard, second in right
    )


def encode_equality(left: Encoded, right: Encoded) -> Formula:
    return disjoin(
        make_and(first_guard, second_guard, equality)
        for first_guard, second_guard, first, second in iterate_pairs(left, right)
        if (equality := _encode_item_equality(first, second)) is not FALSE
    )


def _encode_item_equality(left: Item, right: Item) -> Formula:
    if left is right:
        return TRUE
    match left, right:
        case Scalar(), Scalar():
            return logic.make_equal(left.term, right.term) if left.variant == right.variant else FALSE
        case Record(), Record():
            return (
                conjoin(map(encode_equality, left.fields, right.fields, strict=True))
                if left.keys == right.keys
                else FALSE
            )
        case Set(), Set():
            return _encode_set_equality(left, right)
    if isinstance(left, Scalar | Set) or isinstance(right, Scalar | Set):
        return FALSE
    # A record's keys are constants, so quantifying over them needs no variable.
    first, second = map(convert_to_function, (right, left) if isinstance(right, Record) else (left, right))
    if (have_one_domain := _encode_set_equality(first.domain, second.domain)) is FALSE:
        return FALSE
    return make_and(
        have_one_domain,
        encode_forall(first.domain, lambda key: encode_equality(first.apply(key), second.apply(key))),
    )


def _encode_set_equality(left: Set, right: Set) -> Formula:
    if left.bounds and right.bounds:
        are_empty = conjoin(logic.make_lt(high, low) for low, high in (left.bounds, right.bounds))
        return logic.make_or(
            conjoin(map(logic.make_equal, left.bounds, right.bounds, strict=True)), are_empty
        )
    return conjoin(encode_subset(*pair) for pair in ((left, right), (right, left)))
