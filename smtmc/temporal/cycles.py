"""Finds fair cycles in a graph whose edges are labeled with the atoms that they satisfy."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import and_, or_

from smtmc.temporal.automaton import build_automaton
from smtmc.temporal.digraph import Digraph
from smtmc.temporal.formula import TRUE_FORMULA, TemporalFormula
from smtmc.temporal.translation import AcceptanceCase, StreettPair

# The trigger and the response of a Streett pair, as edge bitsets.
type EdgePair = tuple[int, int]
# The edges of a lasso, and the index at which its loop starts.
type EdgeLasso = tuple[list[int], int]


class FairCycleFinder:
    """`labels` has the edge bitset of each atom. Every node of `graph` must be reachable.

    `cases` describes the fair behaviors, and each case passed to `find_lasso` must imply one of them.
    `check_memory` gets the node and edge counts of each product graph, and may raise `LimitError`.
    """

    def __init__(
        self,
        graph: Digraph,
        labels: Sequence[int],
        cases: Sequence[AcceptanceCase],
        check_memory: Callable[[int, int], None],
    ) -> None:
        self._cases, self._check_memory = cases, check_memory
        self._graph, self._labels, self._all_edges = graph, labels, graph.all_edges
        case_edges = (
            _find_fair_edges(graph, self._all_edges, self._resolve_pairs(case.conditions)) for case in cases
        )
        self._fair_edges = reduce(or_, case_edges, 0)

    def select_edges(self, formula: TemporalFormula) -> int:
        """Return the edges that satisfy `formula`, which must not be temporal."""
        if formula.kind == "and":
            return reduce(and_, map(self.select_edges, formula.parts), self._all_edges)
        if formula.kind == "or":
            return reduce(or_, map(self.select_edges, formula.parts), 0)
        return self._labels[formula.atom] ^ (self._all_edges if formula.kind == "not-atom" else 0)

    def _resolve_pairs(self, conditions: Sequence[StreettPair]) -> list[EdgePair]:
        return [(self.select_edges(trigger), self.select_edges(response)) for trigger, response in conditions]

    def find_lasso(self, case: AcceptanceCase) -> EdgeLasso | None:
        """Return a lasso with a short prefix that satisfies `case`, or None."""
        graph, pairs = self._graph, self._resolve_pairs(case.conditions)
        fair_edges = _find_fair_edges(graph, self._fair_edges, pairs)
        if not fair_edges or case.residual_formula == TRUE_FORMULA:
            return _build_lasso(graph, fair_edges, pairs) if fair_edges else None
        automaton = build_automaton(case.residual_formula)
        transitions = [transition for state_edges in automaton for transition in state_edges]
        table = [
            [(self.select_edges(transition.guard), transition.target) for transition in state_edges]
            for state_edges in automaton
        ]
        product, edges, transition_indices = graph.build_product(table, self._check_memory)

        def lift_edges(graph_edges: int, candidates: int) -> int:
            return product.filter_edges(edges, graph_edges, len(graph.targets), candidates)

        active_edges, acceptance_pairs = lift_edges(fair_edges, product.all_edges), []
        for eventuality in sorted(
            {formula for transition in transitions for formula in transition.postponed}
        ):
            accepting = sum(
                1 << index
                for index, transition in enumerate(transitions)
                if eventuality not in transition.postponed
            )
            responses = product.filter_edges(transition_indices, accepting, len(transitions), active_edges)
            acceptance_pairs.append((active_edges, responses))
        active_edges = _find_fair_edges(product, active_edges, acceptance_pairs)
        pairs = acceptance_pairs + [
            (lift_edges(trigger, active_edges), lift_edges(response, active_edges))
            for trigger, response in pairs
        ]
        active_edges = _find_fair_edges(product, active_edges, pairs)
        if not active_edges:
            return None
        product_edges, loop_start = _build_lasso(product, active_edges, pairs)
        return [edges[edge] for edge in product_edges], loop_start

    def has_fair_cycle(self) -> bool:
        if all(case.residual_formula == TRUE_FORMULA for case in self._cases):
            return bool(self._fair_edges)
        return any(map(self.find_lasso, self._cases))


def _find_fair_edges(graph: Digraph, active_edges: int, pairs: Sequence[EdgePair]) -> int:
    """Return the `active_edges` that lie on a cycle that satisfies all `pairs`.

    The triggers are removed from each component that has no response. The remainder may split into fair
    components, as strong fairness allows, so this repeats until a fixpoint.
    """
    while True:
        for trigger, response in pairs:
            if not active_edges & response:
                active_edges &= ~trigger
        if not active_edges:
            return active_edges
        active_edges, component_ids = graph.find_components(active_edges)
        previous_edges = active_edges
        components = graph.collect_keys(component_ids, graph.node_count, active_edges)
        for trigger, response in pairs:
            unanswered_triggers = active_edges & trigger & ~response
            if unfair_components := unanswered_triggers and components & ~graph.collect_keys(
                component_ids, graph.node_count, active_edges & response
            ):
                active_edges ^= graph.filter_edges(
                    component_ids, unfair_components, graph.node_count, unanswered_triggers
                )
        if active_edges == previous_edges:
            return active_edges


def _build_lasso(graph: Digraph, fair_edges: int, pairs: Sequence[EdgePair]) -> EdgeLasso:
    """Build a path to the nearest of `fair_edges`, then a loop through each nearest pending response."""
    *prefix, entry = graph.find_shortest_path(range(graph.initial_count), graph.all_edges, fair_edges)
    loop_start = current_node = graph.get_source(entry)
    closing_edges = graph.filter_edges(graph.targets, 1 << loop_start, graph.node_count, fair_edges)
    loop: list[int] = []
    loop_edges = 0
    while True:
        required_responses = [
            response for trigger, response in pairs if loop_edges & trigger or not fair_edges & ~trigger
        ]
        pending_responses = [response for response in required_responses if not loop_edges & response]
        if loop and current_node == loop_start and not pending_responses:
            return prefix + loop, len(prefix)
        segment = graph.find_shortest_path(
            range(current_node, current_node + 1),
            fair_edges,
            reduce(or_, pending_responses) & fair_edges if pending_responses else closing_edges,
        )
        loop += segment
        loop_edges |= graph.make_edge_set(segment)
        current_node = graph.targets[segment[-1]]
