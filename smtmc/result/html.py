"""Renders a result as a self-contained HTML page."""

import base64
import hashlib
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from smtmc.result import text
from smtmc.result.changes import get_displayed_state, list_changes
from smtmc.result.result import Result, Trace, has_traces
from smtmc.result.sequence_diagram import build_diagram, compute_layout


def render_page(result: Result, title: str) -> str:
    loader = PackageLoader("smtmc.result", "page")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, finalize=_escape_value
    )
    environment.globals["compute_layout"] = compute_layout
    script, style = (loader.get_source(environment, name)[0] for name in ("viewer.js", "style.css"))
    return environment.get_template("page.html").render(
        title=title,
        result=result,
        text=text,
        traces=[
            (name, trace, _format_steps(trace), build_diagram(trace))
            for name, trace in text.list_titled_traces(result)[::-1]
        ],
        actions=list(dict.fromkeys(action for row in (result.induction or {}).values() for action in row)),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=Markup(style),
    )


def render_frame(result: Result) -> str:
    """Return the page in an inline frame, which isolates its style and script from the enclosing page."""
    height_em = 42 if has_traces(result) else 18
    return str(
        Markup(
            '<iframe title="smtmc result" sandbox="allow-scripts" srcdoc="{}" '
            'style="width: 100%; height: {}em; border: 0; resize: vertical"></iframe>'
        ).format(render_page(result, "smtmc"), height_em)
    )


def _escape_value(value: Any) -> Any:
    return text.escape_unprintable(value) if type(value) is str else value


def _format_steps(trace: Trace) -> list[dict[str, Any]]:
    states = list(map(get_displayed_state, trace.steps))
    return [
        {
            "action": step.action,
            "state": {name: trace.order.format_value(value) for name, value in after.items()},
            "watched": {name: trace.order.format_value(value) for name, value in step.watched.items()},
            "changes": list(list_changes(before, after, trace.order)),
        }
        for step, before, after in zip(trace.steps, states[:1] + states, states, strict=False)
    ]
