"""Built-in functions and methods written in the translated subset, each named after its built-in.

The translator replaces the functions that are in `library.INTRINSICS`.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from smtmc.frontends.python.translation.prelude.intrinsics import is_constant

type KeyFunction = Callable[[Any], Any] | None
_MISSING: Any = object()


def allow_any_order(items: Iterable[Any]) -> Iterable[Any]:
    """Declare that the result does not depend on the order of `items`."""
    return items


def allow_any_order_if_comparable(items: Iterable[Any]) -> Iterable[Any]:
    """Apply `allow_any_order` if `items` are totally ordered."""
    return items


def require_exact(number: Any) -> Any:
    """Reject a float, since `sum` uses compensated summation for floats and `+` does not."""
    return number


def require_total_order(key: Any) -> Any:
    """Reject a `key` that contains a set, since the result would depend on the sorting algorithm."""
    return key


def require_no_exception(items: Iterable[Any]) -> Iterable[Any]:
    """Reject an iterator that may raise, where CPython may stop reading it early."""
    return items


def collect_until_exception(items: Iterable[Any]) -> tuple[tuple[Any, ...], bool]:
    """Return the items before the first exception, and whether there is an exception."""
    return tuple(items), False


def collect_marked_items(items: Iterable[tuple[Any] | None]) -> tuple[tuple[Any, ...], bool]:
    """Implement `collect_until_exception` on `items` from `streams.mark_failures`."""
    item_tuple: tuple[Any, ...] = ()
    raises = False
    for item in items:
        if item is None:
            raises = True
            break
        item_tuple += item
    return item_tuple, raises


def raise_at_end(items: Iterator[Any], raises: bool) -> Iterator[Any]:
    """Return `items`, followed by an exception if `raises` is true."""
    return items


def abs_(number: int) -> int:
    return -number if number < 0 else +number


def divmod_(left: int, right: int) -> tuple[int, int]:
    return left // right, left % right


def pow_(base: int, exponent: int, /) -> Any:
    return base**exponent


def sum_(items: Iterable[Any], /, start: Any = 0) -> Any:
    for item in allow_any_order(items) if isinstance(start, int) else items:
        start = require_exact(start + item)
    return start


def _find_extremum(
    args: tuple[Any, ...], key: KeyFunction, default: Any, is_better: Callable[[Any, Any], bool]
) -> Any:
    if len(args) != 1 and default is not _MISSING:
        raise TypeError
    items = args[0] if len(args) == 1 else args
    best = None
    for item in allow_any_order_if_comparable(items) if key is None else items:
        sort_key = item if key is None else key(item)
        if best is None or is_better(sort_key, best[0]):
            best = sort_key, item
    if best is not None:
        return best[1]
    if default is _MISSING:
        raise ValueError
    return default


def max_(*args: Any, key: KeyFunction = None, default: Any = _MISSING) -> Any:
    return _find_extremum(args, key, default, lambda new, old: new > old)


def min_(*args: Any, key: KeyFunction = None, default: Any = _MISSING) -> Any:
    return _find_extremum(args, key, default, lambda new, old: new < old)


def next_(items: Iterator[Any], default: Any = _MISSING, /) -> Any:
    for item in items:
        return item
    if default is _MISSING:
        raise StopIteration
    return default


def _insert_item(items: Sequence[Any], position: int, item: Any) -> tuple[Any, ...]:
    """`position` must be from 0 to `len(items)`. Unlike two slices, this has a length that does not vary."""
    if is_constant(position):
        return (*items[:position], item, *items[position:])
    shifted = (item, *items)
    return (
        *(
            items[index] if index < position else item if index == position else shifted[index]
            for index in range(len(items))
        ),
        item if position == len(items) else shifted[-1],
    )


def sorted_(items: Iterable[Any], /, *, key: KeyFunction = None, reverse: bool = False) -> list[Any]:
    sorted_pairs: tuple[tuple[Any, Any], ...] = ()
    for item in allow_any_order_if_comparable(items) if key is None else items:
        sort_key = require_total_order(item if key is None else key(item))
        position = sum(not (other < sort_key if reverse else sort_key < other) for other, _ in sorted_pairs)
        sorted_pairs = _insert_item(sorted_pairs, position, (sort_key, item))
    return [item for _, item in sorted_pairs]


def enumerate_(items: Iterable[Any], start: int = 0) -> Iterator[tuple[int, Any]]:
    item_tuple, raises = collect_until_exception(items)
    return raise_at_end(((start + index, item_tuple[index]) for index in range(len(item_tuple))), raises)


def reversed_(items: Sequence[Any], /) -> Iterator[Any]:
    item_tuple = tuple(items)
    return (item_tuple[-1 - index] for index in range(len(item_tuple)))


def zip_(*columns: Iterable[Any], strict: bool = False) -> Iterator[tuple[Any, ...]]:
    collected = [collect_until_exception(column) for column in columns]
    size = min([len(column) for column, _ in collected], default=0)
    if strict:
        raises = any(column_raises or len(column) != size for column, column_raises in collected)
    elif any(column_raises for _, column_raises in collected):
        # The first of the shortest columns ends the iteration.
        raises = next((column_raises for column, column_raises in collected if len(column) == size), False)
    else:
        raises = False
    return raise_at_end((tuple(column[index] for column, _ in collected) for index in range(size)), raises)


def pairwise_(items: Iterable[Any], /) -> Iterator[tuple[Any, Any]]:
    item_tuple, raises = collect_until_exception(items)
    return raise_at_end(
        ((item_tuple[index], item_tuple[index + 1]) for index in range(len(item_tuple) - 1)), raises
    )


def map_(function: Callable[[Any], Any], items: Iterable[Any], /) -> Iterator[Any]:
    return (function(item) for item in items)


def filter_(predicate: KeyFunction, items: Iterable[Any], /) -> Iterator[Any]:
    return (item for item in items if (item if predicate is None else predicate(item)))


def count(items: Sequence[Any], value: Any, /) -> int:
    return sum(item == value for item in items)


def index(items: Sequence[Any], value: Any, /) -> int:
    for position, item in enumerate(items):
        if item == value:
            return position
    raise ValueError


def union(first: Any, *others: Iterable[Any]) -> Any:
    return first | frozenset(item for other in others for item in other)


def difference(first: Any, *others: Iterable[Any]) -> Any:
    return first - frozenset(item for other in others for item in other)


def intersection(first: Any, other: Iterable[Any], /) -> Any:
    return first & frozenset(require_no_exception(other))


def isdisjoint(first: Any, other: Iterable[Any], /) -> bool:
    return not intersection(first, other)


def issubset(first: Any, other: Iterable[Any], /) -> Any:
    return first <= frozenset(require_no_exception(other))


def issuperset(first: Any, other: Iterable[Any], /) -> Any:
    return first >= frozenset(require_no_exception(other))


def append(items: list[Any], item: Any, /) -> None:
    items.extend((item,))


def insert(items: list[Any], position: int, item: Any, /) -> None:
    if not -sys.maxsize - 1 <= position <= sys.maxsize:
        raise OverflowError
    if not is_constant(position):
        position = max(0, position + len(items)) if position < 0 else min(position, len(items))
    items[:] = _insert_item(items, position, item)


def pop(items: list[Any], position: int = -1, /) -> Any:
    if not -sys.maxsize - 1 <= position <= sys.maxsize:
        raise OverflowError
    item = items[position]
    if is_constant(position):
        items[:] = (*items[:position], *items[position:][1:])
    else:
        gap = position + len(items) if position < 0 else position
        items[:] = tuple(items[index] if index < gap else items[index + 1] for index in range(len(items) - 1))
    return item


def remove(items: Any, item: Any, /) -> None:
    if not isinstance(items, set):
        items.pop(items.index(item))
    elif item in items:
        items.discard(item)
    else:
        raise KeyError


def add(items: set[Any], item: Any, /) -> None:
    items |= {item}


def discard(items: set[Any], item: Any, /) -> None:
    items -= {item}
