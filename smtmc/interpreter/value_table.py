"""The heap of hash-consed values, and the conversion between values and their IDs."""

import ctypes
from array import array
from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache

import numpy as np
from numpy.typing import NDArray

from smtmc.interpreter.tuning import TUNING
from smtmc.kernels.interpreter import layout
from smtmc.kernels.kernel import Kernel
from smtmc.kernels.loading import is_cached
from smtmc.kernels.target import INTEGER_TYPE
from smtmc.model.errors import LimitError, UnsupportedError
from smtmc.model.operators import get_domain
from smtmc.model.order import Order
from smtmc.model.values import (
    FALSE,
    INT,
    NAT,
    STRING,
    TRUE,
    Fn,
    ModelValue,
    State,
    Value,
    make_function_value,
)
from smtmc.processes.resources import map_memory

# One row for each state, and one column for each variable.
type IdRows = NDArray[np.uint32]

HANDLER_TYPE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
_FIXED_IDS = {
    FALSE: layout.FALSE,
    TRUE: layout.TRUE,
    INT: layout.INT_SET,
    NAT: layout.NAT_SET,
    STRING: layout.STRING_SET,
}
_SCALAR_KINDS = {ModelValue: layout.MODEL_VALUE, int: layout.INTEGER, str: layout.STRING}
_HEAP_PADDING_BYTES = 64
_FULL_MESSAGE = "the values of the states fill the available memory; see --max-memory and --work-dir"
_KERNELS = {module: Kernel(f"interpreter.{module}", "list_handlers") for module in layout.HANDLERS}


def is_kernel_compiled() -> bool:
    return all(is_cached(kernel.module, kernel.name, (INTEGER_TYPE,)) for kernel in _KERNELS.values())


@cache
def load_handlers() -> dict[str, int]:
    """Return the address of each handler of the kernel, compiling those that are not in the disk cache."""
    handlers: dict[str, int] = {}
    for module, names in layout.HANDLERS.items():
        addresses = np.zeros(len(names), np.int64)
        _KERNELS[module](addresses.ctypes.data)
        handlers.update(zip(names, addresses.tolist(), strict=True))
    return handlers


def call_handler(name: str, context: array[int], *fields: int) -> int:
    node = array("q", (0, *fields))
    return _get_entry_point(name)(context.buffer_info()[0], node.buffer_info()[0])


@cache
def _get_entry_point(name: str) -> Callable[[int, int], int]:
    return HANDLER_TYPE(load_handlers()[name])


