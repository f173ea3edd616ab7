"""The syntax tree of a module. The resolver fills in the entity that each name refers to.

Nodes of library modules have no location, so an error in them is reported at the user's call site.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from smtmc.model.errors import SourceLocation
from smtmc.model.source_map import DefinitionSource
from smtmc.model.terms import Term
from smtmc.model.values import Value


@dataclass(eq=False, repr=False)
class Parameter:
    """A bound variable, or a parameter of an operator."""

    location: SourceLocation | None
    name: str
    arity: int = 0


@dataclass(eq=False, repr=False)
class Declaration:
    """A CONSTANT or a VARIABLE."""

    location: SourceLocation | None
    name: str
    arity: int
    is_variable: bool


class LevelSummary(NamedTuple):
    """The level of an expression whose parameters and declared constants have constant level."""

    level: int = 0
    # The parameters and constants whose substitutes raise the level to their own.
    dependencies: frozenset[Entity] = frozenset()
    # The maximum level of the substitute for each parameter and constant.
    limits: Mapping[Entity, int] = frozendict()
    # Whether it has an operator that binds primed variables, such as ENABLED.
    hides_primes: bool = False


@dataclass(eq=False, repr=False)
class Operator:
    """A definition, or a LAMBDA, which has no name. `is_function` marks `f[x \\in S] == e`."""

    location: SourceLocation | None
    name: str
    params: tuple[Parameter, ...]
    body: Expression
    is_function: bool = False
    is_recursive: bool = False
    # Whether it is defined inside an expression, and so can use the names that are bound there.
    is_nested: bool = False
    # Whether its module declares nothing, so that it means the same in every instance.
    is_portable: bool = False
    # Whether it is a named theorem, axiom or assumption.
    is_statement: bool = False
    levels: LevelSummary | None = None


@dataclass(eq=False, repr=False)
class Primitive:
    """A built-in operator. `arities` has the arity of each parameter, or is None if it is variadic.

    `build` takes a location and the arguments: terms or, for operator arguments, functions on terms. An
    operator without `build` is unsupported, unless it `is_modal`: it changes the state that variables refer
    to.
    """

    name: str
    arities: tuple[int, ...] | None
    build: Callable[..., Term] | None = None
    is_modal: bool = False


@dataclass(eq=False, repr=False)
class Instance:
    """`name(params) == INSTANCE module WITH explicit_substitutions`. `name` may be empty."""

    location: SourceLocation | None
    name: str
    params: tuple[Parameter, ...]
    module: str
    explicit_substitutions: list[tuple[Parameter, Expression]]
    is_nested: bool = False
    substitutions: dict[Declaration, Expression] = field(default_factory=dict)
    definitions: dict[str, Entity] = field(default_factory=dict)
    levels: LevelSummary | None = None


@dataclass(frozen=True, repr=False)
class Imported:
    """An `entity` accessed through `instance`, whose parameters precede those of `entity`."""

    instance: Instance
    entity: Entity


type Entity = Parameter | Declaration | Operator | Primitive | Instance | Imported


@dataclass(eq=False, repr=False)
class Constant:
    location: SourceLocation | None
    value: Value


@dataclass(eq=False, repr=False)
class Use:
    """A name or symbol applied to `args`. Constructs such as IF are primitives with names like "$if"."""

    location: SourceLocation | None
    name: str
    args: tuple[Expression, ...] = ()
    # The steps of `name(args)!a!b(c)`. Besides names: a number, "<<", ">>", ":", "@", and "" for `!(c)`.
    steps: tuple[Use, ...] = ()
    entity: Entity | None = None


@dataclass(eq=False, repr=False)
class Bound:
    """`x \\in S`, or the tuple pattern `<<x, y>> \\in S`. In `x, y \\in S`, two bounds share `domain`."""

    params: tuple[Parameter, ...]
    is_tuple_pattern: bool
    domain: Expression | None


type BinderKind = Literal["forall", "exists", "choose", "filter", "map", "function", "temporal"]


@dataclass(eq=False, repr=False)
class Binder:
    location: SourceLocation | None
    kind: BinderKind
    bounds: tuple[Bound, ...]
    body: Expression


@dataclass(eq=False, repr=False)
class Update:
    """`[function EXCEPT ![a][b] = new]`, where `old` is the `@` of `new`."""

    location: SourceLocation | None
    function: Expression
    keys: tuple[Expression, ...]
    old: Parameter
    new: Expression


@dataclass(eq=False, repr=False)
class Let:
    location: SourceLocation | None
    units: tuple[Unit, ...]
    body: Expression


@dataclass(eq=False, repr=False)
class Label:
    location: SourceLocation | None
    name: str
    params: tuple[Use, ...]
    body: Expression


@dataclass(eq=False, repr=False)
class UnsupportedExpression:
    """Valid TLA+ that cannot be checked. It is an error only if a check depends on it."""

    location: SourceLocation | None
    reason: str


type Expression = Constant | Use | Binder | Update | Let | Label | Operator | UnsupportedExpression


@dataclass(eq=False, repr=False)
class Recursive:
    """A RECURSIVE declaration of one name."""

    declaration: Parameter


@dataclass(eq=False, repr=False)
class Local:
    unit: Operator | Instance


@dataclass(eq=False, repr=False)
class Statement:
    """An assumption, which is checked, or an axiom or theorem, which is not. It may have a name."""

    kind: Literal["assumption", "axiom", "theorem"]
    definition: Operator


@dataclass(eq=False, repr=False)
class Module:
    location: SourceLocation | None
    name: str
    extends: tuple[Use, ...]
    units: tuple[Unit, ...]
    # Of a top-level module: its definitions at any depth.
    definition_sources: tuple[DefinitionSource, ...] = ()


type Unit = Declaration | Operator | Instance | Recursive | Local | Statement | Module


def get_arities(entity: Entity) -> tuple[int, ...] | None:
    """Return the arity of each parameter of `entity`, or None if it is variadic."""
    match entity:
        case Parameter() | Declaration():
            return (0,) * entity.arity
        case Operator() | Instance():
            return tuple([param.arity for param in entity.params])
        case Primitive():
            return entity.arities
        case Imported():
            entity_arities = get_arities(entity.entity)
            return (
                None
                if entity_arities is None
                else (*[param.arity for param in entity.instance.params], *entity_arities)
            )


def get_origin(entity: Entity) -> Entity:
    """Return `entity` as it is in its defining module, without the instances that import it."""
    while isinstance(entity, Imported):
        entity = entity.entity
    return entity
