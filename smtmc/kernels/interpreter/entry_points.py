# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""The handlers that Python calls. Their fields are the arguments of the call."""

from smtmc.kernels.interpreter.handler_table import link_handlers
from smtmc.kernels.interpreter.heap import intern_value
from smtmc.kernels.interpreter.layout import (
    BUCKET_MASK,
    BUCKETS,
    CHAIN,
    HAS_FAILED,
    HASH,
    HEAP,
    ITEMS,
    NO_VALUE,
    OUTPUT_LIMIT,
    OUTPUT_TOP,
    STACK_LIMIT,
)
from smtmc.kernels.interpreter.memory import (
    allocate_ids,
    copy_ids,
    evaluate_field,
    get_field,
    get_items,
    has_failed,
    load_id,
    load_word,
    store_id,
    store_word,
)


def intern_items(context, node):
    """Fields: domain or `NO_VALUE`, items, count."""
    return intern_value(context, get_field(node, 0), get_field(node, 1), get_field(node, 2))


def rehash_values(context, node):
    """Fields: the old buckets, their count. No worker may be running."""
    heap = load_word((context + HEAP,))
    buckets, mask = load_word((heap + BUCKETS,)), load_word((heap + BUCKET_MASK,))
    for old_bucket in range(get_field(node, 1)):
        value = load_id((get_field(node, 0), old_bucket))
        while value:
            header = get_items(context, value) - ITEMS
            bucket, next_value = load_id((header + HASH, 0)) & mask, load_id((header + CHAIN, 0))
            store_id((header + CHAIN, 0, load_id((buckets, bucket))))
            store_id((buckets, bucket, value))
            value = next_value
    return 0


def run_rows(context, node):
    """Evaluate an operand on each row. Return the number of rows done, which is less if the output is full.

    Fields: operand, row count, width, stack budget, results, the state's registers, states, the primed
    registers, successors or 0. A result is a value, or `NO_VALUE`; then the number of IDs of output.
    """
    width, results, start = get_field(node, 2), get_field(node, 4), load_word((context + OUTPUT_TOP,))
    stack_limit = allocate_ids((1,)) - get_field(node, 3)
    for row in range(get_field(node, 1)):
        store_word((context + STACK_LIMIT, stack_limit))
        top = load_word((context + OUTPUT_TOP,))
        if 2 * (top - start) > load_word((context + OUTPUT_LIMIT,)) - start:
            return row
        copy_ids(get_field(node, 5), get_field(node, 6) + 4 * width * row, width)
        if get_field(node, 8):
            copy_ids(get_field(node, 7), get_field(node, 8) + 4 * width * row, width)
        value = evaluate_field(context, node, 0)
        if has_failed(context):
            value = NO_VALUE
            store_word((context + HAS_FAILED, 0))
            store_word((context + OUTPUT_TOP, top))
        store_id((results, 2 * row, value))
        store_id((results, 2 * row + 1, load_word((context + OUTPUT_TOP,)) - top >> 2))
        for index in range(width if get_field(node, 8) else 0):
            store_id((get_field(node, 7), index, NO_VALUE))
    return get_field(node, 1)


list_handlers = link_handlers(__name__)
