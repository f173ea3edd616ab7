"""The types of state variables, as TLA+ sets over the spec's constants."""

from dataclasses import dataclass
from itertools import product

from smtmc.engines.proof.quantified.language.spec_instance import Sort, SpecInstance
from smtmc.engines.proof.quantified.tuning import TUNING
from smtmc.model.errors import LimitError
from smtmc.model.operators import build_powerset
from smtmc.model.values import BOOLEAN, Value, make_function_value


@dataclass(frozen=True)
class LiteralValue:
    value: Value
    text: str


@dataclass(frozen=True)
class SetType:
    """If every value is in the constant set of sets `family`, that is the type."""

    element: ValueType
    family: Sort | None = None


@dataclass(frozen=True)
class RecordType:
    """A record or, with the keys 1..n, a tuple."""

    fields: tuple[tuple[Value, ValueType], ...]

    @property
    def is_tuple(self) -> bool:
        return type(self.fields[0][0]) is int


@dataclass(frozen=True)
class FunctionType:
    """The domain is all of `key` unless `domain` gives its text or, with `is_partial`, it varies."""

    key: ValueType
    item: ValueType
    domain: str | None = None
    is_partial: bool = False


@dataclass(frozen=True)
class SequenceType:
    item: ValueType


type Variant = Sort | LiteralValue | SetType | RecordType | FunctionType | SequenceType
# A union of disjoint variants.
type ValueType = tuple[Variant, ...]


def format_type(value_type: ValueType) -> str:
    """Return the set of the values of `value_type`, in parentheses if it has an infix operator."""
    literals = [variant for variant in value_type if isinstance(variant, LiteralValue)]
    parts = [_format_variant(variant) for variant in value_type if not isinstance(variant, LiteralValue)]
    if {literal.value for literal in literals} == BOOLEAN:
        parts.append("BOOLEAN")
    elif literals or not parts:
        parts.append("{" + ", ".join(literal.text for literal in literals) + "}")
    return parts[0] if len(parts) == 1 else "(" + " \\cup ".join(parts) + ")"


def format_bare_type(value_type: ValueType) -> str:
    return format_type(value_type)[1:-1] if format_type(value_type)[0] == "(" else format_type(value_type)


def _format_variant(variant: Variant) -> str:
    match variant:
        case Sort(text) | SetType(_, Sort(text)):
            return text
        case SetType(element):
            return f"(SUBSET {format_type(element)})"
        case RecordType(fields) if not variant.is_tuple:
            return "[" + ", ".join(f"{key} : {format_bare_type(item)}" for key, item in fields) + "]"
        case RecordType([(_, item)]):
            return f"[{{1}} -> {format_bare_type(item)}]"
        case RecordType(fields):
            return "(" + " \\X ".join(format_type(item) for _, item in fields) + ")"
        case FunctionType(key, item, _, True):
            functions = f"[keys_ -> {format_bare_type(item)}]"
            # A name cannot be bound again inside its scope.
            name = "keys" + "_" * functions.count("keys_")
            return (
                f"(UNION {{{functions.replace('keys_', name, 1)} : {name} \\in SUBSET {format_type(key)}}})"
            )
        case FunctionType(key, item, domain):
            return f"[{domain or format_bare_type(key)} -> {format_bare_type(item)}]"
    assert isinstance(variant, SequenceType)
    return f"Seq({format_bare_type(variant.item)})"


def list_values(value_type: ValueType, instance: SpecInstance) -> list[Value]:
    """Return all values of `value_type` in `instance`. Raise `LimitError` if they are too many."""

    def list_functions(keys: list[Value], item_types: list[ValueType]) -> list[Value]:
        rows: list[tuple[Value, ...]] = [()]
        for item_type in item_types:
            rows = [(*row, item) for row, item in product(rows, list_values(item_type, instance))]
            if len(rows) > TUNING.max_ground_atoms:
                raise LimitError(f"the type {format_bare_type(value_type)} has too many values")
        return [make_function_value(dict(zip(keys, row, strict=True))) for row in rows]

    values: list[Value] = []
    for variant in value_type:
        match variant:
            case LiteralValue(value):
                values.append(value)
            case (Sort() as sort) | SetType(_, Sort() as sort):
                values += instance.list_elements(sort)
            case SetType(element):
                subsets = build_powerset(frozenset(list_values(element, instance)))
                values += instance.model.order.sort_values(subsets)
            case RecordType(fields):
                values += list_functions([key for key, _ in fields], [item for _, item in fields])
            case FunctionType() | SequenceType():
                for keys in _list_domains(variant, instance):
                    values += list_functions(keys, [variant.item] * len(keys))
    return values


def _list_domains(variant: FunctionType | SequenceType, instance: SpecInstance) -> list[list[Value]]:
    """Return the domains of the functions of `variant`; of a partial function, only the extremes."""
    if isinstance(variant, SequenceType):
        return [list(range(1, length + 1)) for length in range(instance.counter_limit + 1)]
    if variant.domain:
        return [list(instance.list_elements(Sort(variant.domain)))]
    return [list_values(variant.key, instance), *[[]] * variant.is_partial]


def list_covering_values(value_type: ValueType, instance: SpecInstance) -> list[Value]:
    """Return a few values such that a layout for them represents each value of `value_type`."""
    values: list[Value] = []
    for variant in value_type:
        match variant:
            case SetType(element):
                values += frozenset(), frozenset(list_values(element, instance))
            case RecordType(fields):
                columns = {key: list_covering_values(item, instance) for key, item in fields}
                values += (
                    make_function_value({key: column[index % len(column)] for key, column in columns.items()})
                    for index in range(max(map(len, columns.values())))
                )
            case FunctionType() | SequenceType():
                values += (
                    make_function_value(dict.fromkeys(keys, item))
                    for keys in _list_domains(variant, instance)
                    for item in list_covering_values(variant.item, instance) or [None] * (not keys)
                )
            case _:
                values += list_values((variant,), instance)
    return values
