"""The linear encoding of temporal formulas on a path whose last step may close a loop.

Each step adds a constant number of clauses, since only the end of each chain depends on the bound.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from smtmc.solvers.cnf import FALSE, TRUE
from smtmc.solvers.solver import Solution
from smtmc.solvers.unrolling import Unrolling
from smtmc.temporal.formula import TemporalFormula
from smtmc.temporal.translation import AcceptanceCase


class LassoEncoding:
    """A position is a step. In negation normal form, a literal need only imply its formula."""

    def __init__(self, unrolling: Unrolling, atoms: Sequence[int]) -> None:
        self._unrolling, self._formula, self._atoms = unrolling, unrolling.formula, atoms
        self._encode_loop_state_equality = unrolling.add_detached_state()
        self._in_loop: list[int] = []  # For each position.
        self._loop_closed = FALSE
        self.encode_formula = cache(self._build_formula_literal)
        # For a formula and a sign, whether the loop has a step with that sign before each position.
        self._occurrences: dict[tuple[TemporalFormula, int], list[int]] = {}
        # For each "always" and "eventually", a literal for each position, and for the one past the last.
        self._chains: dict[TemporalFormula, list[int]] = {}

    def encode_loop_closure(self) -> int:
        """Encode the newest step, and return a literal that implies that it returns to the loop state."""
        formula = self._formula
        self._in_loop.append(
            formula.make_disjunction([*self._in_loop[-1:], self._encode_loop_state_equality(-2)])
        )
        self._loop_closed = self._encode_loop_state_equality(-1)
        formula.add_clause([-self._loop_closed, self._in_loop[-1]])
        return self._loop_closed

    def decode_loop_start(self, solution: Solution) -> int:
        return list(map(solution, self._in_loop)).index(True)

    def encode_cases(self, cases: Iterable[AcceptanceCase]) -> int:
        """Return a literal that implies, once the loop is closed, that the lasso satisfies one of `cases`."""
        formula = self._formula

        def encode_conjuncts(case: AcceptanceCase) -> Iterator[int]:
            self._extend_chains(case.residual_formula)
            yield self.encode_formula(case.residual_formula, 0)
            for trigger, response in case.conditions:
                yield formula.make_disjunction(
                    [-self._encode_infinitely_often(trigger), self._encode_infinitely_often(response)]
                )

        return formula.make_disjunction([formula.make_conjunction(encode_conjuncts(case)) for case in cases])

    def _build_formula_literal(self, subformula: TemporalFormula, position: int) -> int:
        """Return a literal that implies `subformula` at `position`, and equals it if it is not temporal."""
        if subformula.kind in ("always", "eventually"):
            return self._chains[subformula][position]
        if subformula.kind in ("atom", "not-atom"):
            holds = self._unrolling.frames[position](self._atoms[subformula.atom])
            return holds if subformula.kind == "atom" else -holds
        make_gate = (
            self._formula.make_conjunction if subformula.kind == "and" else self._formula.make_disjunction
        )
        return make_gate([self.encode_formula(operand, position) for operand in subformula.parts])

    def _encode_infinitely_often(self, subformula: TemporalFormula, sign: int = TRUE) -> int:
        """Return a literal for: `subformula` has the truth value `sign` at some step of the loop."""
        formula, occurrences = self._formula, self._occurrences.setdefault((subformula, sign), [FALSE])
        for position in range(len(occurrences) - 1, len(self._in_loop)):
            occurs_here = formula.make_conjunction(
                [self._in_loop[position], sign * self.encode_formula(subformula, position)]
            )
            occurrences.append(formula.make_disjunction([occurrences[-1], occurs_here]))
        return occurrences[-1]

    def _extend_chains(self, subformula: TemporalFormula) -> None:
        for operand in subformula.parts:
            self._extend_chains(operand)
        if subformula.kind not in ("always", "eventually"):
            return
        formula, (body,), is_always = self._formula, subformula.parts, subformula.kind == "always"
        if subformula not in self._chains:
            self._chains[subformula] = [formula.add_variable()]
        chain = self._chains[subformula]
        for position in range(len(chain) - 1, len(self._in_loop)):
            chain.append(next_literal := formula.add_variable())
            body_literal = self.encode_formula(body, position)
            for clause in ([body_literal], [next_literal]) if is_always else ([body_literal, next_literal],):
                formula.add_clause([-chain[position], *clause])
        # The last position is followed by the entire loop.
        formula.add_clause(
            [
                -self._loop_closed,
                -chain[-1],
                -self._encode_infinitely_often(body, FALSE)
                if is_always
                else self._encode_infinitely_often(body),
            ]
        )
