"""The strict operators on concrete values: the reference semantics of each `Op`."""

import itertools
import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import NoReturn

from smtmc.model.errors import AssertionFailedError, EvaluationError, LimitError, SmtmcError, UnsupportedError
from smtmc.model.order import Order, abbreviate_value
from smtmc.model.values import (
    FALSE,
    FUNCTION_KIND,
    INT_KIND,
    KINDS,
    NAT,
    SET_KIND,
    STRING,
    STRING_KIND,
    TRUE,
    Bool,
    Fn,
    Infinite,
    ModelValue,
    Value,
    are_kinds_incompatible,
    get_entries,
    get_kind,
    make_boolean,
    make_function_value,
)

MAX_SET_SIZE = 1 << 22
MAX_INTEGER_BITS = 1 << 13
# Two values of one of these types can always be compared.
COMPARABLE_TYPES = frozenset({int, str, Bool, frozenset})


def raise_type_error(value: Value, expected: str) -> NoReturn:
    raise EvaluationError(f"expected {expected}, but the value is {abbreviate_value(value)}")


def require_boolean(value: Value) -> bool:
    return value is TRUE or (value is not FALSE and raise_type_error(value, "a Boolean"))


def require_integer(value: Value) -> int:
    return value if type(value) is int else raise_type_error(value, "an integer")


def require_string(value: Value) -> str:
    return value if type(value) is str else raise_type_error(value, "a string")


def require_set(value: Value) -> frozenset[Value]:
    return value if type(value) is frozenset else raise_type_error(value, "a finite set")


def require_function(value: Value) -> Value:
    return value if type(value) is Fn or type(value) is tuple else raise_type_error(value, "a function")


def require_sequence(value: Value) -> tuple[Value, ...]:
    return value if type(value) is tuple else raise_type_error(value, "a sequence")


def _require_sequence_or_string(value: Value) -> Sequence[Value]:
    return value if type(value) is str else require_sequence(value)


def check_size(size: int) -> None:
    if size > MAX_SET_SIZE:
        raise LimitError(f"cannot enumerate a set of more than {MAX_SET_SIZE:,} elements; use a smaller set")


def are_incomparable(left: Value, right: Value) -> bool:
    """Return whether unequal values differ only in parts of different kinds, which TLC cannot compare."""
    value_type = type(left)
    if value_type is not type(right):
        return are_kinds_incompatible(get_kind(left), get_kind(right))
    if value_type is tuple:
        if len(left) != len(right):
            return False
        keys: Iterable[Value] = range(len(left))
    elif value_type is Fn:
        if (keys := left.keys()) != right.keys():
            return False
    else:
        return value_type is ModelValue and are_kinds_incompatible(left.kind, right.kind)
    for key in keys:
        first, second = left[key], right[key]
        if first != second and (
            type(first) is type(second) in COMPARABLE_TYPES or not are_incomparable(first, second)
        ):
            return False
    return True


def are_equal(left: Value, right: Value) -> bool:
    if left == right:
        return True
    if are_incomparable(left, right):
        raise EvaluationError(f"cannot compare {abbreviate_value(left)} with {abbreviate_value(right)}")
    return False


def check_kinds(elements: frozenset[Value]) -> None:
    """Raise `EvaluationError` if `elements`, apart from its model values, has values of different kinds."""
    kinds = {KINDS[value_type] for value_type in set(map(type, elements)) if value_type is not ModelValue}
    if len(kinds) > 1:
        first, second, *_ = sorted(kinds)
        raise EvaluationError(
            f"the set {abbreviate_value(elements)} mixes {first}s and {second}s, which cannot be compared"
        )


def check_contents(elements: frozenset[Value]) -> None:
    """Raise `EvaluationError` if two of `elements` differ only in model value types or kinds of parts."""
    if typed_values := frozenset(value for value in elements if type(value) is ModelValue and value.kind):
        typed_value = Order().sort_values(typed_values)[0]
        for element in Order().sort_values(elements):
            are_equal(typed_value, element)
    compound_values = Order().sort_values(
        frozenset(element for element in elements if type(element) in (tuple, Fn, frozenset))
    )
    for left, right in itertools.pairwise(compound_values):
        if type(left) is type(right) is frozenset and len(left) == len(right):
            check_kinds(left | right)
        are_equal(left, right)


def has_kind(kind: str, value: Value) -> bool:
    """Return whether `value` has `kind`: False for an untyped model value, an error for another kind."""
    value_kind = get_kind(value)
    if are_kinds_incompatible(value_kind, kind):
        raise EvaluationError(f"cannot determine whether {abbreviate_value(value)} is in a set of {kind}s")
    return value_kind is not None


@lru_cache(1 << 12)
def _collect_kinds(elements: frozenset[Value]) -> frozenset[str | None]:
    return frozenset(map(get_kind, elements)) - {None}


