"""Turns the outcome of an induction check into a Result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.model.actions import INIT
from smtmc.model.conjuncts import Conjunct, split_conjuncts
from smtmc.model.errors import SourceLocation
from smtmc.model.model import CheckKind, Model
from smtmc.model.terms import Action, walk_terms
from smtmc.options import ProveOptions
from smtmc.result.result import Outcome, Result, Trace, Verdict

IMPLIED_KINDS: tuple[CheckKind, ...] = ("initial", "invariant", "step")
_UNCHECKED_KINDS: tuple[CheckKind, ...] = ("liveness", "reach", "reach-step", "postcondition")


class Invariant(NamedTuple):
    name: str
    conjuncts: list[Conjunct]


class InductionFailure(NamedTuple):
    """An obligation that is not proved. Without `conjunct`, it requires that evaluation succeeds."""

    conjunct: Conjunct | None
    # Empty if the obligation has no step, or has a step of any action.
    action: str
    # Whether `conjunct` belongs to a property instead of the invariant.
    is_implication: bool
    is_refuted: bool = True


class Explanation(NamedTuple):
    """Why the first failure is one. The evaluator has confirmed `trace`, if there is one."""

    message: str
    trace: Trace | None = None
    location: SourceLocation | None = None


class InductionFindings(NamedTuple):
    failures: Sequence[InductionFailure] = ()
    explanation: Explanation = Explanation("")
    has_initial_state: bool = True


def check_assumptions(model: Model, options: ProveOptions) -> VerdictRecorder:
    """Return a recorder that is finished if an assumption of `model` is false."""
    assumptions = replace(model, checks=tuple(model.get_checks("assumption")))
    return VerdictRecorder(assumptions, seed=options.seed, allow_vacuous=options.allow_vacuous)


def split_invariant(model: Model, names: Sequence[str]) -> Invariant:
    conjuncts = [conjunct for name in names for conjunct in split_conjuncts(name, model.predicates[name])]
    return Invariant(" /\\ ".join(names), conjuncts)


def list_check_names(model: Model, *kinds: CheckKind) -> list[str]:
    return list(dict.fromkeys(check.name for check in model.get_checks(*kinds)))


def list_unchecked_names(model: Model) -> list[str]:
    return list_check_names(model, "deadlock", *_UNCHECKED_KINDS)


def build_induction_result(
    recorder: VerdictRecorder,
    model: Model,
    invariant: Invariant,
    findings: InductionFindings,
    options: ProveOptions,
    claim: str = "",
) -> Result:
    """`claim` is the message of a proof. By default it says that `invariant` is inductive."""
    failures, explanation, has_initial_state = findings
    table = _build_induction_table(model, invariant, failures)
    implied_names = list_check_names(model, *IMPLIED_KINDS)
    requested_names = (*options.request.properties, *options.request.reach) if options.request else ()
    claimed_names = dict.fromkeys(
        [*[invariant.name] * bool(options.inductive), *implied_names, *requested_names]
    )
    undecidable_names = [name for name in list_check_names(model, *_UNCHECKED_KINDS) if name in claimed_names]
    failed_names = [failure.conjunct.name if failure.conjunct else None for failure in failures]

    def get_outcomes(is_inductive: bool) -> tuple[Outcome, ...]:
        unproved_names = {*undecidable_names, *failed_names}
        return tuple(
            Outcome(name, "holds" if is_inductive and name not in unproved_names else "unknown")
            for name in claimed_names
        )

    if failures:
        message, trace, location = explanation
        outcomes = get_outcomes(all(failure.is_implication for failure in failures))
        kind = "not-inductive" if trace else "limit"
        return Result(
            "unknown", message, kind, failed_names[0], location, trace, bool(trace), outcomes, induction=table
        )
    if not has_initial_state:
        recorder.record_empty_init()
    proved_names = ", ".join(name for name in implied_names if name not in undecidable_names)
    message = claim or f"{invariant.name} is inductive" + f", and implies {proved_names}" * bool(proved_names)
    result = recorder.build_result("holds", message, k=1, induction=table)
    result = replace(result, properties=get_outcomes(result.verdict == "holds"))
    if result.verdict != "holds" or not undecidable_names:
        return result
    message += (
        f", but {'--inductive' if options.inductive else '--all-sizes'} cannot decide "
        f"{', '.join(undecidable_names)}: it does not check liveness, "
        "reachability or postconditions; select safety properties with --invariant or --property"
    )
    return replace(result, verdict="unknown", kind="limit", message=message)


def _build_induction_table(
    model: Model, invariant: Invariant, failures: Sequence[InductionFailure]
) -> dict[str, dict[str, Verdict]]:
    """Return whether each action preserves each conjunct. Where evaluation may fail, all are `unknown`."""
    actions = [INIT, *(term.name for term in walk_terms(model.next) if isinstance(term, Action))]
    table: dict[str, dict[str, Verdict]] = {
        conjunct.name: dict.fromkeys(actions, "holds") for conjunct in invariant.conjuncts
    }
    for conjunct, failed_action, is_implication, is_refuted in failures:
        for action in () if is_implication else [failed_action] if failed_action else actions:
            for name in [conjunct.name] if conjunct else table:
                if table[name][action] != "violated":
                    table[name][action] = "violated" if conjunct and is_refuted else "unknown"
    return table
