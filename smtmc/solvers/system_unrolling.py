"""A `TransitionSystem` unrolled into a solver."""

from itertools import pairwise

from smtmc.circuits.system.transition_system import CircuitTrace, StepRelation, TransitionSystem
from smtmc.solvers.cnf import FALSE, CnfFormula, TimeFrame
from smtmc.solvers.solver import CadicalSolver, Solution, Solver
from smtmc.solvers.unrolling import Unrolling


class SystemUnrolling:
    """Paths from Init or, with `from_any_state`, from any state that satisfies `system.assumed`."""

    def __init__(self, system: TransitionSystem, from_any_state: bool, solver: Solver | None = None) -> None:
        self.system, self.formula = system, CnfFormula(solver or CadicalSolver())
        self._unrolling = unrolling = Unrolling(system.circuit, self.formula)
        self.states, self.selectors = unrolling.states, unrolling.selectors
        self._encoded_cube_literals: dict[tuple[int, int], int] = {}
        # One entry for each step added so far, and one for the next step.
        self.steps: list[tuple[StepRelation, TimeFrame]] = [(system.initial, unrolling.initial_frame)]
        if from_any_state:
            unrolling.add_free_state()
            self.steps = [(system.step, unrolling.frames[0])]
            self.formula.add_clause([unrolling.frames[0](system.assumed)])

    def add_step(self) -> None:
        """Add a step, without assuming that the constraints allow it."""
        circuit, unrolling, (step_relation, frame) = self.system.circuit, self._unrolling, self.steps[-1]
        (unrolling.add_step if self.states else unrolling.add_initial_state)()
        state = self.states[-1]
        frame.bind_inputs(circuit.successor, state)
        for field_index, value_literals in step_relation.monitors.items():
            state[field_index] = tuple(map(frame, value_literals))
        frame.bind_inputs(circuit.successor, state)
        unrolling.frames[-1].bind_inputs(circuit.state, state)
        self.steps.append((self.system.step, unrolling.frames[-1]))

    def assume_step_allowed(self) -> None:
        """Assert that the constraints allow the last step."""
        step_relation, frame = self.steps[-2]
        self.formula.add_clause([frame(step_relation.allowed)])

    def get_bad_states_before_step(self) -> list[int]:
        """Return the bad-state literals of the source state of the next step."""
        step_relation, frame = self.steps[-1]
        return [frame(bad_state.literal) for bad_state in step_relation.bad_states_before]

    def get_bad_states_after_step(self) -> list[int]:
        """Return the bad-state literals of the last step."""
        step_relation, frame = self.steps[-2]
        return [frame(bad_state.literal) for bad_state in step_relation.bad_states_after]

    def encode_cube_literal(self, position: int, cube_literal: int) -> int:
        if (literal := self._encoded_cube_literals.get((position, cube_literal))) is None:
            cube_encoding = self.system.cube_encoding
            field_index = cube_encoding.get_field_index(cube_literal)
            is_positive, value_bits = cube_encoding.list_literal_values(cube_literal)
            value_literals = self.states[position][field_index]
            literal = self.formula.make_disjunction(
                [value_literals[bit - cube_encoding.offsets[field_index]] for bit in value_bits]
            )
            self._encoded_cube_literals[position, cube_literal] = literal = (
                literal if is_positive else -literal
            )
        return literal

    def encode_cube(self, position: int, cube: int) -> list[int]:
        return [
            self.encode_cube_literal(position, cube_literal)
            for cube_literal in self.system.cube_encoding.split_cube(cube)
        ]

    def encode_negated_cube(self, position: int, cube: int) -> list[int]:
        return [-literal for literal in self.encode_cube(position, cube)]

    def encode_state_difference(self, first_position: int, second_position: int) -> int:
        pairs = zip(self.states[first_position], self.states[second_position], strict=True)
        return self.formula.make_disjunction(
            [
                self.formula.make_conjunction([old, -new])
                for field_pair in pairs
                for old, new in zip(*field_pair, strict=True)
            ]
        )

    def list_assignment_literals(self) -> list[list[int]]:
        """Return, for each step, the formula's literal for each bit of its assignment."""
        absent_state = [FALSE] * self.system.cube_encoding.state_bit_count
        states = [[value_literal for field in state for value_literal in field] for state in self.states]
        states = [*[absent_state] * (len(self.steps) - len(states)), *states, absent_state]
        choices = [value_literal for field in self.system.circuit.choices for value_literal in field]
        return [
            [*state, *successor, *map(frame, choices)]
            for (state, successor), (_, frame) in zip(pairwise(states), self.steps, strict=True)
        ]

    def decode_trace(self, solution: Solution) -> CircuitTrace:
        return [
            sum(1 << bit for bit, literal in enumerate(literals) if solution(literal))
            for literals in self.list_assignment_literals()
        ]


def find_initial_assignment(system: TransitionSystem) -> int | None:
    """Return the assignment of an Init step that the constraints allow, or None."""
    unrolling = SystemUnrolling(system, from_any_state=False)
    unrolling.add_step()
    unrolling.assume_step_allowed()
    solution = unrolling.formula.solve()
    return unrolling.decode_trace(solution)[0] if solution else None
