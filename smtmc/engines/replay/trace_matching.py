"""Finds the states of a model that match a recorded state."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise

from smtmc.counterexamples.replay import name_choices
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import ConfigError, SmtmcError
from smtmc.model.model import ChoiceWitnesses, Model
from smtmc.model.order import abbreviate_value
from smtmc.model.terms import Bind, Const, Pick, Term, walk_terms
from smtmc.model.values import Fn, Infinite, ModelValue, State, Value
from smtmc.result.trace_reader import MODEL_VALUE_PREFIX, RecordedTrace

type RecordedValues = dict[str, Value]

# Limits the scans that only confirm or explain a mismatch.
_MAX_SCANNED_SUCCESSORS = 20_000


class TraceMatcher:
    def __init__(self, evaluator: Evaluator, recorded_trace: RecordedTrace) -> None:
        self._evaluator, self._recorded_trace, self._model = evaluator, recorded_trace, evaluator.model
        self._variable_names = [variable.name for variable in self._model.variables]
        self.warnings = self._compare_variables()
        constants = [
            term.value for term in walk_terms(self._model.init, self._model.next) if isinstance(term, Const)
        ]
        atoms = set(_iterate_atoms(tuple(constants)))
        self._model_values = {
            prefix + atom.name: atom
            for atom in atoms
            if type(atom) is ModelValue and atom.name not in atoms
            for prefix in ("", MODEL_VALUE_PREFIX)
        }
        self._is_lossy = recorded_trace.is_from_tlc or any(
            type(atom) is ModelValue and atom.name in atoms for atom in atoms
        )
        self.choice_witnesses: ChoiceWitnesses = dict(self._generate_choice_witnesses())

    def _compare_variables(self) -> list[str]:
        """Return warnings for variables that only the trace or only the model has. Raise if all are."""
        states = self._recorded_trace.states
        recorded_names = list(dict.fromkeys(name for state in states for name in state))
        if not set(recorded_names) & set(self._variable_names):
            raise ConfigError(
                f"the trace is of another spec: its variables are {', '.join(recorded_names) or 'none'}, "
                f"and those of {self._model.name} are {', '.join(self._variable_names) or 'none'}"
            )
        names_by_warning = {
            "the spec has no such variables, so the trace's values are ignored": [
                name for name in recorded_names if name not in self._variable_names
            ],
            "the trace leaves these out, so they may have any values that the spec allows": [
                name for name in self._variable_names if not all(name in state for state in states)
            ],
        }
        return [f"{warning}: {', '.join(names)}" for warning, names in names_by_warning.items() if names]

    def _generate_choice_witnesses(self) -> Iterator[tuple[Term, list[Value]]]:
        """Yield the choices that the trace saved and, for other infinite sets, guesses from its values."""
        states = self._recorded_trace.states
        for term, name in name_choices(self._model).items():
            assert isinstance(term, Bind | Pick)
            if name in self._recorded_trace.choices:
                yield term, list(map(self._restore_model_values, self._recorded_trace.choices[name]))
            elif not _is_infinite(term.domain):
                continue
            elif isinstance(term, Pick):
                variable = term.target.variable.name
                yield (
                    term,
                    list(
                        {self._restore_model_values(state[variable]) for state in states if variable in state}
                    ),
                )
            else:
                yield (
                    term,
                    sorted(
                        {
                            number
                            for pair in pairwise([{}, *states])
                            for number in _guess_chosen_integers(*pair)
                        }
                    ),
                )

    def _restore_model_values(self, recorded_value: Value) -> Value:
        """Return `recorded_value` with the name of each model value replaced by that model value."""
        value_type = type(recorded_value)
        if value_type is tuple or value_type is frozenset:
            return value_type(map(self._restore_model_values, recorded_value))
        if value_type is Fn:
            return Fn(map(self._restore_model_values, recorded_value.items()))
        return self._model_values.get(recorded_value, recorded_value)

    def find_mismatches(self, state: State, index: int) -> Iterator[tuple[str, Value]]:
        """Yield the names and values of `state` that differ from the recorded state at `index`."""
        return self._compare_values(zip(self._variable_names, state, strict=True), index)

    def _compare_values(self, values: Iterable[tuple[str, Value]], index: int) -> Iterator[tuple[str, Value]]:
        recorded_state = self._recorded_trace.states[index]
        for name, value in values:
            if name in recorded_state and not self._recorded_trace.matches_value(
                value, recorded_state[name], self._model.order
            ):
                yield name, value

    def find_matching_successors(self, state: State | None, index: int) -> list[State]:
        """Return the successors of `state` (for None, the initial states) that match the one at `index`."""
        recorded_state = self._recorded_trace.states[index]
        successors = (
            move.state for move in self._evaluator.generate_labeled_successors(state, self.choice_witnesses)
        )
        if self._is_lossy or not recorded_state.keys() >= set(self._variable_names):
            return list(
                dict.fromkeys(
                    successor for successor in successors if not any(self.find_mismatches(successor, index))
                )
            )
        target = tuple(self._restore_model_values(recorded_state[name]) for name in self._variable_names)
        if self._evaluator.find_step(state, target, self.choice_witnesses):
            return [target]
        # A string that the spec computes may be spelled like a model value.
        with suppress(SmtmcError):
            return list(
                {
                    successor
                    for successor in islice(successors, _MAX_SCANNED_SUCCESSORS)
                    if not any(self.find_mismatches(successor, index))
                }
            )
        return []

    def can_stutter(self, state: State, index: int) -> bool:
        """Return whether the recorded step to `index` may be a stuttering step in `state`."""
        return not any(self.find_mismatches(state, index))

    def describe_nearest_step(self, state: State | None, index: int) -> str:
        """Describe how the closest successor of `state` differs from the recorded state at `index`."""
        recorded_state = {
            name: self._restore_model_values(value)
            for name, value in self._recorded_trace.states[index].items()
        }
        try:
            moves = list(
                islice(
                    self._evaluator.generate_labeled_successors(state, self.choice_witnesses),
                    _MAX_SCANNED_SUCCESSORS,
                )
            )
        except SmtmcError:
            return ""
        if not moves:
            return "no action is enabled there" if state else "there is no initial state"
        move = min(moves, key=lambda move: len(list(self.find_mismatches(move.state, index))))
        differences = [
            f"  {name} = {abbreviate_value(value, 400)}, "
            f"where the trace has {abbreviate_value(recorded_state.get(name), 400)}"
            for name, value in self.find_mismatches(move.state, index)
        ]
        return "\n".join(
            [f"the closest is {self._evaluator.format_action_label(move, state)}, which gives", *differences]
        )


def has_infinite_choice(model: Model) -> bool:
    return any(isinstance(term, Bind | Pick) and _is_infinite(term.domain) for term in name_choices(model))


def _is_infinite(domain: Term) -> bool:
    return any(isinstance(part, Const) and type(part.value) is Infinite for part in walk_terms(domain))


def _iterate_atoms(value: Value) -> Iterator[Value]:
    if type(value) in (tuple, frozenset, Fn):
        for part in value.items() if type(value) is Fn else value:
            yield from _iterate_atoms(part)
    else:
        yield value


def _guess_chosen_integers(before: RecordedValues, after: RecordedValues) -> Iterator[int]:
    """Yield the integers that a step may have chosen: those in `after`, and differences from `before`."""
    yield 0
    for name, value in after.items():
        old_integers, new_integers = (
            {atom for atom in _iterate_atoms(part) if type(atom) is int} for part in (before.get(name), value)
        )
        yield from new_integers
        if value != before.get(name):
            yield from (
                sign * (new - old) for new in new_integers for old in old_integers for sign in (1, -1)
            )
