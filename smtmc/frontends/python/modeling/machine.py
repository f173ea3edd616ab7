"""The modeling API: a state machine defined by plain functions."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from enum import Enum, EnumType
from inspect import Parameter
from typing import Any, Literal, NamedTuple, overload

from smtmc.frontends.python.modeling.codec import is_enum
from smtmc.frontends.python.modeling.domains import enumerate_annotation, get_annotation
from smtmc.frontends.python.modeling.marks import record_mark
from smtmc.frontends.python.modeling.parameters import ParameterOverrides
from smtmc.frontends.python.modeling.sources import get_parameters, locate_function
from smtmc.model.errors import ConfigError

type Fairness = Literal["weak", "strong"]
type PropertyRole = Literal["invariant", "step", "reach", "leads_to", "may_end", "constraint"]

# Set while smtmc loads a model.
PARAMETER_OVERRIDES: ContextVar[ParameterOverrides | None] = ContextVar("parameter_overrides", default=None)


def parameter[T](name: str, default: T, choices: Iterable[T] | None = None) -> T:
    """Return the value of `--const NAME=VALUE` for `name`, or `default`. It must be one of any `choices`."""
    overrides = PARAMETER_OVERRIDES.get()
    return default if overrides is None else overrides.resolve_parameter(name, default, choices)


def updated[T](items: tuple[T, ...], index: int, item: T) -> tuple[T, ...]:
    """Return a copy of `items` with `item` at `index`."""
    new_items = list(items)
    new_items[index] = item
    return tuple(new_items)


class ActionParameter(NamedTuple):
    """`domain` is a collection, or a function of the state and the earlier parameters in `dependencies`."""

    name: str
    domain: Any
    dependencies: tuple[str, ...] = ()

    @property
    def is_dynamic(self) -> bool:
        return callable(self.domain)


@dataclass(frozen=True, eq=False)
class ActionDefinition:
    """An action. `function` takes the state and an argument for each of `parameters`."""

    name: str
    function: Callable[..., Any]
    parameters: tuple[ActionParameter, ...]
    fair: Fairness | None

    def enumerate_arguments(
        self, state: Any, bound_arguments: tuple[Any, ...] = ()
    ) -> Iterator[tuple[Any, ...]]:
        if len(bound_arguments) == len(self.parameters):
            yield bound_arguments
            return
        parameter = self.parameters[len(bound_arguments)]
        domain = (
            parameter.domain(state, *self.select_dependencies(parameter, bound_arguments))
            if parameter.is_dynamic
            else parameter.domain
        )
        for value in sort_if_unordered(domain):
            yield from self.enumerate_arguments(state, (*bound_arguments, value))

    def select_dependencies[T](self, parameter: ActionParameter, bound_arguments: Iterable[T]) -> list[T]:
        arguments_by_name = {
            other.name: value for other, value in zip(self.parameters, bound_arguments, strict=False)
        }
        return [arguments_by_name[name] for name in parameter.dependencies]


class Property(NamedTuple):
    role: PropertyRole
    name: str
    functions: tuple[Callable[..., Any], ...]

    @property
    def is_checked(self) -> bool:
        """Whether the property gets a verdict, as opposed to configuring the search."""
        return self.role not in ("may_end", "constraint")


@dataclass(frozen=True)
class Move[S]:
    """An enabled action with its arguments. `state` is the successor."""

    action: str
    args: tuple[Any, ...]
    state: S = field(repr=False)

    def __str__(self) -> str:
        return self.action + (f"({', '.join(map(repr, self.args))})" if self.args else "")


def sort_if_unordered[T](values: Iterable[T]) -> Iterable[T]:
    """Sort `values` if it is a set, whose iteration order differs between processes."""
    return sorted(values, key=repr) if isinstance(values, set | frozenset) else values


class Machine[S]:
    """A state machine. The `initial` states are frozen dataclasses; decorators register its functions."""

    def __init__(self, *initial: S) -> None:
        self.initial = initial
        self.rules: dict[str, ActionDefinition] = {}
        self.properties: list[Property] = []
        self.symmetry_groups: list[tuple[Enum, ...]] = []

    @overload
    def action[F: Callable[..., Any]](self, function: F, /, **domains: Any) -> F: ...
    @overload
    def action[F: Callable[..., Any]](
        self, /, *, fair: Fairness | None = None, **domains: Any
    ) -> Callable[[F], F]: ...

    def action(self, function: Any = None, /, *, fair: Fairness | None = None, **domains: Any) -> Any:
        """Mark a function that returns the successor of a state, or None if the action is disabled.

        Each further parameter ranges over its entry in `domains`, or else over its annotation.
        """
        if function is None:
            return lambda function: self.action(function, fair=fair, **domains)
        name = function.__name__
        if fair not in (None, "weak", "strong"):
            raise ConfigError(f'fair should be "weak" or "strong", not {fair!r}', locate_function(function))
        if name in self.rules:
            raise ConfigError(f"there are two actions called {name}; rename one", locate_function(function))
        self._add_action(
            ActionDefinition(name, function, tuple(_resolve_parameters(function, domains)), fair)
        )
        record_mark(function, self)
        return function

    def _add_action(self, action: ActionDefinition) -> None:
        self.rules[action.name] = action

    def wrap_predicate(self, predicate: Callable[..., Any]) -> Callable[..., Any]:
        """Return the user's `predicate` as a function of this machine's states."""
        return predicate

    def invariant[T](self, predicate: Callable[[S], T]) -> Callable[[S], T]:
        """Mark a predicate that must hold in every reachable state."""
        return self._mark_predicate("invariant", predicate)

    def step_property[T](self, predicate: Callable[[S, S], T]) -> Callable[[S, S], T]:
        """Mark a predicate on the states before and after each step that changes the state."""
        return self._mark_predicate("step", predicate)

    def reachable[T](self, predicate: Callable[[S], T]) -> Callable[[S], T]:
        """Mark a predicate that must hold in some reachable state."""
        return self._mark_predicate("reach", predicate)

    def may_end[T](self, predicate: Callable[[S], T]) -> Callable[[S], T]:
        """Mark a predicate for valid final states, which are not reported as deadlocks."""
        return self._mark_predicate("may_end", predicate)

    def constraint[T](self, predicate: Callable[[S], T]) -> Callable[[S], T]:
        """Mark a state constraint: only states that satisfy it are expanded."""
        return self._mark_predicate("constraint", predicate)

    def leads_to(self, name: str, cause: Callable[[S], object], effect: Callable[[S], object]) -> None:
        """Require that in each fair behavior, `effect` holds in or after each state where `cause` holds."""
        self.add(Property("leads_to", name, (cause, effect)))

    def add_symmetry(self, members: Iterable[Enum]) -> None:
        """Declare enum `members` interchangeable: a search keeps one state of all their permutations."""
        group = tuple(dict.fromkeys(sort_if_unordered(members)))
        if invalid := [member for member in group if not is_enum(type(member))]:
            raise ConfigError(
                f"add_symmetry needs enum members, but got {invalid[0]!r}; "
                'name the nodes as in Enum("Node", "A B C"), and key their states by them in a frozendict'
            )
        if len(group) > 1:
            self.symmetry_groups.append(group)

    def _mark_predicate[F: Callable[..., Any]](self, role: PropertyRole, predicate: F) -> F:
        self.add(Property(role, predicate.__name__, (predicate,)))
        return predicate

    def add(self, new: Property) -> None:
        if new.is_checked and any(old.is_checked and old.name == new.name for old in self.properties):
            raise ConfigError(
                f"there are two properties called {new.name}; rename one", locate_function(new.functions[0])
            )
        self.properties.append(new)
        for function in new.functions:
            record_mark(function, self)

    def moves(self, state: S) -> Iterator[Move[S]]:
        """Yield each enabled move from `state`, by calling the actions."""
        for action in self.rules.values():
            for args in action.enumerate_arguments(state):
                if (successor := action.function(state, *args)) is not None:
                    yield Move(action.name, args, successor)


def _resolve_parameters(
    function: Callable[..., Any], domains: Mapping[str, Any]
) -> Iterator[ActionParameter]:
    def make_error(problem: str) -> ConfigError:
        return ConfigError(f"the action {function.__name__} {problem}", locate_function(function))

    parameters = list(get_parameters(function).values())
    if not parameters or any(parameter.kind > parameter.POSITIONAL_OR_KEYWORD for parameter in parameters):
        raise make_error("should take the state, and then only positional parameters")
    names = [parameter.name for parameter in parameters[1:]]
    for name in domains.keys() - names:
        raise make_error(f"has no parameter {name}")
    for index, name in enumerate(names):
        if name not in domains:
            domain = enumerate_annotation(get_annotation(function, name, locate_function(function)))
            domain = _include_default(domain, parameters[index + 1])
        elif isinstance(domain := domains[name], EnumType):
            domain = enumerate_annotation(domain)
        if callable(domain):
            domain_parameters = list(get_parameters(domain).values())[1:]
            dependencies = tuple(
                parameter.name for parameter in domain_parameters if parameter.default is parameter.empty
            )
            if not set(dependencies) <= set(names[:index]):
                raise make_error(f"can choose {name} only from the state and from earlier parameters")
            yield ActionParameter(name, domain, dependencies)
        elif isinstance(domain, Iterable):
            values = domain if isinstance(domain, range) else tuple(sort_if_unordered(domain))
            if isinstance(domain, Iterator) and not values:
                raise make_error(f"takes {name} from an iterator that is empty or exhausted; pass a tuple")
            yield ActionParameter(name, values)
        else:
            raise make_error(f"needs the values of {name}, as in @machine.action({name}=range(3))")


def _include_default(domain: range | tuple[Any, ...] | None, parameter: Parameter) -> Any:
    """Add the default of `parameter` to `domain` if the annotation omits it, as in `flag: bool = None`."""
    default = parameter.default
    if domain is None or default is parameter.empty:
        return domain
    if isinstance(domain, range):
        # A range may be too large to enumerate, so the caller asks for explicit values.
        return domain if type(default) is int and default in domain else None
    return (
        domain
        if (type(default), default) in zip(map(type, domain), domain, strict=True)
        else (*domain, default)
    )
