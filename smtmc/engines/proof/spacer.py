"""Proofs for models with unbounded integers, by Z3's Spacer: IC3 over linear arithmetic."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import z3

from smtmc.certificates.proof_checker import add_lemma_checks, format_certificate, format_proof_message
from smtmc.certificates.smtlib import SmtProblem
from smtmc.circuits.system.circuit import Circuit, RefinementWitness
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.encoder.circuit_encoder import EncodingOptions
from smtmc.encoder.layout_refiner import LayoutRefiner
from smtmc.engines.bmc.bad_state_queries import BadStateQueries
from smtmc.engines.bmc.safety_search import BoundedSafetySearch
from smtmc.engines.proof.tuning import TUNING
from smtmc.model.errors import InternalError, LimitError
from smtmc.model.model import SAFETY_KINDS, Check, Model
from smtmc.model.phases import log_phase
from smtmc.options import BmcOptions, Progress, ProveOptions
from smtmc.result.result import Result
from smtmc.solvers.smt import SmtSolver
from smtmc.solvers.theory import TheoryUnrolling
from smtmc.solvers.unrolling_factory import create_unrolling


class _HornRule(NamedTuple):
    """The Horn clause `invariant(before) /\\ body => invariant(after)`.

    Without `before` the premise is `body` alone, and without `after` the conclusion is false.
    """

    name: str
    before: list[Any] | None
    body: Any
    after: list[Any] | None
    variables: list[Any]

    def build_premise(self, invariant: Callable[..., Any]) -> Any:
        return self.body if self.before is None else z3.And(invariant(*self.before), self.body)

    def build_conclusion(self, invariant: Callable[..., Any]) -> Any:
        return z3.BoolVal(False) if self.after is None else invariant(*self.after)


def run_spacer(model: Model, options: ProveOptions, progress: Progress) -> Result:
    model = add_lemma_checks(model, options)
    recorder = VerdictRecorder(model, options.keep_going, options.seed, options.allow_vacuous)

    if recorder.is_finished:
        return recorder.build_result("unknown", "", engine="spacer")
    encoding_options = EncodingOptions(
        tuple(check.term for check in model.get_checks(*SAFETY_KINDS)), with_unbounded_integers=True
    )
    refiner = LayoutRefiner(
        model,
        encoding_options,
        TUNING.spacer_horizon_steps,
        max_refinements=TUNING.spacer_max_refinements,
    )
    recorder.include_warnings(refiner.evaluator)
    circuit = refiner.build_validated_circuit()
    try:
        while not recorder.is_finished:
            rules = _build_horn_rules(circuit, recorder.get_undecided_checks(*SAFETY_KINDS))
            with log_phase("spacer"):
                obligations = _solve_horn_rules(rules)
            if obligations:
                # Only the proof shows that no initial state overflows the layout.
                if not _has_initial_state(rules):
                    recorder.record_empty_init()
                return _build_proof_result(recorder, obligations, options)
            if witnesses := _find_counterexample(circuit, recorder, options):
                circuit = refiner.refine_layout(witnesses)
    except LimitError as error:
        return recorder.build_result("unknown", error.message, engine="spacer")
    return recorder.build_result("unknown", "", engine="spacer")


def _build_horn_rules(circuit: Circuit, checks: list[Check]) -> list[_HornRule]:
    """Return Horn rules for an invariant of the admitted reachable states that makes the next step safe."""
    rules: list[_HornRule] = []
    for is_initial in True, False:
        unrolling = create_unrolling(circuit, "z3")
        assert isinstance(unrolling, TheoryUnrolling)
        queries, formula = BadStateQueries(unrolling), unrolling.formula
        if is_initial:
            rules.append(
                _build_horn_rule(
                    "that Init is evaluated", unrolling, queries.encode_init_failure().literal, None, None
                )
            )
            unrolling.add_initial_state()
        else:
            unrolling.add_free_state()
            unrolling.add_step()
        bad_literal = formula.make_disjunction(
            [
                bad_state.literal
                for bad_state in [*queries.encode_last_state(checks), queries.encode_overflow()]
            ]
        )
        before, names = (
            (None, ("initiation", "safety of Init")) if is_initial else (0, ("consecution", "safety of Next"))
        )
        rules.append(_build_horn_rule(names[0], unrolling, queries.admitted, before, -1))
        rules.append(_build_horn_rule(names[1], unrolling, bad_literal, before, None))
    return rules


def _build_horn_rule(
    name: str, unrolling: TheoryUnrolling, literal: int, before: int | None, after: int | None
) -> _HornRule:
    formula, smt = unrolling.formula, unrolling.formula.solver
    assert isinstance(smt, SmtSolver)
    formula.flush_clauses()
    convert = smt.backend.converter.convert

    def convert_state(index: int | None) -> list[Any] | None:
        if index is None:
            return None
        value_literals = [
            value_literal for field in unrolling.states[index] for value_literal in field[len(field) == 2 :]
        ]
        return [
            convert(term)
            for term in (*map(smt.get_literal_term, value_literals), *unrolling.integer_terms[index])
        ]

    body = z3.And(*smt.backend.z3.assertions(), convert(smt.get_literal_term(literal)))
    return _HornRule(
        name,
        convert_state(before),
        body,
        convert_state(after),
        # The environment is global, so it may also have another engine's symbols, of other sorts.
        [
            convert(symbol)
            for symbol in smt.terms.get_all_symbols()
            if symbol.symbol_type().is_bool_type() or symbol.symbol_type().is_int_type()
        ],
    )


def _has_initial_state(rules: list[_HornRule]) -> bool:
    initiation = next(rule for rule in rules if rule.before is None and rule.after is not None)
    return bool(z3.Solver().check(initiation.body) != z3.unsat)


def _solve_horn_rules(rules: list[_HornRule]) -> list[tuple[str, Any]] | None:
    """Return the named, unsatisfiable verification conditions, or None if a bad state is reachable."""
    state = next(rule.after for rule in rules if rule.after is not None)
    invariant = z3.Function("invariant", *(term.sort() for term in state), z3.BoolSort())
    horn_solver = z3.SolverFor("HORN")
    for rule in rules:
        horn_solver.add(
            z3.ForAll(
                rule.variables, z3.Implies(rule.build_premise(invariant), rule.build_conclusion(invariant))
            )
        )
    if (answer := horn_solver.check()) == z3.unknown:
        raise LimitError(
            "Spacer gave up, as it may on nonlinear arithmetic; try --engine kind or --inductive"
        )
    if answer == z3.unsat:
        return None
    solution, obligations = horn_solver.model(), []

    def apply_invariant(*terms: Any) -> Any:
        return _remove_annotations(solution.eval(invariant(*terms)))

    for rule in rules:
        formula = z3.And(rule.build_premise(apply_invariant), z3.Not(rule.build_conclusion(apply_invariant)))
        checker = z3.Solver()
        checker.add(formula)
        if (answer := checker.check()) != z3.unsat:
            error_type = InternalError if answer == z3.sat else LimitError
            raise error_type(f"the proof by spacer does not pass its re-check of {rule.name}")
        obligations.append((rule.name, formula))
    return obligations


def _remove_annotations(formula: Any) -> Any:
    """Rebuild each quantifier of `formula` without Z3's attributes, such as `:weight`."""

    @cache
    def rebuild_term(term: Any) -> Any:
        if z3.is_quantifier(term):
            variables = [z3.FreshConst(term.var_sort(index)) for index in range(term.num_vars())]
            body = rebuild_term(z3.substitute_vars(term.body(), *reversed(variables)))
            return z3.Exists(variables, body) if term.is_exists() else z3.ForAll(variables, body)
        return term.decl()(*map(rebuild_term, term.children())) if term.children() else term

    return rebuild_term(formula)


