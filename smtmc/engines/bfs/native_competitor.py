"""Gives the native search a share of the interpreter's time, and an advance on the time that is projected."""

import gc
import math
import time

from smtmc.engines.bfs.level_search import LevelSearch
from smtmc.engines.bfs.search_statistics import project_state_count
from smtmc.engines.bfs.tuning import TUNING
from smtmc.model.phases import log_event
from smtmc.options import Progress
from smtmc.processes.resources import get_core_count
from smtmc.processes.runner import ProcessGroup, Task
from smtmc.result.result import Result
lazy from smtmc.native.program import load_kernels


class NativeCompetitor:
    """Runs `task` in a child, in turns with `search`. The states that it finds earn it more time."""

    def __init__(self, processes: ProcessGroup[None], task: Task, search: LevelSearch) -> None:
        self._processes, self._task, self._search = processes, task, search
        self._min_budget = TUNING.native_start_seconds + search.term_count * TUNING.encoding_seconds_per_term
        self._used_seconds, self._state_count = 0.0, 0

    def _compute_budget(self) -> float:
        search = self._search
        distinct_count = max(1, len(search.parents))
        seconds_per_state = search.cpu_seconds / distinct_count / (search.options.workers or get_core_count())
        projected_count = min(project_state_count(search.level_starts), search.options.max_states or math.inf)
        # Early growth says little about the end, and a violation may come first, so this advance is capped.
        is_long = projected_count * seconds_per_state > TUNING.long_search_seconds
        advance_seconds = min(
            min(projected_count, distinct_count * TUNING.max_projected_growth)
            * seconds_per_state
            * TUNING.native_time_fraction,
            TUNING.long_search_advance_seconds if is_long else TUNING.advance_seconds,
        )
        share_seconds = min(
            advance_seconds + distinct_count * seconds_per_state * TUNING.native_time_fraction,
            (projected_count - search.expanded_count) * seconds_per_state,
        )
        return share_seconds + self._state_count * seconds_per_state

    def run_if_due(self, progress: Progress) -> Result | None:
        """Run the task until it has used its budget. Return its result, if that ends the search."""
        processes = self._processes
        if self._compute_budget() < (
            self._used_seconds + TUNING.progress_seconds if processes else self._min_budget
        ):
            return None
        if not processes:
            load_kernels()
            # In a fork, collecting an inherited state table would unmap memory that the fork has reused.
            gc.freeze()
            processes.start_task(
                None, self._task, thread_count=self._search.options.workers or get_core_count()
            )
            self._min_budget = math.inf
        with processes.resume_task(None):
            while processes and (seconds_left := self._compute_budget() - self._used_seconds) > 0:
                start_time, reports = (
                    time.monotonic(),
                    processes.wait_for_reports(min(seconds_left, TUNING.progress_seconds)),
                )
                self._used_seconds += time.monotonic() - start_time
                for _, result, is_final in reports:
                    if is_final and result.engine:
                        return result
                    if result.kind == "internal":
                        warning = f"the native search stopped with an internal error: {result.message}"
                        self._search.recorder.warnings.append(warning)
                    if is_final:
                        log_event(f"the native search has ended: {result.message}")
                    self._state_count = result.distinct or 0
                    if self._state_count > len(self._search.parents):
                        progress(result)
        return None
