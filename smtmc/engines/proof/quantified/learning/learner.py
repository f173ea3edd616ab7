"""Learns lemmas from counterexamples to induction, until the properties are inductive on some instances.

Each counterexample gets a cheapest lemma that excludes its first state and holds in all samples. If none
exists, every invariant of such lemmas admits that state, and so its successor, which becomes a sample.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice, product

import numpy as np

from smtmc.circuits.layout.layout import ValueIndices
from smtmc.engines.proof.quantified.language.atoms import Vocabulary
from smtmc.engines.proof.quantified.language.lemma_text import format_lemma
from smtmc.engines.proof.quantified.language.lemmas import EQUAL, AtomLiteral, Lemma, merge_variables
from smtmc.engines.proof.quantified.language.spec_instance import INTEGERS, NATURALS, SpecInstance
from smtmc.engines.proof.quantified.language.state_types import ValueType
from smtmc.engines.proof.quantified.language.type_inference import TypeInference
from smtmc.engines.proof.quantified.language.vocabulary import build_vocabulary
from smtmc.engines.proof.quantified.learning.finite_system import Array, FiniteSystem, UnsafeStateError
from smtmc.engines.proof.quantified.learning.induction import Counterexample, InductionQueries
from smtmc.engines.proof.quantified.learning.literal_table import LiteralTable, StateImage
from smtmc.engines.proof.quantified.learning.samples import SampleSet, generalize_lemma
from smtmc.engines.proof.quantified.learning.sampling import StateSampler
from smtmc.engines.proof.quantified.learning.separation import LemmaSearch
from smtmc.engines.proof.quantified.tuning import TUNING, Effort
from smtmc.model.errors import LimitError
from smtmc.model.phases import is_logging_enabled, log_event, log_phase


class _Instance:
    """The samples and solvers of one instance. `supports` has the hypotheses of each goal that is proved."""

    def __init__(
        self, instance: SpecInstance, types: Sequence[ValueType], vocabulary: Vocabulary, max_work: int
    ) -> None:
        with log_phase("encoding of an instance"):
            self.system = FiniteSystem(instance, types, vocabulary, max_work)
            self.queries = InductionQueries(self.system)
        self._sampler = StateSampler(self.system)
        self.supports: dict[Lemma | None, list[Lemma]] = {}
        self.witnesses: list[StateImage] = []
        self.added_samples: SampleSet | None = None
        self._added_values: list[Array] = []

    @cached_property
    def table(self) -> LiteralTable:
        return LiteralTable(self.system)

    @cached_property
    @log_phase("sampling of an instance")
    def samples(self) -> SampleSet:
        if (start := self.queries.find_initial_state()) is None:
            raise LimitError("an instance has no initial state")
        values = self._sampler.sample_from_init(start)
        log_event(f"{values.shape[1]} samples of {len(values)} atoms; {self.system.circuit.describe_size()}")
        return SampleSet(self.system, values)

    def add_sample(self, state: ValueIndices) -> SampleSet:
        """Add `state` and some of the states that it reaches. Return all the added samples."""
        # A lemma with many bindings is evaluated only on the first samples.
        self._added_values.insert(0, self._sampler.sample_from_state(state))
        self.added_samples = SampleSet(self.system, np.hstack(self._added_values))
        return self.added_samples

    def discard_added_samples(self) -> None:
        self.added_samples, self._added_values, self.witnesses = None, [], []


def _rank_lemma(lemma: Lemma) -> tuple[int, ...]:
    definition_count = sum(
        isinstance(literal, AtomLiteral) and literal.atom.is_definition for literal in lemma.literals
    )
    counter_count = sum(sort in (NATURALS, INTEGERS) for sort in lemma.sorts)
    return len(lemma.literals), counter_count, len(lemma.relations), definition_count, len(lemma.sorts)


def _simplify_lemma(lemma: Lemma, queries: InductionQueries) -> Lemma:
    """Merge related variables of `lemma` as long as the result is equivalent on the instance of `queries`."""
    for left, right, orders in lemma.relations:
        merged_lemma = merge_variables(lemma, left, right) if orders & EQUAL else None
        if merged_lemma and queries.is_implied(lemma, merged_lemma):
            return _simplify_lemma(merged_lemma, queries)
    return lemma


class LemmaLearner:
    """The first of `instances` supplies most counterexamples, so it should be of a moderate size."""

    def __init__(self, instances: Sequence[SpecInstance], effort: Effort) -> None:
        self._effort, self._step_count, self._node_count = effort, 0, 0
        inference, states = TypeInference(instances), [list(instance.walk_states) for instance in instances]
        self.types = inference.infer_variable_types(states)
        for _ in range(TUNING.max_type_widenings):
            self._vocabulary = build_vocabulary(instances[0], inference, self.types, effort.with_definitions)
            self._instances = [_Instance(instances[0], self.types, self._vocabulary, effort.max_graph_work)]
            states[0] += self._instances[0].queries.list_untyped_states()
            if self.types == (types := inference.infer_variable_types(states)):
                break
            self.types = types
        else:
            raise LimitError("the types of the variables do not converge")
        self._lemmas: list[Lemma] = []
        self._cost_limits = list(effort.cost_limits)

    @property
    def quorum_sorts(self) -> set[str]:
        return {quantifier.sort.text for quantifier in self._vocabulary.quantifiers if quantifier.membership}

    def add_instance(self, instance: SpecInstance) -> None:
        self._instances.append(
            added := _Instance(instance, self.types, self._vocabulary, self._effort.max_graph_work)
        )
        self._discard_refuted_lemmas(added.samples)

    @property
    def instances(self) -> list[SpecInstance]:
        return [instance.system.instance for instance in self._instances]

    def learn_invariant(self, instance_count: int) -> list[Lemma]:
        """Return a minimal list of lemmas that make the properties inductive on `instance_count` instances.

        The samples of the other instances satisfy them too.
        """
        instances = self._instances[:instance_count]
        while True:
            try:
                while unproved := self._find_unproved_goal(instances):
                    self._advance_goal(*unproved)
                return self._minimize_invariant(instances)
            except UnsafeStateError:
                if len(self._cost_limits) == 1:
                    raise LimitError("no invariant was found among the lemmas of limited size") from None
                del self._cost_limits[0]
                log_event(f"lemmas may now cost {self._cost_limits[0]}")
                for instance in self._instances:
                    instance.discard_added_samples()

    def find_support(self, goal: Lemma | None, lemmas: list[Lemma], action: str) -> list[Lemma]:
        """Return those of the inductive `lemmas` that `action` needs to keep `goal` on instance 0."""
        return self._instances[0].queries.find_support(goal, lemmas, action)

    def _list_goals(self) -> list[Lemma | None]:
        """Return the goals on which the properties depend so far, in breadth-first order."""
        goals: list[Lemma | None] = [None]
        for goal in goals:
            for instance in self._instances:
                goals += [lemma for lemma in instance.supports.get(goal, ()) if lemma not in goals]
        return goals

    def _find_unproved_goal(self, instances: list[_Instance]) -> tuple[_Instance, Lemma | None] | None:
        goals = self._list_goals()
        pairs = ((instance, goal) for instance in instances for goal in goals)
        return next(((instance, goal) for instance, goal in pairs if goal not in instance.supports), None)

    def _advance_goal(self, instance: _Instance, goal: Lemma | None) -> None:
        """Prove `goal` from the lemmas, or learn a lemma, or refute `goal`."""
        queries, self._step_count = instance.queries, self._step_count + 1
        if self._step_count > self._effort.max_steps or self._node_count > self._effort.max_search_nodes:
            raise LimitError("the inference of lemmas reached its work limit")
        if goal and (initial_state := queries.find_initial_state(goal)) is not None:
            self._refute_lemma(goal, instance, initial_state)
        elif not (counterexample := queries.find_counterexample(goal, self._lemmas)):
            goals = self._list_goals()
            hypotheses = sorted(self._lemmas, key=lambda lemma: lemma not in goals)
            instance.supports[goal] = queries.find_support(goal, hypotheses)
        elif lemma := self._find_lemma(instance, goal, counterexample):
            self._lemmas.append(lemma := _simplify_lemma(lemma, queries))
            self._log_lemma(f"learned on instance {self._instances.index(instance)}", lemma)
        elif goal:
            self._refute_lemma(goal, instance, counterexample.successor)
        else:
            raise UnsafeStateError

    def _log_lemma(self, event: str, lemma: Lemma) -> None:
        if is_logging_enabled():
            log_event(f"{event}: {format_lemma(lemma, self._instances[0].system.instance)}")

    def _refute_lemma(self, lemma: Lemma, instance: _Instance, state: ValueIndices) -> None:
        self._discard_refuted_lemmas(instance.add_sample(state))
        if lemma in self._lemmas:
            raise LimitError("the encoding of an instance disagrees with its samples")

    def _discard_refuted_lemmas(self, samples: SampleSet) -> None:
        for lemma in [lemma for lemma in self._lemmas if not samples.admits_lemma(lemma)]:
            self._log_lemma("refuted", lemma)
            self._lemmas.remove(lemma)
            for instance in self._instances:
                instance.supports = {
                    goal: support for goal, support in instance.supports.items() if lemma not in support
                }

    def _find_lemma(
        self, instance: _Instance, goal: Lemma | None, counterexample: Counterexample
    ) -> Lemma | None:
        sample_sets = [
            samples
            for other in sorted(self._instances, key=lambda other: other is not instance)
            for samples in (other.samples, other.added_samples)
            if samples
        ]
        state = instance.system.evaluate_state(counterexample.state)
        search = LemmaSearch(instance.table, state, sample_sets, instance.witnesses)
        lemma = self._select_lemma(search, instance, goal, counterexample.cause)
        self._node_count += search.node_count
        return lemma

    def _select_lemma(
        self, search: LemmaSearch, instance: _Instance, goal: Lemma | None, cause: list[int]
    ) -> Lemma | None:
        """Return a cheap lemma that is inductive or, failing that, excludes all counterexamples with `cause`.

        A lemma that excludes only some of them probably relies on a part of the state that does not matter.
        """
        queries, sample_sets = instance.queries, search.sample_sets
        cheapest_lemma, cost_limit = None, self._cost_limits[0]
        for cost, with_pair in product(range(1, cost_limit + 1), (False, True)):
            while cost <= cost_limit and (
                candidates := list(islice(search.generate_lemmas(cost, with_pair), TUNING.max_candidates))
            ):
                lemmas = sorted(
                    (generalize_lemma(lemma, sample_sets, False) for lemma in candidates), key=_rank_lemma
                )
                for lemma in lemmas[: TUNING.max_induction_tests]:
                    if not queries.find_counterexample(lemma, [*self._lemmas, lemma]):
                        return generalize_lemma(lemma, sample_sets, True)
                lemma = generalize_lemma(lemmas[0], sample_sets, True)
                if cost <= TUNING.max_trusted_cost:
                    return lemma
                if not (other := queries.find_counterexample(goal, [*self._lemmas, lemma], cause)):
                    return lemma
                cheapest_lemma, cost_limit = cheapest_lemma or lemma, min(cost_limit, cost + 1)
                search.require_state(instance.system.evaluate_state(other.state))
        return cheapest_lemma

    @log_phase("minimization of the invariant")
    def _minimize_invariant(self, instances: list[_Instance]) -> list[Lemma]:
        lemmas = [goal for goal in self._list_goals() if goal]
        supports = [dict(instance.supports) for instance in instances]
        for lemma in sorted(lemmas, key=_rank_lemma, reverse=True):
            others = [other for other in lemmas if other != lemma]
            dependents = [
                (instance, instance_supports, goal)
                for instance, instance_supports in zip(instances, supports, strict=True)
                for goal in (None, *others)
                if lemma in instance_supports[goal]
            ]
            if not any(
                instance.queries.find_counterexample(goal, others) for instance, _, goal in dependents
            ):
                lemmas = others
                for instance, instance_supports, goal in dependents:
                    instance_supports[goal] = instance.queries.find_support(goal, others)
        return sorted(lemmas, key=self._lemmas.index)
