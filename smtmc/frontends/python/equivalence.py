"""Compares the modules that the caller imported with copies that were re-executed from source."""

import gc
import re
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeAliasType

from smtmc.frontends.python.modeling.machine import Machine

_SCALAR_TYPES = (bool, int, float, complex, str, bytes, range, CodeType)
# Python adds or changes these after the definition has run.
_IGNORED_NAMES = frozenset(
    {"__builtins__", "__loader__", "__spec__", "__file__", "__path__", "__warningregistry__", "__slotnames__"}
    | {"__annotate_func__", "__annotations_cache__", "_abc_impl", "_value2member_map_", "_inverted_"}
)


def are_modules_equivalent(originals: Mapping[str, ModuleType], copies: Mapping[str, ModuleType]) -> bool:
    """Return whether each of `copies` has the same code and data as the same module in `originals`."""
    pending: list[tuple[Any, Any]] = [(originals[name], copy) for name, copy in copies.items()]
    # The values keep temporary objects alive, so that no id is reused.
    visited: dict[tuple[int, int], object] = {}
    while pending:
        original, copy = pair = pending.pop()
        if original is copy or (id(original), id(copy)) in visited:
            continue
        visited[id(original), id(copy)] = pair
        # A model adds actions to an imported machine, so the machine cannot be shared.
        if isinstance(copy, Machine) or type(original).__name__ != type(copy).__name__:
            return False
        if type(copy) in _SCALAR_TYPES:
            if original != copy:
                return False
            continue
        original_components, copy_components = (
            _get_components(original, copies),
            _get_components(copy, copies),
        )
        if len(original_components) != len(copy_components):
            return False
        pending += [(type(original), type(copy)), *zip(original_components, copy_components, strict=True)]
    return True


def _get_components(value: Any, copies: Mapping[str, ModuleType]) -> list[Any]:
    """Return all that determines the behavior of `value`, given its type."""
    if isinstance(value, ModuleType):
        # A package also has each submodule that was imported at any time.
        return _get_namespace(
            value, {name for name, member in vars(value).items() if _is_unused_submodule(member, copies)}
        )
    if isinstance(value, type):
        return [value.__qualname__, value.__bases__, *_get_namespace(value, set())]
    if isinstance(value, Enum):
        return _get_namespace(value, set())
    if isinstance(value, FunctionType):
        defaults = value.__defaults__, value.__kwdefaults__
        annotations = getattr(value.__annotate__, "__code__", None)
        return [value.__code__, annotations, defaults, value.__closure__, vars(value)]
    if isinstance(value, TypeAliasType):
        return [value.evaluate_value]
    if type(value) is dict:
        return [*value, *value.values()]
    if type(value) in (tuple, list):
        return list(value)
    if type(value) in (set, frozenset):
        return sorted(value, key=repr)
    if hasattr(value, "cache_info"):
        return [value.__wrapped__]
    with suppress(Exception):
        if isinstance(reduced := value.__reduce_ex__(4), tuple):
            return list(reduced)
    return [re.sub(r" at 0x\w+", "", repr(value)), *gc.get_referents(value)]


def _is_unused_submodule(value: Any, copies: Mapping[str, ModuleType]) -> bool:
    return isinstance(value, ModuleType) and "." in value.__name__ and value.__name__ not in copies


def _get_namespace(owner: Any, excluded: set[str]) -> list[Any]:
    names = sorted(vars(owner).keys() - _IGNORED_NAMES - excluded)
    return [*names, *(vars(owner)[name] for name in names)]
