"""Runs smtmc over tables of known results, and prints each row beside TLC's time, as Markdown."""

import resource
import shlex
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import click
from rows import Row, compare_with_row, read_rows, run_smtmc

from smtmc.commands.tlc import run_tlc

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_LONG_SECONDS = 5


@click.command(help=__doc__)
@click.argument("command", type=click.Choice(["bfs", "bmc", "prove", "check", "simulate"]))
@click.argument("tables", nargs=-1, required=True, type=FILE)
@click.option("--only", default="", help="A regular expression that a row must match.")
@click.option("--skip", help="A regular expression that a row must not match.")
@click.option("--quick", type=float, help="Only the rows that took TLC at most this many seconds.")
@click.option("--args", "arguments", default="", help="More arguments for smtmc.")
@click.option("--tlc", "jar", type=FILE, help="Time TLC from this jar, instead of quoting the table.")
@click.option("--timeout", default=600.0, help="Seconds for each run.")
@click.option("--cpu", is_flag=True, help="Measure the CPU time of all threads, instead of the elapsed time.")
def main(command, tables, only, skip, quick, arguments, jar, timeout, cpu):
    clock = _get_children_cpu_seconds if cpu else time.monotonic
    outcome_counts, times = Counter(), []
    print("| Model | Answer | Engine | Distinct | Depth | MB | smtmc, s | TLC, s | Ratio |")
    print("| --- | --- | --- | --: | --: | --: | --: | --: | --: |")
    for row in read_rows(tables, only, skip):
        if quick and (row.tlc_seconds or quick + 1) > quick:
            continue
        run = run_smtmc(command, row, shlex.split(arguments), timeout, clock)
        outcome, tlc_seconds = (
            compare_with_row(row, command, run),
            _measure_tlc_seconds(row, jar, timeout, clock),
        )
        outcome_counts[outcome] += 1
        times += [(run.seconds, tlc_seconds)] if tlc_seconds else []
        values = [
            run.answer.get("engine"),
            run.answer.get("distinct"),
            run.trace_length or run.answer.get("depth"),
        ]
        ratio = [f"{tlc_seconds:.1f}", f"{tlc_seconds / run.seconds:.1f}"] if tlc_seconds else ["-", "-"]
        cells = [row.name, outcome, *("-" if value is None else value for value in values), run.megabytes]
        print("|", " | ".join(map(str, [*cells, f"{run.seconds:.2f}", *ratio])), "|", flush=True)
    print(
        f"\n{outcome_counts['right']} right, {outcome_counts['open']} open, {outcome_counts['wrong']} wrong."
    )
    if times:
        smtmc_total, tlc_total = map(sum, zip(*times, strict=True))
        source = "timed in this run" if jar else "as the table has it"
        totals = f"smtmc took {smtmc_total:.1f} s and TLC {tlc_total:.1f} s ({source})"
        print(f"On {len(times)} rows, {totals}: {tlc_total / smtmc_total:.1f} times.")
    if ratios := [tlc_seconds / seconds for seconds, tlc_seconds in times if tlc_seconds >= _LONG_SECONDS]:
        mean = statistics.geometric_mean(ratios)
        print(f"The geometric mean is {mean:.1f} on the {len(ratios)} rows of at least {_LONG_SECONDS} s.")
    sys.exit(bool(outcome_counts["wrong"]) or not outcome_counts["right"])


def _get_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _measure_tlc_seconds(
    row: Row, jar: Path | None, timeout: float, clock: Callable[[], float]
) -> float | None:
    if jar is None or row.spec.suffix != ".tla":
        return row.tlc_seconds
    start = clock()
    try:
        answer = run_tlc(jar, row.spec, row.config, timeout=timeout)
    except subprocess.TimeoutExpired:
        return None
    # A jar may lack a module that the spec needs, and then TLC stops early.
    if answer.kind != row.verdict:
        click.echo(f"{row.name}: TLC's answer is {answer.kind}, so it is not timed", err=True)
        return None
    return clock() - start


if __name__ == "__main__":
    main()
