"""Builds a symbolic state that covers all models of a formula, from the formula's type conjuncts."""

from smtmc.circuits.aig.graph import TRUE_LITERAL
from smtmc.circuits.symbolic.builder import Builder
from smtmc.circuits.symbolic.values import SymbolicValue
from smtmc.encoder.choices import ChoiceEncoder
from smtmc.encoder.expressions import ExpressionEncoder
from smtmc.encoder.tabulation import Tabulation
from smtmc.model.errors import LimitError, UnsupportedError
from smtmc.model.membership import match_membership
from smtmc.model.model import Model
from smtmc.model.terms import Named, Term, Var


class UnboundedTypeError(LimitError):
    """The type of a variable has too many values for a circuit."""


def build_symbolic_state(
    model: Model, builder: Builder, tabulation: Tabulation, terms: list[Term]
) -> tuple[list[SymbolicValue], int]:
    """Return the value of each variable, and the condition that all values have their types in `terms`.

    Undefined conditions are marked in `builder`.
    """
    values: list[SymbolicValue] = [None] * len(model.variables)
    choice_encoder = ChoiceEncoder(
        ExpressionEncoder(builder, tabulation, values, in_order=True), with_unbounded_integers=True
    )
    memberships = [membership for membership in map(match_membership, terms) if membership]
    type_condition, typed_mask, failure_reasons = TRUE_LITERAL, 0, {}
    for _ in model.variables:
        for value, elements in memberships:
            while isinstance(value, Named):
                value = value.body
            if (
                not isinstance(value, Var)
                or typed_mask >> value.variable.index & 1
                or elements.dependencies.reads & ~typed_mask
            ):
                continue
            try:
                choice, undefined_condition = builder.run_isolated(
                    (type_condition,), choice_encoder.choose_element, elements, {}
                )
            except UnsupportedError as error:
                failure_reasons[value.variable] = error.message
                continue
            if choice is None:
                failure_reasons[value.variable] = "it is too large, or it is built from an infinite set"
                continue
            builder.mark_undefined(builder.graph.make_and(type_condition, undefined_condition))
            values[value.variable.index], typed_mask = choice.value, typed_mask | 1 << value.variable.index
            type_condition = builder.graph.make_and(type_condition, choice.guard)
    for variable in model.variables:
        if not typed_mask >> variable.index & 1:
            if variable not in failure_reasons:
                raise LimitError(f"no conjunct `{variable.name} \\in S` gives the variable's type; add one")
            raise UnboundedTypeError(
                f"the type of {variable.name} cannot be represented exactly: {failure_reasons[variable]}"
            )
    return values, type_condition
