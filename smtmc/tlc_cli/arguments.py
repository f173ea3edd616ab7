"""Parses TLC's command line, with the arguments of `java` that precede it."""

import os
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from smtmc.model.errors import UsageError, format_suggestion
from smtmc.processes.resources import get_core_count
from smtmc.tlc_cli.flags import FLAGS, LIBRARY_PROPERTY, STOP_AFTER_PROPERTY, normalize_flag

_CLASS_PATH_FLAGS = ("-cp", "-classpath", "--class-path")
_IGNORED_JAVA_ARGUMENT = re.compile(r"-X.+|-ea|-da|-server|tlc2\.TLC")
_DOT_OPTIONS = ("actionlabels", "colorize", "snapshot", "strict", "stuttering")
_LIVENESS_STRATEGIES = ("default", "final", "seq", "seqfinal", "off")


@dataclass
class TlcArguments:
    """The defaults are TLC's."""

    spec: Path = field(default_factory=Path)
    config: str | None = None
    libraries: list[Path] = field(default_factory=list)
    ignored_properties: list[str] = field(default_factory=list)  # Each has the form `-Dname`.
    checks_deadlock: bool = True
    keep_going: bool = False
    workers: int = 1
    seed: int | None = None
    stop_after_seconds: int | None = None
    invariants: list[str] = field(default_factory=list)  # Expressions.
    postconditions: list[tuple[str, str]] = field(default_factory=list)  # Each is a module and an operator.
    liveness_strategy: str = "default"
    coverage: bool = False
    loaded_trace: Path | None = None

    is_simulation: bool = False
    walks_per_worker: int | None = None
    depth: int | None = 100  # In steps.
    walk_file_prefix: Path | None = None

    is_tool: bool = False
    prints_differences: bool = False
    prints_warnings: bool = True
    user_file: Path | None = None
    trace_dumps: list[tuple[str, Path]] = field(default_factory=list)  # Each is a format and a file.
    state_dump: Path | None = None
    dot_options: frozenset[str] | None = None  # None if `state_dump` is a list of states.
    meta_directory: str = "states"


def parse_arguments(command_line: Sequence[str]) -> TlcArguments:
    arguments, pending, specs = TlcArguments(), deque(command_line), []
    while pending:
        argument = normalize_flag(pending.popleft())
        if argument in FLAGS:
            _apply_flag(arguments, argument, pending)
        elif argument in (*_CLASS_PATH_FLAGS, "-jar"):
            [paths] = _take_values(argument, "PATH", pending)
            arguments.libraries += _list_directories(paths)
        elif argument.startswith(f"{LIBRARY_PROPERTY}="):
            arguments.libraries += _list_directories(argument.partition("=")[2])
        elif argument.startswith(f"{STOP_AFTER_PROPERTY}="):
            seconds = _parse_integer(STOP_AFTER_PROPERTY, argument.partition("=")[2])
            arguments.stop_after_seconds = seconds if seconds > 0 else None
        elif argument.startswith("-D"):
            _ignore_property(arguments, argument)
        elif _IGNORED_JAVA_ARGUMENT.fullmatch(argument):
            pass
        elif argument.startswith("-"):
            raise UsageError(f"unrecognized option: {argument}{format_suggestion(argument, FLAGS)}")
        else:
            specs.append(argument)
    if len(specs) != 1:
        raise UsageError(f"more than one input file: {', '.join(specs)}" if specs else "missing input module")
    arguments.spec = _add_suffix(specs[0], ".tla")
    if arguments.state_dump:
        arguments.state_dump = Path(str(arguments.state_dump).replace("${metadir}", arguments.meta_directory))
    _check_combinations(arguments)
    return arguments


