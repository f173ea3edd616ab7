"""The bindings of names and variables while an expression is lowered."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from smtmc.frontends.tla.parsing.syntax import (
    Constant,
    Declaration,
    Entity,
    Expression,
    Imported,
    Instance,
    Operator,
    Parameter,
    Primitive,
    Use,
)
from smtmc.model.errors import SourceLocation, UnsupportedError
from smtmc.model.terms import Const, Symbol, Term, Var, Variable
from smtmc.model.values import Value


class Scope:
    """Bindings, nested in those of `parent`. The scope of the root module or of an instance is a frame."""

    __slots__ = ("bindings", "frame", "instantiator", "parent", "site")

    def __init__(
        self,
        parent: Scope | None,
        bindings: dict[Entity, Binding],
        site: SourceLocation | None = None,
        is_frame: bool = False,
    ) -> None:
        self.parent = parent
        self.bindings = bindings
        self.frame: Scope = self if is_frame or parent is None else parent.frame
        self.instantiator = parent.frame if parent else None
        # The location of the user's call into a library module.
        self.site: SourceLocation | None = site or (parent.site if parent else None)

    def find_binding_scope(self, entity: Entity) -> Scope:
        """Return the innermost scope that binds `entity`, or this scope if none does."""
        scope: Scope | None = self
        while scope is not None:
            if entity in scope.bindings:
                return scope
            scope = scope.parent
        return self

    def list_frames(self) -> Iterator[Scope]:
        """Yield this scope's frame and the frames that instantiate it."""
        yield self.frame
        if self.frame.instantiator:
            yield from self.frame.instantiator.list_frames()

    def has_bindings(self) -> bool:
        """Return whether any name is in scope other than the declarations of the root module."""
        return self.parent is not None and (bool(self.bindings) or self.parent.has_bindings())


class Closure(NamedTuple):
    """An operator or an expression, not yet lowered, and the scope in which it was written."""

    target: Entity | Expression
    scope: Scope


class ValueParameter(NamedTuple):
    """A call-by-value parameter, whose argument was evaluated in `mode`."""

    symbol: Symbol
    mode: LoweringMode


type Binding = Term | Closure | ValueParameter


@dataclass(eq=False, repr=False)
class StateContext:
    """One state. It has variables for `frames`; in other frames, a variable denotes its substitute."""

    frames: frozenset[Scope]
    variable_indices: Iterator[int]
    variables: dict[Closure, Var] = field(default_factory=dict)
    is_under_enabled: bool = False

    def get_variable(self, declaration: Closure, name: str) -> Var:
        if declaration not in self.variables:
            self.variables[declaration] = Var(Variable(name, next(self.variable_indices)), primed=True)
        return self.variables[declaration]


class LoweringMode(NamedTuple):
    """The states that unprimed and primed variables refer to. Under a prime, `next` is None."""

    current: StateContext
    next: StateContext | None
    is_initial: bool = False


class NameEnvironment:
    """Maps entities to bindings, without lowering them."""

    def __init__(self) -> None:
        self.root = Scope(None, {})
        # The configuration replaces a name, which does not affect `I!Name`, or with `[Module]` the definition
        # itself.
        self.replaced_names: dict[Entity, Entity | Term] = {}
        self.replaced_definitions: dict[Entity, Entity | Term] = {}
        self._constants: dict[Value, Const] = {}
        self._frames: dict[tuple[Instance, Scope, tuple[Binding, ...]], Scope] = {}
        self._private_frames: dict[tuple[Closure, tuple[Binding, ...], Scope], Scope] = {}

    def intern_constant(self, value: Value) -> Const:
        """Return the unique term for `value`, so that equal arguments are identical."""
        return self._constants.get(value) or self._constants.setdefault(value, Const(value))

    def bind_argument(self, node: Expression, scope: Scope) -> Binding:
        if isinstance(node, Constant):
            return self.intern_constant(node.value)
        if isinstance(node, Use) and node.entity and not node.args:
            return self.resolve_entity(node.entity, scope)
        return Closure(node, scope)

    def resolve_entity(self, entity: Entity, scope: Scope) -> Binding:
        return self._resolve_definition(self.replaced_names.get(entity) or entity, scope)

    def _resolve_definition(self, target: Entity | Term, scope: Scope) -> Binding:
        entity = target if isinstance(target, Term) else self.replaced_definitions.get(target, target)
        match entity:
            case Declaration(is_variable=True):
                return Closure(entity, scope.find_binding_scope(entity))
            case Parameter() | Declaration():
                return scope.find_binding_scope(entity).bindings[entity]
            case Operator(params=(), body=Constant(_, value)):
                return self.intern_constant(value)
            case Operator():
                return Closure(entity, scope.find_binding_scope(entity) if entity.is_nested else scope.frame)
            case Imported(Instance(params=())):
                return self.resolve_imported(entity, scope, ())
            case Primitive():
                return Closure(entity, self.root)
            case Term():
                return entity
        return Closure(entity, scope)

    def isolate_callee(self, callee: Closure, args: tuple[Binding, ...], caller: Scope) -> Closure:
        """Return `callee` in a private frame, if `caller` is outside its instance.

        An ENABLED in `callee` binds the variables of that frame. In an argument such as `I!Action` they are
        already substituted, so the argument must not share the frame.
        """
        frame = callee.scope
        if frame is not frame.frame:
            return callee
        if frame in caller.list_frames():
            if any(isinstance(arg, Closure) and frame in arg.scope.list_frames() for arg in args):
                _reject_merged_variables(frame, callee.target)
            return callee
        key = callee, args, caller.frame
        if key not in self._private_frames:
            private_frame = self._private_frames[key] = Scope(frame.parent, frame.bindings, is_frame=True)
            private_frame.instantiator = next(
                outer_frame for outer_frame in frame.list_frames() if outer_frame in caller.list_frames()
            )
        return Closure(callee.target, self._private_frames[key])

    def resolve_imported(self, imported: Imported, scope: Scope, args: tuple[Binding, ...]) -> Binding:
        """Return the binding of `imported`, where `args` are the arguments of its instance."""
        instance = imported.instance
        defining_scope = scope.find_binding_scope(instance) if instance.is_nested else scope.frame
        key = instance, defining_scope, args
        if key not in self._frames:
            parameter_scope = Scope(defining_scope, dict(zip(instance.params, args, strict=True)))
            substitutes: dict[Entity, Binding] = {
                declaration: self.bind_argument(node, parameter_scope)
                for declaration, node in instance.substitutions.items()
            }
            self._frames[key] = Scope(parameter_scope, substitutes, is_frame=True)
        return self._resolve_definition(imported.entity, self._frames[key])


def _reject_merged_variables(frame: Scope, callee: Entity | Expression) -> None:
    """Refuse the call if two variables of `frame` stand for one. TLC would merge them in its arguments."""
    names_by_substitute: dict[Binding, str] = {}
    for declaration, substitute in frame.bindings.items():
        if isinstance(declaration, Declaration) and declaration.is_variable:
            name = names_by_substitute.setdefault(_resolve_substitute(substitute), declaration.name)
            if name != declaration.name:
                raise UnsupportedError(
                    f"{name} and {declaration.name} are instantiated with one variable, so ENABLED of an "
                    "argument differs between TLA+ and TLC; apply ENABLED, WF_ or SF_ to the action itself",
                    getattr(callee, "location", None),
                )


def _resolve_substitute(binding: Binding) -> Binding:
    """Follow the variable `binding` through the enclosing instances."""
    match binding:
        case Closure(Declaration() as declaration, scope) if scope.parent:
            return _resolve_substitute(scope.bindings[declaration])
    return binding
