"""Prints results to standard output."""

import json
import os
import sys
from typing import Any
lazy import shutil

import click

from smtmc.commands.rendering import Files, RenderTask, render_all
from smtmc.processes.deadline import NO_DEADLINE, Deadline
from smtmc.processes.files import encode_text
from smtmc.result.itf import encode_result
from smtmc.result.result import Result, get_exit_code
from smtmc.result.text import DEFAULT_WIDTH, format_result_lines

_STYLES: dict[str, dict[str, Any]] = {
    "holds": {"fg": "green"},
    "bounded": {"fg": "cyan"},
    "violated": {"fg": "red", "bold": True},
    "error": {"fg": "red", "bold": True},
    "unknown": {"fg": "yellow"},
    "warning": {"fg": "yellow"},
    "heading": {"bold": True},
    "statistics": {"dim": True},
}


def print_result(result: Result, as_json: bool, deadline: Deadline = NO_DEADLINE) -> int:
    """Print `result`, without its traces if they cannot be rendered by `deadline`. Return its exit code."""

    width = shutil.get_terminal_size((DEFAULT_WIDTH, 0)).columns if sys.stdout.isatty() else DEFAULT_WIDTH

    def render_output(result: Result) -> Files:
        text = (
            json.dumps(encode_result(result), check_circular=False)
            if as_json
            else _format_styled_text(result, width)
        )
        return {"stdout": encode_text(text)}

    if result.files and not as_json:
        _print_output(next(iter(result.files.values())))
    else:
        [rendered] = render_all([RenderTask(render_output, [result])], deadline)
        _print_output(rendered.files["stdout"].decode())
    return get_exit_code(result)


def _format_styled_text(result: Result, width: int) -> str:
    lines = format_result_lines(result, width)
    return "\n".join(click.style(text, **_STYLES.get(role, {})) for text, role in lines)


def _print_output(text: str | bytes) -> None:
    try:
        click.echo(text, nl=isinstance(text, str), color=False if os.environ.get("NO_COLOR") else None)
    except BrokenPipeError:
        # A reader such as `head` closed the pipe, which must not change the exit code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
