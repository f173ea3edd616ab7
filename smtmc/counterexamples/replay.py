"""Confirms that a path is a behavior of the model, and labels its steps."""

import itertools
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import EvaluationError, InternalError, SmtmcError, UnsupportedError
from smtmc.model.membership import is_infinite
from smtmc.model.model import Check, ChoiceWitnesses, Model
from smtmc.model.order import abbreviate_value, is_record
from smtmc.model.terms import Bind, Pick, Term, walk_terms
from smtmc.model.values import State, Value
from smtmc.result.result import Event, Step, Trace

STUTTERING = "Stuttering"


def collect_effects(model: Model) -> frozenset[str]:
    """Return the side effects of all the terms of `model` that are evaluated on states and steps."""
    checks = [check.term for check in model.checks if check.kind not in ("assumption", "postcondition")]
    roots = [model.init, model.next, *model.constraints, *model.action_constraints, *checks]
    return frozenset().union(*(root.dependencies.effects for root in [*roots, *filter(None, [model.view])]))


def name_choices(model: Model) -> dict[Term, str]:
    """Name each term that can have choice witnesses. A name is stable under unrelated edits to the spec."""
    names: dict[Term, str] = {}
    use_counts: Counter[str] = Counter()
    for term in walk_terms(model.init, model.next):
        if isinstance(term, Pick) or (isinstance(term, Bind) and term.kind == "exists"):
            name = term.target.variable.name if isinstance(term, Pick) else term.symbol.name
            use_counts[name] += 1
            names[term] = f"{name} {use_counts[name]}"
    return names


def make_replay_error(model: Model, problem: str) -> SmtmcError:
    """Return the error to raise when a replay contradicts an engine, as `problem` describes."""
    if collect_effects(model) - {"print"}:
        reason = "the spec depends on TLCGet, the clock or random choices"
        return UnsupportedError(f"a counterexample was found, but cannot be replayed, as {reason}: {problem}")
    return InternalError(f"a counterexample failed its replay: {problem}")


def find_violation_before_error(
    evaluator: Evaluator,
    path: Sequence[State],
    checks: Sequence[Check],
    choice_witnesses: ChoiceWitnesses | None,
) -> tuple[list[State], Check] | None:
    """Return the path to the first successor that violates one of `checks`, and that check.

    Expanding the end of `path` raises an error. TLC checks each successor as soon as it is generated, so it
    reports such a violation instead of the error.
    """
    state, effects = path[-1] if path else None, evaluator.effects
    successors: list[State] = []
    effects.level = len(path)
    with suppress(EvaluationError):
        for step in evaluator.generate_labeled_successors(state, choice_witnesses or {}):
            successors.append(step.state)
    for successor, check in itertools.product(successors, checks):
        is_step = check.kind == "step"
        if check.kind != ("initial" if path else "step"):
            effects.level = len(path) + (not is_step)
            with suppress(EvaluationError):
                if evaluator.evaluate_predicate(
                    check.term, *((state, successor) if is_step else (successor, None))
                ):
                    continue
            return [*path, successor], check
    return None


