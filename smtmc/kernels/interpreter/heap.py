# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""The hash-consing of values, in a lock-free chained hash table, and TLC's order on them."""

import numpy as np

from smtmc.kernels.interpreter.layout import (
    BOXED,
    BUCKET_MASK,
    BUCKETS,
    CACHED_INTERVAL_COUNT,
    CHAIN,
    COMPARE_OPERATOR,
    DOMAIN,
    FUNCTION,
    HASH,
    HEAP,
    HEAP_ALIGNMENT,
    HEAP_LIMIT,
    HEAP_TOP,
    INFINITE_SET,
    INTERVALS,
    ITEMS,
    KIND_SHIFT,
    LENGTH,
    MAX_LENGTH,
    NO_VALUE,
    OBJECT_COUNT,
    SET,
    TRUE,
    ZERO,
)
from smtmc.kernels.interpreter.memory import (
    allocate_ids,
    call_python_with,
    compile_inline,
    compile_routine,
    copy_ids,
    get_domain,
    get_items,
    get_kind,
    get_length,
    has_failed,
    load_id,
    load_word,
    record_failure,
    store_id,
)
from smtmc.kernels.intrinsics import fetch_and_add, load_shared_entry, replace_entry

_MULTIPLIER = np.int64(-0x61C8864680B583EB)
_MAX_SCANNED_LENGTH = 128


@compile_inline
def extend_hash(hash_value, entry):
    return (hash_value + entry) * _MULTIPLIER


@compile_inline
def finish_hash(hash_value):
    return extend_hash(hash_value ^ hash_value >> 32, 0) >> 32 & 0xFFFFFFFF


@compile_inline
def find_difference(left, right, count):
    """Return the first index at which two arrays of IDs differ, or `count`."""
    index = 0
    while index < count and load_id((left, index)) == load_id((right, index)):
        index += 1
    return index


@compile_routine
def intern_value(context, domain, items, count):
    """Return the function on `domain` with the values `items`, or their set if `domain` is `NO_VALUE`."""
    if has_failed(context) or count > MAX_LENGTH:
        return record_failure(context)
    heap, hash_value, value = load_word((context + HEAP,)), domain, NO_VALUE
    for index in range(count):
        hash_value = extend_hash(hash_value, load_id((items, index)))
    hash_value = finish_hash(hash_value)
    bucket = load_word((heap + BUCKETS,)) + 4 * (hash_value & load_word((heap + BUCKET_MASK,)))
    while True:
        head = candidate = load_shared_entry((bucket,))
        while candidate:
            stored = get_items(context, candidate)
            if (
                load_id((stored - ITEMS + HASH, 0)) == hash_value
                and get_domain(stored) == domain
                and get_length(stored) == count
                and find_difference(stored, items, count) == count
            ):
                return candidate
            candidate = load_id((stored - ITEMS + CHAIN, 0))
        if not value:
            size = ITEMS + 4 * count + HEAP_ALIGNMENT - 1 & -HEAP_ALIGNMENT
            offset = fetch_and_add((heap + HEAP_TOP, size))
            if offset + size > load_word((heap + HEAP_LIMIT,)):
                return record_failure(context)
            fetch_and_add((heap + OBJECT_COUNT, 1))
            value = (FUNCTION if domain else SET) << KIND_SHIFT | offset // HEAP_ALIGNMENT
            store_id((heap + offset + HASH, 0, hash_value))
            store_id((heap + offset + LENGTH, 0, count))
            store_id((heap + offset + DOMAIN, 0, domain))
            copy_ids(heap + offset + ITEMS, items, count)
        store_id((get_items(context, value) - ITEMS + CHAIN, 0, head))
        # If another worker has changed the chain, it may have added this value.
        if replace_entry((bucket, head, value)):
            return value


@compile_routine
def intern_interval(context, first, count):
    """Return the set of `count` integers from the value `first` on."""
    if count > MAX_LENGTH:
        return record_failure(context)
    items = allocate_ids((count,))
    for index in range(count):
        store_id((items, index, first + index))
    return intern_value(context, NO_VALUE, items, count)


@compile_routine
def intern_sequence(context, items, count):
    cache = load_word((context + HEAP,)) + INTERVALS
    domain = load_shared_entry((cache + 4 * count,)) if count < CACHED_INTERVAL_COUNT else NO_VALUE
    if not domain:
        domain = intern_interval(context, ZERO + 1, count)
        if count < CACHED_INTERVAL_COUNT:
            replace_entry((cache + 4 * count, NO_VALUE, domain))
    return intern_value(context, domain, items, count)


@compile_inline
def is_sequence(context, value):
    if get_kind(value) != FUNCTION:
        return False
    keys = get_items(context, get_domain(get_items(context, value)))
    count = get_length(keys)
    return count == 0 or (load_id((keys, 0)) == ZERO + 1 and load_id((keys, count - 1)) == ZERO + count)


@compile_routine
def precedes_value(context, left, right):
    """Return whether `left` is before the unequal `right` in TLC's order."""
    while True:
        kind = get_kind(left)
        if kind != get_kind(right) or kind == INFINITE_SET:
            return left < right
        if kind < SET:
            if (left | right) & BOXED:
                return call_python_with(context, COMPARE_OPERATOR, left, right, NO_VALUE) == TRUE
            return left < right
        left_items, right_items = get_items(context, left), get_items(context, right)
        if get_length(left_items) != get_length(right_items):
            return get_length(left_items) < get_length(right_items)
        left, right = get_domain(left_items), get_domain(right_items)
        if left == right:
            index = find_difference(left_items, right_items, get_length(left_items))
            left, right = load_id((left_items, index)), load_id((right_items, index))


@compile_routine
def bisect_items(context, items, start, stop, value):
    """Return the first index from `start` to `stop` of the sorted `items` that is not before `value`."""
    while start < stop:
        middle = (start + stop) >> 1
        item = load_id((items, middle))
        if item == value:
            return middle
        if precedes_value(context, item, value):
            start = middle + 1
        else:
            stop = middle
    return start


@compile_inline
def find_element(context, items, value):
    """Return the index of `value` in the elements `items` of a set, or -1."""
    count = get_length(items)
    if count <= _MAX_SCANNED_LENGTH:
        for index in range(count):
            if load_id((items, index)) == value:
                return index
        return -1
    index = bisect_items(context, items, 0, count, value)
    return index if index < count and load_id((items, index)) == value else -1


@compile_routine
def insert_element(context, items, count, value):
    """Insert `value` into the `count` sorted `items` unless it is present, and return the new count."""
    index = bisect_items(context, items, 0, count, value)
    if index < count and load_id((items, index)) == value:
        return count
    for source in range(count - 1, index - 1, -1):
        store_id((items, source + 1, load_id((items, source))))
    store_id((items, index, value))
    return count + 1
