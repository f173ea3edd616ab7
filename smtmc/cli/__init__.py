"""The `smtmc` command."""

import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import click

from smtmc.cli.commands import dispatch_command
from smtmc.cli.terminal import print_result
from smtmc.model.errors import LimitError, UsageError
from smtmc.processes.runner import INTERRUPTED, convert_exception_to_result
from smtmc.processes.tuning import TUNING
from smtmc.result.result import make_error_result
lazy from smtmc.tlc_cli.flags import describe_equivalent


def main() -> NoReturn:
    # Trace values can be nested beyond the default recursion limit.
    sys.setrecursionlimit(10_000)
    # Receiving a large trace allocates millions of objects, none of which is garbage.
    gc.set_threshold(*TUNING.gc_threshold_counts)
    for name in ("stdout", "stderr"):
        # A stream that was closed before start-up is None.
        stream = getattr(sys, name) or open(os.devnull, "w")  # noqa: SIM115
        stream.reconfigure(errors="backslashreplace")
        setattr(sys, name, stream)
    try:
        exit_code = run_command_line(sys.argv[1:])
        sys.stdout.flush()
    except OSError as error:
        click.echo(f"cannot write the result: {error.strerror}", err=True)
        exit_code = 255
    # All output is flushed, and interpreter finalization takes longer than a small check.
    os._exit(exit_code)


def run_command_line(arguments: Sequence[str]) -> int:
    """Run the command in `arguments`, and return its exit code."""
    as_json = "--json" in arguments
    try:
        return int(dispatch_command.main(arguments, "smtmc", standalone_mode=False))
    except click.ClickException as click_error:
        error = _explain_tlc_flag(click_error, arguments)
        if as_json:
            return print_result(make_error_result(UsageError(error.format_message())), as_json)
        error.show()
        return 2
    except click.Abort:
        return print_result(make_error_result(LimitError(INTERRUPTED)), as_json)
    except Exception as error:
        return print_result(convert_exception_to_result(error), as_json)


def _explain_tlc_flag(error: click.ClickException, arguments: Sequence[str]) -> click.ClickException:
    """Return `error`, or one that names the equivalent if its cause is a flag of TLC."""
    if isinstance(error, click.NoSuchOption) and error.ctx:
        known_flags = {flag for parameter in error.ctx.command.params for flag in parameter.opts}
        # Click reads an unknown flag with one dash as a group of letters, and reports only one of them.
        for argument in arguments:
            if argument not in known_flags and (message := describe_equivalent(argument)):
                return click.UsageError(message, error.ctx)
    return error
