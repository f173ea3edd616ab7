"""The base of the reference search and the interpreter's: levels, parent pointers, limits and counts."""

import gc
import math
import time
from abc import ABC, abstractmethod
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from itertools import groupby, pairwise

from smtmc.counterexamples.property_monitor import NO_PARENT, PropertyMonitor
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.engines.bfs.liveness import LivenessChecker
from smtmc.engines.bfs.search_statistics import SearchStatistics
from smtmc.engines.bfs.tuning import TUNING
from smtmc.model.errors import LimitError
from smtmc.model.model import SAFETY_KINDS, Model
from smtmc.model.terms import walk_terms
from smtmc.model.values import State
from smtmc.options import BfsOptions, Progress
from smtmc.processes.resources import get_available_memory
from smtmc.result.result import Result
from smtmc.temporal.state_graph import StateGraph
from smtmc.temporal.translation import TemporalAtom


class LevelSearch(ABC):
    """A search in TLC's order that can be paused. The caller decides the liveness checks.

    States are numbered in the order found, and `parents` has the index of each one's first predecessor.
    """

    engine_name: str

    def __init__(self, model: Model, options: BfsOptions) -> None:
        self.model, self.options = model, options
        self.recorder = VerdictRecorder(model, options.keep_going, options.seed, options.allow_vacuous)
        self.parents = array("i")
        self.level_starts = [0]
        self.expanded_count = self.generated_count = 0
        self.cpu_seconds = 0.0
        self.is_finished = False
        self.is_complete = False  # Whether every reachable state has been expanded.
        self.limit: LimitError | None = None  # The limit that stopped the search.
        self._evaluator = self.recorder.evaluator
        self._initial_counts: tuple[int, int] | None = None
        self._new_by_action: Counter[str] = Counter()
        self._generated_by_action: Counter[str] = Counter()
        self._monitor = PropertyMonitor(self.recorder, self.find_path)
        self._exploration = self._explore_levels()
        self._evaluator.effects.get_statistics = self._get_statistics
        self._evaluator.effects.restore_search_position = self._restore_position
        self._indices_by_state: dict[State, int] = {}

    @abstractmethod
    def get_state(self, index: int) -> State: ...

    @abstractmethod
    def build_graph(self, atoms: Sequence[TemporalAtom]) -> StateGraph: ...

    @abstractmethod
    def _add_initial_states(self) -> Iterator[None]:
        """Generate and check the initial states. Yield wherever the search may be paused."""

    @abstractmethod
    def _expand_level(self, stop: int) -> Iterator[None]:
        """Advance `expanded_count` to `stop`, unless `_should_leave_level`. Yield as above."""

    @property
    def levels(self) -> list[list[State]]:
        """The states of each completely generated level."""
        bounds = pairwise(self.level_starts)
        return [list(map(self.get_state, range(start, end))) for start, end in bounds if end > start]

    @property
    def term_count(self) -> int:
        """The size of Next and of the undecided safety checks."""
        checks = self.recorder.get_undecided_checks(*SAFETY_KINDS)
        return sum(1 for _ in walk_terms(self.model.next, *(check.term for check in checks)))

    @property
    def depth(self) -> int:
        return bisect_left(self.level_starts, len(self.parents))

    @property
    def explored_extent(self) -> tuple[int, int]:
        return self.expanded_count, self.depth

    def find_path(self, index: int) -> list[State]:
        path = []
        while index != NO_PARENT:
            path.append(self.get_state(index))
            index = self.parents[index]
        return path[::-1]

    def expand_states(self, seconds: float = math.inf) -> bool:
        """Search for about `seconds`. Return `is_finished`."""
        deadline, start_time = time.monotonic() + seconds, time.process_time()
        # States contain no reference cycles, and the collector would traverse them repeatedly.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            for _ in self._exploration:
                if time.monotonic() >= deadline:
                    return False
        except LimitError as error:
            self.stop_search(error)
        except MemoryError:
            self.stop_search(LimitError("out of memory"))
        finally:
            self.cpu_seconds += time.process_time() - start_time
            if was_collecting:
                if len(self.parents) > TUNING.min_gc_freeze_states:
                    gc.freeze()
                gc.enable()
        self.is_finished = True
        return True

    def stop_search(self, limit: LimitError) -> None:
        self._exploration.close()
        self.limit, self.is_finished = limit, True
        self._monitor.report_counterexamples()

    def advance_search(self, liveness: LivenessChecker, progress: Progress) -> bool:
        """Search until the next progress report is due. Return True if the search is over."""
        if self.expand_states(TUNING.progress_seconds) or liveness.check_liveness_if_due(self):
            return True
        if not get_available_memory(self.options.max_memory):
            self.stop_search(
                LimitError("the search reached the memory limit; see --max-memory and --work-dir")
            )
            return True
        progress(self.build_result())
        return False

    def finish_search(self, liveness: LivenessChecker, progress: Progress) -> None:
        while not self.advance_search(liveness, progress):
            pass

    def build_result(self, is_final: bool = True) -> Result:
        """Return the final result, or an interim one if the search is not finished."""
        by_action = (self._new_by_action, self._generated_by_action) if self.options.coverage else None
        distinct_count = len(self.parents)
        statistics = SearchStatistics(
            distinct_count,
            self.generated_count,
            self.depth,
            distinct_count - self.expanded_count,
            self._initial_counts,
            self._count_outdegrees()
            if self.options.counts_outdegrees and self.is_finished and is_final
            else None,
        )
        return statistics.build_result(
            self.recorder, self.engine_name, self.is_complete and is_final, self.limit, by_action
        )

    def _count_outdegrees(self) -> dict[int, int]:
        """`parents` is sorted, so the states that one expansion added are adjacent."""
        counts = Counter(len(list(group)) for parent, group in groupby(self.parents) if parent != NO_PARENT)
        return counts + Counter({0: self.expanded_count - counts.total()})

    def _get_statistics(self) -> dict[str, int]:
        distinct, starts = len(self.parents), self.level_starts
        return {
            "distinct": distinct,
            "generated": self.generated_count,
            "diameter": self.depth,
            "queue": max(0, distinct - self.expanded_count - (len(starts) > 1)),
            "initial": starts[1] if len(starts) > 1 else distinct,
        }

    def _restore_position(self, state: State) -> None:
        """TLC evaluates a temporal formula's atoms in `state` right after it has expanded that state."""
        indices, effects = self._indices_by_state, self._evaluator.effects
        indices |= {self.get_state(index): index for index in range(len(indices), len(self.parents))}
        if (index := indices.get(state)) is not None:
            effects.level = bisect_right(self.level_starts, index)
            queue_length = bisect_right(self.parents, index) - index - 1
            effects.get_statistics = (self._get_statistics() | {"queue": queue_length}).copy

    def _explore_levels(self) -> Generator[None]:
        if self.recorder.is_finished:
            return
        yield from self._add_initial_states()
        self._initial_counts = len(self.parents), self.generated_count
        while True:
            self.level_starts.append(len(self.parents))
            self._monitor.report_counterexamples(initial=False)
            self.is_complete = self.expanded_count == len(self.parents) and not self.recorder.is_finished
            if self.is_complete or self.recorder.is_finished:
                return
            yield
            if self.depth >= (self.options.max_depth or math.inf):
                raise LimitError(f"the search reached the limit of depth {self.depth}")
            yield from self._expand_level(len(self.parents))

    def _should_leave_level(self) -> bool:
        """Return whether the run ends here. The first violation in a huge level is reported at once."""
        is_huge = self.level_starts[-1] - self.level_starts[-2] > TUNING.max_finished_level_states
        if is_huge and self.options.stops_within_level:
            self._monitor.report_counterexamples()
        return self._monitor.has_failed_expansion or self.recorder.is_finished

    def _report_initial_violations(self) -> None:
        """Init may be infinite, so its violations cannot all wait for its end."""
        if self.generated_count > TUNING.initial_states_before_report and not self.options.keep_going:
            self._monitor.report_counterexamples()

    def _make_state_limit_error(self) -> LimitError:
        return LimitError(f"the search reached the limit of {len(self.parents):,} states")
