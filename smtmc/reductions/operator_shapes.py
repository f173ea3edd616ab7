"""The operators that commute with every permutation of model values, and the shapes of their results."""

from collections.abc import Iterable, Sequence

from smtmc.model.operators import PREDICATES
from smtmc.model.terms import Const, Op, Term, unwrap_definitions
from smtmc.reductions.shapes import (
    FIXED,
    PathStep,
    PermutationShape,
    Selector,
    get_element_shape,
    get_key_shape,
    get_value_shape,
    join_shapes,
    make_function_shape,
    make_set_shape,
    make_step,
    nest_shape,
)

_SCALAR_OPERATORS = (
    *PREDICATES,
    *("add", "sub", "mul", "div", "mod", "pow", "bit_and", "bit_or", "bit_xor"),
    *("bit_length", "bit_count"),
    *("interval", "cardinality", "length", "kind", "fail", "assertion_failed", "refuse"),
    *("always", "eventually"),
)


def _make_record_shape(keys: Iterable[PathStep], values: Iterable[PermutationShape]) -> PermutationShape:
    return join_shapes(map(nest_shape, keys, values, strict=True))


def _make_tuple_shape(items: Sequence[PermutationShape]) -> PermutationShape:
    return _make_record_shape(range(1, len(items) + 1), items)


def _list_result_shapes(name: str, args: Sequence[PermutationShape]) -> list[PermutationShape] | None:
    """Return shapes whose join covers the result, or None if the operator `name` is not listed."""
    elements = list(map(get_element_shape, args))
    match name:
        case _ if name in _SCALAR_OPERATORS:
            return []
        case "union" | "merge":
            return list(args)
        case "intersection" | "difference":
            return [args[0]]
        case "print":
            return [args[1]]
        case "set" | "powerset":
            return list(map(make_set_shape, args))
        case "flatten":
            return elements
        case "product":
            return [make_set_shape(_make_tuple_shape(elements))]
        case "functions" | "permutations":
            return [make_set_shape(make_function_shape(elements[0], elements[-1]))]
        case "sequences":
            return [make_set_shape(make_function_shape(FIXED, elements[0]))]
        case "tuple":
            return [_make_tuple_shape(args)]
        case "single":
            return [make_function_shape(*args)]
        case "domain":
            return [make_set_shape(get_key_shape(args[0]))]
        case "concatenate" | "tail" | "subsequence":
            return [make_function_shape(FIXED, get_value_shape(sequence)) for sequence in args]
        case "append":
            return [args[0], make_function_shape(FIXED, args[1])]
    return None


def get_key_step(key: Term) -> PathStep:
    """Return the step that selects a function's value at the term `key`."""
    constant = unwrap_definitions(key)
    return make_step(constant.value) if isinstance(constant, Const) else Selector.ANY_VALUE


def compute_operator_shape(term: Op, args: Sequence[PermutationShape]) -> PermutationShape | None:
    """Return the shape of the result for these argument shapes, or None if `term` may break the symmetry."""
    match term:
        case Op("apply", (_, key)):
            return get_value_shape(args[0], get_key_step(key))
        case Op("record", (Const(names), *_)) if not args[0]:
            return _make_record_shape(map(make_step, names), args[1:])
        case Op("records", (Const(names), *_)) if not args[0]:
            return make_set_shape(_make_record_shape(map(make_step, names), map(get_element_shape, args[1:])))
        case Op(name) if (shapes := _list_result_shapes(name, args)) is not None:
            return join_shapes(shapes)
    # Any other operator, such as "sorted" or "to_string", is safe only on values that are never permuted.
    return None if any(args) else FIXED