class ValueTable:
    """Only one thread at a time may call its methods. Workers may add values meanwhile."""

    def __init__(self, order: Order, max_bytes: int) -> None:
        self._order = order
        size = max(layout.HEADER_BYTES, min(max_bytes, layout.HEAP_ALIGNMENT * layout.PAYLOAD_MASK)) & -8
        memory = memoryview(map_memory(size + _HEAP_PADDING_BYTES))
        self._words, self._ids = memory.cast("q"), memory.cast("I")
        self._address = np.frombuffer(memory, np.uint8).ctypes.data
        self._words[layout.HEAP_TOP // 8], self._words[layout.HEAP_LIMIT // 8] = layout.HEADER_BYTES, size
        self._context = self.create_context()
        self._buckets = np.zeros(0, np.uint32)
        self._resize_buckets(TUNING.initial_bucket_count)
        self._model_types: dict[str | None, int] = {None: layout.UNTYPED}
        self._scalar_ids: dict[Value, int] = dict(_FIXED_IDS)
        self._scalars = {value_id: value for value, value_id in _FIXED_IDS.items()}
        self.encode_value = lru_cache(TUNING.max_cached_values)(self._encode_value)
        self.decode_value = lru_cache(TUNING.max_cached_values)(self._decode_value)

    def create_context(self) -> array[int]:
        context = array("q", bytes(layout.CONTEXT_BYTES))
        context[layout.HEAP // 8] = self._address
        return context

    def check_capacity(self) -> None:
        """Enlarge the hash table if needed, or raise `LimitError` if the heap is full. No worker may run."""
        if self._words[layout.HEAP_TOP // 8] > self._words[layout.HEAP_LIMIT // 8]:
            raise LimitError(_FULL_MESSAGE)
        object_count = self._words[layout.OBJECT_COUNT // 8]
        if 2 * object_count > len(self._buckets):
            self._resize_buckets(4 << object_count.bit_length())

    def _resize_buckets(self, count: int) -> None:
        old_buckets, self._buckets = self._buckets, np.frombuffer(map_memory(4 * count), np.uint32)
        self._words[layout.BUCKETS // 8] = self._buckets.ctypes.data
        self._words[layout.BUCKET_MASK // 8] = count - 1
        call_handler("rehash_values", self._context, old_buckets.ctypes.data, len(old_buckets))

    def encode_states(self, states: Sequence[State], width: int) -> IdRows:
        value_ids = [self.encode_value(value) for state in states for value in state]
        return np.array(value_ids, np.uint32).reshape(len(states), width)

    def decode_state(self, row: IdRows) -> State:
        return tuple(map(self.decode_value, row.tolist()))

    def gather_items(
        self, value_ids: NDArray[np.uint32]
    ) -> tuple[NDArray[np.intp], NDArray[np.uint32], NDArray[np.uint32]]:
        """Return the lengths of the sets or functions `value_ids`, all their items, and each item's key.

        The keys of a set are meaningless.
        """
        heap = np.frombuffer(self._ids, np.uint32)

        def locate_headers(object_ids: NDArray[np.uint32]) -> NDArray[np.intp]:
            return (object_ids & layout.PAYLOAD_MASK).astype(np.intp) * (layout.HEAP_ALIGNMENT // 4)

        headers = locate_headers(value_ids)
        lengths = heap[headers + layout.LENGTH // 4].astype(np.intp)
        offsets = np.arange(lengths.sum()) - np.repeat(
            lengths.cumsum() - lengths - layout.ITEMS // 4, lengths
        )
        key_headers = locate_headers(heap[headers + layout.DOMAIN // 4])
        return lengths, heap[headers.repeat(lengths) + offsets], heap[key_headers.repeat(lengths) + offsets]

    def _encode_value(self, value: Value) -> int:
        value_type = type(value)
        if value_type is int and -layout.INTEGER_LIMIT <= value < layout.INTEGER_LIMIT:
            return layout.ZERO + int(value)
        if value_type is frozenset:
            return self._intern_items(layout.NO_VALUE, self._order.sort_values(value))
        if value_type is tuple:
            return self._intern_items(self.encode_value(get_domain(value)), value)
        if value_type is Fn:
            keys = frozenset(value)
            return self._intern_items(self.encode_value(keys), map(value.get, self._order.sort_values(keys)))
        return self._scalar_ids.get(value) or self._add_scalar(value)

    def _add_scalar(self, value: Value) -> int:
        is_model_value = type(value) is ModelValue
        rank = self._order.get_rank(value.name if is_model_value else value)
        model_type = self._model_types.setdefault(value.kind, len(self._model_types)) if is_model_value else 0
        stride = layout.TYPE_COUNT if is_model_value else 1
        payload = stride * (len(self._scalars) if rank is None else rank + 1) + model_type
        if payload >= layout.BOXED or model_type >= layout.TYPE_COUNT:
            raise UnsupportedError("there are too many distinct scalar values; use --engine reference")
        value_id: int = (
            _SCALAR_KINDS[type(value)] << layout.KIND_SHIFT | (layout.BOXED if rank is None else 0) | payload
        )
        self._scalar_ids[value], self._scalars[value_id] = value_id, value
        return value_id

    def _intern_items(self, domain: int, items: Iterable[Value]) -> int:
        item_ids = array("I", map(self.encode_value, items))
        if len(item_ids) > layout.MAX_LENGTH:
            raise UnsupportedError(
                f"a value has more than {layout.MAX_LENGTH:,} elements; use --engine reference"
            )
        value_id = call_handler("intern_items", self._context, domain, *item_ids.buffer_info())
        if not value_id:
            raise LimitError(_FULL_MESSAGE)
        return value_id

    def _decode_value(self, value_id: int) -> Value:
        if value_id >> layout.KIND_SHIFT not in (layout.SET, layout.FUNCTION):
            return self._scalars.get(value_id, value_id - layout.ZERO)
        domain, items = self._read_object(value_id)
        if not domain:
            return frozenset(items)
        return make_function_value(dict(zip(self._read_object(domain)[1], items, strict=True)))

    def _read_object(self, value_id: int) -> tuple[int, Iterable[Value]]:
        """Return the ID of the domain, which is `NO_VALUE` for a set, and the items."""
        header = (value_id & layout.PAYLOAD_MASK) * layout.HEAP_ALIGNMENT // 4
        start, length = header + layout.ITEMS // 4, self._ids[header + layout.LENGTH // 4]
        return self._ids[header + layout.DOMAIN // 4], map(
            self.decode_value, self._ids[start : start + length]
        )
