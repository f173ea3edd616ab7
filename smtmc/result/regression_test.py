"""Turns a counterexample into a pytest module."""

import os
import re
from pathlib import Path
from pprint import pformat

from smtmc import __version__
from smtmc.model.request import Request
from smtmc.result.itf import encode_trace
from smtmc.result.result import Result, Trace
from smtmc.result.text import escape_unprintable

_MODULE_TEMPLATE = '''\
# A regression test, written by smtmc {version} from a counterexample.
#
{origin}
#
# It fails while the bug is there, and passes once the spec is fixed.

from pathlib import Path

import pytest

import smtmc
from smtmc.result.text import as_text

HERE = Path(__file__).resolve().parent
SPEC = {spec}
SETTINGS = {{{settings}}}
TRACE = {trace}


def assert_no_violation(result, is_complete):
    """In a complete run, "limit" means only that a witness or a postcondition needs a longer search."""
    assert result.verdict == "bounded" or (is_complete and result.kind == "limit"), as_text(result)


def test_{name}_trace_is_harmless_or_impossible():
    result = smtmc.replay(SPEC, TRACE, **SETTINGS)
    if result.kind != "mismatch":
        assert_no_violation(result, is_complete=result.replayed)


def test_{name}_has_no_other_counterexample_as_short():
    """An edit can make the trace impossible and yet leave the bug."""
    result = smtmc.bmc(SPEC, bound={bound}, timeout=60, **SETTINGS)
    is_complete = result.bound == {bound}
    if result.kind in ("limit", "unsupported") and not is_complete:
        pytest.skip(result.message)
    assert_no_violation(result, is_complete)
'''


def format_regression_test(result: Result, command: str, request: Request, path: Path) -> str:
    """Return the source of the test module `path`. Its paths are relative, so it can move with the spec."""

    def format_path(file: Path) -> str:
        return f"HERE / {os.path.relpath(file.absolute(), path.resolve().parent)!r}"

    trace = result.trace or Trace(())
    # A witness may be longer than this trace, and is unrelated to the violation.
    literal_settings = {
        "init": request.init,
        "next": request.next,
        "cinit": request.cinit,
        "invariants": request.invariants,
        "properties": request.properties,
        "constants": dict(request.constants) | ((result.scope and result.scope.trace_instance) or {}),
    }
    settings = {name: repr(value) for name, value in literal_settings.items() if value}
    if request.config:
        settings["config"] = format_path(request.config)
    if request.environment:
        settings["environment"] = repr(dict(request.environment))
    if request.libraries:
        settings["libraries"] = f"[{', '.join(map(format_path, request.libraries))}]"
    if not request.deadlock or result.scope:
        settings["deadlock"] = "False"
    origin = [
        f"Found by: smtmc {command} {request.spec.name}, engine {result.engine}",
        f"Finding:  {result.message}",
        *(f"State {number}:  {step.action}" for number, step in enumerate(trace.steps, 1)),
    ]
    return _MODULE_TEMPLATE.format(
        version=__version__,
        origin="\n".join(f"# {escape_unprintable(line)}" for line in origin),
        spec=format_path(request.spec),
        settings=", ".join(f'"{name}": {value}' for name, value in settings.items()),
        trace=pformat(encode_trace(trace), width=100, sort_dicts=False),
        name=re.sub(r"[^a-z0-9]+", "_", (result.property or result.kind or "").lower()),
        # An error or a failed assertion lies on the step after the trace.
        bound=len(trace.steps) - (result.kind not in ("assertion", "evaluation")),
    )
