"""The coordinator of a partitioned search. It logs each level's states, and shards remove the duplicates.

The log is the only lasting record. Shards are loaded from it again after a resume, a layout refinement, the
loss of a worker, or their move from memory to disk.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import batched

import numpy as np

from smtmc.circuits.layout.layout import Layout
from smtmc.circuits.system.circuit import Circuit
from smtmc.counterexamples.replay import name_choices
from smtmc.encoder.layout_refiner import LayoutRefiner
from smtmc.engines.bfs.circuit_search import CircuitSearch, Level
from smtmc.engines.bfs.partitioned.checkpoint import (
    SearchState,
    StateLog,
    StoredCounterexample,
    WorkDirectory,
)
from smtmc.engines.bfs.partitioned.shard import ShardGroup, ShardSettings, WorkerLostError
from smtmc.engines.bfs.partitioned.state_sets import MemoryFullError
from smtmc.engines.bfs.partitioned.tuning import TUNING
from smtmc.engines.bfs.tuning import TUNING as SEARCH_TUNING
from smtmc.model.errors import InternalError, LimitError
from smtmc.model.model import Check, ChoiceWitnesses, Model
from smtmc.model.phases import log_event, log_phase
from smtmc.model.values import State
from smtmc.native.pass_runner import strip_pass
from smtmc.native.program import IntegerArray, ProgramRunner, Rows
from smtmc.native.stepper import NativeCandidate
from smtmc.options import BfsOptions
from smtmc.temporal.state_graph import StateGraph
from smtmc.temporal.translation import TemporalAtom


class PartitionedSearch(CircuitSearch):
    """The order of the states must not matter to `model`."""

    def __init__(
        self,
        model: Model,
        options: BfsOptions,
        refiner: LayoutRefiner,
        directory: WorkDirectory,
        shards: ShardGroup,
    ) -> None:
        super().__init__(model, options, refiner, is_ordered=False)
        self._directory, self._shards = directory, shards
        self._has_loaded_shards = self._is_on_disk = False
        self._restart_count = 0
        self._counterexamples: list[StoredCounterexample] = []
        if self.is_finished:
            return
        with self._convert_disk_errors():
            checkpoint = directory.load_checkpoint()
            directory.delete_other_logs(None)
            if checkpoint:
                self._resume_search(*checkpoint)
            else:
                self._install_circuit(refiner.build_validated_circuit(self._run_beam_search))
                self._log = directory.create_log(self.stepper.width)

    @contextmanager
    def _convert_disk_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise LimitError(f"cannot keep the search in {self._directory.path}: {error.strerror}") from None

    def _resume_search(self, state: SearchState, log: StateLog) -> None:
        self._log, self.level_starts = log, state.level_starts
        self._generated_counts, self._initial_counts = state.generated_counts, state.initial_counts
        depth = len(self.level_starts) - 1
        self.recorder.warnings.append(
            f"resumed from the checkpoint of {self.level_starts[-1]:,} states, at depth {depth}"
        )
        sites = {name: site for site, name in name_choices(self.model).items()}
        for check_index, path, witnesses in state.counterexamples:
            check = None if check_index is None else self.model.checks[check_index]
            self._confirm_counterexample(path, check, {sites[name]: witnesses[name] for name in witnesses})
        layout = Layout.from_cells(state.fields, state.cells, self.model.order)
        self.refiner.include_layout(layout)
        self.refiner.extend_horizon(depth + SEARCH_TUNING.lookahead_steps)
        self._install_circuit(self.refiner.build_validated_circuit(self._run_beam_search))
        old_fields, new_fields = (
            [vars(field) for field in fields]
            for fields in (layout.fields, self.stepper.circuit.layout.fields)
        )
        if old_fields != new_fields or self.stepper.key_offset:
            self._convert_rows(layout)

    def _save_checkpoint(self) -> None:
        layout = self.stepper.circuit.layout
        state = SearchState(
            self.level_starts,
            self._generated_counts,
            self._initial_counts,
            layout.fields,
            layout.cells,
            self._counterexamples,
        )
        with log_phase(f"checkpoint of {self.level_starts[-1]:,} states"):
            self._directory.save_checkpoint(state, self._log)

    def _advance_level(self) -> None:
        with self._convert_disk_errors():
            super()._advance_level()
            # A checkpoint has neither a pending counterexample nor a level that --max-states has cut.
            is_consistent = not self._deferred_candidates and len(self._log) == self.level_starts[-1]
            is_due = self._options.work_dir and self._directory.is_checkpoint_due
            if is_due and is_consistent and not self.is_finished:
                self._save_checkpoint()

    def _confirm_counterexample(
        self, path: list[State], check: Check | None, choice_witnesses: ChoiceWitnesses | None
    ) -> None:
        super()._confirm_counterexample(path, check, choice_witnesses)
        names, check_index = name_choices(self.model), self.model.checks.index(check) if check else None
        witnesses = {names[site]: values for site, values in (choice_witnesses or {}).items()}
        self._counterexamples.append(StoredCounterexample(check_index, path, witnesses))

    def _install_circuit(self, circuit: Circuit, discharged_checks: Sequence[Check] = ()) -> None:
        self._drop_shards()
        super()._install_circuit(circuit, discharged_checks)

    def _refine_layout(self, candidates: list[NativeCandidate]) -> None:
        self._drop_shards()  # The encoder needs their memory.
        super()._refine_layout(candidates)

    def _drop_shards(self) -> None:
        self._has_loaded_shards = False
        self._shards.drop_shards()

    @log_phase("loading of the shards")
    def _load_shards(self) -> None:
        stepper = self.stepper
        passes = list(map(strip_pass, stepper.passes))
        self._shards.create_shards(
            ShardSettings(
                passes, stepper.width, stepper.key_offset, self._is_on_disk, self._options.max_memory
            )
        )
        for _, rows in self._log.read_chunks(range(self.level_starts[-1]), self._shards.chunk_bytes):
            self._shards.add_rows(rows, is_visited=True)
        self._has_loaded_shards = True

    def _generate_level(self, level: Level) -> Level:
        while True:
            try:
                return self._attempt_level(
                    Level(is_discarded=level.is_discarded, ends_at_violation=level.ends_at_violation)
                )
            except MemoryFullError:
                log_event("the states exceed the memory budget, and move to disk")
                self._is_on_disk = True
            except WorkerLostError as error:
                self._restart_count += 1
                if self._restart_count > TUNING.max_cluster_restarts:
                    raise
                self.recorder.warnings.append(f"{error.message}, so its level was searched again")
            # An evaluated invariant would skip the states that it has seen in the failed attempt.
            self._install_circuit(self.stepper.circuit)

    def _attempt_level(self, level: Level) -> Level:
        self._log.truncate_rows(self.level_starts[-1])
        if not self._has_loaded_shards:
            self._load_shards()
        if len(self.level_starts) == 1:
            self._add_initial_states(level)
        else:
            self._expand_last_level(level)
        if not level.is_discarded:
            for rows in self._shards.generate_new_rows():
                self._log.append_rows(rows)
            if (state_count := self._shards.count_states()) != len(self._log):
                raise WorkerLostError(f"the shards have {state_count:,} of {len(self._log):,} states")
        return level

    def _add_initial_states(self, level: Level) -> None:
        names = [transition.name or "Init" for transition in self.stepper.circuit.initial.transitions]
        for steps in self.stepper.generate_initial_batches():
            level.add_candidates(steps.candidates)
            level.add_counts(names, steps.generated, Counter())
            if level.is_discarded:
                return
            self._shards.add_rows(steps.rows, is_visited=False)

    def _expand_last_level(self, level: Level) -> None:
        shards, quotas = self._shards, [strip_pass(kernel_pass).quotas for kernel_pass in self.stepper.passes]
        names = [transition.name for transition in self.stepper.circuit.next.transitions]
        indices = range(*self.level_starts[-2:])
        chunk_size = min(
            self._batch_size * shards.batches_per_task, math.ceil(len(indices) / shards.parallel_chunk_count)
        )
        all_chunks = self._log.read_chunks(indices, 8 * self._log.width * chunk_size)
        for chunks in batched(all_chunks, shards.parallel_chunk_count, strict=False):
            expansions = shards.expand_chunks(
                [rows for _, rows in chunks], self._batch_size, not level.is_discarded
            )
            for (start, rows), (generated, hits) in zip(chunks, expansions, strict=True):
                level.add_counts(names, generated, Counter())
                for invariant in self._evaluated_invariants:
                    level.add_candidates(invariant.find_candidates(rows, start))
                for hit in hits:
                    if quotas[hit.pass_index][hit.bad_state_index]:
                        quotas[hit.pass_index][hit.bad_state_index] -= 1
                        level.add_candidates([self._worker.decode_hit(hit, rows, start)])
            if level.ends_at_violation and level.has_violated_state:
                return

    def _commit_level(self) -> int:
        return len(self._log)

    def _read_rows(self, indices: IntegerArray) -> Rows:
        """`indices` must be close together."""
        start = int(indices.min())
        return self._log.read_rows(start, int(indices.max()) + 1)[indices - start]

    @log_phase("conversion of the stored states")
    def _repack_rows(self, conversion: ProgramRunner) -> list[int]:
        self._directory.delete_other_logs(self._log)
        log = self._directory.create_log(self.stepper.width)
        for start, rows in self._log.read_chunks(range(self.level_starts[-1]), TUNING.chunk_bytes):
            converted = conversion.run_program(rows, np.full(1, SEARCH_TUNING.max_repacking_witnesses))
            if converted.bad_state_hits:
                return [start + index for _, index, _ in converted.bad_state_hits]
            log.append_rows(converted.rows)
        self._log = log
        self._directory.delete_other_logs(log)
        return []

    def find_path(self, row: int) -> list[State]:
        path = [row]
        for level in range(int(np.searchsorted(self.level_starts, row, side="right")) - 1, 0, -1):
            path.append(self._find_parent(path[-1], range(*self.level_starts[level - 1 : level + 1])))
        return list(map(self.get_state, reversed(path)))

    def _find_parent(self, child: int, indices: range) -> int:
        """A step changes few bits, so the nearest states are expanded first."""
        chunk_size = SEARCH_TUNING.rescan_batch_rows
        for max_distance in *TUNING.parent_distances_bits, math.inf:
            for start in indices[::chunk_size]:
                rows = self._log.read_rows(start, min(start + chunk_size, indices.stop))
                differences = (rows ^ self._log.read_rows(child, child + 1))[:, : self.stepper.packing.width]
                parents = start + np.flatnonzero(np.bitwise_count(differences).sum(axis=1) <= max_distance)
                if len(parents):
                    # This may refine the layout, so the child is read again.
                    steps = self._reexpand_rows(parents)
                    is_child = (steps.rows == self._log.read_rows(child, child + 1)).all(axis=1)
                    if is_child.any():
                        return int(parents[steps.origins[is_child.argmax(), 0]])
        raise InternalError(f"state {child} has no predecessor in the level before it")

    def build_graph(self, atoms: Sequence[TemporalAtom]) -> StateGraph:
        raise InternalError("a partitioned search has no state graph")
