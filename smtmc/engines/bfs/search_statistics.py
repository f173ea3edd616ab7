"""The counts of an explicit search, and the result that reports them."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.model.errors import LimitError
from smtmc.model.terms import Action, walk_terms
from smtmc.result.result import Result
from smtmc.result.text import format_count


class SearchStatistics(NamedTuple):
    distinct: int
    generated: int
    depth: int
    queue: int
    initial: tuple[int, int] | None
    outdegrees: dict[int, int] | None = None

    def build_result(
        self,
        recorder: VerdictRecorder,
        engine: str,
        is_complete: bool,
        limit: LimitError | None,
        by_action: tuple[Counter[str], Counter[str]] | None,
    ) -> Result:
        """Return the result. With coverage, `by_action` has each action's new and generated state counts."""
        model, coverage = recorder.evaluator.model, None
        if by_action:
            names = [
                *by_action[1],
                *(term.name for term in walk_terms(model.next) if isinstance(term, Action)),
            ]
            coverage = {name: (by_action[0][name], by_action[1][name]) for name in names}
        counts = f"{format_count(self.distinct, 'distinct state')} to depth {self.depth}"
        if is_complete:
            recorder.warnings += [
                f"action {name} never fires" for name, (_, count) in (coverage or {}).items() if not count
            ]
            message = f"no violation in all {counts}" if model.variables else "the assumptions hold"
        else:
            message = f"{limit}; no violation in {counts}" if limit else f"no violation in {counts}"
        return recorder.build_result(
            "holds" if is_complete else "unknown", message, engine=engine, coverage=coverage, **self._asdict()
        )


def project_state_count(level_starts: Sequence[int]) -> float:
    """Estimate the final number of states. The logarithm of level size is about quadratic in depth."""
    depth = len(level_starts) - 1
    if depth < 3:
        return math.inf
    span = max(1, depth // 5)
    early, middle, last = (
        math.log(max(1, level_starts[level] - level_starts[level - 1]))
        for level in (depth - 2 * span, depth - span, depth)
    )
    slope = (last - middle) / span
    # If growth has not slowed yet, assume that the largest level is at twice the depth.
    curvature = min((last - 2 * middle + early) / span**2, -abs(slope) / depth)
    return level_starts[-1] + sum(
        math.exp(min(last + slope * step + curvature * step * (step + span) / 2, 40))
        for step in range(1, min(2 * depth, 1000))
    )
