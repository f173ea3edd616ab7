"""Checks an invariant for all sizes. Only `check_invariant` here may answer `holds`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from smtmc.certificates.first_order import certify_proof
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.engines.proof.all_sizes.instances import Instance, format_instance, list_small_instances
from smtmc.engines.proof.all_sizes.question import (
    add_scope,
    describe_missing_assumption,
    list_plausible_assumptions,
)
from smtmc.engines.proof.all_sizes.tuning import TUNING
from smtmc.engines.proof.induction.findings import (
    Explanation,
    InductionFailure,
    InductionFindings,
    Invariant,
    build_induction_result,
    split_invariant,
)
from smtmc.engines.proof.induction.first_order import (
    convert_failure,
    create_checker,
    explain_undecided,
    refute_obligation,
)
from smtmc.evaluator.evaluator import Evaluator
from smtmc.first_order.checker import InductionChecker, InductionReport
from smtmc.first_order.tuning import TUNING as SOLVER_TUNING
from smtmc.frontends.tla.parametric import ParametricSpec
from smtmc.model.actions import INIT
from smtmc.model.conjuncts import Conjunct
from smtmc.model.errors import InternalError, SmtmcError, UnsupportedError
from smtmc.model.phases import log_phase
from smtmc.options import Progress, ProveOptions
from smtmc.processes.files import encode_text
from smtmc.result.result import Result
from smtmc.result.text import list_scope_entries

ENGINE = "first-order"
SCOPE_SUFFIX = "for all constants in the scope"


def check_invariant(
    spec: ParametricSpec,
    recorder: VerdictRecorder,
    invariant: Invariant,
    options: ProveOptions,
    progress: Progress,
    checker: InductionChecker | None = None,
    claim: str = "",
) -> Result:
    """Check `invariant`. `recorder` has the configuration's instance. `claim` words a proof."""
    with log_phase("first-order check"):
        checker = checker or create_checker(spec.model, invariant, spec.parameters)
        report = checker.check_invariant(invariant.conjuncts, SOLVER_TUNING.candidate_work_factors)
    system = checker.system

    def build_result(findings: InductionFindings, instance: Instance | None = None) -> Result:
        result = build_induction_result(recorder, spec.model, invariant, findings, options, claim)
        return add_scope(
            replace(result, engine=ENGINE), spec, system.uses_finiteness, trace_instance=instance
        )

    if not report.is_proved:
        recorder.warnings += [
            f"{name} was not used: {error}" for name, error in system.omitted_assumptions.items()
        ]
        result = _explain_failures(spec, checker, invariant, report, build_result, progress, options)
        if result.trace or not report.may_be_provable:
            return result
        with log_phase("first-order check, with more work"):
            report = checker.check_invariant(invariant.conjuncts)
        if not report.is_proved:
            failures = [convert_failure(failure.obligation) for failure in report.failures]
            return build_result(InductionFindings(failures, explain_undecided(invariant, failures)))
    disabled_actions = checker.list_disabled_actions(invariant.conjuncts)
    has_initial_state = _has_initial_state(recorder.evaluator)
    if has_initial_state and INIT in disabled_actions:
        raise InternalError("the first-order encoding has no initial state, but the evaluator finds one")
    recorder.warnings += [
        f"{action} is never enabled, for any constants" for action in disabled_actions if action != INIT
    ]
    if options.inductive and (names := system.list_undeclared_names()):
        recorder.warnings.append(
            f"{invariant.name} gives no type to {', '.join(names)}, so it is inductive only together with "
            "the types that were inferred and proved"
        )
    is_vacuous = has_initial_state is False or INIT in disabled_actions
    result = build_result(InductionFindings(has_initial_state=not is_vacuous))
    if result.verdict != "holds":
        return result
    scope = result.scope
    assert scope
    result = replace(result, message=claim or f"{result.message}, {SCOPE_SUFFIX}")
    scope_lines = [f"{label}: {text}" for label, text in list_scope_entries(scope)]
    with log_phase("check by a fresh solver"):
        certificate = certify_proof(
            checker, report, "\n".join([f"{spec.model.name}: {result.message}", *scope_lines])
        )
    return replace(result, files={".smt2": encode_text(certificate)} if options.certificate else {})


