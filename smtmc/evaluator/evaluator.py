"""Evaluates the terms and actions of a `Model` on concrete states."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import NamedTuple, NoReturn

from smtmc.evaluator.compiler.actions import EvaluationUnit, SearchMode, SearchUnit
from smtmc.evaluator.compiler.compiled_model import CompiledModel
from smtmc.evaluator.compiler.runtime import PartialState
from smtmc.evaluator.effects import Effects
from smtmc.evaluator.symmetry import generate_group
from smtmc.model.errors import EvaluationError, SmtmcError
from smtmc.model.model import ChoiceWitnesses, Model
from smtmc.model.operators import RANDOM_OPERATORS, require_boolean
from smtmc.model.terms import Action, And, Symbol, Term
from smtmc.model.values import TRUE, State, Value

_DEFAULT_MODE = SearchMode()


class LabeledSuccessor(NamedTuple):
    """A successor `state`, the `action` that generated it, and the values of `action.symbols`."""

    state: State
    action: Action | None
    symbols: tuple[Value, ...]


class Evaluator:
    """Compiles terms to Python on first use. With `quiet`, the "print" operator prints nothing."""

    def __init__(self, model: Model, *, quiet: bool = False, seed: int = 0) -> None:
        self.model = model
        self.effects = Effects(model.order, quiet, seed)
        self._program = CompiledModel(model, self.effects.get_operators())
        self._compiled_terms: dict[Term, Callable[..., Value]] = {}
        self._compiled_searches: dict[tuple[bool, SearchMode], Callable[..., Iterator[PartialState]]] = {}
        self._constraint = And(model.constraints)
        self._action_constraint = And(model.action_constraints)
        self._program.analysis.add_root(model.init)
        self._program.analysis.add_root(model.next)
        self._variable_count = self._program.analysis.variable_count
        for check in model.checks:
            self._program.analysis.add_root(check.term)

    def generate_initial_states(self, choice_witnesses: ChoiceWitnesses | None = None) -> Iterator[State]:
        """Generate the initial states lazily, in TLC's order and with TLC's multiplicity."""
        return self._generate_states(None, choice_witnesses)

    def generate_successors(
        self, state: State, choice_witnesses: ChoiceWitnesses | None = None
    ) -> Iterator[State]:
        """Generate the successors of `state` in TLC's order and multiplicity, ignoring the constraints."""
        return self._generate_states(state, choice_witnesses)

    @contextmanager
    def limit_enumeration(self, max_elements: int) -> Iterator[None]:
        """Within the block, make a lazy enumeration raise `LimitError` after `max_elements` elements."""
        enumerator = self._program.enumerator
        previous_limit, enumerator.max_elements = enumerator.max_elements, max_elements
        try:
            yield
        finally:
            enumerator.max_elements = previous_limit

    def _generate_states(
        self, state: State | None, choice_witnesses: ChoiceWitnesses | None
    ) -> Iterator[State]:
        if choice_witnesses:
            return (
                successor.state for successor in self.generate_labeled_successors(state, choice_witnesses)
            )
        variable_count = len(self.model.variables)
        if self._is_always_complete[state is None]:
            return self._locate_errors(map(tuple, self._search_action(state, _DEFAULT_MODE)))
        return self._locate_errors(
            self._complete_state(state, partial[:variable_count])
            for partial in self._search_action(state, _DEFAULT_MODE)
        )

    @cached_property
    def _is_always_complete(self) -> list[bool]:
        """For Next and for Init, whether each solution assigns exactly the state variables."""
        analysis, state_bits = self._program.analysis, self._program.state_bits
        has_no_hidden_variables = self._variable_count == len(self.model.variables)
        return [
            has_no_hidden_variables and analysis.get_assigned_variables(root) & state_bits == state_bits
            for root in (self.model.next, self.model.init)
        ]

    def generate_labeled_successors(
        self, state: State | None, choice_witnesses: ChoiceWitnesses | None = None
    ) -> Iterator[LabeledSuccessor]:
        """Generate the successors of `state`, or the initial states if it is None, with their actions.

        Unless `choice_witnesses` is None, multiplicities may be lower than TLC's.
        """
        return self._locate_errors(self._search_labeled_successors(state, choice_witnesses))

    def find_step(
        self, state: State | None, target: State, choice_witnesses: ChoiceWitnesses | None = None
    ) -> LabeledSuccessor | None:
        """Return the first step from `state` to `target`, or None, without enumerating other successors."""
        # Random choices are reproduced only if the entire search is repeated.
        has_target = not self._get_root_action(state).dependencies.effects & RANDOM_OPERATORS
        successors = self._locate_errors(
            self._search_labeled_successors(state, choice_witnesses or {}, target if has_target else None)
        )
        return next((successor for successor in successors if successor.state == target), None)

    def _search_labeled_successors(
        self, state: State | None, choice_witnesses: ChoiceWitnesses | None, target: State | None = None
    ) -> Iterator[LabeledSuccessor]:
        mode = SearchMode(
            is_labeled=True,
            is_guided=choice_witnesses is not None,
            has_target=target is not None,
            witnessed_terms=frozenset(choice_witnesses or ()),
        )
        for partial in self._search_action(
            state, mode, *((target, choice_witnesses) if mode.is_guided else ())
        ):
            action, symbols = partial[-1] or (None, ())
            yield LabeledSuccessor(
                self._complete_state(state, partial[: len(self.model.variables)], action), action, symbols
            )

    def _get_root_action(self, state: State | None) -> Term:
        return self.model.init if state is None else self.model.next

    def _search_action(
        self, state: State | None, mode: SearchMode, *guide_arguments: object
    ) -> Iterator[PartialState]:
        key = state is None, mode
        if key not in self._compiled_searches:
            self._require_state(self._get_root_action(state), state)
            self._compiled_searches[key] = self._program.compile_unit(
                SearchUnit(self._get_root_action(state), mode=mode)
            )
        self.effects.begin_expansion(state)
        return self._compiled_searches[key](
            state, [None] * (self._variable_count + mode.is_labeled), *guide_arguments
        )

    def _complete_state(
        self, state: State | None, partial: PartialState, action: Action | None = None
    ) -> State:
        if None in partial:
            name = self.model.variables[partial.index(None)].name
            subject = action.name if action else "the initial predicate" if state is None else "the action"
            message = f"{subject} gives no value to {name}" + ("" if state is None else "'")
            raise EvaluationError(message, (action or self._get_root_action(state)).location)
        return tuple(partial)

    def _locate_errors(self, items: Iterator[Value]) -> Iterator[Value]:
        try:
            yield from items
        except (SmtmcError, RecursionError) as error:
            self.raise_located_error(error)

    def raise_located_error(self, error: SmtmcError | RecursionError, term: Term | None = None) -> NoReturn:
        """Raise an `error` of compiled code with its source location, which defaults to that of `term`."""
        located_error = self._program.locate_error(error)
        located_error.location = located_error.location or (term.location if term else None)
        raise located_error.with_traceback(None) from None

    def format_action_label(self, successor: LabeledSuccessor, state: State | None) -> str:
        """Return the name and the arguments of the action that leads from `state` to `successor`."""
        if successor.action is None:
            return "Init" if state is None else "Next"
        arguments = [
            "_" if value is None else self.model.order.format_value(value)
            for value in self.evaluate_arguments(successor, state)
        ]
        return successor.action.name + (f"({', '.join(arguments)})" if arguments else "")

    def evaluate_arguments(self, successor: LabeledSuccessor, state: State | None) -> list[Value | None]:
        """Return the arguments of the action that leads from `state` to `successor`."""
        if successor.action is None:
            return []
        bindings = dict(zip(successor.action.symbols, successor.symbols, strict=True))
        arguments: list[Value | None] = [None] * len(successor.action.args)
        for index, arg in enumerate(successor.action.args):
            # Arguments are lazy, so one may have no value, and one with effects has no fixed value.
            with suppress(SmtmcError):
                if not (arg.dependencies.effects or arg.dependencies.is_temporal):
                    arguments[index] = self.evaluate_term(arg, state, successor.state, bindings)
        return arguments

    def compile_term(self, term: Term) -> Callable[..., Value]:
        """Return a function of the state, the successor and the values of `term.free_symbols`.

        It is meant for hot loops. The caller passes its errors to `raise_located_error`.
        """
        if term not in self._compiled_terms:
            self._program.analysis.add_root(term)
            self._compiled_terms[term] = self._program.compile_unit(EvaluationUnit(term, is_entry_point=True))
        return self._compiled_terms[term]

    def _require_state(self, term: Term, state: State | None) -> None:
        if state is None and term.dependencies.reads:
            raise EvaluationError(
                "this expression reads a state variable, but there is no current state", term.location
            )

    def evaluate_term(
        self,
        term: Term,
        state: State | None = None,
        successor: State | None = None,
        bindings: Mapping[Symbol, Value] = frozendict(),
    ) -> Value:
        try:
            self._require_state(term, state)
            evaluate = self.compile_term(term)
            primed = successor or (None,) * term.dependencies.primes.bit_length()
            return evaluate(state, primed, *[bindings[symbol] for symbol in term.free_symbols])
        except (SmtmcError, RecursionError) as error:
            self.raise_located_error(error, term)

    def evaluate_predicate(
        self,
        term: Term,
        state: State | None = None,
        successor: State | None = None,
        bindings: Mapping[Symbol, Value] = frozendict(),
    ) -> bool:
        value = self.evaluate_term(term, state, successor, bindings)
        try:
            return require_boolean(value)
        except EvaluationError as error:
            self.raise_located_error(error, term)

    def compile_function(self, term: Term) -> Callable[..., Value]:
        """Return the stateless `term` as a function of the values of `term.free_symbols`."""
        evaluate = self.compile_term(term)

        def evaluate_function(*values: Value) -> Value:
            try:
                return evaluate(None, (), *values)
            except (SmtmcError, RecursionError) as error:
                self.raise_located_error(error, term)

        return evaluate_function

    def satisfies_constraints(self, state: State, predecessor: State | None = None) -> bool:
        """Check the state constraints on `state`, and the action constraints on the step to it."""
        try:
            if self.compile_term(self._constraint)(state, ()) is not TRUE:
                return False
        except (SmtmcError, RecursionError) as error:
            self.raise_located_error(error)
        if predecessor is None or not self.model.action_constraints:
            return True
        self.effects.level -= 1
        try:
            return self.evaluate_predicate(self._action_constraint, predecessor, state)
        finally:
            self.effects.level += 1

    def compute_symmetry_group(self) -> list[dict[Value, Value]]:
        """Return the group that the model's SYMMETRY generates, without the identity."""
        term = self.model.symmetry
        return generate_group(self.evaluate_term(term), self.model.order, term.location) if term else []
