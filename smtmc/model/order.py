"""TLC's order of values, which determines CHOOSE and enumeration, and their formatting as TLA+."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from smtmc.model.digits import format_integer
from smtmc.model.values import Bool, Fn, Infinite, ModelValue, Value, get_entries

_MAX_CACHED_VALUES = 1 << 16
_FIELD_NAME = re.compile(r"\w*[A-Za-z]\w*", re.ASCII)
_ESCAPES = str.maketrans({'"': '\\"', "\\": "\\\\", "\n": "\\n", "\t": "\\t", "\r": "\\r", "\f": "\\f"})


class Order:
    """Strings and model values rank as in `texts`. Any others follow, in lexicographic order."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        self._ranks = {text: rank for rank, text in enumerate(dict.fromkeys(texts))}
        self.get_sort_key = lru_cache(_MAX_CACHED_VALUES)(self._compute_sort_key)
        self.sort_values = lru_cache(_MAX_CACHED_VALUES)(self._sort_values)

    def __reduce__(self) -> tuple[Any, ...]:
        return Order, (list(self._ranks),)

    def get_rank(self, text: str) -> int | None:
        return self._ranks.get(text)

    def _sort_values(self, values: frozenset[Value]) -> tuple[Value, ...]:
        return tuple(sorted(values, key=self.get_sort_key))

    def _compute_sort_key(self, value: Value) -> tuple[Any, ...]:
        value_type = type(value)
        if value_type is int:
            return 2, value
        if value_type is str:
            return 3, self._ranks.get(value, len(self._ranks)), value
        if value_type is ModelValue:
            return 0, self._ranks.get(value.name, len(self._ranks)), value.name
        if value_type is Bool:
            return 1, bool(value)
        if value_type is frozenset:
            return 4, len(value), sorted(map(self.get_sort_key, value))
        if value_type is Infinite:
            return 6, value.name
        if value_type is tuple:
            return (
                5,
                len(value),
                list(map(self.get_sort_key, range(1, len(value) + 1))),
                list(map(self.get_sort_key, value)),
            )
        pairs = sorted((self.get_sort_key(key), self.get_sort_key(item)) for key, item in get_entries(value))
        return 5, len(pairs), [key for key, _ in pairs], [item for _, item in pairs]

    def format_selector(self, function: Value, key: Value) -> str:
        """Return the suffix that selects the entry of `function` at `key`: `.field` or `[key]`."""
        return f".{key}" if is_field_name(key) and is_record(function) else f"[{self.format_value(key)}]"

    def are_comparable_by_entry(self, old: Value, new: Value) -> bool:
        """Return whether the change from the function `old` to `new` can be shown entry by entry."""
        return True

    def format_value(self, value: Value) -> str:
        """Return `value` as a TLA+ expression."""
        value_type = type(value)
        if value_type is int:
            return format_integer(value)
        if value_type is str:
            return f'"{value.translate(_ESCAPES)}"'
        if value_type is frozenset and set(map(type, value)) == {int}:
            return "{" + ", ".join(map(format_integer, sorted(value))) + "}"
        if value_type is frozenset:
            return "{" + ", ".join(map(self.format_value, self.sort_values(value))) + "}"
        if value_type is tuple:
            return "<<" + ", ".join(map(self.format_value, value)) + ">>"
        if value_type is not Fn:
            return repr(value)
        keys = sorted(value, key=self.get_sort_key)
        if is_record(value):
            return "[" + ", ".join(f"{key} |-> {self.format_value(value[key])}" for key in keys) + "]"
        return (
            "("
            + " @@ ".join(f"{self.format_value(key)} :> {self.format_value(value[key])}" for key in keys)
            + ")"
        )


def is_field_name(key: Value) -> bool:
    return type(key) is str and _FIELD_NAME.fullmatch(key) is not None


def is_record(value: Value) -> bool:
    return type(value) is Fn and all(map(is_field_name, value))


def abbreviate_value(value: Value, width: int = 120) -> str:
    """Return `value` as TLA+, truncated to `width` characters."""
    return abbreviate_text(Order().format_value(value), width)


def abbreviate_text(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."
