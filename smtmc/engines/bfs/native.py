"""The native search in memory: one state table, shared by all cores."""

from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from smtmc.circuits.system.circuit import Circuit
from smtmc.encoder.layout_refiner import LayoutRefiner
from smtmc.engines.bfs.circuit_search import CircuitSearch, Level
from smtmc.engines.bfs.native_graph import build_native_graph
from smtmc.engines.bfs.tuning import TUNING
from smtmc.model.model import Check, Model
from smtmc.model.values import State
from smtmc.native.ordering import order_initial_steps, order_steps
from smtmc.native.program import IntegerArray, ProgramRunner, Rows, copy_with_padding
from smtmc.native.state_table import StateTable
from smtmc.native.stepper import NativeCandidate, StepBatch
from smtmc.options import BfsOptions
from smtmc.processes.resources import get_core_count
from smtmc.reductions.verification import is_order_dependent
from smtmc.temporal.state_graph import StateGraph
from smtmc.temporal.translation import TemporalAtom


class _Batch(NamedTuple):
    """The rows that were expanded together, and a range that contains nearly all the rows that they added."""

    parents: range
    children: range


class NativeSearch(CircuitSearch):
    """The caller decides the liveness checks."""

    def __init__(self, model: Model, options: BfsOptions, refiner: LayoutRefiner) -> None:
        # The order decides the representative of a view or an orbit, and which action finds a state.
        self._is_ordered = bool(model.view or model.symmetry or options.coverage)
        super().__init__(model, options, refiner, self._is_ordered)
        self._needs_exact_order = is_order_dependent(model)
        self._thread_count = 1 if self._is_ordered else options.workers or get_core_count()
        self._pool = ThreadPoolExecutor(self._thread_count)
        self._batches: list[list[_Batch]] = []
        self._level_batches: list[_Batch] = []
        self._stale_row_count = 0  # The number of rows that an earlier circuit expanded.
        if not self.is_finished:
            self._install_circuit(refiner.build_validated_circuit(self._run_beam_search))
            self.state_table = self._create_state_table(self._max_bytes)

    def _create_state_table(self, max_bytes: int) -> StateTable:
        return StateTable(self.stepper.width, self.stepper.key_offset, self._thread_count, max_bytes)

    def _install_circuit(self, circuit: Circuit, discharged_checks: Sequence[Check] = ()) -> None:
        super()._install_circuit(circuit, discharged_checks)
        self._workers = [self._worker, *(self.stepper.create_worker() for _ in range(1, self._thread_count))]

    def _read_rows(self, indices: IntegerArray) -> Rows:
        return self.state_table.rows[indices]

    def _commit_level(self) -> int:
        self._batches.append(self._level_batches)
        return self.state_table.row_count

    def revalidate_expanded_states(self) -> None:
        """Refine until the circuit, which may omit cases of an earlier one, covers every expanded state."""
        while self._stale_row_count:
            stale_count, self._stale_row_count = self._stale_row_count, 0
            for parents in _sort_into_batches(self.state_table.rows[:stale_count]):
                self._reexpand_rows(parents)

    def build_graph(self, atoms: Sequence[TemporalAtom]) -> StateGraph:
        self.revalidate_expanded_states()
        node_count = self.explored_extent[0]
        initial_count = min([node_count, *self.level_starts[1:2]])
        return build_native_graph(
            self.recorder.evaluator, atoms, self.stepper.circuit, self.state_table, initial_count, node_count
        )

    def _generate_level(self, level: Level) -> Level:
        self._level_batches = []
        if self.state_table.row_count > self.level_starts[-1] != self._options.max_states:
            self.state_table.rebuild_index(self.level_starts[-1])
        if len(self.level_starts) == 1:
            names = [transition.name or "Init" for transition in self.stepper.circuit.initial.transitions]
            for steps in (
                [order_initial_steps(self.refiner.evaluator, self.stepper)]
                if self._needs_exact_order
                else self.stepper.generate_initial_batches()
            ):
                level.add_counts(names, steps.generated, self._store_steps(level, steps, 0))
                if level.is_discarded or self._is_full():
                    break
        else:
            batch_size = self._batch_size
            start, stop = self.level_starts[-2:]
            for invariant in self._evaluated_invariants:
                level.add_candidates(invariant.find_candidates(self.state_table.rows[start:stop], start))
            batches = [
                range(first, min(first + batch_size, stop)) for first in range(start, stop, batch_size)
            ]
            pending_batches, threads = iter(batches), range(min(self._thread_count, len(batches)))
            map_threads = self._pool.map if len(threads) > 1 else map
            names = [transition.name for transition in self.stepper.circuit.next.transitions]
            for generated, new_counts in list(
                map_threads(partial(self._expand_batches, level, pending_batches), threads)
            ):
                level.add_counts(names, generated, new_counts)
        self.state_table.compact_rows()
        return level

    def _is_full(self) -> bool:
        return self._options.max_states is not None and self.state_table.has_at_least(
            self._options.max_states
        )

    def _expand_batches(
        self, level: Level, batches: Iterator[range], thread: int
    ) -> tuple[IntegerArray, Counter[int]]:
        worker, state_table, new_counts = self._workers[thread], self.state_table, Counter[int]()
        generated = np.zeros(self.stepper.expansion_pass.program.rule_count, np.int64)
        worker.reset_quotas()
        for parents in batches:
            first_child = state_table.get_next_index(thread)
            steps = worker.expand_rows(rows := state_table.rows[parents.start : parents.stop], parents.start)
            if self._needs_exact_order and not level.is_discarded:
                order_steps(self.refiner.evaluator, self.stepper, state_table, rows, steps)
            new_counts.update(self._store_steps(level, steps, thread))
            generated += steps.generated * (not self._is_full())
            self._level_batches.append(
                _Batch(parents, range(first_child, state_table.get_next_index(thread)))
            )
            if level.ends_at_violation and level.has_violated_state:
                break
        return generated, new_counts

    def _store_steps(self, level: Level, steps: StepBatch, thread: int) -> Counter[int]:
        """Store the successors in `steps`. For coverage, return the number of new ones by transition."""
        level.add_candidates(steps.candidates)
        if level.is_discarded or self._is_full():
            return Counter()
        indices = self.state_table.add_rows(steps.rows, thread)
        return Counter(steps.origins[indices < 0, 1].tolist() if self._options.coverage else ())

    def _reselect_candidates(self, candidates: list[NativeCandidate]) -> list[NativeCandidate]:
        """Return spurious candidates of the same kinds as `candidates`, independent of thread scheduling.

        Each worker reports only up to its quota, so the last level is expanded again in a canonical order.
        """
        if self._is_ordered or len(self.level_starts) == 1:
            return candidates
        kinds = {(candidate.bad_state, candidate.successor is None) for candidate in candidates}
        start, stop = self.level_starts[-2:]
        self._workers[0].reset_quotas()
        reselected = [
            candidate
            for parents in _sort_into_batches(self.state_table.rows[start:stop])
            for candidate in self._expand_rows(start + parents).candidates
            if (candidate.bad_state, candidate.successor is None) in kinds
            and not self._is_confirmed(candidate)
        ]
        return reselected or candidates

    def _repack_rows(self, conversion: ProgramRunner) -> list[int]:
        rows, self._stale_row_count = self.state_table.rows[: self.level_starts[-1]], self.explored_extent[0]
        state_table = self._create_state_table(self._max_bytes - rows.nbytes)
        batch_size = TUNING.rescan_batch_rows
        for start in range(0, len(rows), batch_size):
            converted = conversion.run_program(rows[start : start + batch_size], np.full(1, 1))
            if converted.bad_state_hits:
                quota = np.full(1, TUNING.max_repacking_witnesses)
                return [
                    int(batch[index])
                    for batch in _sort_into_batches(rows)
                    for _, index, _ in conversion.run_program(
                        copy_with_padding(rows[batch]), quota
                    ).bad_state_hits
                ]
            state_table.rows[start : start + len(converted.rows)] = converted.rows
        state_table.rebuild_index(len(rows))
        self.state_table = state_table
        return []

    def find_path(self, row: int) -> list[State]:
        path = [row]
        for level in range(int(np.searchsorted(self.level_starts, row, side="right")) - 1, 0, -1):
            for parents, _ in sorted(self._batches[level], key=lambda batch: path[-1] not in batch.children):
                steps = self._reexpand_rows(np.arange(parents.start, parents.stop))
                if len(hits := np.flatnonzero((steps.rows == self.state_table.rows[path[-1]]).all(axis=1))):
                    path.append(parents.start + int(steps.origins[hits[0], 0]))
                    break
        return [self.stepper.decode_state(self.state_table.rows[row]) for row in reversed(path)]


def _sort_into_batches(rows: Rows) -> list[IntegerArray]:
    """Return batches of the indices of `rows`, in an order that depends only on the rows' contents."""
    multipliers = np.random.default_rng(0).integers(1 << 64, size=rows.shape[1], dtype=np.uint64) | 1
    indices, batch_size = np.argsort(rows @ multipliers), TUNING.rescan_batch_rows
    return [indices[start : start + batch_size] for start in range(0, len(rows), batch_size)]
