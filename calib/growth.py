"""Prints, as Markdown, how time and peak memory grow when one measure of a job is ten times as large."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click

_FACTOR = 10
_PASS, _INVARIANT, _LIVENESS = 0, 12, 13
_SAFETY = "INIT Init NEXT Next INVARIANT Inv"


def make_lock_spec(_: int) -> str:
    """Four processes that take tickets, which wrap around."""
    return r"""
VARIABLES pc, ticket, issued, served
Procs == 1..4
Init == pc = [p \in Procs |-> "idle"] /\ ticket = [p \in Procs |-> 0] /\ issued = 0 /\ served = 0
Go(p, from, to) == pc[p] = from /\ pc' = [pc EXCEPT ![p] = to]
Take(p) == /\ Go(p, "idle", "waiting") /\ ticket' = [ticket EXCEPT ![p] = issued]
           /\ issued' = (issued + 1) % 4 /\ UNCHANGED served
Enter(p) == Go(p, "waiting", "inside") /\ ticket[p] = served /\ UNCHANGED <<ticket, issued, served>>
Leave(p) == Go(p, "inside", "idle") /\ served' = (served + 1) % 4 /\ UNCHANGED <<ticket, issued>>
Next == \E p \in Procs : Take(p) \/ Enter(p) \/ Leave(p)
Inv == \A p, q \in Procs : pc[p] = "inside" /\ pc[q] = "inside" => p = q"""


def make_dials_spec(states: int) -> str:
    """A dial of ten positions for each digit of the number of states."""
    return rf"""
VARIABLE dial
Init == dial = [index \in 1..{len(str(states)) - 1} |-> 0]
Next == \E index \in DOMAIN dial : dial' = [dial EXCEPT ![index] = (@ + 1) % 10]
Inv == \A index \in DOMAIN dial : dial[index] \in 0..9"""


def make_actions_spec(count: int) -> str:
    """Each action has a guard of its own. The states stay the same twenty."""
    lines = ["VARIABLES at, flag", r"Init == at = 0 /\ flag = FALSE", "Inv == at < 10"]
    for index in range(1, count + 1):
        lines.append(rf"Ready{index} == at = 0 \/ at = {(index - 1) % 10}")
        lines.append(rf"Go{index} == at' = {index % 10} /\ flag' = ~flag /\ Ready{index}")
    lines += ["Next ==", r"  \/ at' = 0 /\ UNCHANGED flag"]
    return "\n".join([*lines, *(rf"  \/ Go{index}" for index in range(1, count + 1))])


def make_variables_spec(count: int) -> str:
    """A ring of variables that pass on a pattern of period four."""
    indices = range(count)
    lines = [f"VARIABLE v{index}" for index in indices]
    lines += ["Init ==", *(rf"  /\ v{index} = {index % 4}" for index in indices)]
    lines += ["Next ==", *(rf"  /\ v{index}' = v{(index + 1) % count}" for index in indices)]
    return "\n".join([*lines, "Inv ==", *(rf"  /\ v{index} # v{(index + 1) % count}" for index in indices)])


def make_counter_spec(states: int) -> str:
    """One loop of so many states. The invariant fails in the last, and the property on the loop."""
    return rf"""
VARIABLES count, last
Init == count = 1 /\ last = [digit |-> 0, seen |-> {{0}}]
Next == /\ count' = (count % {states}) + 1
        /\ last' = [digit |-> (count' - 1) % 10, seen |-> {{0, (count' - 1) % 10}}]
Inv == count < {states}
Spec == Init /\ [][Next]_<<count, last>> /\ WF_count(Next)
Settles == <>[](count > 1)"""


class Case(NamedTuple):
    """`command` may use the `{size}`. The cases run in order, in a directory for each of the two sizes."""

    measure: str
    size: int
    spec: Callable[[int], str]
    command: str
    exit_code: int = _PASS
    config: str = _SAFETY


CASES = [
    Case("Bound", 5, make_lock_spec, "bmc --bound {size}"),
    Case("States", 1_000_000, make_dials_spec, "bfs --engine native"),
    Case("States", 10_000, make_dials_spec, "bfs --engine reference"),
    Case("Actions", 100, make_actions_spec, "bfs"),
    Case("Actions", 100, make_actions_spec, "bmc --bound 5"),
    Case("Variables", 100, make_variables_spec, "bfs"),
    Case("Variables", 100, make_variables_spec, "bmc --bound 5"),
    Case("Trace", 1000, make_counter_spec, "bfs", _INVARIANT),
    Case("Trace", 1000, make_counter_spec, "bfs --json", _INVARIANT),
    Case("Trace", 1000, make_counter_spec, "bfs --html trace.html", _INVARIANT),
    Case("Trace", 1000, make_counter_spec, "bfs --save trace.json", _INVARIANT),
    Case("Trace", 1000, make_counter_spec, "replay trace.json", _INVARIANT),
    Case("Walk", 1000, make_counter_spec, "simulate --engine reference --runs 1 --depth {size}", _INVARIANT),
    Case("Lasso", 1000, make_counter_spec, "bfs", _LIVENESS, "SPECIFICATION Spec PROPERTY Settles"),
]


@click.command(help=__doc__)
@click.option("--only", default="", help="A regular expression that the measure must match.")
@click.option("--timeout", default=60.0, help="Seconds for each run.")
def main(only, timeout):
    print(f"| Measure | Size | Command | s | s at {_FACTOR}x | MB | MB at {_FACTOR}x |")
    print("| --- | --: | --- | --: | --: | --: | --: |")
    with tempfile.TemporaryDirectory() as directory:
        # The first native search after an install compiles the kernels.
        _measure_run(CASES[1], 10, Path(directory), timeout)
        for case in CASES:
            if re.search(only, case.measure):
                runs = [
                    _measure_run(case, case.size * factor, Path(directory, str(factor)), timeout)
                    for factor in (1, _FACTOR)
                ]
                seconds, megabytes = zip(*runs, strict=True)
                command = f"`{case.command.format(size='N')}`"
                cells = [case.measure, f"{case.size:,}", command, *seconds, *megabytes]
                print("|", " | ".join(cells), "|", flush=True)


def _measure_run(case: Case, size: int, directory: Path, timeout: float) -> tuple[str, str]:
    """Return the time and the peak memory of the process, or its exit code if that is unexpected."""
    directory.mkdir(exist_ok=True)
    (directory / "Grown.tla").write_text(
        f"---- MODULE Grown ----\nEXTENDS Naturals\n{case.spec(size)}\n====\n"
    )
    (directory / "Grown.cfg").write_text(case.config)
    command, *arguments = case.command.format(size=size).split()
    arguments += [f"--timeout={timeout}", *["--workers=1"] * (command != "replay")]
    command_line = [sys.executable, "-m", "smtmc", command, "Grown.tla", *arguments]
    start = time.monotonic()
    with subprocess.Popen(
        command_line, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if (code := os.waitstatus_to_exitcode(status)) != case.exit_code:
        return f"exit code {code}", "-"
    return f"{time.monotonic() - start:.2f}", str(usage.ru_maxrss // 1024)


if __name__ == "__main__":
    main()
