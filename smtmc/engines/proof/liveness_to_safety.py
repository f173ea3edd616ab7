"""Two reductions of liveness to safety, each a monitor beside the automaton of a property's violations.

The lasso monitor saves the state at a nondeterministic step, and then records which conditions the steps
satisfy. In its bad state, the system is back in the saved state and an acceptance case is satisfied. A finite
model violates a property iff some lasso does.

The monitor of k-liveness awaits the conditions in turn, and counts the rounds that it completes. A violation
completes infinitely many, so the property holds if the count is bounded. The state is not doubled, but a
trace that reaches the bound is no counterexample.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import zip_longest
from typing import NamedTuple

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL, AndInverterGraph, OneHot
from smtmc.circuits.layout.layout import make_one_hot_constants
from smtmc.circuits.system.bad_states import BadState
from smtmc.circuits.system.circuit import Circuit, Predicate, Relation, Transition
from smtmc.circuits.system.transition_system import CircuitTrace, StepRelation, TransitionSystem
from smtmc.engines.proof.tuning import TUNING
from smtmc.model.model import Check
from smtmc.temporal.automaton import build_automaton
from smtmc.temporal.formula import FALSE_FORMULA, TemporalFormula
from smtmc.temporal.translation import AcceptanceCase, StreettPair


class _AutomatonRun(NamedTuple):
    """The literals of a run of the automaton of one acceptance case, on one step."""

    mode: OneHot
    in_case: list[int]
    has_edge: int
    # For each rank, whether the edge does not postpone the eventuality of that rank.
    fulfillments: list[int]


def add_stuttering(circuit: Circuit) -> Circuit:
    """Return `circuit`, which has successor fields, with a stuttering step that no constraint rejects."""
    graph, (holds, undefined_condition) = circuit.graph, circuit.action_constraint
    stutters = graph.make_conjunction(
        _encode_equality(graph, *fields) for fields in zip(circuit.state, circuit.successor, strict=True)
    )
    transitions = *circuit.next.transitions, Transition("", TRUE_LITERAL, {}, FALSE_LITERAL, (), ())
    return replace(
        circuit,
        next=replace(circuit.next, transitions=transitions),
        action_constraint=Predicate(
            graph.make_or(holds, stutters), graph.make_and(undefined_condition, stutters ^ 1)
        ),
    )


class LivenessProduct:
    """`system`, which has stuttering steps, with one monitor. `atoms` has the literals of the formulas."""

    def __init__(self, system: TransitionSystem, atoms: Sequence[Predicate]) -> None:
        self._base, self._atoms, self._graph = system, atoms, system.circuit.graph
        self._fields: list[OneHot] = []
        self._choices: list[OneHot] = []
        self._updates: dict[int, OneHot] = {}
        self._initial_values: dict[int, OneHot] = {}
        self._encode_step_formula = cache(self._build_step_formula)

    def _add_choice(self, size: int) -> OneHot:
        self._choices.append(self._graph.add_field(size))
        return self._choices[-1]

    def _add_field(self, size: int) -> tuple[int, OneHot]:
        self._fields.append(value_literals := self._graph.add_field(size))
        index = len(self._base.circuit.state) + len(self._fields) - 1
        self._initial_values[index] = make_one_hot_constants([size], [0])[0]
        return index, value_literals

    def _add_latch(self, set_condition: int) -> int:
        """Return a new state bit that is false until a step satisfies `set_condition`."""
        index, (_, bit) = self._add_field(2)
        next_value = self._graph.make_or(bit, set_condition)
        self._updates[index] = next_value ^ 1, next_value
        return bit

    def _build_step_formula(self, formula: TemporalFormula) -> int:
        """Return the literal of the non-temporal `formula` on one step."""
        if formula.atom >= 0:
            return self._atoms[formula.atom].holds ^ (formula.kind == "not-atom")
        return (self._graph.make_conjunction if formula.kind == "and" else self._graph.make_disjunction)(
            map(self._encode_step_formula, formula.parts)
        )

    def build_reachability_system(self, formula: TemporalFormula, check: Check) -> TransitionSystem:
        """Return a system whose bad state satisfies `formula`."""
        return self._build_system(check, TRUE_LITERAL, bad_state=self._encode_step_formula(formula))

    def build_lasso_system(self, cases: Sequence[AcceptanceCase], check: Check) -> TransitionSystem:
        """Return a system whose bad state closes a lasso that satisfies one of `cases`.

        The first field of the monitor is whether the state is saved.
        """
        graph, save_now = self._graph, self._add_choice(TUNING.monitor_period_steps)[0]
        is_saved = self._add_latch(save_now)
        in_loop = graph.make_or(is_saved, save_now)

        @cache
        def encode_seen_in_loop(literal: int) -> int:
            return (
                is_saved
                if literal == TRUE_LITERAL
                else literal and self._add_latch(graph.make_and(in_loop, literal))
            )

        def encode_condition(condition: StreettPair) -> int:
            trigger, response = map(encode_seen_in_loop, map(self._encode_step_formula, condition))
            return graph.make_or(trigger ^ 1, response)

        run = self._add_automata(cases)
        accepted = graph.make_disjunction(
            [
                graph.make_conjunction([in_case, *map(encode_condition, case.conditions)])
                for in_case, case in zip(run.in_case, cases, strict=True)
            ]
        )
        fulfilled_eventualities = list(map(encode_seen_in_loop, run.fulfillments))
        field_equalities = [
            self._add_saved_field(field, is_saved) for field in (*self._base.circuit.state, run.mode)
        ]
        is_closed = graph.make_conjunction([is_saved, accepted, *fulfilled_eventualities, *field_equalities])
        return self._build_system(check, run.has_edge, bad_state=is_closed)

    def build_counter_system(
        self, cases: Sequence[AcceptanceCase], check: Check, max_rounds: int
    ) -> TransitionSystem:
        """Return a system whose bad step ends round `max_rounds` + 1 of the conditions of one of `cases`.

        The monitor may waive the Streett pair that it awaits, after which no step may have its trigger.
        """
        graph, run, waive_now = self._graph, self._add_automata(cases), self._add_choice(2)[1]
        # A pair without a response must be waived. It comes first, since no round counts before that.
        conditions = sorted(
            dict.fromkeys(condition for case in cases for condition in case.conditions),
            key=lambda condition: condition.response != FALSE_FORMULA,
        )
        index, awaited = self._add_field(max(2, len(run.fulfillments) + len(conditions)))
        is_allowed, satisfied = run.has_edge, list(run.fulfillments)
        for condition in conditions:
            trigger, response = map(self._encode_step_formula, condition)
            applies = graph.make_disjunction(
                [
                    in_case
                    for in_case, case in zip(run.in_case, cases, strict=True)
                    if condition in case.conditions
                ]
            )
            if trigger != TRUE_LITERAL:
                is_waived = self._add_latch(
                    graph.make_conjunction([waive_now, awaited[len(satisfied)], applies])
                )
                is_allowed = graph.make_and(is_allowed, graph.make_and(is_waived, trigger) ^ 1)
                response = graph.make_or(response, is_waived)
            satisfied.append(graph.make_or(applies ^ 1, response))
        # One step passes all the consecutive conditions that it satisfies.
        next_awaited, has_passed = [], FALSE_LITERAL
        for is_awaited, is_satisfied in zip_longest(awaited, satisfied, fillvalue=TRUE_LITERAL):
            is_reached = graph.make_or(is_awaited, has_passed)
            next_awaited.append(graph.make_and(is_reached, is_satisfied ^ 1))
            has_passed = graph.make_and(is_reached, is_satisfied)
        self._updates[index] = self._pad_one_hot(next_awaited, len(awaited))
        index, round_count = self._add_field(max_rounds + 1)
        self._updates[index] = _make_one_hot(
            [
                graph.make_ite(has_passed, round_count[value - 1], literal)
                for value, literal in enumerate(round_count)
            ]
        )
        return self._build_system(check, is_allowed, bad_step=graph.make_and(has_passed, round_count[-1]))

    def _add_automata(self, cases: Sequence[AcceptanceCase]) -> _AutomatonRun:
        """Add a field for the state of the automaton of one of `cases`, which Init chooses."""
        graph, automata = self._graph, [build_automaton(case.residual_formula) for case in cases]
        modes = [
            (case_index, state) for case_index, edges in enumerate(automata) for state in range(len(edges))
        ]
        index, value_literals = self._add_field(max(2, len(modes)))
        mode_literals = dict(zip(modes, value_literals, strict=False))
        edge_selectors = self._add_choice(max([1, *(len(edges) for states in automata for edges in states)]))
        incoming_edges: dict[tuple[int, int], list[int]] = {}
        postponing_edges: dict[int, list[int]] = {}
        # Only one case is active at a time, so their eventualities can share bits.
        ranks: list[dict[TemporalFormula, int]] = [{} for _ in cases]
        in_case = [FALSE_LITERAL] * len(cases)
        for (case_index, state), in_mode in mode_literals.items():
            in_case[case_index] = graph.make_or(in_case[case_index], in_mode)
            for edge_selector, edge in zip(edge_selectors, automata[case_index][state], strict=False):
                taken = graph.make_conjunction(
                    [in_mode, edge_selector, self._encode_step_formula(edge.guard)]
                )
                incoming_edges.setdefault((case_index, edge.target), []).append(taken)
                for eventuality in sorted(edge.postponed):
                    rank = ranks[case_index].setdefault(eventuality, len(ranks[case_index]))
                    postponing_edges.setdefault(rank, []).append(graph.make_and(in_mode, edge_selector))
        targets = [graph.make_disjunction(incoming_edges.get(mode_key, ())) for mode_key in modes]
        self._updates[index] = self._pad_one_hot(targets, len(value_literals))
        case_selectors = self._add_choice(len(cases))
        self._initial_values[index] = self._pad_one_hot(
            [FALSE_LITERAL if state else case_selectors[case_index] for case_index, state in modes],
            len(value_literals),
        )
        fulfillments = [graph.make_disjunction(edges) ^ 1 for edges in postponing_edges.values()]
        return _AutomatonRun(value_literals, in_case, graph.make_disjunction(targets), fulfillments)

    def _pad_one_hot(self, value_literals: list[int], size: int) -> OneHot:
        """Return `size` literals that are one-hot even on a step that no automaton edge allows."""
        other_literals = [*value_literals[1:], *[FALSE_LITERAL] * (size - len(value_literals))]
        return _make_one_hot([self._graph.make_disjunction(other_literals) ^ 1, *other_literals])

    def _add_saved_field(self, field: OneHot, is_saved: int) -> int:
        """Add a field that tracks the previous value of `field` until `is_saved`. Return their equality."""
        graph, (index, saved_field) = self._graph, self._add_field(len(field))
        self._updates[index] = _make_one_hot(
            [graph.make_ite(is_saved, *values) for values in zip(saved_field, field, strict=True)]
        )
        return _encode_equality(graph, saved_field, field)

    def _build_system(
        self, check: Check, is_allowed: int, bad_state: int = FALSE_LITERAL, bad_step: int = FALSE_LITERAL
    ) -> TransitionSystem:
        """Return the product, with only the steps that satisfy `is_allowed`."""
        base, graph = self._base, self._graph
        circuit, choice_count = base.circuit, len(base.circuit.choices)

        def hide_monitor_choices(relation: Relation) -> Relation:
            return replace(
                relation,
                decode_witnesses=lambda state, choices: relation.decode_witnesses(
                    state, choices[:choice_count]
                ),
            )

        def extend_bad_states(bad_states: Sequence[BadState], *others: BadState) -> tuple[BadState, ...]:
            return *bad_states, *(other for other in others if other.literal != FALSE_LITERAL)

        circuit = replace(
            circuit,
            state=(*circuit.state, *self._fields),
            successor=(*circuit.successor, *(graph.add_field(len(field)) for field in self._fields)),
            choices=(*circuit.choices, *self._choices),
            initial=hide_monitor_choices(circuit.initial),
            next=hide_monitor_choices(circuit.next),
        )
        undefined_atom = graph.make_and(
            base.step.allowed, graph.make_disjunction([atom.undefined_condition for atom in self._atoms])
        )
        allowed = graph.make_and(base.step.allowed, is_allowed)
        step = StepRelation(
            circuit.next,
            extend_bad_states(base.step.bad_states_before, BadState(bad_state, check)),
            extend_bad_states(
                base.step.bad_states_after,
                BadState(undefined_atom, check, undefined_atom),
                BadState(graph.make_and(allowed, bad_step), check),
            ),
            allowed,
            self._updates,
        )
        return TransitionSystem(
            circuit,
            replace(base.initial, relation=circuit.initial, monitors=self._initial_values),
            step,
            base.assumed,
        )


def _encode_equality(graph: AndInverterGraph, first: OneHot, second: OneHot) -> int:
    return graph.make_disjunction(list(map(graph.make_and, first, second, strict=True)))


def _make_one_hot(value_literals: list[int]) -> OneHot:
    return (value_literals[1] ^ 1, value_literals[1]) if len(value_literals) == 2 else tuple(value_literals)


def find_loop_start(system: TransitionSystem, trace: CircuitTrace) -> int:
    """Return the position of the saved state in `trace`."""
    cube_encoding = system.cube_encoding
    saved_bit = 1 << cube_encoding.offsets[len(system.circuit.layout.fields)] + 1
    return sum(not assignment & saved_bit for assignment in trace[1:]) - 1
