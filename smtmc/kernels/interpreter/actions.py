# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""The search of an action, depth first and in TLC's order.

A node runs its continuation once for each solution. It returns `FALSE` to ask for the next solution, and
anything else to stop the search: `TRUE` under ENABLED, or `NO_VALUE` after a failure. So `evaluate_if` and
`evaluate_let` serve here too. An unassigned primed variable holds `NO_VALUE`.
"""

from smtmc.kernels.interpreter.expressions import evaluate_bound, evaluate_domain
from smtmc.kernels.interpreter.handler_table import link_handlers
from smtmc.kernels.interpreter.layout import BOXED, FALSE, NO_VALUE, OUTPUT_LIMIT, OUTPUT_TOP, TRUE, ZERO
from smtmc.kernels.interpreter.memory import (
    compile_inline,
    evaluate_field,
    get_field,
    get_length,
    load_id,
    load_word,
    read_register,
    record_failure,
    store_id,
    store_word,
    write_register,
)


def search_guard(context, node):
    """Fields: count of solutions, continuation."""
    count = evaluate_field(context, node, 0)
    for _ in range(count - FALSE):
        result = evaluate_field(context, node, 1)
        if result != FALSE:
            return result
    return FALSE if count else NO_VALUE


def search_assign(context, node):
    """Fields: primed register, value, continuation, the search for when the register is assigned."""
    if read_register(get_field(node, 0)):
        return evaluate_field(context, node, 3)
    value = evaluate_field(context, node, 1)
    return evaluate_bound(context, node, value) if value else NO_VALUE


def search_unchanged(context, node):
    """Fields: continuation, the search if a register is assigned, count, (primed, unprimed) registers."""
    pairs = range(3, 3 + 2 * get_field(node, 2), 2)
    for index in pairs:
        if read_register(get_field(node, index)):
            return evaluate_field(context, node, 1)
    for index in pairs:
        write_register(get_field(node, index), read_register(get_field(node, index + 1)))
    result = evaluate_field(context, node, 0)
    for index in pairs:
        write_register(get_field(node, index), NO_VALUE)
    return result


def search_forall(context, node):
    """Fields: register, domain, the body that continues with this node, index register, continuation."""
    items, register = evaluate_domain(context, node), get_field(node, 3)
    index = read_register(register) - ZERO
    if index >= get_length(items):
        return evaluate_field(context, node, 4)
    write_register(register, ZERO + index + 1)
    result = evaluate_bound(context, node, load_id((items, index)))
    write_register(register, ZERO + index)
    return result


def emit_solution(context, node):
    """Fields: count, registers. Append them to the output."""
    top, count = load_word((context + OUTPUT_TOP,)), get_field(node, 0)
    if top + 4 * count > load_word((context + OUTPUT_LIMIT,)):
        return record_failure(context)
    for index in range(count):
        value = read_register(get_field(node, 1 + index))
        if not value:
            return record_failure(context)
        store_id((top, index, value))
    store_word((context + OUTPUT_TOP, top + 4 * count))
    return FALSE


def test_assigned(context, node):
    """Fields: count, primed registers."""
    for index in range(1, 1 + get_field(node, 0)):
        if not read_register(get_field(node, index)):
            return FALSE
    return TRUE


@compile_inline
def _combine_counts(context, total, count, is_product):
    if not (total and count):
        return NO_VALUE
    total = FALSE + (total - FALSE) * (count - FALSE) if is_product else total + count - FALSE
    return total if total < FALSE + BOXED else record_failure(context)


def count_junction(context, node):
    """Fields: whether it is a conjunction, count, counts of solutions."""
    is_product = get_field(node, 0)
    total = FALSE + is_product
    for index in range(2, 2 + get_field(node, 1)):
        total = _combine_counts(context, total, evaluate_field(context, node, index), is_product)
        if is_product and total <= FALSE:
            break
    return total


def count_quantifier(context, node):
    """Fields: register, domain, count of solutions, whether it is universal."""
    items, is_product = evaluate_domain(context, node), get_field(node, 3)
    total = FALSE + is_product
    for index in range(get_length(items)):
        total = _combine_counts(
            context, total, evaluate_bound(context, node, load_id((items, index))), is_product
        )
        if is_product and total <= FALSE:
            break
    return total


list_handlers = link_handlers(__name__)
