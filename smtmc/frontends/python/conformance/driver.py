"""Runs one path of a machine on a driver."""

import asyncio
import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from smtmc.frontends.python.conformance.state_graph import Path
from smtmc.frontends.python.modeling.codec import get_field_values
from smtmc.frontends.python.modeling.sources import convert_exception, describe_exception, locate_exception
from smtmc.model.errors import SourceLocation, UsageError


class Mismatch(NamedTuple):
    """`path` ends at the first state in which the implementation differs."""

    path: Path
    message: str
    location: SourceLocation | None = None


@dataclass(frozen=True)
class DriverRunner:
    """`timeout` is in seconds, for each async call."""

    start: Callable[[Any], Any]
    view: Callable[[Any], object]
    actions: Iterable[str]
    timeout: float

    def execute_path(self, path: Path) -> Mismatch | None:
        try:
            expected_values = [self.view(move.state) for move in path]
        except Exception as error:
            raise convert_exception(error, self.view) from None
        driver, length = None, 1
        with asyncio.Runner() as runner:

            def call_driver(function: Callable[..., Any], *args: Any) -> Any:
                result = function(*args)
                if inspect.isawaitable(result):
                    return runner.run(asyncio.wait_for(result, self.timeout))
                return result

            try:
                driver = call_driver(self.start, path[0].state)
                if missing := [name for name in ("observe", *self.actions) if not hasattr(driver, name)]:
                    raise UsageError(
                        f"the driver has no method for {', '.join(missing)}; define one for each action"
                    )
                for length, (move, expected) in enumerate(zip(path, expected_values, strict=True), 1):
                    if length > 1:
                        call_driver(getattr(driver, move.action), *move.args)
                    if (actual := call_driver(driver.observe)) != expected:
                        return Mismatch(path[:length], _describe_difference(actual, expected))
            except UsageError:
                raise
            except (Exception, asyncio.CancelledError) as error:
                message = f"the implementation raises {describe_exception(error)}"
                return Mismatch(path[:length], message, locate_exception(error))
            finally:
                # `close` may fail after a mismatch.
                with suppress(Exception):
                    call_driver(getattr(driver, "close", tuple))
        return None


def _describe_difference(actual: Any, expected: Any) -> str:
    if repr(actual) == repr(expected):
        return (
            f"the implementation has {actual!r}, which prints like the model's value but is not equal to it; "
            "if the module of its class has changed since it was imported, import it again"
        )
    actual_fields, expected_fields = (
        (get_field_values(actual), get_field_values(expected)) if type(actual) is type(expected) else ({}, {})
    )
    differences = [
        f"{name} = {value!r} where the model has {expected_fields[name]!r}"
        for name, value in actual_fields.items()
        if value != expected_fields[name]
    ]
    return "the implementation has " + (
        ", and ".join(differences) or f"{actual!r} where the model has {expected!r}"
    )
