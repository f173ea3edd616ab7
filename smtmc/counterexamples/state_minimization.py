"""Shortens a counterexample on concrete states, such as one from a random walk."""

import operator
from collections import deque
from contextlib import suppress
from itertools import islice

from smtmc.counterexamples.replay import collect_effects
from smtmc.counterexamples.trace_minimization import minimize_trace
from smtmc.counterexamples.tuning import TUNING
from smtmc.counterexamples.violations import is_check_violated
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import EvaluationError, LimitError, UnsupportedError
from smtmc.model.model import Check
from smtmc.model.values import State


def minimize_counterexample(evaluator: Evaluator, path: list[State], check: Check | None) -> list[State]:
    """Return a counterexample to `check` that is no longer than `path`.

    A model with side effects is not reproducible, so its `path` is returned unchanged.
    """
    if len(path) <= 2 or collect_effects(evaluator.model):
        return path
    replayer = _StateReplayer(evaluator, check)
    path = minimize_trace(list(path), replayer)
    replayer.successor_budget = TUNING.max_minimization_successors
    with suppress(LimitError, UnsupportedError):
        replayer.apply_shortcuts(path)
    return path


class _StateReplayer:
    """A `StepReplayer` on states, which raises `LimitError` when `successor_budget` is exhausted."""

    def __init__(self, evaluator: Evaluator, check: Check | None) -> None:
        self.successor_budget = TUNING.max_minimization_successors
        self._evaluator, self._check = evaluator, check
        self._successor_cache: dict[State, list[tuple[str, State]]] = {}

    def _get_successors(self, state: State) -> list[tuple[str, State]]:
        """Return the successors of `state` with their labels, or none if generating them raises an error."""
        if state not in self._successor_cache:
            evaluator, self._successor_cache[state] = self._evaluator, []
            with suppress(EvaluationError):
                successors = list(
                    islice(evaluator.generate_labeled_successors(state), max(self.successor_budget, 0))
                )
                self._successor_cache[state] = [
                    (evaluator.format_action_label(successor, state), successor.state)
                    for successor in successors
                ]
        self.successor_budget -= len(self._successor_cache[state]) + 1
        if self.successor_budget < 0:
            del self._successor_cache[state]
            raise LimitError("trace minimization exhausted its successor budget")
        return self._successor_cache[state]

    def is_admitted(self, before: State, after: State) -> bool:
        with suppress(EvaluationError):
            return self._evaluator.satisfies_constraints(after, before)
        return False

    def is_bad(self, before: State, after: State) -> bool:
        is_state_check = self._check is not None and self._check.kind != "deadlock"
        is_reached = is_state_check or self.is_admitted(before, after)
        return is_reached and is_check_violated(self._evaluator, [before, after], self._check)

    def repeat_step(self, source: State, before: State, after: State) -> State | None:
        """Of the successors of `source` with the same action label, return the most similar to `after`."""
        labels = {label for label, state in self._get_successors(before) if state == after}
        successors = [state for label, state in self._get_successors(source) if label in labels]
        return max(
            successors, key=lambda state: sum(map(operator.eq, state, after, strict=True)), default=None
        )

    def apply_shortcuts(self, path: list[State]) -> None:
        """Shorten `path` in place, by BFS from its first state to a bad step or a later state."""
        parents = {path[0]: path[0]}
        queue = deque([(path[0], 1)])

        def build_prefix(state: State, length: int) -> list[State]:
            prefix = [state]
            while len(prefix) < length:
                prefix.append(parents[prefix[-1]])
            return prefix[::-1]

        def index_states() -> dict[State, int]:
            return {state: index for index, state in enumerate(path[:-1])}

        state_indices = index_states()
        while queue and queue[0][1] + 1 < len(path):
            before, length = queue.popleft()
            for _, state in self._get_successors(before):
                if self.is_bad(before, state) and length + 1 < len(path):
                    path[:] = [*build_prefix(before, length), state]
                    return
                if state not in parents and self.is_admitted(before, state):
                    parents[state] = before
                    queue.append((state, length + 1))
                    if (index := state_indices.get(state, 0)) > length:
                        path[:] = build_prefix(before, length) + path[index:]
                        state_indices = index_states()
