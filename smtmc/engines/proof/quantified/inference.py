"""Proposes quantified invariants that are inductive on more and more instances of a spec."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, count
from typing import NamedTuple

from smtmc.certificates.invariant_module import QuantifiedInvariant
from smtmc.engines.proof.all_sizes.instances import Instance
from smtmc.engines.proof.quantified.instance_schedule import InstanceSchedule
from smtmc.engines.proof.quantified.language.lemma_text import format_lemma
from smtmc.engines.proof.quantified.language.lemmas import Lemma
from smtmc.engines.proof.quantified.language.spec_instance import SpecInstance
from smtmc.engines.proof.quantified.learning.finite_system import UnsafeStateError, format_type_conjuncts
from smtmc.engines.proof.quantified.learning.learner import LemmaLearner
from smtmc.engines.proof.quantified.tuning import TUNING, Effort
from smtmc.frontends.tla.parametric import ParametricSpec
from smtmc.model.errors import EvaluationError, LimitError, UnsupportedError
from smtmc.model.phases import log_event

# A name that is not a field of a record.
_IDENTIFIER_PATTERN = re.compile(r"(?<![.\w])\w++(?! \|->)")


class Candidate(NamedTuple):
    invariant: QuantifiedInvariant
    # Takes the name of a lemma or a property and that of an action, and returns the names of the lemmas
    # that its preservation needs on a small instance.
    find_support: Callable[[str, str], list[str]]


def generate_invariants(spec: ParametricSpec, effort: Effort) -> Iterator[Candidate]:
    """Yield a candidate whenever it differs from the last. Raise `LimitError` if none is found."""
    schedule = InstanceSchedule(spec)
    previous_lemmas = None
    try:
        if not (instances := schedule.load_initial_instances()):
            raise LimitError("no small instance satisfies the assumptions")
        learner = LemmaLearner(instances, effort)
        quorum_dimensions = schedule.find_dimensions(learner.quorum_sorts)
        _add_instances(learner, instances[1:])
        _add_instances(learner, schedule.load_skewed_instances(TUNING.quorum_size, quorum_dimensions))
        sizes = iter(range(TUNING.base_size + 1, effort.max_size + 1))
        for instance_count in count(1):
            while instance_count > len(learner.instances):
                if not (size := next(sizes, None)):
                    return
                _add_instances(learner, schedule.load_uniform_instances(size))
                _add_instances(learner, schedule.load_skewed_instances(size + 1))
            lemmas = learner.learn_invariant(instance_count)
            if lemmas != previous_lemmas:
                yield _make_candidate(learner, previous_lemmas := lemmas)
    except EvaluationError, UnsafeStateError:
        raise LimitError("a property or an evaluation fails on a small instance") from None


def infer_instance_invariant(spec: ParametricSpec, values: Instance, effort: Effort) -> Candidate:
    """Return an invariant for the constants `values` alone, or raise `LimitError`."""
    try:
        learner = LemmaLearner([InstanceSchedule(spec).load_instance(values, TUNING.base_size + 1)], effort)
        return _make_candidate(learner, learner.learn_invariant(1))
    except UnsafeStateError:
        raise LimitError("a property fails outside the constraints") from None


def _add_instances(learner: LemmaLearner, instances: Iterable[SpecInstance]) -> None:
    for instance in instances:
        try:
            learner.add_instance(instance)
        except (LimitError, UnsupportedError) as error:
            log_event(f"an instance is omitted: {error.message}")


def _make_candidate(learner: LemmaLearner, lemmas: list[Lemma]) -> Candidate:
    instance, texts = learner.instances[0], dict[str, str]()
    variable_names = [variable.name for variable in instance.model.variables]
    for lemma in lemmas:
        text = format_lemma(lemma, instance)
        # A lemma is named after the first variables that it mentions.
        names = [name for name in dict.fromkeys(_IDENTIFIER_PATTERN.findall(text)) if name in variable_names][
            :2
        ]
        stem = "".join(word[:1].upper() + word[1:] for name in names for word in name.split("_")) + "Lemma"
        unused_names = chain([stem] * (not instance.is_defined(stem)), instance.generate_unused_names(stem))
        texts[next(name for name in unused_names if name not in texts and name != f"{stem}1")] = text
    lemmas_by_name = dict(zip(texts, lemmas, strict=True))

    def find_support(goal_name: str, action: str) -> list[str]:
        support = learner.find_support(lemmas_by_name.get(goal_name), lemmas, action)
        return [name for name, lemma in lemmas_by_name.items() if lemma in support]

    return Candidate(
        QuantifiedInvariant(format_type_conjuncts(instance.model, learner.types), texts), cache(find_support)
    )
