"""The constructors of encoded sets."""

import itertools
from collections.abc import Callable, Sequence

from smtmc.first_order.encoding.operands import list_functions, list_sequences
from smtmc.first_order.encoding.signature import Signature, check_shape_count
from smtmc.first_order.encoding.values import (
    Case,
    Encoded,
    Function,
    Record,
    Set,
    combine_cases,
    convert_to_function,
    encode_equality,
    encode_exists,
    encode_forall,
    encode_subset,
    get_type,
    make_explicit_set,
    unite_guarded_sets,
    wrap_item,
    wrap_key,
)
from smtmc.first_order.logic import TRUE, Formula, conjoin, disjoin, make_and, make_not
from smtmc.first_order.types import FunctionType, RecordType, SequenceType, SetType, join_types
from smtmc.model.values import Value


def filter_set(base: Set, test: Callable[[Encoded], Formula]) -> Set:
    return Set(
        lambda value: conjoin(check(value) for check in (base.contains, test)),
        lambda: combine_cases(
            case._replace(guard=make_and(case.guard, test(case.value))) for case in base.list_cases()
        ),
        lambda: base.variant.element,
        base.variant.is_finite,
    )


def map_set(base: Set, compute: Callable[[Encoded], Encoded]) -> Set:
    def list_cases() -> list[Case]:
        return combine_cases(case._replace(value=compute(case.value)) for case in base.list_cases())

    return Set(
        lambda value: encode_exists(base, lambda element: encode_equality(compute(element), value)),
        list_cases,
        lambda: join_types(get_type(case.value) for case in list_cases()),
        base.variant.is_finite,
    )


def unite_sets(left: Set, right: Set) -> Set:
    union = unite_guarded_sets([(TRUE, left), (TRUE, right)])
    union.operands = 1, left, right
    return union


def intersect_sets(left: Set, right: Set) -> Set:
    return filter_set(left, right.contains) if left.variant.is_finite else filter_set(right, left.contains)


def subtract_sets(left: Set, right: Set) -> Set:
    difference = filter_set(left, lambda value: make_not(right.contains(value)))
    difference.operands = -1, left, right
    return difference


def _list_sets(value: Encoded) -> list[tuple[Formula, Set]]:
    return [(guard, item) for guard, item in value if isinstance(item, Set)]


def flatten_sets(family: Set) -> Set:
    variants = [variant for variant in family.variant.element if isinstance(variant, SetType)]
    return Set(
        lambda value: encode_exists(
            family,
            lambda member: disjoin(
                make_and(guard, part.contains(value)) for guard, part in _list_sets(member)
            ),
        ),
        lambda: combine_cases(
            Case(outer.variables + inner.variables, make_and(outer.guard, guard, inner.guard), inner.value)
            for outer in family.list_cases()
            for guard, part in _list_sets(outer.value)
            for inner in part.list_cases()
        ),
        lambda: join_types(variant.element for variant in variants),
        family.variant.is_finite and all(variant.is_finite for variant in variants),
    )


def build_powerset(signature: Signature, base: Set) -> Set:
    return signature.build_subset(
        frozenset([base.variant]),
        lambda value: disjoin(
            make_and(guard, encode_subset(part, base)) for guard, part in _list_sets(value)
        ),
        base.variant.is_finite,
    )


def build_record_set(keys: tuple[Value, ...], factors: Sequence[Set]) -> Set:
    """Return the records or tuples with a field from each of `factors`. `keys` are sorted."""
    domain = wrap_item(make_explicit_set(list(map(wrap_key, keys))))

    def test_membership(value: Encoded) -> Formula:
        conditions = []
        for guard, item in value:
            if isinstance(item, Record):
                if item.keys == keys:
                    tests = (
                        factor.contains(field) for factor, field in zip(factors, item.fields, strict=True)
                    )
                    conditions.append(make_and(guard, conjoin(tests)))
                continue
            for _, function in list_functions(wrap_item(item)):
                tests = (
                    factor.contains(function.apply(wrap_key(key)))
                    for key, factor in zip(keys, factors, strict=True)
                )
                conditions.append(
                    make_and(guard, encode_equality(wrap_item(function.domain), domain), *tests)
                )
        return disjoin(conditions)

    def list_cases() -> list[Case]:
        factor_cases = [factor.list_cases() for factor in factors]
        check_shape_count(factor_cases)
        return combine_cases(
            Case(
                tuple(variable for case in cases for variable in case.variables),
                conjoin(case.guard for case in cases),
                wrap_item(Record(keys, tuple(case.value for case in cases))),
            )
            for cases in itertools.product(*factor_cases)
        )

    return Set(
        test_membership,
        list_cases,
        lambda: frozenset(
            [RecordType(tuple(zip(keys, (factor.variant.element for factor in factors), strict=True)))]
        ),
        all(factor.variant.is_finite for factor in factors),
    )


def _encode_range_test(function: Function, values: Set) -> Formula:
    return encode_forall(function.domain, lambda key: values.contains(function.apply(key)))


def build_function_set(signature: Signature, keys: Set, values: Set) -> Set:
    variant = FunctionType(
        keys.variant.element, values.variant.element, keys if keys.term else None, keys.variant.is_finite
    )
    return signature.build_subset(
        frozenset([variant]),
        lambda value: disjoin(
            make_and(
                guard,
                encode_equality(wrap_item(function.domain), wrap_item(keys)),
                _encode_range_test(function, values),
            )
            for guard, function in list_functions(value)
        ),
        keys.variant.is_finite and values.variant.is_finite,
    )


def build_sequence_set(signature: Signature, values: Set) -> Set:
    return signature.build_subset(
        frozenset([SequenceType(values.variant.element)]),
        lambda value: disjoin(
            make_and(guard, _encode_range_test(convert_to_function(sequence), values))
            for guard, sequence in list_sequences(value)
        ),
        is_finite=False,
    )
