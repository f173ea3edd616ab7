"""Builds a `Model` from a `Machine`."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

from smtmc.frontends.python.actor_tables import ActorTables
from smtmc.frontends.python.cpython_bridge import CPythonBridge
from smtmc.frontends.python.foreign_terms import Argument, ForeignTermBuilder, assumes_types, describe_refusal
from smtmc.frontends.python.modeling.actors.system import Actors
from smtmc.frontends.python.modeling.codec import Codec, get_field_names
from smtmc.frontends.python.modeling.domains import build_range_set
from smtmc.frontends.python.modeling.machine import (
    ActionDefinition,
    ActionParameter,
    Machine,
    Property,
    PropertyRole,
)
from smtmc.frontends.python.modeling.object_machine import ObjectMachine
from smtmc.frontends.python.modeling.sources import locate_function
from smtmc.frontends.python.modeling.symmetry import Symmetry
from smtmc.frontends.python.result_sampling import sample_results
from smtmc.frontends.python.translation.core.shape_domains import build_shape_domain
from smtmc.frontends.python.translation.core.shapes import Shape, UntranslatableError
from smtmc.frontends.python.translation.translator import Translator, translate_to_fixed_point
from smtmc.frontends.python.tuning import TUNING
from smtmc.model.errors import ConfigError, EvaluationError, SmtmcError
from smtmc.model.membership import build_membership
from smtmc.model.model import Check, Model
from smtmc.model.terms import (
    Action,
    And,
    Assign,
    Bind,
    Const,
    Fair,
    If,
    Named,
    Or,
    Symbol,
    Term,
    is_tabulated,
    make_op,
)
from smtmc.model.values import FALSE, TRUE, State, Value


class CheckSelection(NamedTuple):
    """The properties, named predicates and deadlock check that a request selects."""

    properties: list[Property]
    predicates: dict[str, Callable[..., Any]]
    deadlock: bool


class _ActionInstance(NamedTuple):
    """An action with its constant arguments bound. `can_change` holds where it can change the state."""

    action: Term
    can_change: Term


def assemble_model(
    name: str, machine: Machine[Any], selection: CheckSelection, refusal: SmtmcError | None = None
) -> tuple[Model, CPythonBridge]:
    """With `refusal`, nothing is translated, and a warning gives that reason."""
    bridge = CPythonBridge(Codec(), _get_state_class(machine))
    try:
        initial = list(dict.fromkeys(map(bridge.encode_state, machine.initial)))
    except EvaluationError as error:
        raise ConfigError(f"invalid initial state: {error.message}") from None

    def build_untranslated_model() -> Model:
        return _ModelBuilder(machine, ForeignTermBuilder(bridge, None)).build_model(name, initial, selection)

    if isinstance(machine, ObjectMachine):
        machine.verify_snapshots()
        return build_untranslated_model(), bridge
    predicates = [
        *selection.predicates.values(),
        *(
            function
            for definition in dict.fromkeys([*machine.properties, *selection.properties])
            for function in definition.functions
            if definition.role != "step"
        ),
    ]
    get_sampled_results = cache(partial(sample_results, machine, predicates))

    def build_translated_model(execution: Translator) -> Model:
        execution.sample_results = get_sampled_results
        execution.shapes.infer_element_shape(machine.initial)
        term_builder = ForeignTermBuilder(bridge, execution)
        model = _ModelBuilder(machine, term_builder).build_model(name, initial, selection)
        reasons = execution.opaque_functions
        if not term_builder.has_translated_action and (names := reasons.keys() & machine.rules):
            raise reasons[min(names)]
        shape = frozenset([bridge.state_class])
        if assumes_types(model.next):
            bridge.has_expected_types = lambda state: execution.shapes.has_shape(state, shape)
        is_verified = not is_tabulated(model.next) and execution.shapes.has_core_equality(shape)
        model = _add_actor_structure(model, machine, bridge, is_verified)
        suffix = "; CPython calls it once for each distinct value that it reads"
        return replace(model, warnings=tuple(describe_refusal(*entry) + suffix for entry in reasons.items()))

    try:
        if refusal:
            raise UntranslatableError(refusal.message, refusal.location)
        model = translate_to_fixed_point(bridge.codec, build_translated_model)
    except UntranslatableError as error:
        bridge.has_expected_types = None
        suffix = "; explicit-state search calls it under CPython, and solvers get a table of its results"
        model = replace(build_untranslated_model(), warnings=(describe_refusal("the model", error) + suffix,))
        model = _add_actor_structure(model, machine, bridge, is_verified=False)
    return model, bridge


def _add_actor_structure(
    model: Model, machine: Machine[Any], bridge: CPythonBridge, is_verified: bool
) -> Model:
    """`is_verified` is as for `ActorTables`."""
    if not isinstance(machine, Actors):
        return model
    return replace(
        model,
        events=lambda *states: machine.list_events(*map(bridge.decode_state, states)),
        message_system=ActorTables(machine, bridge, is_verified) if machine.only_exchanges_messages else None,
    )


def _get_state_class(machine: Machine[Any]) -> type:
    classes = list(dict.fromkeys(map(type, machine.initial)))
    if len(classes) != 1 or classes[0] is bytes or not get_field_names(classes[0]):
        class_names = ", ".join(cls.__name__ for cls in classes) or "none"
        raise ConfigError(
            f"a Machine needs initial states of one frozen dataclass with fields, but has {class_names}"
        )
    return classes[0]


class _ModelBuilder:
    def __init__(self, machine: Machine[Any], term_builder: ForeignTermBuilder) -> None:
        self._machine, self._term_builder, self._execution = machine, term_builder, term_builder.execution
        self._symmetry = Symmetry(term_builder.bridge.codec, machine.symmetry_groups)
        if self._execution:
            self._execution.symmetry = self._symmetry

    def build_model(self, name: str, initial: list[State], selection: CheckSelection) -> Model:
        actions, generators = self._machine.rules.values(), self._symmetry.generators
        # Fairness is for each constant argument, but a symmetry is verified only under a quantifier.
        fair_instances = {
            action: self._instantiate_action(action, (), True) for action in actions if action.fair
        }
        instances = [
            instance
            for action in actions
            for instance in (
                fair_instances[action]
                if action.fair and not generators
                else self._instantiate_action(action, (), False)
            )
        ]
        checks = list(map(self._build_check, selection.properties))
        if selection.deadlock:
            final_predicates = self._build_predicates("may_end")
            checks.append(
                Check("deadlock", "deadlock", Or(final_predicates) if final_predicates else Const(FALSE))
            )
        changes = make_op("not", self._build_unchanged(self._term_builder.next_variables))
        return Model(
            name,
            self._term_builder.variables,
            self._build_init(initial),
            Or(tuple(instance.action for instance in instances)),
            checks=tuple(checks),
            fairness=tuple(
                Fair(action.fair == "strong", instance.can_change, And((instance.action, changes)))
                for action in fair_instances
                for instance in fair_instances[action]
            ),
            constraints=self._build_predicates("constraint"),
            symmetry=Const(generators) if generators else None,
            predicates={
                name: self._build_typed_predicate(name, function)
                for name, function in selection.predicates.items()
            },
            order=self._term_builder.bridge.codec.create_ranked_order(),
        )

    def _build_predicates(self, role: PropertyRole) -> tuple[Term, ...]:
        return tuple(
            self._term_builder.build_predicate(definition.functions[0])
            for definition in self._machine.properties
            if definition.role == role
        )

    def _build_assignments(self, values: Sequence[Term]) -> tuple[Term, ...]:
        return tuple(map(Assign, self._term_builder.next_variables, values, strict=False))

    def _build_unchanged(self, values: Sequence[Term]) -> Term:
        return And(
            tuple(
                make_op("same", new, old)
                for new, old in zip(values, self._term_builder.current_variables, strict=True)
            )
        )

    def _build_init(self, initial: list[State]) -> Term:
        if len(initial) == 1:
            return And(self._build_assignments(list(map(Const, initial[0]))))
        symbol = Symbol("initial")
        values = [
            make_op("apply", symbol, Const(variable.index + 1)) for variable in self._term_builder.variables
        ]
        return Bind("exists", symbol, Const(frozenset(initial)), And(self._build_assignments(values)))

    def _instantiate_action(
        self, action: ActionDefinition, bound_arguments: tuple[Argument, ...], always_specializes: bool
    ) -> list[_ActionInstance]:
        """Bind the parameters of `action` after `bound_arguments`, by specialization or by a quantifier."""
        if len(bound_arguments) == len(action.parameters):
            guard, values = self._term_builder.build_step(action.function, bound_arguments)
            args = tuple(argument.term for argument in bound_arguments)
            body = And((guard, *self._build_assignments(values)))
            can_change = And((guard, make_op("not", self._build_unchanged(values))))
            return [_ActionInstance(Action(action.name, args, body, location=guard.location), can_change)]
        *_, parameter = bound_parameters = action.parameters[: len(bound_arguments) + 1]
        limit = TUNING.max_specialized_instances
        instance_count = math.prod(
            len(other.domain[: limit + 1]) for other in bound_parameters if not other.is_dynamic
        )
        if not parameter.is_dynamic and (
            always_specializes
            or (instance_count <= limit and not self._symmetry.permutes_items(parameter.domain))
        ):
            arguments = [
                Argument(Const(self._encode_argument(action, value)), value) for value in parameter.domain
            ]
            return [
                instance
                for argument in arguments
                for instance in self._instantiate_action(
                    action, (*bound_arguments, argument), always_specializes
                )
            ]
        symbol = Symbol(parameter.name)
        domain, shape = self._build_domain(action, parameter, bound_arguments)
        argument = Argument(symbol, self._execution and self._execution.wrap_term(symbol, shape))
        return [
            _ActionInstance(*(Bind("exists", symbol, domain, term) for term in inner))
            for inner in self._instantiate_action(action, (*bound_arguments, argument), always_specializes)
        ]

    def _encode_argument(self, action: ActionDefinition, argument: Any) -> Value:
        try:
            return self._term_builder.bridge.codec.encode_value(argument)
        except EvaluationError as error:
            message = f"invalid argument of the action {action.name}: {error.message}"
            raise ConfigError(message, locate_function(action.function)) from None

    def _build_domain(
        self, action: ActionDefinition, parameter: ActionParameter, bound_arguments: tuple[Argument, ...]
    ) -> tuple[Term, Shape]:
        """Return the set of values of `parameter`, and their shape."""
        if parameter.is_dynamic:
            return self._term_builder.build_domain(
                parameter.domain, action.select_dependencies(parameter, bound_arguments)
            )
        if isinstance(parameter.domain, range):
            return build_range_set(parameter.domain), frozenset([int])
        elements = Const(frozenset(self._encode_argument(action, value) for value in parameter.domain))
        shape = self._execution.shapes.infer_element_shape(parameter.domain) if self._execution else None
        return elements, shape or frozenset()

    def _build_check(self, definition: Property) -> Check:
        build_predicate = self._term_builder.build_predicate
        if definition.role == "leads_to":
            cause, effect = map(build_predicate, definition.functions)
            formula = make_op(
                "always", If(cause, make_op("eventually", effect), Const(TRUE)), location=cause.location
            )
            return Check("liveness", definition.name, formula)
        if definition.role == "step":
            condition = build_predicate(definition.functions[0], state_count=2)
            return Check(
                "step",
                definition.name,
                If(self._build_unchanged(self._term_builder.next_variables), Const(TRUE), condition),
            )
        return Check(
            "reach" if definition.role == "reach" else "invariant",
            definition.name,
            build_predicate(definition.functions[0]),
        )

    def _build_typed_predicate(self, name: str, function: Callable[..., Any]) -> Term:
        """Conjoin `function` with the field types, as its translation assumes the state's shape."""
        bridge, execution, types = self._term_builder.bridge, self._execution, []
        for field, var in zip(bridge.field_names, self._term_builder.current_variables, strict=True):
            if execution and (
                elements := build_shape_domain(
                    execution, execution.shapes.get_field_shape(bridge.state_class, field)
                )
            ):
                types.append(Named(f"type of {field}", (), build_membership(var, elements)))
        return And((*types, Named(name, (), self._term_builder.build_predicate(function))))
