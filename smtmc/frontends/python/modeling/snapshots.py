"""Snapshots: immutable copies of a graph of mutable objects, from which an equivalent graph is rebuilt.

A snapshot keeps attributes, the order of dicts, and aliasing. Classes, functions and the objects that modules
hold are referenced and not copied, since code may compare them by identity.
"""

import copyreg
import dataclasses
import itertools
import logging
import sys
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import _lru_cache_wrapper, cache
from inspect import getattr_static
from types import (
    BuiltinFunctionType,
    CellType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    NoneType,
)
from typing import Any, NamedTuple

from smtmc.frontends.python.modeling.codec import get_field_values
from smtmc.frontends.python.modeling.sources import describe_exception
from smtmc.model.errors import EvaluationError

_SCALAR_TYPES = (NoneType, bool, int, str, bytes)
_CODE_TYPES = (type, ModuleType, logging.Logger, sentinel, _lru_cache_wrapper)
# How deep the classes and containers in a module are searched for objects.
_GLOBAL_SEARCH_DEPTH = 2


@dataclass(frozen=True)
class Global:
    """An object that is referenced by identity."""

    name: str


@dataclass(frozen=True)
class Alias:
    """A further reference to the mutable object that was visited `distance` objects earlier."""

    distance: int


class _Recipe(NamedTuple):
    """Rebuilds an object: `create(*arguments)`, and then `fill(object, other_fields)`."""

    name: str
    create: Callable[..., Any]
    fill: Callable[[Any, dict[str, Any]], None]


# The mutable objects that a traversal has visited, in order, by `id`.
type Visited = dict[int, Any]


class SnapshotCodec:
    def __init__(self) -> None:
        self._record_classes: dict[Hashable, type] = {}
        self._recipes: dict[type, _Recipe] = {}
        self._module_objects: dict[int, tuple[str, Any]] = {}
        self._module_sizes: dict[str, int] = {}
        self._references: dict[int, Global] = {}
        self._referents: dict[Global, Any] = {}
        self._contents: dict[Global, Any] = {}
        self._is_copying_globals = False

    def index_modules(self) -> None:
        """Record the objects in each loaded module that is new, or has grown since the last call."""
        entries: list[tuple[str, Any]] = []
        for name, module in list(sys.modules.items()):
            if self._module_sizes.get(name) != len(variables := getattr(module, "__dict__", {})):
                self._module_sizes[name] = len(variables)
                entries += variables.items()
        visited_ids = set[int]()
        for depth in range(_GLOBAL_SEARCH_DEPTH + 1):
            level, entries = entries, []
            for name, value in level:
                if type(value) not in _SCALAR_TYPES and id(value) not in visited_ids:
                    visited_ids.add(id(value))
                    if type(value) not in (tuple, frozenset, float):
                        self._module_objects.setdefault(id(value), (name, value))
                    entries += _list_members(name, value) if depth < _GLOBAL_SEARCH_DEPTH else ()

    def take_snapshot(self, value: Any, visited: Visited, path: str = "the object") -> Any:
        """Return the snapshot of `value`, and add its parts to `visited`. `path` names it in errors."""
        cls: Any = type(value)
        if cls in _SCALAR_TYPES or isinstance(value, Enum):
            return value
        if cls is tuple:
            return tuple([self.take_snapshot(item, visited, path) for item in value])
        if _is_code(value) or (id(value) in self._module_objects and not self._is_copying_globals):
            return self._get_reference(value)
        if id(value) in visited:
            return Alias(len(visited) - list(visited).index(id(value)))
        is_tracked = not _is_immutable(value)
        visited[id(value) if is_tracked else -len(visited)] = value
        try:
            recipe, fields = self._decompose_object(value, visited)
        except (TypeError, ValueError) as error:
            raise EvaluationError(
                f"{path} holds a {cls.__name__}, which cannot be copied ({describe_exception(error)}); "
                "replace it with a stub"
            ) from None
        snapshots = {
            name: self.take_snapshot(item, visited, f"{cls.__name__}.{name}" if _is_plain(cls) else path)
            for name, item in fields.items()
        }
        return self._get_record_class(recipe, tuple(fields))(*snapshots.values())

    def restore_object(self, snapshot: Any, restored: list[Any]) -> Any:
        """Return a new object for `snapshot`. `restored` gets its parts, in the order of `Visited`."""
        cls = type(snapshot)
        if cls is tuple:
            return tuple([self.restore_object(item, restored) for item in snapshot])
        if cls is Global:
            return self._referents[snapshot]
        if cls is Alias:
            if restored[-snapshot.distance] is None:
                raise EvaluationError("an object that is an argument of its own constructor cannot be copied")
            return restored[-snapshot.distance]
        if cls not in self._recipes:
            return snapshot
        recipe, fields, index = self._recipes[cls], get_field_values(snapshot), len(restored)
        restored.append(None)
        arguments = () if recipe.fill is _set_attributes else fields.pop("arguments", ())
        value = restored[index] = recipe.create(*self.restore_object(arguments, restored))
        recipe.fill(value, {name: self.restore_object(item, restored) for name, item in fields.items()})
        return value

    def _get_record_class(self, recipe: _Recipe, names: tuple[str, ...]) -> type:
        """A trace then shows the object with its own class name and attribute names."""
        if (recipe, names) not in self._record_classes:
            cls = dataclasses.make_dataclass(recipe.name, names, frozen=True, match_args=False)
            self._record_classes[recipe, names], self._recipes[cls] = cls, recipe
        return self._record_classes[recipe, names]

    def _get_reference(self, value: Any) -> Global:
        if id(value) not in self._references:
            name = getattr(value, "__qualname__", None) or self._module_objects.get(id(value), ["object"])[0]
            candidates = (Global(f"{name}#{index}" if index > 1 else name) for index in itertools.count(1))
            reference = next(candidate for candidate in candidates if candidate not in self._referents)
            self._references[id(value)], self._referents[reference] = reference, value
        reference = self._references[id(value)]
        if not _is_code(value):
            self._check_unchanged(reference)
        return reference

    def _check_unchanged(self, reference: Global) -> None:
        """A change to a referenced object would be missing from the state."""
        self._is_copying_globals = True
        try:
            content = self.take_snapshot(self._referents[reference], {}, reference.name)
        finally:
            self._is_copying_globals = False
        if self._contents.setdefault(reference, content) != content:
            raise EvaluationError(
                f"an action changes the module-level object {reference.name}; give the object its own copy"
            )

    def _decompose_object(self, value: Any, visited: Visited) -> tuple[_Recipe, dict[str, Any]]:
        cls: Any = type(value)
        if _is_plain(cls):
            # Not the class's own `__getstate__`, which may omit attributes.
            state: Any = object.__getstate__(value)
            variables, slots = state if type(state) is tuple else (state, {})
            attributes = dict(sorted(((variables or {}) | slots).items()))
            return _Recipe(cls.__name__, _get_allocator(cls), _set_attributes), attributes
        parts: tuple[Any, ...] = (*_reduce_object(value), None, None, None)
        create, arguments, state, items, entries, *_ = parts
        if isinstance(value, set | frozenset):
            elements = sorted(value, key=lambda item: repr(self.take_snapshot(item, dict(visited))))
            arguments, items = ((), elements) if cls is set else ((tuple(elements),), None)
        if create is copyreg.__newobj__:  # type: ignore[attr-defined]
            create, arguments = _get_allocator(arguments[0]), arguments[1:]
        fields = {
            "arguments": arguments or None,
            "items": None if items is None else tuple(items),
            "entries": None if entries is None else tuple(entries),
            "state": state,
        }
        fields = {name: part for name, part in fields.items() if part is not None}
        return _Recipe(cls.__name__, create, _fill_object), fields


