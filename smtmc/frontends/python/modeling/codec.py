"""Converts between Python values and core values.

| Python                         | Core                                                |
| ------------------------------ | --------------------------------------------------- |
| `bool`, `int`, `str`           | Boolean, integer, string                            |
| `None`, enum member, sentinel  | model value                                         |
| `tuple`, `frozenset`           | sequence, set                                       |
| frozen dataclass, named tuple  | record of its fields, and its class name as `Class` |
| `bytes`                        | such a record, with a sequence in `items`           |
| `frozendict`                   | such a record, with a function in `items`           |
"""

import dataclasses
import itertools
import re
import reprlib
from collections.abc import Callable, Iterable, Iterator
from enum import Enum, Flag
from functools import cache, lru_cache
from inspect import getattr_static
from typing import Any, TypeGuard

from smtmc.frontends.python.modeling.sources import defines_method
from smtmc.model.digits import format_integer
from smtmc.model.errors import EvaluationError
from smtmc.model.order import Order
from smtmc.model.values import (
    FALSE,
    TRUE,
    Bool,
    Fn,
    ModelValue,
    Value,
    get_entries,
    intern_model_value,
    make_boolean,
    make_function_value,
)

CLASS_FIELD = "Class"
NONE = intern_model_value("None")
_MAX_CACHED_VALUES = 1 << 16


def _find_field_names(cls: type) -> tuple[str, ...] | None:
    """Return the field names of `cls`, or None if its instances are not encoded as records."""
    if cls is bytes:
        return ("items",)
    if dataclasses.is_dataclass(cls) and cls.__dataclass_params__.frozen:  # type: ignore[attr-defined]
        names = tuple(field.name for field in dataclasses.fields(cls))
    elif issubclass(cls, tuple) and hasattr(cls, "_fields"):
        names = cls._fields
    else:
        return None
    # A computed field would not survive encoding and decoding.
    descriptors = [getattr_static(cls, name, None) for name in names]
    is_computed = defines_method(cls, "__getattribute__") or any(
        isinstance(descriptor, property) or defines_method(type(descriptor), "__get__")
        for descriptor in descriptors
    )
    return None if CLASS_FIELD in names or is_computed else names


get_field_names: Callable[[type], tuple[str, ...] | None] = cache(_find_field_names)


def is_enum(cls: object) -> TypeGuard[type[Enum]]:
    """Return whether `cls` is an enum whose members are all of its values, which excludes a `Flag`."""
    return isinstance(cls, type) and issubclass(cls, Enum) and not issubclass(cls, Flag)


def get_field_values(record: Any) -> dict[str, Any]:
    if type(record) is bytes:
        return {"items": tuple(record)}
    return {name: getattr(record, name) for name in get_field_names(type(record)) or ()}


def construct_record(cls: type, fields: dict[str, Any]) -> Any:
    """Return an instance of `cls` with `fields`, without running its constructor again."""
    if cls is bytes:
        return bytes(fields["items"])
    if issubclass(cls, tuple):
        return tuple.__new__(cls, [fields[name] for name in get_field_names(cls) or ()])
    record: Any = object.__new__(cls)
    for name, field_value in fields.items():
        object.__setattr__(record, name, field_value)
    return record


def _generate_names(base_name: str) -> Iterator[str]:
    return itertools.chain([base_name], (f"{base_name}_{suffix}" for suffix in itertools.count(2)))


def _sort_entries(order: Order, function: Value) -> list[tuple[Value, Value]]:
    return sorted(get_entries(function), key=lambda entry: order.get_sort_key(entry[0]))