def is_member(value: Value, elements: Value) -> bool:
    if type(elements) is Infinite:
        kind = STRING_KIND if elements is STRING else INT_KIND
        return has_kind(kind, value) and (elements is not NAT or value >= 0)
    if value in require_set(elements):
        return True
    value_kind, kinds = get_kind(value), _collect_kinds(elements)
    if value_kind and len(kinds) > (value_kind in kinds):
        raise EvaluationError(
            f"cannot compare {abbreviate_value(value)} with the elements of {abbreviate_value(elements)}"
        )
    return False


def is_subset(left: Value, right: Value) -> bool:
    missing_elements = (
        require_set(left) if type(right) is Infinite else require_set(left) - require_set(right)
    )
    # Test every element, so that an error does not depend on the iteration order of a Python set.
    return sum(not is_member(value, right) for value in missing_elements) == 0


def divide_integers(left: Value, right: Value) -> int:
    if require_integer(right) == 0:
        raise EvaluationError("division by zero")
    if right < 0:
        raise EvaluationError(f"\\div needs a positive divisor, but it is {right}")
    return require_integer(left) // require_integer(right)


def compute_modulo(left: Value, right: Value) -> int:
    if require_integer(right) <= 0:
        raise EvaluationError(f"% needs a positive divisor, but it is {right}")
    return require_integer(left) % require_integer(right)


def _check_bit_length(bit_length: int) -> None:
    if bit_length > MAX_INTEGER_BITS:
        raise LimitError(f"an integer exceeds the limit of {MAX_INTEGER_BITS:,} bits")


def multiply_integers(left: Value, right: Value) -> int:
    product = require_integer(left) * require_integer(right)
    _check_bit_length(product.bit_length())
    return product


def compute_power(base: Value, exponent: Value) -> Value:
    if require_integer(exponent) < 0 or require_integer(base) == exponent == 0:
        raise EvaluationError(f"{base}^{exponent} is undefined")
    _check_bit_length((base.bit_length() - 1) * exponent)
    return base**exponent


@lru_cache(1 << 10)
def make_interval(low: Value, high: Value) -> frozenset[Value]:
    check_size(require_integer(high) - require_integer(low) + 1)
    return frozenset(range(low, high + 1))


def build_powerset(elements: Value) -> frozenset[Value]:
    check_size(1 << len(require_set(elements)))
    sizes = range(len(elements) + 1)
    return frozenset(frozenset(subset) for size in sizes for subset in itertools.combinations(elements, size))


def flatten_sets(sets: Value) -> frozenset[Value]:
    are_sets = set(map(type, require_set(sets))) <= {frozenset}
    return frozenset().union(*(sets if are_sets else map(require_set, sets)))


def build_product(*factors: Value) -> frozenset[Value]:
    if frozenset() in factors and all(get_kind(factor) == SET_KIND for factor in factors):
        return frozenset()
    check_size(math.prod(len(require_set(factor)) for factor in factors))
    return frozenset(itertools.product(*factors))


def make_record(fields: Iterable[Value], *values: Value) -> Value:
    return make_function_value(dict(zip(fields, values, strict=True)))


def build_record_set(fields: Iterable[Value], *factors: Value) -> frozenset[Value]:
    if set(fields) == set(range(1, len(factors) + 1)):
        return build_product(*make_record(fields, *factors))
    return frozenset(make_record(fields, *values) for values in build_product(*factors))


def build_function_set(keys: Value, values: Value) -> frozenset[Value]:
    if type(keys) is Infinite and values == frozenset():
        return frozenset()
    return build_record_set(keys, *[values] * len(require_set(keys)))


def build_sequence_set(elements: Value) -> frozenset[Value]:
    if elements == frozenset():
        return frozenset([()])
    raise EvaluationError(
        f"cannot enumerate the infinite set Seq({abbreviate_value(elements)}); bound the length"
    )


def build_permutation_set(elements: Value) -> frozenset[Value]:
    check_size(math.factorial(min(len(require_set(elements)), 20)))
    return frozenset(make_record(elements, *image) for image in itertools.permutations(elements))


def get_domain(value: Value) -> frozenset[Value]:
    return make_interval(1, len(value)) if type(value) is tuple else frozenset(require_function(value))


def is_in_domain(key: Value, value: Value) -> bool:
    if type(value) is tuple:
        return type(key) is int and 0 < key <= len(value)
    return key in require_function(value)


def apply_function(value: Value, key: Value) -> Value:
    if not is_in_domain(key, value):
        raise EvaluationError(f"{abbreviate_value(key)} is not in the domain of {abbreviate_value(value)}")
    return value[key - 1] if type(value) is tuple else value[key]


def replace_entry(value: Value, key: Value, item: Value) -> Value:
    """Return a copy of the function `value` with `item` at `key`, which must be in its domain."""
    if type(value) is tuple:
        return (*value[: key - 1], item, *value[key:])
    updated = Fn(value)
    updated[key] = item
    return updated


def merge_functions(first: Value, second: Value) -> Value:
    return make_function_value(
        dict(get_entries(require_function(second))) | dict(get_entries(require_function(first)))
    )


def concatenate_sequences(left: Value, right: Value) -> Value:
    joined = (
        left + right if type(left) is type(right) is str else require_sequence(left) + require_sequence(right)
    )
    check_size(len(joined))
    return joined


