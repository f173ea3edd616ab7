"""Compares smtmc with the `check` commands of Apalache's test/tla/cli-integration-tests.md.

Each command is translated to `smtmc bmc`. Apalache is not run: that file records its answers.
"""

import re
import shlex
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
from rows import Row, run_smtmc

_FLAGS = {
    "length": "--bound",
    "init": "--init",
    "next": "--next",
    "cinit": "--cinit",
    "inv": "--invariant",
    "temporal": "--property",
}
_AGREES, _DIFFERS = "same verdict", "another verdict"


class Command(NamedTuple):
    """`verdict` is "pass", "violation", "deadlock" or "error", or None if the test does not show one."""

    text: str
    spec: str
    options: dict[str, str]
    verdict: str | None


def read_commands(path: Path) -> Iterator[Command]:
    for block in re.findall(r"```sh\n(.*?)```", path.read_text("utf-8"), re.DOTALL):
        for transcript in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            line, _, output = transcript.partition("\n")
            if match := re.search(r"apalache-mc check (.*?)(?: 2>&1| \||$)", line):
                words = shlex.split(match[1])
                pairs = (word[2:].partition("=") for word in words if word.startswith("--"))
                spec = next(word for word in words if not word.startswith("--"))
                options = {name: value or "true" for name, _, value in pairs}
                yield Command(match[1].strip(), spec, options, parse_verdict(output))


def parse_verdict(output: str) -> str | None:
    if "outcome is: Deadlock" in output:
        return "deadlock"
    if "EXITCODE: ERROR (12)" in output or "outcome is: Error" in output:
        return "violation"
    if "EXITCODE: ERROR" in output:
        return "error"
    return "pass" if "EXITCODE: OK" in output or "outcome is: NoError" in output else None


def run_command(command: Command, directory: Path, timeout: float) -> dict[str, Any]:
    options = command.options
    arguments = [
        f"{flag}={value}"
        for name, flag in _FLAGS.items()
        for value in options.get(name, "").split(",")
        if value
    ]
    if options.get("no-deadlock") in ("true", "1"):
        arguments.append("--no-deadlock")
    with tempfile.NamedTemporaryFile(suffix=".cfg") as empty_config:
        # Apalache reads no cfg that the command does not name.
        config = Path(empty_config.name) if (directory / command.spec).with_suffix(".cfg").exists() else None
        config = directory / options["config"] if "config" in options else config
        if "config" not in options and "init" not in options:
            arguments.append("--init=Init")
        row = Row(directory / command.spec, config, "", None, None, None, None, ())
        return run_smtmc("bmc", row, [*arguments, "--workers=1"], timeout, time.monotonic).answer


def classify_answer(answer: dict[str, Any]) -> str:
    if answer["verdict"] == "violated":
        return "deadlock" if answer["kind"] == "deadlock" else "violation"
    return {"holds": "pass", "bounded": "pass"}.get(answer["verdict"], answer["verdict"])


def compare_command(command: Command, directory: Path, timeout: float) -> tuple[str, str]:
    """Return the category of `command`, and the message of smtmc."""
    if command.verdict is None:
        return "not comparable: the test shows no verdict", ""
    if not command.spec.endswith(".tla"):
        return "not comparable: the input is Apalache's or Quint's JSON", ""
    answer = run_command(command, directory, timeout)
    verdict = classify_answer(answer)
    message = f"Apalache: {command.verdict}; smtmc: {verdict}, {answer['kind']}: {answer['message']}"
    if verdict == command.verdict:
        return _AGREES, message
    reason = explain_difference(command, answer, partial(run_command, directory=directory, timeout=timeout))
    return f"by design: {reason}" if reason else _DIFFERS, message


def explain_difference(
    command: Command, answer: dict[str, Any], run: Callable[[Command], dict[str, Any]]
) -> str | None:
    """Return the documented difference that accounts for `answer`. A second run confirms it if one can."""
    verdict, options = classify_answer(answer), command.options
    match command.verdict, verdict:
        case "error", "pass" | "violation" | "deadlock":
            return "Apalache rejects the spec or its own settings, and smtmc checks it"
        case "pass", "deadlock":
            if classify_answer(run(command._replace(options=options | {"no-deadlock": "true"}))) == "pass":
                return "one state without a successor is a deadlock"
        case "deadlock", "pass" if "inv" in options:
            if classify_answer(run(command._replace(options=options | {"inv": ""}))) == "deadlock":
                return "--invariant does not check deadlock"
        case "pass", "violation" if answer["kind"] == "liveness":
            if answer["trace"]["loop"] == len(answer["trace"]["states"]) - 1:
                return "a behavior may stutter for ever"
        case "pass", "error" if answer["kind"] == "evaluation":
            if re.search("domain|CHOOSE finds no element", answer["message"]):
                return "an undefined value is an error"
        case _, "unknown" if answer["kind"] == "vacuous":
            return "a spec without an initial state is vacuous"
    return None


@click.command(help=__doc__)
@click.argument("checkout", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--only", default="", help="Select the commands that match this regular expression.")
@click.option("--timeout", default=60.0, help="The timeout of each run, in seconds.")
def main(checkout: Path, only: str, timeout: float) -> None:
    directory = checkout / "test" / "tla"
    counts: Counter[str] = Counter()
    for command in read_commands(directory / "cli-integration-tests.md"):
        if re.search(only, command.text):
            category, message = compare_command(command, directory, timeout)
            counts[category] += 1
            click.echo(f"{category}\t{command.text}\t{message.partition('\n')[0][:240]}")
    for category, count in counts.most_common():
        click.echo(f"{count:4}  {category}")
    total = counts[_AGREES] + counts[_DIFFERS]
    click.echo(
        f"{counts[_AGREES]} of the {total} commands that do not differ by design give the same verdict"
    )


if __name__ == "__main__":
    main()
