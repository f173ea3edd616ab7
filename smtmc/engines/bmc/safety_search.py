"""The bounded search for finite counterexamples, in one circuit."""

import math
from collections.abc import Sequence
from functools import partial

from smtmc.circuits.system.bad_states import BadState
from smtmc.circuits.system.circuit import Circuit, RefinementWitness
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.engines.bmc.bad_state_queries import BadStateQueries
from smtmc.engines.bmc.partial_order_reduction import PartialOrderReduction
from smtmc.engines.bmc.step_constants import StepConstants
from smtmc.engines.bmc.tuning import TUNING, BmcTuning
from smtmc.model.model import SAFETY_KINDS, STEP_KINDS
from smtmc.model.phases import log_event, log_phase
from smtmc.options import BmcOptions
from smtmc.processes.resources import get_core_count
from smtmc.solvers.cnf import FALSE, TRUE
from smtmc.solvers.parallel import solve_in_parallel
from smtmc.solvers.solver import CadicalSolver, Solution, SolverLimitError
from smtmc.solvers.unrolling import Lemma
from smtmc.solvers.unrolling_factory import create_unrolling
lazy from smtmc.engines.bmc import exact_proof
lazy from smtmc.engines.bmc.symmetry_breaking import SymmetryBreaking
lazy from smtmc.invariants.invariant_mining import find_overflow_by_simulation, mine_invariants