def get_tail(items: Value) -> Value:
    return (
        items[1:] if _require_sequence_or_string(items) else raise_type_error(items, "a non-empty sequence")
    )


def get_subsequence(items: Value, first: Value, last: Value) -> Value:
    length = len(_require_sequence_or_string(items))
    if require_integer(first) > require_integer(last):
        return items[:0]
    if first < 1 or last > length:
        raise EvaluationError(f"{first}..{last} is not within the domain of {abbreviate_value(items)}")
    return items[first - 1 : last]


def _compute_fingerprint(value: Value) -> int:
    """Return a signed 32-bit hash of `value` that is the same in every process."""
    return zlib.crc32(Order().format_value(value).encode(errors="surrogatepass")) - (1 << 31)


def _raise_error(error_type: type[SmtmcError], message: Value) -> NoReturn:
    raise error_type(message if type(message) is str else abbreviate_value(message, 400))


def _is_finite(value: Value) -> bool:
    return type(value) is not Infinite and require_set(value) is value


# These return Python's `bool`; `build_operator_table` wraps them.
PREDICATES: dict[str, Callable[..., bool]] = {
    "not": lambda value: not require_boolean(value),
    "iff": lambda left, right: require_boolean(left) == require_boolean(right),
    "eq": are_equal,
    "in": is_member,
    # Unlike "eq" and "in", these two take values of any kinds.
    "same": lambda left, right: bool(left == right),
    "contains": lambda value, elements: value in require_set(elements),
    "subseteq": is_subset,
    "lt": lambda left, right: require_integer(left) < require_integer(right),
    "le": lambda left, right: require_integer(left) <= require_integer(right),
    "is_integer": partial(has_kind, INT_KIND),
    "is_set": partial(has_kind, SET_KIND),
    "is_function": partial(has_kind, FUNCTION_KIND),
    "is_sequence": lambda value: has_kind(FUNCTION_KIND, value) and type(value) is tuple,
    "is_finite": _is_finite,
}

FUNCTIONS: dict[str, Callable[..., Value]] = {
    "add": lambda left, right: require_integer(left) + require_integer(right),
    "sub": lambda left, right: require_integer(left) - require_integer(right),
    "mul": multiply_integers,
    "div": divide_integers,
    "mod": compute_modulo,
    "pow": compute_power,
    "bit_and": lambda left, right: require_integer(left) & require_integer(right),
    "bit_or": lambda left, right: require_integer(left) | require_integer(right),
    "bit_xor": lambda left, right: require_integer(left) ^ require_integer(right),
    "bit_length": lambda value: require_integer(value).bit_length(),
    "bit_count": lambda value: require_integer(value).bit_count(),
    "kind": lambda value: get_kind(value) or "model value",
    "fingerprint": _compute_fingerprint,
    "interval": make_interval,
    "set": lambda *elements: frozenset(elements),
    "union": lambda left, right: require_set(left) | require_set(right),
    "intersection": lambda left, right: require_set(left) & require_set(right),
    "difference": lambda left, right: require_set(left) - require_set(right),
    "flatten": flatten_sets,
    "cardinality": lambda elements: len(require_set(elements)),
    "powerset": build_powerset,
    "product": build_product,
    "records": build_record_set,  # The first argument is the tuple of field names, as for "record".
    "functions": build_function_set,
    "sequences": build_sequence_set,
    "permutations": build_permutation_set,
    "tuple": lambda *items: items,
    "record": make_record,
    "single": lambda key, item: make_function_value({key: item}),
    "merge": merge_functions,
    "apply": apply_function,
    "domain": get_domain,
    "length": lambda items: len(_require_sequence_or_string(items)),
    "concatenate": concatenate_sequences,
    "append": lambda items, item: (*require_sequence(items), item),
    "tail": get_tail,
    "subsequence": get_subsequence,
    "fail": partial(_raise_error, EvaluationError),
    "assertion_failed": partial(_raise_error, AssertionFailedError),
    "refuse": partial(_raise_error, UnsupportedError),
}

# As in TLC, "print" shows both of its arguments, unless the second is this one.
UNPRINTED_RESULT = ""
# The evaluator implements these. "print" returns its second argument; the others depend on the run.
RANDOM_OPERATORS = frozenset({"random_element", "random_subset"})
EFFECTS = RANDOM_OPERATORS | {"print", "tlc_get", "tlc_set", "clock"}
# The keys of "tlc_get" that have a value only in a search.
SEARCH_STATISTICS = ("distinct", "generated", "diameter", "queue", "stats")


def build_operator_table(order: Order) -> dict[str, Callable[..., Value]]:
    """Return each operator that has no side effect, as a function from values to a value."""

    def wrap_predicate(predicate: Callable[..., bool]) -> Callable[..., Bool]:
        return lambda *values: make_boolean(predicate(*values))

    order_operators = {
        "sorted": lambda elements: order.sort_values(require_set(elements)),
        "to_string": order.format_value,
    }
    return (
        {name: wrap_predicate(predicate) for name, predicate in PREDICATES.items()}
        | FUNCTIONS
        | order_operators
    )
