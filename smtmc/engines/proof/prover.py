"""The driver of the proof engines: layout refinement, counterexample replay and the proof re-check."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby

from smtmc.certificates.proof_checker import (
    ProofChecker,
    add_lemma_checks,
    format_proof_message,
    select_assumed_checks,
)
from smtmc.circuits.layout.layout import ValueIndices
from smtmc.circuits.system.circuit import Circuit, RefinementWitness
from smtmc.circuits.system.circuit_traces import (
    CandidateCounterexample,
    decode_counterexample,
    find_first_bad_state,
    trim_counterexample,
)
from smtmc.circuits.system.transition_system import (
    CircuitTrace,
    InductiveProof,
    TransitionSystem,
    build_safety_system,
)
from smtmc.counterexamples.lasso import Lasso, confirm_lasso
from smtmc.counterexamples.vacuity import report_vacuity
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.encoder.circuit_encoder import EncodingOptions
from smtmc.encoder.layout_refiner import LayoutRefiner, RefinementLimitError
from smtmc.encoder.tuning import TUNING as ENCODER_TUNING
from smtmc.engines.proof.ic3.exact_search import ExactSearch
from smtmc.engines.proof.k_induction import generate_shortest_traces
from smtmc.engines.proof.liveness_to_safety import LivenessProduct, add_stuttering, find_loop_start
from smtmc.engines.proof.method import Answer, ProgressCallback, ProofMethod
from smtmc.engines.proof.tuning import TUNING, ProofTuning
from smtmc.invariants.reachable_samples import ReachableSamples
from smtmc.invariants.tuning import TUNING as INVARIANT_TUNING
from smtmc.model.errors import EvaluationError, InternalError, LimitError
from smtmc.model.model import SAFETY_KINDS, Check, ChoiceWitnesses, Model
from smtmc.model.phases import log_event, log_phase
from smtmc.model.values import State
from smtmc.options import Progress, ProveOptions
from smtmc.result.result import Outcome, Result
from smtmc.result.text import format_count
from smtmc.solvers.deadlock import find_enabling_choices
from smtmc.solvers.sat_sweeping import sweep_circuit
from smtmc.solvers.solver import make_solver
from smtmc.solvers.system_unrolling import find_initial_assignment
from smtmc.temporal.translation import translate_liveness

type SystemBuilder = Callable[[Circuit], TransitionSystem]


class Prover:
    """Proves all safety properties together, and then each liveness property."""

    def __init__(self, model: Model, options: ProveOptions, tuning: ProofTuning = TUNING) -> None:
        self._model = model = add_lemma_checks(model, options)
        self._options, self._tuning = options, tuning
        self._recorder = VerdictRecorder(model, options.keep_going, options.seed, options.allow_vacuous)
        self._has_initial_state = True
        if not self._recorder.is_finished:
            self._liveness_problem = translate_liveness(model)
            predicates = (
                *(check.term for check in model.get_checks(*SAFETY_KINDS)),
                *self._liveness_problem.predicates,
            )
            self._refiner = LayoutRefiner(
                model,
                EncodingOptions(predicates),
                tuning.horizon_steps,
                max_refinements=tuning.max_refinements,
                max_witness_length=tuning.max_witness_states,
                # Every unreachable value of the layout costs gates, and lemmas that exclude it.
                tuning=replace(ENCODER_TUNING, max_speculated_values=0),
            )
            self._recorder.include_warnings(self._refiner.evaluator)
            self._set_circuit(self._refiner.build_validated_circuit())

    @property
    def has_counters(self) -> bool:
        """Whether some integer has taken so many values that it may be unbounded."""
        can_grow = not self._recorder.is_finished and bool(self._circuit.next.transitions)
        return can_grow and any(field.role == "bit" for field in self._circuit.layout.fields)

    @property
    def gate_count(self) -> int:
        return len(self._circuit.graph)

    def _set_circuit(self, circuit: Circuit) -> None:
        self._circuit = circuit
        self._swept_circuit: Circuit | None = None
        self._enabling_choices: list[ValueIndices] = (
            find_enabling_choices(circuit) if self._recorder.get_undecided_checks("deadlock") else []
        )

    def _build_safety_system(self, circuit: Circuit) -> TransitionSystem:
        checks = self._recorder.get_undecided_checks(*SAFETY_KINDS)
        return build_safety_system(
            circuit, checks, self._enabling_choices, select_assumed_checks(checks, self._options)
        )

    def _build_liveness_product(self, circuit: Circuit) -> LivenessProduct:
        checks = select_assumed_checks(self._recorder.get_undecided_checks(*SAFETY_KINDS), self._options)
        circuit = add_stuttering(build_safety_system(circuit, (), (), ()).circuit)
        return LivenessProduct(
            build_safety_system(circuit, checks, (), checks),
            [circuit.predicates[term] for term in self._liveness_problem.predicates],
        )

    def _build_lasso_system(self, check: Check, circuit: Circuit) -> TransitionSystem:
        cases = self._liveness_problem.violations[check]
        return self._build_liveness_product(circuit).build_lasso_system(cases, check)

    def _build_counter_system(self, check: Check, circuit: Circuit) -> TransitionSystem:
        cases, max_rounds = self._liveness_problem.violations[check], self._tuning.max_accepting_rounds
        return self._build_liveness_product(circuit).build_counter_system(cases, check, max_rounds)

    def build_simulated_system(self) -> TransitionSystem:
        """Return the safety system, with the layout refined until random simulation finds no overflow."""
        while True:
            system = self._build_safety_system(self._circuit)
            start = self._check_init(system)
            trace = self._simulate_system(system, start) if isinstance(start, int) else start
            candidate = find_first_bad_state(system, trace) if isinstance(trace, list) else None
            if not candidate or candidate.bad_state.check:
                return system
            self._replay_candidate(system, candidate)
            if self._recorder.is_finished:
                return system

    def run_method(
        self, name: str, method: ProofMethod, progress: Progress, with_exact_search: bool = False
    ) -> Result:
        """Decide all checks by `method`, and report the result as that of the engine `name`."""
        recorder, proof_checker = self._recorder, ProofChecker(self._model, self._options, name)
        proved_checks: list[Check] = []
        checked_depth = 0

        def build_unknown_result(reason: str) -> Result:
            depth_note = f"; no violation within {format_count(checked_depth, 'step')}" * (checked_depth > 0)
            result = recorder.build_result(
                "unknown",
                reason + ("; safety is proved" if proof_checker.has_proof else depth_note),
                engine=name,
            )
            return replace(result, properties=tuple(map(update_outcome, result.properties)))

        def update_outcome(outcome: Outcome) -> Outcome:
            property_checks = [check for check in self._model.checks if check.name == outcome.name]
            is_proved = all(
                check in proved_checks and not check.is_goal and check.kind != "liveness"
                for check in property_checks
            )
            return Outcome(outcome.name, "holds") if is_proved else outcome

        def report_depth(step_count: int, query_count: int) -> None:
            nonlocal checked_depth
            # The state after the last safe step may still be a deadlock.
            if step_count - 1 > checked_depth and not proof_checker.has_proof:
                checked_depth = step_count - 1
                progress(build_unknown_result("no proof yet"))

        def decide_checks(
            build_system: SystemBuilder,
            build_exact_system: SystemBuilder,
            get_checks: Callable[[], Sequence[Check]],
        ) -> None:
            nonlocal with_exact_search
            min_work = 0.0
            while not recorder.is_finished and (get_checks() or not proof_checker.has_proof):
                search = ExactSearch(partial(build_exact_system, self._circuit), self._tuning, min_work)
                system, answer = self._solve_system(
                    build_system, method, report_depth, search if with_exact_search else None
                )
                with_exact_search &= not search.has_too_many_states
                if isinstance(answer, InductiveProof):
                    with log_phase("proof re-check"):
                        proof_checker.check_proof(system, answer, get_checks())
                    proved_checks.extend(get_checks())
                    return
                # After a refinement, the search gets at least as far again before `method` starts.
                min_work = search.granted_work * search.has_answered
                self._replay_candidate(
                    system, self._extract_candidate(system, answer), search.other_witnesses
                )
                progress(build_unknown_result("no proof yet"))

        try:
            decide_checks(
                self._build_safety_system,
                self._build_safety_system,
                lambda: recorder.get_undecided_checks(*SAFETY_KINDS),
            )
            for check in recorder.get_undecided_checks("liveness"):
                progress(build_unknown_result(f"no proof of {check.name} yet"))
                if not recorder.is_finished and self._liveness_problem.violations[check]:
                    decide_checks(
                        partial(self._build_lasso_system, check),
                        partial(self._build_counter_system, check),
                        partial(self._list_if_undecided, check),
                    )
            if not self._has_initial_state:
                recorder.record_empty_init()
            elif not recorder.is_finished and recorder.get_undecided_checks("liveness"):
                progress(build_unknown_result("no fair behaviour is found yet, so the proof may be vacuous"))
                with log_phase("vacuity check"):
                    self._check_vacuity(method)
        except LimitError as error:
            return replace(build_unknown_result(error.message), place=error.location)
        if recorder.is_finished:
            return build_unknown_result("")
        return proof_checker.attach_files(
            recorder.build_result("holds", format_proof_message(self._model), engine=name, k=proof_checker.k)
        )

    def _list_if_undecided(self, check: Check) -> list[Check]:
        return [check] * (check in self._recorder.get_undecided_checks(check.kind))

    def _check_init(self, system: TransitionSystem) -> Answer | int:
        """Return a proof or counterexample if Init gives one, and else the assignment of an Init step."""
        if trace := next(generate_shortest_traces(system, make_solver("auto"))):
            return trace
        if (initial_assignment := find_initial_assignment(system)) is None:
            self._has_initial_state = False
            return InductiveProof((0,))  # The empty cube contains every state.
        return initial_assignment

    @log_phase("random simulation")
    def _simulate_system(
        self, system: TransitionSystem, initial_assignment: int
    ) -> CircuitTrace | ReachableSamples:
        samples = ReachableSamples(system, initial_assignment, self._options.seed)
        return samples.simulate_steps(INVARIANT_TUNING.simulation_steps) or samples

    def _solve_system(
        self,
        build_system: SystemBuilder,
        method: ProofMethod,
        report: ProgressCallback,
        search: ExactSearch | None = None,
    ) -> tuple[TransitionSystem, Answer]:
        """Return a system of the unreduced circuit, and its answer. `method` may see a swept circuit."""
        system = build_system(self._circuit)
        if not isinstance(start := self._check_init(system), int):
            return system, start

        def run_method(report: ProgressCallback) -> Answer:
            if not isinstance(samples := self._simulate_system(system, start), ReachableSamples):
                return samples
            samples.commit_samples()
            if not self._swept_circuit and len(self._circuit.graph) in self._tuning.sweep_gates:
                with log_phase("SAT sweeping"):
                    self._swept_circuit = sweep_circuit(self._circuit)
                log_event(f"swept {len(self._circuit.graph)} gates to {len(self._swept_circuit.graph)}")
            with log_phase("proof search"):
                return method(
                    build_system(self._swept_circuit) if self._swept_circuit else system, samples, report
                )

        return (
            search.run_beside_method(system, run_method, report) if search else (system, run_method(report))
        )

    def _extract_candidate(self, system: TransitionSystem, trace: CircuitTrace) -> CandidateCounterexample:
        if not (candidate := find_first_bad_state(system, trace)):
            raise InternalError("the solver's counterexample reaches no bad state")
        return trim_counterexample(system, candidate) if candidate.bad_state.check else candidate

    def _replay_candidate(
        self,
        system: TransitionSystem,
        candidate: CandidateCounterexample,
        other_witnesses: Sequence[RefinementWitness] = (),
    ) -> None:
        """Replay `candidate` and record its verdict or, if spurious, refine for it and `other_witnesses`."""
        recorder, cube_encoding = self._recorder, system.cube_encoding
        trace, (_, check, undefined_condition), _ = candidate
        if (
            check
            and check.kind == "deadlock"
            and (
                choices := find_enabling_choices(
                    self._circuit, cube_encoding.decode_value_indices(trace[-1] & cube_encoding.state_mask)
                )
            )
        ):
            self._enabling_choices += choices
            return
        path, choice_witnesses = decode_counterexample(system, candidate)
        is_defined = cube_encoding.compute_justification(trace[-1])(undefined_condition) < 0
        if check and check.kind == "liveness":
            if is_defined:
                return confirm_lasso(
                    recorder,
                    check,
                    Lasso(path[:-1], find_loop_start(system, trace)).remove_redundant_states(),
                    choice_witnesses,
                )
            if self._record_atom_error(path, choice_witnesses):
                return
        elif recorder.confirm_counterexample(
            path, check, choice_witnesses, may_be_spurious=not (check and is_defined)
        ):
            return
        witness = RefinementWitness(
            path, min(len(path) - 1, self._tuning.horizon_steps // 2), choice_witnesses
        )
        if check:
            witness = witness._replace(cause=f"an undefined value in {check.name}")
        try:
            self._set_circuit(self._refiner.refine_layout([witness, *other_witnesses]))
        except RefinementLimitError as error:
            raise LimitError(f"{error.message}, or give an invariant to --inductive") from None

    def _record_atom_error(self, path: list[State], choice_witnesses: ChoiceWitnesses) -> bool:
        try:
            for term in self._liveness_problem.predicates:
                self._recorder.evaluator.evaluate_predicate(term, path[-2], path[-1])
        except EvaluationError as error:
            self._recorder.record_evaluation_error(
                [state for state, _ in groupby(path)], error, choice_witnesses
            )
            return True
        return False

    def _check_vacuity(self, method: ProofMethod) -> None:
        """Decide whether a fair behavior exists. Warnings about premises are subject to a work limit."""
        undecided_checks = self._recorder.get_undecided_checks("liveness")
        fair_cases = self._liveness_problem.fair_cases

        def is_unreachable(
            build_product_system: Callable[[LivenessProduct], TransitionSystem],
            report_depth: ProgressCallback,
        ) -> bool:
            _, answer = self._solve_system(
                lambda circuit: build_product_system(self._build_liveness_product(circuit)),
                method,
                report_depth,
            )
            return isinstance(answer, InductiveProof)

        # Without fairness, stuttering in an initial state is a fair behavior.
        has_fair_behavior = not self._model.fairness or (
            bool(fair_cases)
            and not is_unreachable(
                partial(LivenessProduct.build_lasso_system, cases=fair_cases, check=undecided_checks[0]),
                lambda *_: None,
            )
        )
        remaining_obligations, unreached_premises = self._tuning.max_vacuity_obligations, []

        def charge_obligations(count: int) -> None:
            nonlocal remaining_obligations
            remaining_obligations -= count
            if remaining_obligations < 0:
                raise LimitError("the vacuity check reached its work limit")

        for premise in [
            premise for premise in self._liveness_problem.premises if premise.check in undecided_checks
        ]:
            with suppress(LimitError):
                charge_obligations(self._tuning.premise_cost_obligations)
                build_system = partial(
                    LivenessProduct.build_reachability_system, formula=premise.formula, check=premise.check
                )
                if is_unreachable(build_system, lambda *_: charge_obligations(1)):
                    unreached_premises.append(premise)
        report_vacuity(self._recorder, has_fair_behavior, unreached_premises, None)
