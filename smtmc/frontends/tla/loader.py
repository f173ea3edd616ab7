"""Builds a `Model` from a spec and its configuration."""

from collections.abc import Callable, Iterator
from pathlib import Path

from smtmc.frontends.tla import formulas
from smtmc.frontends.tla.apalache.annotations import TypeAnnotations
from smtmc.frontends.tla.apalache.constant_initializer import ConstantInitializer, ConstantValues
from smtmc.frontends.tla.apalache.generators import Generators
from smtmc.frontends.tla.constant_settings import (
    apply_settings,
    find_entity,
    format_constants,
    list_overrides,
)
from smtmc.frontends.tla.inputs.input_operators import InputOperators
from smtmc.frontends.tla.lowering.expressions import Lowering
from smtmc.frontends.tla.lowering.recursion import mark_recursive_replacements
from smtmc.frontends.tla.parsing.config import Config, ConfigName, read_config
from smtmc.frontends.tla.parsing.parser import parse_expression
from smtmc.frontends.tla.parsing.scanner import find_embedded_config
from smtmc.frontends.tla.parsing.source import Source, read_source
from smtmc.frontends.tla.parsing.syntax import Declaration, Operator, Use, get_arities, get_origin
from smtmc.frontends.tla.parsing.traversal import collect_primitive_names
from smtmc.frontends.tla.reachability import build_reachability_checks, build_witness_counters
from smtmc.frontends.tla.resolution.levels import ACTION, CONSTANT, LEVEL_NAMES, STATE, TEMPORAL, get_level
from smtmc.frontends.tla.resolution.modules import ModuleLoader
from smtmc.frontends.tla.resolution.resolver import ModuleInterface, Resolver
from smtmc.frontends.tla.resolution.scopes import Closure, LoweringMode
from smtmc.frontends.tla.resolution.variable_order import compute_variable_order
from smtmc.model.actions import label_actions
from smtmc.model.errors import ConfigError, ParseError, UnsupportedError
from smtmc.model.model import Check, Model
from smtmc.model.operators import SEARCH_STATISTICS
from smtmc.model.order import Order
from smtmc.model.request import Request
from smtmc.model.terms import Const, If, Op, Term, unwrap_definitions, walk_terms
from smtmc.model.values import FALSE, TRUE, make_boolean, make_function_value


def _get_term_level(term: Term, constant_mask: int = 0) -> int:
    """`constant_mask` has the variables that are symbolic constants."""
    dependencies = term.dependencies
    if dependencies.is_temporal:
        return TEMPORAL
    return ACTION if dependencies.primes else STATE if dependencies.reads & ~constant_mask else CONSTANT


def _describe_nonconstant(term: Term, constant_mask: int) -> str | None:
    if level := _get_term_level(term, constant_mask):
        return LEVEL_NAMES[level]
    for subterm in walk_terms(term):
        match subterm:
            case Op("tlc_get", (Const(key),)) if key in SEARCH_STATISTICS:
                return f'an expression over TLCGet("{key}")'
    return None


def get_config_path(request: Request) -> Path:
    return request.config or request.spec.with_suffix(".cfg")


