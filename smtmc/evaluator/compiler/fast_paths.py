"""Python expressions for the common cases of operators. All other cases fall back to the operator table."""

from collections.abc import Sequence
from typing import NamedTuple

from smtmc.evaluator.tuning import TUNING
from smtmc.model.operators import COMPARABLE_TYPES
from smtmc.model.values import Bool, Fn, ModelValue


class Operand(NamedTuple):
    """A name or a number in compiled code, and the exact type of its value if that is known."""

    code: str
    value_type: type | None = None

    def __str__(self) -> str:
        return self.code


class _Case(NamedTuple):
    """`code` applies if the arguments have `argument_types` (None for any) and `condition` holds."""

    argument_types: tuple[type | None, ...]
    code: str
    condition: str = ""


_INTEGERS, _SETS = (int, int), (frozenset, frozenset)
_CASES = {
    "lt": [_Case(_INTEGERS, "{0} < {1}")],
    "le": [_Case(_INTEGERS, "{0} <= {1}")],
    "add": [_Case(_INTEGERS, "{0} + {1}")],
    "sub": [_Case(_INTEGERS, "{0} - {1}")],
    "div": [_Case(_INTEGERS, "{0} // {1}", "{1} > 0")],
    "mod": [_Case(_INTEGERS, "{0} % {1}", "{1} > 0")],
    "in": [
        _Case((None, frozenset), "True", "{0} in {1}"),
        _Case((ModelValue, frozenset), "False", "not {0}.kind"),
        _Case((None, frozenset), "False", "(not {1} or get_element_type(id({1})) is type({0}))"),
    ],
    "subseteq": [_Case(_SETS, "True", "{0} <= {1}")],
    "union": [_Case(_SETS, "{0} | {1}")],
    "intersection": [_Case(_SETS, "{0} & {1}")],
    "difference": [_Case(_SETS, "{0} - {1}")],
    "cardinality": [_Case((frozenset,), "len({0})")],
    "list_interval": [_Case(_INTEGERS, "range({0}, {1} + 1)", f"{{1}} - {{0}} < {TUNING.max_range_size}")],
    "mul": [_Case(_INTEGERS, "{0} * {1}", "abs({0}) | abs({1}) < 1 << 60")],
    "sorted": [_Case((frozenset,), "sort_values({0})")],
    "is_integer": [_Case((int,), "True")],
    "is_set": [_Case((frozenset,), "True")],
    "is_function": [_Case((Fn,), "True"), _Case((tuple,), "True")],
    "is_sequence": [_Case((tuple,), "True")],
    "apply": [
        _Case((Fn, None), "{0}[{1}]", "{1} in {0}"),
        _Case((tuple, int), "{0}[{1} - 1]", "0 < {1} <= len({0})"),
    ],
    "domain": [_Case((Fn,), "frozenset({0})")],
    "length": [_Case((tuple,), "len({0})")],
    "append": [_Case((tuple, None), "{0} + ({1},)")],
    # The value at a key, or None outside the domain.
    "lookup": [_Case((Fn, None), "{0}.get({1})"), _Case((tuple, int), "{0}[{1} - 1]", "0 < {1} <= len({0})")],
    "truth": [_Case((Bool,), "{0} is TRUE")],
}
RESULT_TYPES: dict[str, type] = {
    **dict.fromkeys(("add", "sub", "mul", "div", "mod", "cardinality", "length"), int),
    **dict.fromkeys(
        ("set", "union", "intersection", "difference", "interval", "domain", "flatten"), frozenset
    ),
    **dict.fromkeys(("tuple", "append"), tuple),
    "list_interval": range,  # Not always a `range`, but its elements are integers.
}


def format_tuple(items: Sequence[object]) -> str:
    return "(" + "".join(f"{item}, " for item in items) + ")"


def format_operator(name: str, args: Sequence[Operand], fallback_code: str) -> str:
    """Return the code of the operator `name` on `args`. `fallback_code` is valid for all arguments."""
    if name == "tuple":
        return format_tuple(args)
    if name == "set":
        return f"frozenset({format_tuple(args)})"
    code = fallback_code
    for case in reversed(_select_equality_cases(*args) if name == "eq" else _CASES.get(name, [])):
        expected_types = [
            (arg, value_type) for arg, value_type in zip(args, case.argument_types, strict=True) if value_type
        ]
        if all(arg.value_type in (None, value_type) for arg, value_type in expected_types):
            tests = [
                f"type({arg}) is {value_type.__name__}"
                for arg, value_type in expected_types
                if not arg.value_type
            ]
            tests += [case.condition.format(*args)] if case.condition else []
            fast_code = case.code.format(*args)
            code = f"{fast_code} if {' and '.join(tests)} else {code}" if tests else fast_code
    return code


def _select_equality_cases(left: Operand, right: Operand) -> list[_Case]:
    value_type = left.value_type or right.value_type
    if value_type in COMPARABLE_TYPES:
        return [_Case((value_type, value_type), "{0} == {1}")]
    if right.value_type is ModelValue:
        return [_Case((None, ModelValue), "{0} is {1}", "not {1}.kind")]
    return [
        _Case((None, None), "True", "{0} == {1}"),
        _Case((None, None), "False", "type({0}) is type({1}) in COMPARABLE_TYPES"),
        _Case((ModelValue, None), "False", "not {0}.kind"),
        _Case((None, ModelValue), "False", "not {1}.kind"),
        _Case((tuple, tuple), "False", "len({0}) != len({1})"),
    ]
