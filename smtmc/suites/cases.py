"""Reads a suite file into cases."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, get_args

from smtmc.commands.dispatch import run_command
from smtmc.commands.project import read_toml
from smtmc.commands.settings import format_constant, make_unknown_name_error
from smtmc.commands.table import COMMANDS, find_commands_with_option
from smtmc.model.errors import ConfigError, UsageError
from smtmc.options import Progress
from smtmc.processes.runner import TRACES_NOT_TRANSFERRED
from smtmc.result.result import Outcome, Result, Verdict
from smtmc.result.text import format_verdict

SUITE_VERSION = 1
MAX_CASES = 10_000
PATH_SETTINGS = ("config", "trace", "libraries", "work_dir")
_DEFAULT_COMMAND = "check"
_CASE_COMMANDS = [name for name in COMMANDS if name != "export"]
_STATISTICS = ("distinct", "generated", "depth", "bound", "k", "length")
_EXPECTATION_TYPES = dict.fromkeys(("verdict", "kind", "property", "engine"), str) | dict.fromkeys(
    _STATISTICS, int
)
# These kinds mean that the check did not complete, so no case can expect them.
_INCOMPLETE_KINDS = ("limit", "usage", "internal")
# The suite decides where results go.
_RESERVED_SETTINGS = ("save", "html", "emit_test", "output", "progress")


@dataclass(frozen=True)
class SuiteCase:
    name: str
    command: str
    spec: Path
    settings: dict[str, Any]
    expect: dict[str, Any]

    def run_check(self, progress: Progress | None = None, default_thread_count: int | None = None) -> Result:
        return run_command(
            self.command, self.spec, self.settings | {"progress": progress}, default_thread_count
        )

    def limit_workers(self, worker_limit: int) -> Self:
        """Return this case with `workers` at most `worker_limit`. An invalid value stays, to be reported."""
        workers = self.settings.get("workers", worker_limit)
        if "workers" not in COMMANDS[self.command].option_names or type(workers) is not int:
            return self
        return replace(self, settings=self.settings | {"workers": min(workers, worker_limit)})

    def compare_result(self, result: Result) -> Outcome:
        """Return an outcome that "holds" if `result` matches `expect`."""
        summary = f"{format_verdict(result)}: {result.message}"
        if result.kind == "limit":
            return Outcome(self.name, "unknown", result.kind, result.message)
        actual = vars(result) | {"length": result.trace and len(result.trace.steps)}
        # What holds at every depth holds within the bound.
        if (self.expect["verdict"], result.verdict) == ("bounded", "holds"):
            actual["verdict"] = "bounded"
        mismatched_keys = [key for key, expected in self.expect.items() if actual[key] != expected]
        if not mismatched_keys:
            return Outcome(self.name, "holds", message=summary)
        if mismatched_keys == ["length"] and TRACES_NOT_TRANSFERRED in result.warnings:
            return Outcome(self.name, "unknown", "limit", f"{summary}; {TRACES_NOT_TRANSFERRED}")
        if "verdict" in mismatched_keys:
            message = f"expected {self.expect['verdict']}, but got {summary}"
        else:
            message = "; ".join(
                f"expected {key} {self.expect[key]}, but got {actual[key]}" for key in mismatched_keys
            )
        if result.verdict == "error":
            message += f" (at {result.place})" if result.place else ""
            return Outcome(self.name, "error", result.kind, message, result.trace)
        return Outcome(self.name, "violated", result.kind, message, result.trace)


def read_suite(path: Path) -> list[SuiteCase]:
    data = read_toml(path)
    context = str(path)
    try:
        _check_keys(data, {"version": int, "defaults": dict, "case": list})
        if data.get("version", SUITE_VERSION) != SUITE_VERSION:
            raise UsageError(f"this is version {data['version']}, and smtmc reads version {SUITE_VERSION}")
        if not data.get("case"):
            raise UsageError("there is no [[case]]; a suite needs at least one")
        cases: list[SuiteCase] = []
        for number, table in enumerate(data["case"], 1):
            name = _require_type("a case", table, dict).get("name")
            context = f"{path}, case {number}" + (f" ({name})" if name else "")
            cases += _expand_matrix(_apply_defaults(table, data.get("defaults", {})), path.parent, len(cases))
    except UsageError as error:
        raise ConfigError(f"{context}: {error.message}") from None
    name, count = Counter(case.name for case in cases).most_common(1)[0]
    if count > 1:
        raise ConfigError(f"{path}: {count} cases are named {name!r}; give each a unique name")
    return cases


def _apply_defaults(table: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Merge `defaults` into the case `table`, without the options that its command does not take."""
    default_constants, case_constants = (
        _require_type("constants", source.get("constants", {}), dict) for source in (defaults, table)
    )
    command = (defaults | table).get("command", _DEFAULT_COMMAND)
    # Keep a key that no command takes: it belongs to the case itself, or is an error to report.
    applicable = {
        key: value
        for key, value in defaults.items()
        if key in _RESERVED_SETTINGS or command in (find_commands_with_option(key) or [command])
    }
    return applicable | table | {"constants": default_constants | case_constants}


