"""Cube and conquer: forks of a solver, which inherit its learned clauses, decide parts of its query."""

import mmap
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from smtmc.model.phases import log_event
from smtmc.options import Progress
from smtmc.processes.runner import ProcessGroup
from smtmc.result.result import Result
from smtmc.solvers.cnf import FALSE, CnfFormula
from smtmc.solvers.solver import CadicalSolver, Solution, SolverLimitError
from smtmc.solvers.tuning import TUNING


def solve_in_parallel(
    formula: CnfFormula, cases: Sequence[int], worker_count: int, assumptions: Sequence[int]
) -> Solution | None:
    """Like `formula.solve`, on `worker_count` cores. The formula must imply the disjunction of `cases`."""
    solver, cases = formula.solver, [case for case in cases if case != FALSE]
    if worker_count < 2 or len(cases) < 2 or not isinstance(solver, CadicalSolver):
        return formula.solve(assumptions)
    solver.check_propagation_limit()
    with suppress(SolverLimitError):
        return formula.solve(assumptions, TUNING.conflicts_before_split)
    cube_count = min(len(cases), worker_count * TUNING.cubes_per_worker)
    pending_cubes = [formula.make_disjunction(cases[start::cube_count]) for start in range(cube_count)]
    log_event(f"the query is split into {cube_count} cubes")
    formula.flush_clauses()
    # For each cube, a byte for each variable, which a child sets if the variable is true in its solution.
    assignments = {cube: mmap.mmap(-1, formula.variable_count + 1) for cube in pending_cubes}

    def solve_cube(cube: int, _: Progress) -> Result:
        if not solver.solve([*assumptions, cube]):
            return Result("holds", "")
        for literal in solver.get_assignment():
            assignments[cube][abs(literal)] = literal > 0
        return Result("violated", "")

    # This process goes on with the whole query, so that a poor split loses neither time nor learned clauses.
    with ProcessGroup[int]() as children:
        while True:
            while pending_cubes and len(children) < worker_count - 1:
                cube = pending_cubes.pop()
                children.start_task(cube, partial(solve_cube, cube))
            solver.check_propagation_limit()
            with suppress(SolverLimitError):
                return formula.solve(assumptions, TUNING.poll_interval_conflicts)
            # A child that reaches a limit or is killed has neither verdict.
            for cube, result, _ in children.wait_for_reports(0):
                if result.verdict == "violated":
                    return partial(_read_literal, bytes(assignments[cube]))
                if result.verdict == "holds":
                    formula.add_clause([-cube, *(-assumption for assumption in assumptions)])


def _read_literal(assignment: bytes, literal: int) -> bool:
    return (abs(literal) < len(assignment) and assignment[abs(literal)] == 1) == (literal > 0)
