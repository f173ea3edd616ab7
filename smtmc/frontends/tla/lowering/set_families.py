"""Quantifies over a finite set whose elements cannot be constructed, such as `{Seq(S), Seq(T)}`."""

from collections.abc import Callable
from typing import Literal

from smtmc.frontends.tla.lowering.lazy_functions import LazyFunctions
from smtmc.model.terms import (
    And,
    Bind,
    Call,
    Const,
    Definition,
    Op,
    Or,
    Symbol,
    Term,
    make_let,
    unwrap_definitions,
)

type Rewrite = Callable[[Term], Term]


def is_family(domain: Term, functions: LazyFunctions) -> bool:
    """Return whether `domain` has an element that can be used only symbolically."""
    match unwrap_definitions(domain):
        case Op("set", elements):
            return any(
                functions.is_symbolic_only(element) and not isinstance(element, Const) for element in elements
            )
        case Bind("map", _, _, body):
            return functions.is_symbolic_only(body)
        case Op("union", operands):
            return any(is_family(operand, functions) for operand in operands)
        case Call(Definition(_, _, body, False)):
            return is_family(body, functions)
    return False


def expand_quantifier(
    kind: Literal["forall", "exists"], domain: Term, build_body: Rewrite, enclose: Rewrite = lambda term: term
) -> Term:
    """Return the quantified formula, calling `build_body` on the term of each explicit element.

    `enclose` binds the parameters of the definitions that were expanded to reach `domain`.
    """
    junction = And if kind == "forall" else Or
    symbol = Symbol("element")
    match unwrap_definitions(domain):
        case Op("set", elements):
            return junction(
                tuple(build_body(enclose(element)) for element in elements), location=domain.location
            )
        case Op("union", operands):
            formulas = [expand_quantifier(kind, operand, build_body, enclose) for operand in operands]
            return junction(tuple(formulas), location=domain.location)
        case Bind("map", index, indices, image):
            body = build_body(enclose(make_let(index, symbol, image)))
            return Bind(kind, symbol, enclose(indices), body, location=domain.location)
        case Call(Definition(_, params, definition_body, False), args):
            return expand_quantifier(
                kind,
                definition_body,
                build_body,
                lambda term: enclose(Call(Definition("", params, term), args)),
            )
    return Bind(kind, symbol, enclose(domain), build_body(symbol), location=domain.location)
