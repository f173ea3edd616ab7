"""Quantified invariants for the configuration's own constants: to write a module, and to speed up IC3."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from smtmc.certificates.invariant_module import QuantifiedInvariant, format_quantified_module, is_named_check
from smtmc.certificates.proof_checker import CONSTRAINT_WARNING
from smtmc.engines.proof.all_sizes.instances import get_configured_instance
from smtmc.engines.proof.ic3_method import make_ic3_method
from smtmc.engines.proof.inductive import check_inductive_invariant
from smtmc.engines.proof.prover import Prover
from smtmc.engines.proof.quantified.inference import Candidate, generate_invariants, infer_instance_invariant
from smtmc.engines.proof.quantified.tuning import ENGINE_NAME, TUNING
from smtmc.evaluator.evaluator import Evaluator
from smtmc.frontends.tla import load_expressions
from smtmc.frontends.tla.parametric import ParametricSpec
from smtmc.model.errors import EvaluationError, LimitError, UnsupportedError
from smtmc.model.model import Model
from smtmc.model.phases import log_phase
from smtmc.model.request import Request
from smtmc.model.terms import And, Term
from smtmc.options import Progress, ProveOptions
from smtmc.result.result import Result


class _CheckedInvariant(NamedTuple):
    """`invariant` is inductive in `model`, whose predicates include its conjuncts."""

    invariant: QuantifiedInvariant
    model: Model


def _generate_candidates(request: Request, with_own_instance: bool) -> Iterator[Candidate]:
    """Yield the invariants of small instances, which are likely to be general, and then a specific one."""
    spec = ParametricSpec(request, fixes_overrides=False)
    with suppress(EvaluationError, LimitError, UnsupportedError):
        yield from generate_invariants(spec, TUNING.fixed_size_effort)
    if with_own_instance:
        with suppress(EvaluationError, LimitError, UnsupportedError):
            yield infer_instance_invariant(spec, get_configured_instance(spec), TUNING.fixed_size_effort)


def _can_evaluate(model: Model, terms: list[Term]) -> bool:
    """Return whether `terms` have values in an initial state, unlike a lemma that ranges over `Nat`."""
    evaluator = Evaluator(model, quiet=True)
    try:
        return all(
            evaluator.evaluate_predicate(And(tuple(terms)), state)
            for state in islice(evaluator.generate_initial_states(), 1)
        )
    except EvaluationError:
        return False


@log_phase("inference of a quantified invariant")
def _find_invariant(
    base_model: Model, options: ProveOptions, with_own_instance: bool
) -> _CheckedInvariant | None:
    assert options.request
    for invariant, _ in _generate_candidates(options.request, with_own_instance):
        _, terms = load_expressions(options.request, list(invariant.conjuncts.values()))
        conjuncts = dict(zip(invariant.conjuncts, terms, strict=True))
        properties = {
            check.name: check.term for check in base_model.get_checks("invariant") if is_named_check(check)
        }
        model = replace(base_model, predicates=base_model.predicates | conjuncts | properties)
        if options.emit_invariant and not _can_evaluate(model, terms):
            continue
        check_options = ProveOptions(inductive=(*conjuncts, *properties), solver=options.solver)
        if check_inductive_invariant(model, check_options, lambda _: None).verdict == "holds":
            return _CheckedInvariant(invariant, model)
    return None


def _attach_module(result: Result, options: ProveOptions, checked: _CheckedInvariant | None) -> Result:
    if not (checked and options.emit_invariant and result.verdict == "holds"):
        return result
    module = format_quantified_module(options.emit_invariant.stem, checked.model, checked.invariant)
    return replace(result, files=result.files | {".tla": module.encode()})


def replace_ground_module(result: Result, model: Model, options: ProveOptions) -> Result:
    """Return the proof `result` with a quantified invariant as its module, if one is found."""
    if not (checked := _find_invariant(model, options, with_own_instance=True)):
        return result
    # It is inductive without the constraints too.
    warnings = tuple(warning for warning in result.warnings if warning != CONSTRAINT_WARNING)
    return _attach_module(replace(result, warnings=warnings), options, checked)


def prove_with_lemmas(model: Model, options: ProveOptions, progress: Progress) -> Result:
    """Infer lemmas on small instances, and prove them together with the properties."""
    if not (checked := _find_invariant(model, options, with_own_instance=False)):
        return Result("unknown", "small instances give no invariant for these constants", "limit")
    names = checked.invariant.conjuncts.keys()
    prover_options = replace(options, lemmas=(*options.lemmas, *names), emit_invariant=None)

    def hide_lemmas(result: Result) -> Result:
        return replace(
            result, properties=tuple(outcome for outcome in result.properties if outcome.name not in names)
        )

    result = Prover(checked.model, prover_options).run_method(
        ENGINE_NAME, make_ic3_method(prover_options), lambda result: progress(hide_lemmas(result))
    )
    return _attach_module(hide_lemmas(result), options, checked)