def _list_members(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    cls = type(value)
    if issubclass(cls, type):
        yield from ((f"{name}.{key}", item) for key, item in vars(value).items())
    elif cls in (dict, frozendict) and not name.startswith("__"):
        yield from ((f"{name}[{index}]", item) for index, item in enumerate((*value.values(), *value)))
    elif cls in (list, tuple, set, frozenset):
        yield from ((f"{name}[{index}]", item) for index, item in enumerate(value))


def _is_code(value: Any) -> bool:
    """Return whether `value` is part of the program, and not of any object's state."""
    if isinstance(value, FunctionType):
        return "<locals>" not in value.__qualname__
    if isinstance(value, BuiltinFunctionType):
        return isinstance(value.__self__, ModuleType | type | None)
    return isinstance(value, _CODE_TYPES) or value is ... or value is NotImplemented


def _is_immutable(value: Any) -> bool:
    """Return whether `value` is compared by a content that cannot change, so that aliasing has no effect."""
    cls: Any = type(value)
    if parameters := getattr(cls, "__dataclass_params__", None):
        return bool(parameters.frozen and parameters.eq)
    return (
        cls.__hash__ not in (None, object.__hash__) and not _is_plain(cls) and not hasattr(value, "__dict__")
    )


@cache
def _is_plain(cls: type) -> bool:
    """Return whether an instance of `cls` has no content but its attributes."""
    try:
        object.__new__(cls)
    except TypeError:
        return False
    return True


@cache
def _get_allocator(cls: Any) -> Callable[..., Any]:
    """Return a function that creates an instance of `cls` without calling `__init__`."""
    return lambda *arguments: (object if _is_plain(cls) else cls).__new__(cls, *arguments)


@cache
def _get_function_factory(code: Any, module_name: str) -> Callable[..., Any]:
    def create_function(cells: Any, defaults: Any, keyword_defaults: Any) -> FunctionType:
        return FunctionType(code, vars(sys.modules[module_name]), None, defaults, cells, keyword_defaults)

    return create_function


def _reduce_object(value: Any) -> tuple[Any, ...]:
    """Return the decomposition of pickle's protocol, extended to closures."""
    if type(value) is float:
        return float, (repr(value),)
    if isinstance(value, MethodType):
        return MethodType, (value.__func__, value.__self__)
    if isinstance(value, FunctionType):
        create = _get_function_factory(value.__code__, value.__globals__["__name__"])
        return create, (value.__closure__, value.__defaults__, value.__kwdefaults__), vars(value) or None
    if isinstance(value, CellType):
        return CellType, (), (None, {"cell_contents": value.cell_contents})
    reduce: Any = copyreg.dispatch_table.get(type(value))
    if isinstance(parts := reduce(value) if reduce else value.__reduce_ex__(4), str):
        raise TypeError(f"it is pickled as the name {parts}")
    return tuple(parts)


def _set_attributes(value: Any, attributes: dict[str, Any]) -> None:
    for name, item in attributes.items():
        if isinstance(getattr_static(type(value), name, None), MemberDescriptorType):
            object.__setattr__(value, name, item)
        else:
            vars(value)[name] = item


def _fill_object(value: Any, fields: dict[str, Any]) -> None:
    for item in fields.get("items", ()):
        (value.add if isinstance(value, set) else value.append)(item)
    for key, item in fields.get("entries", ()):
        value[key] = item
    if (state := fields.get("state")) is None:
        return
    if hasattr(value, "__setstate__"):
        value.__setstate__(state)
        return
    variables, slots = state if type(state) is tuple else (state, {})
    for name, item in ((variables or {}) | slots).items():
        object.__setattr__(value, name, item)
