"""The reference search: breadth first on the evaluator, for any spec, counting as TLC does."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from smtmc.counterexamples.property_monitor import NO_PARENT
from smtmc.counterexamples.replay import collect_effects
from smtmc.engines.bfs.level_search import LevelSearch
from smtmc.engines.bfs.tuning import TUNING
from smtmc.evaluator.evaluator import LabeledSuccessor
from smtmc.evaluator.symmetry import Orbits
from smtmc.model.errors import EvaluationError, LimitError
from smtmc.model.model import Model
from smtmc.model.values import State, Value
from smtmc.options import BfsOptions
from smtmc.temporal.state_graph import StateGraph, build_evaluated_graph
from smtmc.temporal.translation import TemporalAtom


class ReferenceSearch(LevelSearch):
    """With `record_edges`, `edges[i]` lists the admitted successors of each expanded one of `states`."""

    engine_name = "reference"

    def __init__(self, model: Model, options: BfsOptions, record_edges: bool = False) -> None:
        super().__init__(model, options)
        self.states: list[State] = []
        self.edges: list[list[int]] | None = [] if record_edges else None
        self._indices: dict[Hashable, int] = {}
        self._interned_values: dict[Value, Value] = {}
        self._has_effects = bool(collect_effects(model))
        self._compute_key: Callable[[State], Hashable] | None = None

    def get_state(self, index: int) -> State:
        return self.states[index]

    def build_graph(self, atoms: Sequence[TemporalAtom]) -> StateGraph:
        return build_evaluated_graph(self._evaluator, atoms, self.states, self.edges or [], self.level_starts)

    def stop_search(self, limit: LimitError) -> None:
        self._indices.clear()
        super().stop_search(limit)

    def _add_initial_states(self) -> Iterator[None]:
        self._compute_key = self._make_key_function()
        return self._expand_state(NO_PARENT, None)

    def _expand_level(self, stop: int) -> Iterator[None]:
        for index in range(self.expanded_count, stop):
            yield from self._expand_state(index, self.states[index])
            if self._should_leave_level():
                return
            self.expanded_count += 1

    def _make_key_function(self) -> Callable[[State], Hashable] | None:
        """Return the function from a state to its key under SYMMETRY and VIEW, or None without either."""
        group, view = self._evaluator.compute_symmetry_group(), self.model.view
        orbits = Orbits(group, self.model.order)
        if view is None:
            return orbits.compute_orbit_key if group else None
        comparison_order = self.model.comparison_order
        return lambda state: self._evaluator.evaluate_term(
            view, orbits.select_minimum_state(state, comparison_order) if group else state
        )

    def _generate_successors(self, state: State | None) -> Iterable[State]:
        if self.options.coverage:
            return self._count_coverage(state)
        return (
            self._evaluator.generate_initial_states()
            if state is None
            else self._evaluator.generate_successors(state)
        )

    def _generate_labeled_successors(self, state: State | None) -> Iterator[LabeledSuccessor]:
        return self._evaluator.generate_labeled_successors(state)

    def _count_coverage(self, state: State | None) -> Iterator[State]:
        for labeled_step in self._generate_labeled_successors(state):
            name = (
                labeled_step.action.name
                if labeled_step.action
                else self._evaluator.format_action_label(labeled_step, state)
            )
            previous_count = len(self.states)
            self._generated_by_action[name] += 1
            yield labeled_step.state
            self._new_by_action[name] += len(self.states) - previous_count

    def _expand_state(self, index: int, state: State | None) -> Iterator[None]:
        """Generate and check the successors of `state`, or the initial states if it is None."""
        monitor, effects, indices, compute_key = (
            self._monitor,
            self._evaluator.effects,
            self._indices,
            self._compute_key,
        )
        is_constrained = bool(self.model.constraints or self.model.action_constraints)
        effects.level = level = len(self.level_starts) - 1
        previous_count = self.generated_count
        targets: list[int] = []
        try:
            for successor in self._generate_successors(state):
                self.generated_count += 1
                effects.level = level + 1
                if is_constrained and not monitor.satisfies_constraints(index, state, successor):
                    monitor.check_state(index, successor)
                else:
                    try:
                        key = compute_key(successor) if compute_key else successor
                    except EvaluationError as error:
                        return monitor.record_error(index, successor, error)
                    target = indices.get(key)
                    if target is None:
                        target = len(self.states)
                        successor = self._store_state(index, successor, key)
                        monitor.check_state(index, successor)
                    elif not compute_key:
                        successor = self.states[target]
                    targets.append(target)
                effects.level = level
                if monitor.step_checks and state is not None:
                    monitor.check_step(index, state, successor)
                if self._has_effects or not self.generated_count % TUNING.generated_per_yield:
                    if self._should_stop(state is None):
                        return
                    yield
        except EvaluationError:
            monitor.record_failed_expansion(index)
            return
        if state is not None:
            if self.edges is not None:
                self.edges.append(list(dict.fromkeys(targets)))
            if self.generated_count == previous_count:
                monitor.check_deadlock(self.parents[index], state)
                yield

    def _should_stop(self, is_initial: bool) -> bool:
        """Return whether to stop. A spec with side effects stops at its first violation, as in TLC."""
        if self._has_effects:
            self._monitor.report_counterexamples()
        elif is_initial:
            self._report_initial_violations()
        if self._evaluator.effects.is_exit_requested:
            raise LimitError('the spec stopped the search with TLCSet("exit", TRUE)')
        return self.recorder.is_finished

    def _store_state(self, parent: int, state: State, key: Hashable) -> State:
        if len(self.states) == self.options.max_states:
            raise self._make_state_limit_error()
        # Interning equal values saves memory and lets the evaluator's identity caches hit.
        state = tuple(map(self._interned_values.setdefault, state, state, strict=True))
        self._indices[key if self._compute_key else state] = len(self.states)
        self.states.append(state)
        self.parents.append(parent)
        return state
