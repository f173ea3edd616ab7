"""Counterexample-guided refinement: encodes the model for the observed states, and again as they grow."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Protocol

from smtmc.circuits.aig.graph import GraphFullError
from smtmc.circuits.layout.layout import Layout
from smtmc.circuits.layout.observed_domains import ObservedDomain
from smtmc.circuits.system.circuit import Circuit, RefinementWitness
from smtmc.circuits.system.random_simulation import find_witnesses
from smtmc.circuits.tuning import TUNING as CIRCUIT_TUNING
from smtmc.encoder.circuit_encoder import CircuitEncoder, EncodingOptions
from smtmc.encoder.state_sampler import EvaluatorSampler
from smtmc.encoder.tabulation import Tabulation
from smtmc.encoder.tuning import TUNING, EncoderTuning
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import LimitError, UnsupportedError
from smtmc.model.model import Model
from smtmc.model.phases import is_logging_enabled, log_event, log_phase
from smtmc.model.terms import Op, Term, is_tabulated, list_foreign_calls, walk_terms
from smtmc.model.values import State


class StateSampler(Protocol):
    def __call__(
        self, circuit: Circuit, start_states: dict[State, int], max_depth: float, encoding_work: int, /
    ) -> Iterable[RefinementWitness]:
        """Simulate `circuit` from `start_states`, which maps states to depths, and return the witnesses.

        The cost should be proportional to `encoding_work`, the cost of `circuit` in work units.
        """


class RefinementLimitError(LimitError):
    """The layout did not converge within the limits of the `LayoutRefiner`."""


class LayoutRefiner:
    """`horizon` is the number of steps from an initial state that the layout is prepared for.

    It only guides sampling: whatever the layout lacks appears in the circuit as an undefined condition or an
    overflow. The engine takes at most `max_depth` steps, beyond which values may grow too large to encode.
    """

    def __init__(
        self,
        model: Model,
        encoding_options: EncodingOptions,
        horizon: int,
        max_depth: float = math.inf,
        *,
        max_refinements: float = math.inf,
        max_witness_length: float = math.inf,
        tuning: EncoderTuning | None = None,
    ) -> None:
        self._max_depth, horizon = max_depth, int(min(horizon, max_depth))
        terms = model.next, *model.constraints, *encoding_options.predicates
        views = [model.view] if encoding_options.with_state_keys and model.view else []
        reject_effects(model.init, *terms, *model.action_constraints, *views)
        self.evaluator = Evaluator(model, quiet=True)
        self._model, self._encoding_options, self._tuning = model, encoding_options, tuning or TUNING
        self._max_refinements, self._max_witness_length = max_refinements, max_witness_length
        self._refinement_count = self._total_work = 0
        # The interpreter calls a Python function as slowly as the evaluator does.
        self._can_search = not (
            encoding_options.with_unbounded_integers
            or encoding_options.with_state_keys
            or list_foreign_calls(*terms)
        )
        self._searched_horizon, self._has_returned_circuit = -1, False
        # A table also has unreachable arguments, whose warnings must not be reported.
        self._tabulation = Tabulation(Evaluator(model, quiet=True))
        self._remaining_speculated_values, self._pass_count, self._in_order = (
            self._tuning.max_speculated_values,
            0,
            False,
        )
        self._remaining_integer_passes = self._tuning.max_unbounded_integer_passes
        with log_phase("state sampling"):
            self._evaluator_sampler = EvaluatorSampler(
                self.evaluator, horizon, encoding_options.with_state_keys, is_tabulated(*terms), self._tuning
            )

    @property
    def _is_exhaustive(self) -> bool:
        """Whether the observed values are exact, so that generalizing them would only add gates."""
        return self._evaluator_sampler.exhaustive_depth is not None

    def include_layout(self, layout: Layout) -> None:
        """Observe the values that `layout`, of an earlier run, was built from."""
        for observed_domain, cell in zip(self._evaluator_sampler.observed_domains, layout.cells, strict=True):
            observed_domain.merge_domain(cell.observed_domain, {})

    def extend_horizon(self, horizon: int) -> None:
        self._evaluator_sampler.horizon = max(
            self._evaluator_sampler.horizon, int(min(horizon, self._max_depth))
        )

    @log_phase("encoding")
    def build_circuit(self, max_work: int = CIRCUIT_TUNING.max_graph_work) -> Circuit:
        """Run one encoding pass. Raise `GraphFullError` above `max_work` work units."""
        evaluator_sampler, self._pass_count = self._evaluator_sampler, self._pass_count + 1
        self._circuit_encoder = CircuitEncoder(
            self._model, self._tabulation, self._encoding_options, self._in_order, self._tuning, max_work
        )
        for values in self._circuit_encoder.list_initial_values():
            for observed_domain, value in zip(evaluator_sampler.observed_domains, values, strict=True):
                observed_domain.observe_value(value)
        self._layout = self._build_layout(evaluator_sampler.observed_domains)
        view_layout = (
            self._build_layout([evaluator_sampler.view_domain]) if evaluator_sampler.view_domain else None
        )
        evaluator_sampler.has_changed, self._start_states = False, evaluator_sampler.get_start_states()
        with self._circuit_encoder.explain_full_graph():
            circuit = self._circuit_encoder.encode_circuit(
                self._layout,
                list(evaluator_sampler.samples),
                view_layout,
                evaluator_sampler.symmetries,
                self._is_exhaustive
                and self._refinement_count <= self._tuning.max_refinements_with_omitted_steps,
            )
        self._total_work += self._circuit_encoder.work
        self._encoding_options = replace(self._encoding_options, predicates=tuple(circuit.predicates))
        if is_logging_enabled():
            log_event(f"circuit {self._pass_count}: {circuit.describe_size()}")
            for line in self._circuit_encoder.describe_largest_costs(with_seconds=True):
                log_event(f"  {line}")
        return replace(
            circuit,
            is_exhaustively_sampled=self._is_exhaustive,
            is_completely_sampled=evaluator_sampler.has_seen_all_states,
        )

    def _build_layout(self, observed_domains: list[ObservedDomain]) -> Layout:
        for observed_domain in observed_domains:
            observed_domain.select_representation()
            if self._is_exhaustive:
                continue
            observed_domain.unify_siblings()
            for permutation in self._evaluator_sampler.symmetries:
                observed_domain.merge_domain(observed_domain, permutation)
            observed_domain.select_representation()
            observed_domain.widen_ranges()
        return Layout(observed_domains, self._model.order, self._encoding_options.with_unbounded_integers)

    def build_validated_circuit(self, sampler: StateSampler | None = None) -> Circuit:
        """Build circuits until `sampler` finds no witness, for at most `validation_rounds` rounds.

        The default `sampler` is random simulation.
        """
        self._can_search &= sampler is None
        circuit = self._search_and_build_circuit()
        if self._encoding_options.with_unbounded_integers:
            return self._promote_growing_integers(circuit)
        for _ in range(self._tuning.validation_rounds):
            if self._start_states:
                self._sample_circuit(circuit, sampler)
            # Speculation makes the layout larger than necessary, so the first passes only sample.
            if (
                self._evaluator_sampler.has_changed
                and not self._is_exhaustive
                and self._pass_count >= self._tuning.passes_before_speculation
            ):
                self._speculate_values()
            if not self._evaluator_sampler.has_changed:
                break
            circuit = self._search_and_build_circuit()
        self._has_returned_circuit = True
        return circuit

    def _search_and_build_circuit(self) -> Circuit:
        """Run one pass, after a search for samples if the passes cost more than that is likely to."""
        horizon = self._evaluator_sampler.horizon
        if self._can_search and self._searched_horizon < horizon:
            if self._total_work < self._tuning.min_work_before_search:
                with suppress(GraphFullError):
                    return self.build_circuit(self._tuning.max_work_without_search)
            # An engine may rely on its answers for an earlier layout, which must then only grow.
            self._evaluator_sampler.add_search_samples(may_shrink=not self._has_returned_circuit)
            self._searched_horizon = horizon
        return self.build_circuit()

    def _promote_growing_integers(self, circuit: Circuit) -> Circuit:
        while (
            sum(
                observed_domain.observe_value(value)
                for observed_domain, value in self._circuit_encoder.find_growing_integers()
            )
            and self._remaining_integer_passes
        ):
            circuit, self._remaining_integer_passes = self.build_circuit(), self._remaining_integer_passes - 1
        return circuit

    def _sample_circuit(self, circuit: Circuit, sampler: StateSampler | None) -> None:
        evaluator_sampler, tuning = self._evaluator_sampler, self._tuning
        work = self._circuit_encoder.work + tuning.pass_overhead_work
        # A random walk is rarely a shortest path, so it may exceed the horizon unless values grow.
        max_depth = min(
            evaluator_sampler.horizon if _has_growth(circuit.layout, tuning) else math.inf,
            self._max_depth - 1,
        )
        if sampler:
            witnesses = sampler(circuit, self._start_states, max_depth, work)
        else:
            step_count, max_depth = max(evaluator_sampler.horizon, tuning.min_walk_steps), max_depth + 1
            if evaluator_sampler.exhaustive_depth is not None:
                step_count, max_depth = tuning.exhaustive_walk_steps, evaluator_sampler.exhaustive_depth
            witnesses = find_witnesses(
                circuit, self._start_states, step_count, max_depth, evaluator_sampler.rng
            )
        witnesses = list(islice(witnesses, tuning.max_witnesses_per_round))
        log_event(f"sampling the circuit found: {_describe_causes(witnesses) or 'nothing to refine'}")
        for witness in witnesses:
            if witness.depth < self._max_depth:
                evaluator_sampler.add_witness(witness.path, witness.depth, witness.choice_witnesses)
        # One new message often causes another, which would cost an additional encoding pass.
        evaluator_sampler.sample_neighbor_states(work // tuning.work_per_idle_state if sampler else 0)

    def refine_layout(
        self, witnesses: Sequence[RefinementWitness], sampler: StateSampler | None = None
    ) -> Circuit:
        """Return a new circuit that covers `witnesses`, of which there must be at least one.

        Raise `RefinementLimitError` past `max_refinements` calls, or for a path of more than
        `max_witness_length` states.
        """
        longest = max(witnesses, key=lambda witness: len(witness.path))
        if self._refinement_count >= self._max_refinements or len(longest.path) > self._max_witness_length:
            raise RefinementLimitError(
                f"the state encoding did not converge in {self._refinement_count} refinements: new values"
                f" still appear at depth {max(longest.depth, len(longest.path) - 1)}, so the states may be"
                " infinitely many; bound them with a CONSTRAINT"
            )
        self._refinement_count += 1
        causes = _describe_causes(witnesses)
        log_event(f"layout refinement {self._refinement_count} at depth {longest.depth}: {causes}")
        for witness in witnesses:
            self._evaluator_sampler.add_witness(witness.path, witness.depth, witness.choice_witnesses)
        if not self._evaluator_sampler.has_changed:
            # The layout is not the cause, so follow the evaluator's order of evaluation exactly.
            if self._in_order:
                raise UnsupportedError(
                    "the circuit is undefined in a reachable state; use bfs --engine reference"
                )
            self._in_order = True
        return self.build_validated_circuit(sampler)

    def _speculate_values(self) -> None:
        """Observe the values that the steps of the last circuit could store, whether reachable or not."""
        overflowing_values = (
            self._circuit_encoder.sample_overflowing_values(
                self._layout, list(self._start_states), self._evaluator_sampler.rng
            )
            if self._start_states
            else []
        )
        # A counter would grow without bound, so exclude integers. A set may too, so keep a budget.
        speculated_values = [
            (observed_domain, value)
            for observed_domain, value in overflowing_values
            if type(value) is not int
        ]
        self._remaining_speculated_values -= len(speculated_values)
        if self._remaining_speculated_values >= 0:
            self._evaluator_sampler.has_changed |= (
                sum(observed_domain.observe_value(value) for observed_domain, value in speculated_values) > 0
            )


def _describe_causes(witnesses: Sequence[RefinementWitness]) -> str:
    return ", ".join(dict.fromkeys(witness.cause for witness in witnesses))


def _has_growth(layout: Layout, tuning: EncoderTuning) -> bool:
    """Return whether an integer or a length in `layout` has enough values to suggest unbounded growth."""
    integer_counts = (
        sum(type(field_value) is int for field_value in field.values) for field in layout.fields
    )
    return (
        any(field.role == "bit" for field in layout.fields)
        or max(integer_counts, default=0) > tuning.max_stable_integers
    )


def reject_effects(*roots: Term) -> None:
    for term in walk_terms(*roots):
        if isinstance(term, Op) and term.name in term.dependencies.effects - {"print"}:
            raise UnsupportedError(
                "this operator's value depends on the run, so the model has no transition relation to encode;"
                " the reference search can check it",
                term.location,
            )
