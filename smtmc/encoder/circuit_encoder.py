"""One encoding pass, which builds the `Circuit` of a `Model` for one layout."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL, AndInverterGraph, GraphFullError, OneHot
from smtmc.circuits.aig.one_hot_graph import GraphExporter, OneHotGraph
from smtmc.circuits.aig.ternary_simulation import TernarySimulation
from smtmc.circuits.layout.canonicalization import select_minimum_state
from smtmc.circuits.layout.cells import OverflowCondition, StateReader
from smtmc.circuits.layout.layout import Layout, ValueIndices
from smtmc.circuits.layout.observed_domains import ObservedDomain
from smtmc.circuits.symbolic.builder import Builder, NoValueError
from smtmc.circuits.symbolic.comparison import encode_identity
from smtmc.circuits.symbolic.permutation import permute_symbolic_value
from smtmc.circuits.symbolic.unbounded_integers import UnboundedInteger
from smtmc.circuits.symbolic.valuation import (
    IntegerAssignment,
    Valuation,
    concretize_value,
    reject_integer_variable,
)
from smtmc.circuits.symbolic.values import SATURATED_CASE_COUNT, BitVector, Symbolic, SymbolicValue
from smtmc.circuits.system.circuit import Circuit, IntegerTheory, Predicate, Relation, Transition
from smtmc.circuits.system.random_simulation import LANE_COUNT, mutate_states, sample_field_lanes
from smtmc.encoder.actions import ActionEncoder, Branch
from smtmc.encoder.expressions import ExpressionEncoder, SymbolicBindings
from smtmc.encoder.tabulation import Tabulation
from smtmc.encoder.tuning import EncoderTuning
from smtmc.model.model import ChoiceWitnesses, Model
from smtmc.model.terms import And, Term
from smtmc.model.values import State, Value


@dataclass(frozen=True)
class EncodingOptions:
    """The outputs that an engine requires in its circuit."""

    predicates: tuple[Term, ...] = ()
    with_multiplicity: bool = False  # Encode `Transition.multiplicity`.
    with_state_keys: bool = False  # Encode `Circuit.state_keys`, from VIEW and SYMMETRY.
    # Encode `Circuit.theory`, for integers that keep growing or are chosen from an infinite set.
    with_unbounded_integers: bool = False
    with_state_equality: bool = False  # Encode `IntegerTheory.state_equality`.
    # Predicates that the engine can leave to the evaluator. Those that take too much work are omitted.
    optional_predicates: frozenset[Term] = frozenset()


class CircuitEncoder:
    """The constructor encodes Init, which needs no layout and whose values help to select one."""

    def __init__(
        self,
        model: Model,
        tabulation: Tabulation,
        encoding_options: EncodingOptions,
        in_order: bool,
        tuning: EncoderTuning,
        max_work: int,
    ) -> None:
        self._model, self._tabulation, self._encoding_options, self._in_order = (
            model,
            tabulation,
            encoding_options,
            in_order,
        )
        self._graph = OneHotGraph()
        self._graph.max_work = max_work
        self._builder = Builder(self._graph, self._model.order)
        self._tuning = tuning
        self._choice_indices: dict[OneHot, int] = {}
        self._state: tuple[OneHot, ...] = ()
        self._is_expandable = TRUE_LITERAL
        self._overflows: list[tuple[int, OverflowCondition]] = []
        expressions = ExpressionEncoder(self._builder, tabulation, (), in_order)
        self._init_encoder = ActionEncoder(
            expressions,
            len(model.variables),
            encoding_options.with_multiplicity,
            encoding_options.with_unbounded_integers,
            is_initial=True,
        )
        with self.explain_full_graph():
            self._initial_branches, self._initial_undefined_condition = (
                self._init_encoder.enumerate_complete_branches(model.init)
            )

    @property
    def work(self) -> int:
        return self._graph.work

    def describe_largest_costs(self, with_seconds: bool = False) -> list[str]:
        variable_names = [variable.name for variable in self._model.variables]
        return self._builder.profile.describe_largest_costs(variable_names, with_seconds)

    @contextmanager
    def explain_full_graph(self) -> Iterator[None]:
        """Add the largest costs to the message of a `GraphFullError` in the block."""
        try:
            yield
        except GraphFullError as error:
            lines = [f"{error.message}, or simplify what costs most:", *self.describe_largest_costs()]
            raise GraphFullError("\n  ".join(lines)) from None

    def list_initial_values(self) -> Iterator[list[SymbolicValue]]:
        return map(self._get_primed_values, self._initial_branches)

    def encode_circuit(
        self,
        layout: Layout,
        samples: Sequence[tuple[State, State]],
        view_layout: Layout | None = None,
        symmetries: Sequence[dict[Value, Value]] = (),
        has_exhaustive_samples: bool = False,
    ) -> Circuit:
        """Build the circuit. Of a value with too many cases, encode only those in the steps `samples`.

        With `has_exhaustive_samples`, omit more, such as the transitions that no sample enables.
        """
        model, graph, builder = self._model, self._graph, self._builder
        self._state = state = tuple(graph.add_field(len(field.values)) for field in layout.fields)
        has_step_predicates = self._encoding_options.with_state_equality or any(
            term.dependencies.primes
            for term in (*self._encoding_options.predicates, *model.action_constraints)
        )
        successor = tuple(
            graph.add_field(len(field.values)) for field in layout.fields if has_step_predicates
        )
        initial = self._encode_relation(
            self._init_encoder, self._initial_branches, self._initial_undefined_condition, layout, None
        )
        builder.samples = TernarySimulation(
            graph, len(samples), lambda: _generate_sample_masks(layout, samples, state, successor)
        )
        builder.has_exhaustive_samples = has_exhaustive_samples
        integers, next_integers = (tuple(UnboundedInteger() for _ in layout.integer_paths) for _ in range(2))
        values, reader = layout.read_state(builder, state, integers)
        primed: SymbolicBindings = (
            dict(enumerate(layout.read_state(builder, successor, next_integers)[0]))
            if has_step_predicates
            else {}
        )
        expressions = ExpressionEncoder(builder, self._tabulation, values, self._in_order)
        action_encoder = ActionEncoder(
            expressions,
            len(model.variables),
            self._encoding_options.with_multiplicity,
            self._encoding_options.with_unbounded_integers,
        )

        def encode_predicate(term: Term) -> Predicate:
            holds, undefined_condition = builder.run_isolated((), expressions.encode_predicate, term, primed)
            return Predicate(holds or FALSE_LITERAL, undefined_condition)

        def encode_within_budget(term: Term) -> Predicate | None:
            if term not in self._encoding_options.optional_predicates:
                return encode_predicate(term)
            return graph.run_with_budget(
                self._tuning.max_optional_predicate_work, partial(encode_predicate, term)
            )

        circuit = Circuit(
            graph,
            layout,
            state,
            successor,
            (),
            initial,
            self._encode_relation(
                action_encoder, *action_encoder.enumerate_complete_branches(model.next), layout, reader
            ),
            encode_predicate(And(model.constraints)),
            encode_predicate(And(model.action_constraints)),
            {
                term: encoded_predicate
                for term in self._encoding_options.predicates
                if (encoded_predicate := encode_within_budget(term))
            },
        )
        self._is_expandable = graph.make_and(circuit.constraint.holds, circuit.next.undefined_condition ^ 1)
        if view_layout or symmetries:
            state_keys, undefined_condition = builder.run_isolated(
                (), self._encode_state_keys, layout, values, view_layout, symmetries
            )
            circuit = replace(circuit, state_keys=state_keys or ((),), state_key_overflow=undefined_condition)
        state_equality = None
        if self._encoding_options.with_state_equality:
            state_equality = graph.make_conjunction(
                [encode_identity(builder, value, primed[index]) for index, value in enumerate(values)]
            )
        return self._export_circuit(circuit, integers, next_integers, state_equality)

    def find_growing_integers(self) -> list[tuple[ObservedDomain, SymbolicValue]]:
        """Return the domains that a step may overflow with an integer, each with an unbounded value."""
        growing_values: list[tuple[ObservedDomain, SymbolicValue]] = []
        for _, (_, observed_domain, value) in self._overflows:
            if type(value) in (int, BitVector, UnboundedInteger):
                growing_values.append((observed_domain, UnboundedInteger()))
            elif isinstance(value, Symbolic) and value.case_count >= SATURATED_CASE_COUNT:
                growing_values.append((observed_domain, value))
        return growing_values

    def sample_overflowing_values(
        self, layout: Layout, states: Sequence[State], rng: random.Random
    ) -> list[tuple[ObservedDomain, Value]]:
        """Return overflowing values that a step would store from random recombinations of `states`."""
        if not self._overflows:
            return []
        field_lanes = [*zip(self._state, mutate_states(layout, states, rng), strict=True)]
        field_lanes += [(field, sample_field_lanes(len(field), rng)) for field in self._choice_indices]
        literal_lanes = [
            pair for field, lane_mask in field_lanes for pair in zip(field, lane_mask, strict=True)
        ]
        find_samples, overflowing_values = (
            TernarySimulation(self._graph, LANE_COUNT, lambda: literal_lanes).find_satisfying_samples,
            [],
        )
        for guard, (condition, observed_domain, value) in self._overflows:
            lane_mask = find_samples(self._is_expandable) & find_samples(guard) & find_samples(condition)
            for _ in range(self._tuning.speculated_values_per_overflow if isinstance(value, Symbolic) else 1):
                lane, lane_mask = lane_mask & -lane_mask, lane_mask & lane_mask - 1
                if lane:
                    with suppress(NoValueError):
                        overflowing_values.append(
                            (
                                observed_domain,
                                concretize_value(value, partial(_is_true_in_lane, lane, find_samples)),
                            )
                        )
        return list(dict.fromkeys(overflowing_values))

    def _get_primed_values(self, branch: Branch) -> list[SymbolicValue]:
        return [branch.primed[variable.index] for variable in self._model.variables]

    def _encode_relation(
        self,
        action_encoder: ActionEncoder,
        branches: list[Branch],
        undefined_condition: int,
        layout: Layout,
        previous_state: StateReader | None,
    ) -> Relation:
        graph, transitions = self._graph, []
        for branch in branches:
            guard = branch.guard
            writer, write_undefined_condition = self._builder.run_isolated(
                (guard,), layout.write_state, self._builder, self._get_primed_values(branch), previous_state
            )
            undefined_condition = graph.make_or(
                undefined_condition, graph.make_and(guard, write_undefined_condition)
            )
            if writer is None:
                continue
            overflows = [
                overflow for overflow in writer.overflows if graph.make_and(guard, overflow.condition)
            ]
            self._overflows += [(guard, overflow) for overflow in overflows if overflow.value is not None]
            overflow_condition = graph.make_and(
                guard, graph.make_disjunction([overflow.condition for overflow in overflows])
            )
            updates = {}
            for index, value_literals in writer.fields.items():
                if previous_state is None or value_literals != previous_state.inputs[index]:
                    updates[index] = self._simplify_field(guard, value_literals)
                    if previous_state and updates[index] == self._simplify_field(
                        guard, previous_state.inputs[index]
                    ):
                        del updates[index]
            choices = tuple(
                self._choice_indices.setdefault(field, len(self._choice_indices))
                for field in branch.choice_fields
            )
            transitions.append(
                Transition(
                    branch.name,
                    guard,
                    updates,
                    overflow_condition,
                    tuple(branch.multiplicity.bits[:-1]),
                    choices,
                    writer.integers,
                    branch.has_choices and self._encoding_options.with_unbounded_integers,
                    branch.is_unordered,
                )
            )
        return Relation(
            tuple(transitions), undefined_condition, partial(self._decode_witnesses, action_encoder)
        )

    def _simplify_field(self, guard: int, value_literals: OneHot) -> OneHot:
        return tuple(
            [
                literal if literal <= TRUE_LITERAL else self._graph.simplify_under(guard, literal)
                for literal in value_literals
            ]
        )

    def _decode_witnesses(
        self,
        action_encoder: ActionEncoder,
        state: ValueIndices,
        choices: ValueIndices,
        variables: IntegerAssignment = reject_integer_variable,
    ) -> ChoiceWitnesses:
        value_indices = [
            *zip(self._state, state, strict=False),
            *zip(self._choice_indices, choices, strict=True),
        ]
        return action_encoder.decode_witnesses(Valuation(self._builder, value_indices, variables))

    def _encode_state_keys(
        self,
        layout: Layout,
        values: list[SymbolicValue],
        view_layout: Layout | None,
        symmetries: Sequence[dict[Value, Value]],
    ) -> tuple[tuple[OneHot, ...], ...]:
        builder, view = self._builder, self._model.view

        def write_fields(target_layout: Layout, values: list[SymbolicValue]) -> tuple[OneHot, ...]:
            writer = target_layout.write_state(builder, values)
            builder.mark_undefined(
                self._graph.make_disjunction([overflow.condition for overflow in writer.overflows])
            )
            return tuple(writer.fields[field.index] for field in target_layout.fields)

        images = [
            write_fields(layout, [permute_symbolic_value(value, permutation) for value in values])
            for permutation in symmetries
        ]
        if not (view and view_layout):
            return self._state, *images
        if images:
            values, _ = layout.read_state(
                builder,
                select_minimum_state(
                    self._graph, layout, [self._state, *images], self._model.comparison_order
                ),
            )
        expressions = ExpressionEncoder(builder, self._tabulation, values, self._in_order)
        ActionEncoder(expressions, len(values), with_multiplicity=False)  # Sets `encode_enabled`.
        return (write_fields(view_layout, [expressions.encode_value(view, {})]),)

    def _export_circuit(
        self,
        circuit: Circuit,
        integers: tuple[UnboundedInteger, ...],
        next_integers: tuple[UnboundedInteger, ...],
        state_equality: int | None,
    ) -> Circuit:
        # An undefined condition may depend on a choice that no remaining transition uses.
        non_choice_fields = {*circuit.state, *circuit.successor, *self._builder.atoms.values()}
        for node in self._graph.compute_support(
            [circuit.initial.undefined_condition, circuit.next.undefined_condition]
        ):
            if (field := self._graph.get_field_mask(2 * node)[0]) not in non_choice_fields:
                self._choice_indices.setdefault(field, len(self._choice_indices))
        circuit = replace(circuit, choices=tuple(self._choice_indices))
        exporter = GraphExporter(self._graph, AndInverterGraph())
        for field in *circuit.state, *circuit.successor, *circuit.choices:
            exporter.export_field(field)
        theory = export_theory(self._builder, exporter)._replace(
            state=integers, successor=next_integers, state_equality=state_equality
        )
        return replace(
            circuit.apply_substitution(exporter),
            theory=theory if self._encoding_options.with_unbounded_integers else None,
        )


def export_theory(builder: Builder, exporter: GraphExporter) -> IntegerTheory:
    return IntegerTheory(
        {exporter.export_field(field)[1]: atom for atom, field in builder.atoms.items()}, exporter
    )


def _is_true_in_lane(lane: int, find_samples: Callable[[int], int], literal: int) -> bool:
    return find_samples(literal) & lane != 0


def _generate_sample_masks(
    layout: Layout,
    samples: Sequence[tuple[State, State]],
    state: Sequence[OneHot],
    successor: Sequence[OneHot],
) -> Iterator[tuple[int, int]]:
    for side, fields in enumerate((state, successor)):
        if fields and samples:
            for value_literals, lane_masks in zip(
                fields, layout.transpose_states([step[side] for step in samples]), strict=True
            ):
                yield from zip(value_literals, lane_masks, strict=True)
