"""Validates a command's keywords, and converts each value to the type of its field."""

import os
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from smtmc.commands import project
from smtmc.commands.table import COMMANDS, OptionName, OptionNames, find_commands_with_option
from smtmc.model.digits import format_integer
from smtmc.model.errors import UsageError, format_suggestion
from smtmc.model.request import Request

# The other integers are at least 1.
_MAY_BE_ZERO = frozenset({"bound", "seed", "max_k", "depth"})
_OPTION_TYPES: dict[str, Any] = {
    **{field.name: field.type for field in fields(Request)},
    **{field.name: field.type for command in COMMANDS.values() for field in fields(command.options_type)},
    **dict.fromkeys(("save", "html", "emit_test", "junit", "counterexamples"), Path),
    "cluster": str,
    "timeout": float,
    "verbose": bool,
    "progress": Callable,
}
_TYPE_DESCRIPTIONS: dict[Any, str] = {
    bool: "True or False",
    float: "a positive number of seconds",
    str: "a string",
    dict: "a dictionary",
    Path: "a path",
    Callable: "a function",
}


def convert_settings(command: str, option_names: OptionNames, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return `settings` converted, without those that are None. Refuse a name outside `option_names`."""
    converted = {}
    for name, value in settings.items():
        if value is None:
            continue
        if name not in (*option_names, "progress"):
            if other_commands := find_commands_with_option(name):
                raise UsageError(
                    f"{command} has no option {name!r}; it applies to {', '.join(other_commands)}"
                )
            advice = (
                format_suggestion(name, option_names)
                or format_suggestion(name, get_args(OptionName.__value__))
                or f"; {command} takes: {', '.join(option_names)}"
            )
            raise UsageError(f"there is no option {name!r}{advice}")
        converted[name] = convert_option(name, _OPTION_TYPES[name], value)
    return converted


def make_unknown_name_error(noun: str, name: object, valid_names: list[str]) -> UsageError:
    advice = format_suggestion(str(name), valid_names) or f"; there are: {', '.join(valid_names)}"
    return UsageError(f"there is no {noun} {name!r}{advice}")


def format_constant(value: Any) -> str:
    """Return `value` in cfg syntax. A string is taken to be in that syntax already."""
    if isinstance(value, list | set | frozenset):
        return "{" + ", ".join(map(format_constant, value)) + "}"
    if isinstance(value, bool):
        return str(value).upper()
    return format_integer(value) if isinstance(value, int) else str(value)


def convert_option(name: str, expected_type: Any, value: Any) -> Any:
    try:
        converted = _CONVERSIONS[name](value) if name in _CONVERSIONS else _coerce_value(value, expected_type)
        if _is_valid(name, expected_type, converted):
            return converted
    except TypeError, ValueError, OverflowError:
        pass
    raise UsageError(f"invalid {name}={reprlib.repr(value)}: expected {_describe_type(name, expected_type)}")


def _coerce_value(value: Any, expected_type: Any) -> Any:
    """Accept a string for a path, an integer for a float, and a single item or an iterable for a tuple."""
    if get_origin(expected_type) is tuple:
        items = (value,) if isinstance(value, str | Path) else value
        return tuple(_coerce_value(item, get_args(expected_type)[0]) for item in items)
    if Path in (expected_type, *get_args(expected_type)) and isinstance(value, str | os.PathLike):
        return Path(value)
    return float(value) if expected_type is float and type(value) is int else value


def _is_valid(name: str, expected_type: Any, value: Any) -> bool:
    origin, arguments = get_origin(expected_type), get_args(expected_type)
    if origin is Literal:
        return value in arguments
    if origin is UnionType:
        return any(_is_valid(name, alternative, value) for alternative in arguments)
    if origin is tuple:
        return type(value) is tuple and all(_is_valid(name, arguments[0], item) for item in value)
    if expected_type in (int, float):
        return type(value) is expected_type and (value >= 0 if name in _MAY_BE_ZERO else value > 0)
    return isinstance(value, origin or expected_type)


def _describe_type(name: str, expected_type: Any) -> str:
    origin, arguments = get_origin(expected_type), get_args(expected_type)
    if name == "constants":
        return "a dictionary of values by constant name"
    if name == "environment":
        return "a list of names of environment variables, or a dictionary of strings by name"
    if origin is Literal:
        return f"one of {', '.join(arguments)}"
    if origin is UnionType:
        return " or ".join(_describe_type(name, part) for part in arguments if part is not NoneType)
    if origin is tuple:
        return f"{_describe_type(name, arguments[0])}, or a list of them"
    if expected_type is int:
        return f"an integer of at least {int(name not in _MAY_BE_ZERO)}"
    return _TYPE_DESCRIPTIONS[origin or expected_type]


def _resolve_environment(variables: Any) -> tuple[tuple[str, str], ...]:
    """Return the pairs of the dictionary `variables`, or of its items NAME=VALUE, and NAME if that is set."""
    if isinstance(variables, Mapping):
        return tuple(variables.items())
    entries = (str.partition(entry, "=") for entry in _coerce_value(variables, tuple[str, ...]))
    return tuple(
        (name, value if separator else os.environ[name])
        for name, separator, value in entries
        if separator or name in os.environ
    )


_CONVERSIONS: dict[str, Callable[[Any], Any]] = {
    "config": project.find_config,
    "environment": _resolve_environment,
    "constants": lambda constants: tuple(
        (name, format_constant(value)) for name, value in dict(constants).items()
    ),
}
