# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""The kernels of the state table: a lock-free hash table with open addressing, shared by all threads.

An entry has 32 bits: a row's index plus 1 in the low log2(table size) bits, and a tag from the hash above
them. Rows are compared in full from word `key_offset` on, so a hash collision never merges two states.
"""

import numpy as np

from smtmc.kernels.constants import CHUNK_ROWS, PREFETCH_BUFFER_SIZE, PREFETCH_DISTANCE
from smtmc.kernels.intrinsics import (
    compile_inline,
    fetch_and_add,
    load_shared_entry,
    mix_words,
    prefetch_address,
    replace_entry,
)

_FULL = -2
_SEED, _MULTIPLIER = np.uint64(0x243F6A8885A308D3), np.uint64(0x9E3779B97F4A7C15)


@compile_inline
def _hash_row(rows, row, key_offset):
    hash_value = _SEED
    for word in range(np.uint64(key_offset), np.uint64(rows.shape[1])):
        hash_value = mix_words((hash_value ^ rows[np.uint64(row), word], _MULTIPLIER))
    return np.int64(hash_value)


@compile_inline
def _compute_tag(hash_value, mask):
    return hash_value >> 32 & 0xFFFFFFFF & ~mask


@compile_inline
def _has_equal_key(rows, row, other_rows, other_row, key_offset):
    difference = np.uint64(0)
    for word in range(np.uint64(key_offset), np.uint64(rows.shape[1])):
        difference |= rows[np.uint64(row), word] ^ other_rows[np.uint64(other_row), word]
    return difference == 0


def find_rows(table, rows, key_offset, top, limit, queries, indices, hashes, should_add, free_range):
    """Write to `indices` the row index of each of `queries`, or -1 if absent. With `should_add`, insert it.

    New rows go in the thread's `free_range`, which is refilled from the shared counter `top` up to `limit`.
    Return the number of queries processed, which is all of them unless `limit` was reached.
    """
    entries, mask, query_count = np.int64(table.ctypes.data), len(table) - 1, len(queries)
    for prefetch_index in range(query_count + 2 * PREFETCH_DISTANCE):
        if prefetch_index < query_count:
            hashes[prefetch_index & (PREFETCH_BUFFER_SIZE - 1)] = _hash_row(
                queries, prefetch_index, key_offset
            )
            prefetch_address((entries + 4 * (hashes[prefetch_index & (PREFETCH_BUFFER_SIZE - 1)] & mask),))
        if 0 <= prefetch_index - PREFETCH_DISTANCE < query_count:
            _prefetch_row(
                table,
                rows,
                key_offset,
                hashes[(prefetch_index - PREFETCH_DISTANCE) & (PREFETCH_BUFFER_SIZE - 1)],
            )
        index = prefetch_index - 2 * PREFETCH_DISTANCE
        if index >= 0:
            hash_value = hashes[index & (PREFETCH_BUFFER_SIZE - 1)]
            row_index = _probe_table(
                table, rows, key_offset, queries, index, hash_value, should_add, free_range, top, limit
            )
            if row_index == _FULL:
                return index
            indices[np.uint64(index)] = row_index
    return query_count


@compile_inline
def _prefetch_row(table, rows, key_offset, hash_value):
    mask = len(table) - 1
    for bucket in range(hash_value & mask, min((hash_value & mask) + PREFETCH_DISTANCE, mask)):
        entry = np.int64(table[np.uint64(bucket)])
        if entry == 0:
            return
        if entry & ~mask == _compute_tag(hash_value, mask):
            end = np.int64(rows.ctypes.data) + 8 * rows.shape[1] * (entry & mask)
            prefetch_address((end - 8 * (rows.shape[1] - key_offset),))
            prefetch_address((end - 1,))
            return


@compile_inline
def _probe_table(table, rows, key_offset, queries, index, hash_value, should_add, free_range, top, limit):
    mask = len(table) - 1
    bucket, tag = hash_value & mask, _compute_tag(hash_value, mask)
    while True:
        address = np.int64(table.ctypes.data) + 4 * bucket
        entry = load_shared_entry((address,))
        if entry:
            if entry & ~mask == tag and _has_equal_key(rows, (entry & mask) - 1, queries, index, key_offset):
                return (entry & mask) - 1
            bucket = (bucket + 1) & mask
            continue
        if not should_add:
            return -1
        if free_range[0] == free_range[1]:
            if top[0] >= limit:
                return _FULL
            free_range[0] = fetch_and_add((np.int64(top.ctypes.data), CHUNK_ROWS))
            free_range[1] = free_range[0] + CHUNK_ROWS
        for word in range(np.uint64(rows.shape[1])):
            rows[np.uint64(free_range[0]), word] = queries[np.uint64(index), word]
        if replace_entry((address, 0, tag | (free_range[0] + 1))):
            free_range[0] += 1
            return -1


def index_rows(table, rows, key_offset, start, stop, hashes):
    """Add `rows[start:stop]` to `table`, which must contain none of them."""
    entries, mask = np.int64(table.ctypes.data), len(table) - 1
    for prefetch_index in range(start, stop + 2 * PREFETCH_DISTANCE):
        if prefetch_index < stop:
            hashes[prefetch_index & (PREFETCH_BUFFER_SIZE - 1)] = _hash_row(rows, prefetch_index, key_offset)
            prefetch_address((entries + 4 * (hashes[prefetch_index & (PREFETCH_BUFFER_SIZE - 1)] & mask),))
        row = prefetch_index - 2 * PREFETCH_DISTANCE
        if row >= start:
            hash_value = hashes[row & (PREFETCH_BUFFER_SIZE - 1)]
            bucket = hash_value & mask
            while table[np.uint64(bucket)] or not replace_entry(
                (entries + 4 * bucket, 0, _compute_tag(hash_value, mask) | (row + 1))
            ):
                bucket = (bucket + 1) & mask


def partition_rows(rows, key_offset, salt, labels, ends, output):
    """Copy `rows` to `output`, grouped by a hash of the key. `ends` receives the end of each group.

    The groups for one `salt` are independent of those for another, and of a state table's buckets.
    """
    ends[:] = 0
    for row in range(len(rows)):
        hash_value = mix_words((np.uint64(_hash_row(rows, row, key_offset) + salt), _SEED))
        labels[row] = (hash_value >> np.uint64(32)) * np.uint64(len(ends)) >> np.uint64(32)
        ends[np.uint64(labels[row])] += 1
    start = 0
    for group in range(len(ends)):
        ends[group], start = start, start + ends[group]
    for row in range(len(rows)):
        target = np.uint64(ends[np.uint64(labels[row])])
        ends[np.uint64(labels[row])] += 1
        for word in range(np.uint64(rows.shape[1])):
            output[target, word] = rows[np.uint64(row), word]


def move_rows(table, rows, key_offset, sources, targets):
    """Move the rows at the indices `sources` to `targets`, and update their entries in `table`."""
    mask = len(table) - 1
    for index in range(len(sources)):
        source, target = sources[index], targets[index]
        bucket = _hash_row(rows, source, key_offset) & mask
        while table[bucket] & mask != source + 1:
            bucket = (bucket + 1) & mask
        table[bucket] += target - source
        for word in range(rows.shape[1]):
            rows[target, word] = rows[source, word]
