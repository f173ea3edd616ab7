# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""The operators on sets. `scalar_operators` describes the convention."""

from smtmc.kernels.interpreter.handler_table import link_handlers
from smtmc.kernels.interpreter.heap import (
    bisect_items,
    find_element,
    insert_element,
    intern_interval,
    intern_value,
)
from smtmc.kernels.interpreter.layout import (
    COMMON,
    FALSE,
    INT_SET,
    MAX_LENGTH,
    NAT_SET,
    NO_VALUE,
    ONLY_LEFT,
    ONLY_RIGHT,
    SET,
    TRUE,
    TYPE_COUNT,
    UNTYPED,
    ZERO,
)
from smtmc.kernels.interpreter.memory import (
    allocate_ids,
    compile_inline,
    compile_routine,
    copy_ids,
    evaluate_field,
    get_field,
    get_items,
    get_kind,
    get_length,
    has_failed,
    load_id,
    make_boolean,
    record_failure,
    store_id,
)
from smtmc.kernels.interpreter.scalar_operators import call_definition, get_type, is_small_integer


@compile_routine
def _has_only_type(items, value):
    """Return whether each of the sorted `items` has the type of `value`, or is an untyped model value."""
    count, expected = get_length(items), get_type(value)
    for index in range(count):
        actual = get_type(load_id((items, index)))
        if actual >= TYPE_COUNT:
            return actual == expected == get_type(load_id((items, count - 1)))
        if actual != UNTYPED and actual != expected:
            return False
    return True


@compile_inline
def _decide_membership(context, value, elements):
    """Return a Boolean, or `NO_VALUE` outside the common case."""
    if get_kind(elements) == SET:
        items = get_items(context, elements)
        if find_element(context, items, value) >= 0:
            return TRUE
        if get_type(value) == UNTYPED or _has_only_type(items, value):
            return FALSE
    elif is_small_integer(value) and INT_SET <= elements <= NAT_SET:
        return make_boolean(elements == INT_SET or value >= ZERO)
    return NO_VALUE


def test_membership(context, node):
    """Fields: definition, value, set, whether the kinds must be comparable."""
    value, elements = evaluate_field(context, node, 1), evaluate_field(context, node, 2)
    if not get_field(node, 3):
        if get_kind(elements) != SET:
            return record_failure(context)
        return make_boolean(find_element(context, get_items(context, elements), value) >= 0)
    return _decide_membership(context, value, elements) or call_definition(context, node, value, elements)


def test_subset(context, node):
    """Fields: definition, left, right."""
    left, right = evaluate_field(context, node, 1), evaluate_field(context, node, 2)
    if get_kind(left) != SET or get_kind(right) != SET:
        return call_definition(context, node, left, right)
    items, result = get_items(context, left), TRUE
    for index in range(get_length(items)):
        result = min(result, _decide_membership(context, load_id((items, index)), right))
    return result or call_definition(context, node, left, right)


def build_set(context, node):
    """Fields: count, elements."""
    items, count = allocate_ids((get_field(node, 0),)), 0
    for index in range(get_field(node, 0)):
        count = insert_element(context, items, count, evaluate_field(context, node, 1 + index))
    return intern_value(context, NO_VALUE, items, count)


def build_interval(context, node):
    """Fields: definition, low, high."""
    low, high = evaluate_field(context, node, 1), evaluate_field(context, node, 2)
    if is_small_integer(low) and is_small_integer(high):
        return intern_interval(context, low, max(0, high - low + 1))
    return call_definition(context, node, low, high)


@compile_routine
def merge_sets(context, left, right, selection):
    """Return the set of the elements in the parts `selection` of two sets: `ONLY_LEFT`, and so on."""
    larger, smaller = get_items(context, left), get_items(context, right)
    keeps_larger, keeps_smaller = selection & ONLY_LEFT, selection & ONLY_RIGHT
    if get_length(larger) < get_length(smaller):
        larger, smaller, keeps_larger, keeps_smaller = smaller, larger, keeps_smaller, keeps_larger
    length = get_length(larger)
    items, count, start = allocate_ids((length + get_length(smaller),)), 0, 0
    for index in range(get_length(smaller)):
        element, stop = load_id((smaller, index)), start
        if stop < length and load_id((larger, stop)) != element:
            stop = bisect_items(context, larger, start, length, element)
        if keeps_larger:
            copy_ids(items + 4 * count, larger + 4 * start, stop - start)
            count += stop - start
        is_common = stop < length and load_id((larger, stop)) == element
        if selection & COMMON if is_common else keeps_smaller:
            store_id((items, count, element))
            count += 1
        start = stop + is_common
    if keeps_larger:
        copy_ids(items + 4 * count, larger + 4 * start, length - start)
        count += length - start
    return intern_value(context, NO_VALUE, items, count)


