"""Groups a flat sequence of operators and operands by SANY's precedence rules."""

from collections.abc import Iterable
from typing import NamedTuple

from smtmc.frontends.tla.parsing.symbols import OperatorSymbol
from smtmc.frontends.tla.parsing.syntax import Expression, Use
from smtmc.model.errors import ParseError, SourceLocation

# A chain of one of these is one application: `A \X B \X C` is a set of triples.
_VARIADIC = frozenset({"/\\", "\\/", "\\X"})


class OperatorToken(NamedTuple):
    location: SourceLocation | None
    symbol: OperatorSymbol
    fixity: str  # "prefix", "infix" or "postfix"


def associate_operators(tokens: Iterable[OperatorToken | Expression]) -> Expression:
    operands: list[Expression] = []
    operator_stack: list[tuple[OperatorToken, int]] = []  # Each operator, with its operand count.

    def reduce_operator() -> None:
        operator, operand_count = operator_stack.pop()
        args = tuple(operands[-operand_count:])
        location = operator.location if operator.fixity == "prefix" else args[0].location
        operands[-operand_count:] = [Use(location, operator.symbol.spelling, args)]

    for token in tokens:
        if not isinstance(token, OperatorToken):
            operands.append(token)
            continue
        operand_count = 2 if token.fixity == "infix" else 1
        while operator_stack and token.fixity != "prefix" and _has_precedence(operator_stack[-1][0], token):
            if operator_stack[-1][0].symbol == token.symbol and token.symbol.spelling in _VARIADIC:
                operand_count = operator_stack.pop()[1] + 1
                break
            reduce_operator()
        operator_stack.append((token, operand_count))
        if token.fixity == "postfix":
            reduce_operator()
    while operator_stack:
        reduce_operator()
    return operands[0]


def _has_precedence(left: OperatorToken, right: OperatorToken) -> bool:
    """Return whether `left` is applied before `right`. Raise `ParseError` if their precedences conflict."""
    left_symbol, right_symbol = left.symbol, right.symbol
    if left_symbol.low > right_symbol.high or (left_symbol == right_symbol and left_symbol.is_associative):
        return True
    if left_symbol.high < right_symbol.low:
        return False
    raise ParseError(
        f"{left_symbol.spelling} and {right_symbol.spelling} have no precedence over each other; "
        "add parentheses",
        right.location,
    )
