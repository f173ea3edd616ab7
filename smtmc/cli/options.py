"""The command-line options. Each becomes a keyword argument in `smtmc.api`; `None` selects the default."""

import re
from pathlib import Path
from typing import Any, get_args

import click
from click import Option

from smtmc.commands.export import EXPORTERS
from smtmc.commands.table import COMMANDS, SUITE_OPTION_NAMES, OptionNames
from smtmc.options import BmcOptions, Options, ProveOptions, SimulateOptions, SolverName

_FILE = click.Path(dir_okay=False, path_type=Path)
_DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)


def _make_option(
    flags: str, value_type: Any, metavar: str | None, help_text: str, **attributes: Any
) -> Option:
    """`flags` is space-separated, and ends with the keyword name if that differs from the first flag."""
    return Option(flags.split(), type=value_type, metavar=metavar, help=help_text, **attributes)


def _make_flag(flags: str, help_text: str, flag_value: bool = True) -> Option:
    return Option(flags.split(), is_flag=True, flag_value=flag_value, default=not flag_value, help=help_text)


def _parse_natural(text: str, minimum: int = 0) -> int:
    if not text.isdecimal() or int(text) < minimum:
        raise ValueError(f"{text!r} is not an integer of at least {minimum}")
    return int(text)


def _parse_positive(text: str) -> int:
    return _parse_natural(text, 1)


def _parse_assignment(text: str) -> tuple[str, str]:
    name, _, value_text = map(str.strip, text.partition("="))
    if not name or not value_text:
        raise ValueError(f"{text!r} is not NAME=VALUE")
    return name, value_text


def _parse_seconds(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise ValueError(f"{text!r} is not a positive number of seconds")
    return float(text)


def _parse_size(text: str) -> int:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT])I?B?", text.upper())):
        raise ValueError(f"{text!r} is not a size such as 500M or 4G")
    return int(float(match[1]) * 1024 ** " KMGT".index(match[2]))


def _parse_workers(text: str) -> int | None:
    return None if text == "auto" else _parse_positive(text)


