"""Formats a result as lines of text. The role of each line selects its terminal color."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from smtmc.model.errors import SourceLocation
from smtmc.model.values import Value
from smtmc.result.changes import get_displayed_state, list_changes
from smtmc.result.result import ProofScope, Result, Trace
from smtmc.result.wrapping import wrap_text

DEFAULT_WIDTH = 100
# Control characters, line separators, lone surrogates, and the marks that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Line(NamedTuple):
    text: str
    # A verdict, "heading", "warning" or "statistics".
    role: str = ""


def escape_unprintable(text: str) -> str:
    """Escape the line breaks and terminal control characters in `text`."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def as_text(result: Result) -> str:
    return "\n".join(line.text for line in format_result_lines(result))


def format_result_lines(result: Result, width: int = DEFAULT_WIDTH) -> Iterator[Line]:
    """Return the lines of `result`, with the values in its traces wrapped at `width`.

    The verdict is last, so that it stays visible after a long trace.
    """
    sections = [
        *(_format_trace(title, trace, width) for title, trace in list_titled_traces(result)),
        _format_coverage(result),
        _format_induction(result),
        _format_properties(result),
        _format_scope(result),
    ]
    lines = [line for section in map(list, sections) if section for line in (*section, Line(""))]
    lines += [Line(f"warning: {warning}", "warning") for warning in result.warnings]
    lines += [*_format_verdict_lines(result), *_format_statistics_lines(result)]
    return (Line(escape_unprintable(text), role) for text, role in lines)


def _format_trace(title: str, trace: Trace, width: int) -> Iterator[Line]:
    def wrap_value(label: str, value: str, role: str = "") -> Iterator[Line]:
        """Align the lines of `value` after `label`, or below it if the label is long."""
        value = escape_unprintable(value)
        if len(label) > width // 3 and len(label) + 1 + len(value) > width:
            yield Line(label, role)
            label = " " * 7
        first, *rest = wrap_text(value, width, len(label) + 1)
        yield from (Line(text, role) for text in (f"{label} {first}", *rest))

    yield Line(f"{title}:", "heading")
    before: dict[str, Value] = {}
    for number, step in enumerate(trace.steps, 1):
        yield from wrap_value(f"State {number}:", step.action, "heading")
        changes = list(list_changes(before, get_displayed_state(step), trace.order))
        for _, path, verb, new, old in changes:
            *lines, last = wrap_value(f"    {path} {verb}", new)
            yield from lines
            yield Line(last.text + (f"    (was {old})" if old and len(old) <= 40 else ""))
        if before and not changes:
            yield Line("    (no change)")
        for expression, value in step.watched.items():
            yield from wrap_value(f"    show {expression}:", trace.order.format_value(value), "statistics")
        before = get_displayed_state(step)
    if trace.loop is not None:
        yield Line(format_loop(trace), "heading")


def format_loop(trace: Trace) -> str:
    first, last = (trace.loop or 0) + 1, len(trace.steps)
    if first == last:
        return f"Stuttering: the behaviour stays in state {last} for ever"
    action = f" by {trace.closing}" if trace.closing else ""
    return f"Back to state {first}{action}: states {first} to {last} repeat for ever"


def list_titled_traces(result: Result) -> list[tuple[str, Trace]]:
    """Return each trace of `result` once, with its title. The trace of the overall verdict is last."""
    traces = [
        (f"{'Counterexample to' if outcome.verdict == 'violated' else 'Witness of'} {outcome.name}", trace)
        for outcome in result.properties
        if (trace := outcome.trace)
        and (trace != result.trace or outcome.name != (result.property or result.kind))
    ]
    if result.trace:
        titles = {
            "not-inductive": "Counterexample to induction",
            "evaluation": "Trace up to the error",
            "deadlock": "Trace to deadlock",
        }
        default_title = f"Counterexample to {result.property}" if result.property else "Trace"
        traces.append((titles.get(result.kind or "", default_title), result.trace))
    return [(title, trace) for title, trace in traces if trace.steps]


def _format_coverage(result: Result) -> Iterator[Line]:
    if result.coverage:
        width = max(map(len, ["Action", *result.coverage]))
        yield Line(f"{'Action':{width}}  {'distinct':>12}  {'generated':>12}", "heading")
        for action, (distinct, generated) in result.coverage.items():
            yield Line(f"{action:{width}}  {distinct:12,}  {generated:12,}", "" if generated else "warning")


