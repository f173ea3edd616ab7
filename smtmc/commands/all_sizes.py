"""`prove --all-sizes`: a first-order proof, beside a search for a violation at other constants."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from smtmc.certificates.invariant_module import INVARIANT_NAME, format_quantified_module, is_named_check
from smtmc.commands.instance_search import search_instances
from smtmc.commands.tuning import TUNING
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.engines.proof.all_sizes.instances import Instance
from smtmc.engines.proof.all_sizes.proof import ENGINE, SCOPE_SUFFIX, check_invariant
from smtmc.engines.proof.all_sizes.question import add_scope
from smtmc.engines.proof.induction.findings import (
    IMPLIED_KINDS,
    Invariant,
    check_assumptions,
    list_check_names,
    split_invariant,
)
from smtmc.first_order.checker import InductionChecker
from smtmc.frontends.tla.parametric import ParametricSpec
from smtmc.model.errors import LimitError, UnsupportedError, UsageError
from smtmc.model.model import Model
from smtmc.options import Progress, ProveOptions
from smtmc.processes.files import encode_text
from smtmc.processes.portfolio import is_decisive
from smtmc.processes.runner import ProcessGroup
from smtmc.result.result import Outcome, Result
from smtmc.result.text import format_count
lazy from smtmc.engines.proof.quantified import all_sizes as quantified


def prove_all_sizes(model: Model, options: ProveOptions, progress: Progress) -> Result:
    request = options.request
    if not request or request.spec.suffix != ".tla":
        raise UsageError("--all-sizes needs a TLA+ spec, whose configuration names the constants")
    if (
        options.lemmas
        or options.keep_going
        or options.engine != "auto"
        or options.solver not in ("auto", "z3")
    ):
        raise UsageError("--all-sizes takes no --engine, --lemma or --continue, and no --solver but z3")
    if options.inductive and options.emit_invariant:
        raise UsageError("--inductive takes no --emit-invariant")
    if not (options.inductive or model.get_checks(*IMPLIED_KINDS)):
        raise UsageError("--all-sizes needs an invariant or an action property; name one with --invariant")
    recorder = check_assumptions(model, options)
    if recorder.is_finished:
        return recorder.build_result("unknown", "", engine=ENGINE)
    spec = ParametricSpec(request)
    progress(_build_unknown_result(spec, "no proof for all sizes yet"))
    if not options.inductive:
        return _run_tasks(spec, recorder, options, progress)
    invariant = split_invariant(spec.model, options.inductive)
    try:
        return check_invariant(spec, recorder, invariant, options, progress)
    except (LimitError, UnsupportedError) as error:
        message = f"cannot tell whether {invariant.name} is inductive for all sizes: {error.message}"
        return replace(_build_unknown_result(spec, message), place=error.location)


def _build_unknown_result(
    spec: ParametricSpec, message: str, proved_instances: Sequence[Instance] = ()
) -> Result:
    outcomes = tuple(Outcome(name, "unknown") for name in list_check_names(spec.model, *IMPLIED_KINDS))
    result = Result("unknown", message, "limit", properties=outcomes, engine=ENGINE)
    return add_scope(result, spec, proved_instances=proved_instances)


def _run_tasks(
    spec: ParametricSpec, recorder: VerdictRecorder, options: ProveOptions, progress: Progress
) -> Result:
    """Return the first decisive result of the proof and the search, or else what both have found."""
    results = {"proof": _build_unknown_result(spec, "no inductive invariant was found yet")}
    with ProcessGroup[str]() as processes:
        processes.start_task("proof", partial(run_proof, spec, recorder, options))
        processes.start_task("search", partial(_run_search, spec, options), TUNING.instance_search_niceness)
        while processes:
            for name, result, is_final in processes.wait_for_reports():
                # A proof that leaves a requested liveness property open has an induction table.
                if is_final and (is_decisive(result) or result.induction):
                    return result
                results[name] = result
                progress(_merge_results(list(results.values())))
    return _merge_results(list(results.values()))


def _merge_results(results: list[Result]) -> Result:
    if failure := next((result for result in results if result.kind == "internal"), None):
        return failure
    first = next((result for result in results if result.scope), results[0])
    instances = {
        tuple(instance.items()): instance
        for result in results
        if result.scope
        for instance in result.scope.proved_instances
    }
    return replace(
        first,
        verdict="unknown",
        kind="limit",
        message="; ".join(result.message for result in results),
        place=results[0].place,
        scope=first.scope and replace(first.scope, proved_instances=tuple(instances.values())),
    )


def _run_search(spec: ParametricSpec, options: ProveOptions, progress: Progress) -> Result:
    def build_summary(searched_count: int, proved_instances: Sequence[Instance]) -> Result:
        message = f"no violation was found in {format_count(searched_count, 'instance')}"
        return _build_unknown_result(spec, message, proved_instances)

    return search_instances(spec, options, build_summary, progress)


def run_proof(
    spec: ParametricSpec, recorder: VerdictRecorder, options: ProveOptions, progress: Progress
) -> Result:
    try:
        return _prove_by_inference(spec, recorder, options)
    except (LimitError, UnsupportedError) as error:
        result = _build_unknown_result(spec, f"no proof for all sizes: {error.message}")
        return replace(result, place=error.location)


def _prove_by_inference(spec: ParametricSpec, recorder: VerdictRecorder, options: ProveOptions) -> Result:
    """Return the result of a proof, or raise `LimitError` with the reason why there is none."""
    checker = InductionChecker(spec.model, spec.parameters)
    conjuncts, found, files = checker.properties, None, {}
    if not checker.check_invariant(conjuncts, (), stops_at_failure=True).is_proved:
        found, conjuncts = quantified.infer_invariant(spec, checker)
    elif options.emit_invariant:
        # The proof needs no lemma, but the module needs the types.
        with suppress(LimitError):
            found, conjuncts = quantified.infer_invariant(spec, checker)
    if found and options.emit_invariant:
        files[".tla"] = encode_text(format_quantified_module(options.emit_invariant.stem, spec.model, found))
        recorder.warnings += [
            f"{INVARIANT_NAME} may be inductive only together with the state predicate in {check.name}"
            for check in spec.model.get_checks("invariant")
            if not is_named_check(check)
        ]
    names = list_check_names(spec.model, *IMPLIED_KINDS)
    claim = f"{', '.join(names)} {'holds' if len(names) == 1 else 'hold'} {SCOPE_SUFFIX}"
    invariant = Invariant("the invariant", conjuncts)
    result = check_invariant(spec, recorder, invariant, options, lambda result: None, checker, claim)
    return replace(result, files=result.files | files) if result.verdict == "holds" else result
