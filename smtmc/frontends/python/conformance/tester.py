"""Selects the paths of a conformance test, shrinks a mismatch, and reports the coverage."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import combinations, islice
from typing import Any

from smtmc.frontends.python.conformance.driver import DriverRunner, Mismatch
from smtmc.frontends.python.conformance.state_graph import Path, StateGraph, Transition
from smtmc.frontends.python.modeling.codec import Codec, get_field_values
from smtmc.frontends.python.modeling.machine import Machine
from smtmc.frontends.python.tuning import TUNING
from smtmc.model.errors import SmtmcError, UsageError
from smtmc.result.result import Result, Step, Trace, make_error_result
from smtmc.result.text import format_count


def conform[S](
    machine: Machine[S],
    start: Callable[[S], Any],
    *,
    view: Callable[[S], object] = lambda state: state,
    max_transitions: int = 50_000,
    runs: int = 200,
    steps: int | None = None,
    seed: int = 0,
    step_timeout: float = 10,
) -> Result:
    """Test an implementation on each transition of `machine`, and then on `runs` random walks.

    A machine with more than `max_transitions` is tested on its `runs` nearest ones. `steps` limits each run.
    `start(initial)` returns a driver with a method for each action, `observe()` and optionally `close()`.
    After each step, `observe()` must equal `view(state)`. `start` and the driver's methods may be async,
    and then time out after `step_timeout` seconds.
    """
    start_time = time.monotonic()
    try:
        if not (machine.initial and machine.rules):
            raise UsageError(
                "conformance needs an initial state and an action; got "
                f"{len(machine.initial)} initial states and {len(machine.rules)} actions"
            )
        for name, value in {"max_transitions": max_transitions, "runs": runs, "steps": steps}.items():
            if value is not None and value < 1:
                raise UsageError(f"invalid {name}={value}: expected at least 1")
        test = _ConformanceTest(machine, DriverRunner(start, view, machine.rules, step_timeout))
        result = _call_outside_event_loop(partial(test.run_tests, max_transitions, runs, steps, seed))
    except SmtmcError as error:
        result = make_error_result(error)
    return replace(result, engine="conformance", seconds=time.monotonic() - start_time)


def _call_outside_event_loop(function: Callable[[], Result]) -> Result:
    """Each run has its own event loop, which cannot be nested in that of a notebook or an async test."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as executor:
            return executor.submit(function).result()
    return function()


class _ConformanceTest:
    def __init__(self, machine: Machine[Any], runner: DriverRunner) -> None:
        self._actions, self._runner, self._graph = list(machine.rules), runner, StateGraph(machine)
        self._tested_transitions: list[Transition] = []

    def run_tests(self, max_transitions: int, runs: int, steps: int | None, seed: int) -> Result:
        run_count, executed_actions = 0, set[str]()
        for path in self._generate_paths(max_transitions, runs, steps, seed):
            if mismatch := self._runner.execute_path(path):
                return self._report_mismatch(self._shrink_mismatch(mismatch))
            run_count += 1
            executed_actions.update(move.action for move in path)
        result = self._report_coverage(f"no mismatch in {format_count(run_count, 'run')}")
        if unexecuted_actions := [name for name in self._actions if name not in executed_actions]:
            return replace(
                result, warnings=(*result.warnings, f"no run took {', '.join(unexecuted_actions)}")
            )
        return result

    def _generate_paths(
        self, max_transitions: int, runs: int, steps: int | None, seed: int
    ) -> Iterator[Path]:
        graph, tested = self._graph, self._tested_transitions
        transitions = graph.list_transitions(max_transitions, steps or TUNING.max_conformance_depth)
        # A shallow mismatch is found, with a shortest path, before the whole graph is listed.
        for transition in islice(transitions, runs):
            assert transition.source
            tested.append(transition)
            yield [*transition.source.build_path(), transition.move]
        remaining, walk_steps = list(transitions), TUNING.min_walk_steps
        if graph.is_complete:
            depth = graph.vertices[-1].depth
            walk_steps = max(walk_steps, min(2 * depth, TUNING.max_walk_steps))
            yield from (vertex.build_path() for vertex in graph.vertices if not vertex.depth)
            yield from graph.generate_tours([*tested, *remaining], steps or depth + walk_steps)
            tested += remaining
        rng = random.Random(seed)
        for _ in range(runs):
            yield graph.generate_walk(rng, steps or walk_steps)

    def _report_coverage(self, summary: str) -> Result:
        graph, tested = self._graph, self._tested_transitions
        generated = Counter(transition.move.action for transition in tested)
        distinct = Counter(move.action for _, move, target in tested if target.arrival.move is move)
        coverage = {name: (distinct[name], generated[name]) for name in self._actions}
        if graph.is_complete:
            message = (
                f"{summary}, which cover all {format_count(len(tested), 'transition')} "
                f"of {format_count(len(graph.vertices), 'state')}"
            )
            return Result("bounded", message, distinct=len(graph.vertices), coverage=coverage)
        listed_count = sum(len(vertex.transitions) for vertex in graph.vertices)
        warning = (
            f"not every transition is covered: the listing stopped after {listed_count:,} of them, at depth "
            f"{graph.vertices[-1].depth:,}; raise max_transitions or steps, or add a constraint"
        )
        message = f"{summary}, which cover the nearest {format_count(len(tested), 'transition')}"
        return Result("bounded", message, coverage=coverage, warnings=(warning,))

    def _shrink_mismatch(self, mismatch: Mismatch) -> Mismatch:
        while True:
            candidates = (
                path for path in self._shorten_path(mismatch.path) if len(path) < len(mismatch.path)
            )
            if not (shorter := next(filter(None, map(self._runner.execute_path, candidates)), None)):
                return mismatch
            mismatch = shorter

    def _shorten_path(self, path: Path) -> Iterator[Path]:
        """Yield `path` with a prefix replaced by a shortest one, without a cycle, or without a few moves."""
        graph = self._graph
        for index in reversed(range(1, len(path))):
            if vertex := graph.find_vertex(path[index].state):
                yield vertex.build_path() + path[index + 1 :]
        for first, last in combinations(range(len(path)), 2):
            if path[first].state == path[last].state:
                yield graph.follow_moves(path[: first + 1] + path[last + 1 :])
        for count in range(TUNING.max_deleted_moves, 0, -1):
            for index in range(1, len(path) - count):
                yield graph.follow_moves(path[:index] + path[index + count :])

    def _report_mismatch(self, mismatch: Mismatch) -> Result:
        codec = Codec()
        steps = tuple(
            Step(
                str(move),
                {name: codec.encode_value(value) for name, value in get_field_values(move.state).items()},
            )
            for move in mismatch.path
        )
        is_repeatable = self._runner.execute_path(mismatch.path) is not None
        return Result(
            "violated",
            f"after {mismatch.path[-1]}, {mismatch.message}",
            "mismatch",
            place=mismatch.location,
            trace=Trace(steps, order=codec.order),
            replayed=is_repeatable,
            warnings=()
            if is_repeatable
            else ("the mismatch did not recur on replay, so the implementation is nondeterministic",),
        )
