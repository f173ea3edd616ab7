"""The built-in operators, as builders of core-language terms."""

from collections.abc import Callable
from functools import reduce

from smtmc.frontends.tla.parsing.syntax import Primitive
from smtmc.model import membership
from smtmc.model.errors import SourceLocation, UnsupportedError
from smtmc.model.operators import UNPRINTED_RESULT, require_string
from smtmc.model.terms import (
    And,
    Assign,
    Bind,
    Const,
    Fold,
    Foreign,
    If,
    Named,
    Op,
    Or,
    Pick,
    Symbol,
    Term,
    Var,
    make_op,
)
from smtmc.model.values import FALSE, INT, NAT, TRUE, Value, get_kind, intern_model_value

type TermBuilder = Callable[..., Term]
type PrimitiveTable = dict[str, Primitive]
type OptionalLocation = SourceLocation | None


def build_failure(location: OptionalLocation, message: str) -> Term:
    return make_op("fail", Const(message), location=location)


def require_tuple_length(
    items: Term, size: int, body: Term, location: OptionalLocation, default: Term | None = None
) -> Term:
    """Return `body` guarded by `Len(items) = size`; for another length, `default` or a failure."""
    has_length = make_op("eq", make_op("length", items, location=location), Const(size), location=location)
    return If(
        has_length,
        body,
        default or build_failure(location, f"an element of this set is not a tuple of {size} components"),
        location=location,
    )


def require_comparable(constructor: Term) -> Term:
    """Make the set `constructor` fail on elements of different types, which TLC cannot sort."""
    match constructor:
        case Op("set", elements) if len(elements) < 2 or (
            all(isinstance(element, Const) for element in elements)
            and len(
                {
                    (type(element.value), get_kind(element.value))
                    for element in elements
                    if isinstance(element, Const)
                }
            )
            == 1
        ):
            pass
        case Op() | Bind():
            constructor.checks_kinds = True
    return constructor


def get_primed_variable(term: Term) -> Var | None:
    while isinstance(term, Named):
        term = term.body
    return term if isinstance(term, Var) and term.primed else None


def build_equality(location: OptionalLocation, left: Term, right: Term) -> Term:
    target = get_primed_variable(left)
    return (
        Assign(target, right, location=location) if target else make_op("eq", left, right, location=location)
    )


def _build_pick_or_test(location: OptionalLocation, left: Term, domain: Term, test: Term) -> Term:
    target = get_primed_variable(left)
    return Pick(target, domain, test, location=location) if target else test


def _build_membership(location: OptionalLocation, left: Term, right: Term) -> Term:
    return _build_pick_or_test(location, left, right, membership.build_membership(left, right, location))


def _build_subset(location: OptionalLocation, left: Term, right: Term) -> Term:
    return _build_pick_or_test(
        location,
        left,
        make_op("powerset", right, location=location),
        membership.build_subset(left, right, location),
    )


def _build_union(location: OptionalLocation, left: Term, right: Term) -> Term:
    """Put an enumerable operand first: TLC tests it first, so it guards an operand of another type."""
    if membership.is_huge(left) and not membership.is_huge(right):
        left, right = right, left
    return make_op("union", left, right, location=location)


def _build_case(location: OptionalLocation, *arms: If) -> Term:
    def prepend_arm(otherwise: Term, arm: If) -> Term:
        if isinstance(arm.test, Const) and arm.test.value is TRUE:
            return arm.then
        return If(arm.test, arm.then, otherwise, location=arm.location)

    return reduce(prepend_arm, reversed(arms), build_failure(location, "no arm of this CASE is true"))


def _build_negation(location: OptionalLocation, number: Term) -> Term:
    if isinstance(number, Const) and type(number.value) is int:
        return Const(-number.value)
    return make_op("sub", Const(0), number, location=location)


def _build_model_value(location: OptionalLocation, name: Term) -> Term:
    """Build `TLCModelValue`. It is no core operator: SYMMETRY analysis assumes none creates model values."""

    def convert_name(text: Value) -> Value:
        return intern_model_value(require_string(text))

    if isinstance(name, Const) and type(name.value) is str:
        return Const(intern_model_value(name.value))
    return Foreign(convert_name, (name,), location=location)


