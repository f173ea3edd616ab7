"""The search of a `MessageSystem`: a node's step is computed once for each of its states and messages."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from smtmc.counterexamples.property_monitor import NO_PARENT
from smtmc.engines.bfs.level_search import LevelSearch
from smtmc.engines.bfs.messages.tables import ExpansionError, MessageTables
from smtmc.engines.bfs.tuning import TUNING
from smtmc.model.errors import InternalError
from smtmc.model.message_system import MessageSystem
from smtmc.model.model import Model
from smtmc.model.values import State
from smtmc.native.program import Rows
from smtmc.native.state_table import StateTable
from smtmc.options import BfsOptions
from smtmc.processes.resources import get_available_memory
from smtmc.temporal.state_graph import StateGraph
from smtmc.temporal.translation import TemporalAtom


class MessageSearch(LevelSearch):
    """Each check must be a state predicate on the shared variables. It may raise `UnsupportedError` later."""

    engine_name = "messages"

    def __init__(self, model: Model, options: BfsOptions, system: MessageSystem) -> None:
        super().__init__(model, options)
        self._tables = MessageTables(system)
        self._table = self._create_table()
        self._is_checked = np.zeros(1, bool)  # By shared state.

    def _create_table(self) -> StateTable:
        return StateTable(self._tables.width, 0, 1, get_available_memory(self.options.max_memory))

    def get_state(self, index: int) -> State:
        return self._tables.decode_row(self._table.rows[index])

    def build_graph(self, atoms: Sequence[TemporalAtom]) -> StateGraph:
        raise InternalError("the search of messages cannot check liveness")

    def _add_initial_states(self) -> Iterator[None]:
        self._add_rows(self._tables.build_initial_row(), np.array([NO_PARENT], np.int32))
        yield

    def _expand_level(self, stop: int) -> Iterator[None]:
        while (start := self.expanded_count) < stop:
            rows = self._table.rows[start : min(stop, start + TUNING.message_batch_states)]
            try:
                for successors, sources in self._tables.expand_rows(rows):
                    self._add_rows(successors, start + sources)
            except ExpansionError as error:
                self._monitor.record_failed_expansion(start + error.index)
            if self._should_leave_level():
                return
            self.expanded_count += len(rows)
            yield

    def _add_rows(self, rows: Rows, parents: NDArray[np.int32]) -> None:
        """Store and check `rows`, up to the first that exceeds `max_states`."""
        first_index = len(self.parents)
        if self._table.rows.shape[1] != rows.shape[1]:
            old_rows, table = self._table.rows[:first_index], self._create_table()
            table.rows[:first_index, : old_rows.shape[1]] = old_rows
            table.rebuild_index(first_index)
            self._table = table
        new_indices = np.flatnonzero(self._table.add_rows(rows) < 0)
        self._table.compact_rows()
        capacity = (self.options.max_states or self._table.row_count) - first_index
        is_full = len(new_indices) > capacity
        self.generated_count += int(new_indices[capacity]) + 1 if is_full else len(rows)
        self.parents.frombytes(parents[new_indices[:capacity]].tobytes())
        self._check_states(first_index)
        if is_full:
            raise self._make_state_limit_error()

    def _check_states(self, first_index: int) -> None:
        """Check the first state with each new shared state, among those from `first_index` on."""
        shared = self._table.rows[first_index : len(self.parents)].view(np.uint32)[:, self._tables.node_count]
        self._is_checked.resize(max(len(self._is_checked), int(shared.max(initial=0)) + 1), refcheck=False)
        for offset in np.flatnonzero(~self._is_checked[shared]).tolist():
            if not self._is_checked[shared[offset]]:
                self._is_checked[shared[offset]], index = True, first_index + offset
                self._monitor.check_state(self.parents[index], self.get_state(index))
