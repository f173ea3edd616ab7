"""Differential testing of a model's translation against CPython, on a seeded sample of its inputs."""

import heapq
import itertools
import math
import random
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from smtmc.evaluator.compiler.term_analysis import TermAnalysis
from smtmc.evaluator.evaluator import Evaluator
from smtmc.frontends.python.argument_sampling import ArgumentSampler, count_elements
from smtmc.frontends.python.tuning import TUNING
from smtmc.model.errors import EvaluationError, InternalError, LimitError, SmtmcError
from smtmc.model.model import ChoiceWitnesses, Model
from smtmc.model.terms import (
    Action,
    And,
    Assign,
    Bind,
    Const,
    Foreign,
    If,
    Or,
    Pick,
    Symbol,
    Term,
    make_op,
    walk_terms,
)
from smtmc.model.values import FALSE, TRUE, Fn, State, Value

# The arguments of a call, by the term that chooses each.
type Choices = dict[Bind | Pick, Value]


@dataclass(eq=False)
class Node:
    """A sampled state, or with `state` None an exception in the step from `parent`."""

    state: State | None
    parent: Node | None
    choices: Choices
    depth: int = 0
    is_terminal: bool = False


class _Comparison(NamedTuple):
    call: Foreign
    translation: Term
    cost: int


class _Transition(NamedTuple):
    """An action with its constant arguments. `binders` choose the others."""

    binders: tuple[Bind, ...]
    comparison: _Comparison


