"""Evaluates random constant definitions once, so that all engines of a run see the same values."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from functools import cache

from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import EvaluationError, LimitError, UnsupportedError
from smtmc.model.model import Model
from smtmc.model.operators import RANDOM_OPERATORS
from smtmc.model.order import abbreviate_text
from smtmc.model.terms import Call, Const, Definition, Foreign, Term, Var, walk_terms
from smtmc.model.values import Value

_ALLOWED_EFFECTS = RANDOM_OPERATORS | {"print"}
_MAX_VALUE_CHARACTERS = 60


def evaluate_random_constants(model: Model, seed: int) -> Model:
    """Give each random definition that has a `DrawKey` a deterministic body, and name it in the warnings.

    The terms of `model` are changed in place. A definition that has no value fails where it is used.
    """
    roots = [model.init, model.next, *model.fairness, *model.constraints, *model.action_constraints]
    roots += [*(check.term for check in model.checks), *model.predicates.values()]
    roots += filter(None, [model.view, model.symmetry, model.alias])
    terms = list(walk_terms(*(root for root in roots if root.dependencies.effects & RANDOM_OPERATORS)))
    if not terms:
        return model
    sampler = _Sampler(model, seed, terms)
    for definition in _find_keyed_definitions(terms):
        sampler.draw_definition(definition)
    if not sampler.descriptions:
        return model
    warning = f"the result is for random constants drawn with seed {seed}: {', '.join(sampler.descriptions)}"
    return replace(model, warnings=(*model.warnings, warning))


def _find_keyed_definitions(terms: list[Term]) -> list[Definition]:
    return [term.definition for term in terms if isinstance(term, Call) and term.definition.draw_key]


class _Sampler:
    def __init__(self, model: Model, seed: int, terms: list[Term]) -> None:
        self.descriptions: dict[str, None] = {}
        self._model = model
        self._seed = seed
        self._evaluator = Evaluator(model, seed=seed)
        self._nodes = [*terms, *(term.definition for term in terms if isinstance(term, Call))]
        self._constants: dict[Hashable, Const] = {}
        self._visited: set[Definition] = set()

    def draw_definition(self, definition: Definition) -> None:
        if definition in self._visited or not definition.dependencies.effects & RANDOM_OPERATORS:
            return
        self._visited.add(definition)
        for dependency in _find_keyed_definitions(list(walk_terms(definition.body))):
            self.draw_definition(dependency)
        dependencies = definition.dependencies
        if not (dependencies.effects & RANDOM_OPERATORS and dependencies.effects <= _ALLOWED_EFFECTS):
            return
        if definition.params:
            self._replace_body(definition, self._build_lookup(definition))
        elif dependencies.is_stateless and not dependencies.free_symbols:
            with suppress(EvaluationError, LimitError, UnsupportedError):
                self._replace_body(definition, self._draw_constant(definition))

    def _draw_constant(self, definition: Definition) -> Const:
        key = definition.draw_key
        assert key
        if key not in self._constants:
            value = self._evaluator.evaluate_term(definition.body)
            self._constants[key] = Const(value)
            text = abbreviate_text(self._model.order.format_value(value), _MAX_VALUE_CHARACTERS)
            self.descriptions[f"{key.name} = {text}"] = None
        return self._constants[key]

    def _build_lookup(self, definition: Definition) -> Foreign:
        """Return a pure function whose random choices depend only on the seed and the first argument."""
        key, body = definition.draw_key, definition.body
        assert key
        evaluator, symbols = Evaluator(self._model, seed=self._seed), (*definition.params, *body.free_symbols)
        # The body reads variables only through the arguments of an inlined operator.
        variables = [
            Var(variable, primed)
            for primed, bits in ((False, body.dependencies.reads), (True, body.dependencies.primes))
            for variable in self._model.variables
            if bits >> variable.index & 1
        ]

        @cache
        def draw_value(*values: Value) -> Value:
            evaluator.effects.begin_expansion((key.name, values[0]))
            state, successor = rows = [[None] * len(self._model.variables) for _ in range(2)]
            for var, value in zip(variables, values[len(symbols) :], strict=True):
                rows[var.primed][var.variable.index] = value
            bindings = dict(zip(symbols, values, strict=False))
            return evaluator.evaluate_term(body, tuple(state), tuple(successor), bindings)

        self.descriptions[f"{key.name}, for each key"] = None
        return Foreign(draw_value, (*symbols, *variables), location=body.location)

    def _replace_body(self, definition: Definition, body: Term) -> None:
        definition.body, definition.is_recursive = body, False
        for node in self._nodes:
            vars(node).pop("dependencies", None)
