"""Structural types. A type is a union of disjoint variants, and the empty union has no value."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol

from smtmc.model.terms import Term
from smtmc.model.values import BOOL_KIND, FUNCTION_KIND, INT_KIND, SET_KIND, Value, get_kind


@dataclass(frozen=True)
class BooleanType:
    pass


@dataclass(frozen=True)
class IntegerType:
    pass


@dataclass(frozen=True)
class LiteralType:
    """One string, or one model value outside all sorts."""

    value: Value


@dataclass(frozen=True)
class SortType:
    name: str
    # The kind of the model values, which decides what they can be compared with.
    kind: str | None = None


@dataclass(frozen=True)
class RecordType:
    """A record, or a tuple if the keys are 1 to n. The keys are sorted."""

    fields: tuple[tuple[Value, Type], ...]

    @property
    def keys(self) -> tuple[Value, ...]:
        return tuple(key for key, _ in self.fields)


@dataclass(frozen=True)
class SetType:
    element: Type
    is_finite: bool = True


@dataclass(frozen=True)
class SequenceType:
    item: Type


class ConstantSet(Protocol):
    """The encoding of a set that is the same in all states. It is compared by identity."""

    term: Term | None

    @property
    def is_index_range(self) -> bool: ...


@dataclass(frozen=True)
class FunctionType:
    key: Type
    value: Type
    # None if the domain varies.
    domain: ConstantSet | None = None
    is_finite: bool = True


type Variant = (
    BooleanType | IntegerType | LiteralType | SortType | RecordType | SetType | SequenceType | FunctionType
)
type Type = frozenset[Variant]

EMPTY_TYPE: Type = frozenset()
INTEGER_TYPE: Type = frozenset([IntegerType()])


def are_tuple_keys(keys: tuple[Value, ...]) -> bool:
    return keys == tuple(range(1, len(keys) + 1))


def get_key_type(key: Value) -> Type:
    return INTEGER_TYPE if type(key) is int else frozenset([LiteralType(key)])


def get_variant_kind(variant: Variant) -> str | None:
    match variant:
        case BooleanType():
            return BOOL_KIND
        case IntegerType():
            return INT_KIND
        case LiteralType(value):
            return get_kind(value)
        case SortType(_, kind):
            return kind
        case SetType():
            return SET_KIND
    return FUNCTION_KIND


@cache
def sort_variants(union: Type) -> tuple[Variant, ...]:
    """Return the variants in an order that does not depend on hashing."""

    def get_sort_key(variant: Variant) -> tuple[str, str]:
        label = variant.keys if isinstance(variant, RecordType) else variant
        return type(variant).__name__, repr(label) * isinstance(variant, LiteralType | SortType | RecordType)

    return tuple(sorted(union, key=get_sort_key))


def list_component_types(variant: Variant) -> list[Type]:
    match variant:
        case RecordType(fields):
            return [field_type for _, field_type in fields]
        case SetType(component) | SequenceType(component):
            return [component]
        case FunctionType(key, value):
            return [key, value]
    return []


@cache
def compute_depth(union: Type) -> int:
    parts = [part for variant in union for part in list_component_types(variant)]
    return 1 + max(map(compute_depth, parts), default=0)


@cache
def is_finite_type(union: Type) -> bool:
    """Return whether `union` has finitely many values in each instance."""
    return all(
        not isinstance(variant, IntegerType | SequenceType)
        and all(map(is_finite_type, list_component_types(variant)))
        for variant in union
    )


def assume_finite(union: Type) -> Type:
    """Return the subtype of `union` in whose values all sets and domains are finite."""

    def convert_variant(variant: Variant) -> Variant:
        match variant:
            case RecordType(fields):
                return RecordType(tuple((key, assume_finite(field_type)) for key, field_type in fields))
            case SetType(element):
                return SetType(assume_finite(element))
            case SequenceType(item):
                return SequenceType(assume_finite(item))
            case FunctionType(key, value, domain):
                return replace(
                    variant,
                    key=key if domain else assume_finite(key),
                    value=assume_finite(value),
                    is_finite=variant.is_finite or not domain,
                )
        return variant

    return frozenset(map(convert_variant, union))


def join_types(unions: Iterable[Type]) -> Type:
    """Return a type that has all values of `unions`."""
    return _merge_variants(EMPTY_TYPE.union(*unions))


@cache
def _merge_variants(variants: Type) -> Type:
    sets = [variant for variant in variants if isinstance(variant, SetType)]
    functions = [variant for variant in variants if isinstance(variant, FunctionType)]
    sequences = [variant for variant in variants if isinstance(variant, SequenceType)]
    records = [variant for variant in variants if isinstance(variant, RecordType)]
    tuples = [record for record in records if are_tuple_keys(record.keys)]
    merged = set(variants.difference(sets, functions, sequences, records))
    if sets:
        element = join_types(variant.element for variant in sets)
        merged.add(SetType(element, all(variant.is_finite for variant in sets)))
    are_index_ranges = all(function.domain and function.domain.is_index_range for function in functions)
    if are_index_ranges and (sequences or (functions and tuples)):
        items = [function.value for function in functions]
        items += [part for record in tuples for part in list_component_types(record)]
        items += [sequence.item for sequence in sequences]
        merged.add(SequenceType(join_types(items)))
        records = [record for record in records if record not in tuples]
    elif functions:
        merged.add(
            _merge_functions(
                [*functions, *map(_convert_to_function, sequences), *map(_convert_to_function, records)]
            )
        )
        records = []
    for keys in {record.keys for record in records}:
        field_types = zip(
            *(list_component_types(record) for record in records if record.keys == keys), strict=True
        )
        merged.add(RecordType(tuple(zip(keys, map(join_types, field_types), strict=True))))
    return frozenset(merged)


def _convert_to_function(variant: SequenceType | RecordType) -> FunctionType:
    key = INTEGER_TYPE if isinstance(variant, SequenceType) else join_types(map(get_key_type, variant.keys))
    return FunctionType(key, join_types(list_component_types(variant)))


def _merge_functions(functions: list[FunctionType]) -> FunctionType:
    domains = {function.domain for function in functions}
    return FunctionType(
        join_types(function.key for function in functions),
        join_types(function.value for function in functions),
        domains.pop() if len(domains) == 1 else None,
        all(function.is_finite for function in functions),
    )
