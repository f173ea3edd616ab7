"""Decides liveness on the graph that a breadth-first search has found."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from smtmc.counterexamples.lasso import Lasso, confirm_lasso
from smtmc.counterexamples.vacuity import report_vacuity
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.engines.bfs.tuning import TUNING
from smtmc.model.errors import EvaluationError, InternalError, LimitError
from smtmc.model.model import Check, Model
from smtmc.model.phases import log_phase
from smtmc.model.values import State
from smtmc.options import BfsOptions
from smtmc.processes.resources import get_available_memory
from smtmc.reductions.errors import UnverifiedReductionError
from smtmc.result.result import Result
from smtmc.temporal.cycles import FairCycleFinder
from smtmc.temporal.state_graph import AtomError, StateGraph
from smtmc.temporal.translation import LivenessProblem, Premise, TemporalAtom, translate_liveness
lazy from smtmc.counterexamples.view_lasso import ViewLassoReplayer, ViewStep
lazy from smtmc.reductions.view import weaken_fairness


class ExplicitSearch(Protocol):
    recorder: VerdictRecorder

    @property
    def is_complete(self) -> bool: ...

    @property
    def explored_extent(self) -> tuple[int, int]:
        """The number of states expanded, and the depth."""

    def build_result(self, is_final: bool = True) -> Result:
        """Return the result. Without `is_final`, even a complete search gives no verdict."""

    def get_state(self, node: int, /) -> State: ...

    def find_path(self, node: int, /) -> list[State]: ...

    def build_graph(self, atoms: Sequence[TemporalAtom]) -> StateGraph:
        """Return the graph of the expanded states, labeled with `atoms`."""


class LivenessChecker:
    """Create it before the search. Call `check_liveness_if_due` during it, and `decide_liveness` after it."""

    def __init__(self, model: Model, options: BfsOptions) -> None:
        self._model, self._options = model, options
        try:
            self._problem = translate_liveness(model, has_queue=True)
        except EvaluationError:
            # A false assumption explains the error, and the search reports that instead.
            if not VerdictRecorder(model).is_finished:
                raise
            self._problem = LivenessProblem()
        self._next_check_size = math.inf if options.defers_liveness else TUNING.first_liveness_check_states
        self.has_spurious_cycle = False  # Whether a violating cycle of views failed its replay.
        self._has_fair_behavior, self._unreached_premises = True, list[Premise]()
        # Under SYMMETRY a cycle of orbits does not determine fairness, so the graph is not used.
        self.needs_graph = bool(self._problem.violations) and model.symmetry is None
        # Why a graph of views without a violating cycle is no proof, even if the VIEW is verified for safety.
        self.view_failure: str | None = None
        self._weakened_problem = (
            self._translate_weakened() if self.needs_graph and model.view else LivenessProblem()
        )
        self.predicates = (
            self._problem.predicates + self._weakened_problem.predicates if self.needs_graph else ()
        )

    def _translate_weakened(self) -> LivenessProblem:
        """Return the translation under fairness that ignores omitted variables, if that differs."""
        try:
            fairness = weaken_fairness(self._model)
        except UnverifiedReductionError as error:
            self.view_failure = str(error)
            return LivenessProblem()
        return (
            LivenessProblem()
            if fairness == self._model.fairness
            else translate_liveness(replace(self._model, fairness=fairness), has_queue=True)
        )

    def check_liveness_if_due(self, search: ExplicitSearch) -> bool:
        """Search the partial graph for a lasso if it has grown enough. Return True if the run is finished."""
        expanded_count, depth = search.explored_extent
        size = max(expanded_count, depth * TUNING.states_per_level)
        if self.needs_graph and not self._model.view and size >= self._next_check_size:
            self._next_check_size = size * TUNING.liveness_check_growth_factor
            self._check_graph(search)
            return search.recorder.is_finished
        return False

    def decide_liveness(self, search: ExplicitSearch) -> str | None:
        """Record the violations in the graph of a finished search. Return why some may remain, if so."""
        if not self.needs_graph or not search.recorder.get_undecided_checks("liveness"):
            return None
        if not self._model.view:
            return self._check_graph(search)
        try:
            return self._check_graph(search) if search.is_complete else None
        except InternalError:
            self.has_spurious_cycle = True
            return "a fair cycle of views violates a property, and is no behaviour"

    def report_vacuity(self, recorder: VerdictRecorder) -> None:
        """Report vacuous properties. Call it after `decide_liveness`, on a complete search."""
        report_vacuity(recorder, self._has_fair_behavior, self._unreached_premises, None)

    @log_phase("liveness")
    def _check_graph(self, search: ExplicitSearch) -> str | None:
        """Record the violations in the graph. Return the reason if a limit prevented the check."""
        try:
            self._check_memory(search.explored_extent[0], search.build_result(is_final=False).generated or 0)
            with search.recorder.evaluator.effects.isolate_side_effects():
                graph = search.build_graph(self._problem.atoms)
            self._record_lassos(search, graph)
            if (
                self._weakened_problem.violations
                and not search.recorder.is_finished
                and not self._is_weakened_proof(search)
            ):
                self.view_failure = "a liveness property may depend on the omitted variables of a fair action"
        except AtomError as atom_error:
            path = search.find_path(atom_error.node)
            search.recorder.record_evaluation_error(
                path + [atom_error.successor] * (atom_error.successor != path[-1]), atom_error.error
            )
        except MemoryError:
            return "out of memory in the search for cycles"
        except LimitError as error:
            return error.message
        return None

    def _is_weakened_proof(self, search: ExplicitSearch) -> bool:
        """Return whether the undecided properties have no violating cycle under the weakened fairness."""
        weakened = self._weakened_problem
        try:
            with search.recorder.evaluator.effects.isolate_side_effects():
                graph = search.build_graph(weakened.atoms)
        except AtomError:
            return False
        cycle_finder = FairCycleFinder(graph.digraph, graph.labels, weakened.fair_cases, self._check_memory)
        checks = search.recorder.get_undecided_checks("liveness")
        return not any(
            cycle_finder.find_lasso(case) for check in checks for case in weakened.violations[check]
        )

    def _check_memory(self, node_count: int, edge_count: int) -> None:
        """Raise `LimitError` if a graph of this size may not fit in memory, before the process is killed."""
        required_bytes = (node_count + edge_count) * (TUNING.bytes_per_edge + len(self._problem.atoms) // 2)
        if node_count + edge_count >> 31 or (
            required_bytes > TUNING.max_unchecked_graph_bytes
            and required_bytes > get_available_memory(self._options.max_memory)
        ):
            raise LimitError(
                "the graph is too large to search for cycles in the available memory; use smaller constants"
            )

    def _confirm_lasso(
        self, recorder: VerdictRecorder, check: Check, graph: StateGraph, edges: list[int], loop_start: int
    ) -> None:
        """Record the lasso of `edges` as it is, or else modulo the VIEW. Raise if it is no counterexample."""
        states = [graph.get_state(graph.digraph.get_source(edge)) for edge in edges]
        try:
            confirm_lasso(recorder, check, Lasso(states, loop_start).remove_redundant_states())
        except InternalError:
            if not self._model.view:
                raise
            replayer = ViewLassoReplayer(recorder, self._problem.atoms)
            steps = [
                ViewStep(
                    replayer.evaluate_view(target), tuple(bool(label >> edge & 1) for label in graph.labels)
                )
                for edge, target in zip(edges, [*states[1:], states[loop_start]], strict=True)
            ]
            if not replayer.replay_steps(check, states[0], steps, loop_start):
                raise

    def _record_lassos(self, search: ExplicitSearch, graph: StateGraph) -> None:
        recorder, problem = search.recorder, self._problem
        cycle_finder = FairCycleFinder(graph.digraph, graph.labels, problem.fair_cases, self._check_memory)
        for check, cases in problem.violations.items():
            is_undecided = check in recorder.get_undecided_checks("liveness") and not recorder.is_finished
            if is_undecided and (lasso := next(filter(None, map(cycle_finder.find_lasso, cases)), None)):
                self._confirm_lasso(recorder, check, graph, *lasso)
        if (
            search.is_complete
            and not recorder.is_finished
            and (undecided_checks := recorder.get_undecided_checks("liveness"))
        ):
            self._unreached_premises = [
                premise
                for premise in problem.premises
                if premise.check in undecided_checks and not cycle_finder.select_edges(premise.formula)
            ]
            self._has_fair_behavior = cycle_finder.has_fair_cycle()
