"""Tables of known results, and smtmc run on their rows as a user would run it."""

import csv
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

# A table may give results in the terms of the manifests of tlaplus/Examples.
_RESULTS = {"success": "ok", "safety failure": "invariant"}


class Row(NamedTuple):
    """`verdict` is "ok", "error" or a kind of violation. A value that the table lacks is None."""

    spec: Path
    config: Path | None
    verdict: str
    distinct: int | None
    generated: int | None
    depth: int | None
    tlc_seconds: float | None
    constants: tuple[str, ...]

    @property
    def name(self) -> str:
        path = self.config or self.spec
        return " ".join([f"{path.parent.name}/{path.name}", *self.constants])


class Run(NamedTuple):
    answer: dict[str, Any]
    seconds: float
    megabytes: int

    @property
    def trace_length(self) -> int:
        return len((self.answer.get("trace") or {}).get("states", ()))


def read_rows(tables: Iterable[Path], only: str = "", skip: str | None = None) -> Iterator[Row]:
    """Yield the selected rows. Their paths are relative to the table's directory or to its parent."""
    for table in tables:
        for cells in csv.DictReader(
            table.read_text("utf-8").splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE
        ):
            text = "\t".join(cells.values())
            if re.search(only, text) and not (skip and re.search(skip, text)):
                values = {column: cell for column, cell in cells.items() if cell != "-"}
                root = (
                    table.parent
                    if (table.parent / values["spec"]).exists()
                    else table.resolve().parent.parent
                )
                counts = [
                    int(values[key]) if key in values else None for key in ("distinct", "generated", "depth")
                ]
                yield Row(
                    root / values["spec"],
                    root / values["cfg"] if "cfg" in values else None,
                    values.get("verdict") or _RESULTS[values["result"]],
                    *counts,
                    float(values["tlc_seconds"]) if "tlc_seconds" in values else None,
                    tuple(values.get("constants", "").split()),
                )


def run_smtmc(
    command: str, row: Row, arguments: Sequence[str], timeout: float, clock: Callable[[], float]
) -> Run:
    """Run `command` on `row`, and measure the time and the peak memory of the process."""
    command_line = [
        sys.executable,
        "-m",
        "smtmc",
        command,
        str(row.spec),
        "--json",
        "--timeout",
        str(timeout),
        *arguments,
    ]
    command_line += ["--config", str(row.config)] if row.config else []
    command_line += [f"--const={constant}" for constant in row.constants]
    start = clock()
    with subprocess.Popen(command_line, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return Run(json.loads(output), clock() - start, usage.ru_maxrss // 1024)


def compare_with_row(row: Row, command: str, run: Run) -> str:
    """Return "right", "wrong", or "open" if smtmc has not decided `row`."""
    answer = run.answer
    verdict, kind = answer["verdict"], answer.get("kind")
    if kind == "vacuous":
        return "right" if row.verdict == "ok" and row.distinct == 0 else "wrong"
    if verdict == "bounded" and command in ("bfs", "check") and row.verdict == "ok":
        verdict = "holds"  # TLC passes under a SYMMETRY or VIEW that is not verified.
    if verdict == "unknown" or kind == "unsupported":
        return "open"
    if verdict == "bounded":
        # A table gives no length for a lasso or for the trace to an error.
        if row.verdict != "ok" and (row.depth is None or row.verdict == "liveness" or command != "bmc"):
            return "open"
        is_right = row.verdict == "ok" or row.depth > answer["bound"] + 1
    elif verdict == "holds":
        counts = [(answer.get(key), getattr(row, key)) for key in ("distinct", "generated", "depth")]
        is_right = row.verdict == "ok" and all(
            command != "bfs" or expected in (None, actual) for actual, expected in counts
        )
    else:
        is_shortest = command in ("bfs", "bmc") and row.verdict not in ("liveness", "assumption", "error")
        is_right = row.verdict == ("error" if kind == "evaluation" else kind)
        is_right &= not is_shortest or row.depth in (None, run.trace_length)
    return "right" if is_right else "wrong"
