"""Runs TLC from a jar, as a test oracle and a benchmark baseline, and parses its output."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from smtmc.model.errors import UsageError
from smtmc.processes.forking import exit_with_parent
from smtmc.result.result import Result

_KINDS_BY_EXIT_CODE = {
    0: "ok",
    10: "assumption",
    11: "deadlock",
    12: "invariant",
    13: "action-property",
    14: "assertion",
    150: "parse",
}
_COUNTS_PATTERN = re.compile(r"^(\d+) states generated, (\d+) distinct states found", re.MULTILINE)
_DEPTH_PATTERN = re.compile(r"^The depth of the complete state graph search is (\d+)", re.MULTILINE)
_STATE_PATTERN = re.compile(r"^State \d+: <", re.MULTILINE)
_ERROR_PATTERN = re.compile(r"^Error: (.*)", re.MULTILINE)


class TlcResult(NamedTuple):
    """`kind` is "ok", "parse", "error" or a kind of violation. `depth` is the search's, or the trace's."""

    kind: str
    distinct: int
    generated: int
    depth: int
    message: str

    def agrees_with(self, result: Result) -> bool:
        """Return whether TLC's answer is consistent with the `result` of a complete search.

        Of two failures, TLC may report the one that is a step deeper.
        """
        kind = {"holds": "ok", "error": "error"}.get(result.verdict, result.kind)
        if "parse" in (kind, self.kind):
            return kind == self.kind
        if "ok" in (kind, self.kind):
            counts = result.distinct, result.generated, result.depth
            return kind == self.kind and counts == (self.distinct, self.generated, self.depth)
        if {kind, self.kind} & {"liveness", "assumption", "postcondition", "error"}:
            return True
        depth_difference = self.depth - len(result.trace.steps if result.trace else ())
        return depth_difference == 0 or (depth_difference == 1 and kind in ("deadlock", "assertion"))


def run_tlc(
    jar: Path,
    spec: Path,
    config: Path | None,
    flags: Sequence[str] = (),
    libraries: Sequence[Path] = (),
    timeout: float | None = None,
    is_short: bool = False,
    worker_limit: int | None = None,
) -> TlcResult:
    """Run TLC on `spec` with one worker. Raise `subprocess.TimeoutExpired` after `timeout` seconds.

    `is_short` tunes the JVM for start-up time instead of throughput. `worker_limit` also covers its garbage
    collector and compiler threads.
    """
    if not jar.is_file() or not shutil.which("java"):
        raise UsageError(f"TLC needs `java` on the PATH, and the file {jar}")
    with tempfile.TemporaryDirectory() as temporary_directory:
        library_path = os.pathsep.join(str(directory.resolve()) for directory in (spec.parent, *libraries))
        java_command = [
            "java",
            "-XX:+UseParallelGC",
            f"-DTLA-Library={library_path}",
            f"-Djava.io.tmpdir={temporary_directory}",
        ]
        java_command += ["-XX:TieredStopAtLevel=1", "-Xmx512m"] * is_short
        java_command += [f"-XX:ActiveProcessorCount={worker_limit}", "-Xbatch"] if worker_limit else []
        java_command += ["-Dtlc2.tool.impl.Tool.cdot=true", "-cp", str(jar.resolve()), "tlc2.TLC"]
        tlc_arguments = ["-workers", "1", "-metadir", temporary_directory, "-noGenerateSpecTE", *flags]
        tlc_arguments += ["-config", str(config.resolve())] if config else []
        process = subprocess.run(
            [*java_command, *tlc_arguments, str(spec.resolve())],
            cwd=temporary_directory,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
            preexec_fn=partial(exit_with_parent, os.getpid()),
        )
    result = _parse_output(process.returncode, process.stdout)
    if result.kind == "error" and not result.message:
        raise UsageError(
            f"java exited with code {process.returncode} and no TLC result; "
            f"check that {jar} is tla2tools.jar: {process.stderr.strip()[:300]}"
        )
    return result


def _parse_output(exit_code: int, output: str) -> TlcResult:
    kind = _KINDS_BY_EXIT_CODE.get(exit_code, "error")
    message = next(iter(_ERROR_PATTERN.findall(output)), "")
    if exit_code == 13 and "Temporal propert" in message:
        kind = "liveness"
    generated, distinct = map(int, (_COUNTS_PATTERN.findall(output) or [(0, 0)])[-1])
    search_depth = int((_DEPTH_PATTERN.findall(output) or [0])[-1])
    depth = search_depth if kind == "ok" else max(1, len(_STATE_PATTERN.findall(output)))
    return TlcResult(kind, distinct, generated, depth, message)
