"""Export of the state graph of a small model, for Graphviz."""

import os
from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr, suppress
from dataclasses import replace

from smtmc.engines.bfs.reference import ReferenceSearch
from smtmc.evaluator.evaluator import Evaluator, LabeledSuccessor
from smtmc.model.errors import EvaluationError, LimitError
from smtmc.model.model import Model
from smtmc.model.values import State
from smtmc.options import BfsOptions, ExportOptions, Progress
from smtmc.result.result import Result, make_export_result
from smtmc.result.text import escape_unprintable, format_count
from smtmc.result.wrapping import wrap_text

# Graphviz cannot lay out a node that is wider than 65,535 points, so even a line without brackets is broken.
_LABEL_COLUMNS, _MAX_LABEL_COLUMNS = 100, 1000
# Its scanner refuses a quoted string of over 16,384 bytes.
_MAX_QUOTED_BYTES = 16_000
# It reads HTML entities even in a quoted string.
_ESCAPES = {"\\": "\\\\", '"': '\\"', "&": "&amp;"}


class LabelingSearch(ReferenceSearch):
    """A search that also records the action label of each edge."""

    def __init__(self, model: Model, options: BfsOptions) -> None:
        super().__init__(model, options, record_edges=True)
        # The source index, the target index and the label of each step, even one that a constraint rejects.
        self._labeled_steps: dict[tuple[int, int, str], None] = {}

    def list_labeled_edges(self) -> list[tuple[int, int, str]]:
        """Return the source index, the target index and the label of each distinct admitted step."""
        edges = {(source, target) for source, targets in enumerate(self.edges or ()) for target in targets}
        return [step for step in self._labeled_steps if step[:2] in edges]

    def _generate_labeled_successors(self, state: State | None) -> Iterator[LabeledSuccessor]:
        for step in super()._generate_labeled_successors(state):
            yield step
            with self._evaluator.effects.isolate_side_effects(), suppress(EvaluationError):
                key = self._compute_key(step.state) if self._compute_key else step.state
                if state is not None and key in self._indices:
                    label = self._evaluator.format_action_label(step, state)
                    self._labeled_steps[self.expanded_count, self._indices[key], label] = None

    def _generate_successors(self, state: State | None) -> Iterator[State]:
        return self._count_coverage(state)


def export_dot(model: Model, options: ExportOptions, progress: Progress) -> Result:
    """Export every state that satisfies the constraints, ignoring SYMMETRY and VIEW."""
    limit = options.max_states
    search = LabelingSearch(replace(model, checks=(), symmetry=None, view=None), BfsOptions(max_states=limit))
    with open(os.devnull, "w") as sink, redirect_stderr(sink):
        search.expand_states()
    if search.limit and len(search.states) == limit:
        raise LimitError(f"the graph has more than {format_count(limit, 'state')}; increase --max-states")
    if not search.is_complete:
        return search.build_result()
    evaluator = Evaluator(model, quiet=True)
    node_ids = {state: number for number, state in enumerate(search.states, 1)}
    lines = [
        f"digraph {quote_text(model.name)} {{",
        "  node [shape=box, style=rounded, fontname=monospace];",
    ]
    for level, states in enumerate(search.levels, 1):
        evaluator.effects.level = level
        lines += [
            f"  {node_ids[state]} [{_format_attributes(evaluator, state, level == 1)}];" for state in states
        ]
    edges = [
        f"  {source + 1} -> {target + 1} [label={_format_label([label])}];"
        for source, target, label in search.list_labeled_edges()
    ]
    text = "\n".join([*lines, *edges, "}\n"])
    return make_export_result(
        {".dot": text.encode()},
        f"{format_count(len(node_ids), 'state')} and {format_count(len(edges), 'step')}",
    )


def _format_attributes(evaluator: Evaluator, state: State, is_initial: bool) -> str:
    model = evaluator.model
    values = (
        f"{variable.name} = {model.order.format_value(state[variable.index])}" for variable in model.variables
    )
    violated_names = [
        check.name
        for check in model.get_checks("invariant")
        if not evaluator.evaluate_predicate(check.term, state)
    ]
    label = _format_label([*values, *(f"violates {name}" for name in dict.fromkeys(violated_names))], True)
    return (
        f"label={label}"
        + ", peripheries=2" * is_initial
        + ", color=red, fontcolor=red" * bool(violated_names)
    )


def _format_label(texts: Iterable[str], is_left_aligned: bool = False) -> str:
    lines = [
        line[start : start + _MAX_LABEL_COLUMNS]
        for text in texts
        for line in wrap_text(escape_unprintable(text), _LABEL_COLUMNS)
        for start in range(0, len(line), _MAX_LABEL_COLUMNS)
    ]
    return quote_text("\n".join(lines) + "\n" * (is_left_aligned or len(lines) > 1), r"\l")


def quote_text(text: str, line_break: str = r"\n") -> str:
    """Return `text` as a DOT string or, if it is too long for one, as a concatenation of strings."""
    escapes = str.maketrans(_ESCAPES | {"\n": line_break})
    if len((escaped_text := text.translate(escapes)).encode()) <= _MAX_QUOTED_BYTES:
        return f'"{escaped_text}"'
    chunk_length = _MAX_QUOTED_BYTES // len(_ESCAPES["&"])
    return " + ".join(
        f'"{text[start : start + chunk_length].translate(escapes)}"'
        for start in range(0, len(text), chunk_length)
    )
