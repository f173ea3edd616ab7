"""Checks liveness on random walks, as TLC does: on the graph of the states and steps of each walk."""

from dataclasses import replace
from itertools import pairwise

from smtmc.counterexamples.lasso import Lasso, confirm_lasso
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.values import State
from smtmc.temporal.cycles import FairCycleFinder
from smtmc.temporal.state_graph import AtomError, build_evaluated_graph
from smtmc.temporal.translation import translate_liveness


class WalkLivenessChecker:
    def __init__(self, recorder: VerdictRecorder) -> None:
        self._recorder, model = recorder, recorder.evaluator.model
        self._problem = translate_liveness(model)
        # The nodes are the states of a walk, not their views.
        self._evaluator = Evaluator(replace(model, view=None), quiet=True)

    def check_walk(self, path: list[State]) -> None:
        """Record each violation by a fair lasso that takes only steps of `path` and stuttering steps."""
        recorder, problem = self._recorder, self._problem
        nodes = {state: node for node, state in enumerate(dict.fromkeys(path))}
        states, edges = list(nodes), [list[int]() for _ in nodes]
        for state, successor in dict.fromkeys(pairwise(path)):
            edges[nodes[state]].append(nodes[successor])
        try:
            graph = build_evaluated_graph(self._evaluator, problem.atoms, states, edges, (0, 1))
        except AtomError as atom_error:
            prefix = path[: path.index(states[atom_error.node]) + 1]
            suffix = [atom_error.successor] * (atom_error.successor != prefix[-1])
            return recorder.record_evaluation_error(prefix + suffix, atom_error.error)
        cycle_finder = FairCycleFinder(graph.digraph, graph.labels, problem.fair_cases, lambda *_: None)
        for check in recorder.get_undecided_checks("liveness"):
            lassos = filter(None, map(cycle_finder.find_lasso, problem.violations[check]))
            if not recorder.is_finished and (edge_lasso := next(lassos, None)):
                lasso_edges, loop = edge_lasso
                lasso = Lasso([states[graph.digraph.get_source(edge)] for edge in lasso_edges], loop)
                confirm_lasso(recorder, check, lasso.remove_redundant_states())