_JSON_FLAG = _make_flag("--json as_json", "Print the result as one JSON object.")
_PARAMETERS = [
    # The model and its properties.
    click.Argument(["trace"]),
    _make_option("--config -config", str, "FILE", "The configuration file.  [default: the spec's .cfg]"),
    _make_option("--init", str, "NAME", "The initial predicate.  [default: the cfg's, or Init]"),
    _make_option("--next", str, "NAME", "The next-state action.  [default: the cfg's, or Next]"),
    _make_option("--cinit", str, "NAME", "Check all values of the constants that this predicate allows."),
    _make_option("--const constants", _parse_assignment, "NAME=VALUE", "Override a constant.", multiple=True),
    _make_option("--invariant invariants", str, "NAME", "Check only this invariant.", multiple=True),
    _make_option("--property properties", str, "NAME", "Check only this property.", multiple=True),
    _make_option("--reach", str, "NAME", "Also check that this predicate is reachable.", multiple=True),
    _make_flag("--no-deadlock -deadlock deadlock", "Do not check for deadlock.", flag_value=False),
    _make_option("--library libraries", _DIRECTORY, "DIR", "Add a module search directory.", multiple=True),
    _make_option(
        "--env environment", str, "NAME[=VALUE]", "Let IOEnv read this environment variable.", multiple=True
    ),
    # Execution.
    _make_flag("--continue -continue keep_going", "Continue after a violation."),
    _make_option(
        "--timeout", _parse_seconds, "SECONDS", "Stop after this time, and report the partial result."
    ),
    _make_flag("--verbose", "Log phases, refinements and circuit sizes to standard error."),
    _make_option(
        "--workers -workers", _parse_workers, "N", "The maximum number of busy cores.  [default: all]"
    ),
    _make_flag("--allow-vacuous", "Pass a check with no initial state or no fair behavior, as TLC does."),
    _make_option("--solver", click.Choice(get_args(SolverName)), None, "The SAT or SMT solver."),
    _make_flag("--coverage", "Report state counts per action."),
    _make_option("--max-states", _parse_positive, "N", "Stop above this many distinct states."),
    _make_option("--max-depth", _parse_positive, "N", "Stop above this search depth."),
    _make_option("--max-memory", _parse_size, "SIZE", "The memory limit, such as 4G."),
    _make_option(
        "--work-dir",
        click.Path(file_okay=False),
        "DIR",
        "Checkpoint the search here, and use disk past memory.",
    ),
    _make_option(
        "--depth", _parse_positive, "N", f"The maximum states per run.  [default: {SimulateOptions.depth}]"
    ),
    _make_option(
        "--runs", _parse_positive, "N", f"The number of simulation runs.  [default: {SimulateOptions.runs}]"
    ),
    _make_option("--seed", _parse_natural, "N", f"The random seed.  [default: {Options.seed}]"),
    _make_option("--tlc", _FILE, "JAR", "Also compare with TLC, run from this tla2tools.jar."),
    _make_option(
        "--max-k", _parse_natural, "K", f"The maximum induction depth.  [default: {ProveOptions.max_k}]"
    ),
    _make_flag("--all-sizes", "Prove the invariants for all constants that the ASSUMEs admit."),
    _make_option("--lemma lemmas", str, "NAME", "Also prove this formula, as a lemma.", multiple=True),
    _make_option("--inductive", str, "NAME", "Check only that this formula is inductive.", multiple=True),
    _make_option("--show", str, "EXPR", "Evaluate this expression in each state.", multiple=True),
    _make_option("--format", click.Choice(list(EXPORTERS)), None, "The output format.", required=True),
    _make_option("--cluster", str, "ADDRESS", "Run on the Dask scheduler at this address."),
    # Output files.
    _make_option("--save", _FILE, "FILE", "Write the trace, in ITF."),
    _make_option("--html", _FILE, "FILE", "Write the result as an HTML report."),
    _make_option("--emit-test", _FILE, "FILE", "Write the counterexample as a pytest regression test."),
    _make_option("--certificate", _FILE, "FILE", "Write the proof obligations, in SMT-LIB."),
    _make_option("--emit-invariant", _FILE, "FILE", "Write the inductive invariant as a TLA+ module."),
    _make_option("--output -o", _FILE, "FILE", "The output file.  [default: standard output]"),
    _make_option("--junit", _FILE, "FILE", "Write the results as JUnit XML."),
    _make_option(
        "--counterexamples", click.Path(file_okay=False), "DIR", "Save case traces in this directory."
    ),
]
# By command, the parameters whose help text differs from that in `_PARAMETERS`.
_OVERRIDES = {
    "crosscheck": [
        _make_option(
            "--max-states", _parse_positive, "N", "Compare only about this many states.  [default: 50000]"
        ),
    ],
    "export": [
        _make_option("--max-states", _parse_positive, "N", "For dot, the state limit.  [default: 1000]"),
        _make_option(
            "--bound",
            _parse_natural,
            "STEPS",
            f"For smt2, the steps to unroll.  [default: {BmcOptions.bound}]",
        ),
    ],
}


def build_parameters(command_name: str) -> list[click.Parameter]:
    """Return the parameters for the options that `smtmc.commands.table` lists for `command_name`."""
    if command_name == "suite":
        return [click.Argument(["file"]), *_select_parameters(SUITE_OPTION_NAMES)]
    command = COMMANDS[command_name]
    bound = getattr(command.options_type, "bound", None)
    parameters = _select_parameters(
        command.option_names,
        _make_option("--engine", click.Choice(["auto", *command.engine_names]), None, "The engine to use."),
        _make_option("--bound", _parse_natural, "STEPS", f"The maximum BMC depth.  [default: {bound}]"),
        *_OVERRIDES.get(command_name, ()),
    )
    return [click.Argument(["spec"], required="trace" in command.option_names), *parameters]


def _select_parameters(names: OptionNames, *overrides: click.Parameter) -> list[click.Parameter]:
    parameters = {parameter.name: parameter for parameter in (*_PARAMETERS, *overrides)}
    return [*(parameters[name] for name in names), _JSON_FLAG]
