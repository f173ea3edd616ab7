"""The predicate of `--cinit`, which gives values to the constants that the configuration does not set.

A constant that it equates with one value stays a constant. Any other is *symbolic*: a state variable that
the initial predicate assigns and that no step changes, so that one run of any engine covers all its values.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from smtmc.frontends.tla.lowering.expressions import Lowering
from smtmc.frontends.tla.parsing.syntax import Declaration, Use
from smtmc.frontends.tla.resolution.scopes import LoweringMode, StateContext
from smtmc.model.conjuncts import split_conjuncts
from smtmc.model.errors import ConfigError, UnsupportedError
from smtmc.model.model import Model
from smtmc.model.terms import And, Assign, Call, Const, Definition, Term, Var, make_op

# For each constant that the initializer sets: its value, or None if it is symbolic.
type ConstantValues = Mapping[Declaration, Term | None]


class ConstantInitializer:
    """`lowering` binds `constants` as `predicate` says. `create_lowering` makes one for given values."""

    def __init__(
        self,
        predicate: Use,
        constants: list[Declaration],
        create_lowering: Callable[[ConstantValues], Lowering],
    ) -> None:
        self._predicate = predicate
        values: dict[Declaration, Term | None] = dict.fromkeys(constants)
        # An equation may use a constant that an earlier round has fixed.
        while True:
            self.lowering = create_lowering(values)
            if not (fixed_values := self._find_fixed_values()):
                break
            values |= fixed_values
        self._check_variables()

    def _lower_conjuncts(self, state: StateContext) -> list[Term]:
        """Lower the predicate in `state`, which a prime does not leave: Apalache accepts `N' = 3` too."""
        mode = LoweringMode(state, state, is_initial=state is self.lowering.initial_mode.current)
        return [
            conjunct.term
            for conjunct in split_conjuncts("", self.lowering.lower_expression(self._predicate, mode))
        ]

    def _find_fixed_values(self) -> dict[Declaration, Term]:
        constants = {variable: constant for constant, variable in self.lowering.symbolic_constants.items()}
        values: dict[Declaration, Term] = {}
        for conjunct in self._lower_conjuncts(self.lowering.initial_mode.current):
            match conjunct:
                case Assign(Var(variable), value) if (
                    variable in constants
                    and value.dependencies.is_stateless
                    and not value.dependencies.effects
                ):
                    constant = constants.pop(variable)
                    definition = Definition(constant.name, (), value)
                    values[constant] = value if isinstance(value, Const) else Call(definition, ())
        return values

    def _check_variables(self) -> None:
        lowering, name = self.lowering, self._predicate.name
        dependencies = And(tuple(self._lower_conjuncts(lowering.step_mode.current))).dependencies
        constants = {variable: constant for constant, variable in lowering.symbolic_constants.items()}
        for variable in lowering.variables:
            is_read = dependencies.reads >> variable.index & 1
            if variable in constants and not is_read:
                raise ConfigError(
                    f"the constant {variable.name} has no value; set it in {name} or in the configuration",
                    constants[variable].location,
                )
            if is_read and variable not in constants:
                raise ConfigError(
                    f"{name} initializes constants, so it cannot use the variable {variable.name}"
                )
        if dependencies.is_temporal:
            raise ConfigError(f"{name} initializes constants, so it cannot be a temporal formula")

    def apply_to_model(self, model: Model, assumptions: list[Term]) -> Model:
        """Return `model` for all values of its symbolic constants that satisfy `assumptions`."""
        lowering = self.lowering
        if model.init.dependencies.reads:
            raise UnsupportedError(
                "a symbolic constant is primed under ENABLED in the initial predicate; give it one value",
                model.init.location,
            )
        variables = list(lowering.symbolic_constants.values())
        reads = [Var(variable) for variable in variables]
        unchanged = [Assign(Var(read.variable, primed=True), read) for read in reads]
        initial_conjuncts = self._lower_conjuncts(lowering.initial_mode.current)
        # A guess or a random value would be another one in each state.
        state_conjuncts = [
            conjunct
            for conjunct in self._lower_conjuncts(lowering.step_mode.current)
            if conjunct.dependencies.reads and not conjunct.dependencies.effects
        ]
        return replace(
            model,
            init=_prepend_conjuncts([*initial_conjuncts, *assumptions], model.init),
            next=_prepend_conjuncts([*unchanged], model.next),
            view=model.view and (make_op("tuple", model.view, *reads) if reads else model.view),
            # An inductive invariant may take the predicate for granted.
            predicates={
                name: _prepend_conjuncts(state_conjuncts, term) for name, term in model.predicates.items()
            },
            symbolic_constants=tuple(variable.name for variable in variables),
        )


def _prepend_conjuncts(conjuncts: list[Term], term: Term) -> Term:
    return And((*conjuncts, term), location=term.location) if conjuncts else term
