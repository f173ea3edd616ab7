"""Conversions between values and text: JSON, and decimal integers."""

import re
from typing import Any, NoReturn
lazy import json

from smtmc.model.errors import EvaluationError
from smtmc.model.operators import raise_type_error, require_function
from smtmc.model.order import Order
from smtmc.model.values import Bool, Fn, Infinite, ModelValue, Value, make_boolean, make_function_value

# Below `MAX_INTEGER_BITS`, and the limit of `int` on digits.
_INTEGER = re.compile(r"[+-]?[0-9]{1,2000}")


def parse_integer(text: Value) -> int:
    if type(text) is not str or not _INTEGER.fullmatch(text):
        raise_type_error(text, "a string of decimal digits")
    return int(text)


def parse_json(text: str, file_name: str, line_number: int | None = None) -> Value:
    """Return the value of `text`, which is the file `file_name` or its line `line_number`."""
    try:
        return _convert_from_json(
            json.loads(text, parse_float=_reject_literal, parse_constant=_reject_literal)
        )
    except json.JSONDecodeError as error:
        position, reason = f":{line_number or error.lineno}:{error.colno}", f"invalid JSON: {error.msg}"
    except (ValueError, RecursionError) as error:
        position, reason = f":{line_number}" if line_number else "", str(error)
    raise EvaluationError(f"{file_name}{position}: {reason}")


def _reject_literal(literal: str) -> NoReturn:
    raise ValueError(f"the JSON value {literal} has no TLA+ equivalent")


def _convert_from_json(data: Any) -> Value:
    if type(data) is dict:
        return make_function_value({key: _convert_from_json(item) for key, item in data.items()})
    if type(data) is list:
        return tuple(map(_convert_from_json, data))
    if data is None:
        _reject_literal("null")
    return make_boolean(data) if type(data) is bool else data


class JsonFormatter:
    """Writes sets and sequences as arrays, and other functions as objects, in `order`."""

    def __init__(self, order: Order) -> None:
        self._order = order

    def format_value(self, value: Value) -> str:
        return json.dumps(self._convert_value(value), ensure_ascii=False, separators=(",", ":"))

    def format_array(self, value: Value) -> str:
        return self.format_value(value if type(value) is frozenset else require_function(value))

    def format_object(self, value: Value) -> str:
        """As in TLC, the keys of a sequence start at 0."""
        return self.format_value(Fn(enumerate(value)) if type(value) is tuple else require_function(value))

    def _convert_value(self, value: Value) -> Any:
        order = self._order
        match value:
            case frozenset():
                return self._convert_value(order.sort_values(value))
            case tuple():
                return list(map(self._convert_value, value))
            case Fn():
                return {
                    key if type(key) is str else order.format_value(key): self._convert_value(value[key])
                    for key in order.sort_values(frozenset(value))
                }
            case Bool():
                return bool(value)
            case ModelValue():
                return value.name
            case Infinite():
                raise_type_error(value, "a finite set")
        return value
