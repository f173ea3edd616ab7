"""Resolves each name in a module to its entity, and reports the errors that SANY reports."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from smtmc.frontends.tla.parsing.source import format_count
from smtmc.frontends.tla.parsing.syntax import (
    Binder,
    Declaration,
    Entity,
    Expression,
    Imported,
    Instance,
    Label,
    Let,
    Local,
    Module,
    Operator,
    Parameter,
    Primitive,
    Recursive,
    Statement,
    Unit,
    UnsupportedExpression,
    Update,
    Use,
    get_arities,
    get_origin,
)
from smtmc.frontends.tla.resolution.levels import check_units
from smtmc.frontends.tla.resolution.primitives import LANGUAGE_PRIMITIVES, find_defining_module
from smtmc.frontends.tla.resolution.selectors import select_subexpression
from smtmc.model.errors import ParseError, SourceLocation, format_suggestion


@dataclass(eq=False, repr=False)
class ModuleInterface:
    """A resolved module. `names` has every name visible at its end; `exports` omits the LOCAL ones."""

    name: str
    names: dict[str, Entity] = field(default_factory=dict)
    exports: dict[str, Entity] = field(default_factory=dict)
    assumptions: list[Operator] = field(default_factory=list)
    submodules: dict[str, ModuleInterface] = field(default_factory=dict)
    # The proof libraries are incomplete here, so a theorem may use names that are undefined.
    has_proof_library: bool = False

    @property
    def declarations(self) -> list[Declaration]:
        return [entity for entity in self.exports.values() if isinstance(entity, Declaration)]


type ModuleFinder = Callable[[str, SourceLocation | None], ModuleInterface]


class Resolver:
    """Resolves the units of one module into its interface."""

    def __init__(self, interface: ModuleInterface, find_module: ModuleFinder) -> None:
        self.interface = interface
        self.names = interface.names
        self._find_external_module = find_module
        self._shadowed_names: list[tuple[str, Entity | None]] = []
        self._active_functions: set[Entity] = set()

    def resolve_module(self, module: Module) -> ModuleInterface:
        for use in module.extends:
            self.extend_module(self.find_module(use.name, use.location), use.location)
        self.resolve_units(module.units, is_exported=True)
        if module.location:
            check_units(module.units)
        return self.interface

    def find_module(self, name: str, location: SourceLocation | None) -> ModuleInterface:
        interface = self.interface.submodules.get(name) or self._find_external_module(name, location)
        self.interface.has_proof_library |= interface.has_proof_library
        return interface

    def extend_module(self, extended_module: ModuleInterface, location: SourceLocation | None) -> None:
        for name, entity in extended_module.exports.items():
            self.import_entity(name, entity, location, is_exported=True)
        self.interface.submodules |= extended_module.submodules
        self.interface.assumptions[:] = dict.fromkeys(
            self.interface.assumptions + extended_module.assumptions
        )

    def import_entity(
        self, name: str, entity: Entity, location: SourceLocation | None, is_exported: bool
    ) -> None:
        """Import `entity` as `name`. Of several imports with one name and signature, the first is kept."""
        existing_entity = self.names.setdefault(name, entity)
        if not (_has_same_signature(existing_entity, entity) or _is_redefinable(entity)):
            if not _is_redefinable(existing_entity):
                raise ParseError(
                    f"this imports {name}, which is already defined{_describe_origin(existing_entity)}",
                    location,
                )
            existing_entity = self.names[name] = entity
        if is_exported:
            self.interface.exports[name] = existing_entity

    def define_entity(
        self, entity: Parameter | Declaration | Operator | Instance, is_exported: bool = False
    ) -> None:
        existing_entity = self.names.get(entity.name) or LANGUAGE_PRIMITIVES.get(entity.name)
        if (
            isinstance(existing_entity, Declaration)
            and isinstance(entity, Declaration)
            and _has_same_signature(existing_entity, entity)
        ):
            return
        if (
            existing_entity is not None
            and existing_entity is not entity
            and not (entity.location and _is_redefinable(existing_entity))
        ):
            raise ParseError(
                f"{entity.name} is already defined{_describe_origin(existing_entity)}", entity.location
            )
        self.bind_name(entity.name, entity)
        if is_exported:
            self.interface.exports[entity.name] = entity

    def bind_name(self, name: str, entity: Entity) -> None:
        self._shadowed_names.append((name, self.names.get(name)))
        self.names[name] = entity

    @contextmanager
    def enter_scope(self, params: Iterable[Parameter] = ()) -> Iterator[None]:
        stack_size = len(self._shadowed_names)
        try:
            for param in params:
                self.define_entity(param)
            yield
        finally:
            while len(self._shadowed_names) > stack_size:
                name, shadowed_entity = self._shadowed_names.pop()
                if shadowed_entity:
                    self.names[name] = shadowed_entity
                else:
                    del self.names[name]

    def resolve_units(self, units: tuple[Unit, ...], is_exported: bool) -> None:
        for index, unit in enumerate(units):
            if isinstance(unit, Recursive):
                self.declare_recursive(unit.declaration, units[index:])
            else:
                self.resolve_unit(unit, is_exported)

    def declare_recursive(self, declaration: Parameter, later_units: tuple[Unit, ...]) -> None:
        """Define the RECURSIVE operator `declaration` early, from its definition in `later_units`."""
        for unit in later_units:
            definition = unit.unit if isinstance(unit, Local) else unit
            if isinstance(definition, Operator) and definition.name == declaration.name:
                if len(definition.params) != declaration.arity:
                    expected = format_count(declaration.arity, "parameter")
                    message = f"{declaration.name} is declared RECURSIVE with {expected}"
                    raise ParseError(message, definition.location)
                definition.is_recursive = True
                self.define_entity(definition)
                return
        raise ParseError(
            f"{declaration.name} is declared RECURSIVE but never defined; add its definition",
            declaration.location,
        )

    def resolve_unit(self, unit: Unit, is_exported: bool) -> None:
        match unit:
            case Local():
                self.resolve_unit(unit.unit, is_exported=False)
            case Declaration():
                self.define_entity(unit, is_exported)
            case Operator(is_function=True):
                self.define_entity(unit, is_exported)
                self._active_functions.add(unit)
                self.resolve_expression(unit.body)
                self._active_functions.remove(unit)
            case Operator():
                self.resolve_operator(unit)
                self.define_entity(unit, is_exported)
            case Instance():
                self.resolve_instance(unit, is_exported)
            case Statement():
                self.resolve_statement(unit)
            case Module():
                submodule = ModuleInterface(unit.name, dict(self.names))
                self.interface.submodules[unit.name] = Resolver(submodule, self.find_module).resolve_module(
                    unit
                )

    def resolve_operator(self, operator: Operator) -> None:
        with self.enter_scope(operator.params):
            self.resolve_expression(operator.body)

    def resolve_statement(self, statement: Statement) -> None:
        definition = statement.definition
        try:
            self.resolve_operator(definition)
        except ParseError as error:
            if statement.kind == "assumption" or not self.interface.has_proof_library:
                raise
            definition.body = UnsupportedExpression(error.location, error.message)
        if definition.name:
            self.define_entity(definition, is_exported=True)
        if statement.kind == "assumption":
            self.interface.assumptions.append(definition)

    def resolve_instance(self, instance: Instance, is_exported: bool) -> None:
        module = self.find_module(instance.module, instance.location)
        declarations = {declaration.name: declaration for declaration in module.declarations}
        substitutes: dict[str, Expression] = {}
        for parameter, expression in instance.explicit_substitutions:
            if parameter.name not in declarations:
                hint = format_suggestion(parameter.name, declarations)
                raise ParseError(f"{module.name} declares no {parameter.name}{hint}", parameter.location)
            if substitutes.setdefault(parameter.name, expression) is not expression:
                raise ParseError(
                    f"{parameter.name} is substituted twice; remove one substitution", parameter.location
                )
        with self.enter_scope(instance.params):
            for name, declaration in declarations.items():
                if name not in substitutes and name not in self.names:
                    message = f"{module.name} declares {name}: define it here, or add WITH {name} <- ..."
                    raise ParseError(message, instance.location)
                substitute = substitutes.get(name) or Use(instance.location, name)
                self.resolve_argument(substitute, declaration.arity)
                instance.substitutions[declaration] = substitute
        for name, entity in module.exports.items():
            if name not in declarations:
                is_shared = not instance.name and _is_portable(entity)
                instance.definitions[name] = entity if is_shared else Imported(instance, entity)
        if instance.name:
            self.define_entity(instance, is_exported)
        else:
            for name, entity in instance.definitions.items():
                self.import_entity(name, entity, instance.location, is_exported)

    def resolve_expression(self, node: Expression) -> None:
        match node:
            case Use():
                self.resolve_application(node)
            case Binder():
                for domain in dict.fromkeys(bound.domain for bound in node.bounds if bound.domain):
                    self.resolve_expression(domain)
                with self.enter_scope(param for bound in node.bounds for param in bound.params):
                    self.resolve_expression(node.body)
            case Update():
                for child in (node.function, *node.keys):
                    self.resolve_expression(child)
                with self.enter_scope():
                    self.bind_name("@", node.old)
                    self.resolve_expression(node.new)
            case Let():
                with self.enter_scope():
                    self.resolve_units(node.units, is_exported=False)
                    self.resolve_expression(node.body)
            case Label():
                for child in (*node.params, node.body):
                    self.resolve_expression(child)
            case Operator():
                raise ParseError(
                    "a LAMBDA can only be the argument of an operator that expects one", node.location
                )

    def resolve_application(self, use: Use) -> None:
        if (arities := get_arities(self.resolve_reference(use))) is None:
            arities = (0,) * len(use.args)
        if len(arities) != len(use.args):
            raise _make_arity_error(use, len(arities))
        for arg, arity in zip(use.args, arities, strict=True):
            self.resolve_argument(arg, arity)

    def resolve_argument(self, node: Expression, arity: int) -> None:
        """Resolve `node` as an expression or, if `arity` is positive, as an operator of that arity."""
        arities: tuple[int, ...] | None = ()
        if arity and isinstance(node, Operator):
            self.resolve_operator(node)
            arities = get_arities(node)
        elif (
            arity
            and isinstance(node, Use)
            and (node.steps or not node.args)
            and node.name not in ("$set", "$tuple")
        ):
            arities = get_arities(self.resolve_reference(node))
            arities = arities and arities[len(node.args) :]
            for arg in node.args:  # The arguments of an instance, as in I(1)!Op.
                self.resolve_expression(arg)
        else:
            self.resolve_expression(node)
        if arities not in (None, (0,) * arity):
            raise ParseError(
                f"an operator that takes {format_count(arity, 'argument')} is expected here", node.location
            )

    def resolve_reference(self, use: Use) -> Entity:
        """Set and return `use.entity`, and move the arguments of `use.steps` into `use.args`."""
        entity = self.names.get(use.name) or LANGUAGE_PRIMITIVES.get(use.name)
        if entity is None:
            raise ParseError(self._describe_undefined_name(use.name), use.location)
        if entity in self._active_functions and isinstance(entity, Operator):
            entity.is_recursive = True
        if use.steps:
            entity = _resolve_steps(entity, use, use.steps)
            use.args += tuple(arg for step in use.steps for arg in step.args)
            use.name, use.steps = "!".join(step.name for step in (use, *use.steps)), ()
        if isinstance(get_origin(entity), Instance):
            raise ParseError(
                f"{use.name} is an instance; name one of its definitions, as in {use.name}!Op", use.location
            )
        use.entity = entity
        return entity

    def _describe_undefined_name(self, name: str) -> str:
        if name == "@":
            return "@ has a meaning only in the new value of an EXCEPT"
        display_name = "-" if name == "-." else name
        if module_name := find_defining_module(name):
            return f"{display_name} is not defined here; add {module_name} to EXTENDS"
        return f"{display_name} is not defined" + format_suggestion(
            name, [*self.names, "TRUE", "FALSE", "BOOLEAN"]
        )


def look_up_name(module: ModuleInterface, path: str) -> Entity | None:
    """Return the entity that `path`, such as `Op` or `I!Op`, names in `module`, or None."""
    head, *steps = (Use(None, name) for name in (path.split("!") if path[0] != "!" else [path]))
    try:
        entity = module.names.get(head.name)
        entity = entity and _resolve_steps(entity, head, tuple(steps))
    except ParseError:
        return None
    return None if entity and isinstance(get_origin(entity), Instance) else entity


def _resolve_steps(entity: Entity, head: Use, steps: tuple[Use, ...]) -> Entity:
    """Return the entity that `head!steps` names, where `head` names `entity`."""
    if not steps:
        return entity
    if isinstance(entity, Imported):
        return Imported(entity.instance, _resolve_steps(entity.entity, head, steps))
    if not isinstance(entity, Instance | Operator):
        raise ParseError(
            f"{head.name} is neither an instance nor a definition, so ! cannot follow it", head.location
        )
    if len(head.args) != len(entity.params) and any(use.args for use in (head, *steps)):
        raise _make_arity_error(head, len(entity.params))
    if isinstance(entity, Operator):
        return select_subexpression(entity, steps)
    name = steps[0].name
    if name not in entity.definitions:
        message = f"{entity.module} does not define {name}{format_suggestion(name, entity.definitions)}"
        raise ParseError(message, steps[0].location)
    return _resolve_steps(entity.definitions[name], steps[0], steps[1:])


def _make_arity_error(use: Use, expected_count: int) -> ParseError:
    return ParseError(
        f"{use.name} takes {format_count(expected_count, 'argument')}, but is given {len(use.args)}",
        use.location,
    )


def _is_redefinable(entity: Entity) -> bool:
    """Return whether a user may redefine `entity`: CommunityModules releases differ in what they export."""
    if isinstance(entity, Primitive):
        return not (entity.build or entity.is_modal)
    return isinstance(entity, Operator) and entity.location is None


def _has_same_signature(first: Entity, second: Entity) -> bool:
    kinds = [entity.is_variable if isinstance(entity, Declaration) else None for entity in (first, second)]
    return kinds[0] == kinds[1] and get_arities(first) == get_arities(second)


def _is_portable(entity: Entity) -> bool:
    return isinstance(entity, Primitive) or (isinstance(entity, Operator) and entity.is_portable)


def _describe_origin(entity: Entity) -> str:
    origin = get_origin(entity)
    if isinstance(origin, Primitive | Imported) or origin.location is None:
        return " by TLA+ or a library module"
    return f" at {origin.location}"