def combine_sets(context, node):
    """Fields: definition, left, right, selection."""
    left, right = evaluate_field(context, node, 1), evaluate_field(context, node, 2)
    if get_kind(left) == get_kind(right) == SET:
        return merge_sets(context, left, right, get_field(node, 3))
    return call_definition(context, node, left, right)


def flatten_sets(context, node):
    """Fields: definition, set of sets. They are merged pairwise, as each partial union stays on the heap."""
    sets = evaluate_field(context, node, 1)
    if get_kind(sets) != SET:
        return record_failure(context)
    count = get_length(get_items(context, sets))
    unions = allocate_ids((2 * count,))
    copy_ids(unions, get_items(context, sets), count)
    for index in range(count - 1):
        left, right = load_id((unions, 2 * index)), load_id((unions, 2 * index + 1))
        if get_kind(left) != SET or get_kind(right) != SET:
            return record_failure(context)
        store_id((unions, count + index, merge_sets(context, left, right, ONLY_LEFT | ONLY_RIGHT | COMMON)))
    union = load_id((unions, 2 * count - 2)) if count else sets
    return union if get_kind(union) == SET else record_failure(context)


def count_elements(context, node):
    """Fields: definition, set."""
    value = evaluate_field(context, node, 1)
    return ZERO + get_length(get_items(context, value)) if get_kind(value) == SET else record_failure(context)


def check_kinds(context, node):
    """Fields: definition, set. Return the set."""
    value = evaluate_field(context, node, 1)
    if get_kind(value) == SET:
        items = get_items(context, value)
        if get_length(items) < 2 or _has_only_type(items, load_id((items, get_length(items) - 1))):
            return value
    return call_definition(context, node, value, NO_VALUE)


@compile_routine
def _intern_functions(context, domain, factors):
    """Return the set of the functions on `domain` with a value from each of the sets `factors`."""
    width, count = get_length(get_items(context, domain)), 1
    for column in range(width):
        if get_kind(load_id((factors, column))) != SET:
            return record_failure(context)
        count = min(count * get_length(get_items(context, load_id((factors, column)))), MAX_LENGTH + 1)
    if count > MAX_LENGTH:
        return record_failure(context)
    functions, row = allocate_ids((count,)), allocate_ids((width,))
    for index in range(count):
        remainder = index
        for column in range(width - 1, -1, -1):
            items = get_items(context, load_id((factors, column)))
            store_id((row, column, load_id((items, remainder % get_length(items)))))
            remainder //= get_length(items)
        store_id((functions, index, intern_value(context, domain, row, width)))
    return intern_value(context, NO_VALUE, functions, count)


def build_record_set(context, node):
    """Fields: domain, count, the set of values at each key."""
    factors = allocate_ids((get_field(node, 1),))
    for column in range(get_field(node, 1)):
        store_id((factors, column, evaluate_field(context, node, 2 + column)))
    return _intern_functions(context, get_field(node, 0), factors)


def build_function_set(context, node):
    """Fields: definition, domain, range."""
    domain, values = evaluate_field(context, node, 1), evaluate_field(context, node, 2)
    if get_kind(domain) != SET:
        return record_failure(context)
    factors = allocate_ids((get_length(get_items(context, domain)),))
    for column in range(get_length(get_items(context, domain))):
        store_id((factors, column, values))
    return _intern_functions(context, domain, factors)


def build_powerset(context, node):
    """Fields: set, the largest size needed. Extending subsets breadth first gives TLC's order."""
    base, max_size = evaluate_field(context, node, 0), evaluate_field(context, node, 1)
    if get_kind(base) != SET or not is_small_integer(max_size):
        return record_failure(context)
    items, total, binomial, count = get_items(context, base), 1, 1, 1
    length = get_length(items)
    for size in range(min(length, max_size - ZERO)):
        binomial = binomial * (length - size) // (size + 1)
        total += binomial
        if total > MAX_LENGTH:
            return record_failure(context)
    subsets, starts, row = allocate_ids((total,)), allocate_ids((total,)), allocate_ids((length,))
    store_id((subsets, 0, intern_value(context, NO_VALUE, row, 0)))
    store_id((starts, 0, 0))
    for parent in range(total):
        if has_failed(context) or count == total:
            break
        prefix = get_items(context, load_id((subsets, parent)))
        copy_ids(row, prefix, get_length(prefix))
        for index in range(load_id((starts, parent)), length):
            store_id((row, get_length(prefix), load_id((items, index))))
            store_id((subsets, count, intern_value(context, NO_VALUE, row, get_length(prefix) + 1)))
            store_id((starts, count, index + 1))
            count += 1
    return intern_value(context, NO_VALUE, subsets, count)


list_handlers = link_handlers(__name__)
