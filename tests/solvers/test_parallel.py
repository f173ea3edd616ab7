"""Cube and conquer gives the answer of a single solver."""

import os
from itertools import combinations

import pytest

from smtmc.processes.runner import ProcessGroup
from smtmc.solvers import parallel
from smtmc.solvers.cnf import CnfFormula
from smtmc.solvers.solver import CadicalSolver, SolverLimitError
from smtmc.solvers.tuning import SolverTuning

CASE_COUNT = 7


@pytest.fixture(autouse=True)
def split_immediately(monkeypatch):
    monkeypatch.setattr(parallel, "TUNING", SolverTuning(conflicts_before_split=1, poll_interval_conflicts=5))


def build_pigeonhole_formula(satisfiable_case):
    """Return a formula that puts 7 pigeons in 7 holes, and its cases. All others close the last hole."""
    formula = CnfFormula(CadicalSolver())
    cases, pigeons = formula.add_field(CASE_COUNT), [formula.add_field(7) for _ in range(7)]
    for first, second in combinations(pigeons, 2):
        for literals in zip(first, second, strict=True):
            formula.add_clause([-literal for literal in literals])
    for index, case in enumerate(cases):
        for holes in pigeons if index != satisfiable_case else ():
            formula.add_clause([-case, -holes[-1]])
    return formula, cases


@pytest.mark.parametrize(("worker_count", "children_exit"), [(2, False), (3, False), (2, True)])
@pytest.mark.parametrize("satisfiable_case", [None, *range(CASE_COUNT)])
def test_finds_solution_in_any_cube(satisfiable_case, worker_count, children_exit, monkeypatch):
    formula, cases = build_pigeonhole_formula(satisfiable_case)
    clauses, parent_pid, solve = list(formula.pending_clauses), os.getpid(), formula.solver.solve
    finished_children, wait_for_reports = [], ProcessGroup.wait_for_reports

    def record_reports(children, _):
        reports = wait_for_reports(children) if children else []
        finished_children.extend(reports)
        return reports

    def solve_after_children(assumptions, max_conflicts=None):
        if (
            os.getpid() == parent_pid
            and len(finished_children) < worker_count * parallel.TUNING.cubes_per_worker
        ):
            raise SolverLimitError("undecided until every cube has a report")
        if os.getpid() != parent_pid and children_exit:
            os._exit(1)
        return solve(assumptions, max_conflicts)

    monkeypatch.setattr(ProcessGroup, "wait_for_reports", record_reports)
    formula.solver.solve = solve_after_children
    solution = parallel.solve_in_parallel(formula, cases, worker_count, [])
    if satisfiable_case is None:
        assert solution is None
    else:
        assert solution(cases[satisfiable_case]) and all(any(map(solution, clause)) for clause in clauses)


def test_raises_at_propagation_limit():
    formula, cases = build_pigeonhole_formula(None)
    formula.solver.max_propagations = 100
    with pytest.raises(SolverLimitError):
        parallel.solve_in_parallel(formula, cases, 2, [])
