"""The encodings of the strict operators, which `model/operators.py` defines on concrete values."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from smtmc.first_order import logic
from smtmc.first_order.encoding import sets
from smtmc.first_order.encoding.cardinality import Cardinalities, encode_minimum_size
from smtmc.first_order.encoding.operands import (
    Definedness,
    encode_kind_clash,
    get_item_kind,
    list_functions,
    list_sequences,
)
from smtmc.first_order.encoding.signature import Signature
from smtmc.first_order.encoding.values import (
    INTEGER,
    Encoded,
    Function,
    Item,
    List,
    Record,
    Scalar,
    Set,
    convert_to_function,
    encode_equality,
    encode_exists,
    encode_subset,
    get_type,
    make_explicit_set,
    make_interval,
    make_tuple,
    merge_values,
    select_value,
    wrap_boolean,
    wrap_integer,
    wrap_item,
    wrap_key,
)
from smtmc.first_order.logic import (
    FALSE,
    INT,
    ONE,
    TRUE,
    ZERO,
    Formula,
    disjoin,
    make_and,
    make_difference,
    make_equal,
    make_ite,
    make_le,
    make_lt,
    make_not,
    make_sum,
)
from smtmc.first_order.tuning import TUNING
from smtmc.first_order.types import SetType, Type, get_variant_kind, is_finite_type, join_types
from smtmc.model.errors import UnsupportedError
from smtmc.model.values import FUNCTION_KIND, INT_KIND, SET_KIND, Value, are_kinds_incompatible

type Operator = Callable[..., Encoded]


class Operators:
    """`table` has an encoding for each supported operator. It reports its failures to `definedness`."""

    def __init__(self, signature: Signature, definedness: Definedness, is_standard: bool) -> None:
        """With `is_standard`, a remainder is exact but nonlinear, so that models are more often standard."""
        self.cardinalities = Cardinalities(signature)
        # Whether a formula relies on the finiteness of a set that has integers.
        self.uses_finiteness = False
        self._signature, self._definedness, self._is_standard = signature, definedness, is_standard
        boolean, integer = definedness.require_boolean, definedness.require_integer
        elements, sequence = definedness.require_set, definedness.require_list
        function = definedness.require_function

        def define(
            wrap: Callable[..., Encoded], compute: Callable[..., object], *narrow: Callable[..., object]
        ) -> Operator:
            return lambda *args: wrap(
                compute(
                    *(convert(arg) for convert, arg in zip(narrow, args, strict=True)) if narrow else args
                )
            )

        def keep(value: Encoded) -> Encoded:
            return value

        self.table: dict[str, Operator] = {
            "not": define(wrap_boolean, make_not, boolean),
            "iff": define(wrap_boolean, make_equal, boolean, boolean),
            "eq": define(wrap_boolean, self.compare_values),
            "same": define(wrap_boolean, encode_equality),
            "in": define(wrap_boolean, self._test_membership, keep, elements),
            "contains": define(wrap_boolean, lambda value, base: base.contains(value), keep, elements),
            "subseteq": define(wrap_boolean, self._test_inclusion, elements, elements),
            "le": define(wrap_boolean, self._compare_integers),
            "lt": define(wrap_boolean, lambda left, right: make_not(self._compare_integers(right, left))),
            "is_integer": define(wrap_boolean, partial(self.test_kind, INT_KIND)),
            "is_set": define(wrap_boolean, partial(self.test_kind, SET_KIND)),
            "is_function": define(wrap_boolean, partial(self.test_kind, FUNCTION_KIND)),
            "is_sequence": define(wrap_boolean, self._test_sequence),
            "is_finite": define(wrap_boolean, self._require_finite, elements),
            "add": define(wrap_integer, make_sum, integer, integer),
            "sub": define(wrap_integer, make_difference, integer, integer),
            "mul": define(wrap_integer, logic.make_product, integer, integer),
            "div": define(wrap_integer, self._divide_integers, integer, integer),
            "mod": define(wrap_integer, self._compute_modulo, integer, integer),
            "interval": define(wrap_item, make_interval, integer, integer),
            "set": lambda *args: wrap_item(make_explicit_set(args)),
            "union": define(wrap_item, sets.unite_sets, elements, elements),
            "intersection": define(wrap_item, sets.intersect_sets, elements, elements),
            "difference": define(wrap_item, sets.subtract_sets, elements, elements),
            "flatten": define(wrap_item, self._flatten_sets, elements),
            "cardinality": define(wrap_item, self._count_elements, elements),
            "powerset": define(wrap_item, partial(sets.build_powerset, signature), elements),
            "product": lambda *args: self.build_record_set(range(1, len(args) + 1), args),
            "functions": define(wrap_item, partial(sets.build_function_set, signature), elements, elements),
            "sequences": define(wrap_item, partial(sets.build_sequence_set, signature), elements),
            "tuple": lambda *args: wrap_item(make_tuple(args)),
            "single": define(wrap_item, _make_single_entry),
            "merge": define(wrap_item, _merge_functions, function, function),
            "apply": self._apply_function,
            "domain": define(wrap_item, lambda mapping: mapping.domain, function),
            "length": define(wrap_integer, lambda items: items.length, sequence),
            "concatenate": define(wrap_item, _concatenate_lists, sequence, sequence),
            "append": define(wrap_item, _append_item, sequence, keep),
            "tail": define(wrap_item, self._get_tail, sequence),
            "subsequence": define(wrap_item, self._get_subsequence, sequence, integer, integer),
            "print": lambda shown, value: value,
        }

    def compare_values(self, left: Encoded, right: Encoded) -> Formula:
        self._definedness.require_comparable(left, right)
        if _compare_small_cardinality(left, right) is not None:
            return make_and(self._compare_integers(left, right), self._compare_integers(right, left))
        return encode_equality(left, right)

    def _compare_integers(self, left: Encoded, right: Encoded) -> Formula:
        """Return `left <= right`."""
        terms = list(map(self._definedness.require_integer, (left, right)))
        expansion = _compare_small_cardinality(left, right)
        self.cardinalities.note_comparison(*terms)
        return make_le(*terms) if expansion is None else expansion

    def _test_membership(self, value: Encoded, elements: Set) -> Formula:
        self._definedness.require_comparable_with_elements(value, elements)
        return elements.contains(value)

    def _test_inclusion(self, left: Set, right: Set) -> Formula:
        if _have_incompatible_kinds(left, right):
            self.require_for_all(left, lambda value: self._test_membership(value, right))
        return encode_subset(left, right)

    def require_for_all(self, elements: Set, compute: Callable[[Encoded], object]) -> None:
        """Require that `compute` is defined for each of `elements`."""
        self._definedness.add_failure(
            encode_exists(elements, lambda value: self._definedness.run_isolated(lambda: compute(value))[1])
        )

    def require_one_kind(self, elements: Set) -> None:
        if _have_incompatible_kinds(elements, elements):
            self._definedness.add_failure(
                encode_exists(
                    elements, lambda value: encode_exists(elements, partial(encode_kind_clash, value))
                )
            )

    def test_kind(self, kind: str, value: Encoded) -> Formula:
        self._definedness.add_failure(
            disjoin(guard for guard, item in value if are_kinds_incompatible(get_item_kind(item), kind))
        )
        return disjoin(guard for guard, item in value if get_item_kind(item) == kind)

    def _test_sequence(self, value: Encoded) -> Formula:
        self.test_kind(FUNCTION_KIND, value)
        return disjoin(guard for guard, _ in list_sequences(value))

    def _require_finite(self, elements: Set) -> Formula:
        if not elements.variant.is_finite:
            raise UnsupportedError("this set may be infinite, so its size has no first-order translation")
        self.uses_finiteness |= not (elements.bounds or is_finite_type(elements.variant.element))
        return TRUE

    def _count_elements(self, elements: Set) -> Scalar:
        self._require_finite(elements)
        return Scalar(INTEGER, self.cardinalities.count_elements(elements), elements)

    def _require_divisor(self, divisor: Formula) -> Formula:
        self._definedness.require(is_positive := make_lt(ZERO, divisor))
        return ONE if is_positive is FALSE else divisor

    def _divide_integers(self, left: Formula, right: Formula) -> Formula:
        return logic.make_quotient(left, self._require_divisor(right))

    def _compute_modulo(self, left: Formula, right: Formula) -> Formula:
        right = self._require_divisor(right)
        remainder = make_difference(left, logic.make_product(right, logic.make_quotient(left, right)))
        if right.is_int_constant():
            return remainder
        if not self._is_standard:
            remainder = self._signature.apply_symbol(
                ("remainder",),
                INT,
                (left, right),
                lambda term, args: logic.make_implies(
                    make_lt(ZERO, args[1]), make_and(make_le(ZERO, term), make_lt(term, args[1]))
                ),
            )
        # A ring's neighbors need only these linear cases.
        for shifted in (make_difference(left, right), make_sum(left, right), left):
            remainder = make_ite(
                make_and(make_le(ZERO, shifted), make_lt(shifted, right)), shifted, remainder
            )
        return remainder

    def _flatten_sets(self, family: Set) -> Set:
        if not all(isinstance(variant, SetType) for variant in family.variant.element):
            self.require_for_all(family, self._definedness.require_set)
        return sets.flatten_sets(family)

    def build_record_set(self, keys: Iterable[Value], factors: Sequence[Encoded]) -> Encoded:
        record = make_record(keys, factors)
        return wrap_item(
            sets.build_record_set(record.keys, list(map(self._definedness.require_set, record.fields)))
        )

    def _apply_function(self, mapping: Encoded, key: Encoded) -> Encoded:
        functions = [
            (make_and(guard, function.domain.contains(key)), guard, function)
            for guard, function in list_functions(mapping)
        ]
        self._definedness.require(disjoin(is_defined for is_defined, _, _ in functions))
        return merge_values(
            (guard, function.apply(key))
            for is_defined, guard, function in functions
            if is_defined is not FALSE
        )

    def update_function(
        self, mapping: Encoded, key: Encoded, compute: Callable[[Encoded], Encoded]
    ) -> Encoded:
        """Return `mapping` with `compute` applied to its value at `key`, if that is in its domain."""
        self._definedness.require_function(mapping)
        results = []
        for guard, item in mapping:
            if not isinstance(item, Scalar | Set):
                function = convert_to_function(item)
                if (is_in_domain := function.domain.contains(key)) is not FALSE:
                    new_value = self._definedness.run_guarded(
                        make_and(guard, is_in_domain), partial(compute, function.apply(key))
                    )
                    item = _replace_entry(item, key, new_value)
                results.append((guard, wrap_item(item)))
        return merge_values(results)

    def _get_tail(self, items: List) -> List:
        self._definedness.require(make_le(ONE, items.length))
        return _slice_list(items, ONE, make_difference(items.length, ONE))

    def _get_subsequence(self, items: List, first: Formula, last: Formula) -> List:
        is_inside = make_and(make_le(ONE, first), make_le(last, items.length))
        self._definedness.require(logic.make_implies(is_nonempty := make_le(first, last), is_inside))
        offset = make_difference(first, ONE)
        return _slice_list(items, offset, make_ite(is_nonempty, make_difference(last, offset), ZERO))

    def choose_element(self, domain: Set, candidates: Set) -> Encoded:
        """Return an element of `candidates`, a subset of `domain`, that depends only on that set."""
        signature, variant = self._signature, candidates.variant

        def get_choice(handle: Formula) -> Encoded:
            return signature.build_value(variant.element, ("choose", variant), (handle,))

        def build_axiom(term: Formula, variables: Sequence[Formula]) -> Formula:
            elements = signature.decode_set(variant, variables[0])
            is_chosen = logic.make_implies(
                encode_exists(elements, lambda value: TRUE), elements.contains(get_choice(variables[0]))
            )
            return make_and(
                make_equal(term, variables[0]), is_chosen, signature.require_extensionality(variant)
            )

        handle, has_extrema = signature.get_handle(candidates, variant), TRUE
        if variant.is_finite and INTEGER in variant.element:
            self._require_finite(domain)
            domain_handle = signature.get_handle(domain, variant)
            has_extrema = self._encode_extrema(variant, domain_handle)
            # The condition is always true. It makes the solver consider the extrema as candidates.
            handle = make_ite(has_extrema, handle, domain_handle)
        self._definedness.require(
            logic.make_implies(has_extrema, encode_exists(candidates, lambda value: TRUE))
        )
        # This identity function carries the axiom, since the choice itself may have several symbols or none.
        return get_choice(
            signature.apply_symbol(("candidates", variant), handle.get_type(), [handle], build_axiom)
        )

    def _encode_extrema(self, variant: SetType, handle: Formula) -> Formula:
        """Return a true atom, whose axiom gives a finite set a least and a greatest integer, if any."""
        signature = self._signature

        def build_axiom(atom: Formula, variables: Sequence[Formula]) -> Formula:
            low, high = (
                signature.apply_symbol((name, variant), INT, variables) for name in ("minimum", "maximum")
            )
            other = logic.create_symbol("i", INT)
            contains = signature.decode_set(variant, variables[0]).contains
            has_other, has_low, has_high = (contains(wrap_integer(term)) for term in (other, low, high))
            are_extreme = make_and(has_low, has_high, logic.make_between(low, other, high))
            return make_and(atom, logic.make_forall([other], logic.make_implies(has_other, are_extreme)))

        return signature.apply_symbol(("has_extrema", variant), logic.BOOL, [handle], build_axiom)


def make_record(keys: Iterable[Value], fields: Sequence[Encoded]) -> Record:
    entries = sorted(zip(keys, fields, strict=True), key=lambda entry: entry[0])
    return Record(tuple(key for key, _ in entries), tuple(value for _, value in entries))


def _have_incompatible_kinds(left: Set, right: Set) -> bool:
    return any(
        are_kinds_incompatible(get_variant_kind(first), get_variant_kind(second))
        for first in left.variant.element
        for second in right.variant.element
    )


def _compare_small_cardinality(left: Encoded, right: Encoded) -> Formula | None:
    """Return `left <= right` by quantifiers, if one is a cardinality and the other a small constant."""
    match left, right:
        case ((_, Scalar(counted_set=Set() as elements)),), ((_, Scalar(variant, limit)),):
            offset = 1
        case ((_, Scalar(variant, limit)),), ((_, Scalar(counted_set=Set() as elements)),):
            offset = 0
        case _:
            return None
    size = logic.get_integer(limit) if variant == INTEGER else None
    if size is None or size + offset > TUNING.max_expanded_cardinality:
        return None
    if not any(case.variables for case in elements.list_cases()):
        return None
    has_size = encode_minimum_size(elements, size + offset)
    return make_not(has_size) if offset else has_size


def _make_single_entry(key: Encoded, value: Encoded) -> Function:
    return Function(make_explicit_set([key]), lambda _: value, lambda: get_type(value))


def _merge_functions(first: Function, second: Function) -> Function:
    return Function(
        sets.unite_sets(first.domain, second.domain),
        lambda key: select_value(
            first.domain.contains(key), lambda: first.apply(key), lambda: second.apply(key)
        ),
        lambda: join_types(function.variant.value for function in (first, second)),
    )


def _replace_entry(mapping: Record | List | Function, key: Encoded, value: Encoded) -> Item:
    function = convert_to_function(mapping)

    def apply_function(other_key: Encoded) -> Encoded:
        return select_value(encode_equality(other_key, key), lambda: value, lambda: function.apply(other_key))

    def get_value_type() -> Type:
        return join_types([function.variant.value, get_type(value)])

    match mapping:
        case Record(keys):
            return Record(keys, tuple(apply_function(wrap_key(name)) for name in keys))
        case List(length):
            return List(length, lambda index: apply_function(wrap_integer(index)), get_value_type)
    return Function(function.domain, apply_function, get_value_type)


def _concatenate_lists(left: List, right: List) -> List:
    return List(
        make_sum(left.length, right.length),
        lambda index: select_value(
            make_le(index, left.length),
            lambda: left.get_item(index),
            lambda: right.get_item(make_difference(index, left.length)),
        ),
        lambda: join_types([left.variant.item, right.variant.item]),
    )


def _append_item(items: List, item: Encoded) -> List:
    return _concatenate_lists(items, List(ONE, lambda index: item, lambda: get_type(item)))


def _slice_list(items: List, offset: Formula, length: Formula) -> List:
    return List(length, lambda index: items.get_item(make_sum(index, offset)), lambda: items.variant.item)
