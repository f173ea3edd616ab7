# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""Permutations of model values, each represented as a function. The identity is the empty function."""

from smtmc.kernels.interpreter.expressions import evaluate_bound, evaluate_domain
from smtmc.kernels.interpreter.function_operators import find_key
from smtmc.kernels.interpreter.handler_table import link_handlers
from smtmc.kernels.interpreter.heap import find_element, insert_element, intern_value, precedes_value
from smtmc.kernels.interpreter.layout import FUNCTION, MODEL_VALUE, NO_VALUE, SET
from smtmc.kernels.interpreter.memory import (
    allocate_ids,
    compile_routine,
    get_domain,
    get_field,
    get_items,
    get_kind,
    get_length,
    has_failed,
    load_id,
    read_register,
    record_failure,
    store_id,
)


@compile_routine
def _permute_part(context, node, value):
    """Return the image of `value`. Fields 0 to 3: value register, permutation register, memoized image."""
    if SET <= get_kind(value) <= FUNCTION:
        return evaluate_bound(context, node, value)
    if get_kind(value) == MODEL_VALUE:
        images = get_items(context, read_register(get_field(node, 1)))
        index = find_key(context, images, value)
        if index >= 0:
            return load_id((images, index))
    return value


def permute_value(context, node):
    """Fields: value register, permutation register, this node under a memo table."""
    value = read_register(get_field(node, 0))
    if not SET <= get_kind(value) <= FUNCTION:
        return _permute_part(context, node, value)
    items, count = get_items(context, value), 0
    length, domain = get_length(items), get_domain(items)
    images = allocate_ids((length,))
    if not domain:
        for index in range(length):
            count = insert_element(
                context, images, count, _permute_part(context, node, load_id((items, index)))
            )
        return intern_value(context, NO_VALUE, images, count)
    keys, new_domain = get_items(context, domain), _permute_part(context, node, domain)
    for index in range(length):
        key = _permute_part(context, node, load_id((keys, index)))
        if has_failed(context):
            return NO_VALUE
        new_keys = get_items(context, new_domain)
        position = index if load_id((new_keys, index)) == key else find_element(context, new_keys, key)
        if position < 0:
            return record_failure(context)
        store_id((images, position, _permute_part(context, node, load_id((items, index)))))
    return intern_value(context, new_domain, images, length)


def select_minimizers(context, node):
    """Fields: permutation register, permutations, image. Return those whose image is the least."""
    items, count, least = evaluate_domain(context, node), 0, NO_VALUE
    selected = allocate_ids((get_length(items),))
    for index in range(get_length(items)):
        image = evaluate_bound(context, node, load_id((items, index)))
        if image != least and (count == 0 or precedes_value(context, image, least)):
            least, count = image, 0
        store_id((selected, count, load_id((items, index))))
        count += image == least
    return intern_value(context, NO_VALUE, selected, count)


list_handlers = link_handlers(__name__)
