"""Wraps the text of a value at its brackets, in TLC's layout. It works on TLA+ and on Python notation."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_OPENER, _CLOSER = r"<<|[(\[{]", r">>|[)\]}]"
# Brackets that hold only scalars are one token, since a large value consists mostly of those.
_TOKEN = re.compile(
    rf"""{_STRING}|(?P<opener>{_OPENER})(?:(?P<scalars>(?:{_STRING}|[^"'()\[\]{{}}<>]++)*+)(?:{_CLOSER}))?"""
    rf"|(?P<closer>{_CLOSER})|(?P<separator>, | @@ )|(?P<arrow> \|-> | :> )"
)
_SCALAR = re.compile(rf"""((?:{_STRING}|[^"',]++)++,?|,) ?""")
# The indentation of a value under its key.
_VALUE_INDENT = 4


class _Item(NamedTuple):
    """An element, a field or an entry, as offsets. Its value starts at `value_start`, after any key."""

    start: int
    value_start: int
    end: int
    separator: str
    group: _Group | None  # The last brackets in the value.


class _Group(NamedTuple):
    """The offsets of the text between two brackets. `items` is None if that has only scalars."""

    start: int
    end: int
    items: list[_Item] | None


def wrap_text(text: str, width: int, column: int = 0) -> list[str]:
    """Return the lines of `text`, which starts at `column`. Only the first line is not indented.

    A line exceeds `width` only if it has no brackets to break, or if its indentation does.
    """
    if column + len(text) <= width:
        return [text]
    parts: list[str] = []

    def write_item(item: _Item, indent: int, trailer_length: int) -> None:
        """`trailer_length` is the length of the closing brackets that follow `item` on its last line."""
        start, value_start, end, separator, group = item
        trailer_length += len(separator)
        if indent + end - start + trailer_length <= width or indent > width or not group:
            parts.append(text[start:end])
        elif value_start > start:
            indent += _VALUE_INDENT
            parts.append(text[start:value_start].rstrip() + "\n" + " " * indent)
            write_item(_Item(value_start, value_start, end, "", group), indent, trailer_length)
        else:
            head, tail = text[start : group.start] + " ", " " + text[group.end : end]
            parts.append(head)
            write_group(group, indent + len(head), len(tail) + trailer_length)
            parts.append(tail)
        parts.append(separator)

    def write_group(group: _Group, indent: int, trailer_length: int) -> None:
        line_break = "\n" + " " * indent
        if group.items is None:
            scalars = _SCALAR.findall(text, group.start, group.end)
            return parts.append(line_break.join(_fill_lines(scalars, width - indent, trailer_length)))
        for index, item in enumerate(group.items):
            parts.append(line_break if index else "")
            write_item(item, indent, trailer_length if item is group.items[-1] else 0)

    write_group(_parse_group(text, _TOKEN.finditer(text), 0), column, 0)
    return "".join(parts).split("\n")


def _fill_lines(words: list[str], width: int, trailer_length: int) -> Iterator[str]:
    """Yield `words`, with as many on each line as fit. The last line leaves room for `trailer_length`."""
    lengths = [len(word) + 1 for word in words]
    lengths[-1] += trailer_length
    start = line_length = 0
    for index, length in enumerate(lengths):
        if line_length and line_length + length > width + 1:
            yield " ".join(words[start:index])
            start, line_length = index, 0
        line_length += length
    yield " ".join(words[start:])


def _parse_group(text: str, tokens: Iterator[re.Match[str]], start: int) -> _Group:
    """Consume `tokens` up to the bracket that closes the one before `start`, or to the end of `text`."""
    items: list[_Item] = []
    item_start = value_start = start
    group, end = None, len(text)
    for token in tokens:
        if token.lastgroup == "scalars":
            group = _Group(*token.span("scalars"), None) if token["scalars"] else None
        elif token.lastgroup == "opener":
            group = _parse_group(text, tokens, token.end())
        elif token.lastgroup == "arrow":
            value_start, group = token.end(), None
        elif token.lastgroup == "separator":
            items.append(_Item(item_start, value_start, token.start(), token[0].rstrip(), group))
            item_start = value_start = token.end()
            group = None
        elif token.lastgroup == "closer" and start:
            end = token.start()
            break
    return _Group(start, end, [*items, _Item(item_start, value_start, end, "", group)])