def _format_induction(result: Result) -> Iterator[Line]:
    """Yield a line per conjunct, since a conjunct-by-action table would be too wide for a terminal."""
    table = result.induction or {}
    width = max(map(len, table), default=0)
    for conjunct, row in table.items():
        violating_actions, undecided_actions = (
            [action for action in row if row[action] == verdict] for verdict in ("violated", "unknown")
        )
        preserving_count = len(row) - len(violating_actions) - len(undecided_actions)
        parts = [f"preserved by {preserving_count} of {format_count(len(row), 'action')}"]
        parts += [f"broken by {', '.join(violating_actions)}"] * bool(violating_actions)
        parts += [f"undecided for {', '.join(undecided_actions)}"] * bool(undecided_actions)
        role = "violated" if violating_actions else "unknown" if undecided_actions else "holds"
        yield Line(f"  {conjunct:{width}}  {'; '.join(parts)}", role)


def _format_properties(result: Result) -> Iterator[Line]:
    # Relabel the verdict of a suite case, which "holds" even if its expected result is a violation.
    labels = {"holds": "passed", "violated": "FAILED", "error": "ERROR"} if result.engine == "suite" else {}
    width = max((len(outcome.name) for outcome in result.properties), default=0)
    for outcome in result.properties:
        remark = "" if outcome.message == result.message else outcome.message
        yield Line(
            f"  {outcome.name:{width}}  {labels.get(outcome.verdict, outcome.verdict):8}  {remark}".rstrip(),
            outcome.verdict,
        )


def format_assignments(values: Mapping[str, str]) -> str:
    return ", ".join(f"{name} = {text}" for name, text in values.items())


def list_scope_entries(scope: ProofScope) -> list[tuple[str, str]]:
    """Return a label and a text for each part of `scope` that is not empty."""
    entries = [
        *scope.constants.items(),
        ("such that", ", ".join(scope.assumptions)),
        *(("where", condition) for condition in scope.conditions),
        ("fixed", format_assignments(scope.fixed)),
        ("dropped", ", ".join(scope.dropped)),
        ("not checked", ", ".join(scope.unchecked)),
        *(("proved for", format_assignments(instance)) for instance in scope.proved_instances),
    ]
    return [(label, text) for label, text in entries if text]


def _format_scope(result: Result) -> Iterator[Line]:
    if result.scope and (entries := list_scope_entries(result.scope)):
        yield Line("Scope:", "heading")
        width = max(len(label) for label, _ in entries)
        yield from (Line(f"  {label:{width}}  {text}") for label, text in entries)


def format_verdict(result: Result) -> str:
    if result.kind in ("unsupported", "mismatch", "exported"):
        return result.kind
    return f"{result.kind} error" if result.verdict == "error" else result.verdict


def _format_verdict_lines(result: Result) -> Iterator[Line]:
    first, *rest = result.message.split("\n")
    yield Line(f"{format_verdict(result)}: {first}", result.verdict)
    yield from (Line(f"  {line}") for line in rest)
    if result.place:
        yield from map(Line, format_location(result.place))


def format_location(location: SourceLocation) -> Iterator[str]:
    yield f"  at {location}"
    if source := location.source.rstrip():
        yield "    " + escape_unprintable(source.expandtabs())
        yield "    " + " " * len(escape_unprintable(source[: location.column - 1].expandtabs())) + "^"


def _format_statistics_lines(result: Result) -> Iterator[Line]:
    # Scripts written for TLC parse these two sentences.
    if result.distinct is not None and result.generated is not None:
        is_complete = result.verdict in ("holds", "bounded") or result.kind == "vacuous"
        queue = ", 0 states left on queue" if is_complete else ""
        yield Line(f"{result.generated} states generated, {result.distinct} distinct states found{queue}.")
        if result.depth is not None and is_complete:
            yield Line(f"The depth of the complete state graph search is {result.depth}.")
    if result.engine or result.kind == "limit":
        yield Line(", ".join(format_statistics(result)), "statistics")


def format_statistics(result: Result) -> list[str]:
    statistics = {"engine": result.engine, "depth": result.depth, "bound": result.bound, "k": result.k}
    parts = [f"{name} {value}" for name, value in statistics.items() if value is not None]
    return [*parts, *["trace replayed"] * result.replayed, f"{result.seconds:.2f} s"]
