"""Bounded search for fair lassos, shortest first."""

from collections.abc import Sequence
from dataclasses import replace

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL
from smtmc.circuits.symbolic.unbounded_integers import UnboundedInteger
from smtmc.circuits.system.circuit import Circuit, RefinementWitness, Transition
from smtmc.counterexamples.lasso import Lasso, confirm_lasso
from smtmc.counterexamples.vacuity import report_vacuity
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.engines.bmc.lasso_encoding import LassoEncoding
from smtmc.engines.bmc.tuning import BmcTuning
from smtmc.model.errors import EvaluationError
from smtmc.model.model import ChoiceWitnesses
from smtmc.options import BmcOptions
from smtmc.solvers.solver import Solution
from smtmc.solvers.unrolling_factory import create_unrolling
from smtmc.temporal.integer_choices import FAIR_STEP_WITNESSES, restrict_fairness
from smtmc.temporal.translation import AcceptanceCase, LivenessProblem, translate_liveness

_STUTTERING_TRANSITION = Transition("", TRUE_LITERAL, {}, FALSE_LITERAL, (), ())


class BoundedLassoSearch:
    """The path is one step longer than the lasso: its last state must equal the loop state.

    Only that closing step may stutter, since the formulas are stuttering-invariant. The search has a separate
    solver, so that the safety search can apply partial-order reduction.
    """

    def __init__(
        self,
        circuit: Circuit,
        liveness_problem: LivenessProblem,
        recorder: VerdictRecorder,
        options: BmcOptions,
        tuning: BmcTuning,
        fair_step_witnesses: Sequence[UnboundedInteger] = (),
    ) -> None:
        self._fair_step_witnesses = fair_step_witnesses
        next_relation = replace(circuit.next, transitions=(*circuit.next.transitions, _STUTTERING_TRANSITION))
        self._circuit, self._liveness_problem = replace(circuit, next=next_relation), liveness_problem
        self._recorder, self._bound = recorder, options.bound
        self._unrolling = create_unrolling(self._circuit, options.solver, tuning.max_propagations_per_solver)
        self._formula = self._unrolling.formula
        self._atoms = [circuit.predicates[term] for term in liveness_problem.predicates]
        self._lasso_encoding = LassoEncoding(self._unrolling, [atom.holds for atom in self._atoms])
        self._has_fair_lasso, self._unreached_premises = False, list(liveness_problem.premises)

    def search_next_depth(self, is_checked: bool) -> list[RefinementWitness]:
        """Record the violations by lassos of one more state, or return witnesses for a layout refinement.

        The caller must have ruled out undefined values in Next and in the constraints up to that state. With
        `is_checked`, an earlier circuit has shown that there is no such lasso.
        """
        recorder, formula = self._recorder, self._formula
        if not recorder.get_undecided_checks("liveness"):
            return []
        loop_closed, allowed, undefined_condition = self._extend_path()
        if solution := formula.solve([loop_closed, undefined_condition]):
            return self._replay_undefined_step(solution)
        formula.add_clause([-loop_closed, -undefined_condition])
        formula.add_clause([allowed])

        def find_lasso(cases: tuple[AcceptanceCase, ...]) -> Solution | None:
            return formula.solve([loop_closed, self._lasso_encoding.encode_cases(cases)])

        # Until a fair lasso exists, one query covers all the properties.
        self._has_fair_lasso = self._has_fair_lasso or bool(find_lasso(self._liveness_problem.fair_cases))
        for check, cases in (
            self._liveness_problem.violations.items() if self._has_fair_lasso and not is_checked else ()
        ):
            if check in recorder.get_undecided_checks("liveness") and (solution := find_lasso(cases)):
                lasso = Lasso(
                    self._unrolling.decode_path(solution)[:-1],
                    self._lasso_encoding.decode_loop_start(solution),
                )
                confirm_lasso(recorder, check, lasso, self._decode_witnesses(solution))
                if recorder.is_finished:
                    return []
        self._check_vacuity()
        formula.add_clause([-loop_closed])
        formula.add_clause([-self._unrolling.selectors[-1][-1]])
        return []

    def _decode_witnesses(self, solution: Solution) -> ChoiceWitnesses:
        witnesses = self._unrolling.decode_witnesses(solution)
        if integers := self._unrolling.decode_integer_variables(self._fair_step_witnesses, solution):
            witnesses[FAIR_STEP_WITNESSES] = list(integers)
        return witnesses

    def _extend_path(self) -> tuple[int, int, int]:
        """Add a step. Return literals for: it closes the loop; it is allowed; it has an undefined value."""
        circuit, formula, unrolling = self._circuit, self._formula, self._unrolling
        if not unrolling.states:
            unrolling.add_initial_state()
        formula.add_clause([unrolling.frames[-1](circuit.constraint.holds)])
        unrolling.add_step()
        loop_closed, stutters = self._lasso_encoding.encode_loop_closure(), unrolling.selectors[-1][-1]
        allowed, undefined_constraint = map(unrolling.frames[-2], circuit.action_constraint)
        undefined_atoms = [
            frame(atom.undefined_condition) for frame in unrolling.frames[-3:-1] for atom in self._atoms
        ]
        allowed = formula.make_disjunction([stutters, allowed])
        undefined_condition = formula.make_disjunction(
            [
                formula.make_conjunction([undefined_constraint, -stutters]),
                formula.make_conjunction([allowed, formula.make_disjunction(undefined_atoms)]),
            ]
        )
        return loop_closed, allowed, undefined_condition

    def _check_vacuity(self) -> None:
        formula, last_position = self._formula, len(self._unrolling.selectors) - 1
        undecided_checks = self._recorder.get_undecided_checks("liveness")
        self._unreached_premises = [
            premise
            for premise in self._unreached_premises
            if premise.check in undecided_checks
            and not formula.solve([self._lasso_encoding.encode_formula(premise.formula, last_position)])
        ]
        if last_position == self._bound and undecided_checks:
            report_vacuity(self._recorder, self._has_fair_lasso, self._unreached_premises, last_position)

    def _replay_undefined_step(self, solution: Solution) -> list[RefinementWitness]:
        """Record an evaluation error in the last two steps of `solution`, or return them as witnesses."""
        path = self._unrolling.decode_path(solution)
        choice_witnesses = self._decode_witnesses(solution)
        evaluator, stutters = self._recorder.evaluator, solution(self._unrolling.selectors[-1][-1])
        liveness_problem = (
            translate_liveness(restrict_fairness(evaluator.model, choice_witnesses))
            if self._fair_step_witnesses
            else self._liveness_problem
        )
        witnesses = []
        for end in range(max(2, len(path) - 1), len(path) + 1):
            state, successor = path[end - 2 : end]
            try:
                if (stutters and end == len(path)) or evaluator.satisfies_constraints(successor, state):
                    for term in liveness_problem.predicates:
                        evaluator.evaluate_predicate(term, state, successor)
            except EvaluationError as error:
                self._recorder.record_evaluation_error(
                    path[: end - (stutters and end == len(path))], error, choice_witnesses
                )
                return []
            witnesses.append(
                RefinementWitness(path[:end], end - 1, choice_witnesses, "an undefined value in a lasso")
            )
        return witnesses
