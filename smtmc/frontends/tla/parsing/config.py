"""Reads a TLC configuration."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from smtmc.frontends.tla.parsing.source import (
    MAX_DIGITS,
    MAX_NESTING,
    STRING_PATTERN,
    Source,
    parse_string_literal,
)
from smtmc.frontends.tla.parsing.symbols import SYMBOLS, SYNONYMS
from smtmc.model.errors import ConfigError, SourceLocation, format_suggestion
from smtmc.model.terms import Symbol
from smtmc.model.values import FALSE, TRUE, Value, intern_model_value

_SINGLE_NAME_KEYWORDS = (
    "SPECIFICATION",
    "INIT",
    "NEXT",
    "VIEW",
    "SYMMETRY",
    "ALIAS",
    "_PERIODIC",
    "_RL_REWARD",
)
_LIST_KEYWORDS = ("CONSTANT", "INVARIANT", "CONSTRAINT", "ACTION_CONSTRAINT", "POSTCONDITION")
_KEYWORDS = {
    keyword: keyword
    for keyword in (*_SINGLE_NAME_KEYWORDS, *_LIST_KEYWORDS, "PROPERTY", "_POSSIBLE", "CHECK_DEADLOCK")
}
_KEYWORDS |= {f"{keyword}S": keyword for keyword in _LIST_KEYWORDS} | {"PROPERTIES": "PROPERTY"}
_SPELLINGS = sorted({symbol.spelling for symbol in SYMBOLS.values()} | set(SYNONYMS), key=len, reverse=True)
_SYMBOL = "|".join(map(re.escape, _SPELLINGS))
_TOKEN = re.compile(rf"(?P<skip>\s+|\\\*.*)|(?P<comment>\(\*)|{STRING_PATTERN}|\w+|<-|{_SYMBOL}|.")
_NAME = re.compile(r"\w*[A-Za-z]\w*", re.ASCII)


class ConfigName(NamedTuple):
    text: str
    location: SourceLocation | None = None


class Setting(NamedTuple):
    """`name(args) = [module] value`, or `name <- [module] replacement`."""

    name: ConfigName
    module: ConfigName | None = None
    args: tuple[Value, ...] = ()
    value: Value = None
    replacement: ConfigName | None = None
    # Whether it is from the command line, where an undefined name is an error. TLC ignores it in a file.
    is_override: bool = False
    # For an override, the setting in the file that it replaces.
    overridden: Setting | None = None
    # For a symbolic constant, the term that stands for it instead of `value`.
    symbol: Symbol | None = None


@dataclass(eq=False, repr=False)
class Config:
    names: dict[str, list[ConfigName]] = field(default_factory=dict)
    settings: list[Setting] = field(default_factory=list)
    deadlock: bool = True
    # The strings and model values, in the order written.
    texts: list[str] = field(default_factory=list)

    def get_names(self, keyword: str) -> list[ConfigName]:
        return self.names.get(keyword, [])

    def get_name(self, keyword: str) -> ConfigName | None:
        return next(iter(self.get_names(keyword)), None)

    def set_constant(self, name: str, text: str) -> None:
        """Override the file's setting of the constant `name` with `text`, a value from the command line."""
        parser = _ConfigParser(Source(f"--const {name}", text), self)
        value = parser.parse_value()
        if parser.token.text:
            raise parser.make_syntax_error("the end of the value")
        replaced_settings = [
            setting for setting in self.settings if not setting.module and setting.name.text == name
        ]
        self.settings = [setting for setting in self.settings if setting not in replaced_settings]
        overridden = replaced_settings[-1] if replaced_settings else None
        self.settings.append(Setting(ConfigName(name), value=value, is_override=True, overridden=overridden))


def read_config(source: Source) -> Config:
    parser = _ConfigParser(source, Config())
    while parser.token.text:
        parser.parse_section()
    return parser.config


def _tokenize_config(source: Source) -> Iterator[ConfigName]:
    source = Source(source.file, source.text, ConfigError)
    offset = row = line_start = 0
    while match := _TOKEN.match(source.text, offset):
        end = source.find_comment_end(offset) if match["comment"] else match.end()
        if not (match["skip"] or match["comment"]):
            yield ConfigName(match[0], source.locate_position(row, offset - line_start))
        elif newline_count := source.text.count("\n", offset, end):
            row, line_start = row + newline_count, source.text.rfind("\n", offset, end) + 1
        offset = end
    yield ConfigName("", source.locate_offset(len(source.text.rstrip())))