def _find_counterexample(
    circuit: Circuit, recorder: VerdictRecorder, options: ProveOptions
) -> list[RefinementWitness]:
    """Record a shortest path to the bad state that Spacer has reached, or return it as a witness."""
    checks, bound = recorder.get_undecided_checks(*SAFETY_KINDS), TUNING.spacer_max_counterexample_steps
    safety_search = BoundedSafetySearch(
        circuit, recorder, options.convert_to(BmcOptions, bound=bound, solver="z3")
    )
    for _ in range(bound + 1):
        if (
            (witnesses := safety_search.check_next_depth())
            or recorder.is_finished
            or recorder.get_undecided_checks(*SAFETY_KINDS) != checks
        ):
            return witnesses
    raise LimitError(f"Spacer reaches a bad state, but BMC finds no counterexample within {bound} steps")


def _build_proof_result(
    recorder: VerdictRecorder, obligations: list[tuple[str, Any]], options: ProveOptions
) -> Result:
    if recorder.get_undecided_checks("liveness"):
        return recorder.build_result(
            "unknown", "safety is proved, but liveness needs a finite model", engine="spacer"
        )
    model = recorder.evaluator.model
    if options.emit_invariant:
        recorder.warnings.append("an invariant over unbounded integers cannot be written as TLA+")
    result = recorder.build_result("holds", format_proof_message(model), engine="spacer")
    if not options.certificate:
        return result
    problems = [_build_smt_problem(name, formula) for name, formula in obligations]
    return replace(result, files={".smt2": format_certificate(model, problems, "ALL")})


def _build_smt_problem(name: str, formula: Any) -> SmtProblem:
    # A solver that has run also prints its model converter, as `model-add` commands that only Z3 accepts.
    printer = z3.Solver()
    printer.add(formula)
    return SmtProblem([printer.sexpr().rstrip()], {name: ()})
