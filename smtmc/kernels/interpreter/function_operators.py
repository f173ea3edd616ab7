# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""The operators on functions and sequences. `scalar_operators` describes the convention."""

from smtmc.kernels.interpreter.handler_table import link_handlers
from smtmc.kernels.interpreter.heap import find_element, intern_sequence, intern_value, is_sequence
from smtmc.kernels.interpreter.layout import COMMON, FUNCTION, NO_VALUE, ONLY_LEFT, ONLY_RIGHT, SET, ZERO
from smtmc.kernels.interpreter.memory import (
    allocate_ids,
    call_python_with,
    compile_inline,
    copy_ids,
    evaluate_field,
    get_domain,
    get_field,
    get_items,
    get_kind,
    get_length,
    load_id,
    record_failure,
    set_field,
    store_id,
)
from smtmc.kernels.interpreter.scalar_operators import call_definition, is_small_integer
from smtmc.kernels.interpreter.set_operators import merge_sets


@compile_inline
def find_key(context, items, key):
    """Return the index of `key` in the domain of the function with the values `items`, or -1."""
    keys = get_items(context, get_domain(items))
    # This guess is right for a sequence or an interval. The heap has padding after an empty domain.
    index = key - load_id((keys, 0))
    if 0 <= index < get_length(items) and load_id((keys, index)) == key:
        return index
    return find_element(context, keys, key)


def apply_function(context, node):
    """Fields: definition, function, key."""
    function, key = evaluate_field(context, node, 1), evaluate_field(context, node, 2)
    if get_kind(function) == FUNCTION:
        items = get_items(context, function)
        index = find_key(context, items, key)
        if index >= 0:
            return load_id((items, index))
    return record_failure(context)


def apply_to_constant(context, node):
    """Fields: function, key, and an inline cache of the last domain and of the key's index in it."""
    function = evaluate_field(context, node, 0)
    if get_kind(function) != FUNCTION:
        return record_failure(context)
    items = get_items(context, function)
    if get_domain(items) != get_field(node, 2):
        index = find_key(context, items, get_field(node, 1))
        if index < 0:
            return record_failure(context)
        set_field(node, 2, get_domain(items))
        set_field(node, 3, index)
    return load_id((items, get_field(node, 3)))


def get_function_domain(context, node):
    """Fields: definition, function."""
    value = evaluate_field(context, node, 1)
    return get_domain(get_items(context, value)) if get_kind(value) == FUNCTION else record_failure(context)


def build_function(context, node):
    """Fields: domain, count, the values in the order of the domain."""
    count = get_field(node, 1)
    items = allocate_ids((count,))
    for index in range(count):
        store_id((items, index, evaluate_field(context, node, 2 + index)))
    return intern_value(context, get_field(node, 0), items, count)


def build_singleton(context, node):
    """Fields: definition, key, value."""
    pair = allocate_ids((2,))
    store_id((pair, 0, evaluate_field(context, node, 1)))
    store_id((pair, 1, evaluate_field(context, node, 2)))
    return intern_value(context, intern_value(context, NO_VALUE, pair, 1), pair + 4, 1)


def merge_functions(context, node):
    """Fields: definition, first, second."""
    first, second = evaluate_field(context, node, 1), evaluate_field(context, node, 2)
    if get_kind(first) != FUNCTION or get_kind(second) != FUNCTION:
        return record_failure(context)
    left, right = get_items(context, first), get_items(context, second)
    domain = merge_sets(context, get_domain(left), get_domain(right), ONLY_LEFT | ONLY_RIGHT | COMMON)
    if not domain:
        return NO_VALUE
    keys, left_index, right_index = get_items(context, domain), 0, 0
    left_keys, right_keys = get_items(context, get_domain(left)), get_items(context, get_domain(right))
    items = allocate_ids((get_length(keys),))
    for index in range(get_length(keys)):
        key = load_id((keys, index))
        if right_index < get_length(right) and load_id((right_keys, right_index)) == key:
            store_id((items, index, load_id((right, right_index))))
            right_index += 1
        if left_index < get_length(left) and load_id((left_keys, left_index)) == key:
            store_id((items, index, load_id((left, left_index))))
            left_index += 1
    return intern_value(context, domain, items, get_length(keys))


def list_elements(context, node):
    """Fields: definition, set."""
    value = evaluate_field(context, node, 1)
    if get_kind(value) != SET:
        return record_failure(context)
    return intern_sequence(context, get_items(context, value), get_length(get_items(context, value)))


def measure_sequence(context, node):
    """Fields: definition, sequence."""
    value = evaluate_field(context, node, 1)
    if is_sequence(context, value):
        return ZERO + get_length(get_items(context, value))
    return call_definition(context, node, value, NO_VALUE)


def join_sequences(context, node):
    """Fields: definition, sequence, suffix, whether the suffix is one item instead of a sequence."""
    first, second = evaluate_field(context, node, 1), evaluate_field(context, node, 2)
    is_item = get_field(node, 3)
    if not (is_sequence(context, first) and (is_item != 0 or is_sequence(context, second))):
        return call_definition(context, node, first, second)
    length = get_length(get_items(context, first))
    suffix_length = 1 if is_item else get_length(get_items(context, second))
    items = allocate_ids((length + suffix_length,))
    copy_ids(items, get_items(context, first), length)
    if is_item:
        store_id((items, length, second))
    else:
        copy_ids(items + 4 * length, get_items(context, second), suffix_length)
    return intern_sequence(context, items, length + suffix_length)


def slice_sequence(context, node):
    """Fields: definition, sequence, first, last. For the tail, the last two hold `NO_VALUE`."""
    value = evaluate_field(context, node, 1)
    first, last = evaluate_field(context, node, 2), evaluate_field(context, node, 3)
    if is_sequence(context, value):
        items = get_items(context, value)
        if not first and get_length(items) > 0:
            return intern_sequence(context, items + 4, get_length(items) - 1)
        if is_small_integer(first) and is_small_integer(last) and first > last:
            return intern_sequence(context, items, 0)
        if ZERO < first <= last <= ZERO + get_length(items):
            return intern_sequence(context, items + 4 * (first - ZERO - 1), last - first + 1)
    return call_python_with(context, get_field(node, 0), value, first, last)


list_handlers = link_handlers(__name__)
