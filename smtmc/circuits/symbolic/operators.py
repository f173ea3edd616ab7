"""Dispatch of strict operators: lifted if the arguments have few cases, else encoded structurally."""

from collections.abc import Callable, Sequence
from functools import partial

from smtmc.circuits.aig.graph import TRUE_LITERAL
from smtmc.circuits.symbolic import arithmetic, comparison, functions, ordering, sets
from smtmc.circuits.symbolic.builder import Builder, NoValueError
from smtmc.circuits.symbolic.conversions import (
    build_set,
    convert_to_set,
    encode_truth,
    has_few_cases,
    lift_function,
    split_by_kind,
)
from smtmc.circuits.symbolic.values import (
    Symbolic,
    SymbolicValue,
    is_enumerated,
    make_boolean,
    make_cases,
    make_function,
    make_sequence,
)
from smtmc.circuits.tuning import TUNING
from smtmc.model.values import FUNCTION_KIND, INT_KIND, SET_KIND


def _raise_no_value(builder: Builder, message: SymbolicValue) -> SymbolicValue:
    raise NoValueError


def _encode_kind(builder: Builder, value: SymbolicValue) -> SymbolicValue:
    return make_cases(
        {kind or "model value": guard for kind, (guard, _) in split_by_kind(builder, value).items()}
    )


def _encode_sorted(builder: Builder, elements: SymbolicValue) -> SymbolicValue:
    return functions.compact_sequence(builder, ordering.sort_members(builder, elements))


_PREDICATES: dict[str, Callable[..., int]] = {
    "not": lambda builder, value: encode_truth(builder, value) ^ 1,
    "iff": lambda builder, left, right: (
        builder.graph.make_xor(encode_truth(builder, left), encode_truth(builder, right)) ^ 1
    ),
    "eq": comparison.encode_equality,
    "in": sets.encode_membership,
    "same": comparison.encode_identity,
    "contains": lambda builder, value, elements: comparison.encode_containment(
        builder, convert_to_set(builder, elements), value
    ),
    "subseteq": sets.encode_subset,
    "lt": arithmetic.encode_less_than,
    "le": lambda builder, left, right: arithmetic.encode_less_than(builder, right, left) ^ 1,
    "is_integer": partial(sets.has_kind, kind=INT_KIND),
    "is_set": partial(sets.has_kind, kind=SET_KIND),
    "is_function": partial(sets.has_kind, kind=FUNCTION_KIND),
    "is_sequence": functions.is_sequence,
}

# For these operators, the structural encoding is always at least as good as lifting.
_ALWAYS_STRUCTURAL: dict[str, Callable[..., SymbolicValue]] = {
    "set": lambda builder, *members: build_set(builder, [(TRUE_LITERAL, member) for member in members]),
    "kind": _encode_kind,
    "interval": sets.encode_interval,
    "union": sets.encode_union,
    "intersection": sets.encode_intersection,
    "difference": sets.encode_difference,
    "flatten": sets.encode_generalized_union,
    "is_finite": sets.is_finite,
    "fail": _raise_no_value,
    "refuse": _raise_no_value,
    "assertion_failed": _raise_no_value,
}

_STRUCTURAL: dict[str, Callable[..., SymbolicValue]] = {
    "bit_length": partial(arithmetic.encode_bit_count, includes_zeros=True),
    "bit_count": partial(arithmetic.encode_bit_count, includes_zeros=False),
    "cardinality": sets.encode_cardinality,
    "powerset": sets.encode_powerset,
    "product": sets.encode_product,
    "records": sets.encode_record_set,
    "functions": sets.encode_function_set,
    "sorted": _encode_sorted,
    "tuple": lambda builder, *items: make_sequence((TRUE_LITERAL, item) for item in items),
    "record": lambda builder, fields, *items: make_function(dict(zip(fields, items, strict=True)), {}),
    "single": functions.encode_singleton_function,
    "merge": functions.merge_functions,
    "apply": functions.apply_function,
    "domain": functions.encode_domain,
    "append": functions.append_item,
    "length": functions.extend_to_strings("length", functions.encode_length),
    "concatenate": functions.extend_to_strings("concatenate", functions.concatenate_sequences),
    "tail": functions.extend_to_strings("tail", functions.encode_tail),
    "subsequence": functions.extend_to_strings("subsequence", functions.encode_subsequence),
}


def encode_operator(builder: Builder, name: str, args: Sequence[SymbolicValue]) -> SymbolicValue:
    for arg in args:
        if isinstance(arg, Symbolic):
            break
    else:
        return builder.operators[name](*args)
    if name in _PREDICATES:
        return make_boolean(_PREDICATES[name](builder, *args))
    if name in _ALWAYS_STRUCTURAL:
        return _ALWAYS_STRUCTURAL[name](builder, *args)
    if name in _STRUCTURAL:
        encode_structurally, max_lifted_cases = _STRUCTURAL[name], TUNING.max_lifted_structural_cases
    elif name in arithmetic.ARITHMETIC_OPERATORS:
        encode_structurally, max_lifted_cases = (
            partial(arithmetic.encode_arithmetic, name),
            TUNING.max_lifted_arithmetic_cases,
        )
    else:
        return lift_function(builder, builder.operators[name], args)
    if all(map(is_enumerated, args)) and has_few_cases(args, max_lifted_cases):
        return lift_function(builder, builder.operators[name], args)
    return encode_structurally(builder, *args)
