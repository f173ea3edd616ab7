"""Runs tree-sitter on a module, enforces the grammar's limits, and locates the first syntax error."""

import re
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import tree_sitter_tlaplus
from tree_sitter import Language, LogType, Node, Parser

from smtmc.frontends.tla.parsing.scanner import UNIT_START, ModuleText, remove_proofs
from smtmc.frontends.tla.parsing.source import STRING_PATTERN
from smtmc.frontends.tla.parsing.symbols import SYMBOLS, SYNONYMS
from smtmc.frontends.tla.tuning import TUNING
from smtmc.model.errors import ParseError, SourceLocation, UnsupportedError

TAB_WIDTH = 8
# Parse time is quadratic in the length of a line.
MAX_LINE_LENGTH = 60_000
# The grammar's scanner overflows a buffer beyond a few hundred nested lists and proofs.
MAX_LIST_DEPTH = 150
MAX_PROOF_DEPTH = 100


_TOKEN = re.compile(rf"{STRING_PATTERN}|\\?\w+|<<|>>|\[\]|<>|/\\|\\/|[-+*/=<>|:.~#@&%^$?!]+|\S")
_BULLET = re.compile(r"/\\|\\/|[∧∨]|\\land\b|\\lor\b")
_OPERAND_END = re.compile(r"""(?:(?<![\\\w])(?![A-Z]{2,}\b)\w+|TRUE|FALSE|(?<!\[)\]|[)}"']|>>)$""")
_PROOF_LEVEL = re.compile(r"(?<!<)<(\d+)>")
_LIST_TERMINATORS = frozenset({"[]", "□", "EXCEPT"})
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<<": ">>", "⟨": "⟩", "IF": "ELSE", "LET": "IN"}
# SANY treats these as ordinary identifiers: three number sets, and a keyword that names a field.
_PLAIN_NAME = re.compile(rb"\b(?:Nat|Int|Real)\b|\[\s*[A-Z]+(?=\s*\|->)|(?<!\.)\.[A-Z]+\b")
# The grammar lacks `I!+` without arguments, so the symbol is parsed as an identifier.
_SPELLINGS = {symbol.spelling for symbol in SYMBOLS.values()} | SYNONYMS.keys()
_INSTANCE_SYMBOL = re.compile(
    rf"(?<=[\w)@:]!)(?:{'|'.join(map(re.escape, _SPELLINGS))})(?= *(?:[,)!]|$))".encode(),
    re.MULTILINE,
)
_LOGGED_POSITION = re.compile(r"row:(\d+), col:(\d+)")


class _Token(NamedTuple):
    text: str
    row: int
    column: int


@cache
def load_language() -> Language:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return Language(tree_sitter_tlaplus.language())