class BoundedSafetySearch:
    """Checks one depth at a time. At its first propagation limit, the solver is given lemmas.

    An earlier circuit has shown that no check fails and no step overflows up to `checked_depth`, so up to
    there this circuit has only its own undefined values to rule out.
    """

    def __init__(
        self,
        circuit: Circuit,
        recorder: VerdictRecorder,
        options: BmcOptions,
        tuning: BmcTuning = TUNING,
        checked_depth: int = -1,
    ) -> None:
        self._circuit, self._recorder, self._options, self._tuning = circuit, recorder, options, tuning
        self._checked_depth = checked_depth
        self._gate_count = len(circuit.graph) + tuning.overhead_gates
        self._lemmas: Sequence[Lemma] = ()
        self._is_proved = False  # Whether the undecided checks hold at every depth.
        self._symmetry_breaking: SymmetryBreaking | None = None
        # A limit on work gives a reproducible result only in one process.
        self._worker_count = (
            options.workers or get_core_count() if tuning.max_propagations_per_solver == math.inf else 1
        )
        unrolling = create_unrolling(circuit, options.solver, tuning.max_propagations_per_solver)
        self._queries, self._step_constants = BadStateQueries(unrolling, tuning), None
        solver, self._solver_without_lemmas = unrolling.formula.solver, None
        if isinstance(solver, CadicalSolver) and options.bound > tuning.max_plain_bound_steps:
            self._solver_without_lemmas = solver
            if len(circuit.graph) <= tuning.max_small_circuit_gates:
                self._discharge_checks()
            self._step_constants = StepConstants(unrolling, solver, tuning)
        self._partial_order_reduction = PartialOrderReduction(unrolling, tuning)

    def check_next_depth(self) -> list[RefinementWitness]:
        """Record the violations at the next depth, starting from 0, until the recorder is finished.

        If witnesses are returned, that depth is undecided, and the search must restart on a refined layout.
        """
        if self._queries.unrolling.states:
            checks = self._recorder.get_undecided_checks(*SAFETY_KINDS)
            if self._is_proved or self._queries.are_all_discharged(checks):
                return []
            self._extend_path()
        solver, max_propagations = self._solver_without_lemmas, self._tuning.max_propagations_per_solver
        if solver:
            solver.max_propagations = min(max_propagations, self._compute_limit_before_lemmas())
        try:
            return self._check_last_state()
        except SolverLimitError as error:
            if not solver or solver.max_propagations == max_propagations:
                raise
            log_event(error.message)
        solver.max_propagations, self._solver_without_lemmas = max_propagations, None
        if self._circuit.is_completely_sampled and len(self._queries.unrolling.states) > 1:
            checks = self._recorder.get_undecided_checks(*SAFETY_KINDS)
            self._is_proved = exact_proof.has_inductive_proof(self._circuit, checks, self._tuning)
            if self._is_proved:
                return []
        # Lemmas often make the queries cheaper than the proofs of step constants.
        self._step_constants = None
        return self._add_lemmas() or self._check_last_state()

    def _compute_limit_before_lemmas(self) -> int:
        """Return the limit in propagations. It rises near the bound, where few depths would use lemmas."""
        tuning = self._tuning
        remaining_depths = self._options.bound + 1 - len(self._queries.unrolling.selectors)
        factor = max(1, tuning.depths_to_repay_lemmas / remaining_depths)
        return round(self._gate_count * tuning.propagations_per_gate_before_lemmas * factor)

    def _discharge_checks(self) -> None:
        checks = self._recorder.get_undecided_checks(*SAFETY_KINDS)
        self._queries.discharge_checks(checks, not self._options.keep_going, self._lemmas)

    def _add_lemmas(self) -> list[RefinementWitness]:
        circuit, tuning, unrolling = self._circuit, self._tuning, self._queries.unrolling
        # Lemmas would be lost with the layout, and simulation finds some overflows far sooner than a solver.
        if witness := find_overflow_by_simulation(circuit, self._options.bound, tuning.invariants):
            return [witness]
        # With --continue, a path goes on from a state that violates an invariant.
        assumed = [] if self._options.keep_going else self._recorder.get_undecided_checks("invariant")
        max_propagations = self._gate_count * tuning.houdini_propagations_per_gate
        with log_phase("invariant mining"):
            self._lemmas = mine_invariants(circuit, assumed, max_propagations, tuning.invariants)
        log_event(f"proved {len(self._lemmas)} lemmas")
        for depth in range(len(unrolling.states) - 1):
            unrolling.assume_lemmas(self._lemmas, depth=depth)
        self._discharge_checks()
        return []

    def _check_last_state(self) -> list[RefinementWitness]:
        queries, recorder = self._queries, self._recorder
        unrolling, formula = queries.unrolling, queries.unrolling.formula
        if not unrolling.states:
            if candidate := self._find_first_bad_state([queries.encode_init_failure()]):
                return self._replay_solution(*candidate)
            unrolling.add_initial_state()
        depth = len(unrolling.states) - 1
        # The constants pay mainly in later steps.
        step_constants = self._step_constants if depth < self._options.bound else None
        if step_constants:
            step_constants.exclude_values()
        queries.encode_constraints()
        unrolling.assume_lemmas(self._lemmas, queries.admitted)
        if step_constants:
            step_constants.exclude_transitions(queries.admitted)
        bad_states, is_checked = self._encode_bad_states(depth), depth <= self._checked_depth
        while candidate := self._find_first_bad_state(bad_states, only_undefined=is_checked):
            if (witnesses := self._replay_solution(*candidate)) or recorder.is_finished:
                return witnesses
            bad_states = self._encode_bad_states(depth)
        for literal, check, _ in bad_states:
            # The deadlock condition is an over-approximation, so assert its negation only if just proved.
            if not (is_checked and check and check.kind == "deadlock"):
                formula.add_clause([-literal])
        # Undefined values in the constraints are ruled out at this point.
        if not depth and not formula.solve([queries.admitted]):
            recorder.record_empty_init()
        return []

    def _extend_path(self) -> None:
        queries, model = self._queries, self._recorder.evaluator.model
        queries.unrolling.formula.add_clause([queries.admitted])
        self._partial_order_reduction.prune_new_steps()
        queries.unrolling.add_step()
        if self._step_constants:
            self._step_constants.take_step()
        # A step that is checked or rejected need not lie on the canonical path to its last state.
        if not (
            queries.filter_undischarged(self._recorder.get_undecided_checks(*STEP_KINDS))
            or model.constraints
            or model.action_constraints
        ):
            self._partial_order_reduction.prune_new_steps()

    def _encode_bad_states(self, depth: int) -> list[BadState]:
        bad_states = self._queries.encode_last_state(self._recorder.get_undecided_checks(*SAFETY_KINDS))
        return [*bad_states, self._queries.encode_overflow()] if depth < self._options.bound else bad_states

    def _replay_solution(self, bad_state: BadState, solution: Solution) -> list[RefinementWitness]:
        """Record the counterexample in `solution`. If it is spurious, return it as a witness."""
        unrolling, check = self._queries.unrolling, bad_state.check
        path, choice_witnesses = unrolling.decode_path(solution), unrolling.decode_witnesses(solution)
        is_undefined = solution(bad_state.undefined_condition)
        if check and check.kind == "deadlock" and self._queries.is_spurious_deadlock(solution):
            return []
        if self._recorder.confirm_counterexample(
            path, check, choice_witnesses, is_undefined or not check, is_deadlock_proved=True
        ):
            return []
        witness = RefinementWitness(path, len(path) - 1, choice_witnesses)
        return [witness._replace(cause=f"an undefined value in {check.name}") if check else witness]

    def _find_first_bad_state(
        self, bad_states: list[BadState], only_undefined: bool = False
    ) -> tuple[BadState, Solution] | None:
        """Return the first satisfiable one of `bad_states`, and its solution."""
        unrolling, formula = self._queries.unrolling, self._queries.unrolling.formula
        is_canonical, literals = FALSE if only_undefined else self._encode_canonical(), []
        for literal, check, undefined_condition in bad_states:
            # Undefined values, overflows and the instances that rule out deadlock need not be symmetric.
            if only_undefined or (check and check.kind != "deadlock"):
                is_queried = formula.make_disjunction([undefined_condition, is_canonical])
                literal = formula.make_conjunction([literal, is_queried])
            literals.append(literal)
        last_selectors = unrolling.selectors[-1] if unrolling.selectors else []
        solve = partial(solve_in_parallel, formula, last_selectors, self._worker_count)
        candidate = formula.find_first_satisfiable(literals, solve)
        return (bad_states[candidate[0]], candidate[1]) if candidate else None

    def _encode_canonical(self) -> int:
        """Return the condition of symmetry breaking, once the search is hard enough to repay verifying it."""
        unrolling, evaluator = self._queries.unrolling, self._recorder.evaluator
        if (
            not self._symmetry_breaking
            and evaluator.model.symmetry
            and unrolling.states
            and isinstance(solver := unrolling.formula.solver, CadicalSolver)
            and solver.conflict_count >= self._tuning.conflicts_before_symmetry_breaking
        ):
            self._symmetry_breaking = SymmetryBreaking(unrolling, evaluator, self._tuning)
        return self._symmetry_breaking.encode_canonical() if self._symmetry_breaking else TRUE
