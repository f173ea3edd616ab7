# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""The handlers of control flow and binders.

A binder saves its register and restores it afterwards, since recursion or a continuation may enter it again.
A field that is called a test yields a Boolean unless it fails.
"""

from smtmc.kernels.interpreter.function_operators import find_key
from smtmc.kernels.interpreter.handler_table import link_handlers
from smtmc.kernels.interpreter.heap import insert_element, intern_sequence, intern_value, is_sequence
from smtmc.kernels.interpreter.layout import (
    EMPTY_ITEMS,
    FALSE,
    FUNCTION,
    HAS_FAILED,
    HEAP,
    MAX_SORTED_LENGTH,
    NO_VALUE,
    SET,
    STACK_LIMIT,
    STACK_OVERFLOW,
    TRUE,
)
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
    has_failed,
    load_id,
    load_word,
    read_register,
    record_failure,
    set_field,
    store_id,
    store_word,
    write_register,
)


def fail_evaluation(context, node):
    return record_failure(context)


def read_primed(context, node):
    """Fields: register."""
    return read_register(get_field(node, 0)) or record_failure(context)


def require_boolean(context, node):
    """Fields: value."""
    value = evaluate_field(context, node, 0)
    return value if value | 1 == TRUE else record_failure(context)


@compile_inline
def _evaluate_junction(context, node, neutral):
    for index in range(1, 1 + get_field(node, 0)):
        value = evaluate_field(context, node, index)
        if value != neutral:
            return value
    return neutral


def evaluate_and(context, node):
    """Fields: count, tests."""
    return _evaluate_junction(context, node, TRUE)


def evaluate_or(context, node):
    """Fields: count, tests."""
    return _evaluate_junction(context, node, FALSE)


def evaluate_if(context, node):
    """Fields: test, then, otherwise."""
    test = evaluate_field(context, node, 0)
    return evaluate_field(context, node, 1 + TRUE - test) if test else NO_VALUE


@compile_inline
def evaluate_bound(context, node, value):
    """Evaluate field 2 of `node`, with `value` in the register of field 0."""
    register = get_field(node, 0)
    saved = read_register(register)
    write_register(register, value)
    result = evaluate_field(context, node, 2)
    write_register(register, saved)
    return result


def evaluate_let(context, node):
    """Fields: register, value, body."""
    return evaluate_bound(context, node, evaluate_field(context, node, 1))


def evaluate_recursion(context, node):
    """Fields: body."""
    if has_failed(context):
        return NO_VALUE
    if allocate_ids((1,)) < load_word((context + STACK_LIMIT,)):
        store_word((context + STACK_LIMIT, STACK_OVERFLOW))
        return record_failure(context)
    return evaluate_field(context, node, 0)


def evaluate_with_fallback(context, node):
    """Fields: value, an equivalent for when that fails. A stack overflow is not retried in every frame."""
    if has_failed(context):
        return NO_VALUE
    value = evaluate_field(context, node, 0)
    if not has_failed(context) or load_word((context + STACK_LIMIT,)) == STACK_OVERFLOW:
        return value
    store_word((context + HAS_FAILED, 0))
    return evaluate_field(context, node, 1)


@compile_inline
def evaluate_domain(context, node):
    """Return the address of the elements of field 1 of `node`. After a failure, there are none."""
    domain = evaluate_field(context, node, 1)
    if get_kind(domain) == SET:
        return get_items(context, domain)
    record_failure(context)
    return load_word((context + HEAP,)) + EMPTY_ITEMS


def evaluate_quantifier(context, node):
    """Fields: register, domain, test, the result for an empty domain."""
    items, neutral = evaluate_domain(context, node), get_field(node, 3)
    for index in range(get_length(items)):
        value = evaluate_bound(context, node, load_id((items, index)))
        if value != neutral:
            return value
    return neutral


def evaluate_choose(context, node):
    """Fields: register, domain, test."""
    items = evaluate_domain(context, node)
    for index in range(get_length(items)):
        if evaluate_bound(context, node, load_id((items, index))) != FALSE:
            return load_id((items, index))
    return record_failure(context)


def evaluate_filter(context, node):
    """Fields: register, domain, test or count of solutions, whether the domain is a sequence."""
    domain, is_select = evaluate_field(context, node, 1), get_field(node, 3)
    if not (is_sequence(context, domain) if is_select else get_kind(domain) == SET):
        return record_failure(context)
    items, count = get_items(context, domain), 0
    selected = allocate_ids((get_length(items),))
    for index in range(get_length(items)):
        store_id((selected, count, load_id((items, index))))
        count += evaluate_bound(context, node, load_id((items, index))) > FALSE
    if count == get_length(items):
        return domain
    return (
        intern_sequence(context, selected, count)
        if is_select
        else intern_value(context, NO_VALUE, selected, count)
    )


def evaluate_map(context, node):
    """Fields: register, domain, body."""
    items, count = evaluate_domain(context, node), 0
    images = allocate_ids((get_length(items),))
    for index in range(get_length(items)):
        if count > MAX_SORTED_LENGTH:
            return record_failure(context)
        count = insert_element(context, images, count, evaluate_bound(context, node, load_id((items, index))))
    return intern_value(context, NO_VALUE, images, count)


def evaluate_function(context, node):
    """Fields: register, domain, body."""
    domain = evaluate_field(context, node, 1)
    if get_kind(domain) != SET:
        return record_failure(context)
    keys = get_items(context, domain)
    items = allocate_ids((get_length(keys),))
    for index in range(get_length(keys)):
        store_id((items, index, evaluate_bound(context, node, load_id((keys, index)))))
    return intern_value(context, domain, items, get_length(keys))


def evaluate_fold(context, node):
    """Fields: the item's register, sequence, body, the total's register, start."""
    total, sequence = evaluate_field(context, node, 4), evaluate_field(context, node, 1)
    if not is_sequence(context, sequence):
        return record_failure(context)
    items, register = get_items(context, sequence), get_field(node, 3)
    saved = read_register(register)
    for index in range(get_length(items)):
        write_register(register, total)
        total = evaluate_bound(context, node, load_id((items, index)))
    write_register(register, saved)
    return total


def evaluate_except(context, node):
    """Fields: the old entry's register, function, new entry, key, the index of a warning or 0."""
    function, key = evaluate_field(context, node, 1), evaluate_field(context, node, 3)
    if get_kind(function) != FUNCTION:
        return record_failure(context)
    items = get_items(context, function)
    index = find_key(context, items, key)
    if index < 0:
        if get_field(node, 4) and call_python_with(context, get_field(node, 4), key, function, NO_VALUE):
            set_field(node, 4, 0)
        return function
    entry = evaluate_bound(context, node, load_id((items, index)))
    if entry == load_id((items, index)):
        return function
    updated = allocate_ids((get_length(items),))
    copy_ids(updated, items, get_length(items))
    store_id((updated, index, entry))
    return intern_value(context, get_domain(items), updated, get_length(items))


list_handlers = link_handlers(__name__)
