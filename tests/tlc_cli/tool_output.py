"""The cases of cases.tsv, and the summary of `-tool` output in which that table has TLC's answers."""

import csv
import re
from itertools import groupby
from pathlib import Path

TABLE_PATH = Path(__file__).with_name("cases.tsv")
# The codes that are not verdicts, states or statistics: banners, the phases of parsing, of Init and of the
# liveness check, periodic progress, the stack of an error, and the coverage of subexpressions.
OTHER_CODES = {
    *(2262, 2187, 2188, 2220, 2219, 2185, 2189, 2269, 2212, 2192, 2267, 2200, 2209, 2103, 2147),
    *(2221, 2774, 2775, 2778, 2779),
}
# A random walk or a lasso need not be a shortest one. After 2109, TLC also prints the incomplete state.
UNSPECIFIED_LENGTH_CODES = {2210, 2264, 2109}
WARNING_SEVERITY, REPEATED_CODES = "3", (2772, 2773)


def read_cases():
    with TABLE_PATH.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def build_arguments(case, directory):
    """Return the command line of `case`. Its cfg, if it has the text of one, is written to `directory`."""
    arguments = ["-tool", *case["flags"].split(), str((TABLE_PATH.parent / case["spec"]).resolve())]
    if not case["config"]:
        return arguments
    (directory / "case.cfg").write_text(case["config"], "utf-8")
    return ["-config", str(directory / "case.cfg"), *arguments]


def summarize_codes(output):
    """Return the codes of the outermost messages, with the length of a trace if that is a shortest one."""
    codes, depth = [], 0
    for marker, code, severity in re.findall(r"@!@!@(START|END)MSG (\d+):?(\d?) @!@!@", output):
        if marker == "START" and not depth and severity != WARNING_SEVERITY and int(code) not in OTHER_CODES:
            codes.append(int(code))
        depth += 1 if marker == "START" else -1
    has_length = UNSPECIFIED_LENGTH_CODES.isdisjoint(codes)
    runs = ((code, len(list(group))) for code, group in groupby(codes))
    return " ".join(
        f"{code}*{count}" if count > 1 and has_length and code not in REPEATED_CODES else str(code)
        for code, count in runs
    )