class _ConfigParser:
    def __init__(self, source: Source, config: Config) -> None:
        self.config = config
        self._tokens = _tokenize_config(source)
        self.token = next(self._tokens)

    def consume_token(self) -> ConfigName:
        token, self.token = self.token, next(self._tokens, self.token)
        return token

    def accept_token(self, text: str) -> bool:
        return self.token.text == text and bool(self.consume_token())

    def expect_token(self, text: str) -> None:
        if not self.accept_token(text):
            raise self.make_syntax_error(text)

    def make_syntax_error(self, expected: str, hint: str = "") -> ConfigError:
        actual = self.token.text or "the end of the text"
        if actual in ("#", "//"):
            hint = "; a comment starts with \\*"
        return ConfigError(f"expected {expected}, but found {actual}{hint}", self.token.location)

    def parse_section(self) -> None:
        if self.token.text not in _KEYWORDS:
            raise self.make_syntax_error(
                "a keyword such as SPECIFICATION", format_suggestion(self.token.text, _KEYWORDS)
            )
        keyword_token = self.consume_token()
        keyword = _KEYWORDS[keyword_token.text]
        names = self.config.names.setdefault(keyword, [])
        if names and keyword in (*_SINGLE_NAME_KEYWORDS, "CHECK_DEADLOCK"):
            raise ConfigError(f"{keyword} is given twice; remove one", keyword_token.location)
        if keyword == "CHECK_DEADLOCK":
            if self.token.text not in ("TRUE", "FALSE"):
                raise self.make_syntax_error("TRUE or FALSE")
            self.config.deadlock = self.token.text == "TRUE"
            names.append(self.consume_token())
        elif keyword in _SINGLE_NAME_KEYWORDS:
            names.append(self.parse_qualified_name())
        else:
            while self.token.text and self.token.text not in _KEYWORDS:
                if keyword == "CONSTANT":
                    self.config.settings.append(self.parse_setting())
                else:
                    names.append(self.parse_qualified_name())

    def parse_name(self) -> ConfigName:
        if self.token.text in _KEYWORDS or not _NAME.fullmatch(self.token.text):
            raise self.make_syntax_error("a name", "; separate names with spaces" * (self.token.text == ","))
        return self.consume_token()

    def parse_qualified_name(self) -> ConfigName:
        """Parse a name, which may be qualified as in `I!Op`, or an operator symbol."""
        text, location = (
            self.consume_token()
            if self.token.text in _SPELLINGS and self.token.text != "="
            else self.parse_name()
        )
        while self.accept_token("!"):
            text += "!" + self.parse_name().text
        return ConfigName(SYNONYMS.get(text, text), location)

    def parse_setting(self) -> Setting:
        name = self.parse_qualified_name()
        if self.accept_token("<-"):
            return Setting(name, self.parse_module_qualifier(), replacement=self.parse_qualified_name())
        args = self.parse_values(")", 0) if self.accept_token("(") else ()
        if not self.accept_token("="):
            hint = format_suggestion(name.text, _KEYWORDS) if name.text.isupper() else ""
            raise ConfigError(f"expected = or <- after {name.text}{hint}", name.location)
        return Setting(name, self.parse_module_qualifier(), args, self.parse_value())

    def parse_module_qualifier(self) -> ConfigName | None:
        if not self.accept_token("["):
            return None
        name = self.parse_name()
        self.expect_token("]")
        return name

    def parse_values(self, closing_token: str, depth: int) -> tuple[Value, ...]:
        if self.accept_token(closing_token):
            return ()
        values = [self.parse_value(depth)]
        while self.accept_token(","):
            values.append(self.parse_value(depth))
        self.expect_token(closing_token)
        return tuple(values)

    def parse_value(self, depth: int = 0) -> Value:
        if depth > MAX_NESTING:
            raise ConfigError(f"sets are nested more than {MAX_NESTING} deep", self.token.location)
        if self.accept_token("{"):
            return frozenset(self.parse_values("}", depth + 1))
        if self.accept_token("-"):
            return -self.parse_number()
        text, location = self.token
        if text.isdecimal():
            return self.parse_number()
        if len(text) > 1 and text[0] == '"':
            value: Value = parse_string_literal(text, location, ConfigError)
            self.config.texts.append(value)
        elif text in ("TRUE", "FALSE"):
            value = TRUE if text == "TRUE" else FALSE
        elif text not in _KEYWORDS and _NAME.fullmatch(text):
            value = intern_model_value(text)
            self.config.texts.append(text)
        else:
            hint = "; for any other value, define it in the spec and use <-"
            raise self.make_syntax_error("a number, a string, TRUE, FALSE, a model value or a set", hint)
        self.consume_token()
        return value

    def parse_number(self) -> int:
        if not self.token.text.isdecimal() or len(self.token.text) > MAX_DIGITS:
            raise self.make_syntax_error(f"a number of at most {MAX_DIGITS:,} digits")
        return int(self.consume_token().text)