def _build_select_seq(location: OptionalLocation, items: Term, test: Callable[[Term], Term]) -> Term:
    item = Symbol("item")
    return Bind("select", item, items, test(item), location=location)


def _build_fold(
    location: OptionalLocation, combine: Callable[[Term, Term], Term], initial_value: Term, items: Term
) -> Term:
    accumulator, item = Symbol("total"), Symbol("item")
    return Fold(accumulator, item, initial_value, items, combine(accumulator, item), location=location)


def _build_print_t(location: SourceLocation | None, value: Term) -> Term:
    result = Const(UNPRINTED_RESULT)
    return make_op("eq", make_op("print", value, result, location=location), result, location=location)


def _build_untyped_generator(location: OptionalLocation, size: Term) -> Term:
    message = "the type of this Gen is unknown; assign it to a name that has a @type annotation"
    raise UnsupportedError(message, location)


def _build_any(location: OptionalLocation) -> Term:
    message = Const("Any is supported only in membership tests")
    return membership.UniversalSet("refuse", (message,), location=location)


def _build_assert(location: OptionalLocation, test: Term, message: Term) -> Term:
    return If(test, Const(TRUE), make_op("assertion_failed", message, location=location), location=location)


def _make_op_builder(name: str) -> TermBuilder:
    return lambda location, *args: Op(name, args, location=location)


def _make_constant_builder(value: Value) -> TermBuilder:
    return lambda location: Const(value)


def _make_junction_builder(junction: type[And | Or]) -> TermBuilder:
    return lambda location, *args: args[0] if len(args) == 1 else junction(args, location=location)


def _make_primitive_table(
    *rows: tuple[str, int | tuple[int, ...] | None, str | TermBuilder | None],
) -> PrimitiveTable:
    """Build primitives from `rows`: name, arities or parameter count, and builder or core operator."""
    return {
        name: Primitive(
            name,
            (0,) * params if isinstance(params, int) else params,
            _make_op_builder(build) if isinstance(build, str) else build,
        )
        for name, params, build in rows
    }


_MODAL_ARITIES = {"'": 1, "UNCHANGED": 1, "ENABLED": 1, "[]": 1, "<>": 1, "~>": 2, "-+->": 2, "\\cdot": 2}
_MODAL_ARITIES |= {"WF_": 2, "SF_": 2, "$stutter": 2, "$change": 2}

LANGUAGE_PRIMITIVES = {
    name: Primitive(name, (0,) * arity, is_modal=True) for name, arity in _MODAL_ARITIES.items()
} | _make_primitive_table(
    ("$apply", 2, "apply"),
    ("DOMAIN", 1, "domain"),
    *[(name, None, _make_junction_builder(And)) for name in ("/\\", "$and")],
    *[(name, None, _make_junction_builder(Or)) for name in ("\\/", "$or")],
    ("~", 1, "not"),
    ("<=>", 2, "iff"),
    ("=>", 2, lambda location, left, right: If(left, right, Const(TRUE), location=location)),
    ("=", 2, build_equality),
    (
        "#",
        2,
        lambda location, left, right: make_op(
            "not", make_op("eq", left, right, location=location), location=location
        ),
    ),
    ("\\in", 2, _build_membership),
    (
        "\\notin",
        2,
        lambda location, left, right: make_op(
            "not", membership.build_membership(left, right, location), location=location
        ),
    ),
    ("\\subseteq", 2, _build_subset),
    ("\\cup", 2, _build_union),
    ("\\cap", 2, lambda location, left, right: membership.build_intersection(left, right, location)),
    ("\\", 2, lambda location, left, right: membership.build_difference(left, right, location)),
    ("\\X", None, "product"),
    ("SUBSET", 1, "powerset"),
    ("UNION", 1, "flatten"),
    ("$set", None, "set"),
    ("$tuple", None, "tuple"),
    ("$record", None, "record"),
    ("$records", None, "records"),
    ("$functions", 2, "functions"),
    ("$if", 3, lambda location, *args: If(*args, location=location)),
    ("$arm", 2, lambda location, test, then: If(test, then, Const(FALSE), location=location)),
    ("$case", None, _build_case),
)

