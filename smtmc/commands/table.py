"""The table of commands, from which the command line, the API and suites take each one's options."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from smtmc.options import (
    BfsOptions,
    BmcOptions,
    CheckOptions,
    CrosscheckOptions,
    Engine,
    ExportOptions,
    Options,
    ProveOptions,
    ReplayOptions,
    SimulateOptions,
)
lazy from smtmc.commands import check, crosscheck, export, prove, simulate
lazy from smtmc.engines.bfs import bfs
lazy from smtmc.engines.bmc import bmc
lazy from smtmc.engines.replay import replay

# The keywords of the API.
type OptionName = Literal[
    "all_sizes",
    "allow_vacuous",
    "bound",
    "certificate",
    "cinit",
    "cluster",
    "config",
    "constants",
    "counterexamples",
    "coverage",
    "deadlock",
    "depth",
    "emit_invariant",
    "emit_test",
    "engine",
    "environment",
    "format",
    "html",
    "inductive",
    "init",
    "invariants",
    "junit",
    "keep_going",
    "lemmas",
    "libraries",
    "max_depth",
    "max_k",
    "max_memory",
    "max_states",
    "next",
    "output",
    "properties",
    "reach",
    "runs",
    "save",
    "seed",
    "show",
    "solver",
    "timeout",
    "tlc",
    "trace",
    "verbose",
    "work_dir",
    "workers",
]
type OptionNames = tuple[OptionName, ...]


class Command[T: Options](NamedTuple):
    """A command that takes a spec."""

    # Only the checking process calls this, so the caller imports no engine.
    import_engine: Callable[[], Engine[T]]
    options_type: type[T]
    option_names: OptionNames
    # The values of the option `engine`, besides "auto".
    engine_names: tuple[str, ...] = ()


_MODEL: OptionNames = (
    "config",
    "init",
    "next",
    "cinit",
    "constants",
    "invariants",
    "properties",
    "reach",
    "deadlock",
    "libraries",
    "environment",
)
_RUNNING: OptionNames = ("timeout", "verbose")
_OUTPUTS: OptionNames = ("save", "html", "emit_test")
_CHECKING: OptionNames = (*_MODEL, *_RUNNING, "keep_going", "workers", "allow_vacuous", "solver", *_OUTPUTS)
_SEARCH: OptionNames = ("coverage", "max_states", "max_depth", "max_memory", "work_dir")
_PROOF: OptionNames = ("all_sizes", "max_k", "lemmas", "inductive", "certificate", "emit_invariant")

COMMANDS: Mapping[str, Command[Any]] = frozendict(
    check=Command(lambda: check.run_check, CheckOptions, ("bound", *_SEARCH, *_CHECKING)),
    bmc=Command(lambda: bmc.run_bmc, BmcOptions, ("bound", *_CHECKING)),
    prove=Command(
        lambda: prove.run_prove, ProveOptions, ("engine", *_PROOF, *_CHECKING), ("kind", "ic3", "spacer")
    ),
    bfs=Command(
        lambda: bfs.run_bfs,
        BfsOptions,
        ("engine", "seed", "cluster", *_SEARCH, *_CHECKING),
        ("interpreter", "native", "reference"),
    ),
    simulate=Command(
        lambda: simulate.run_simulate,
        SimulateOptions,
        ("engine", "depth", "runs", "seed", "cluster", *_CHECKING),
        ("interpreter", "native", "reference"),
    ),
    crosscheck=Command(
        lambda: crosscheck.run_crosscheck, CrosscheckOptions, ("bound", "max_states", "tlc", *_CHECKING)
    ),
    replay=Command(
        lambda: replay.run_replay,
        ReplayOptions,
        ("trace", "show", *_MODEL, *_RUNNING, "keep_going", *_OUTPUTS),
    ),
    export=Command(
        lambda: export.run_export,
        ExportOptions,
        ("format", "output", "max_states", "bound", *_MODEL, *_RUNNING),
    ),
)
# `suite` takes a file of cases, each of which names one of `COMMANDS`.
SUITE_OPTION_NAMES: OptionNames = ("junit", "counterexamples", "cluster", "workers", "timeout")


def find_commands_with_option(option_name: str) -> list[str]:
    return [name for name, command in COMMANDS.items() if option_name in command.option_names]
