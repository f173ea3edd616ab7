"""The methods and operators of dicts. See `mappings` for *entries*."""

from collections.abc import Mapping
from typing import Any

from smtmc.frontends.python.translation.prelude.intrinsics import get_entries, is_mapping, refuse, set_entries

type Pairs = tuple[tuple[Any, Any], ...]
_MISSING: Any = object()


def find_entry(entries: Pairs, key: Any) -> tuple[Any, Any] | None:
    for entry in entries:
        if entry[0] == key:
            return entry
    return None


def add_entry(entries: Pairs, key: Any, value: Any) -> Pairs:
    if find_entry(entries, key) is None:
        return (*entries, (key, value))
    return tuple((old_key, value if old_key == key else old_value) for old_key, old_value in entries)


def remove_entry(entries: Pairs, key: Any) -> Pairs:
    if find_entry(entries, key) is None:
        raise KeyError
    return tuple(entry for entry in entries if entry[0] != key)


def freeze_entries(entries: Pairs) -> Mapping[Any, Any]:
    mapping: frozendict[Any, Any] = frozendict()
    for key, value in entries:
        mapping = mapping | {key: value}
    return mapping


def are_equal(left: Mapping[Any, Any], right: Mapping[Any, Any]) -> bool:
    return len(left) == len(right) and all(
        key in right and value == right[key] for key, value in left.items()
    )


def merge(left: Any, right: Any) -> Any:
    result = dict(left)
    result.update(right)
    return result if isinstance(left, dict) else frozendict(result)


def merge_unordered(left: Mapping[Any, Any], right: Mapping[Any, Any]) -> dict[Any, Any]:
    return {key: right[key] if key in right else left[key] for key in frozenset(left) | frozenset(right)}


def update(mapping: dict[Any, Any], other: Any = (), /, **keywords: Any) -> None:
    if is_mapping(other):
        entries = get_entries(other)
        if isinstance(entries, frozendict):
            set_entries(mapping, get_entries(merge_unordered(mapping, entries)))
            entries = ()
    else:
        entries = other
    for key, value in entries:
        mapping[key] = value
    for key, value in keywords.items():
        mapping[key] = value


def setdefault(mapping: dict[Any, Any], key: Any, default: Any = None, /) -> Any:
    if key not in mapping:
        mapping[key] = default
    return mapping[key]


def pop(mapping: dict[Any, Any], key: Any, default: Any = _MISSING, /) -> Any:
    if default is not _MISSING and key not in mapping:
        return default
    value = mapping[key]
    del mapping[key]
    return value


def popitem(mapping: dict[Any, Any], /) -> tuple[Any, Any]:
    entries = get_entries(mapping)
    if not isinstance(entries, tuple):
        refuse("popitem on a dict whose order is unknown")
    if not entries:
        raise KeyError
    set_entries(mapping, entries[:-1])
    return entries[-1]  # type: ignore[no-any-return]


def clear(mapping: dict[Any, Any], /) -> None:
    set_entries(mapping, ())
