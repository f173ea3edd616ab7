"""The state graph of a machine, and the paths through it that a conformance test runs."""

import random
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from smtmc.frontends.python.modeling.codec import Codec
from smtmc.frontends.python.modeling.machine import Machine, Move
from smtmc.frontends.python.modeling.sources import convert_exception
from smtmc.frontends.python.tuning import TUNING
from smtmc.model.values import Value

# The first move is "Init", with an initial state.
type Path = list[Move[Any]]


class Transition(NamedTuple):
    source: Vertex | None
    move: Move[Any]
    target: Vertex


class Vertex:
    """`arrival` is the last transition of a shortest path to the state, which has `depth` steps."""

    def __init__(self, source: Vertex | None, move: Move[Any]) -> None:
        self.arrival = Transition(source, move, self)
        self.depth: int = source.depth + 1 if source else 0
        self.transitions: list[Transition] = []

    def build_path(self) -> Path:
        """Return a shortest path to this vertex."""
        transitions = [self.arrival]
        while source := transitions[-1].source:
            transitions.append(source.arrival)
        return [transition.move for transition in reversed(transitions)]


class StateGraph:
    """The part of the graph that `list_transitions` has yielded. `is_complete` tells whether that is all."""

    def __init__(self, machine: Machine[Any]) -> None:
        self._machine, self._codec = machine, Codec()
        self._constraints = [item.functions[0] for item in machine.properties if item.role == "constraint"]
        # By core value, as Python's `==` may equate different states.
        self._vertices_by_state: dict[Value, Vertex] = {}
        self.vertices: list[Vertex] = []
        self.is_complete = False
        for state in machine.initial:
            self._add_vertex(None, Move("Init", (), state))

    def _add_vertex(self, source: Vertex | None, move: Move[Any]) -> Vertex:
        if (key := self._codec.encode_value(move.state)) not in self._vertices_by_state:
            self.vertices.append(self._vertices_by_state.setdefault(key, Vertex(source, move)))
        return self._vertices_by_state[key]

    def find_vertex(self, state: Any) -> Vertex | None:
        return self._vertices_by_state.get(self._codec.encode_value(state))

    def list_moves(self, state: Any) -> list[Move[Any]]:
        """Return the enabled moves, or none if `state` fails a constraint."""
        try:
            is_admitted = all(constraint(state) for constraint in self._constraints)
            return list(self._machine.moves(state)) if is_admitted else []
        except Exception as error:
            raise convert_exception(error, self._machine.moves) from None

    def list_transitions(self, max_count: int, max_depth: int) -> Iterator[Transition]:
        """Add and yield up to `max_count` transitions within `max_depth` steps, breadth first."""
        count = 0
        for vertex in self.vertices:
            for move in self.list_moves(vertex.arrival.move.state):
                if count == max_count or vertex.depth == max_depth:
                    return
                count += 1
                vertex.transitions.append(Transition(vertex, move, self._add_vertex(vertex, move)))
                yield vertex.transitions[-1]
        self.is_complete = True

    def generate_tours(self, transitions: list[Transition], max_steps: int) -> Iterator[Path]:
        """Yield few paths that together take all `transitions`, each of which is within `max_steps`.

        A path goes on from one to the nearest that is not yet taken. So it also tests what a transition
        leaves behind in the implementation, which `observe` may not show.
        """
        pending_ids = set(map(id, transitions))
        for first in transitions:
            if first.source and id(first) in pending_ids:
                path, route = first.source.build_path(), [first]
                while route and len(path) + len(route) <= max_steps + 1:
                    pending_ids.remove(id(route[-1]))
                    path += [transition.move for transition in route]
                    route = _find_route(route[-1].target, pending_ids)
                yield path

    def generate_walk(self, rng: random.Random, steps: int) -> Path:
        """Return a random path. It favors some actions, since a uniform walk rarely repeats one for long."""
        weights = {name: rng.paretovariate(1) for name in self._machine.rules}
        path: Path = [Move("Init", (), rng.choice(self._machine.initial))]
        while len(path) <= steps and (moves := self.list_moves(path[-1].state)):
            names = list(dict.fromkeys(move.action for move in moves))
            [name] = rng.choices(names, [weights[name] for name in names])
            path.append(rng.choice([move for move in moves if move.action == name]))
        return path

    def follow_moves(self, moves: Path) -> Path:
        """Return the path that takes `moves` in order, skipping those that are disabled."""
        path = [moves[0]]
        for expected in moves[1:]:
            enabled = self.list_moves(path[-1].state)
            path += [
                move for move in enabled if (move.action, move.args) == (expected.action, expected.args)
            ][:1]
        return path


def _find_route(start: Vertex, pending_ids: set[int]) -> list[Transition]:
    """Return a shortest route from `start` that ends in a transition of `pending_ids`, if one is near."""
    routes: deque[tuple[Vertex, list[Transition]]] = deque([(start, [])])
    visited = {start}
    while routes and len(visited) <= TUNING.max_route_search_states:
        vertex, route = routes.popleft()
        for transition in vertex.transitions:
            if id(transition) in pending_ids:
                return [*route, transition]
            if transition.target not in visited:
                visited.add(transition.target)
                routes.append((transition.target, [*route, transition]))
    return []
