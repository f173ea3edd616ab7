"""The subcommands. Each calls the function of the same name in `smtmc.api`, whose docstring is its help."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click

from smtmc import __version__, api
from smtmc.cli.options import build_parameters
from smtmc.cli.progress import display_progress
from smtmc.cli.terminal import print_result
from smtmc.commands.table import COMMANDS
from smtmc.processes.deadline import Deadline
from smtmc.result.result import Result
lazy from smtmc.tlc_cli import flags, run


@click.group(context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110})
@click.version_option(__version__, message="smtmc %(version)s")
def dispatch_command() -> None:
    """A symbolic model checker for TLA+ specifications and Python step functions."""


def _run_api_function(function: Callable[..., Result], as_json: bool, **settings: Any) -> int:
    deadline = Deadline.from_timeout(settings["timeout"])
    with display_progress(allows_live=not settings.get("verbose")) as progress:
        result = function(progress=progress, **settings)
    return print_result(result, as_json, deadline)


@dispatch_command.command("tlc", add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def run_tlc_command(arguments: tuple[str, ...]) -> int:
    """Take TLC's command line, and print TLC's output."""
    if {"-h", "-help", "--help"}.isdisjoint(arguments):
        return run.run_command_line(arguments)
    click.echo(flags.format_help())
    return 0


for _name in (*COMMANDS, "suite"):
    _function = getattr(api, _name)
    dispatch_command.add_command(
        click.Command(
            _name, None, partial(_run_api_function, _function), build_parameters(_name), _function.__doc__
        )
    )
