"""Builds membership tests from the structure of the set, so that `[S -> Nat]` is never enumerated.

Front ends build `\\in`, `\\subseteq`, `\\cap` and `\\` here, so engines see only sets that are values.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial, reduce

from smtmc.model.errors import SourceLocation
from smtmc.model.terms import (
    And,
    Bind,
    Call,
    Const,
    Definition,
    If,
    Lookup,
    Named,
    Op,
    Or,
    Symbol,
    Term,
    make_let,
    make_op,
    unwrap_definitions,
)
from smtmc.model.values import TRUE, Infinite

# The cost classes of enumerating a set, in ascending order.
_SMALL, _INTERVAL, _HUGE, _INFINITE = range(4)


class UniversalSet(Op):
    """The set of all values. It has only a membership test; as a value, it is the operator "refuse"."""


def _classify_enumeration_cost(elements: Term) -> int:
    @cache
    def classify_term(term: Term) -> int:
        match term:
            case Const(Infinite()) | Op("sequences") | UniversalSet():
                return _INFINITE
            case Op("powerset" | "product" | "records" | "functions", args):
                return max(_HUGE, *map(classify_term, args))
            case Op("interval"):
                return _INTERVAL
            case Op("union" | "intersection" | "difference", args) | Op("flatten", (Op("set", args),)):
                return max(map(classify_term, args), default=_SMALL)
            case (
                Op("flatten", (Bind("map", _, _, body),))
                | Bind("filter", _, body, _)
                | Named(_, _, body)
                | Call(Definition(_, _, body, False))
            ):
                return classify_term(body)
            case If(_, then, otherwise):
                return max(classify_term(then), classify_term(otherwise))
            case Lookup(at_key=at_key) if classify_term(at_key) == _INFINITE:
                return _INFINITE
        return _SMALL

    return classify_term(elements)


def is_structured(elements: Term) -> bool:
    """Return whether enumerating `elements` may cost far more than a structural membership test."""
    return _classify_enumeration_cost(elements) > _SMALL


@dataclass(eq=False, repr=False)
class _MembershipTest(Definition):
    """A definition that tests whether its argument is in `elements`."""

    elements: Term = field(kw_only=True)


def match_membership(term: Term) -> tuple[Term, Term] | None:
    """Return the value and the set if `term` is a membership test, and None otherwise."""
    match term:
        case Op("in" | "contains", (value, elements)) | Call(_MembershipTest(elements=elements), (value,)):
            return value, elements
        case Op("subseteq", (value, elements)):
            return value, make_op("powerset", elements)
        case Bind("forall", symbol, value, Call(_MembershipTest(elements=elements), (item,))):
            return (
                (value, make_op("powerset", elements))
                if item is symbol and symbol not in elements.free_symbols
                else None
            )
        case Op("eq" | "same", (value, other)):
            return value, make_op("set", other)
    return None


def _allow_mixed_kinds(elements: Term) -> Term:
    """Drop the kind check of a set literal, because TLC tests membership in one without sorting it."""
    match unwrap_definitions(elements):
        case Op("set", args, checks_kinds=True) as literal:
            return make_op("set", *args, location=literal.location)
    return elements


def build_membership(value: Term, elements: Term, location: SourceLocation | None = None) -> Term:
    if not is_structured(elements):
        return make_op("in", value, _allow_mixed_kinds(elements), location=location)
    symbol = Symbol("element")
    return Call(
        _MembershipTest("", (symbol,), _build_structural_test(symbol, elements, location), elements=elements),
        (value,),
        location=location,
    )


def build_subset(left: Term, right: Term, location: SourceLocation | None = None) -> Term:
    if not is_structured(right):
        return make_op("subseteq", left, _allow_mixed_kinds(right), location=location)
    match unwrap_definitions(left), unwrap_definitions(right):
        case Op("powerset", (smaller,)), Op("powerset", (larger,)):
            return build_subset(smaller, larger, location)
    symbol = Symbol("element")
    return Bind("forall", symbol, left, build_membership(symbol, right, location), location=location)


def build_intersection(left: Term, right: Term, location: SourceLocation | None = None) -> Term:
    if not is_structured(left) and not is_structured(right):
        return make_op("intersection", left, right, location=location)
    if _classify_enumeration_cost(left) > _classify_enumeration_cost(right):
        left, right = right, left
    symbol = Symbol("element")
    return Bind("filter", symbol, left, build_membership(symbol, right, location), location=location)


def build_difference(left: Term, right: Term, location: SourceLocation | None = None) -> Term:
    if not is_structured(right):
        return make_op("difference", left, right, location=location)
    symbol = Symbol("element")
    return Bind(
        "filter",
        symbol,
        left,
        make_op("not", build_membership(symbol, right, location), location=location),
        location=location,
    )


def is_huge(elements: Term) -> bool:
    return _classify_enumeration_cost(elements) >= _HUGE


def is_infinite(elements: Term) -> bool:
    """Return whether `elements` is built from an infinite set, and so is unlikely to have a value."""
    return _classify_enumeration_cost(elements) == _INFINITE


def build_finiteness_test(elements: Term, location: SourceLocation | None = None) -> Term:
    match unwrap_definitions(elements) if is_structured(elements) else None:
        case Op("sequences", (items,)):
            return make_op("eq", items, Const(frozenset()), location=location)
        case Op("powerset" | "union", parts):
            return And(tuple(build_finiteness_test(part, location) for part in parts), location=location)
        case Op("interval" | "product" | "records" | "functions"):
            return make_op("le", Const(0), build_cardinality(elements, location), location=location)
    return make_op("is_finite", elements, location=location)


def build_cardinality(elements: Term, location: SourceLocation | None = None) -> Term:
    build_op = partial(make_op, location=location)

    def bind_size(value: Term, build_body: Callable[[Symbol], Term]) -> Term:
        symbol = Symbol("size")
        return make_let(symbol, value, build_body(symbol))

    zero, one = Const(0), Const(1)
    match unwrap_definitions(elements):
        case Op("product" | "records" | "functions") if is_infinite(elements):
            pass  # It is finite only if a factor is empty, and then it can be built.
        case Op("interval", (low, high)):
            return bind_size(
                build_op("sub", high, low),
                lambda difference: If(
                    build_op("lt", difference, zero),
                    zero,
                    build_op("add", difference, one),
                    location=location,
                ),
            )
        case Op("powerset", (base,)):
            return build_op("pow", Const(2), build_cardinality(base, location))
        case Op("product", factors) | Op("records", (_, *factors)):
            return reduce(
                partial(build_op, "mul"), [build_cardinality(factor, location) for factor in factors]
            )
        case Op("functions", (keys, values)):
            base = build_cardinality(values, location)
            return bind_size(
                build_cardinality(keys, location),
                lambda size: If(
                    build_op("eq", size, zero), one, build_op("pow", base, size), location=location
                ),
            )
    return build_op("cardinality", elements)


def _build_structural_test(value: Symbol, elements: Term, location: SourceLocation | None) -> Term:
    build_op = partial(make_op, location=location)

    def conjoin_terms(*parts: Term) -> Term:
        return And(parts, location=location)

    def build_range_test(values: Term) -> Term:
        key = Symbol("key")
        return Bind(
            "forall",
            key,
            build_op("domain", value),
            build_membership(build_op("apply", value, key), values, location),
        )

    def build_field_tests(keys: tuple[object, ...], factors: tuple[Term, ...]) -> Term:
        fields = [build_op("apply", value, Const(key)) for key in keys]
        tests = [
            build_membership(item, factor, location) for item, factor in zip(fields, factors, strict=True)
        ]
        return conjoin_terms(
            build_op("is_function", value),
            build_op("eq", build_op("domain", value), Const(frozenset(keys))),
            *tests,
        )

    @cache
    def build_test(elements: Term) -> Term:
        match elements if is_structured(elements) else None:
            case UniversalSet():
                return Const(TRUE)
            case Op("interval", (low, high)):
                return conjoin_terms(
                    build_op("is_integer", value), build_op("le", low, value), build_op("le", value, high)
                )
            case Op("powerset", (base,)):
                return conjoin_terms(build_op("is_set", value), build_subset(value, base, location))
            case Op("product", factors):
                return build_field_tests(tuple(range(1, len(factors) + 1)), factors)
            case Op("records", (Const(names), *factors)):
                return build_field_tests(names, tuple(factors))
            case Op("functions", (keys, values)):
                return conjoin_terms(
                    build_op("is_function", value),
                    build_op("eq", build_op("domain", value), keys),
                    build_range_test(values),
                )
            case Op("sequences", (values,)):
                return conjoin_terms(build_op("is_sequence", value), build_range_test(values))
            case Op("union", parts) | Op("flatten", (Op("set", parts),)):
                return Or(tuple(map(build_test, parts)), location=location)
            case Op("intersection", parts):
                return conjoin_terms(*map(build_test, parts))
            case Op("difference", (left, right)):
                return conjoin_terms(build_test(left), build_op("not", build_test(right)))
            case Op("flatten", (Bind("map", symbol, domain, body),)):
                return Bind("exists", symbol, domain, build_test(body), location=location)
            case Bind("filter", symbol, domain, body):
                return conjoin_terms(build_test(domain), make_let(symbol, value, body))
            case If(condition, then, otherwise):
                return If(condition, build_test(then), build_test(otherwise), location=location)
            case Lookup(at_key=body) | Named(_, _, body):
                return build_test(body)
            case Call(definition, args):
                return Call(
                    Definition("", definition.params, build_test(definition.body)), args, location=location
                )
        return build_op("in", value, _allow_mixed_kinds(elements))

    return build_test(elements)
