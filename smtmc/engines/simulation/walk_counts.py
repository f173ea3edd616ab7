"""The counts that a simulator reports."""

from typing import NamedTuple


class WalkCounts(NamedTuple):
    """A finished batch of `walks`, which have `states` in all and start from any of `initial_states`."""

    walks: int
    states: int
    initial_states: int
