"""The public API for models of actors."""

from smtmc.frontends.python.modeling.actors.events import (
    CancelTimer,
    Event,
    Fired,
    Flushed,
    Invoke,
    Output,
    Persist,
    Received,
    Reply,
    Requested,
    Reset,
    Restarted,
    Return,
    Send,
    SetTimer,
    Started,
    Wake,
    Woken,
)
from smtmc.frontends.python.modeling.actors.history import Operation
from smtmc.frontends.python.modeling.actors.system import Actors, Node, World

__all__ = [
    "Actors",
    "CancelTimer",
    "Event",
    "Fired",
    "Flushed",
    "Invoke",
    "Node",
    "Operation",
    "Output",
    "Persist",
    "Received",
    "Reply",
    "Requested",
    "Reset",
    "Restarted",
    "Return",
    "Send",
    "SetTimer",
    "Started",
    "Wake",
    "Woken",
    "World",
]
