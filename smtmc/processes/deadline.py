"""The point in time at which a command's timeout expires."""

import math
import time
from typing import NamedTuple, Self


class Deadline(NamedTuple):
    """`end_time` is on the clock of `time.monotonic`. `reason` starts the message of an expired run."""

    end_time: float = math.inf
    reason: str = ""

    @classmethod
    def from_timeout(cls, timeout: float | None, prefix: str = "") -> Self:
        if timeout is None:
            return cls()
        return cls(time.monotonic() + timeout, f"{prefix}timed out after {timeout:g} s")

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.end_time - time.monotonic())

    @property
    def is_expired(self) -> bool:
        return not self.seconds_left

    def extend_to(self, min_seconds_left: float) -> Self:
        return self._replace(end_time=max(self.end_time, time.monotonic() + min_seconds_left))


NO_DEADLINE = Deadline()