def _apply_flag(arguments: TlcArguments, name: str, pending: deque[str]) -> None:
    """Apply the flag `name`, and remove its values from `pending`. The flags without a case are ignored."""
    flag = FLAGS[name]
    if flag.refusal:
        advice = f"; see `{flag.equivalent}`" if flag.equivalent else ""
        raise UsageError(f"{name} is not supported: {flag.refusal}{advice}")
    match name, *_take_values(name, flag.value, pending):
        case "-config", file:
            arguments.config = file
        case ["-deadlock"]:
            arguments.checks_deadlock = False
        case ["-continue"]:
            arguments.keep_going = True
        case "-workers", count:
            is_auto = count.strip().lower() == "auto"
            arguments.workers = get_core_count() if is_auto else _parse_integer(name, count, 1)
        case "-seed", seed:
            arguments.seed = _parse_integer(name, seed)
        case "-inv", expression:
            arguments.invariants.append(expression)
        case "-invlevel", level:
            comparison = f'_N!<(_T!TLCGet("level"), {_parse_integer(name, level, 0)})'
            arguments.invariants.append(f"LET _T == INSTANCE TLC _N == INSTANCE Naturals IN {comparison}")
        case "-postCondition", reference:
            if not (match := re.fullmatch(r"(\w+)!(\w+)", reference)):
                raise UsageError(f"{name} takes MODULE!OPERATOR, not {reference!r}")
            arguments.postconditions.append((match[1], match[2]))
        case "-lncheck", strategy:
            arguments.liveness_strategy = _select_choice(name, strategy, _LIVENESS_STRATEGIES)
        case "-coverage", minutes:
            _parse_integer(name, minutes, 0)
            arguments.coverage = True
        case "-loadTrace", file_format, file:
            _select_choice(name, file_format, ["json"])
            arguments.loaded_trace = Path(file)
        case ["-simulate" | "-generate"]:
            arguments.is_simulation = True
            if pending and re.search(r"(?:^|,)(?:stats|file|num|sched)=", pending[0]):
                _apply_simulation_settings(arguments, pending.popleft())
        case "-depth", steps:
            step_count = _parse_integer(name, steps, -1)
            arguments.depth = None if step_count == -1 else step_count
        case ["-tool"]:
            arguments.is_tool = True
        case ["-difftrace"]:
            arguments.prints_differences = True
        case ["-nowarning"]:
            arguments.prints_warnings = False
        case "-userFile", file:
            arguments.user_file = Path(file)
        case "-dumpTrace", file_format, file:
            # The VS Code extension always passes the format "tlc", so that one only gives a warning.
            arguments.trace_dumps.append((_select_choice(name, file_format, ["json", "tlc"]), Path(file)))
        case "-dump", value:
            _apply_dump_settings(arguments, value, pending)
        case "-metadir", directory:
            arguments.meta_directory = directory
        case _, value if flag.value in ("N", "MINUTES"):
            _parse_integer(name, value)


def _ignore_property(arguments: TlcArguments, argument: str) -> None:
    name, _, value = argument.partition("=")
    # Such a class replaces definitions of the spec. The default one is that of the community modules.
    if name == "-Dtlc2.overrides.TLCOverrides" and value != "tlc2.overrides.TLCOverrides":
        raise UsageError(f"{name} is not supported: smtmc cannot run Java code")
    # Action composition is always enabled.
    if argument != "-Dtlc2.tool.impl.Tool.cdot=true":
        arguments.ignored_properties.append(name)


def _apply_simulation_settings(arguments: TlcArguments, settings: str) -> None:
    for setting in settings.split(","):
        match setting.split("=", 1):
            case "num", count:
                arguments.walks_per_worker = _parse_integer("-simulate num", count, 1)
            case "file", prefix if prefix:
                arguments.walk_file_prefix = Path(prefix)
            case "sched", _:
                pass
            case _:
                raise UsageError(f"-simulate {setting} is not supported; it takes num=N and file=PREFIX")
    if arguments.walk_file_prefix and not arguments.walks_per_worker:
        raise UsageError("-simulate file=PREFIX also needs num=N, as in -simulate num=5,file=walk")


def _apply_dump_settings(arguments: TlcArguments, value: str, pending: deque[str]) -> None:
    file_format, *options = value.lower().split(",")
    if file_format == "class" and options:
        raise UsageError("-dump class is not supported: smtmc cannot run Java code")
    if file_format == "dot" and pending:
        arguments.dot_options = frozenset(_select_choice("-dump dot", name, _DOT_OPTIONS) for name in options)
        arguments.state_dump = _add_suffix(pending.popleft(), ".dot")
    else:
        arguments.dot_options, arguments.state_dump = None, _add_suffix(value, ".dump")


def _check_combinations(arguments: TlcArguments) -> None:
    modes = {
        "-simulate": arguments.is_simulation,
        "-loadTrace": arguments.loaded_trace,
        "-dump": arguments.state_dump,
    }
    if len(names := [name for name, value in modes.items() if value]) > 1:
        raise UsageError(f"{names[0]} is not supported together with {names[1]}")


def _take_values(name: str, description: str, pending: deque[str]) -> list[str]:
    if len(pending) < len(description.split()):
        raise UsageError(f"{name} needs {description}")
    return [pending.popleft() for _ in description.split()]


def _parse_integer(name: str, text: str, minimum: int | None = None) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,30}", text) or (minimum is not None and int(text) < minimum):
        lower_bound = "" if minimum is None else f" of at least {minimum}"
        raise UsageError(f"{name} takes an integer{lower_bound}, not {text!r}")
    return int(text)


def _select_choice(name: str, text: str, choices: Sequence[str]) -> str:
    if text.lower() not in choices:
        raise UsageError(f"{name} {text} is not supported; the choices are: {', '.join(choices)}")
    return text.lower()


def _add_suffix(file: str, suffix: str) -> Path:
    return Path(file.removesuffix(suffix) + suffix)


def _list_directories(search_path: str) -> list[Path]:
    """As in TLC, a missing directory is no error. The modules of a jar are not read."""
    return [Path(entry) for entry in search_path.split(os.pathsep) if os.path.isdir(entry)]
