"""The types of Apalache's type system. Nothing is checked against them: they describe and generate values."""

import re
from typing import Literal, NamedTuple

type TypeKind = Literal[
    "Int",
    "Bool",
    "Str",
    "uninterpreted",  # The one label is its name. Its values are strings such as "p1_OF_PROCESS".
    "Set",
    "Seq",
    "tuple",
    "function",  # The parts are the types of a key and of an item.
    "record",  # The labels are the field names.
    "variant",  # The labels are the tags.
    "operator",  # The parts are the types of the parameters, and then of the result.
    "unknown",  # A type variable.
    "mixed",  # Values that have no common type. The labels are their kinds.
]

_UNINTERPRETED_VALUE = re.compile(r"\w+_OF_([A-Z_][A-Z0-9_]*)", re.ASCII)


class ValueType(NamedTuple):
    kind: TypeKind
    parts: tuple[ValueType, ...] = ()
    labels: tuple[str, ...] = ()

    def get_labeled_parts(self) -> dict[str, ValueType]:
        return dict(zip(self.labels, self.parts, strict=True))


UNKNOWN_TYPE = ValueType("unknown")


def make_labeled_type(kind: TypeKind, parts: dict[str, ValueType]) -> ValueType:
    labels = tuple(sorted(parts))
    return ValueType(kind, tuple(parts[label] for label in labels), labels)


def get_string_type(text: str) -> ValueType:
    match = _UNINTERPRETED_VALUE.fullmatch(text)
    return ValueType("uninterpreted", labels=(match[1],)) if match else ValueType("Str")
