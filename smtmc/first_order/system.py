"""A Model as first-order formulas, over a state whose types are inferred."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

from smtmc.first_order import logic
from smtmc.first_order.encoding.actions import ActionEncoding, Branch
from smtmc.first_order.encoding.expressions import ExpressionEncoder
from smtmc.first_order.encoding.values import Encoded, get_type
from smtmc.first_order.logic import Formula
from smtmc.first_order.tuning import TUNING
from smtmc.first_order.types import EMPTY_TYPE, SetType, Type, assume_finite, compute_depth, join_types
from smtmc.model.actions import INIT
from smtmc.model.conjuncts import split_conjuncts
from smtmc.model.errors import UnsupportedError
from smtmc.model.membership import match_membership
from smtmc.model.model import Model
from smtmc.model.parameters import Parameters
from smtmc.model.terms import Term, Var, Variable, unwrap_definitions

type EncodedState = tuple[Encoded, ...]


class FirstOrderSystem:
    """`state` is an arbitrary state of `variable_types`.

    Those types are a fixed point: each branch of Init, and of Next from `state`, assigns values of them. So
    they are an inductive invariant. They also cover S for each `x \\in S` in `type_conjuncts`.
    """

    def __init__(self, model: Model, parameters: Parameters, type_conjuncts: Sequence[Term] = ()) -> None:
        self.model = model
        self.encoder = encoder = ExpressionEncoder(model, parameters)
        self.encode_formula = cache(self._encode_formula)
        self._declared_variables: set[Variable] = set()
        count = len(model.variables)
        self.init = ActionEncoding(encoder, model.init, INIT, encoder.create_frame(), count)
        self.variable_types = self._join_assigned_types([EMPTY_TYPE] * count, self.init)
        while True:
            self.state: EncodedState = tuple(
                encoder.signature.build_value(union, (variable.name, variable.index))
                for variable, union in zip(model.variables, self.variable_types, strict=True)
            )
            self.next = ActionEncoding(encoder, model.next, "Next", encoder.create_frame(self.state), count)
            new_types = self._join_assigned_types(self.variable_types, self.next)
            for variable, union in self._list_declared_types(type_conjuncts):
                new_types[variable.index] = join_types([new_types[variable.index], union])
                self._declared_variables.add(variable)
            if new_types == self.variable_types:
                break
            self.variable_types = new_types
        # An assumption without a translation is left out, which is sound.
        self.omitted_assumptions: dict[str, UnsupportedError] = {}
        self.assumptions = list(encoder.constants.scope_conditions)
        for check in model.get_checks("assumption"):
            for conjunct in split_conjuncts(check.name, check.term):
                try:
                    value, failure = encoder.encode_predicate(conjunct.term, encoder.create_frame())
                    # `failure` can hold where evaluation succeeds, so it must not exclude any constants.
                    self.assumptions += _split_formula(logic.make_or(value, failure))
                except UnsupportedError as error:
                    self.omitted_assumptions[check.name] = error

    def _join_assigned_types(self, types: list[Type], action: ActionEncoding) -> list[Type]:
        types = [
            join_types([union, *(get_type(branch.assignments[index]) for branch in action.branches)])
            for index, union in enumerate(types)
        ]
        for variable, union in zip(self.model.variables, types, strict=True):
            if compute_depth(union) > TUNING.max_type_depth:
                message = f"the values of {variable.name} are nested more than {TUNING.max_type_depth} deep"
                raise UnsupportedError(message, self.model.next.location)
        return types

    def _list_declared_types(self, conjuncts: Sequence[Term]) -> Iterator[tuple[Variable, Type]]:
        for value, elements in filter(None, map(match_membership, conjuncts)):
            if isinstance(variable := unwrap_definitions(value), Var):
                with suppress(UnsupportedError):
                    encoded, _ = self.encoder.encode_isolated(elements, self.encoder.create_frame(self.state))
                    for variant in get_type(encoded):
                        if (
                            isinstance(variant, SetType)
                            and compute_depth(variant.element) <= TUNING.max_type_depth
                        ):
                            yield variable.variable, assume_finite(variant.element)

    @property
    def uses_finiteness(self) -> bool:
        """Whether a formula so far holds only if the constant sets of integers are finite."""
        return self.encoder.operators.uses_finiteness

    def list_undeclared_names(self) -> list[str]:
        """Return the variables whose types are only inferred, and cover no type conjunct."""
        return [
            variable.name for variable in self.model.variables if variable not in self._declared_variables
        ]

    def get_successor(self, branch: Branch) -> EncodedState:
        return tuple(branch.assignments[index] for index in range(len(self.model.variables)))

    def _encode_formula(self, term: Term, state: EncodedState, successor: EncodedState = ()) -> list[Formula]:
        """Return formulas that all hold exactly if the predicate `term` is defined and true."""
        value, failure = self.encoder.encode_predicate(term, self.encoder.create_frame(state, successor))
        return _split_formula(logic.make_and(value, logic.make_not(failure)))


def _split_formula(formula: Formula) -> list[Formula]:
    return list(dict.fromkeys(map(logic.normalize_variables, logic.list_conjuncts(formula))))
