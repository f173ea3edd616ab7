"""Generates and checks batches of steps on the interpreter. The evaluator decides every doubtful one."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smtmc.counterexamples.property_monitor import CompiledCheck, PropertyMonitor
from smtmc.counterexamples.tuning import TUNING
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.interpreter.interpreter import Interpreter
from smtmc.interpreter.value_table import IdRows
from smtmc.kernels.interpreter import layout
from smtmc.model.errors import EvaluationError
from smtmc.model.model import SAFETY_KINDS
from smtmc.model.terms import And, Const, Op, Term, unwrap_definitions, walk_terms
from smtmc.model.values import State

type Indices = NDArray[np.intp]


class Steps(NamedTuple):
    """The steps from `states`, in TLC's order. Step `i` leads from `states[sources[i]]` to `successors[i]`.

    `states` are at `level`, and have the monitor's indices from `first_index` on. Level 0 stands for Init.
    """

    states: IdRows
    first_index: int
    level: int
    sources: Indices
    successors: IdRows
    labels: NDArray[np.uint32]  # One column with the ID of an action's index, or no column.

    def get_source_index(self, step: int) -> int:
        return self.first_index + int(self.sources[step])

    def take_prefix(self, count: int) -> Steps:
        """Return the first `count` steps, without the states after the source of the last one."""
        sources = self.sources[:count]
        return self._replace(
            states=self.states[: sources.max(initial=-1) + 1],
            sources=sources,
            successors=self.successors[:count],
            labels=self.labels[:count],
        )


def _uses_only_registers(term: Term) -> bool:
    """Return whether `term` writes a numbered register, and has no other effect but to read one or print."""
    calls = [
        part for part in walk_terms(term) if isinstance(part, Op) and part.name in ("tlc_get", "tlc_set")
    ]
    keys = [unwrap_definitions(call.args[0]) for call in calls]
    return {"tlc_set"} <= term.dependencies.effects <= {"tlc_set", "tlc_get", "print"} and all(
        isinstance(key, Const) and type(key.value) is int for key in keys
    )


class BatchMonitor:
    """Passes to `monitor` each step that the interpreter fails on, or finds to be a counterexample."""

    def __init__(
        self,
        interpreter: Interpreter,
        recorder: VerdictRecorder,
        monitor: PropertyMonitor,
        is_labeled: bool,
        is_in_tlc_order: bool = False,
    ) -> None:
        """Raise `UnsupportedError` if the model cannot be interpreted.

        If each step is constrained once and `is_in_tlc_order`, constraints may use TLC's registers.
        """
        self._interpreter, self._monitor = interpreter, monitor
        self._effects, model = recorder.evaluator.effects, recorder.evaluator.model
        self._decode_state, self._width = interpreter.values.decode_state, len(model.variables)
        # Steps are counted by their output, which must not be empty in a model without variables.
        self._is_labeled = is_labeled or not self._width
        recorder.include_warnings(interpreter.evaluator)
        self._init = interpreter.compiler.compile_action(model.init, self._is_labeled)
        self._next = interpreter.compiler.compile_action(model.next, self._is_labeled)

        def compile_constraint(term: Term) -> int:
            is_left_to_evaluator = is_in_tlc_order and _uses_only_registers(term)
            return (
                interpreter.compiler.program.failure
                if is_left_to_evaluator
                else interpreter.compile_predicate(term)
            )

        self._constraints = [
            (compile_constraint(And(terms)), is_on_step)
            for terms, is_on_step in ((model.constraints, False), (model.action_constraints, True))
            if terms
        ]
        for check in model.get_checks(*SAFETY_KINDS):
            interpreter.compile_predicate(check.term)

    def generate_initial_steps(self, parent_index: int) -> Iterator[Steps]:
        state = np.zeros((1, self._width), np.uint32)
        for output in self._generate_initial_rows(state, parent_index):
            sources = np.zeros(len(output), np.intp)
            yield Steps(state, parent_index, 0, sources, output[:, : self._width], output[:, self._width :])

    def _generate_initial_rows(self, state: IdRows, parent_index: int) -> Iterator[IdRows]:
        width, values = self._width + self._is_labeled, self._interpreter.values
        result = self._interpreter.run_rows(self._init, state)
        if result.values[0] != layout.NO_VALUE:
            output = result.output.reshape(-1, width)
            yield from np.array_split(output, len(output) // TUNING.initial_batch_states + 1)
            return
        for batch in batched(
            self._evaluate_successors(None, parent_index, 0), TUNING.initial_batch_states, strict=False
        ):
            values.check_capacity()
            yield values.encode_states(batch, width)

    def generate_steps(self, states: IdRows, first_index: int, level: int) -> Steps:
        """Return the steps from `states`, which end at the first state whose expansion has an error."""
        width = self._width + self._is_labeled
        result = self._interpreter.run_rows(self._next, states, level=level)
        counts, output = (result.output_counts // width).astype(np.intp), result.output.reshape(-1, width)
        if failed := np.flatnonzero(result.values == layout.NO_VALUE).tolist():
            segments, parts = np.split(output, counts.cumsum()[failed]), list[IdRows]()
            for index, segment in zip(failed, segments, strict=False):
                rows = list(
                    self._evaluate_successors(self._decode_state(states[index]), first_index + index, level)
                )
                parts += segment, self._interpreter.values.encode_states(rows, width)
                counts[index] = len(rows)
                if self._monitor.has_failed_expansion:
                    states, counts = states[: index + 1], counts[: index + 1]
                    break
            output = np.concatenate([*parts, segments[-1]])[: counts.sum()]
        sources = np.repeat(np.arange(len(states)), counts)
        return Steps(states, first_index, level, sources, output[:, : self._width], output[:, self._width :])

    def _evaluate_successors(self, state: State | None, index: int, level: int) -> Iterator[State]:
        """Yield the evaluator's successors of `state`, each followed by its label if labels are needed."""
        evaluator, compiler = self._interpreter.evaluator, self._interpreter.compiler
        evaluator.effects.level = level
        try:
            if not self._is_labeled:
                yield from (
                    evaluator.generate_successors(state) if state else evaluator.generate_initial_states()
                )
                return
            for step in evaluator.generate_labeled_successors(state):
                yield *step.state, compiler.get_label(step.action.name) if step.action else 0
        except EvaluationError:
            self._monitor.record_failed_expansion(index)

    def count_actions(self, steps: Steps, selected: Indices | slice) -> dict[str, int]:
        """Return how many of the `selected` steps each action has generated, in order of first occurrence."""
        names = ["Next" if steps.level else "Init", *self._interpreter.compiler.action_names[1:]]
        counts = Counter(steps.labels[selected, 0].tolist())
        return {names[label - layout.ZERO]: count for label, count in counts.items()}

    def apply_constraints(self, steps: Steps) -> NDArray[np.bool_]:
        """Return which of `steps` satisfy the state constraints and the action constraints."""
        values = np.full(len(steps.successors), layout.TRUE)
        for constraint, is_on_step in self._constraints:
            if steps.level or not is_on_step:
                selected = np.flatnonzero(values == layout.TRUE)
                values[selected] = self._evaluate_steps(constraint, steps, selected, is_on_step)
        is_admitted: NDArray[np.bool_] = values == layout.TRUE
        for step in np.flatnonzero(values == layout.NO_VALUE).tolist():
            self._effects.level = steps.level + 1
            is_admitted[step] = self._monitor.satisfies_constraints(*self._decode_step(steps, step))
        return is_admitted

    def _evaluate_steps(
        self, operand: int, steps: Steps, selected: Indices, is_on_step: bool
    ) -> NDArray[np.uint32]:
        successors = (
            steps.successors if len(selected) == len(steps.successors) else steps.successors[selected]
        )
        if is_on_step:
            states = steps.states[steps.sources[selected]]
            return self._interpreter.run_rows(operand, states, successors, steps.level).values
        return self._interpreter.run_rows(operand, successors, level=steps.level + 1).values

    def _decode_step(self, steps: Steps, step: int) -> tuple[int, State | None, State]:
        state = self._decode_state(steps.states[steps.sources[step]]) if steps.level else None
        return steps.get_source_index(step), state, self._decode_state(steps.successors[step])

    def _find_candidates(
        self, get_checks: Callable[[], Sequence[CompiledCheck]], steps: Steps, selected: Indices
    ) -> Iterator[int]:
        """Yield the `selected` steps that may fail one of the checks, until that check is decided."""
        for compiled in get_checks() if len(selected) else ():
            check, passing_id = compiled.check, self._interpreter.values.encode_value(compiled.passing_value)
            operand = self._interpreter.compile_predicate(check.term)
            for step in selected[
                self._evaluate_steps(operand, steps, selected, check.is_on_step) != passing_id
            ]:
                if compiled not in get_checks():
                    break
                self._effects.level = steps.level + (not check.is_on_step)
                yield step

    def check_states(self, steps: Steps, selected: Indices) -> None:
        for step in self._find_candidates(lambda: self._monitor.state_checks, steps, selected):
            parent_index, _, successor = self._decode_step(steps, step)
            self._monitor.check_state(parent_index, successor)

    def check_steps(self, steps: Steps) -> None:
        selected = np.arange(len(steps.successors) if steps.level else 0)
        for step in self._find_candidates(lambda: self._monitor.step_checks, steps, selected):
            parent_index, state, successor = self._decode_step(steps, step)
            self._monitor.check_step(parent_index, state or (), successor)

    def check_deadlocks(self, steps: Steps, parents: Sequence[int]) -> None:
        """`parents` has the monitor's index of the predecessor of each state."""
        if self._monitor.deadlock_checks:
            expanded_count = len(steps.states) - self._monitor.has_failed_expansion
            terminal = np.flatnonzero(
                np.bincount(steps.sources, minlength=expanded_count)[:expanded_count] == 0
            )
            arrivals = steps._replace(successors=steps.states, level=steps.level - 1)
            for index in self._find_candidates(lambda: self._monitor.deadlock_checks, arrivals, terminal):
                self._monitor.check_deadlock(
                    parents[steps.first_index + index], self._decode_state(steps.states[index])
                )
