"""Random walks on the interpreter, thousands at a time."""

from array import array
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from smtmc.counterexamples.batch_monitor import BatchMonitor, Indices, Steps
from smtmc.counterexamples.property_monitor import NO_PARENT, PropertyMonitor
from smtmc.counterexamples.state_minimization import minimize_counterexample
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.engines.simulation.tuning import TUNING
from smtmc.engines.simulation.walk_counts import WalkCounts
from smtmc.interpreter.interpreter import Interpreter
from smtmc.interpreter.value_table import IdRows
from smtmc.kernels.interpreter import layout
from smtmc.model.errors import UnsupportedError
from smtmc.model.values import State
from smtmc.options import SimulateOptions
from smtmc.processes.deadline import Deadline
from smtmc.processes.resources import get_available_memory, get_core_count


def select_steps(
    rng: np.random.Generator, walk_indices: NDArray[np.integer], actions: NDArray[np.integer]
) -> Indices:
    """Return one step for each walk that has any: a random enabled action, then a random step of that action.

    `walk_indices` and `actions` have the walk and the action's index of each step.
    """
    walk_count = walk_indices.max(initial=0) + 1
    action_priorities = rng.integers(1 << 30, size=(walk_count, actions.max(initial=0) + 1))
    scores = action_priorities[walk_indices, actions] << 32 | rng.permutation(len(walk_indices))
    max_scores = np.full(walk_count, -1)
    np.maximum.at(max_scores, walk_indices, scores)
    return np.flatnonzero(scores == max_scores[walk_indices])


class InterpretedSimulator:
    """The states of a batch of walks are numbered step by step, so `_parents` gives the path to each."""

    def __init__(self, recorder: VerdictRecorder, options: SimulateOptions) -> None:
        self._recorder, self._options = recorder, options
        self._rng = np.random.default_rng(options.walk_seed)
        thread_count = options.workers or get_core_count()
        self._interpreter = Interpreter(recorder.evaluator.model, thread_count, get_available_memory(None))
        self._monitor = PropertyMonitor(recorder, self._find_path, minimize_path=minimize_counterexample)
        self._batches = BatchMonitor(self._interpreter, recorder, self._monitor, is_labeled=True)
        self._history: list[IdRows] = []
        self._parents = array("q")
        self._deadline = Deadline.from_timeout(options.max_seconds)

    def _find_path(self, index: int) -> list[State]:
        states, path = np.concatenate(self._history or [np.zeros(0, np.uint32)]), []
        while index != NO_PARENT:
            path.append(self._interpreter.values.decode_state(states[index]))
            index = self._parents[index]
        return path[::-1]

    def run_walks(self) -> Iterator[WalkCounts]:
        initial_states, remaining_count = self._list_initial_states(), self._options.runs
        while len(initial_states) and remaining_count and not self._recorder.is_finished:
            max_count = TUNING.history_bytes // (max(1, initial_states[0].nbytes) * self._options.depth)
            walk_count = min(remaining_count, TUNING.walks_per_batch, max(1, max_count))
            self._run_batch(initial_states[self._rng.integers(len(initial_states), size=walk_count)])
            remaining_count -= walk_count
            yield WalkCounts(walk_count, len(self._parents), len(initial_states))

    def _list_initial_states(self) -> IdRows:
        parts, count = [], 0
        for steps in self._batches.generate_initial_steps(NO_PARENT):
            parts.append(steps.successors[self._check_successors(steps)])
            if (count := count + len(steps.successors)) > TUNING.max_interpreted_initial_states:
                raise UnsupportedError(
                    f"there are at least {count:,} initial states; use --engine native to sample them"
                )
        self._monitor.report_counterexamples(initial=False)
        return np.concatenate(parts) if parts else np.zeros((0, 0), np.uint32)

    def _check_successors(self, steps: Steps) -> Indices:
        """Check all of `steps`, as a search does, and return those within the constraints."""
        is_admitted = self._batches.apply_constraints(steps)
        self._batches.check_states(steps, np.arange(len(is_admitted)))
        self._batches.check_steps(steps)
        return np.flatnonzero(is_admitted)

    def _run_batch(self, states: IdRows) -> None:
        self._history, self._parents = [states], array("q", [NO_PARENT]) * len(states)
        while len(states) and not (self._recorder.is_finished or self._deadline.is_expired):
            level = len(self._history)
            steps = self._batches.generate_steps(states, len(self._parents) - len(states), level)
            self._batches.check_deadlocks(steps, self._parents)
            admitted = self._check_successors(steps) if level < self._options.depth else steps.sources[:0]
            self._monitor.report_counterexamples()
            actions = steps.labels[admitted, 0] - layout.ZERO
            selected = admitted[select_steps(self._rng, steps.sources[admitted], actions)]
            self._history.append(states := steps.successors[selected])
            self._parents.extend((steps.first_index + steps.sources[selected]).tolist())
