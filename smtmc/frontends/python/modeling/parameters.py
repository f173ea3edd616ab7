"""Parses and validates the overrides of a model's parameters."""

import ast
from collections.abc import Iterable
from contextlib import suppress
from enum import Enum
from typing import Any

from smtmc.model.errors import ConfigError, format_suggestion

_BOOLEANS = {"true": True, "false": False}
_INVALID = sentinel("_INVALID")


class ParameterOverrides:
    """`texts` has the text of each override, and `resolved_values` each parameter that the model read."""

    def __init__(self, texts: dict[str, str]) -> None:
        self._texts = texts
        self.resolved_values: dict[str, Any] = {}

    def resolve_parameter(self, name: str, default: Any, choices: Iterable[Any] | None) -> Any:
        allowed = None if choices is None else list(choices)
        value = (
            _parse_override(name, self._texts[name], default, allowed or [])
            if name in self._texts
            else default
        )
        if allowed is not None and not any(
            type(choice) is type(value) and choice == value for choice in allowed
        ):
            raise ConfigError(f"{name} cannot be {value!r}; expected one of {', '.join(map(repr, allowed))}")
        self.resolved_values[name] = value
        return value

    def check_all_used(self) -> None:
        for name in sorted(self._texts.keys() - self.resolved_values.keys()):
            suggestion = (
                format_suggestion(name, self.resolved_values)
                or f"; the model has {', '.join(self.resolved_values) or 'none'}"
            )
            raise ConfigError(f"there is no parameter {name}{suggestion}")


def _parse_override(name: str, text: str, default: Any, choices: list[Any]) -> Any:
    """Parse `text` as a literal of the type of `default` or of a choice, or of any type if all are None."""
    examples = [example for example in (default, *choices) if example is not None]
    if text.strip() == "None" and None in (default, *choices):
        return None
    literal = _parse_literal(text)
    if not examples and literal is _INVALID:
        raise ConfigError(f"{name} cannot be {text}: expected a Python literal, with a string in quotes")
    if not examples:
        return literal
    values = [_convert_literal(literal, text, example) for example in examples]
    values = [value for value in values if _has_type_of(value, examples)]
    if not values:
        expected = (
            f"one of {', '.join(map(repr, choices))}" if choices else f"a value like its default, {default!r}"
        )
        raise ConfigError(f"{name} cannot be {text}: expected {expected}")
    return next((value for value in values if value in choices), values[0])


def _parse_literal(text: str) -> Any:
    with suppress(ValueError, TypeError, SyntaxError, RecursionError):
        return ast.literal_eval(text.strip())
    return _BOOLEANS.get(text.strip().lower(), _INVALID)


def _convert_literal(literal: Any, text: str, example: Any) -> Any:
    """Convert `literal` to the type of `example`. Strings need no quotes, and enum members are named."""
    if isinstance(example, Enum):
        class_name, _, member_name = (literal if isinstance(literal, str) else text).rpartition(".")
        is_same_class = class_name.rpartition(".")[2] in ("", type(example).__name__)
        return type(example).__members__.get(member_name, _INVALID) if is_same_class else _INVALID
    if isinstance(example, str) and not isinstance(literal, str):
        return text
    if isinstance(example, frozenset) and (isinstance(literal, set | list | tuple) or literal == {}):
        with suppress(TypeError):
            return frozenset(literal)
    return tuple(literal) if isinstance(example, tuple) and isinstance(literal, list) else literal


def _has_type_of(value: Any, examples: list[Any]) -> bool:
    """Return whether `value` has the type of one of `examples`, and its items those of their items."""
    same_type_examples = [example for example in examples if type(example) is type(value)]
    if not same_type_examples or type(value) not in (tuple, list, set, frozenset, dict):
        return bool(same_type_examples)
    if type(value) is dict:
        return _has_type_of(list(value.items()), [list(example.items()) for example in same_type_examples])
    # None stands for an optional item, and says nothing about the type of the others.
    items = [item for example in same_type_examples for item in example]
    return all(item is None for item in items) or all(_has_type_of(item, items) for item in value)
