"""A machine over an existing mutable object. Its states are snapshots of that object."""

import random
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import wraps
from itertools import islice
from typing import Any

from smtmc.frontends.python.modeling.machine import (
    ActionDefinition,
    ActionParameter,
    Machine,
    Move,
    Property,
    sort_if_unordered,
)
from smtmc.frontends.python.modeling.snapshots import SnapshotCodec, Visited
from smtmc.frontends.python.modeling.sources import locate_function
from smtmc.frontends.python.modeling.truthiness import check_body_runs, check_predicate
from smtmc.frontends.python.tuning import TUNING
from smtmc.model.errors import ConfigError, SmtmcError

type ExceptionTypes = type[BaseException] | tuple[type[BaseException], ...]


@dataclass(frozen=True)
class Snapshot:
    object: Any


class ObjectMachine(Machine[Any]):
    """`create()` returns a new object. An action changes it in place, and a predicate reads it.

    An action that raises one of `expected_errors` ends there, and keeps the changes that it has made.
    """

    def __init__(self, create: Callable[[], Any], *, expected_errors: ExceptionTypes = ()) -> None:
        if not callable(create) or (initial := create()) is create():
            raise ConfigError(
                "ObjectMachine needs a class or a function that returns a new object at each call"
            )
        self._create, self._expected_errors, self._codec = create, expected_errors, SnapshotCodec()
        self._mutators: dict[str, Callable[..., Any]] = {}
        self._codec.index_modules()
        super().__init__(self._take_snapshot(initial))
        self.may_end(lambda _: True)

    def _take_snapshot(self, value: Any) -> Snapshot:
        return Snapshot(self._codec.take_snapshot(value, {}))

    def restore_object(self, state: Snapshot) -> Any:
        """Return a new object in `state`."""
        return self._restore_arguments(state, ())[0]

    def _restore_arguments(self, state: Snapshot, args: tuple[Any, ...]) -> list[Any]:
        """Return a new object and the arguments, each of which may be a part of that object."""
        parts: list[Any] = []
        value = self._codec.restore_object(state.object, parts)
        return [value, *(self._codec.restore_object(arg, list(parts)) for arg in args)]

    def _add_action(self, action: ActionDefinition) -> None:
        check_body_runs(action.function, f"the action {action.name}")
        self._mutators[action.name] = action.function

        @wraps(action.function)
        def compute_successor(state: Snapshot, *args: Any) -> Snapshot:
            return self._apply_action(action.name, *self._restore_arguments(state, args))

        parameters = tuple(map(self._wrap_parameter, action.parameters))
        super()._add_action(replace(action, function=compute_successor, parameters=parameters))

    def _apply_action(self, name: str, value: Any, *args: Any) -> Snapshot:
        try:
            result = self._mutators[name](value, *args)
        except self._expected_errors:
            result = None
        if type(result) is type(value) and result is not value:
            raise TypeError(f"the action {name} returns a new object; it must change its argument in place")
        return self._take_snapshot(value)

    def _wrap_parameter(self, parameter: ActionParameter) -> ActionParameter:
        def list_snapshots(values: Any, visited: Visited) -> tuple[Any, ...]:
            path = f"the argument {parameter.name}"
            return tuple(
                self._codec.take_snapshot(item, dict(visited), path) for item in sort_if_unordered(values)
            )

        def compute_domain(state: Snapshot, *args: Any) -> tuple[Any, ...]:
            value, *dependencies = self._restore_arguments(state, args)
            self._codec.take_snapshot(value, visited := dict[int, Any]())
            return list_snapshots(parameter.domain(value, *dependencies), visited)

        if parameter.is_dynamic:
            return parameter._replace(domain=compute_domain)
        if isinstance(parameter.domain, range):
            return parameter
        self._codec.index_modules()
        return parameter._replace(domain=list_snapshots(parameter.domain, {}))

    def wrap_predicate(self, predicate: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(predicate)
        def check_states(*states: Snapshot) -> Any:
            return predicate(*map(self.restore_object, states))

        return check_states

    def add(self, new: Property) -> None:
        for function in new.functions:
            check_predicate(function)
        super().add(new._replace(functions=tuple(map(self.wrap_predicate, new.functions))))

    def verify_snapshots(self) -> None:
        """Raise ConfigError if, on a random walk, one live object and its restored copies diverge."""
        self._codec.index_modules()
        rng = random.Random(0)
        for _ in range(TUNING.snapshot_walk_count):
            if (moves := self._find_divergence(rng)) is not None:
                raise ConfigError(
                    f"after {', '.join(map(str, moves)) or 'its creation'}, the object differs from its "
                    "restored copy; it is nondeterministic, or depends on state that it does not hold, "
                    "such as a global counter, a clock or the order of a set",
                    locate_function(self._mutators[moves[-1].action] if moves else self._create),
                )

    def _find_divergence(self, rng: random.Random) -> list[Move[Any]] | None:
        live, state, moves = self._create(), self.initial[0], list[Move[Any]]()
        if self._take_snapshot(live) != state:
            return moves
        for action in rng.choices(list(self.rules.values()), k=TUNING.snapshot_walk_steps * bool(self.rules)):
            try:
                if not (
                    choices := list(islice(action.enumerate_arguments(state), TUNING.max_snapshot_choices))
                ):
                    continue
                args = rng.choice(choices)
                state = action.function(state, *args)
            except Exception:
                # The check reports it, with a shortest trace.
                return None
            moves.append(Move(action.name, args, state))
            self._codec.take_snapshot(live, visited := dict[int, Any]())
            live_args = [self._codec.restore_object(arg, list(visited.values())) for arg in args]
            try:
                if self._apply_action(action.name, live, *live_args) != state:
                    return moves
            except SmtmcError:
                raise
            except Exception:
                return moves
        return None
