"""Attributes the gates, the work and the time of building a graph to cost centers, such as source terms."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from smtmc.circuits.aig.graph import AndInverterGraph
from smtmc.circuits.tuning import TUNING
from smtmc.model.errors import SourceLocation
from smtmc.model.order import abbreviate_text
from smtmc.model.terms import Term

# A term with a location, the index of a variable whose value is stored, or the description of another task.
type CostCenter = Term | int | str


@dataclass(slots=True)
class _Cost:
    gate_count: int = 0
    work: int = 0
    seconds: float = 0


class CostProfile:
    """Charges all work on `graph` to the current cost center, exclusive of the centers nested in it."""

    def __init__(self, graph: AndInverterGraph) -> None:
        self._graph = graph
        self._center: CostCenter = "the branches of actions"
        self._costs: defaultdict[CostCenter, _Cost] = defaultdict(_Cost)
        self._start = len(graph), graph.work, time.perf_counter()

    def switch_center(self, center: CostCenter) -> CostCenter:
        """Make `center` current, and return the previous center."""
        previous_center, start = self._center, self._start
        self._center = center
        self._start = end = len(self._graph.left), self._graph.work, time.perf_counter()
        cost = self._costs[previous_center]
        cost.gate_count += end[0] - start[0]
        cost.work += end[1] - start[1]
        cost.seconds += end[2] - start[2]
        return previous_center

    def describe_largest_costs(self, variable_names: Sequence[str], with_seconds: bool = False) -> list[str]:
        """Return a line for each of the centers with the most work, in descending order."""
        self.switch_center(self._center)
        # One source expression may be several terms.
        totals: defaultdict[SourceLocation | str, _Cost] = defaultdict(_Cost)
        for center, cost in self._costs.items():
            if isinstance(center, Term):
                total = totals[center.location or ""]
            else:
                total = totals[center if isinstance(center, str) else f"storing {variable_names[center]}"]
            total.gate_count += cost.gate_count
            total.work += cost.work
            total.seconds += cost.seconds
        largest = sorted(totals.items(), key=lambda pair: -pair[1].work)[: TUNING.reported_cost_centers]
        return [
            f"{cost.work / self._graph.work:.0%} of the work ({cost.gate_count:,} gates"
            f"{f', {cost.seconds:.2f} s' * with_seconds}) for {_describe_subject(subject)}"
            for subject, cost in largest
            if cost.work
        ]


def _describe_subject(subject: SourceLocation | str) -> str:
    if isinstance(subject, str):
        return subject
    return f"`{abbreviate_text(subject.source[subject.column - 1 :].strip(), 50)}` at {subject}"
