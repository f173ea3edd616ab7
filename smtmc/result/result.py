"""The result type that every engine returns."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from smtmc.model.errors import SmtmcError, SourceLocation
from smtmc.model.order import Order
from smtmc.model.value_types import ValueType
from smtmc.model.values import Value
lazy from smtmc.result.html import render_frame

Verdict = Literal["holds", "bounded", "violated", "unknown", "error"]

# By kind. They equal TLC's exit codes where TLC has that kind.
_EXIT_CODES = {
    "exported": 0,
    "suite": 1,
    "usage": 2,
    "mismatch": 4,
    "assumption": 10,
    "postcondition": 10,
    "deadlock": 11,
    "invariant": 12,
    "action-property": 13,
    "liveness": 13,
    "unreachable": 13,
    "assertion": 14,
    "evaluation": 75,
    "parse": 150,
    "unsupported": 150,
    "config": 151,
}


class Event(NamedTuple):
    """What an actor did in a step. A "receive" or "drop" ends the oldest "send" of its text from `peer`."""

    kind: Literal["send", "receive", "drop", "local"]
    actor: str
    text: str
    peer: str | None = None


@dataclass(frozen=True)
class Step:
    """A state, and the action that led to it, with its arguments: `Send(1, "ack")`."""

    action: str
    state: dict[str, Value]
    # The value of the spec's ALIAS, which is displayed instead of `state`.
    alias: dict[str, Value] | None = None
    # The values of the `--show` expressions.
    watched: dict[str, Value] = field(default_factory=dict)
    events: tuple[Event, ...] = ()


@dataclass(frozen=True)
class Trace:
    """A behavior. With `loop`, the last state steps back to the state at that index."""

    steps: tuple[Step, ...]
    loop: int | None = None
    order: Order = field(default_factory=Order, compare=False)
    # A solver's choices from sets too large to enumerate, by bound name. A later replay needs them.
    choices: dict[str, list[Value]] = field(default_factory=dict, compare=False)
    # With `loop`, the action of the step back.
    closing: str = field(default="", compare=False)
    # As in `Model`.
    symbolic_constants: tuple[str, ...] = field(default=(), compare=False)
    variable_types: dict[str, ValueType] = field(default_factory=dict, compare=False)


@dataclass(frozen=True)
class Outcome:
    """The verdict on one property. Its trace is a counterexample, or the witness of a `reach`."""

    name: str
    verdict: Verdict
    kind: str | None = None
    message: str = ""
    trace: Trace | None = None


@dataclass(frozen=True)
class ProofScope:
    """What a result of `--all-sizes` is about."""

    # The values over which each symbolic constant ranges, in words.
    constants: dict[str, str]
    fixed: dict[str, str]
    # The names of the spec's assumptions, which restrict the constants.
    assumptions: tuple[str, ...]
    # What the question takes for granted without an assumption.
    conditions: tuple[str, ...]
    # The bounds in the configuration that are not in effect.
    dropped: tuple[str, ...]
    # The properties of the configuration that are outside the question.
    unchecked: tuple[str, ...]
    # Without a proof for all sizes, the values of the symbolic constants for which the properties hold.
    proved_instances: tuple[dict[str, str], ...] = ()
    # The values of the symbolic constants in the trace.
    trace_instance: dict[str, str] | None = None


@dataclass(frozen=True)
class Result:
    verdict: Verdict
    message: str
    kind: str | None = None
    property: str | None = None
    place: SourceLocation | None = None
    trace: Trace | None = None
    replayed: bool = False
    properties: tuple[Outcome, ...] = ()
    warnings: tuple[str, ...] = ()
    distinct: int | None = None
    generated: int | None = None
    depth: int | None = None
    # The counts of distinct and of generated initial states, once a search has them all.
    initial: tuple[int, int] | None = None
    queue: int | None = None  # The number of distinct states that are not expanded.
    # With `BfsOptions.counts_outdegrees`: for each count of new successors, the states that have it.
    outdegrees: dict[int, int] | None = None
    runs: int | None = None  # The number of random walks.
    bound: int | None = None
    k: int | None = None
    # For each action, its counts of distinct and of generated states.
    coverage: dict[str, tuple[int, int]] | None = None
    # For each conjunct of an inductive invariant, whether each action preserves it.
    induction: dict[str, dict[str, Verdict]] | None = None
    # The generated files, by suffix. The first is the main file.
    files: dict[str, bytes] = field(default_factory=dict, repr=False)
    constants: dict[str, str] = field(default_factory=dict)  # As in `Model.constants`.
    scope: ProofScope | None = None
    phase: str | None = None  # In a progress report: what the run is doing.
    engine: str | None = None
    seconds: float = 0.0

    def _repr_html_(self) -> str:
        """Display the result in a notebook."""
        return render_frame(self)


def get_exit_code(result: Result) -> int:
    if result.verdict in ("holds", "bounded"):
        return 0
    return _EXIT_CODES.get(result.kind or "", 3 if result.verdict == "unknown" else 255)


def make_export_result(files: dict[str, bytes], message: str) -> Result:
    """Return a result with `files`. An export checks nothing, so its verdict is `unknown`."""
    return Result("unknown", message, kind="exported", files=files)


def make_error_result(error: SmtmcError) -> Result:
    """Return the result for an `error` without a trace. A failed assertion is then an evaluation error."""
    kind = "evaluation" if error.kind == "assertion" else error.kind
    return Result("unknown" if kind == "limit" else "error", error.message, kind=kind, place=error.location)


def has_traces(result: Result) -> bool:
    return bool(result.trace) or any(outcome.trace for outcome in result.properties)


def omit_traces(result: Result, warning: str) -> Result:
    """Return `result` with `warning` instead of its traces, for when those would exceed the timeout."""
    if not has_traces(result):
        return result
    properties = tuple(replace(outcome, trace=None) for outcome in result.properties)
    return replace(result, trace=None, properties=properties, warnings=(*result.warnings, warning))