class Replay:
    """Confirms one state at a time, so that after an error `states` is the path to that error."""

    def __init__(self, evaluator: Evaluator, choice_witnesses: ChoiceWitnesses | None) -> None:
        self._evaluator = evaluator
        self._choice_witnesses = choice_witnesses
        self.states: list[State] = []
        self.is_in_next = False  # Stays true if Next raises an error.
        self._labels: list[str] = []

    def follow_path(self, path: Sequence[State], allow_stuttering: bool = False) -> None:
        """Confirm each step of `path`. The last state and the step to it may violate the constraints."""
        for state in path:
            if self.states and not self.is_admitted():
                raise make_replay_error(
                    self._evaluator.model, f"a constraint rejects state {len(self.states)}"
                )
            self._labels.append(self._label_step(state, allow_stuttering))
            self.states.append(state)
            self._evaluator.effects.level = len(self.states)

    def is_admitted(self) -> bool:
        is_stutter = self._labels[-1] == STUTTERING and self.states[-1] == self.states[-2]
        return is_stutter or self._evaluator.satisfies_constraints(*reversed(self.states[-2:]))

    @contextmanager
    def _begin_expansion(self) -> Iterator[State | None]:
        self._evaluator.effects.level = len(self.states)
        self.is_in_next = bool(self.states)
        yield self.states[-1] if self.states else None
        self.is_in_next = False

    def has_successor(self, restricts_infinite_sets: bool) -> bool:
        """Return whether the last state has a successor.

        Witnesses would hide some, so they apply only to infinite sets, and with `restricts_infinite_sets`.
        """
        witnesses: ChoiceWitnesses = {
            site: values
            for site, values in (self._choice_witnesses or {}).items()
            if restricts_infinite_sets and isinstance(site, Bind | Pick) and is_infinite(site.domain)
        }
        with self._begin_expansion() as state:
            return next(self._evaluator.generate_labeled_successors(state, witnesses), None) is not None

    def expand_last_state(self) -> None:
        """Generate all the successors of the last state, to raise any evaluation error."""
        with self._begin_expansion() as state:
            deque(self._evaluator.generate_labeled_successors(state, self._choice_witnesses or {}), maxlen=0)

    def _label_step(self, target: State, allow_stuttering: bool) -> str:
        with self._begin_expansion() as state:
            step = self._evaluator.find_step(state, target, self._choice_witnesses)
        if (
            allow_stuttering
            and state == target
            and not (step and self._evaluator.satisfies_constraints(target, state))
        ):
            return STUTTERING
        if step:
            return self._evaluator.format_action_label(step, state)
        problem = (
            f"no action leads to state {len(self.states) + 1}" if self.states else "Init rejects state 1"
        )
        raise make_replay_error(self._evaluator.model, problem)

    def build_trace(self, warnings: list[str], loop: int | None = None) -> Trace:
        """Return the trace. With `loop`, the last state repeats the one at that index, and is omitted."""
        model = self._evaluator.model
        names = [variable.name for variable in model.variables]
        steps = [
            Step(
                label,
                dict(zip(names, state, strict=True)),
                self._evaluate_alias(index, warnings),
                events=self._collect_events(index),
            )
            for index, (label, state) in enumerate(zip(self._labels, self.states, strict=True))
        ]
        choice_witnesses = self._choice_witnesses or {}
        choices = {
            name: choice_witnesses[term]
            for term, name in name_choices(model).items()
            if term in choice_witnesses
        }
        closing_action = "" if loop is None else steps.pop().action
        return Trace(
            tuple(steps),
            loop,
            model.order,
            choices,
            closing_action,
            model.symbolic_constants,
            model.variable_types,
        )

    def _collect_events(self, index: int) -> tuple[Event, ...]:
        events = self._evaluator.model.events
        if not (events and index) or self._labels[index] == STUTTERING:
            return ()
        return tuple(Event(*fields) for fields in events(*self.states[index - 1 : index + 1]))

    def _evaluate_alias(self, index: int, warnings: list[str]) -> dict[str, Value] | None:
        """Evaluate ALIAS at `index`. As in TLC, primes read the next state, or the same one at the end."""
        term = self._evaluator.model.alias
        if term is None:
            return None
        self._evaluator.effects.level = index + 1
        try:
            fields = self._evaluator.evaluate_term(
                term, self.states[index], self.states[index : index + 2][-1]
            )
            if not is_record(fields):
                raise EvaluationError(f"expected a record, but the value is {abbreviate_value(fields)}")
        except SmtmcError as error:
            warnings.append(f"ALIAS is omitted where it cannot be evaluated: {error}")
            return None
        model = self._evaluator.model
        pairs = zip((variable.name for variable in model.variables), self.states[index], strict=True)
        return dict(fields) | {name: value for name, value in pairs if name in model.symbolic_constants}
