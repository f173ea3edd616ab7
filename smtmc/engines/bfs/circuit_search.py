"""A breadth-first search over the Circuit: its levels, its counterexamples and its layout refinements."""

import math
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial

import numpy as np

from smtmc.circuits.layout.layout import Layout
from smtmc.circuits.system.circuit import Circuit, RefinementWitness
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.counterexamples.violations import rank_violation
from smtmc.encoder.circuit_encoder import EncodingOptions
from smtmc.encoder.layout_refiner import LayoutRefiner
from smtmc.engines.bfs.depth_limit import DepthLimit
from smtmc.engines.bfs.liveness import LivenessChecker
from smtmc.engines.bfs.search_statistics import SearchStatistics
from smtmc.engines.bfs.tuning import TUNING
from smtmc.kernels.constants import LANE_COUNT
from smtmc.model.errors import InternalError, LimitError
from smtmc.model.model import SAFETY_KINDS, Check, ChoiceWitnesses, Model
from smtmc.model.terms import Term, is_tabulated
from smtmc.model.values import State
from smtmc.native.beam_search import run_beam_search
from smtmc.native.evaluator_fallback import EvaluatedInvariant, is_confirmed
from smtmc.native.packing import Packing
from smtmc.native.program import IntegerArray, ProgramRunner, Rows, copy_with_padding
from smtmc.native.stepper import NativeCandidate, StepBatch, Stepper
from smtmc.options import BfsOptions, Progress
from smtmc.processes.resources import get_available_memory
from smtmc.result.result import Result
from smtmc.temporal.state_graph import StateGraph
from smtmc.temporal.translation import TemporalAtom
lazy from smtmc.solvers.static_checks import FULLY_DISCHARGED, discharge_checks


@dataclass
class Level:
    """The result of expanding one level. The counters are by action name."""

    generated: Counter[str] = field(default_factory=Counter)
    new_counts: Counter[str] = field(default_factory=Counter)
    candidates: list[NativeCandidate] = field(default_factory=list)
    # Whether the level will be expanded again or abandoned, so that its successors need not be stored.
    is_discarded: bool = False
    ends_at_violation: bool = False

    @property
    def has_violated_state(self) -> bool:
        return self.is_discarded and any(
            candidate.successor is None and candidate.bad_state.cause == "violation"
            for candidate in self.candidates
        )

    def add_candidates(self, candidates: list[NativeCandidate]) -> None:
        self.candidates += candidates
        if any(candidate.successor is None for candidate in candidates):
            self.is_discarded = True

    def add_counts(self, names: list[str], generated: IntegerArray, new_counts: Counter[int]) -> None:
        """Add the counts by transition index. `names` has the action name of each transition."""
        for index in np.flatnonzero(generated).tolist():
            self.generated[names[index]] += int(generated[index])
            self.new_counts[names[index]] += new_counts[index]