# A library module consists of these primitives and the definitions in library/NAME.tla.
MODULE_PRIMITIVES: dict[str, PrimitiveTable] = {
    "Naturals": _make_primitive_table(
        ("Nat", 0, _make_constant_builder(NAT)),
        ("+", 2, "add"),
        ("-", 2, "sub"),
        ("*", 2, "mul"),
        ("^", 2, "pow"),
        ("<", 2, "lt"),
        (">", 2, lambda location, left, right: make_op("lt", right, left, location=location)),
        ("<=", 2, "le"),
        (">=", 2, lambda location, left, right: make_op("le", right, left, location=location)),
        ("%", 2, "mod"),
        ("\\div", 2, "div"),
        ("..", 2, "interval"),
    ),
    "Integers": _make_primitive_table(("Int", 0, _make_constant_builder(INT)), ("-.", 1, _build_negation)),
    "Sequences": _make_primitive_table(
        ("Seq", 1, "sequences"),
        ("Len", 1, "length"),
        ("\\o", 2, "concatenate"),
        ("Append", 2, "append"),
        ("Head", 1, lambda location, items: make_op("apply", items, Const(1), location=location)),
        ("Tail", 1, "tail"),
        ("SubSeq", 3, "subsequence"),
        ("SelectSeq", (0, 1), _build_select_seq),
    ),
    "FiniteSets": _make_primitive_table(
        ("IsFiniteSet", 1, lambda location, elements: membership.build_finiteness_test(elements, location)),
        ("Cardinality", 1, lambda location, elements: membership.build_cardinality(elements, location)),
    ),
    "TLC": _make_primitive_table(
        ("Print", 2, "print"),
        ("PrintT", 1, _build_print_t),
        ("Assert", 2, _build_assert),
        ("Any", 0, _build_any),
        ("JavaTime", 0, "clock"),
        ("TLCGet", 1, "tlc_get"),
        ("TLCSet", 2, "tlc_set"),
        (":>", 2, "single"),
        ("@@", 2, "merge"),
        ("Permutations", 1, "permutations"),
        ("RandomElement", 1, "random_element"),
        ("ToString", 1, "to_string"),
        ("TLCEval", 1, lambda location, value: value),
    ),
    # `Generators` replaces each use whose type is known.
    "Apalache": _make_primitive_table(("Gen", 1, _build_untyped_generator)),
    "Randomization": _make_primitive_table(("RandomSubset", 2, "random_subset")),
    "Bitwise": _make_primitive_table(("&", 2, "bit_and"), ("|", 2, "bit_or"), ("^^", 2, "bit_xor")),
    "TLCExt": _make_primitive_table(
        ("TLCGetOrDefault", 2, "tlc_get"),
        ("TLCCache", 2, lambda location, value, key: value),
        ("TLCModelValue", 1, _build_model_value),
        ("TLCFP", 1, "fingerprint"),
    ),
    # These depend on the run, so `InputOperators` builds them.
    "IOUtils": _make_primitive_table(("IOEnv", 0, None), ("atoi", 1, None)),
    "Json": _make_primitive_table(
        *[(name, 1, None) for name in ("ToJson", "ToJsonArray", "ToJsonObject")],
        *[(name, 1, None) for name in ("JsonDeserialize", "ndJsonDeserialize")],
    ),
    "CSV": _make_primitive_table(("CSVRead", 3, None), ("CSVRecords", 1, None)),
}

# The module Core, which only library modules can import.
CORE_PRIMITIVES = _make_primitive_table(
    ("Fold", (2, 0, 0), _build_fold), ("Sorted", 1, "sorted"), ("Fail", 1, "fail"), ("Kind", 1, "kind")
)


def find_defining_module(name: str) -> str | None:
    """Return the name of the library module that defines the primitive `name`."""
    return next((module for module, table in MODULE_PRIMITIVES.items() if name in table), None)
