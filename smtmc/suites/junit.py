"""Formats a suite's results as JUnit XML, which CI services show as tests."""

from collections import Counter
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from smtmc.result.result import Outcome, Result
from smtmc.result.text import as_text, escape_unprintable

# An undecided case is an error and not "skipped", which would count as a pass.
_TAGS = {"holds": "system-out", "violated": "failure", "error": "error", "unknown": "error"}


def format_junit_xml(name: str, outcomes: Sequence[Outcome], results: Sequence[Result]) -> bytes:
    tag_counts = Counter(_TAGS[outcome.verdict] for outcome in outcomes)
    root = Element("testsuites")
    suite = SubElement(
        root,
        "testsuite",
        tests=str(len(outcomes)),
        failures=str(tag_counts["failure"]),
        errors=str(tag_counts["error"]),
        skipped="0",
        name=escape_unprintable(name),
        time=f"{sum(result.seconds for result in results):.3f}",
    )
    for outcome, result in zip(outcomes, results, strict=True):
        case = SubElement(
            suite,
            "testcase",
            classname=escape_unprintable(name),
            name=escape_unprintable(outcome.name),
            time=f"{result.seconds:.3f}",
        )
        detail = SubElement(case, _TAGS[outcome.verdict])
        detail.text = as_text(result)
        if outcome.verdict != "holds":
            detail.attrib |= {
                "message": escape_unprintable(outcome.message),
                "type": outcome.kind or result.verdict,
            }
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"
