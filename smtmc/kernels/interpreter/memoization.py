# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""Memo tables. Each is direct-mapped, belongs to one node of one worker, and stores its keys in full."""

from smtmc.kernels.interpreter.handler_table import link_handlers
from smtmc.kernels.interpreter.heap import extend_hash, finish_hash
from smtmc.kernels.interpreter.layout import (
    MAX_MEMO_ENTRIES,
    MEMO_LIMIT,
    MEMO_RATIO_SCALE,
    MEMO_TOP,
    MIN_DISABLED_MEMO_ENTRIES,
    NO_VALUE,
)
from smtmc.kernels.interpreter.memory import (
    compile_inline,
    compile_routine,
    evaluate_field,
    get_field,
    has_failed,
    load_id,
    load_word,
    read_register,
    set_field,
    store_id,
    store_word,
)

_BODY, _TABLE, _MASK, _HIT_COUNT, _MISS_COUNT, _MISSES_PER_HIT, _UNMEMOIZED, _KEY_COUNT, _KEYS = range(9)


def evaluate_once(context, node):
    """Fields: body, its value or `NO_VALUE`."""
    if not get_field(node, 1):
        value = evaluate_field(context, node, 0)
        if has_failed(context):
            return NO_VALUE
        set_field(node, 1, value)
    return get_field(node, 1)


def evaluate_cached(context, node):
    """Fields: body, its last value or `NO_VALUE`, count, (key register, its ID for the last value) pairs."""
    pairs, value = range(3, 3 + 2 * get_field(node, 2), 2), get_field(node, 1)
    for index in pairs:
        if read_register(get_field(node, index)) != get_field(node, index + 1):
            value = NO_VALUE
    if value:
        return value
    value = evaluate_field(context, node, 0)
    if has_failed(context):
        return NO_VALUE
    set_field(node, 1, value)
    for index in pairs:
        set_field(node, index + 1, read_register(get_field(node, index)))
    return value


def evaluate_unmemoized(context, node):
    return evaluate_field(context, node, _BODY)


@compile_inline
def _locate_entry(node, hash_value):
    return get_field(node, _TABLE) + 4 * (get_field(node, _KEY_COUNT) + 1) * (
        hash_value & get_field(node, _MASK)
    )


@compile_routine
def _adapt_table(context, node):
    """After as many misses as the table has entries, disable it if hits are rare, and else enlarge it."""
    size, top = get_field(node, _MASK) + 1, load_word((context + MEMO_TOP,))
    affordable_misses = get_field(node, _HIT_COUNT) * get_field(node, _MISSES_PER_HIT) // MEMO_RATIO_SCALE
    if size >= MIN_DISABLED_MEMO_ENTRIES and affordable_misses < get_field(node, _MISS_COUNT):
        store_word((node, get_field(node, _UNMEMOIZED)))
    elif size < MAX_MEMO_ENTRIES and get_field(node, _HIT_COUNT) < 64 * get_field(node, _MISS_COUNT):
        end = top + 16 * size * (get_field(node, _KEY_COUNT) + 1)
        if end <= load_word((context + MEMO_LIMIT,)):
            store_word((context + MEMO_TOP, end))
            set_field(node, _TABLE, top)
            set_field(node, _MASK, 4 * size - 1)
    set_field(node, _HIT_COUNT, 0)
    set_field(node, _MISS_COUNT, 0)


@compile_routine
def _handle_miss(context, node, hash_value):
    value = evaluate_field(context, node, _BODY)
    if has_failed(context):
        return NO_VALUE
    set_field(node, _MISS_COUNT, get_field(node, _MISS_COUNT) + 1)
    if get_field(node, _MISS_COUNT) > get_field(node, _MASK):
        _adapt_table(context, node)
    entry = _locate_entry(node, hash_value)
    store_id((entry, 0, value))
    for index in range(get_field(node, _KEY_COUNT)):
        store_id((entry, 1 + index, read_register(get_field(node, _KEYS + index))))
    return value


def evaluate_memoized(context, node):
    """Fields: as in the constants above. The keys are registers. An entry is the value, then the keys."""
    key_count, hash_value = get_field(node, _KEY_COUNT), 0
    for index in range(key_count):
        hash_value = extend_hash(hash_value, read_register(get_field(node, _KEYS + index)))
    hash_value = finish_hash(hash_value)
    entry = _locate_entry(node, hash_value)
    for index in range(key_count):
        if load_id((entry, 1 + index)) != read_register(get_field(node, _KEYS + index)):
            return _handle_miss(context, node, hash_value)
    set_field(node, _HIT_COUNT, get_field(node, _HIT_COUNT) + 1)
    return load_id((entry, 0)) or _handle_miss(context, node, hash_value)


list_handlers = link_handlers(__name__)
