"""Checks that conjuncts are inductive, with one query for each conjunct and branch of an action."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Literal, NamedTuple

from smtmc.first_order import logic
from smtmc.first_order.encoding.actions import Branch
from smtmc.first_order.logic import FALSE, TRUE, Formula
from smtmc.first_order.solver import Answer, Attempt, QuerySolver, Status
from smtmc.first_order.system import FirstOrderSystem
from smtmc.first_order.tuning import TUNING
from smtmc.model.actions import INIT
from smtmc.model.conjuncts import Conjunct, split_conjuncts
from smtmc.model.errors import UnsupportedError
from smtmc.model.model import CheckKind, Model
from smtmc.model.parameters import Parameters
from smtmc.model.terms import Action, Term, walk_terms

type ObligationKind = Literal[
    "preservation",  # The conjunct holds after the branch.
    "definedness",  # The branch, on which evaluation fails, is never taken.
    "implication",  # The conjunct of a property holds in the state or on the step.
]


class Obligation(NamedTuple):
    """It holds if `goal` contradicts the assumptions and, unless `is_initial`, the invariant."""

    kind: ObligationKind
    conjunct: Conjunct | None
    branch: Branch | None
    goal: Formula
    is_initial: bool = False

    @property
    def action(self) -> str:
        return INIT if self.is_initial else self.branch.action if self.branch else ""


class Failure(NamedTuple):
    obligation: Obligation
    status: Status

    @property
    def conjunct(self) -> Conjunct | None:
        return self.obligation.conjunct

    @property
    def action(self) -> str:
        return self.obligation.action


class InductionReport(NamedTuple):
    failures: list[Failure]
    # Each proved obligation, with the hypotheses that suffice for it.
    proofs: list[tuple[Obligation, tuple[Formula, ...]]]

    @property
    def is_proved(self) -> bool:
        return not self.failures

    @property
    def may_be_provable(self) -> bool:
        """Whether there are failures, all of which more work may remove."""
        return {failure.status for failure in self.failures} == {"unknown"}


class InductionChecker:
    def __init__(
        self, model: Model, parameters: Parameters | None = None, type_conjuncts: Sequence[Term] = ()
    ) -> None:
        self.system = FirstOrderSystem(model, parameters or Parameters(), type_conjuncts)
        self.solver = QuerySolver(self.system.encoder.signature)
        self.variable_types = self.system.variable_types
        self.properties = self._split_checks("invariant")
        self.list_preservation_obligations = cache(lambda conjunct: list(self._encode_preservation(conjunct)))
        self._cores: dict[Formula, list[tuple[Formula, ...]]] = {}
        # For each goal, the hypotheses and the work factors under which it was not proved.
        self._failures: dict[Formula, list[tuple[frozenset[Formula], Sequence[int], Status]]] = {}

    def _split_checks(self, kind: CheckKind) -> list[Conjunct]:
        checks = self.system.model.get_checks(kind)
        return [conjunct for check in checks for conjunct in split_conjuncts(check.name, check.term)]

    def encode_hypotheses(self, conjuncts: Iterable[Conjunct]) -> list[Formula]:
        system = self.system
        formulas = (system.encode_formula(conjunct.term, system.state) for conjunct in conjuncts)
        return list(dict.fromkeys(itertools.chain(*formulas)))

    def _encode_preservation(self, conjunct: Conjunct) -> Iterator[Obligation]:
        system, before = self.system, self.encode_hypotheses([conjunct])
        for action in (system.init, system.next):
            is_initial = action is system.init
            for branch in action.branches:
                after = system.encode_formula(conjunct.term, system.get_successor(branch))
                changed = [formula for formula in after if is_initial or formula not in before]
                yield from _make_obligations("preservation", conjunct, branch, changed, is_initial)

    def list_obligations(self, conjuncts: Sequence[Conjunct]) -> Iterator[Obligation]:
        """Yield all that must be proved for `conjuncts` to be inductive and to imply the properties."""
        system = self.system
        for action in (system.init, system.next):
            for branch in action.failures:
                yield Obligation("definedness", None, branch, branch.guard, action is system.init)
        for conjunct in conjuncts:
            yield from self.list_preservation_obligations(conjunct)
        for conjunct in self.properties:
            yield from _make_obligations("implication", conjunct, None, self.encode_hypotheses([conjunct]))
        for conjunct in self._split_checks("initial"):
            for branch in system.init.branches:
                formulas = system.encode_formula(conjunct.term, system.get_successor(branch))
                yield from _make_obligations("implication", conjunct, branch, formulas, is_initial=True)
        for conjunct in self._split_checks("step"):
            for branch in system.next.branches:
                formulas = system.encode_formula(conjunct.term, system.state, system.get_successor(branch))
                yield from _make_obligations("implication", conjunct, branch, formulas)

    def prove_obligation(
        self, obligation: Obligation, hypotheses: Sequence[Formula], work_factors: Sequence[int]
    ) -> Answer:
        goal, hypotheses = obligation.goal, () if obligation.is_initial else hypotheses
        available = frozenset(hypotheses)
        if logic.make_not(goal) in available:
            return Answer("unsat", (logic.make_not(goal),))
        for core in self._cores.get(goal, ()):
            if available.issuperset(core):
                return Answer("unsat", core)
        for tried, tried_factors, status in self._failures.get(goal, ()):
            if available <= tried if status == "sat" else (available, work_factors) == (tried, tried_factors):
                return Answer(status)
        answer = self.solver.decide([*self.system.assumptions, goal], hypotheses, work_factors)
        if answer.status == "unsat":
            self._cores.setdefault(goal, []).append(answer.core)
        else:
            self._failures.setdefault(goal, []).append((available, work_factors, answer.status))
        return answer

    def is_proved_under(
        self, assumption: Conjunct, obligation: Obligation, hypotheses: Sequence[Formula]
    ) -> bool:
        """Return whether `obligation` would hold if the spec had `assumption`."""
        goal = logic.make_and(*self.system.encode_formula(assumption.term, ()), obligation.goal)
        answer = self.prove_obligation(
            obligation._replace(goal=goal), hypotheses, TUNING.candidate_work_factors
        )
        return answer.status == "unsat"

    def check_invariant(
        self,
        conjuncts: Sequence[Conjunct],
        work_factors: Sequence[int] = TUNING.proof_work_factors,
        stops_at_failure: bool = False,
    ) -> InductionReport:
        """Try to prove each of `list_obligations`. After a failure, the rest get only a candidate's work."""
        hypotheses, report = self.encode_hypotheses(conjuncts), InductionReport([], [])
        for obligation in self.list_obligations(conjuncts):
            if any(
                failure.obligation[:2] == obligation[:2] and failure.action == obligation.action
                for failure in report.failures
            ):
                continue
            factors = TUNING.candidate_work_factors if report.failures else work_factors
            answer = self.prove_obligation(obligation, hypotheses, factors)
            if answer.status == "unsat":
                report.proofs.append((obligation, answer.core))
            else:
                report.failures.append(Failure(obligation, answer.status))
                if stops_at_failure:
                    break
        return report

    def find_inductive_subset(
        self, candidates: Sequence[Conjunct], proved: Sequence[Conjunct] = ()
    ) -> list[Conjunct]:
        """Return the largest subset of `candidates` that is shown to be inductive, relative to `proved`."""
        remaining = list(filter(self._is_translatable, candidates))
        while True:
            previous_count = len(remaining)
            for conjunct in list(remaining):
                hypotheses = self.encode_hypotheses([*proved, *remaining])
                if any(
                    self.prove_obligation(obligation, hypotheses, TUNING.candidate_work_factors).status
                    != "unsat"
                    for obligation in self.list_preservation_obligations(conjunct)
                ):
                    remaining.remove(conjunct)
            if len(remaining) == previous_count:
                return remaining

    def _is_translatable(self, conjunct: Conjunct) -> bool:
        try:
            self.list_preservation_obligations(conjunct)
        except UnsupportedError:
            return False
        return True

    def list_disabled_actions(self, conjuncts: Sequence[Conjunct]) -> list[str]:
        """Return the actions, Init among them, that are shown to have no step where `conjuncts` hold."""
        system, hypotheses = self.system, self.encode_hypotheses(conjuncts)
        is_disabled: dict[str, bool] = {INIT: True}
        is_disabled |= {term.name: True for term in walk_terms(system.model.next) if isinstance(term, Action)}
        for action in (system.init, system.next):
            for branch in action.branches:
                if is_disabled.get(name := INIT if action is system.init else branch.action):
                    formulas = [*system.assumptions, *hypotheses, branch.guard]
                    is_disabled[name] = (
                        self.solver.solve(formulas, (), Attempt(TUNING.vacuity_work_limit)).status == "unsat"
                    )
        return [name for name in is_disabled if is_disabled[name]]

    def find_support(self, conjuncts: Sequence[Conjunct]) -> list[Conjunct]:
        """Return those of the proved `conjuncts` on which the proof of the properties depends."""
        proofs = self.check_invariant(conjuncts).proofs
        conjuncts_by_formula = {
            formula: conjunct
            for conjunct in reversed(conjuncts)
            for formula in self.encode_hypotheses([conjunct])
        }
        support: set[Conjunct] = set()
        while True:
            required = {
                conjuncts_by_formula[formula]
                for obligation, core in proofs
                if obligation.kind != "preservation" or obligation.conjunct in support
                for formula in core
            }
            if required == support:
                return [conjunct for conjunct in conjuncts if conjunct in support]
            support = required


def _make_obligations(
    kind: ObligationKind,
    conjunct: Conjunct,
    branch: Branch | None,
    formulas: Sequence[Formula],
    is_initial: bool = False,
) -> Iterator[Obligation]:
    """Yield an obligation for each quantified one of `formulas`, and one for all the others."""
    quantified = list(filter(logic.has_quantifier, formulas))
    ground = logic.conjoin(formula for formula in formulas if not logic.has_quantifier(formula))
    for formula in (ground, *quantified):
        if (goal := logic.make_and(branch.guard if branch else TRUE, logic.make_not(formula))) is not FALSE:
            yield Obligation(kind, conjunct, branch, goal, is_initial)
