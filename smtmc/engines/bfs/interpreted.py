"""The interpreter's search: breadth first over hash-consed values, in TLC's order, on all cores.

Workers evaluate batches, and one thread stores their results in order. So the counts, the representative of
each view or orbit, the coverage and the traces do not depend on the number of workers.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from smtmc.counterexamples.batch_monitor import BatchMonitor, Steps
from smtmc.counterexamples.property_monitor import NO_PARENT
from smtmc.engines.bfs.level_search import LevelSearch
from smtmc.engines.bfs.tuning import TUNING
from smtmc.interpreter.interpreter import Interpreter
from smtmc.interpreter.state_keys import StateKeys
from smtmc.interpreter.value_table import IdRows, load_handlers
from smtmc.kernels.interpreter import layout
from smtmc.model.errors import EvaluationError, LimitError
from smtmc.model.model import Model
from smtmc.model.terms import Term
from smtmc.model.values import State
from smtmc.native.program import Rows
from smtmc.native.state_table import StateTable
from smtmc.options import BfsOptions
from smtmc.processes.resources import get_available_memory, get_core_count
from smtmc.temporal.digraph import Digraph, make_index_array
from smtmc.temporal.state_graph import AtomError, StateGraph, evaluate_atom
from smtmc.temporal.translation import TemporalAtom


def load_kernels() -> None:
    """Load the kernels of the search, compiling those that are not cached yet."""
    table = StateTable(1, 0, 1, 1 << 24)
    table.add_rows(np.zeros((1, 1), np.uint64))
    table.rebuild_index(1)
    load_handlers()


class InterpretedSearch(LevelSearch):
    """A row of the state table has a state's value IDs and then, under SYMMETRY or VIEW, those of its key."""

    engine_name = "interpreter"

    def __init__(self, model: Model, options: BfsOptions, predicates: Sequence[Term] = ()) -> None:
        """Raise `UnsupportedError` if the model or one of the liveness `predicates` cannot be interpreted."""
        super().__init__(model, options)
        max_bytes, self._width = get_available_memory(options.max_memory), len(model.variables)
        self._interpreter = interpreter = Interpreter(model, options.workers or get_core_count(), max_bytes)
        # A liveness check generates the steps again.
        is_in_tlc_order = not model.get_checks("liveness")
        self._batches = BatchMonitor(
            interpreter, self.recorder, self._monitor, options.coverage, is_in_tlc_order
        )
        for predicate in predicates:
            interpreter.compile_predicate(predicate)
        self._keys = StateKeys(interpreter.evaluator) if model.symmetry or model.view else None
        self._key_operand = self._keys.compile_key(interpreter.compiler) if self._keys else 0
        state_words = max(1, -(-self._width // 2))
        key_words = -(-len(self._keys.components) // 2) if self._keys else 0
        self._key_column = 2 * state_words
        self._table = StateTable(state_words + key_words, state_words if self._keys else 0, 1, max_bytes)
        self._states: IdRows = self._table.rows.view(np.uint32)[:, : self._width]

    def get_state(self, index: int) -> State:
        return self._interpreter.values.decode_state(self._states[index])

    def _add_initial_states(self) -> Iterator[None]:
        for steps in self._batches.generate_initial_steps(NO_PARENT):
            self._add_steps(steps)
            self._report_initial_violations()
            if self._monitor.has_failed_expansion or self.recorder.is_finished:
                return
            yield

    def _expand_level(self, stop: int) -> Iterator[None]:
        for steps, batch in self._generate_steps(self.expanded_count, stop, len(self.level_starts) - 1):
            self._add_steps(steps)
            if self._should_leave_level():
                return
            self.expanded_count = batch.stop
            yield

    def _generate_steps(self, start: int, stop: int, level: int) -> Iterator[tuple[Steps, range]]:
        max_size = stop - start
        while start < stop:
            # Early batches are small, since the number of successors of a state is not yet known.
            fanout = (self.generated_count + TUNING.interpreter_batch_steps // 16) / (self.expanded_count + 1)
            size = min(max_size, 1 + int(TUNING.interpreter_batch_steps / max(4, fanout)))
            batch = range(start, min(stop, start + size))
            try:
                steps = self._batches.generate_steps(self._states[batch.start : batch.stop], start, level)
            except LimitError:
                # The states before the one that exceeds the limit may have a violation.
                if not (max_size := len(batch) // 2):
                    raise
                continue
            yield steps, batch
            start = batch.stop

    def _add_steps(self, steps: Steps) -> None:
        """Store and check `steps`, up to the first that has an error in the VIEW or exceeds `max_states`."""
        is_admitted = self._batches.apply_constraints(steps)
        admitted = np.flatnonzero(is_admitted)
        rows, view_error = self._pack_rows(steps, admitted)
        new_steps = admitted[: len(rows)][self._table.add_rows(rows) < 0]
        self._table.compact_rows()
        capacity = (self.options.max_states or self._table.row_count) - len(self.parents)
        is_full, stop = len(new_steps) > capacity, len(is_admitted)
        if is_full or view_error:
            stop = int(new_steps[capacity] if is_full else admitted[len(rows)])
            steps, new_steps = steps.take_prefix(stop + 1), new_steps[:capacity]
        self.generated_count += len(steps.successors)
        self.parents.frombytes((steps.first_index + steps.sources[new_steps]).astype(np.int32).tobytes())
        if self.options.coverage:
            self._generated_by_action.update(self._batches.count_actions(steps, slice(None)))
            self._new_by_action.update(self._batches.count_actions(steps, new_steps))
        is_checked = ~is_admitted
        is_checked[new_steps] = True
        self._batches.check_states(steps, np.flatnonzero(is_checked[:stop]))
        self._batches.check_steps(steps.take_prefix(stop))
        if steps.level:
            self._batches.check_deadlocks(steps, self.parents)
        if is_full:
            raise self._make_state_limit_error()
        if view_error:
            state = self._interpreter.values.decode_state(steps.successors[stop])
            self._monitor.record_error(steps.get_source_index(stop), state, view_error)

    def _pack_rows(self, steps: Steps, selected: NDArray[np.intp]) -> tuple[Rows, EvaluationError | None]:
        """Return the rows for the successors at `selected` up to the first VIEW error, and that error."""
        states = steps.successors if len(selected) == len(steps.successors) else steps.successors[selected]
        rows = np.zeros((len(states), 2 * self._table.rows.shape[1]), np.uint32)
        rows[:, : self._width] = states
        if self._keys:
            values, width = self._interpreter.values, len(self._keys.components)
            keys = rows[:, self._key_column :][:, :width]
            result = self._interpreter.run_rows(self._key_operand, states, level=steps.level + 1)
            keys[result.values != layout.NO_VALUE] = result.output.reshape(-1, width)
            for index in np.flatnonzero(result.values == layout.NO_VALUE).tolist():
                state = values.decode_state(states[index])
                self._interpreter.evaluator.effects.level = steps.level + 1
                try:
                    keys[index] = values.encode_states([self._keys.evaluate_key(state)], width)
                except EvaluationError as error:
                    return rows[:index].view(np.uint64), error
        return rows.view(np.uint64), None

    def build_graph(self, atoms: Sequence[TemporalAtom]) -> StateGraph:
        with self._interpreter.evaluator.effects.isolate_side_effects():
            return self._expand_graph(atoms)

    def _expand_graph(self, atoms: Sequence[TemporalAtom]) -> StateGraph:
        """Edges are not stored, so the expanded states are expanded again."""
        node_count = self.expanded_count
        starts, targets = make_index_array([0]), make_index_array()
        labels: list[list[NDArray[np.bool_]]] = [[np.zeros(0, bool)] for _ in atoms]
        for level, (start, stop) in enumerate(pairwise(self.level_starts), 1):
            for steps, _ in self._generate_steps(start, min(stop, node_count), level):
                edges, target_indices = self._select_edges(steps, node_count)
                starts.frombytes(
                    (len(targets) + np.bincount(edges.sources).cumsum()).astype(np.int32).tobytes()
                )
                targets.frombytes(target_indices.astype(np.int32).tobytes())
                for atom_labels, batch_labels in zip(labels, self._label_edges(atoms, edges), strict=True):
                    atom_labels.append(batch_labels)
        masks = [
            int.from_bytes(np.packbits(np.concatenate(parts), bitorder="little").tobytes(), "little")
            for parts in labels
        ]
        return StateGraph(
            Digraph(starts, targets, min([node_count, *self.level_starts[1:2]])), masks, self.get_state
        )

    def _select_edges(self, steps: Steps, node_count: int) -> tuple[Steps, NDArray[np.int64]]:
        """Return the steps between nodes, with each node's stuttering step first, and their targets."""
        admitted = np.flatnonzero(self._batches.apply_constraints(steps))
        targets = self._table.find_rows(self._pack_rows(steps, admitted)[0])
        is_changing = (steps.successors[admitted] != steps.states[steps.sources[admitted]]).any(axis=1)
        is_edge = is_changing & (targets >= 0) & (targets < node_count)
        nodes, selected = np.arange(len(steps.states)), admitted[is_edge]
        sources = np.concatenate([nodes, steps.sources[selected]])
        order = np.argsort(sources, kind="stable")
        successors = np.concatenate([steps.states, steps.successors[selected]])[order]
        edges = steps._replace(sources=sources[order], successors=successors)
        return edges, np.concatenate([steps.first_index + nodes, targets[is_edge]])[order]

    def _label_edges(self, atoms: Sequence[TemporalAtom], edges: Steps) -> list[NDArray[np.bool_]]:
        labels: list[NDArray[np.bool_]] = []
        errors: list[AtomError] = []
        is_stuttering = np.diff(edges.sources, prepend=-1) > 0
        for atom in atoms:
            is_evaluated = np.ones_like(is_stuttering) if atom.is_action else is_stuttering
            if atom.enabled_atom_index is not None:
                is_evaluated = labels[atom.enabled_atom_index] & ~is_stuttering
            label = np.zeros_like(is_stuttering)
            try:
                label[is_evaluated] = self._evaluate_atom(atom, edges, np.flatnonzero(is_evaluated))
            except AtomError as error:
                errors.append(error)
            labels.append(label if atom.is_action else label[is_stuttering][edges.sources])
        if errors:
            raise min(errors, key=lambda error: error.node)
        return labels

    def _evaluate_atom(
        self, atom: TemporalAtom, edges: Steps, selected: NDArray[np.intp]
    ) -> NDArray[np.bool_]:
        interpreter, decode_state = self._interpreter, self._interpreter.values.decode_state
        states, successors = edges.states[edges.sources[selected]], edges.successors[selected]
        values = interpreter.run_rows(
            interpreter.compile_predicate(atom.closed_term), states, successors
        ).values
        label: NDArray[np.bool_] = values == layout.TRUE
        for index in np.flatnonzero(values == layout.NO_VALUE).tolist():
            step = decode_state(states[index]), decode_state(successors[index])
            label[index] = evaluate_atom(
                self._evaluator, atom, edges.get_source_index(selected[index]), *step
            )
        return label
