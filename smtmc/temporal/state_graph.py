"""The labeled state graph for the cycle search, and its construction with the evaluator."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import EvaluationError, LimitError, SmtmcError
from smtmc.model.terms import Term
from smtmc.model.values import FALSE, TRUE, State, Value
from smtmc.temporal.digraph import Digraph, IndexArray, make_index_array
from smtmc.temporal.translation import TemporalAtom

_TRUE_DIGIT = ord("1")


class StateGraph(NamedTuple):
    """The first edge from each node is its stuttering step. `labels` has the edges that satisfy each atom."""

    digraph: Digraph
    labels: list[int]
    get_state: Callable[[int], State]


class AtomError(Exception):
    """An atom is undefined in the state of `node`, or on its step to `successor`."""

    def __init__(self, error: EvaluationError, node: int, successor: State) -> None:
        self.error, self.node, self.successor = error, node, successor


def build_evaluated_graph(
    evaluator: Evaluator,
    atoms: Sequence[TemporalAtom],
    states: Sequence[State],
    edges: Sequence[Sequence[int]],
    level_starts: Sequence[int],
) -> StateGraph:
    """Return the graph of the expanded `states`: those with a list of successor indices in `edges`."""
    starts, targets, node_count = make_index_array([0]), make_index_array(), len(edges)
    successors: list[State] = []
    view = evaluator.model.view
    view_nodes: dict[Value, int] = {}
    if view:
        for node, state in enumerate(states):
            evaluator.effects.level = bisect_right(level_starts, node)
            view_nodes[evaluator.evaluate_term(view, state)] = node
    for node, state in enumerate(states[:node_count]):
        targets.append(node)
        successors.append(state)
        if view:
            evaluator.effects.level = bisect_right(level_starts, node)
            for target, successor in _generate_view_steps(view, view_nodes, evaluator, state):
                targets.append(target)
                successors.append(successor)
        else:
            other_targets = [target for target in edges[node] if node != target < node_count]
            targets.extend(other_targets)
            successors += map(states.__getitem__, other_targets)
        starts.append(len(targets))
    digraph = Digraph(starts, targets, min([node_count, *level_starts[1:2]]))
    label_rows: list[bytearray] = []
    earliest_error = None
    for atom in atoms:
        enabled = None if atom.enabled_atom_index is None else label_rows[atom.enabled_atom_index]
        label_rows.append(digits := bytearray(b"0") * len(successors))
        try:
            _label_edges(digits, evaluator, atom, starts, successors, enabled)
        except AtomError as error:
            # A later atom may be undefined in an earlier state, which gives a shorter trace.
            earliest_error, starts = error, starts[: error.node + 1]
    if earliest_error:
        raise earliest_error
    return StateGraph(digraph, [int(b"0" + row[::-1], 2) for row in label_rows], states.__getitem__)


def _label_edges(
    digits: bytearray,
    evaluator: Evaluator,
    atom: TemporalAtom,
    starts: IndexArray,
    successors: list[State],
    enabled: bytearray | None,
) -> None:
    """Set `digits[edge]` to "1" where `atom` holds. `enabled` has the digits of its enabling atom."""
    evaluate, values, is_action = evaluator.compile_term(atom.term), atom.values, atom.is_action
    reads_search = "tlc_get" in atom.term.dependencies.effects
    for node, (start, stop) in enumerate(pairwise(starts)):
        if enabled and enabled[start] != _TRUE_DIGIT:
            continue
        state = successors[start]
        if reads_search:
            evaluator.effects.restore_search_position(state)
        for edge in range(start + bool(enabled), stop) if is_action else (start,):
            try:
                value = evaluate(state, successors[edge], *values)
            except SmtmcError, RecursionError:
                value = None
            if value is TRUE or (
                value is not FALSE and evaluate_atom(evaluator, atom, node, state, successors[edge])
            ):
                if is_action:
                    digits[edge] = _TRUE_DIGIT
                else:
                    digits[start:stop] = b"1" * (stop - start)


def _generate_view_steps(
    view: Term, view_nodes: dict[Value, int], evaluator: Evaluator, state: State
) -> Iterator[tuple[int, State]]:
    """Yield (target node, successor). Actions need the actual successor, not its view's representative."""
    for successor in dict.fromkeys(evaluator.generate_successors(state)):
        evaluator.effects.level += 1
        if successor != state and evaluator.satisfies_constraints(successor, state):
            if (node := view_nodes.get(evaluator.evaluate_term(view, successor))) is None:
                raise LimitError(
                    "a state's successors differ between evaluations, so the spec has no fixed state graph"
                )
            yield node, successor
        evaluator.effects.level -= 1


def evaluate_atom(
    evaluator: Evaluator, atom: TemporalAtom, node: int, state: State, successor: State
) -> bool:
    try:
        return evaluator.evaluate_predicate(
            atom.term, state, successor, dict(zip(atom.term.free_symbols, atom.values, strict=True))
        )
    except EvaluationError as error:
        raise AtomError(error, node, successor) from None
