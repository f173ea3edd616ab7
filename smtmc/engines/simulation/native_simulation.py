"""Random walks on the native kernel, thousands at a time."""

import random
from collections.abc import Iterator

import numpy as np

from smtmc.circuits.system.circuit import Circuit
from smtmc.counterexamples.state_minimization import minimize_counterexample
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.encoder.circuit_encoder import EncodingOptions
from smtmc.encoder.layout_refiner import LayoutRefiner, RefinementLimitError
from smtmc.engines.simulation.interpreted_simulation import select_steps
from smtmc.engines.simulation.tuning import TUNING
from smtmc.engines.simulation.walk_counts import WalkCounts
from smtmc.model.errors import UnsupportedError
from smtmc.model.model import SAFETY_KINDS
from smtmc.model.values import State
from smtmc.native.evaluator_fallback import is_confirmed
from smtmc.native.program import IntegerArray, Rows, copy_with_padding
from smtmc.native.stepper import NativeCandidate, Stepper
from smtmc.options import SimulateOptions


class NativeSimulator:
    def __init__(self, recorder: VerdictRecorder, options: SimulateOptions) -> None:
        model = recorder.evaluator.model
        self._recorder, self._options = recorder, options
        self._rng = np.random.default_rng(options.walk_seed)
        encoding_options = EncodingOptions(tuple(check.term for check in model.get_checks(*SAFETY_KINDS)))
        self._refiner = LayoutRefiner(
            model, encoding_options, options.depth, max_refinements=TUNING.max_refinements
        )
        recorder.include_warnings(self._refiner.evaluator)
        self._install_circuit(self._refiner.build_validated_circuit())

    def _install_circuit(self, circuit: Circuit) -> None:
        self._stepper = Stepper(circuit, self._recorder.get_undecided_checks(*SAFETY_KINDS), self_loops=True)
        names = [transition.name for transition in circuit.next.transitions]
        self._action_indices = np.unique(np.array(names, str), return_inverse=True)[1]
        self._initial_rows: Rows | None = None
        # For each step, the rows of the active walks and their indices in the previous step.
        self._history: list[tuple[Rows, IntegerArray]] = []

    def run_walks(self) -> Iterator[WalkCounts]:
        remaining_count = self._options.runs
        while remaining_count and not self._recorder.is_finished:
            if self._initial_rows is None:
                self._initial_rows = self._sample_initial_rows()
            elif not len(self._initial_rows):
                return
            else:
                walk_count = min(
                    remaining_count,
                    TUNING.walks_per_batch,
                    max(1, TUNING.history_bytes // (self._initial_rows[0].nbytes * self._options.depth)),
                )
                if self._run_batch(
                    self._initial_rows[self._rng.integers(len(self._initial_rows), size=walk_count)]
                ):
                    remaining_count -= walk_count
                    state_count = sum(len(rows) for rows, _ in self._history)
                    yield WalkCounts(walk_count, state_count, len(self._initial_rows))

    def _sample_initial_rows(self) -> Rows | None:
        """Return the initial states, or None if a candidate among them requires a restart."""
        row_batches = [np.zeros((0, self._stepper.width), np.uint64)]
        for steps in self._stepper.generate_initial_batches(random.Random(self._options.walk_seed)):
            if not self._process_candidates(steps.candidates):
                return None
            row_batches.append(steps.rows.copy())
        rows = np.concatenate(row_batches)
        if not len(rows) and self._stepper.is_init_sampled:
            raise UnsupportedError("the initial states are too sparse to sample; use --engine reference")
        return rows

    def _run_batch(self, start_rows: Rows) -> bool:
        """Run a walk from each of `start_rows`. Return False if a candidate interrupted the batch."""
        worker = self._stepper.create_worker()
        self._history = [(copy_with_padding(start_rows), np.zeros(0, np.int64))]
        while len(rows := self._history[-1][0]):
            steps, is_last = worker.expand_rows(rows), len(self._history) >= self._options.depth
            # At the depth limit, a candidate that concerns a successor is out of range.
            candidates = [
                candidate
                for candidate in steps.candidates
                if not is_last or (candidate.successor is None and candidate.bad_state.cause != "overflow")
            ]
            if not self._process_candidates(candidates):
                return False
            if is_last:
                break
            selected_steps = select_steps(
                self._rng, steps.origins[:, 0], self._action_indices[steps.origins[:, 1]]
            )
            self._history.append(
                (
                    copy_with_padding(steps.rows[selected_steps]),
                    steps.origins[selected_steps, 0].astype(np.int64),
                )
            )
        return True

    def _decode_path(self, candidate: NativeCandidate, length: int) -> list[State]:
        """Return the last `length` states of the walk to `candidate`, and its successor if any."""
        path, row = [] if candidate.successor is None else [candidate.successor], candidate.row
        for rows, parent_indices in reversed(self._history[-length:] if row is not None else []):
            path.append(self._stepper.decode_state(rows[row]))
            row = parent_indices.item(row or 0) if len(parent_indices) else None
        return path[::-1]

    def _process_candidates(self, candidates: list[NativeCandidate]) -> bool:
        """Return True if `candidates` is empty. Otherwise record a counterexample or refine the layout."""
        if not candidates:
            return True
        refiner, circuit = self._refiner, self._stepper.circuit
        confirmed = next(
            (
                candidate
                for candidate in candidates
                if is_confirmed(refiner.evaluator, candidate, self._decode_path(candidate, 1))
            ),
            None,
        )
        if confirmed:
            path = self._decode_path(confirmed, len(self._history))
            check = confirmed.bad_state.check
            path = (
                path
                if confirmed.choice_witnesses
                else minimize_counterexample(refiner.evaluator, path, check)
            )
            self._recorder.confirm_counterexample(path, check, confirmed.choice_witnesses)
        else:
            depth = len(self._history) - 1
            witnesses = [
                candidate.to_witness(self._decode_path(candidate, 1), depth) for candidate in candidates
            ]
            try:
                circuit = refiner.refine_layout(witnesses)
            except RefinementLimitError as error:
                raise UnsupportedError(f"{error.message}, or use --engine reference") from None
        if not self._recorder.is_finished:
            self._install_circuit(circuit)
        return False
