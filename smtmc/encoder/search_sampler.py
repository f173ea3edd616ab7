"""Samples steps by a breadth-first search on the interpreter, which is too slow to load for a small model.

Nothing here is trusted: a state that the search misses only leaves an overflow or an undefined condition.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smtmc.encoder.tuning import EncoderTuning
from smtmc.interpreter.interpreter import Interpreter
from smtmc.interpreter.program import Operand
from smtmc.interpreter.value_table import IdRows, ValueTable
from smtmc.kernels.interpreter import layout
from smtmc.model.model import Model
from smtmc.model.terms import And
from smtmc.model.values import State

type Hashes = NDArray[np.uint64]


class SampledStep(NamedTuple):
    state: State
    successor: State
    depth: int  # The depth of `state`.


class SearchSamples(NamedTuple):
    """`steps` start at depths up to `depth`. With `is_exhaustive`, they have every change that one makes.

    With `is_complete`, no state is deeper, and none has a violation.
    """

    steps: list[SampledStep]
    depth: int
    is_exhaustive: bool
    is_complete: bool


class _HashSet:
    def __init__(self) -> None:
        self._hashes: Hashes = np.zeros(1, np.uint64)  # Sorted, with a sentinel.

    def __len__(self) -> int:
        return len(self._hashes) - 1

    def add_hashes(self, hashes: Hashes) -> NDArray[np.intp]:
        """Add `hashes`, and return the index of the first occurrence of each new one."""
        distinct, indices = np.unique(hashes, return_index=True)
        positions = np.searchsorted(self._hashes, distinct)
        is_new = self._hashes[np.minimum(positions, len(self._hashes) - 1)] != distinct
        self._hashes = np.insert(self._hashes, positions[is_new], distinct[is_new])
        first_indices: NDArray[np.intp] = np.sort(indices[is_new])
        return first_indices


def _mix_ids(value_ids: NDArray[np.uint32], salt: int) -> Hashes:
    hashes = value_ids.astype(np.uint64) + np.uint64(salt + 1 << 32)
    for multiplier in 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
        hashes *= np.uint64(multiplier)
        hashes ^= hashes >> np.uint64(31)
    return hashes


def _hash_rows(rows: IdRows) -> Hashes:
    return sum(
        (_mix_ids(column, index) for index, column in enumerate(rows.T)), np.zeros(len(rows), np.uint64)
    )


def _sum_features(values: ValueTable, value_ids: NDArray[np.uint32], salt: int) -> Hashes:
    """Return for each value the sum of a hash for each scalar, set element and key, with its path.

    So the difference of two sums identifies a change, whatever else the two values contain.
    """
    distinct, inverse = np.unique(value_ids, return_inverse=True)
    sums = _mix_ids(distinct, salt)
    for kind in layout.SET, layout.FUNCTION:
        if (has_kind := distinct >> layout.KIND_SHIFT == kind).any():
            lengths, items, keys = values.gather_items(distinct[has_kind])
            terms = (
                _mix_ids(items, salt)
                if kind == layout.SET
                else _mix_ids(keys, salt)
                * (_sum_features(values, items, salt + 1) * np.uint64(2) + np.uint64(1))
            )
            totals = np.concatenate([np.zeros(1, np.uint64), terms.cumsum()])
            sums[has_kind] = np.diff(totals[np.concatenate([[0], lengths.cumsum()])]) + np.uint64(kind)
    return sums[inverse]


def _hash_changes(values: ValueTable, states: IdRows, successors: IdRows) -> Hashes:
    hashes = np.zeros(len(states), np.uint64)
    for index, (old, new) in enumerate(zip(states.T, successors.T, strict=True)):
        if len(changed := np.flatnonzero(old != new)):
            sums = _sum_features(values, np.concatenate([old[changed], new[changed]]), index << 12)
            hashes[changed] += sums[len(changed) :] - sums[: len(changed)]
    return hashes


class SamplingSearch:
    """Keeps one step for each distinct change. Past its budget, it continues as a beam search."""

    def __init__(self, model: Model, tuning: EncoderTuning) -> None:
        """Raise `UnsupportedError` if the model cannot be interpreted."""
        self._model, self._tuning = model, tuning
        self._interpreter = interpreter = Interpreter(model, 1, tuning.max_search_bytes)
        self._action = interpreter.compiler.compile_action(model.next, False)
        self._constraint, self._action_constraint, self._invariant, self._may_end = (
            interpreter.compile_predicate(And(tuple(terms)))
            for terms in (
                model.constraints,
                model.action_constraints,
                [check.term for check in model.get_checks("invariant")],
                [check.term for check in model.get_checks("deadlock")],
            )
        )
        self._seen_states, self._seen_changes, self._rng = _HashSet(), _HashSet(), np.random.default_rng(0)
        self._steps: list[SampledStep] = []
        self._seen_values = {index: _HashSet() for index in range(len(model.variables))}
        self._random_states: list[IdRows] = []  # For each depth.

    def sample_steps(self, initial_states: list[State], horizon: int) -> SearchSamples:
        """Search to depth `horizon`, or to the first deadlock or violation, where an engine stops.

        A search whose levels no longer grow at that depth goes on, as all states allow an inductive proof.
        """
        tuning, run_rows = self._tuning, self._interpreter.run_rows
        frontier = self._interpreter.values.encode_states(initial_states, len(self._model.variables))
        frontier = frontier[self._seen_states.add_hashes(_hash_rows(frontier))]
        remaining_steps, fanout, growth, is_exhaustive = tuning.max_search_steps, 1.0, 1.0, True
        for depth in range(2 * horizon + 1):
            beam_width = 1 + int(tuning.beam_steps / (horizon + 1) / fanout)
            projected_steps = len(frontier) * fanout * (growth if depth < horizon else 1)
            if depth > horizon and (
                growth > tuning.max_growth_past_horizon or projected_steps > remaining_steps
            ):
                break
            is_exhaustive &= len(frontier) <= beam_width or projected_steps <= remaining_steps
            frontier = frontier if is_exhaustive else frontier[:beam_width]
            is_violated = self._has_violation(self._invariant, frontier)
            frontier = frontier[run_rows(self._constraint, frontier).values == layout.TRUE]
            result = run_rows(self._action, frontier)
            is_exhaustive &= bool((result.values != layout.NO_VALUE).all())
            if self._model.get_checks("deadlock"):
                is_violated |= self._has_violation(self._may_end, frontier[result.output_counts == 0])
            successors = result.output.reshape(-1, frontier.shape[1])
            states = np.repeat(frontier, result.output_counts // frontier.shape[1], axis=0)
            novel = self._seen_changes.add_hashes(_hash_changes(self._interpreter.values, states, successors))
            if depth > horizon and (is_violated or not is_exhaustive):
                is_exhaustive = True
                break
            if len(self._steps) + len(novel) > tuning.max_search_samples:
                return self._collect_samples(min(depth, horizon), depth > horizon)
            decode_state = self._interpreter.values.decode_state
            self._steps += [
                SampledStep(decode_state(states[index]), decode_state(successors[index]), depth)
                for index in novel
            ]
            self._sample_new_values(frontier, depth)
            self._random_states.append(frontier[-tuning.random_samples :])
            if is_violated and is_exhaustive:
                return self._collect_samples(depth, True)
            source_count, frontier = len(frontier), self._select_new_states(states, successors, novel)
            if not len(frontier):
                return self._collect_samples(max(horizon, depth + 1), is_exhaustive, is_exhaustive)
            if depth == horizon and not is_exhaustive:
                break
            remaining_steps -= len(successors)
            fanout, growth = len(successors) / source_count, max(1.0, len(frontier) / source_count)
        return self._collect_samples(horizon, is_exhaustive)

    def _has_violation(self, predicate: Operand, states: IdRows) -> bool:
        return bool((self._interpreter.run_rows(predicate, states).values == layout.FALSE).any())

    def _sample_new_values(self, states: IdRows, depth: int) -> None:
        """Keep a state for each value of a variable with few values, so that tables over it are complete."""
        for index, seen_values in list(self._seen_values.items()):
            rows = states[seen_values.add_hashes(_mix_ids(states[:, index], 0))]
            if len(seen_values) > self._tuning.max_sampled_values_per_variable:
                del self._seen_values[index]
            else:
                self._add_states(rows, depth)

    def _add_states(self, rows: IdRows, depth: int) -> None:
        states = map(self._interpreter.values.decode_state, rows)
        self._steps += [SampledStep(state, state, depth) for state in states]

    def _collect_samples(
        self, max_depth: int, is_exhaustive: bool, is_complete: bool = False
    ) -> SearchSamples:
        """Add random states of each depth, since changes do not cover all cases of a guard or a check."""
        self._steps = [step for step in self._steps if step.depth <= max_depth]
        del self._random_states[max_depth + 1 :]
        remaining_count = self._tuning.random_samples
        for depth, rows in enumerate(self._random_states):
            # The first levels are small, and leave their share to the others.
            rows = rows[::-1][: remaining_count // (len(self._random_states) - depth)]
            remaining_count -= len(rows)
            self._add_states(rows, depth)
        return SearchSamples(self._steps, max_depth, is_exhaustive, is_complete)

    def _select_new_states(self, states: IdRows, successors: IdRows, novel: NDArray[np.intp]) -> IdRows:
        """Return the unseen `successors` in a beam's order: those at `novel`, then the others shuffled."""
        order = np.concatenate([novel, self._rng.permutation(len(states))])
        if self._model.action_constraints:
            result = self._interpreter.run_rows(self._action_constraint, states, successors)
            order = order[result.values[order] == layout.TRUE]
        return successors.take(order[self._seen_states.add_hashes(_hash_rows(successors)[order])], axis=0)
