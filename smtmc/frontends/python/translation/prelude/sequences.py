"""Operators and methods of lists and other sequences, and the functions of `heapq` and `bisect`."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from smtmc.frontends.python.translation.prelude.intrinsics import refuse


def repeat(items: tuple[Any, ...], count: int) -> tuple[Any, ...]:
    return tuple(item for _ in range(count) for item in items)


def slice_with_step(items: tuple[Any, ...], start: int | None, stop: int | None, step: int) -> Any:
    if step == 0:
        raise ValueError
    if step > 0:
        part = items[start:stop]
        return tuple(part[index] for index in range(0, len(part), step))
    # The same items as in the slice, in ascending order.
    part = items[
        None if stop is None else stop + 1 or len(items) : None if start is None else start + 1 or None
    ]
    return tuple(part[index] for index in range(len(part) - 1, -1, step))


def delete_item(items: list[Any], index: int) -> None:
    if not -len(items) <= index < len(items):
        raise IndexError
    items.pop(index)


def replace_slice(items: list[Any], start: int | None, stop: int | None, new_items: Iterable[Any]) -> None:
    prefix = tuple(items[: start or 0])
    items[:] = (*prefix, *new_items, *items[len(prefix) + len(items[start:stop]) :])


def sort(items: list[Any], /, *, key: Callable[[Any], Any] | None = None, reverse: bool = False) -> None:
    # As in CPython, `key` sees an empty list.
    unsorted = tuple(items)
    items[:] = ()
    ordered = sorted(unsorted, key=key, reverse=reverse)
    if items:
        refuse("a change to a list during its sort")
    items[:] = ordered


def reverse(items: list[Any], /) -> None:
    items[:] = tuple(reversed(items))


def clear(items: Any, /) -> None:
    if isinstance(items, set):
        items &= frozenset()
    else:
        items[:] = ()


def reduce(function: Callable[[Any, Any], Any], items: Iterable[Any], /, *initial: Any) -> Any:
    for item in items:
        initial = (function(initial[0], item) if initial else item,)
    if not initial:
        raise TypeError
    return initial[0]


def _find_insertion_index(items: Sequence[Any], is_before: Callable[[Any], Any]) -> int:
    """Probe the same items as CPython, so that the result is the same on an unsorted sequence."""
    low, high = 0, len(items)
    for _ in range(len(items).bit_length()):
        if low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if is_before(items[middle]) else (middle + 1, high)
    return low


def bisect_left(items: Sequence[Any], value: Any) -> int:
    return _find_insertion_index(items, lambda item: not item < value)


def bisect_right(items: Sequence[Any], value: Any) -> int:
    return _find_insertion_index(items, lambda item: value < item)


def insort_right(items: list[Any], value: Any) -> None:
    items.insert(bisect_right(items, value), value)


def _sift_to_root(heap: list[Any], index: int) -> None:
    for _ in range(len(heap).bit_length() - 1):
        parent = (index - 1) // 2
        if index == 0 or not heap[index] < heap[parent]:
            break
        heap[index], heap[parent] = heap[parent], heap[index]
        index = parent


def heappush(heap: list[Any], item: Any, /) -> None:
    heap.append(item)
    _sift_to_root(heap, len(heap) - 1)


def heappop(heap: list[Any], /) -> Any:
    last = heap.pop()
    if not heap:
        return last
    smallest, heap[0], index = heap[0], last, 0
    # As in CPython, the last item sinks to a leaf before it rises to its position.
    for _ in range(len(heap).bit_length() - 1):
        child = 2 * index + 1
        if child >= len(heap):
            break
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[index], heap[child] = heap[child], heap[index]
        index = child
    _sift_to_root(heap, index)
    return smallest