def _expand_matrix(settings: dict[str, Any], directory: Path, previous_count: int) -> Iterator[SuiteCase]:
    """Yield a case for each assignment of the matrix. Paths are relative to `directory`."""
    name, spec = (_require_type(key, settings.pop(key, None), str) for key in ("name", "spec"))
    if not name:
        raise UsageError("name is empty; give the case a name")
    command = _require_type("command", settings.pop("command", _DEFAULT_COMMAND), str)
    if command not in _CASE_COMMANDS:
        raise make_unknown_name_error("command", command, _CASE_COMMANDS)
    expect = _parse_expectation(settings.pop("expect", None))
    matrix = _require_type("matrix", settings.pop("matrix", {}), dict)
    case_count = math.prod(
        len(_require_type(f"matrix.{key}", values, list)) for key, values in matrix.items()
    )
    if not 0 < case_count <= MAX_CASES - previous_count:
        raise UsageError(
            f"a suite has at most {MAX_CASES:,} cases" if case_count else "the matrix has an empty list"
        )
    for key in settings.keys() & _RESERVED_SETTINGS:
        raise UsageError(f"a case cannot set {key}")
    if command == "replay":
        _require_type("trace", settings.get("trace"), str)
    for key in settings.keys() & PATH_SETTINGS:
        value = settings[key]
        settings[key] = (
            [_resolve_path(directory, key, item) for item in value]
            if type(value) is list
            else _resolve_path(directory, key, value)
        )
    for values in itertools.product(*matrix.values()):
        assignment = dict(zip(matrix, values, strict=True))
        suffix = ",".join(f"{key}={format_constant(value)}" for key, value in assignment.items())
        case_settings = settings | {"constants": settings["constants"] | assignment}
        yield SuiteCase(
            f"{name}[{suffix}]" if assignment else name,
            command,
            _resolve_path(directory, "spec", spec),
            case_settings,
            expect,
        )


def _parse_expectation(value: Any) -> dict[str, Any]:
    expect = {"verdict": value} if type(value) is str else _require_type("expect", value, dict)
    _check_keys(expect, _EXPECTATION_TYPES)
    verdict = _require_type("expect.verdict", expect.get("verdict"), str)
    if verdict not in get_args(Verdict):
        raise make_unknown_name_error("verdict", verdict, list(get_args(Verdict)))
    if verdict in ("error", "unknown") and "kind" not in expect:
        raise UsageError(f"to expect {verdict}, give its kind too")
    if expect.get("kind") in _INCOMPLETE_KINDS:
        raise UsageError(f"a result of kind {expect['kind']} is never a pass")
    return expect


def _check_keys(table: dict[str, Any], types_by_key: dict[str, Any]) -> None:
    for key, value in table.items():
        if key not in types_by_key:
            raise make_unknown_name_error("key", key, list(types_by_key))
        _require_type(key, value, types_by_key[key])


def _require_type(description: str, value: Any, expected_type: type) -> Any:
    if type(value) is not expected_type:
        type_name = {str: "a string", int: "an integer", list: "a list", dict: "a table"}[expected_type]
        raise UsageError(
            f"{description} is missing"
            if value is None
            else f"{description} should be {type_name}, not {value!r}"
        )
    return value


def _resolve_path(directory: Path, key: str, value: Any) -> Path:
    return Path(directory, _require_type(key, value, str))
