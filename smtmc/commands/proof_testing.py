"""Checks the function proofs that are not translated, by calling them under CPython."""

import random
import tempfile
from collections.abc import Callable
from dataclasses import replace

lazy import hypothesis

from smtmc.commands.tuning import TUNING
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.frontends.python.argument_sampling import build_strategy, count_elements, enumerate_domain
from smtmc.frontends.python.foreign_terms import describe_refusal
from smtmc.frontends.python.monitoring import record_nondeterministic_calls
from smtmc.frontends.python.proof_model import UntranslatedProof, split_proofs
from smtmc.model.errors import UnsupportedError
from smtmc.model.model import ChoiceWitnesses, Model
from smtmc.model.values import Value
from smtmc.options import BmcOptions, ExportOptions, Options, Progress, ReplayOptions, SimulateOptions
from smtmc.result.result import Outcome, Result, Verdict
from smtmc.result.text import format_count

_SEVERITIES: tuple[Verdict, ...] = ("holds", "bounded", "unknown", "error", "violated")


def run_with_tested_proofs(
    run_engine: Callable[[Model, Progress], Result], model: Model, options: Options, progress: Progress
) -> Result:
    """Test the untranslated proofs of `model`, if it has any, and pass the rest to `run_engine`."""
    translated_model, proofs = split_proofs(model)
    if not proofs or isinstance(options, ReplayOptions):
        return run_engine(model, progress)
    if isinstance(options, ExportOptions):
        refusal = proofs[0].refusal
        raise UnsupportedError(describe_refusal(proofs[0].check.name, refusal), refusal.location)
    tested = _test_proofs(model, proofs, options, progress)
    is_finished = tested.verdict == "violated" and not options.keep_going
    if not translated_model.checks or is_finished:
        return tested
    names = {proof.check.name for proof in proofs}

    def merge_results(result: Result) -> Result:
        outcomes = {outcome.name: outcome for outcome in result.properties}
        is_weaker = _SEVERITIES.index(tested.verdict) > _SEVERITIES.index(result.verdict)
        return replace(
            tested if is_weaker else result,
            properties=tuple(
                outcome
                if outcome.name in names
                else outcomes.get(outcome.name, Outcome(outcome.name, "unknown"))
                for outcome in tested.properties
            ),
            warnings=tuple(dict.fromkeys([*tested.warnings, *result.warnings])),
            # A certificate would cover only some of the proofs.
            files={},
        )

    progress(merge_results(Result("unknown", "the translated proofs are not decided yet", "limit")))
    return merge_results(run_engine(translated_model, lambda report: progress(merge_results(report))))


def _test_proofs(
    model: Model, proofs: list[UntranslatedProof], options: Options, progress: Progress
) -> Result:
    """Return the result of `proofs`. Its verdicts on the other checks of `model` have no meaning."""
    recorder, messages, engine = VerdictRecorder(model, options.keep_going), [], "exhaustive"
    for proof in proofs:
        if recorder.is_finished:
            break
        name, call_count = proof.check.name, count_elements(proof.choice.domain)
        is_exhaustive = call_count <= TUNING.max_exhaustive_proof_calls
        route = "on every argument" if is_exhaustive else "with Hypothesis"
        recorder.warnings.append(f"{describe_refusal(name, proof.refusal)}; it is tested {route}")
        progress(recorder.build_result("unknown", f"{name} is not decided yet"))
        if is_exhaustive:
            arguments, limitation = _search_exhaustively(proof, model)
        else:
            arguments, limitation = (
                _search_randomly(proof, model, options.seed),
                "is only tested on random arguments",
            )
        if arguments is not None or not is_exhaustive:
            engine = "exhaustive" if is_exhaustive else "hypothesis"
        if arguments is not None:
            witnesses: ChoiceWitnesses = {proof.choice: [arguments]}
            if recorder.confirm_counterexample(
                [(name, arguments)], proof.check, witnesses, may_be_spurious=True
            ):
                continue
            limitation = "failed once, and then passed on the same arguments"
        if limitation:
            recorder.limit_verdict([proof.check], "unknown", f"{name} {limitation}")
        else:
            messages.append(f"{name} passes all {format_count(call_count, 'call')}")
    verdict: Verdict = "bounded" if type(options) in (BmcOptions, SimulateOptions) else "holds"
    message = "; ".join(messages) or "no call fails"
    return recorder.build_result(verdict, message, engine=engine, constants=model.constants)


def _search_exhaustively(proof: UntranslatedProof, model: Model) -> tuple[Value | None, str]:
    """Return the first arguments on which `proof` fails, or None, and any reason why a pass is no proof."""
    with record_nondeterministic_calls() as impure_calls:
        arguments = next(filter(proof.find_failure, enumerate_domain(proof.choice.domain, model.order)), None)
    return arguments, f"calls {impure_calls[0]}, so another run may differ" if impure_calls else ""


def _search_randomly(proof: UntranslatedProof, model: Model, seed: int) -> Value | None:
    """Return shrunk arguments on which `proof` fails, or None."""
    # Hypothesis would create its cache directory in the working directory.
    with tempfile.TemporaryDirectory() as cache_directory:
        hypothesis.configuration.set_hypothesis_home_dir(cache_directory)
        settings = hypothesis.settings(
            max_examples=TUNING.random_proof_calls,
            database=None,
            deadline=None,
            phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        )
        try:
            return hypothesis.find(
                build_strategy(proof.choice.domain, model.order),
                lambda arguments: proof.find_failure(arguments) is not None,
                settings=settings,
                random=random.Random(seed),
            )
        except hypothesis.errors.NoSuchExample:
            return None
