"""A circuit unrolled into a formula: a path of states, which grows one step at a time."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from smtmc.circuits.aig.graph import OneHot
from smtmc.circuits.layout.layout import make_one_hot_constants
from smtmc.circuits.symbolic.unbounded_integers import UnboundedInteger
from smtmc.circuits.symbolic.valuation import IntegerAssignment, reject_integer_variable
from smtmc.circuits.system.circuit import Circuit, Relation
from smtmc.model.model import ChoiceWitnesses
from smtmc.model.values import State
from smtmc.solvers.cnf import FALSE, TRUE, CnfFormula, TimeFrame, WideGates
from smtmc.solvers.solver import Solution

type FieldLiterals = list[OneHot]
# A clause over the state that holds in each reachable state that the constraints admit.
type Lemma = tuple[int, ...]


class ChoiceValues(NamedTuple):
    value_indices: list[int]
    # Each is a constant, plus the state's integer at an index unless that is None.
    integers: dict[UnboundedInteger, tuple[int, int | None]]


class Unrolling:
    """`frames[i]` is the circuit in state i and, once state i + 1 exists, on the step to it.

    `initial_frame` is the copy before the first state, in which Init is evaluated.
    """

    def __init__(self, circuit: Circuit, formula: CnfFormula) -> None:
        self.circuit, self.formula = circuit, formula
        self.states: list[FieldLiterals] = []
        self.frames: list[TimeFrame] = []
        self.selectors: list[list[int]] = []  # For each step, a selector literal for each transition.
        # The indices of transitions that the caller has proved disabled in the last state.
        self.disabled_transitions: set[int] = set()
        self._gates = WideGates(circuit.graph, circuit.list_outputs())
        self._choices: dict[TimeFrame, FieldLiterals] = {}
        self.initial_frame = self._create_frame_with_choices()

    def _create_frame(self) -> TimeFrame:
        return TimeFrame(self.formula, self._gates)

    def _create_frame_with_choices(self) -> TimeFrame:
        frame = self._create_frame()
        self._choices[frame] = [self.formula.add_field(len(field)) for field in self.circuit.choices]
        frame.bind_inputs(self.circuit.choices, self._choices[frame])
        return frame

    def _append_state(self, state: FieldLiterals) -> None:
        if self.frames and self.circuit.successor:
            self.frames[-1].bind_inputs(self.circuit.successor, state)
        self.states.append(state)
        self.disabled_transitions = set()
        self.frames.append(self._create_frame_with_choices())
        self.frames[-1].bind_inputs(self.circuit.state, state)

    def add_initial_state(self) -> None:
        self._append_state(self._encode_successor(self.circuit.initial, self.initial_frame, None)[0])

    def add_free_state(self) -> None:
        """Add a first state whose fields are unconstrained."""
        self._append_state([self.formula.add_field(len(field)) for field in self.circuit.state])

    def add_detached_state(self) -> Callable[[int], int]:
        """Add an unconstrained state outside the path.

        Return a function from an index of `states` to a new literal that implies that the two are equal.
        """
        formula = self.formula
        detached_state = [formula.add_field(len(field)) for field in self.circuit.state]

        def encode_equality(index: int) -> int:
            literal = formula.add_variable()
            for fields in zip(self.states[index], detached_state, strict=True):
                for left, right in list(zip(*fields, strict=True))[len(fields[0]) == 2 :]:
                    formula.add_clause([-literal, -left, right])
                    formula.add_clause([-literal, left, -right])
            return literal

        return encode_equality

    def add_step(self) -> None:
        """Add a step from the last state that does not overflow. The caller asserts the constraints."""
        state, selectors = self._encode_successor(self.circuit.next, self.frames[-1], self.states[-1])
        self.selectors.append(selectors)
        self._append_state(state)

    def exclude_values(self, values: Iterable[tuple[int, int]]) -> None:
        """Make each (field index, value index) false in the last state. The formula must imply that it is."""
        state = self.states[-1]
        for field_index, value_index in values:
            literals = [*state[field_index][:value_index], FALSE, *state[field_index][value_index + 1 :]]
            if literals.count(FALSE) == len(literals) - 1:
                literals = [FALSE if literal == FALSE else TRUE for literal in literals]
            state[field_index] = tuple(literals)
        self.frames[-1].bind_inputs(self.circuit.state, state)
        if len(self.frames) > 1 and self.circuit.successor:
            self.frames[-2].bind_inputs(self.circuit.successor, state)

    def assume_lemmas(self, lemmas: Sequence[Lemma], admitted: int = TRUE, depth: int = -1) -> None:
        """Assert that `admitted` implies `lemmas` in the state at `depth`."""
        for lemma in lemmas:
            self.formula.add_clause([-admitted, *map(self.frames[depth], lemma)])

    def _encode_successor(
        self, relation: Relation, frame: TimeFrame, source_state: FieldLiterals | None
    ) -> tuple[FieldLiterals, list[int]]:
        """Return the successor under one transition of `relation`, and the selector of each transition.

        `source_state` is None for Init. A value literal that no transition changes is reused.
        """
        formula, selectors = self.formula, []
        writers: dict[int, list[tuple[int, list[int]]]] = {}
        for transition_index, transition in enumerate(relation.transitions):
            guard = FALSE if transition_index in self.disabled_transitions else frame(transition.guard)
            overflow = TRUE if guard == FALSE else frame(transition.overflow)
            selectors.append(selector := FALSE if overflow in (TRUE, guard) else formula.add_variable())
            if selector != FALSE:
                formula.add_clause([-selector, guard])
                formula.add_clause([-selector, -overflow])
                for field_index, value_literals in transition.updates.items():
                    writers.setdefault(field_index, []).append((selector, list(map(frame, value_literals))))
        formula.add_clause(selectors)
        formula.add_at_most_one(selectors)
        if source_state is None:
            source_state = [
                (FALSE,) * len(field) if len(field) > 2 else (TRUE, FALSE) for field in self.circuit.state
            ]
        return [
            self._encode_field_update(old, writers.get(index, [])) for index, old in enumerate(source_state)
        ], selectors

    def _encode_field_update(self, old_field: OneHot, writers: list[tuple[int, list[int]]]) -> OneHot:
        if not writers:
            return old_field
        if len(old_field) == 2:
            bit = self._encode_value_update(
                old_field[1], [(selector, new_field[1]) for selector, new_field in writers]
            )
            return -bit, bit
        value_literals = tuple(
            self._encode_value_update(
                old_literal, [(selector, new_field[index]) for selector, new_field in writers]
            )
            for index, old_literal in enumerate(old_field)
        )
        # These clauses are redundant, but strengthen unit propagation.
        self.formula.add_clause(value_literals)
        self.formula.add_at_most_one(value_literals)
        return value_literals

    def _encode_value_update(self, old_literal: int, writers: list[tuple[int, int]]) -> int:
        formula = self.formula
        changes = [(selector, value) for selector, value in writers if value != old_literal]
        if not changes:
            return old_literal
        new_literal = formula.add_variable()
        for selector, value in changes:
            formula.add_clause([-selector, -value, new_literal])
            formula.add_clause([-selector, value, -new_literal])
        formula.add_clause(
            [old_literal, -new_literal, *(selector for selector, value in changes if value != FALSE)]
        )
        formula.add_clause(
            [-old_literal, new_literal, *(selector for selector, value in changes if value != TRUE)]
        )
        return new_literal

    def _decode_choice_integers(self, frame: TimeFrame, solution: Solution) -> IntegerAssignment:
        return reject_integer_variable

    def _decode_state_integers(self, index: int, solution: Solution) -> Sequence[int]:
        return ()

    def encode_same_state(self, solution: Solution) -> int:
        """Return a literal that is true if the last state equals its value in `solution`."""
        return self.formula.make_conjunction(
            [next(filter(solution, value_literals)) for value_literals in self.states[-1]]
        )

    def decode_path(self, solution: Solution) -> list[State]:
        return [
            self.circuit.layout.unpack_state(
                decode_value_indices(state, solution), self._decode_state_integers(index, solution)
            )
            for index, state in enumerate(self.states)
        ]

    def decode_witnesses(self, solution: Solution) -> ChoiceWitnesses:
        """Return the values that `solution` chooses in Init and in every state."""
        witnesses: ChoiceWitnesses = {}
        for state, frame in zip([[], *self.states], [self.initial_frame, *self.frames], strict=True):
            relation = self.circuit.initial if frame is self.initial_frame else self.circuit.next
            step_witnesses = relation.decode_witnesses(
                decode_value_indices(state, solution),
                decode_value_indices(self._choices[frame], solution),
                self._decode_choice_integers(frame, solution),
            )
            for site, values in step_witnesses.items():
                witnesses[site] = list(dict.fromkeys(witnesses.get(site, []) + values))
        return witnesses

    def decode_integer_variables(
        self, variables: Sequence[UnboundedInteger], solution: Solution
    ) -> list[int]:
        """Return the values that `solution` gives to `variables`, in every state."""
        return [
            self._decode_choice_integers(frame, solution)(variable)
            for frame in self.frames
            for variable in variables
        ]

    def decode_choices(self, solution: Solution) -> ChoiceValues:
        """Return the choices of `solution` in the last state."""
        return ChoiceValues(decode_value_indices(self._choices[self.frames[-1]], solution), {})

    def generalize_choices(self, solution: Solution) -> list[ChoiceValues]:
        """Return choices that equal those of `solution` in its last state, and may suit other states."""
        return [self.decode_choices(solution)]

    def instantiate_choices(self, choice_values: ChoiceValues) -> TimeFrame:
        """Return another copy of the circuit in the last state, with its choices fixed to `choice_values`."""
        frame, fields = self._create_frame(), self.circuit.choices
        frame.bind_inputs(self.circuit.state, self.states[-1])
        constants = make_one_hot_constants(list(map(len, fields)), choice_values.value_indices)
        frame.bind_inputs(
            fields,
            [tuple(TRUE if value_literal else FALSE for value_literal in field) for field in constants],
        )
        return frame


def decode_value_indices(fields: Sequence[OneHot], solution: Solution) -> list[int]:
    return [
        next(
            value_index for value_index, value_literal in enumerate(value_literals) if solution(value_literal)
        )
        for value_literals in fields
    ]
