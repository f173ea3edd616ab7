"""Source files, and the lexical analysis that specs and configurations share."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from smtmc.model.errors import ParseError, SmtmcError, SourceLocation, UnsupportedError

MAX_FILE_BYTES = 4 << 20
MAX_NESTING = 1000
MAX_DIGITS = 2000
STRING_PATTERN = r'"(?:[^"\\\n]|\\.)*"'
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "f": "\f", '"': '"', "\\": "\\"}
_COMMENT_BRACKET = re.compile(r"\(\*|\*\)")


@dataclass(eq=False, repr=False)
class Source:
    """The text of a file, and the exception type for errors in it."""

    file: str
    text: str
    error_type: type[SmtmcError] = ParseError
    first_line: int = 1

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def locate_offset(self, offset: int) -> SourceLocation:
        return self.locate_position(
            self.text.count("\n", 0, offset), offset - self.text.rfind("\n", 0, offset) - 1
        )

    def locate_position(self, row: int, column: int) -> SourceLocation:
        """Return the location of the zero-based `row` and `column`."""
        return SourceLocation(self.file, row + self.first_line, column + 1, self.lines[row])

    def make_error(self, message: str, offset: int) -> SmtmcError:
        return self.error_type(message, self.locate_offset(offset))

    def find_comment_end(self, start: int) -> int:
        """Return the offset just after the `(* *)` comment at the offset `start`."""
        depth = 0
        for bracket in _COMMENT_BRACKET.finditer(self.text, start):
            depth += 1 if bracket[0] == "(*" else -1
            if depth == 0:
                return bracket.end()
        raise self.make_error("this comment is never closed; end it with *)", start)


def read_source(path: Path, error_type: type[SmtmcError] = ParseError) -> Source:
    try:
        # Invalid UTF-8 is harmless in a comment; the parsers reject it anywhere else.
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise error_type(f"cannot read {path}: {error.strerror}") from None
    source = Source(str(path), text, error_type)
    if len(text) > MAX_FILE_BYTES:
        raise UnsupportedError(f"{path} is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    if "\0" in text:
        raise error_type(
            f"{path} is not UTF-8 text; if it is UTF-16, save it as UTF-8", SourceLocation(str(path), 1, 1)
        )
    return source


def parse_string_literal(
    literal: str, location: SourceLocation | None, error_type: type[SmtmcError] = ParseError
) -> str:
    """Return the value of `literal`, which includes its quotes."""

    def decode_escape(escape: re.Match[str]) -> str:
        if escape[1] not in _ESCAPES:
            raise error_type(f"{escape[0]} is not an escape sequence; write \\\\ for a backslash", location)
        return _ESCAPES[escape[1]]

    if "\ufffd" in literal:
        raise error_type("this string is not UTF-8 text; save the file as UTF-8", location)
    return re.sub(r"\\(.)", decode_escape, literal[1:-1])


def format_count(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'' if count == 1 else 's'}"