class Codec:
    """Registers each class on first encoding, so that its values can be decoded."""

    def __init__(self) -> None:
        self.order = PythonOrder({})
        self.decode_value = lru_cache(_MAX_CACHED_VALUES)(self._decode_and_cache)
        # Each decoded object and its encoding, by `id`: a successor shares most objects with its state.
        self._encodings: dict[int, tuple[Any, Value]] = {}
        self._class_names: dict[type, str] = {}
        self._classes: dict[str, type] = {}
        self._atoms: dict[Value, Any] = {NONE: None, TRUE: True, FALSE: False}
        self._sentinel_atoms: dict[Any, Value] = {}

    def create_ranked_order(self) -> PythonOrder:
        """Return an order that ranks the names seen so far, so that a kernel can compare them."""
        atom_names = [atom.name for atom in self._atoms if type(atom) is ModelValue]
        field_names = itertools.chain([CLASS_FIELD], *self.order.fields.values())
        return PythonOrder(self.order.fields, sorted({*self._classes, *atom_names, *field_names}))

    def get_class_name(self, cls: type) -> str:
        if cls not in self._class_names:
            names = _generate_names(cls.__name__)
            name = self._class_names[cls] = next(name for name in names if name not in self._classes)
            self._classes[name] = cls
            if issubclass(cls, Enum):
                self._atoms |= {self.encode_value(member): member for member in cls}
            else:
                self.order.fields[name] = ("items",) if cls is frozendict else get_field_names(cls) or ()
        return self._class_names[cls]

    def encode_value(self, value: Any) -> Value:
        value_type = type(value)
        if value_type is int or value_type is str:
            return value
        if value_type is bool:
            return make_boolean(value)
        if cache_entry := self._encodings.get(id(value)):
            return cache_entry[1]
        if value_type is tuple or value_type is frozenset:
            return value_type(map(self.encode_value, value))
        if value is None:
            return NONE
        if get_field_names(value_type) is not None:
            return Fn(
                {
                    name: self.encode_value(field_value)
                    for name, field_value in get_field_values(value).items()
                }
                | {CLASS_FIELD: self.get_class_name(value_type)}
            )
        if value_type is frozendict:
            entries = {self.encode_value(key): self.encode_value(item) for key, item in value.items()}
            return Fn({"items": make_function_value(entries), CLASS_FIELD: self.get_class_name(frozendict)})
        if value_type is sentinel:
            return self._encode_sentinel(value)
        if isinstance(value, Enum):
            atom = intern_model_value(f"{self.get_class_name(value_type)}.{value.name or value.value}")
            self._atoms[atom] = value
            return atom
        raise EvaluationError(
            f"a state cannot hold the {value_type.__name__} {reprlib.repr(value)}; use frozen "
            "dataclasses, tuples, frozensets, frozendicts, enums, sentinels, integers, Booleans, strings, "
            "bytes and None"
        )

    def _encode_sentinel(self, value: Any) -> Value:
        """Two sentinels are distinct even if they have one name."""
        if value not in self._sentinel_atoms:
            atoms = map(intern_model_value, _generate_names(re.sub(r"\W", "_", value.__name__)))
            atom = self._sentinel_atoms[value] = next(atom for atom in atoms if atom not in self._atoms)
            self._atoms[atom] = value
        return self._sentinel_atoms[value]

    def contains_frozendict(self, value: Value) -> bool:
        if frozendict not in self._class_names:
            return False
        if type(value) is Fn:
            is_frozendict = value.get(CLASS_FIELD) == self._class_names[frozendict]
            return is_frozendict or any(map(self.contains_frozendict, value.values()))
        return type(value) in (tuple, frozenset) and any(map(self.contains_frozendict, value))

    def _decode_and_cache(self, value: Value) -> Any:
        if len(self._encodings) > 2 * _MAX_CACHED_VALUES:
            self._encodings.clear()
            self.decode_value.cache_clear()
        decoded = self._decode_uncached(value)
        self._encodings[id(decoded)] = decoded, value
        return decoded

    def _decode_uncached(self, value: Value) -> Any:
        value_type = type(value)
        if value_type is tuple or value_type is frozenset:
            return value_type(map(self.decode_value, value))
        if value_type is Fn and self._classes[value[CLASS_FIELD]] is frozendict:
            return frozendict(map(self.decode_value, _sort_entries(self.order, value["items"])))
        if value_type is Fn:
            fields = {
                name: self.decode_value(field_value)
                for name, field_value in value.items()
                if name != CLASS_FIELD
            }
            return construct_record(self._classes[value[CLASS_FIELD]], fields)
        return self._atoms[value] if value_type is Bool or value_type is ModelValue else value


class PythonOrder(Order):
    """Formats values in Python syntax. `fields` maps each class name to its field names."""

    def __init__(self, fields: dict[str, tuple[str, ...]], texts: Iterable[str] = ()) -> None:
        super().__init__(texts)
        self.fields = fields

    def __reduce__(self) -> tuple[Any, ...]:
        return PythonOrder, (self.fields, list(self._ranks))

    def format_value(self, value: Value) -> str:
        value_type = type(value)
        if value_type is tuple:
            return f"({self._format_items(value)}{',' * (len(value) == 1)})"
        if value_type is frozenset:
            return "{" + self._format_items(self.sort_values(value)) + "}" if value else "frozenset()"
        if value_type is int:
            return format_integer(value)
        if value_type is not Fn:
            return repr(bool(value) if value_type is Bool else value)
        class_name = value.get(CLASS_FIELD)
        if class_name not in self.fields or value.keys() != {CLASS_FIELD, *self.fields[class_name]}:
            return self._format_entries(value.items())
        if class_name == "frozendict":
            return f"frozendict({self._format_entries(_sort_entries(self, value['items']))})"
        if class_name == "bytes":
            return repr(bytes(value["items"]))
        fields = (f"{name}={self.format_value(value[name])}" for name in self.fields[class_name])
        return f"{class_name}({', '.join(fields)})"

    def _format_entries(self, entries: Iterable[tuple[Value, Value]]) -> str:
        texts = (f"{self.format_value(key)}: {self.format_value(item)}" for key, item in entries)
        return "{" + ", ".join(texts) + "}"

    def _format_items(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self.format_value, values))

    def format_selector(self, function: Value, key: Value) -> str:
        return f"[{key - 1}]" if type(function) is tuple else f".{key}"

    def are_comparable_by_entry(self, old: Value, new: Value) -> bool:
        return type(old) is tuple or (
            old.get(CLASS_FIELD) == new.get(CLASS_FIELD) not in ("bytes", "frozendict")
        )
