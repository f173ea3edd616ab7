"""The incremental SAT queries of IC3: one step from the states of a frame."""

from collections.abc import Iterable
from typing import Literal

from smtmc.circuits.system.circuit import Transition
from smtmc.circuits.system.transition_system import TransitionSystem
from smtmc.invariants.tuning import TUNING
from smtmc.solvers.cnf import FALSE, TRUE, make_solution_reader
from smtmc.solvers.solver import CadicalSolver, Clause, MinisatSolver
from smtmc.solvers.system_unrolling import SystemUnrolling

# Whether a query takes no step, any step, or a step that the constraints allow.
type StepMode = Literal["none", "any", "allowed"]
# The highest frame in which each lemma, identified by its cube, holds.
type FrameIndexByLemma = dict[int, int]
type SolverType = type[MinisatSolver | CadicalSolver]
INFINITE_FRAME = 1 << 30


class StepQuery:
    """Queries from the frames of `lemmas`, or from Init if it is None. `read_*` decode the last solution."""

    def __init__(
        self,
        system: TransitionSystem,
        step_mode: StepMode,
        lemmas: FrameIndexByLemma | None,
        solver_type: SolverType = MinisatSolver,
    ) -> None:
        self._unrolling = unrolling = SystemUnrolling(system, from_any_state=lemmas is not None)
        self._formula, self._lemmas = unrolling.formula, {} if lemmas is None else lemmas
        self._cube_encoding, self._solver_type = system.cube_encoding, solver_type
        if lemmas is None:
            unrolling.add_step()
            unrolling.assume_step_allowed()
        if step_mode != "none":
            unrolling.add_step()
        if step_mode == "allowed":
            unrolling.assume_step_allowed()
        else:
            self._bad_state_literal = self._formula.make_disjunction(
                unrolling.get_bad_states_before_step()
                if step_mode == "none"
                else unrolling.get_bad_states_after_step()
            )
        assignment_literals = unrolling.list_assignment_literals()
        self._assignment_reader = make_solution_reader(assignment_literals[-1 if step_mode == "none" else -2])
        self._initial_assignment_reader = make_solution_reader(assignment_literals[0])
        self._selector_reader = make_solution_reader(unrolling.selectors[-1] if unrolling.selectors else [])
        self._frame_literals: list[int] = []
        self._activation_literals: list[int] = []
        self._clauses: list[Clause] = []
        self._solution: list[int] = []
        self._declared_variable_count = self.query_count = 0
        self._restart_solver()

    def _restart_solver(self) -> None:
        self._solver = self._solver_type()
        self._solver.add_clauses(self._clauses)
        self._temporary_clause_count = 0
        self._pending_lemmas = list(self._lemmas)

    def add_lemma(self, cube: int) -> None:
        """Queue the lemma `cube`, which is new or has moved to a higher frame."""
        self._pending_lemmas.append(cube)

    def _get_frame_literal(self, frame_index: int) -> int:
        """Return a literal that activates the lemmas of frame `frame_index` and of all higher frames."""
        if frame_index == INFINITE_FRAME:
            return TRUE
        while len(self._frame_literals) <= frame_index:
            self._frame_literals.append(self._formula.add_variable())
            if len(self._frame_literals) > 1:
                self._formula.add_clause([-self._frame_literals[-2], self._frame_literals[-1]])
        return self._frame_literals[frame_index]

    def _solve_in_frame(
        self, frame_index: int, assumptions: list[int], temporary_clauses: Iterable[Clause] = ()
    ) -> bool:
        formula, lemmas = self._formula, self._lemmas
        clauses = [
            [-self._get_frame_literal(lemmas[cube]), *self._unrolling.encode_negated_cube(0, cube)]
            for cube in dict.fromkeys(self._pending_lemmas)
            if cube in lemmas
        ]
        self._pending_lemmas.clear()
        assumptions = [self._get_frame_literal(frame_index), *assumptions]
        if formula.pending_clauses or self._declared_variable_count < formula.variable_count:
            # A solution has no value for a variable past those that the clauses mention.
            formula.pending_clauses.append([TRUE, formula.variable_count])
            self._declared_variable_count = formula.variable_count
            self._clauses += formula.pending_clauses
            clauses += formula.pending_clauses
            formula.pending_clauses = []
        self._solver.add_clauses((*clauses, *temporary_clauses))
        self._solution, self.query_count = [], self.query_count + 1
        return self._solver.solve(assumptions)

    def has_bad_state(self, frame_index: int, cube: int = 0) -> bool:
        return self._bad_state_literal != FALSE and self._solve_in_frame(
            frame_index, [self._bad_state_literal, *self._unrolling.encode_cube(0, cube)]
        )

    def has_step(self, source_cube: int, target_cube: int) -> bool:
        """Return whether a state of `source_cube` in the infinite frame has a step into `target_cube`."""
        encode_cube = self._unrolling.encode_cube
        return self._solve_in_frame(
            INFINITE_FRAME, [*encode_cube(0, source_cube), *encode_cube(1, target_cube)]
        )

    def has_step_through_literal(self, cube_literal: int, cubes: list[int]) -> bool:
        """Return whether a step from the infinite frame makes `cube_literal` true and enters one of `cubes`.

        A step into a lemma's cube makes one of its literals true, and few transitions can do that.
        """
        formula, unrolling = self._formula, self._unrolling
        old, new = (unrolling.encode_cube_literal(position, cube_literal) for position in (0, 1))
        targets = [formula.make_conjunction(unrolling.encode_cube(1, cube ^ cube_literal)) for cube in cubes]
        activation = formula.add_variable()
        is_satisfiable = self._solve_in_frame(
            INFINITE_FRAME, [-old, new, activation], [[-activation, *targets]]
        )
        formula.add_clause([-activation])
        return is_satisfiable

    def intersects_cube(self, cube: int) -> bool:
        return self._solve_in_frame(0, self._unrolling.encode_cube(0, cube))

    def find_blocking_core(self, frame_index: int, cube: int) -> int | None:
        """If `cube` is inductive relative to frame `frame_index`, return its literals in the unsat core."""
        if self._temporary_clause_count == TUNING.max_temporary_clauses:
            self._restart_solver()
        if self._temporary_clause_count == len(self._activation_literals):
            self._activation_literals.append(self._formula.add_variable())
        activation = self._activation_literals[self._temporary_clause_count]
        cube_literals = self._cube_encoding.split_cube(cube)
        encode_literal = self._unrolling.encode_cube_literal
        targets = [encode_literal(1, cube_literal) for cube_literal in cube_literals]
        negated_cube = [-activation, *[-encode_literal(0, cube_literal) for cube_literal in cube_literals]]
        deactivations = (
            [[-self._activation_literals[self._temporary_clause_count - 1]]]
            if self._temporary_clause_count
            else []
        )
        self._temporary_clause_count += 1
        if self._solve_in_frame(frame_index, [activation, *targets], [*deactivations, negated_cube]):
            return None
        core = self._solver.get_unsat_core()
        return sum(
            [
                cube_literal
                for cube_literal, target in zip(cube_literals, targets, strict=True)
                if target in core
            ]
        )

    def _get_solution(self) -> list[int]:
        self._solution = self._solution or self._solver.get_assignment()
        return self._solution

    def read_assignment(self) -> int:
        return self._assignment_reader(self._get_solution())

    def read_initial_assignment(self) -> int:
        """Return the assignment of the Init step, for a query without `lemmas`."""
        return self._initial_assignment_reader(self._get_solution())

    def read_transition(self) -> Transition:
        selector_mask = self._selector_reader(self._get_solution())
        return self._unrolling.system.step.relation.transitions[selector_mask.bit_length() - 1]
