"""Reads Apalache's type annotations: `@type: T;` in the comment before a name, and `@typeAlias: a = T;`."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property

from smtmc.frontends.tla.parsing.scanner import scan_modules
from smtmc.frontends.tla.parsing.source import Source
from smtmc.frontends.tla.parsing.syntax import Declaration, Operator
from smtmc.model.errors import ParseError, SourceLocation
from smtmc.model.value_types import UNKNOWN_TYPE, TypeKind, ValueType, make_labeled_type

_ANNOTATION = re.compile(r"@type\s*(?::([^;]*);|\(\s*\"([^\"]*)\"\s*\))")
_ALIAS = re.compile(r"@typeAlias\s*:\s*(\w+)\s*=([^;]*);")
# The comment markers on the later lines of an annotation, and the comments of its own syntax.
_COMMENT_MARKUP = re.compile(r"\\\*|\(?\*+\)?|//.*")
_TOKEN = re.compile(r"\$?\w+|<<|>>|->|=>|\S")
_LEADING_KEYWORDS = ("VARIABLES", "VARIABLE", "CONSTANTS", "CONSTANT", "LOCAL")
_SCALAR_KINDS: dict[str, TypeKind] = {"Int": "Int", "Bool": "Bool", "Str": "Str"}


class TypeAnnotations:
    def __init__(self, sources: Iterable[Source]) -> None:
        self._sources = {source.file: source for source in sources if "@type" in source.text}
        self._module_codes: dict[str, list[str]] = {}

    @cached_property
    def _aliases(self) -> dict[str, str]:
        return dict(alias for source in self._sources.values() for alias in _ALIAS.findall(source.text))

    def find_type(self, entity: Declaration | Operator) -> ValueType | None:
        """Return the annotated type of `entity`, if it has one. Raise `ParseError` if that is invalid."""
        location = entity.location
        if not (location and location.file in self._sources):
            return None
        if not (annotations := _ANNOTATION.findall(self._get_preceding_comments(location))):
            return None
        return _TypeParser("".join(annotations[-1]), self._aliases, location).parse_text()

    def collect_valid_types(self, declarations: Iterable[Declaration]) -> dict[str, ValueType]:
        """Return the types of `declarations` by name. An invalid annotation is only a comment here."""
        types = {}
        for declaration in declarations:
            with suppress(ParseError):
                if value_type := self.find_type(declaration):
                    types[declaration.name] = value_type
        return types

    def _get_preceding_comments(self, location: SourceLocation) -> str:
        source = self._sources[location.file]
        if source.file not in self._module_codes:
            self._module_codes[source.file] = [module.code for module in scan_modules(source)]
        end = sum(len(line) + 1 for line in source.lines[: location.line - 1]) + location.column - 1
        code = next(code for code in self._module_codes[source.file] if len(code) > end)[:end].rstrip()
        keyword = next(filter(code.endswith, _LEADING_KEYWORDS), "")
        return source.text[len(code.removesuffix(keyword).rstrip()) : end]


class _TypeParser:
    def __init__(self, text: str, aliases: dict[str, str], location: SourceLocation) -> None:
        self._tokens = ["", *reversed(_TOKEN.findall(_COMMENT_MARKUP.sub(" ", text)))]
        self._aliases, self._location = aliases, location

    def parse_text(self) -> ValueType:
        value_type = self._parse_type()
        if self._tokens[-1]:
            raise self._make_error("its end")
        return value_type

    def _make_error(self, expected: str) -> ParseError:
        actual = self._tokens[-1] or "its end"
        return ParseError(f"invalid type annotation: expected {expected}, but found {actual}", self._location)

    def _accept_token(self, text: str) -> bool:
        return self._tokens[-1] == text and bool(self._tokens.pop())

    def _expect_token(self, text: str) -> None:
        if not self._accept_token(text):
            raise self._make_error(text)

    def _parse_name(self) -> str:
        if not self._tokens[-1].removeprefix("$").isidentifier():
            raise self._make_error("a type or a name")
        return self._tokens.pop()

    def _parse_list[T](self, parse_item: Callable[[], T], closing_token: str) -> list[T]:
        items = [] if self._tokens[-1] == closing_token else [parse_item()]
        while self._accept_token(","):
            items.append(parse_item())
        self._expect_token(closing_token)
        return items

    def _parse_type(self) -> ValueType:
        operands = (
            self._parse_list(self._parse_type, ")") if self._accept_token("(") else [self._parse_atom()]
        )
        if self._accept_token("=>"):
            return ValueType("operator", (*operands, self._parse_type()))
        if len(operands) != 1:
            raise self._make_error("=>")
        return (
            ValueType("function", (*operands, self._parse_type()))
            if self._accept_token("->")
            else operands[0]
        )

    def _parse_atom(self) -> ValueType:
        if self._accept_token("<<"):
            return ValueType("tuple", tuple(self._parse_list(self._parse_type, ">>")))
        for opening_token, closing_token in ("{}", "[]"):
            if self._accept_token(opening_token):
                return _make_row_type("record", self._parse_list(self._parse_field, closing_token))
        name = self._parse_name()
        if name in ("Set", "Seq"):
            return ValueType("Set" if name == "Set" else "Seq", (self._parse_argument(),))
        if self._tokens[-1] != "(":
            return self._resolve_name(name)
        cases: list[tuple[str, ValueType | None]] = [(name, self._parse_argument())]
        while self._accept_token("|"):
            cases.append((self._parse_name(), self._parse_argument() if self._tokens[-1] == "(" else None))
        return _make_row_type("variant", cases)

    def _parse_argument(self) -> ValueType:
        self._expect_token("(")
        value_type = self._parse_type()
        self._expect_token(")")
        return value_type

    def _parse_field(self) -> tuple[str, ValueType | None]:
        return self._parse_name(), self._parse_type() if self._accept_token(":") else None

    def _resolve_name(self, name: str) -> ValueType:
        if name in _SCALAR_KINDS:
            return ValueType(_SCALAR_KINDS[name])
        if len(name) == 1 and name.islower():
            return UNKNOWN_TYPE
        if (alias := name.removeprefix("$")) in self._aliases:
            # Without itself, an alias cannot expand for ever.
            other_aliases = {other: text for other, text in self._aliases.items() if other != alias}
            return _TypeParser(self._aliases[alias], other_aliases, self._location).parse_text()
        if name.isupper() and name == alias:
            return ValueType("uninterpreted", labels=(name,))
        raise ParseError(f"invalid type annotation: {name} is neither a type nor an alias", self._location)


def _make_row_type(kind: TypeKind, entries: list[tuple[str, ValueType | None]]) -> ValueType:
    """An entry without a type is a row variable, which stands for any other entries."""
    parts = {label: part for label, part in entries if part}
    return make_labeled_type(kind, parts) if len(parts) == len(entries) else UNKNOWN_TYPE
