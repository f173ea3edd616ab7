"""TLC's message codes, and the two forms of a message: plain, and framed for `-tool`."""

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from smtmc.result.text import escape_unprintable

_MARKER = "@!@!@"


class Code(IntEnum):
    """The numbers are those of `tlc2.output.EC`."""

    GENERAL = 1000
    WRONG_COMMAND_LINE = 1102
    NESTED_EXPRESSION = 2103
    ASSUMPTION_FALSE = 2104
    ASSUMPTION_ERROR = 2105
    INVARIANT_VIOLATED_INITIALLY = 2107
    PROPERTY_VIOLATED_INITIALLY = 2108
    INCOMPLETE_SUCCESSOR = 2109
    INVARIANT_VIOLATED = 2110
    INVARIANT_ERROR = 2111
    ACTION_PROPERTY_VIOLATED = 2112
    ACTION_PROPERTY_ERROR = 2113
    DEADLOCK = 2114
    TEMPORAL_PROPERTY_VIOLATED = 2116
    BEHAVIOR_HEADING = 2121
    BACK_TO_STATE = 2122
    ASSERTION_FAILED = 2132
    UNSUPPORTED = 2156
    STARTING = 2185
    FINISHED = 2186
    SEARCH_MODE = 2187
    SIMULATION_MODE = 2188
    COMPUTING_INITIAL_STATES = 2189
    INITIAL_STATES = 2190
    INITIAL_STATES_WITH_DUPLICATES = 2191
    LIVENESS_START = 2192
    SUCCESS = 2193
    SEARCH_DEPTH = 2194
    STATISTICS = 2199
    PROGRESS = 2200
    COVERAGE_START = 2201
    COVERAGE_END = 2202
    SIMULATION_PROGRESS = 2209
    SIMULATION_STATISTICS = 2210
    STATE = 2217
    STUTTERING = 2218
    PARSING_END = 2219
    PARSING_START = 2220
    CONSTANT_WITHOUT_VALUE = 2222
    CONFIG_NAME_UNDEFINED = 2229
    VERSION = 2262
    LASSO_HEADING = 2264
    LIVENESS_END = 2267
    OUTDEGREE = 2268
    POSTCONDITION_FALSE = 2404
    POSTCONDITION_ERROR = 2405
    NEXT_COVERAGE = 2772
    INIT_COVERAGE = 2773
    POSSIBLE_UNWITNESSED = 2780
    PARSING_FAILED = 3002
    CONFIG_UNREADABLE = 5001
    CONFIG_INVALID = 5002
    CONFIG_KEYWORD_REPEATED = 5004


class Severity(IntEnum):
    NONE = 0
    ERROR = 1
    WARNING = 3
    STATE = 4


class Message(NamedTuple):
    """`text` is printed without a frame if `code` is None."""

    code: Code | None
    text: str
    severity: Severity = Severity.NONE
    # The text without `-tool`, if it is not `text` with the prefix of `severity`. Empty for no output.
    plain_text: str | None = None


_PREFIXES = {
    Severity.NONE: "",
    Severity.ERROR: "Error: ",
    Severity.WARNING: "Warning: ",
    Severity.STATE: "State ",
}


def make_error(code: Code, text: str) -> Message:
    return Message(code, text, Severity.ERROR)


def make_warning(text: str) -> Message:
    return Message(Code.GENERAL, text, Severity.WARNING)


def format_messages(messages: Iterable[Message], is_tool: bool) -> str:
    texts = []
    for code, text, severity, plain_text in messages:
        if not is_tool:
            text = _PREFIXES[severity] + text if plain_text is None else plain_text
        text = "\n".join(map(escape_unprintable, text.split("\n")))
        if is_tool:
            # A string of the spec must not end its message, or start another.
            text = text.replace(_MARKER, r"@!@\x21@")
        if is_tool and code:
            text = f"{_MARKER}STARTMSG {code}:{severity} {_MARKER}\n{text}\n{_MARKER}ENDMSG {code} {_MARKER}"
        texts += [text + "\n"] * bool(text)
    return "".join(texts)
