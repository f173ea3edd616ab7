"""A spec with a value for each constant, in which TLA+ text is lowered and evaluated."""

import random
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import count, islice
from typing import NamedTuple

from smtmc.engines.proof.quantified.tuning import TUNING
from smtmc.evaluator.evaluator import Evaluator
from smtmc.frontends.tla.loader import Loader
from smtmc.frontends.tla.parsing.syntax import Declaration, Operator
from smtmc.frontends.tla.resolution.guess import expand_guesses
from smtmc.frontends.tla.resolution.levels import CONSTANT, STATE, summarize_operator
from smtmc.model.errors import LimitError, SmtmcError
from smtmc.model.terms import Bind, Symbol, Term
from smtmc.model.values import State, Value


@dataclass(frozen=True)
class Sort:
    """A constant set over which lemmas quantify. `text` is its TLA+ expression.

    If the elements are sets, `member_sort` is the sort of their members.
    """

    text: str
    is_ordered: bool = False
    is_symmetric: bool = False
    member_sort: Sort | None = None

    @cached_property
    def powerset(self) -> Sort:
        return Sort(f"(SUBSET {self.text})", member_sort=self)


NATURALS, INTEGERS = Sort("Nat", is_ordered=True), Sort("Int", is_ordered=True)


class Signature(NamedTuple):
    """A constant or a definition of the spec, of at most state level."""

    name: str
    arity: int
    is_constant: bool
    is_declared: bool


class SpecInstance:
    """`counter_limit` bounds the integers and the sequence lengths that the constants do not."""

    def __init__(self, loader: Loader, counter_limit: int) -> None:
        model = expand_guesses(loader.build_model())
        checks = tuple(model.get_checks("initial", "invariant", "step"))
        self.model = replace(model, checks=checks, constraints=(), action_constraints=())
        self.evaluator = Evaluator(self.model, quiet=True)
        self.counter_limit = counter_limit
        self._names = loader.root.names
        self.lower_expression = cache(loader.lower_expression)
        self.evaluate_constant = cache(self._evaluate_constant)
        self.list_elements = cache(self._list_elements)
        self.walk_states = self._walk_randomly()

    def is_defined(self, name: str) -> bool:
        return name in self._names

    def generate_unused_names(self, prefix: str) -> Iterator[str]:
        return (name for index in count(1) if not self.is_defined(name := f"{prefix}{index}"))

    @cached_property
    def signatures(self) -> list[Signature]:
        signatures = []
        for name, entity in self._names.items():
            if isinstance(entity, Declaration) and not entity.is_variable:
                signatures.append(Signature(name, entity.arity, True, True))
            elif isinstance(entity, Operator) and entity.location and name.isidentifier():
                level = summarize_operator(entity).level
                is_first_order = not any(param.arity for param in entity.params)
                if level <= STATE and is_first_order and not entity.is_statement:
                    signatures.append(Signature(name, len(entity.params), level == CONSTANT, False))
        return sorted(signatures, key=lambda signature: not signature.is_declared)

    def lower_operator(self, parameter_names: list[str], text: str) -> tuple[list[Symbol], Term]:
        """Return the symbols of `parameter_names`, and the term of `text` in which they are free."""
        term = self.lower_expression("".join(f"\\A {name} \\in {{}} : " for name in parameter_names) + text)
        symbols = []
        for _ in parameter_names:
            assert isinstance(term, Bind)
            symbols.append(term.symbol)
            term = term.body
        return symbols, term

    def _evaluate_constant(self, text: str) -> Value | None:
        with suppress(SmtmcError), self.evaluator.limit_enumeration(TUNING.max_enumerated_elements):
            term = self.lower_expression(text)
            if not term.dependencies.effects:
                return self.evaluator.evaluate_term(term)
        return None

    def _list_elements(self, sort: Sort) -> tuple[Value, ...]:
        if type(elements := self.evaluate_constant(sort.text)) is frozenset:
            return self.model.order.sort_values(elements)
        if sort not in (NATURALS, INTEGERS):
            raise LimitError(f"lemmas cannot range over {sort.text}, which is infinite or too large")
        return tuple(range(-self.counter_limit * (sort == INTEGERS), self.counter_limit + 1))

    def _walk_randomly(self) -> list[State]:
        """Return the states on a few random walks of the evaluator, and their successors."""
        rng, states = random.Random(0), dict[State, None]()
        initial_states = list(islice(self.evaluator.generate_initial_states(), TUNING.max_initial_states))
        states |= dict.fromkeys(initial_states)
        remaining_count = TUNING.max_generated_states
        for _ in range(TUNING.walk_count * bool(initial_states)):
            state = rng.choice(initial_states)
            for _ in range(TUNING.walk_steps):
                steps: dict[str, list[State]] = {}
                for step in islice(self.evaluator.generate_labeled_successors(state), remaining_count):
                    remaining_count -= 1
                    if step.state != state:
                        steps.setdefault(step.action.name if step.action else "", []).append(step.state)
                if not steps:
                    break
                successors = [rng.choice(action_steps) for action_steps in steps.values()]
                states |= dict.fromkeys(successors)
                state = rng.choice(successors)
        return list(states)