class CircuitSearch(ABC):
    """A search that advances one level at a time. A subclass stores the states, as numbered rows.

    The states of level `i` are the rows from `level_starts[i]` up to `level_starts[i + 1]`.
    """

    def __init__(self, model: Model, options: BfsOptions, refiner: LayoutRefiner, is_ordered: bool) -> None:
        self.model, self.refiner = model, refiner
        self.recorder = VerdictRecorder(model, options.keep_going, options.seed, options.allow_vacuous)
        self.recorder.include_warnings(refiner.evaluator)
        self.level_starts, self.is_finished = [0], self.recorder.is_finished
        self.limit: LimitError | None = None
        self._options, self._max_bytes = options, get_available_memory(options.max_memory)
        self._is_level_rejected = DepthLimit(model).is_level_rejected
        self._generated_counts: Counter[str] = Counter()
        self._new_counts: Counter[str] = Counter()
        self._initial_counts: tuple[int, int] | None = None
        self._deferred_candidates: list[NativeCandidate] = []
        self._fanout = 8.0
        self._get_stepper = lru_cache(1)(partial(Stepper, ordered=is_ordered))

    @abstractmethod
    def find_path(self, row: int) -> list[State]:
        """Return a shortest path to `row`. Parents are not stored, so each level is expanded again."""

    @abstractmethod
    def build_graph(self, atoms: Sequence[TemporalAtom]) -> StateGraph: ...

    @abstractmethod
    def _read_rows(self, indices: IntegerArray) -> Rows: ...

    @abstractmethod
    def _generate_level(self, level: Level) -> Level:
        """Check the last level, or Init, and store the new states after the others. This may be repeated."""

    @abstractmethod
    def _commit_level(self) -> int:
        """Keep the generated level, and return the number of rows."""

    @abstractmethod
    def _repack_rows(self, conversion: ProgramRunner) -> list[int]:
        """Convert the rows of the committed levels, or else return the indices of some that overflow."""

    def _install_circuit(self, circuit: Circuit, discharged_checks: Sequence[Check] = ()) -> None:
        checks = [
            check
            for check in self.recorder.get_undecided_checks(*SAFETY_KINDS)
            if check not in discharged_checks
        ]
        self.stepper = self._get_stepper(
            circuit, tuple(check for check in checks if check.term in circuit.predicates)
        )
        self._worker = self.stepper.create_worker()
        self._evaluated_invariants = [
            EvaluatedInvariant(self.refiner.evaluator, self.stepper, check, self._max_bytes)
            for check in checks
            if check.term not in circuit.predicates
        ]
        self._has_discharged_checks = False

    def _run_beam_search(
        self, circuit: Circuit, start_depths: dict[State, int], max_depth: float, encoding_work: int
    ) -> Iterator[RefinementWitness]:
        self._install_circuit(circuit)
        with suppress(LimitError):
            for witness in run_beam_search(self.stepper, start_depths, max_depth, encoding_work):
                self.refiner.extend_horizon(int(min(max_depth, witness.depth + TUNING.lookahead_steps)))
                yield witness

    @property
    def is_complete(self) -> bool:
        return self.is_finished and not self.limit and not self.recorder.is_finished

    def build_result(self, is_final: bool = True) -> Result:
        """Return the final result, or an interim one if the search is not finished."""
        starts = self.level_starts if self.is_finished else self.level_starts[:-1] or [0]
        statistics = SearchStatistics(
            starts[-1],
            self._generated_counts.total(),
            len(set(starts)) - 1,
            self.level_starts[-1] - self.explored_extent[0],
            self._initial_counts,
        )
        coverage = (self._new_counts, self._generated_counts) if self._options.coverage else None
        return statistics.build_result(
            self.recorder, "native", self.is_complete and is_final, self.limit, coverage
        )

    @property
    def explored_extent(self) -> tuple[int, int]:
        return self.level_starts[-2:][0], len(self.level_starts) - 1

    def expand_level(self) -> bool:
        """Check the last level and generate the next. Return `is_finished`."""
        if self.is_finished:
            return True
        try:
            self._advance_level()
        except MemoryError:
            self.limit = LimitError("out of memory")
        except LimitError as error:
            self.limit = error
        if self.limit:
            self.level_starts, self.is_finished = self.level_starts[:-1] or [0], True
        return self.is_finished

    def _advance_level(self) -> None:
        depth, options = len(self.level_starts) - 1, self._options
        has_states = depth > 0 and self.level_starts[-1] > self.level_starts[-2]
        is_rejected = has_states and self._is_level_rejected(depth)
        is_at_max_depth = depth >= (options.max_depth or math.inf) and not is_rejected
        is_last = has_states and (
            is_at_max_depth or self.level_starts[-1] >= (options.max_states or math.inf)
        )
        is_final = is_last or is_rejected
        is_huge = (
            depth > 0 and self.level_starts[-1] - self.level_starts[-2] > TUNING.max_finished_level_states
        )
        may_leave_level = is_huge and options.stops_within_level and not is_final
        while True:
            self._discharge_step_checks()
            level = self._generate_level(Level(is_discarded=is_final, ends_at_violation=may_leave_level))
            if is_final:
                level.candidates = [candidate for candidate in level.candidates if _is_state_check(candidate)]
            if self._resolve_candidates(level.candidates):
                break
            if self.recorder.is_finished:
                self.is_finished = True
                return
        if is_rejected and not is_last:
            self.level_starts[-1], self.is_finished = self.level_starts[-2], True
            return
        row_count = self._commit_level()
        self.level_starts.append(min(row_count, options.max_states or row_count))
        if is_last:
            bound = f"depth {depth}" if is_at_max_depth else f"{self.level_starts[-1]:,} states"
            raise LimitError(f"the search reached the limit of {bound}")
        self._generated_counts += level.generated
        if level.new_counts and not self._is_level_rejected(depth + 1):
            self._new_counts += level.new_counts
        if depth:
            self._fanout = max(
                1, level.generated.total() / max(1, self.level_starts[-2] - self.level_starts[-3])
            )
        else:
            self._initial_counts = self.level_starts[1], level.generated.total()
        self.is_finished = self.level_starts[-1] == self.level_starts[-2] and not self._deferred_candidates

    def _discharge_step_checks(self) -> None:
        """Drop the step checks that a solver proves, which in a large search beats testing each step."""
        if (
            not self._has_discharged_checks
            and self.stepper.constraint_pass
            and self.level_starts[-1] > TUNING.min_static_check_states
        ):
            if step_checks := [check for check in self.stepper.checks if check.kind == "step"]:
                circuit, residues = discharge_checks(self.stepper.circuit, step_checks)
                self._install_circuit(
                    circuit, [check for check in step_checks if residues[check] == FULLY_DISCHARGED]
                )
            self._has_discharged_checks = True

    @property
    def _batch_size(self) -> int:
        """The number of rows to expand at once."""
        row_bytes = 8 * self.stepper.width
        return LANE_COUNT * max(1, round(TUNING.batch_bytes / (LANE_COUNT * row_bytes * self._fanout)))

    def _resolve_candidates(self, candidates: list[NativeCandidate]) -> bool:
        """Return whether the level is valid. If not, refine the layout or record a counterexample."""
        confirmed = list(filter(self._is_confirmed, candidates))
        spurious = [candidate for candidate in candidates if candidate not in confirmed]
        causes = {candidate.bad_state.cause for candidate in candidates}
        if "undefined" not in causes and any(
            candidate.bad_state.cause == "violation" for candidate in spurious
        ):
            raise InternalError("the evaluator does not confirm a violation that the native search found")
        # A step's trace is one state longer, so it is ranked with the candidates of the next level.
        reportable = [
            candidate for candidate in confirmed if candidate.successor is None
        ] + self._deferred_candidates
        if not spurious and not reportable:
            self._deferred_candidates = confirmed
            return True
        if reportable and all(candidate.bad_state.cause == "overflow" for candidate in spurious):
            self._report_counterexamples(reportable)
        else:
            self._refine_layout(self._reselect_candidates(spurious))
        return False

    def _is_confirmed(self, candidate: NativeCandidate) -> bool:
        return is_confirmed(self.refiner.evaluator, candidate, self._decode_candidate(candidate))

    def _decode_candidate(self, candidate: NativeCandidate) -> list[State]:
        """Return the last one or two states of the path to `candidate`."""
        states = [] if candidate.row is None else [self.get_state(candidate.row)]
        return states if candidate.successor is None else [*states, candidate.successor]

    def _report_counterexamples(self, candidates: list[NativeCandidate]) -> None:
        for candidate in sorted(
            candidates, key=lambda candidate: rank_violation(self.model, candidate.bad_state.check)
        ):
            check = candidate.bad_state.check
            if not self.recorder.is_finished and (
                check is None or check in self.recorder.get_undecided_checks(check.kind)
            ):
                prefix = [] if candidate.row is None else self.find_path(candidate.row)[:-1]
                self._confirm_counterexample(
                    prefix + self._decode_candidate(candidate), check, candidate.choice_witnesses
                )
        self._deferred_candidates = []
        if not self.recorder.is_finished:
            self._install_circuit(self.stepper.circuit)

    def _confirm_counterexample(
        self, path: list[State], check: Check | None, choice_witnesses: ChoiceWitnesses | None
    ) -> None:
        self.recorder.confirm_counterexample(path, check, choice_witnesses)

    def _reselect_candidates(self, candidates: list[NativeCandidate]) -> list[NativeCandidate]:
        """Return the spurious candidates to refine the layout for, given those that were found."""
        return candidates

    def _refine_layout(self, candidates: list[NativeCandidate]) -> None:
        old_layout, depth = self.stepper.circuit.layout, len(self.level_starts) - 2
        self.refiner.extend_horizon(depth + max(depth, TUNING.lookahead_steps))
        witnesses = [
            candidate.to_witness(self._decode_candidate(candidate), depth) for candidate in candidates
        ]
        self._install_circuit(self.refiner.refine_layout(witnesses, self._run_beam_search))
        self._convert_rows(old_layout)

    def _convert_rows(self, old_layout: Layout) -> None:
        """Repack the rows from `old_layout` to the circuit's, which is refined until they all fit.

        A set may have become a sorted list with a length limit, or a VIEW may now omit cases.
        """
        packing = Packing([len(field.values) for field in old_layout.fields])
        while indices := self._repack_rows(ProgramRunner(self.stepper.build_conversion(old_layout))):
            witnesses = [
                RefinementWitness(
                    [old_layout.unpack_state(packing.unpack_row(row))],
                    len(self.level_starts) - 2,
                    cause="a stored state that no longer fits",
                )
                for row in self._read_rows(np.array(indices))
            ]
            self._install_circuit(self.refiner.refine_layout(witnesses, self._run_beam_search))

    def _expand_rows(self, parents: IntegerArray) -> StepBatch:
        """Return the steps from the rows at the indices `parents`. The origins are indices into `parents`."""
        steps = self._worker.expand_rows(copy_with_padding(self._read_rows(parents)))
        candidates = [
            candidate._replace(row=int(parents[candidate.row or 0])) for candidate in steps.candidates
        ]
        return steps._replace(candidates=candidates)

    def _reexpand_rows(self, parents: IntegerArray) -> StepBatch:
        """Return the steps from the already expanded `parents`, refining the layout as needed."""
        while True:
            self._worker.reset_quotas()
            steps = self._expand_rows(parents)
            spurious = [
                candidate
                for candidate in steps.candidates
                if not candidate.bad_state.check and not self._is_confirmed(candidate)
            ]
            if not spurious:
                return steps
            self._refine_layout(spurious)

    def get_state(self, row: int) -> State:
        return self.stepper.decode_state(self._read_rows(np.array([row]))[0])


