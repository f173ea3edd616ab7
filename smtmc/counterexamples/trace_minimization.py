"""Trace minimization by delta debugging, for any representation of a trace."""

from contextlib import suppress
from itertools import pairwise
from typing import Protocol

from smtmc.model.errors import LimitError, UnsupportedError


class StepReplayer[Node](Protocol):
    """The transition relation and the bad-state condition, on the nodes of a trace."""

    def repeat_step(self, source: Node, before: Node, after: Node) -> Node | None:
        """Return the successor of `source` by the action from `before` to `after`, or None if disabled."""

    def is_admitted(self, before: Node, after: Node) -> bool:
        """Return whether the step satisfies the constraints."""

    def is_bad(self, before: Node, after: Node) -> bool:
        """Return whether a counterexample may end with this step."""


def minimize_trace[Node](trace: list[Node], replayer: StepReplayer[Node]) -> list[Node]:
    """Delete ever smaller chunks of steps from `trace`. At a limit, return the shortest trace so far."""
    step_count = len(trace) // 2
    with suppress(LimitError, UnsupportedError):
        while step_count:
            start = 0
            while start + step_count < len(trace):
                if shorter := _splice_trace(trace[: start + 1], trace[start + step_count :], replayer):
                    trace = shorter
                else:
                    start += step_count
            step_count //= 2
    return trace


def _splice_trace[Node](prefix: list[Node], suffix: list[Node], replayer: StepReplayer[Node]) -> list[Node]:
    """Extend `prefix` by each step of `suffix` that is enabled, up to a bad one. Return [] if none is bad."""
    for before, after in pairwise(suffix):
        if (node := replayer.repeat_step(prefix[-1], before, after)) is not None:
            prefix.append(node)
            if replayer.is_bad(*prefix[-2:]):
                return prefix
            if not replayer.is_admitted(*prefix[-2:]):
                break
    return []