class ParseTree:
    """The tree-sitter tree of one module, with a mapping from its positions to source locations."""

    def __init__(self, text: ModuleText) -> None:
        self._source = text.source
        self._lines = [_expand_tabs(line.rstrip(" ")) for line in text.code.split("\n")]
        # The source row of each line in `_lines`.
        self._rows = list(range(len(self._lines)))
        self._check_limits()
        self.module = self._parse_module()

    def get_text(self, node: Node) -> str:
        return self._code[node.start_byte : node.end_byte].decode()

    def get_location(self, node: Node) -> SourceLocation:
        return self._locate_position(*self._convert_position(*node.start_point))

    def get_end_location(self, node: Node) -> SourceLocation:
        """Return the location of the last character of `node`, without the space after a junction list."""
        while tokens := [child for child in node.children if self.get_text(child).strip()]:
            node = tokens[-1]
        row, column = self._convert_position(*node.end_point)
        return self._locate_position(row, max(0, column - 1))

    def _convert_position(self, row: int, byte_offset: int) -> tuple[int, int]:
        line = self._lines[row]
        return row, byte_offset if line.isascii() else len(
            line.encode()[:byte_offset].decode(errors="ignore")
        )

    def _locate_position(self, row: int, column: int) -> SourceLocation:
        source_line = self._source.lines[self._rows[row]]
        if "\t" in source_line:
            column = _compute_source_column(source_line, column)
        return self._source.locate_position(self._rows[row], column)

    def _parse_module(self) -> Node:
        errors: dict[int, ParseError] = {}
        for _ in range(TUNING.max_parse_attempt_count):
            self._code = "\n".join(self._lines).encode()
            code = _PLAIN_NAME.sub(lambda name: name[0].lower(), self._code)
            code = _INSTANCE_SYMBOL.sub(lambda symbol: b"x" * len(symbol[0]), code)
            root = Parser(load_language()).parse(code).root_node
            if not root.has_error:
                return next(node for node in root.children if node.type == "module")
            start = self._convert_position(*_find_first_error(code))
            tokens = self._list_tokens_until(start)
            error = errors.setdefault(len(tokens), self._make_syntax_error(tokens))
            if self._is_list_terminator(tokens[-1]) and self._close_list_before(tokens[-1]):
                continue
            # The grammar lacks some proof syntax, and model checking does not need proofs.
            lines = remove_proofs(self._code.decode()).split("\n")
            if lines == self._lines:
                break
            self._lines, errors = lines, {}
        raise error

    def _is_list_terminator(self, token: _Token) -> bool:
        # An earlier repair may have split the line.
        end = bisect_right(self._rows, self._rows[token.row])
        remaining_text = " ".join(self._lines[token.row : end])[token.column :]
        return token.text in _LIST_TERMINATORS or bool(UNIT_START.match(remaining_text))

    def _close_list_before(self, token: _Token) -> bool:
        """Move `token` under the enclosing bullet, so the grammar ends the list. Return False if none."""
        row, column = token.row, token.column
        stacks = [
            stack for bullet_row, stack in self._iterate_bullets() if (bullet_row, stack[-1]) < (row, column)
        ]
        outer_columns = [bullet for bullet in (stacks[-1] if stacks else []) if bullet < column]
        if outer_columns:
            line, end = self._lines[row], column + len(token.text)
            self._lines[row : row + 1] = (
                line[:column],
                " " * outer_columns[-1] + token.text,
                " " * end + line[end:],
            )
            self._rows[row:row] = [self._rows[row]] * 2
        return bool(outer_columns)

    def _iterate_bullets(self) -> Iterator[tuple[int, list[int]]]:
        """Yield the row of each bullet that starts a list or a line, and the columns of the open lists."""
        stack: list[int] = []
        for row, line in enumerate(self._lines):
            for bullet in _BULLET.finditer(line):
                if not _OPERAND_END.search(line[max(0, bullet.start() - 20) : bullet.start()].rstrip()):
                    stack = [*(column for column in stack if column < bullet.start()), bullet.start()]
                    yield row, stack

    def _check_limits(self) -> None:
        lengths = [len(line) for line in self._lines]
        if sum(length**2 for length in lengths) > MAX_LINE_LENGTH**2:
            message = "this module's lines are too long to parse; break up the longest"
            raise UnsupportedError(message, self._locate_position(lengths.index(max(lengths)), 0))
        for row, stack in self._iterate_bullets():
            if len(stack) > MAX_LIST_DEPTH:
                raise make_nesting_error(
                    "bulleted lists", MAX_LIST_DEPTH, self._locate_position(row, stack[-1])
                )
        levels, unnumbered_count = set(), 0
        for row, line in enumerate(self._lines):
            levels.update(_PROOF_LEVEL.findall(line))
            unnumbered_count = max(0, unnumbered_count + line.count("<+>") - line.count("QED"))
            if len(levels) + unnumbered_count > MAX_PROOF_DEPTH:
                raise make_nesting_error("proofs", MAX_PROOF_DEPTH, self._locate_position(row, 0))

    def _list_tokens_until(self, position: tuple[int, int]) -> list[_Token]:
        """Return the tokens before `position`, and the first token after it."""
        tokens = []
        for row, line in enumerate(self._lines):
            for match in _TOKEN.finditer(line):
                tokens.append(_Token(match[0], row, match.start()))
                if (row, match.end()) > position:
                    return tokens
        return tokens

    def _make_syntax_error(self, tokens: list[_Token]) -> ParseError:
        *preceding_tokens, token = tokens
        open_tokens: list[_Token] = []
        for preceding_token in preceding_tokens:
            if preceding_token.text in _CLOSERS:
                open_tokens.append(preceding_token)
            elif open_tokens and preceding_token.text == _CLOSERS[open_tokens[-1].text]:
                open_tokens.pop()
        previous = preceding_tokens[-1].text if preceding_tokens else "----"
        message = (
            f"syntax error: {_describe_token(token.text)} cannot follow {_describe_token(previous)} here"
        )
        if open_tokens:
            opener, line = open_tokens[-1].text, self._locate_position(*open_tokens[-1][1:]).line
            message += f"; the {opener} on line {line} has had no {_CLOSERS[opener]} yet"
        elif previous == "=":
            message += "; a definition is written with =="
        return ParseError(message, self._locate_position(token.row, token.column))


def make_nesting_error(construct_name: str, limit: int, location: SourceLocation | None) -> UnsupportedError:
    return UnsupportedError(f"{construct_name} are nested more than {limit:,} deep", location)


def _describe_token(token: str) -> str:
    if token.startswith("===="):
        return "the end of the module"
    if token == "\ufffd":
        return "a byte that is not UTF-8"
    return (
        f"`{token[:40]}`"
        if token.isascii() and token.isprintable()
        else f"{token[:40]!r} (U+{ord(token[0]):04X})"
    )


def _find_first_error(code: bytes) -> tuple[int, int]:
    """Return the row and byte offset after the last valid token in `code`.

    This reads the parser's log, because error recovery may start the tree's error node much earlier.
    """
    log: list[str] = []

    def record_message(kind: LogType, message: str) -> None:
        if message.startswith(("process version", "resume version")) and not (log and log[-1][0] == "r"):
            log.append(message)

    Parser(load_language(), logger=record_message).parse(code)
    return max((int(match[1]), int(match[2])) for match in map(_LOGGED_POSITION.search, log) if match)


def _expand_tabs(line: str) -> str:
    """Expand the tabs in `line` to SANY's tab stops, which align bullets. Escape tabs in strings."""
    if "\t" not in line:
        return line
    return re.sub(STRING_PATTERN, lambda string: string[0].replace("\t", "\\t"), line).expandtabs(TAB_WIDTH)


def _compute_source_column(source_line: str, column: int) -> int:
    width = 0
    for index, character in enumerate(source_line):
        if width >= column:
            return index
        width += TAB_WIDTH - width % TAB_WIDTH if character == "\t" else 1
    return len(source_line)
