"""Decides first-order queries with Z3, within limits on its work counts."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, Literal, NamedTuple

import z3
from pysmt.environment import get_env
from pysmt.solvers.z3 import Z3Converter

from smtmc.first_order import logic
from smtmc.first_order.encoding.signature import Signature
from smtmc.first_order.grounding import GroundSolver
from smtmc.first_order.logic import Formula
from smtmc.first_order.tuning import TUNING

type Status = Literal["unsat", "sat", "unknown"]


class Answer(NamedTuple):
    status: Status
    # For "unsat", the hypotheses that suffice.
    core: tuple[Formula, ...] = ()


# Z3's settings. E-matching with the simplex solver is the fastest, but it can loop where model-based
# instantiation alone does not, and only the default arithmetic solver is good at nonlinear terms.
_STRATEGIES: tuple[dict[str, object], ...] = ({"arith.solver": 2}, {"ematching": False}, {})


class Attempt(NamedTuple):
    work_limit: int
    # The random seed, which also selects the strategy.
    seed: int = 0

    def create_solver(self, context: Any) -> Any:
        solver = z3.SimpleSolver(context)
        solver.set(rlimit=self.work_limit, random_seed=self.seed, **_STRATEGIES[self.seed % len(_STRATEGIES)])
        return solver


def list_attempts(work_factors: Sequence[int]) -> list[Attempt]:
    factors = [factor for factor in (1, *work_factors) for _ in _STRATEGIES]
    return [Attempt(factor * TUNING.first_work_limit, seed) for seed, factor in enumerate(factors)]


def check_script(script: str) -> Status:
    """Decide the SMT-LIB declarations and assertions in `script`, in new Z3 contexts."""
    for attempt in list_attempts(TUNING.recheck_work_factors):
        solver = attempt.create_solver(z3.Context())
        solver.from_string(script)
        if (outcome := solver.check()) != z3.unknown:
            return "sat" if outcome == z3.sat else "unsat"
    return "unknown"


class QuerySolver:
    """Each attempt has its own Z3 solver, because quantifier instances left by one query slow the next."""

    def __init__(self, signature: Signature) -> None:
        self._signature = signature
        self._context = z3.Context()
        self.convert_formula = cache(Z3Converter(get_env(), self._context).convert)
        self._get_indicator = cache(lambda formula: logic.create_symbol("hypothesis", logic.BOOL))
        self._get_ground_solver = cache(partial(GroundSolver, signature))

    def create_solver(self, formulas: Sequence[Formula], attempt: Attempt) -> Any:
        """Return a Z3 solver that has `formulas` and the axioms of their symbols."""
        solver = attempt.create_solver(self._context)
        for formula in (*self._signature.collect_axioms(formulas), *formulas):
            z3.Z3_solver_assert(self._context.ref(), solver.solver, self.convert_formula(formula).as_ast())
        return solver

    def format_script(self, formulas: Sequence[Formula]) -> str:
        """Return the SMT-LIB declarations and assertions of `formulas` and their axioms."""
        return str(self.create_solver(formulas, Attempt(0)).sexpr())

    def solve(self, formulas: Sequence[Formula], hypotheses: Sequence[Formula], attempt: Attempt) -> Answer:
        indicators = list(map(self._get_indicator, hypotheses))
        solver = self.create_solver(
            [*map(logic.make_implies, indicators, hypotheses, strict=True), *formulas], attempt
        )
        literals = list(map(self.convert_formula, indicators))
        if (outcome := solver.check(literals)) != z3.unsat:
            return Answer("sat" if outcome == z3.sat else "unknown")
        core_ids = {literal.get_id() for literal in solver.unsat_core()}
        pairs = zip(hypotheses, literals, strict=True)
        return Answer("unsat", tuple(formula for formula, literal in pairs if literal.get_id() in core_ids))

    def decide(
        self, formulas: Sequence[Formula], hypotheses: Sequence[Formula], work_factors: Sequence[int]
    ) -> Answer:
        """Decide the conjunction of `formulas` and `hypotheses`, with up to `work_factors` more rounds.

        An irrelevant hypothesis can make Z3 diverge, so a hard query is tried with those that suffice on
        small domains.
        """
        first_attempt, *attempts = list_attempts(work_factors)
        if (answer := self.solve(formulas, hypotheses, first_attempt)).status != "unknown":
            return answer
        selected: dict[Formula, None] = {}
        for sizes in TUNING.ground_sizes if hypotheses and work_factors else ():
            has_model, core = self._get_ground_solver(sizes).select_hypotheses(formulas, hypotheses)
            if has_model:
                attempts = attempts[: TUNING.max_attempts_after_ground_model]
            if core is None:
                break
            if selected and selected.keys() >= set(core):
                continue
            selected |= dict.fromkeys(core)
            for attempt in list_attempts(work_factors[:1])[-len(_STRATEGIES) :]:
                if (answer := self.solve(formulas, list(selected), attempt)).status == "unsat":
                    return answer
                if answer.status == "sat":
                    break
        subsets = [list(selected)] * (0 < len(selected) < len(hypotheses))
        for attempt in attempts:
            for subset in list(subsets):
                if (answer := self.solve(formulas, subset, attempt)).status == "unsat":
                    return answer
                subsets *= answer.status != "sat"
            if (answer := self.solve(formulas, hypotheses, attempt)).status != "unknown":
                return answer
        return Answer("unknown")
