"""The files of `-dump`: a search's states as a list, or its graph in TLC's dialect of DOT."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from smtmc.evaluator.evaluator import Evaluator
from smtmc.exports.dot import LabelingSearch, quote_text
from smtmc.model.errors import SmtmcError
from smtmc.model.order import is_record
from smtmc.model.values import State
from smtmc.result.text import escape_unprintable
from smtmc.tlc_cli.traces import format_state

# The scheme has 12 colors, of which TLC reserves the first.
_COLOR_SCHEME, _ACTION_COLORS = 'colorscheme="paired12"', range(2, 13)


def format_state_dump(search: LabelingSearch, dot_options: frozenset[str] | None) -> str:
    """Return the list of states if `dot_options` is None, and otherwise the graph."""
    evaluator = Evaluator(search.model, quiet=True)
    texts = [_format_aliased_state(evaluator, state) for state in search.states]
    if dot_options is None:
        return "".join(f"State {number}:\n{text}\n" for number, text in enumerate(texts, 1))
    return "\n".join(_generate_dot_lines(search, texts, dot_options)) + "\n"


def _format_aliased_state(evaluator: Evaluator, state: State) -> str:
    model = evaluator.model
    fields = {variable.name: state[variable.index] for variable in model.variables}
    with suppress(SmtmcError):
        if model.alias and is_record(alias := evaluator.evaluate_term(model.alias, state)):
            fields = alias
    return "\n".join(map(escape_unprintable, format_state(fields, model.order).split("\n")))


def _generate_dot_lines(search: LabelingSearch, texts: list[str], options: frozenset[str]) -> Iterator[str]:
    """A node's ID is its number, from 1, where TLC has its fingerprint."""
    level_starts, colors = [*search.level_starts, len(texts)], dict[str, int]()
    yield "strict digraph DiskGraph {\nnode [shape=box,style=rounded]"
    if "colorize" in options:
        yield f"edge [{_COLOR_SCHEME}]"
    yield 'nodesep=0.35;\nsubgraph cluster_graph {\ncolor="white";'
    for index, text in enumerate(texts):
        label = quote_text(text.rstrip("\n"))
        is_initial = index < level_starts[1]
        yield f"{index + 1} [label={label}" + (",style = filled]" if is_initial else "];")
    edges = search.list_labeled_edges()
    if "strict" in options:
        edges = list({edge[:2]: edge for edge in reversed(edges)}.values())[::-1]
    for source, target, action in edges:
        color = colors.setdefault(action.partition("(")[0], _ACTION_COLORS[len(colors) % len(_ACTION_COLORS)])
        label = quote_text(escape_unprintable(action) if "actionlabels" in options else "")
        color_name = color if "colorize" in options else "black"
        yield f'{source + 1} -> {target + 1} [label={label},color="{color_name}",fontcolor="{color_name}"];'
    for start, end in pairwise(level_starts):
        if end > start:
            yield "{rank = same; " + "".join(f"{index + 1};" for index in range(start, end)) + "}"
    yield "}"
    if "colorize" in options and len(colors) > 1:
        yield 'subgraph cluster_legend {graph[style=bold];label = "Next State Actions" style="solid"'
        yield f'node [ labeljust="l",{_COLOR_SCHEME},style=filled,shape=record ]'
        for name, color in colors.items():
            yield f"{quote_text('action ' + name)} [label={quote_text(name)},fillcolor={color}]"
        yield "}"
    yield "}"
