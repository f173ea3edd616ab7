"""Stand-ins for the classes of `collections`, each with the same name.

A use of a missing attribute or signature is untranslatable, and so is anything that would reveal the class.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from smtmc.frontends.python.translation.prelude.dicts import find_entry
from smtmc.frontends.python.translation.prelude.intrinsics import get_entries, is_mapping, refuse, set_entries


class deque:
    def __init__(self, iterable: Iterable[Any] = (), maxlen: int | None = None) -> None:
        if maxlen is not None and maxlen < 0:
            raise ValueError
        self._items: list[Any] = []
        self._maxlen = maxlen
        self.extend(iterable)

    @property
    def maxlen(self) -> int | None:
        return self._maxlen

    def append(self, item: Any, /) -> None:
        self._items.append(item)
        if self._maxlen is not None and len(self._items) > self._maxlen:
            del self._items[0]

    def appendleft(self, item: Any, /) -> None:
        self._items.insert(0, item)
        if self._maxlen is not None and len(self._items) > self._maxlen:
            del self._items[-1]

    def extend(self, items: Iterable[Any], /) -> None:
        for item in items:
            self.append(item)

    def pop(self) -> Any:
        return self._items.pop()

    def popleft(self) -> Any:
        return self._items.pop(0)

    def remove(self, item: Any, /) -> None:
        self._items.remove(item)

    def clear(self) -> None:
        self._items.clear()

    def __len__(self) -> int:
        return len(self._items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._items)

    def __contains__(self, item: Any) -> bool:
        return item in self._items

    def __getitem__(self, index: int) -> Any:
        return self._items[index]

    def __setitem__(self, index: int, item: Any) -> None:
        self._items[index] = item


class DictWrapper:
    """The methods that the subclasses of dict inherit."""

    def __init__(self, entries: Any = (), /) -> None:
        self._entries: dict[Any, Any] = dict(entries)

    def get(self, key: Any, default: Any = None, /) -> Any:
        return self._entries.get(key, default)

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        return self._entries.setdefault(key, default)

    def pop(self, key: Any, /, *default: Any) -> Any:
        return self._entries.pop(key, *default)

    def clear(self) -> None:
        self._entries.clear()

    def keys(self) -> Any:
        return self._entries.keys()

    def values(self) -> Any:
        return self._entries.values()

    def items(self) -> Any:
        return self._entries.items()

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._entries)

    def __contains__(self, key: Any) -> bool:
        return key in self._entries

    def __getitem__(self, key: Any) -> Any:
        return self._entries[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._entries[key] = value

    def __delitem__(self, key: Any) -> None:
        del self._entries[key]


class OrderedDict(DictWrapper):
    def __init__(self, entries: Any = (), /) -> None:
        super().__init__(entries)
        if not isinstance(get_entries(self._entries), tuple):
            refuse("an OrderedDict of entries whose order is unknown")

    def move_to_end(self, key: Any, last: bool = True) -> None:
        # An equal key of another type, such as True for 1, must not replace the stored one.
        entry = find_entry(get_entries(self._entries), key)
        if entry is None:
            raise KeyError
        del self._entries[key]
        others = get_entries(self._entries)
        set_entries(self._entries, (*others, entry) if last else (entry, *others))

    def popitem(self, last: bool = True) -> tuple[Any, Any]:
        if last or not self._entries:
            return self._entries.popitem()
        key = next(iter(self._entries))
        return key, self._entries.pop(key)


class defaultdict(DictWrapper):
    def __init__(self, default_factory: Any, entries: Any = (), /) -> None:
        if not default_factory:
            refuse("a defaultdict without a default_factory")
        super().__init__(entries)
        self._default_factory = default_factory

    def __getitem__(self, key: Any) -> Any:
        if key not in self._entries:
            self._entries[key] = self._default_factory()
        return self._entries[key]


class Counter(DictWrapper):
    def __init__(self, items: Iterable[Any] = (), /) -> None:
        if items is None or is_mapping(items):
            refuse("a Counter of a mapping or of None")
        super().__init__()
        for item in items:
            self[item] += 1

    def total(self) -> Any:
        return sum(self._entries.values())

    def __getitem__(self, key: Any) -> Any:
        return self._entries.get(key, 0)

    def __delitem__(self, key: Any) -> None:
        self._entries.pop(key, None)