def _is_state_check(candidate: NativeCandidate) -> bool:
    check = candidate.bad_state.check
    return candidate.successor is None and check is not None and check.kind != "deadlock"


def make_refiner(
    model: Model,
    predicates: Sequence[Term] = (),
    max_depth: float = math.inf,
) -> LayoutRefiner:
    terms = [check.term for check in model.get_checks(*SAFETY_KINDS)]
    required_terms = [*predicates, *(check.term for check in model.get_checks("initial", "deadlock"))]
    # A rejected state is not stored, so only gates can check it.
    has_constraints = model.constraints or model.action_constraints
    optional_terms = (
        ()
        if has_constraints
        else {check.term for check in model.get_checks("invariant")}.difference(required_terms)
    )
    # A table of an untranslated function would need a refinement for each new argument.
    encoded_terms = [term for term in terms if term not in optional_terms or not is_tabulated(term)]
    encoding_options = EncodingOptions(
        (*encoded_terms, *predicates),
        with_multiplicity=True,
        with_state_keys=True,
        optional_predicates=frozenset(optional_terms),
    )
    return LayoutRefiner(model, encoding_options, TUNING.lookahead_steps, max_depth)


def make_depth_limited_refiner(
    model: Model, options: BfsOptions, predicates: Sequence[Term]
) -> LayoutRefiner:
    """Return a refiner for a search that enforces the level constraints itself."""
    limit = DepthLimit(model)
    last_level = min(limit.find_first_rejected_level(), options.max_depth or math.inf)
    return make_refiner(limit.remaining_model, predicates, last_level - 1)


def finish_search[T: CircuitSearch](search: T, liveness: LivenessChecker, progress: Progress) -> T:
    report_time = time.monotonic()
    while not search.expand_level() and not liveness.check_liveness_if_due(search):
        if time.monotonic() - report_time > TUNING.progress_seconds:
            progress(search.build_result())
            report_time = time.monotonic()
    return search
