"""The exception hierarchy, and locations in the user's source."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar
lazy from difflib import get_close_matches


@dataclass(frozen=True, slots=True)
class SourceLocation:
    """A position in a source file, counted in characters from 1, with the text of its line."""

    file: str
    line: int
    column: int
    source: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class SmtmcError(Exception):
    """A failure that is reported as a result. `kind` is the result's kind."""

    kind: ClassVar[str] = "internal"

    def __init__(self, message: str, location: SourceLocation | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.location = location

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message


class UsageError(SmtmcError):
    """The command or its options are invalid."""

    kind = "usage"


class ParseError(SmtmcError):
    """The spec is not well formed."""

    kind = "parse"


class ConfigError(SmtmcError):
    """The configuration is not well formed, or does not match the spec."""

    kind = "config"


class UnsupportedError(SmtmcError):
    """The spec is valid, but uses something that this engine cannot check."""

    kind = "unsupported"


class TypeAssumptionError(UnsupportedError):
    """A Python value has a type that the translation assumed it would not."""


class EvaluationError(SmtmcError):
    """An expression has no value, such as a function applied outside its domain."""

    kind = "evaluation"


class AssertionFailedError(EvaluationError):
    """The spec's own assertion is false."""

    kind = "assertion"


class LimitError(SmtmcError):
    """A limit on size, depth or memory was reached, so the answer is unknown."""

    kind = "limit"


class InternalError(SmtmcError):
    """An internal consistency check failed."""


def format_suggestion(name: str, known_names: Iterable[str]) -> str:
    """Return a message suffix that suggests the one of `known_names` closest to `name`, or ""."""
    by_lower_case = {candidate.lower(): candidate for candidate in known_names}
    matches = get_close_matches(name.lower(), by_lower_case, n=1, cutoff=0.7)
    return f"; did you mean {by_lower_case[matches[0]]}?" if matches else ""
