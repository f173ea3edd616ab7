"""Samples states with the evaluator, to find the values that a layout needs and the cases worth encoding."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from itertools import islice

from smtmc.circuits.layout.observed_domains import ObservedDomain
from smtmc.encoder.tuning import EncoderTuning
from smtmc.evaluator.evaluator import Evaluator
from smtmc.evaluator.symmetry import Orbits
from smtmc.model.errors import EvaluationError, LimitError, UnsupportedError
from smtmc.model.model import ChoiceWitnesses
from smtmc.model.phases import log_event, log_phase
from smtmc.model.values import State, Value
lazy from smtmc.encoder.search_sampler import SamplingSearch


class EvaluatorSampler:
    """`has_changed` is set whenever `observed_domains`, `view_domain` or the witness samples grow.

    With `with_state_keys`, the VIEW and the SYMMETRY are observed too. `is_tabulated` means that some
    function has no translation to terms.
    """

    def __init__(
        self,
        evaluator: Evaluator,
        horizon: int,
        with_state_keys: bool,
        is_tabulated: bool,
        tuning: EncoderTuning,
    ) -> None:
        self.horizon, self.has_changed = horizon, False
        # The depth up to which a search has seen every step. None once another state has added a value.
        self.exhaustive_depth: int | None = None
        self.has_seen_all_states = False
        # Whether a state has too many successors to enumerate, or Init too many candidates.
        self._has_wide_steps = False
        self._evaluator, self._model = evaluator, evaluator.model
        self._is_tabulated, self._tuning = is_tabulated, tuning
        self.rng = random.Random(0)
        self._with_state_keys = with_state_keys
        self.symmetries = evaluator.compute_symmetry_group() if with_state_keys else []
        self._clear_observations()
        initial_states = self._take_states(evaluator.generate_initial_states(), tuning.initial_sample_states)
        self._explore_states(
            [(state, 0) for state in initial_states],
            self._tuning.max_idle_states,
            self._tuning.max_sampled_states,
        )
        self._unexpanded_states.clear()
        if is_tabulated:
            self._sample_exhaustively(initial_states, 0, horizon)

    def _clear_observations(self) -> None:
        set_member_functions: set[Value] = set()
        self.observed_domains = [ObservedDomain(set_member_functions) for _ in self._model.variables]
        self.view_domain = (
            ObservedDomain(set_member_functions) if self._with_state_keys and self._model.view else None
        )
        self.samples: dict[tuple[State, State], None] = {}
        self._depths: dict[State, int] = {}
        self._novel_states: list[State] = []
        self._unexpanded_states: list[State] = []
        self._expanded_states: set[State] = set()

    def add_search_samples(self, may_shrink: bool) -> None:
        """Sample by a search, if feasible. With `may_shrink`, an exhaustive one replaces all observations."""
        max_count = self._tuning.max_search_initial_states
        initial_states = self._take_states(self._evaluator.generate_initial_states(), max_count)
        if self._has_wide_steps or not 0 < len(initial_states) < max_count:
            return
        try:
            with log_phase("sampling by search"):
                search = SamplingSearch(self._model, self._tuning)
                steps, max_depth, is_exhaustive, is_complete = search.sample_steps(
                    initial_states, self.horizon
                )
        except (LimitError, UnsupportedError) as error:
            log_event(f"the search stopped: {error.message}")
            return
        log_event(f"{len(steps):,} samples to depth {max_depth}{', exhaustive' * is_exhaustive}")
        if is_exhaustive and may_shrink:
            self._clear_observations()
        for state in initial_states:
            if self._observe_state(state, 0):
                self.samples[state, state] = None
        for state, successor, depth in steps:
            self._observe_state(state, depth)
            self.samples[state, successor if depth < max_depth else state] = None
            if depth < max_depth:
                self._observe_state(successor, depth + 1)
                self.samples[successor, successor] = None
        self.has_seen_all_states = is_complete
        self.exhaustive_depth, self.has_changed = max_depth if is_exhaustive else None, True

    def get_start_states(self) -> dict[State, int]:
        """Return some initial states and the latest states that added a value, with their depths."""
        initial_states = [
            state for state, depth in islice(self._depths.items(), self._tuning.start_states) if not depth
        ]
        states = self._novel_states[-self._tuning.start_states :]
        if self.exhaustive_depth is not None:
            count = min(len(self._depths), self._tuning.exhaustive_start_states)
            states = self.rng.sample(list(self._depths), count)
        return {state: self._depths[state] for state in initial_states + states}

    def add_witness(
        self, path: Sequence[State], depth: int, choice_witnesses: ChoiceWitnesses | None
    ) -> None:
        if path:
            steps = dict.fromkeys([(path[-1], path[-1]), (path[-2:][0], path[-1])])
            is_new = not steps.keys() <= self.samples.keys()
            self.has_changed |= is_new
            self.samples |= steps
            if len(path) == 1 and is_new and not self._observe_state(path[0], depth):
                # Of very many initial states, the first ones may never take the step that this one does.
                self._novel_states.append(path[0])
            for state in path[-2:]:
                self._observe_state(state, depth)
            if self.view_domain and self.symmetries:
                orbits = Orbits(self.symmetries, self._model.order)
                self.has_changed |= self._observe_view(
                    orbits.select_minimum_state(path[-1], self._model.comparison_order)
                )
            if self._is_tabulated:
                self._sample_exhaustively(path[-1:], depth, math.inf)
            # The successors are out of the search's range, and a new sample may be all that was missing.
            if is_new and depth == self.exhaustive_depth:
                return
        successors = (
            self._generate_successors(path[-1], choice_witnesses)
            if path
            else self._evaluator.generate_initial_states(choice_witnesses)
        )
        depth = depth + 1 if path else 0
        self._explore_states(
            [(state, depth) for state in self._take_states(successors) if self._observe_state(state, depth)],
            0,
            self._tuning.max_sampled_states,
        )

    def sample_neighbor_states(self, max_idle_states: int) -> None:
        """Expand unexplored successors until `max_idle_states` consecutive states add no new value."""
        self._explore_states([], max_idle_states, 2 * max_idle_states)
        self._unexpanded_states.clear()

    def _generate_successors(
        self, state: State, choice_witnesses: ChoiceWitnesses | None = None
    ) -> Iterator[State]:
        if self._evaluator.satisfies_constraints(state):
            yield from self._evaluator.generate_successors(state, choice_witnesses or None)

    def _observe_state(self, state: State, depth: int) -> bool:
        if state in self._depths:
            self._depths[state] = min(depth, self._depths[state])
            return False
        self._depths[state] = depth
        is_new = sum(map(ObservedDomain.observe_value, self.observed_domains, state, strict=True)) > 0
        is_new |= self._observe_view(state)
        if is_new:
            self.has_changed, self.exhaustive_depth = True, None
            self._novel_states.append(state)
        return is_new

    def _observe_view(self, state: State) -> bool:
        if self.view_domain and self._model.view:
            with suppress(EvaluationError):
                return self.view_domain.observe_value(self._evaluator.evaluate_term(self._model.view, state))
        return False

    def _sample_exhaustively(self, start_states: Sequence[State], depth: int, max_depth: float) -> None:
        """Sample all states near `start_states`: an untranslated function is defined only in the samples."""
        pending = [(state, depth) for state in start_states]
        for state, state_depth in islice(
            pending, max(self._tuning.min_tabulated_states, 4 * len(self._expanded_states))
        ):
            self._observe_state(state, state_depth)
            self.samples[state, state] = None
            if state not in self._expanded_states and state_depth < max_depth:
                self._expanded_states.add(state)
                for successor in self._take_successors(state):
                    self._observe_state(successor, state_depth + 1)
                    self.samples[state, successor] = None
                    pending += [(successor, state_depth + 1)] * (successor not in self._expanded_states)

    def _explore_states(
        self, start_states: Iterable[tuple[State, int]], max_idle_states: int, max_states: int
    ) -> None:
        """Expand the states that added a value, breadth first. When there are none, walk randomly."""
        novel_states: list[State] = []
        unexpanded_states = self._unexpanded_states
        for state, depth in start_states:
            self._observe_state(state, depth)
            self.samples[state, state] = None
            novel_states.append(state)
        novel_states.reverse()
        idle_count = 0
        for _ in range(max_states):
            if not novel_states and (not unexpanded_states or idle_count >= max_idle_states):
                return
            # Periodically restart the random walk from an unexpanded state.
            is_restart = not novel_states and not (idle_count + 1) % self._tuning.idle_states_per_restart
            index = self.rng.randrange(len(unexpanded_states)) if is_restart else -1
            state, idle_count = (novel_states or unexpanded_states).pop(index), idle_count + 1
            depth = self._depths[state]
            if depth >= self.horizon:
                continue
            successors = self._take_successors(state)
            unvisited_states = [successor for successor in successors if successor not in self._depths]
            self.rng.shuffle(unvisited_states)
            for successor in unvisited_states:
                if self._observe_state(successor, depth + 1):
                    novel_states.insert(0, successor)
                    idle_count = 0
                else:
                    unexpanded_states.append(successor)
                if len(self.samples) < self._tuning.max_sample_steps:
                    self.samples[state, successor] = self.samples[successor, successor] = None

    def _take_successors(self, state: State) -> list[State]:
        successors = self._take_states(
            self._generate_successors(state), self._tuning.max_successors_per_state
        )
        self._has_wide_steps |= len(successors) == self._tuning.max_successors_per_state
        return successors

    def _take_states(self, states: Iterator[State], limit: int | None = None) -> list[State]:
        """Return `states`, up to an error, which the engine reports by a shortest trace.

        A `limit` on their number also limits the candidates that the evaluator enumerates.
        """
        collected_states: list[State] = []
        max_candidates = self._tuning.max_candidates_per_state
        with self._evaluator.limit_enumeration(max_candidates) if limit else nullcontext():
            try:
                collected_states.extend(islice(states, limit))
            except (EvaluationError, LimitError) as error:
                self._has_wide_steps |= isinstance(error, LimitError)
        return collected_states
