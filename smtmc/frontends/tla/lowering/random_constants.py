"""Marks the expressions that TLC evaluates once in a run, so that their random choices are made once."""

from collections.abc import Hashable
from pathlib import Path

from smtmc.frontends.tla.lowering.lazy_functions import LazyFunctions
from smtmc.model.errors import SourceLocation
from smtmc.model.membership import is_huge
from smtmc.model.operators import RANDOM_OPERATORS
from smtmc.model.terms import Call, Definition, DrawKey, Op, Symbol, Term, Var, walk_terms


class RandomConstants:
    def __init__(self, functions: LazyFunctions) -> None:
        self._functions = functions
        # Until a random operator has been lowered, no term needs to be searched for one.
        self.has_random_operator = False

    def mark_definition(self, definition: Definition, key: DrawKey) -> None:
        """Mark `definition` to be evaluated once for `key` if it is random and has constant level."""
        match definition.body:
            # In `Name == TLCEval(e)`, the value is reported under Name.
            case Call(Definition("", (), inner, draw_key=DrawKey())):
                definition.body = inner
        body = definition.body
        if not (self.has_random_operator and _is_random_constant(body)):
            definition.draw_key = key
        elif isinstance(body, Op) and is_huge(body) and not definition.params:
            # Membership in a set such as SUBSET S is tested symbolically, so mark the operands instead.
            operands = [Definition("", (), operand) for operand in body.args]
            for index, operand in enumerate(operands, 1):
                self.mark_definition(operand, DrawKey(f"{key.name}!{index}", key.scope))
            args = [
                Call(operand, ()) if _is_random_constant(operand.body) else operand.body
                for operand in operands
            ]
            definition.body = Op(body.name, tuple(args), location=body.location)
        elif not self._functions.is_symbolic_only(body):
            # A recursive definition is never inlined, so its random choices are never duplicated.
            definition.draw_key, definition.is_recursive = key, True

    def build_cached_call(
        self, name: str, body: Term, keys: tuple[Term, ...], scope: Hashable, location: SourceLocation | None
    ) -> Term:
        """Return a call of the operator `name` that evaluates `body` once for each value of `keys`."""
        definition = Definition("", tuple(Symbol("key") for _ in keys), body)
        location_suffix = (
            f" at {Path(location.file).name}:{location.line}:{location.column}" if location else ""
        )
        self.mark_definition(definition, DrawKey(name + location_suffix, scope))
        return Call(definition, keys, location=location)


def _is_random_constant(term: Term) -> bool:
    """Return whether `term` has a random operator and no variable.

    `term.dependencies` cannot be used, because a recursive definition may have no body yet.
    """
    subterms = list(walk_terms(term))
    return not any(isinstance(subterm, Var) for subterm in subterms) and any(
        isinstance(subterm, Op) and subterm.name in RANDOM_OPERATORS for subterm in subterms
    )
