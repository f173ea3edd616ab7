"""Observes the user's code while CPython runs it."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType
from typing import Any

from smtmc.frontends.python.modeling.sources import is_user_frame

_NONDETERMINISTIC_MODULES = frozenset({"random", "_random", "secrets", "uuid", "time", "posix", "_thread"})
_CLOCK_METHODS = frozenset({"datetime.now", "datetime.utcnow", "datetime.today", "date.today"})


@contextmanager
def _register_callback(event: int, callback: Callable[..., object]) -> Iterator[int]:
    """Yield the ID of a monitoring tool that calls `callback` for `event`, once that is enabled."""
    tool_id = next(index for index in reversed(range(6)) if sys.monitoring.get_tool(index) is None)
    sys.monitoring.use_tool_id(tool_id, "smtmc")
    try:
        sys.monitoring.register_callback(tool_id, event, callback)
        yield tool_id
    finally:
        sys.monitoring.free_tool_id(tool_id)


@contextmanager
def record_results(code: CodeType) -> Iterator[list[Any]]:
    """Yield a list of the values that `code` returns within the block."""
    event, results = sys.monitoring.events.PY_RETURN, list[Any]()
    with _register_callback(event, lambda code, offset, result: results.append(result)) as tool_id:
        sys.monitoring.set_local_events(tool_id, code, event)
        yield results


@contextmanager
def record_nondeterministic_calls() -> Iterator[list[str]]:
    """Yield a list of the clocks, random sources and system calls that user code calls within the block.

    Only the first call from each location is examined, so that the code keeps its speed.
    """
    names: list[str] = []

    def examine_call(code: CodeType, offset: int, function: Any, first_argument: Any) -> object:
        if is_user_frame(sys._getframe(1)):
            owner = getattr(function, "__objclass__", None) or type(getattr(function, "__self__", None))
            name = getattr(function, "__qualname__", "")
            module = getattr(function, "__module__", None) or owner.__module__
            if module in _NONDETERMINISTIC_MODULES or name in _CLOCK_METHODS:
                names.append(name)
        return sys.monitoring.DISABLE

    with _register_callback(sys.monitoring.events.CALL, examine_call) as tool_id:
        sys.monitoring.restart_events()
        sys.monitoring.set_events(tool_id, sys.monitoring.events.CALL)
        yield names
