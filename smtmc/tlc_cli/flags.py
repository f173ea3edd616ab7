"""The table of TLC's flags, with their equivalents in the other commands."""

from collections.abc import Iterable, Mapping
from itertools import batched, starmap
from typing import NamedTuple


class Flag(NamedTuple):
    """`value` describes the flag's mandatory arguments, a word for each."""

    value: str = ""
    # What does the same in the other commands.
    equivalent: str = ""
    # Why `smtmc tlc` refuses the flag, if it does.
    refusal: str = ""
    # Whether it only tunes TLC's implementation, or turns off something that smtmc never does.
    is_ignored: bool = False


_USAGE = """\
Usage: smtmc tlc [JAVA ARGUMENTS] [FLAGS] SPEC

Takes TLC's command line, and prints TLC's output. Of the arguments of java, -DTLA-Library=DIRS and the
directories of -cp are searched for modules, and -Dtlc2.TLC.stopAfter=SECONDS limits the time.
-simulate may be followed by num=N,file=PREFIX, and -dump by dot,actionlabels,colorize.
The FORMAT of a trace is json."""
FLAGS: Mapping[str, Flag] = frozendict(
    {
        "-aril": Flag("N", "--seed N", is_ignored=True),
        "-checkpoint": Flag("MINUTES", is_ignored=True),
        "-cleanup": Flag(is_ignored=True),
        "-config": Flag("FILE", "--config FILE"),
        "-continue": Flag("", "--continue"),
        "-coverage": Flag("MINUTES", "--coverage"),
        "-deadlock": Flag("", "--no-deadlock"),
        "-debug": Flag("", "--verbose", is_ignored=True),
        "-debugger": Flag("", "smtmc replay SPEC TRACE --show EXPR", "smtmc has no debugger"),
        "-depth": Flag("N", "smtmc simulate --depth N"),
        "-dfid": Flag("N", "smtmc bmc --bound N", "smtmc has no depth-first search"),
        "-difftrace": Flag(),
        "-dump": Flag("FILE", "smtmc export --format dot --output FILE"),
        "-dumpTrace": Flag("FORMAT FILE", "--save FILE"),
        "-fp": Flag("N", is_ignored=True),
        "-fpbits": Flag("N", is_ignored=True),
        "-fpmem": Flag("SIZE", "--max-memory SIZE", is_ignored=True),
        "-generate": Flag("", "smtmc simulate"),
        "-generateSpecTE": Flag("", "--emit-test FILE", "smtmc writes no trace expression spec"),
        "-gzip": Flag(is_ignored=True),
        "-inv": Flag("EXPR", "--invariant NAME"),
        "-invlevel": Flag("N", "smtmc simulate --depth N"),
        "-lncheck": Flag("STRATEGY"),
        "-loadTrace": Flag("FORMAT FILE", "smtmc replay SPEC FILE"),
        "-maxSetSize": Flag("N", is_ignored=True),
        "-messagesAsErrors": Flag("CODES", "", "the warnings of smtmc do not have TLC's codes"),
        "-metadir": Flag("DIR", is_ignored=True),
        "-modelcheck": Flag("", "smtmc bfs", is_ignored=True),
        "-noGenerateSpecTE": Flag(is_ignored=True),
        "-noGenerateSpecTEBin": Flag(is_ignored=True),
        "-noTE": Flag(is_ignored=True),
        "-noTEBin": Flag(is_ignored=True),
        "-nowarning": Flag(),
        "-postCondition": Flag("MODULE!OPERATOR", "POSTCONDITION in the cfg"),
        "-recover": Flag("DIR", "--work-dir DIR", "smtmc cannot read the checkpoints of TLC"),
        "-seed": Flag("N", "--seed N"),
        "-simulate": Flag("", "smtmc simulate"),
        "-suppressMessages": Flag("CODES", is_ignored=True),
        "-terse": Flag(is_ignored=True),
        "-teSpecOutDir": Flag("DIR", is_ignored=True),
        "-tool": Flag("", "--json"),
        "-userFile": Flag("FILE", "2> FILE"),
        "-view": Flag("", "ALIAS in the cfg", "smtmc prints states, not their views"),
        "-workers": Flag("N", "--workers N"),
    }
)
LIBRARY_PROPERTY, STOP_AFTER_PROPERTY = "-DTLA-Library", "-Dtlc2.TLC.stopAfter"
_PROPERTY_EQUIVALENTS = {LIBRARY_PROPERTY: "--library DIR", STOP_AFTER_PROPERTY: "--timeout SECONDS"}
_CASE_INSENSITIVE_FLAGS = {
    name.lower(): name for name in ("-dumpTrace", "-loadTrace", "-noTE", "-noTEBin", "-postCondition")
}


def normalize_flag(argument: str) -> str:
    """Return the key of `FLAGS` if TLC reads `argument` as that flag, and otherwise `argument`."""
    return _CASE_INSENSITIVE_FLAGS.get(argument.lower(), argument)


def format_help() -> str:
    def format_section(title: str, names: Iterable[str]) -> str:
        usages = (f"{name} {FLAGS[name].value}".strip() for name in names)
        rows = (
            "".join(f"  {usage:32}" for usage in row).rstrip() for row in batched(usages, 3, strict=False)
        )
        return "\n".join([f"{title}:", *rows])

    sections = {
        "Implemented": [name for name, flag in FLAGS.items() if not (flag.refusal or flag.is_ignored)],
        "Accepted, without effect": [name for name, flag in FLAGS.items() if flag.is_ignored],
        "Refused": [name for name, flag in FLAGS.items() if flag.refusal],
    }
    return "\n\n".join([_USAGE, *starmap(format_section, sections.items())])


def describe_equivalent(argument: str) -> str | None:
    """If `argument` is a flag of TLC or a property for it, return an error message for the other commands."""
    name = normalize_flag(argument)
    if name in FLAGS:
        equivalent, refusal = FLAGS[name].equivalent, FLAGS[name].refusal
    elif (name := argument.partition("=")[0]) in _PROPERTY_EQUIVALENTS:
        equivalent, refusal = _PROPERTY_EQUIVALENTS[name], ""
    else:
        return None
    clauses = [f"{name} is a flag of TLC", refusal]
    clauses.append(f"the equivalent is `{equivalent}`" if equivalent else "omit it")
    return "; ".join(filter(None, clauses)) + ". `smtmc tlc ARGS` takes TLC's command line." * (not refusal)
