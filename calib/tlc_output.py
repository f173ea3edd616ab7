"""Compares `smtmc tlc -tool` with TLC on the cases of tests/tlc_cli/cases.tsv.

It compares the exit code, and the sequence of the codes of verdicts, trace states and statistics. On a pass
of a search, it also compares the text of the statistics. The exit code is 1 if any case differs.
"""

import csv
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import click

sys.path.append(str(Path(__file__).parents[1] / "tests" / "tlc_cli"))
from tool_output import TABLE_PATH, build_arguments, read_cases, summarize_codes

_STATISTICS = re.compile(r"^(?:\d+ states generated|The depth of|The average outdegree).*", re.MULTILINE)


def run_case(command: list[str], case: dict[str, str]) -> tuple[int, str, list[str]]:
    """Return the exit code, the summary of the codes and, for a pass, the lines of statistics."""
    with tempfile.TemporaryDirectory() as directory:
        arguments = ["-metadir", f"{directory}/states", *build_arguments(case, Path(directory))]
        process = subprocess.run([*command, *arguments], cwd=directory, capture_output=True, text=True)
    statistics = [] if process.returncode else _STATISTICS.findall(process.stdout)
    return process.returncode, summarize_codes(process.stdout), statistics


@click.command(help=__doc__)
@click.argument("jar", type=click.Path(exists=True, dir_okay=False, resolve_path=True))
@click.option("--record", is_flag=True, help="Write TLC's answers to the table, for the tests.")
def compare_outputs(jar: str, record: bool) -> None:
    cases, difference_count = read_cases(), 0
    for case in cases:
        expected = run_case(
            ["java", "-XX:+UseParallelGC", "-XX:TieredStopAtLevel=1", "-cp", jar, "tlc2.TLC"], case
        )
        actual = run_case([sys.executable, "-m", "smtmc", "tlc"], case)
        title = " ".join(filter(None, [Path(case["spec"]).name, case["config"], case["flags"]]))
        click.echo(f"{'same' if actual == expected else 'DIFFERS':8}{expected[0]:4}  {title}")
        if actual != expected:
            difference_count += 1
            click.echo(f"    TLC:   {expected}\n    smtmc: {actual}")
        case |= {"exit_code": str(expected[0]), "codes": expected[1]}
    click.echo(f"{len(cases) - difference_count} of {len(cases)} cases are the same")
    if record:
        with TABLE_PATH.open("w", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(cases[0]), delimiter="\t", lineterminator="\n")
            writer.writeheader()
            writer.writerows(cases)
    sys.exit(difference_count > 0)


if __name__ == "__main__":
    compare_outputs()
