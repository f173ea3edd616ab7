"""Checks whether a user's formula is inductive and implies the safety properties.

The check covers every state that satisfies the formula, reachable or not. So there is no layout: the source
state is built from the formula's types, and the formula is evaluated on the step's symbolic values.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL
from smtmc.circuits.aig.one_hot_graph import OneHotGraph
from smtmc.circuits.symbolic.builder import Builder
from smtmc.circuits.symbolic.conversions import merge_alternatives
from smtmc.circuits.symbolic.values import SymbolicValue
from smtmc.encoder.actions import ActionEncoder, Branch
from smtmc.encoder.expressions import ExpressionEncoder
from smtmc.encoder.layout_refiner import reject_effects
from smtmc.encoder.symbolic_state import UnboundedTypeError, build_symbolic_state
from smtmc.encoder.tabulation import Tabulation
from smtmc.engines.proof.induction.counterexample import InductionCounterexample, replay_counterexample
from smtmc.engines.proof.induction.findings import (
    IMPLIED_KINDS,
    InductionFailure,
    InductionFindings,
    Invariant,
    build_induction_result,
    check_assumptions,
    list_unchecked_names,
    split_invariant,
)
from smtmc.engines.proof.satisfiability import SatisfiabilityChecker
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.actions import INIT
from smtmc.model.conjuncts import Conjunct
from smtmc.model.errors import (
    LimitError,
    UnsupportedError,
    UsageError,
)
from smtmc.model.model import CheckKind, Model
from smtmc.options import Progress, ProveOptions
from smtmc.result.result import Result
lazy from smtmc.engines.proof.induction import first_order as first_order_induction


class _Obligation(NamedTuple):
    """A proof obligation that fails where the literal `failure` is true.

    Without `conjunct`, it requires that evaluation succeeds. Without `action_encoder`, it has no step.
    """

    failure: int
    conjunct: Conjunct | None = None
    action: str = ""
    action_encoder: ActionEncoder | None = None
    source_state: Sequence[SymbolicValue] | None = None
    successor_state: Sequence[SymbolicValue] | None = None
    # Whether `conjunct` belongs to a property instead of the formula.
    is_implication: bool = False


def check_inductive_invariant(model: Model, options: ProveOptions, progress: Progress) -> Result:
    if options.lemmas or options.certificate or options.emit_invariant or options.engine != "auto":
        raise UsageError("--inductive takes no --engine, --lemma, --certificate or --emit-invariant")
    recorder = check_assumptions(model, options)
    if recorder.is_finished:
        return recorder.build_result("unknown", "", engine="inductive")
    invariant = split_invariant(model, options.inductive)
    try:
        result = build_induction_result(
            recorder,
            model,
            invariant,
            _decide_inductiveness(recorder.evaluator, model, invariant, options),
            options,
        )
    except (LimitError, UnsupportedError) as error:
        message = f"cannot tell whether {invariant.name} is inductive: {error.message}"
        result = Result("unknown", message, "limit", place=error.location)
    unchecked_names = list_unchecked_names(model)
    note = "CONSTRAINT, deadlock, liveness, reachability and postconditions are outside this question"
    note += f", so these were not checked in full: {', '.join(unchecked_names)}" * bool(unchecked_names)
    warnings = tuple(dict.fromkeys([*model.warnings, *result.warnings, note]))
    return replace(result, engine="inductive", warnings=warnings)


def _decide_inductiveness(
    evaluator: Evaluator, model: Model, invariant: Invariant, options: ProveOptions
) -> InductionFindings:
    reject_effects(
        model.init,
        model.next,
        *(conjunct.term for conjunct in invariant.conjuncts),
        *(check.term for check in model.get_checks(*IMPLIED_KINDS)),
    )
    try:
        obligation_encoder = _ObligationEncoder(model, invariant.conjuncts)
    except UnboundedTypeError as error:
        return first_order_induction.check_unbounded_types(evaluator, model, invariant, error)
    obligations = [
        *obligation_encoder.encode_initiation(),
        *obligation_encoder.encode_consecution(),
        *obligation_encoder.encode_implications(),
    ]
    obligations.sort(key=lambda obligation: obligation.is_implication)
    checker = SatisfiabilityChecker(obligation_encoder.builder, options.solver)
    failed_obligations = [
        obligation for obligation in obligations if checker.is_satisfiable(obligation.failure)
    ]
    if not failed_obligations:
        return InductionFindings(
            has_initial_state=checker.is_satisfiable(obligation_encoder.has_initial_state)
        )
    failures = [
        InductionFailure(obligation.conjunct, obligation.action, obligation.is_implication)
        for obligation in failed_obligations
    ]
    failure, _, _, action_encoder, source_state, successor_state, _ = failed_obligations[0]
    valuation = checker.find_small_model(failure)
    counterexample = InductionCounterexample(
        failures[0],
        None if source_state is None else tuple(map(valuation.evaluate_value, source_state)),
        None if successor_state is None else tuple(map(valuation.evaluate_value, successor_state)),
        action_encoder.decode_witnesses(valuation) if action_encoder else None,
    )
    return InductionFindings(failures, replay_counterexample(evaluator, invariant, counterexample))


class _ObligationEncoder:
    def __init__(self, model: Model, formula: list[Conjunct]) -> None:
        self.builder = builder = Builder(OneHotGraph(), model.order)
        self.has_initial_state = FALSE_LITERAL
        self._model, self._formula, self._graph = model, formula, builder.graph
        self._tabulation = Tabulation(Evaluator(model, quiet=True))
        self._state, type_condition = build_symbolic_state(
            model, builder, self._tabulation, [conjunct.term for conjunct in formula]
        )
        self._assumed, self._undefined_condition = type_condition, builder.undefined_condition
        for _, holds, undefined_condition in (
            self._encode_conjuncts(formula, self._state) if type_condition else ()
        ):
            self._undefined_condition = self._graph.make_or(
                self._undefined_condition, self._graph.make_and(self._assumed, undefined_condition)
            )
            self._assumed = self._graph.make_conjunction([self._assumed, holds, undefined_condition ^ 1])

    def _create_encoders(
        self, state: Sequence[SymbolicValue], is_initial: bool = False
    ) -> tuple[ExpressionEncoder, ActionEncoder]:
        expressions = ExpressionEncoder(self.builder, self._tabulation, state, in_order=False)
        return expressions, ActionEncoder(
            expressions,
            len(self._model.variables),
            False,
            with_unbounded_integers=True,
            is_initial=is_initial,
        )

    def _encode_conjuncts(
        self,
        conjuncts: list[Conjunct],
        state: Sequence[SymbolicValue],
        successor: Sequence[SymbolicValue] = (),
    ) -> Iterator[tuple[Conjunct, int, int]]:
        expressions = self._create_encoders(state)[0]
        for conjunct in conjuncts:
            holds, undefined_condition = self.builder.run_isolated(
                (), expressions.encode_predicate, conjunct.term, dict(enumerate(successor))
            )
            yield conjunct, holds or FALSE_LITERAL, undefined_condition

    def encode_initiation(self) -> Iterator[_Obligation]:
        action_encoder = self._create_encoders((), is_initial=True)[1]
        branches, undefined_condition = action_encoder.enumerate_complete_branches(self._model.init)
        self.has_initial_state = self._graph.make_disjunction([branch.guard for branch in branches])
        yield _Obligation(undefined_condition, None, INIT, action_encoder)
        yield from self._encode_preservation(
            _Obligation(undefined_condition ^ 1, None, INIT, action_encoder), branches
        )

    def encode_consecution(self) -> Iterator[_Obligation]:
        yield _Obligation(self._undefined_condition, source_state=self._state)
        if self._assumed:
            action_encoder = self._create_encoders(self._state)[1]
            branches, undefined_condition = action_encoder.enumerate_complete_branches(self._model.next)
            yield _Obligation(
                self._graph.make_and(self._assumed, undefined_condition),
                None,
                "",
                action_encoder,
                self._state,
            )
            defined_premise = self._graph.make_and(self._assumed, undefined_condition ^ 1)
            for action in dict.fromkeys(branch.name for branch in branches):
                base_obligation = _Obligation(defined_premise, None, action, action_encoder, self._state)
                yield from self._encode_preservation(
                    base_obligation, [branch for branch in branches if branch.name == action]
                )

    def _encode_preservation(
        self, base_obligation: _Obligation, branches: list[Branch]
    ) -> Iterator[_Obligation]:
        """Yield an obligation for each conjunct, on the successor under any one of `branches`."""
        if not branches:
            return
        graph, variables = self._graph, range(len(self._model.variables))
        selected_branches = list(zip(graph.add_field(len(branches)), branches, strict=True))
        step_condition = graph.make_conjunction(
            [
                base_obligation.failure,
                *(graph.make_or(selector ^ 1, branch.guard) for selector, branch in selected_branches),
            ]
        )
        successor_state = [
            merge_alternatives(
                self.builder, [(selector, branch.primed[index]) for selector, branch in selected_branches]
            )
            for index in variables
        ]
        changed_mask = sum(
            1 << index
            for index in variables
            if not base_obligation.source_state
            or successor_state[index] is not base_obligation.source_state[index]
        )
        affected_conjuncts = [
            conjunct
            for conjunct in self._formula
            if conjunct.term.dependencies.reads & changed_mask or base_obligation.source_state is None
        ]
        prefix_holds = TRUE_LITERAL
        for conjunct, holds, undefined_condition in self._encode_conjuncts(
            affected_conjuncts, successor_state
        ):
            # An earlier conjunct may guard this one against an evaluation error.
            yield base_obligation._replace(
                failure=graph.make_and(
                    step_condition, graph.make_ite(undefined_condition, prefix_holds, holds ^ 1)
                ),
                conjunct=conjunct,
                successor_state=successor_state,
            )
            prefix_holds = graph.make_conjunction([prefix_holds, holds, undefined_condition ^ 1])
        premise = base_obligation._replace(failure=step_condition, successor_state=successor_state)
        if base_obligation.source_state is None:
            yield from self._encode_check_implications(premise, "initial", successor_state)
        else:
            yield from self._encode_check_implications(
                premise, "step", base_obligation.source_state, successor_state
            )

    def encode_implications(self) -> Iterator[_Obligation]:
        if self._assumed:
            premise = _Obligation(self._assumed, source_state=self._state)
            yield from self._encode_check_implications(premise, "invariant", self._state)

    def _encode_check_implications(
        self,
        premise: _Obligation,
        kind: CheckKind,
        state: Sequence[SymbolicValue],
        successor: Sequence[SymbolicValue] = (),
    ) -> Iterator[_Obligation]:
        """Yield an obligation for each check of this `kind`: `premise.failure` implies the check."""
        conjuncts = [Conjunct(check.name, check.term) for check in self._model.get_checks(kind)]
        for conjunct, holds, undefined_condition in self._encode_conjuncts(conjuncts, state, successor):
            failure = self._graph.make_and(
                premise.failure, self._graph.make_or(holds ^ 1, undefined_condition)
            )
            yield premise._replace(failure=failure, conjunct=conjunct, is_implication=True)