class Loader:
    def __init__(
        self, request: Request, edit_config: Callable[[Config, ModuleInterface], None] | None = None
    ) -> None:
        self.request = request
        self.modules = ModuleLoader(request.spec, request.libraries)
        self.root = self.modules.root
        variables = [declaration for declaration in self.root.declarations if declaration.is_variable]
        self.config = self._read_config(is_required=bool(variables))
        for name, text in request.constants:
            self.config.set_constant(name, text)
        if edit_config:
            edit_config(self.config, self.root)
        self.checks_deadlock = request.deadlock and self.config.deadlock and not request.is_selective
        self.warnings: list[str] = []
        mode = "simulate" if request.is_simulation else "bfs"
        run_settings = make_function_value(
            {"mode": mode, "worker": 1, "deadlock": make_boolean(self.checks_deadlock)}
        )
        self.order = Order([*self.config.texts, *self.modules.list_interned_strings()])
        self.inputs = InputOperators(request, self.order)
        self._annotations = TypeAnnotations(map(read_source, self.modules.files))
        constant_values = (setting.value for setting in self.config.settings)
        self._generators = Generators(self.modules, self._annotations, constant_values)

        def create_lowering(values: ConstantValues) -> Lowering:
            self.warnings.clear()
            names = apply_settings(self.config.settings, self.modules, self.warnings, values)
            mark_recursive_replacements(names)
            symbolic_constants = [constant for constant, value in values.items() if value is None]
            return Lowering(names, [*variables, *symbolic_constants], run_settings, self.order, self.inputs)

        self._initializer: ConstantInitializer | None = None
        if request.cinit:
            predicate = self._find_definition(ConfigName(request.cinit))
            self._initializer = ConstantInitializer(predicate, self._list_unset_constants(), create_lowering)
        self.lowering = self._initializer.lowering if self._initializer else create_lowering({})
        self._constant_mask = sum(
            1 << variable.index for variable in self.lowering.symbolic_constants.values()
        )

    def _list_unset_constants(self) -> list[Declaration]:
        set_names = {setting.name.text for setting in self.config.settings if not setting.module}
        return [
            declaration
            for declaration in self.root.declarations
            if not (declaration.is_variable or declaration.arity or declaration.name in set_names)
        ]

    def _read_config(self, is_required: bool) -> Config:
        path = get_config_path(self.request)
        if path.suffix == ".tla" or not (self.request.config or path.exists()):
            spec_source = read_source(path, ConfigError) if self.request.config else self.modules.source
            if source := find_embedded_config(spec_source, path.stem):
                return read_config(source)
            request = self.request
            if not request.config and (request.has_entry_points or request.is_selective or request.reach):
                return Config(
                    {"INIT": [ConfigName("Init")], "NEXT": [ConfigName("Next")]}, list_overrides(self.root)
                )
            if not is_required and not request.config:
                return Config()
            raise ConfigError(
                f"there is no configuration {path}; it names the SPECIFICATION and what to check, "
                "unless --init, --next or --invariant do"
            )
        return read_config(read_source(path, ConfigError))

    def build_model(self) -> Model:
        config, order = self.config, self.order
        self._check_replacement_levels()
        restrictions: list[Term] = []
        assumptions = list(self._build_assumption_checks(restrictions))
        checks = list(self._build_checks())
        behavior = self._build_behavior(is_required=any(check.kind != "postcondition" for check in checks))
        if behavior and self.checks_deadlock:
            checks.append(Check("deadlock", "deadlock", Const(FALSE)))
        counters = list(build_witness_counters(checks, self.modules, self.lowering))
        init, next_action, fairness = behavior or (Const(FALSE), Const(FALSE), ())
        model = Model(
            self.root.name,
            self.lowering.variables,
            init,
            next_action,
            checks=(*assumptions, *checks),
            fairness=fairness,
            constraints=(
                *self._lower_section("CONSTRAINT", STATE),
                *(counter for counter in counters if not counter.dependencies.primes),
            ),
            action_constraints=(
                *self._lower_section("ACTION_CONSTRAINT", ACTION),
                *(counter for counter in counters if counter.dependencies.primes),
            ),
            view=next(self._lower_section("VIEW", STATE), None),
            symmetry=next(self._lower_section("SYMMETRY", CONSTANT), None),
            variable_precedence=compute_variable_order(self.lowering.variables, self.root),
            predicates={
                name: self._lower_definition(ConfigName(name), STATE) for name in self.request.predicates
            },
            alias=self._lower_alias(),  # Last, as an unsupported ALIAS aborts the lowering midway.
            order=order,
            constants=format_constants(config.settings, order),
            variable_types=self._annotations.collect_valid_types(self.root.declarations),
            warnings=tuple(self.warnings),
        )
        self._generators.check_model(model)
        return self._initializer.apply_to_model(model, restrictions) if self._initializer else model

    def _find_definition(self, config_name: ConfigName) -> Use:
        entity = find_entity(config_name, self.root)
        if get_arities(entity):
            raise ConfigError(
                f"{config_name.text} takes arguments; name a definition without parameters",
                config_name.location,
            )
        return Use(config_name.location, config_name.text, entity=entity)

    def _lower_definition(
        self, config_name: ConfigName, max_level: int, mode: LoweringMode | None = None
    ) -> Term:
        """Lower the definition `config_name`. Raise `ConfigError` if its level exceeds `max_level`."""
        use = self._find_definition(config_name)
        term = self.lowering.lower_expression(use)
        if (level := _get_term_level(term)) > max_level:
            message = f"{config_name.text} must be {LEVEL_NAMES[max_level]}, but it is {LEVEL_NAMES[level]}"
            raise ConfigError(message, config_name.location)
        if term.dependencies.is_temporal and not mode:
            formulas.check_levels(term)
        return self.lowering.lower_expression(use, mode) if mode else term

    def lower_expression(self, text: str) -> Term:
        """Parse `text`, resolve it at the end of the root module, and lower it."""
        node = parse_expression(Source("expression", text))
        Resolver(self.root, self.modules.find_module).resolve_expression(node)
        term = self.lowering.lower_expression(node)
        if term.dependencies.is_temporal:
            raise UnsupportedError(
                "a temporal formula has no value in a state; list it under PROPERTY", node.location
            )
        return term

    def _lower_section(self, keyword: str, max_level: int) -> Iterator[Term]:
        return (self._lower_definition(name, max_level) for name in self.config.get_names(keyword))

    def _lower_alias(self) -> Term | None:
        try:
            return next(self._lower_section("ALIAS", ACTION), None)
        except UnsupportedError as error:
            self.warnings.append(f"traces are shown without the ALIAS: {error}")
            return None

    def _build_assumption_checks(self, restrictions: list[Term]) -> Iterator[Check]:
        """An assumption on symbolic constants restricts them instead, so append it to `restrictions`."""
        for definition in self.root.assumptions:
            term, location = self.lowering.lower_expression(definition.body), definition.location
            if _get_term_level(term, self._constant_mask) > CONSTANT:
                raise ParseError(
                    "an assumption cannot depend on variables; list it under INVARIANT instead", location
                )
            if not term.dependencies.is_stateless:
                test = self.lowering.lower_expression(definition.body, self.lowering.initial_mode)
                restrictions.append(If(test, Const(TRUE), Const(FALSE), location=location))
                continue
            location_suffix = f" at {Path(location.file).name}:{location.line}" if location else ""
            located_term = Const(term.value, location=location) if isinstance(term, Const) else term
            yield Check("assumption", definition.name or f"ASSUME{location_suffix}", located_term)

    def _build_behavior(self, is_required: bool) -> tuple[Term, Term, tuple[Term, ...]] | None:
        """Return the initial predicate, next-state action and fairness conditions, if the spec has any."""
        spec_name, init_name, next_name = map(self.config.get_name, ("SPECIFICATION", "INIT", "NEXT"))
        lowering = self.lowering
        if spec_name and (conflicting_name := init_name or next_name):
            raise ConfigError(
                "give either SPECIFICATION, or INIT and NEXT, but not both", conflicting_name.location
            )
        request = self.request
        init_name = ConfigName(request.init) if request.init else init_name
        next_name = ConfigName(request.next) if request.next else next_name
        if request.has_entry_points and not spec_name:
            init_name, next_name = init_name or ConfigName("Init"), next_name or ConfigName("Next")
        if spec_name:
            formula = self._lower_definition(spec_name, TEMPORAL)
            action, fairness = formulas.extract_next_and_fairness(formula, spec_name, lowering.modalities)
            initial_predicate = (
                self._lower_definition(init_name, STATE, lowering.initial_mode)
                if init_name
                else formulas.extract_initial_predicate(
                    self._lower_definition(spec_name, TEMPORAL, lowering.initial_mode), spec_name
                )
            )
            if next_name:
                if fairness:
                    self.warnings.append(f"with --next, the fairness of {spec_name.text} is not assumed")
                action = self._lower_definition(next_name, ACTION)
                return initial_predicate, label_actions(action, next_name.text), ()
            self._check_subscript(formula, spec_name)
            return initial_predicate, label_actions(action, spec_name.text), fairness
        if init_name and next_name:
            return (
                self._lower_definition(init_name, STATE, lowering.initial_mode),
                label_actions(self._lower_definition(next_name, ACTION), next_name.text),
                (),
            )
        present_name = init_name or next_name
        if present_name or is_required or lowering.variables:
            raise ConfigError(
                "the configuration needs SPECIFICATION, or both INIT and NEXT",
                present_name and present_name.location,
            )
        return None

    def _check_subscript(self, specification: Term, config_name: ConfigName) -> None:
        subscript_variables = formulas.find_subscript_variables(specification)
        subscript_variables.update(self.lowering.symbolic_constants.values())
        if omitted_names := [
            variable.name for variable in self.lowering.variables if variable not in subscript_variables
        ]:
            self.warnings.append(
                f"the subscript of [][Next]_v in {config_name.text} does not list "
                f"{', '.join(omitted_names)}; as in TLC, only steps of Next are explored, "
                "not other steps that leave the subscript unchanged"
            )

    def _check_replacement_levels(self) -> None:
        for declaration in self.root.declarations:
            binding = self.lowering.names.root.bindings[declaration]
            if declaration.is_variable or declaration.arity or not isinstance(binding, Closure):
                continue
            target = binding.target
            reads_run = isinstance(target, Operator) and "TLCGet" in collect_primitive_names(target)
            if reads_run or get_level(binding) > CONSTANT:
                term = self.lowering.lower_expression(Use(None, declaration.name, entity=declaration))
                if description := _describe_nonconstant(term, self._constant_mask):
                    message = (
                        f"the constant {declaration.name} is replaced by {description}, which is not constant"
                    )
                    raise ConfigError(message, declaration.location)

    def _is_statement(self, config_name: ConfigName) -> bool:
        origin = get_origin(find_entity(config_name, self.root))
        return isinstance(origin, Operator) and origin.is_statement

    def _split_property(self, config_name: ConfigName) -> Iterator[Check]:
        formula, name = self._lower_definition(config_name, TEMPORAL), self.config.get_name("SPECIFICATION")
        specification = self._lower_definition(name, TEMPORAL) if name else None
        if self._is_statement(config_name) and not formulas.get_consequent(
            unwrap_definitions(formula), specification
        ):
            message = (
                f"{config_name.text} is a theorem or an assumption, so as a property it must have the form "
            )
            raise ConfigError(message + "Spec => P, where Spec is the SPECIFICATION", config_name.location)
        if _get_term_level(formula) == STATE:
            self.warnings.append(
                f"the property {config_name.text} has no [], so it is checked only in initial states"
            )
        return formulas.split_property(formula, config_name, self.lowering.modalities, specification)

    def _build_checks(self) -> Iterator[Check]:
        request, config = self.request, self.config

        def select_names(selected_names: tuple[str, ...], keyword: str) -> list[ConfigName]:
            config_names = (
                list(map(ConfigName, selected_names)) if request.is_selective else config.get_names(keyword)
            )
            return list({config_name.text: config_name for config_name in config_names}.values())

        for config_name in select_names(request.invariants, "INVARIANT"):
            if self._is_statement(config_name):
                message = (
                    f"{config_name.text} is a theorem or an assumption; an invariant must be a definition"
                )
                raise ConfigError(message, config_name.location)
            # TLC rejects an action under INVARIANT. To Apalache, it must hold in each step of Next.
            term = self._lower_definition(config_name, ACTION if request.is_selective else STATE)
            yield Check("step" if term.dependencies.primes else "invariant", config_name.text, term)
        for config_name in select_names(request.properties, "PROPERTY"):
            yield from self._split_property(config_name)
        yield from build_reachability_checks(
            request.reach, select_names((), "_POSSIBLE"), self._lower_definition
        )
        for config_name in select_names((), "POSTCONDITION"):
            yield Check("postcondition", config_name.text, self._lower_definition(config_name, CONSTANT))
