# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""The operators on scalars, and equality.

The first field of an operator's node is the index of its definition in `model.operators`. A handler computes
only the common case, and calls that definition for errors, boxed values and mixed kinds.
"""

from smtmc.kernels.interpreter.handler_table import link_handlers
from smtmc.kernels.interpreter.heap import find_difference, is_sequence
from smtmc.kernels.interpreter.layout import (
    ADD,
    DIVIDE,
    FALSE,
    FUNCTION,
    INTEGER_LIMIT,
    LESS,
    LESS_OR_EQUAL,
    MODEL_VALUE,
    MULTIPLY,
    NO_VALUE,
    SUBTRACT,
    TRUE,
    TYPE_COUNT,
    UNTYPED,
    ZERO,
)
from smtmc.kernels.interpreter.memory import (
    allocate_ids,
    call_python,
    call_python_with,
    compile_inline,
    evaluate_field,
    get_domain,
    get_field,
    get_items,
    get_kind,
    get_length,
    load_id,
    make_boolean,
    store_id,
)


@compile_inline
def call_definition(context, node, first, second):
    return call_python_with(context, get_field(node, 0), first, second, NO_VALUE)


@compile_inline
def is_small_integer(value):
    return ZERO - INTEGER_LIMIT <= value < ZERO + INTEGER_LIMIT


@compile_inline
def get_type(value):
    """Return a number that comparable values share. An `UNTYPED` model value is comparable with any value."""
    return value % TYPE_COUNT if get_kind(value) == MODEL_VALUE else TYPE_COUNT + get_kind(value)


def call_operator(context, node):
    """Fields: definition, count, operands."""
    count = get_field(node, 1)
    arguments = allocate_ids((count,))
    for index in range(count):
        store_id((arguments, index, evaluate_field(context, node, 2 + index)))
    return call_python(context, get_field(node, 0), count, arguments)


def negate_boolean(context, node):
    """Fields: Boolean."""
    value = evaluate_field(context, node, 0)
    return value ^ 1 if value else NO_VALUE


def test_identity(context, node):
    """Fields: definition, left, right."""
    return make_boolean(evaluate_field(context, node, 1) == evaluate_field(context, node, 2))


@compile_inline
def _are_comparable(context, left, right):
    """Return True if the first difference between two unequal values shows that they are comparable."""
    while get_kind(left) == get_kind(right) == FUNCTION:
        left_items, right_items = get_items(context, left), get_items(context, right)
        if get_domain(left_items) != get_domain(right_items):
            return True
        index = find_difference(left_items, right_items, get_length(left_items))
        left, right = load_id((left_items, index)), load_id((right_items, index))
    return get_type(left) == get_type(right) or get_type(left) == UNTYPED or get_type(right) == UNTYPED


def test_equality(context, node):
    """Fields: definition, left, right."""
    left, right = evaluate_field(context, node, 1), evaluate_field(context, node, 2)
    if left == right:
        return TRUE
    return FALSE if _are_comparable(context, left, right) else call_definition(context, node, left, right)


def compute_arithmetic(context, node):
    """Fields: definition, left, right, variant."""
    left, right = evaluate_field(context, node, 1), evaluate_field(context, node, 2)
    if is_small_integer(left) and is_small_integer(right):
        variant, first, second, result = get_field(node, 3), left - ZERO, right - ZERO, INTEGER_LIMIT
        if variant >= LESS:
            return make_boolean(first < second + (variant == LESS_OR_EQUAL))
        if variant == ADD:
            result = first + second
        elif variant == SUBTRACT:
            result = first - second
        elif variant == MULTIPLY:
            result = first * second
        elif second > 0:
            result = first // second if variant == DIVIDE else first % second
        if is_small_integer(ZERO + result):
            return ZERO + result
    return call_definition(context, node, left, right)


def test_kind(context, node):
    """Fields: definition, value, kind, whether a sequence is required."""
    value = evaluate_field(context, node, 1)
    if get_kind(value) == get_field(node, 2):
        return make_boolean(not get_field(node, 3) or is_sequence(context, value))
    return FALSE if get_type(value) == UNTYPED else call_definition(context, node, value, NO_VALUE)


list_handlers = link_handlers(__name__)