class DifferentialTest:
    """`compare_samples` sets `difference` for the first input on which CPython and the translation differ."""

    def __init__(self, model: Model, seed: int, work: int, max_depth: int | None) -> None:
        self.evaluator = Evaluator(model, quiet=True)
        self.difference: InternalError | None = None
        self.nodes: list[Node] = []
        self._model, self._rng = model, random.Random(seed)
        self._initial_work = self._remaining_work = work
        self._max_depth = math.inf if max_depth is None else max_depth
        self._transitions = list(_find_transitions(model.next))
        roots = [*(check.term for check in model.checks), *model.constraints, *model.predicates.values()]
        self._predicates = [_create_comparison(term) for term in walk_terms(*roots) if _is_translated(term)]
        self._domains = {
            binder: _create_comparison(binder.domain)
            for transition in self._transitions
            for binder in transition.binders
            if isinstance(binder.domain, Foreign)
        }
        self._get_sampler = cache(
            lambda comparison: ArgumentSampler(model.order, self._rng, comparison.translation)
        )
        self._depths: dict[State, int] = {}
        self._frontier = _Frontier(self._rng)

    def compare_samples(self) -> None:
        # Function proofs have a call for each initial state, and no steps.
        if isinstance(self._model.init, Or):
            self._sample_proofs(self._model.init.args)
            return
        initial_states = list(self.evaluator.generate_initial_states())
        for state in self._rng.sample(initial_states, min(len(initial_states), self._remaining_work // 4)):
            self._add_node(Node(state, None, {}), None)
        while node := self._frontier.pop_node():
            self._expand_node(node)
            if self._remaining_work <= 0:
                break

    def build_path(self, last: Node) -> tuple[list[State], ChoiceWitnesses]:
        """Return the states that lead to `last`, and the choice witnesses that replay them."""
        choice_witnesses: ChoiceWitnesses = {
            binder: [] for transition in self._transitions for binder in transition.binders
        }
        states = []
        node: Node | None = last
        while node:
            states.append(node.state)
            for binder, value in node.choices.items():
                if value not in choice_witnesses.setdefault(binder, []):
                    choice_witnesses[binder].append(value)
            node = node.parent
        return [state for state in reversed(states) if state is not None], choice_witnesses

    def _sample_proofs(self, inits: Sequence[Term]) -> None:
        for init, comparison in zip(inits, self._predicates, strict=True):
            match init:
                case And((Assign(_, Const(name)), Pick() as pick)):
                    count = max(
                        self._initial_work // len(inits) // comparison.cost, TUNING.min_calls_per_proof
                    )
                    for arguments in self._get_sampler(comparison).sample_domain(pick.domain, count):
                        self.nodes.append(Node((name, arguments), None, {pick: arguments}))
                        self._compare_results(comparison, (name, arguments))
                case _:
                    raise InternalError("cannot sample the arguments of a proof", comparison.call.location)

    def _expand_node(self, node: Node) -> None:
        assert node.state is not None
        node.is_terminal = True
        for transition in self._transitions:
            for choices in self._sample_choices(node, transition, {}):
                successor = self._compare_results(transition.comparison, node.state, None, choices)
                if successor is FALSE:
                    continue
                node.is_terminal = False
                if isinstance(successor, EvaluationError):
                    self.nodes.append(Node(None, node, choices))
                elif type(successor) is tuple and successor != node.state and node.depth < self._max_depth:
                    self._add_node(Node(successor, node, choices, node.depth + 1), transition.comparison.call)

    def _sample_choices(self, node: Node, transition: _Transition, choices: Choices) -> Iterator[Choices]:
        if len(choices) == len(transition.binders):
            yield choices
            return
        assert node.state is not None
        binder = transition.binders[len(choices)]
        count = max(round(TUNING.max_arguments_per_state ** (1 / len(transition.binders))), 4)
        if binder in self._domains:
            domain = self._compare_results(self._domains[binder], node.state, None, choices)
            if isinstance(domain, SmtmcError):
                self.nodes.append(Node(None, node, choices))
                return
            size = len(domain)
            values: Sequence[Value] = self._rng.sample(
                self._model.order.sort_values(domain), min(size, count)
            )
        else:
            size = count_elements(binder.domain)
            values = self._get_sampler(transition.comparison).sample_domain(binder.domain, count)
        # An argument that is not sampled may enable the action.
        node.is_terminal &= size <= count
        for value in values:
            yield from self._sample_choices(node, transition, choices | {binder: value})

    def _add_node(self, node: Node, action: Hashable) -> None:
        state, previous = node.state, node.parent and node.parent.state
        assert state is not None
        self.nodes.append(node)
        is_new = state not in self._depths
        for comparison in self._predicates:
            if not comparison.call.dependencies.primes:
                if is_new:
                    self._compare_results(comparison, state)
            elif previous:
                self._compare_results(comparison, previous, state)
        # A shorter path leaves more steps within `max_depth`.
        if is_new or node.depth < self._depths[state] <= self._max_depth < math.inf:
            self._depths[state] = node.depth
            features = list(_find_changed_leaves(previous, state))
            # Charging for size bounds the work on values that grow exponentially.
            self._remaining_work -= (
                sum(_measure_leaf(leaf) for _, leaf in features) // TUNING.terms_per_work_unit
            )
            if all(self._evaluate_term(term, state) is TRUE for term in self._model.constraints):
                self._frontier.push_node(node, [action, *features])

    def _evaluate_term(
        self, term: Term, state: State, successor: State | None = None, choices: Choices | None = None
    ) -> Value | SmtmcError:
        try:
            return self.evaluator.evaluate_term(term, state, successor, _get_bindings(choices or {}))
        except (EvaluationError, LimitError) as error:
            return error

    def _compare_results(
        self,
        comparison: _Comparison,
        state: State,
        successor: State | None = None,
        choices: Choices | None = None,
    ) -> Value | SmtmcError:
        """Return the result of the CPython function, or its error."""
        expected = self._evaluate_term(comparison.call, state, successor, choices)
        self._remaining_work -= 1 if expected is FALSE else comparison.cost
        if self.difference or isinstance(expected, LimitError):
            return expected
        actual = self._evaluate_term(comparison.translation, state, successor, choices)
        both_fail = isinstance(expected, EvaluationError) and isinstance(actual, EvaluationError)
        if expected != actual and not both_fail and not isinstance(actual, LimitError):
            call = comparison.call
            arguments = [self._evaluate_term(term, state, successor, choices) for term in call.args]
            name, inputs = self._describe_call(call, arguments)
            self.difference = InternalError(
                f"the translation of {name} differs from CPython for {inputs}: "
                f"CPython {self._describe_result(expected)}, the translation {self._describe_result(actual)}",
                call.location,
            )
            # The sample continues, to find a violation that the difference hides.
            self._remaining_work += self._initial_work
        return expected

    def _describe_call(self, call: Foreign, arguments: list[Value]) -> tuple[str, str]:
        name = call.function.__name__ + (f" (line {call.location.line})" if call.location else "")
        if isinstance(self._model.init, Or):
            return name, f"the arguments ({self._format_fields(dict(arguments[0]))})"
        variable_count = len(self._model.variables)
        inputs, rest = (
            f"the state {self._format_state(arguments[:variable_count])}",
            arguments[variable_count:],
        )
        if call.dependencies.primes:
            return name, f"{inputs} and its successor {self._format_state(rest)}"
        return (
            name,
            f"{inputs} and the arguments {self._model.order.format_value(tuple(rest))}" if rest else inputs,
        )

    def _describe_result(self, result: Value | SmtmcError) -> str:
        if isinstance(result, SmtmcError):
            return f"fails ({result.message})"
        format_result = self._format_state if type(result) is tuple else self._model.order.format_value
        return f"gives {format_result(result)}"

    def _format_state(self, state: Sequence[Value]) -> str:
        names = [variable.name for variable in self._model.variables]
        return f"({self._format_fields(dict(zip(names, state, strict=True)))})"

    def _format_fields(self, fields: dict[str, Value]) -> str:
        return ", ".join(f"{name}={self._model.order.format_value(value)}" for name, value in fields.items())


class _Frontier:
    """Alternates between the shallowest node, the deepest node and the node with the rarest feature."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._heaps: list[list[tuple[tuple[int, ...], float, Node]]] = [[], [], []]
        self._schedule = itertools.cycle([0, 2, 1, 2])
        self._pending: set[Node] = set()
        self._feature_counts: Counter[Hashable] = Counter()

    def push_node(self, node: Node, features: list[Hashable]) -> None:
        self._feature_counts.update(features)
        frequency = min(map(self._feature_counts.__getitem__, features))
        self._pending.add(node)
        priorities = (node.depth,), (-node.depth,), (frequency, -node.depth)
        for heap, priority in zip(self._heaps, priorities, strict=True):
            heapq.heappush(heap, (priority, self._rng.random(), node))

    def pop_node(self) -> Node | None:
        heap = self._heaps[next(self._schedule)]
        while self._pending:
            if (node := heapq.heappop(heap)[-1]) in self._pending:
                self._pending.remove(node)
                return node
        return None


def has_translation(model: Model) -> bool:
    return any(map(_is_translated, walk_terms(model.next, *(check.term for check in model.checks))))


def _is_translated(term: Term) -> bool:
    return isinstance(term, Foreign) and term.body is not None


def _create_comparison(call: Term, translation: Term | None = None) -> _Comparison:
    assert isinstance(call, Foreign)
    translation = translation or call.body
    assert translation
    # `estimate_cost` accounts for loops, but is capped.
    size = sum(1 for _ in walk_terms(translation)) + TermAnalysis(0).estimate_cost(translation) // 2
    return _Comparison(call, translation, 1 + size // TUNING.terms_per_work_unit)


def _find_transitions(term: Term, binders: tuple[Bind, ...] = ()) -> Iterator[_Transition]:
    """Decompose the `next` that `assembly` builds."""
    match term:
        case Const():
            pass
        case Or(parts):
            for part in parts:
                yield from _find_transitions(part, binders)
        case Bind("exists", _, _, body):
            yield from _find_transitions(body, (*binders, term))
        case Action(_, _, And((Foreign(_, (call,), Term() as guard), *assignments))):
            fields = [assignment.children[1].children[-1] for assignment in assignments]
            yield _Transition(
                binders, _create_comparison(call, If(guard, make_op("tuple", *fields), Const(FALSE)))
            )
        case _:
            raise InternalError("cannot sample the steps of an action", term.location)


def _get_bindings(choices: Choices) -> dict[Symbol, Value]:
    return {binder.bound_symbols[0]: value for binder, value in choices.items()}


def _find_changed_leaves(
    old: Value, new: Value, path: tuple[Hashable, ...] = ()
) -> Iterator[tuple[Hashable, Value]]:
    """Yield the scalars, sizes and set elements of `new` that differ from `old`, each with its path."""
    if old == new:
        return
    if type(new) is frozenset:
        yield path, len(new)
        yield from ((path, (element,)) for element in (new - old if type(old) is frozenset else new))
    elif type(new) is tuple:
        old_items = old if type(old) is tuple else ()
        if len(old_items) != len(new):
            yield path, len(new)
        for index, item in enumerate(new):
            old_item = old_items[index] if index < len(old_items) else None
            yield from _find_changed_leaves(old_item, item, (*path, index))
    elif type(new) is Fn:
        for key, item in new.items():
            yield from _find_changed_leaves(old.get(key) if type(old) is Fn else None, item, (*path, key))
    else:
        yield path, new


def _measure_leaf(leaf: Value) -> int:
    return leaf.bit_length() if type(leaf) is int else len(leaf) if type(leaf) is str else 1
