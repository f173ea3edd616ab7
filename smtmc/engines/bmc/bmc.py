"""Bounded model checking. The circuit is unrolled a step at a time, so any violation is a shortest one."""

from dataclasses import replace

from smtmc.circuits.symbolic.unbounded_integers import UnboundedInteger, UnboundedIntegerError
from smtmc.circuits.system.circuit import Circuit, RefinementWitness
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.encoder.circuit_encoder import EncodingOptions
from smtmc.encoder.layout_refiner import LayoutRefiner
from smtmc.engines.bmc.lasso_search import BoundedLassoSearch
from smtmc.engines.bmc.safety_search import BoundedSafetySearch
from smtmc.engines.bmc.tuning import TUNING, BmcTuning
from smtmc.model.errors import LimitError
from smtmc.model.model import SAFETY_KINDS, Model
from smtmc.model.phases import log_phase
from smtmc.options import BmcOptions, Progress
from smtmc.result.result import Result, Verdict
from smtmc.result.text import format_count
from smtmc.temporal.integer_choices import FairnessRewriter
from smtmc.temporal.translation import LivenessProblem, translate_liveness


def run_bmc(model: Model, options: BmcOptions, progress: Progress, tuning: BmcTuning = TUNING) -> Result:
    recorder = VerdictRecorder(model, options.keep_going, options.seed, options.allow_vacuous)
    fairness_rewriter = FairnessRewriter(model.fairness if model.get_checks("liveness") else ())
    fair_step_witnesses = [UnboundedInteger() for _ in range(fairness_rewriter.witness_count)]
    liveness_problem = (
        LivenessProblem()
        if recorder.is_finished
        else translate_liveness(
            replace(model, fairness=fairness_rewriter.rewrite_conditions(fair_step_witnesses))
        )
    )
    checked_depth, is_enumerable = -1, False
    predicates = (*(check.term for check in model.get_checks(*SAFETY_KINDS)), *liveness_problem.predicates)

    def build_result(reason: str = "") -> Result:
        verdict: Verdict = "bounded" if checked_depth == options.bound else "unknown"
        bound = checked_depth if checked_depth >= 0 else None
        message = (
            "no bound reached" if bound is None else f"no violation within {format_count(bound, 'step')}"
        )
        if verdict == "bounded" and liveness_problem.violations:
            message += "; for liveness this is not a proof, as a longer lasso may exist"
        if verdict == "unknown" and is_enumerable:
            message += "; the states within the bound are few enough for `smtmc bfs`"
        return recorder.build_result(verdict, reason + message, engine="bmc", bound=bound)

    def create_refiner(has_unbounded_integers: bool) -> LayoutRefiner:
        encoding_options = EncodingOptions(
            predicates,
            with_unbounded_integers=has_unbounded_integers,
            with_state_equality=has_unbounded_integers and bool(liveness_problem.violations),
        )
        refiner = LayoutRefiner(
            model, encoding_options, options.bound, max_refinements=tuning.max_refinements
        )
        recorder.include_warnings(refiner.evaluator)
        return refiner

    refiner: LayoutRefiner

    def build_circuit(witnesses: list[RefinementWitness]) -> Circuit:
        """Return a circuit that covers `witnesses`, with unbounded integers if a choice needs them."""
        nonlocal refiner, checked_depth
        try:
            return refiner.refine_layout(witnesses) if witnesses else refiner.build_validated_circuit()
        except UnboundedIntegerError:
            refiner, checked_depth = create_refiner(has_unbounded_integers=True), -1
        return refiner.build_validated_circuit()

    def search_circuit(circuit: Circuit) -> list[RefinementWitness]:
        """Search up to the bound, unless the layout must be refined first with the returned witnesses."""
        nonlocal checked_depth, is_enumerable
        is_enumerable = circuit.is_exhaustively_sampled
        safety_search = BoundedSafetySearch(circuit, recorder, options, tuning, checked_depth)
        lasso_search = (
            BoundedLassoSearch(circuit, liveness_problem, recorder, options, tuning, fair_step_witnesses)
            if liveness_problem.violations
            else None
        )
        for depth in range(options.bound + 1):
            with log_phase(f"bmc depth {depth}"):
                witnesses = safety_search.check_next_depth()
                if lasso_search and not (witnesses or recorder.is_finished):
                    witnesses = lasso_search.search_next_depth(is_checked=depth <= checked_depth)
            if witnesses or recorder.is_finished:
                return witnesses
            if depth > checked_depth and (checked_depth := depth) < options.bound:
                progress(build_result())
        return []

    if recorder.is_finished:
        return build_result()
    progress(build_result())
    try:
        refiner = create_refiner(has_unbounded_integers=bool(fair_step_witnesses))
        witnesses: list[RefinementWitness] = []
        while witnesses := search_circuit(build_circuit(witnesses)):
            pass
    except LimitError as error:
        return build_result(f"{error}; ")
    return build_result()
