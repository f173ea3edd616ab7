"""Builds the mutable arguments of a proof from immutable data, in the translation and under CPython."""

from collections.abc import Callable
from typing import Any

type Builder = Callable[[Any], Any] | None


def build_sequence(cls: type, build_item: Builder, items: Any) -> Any:
    if not isinstance(items, tuple):
        return items
    return cls(items if build_item is None else [build_item(item) for item in items])


def build_tuple(builders: tuple[Builder, ...], items: Any) -> Any:
    if not isinstance(items, tuple):
        return items
    return tuple([build(items[index]) if build else items[index] for index, build in enumerate(builders)])


def call_with_built(function: Callable[..., Any], builders: tuple[Builder, ...], *args: Any) -> Any:
    return function(*build_tuple(builders, args))
