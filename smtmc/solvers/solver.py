"""Incremental solvers behind one interface. Variables count from 1, and `-v` is the negation of `v`."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, Protocol

from pysat.solvers import Cadical195, Minisat22

from smtmc.model.errors import LimitError, UnsupportedError
from smtmc.solvers.tuning import TUNING
lazy from smtmc.solvers.smt import SmtSolver

type Clause = list[int]
type Solution = Callable[[int], bool]  # Maps a literal to its truth value.


class SolverLimitError(LimitError):
    """A query is undecided at its work limit. An exception, so that no caller can take it for UNSAT."""


class Solver(Protocol):
    def add_clauses(self, clauses: list[Clause]) -> None: ...

    def solve(self, assumptions: Sequence[int], max_conflicts: int | None = None) -> bool:
        """Return satisfiability. A SAT solver raises `SolverLimitError` after `max_conflicts` conflicts."""

    def get_solution(self) -> Solution:
        """Return the solution of the last query. A variable that no clause mentions is false."""


class _SatSolver:
    """A PySAT `backend`, which raises `SolverLimitError` after `max_propagations` over all its queries."""

    def __init__(self, backend: Any, max_propagations: float) -> None:
        self._backend, self.max_propagations = backend, max_propagations

    def add_clauses(self, clauses: Iterable[Clause]) -> None:
        self._backend.append_formula(clauses)

    def solve(self, assumptions: Sequence[int], max_conflicts: int | None = None) -> bool:
        if max_conflicts:
            self._backend.conf_budget(max_conflicts)
        elif self.max_propagations == math.inf:
            return bool(self._backend.solve(assumptions))
        if (is_satisfiable := self._backend.solve_limited(assumptions)) is None:
            raise SolverLimitError("the SAT solver reached its work limit")
        return bool(is_satisfiable)

    def get_assignment(self) -> list[int]:
        """Return the true literal of each variable, up to the highest that a clause mentions."""
        return self._backend.get_model()  # type: ignore[no-any-return]

    def get_solution(self) -> Solution:
        true_variables = {literal for literal in self.get_assignment() if literal > 0}
        return lambda literal: (abs(literal) in true_variables) == (literal > 0)

    def get_unsat_core(self) -> set[int]:
        """Return a subset of the last query's assumptions that is unsatisfiable too."""
        return set(self._backend.get_core() or ())


class MinisatSolver(_SatSolver):
    """For many small queries, where CaDiCaL's per-query overhead would dominate."""

    def __init__(self, clauses: Iterable[Clause] = (), max_propagations: float = math.inf) -> None:
        super().__init__(Minisat22(clauses), max_propagations)
        if max_propagations < math.inf:
            self._backend.prop_budget(max(int(max_propagations), 1))  # PySAT takes 0 for no limit.


class CadicalSolver(_SatSolver):
    def __init__(self, max_propagations: float = math.inf) -> None:
        super().__init__(Cadical195(), max_propagations)

    @property
    def conflict_count(self) -> int:
        return int(self._backend.accum_stats()["conflicts"])

    @property
    def propagation_count(self) -> int:
        return int(self._backend.accum_stats()["propagations"])

    def solve(self, assumptions: Sequence[int], max_conflicts: int | None = None) -> bool:
        if max_conflicts or self.max_propagations == math.inf:
            return super().solve(assumptions, max_conflicts)
        while True:
            self.check_propagation_limit()
            with suppress(SolverLimitError):
                return super().solve(assumptions, TUNING.poll_interval_conflicts)

    def check_propagation_limit(self) -> None:
        if self.propagation_count >= self.max_propagations:
            raise SolverLimitError(
                f"the SAT solver reached its limit of {self.max_propagations:,} propagations"
            )


def make_solver(name: str, integers: bool = False, max_propagations: float = math.inf) -> Solver:
    """Return a new solver for the option value `name`. An SMT solver ignores `max_propagations`."""
    if name == "cadical" and integers:
        raise UnsupportedError("this model has unbounded integers, which need --solver z3 or cvc5")
    if name in ("auto", "cadical") and not integers:
        return CadicalSolver(max_propagations)
    return SmtSolver("z3" if name == "auto" else name, integers)
