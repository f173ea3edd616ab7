"""Lays out a trace's events as a sequence diagram: a column for each actor, and a row for each event."""

import textwrap
import unicodedata
from collections import defaultdict, deque
from dataclasses import dataclass
from typing import NamedTuple

from smtmc.result.result import Event, Trace
from smtmc.result.text import escape_unprintable

_MAX_LABEL_COLUMNS = 32
# In pixels, for the page's 14-pixel monospace font.
_CHARACTER_WIDTH, _LINE_HEIGHT = 9, 17
_MIN_COLUMN_WIDTH, _COLUMN_PADDING, _LEFT_MARGIN, _TOP_MARGIN = 220, 20, 130, 22


@dataclass
class Arrow:
    """`end` is the row in which the message arrived or was lost; `None` while it is in flight."""

    text: str
    sender: str
    receiver: str
    start: int
    end: int | None = None
    is_lost: bool = False


class Diagram(NamedTuple):
    actors: list[str]
    # Each event, with the number of its step.
    rows: list[tuple[int, Event]]
    arrows: list[Arrow]


class Layout(NamedTuple):
    """Coordinates in pixels, at which each label fits between two lifelines and below the previous row."""

    actor_x: dict[str, int]
    row_y: list[int]
    label_lines: dict[str, list[str]]
    width: int
    height: int
    line_height: int = _LINE_HEIGHT


def _measure_text(text: str) -> int:
    column_count = sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)
    return column_count * _CHARACTER_WIDTH


def compute_layout(diagram: Diagram) -> Layout:
    label_lines = {
        event.text: textwrap.wrap(escape_unprintable(event.text), _MAX_LABEL_COLUMNS) or [""]
        for _, event in diagram.rows
    }
    name_width = max(_measure_text(escape_unprintable(actor)) for actor in diagram.actors)
    label_width = max(_measure_text(line) for lines in label_lines.values() for line in lines)
    column_width = max(_MIN_COLUMN_WIDTH, max(name_width, label_width) + _COLUMN_PADDING)
    left = max(_LEFT_MARGIN, name_width // 2)
    labeled_rows = {arrow.start for arrow in diagram.arrows}
    row_y, y = [], _TOP_MARGIN
    for row, (_, event) in enumerate(diagram.rows):
        has_label = event.kind == "local" or row in labeled_rows
        y += _LINE_HEIGHT * (1 + (len(label_lines[event.text]) if has_label else 1))
        row_y.append(y)
    actor_x = {actor: left + column_width * index for index, actor in enumerate(diagram.actors)}
    return Layout(actor_x, row_y, label_lines, left + column_width * len(actor_x), y + 2 * _LINE_HEIGHT)


def build_diagram(trace: Trace) -> Diagram:
    rows = [(number, event) for number, step in enumerate(trace.steps, 1) for event in step.events]
    actors = {name for _, event in rows for name in (event.actor, event.peer) if name is not None}
    arrows: list[Arrow] = []
    in_flight: defaultdict[tuple[str, str, str], deque[Arrow]] = defaultdict(deque)
    for row, (_, (kind, actor, text, peer)) in enumerate(rows):
        if peer is None or kind == "local":
            continue
        if kind == "send":
            arrows.append(Arrow(text, actor, peer, row))
            in_flight[text, actor, peer].append(arrows[-1])
            continue
        if queue := in_flight[text, peer, actor]:
            arrow = queue.popleft()
        else:
            # The network duplicated the message, or it was in the initial state.
            arrows.append(arrow := Arrow(text, peer, actor, row))
        arrow.end, arrow.is_lost = row, kind == "drop"
    return Diagram(sorted(actors, key=lambda name: (len(name), name)), rows, arrows)