def _has_initial_state(evaluator: Evaluator) -> bool | None:
    """Return whether the configuration's instance has an initial state, or None if that is not known."""
    with suppress(SmtmcError), evaluator.limit_enumeration(TUNING.max_initial_enumeration):
        return next(evaluator.generate_initial_states(), None) is not None
    return None


def _explain_failures(
    spec: ParametricSpec,
    checker: InductionChecker,
    invariant: Invariant,
    report: InductionReport,
    build_result: Callable[[InductionFindings, Instance | None], Result],
    progress: Progress,
    options: ProveOptions,
) -> Result:
    """Refute the failed obligations on small instances, and name an assumption under which they hold."""
    failures = [convert_failure(failure.obligation) for failure in report.failures]
    explanation, trace_instance = explain_undecided(invariant, failures), None
    progress(build_result(InductionFindings(failures, explanation), None))
    assumption = _find_missing_assumption(spec, checker, invariant, report)
    advice = f"\n{describe_missing_assumption(assumption)}; with it, the proof succeeds" if assumption else ""

    def build_current_result() -> Result:
        ordered_failures = sorted(
            failures, key=lambda failure: refuted_keys.get(_get_key(failure), len(failures))
        )
        findings = InductionFindings(
            ordered_failures, explanation._replace(message=explanation.message + advice)
        )
        return build_result(findings, trace_instance)

    refuted_keys: dict[tuple[str, str, bool], int] = {}
    instances = list_small_instances(spec)[: TUNING.max_counterexample_instances] if options.inductive else []
    for instance in instances:
        progress(build_current_result())
        if not (open_keys := set(map(_get_key, failures)) - refuted_keys.keys()):
            break
        with log_phase("search for a counterexample to induction"), suppress(UnsupportedError):
            for key, refutation in _refute_at_instance(spec, instance, options, open_keys):
                if not refuted_keys:
                    suffix = f"\nwith {format_instance(spec, instance)}" * bool(instance)
                    explanation, trace_instance = (
                        refutation._replace(message=refutation.message + suffix),
                        instance,
                    )
                refuted_keys[key] = len(refuted_keys)
        failures = [failure._replace(is_refuted=_get_key(failure) in refuted_keys) for failure in failures]
    return build_current_result()


def _get_key(failure: InductionFailure) -> tuple[str, str, bool]:
    """Return what identifies the obligation of `failure` in all instances."""
    return failure.conjunct.name if failure.conjunct else "", failure.action, failure.is_implication


def _refute_at_instance(
    spec: ParametricSpec, instance: Instance, options: ProveOptions, keys: set[tuple[str, str, bool]]
) -> Iterator[tuple[tuple[str, str, bool], Explanation]]:
    model, _ = spec.instantiate(instance, is_bounded=False)
    invariant, evaluator = split_invariant(model, options.inductive), Evaluator(model, quiet=True)
    checker = create_checker(model, invariant)
    hypotheses = checker.encode_hypotheses(invariant.conjuncts)
    conjuncts = [conjunct for conjunct in invariant.conjuncts if any(conjunct.name == key[0] for key in keys)]
    for obligation in checker.list_obligations(conjuncts):
        if (
            (key := _get_key(convert_failure(obligation))) in keys
            and checker.prove_obligation(obligation, hypotheses, ()).status != "unsat"
            and (explanation := refute_obligation(evaluator, checker, invariant, obligation))
        ):
            keys.remove(key)
            yield key, explanation


def _find_missing_assumption(
    spec: ParametricSpec, checker: InductionChecker, invariant: Invariant, report: InductionReport
) -> Conjunct | None:
    hypotheses = checker.encode_hypotheses(invariant.conjuncts)
    failed_keys = {_get_key(convert_failure(failure.obligation)) for failure in report.failures}
    obligations = [
        obligation
        for obligation in checker.list_obligations(invariant.conjuncts)
        if _get_key(convert_failure(obligation)) in failed_keys
    ]
    for assumption in list_plausible_assumptions(spec):
        if all(checker.is_proved_under(assumption, obligation, hypotheses) for obligation in obligations):
            return assumption
    return None
