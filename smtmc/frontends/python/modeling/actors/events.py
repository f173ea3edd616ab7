"""The events that a node receives, and the outputs that it returns."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Received:
    sender: int
    message: Any


@dataclass(frozen=True)
class Fired:
    timer: Any


@dataclass(frozen=True)
class Woken:
    wake: Any


@dataclass(frozen=True)
class Flushed:
    """`record` is now part of the durable state."""

    record: Any


@dataclass(frozen=True)
class Requested:
    """A client request. `number` counts the requests to one node from 0."""

    number: int


@dataclass(frozen=True)
class Reset:
    """The connection to `peer` was lost, with its in-flight messages."""

    peer: int


@dataclass(frozen=True)
class Restarted:
    pass


@dataclass(frozen=True)
class Started:
    """The first event of a node that has `starts=True`."""


Event = Started | Received | Fired | Woken | Flushed | Requested | Reset | Restarted


@dataclass(frozen=True)
class Send:
    to: int
    message: Any


@dataclass(frozen=True)
class SetTimer:
    timer: Any = 0


@dataclass(frozen=True)
class CancelTimer:
    timer: Any = 0


@dataclass(frozen=True)
class Persist:
    record: Any


@dataclass(frozen=True)
class Wake:
    wake: Any = 0


@dataclass(frozen=True)
class Reply:
    value: Any


@dataclass(frozen=True)
class Invoke:
    """Begins a client operation in the history. An earlier one that is still pending never completes."""

    request: Any


@dataclass(frozen=True)
class Return:
    """Completes the node's latest operation."""

    response: Any = None


Output = Send | SetTimer | CancelTimer | Persist | Wake | Reply | Invoke | Return
