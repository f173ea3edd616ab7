"""Unbounded integers, for an SMT solver. A comparison of two is an *atom*: an input of the graph."""

import operator
from collections.abc import Callable
from typing import Literal, NamedTuple

from smtmc.circuits.aig.graph import TRUE_LITERAL
from smtmc.circuits.symbolic.builder import Builder
from smtmc.circuits.symbolic.values import SATURATED_CASE_COUNT, BitVector, Cases, Symbolic, SymbolicValue
from smtmc.model.errors import UnsupportedError

type Operator = Literal["variable", "if", "add", "sub", "mul", "div", "mod"]
INTEGER_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    # Division by zero is marked undefined, so its result is arbitrary.
    "div": lambda left, right: left // (right or 1),
    "mod": lambda left, right: left % (right or 1),
    "lt": operator.lt,
    "eq": operator.eq,
}


class UnboundedIntegerError(UnsupportedError):
    """The model chooses among all integers, which no bit vector can represent."""


class UnboundedInteger(Symbolic):
    """An integer term. An "if" selects `operands[0]` where `condition` holds, else `operands[1]`."""

    case_count, is_unbounded = SATURATED_CASE_COUNT, True

    def __init__(
        self,
        operator: Operator = "variable",
        operands: tuple[IntegerTerm, ...] = (),
        condition: int = TRUE_LITERAL,
    ) -> None:
        self.operator, self.operands, self.condition = operator, operands, condition


type IntegerTerm = UnboundedInteger | int


class IntegerComparison(NamedTuple):
    relation: Literal["lt", "eq"]
    left: IntegerTerm
    right: IntegerTerm


def convert_to_integer_term(value: SymbolicValue) -> IntegerTerm:
    """Convert the integer `value` from any representation."""
    if type(value) is not Cases and type(value) is not BitVector:
        return value  # type: ignore[no-any-return]
    if "integer_term" not in value.conversions:
        if type(value) is Cases:
            term = select_integer([(guard, case) for case, guard in value.guards.items()])
        else:
            assert type(value) is BitVector
            term = select_integer([(value.bits[-1], -1 << len(value.bits) - 1), (TRUE_LITERAL, 0)])
            for index, bit in enumerate(value.bits[:-1]):
                term = UnboundedInteger("add", (term, select_integer([(bit, 1 << index), (TRUE_LITERAL, 0)])))
        value.conversions["integer_term"] = term
    return value.conversions["integer_term"]  # type: ignore[no-any-return]


def select_integer(alternatives: list[tuple[int, SymbolicValue]]) -> IntegerTerm:
    """Return the first of `alternatives` whose guard holds, or else the last."""
    term = convert_to_integer_term(alternatives[-1][1])
    for guard, value in reversed(alternatives[:-1]):
        term = UnboundedInteger("if", (convert_to_integer_term(value), term), guard)
    return term


def compare_integers(
    builder: Builder, relation: Literal["lt", "eq"], left: SymbolicValue, right: SymbolicValue
) -> int:
    atom = IntegerComparison(relation, convert_to_integer_term(left), convert_to_integer_term(right))
    if atom not in builder.atoms:
        builder.atoms[atom] = builder.graph.add_field(2)
    return builder.atoms[atom][1]
