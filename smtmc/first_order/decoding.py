"""Finds a small concrete state in which an obligation fails. All constants must be fixed."""

from collections.abc import Callable, Sequence
from typing import Any

import z3

from smtmc.first_order import logic
from smtmc.first_order.checker import InductionChecker, Obligation
from smtmc.first_order.encoding.values import (
    BOOLEAN,
    Encoded,
    Function,
    Item,
    List,
    Record,
    Scalar,
    Set,
    encode_equality,
    encode_forall,
)
from smtmc.first_order.logic import Formula
from smtmc.first_order.solver import Attempt
from smtmc.first_order.tuning import TUNING
from smtmc.first_order.types import LiteralType
from smtmc.model.model import ChoiceWitnesses
from smtmc.model.values import State, Value, make_boolean, make_function_value

# Takes the function that evaluates a quantifier-free term in a model.
type Decoder = Callable[[Callable[[Formula], Any]], Value]


class _Materializer:
    """Restricts values to `size` items, or elements of each shape, so that a model determines them."""

    def __init__(self, size: int) -> None:
        self.constraints: list[Formula] = []
        # Formulas that make the values smaller.
        self.preferences: list[Formula] = []
        self._size = size

    def _name_term(self, term: Formula) -> Formula:
        if term.is_constant():
            return term
        symbol = logic.create_symbol("value", term.get_type())
        self.constraints.append(logic.make_equal(symbol, term))
        return symbol

    def materialize_value(self, value: Encoded, is_used: Formula) -> Decoder:
        """Return a decoder of `value`, which is valid where `is_used` holds."""
        alternatives = [
            (self._name_term(guard), self._materialize_item(item, logic.make_and(is_used, guard)))
            for guard, item in value
        ]
        return lambda evaluate: next(
            (decode(evaluate) for guard, decode in alternatives if evaluate(guard)), frozenset()
        )

    def _materialize_item(self, item: Item, is_used: Formula) -> Decoder:
        match item:
            case Scalar(LiteralType(literal)):
                return lambda evaluate: literal
            case Scalar(variant, term):
                symbol = self._name_term(term)
                if variant == BOOLEAN:
                    return lambda evaluate: make_boolean(evaluate(symbol))
                limit = TUNING.small_integer_limit
                self.preferences.append(logic.make_between(logic.ZERO, symbol, logic.make_integer(limit)))
                return lambda evaluate: evaluate(symbol)
            case Record(keys, fields):
                decoders = [self.materialize_value(field, is_used) for field in fields]
                return lambda evaluate: make_function_value(
                    {key: decode(evaluate) for key, decode in zip(keys, decoders, strict=True)}
                )
            case List():
                return self._materialize_list(item, is_used)
            case Set():
                elements = self._materialize_elements(item, is_used)
                return lambda evaluate: frozenset(
                    decode(evaluate) for guard, _, decode in elements if evaluate(guard)
                )
        return self._materialize_function(item, is_used)

    def _materialize_list(self, items: List, is_used: Formula) -> Decoder:
        length, indices = self._name_term(items.length), list(map(logic.make_integer, range(self._size + 1)))
        self.constraints.append(logic.make_implies(is_used, logic.make_le(length, indices[-1])))
        self.preferences += [logic.make_le(length, index) for index in indices[:-1]]
        decoders = [
            self.materialize_value(
                items.get_item(index), logic.make_and(is_used, logic.make_le(index, length))
            )
            for index in indices[1:]
        ]
        return lambda evaluate: tuple(decode(evaluate) for decode in decoders[: evaluate(length)])

    def _materialize_elements(
        self, elements: Set, is_used: Formula
    ) -> list[tuple[Formula, Encoded, Decoder]]:
        # The variables of each copy of a case are the unknown components of one element.
        cases = elements.list_cases()
        for _ in range(self._size - 1):
            cases += [case for case in elements.list_cases() if case.variables]
        entries = []
        for variables, guard, value in cases:
            is_present = self._name_term(
                logic.make_and(guard, logic.create_symbol("present", logic.BOOL)) if variables else guard
            )
            self.preferences.append(logic.make_not(is_present))
            entries.append(
                (is_present, value, self.materialize_value(value, logic.make_and(is_used, is_present)))
            )
        if any(case.variables for case in cases):
            is_covered = encode_forall(
                elements,
                lambda element: logic.disjoin(
                    logic.make_and(guard, encode_equality(element, value)) for guard, value, _ in entries
                ),
            )
            self.constraints.append(logic.make_implies(is_used, is_covered))
        return entries

    def _materialize_function(self, function: Function, is_used: Formula) -> Decoder:
        entries = [
            (guard, decode_key, self.materialize_value(function.apply(key), logic.make_and(is_used, guard)))
            for guard, key, decode_key in self._materialize_elements(function.domain, is_used)
        ]
        return lambda evaluate: make_function_value(
            {
                decode_key(evaluate): decode(evaluate)
                for guard, decode_key, decode in entries
                if evaluate(guard)
            }
        )


def find_small_step(
    checker: InductionChecker, obligation: Obligation, hypotheses: Sequence[Formula]
) -> tuple[State | None, ChoiceWitnesses] | None:
    """Return a state, None for Init, and the choices with which `obligation` fails according to Z3."""
    system = checker.system
    choices = obligation.branch.choices if obligation.branch else ()
    for size in TUNING.counterexample_sizes:
        materializer = _Materializer(size)
        state = () if obligation.is_initial else system.state
        state_decoders = [materializer.materialize_value(value, logic.TRUE) for value in state]
        choice_decoders = [materializer.materialize_value(value, logic.TRUE) for _, value in choices]
        premises = () if obligation.is_initial else hypotheses
        formulas = [*system.assumptions, *premises, obligation.goal, *materializer.constraints]
        if evaluate := _find_preferred_model(checker, formulas, materializer.preferences):
            # With no witness for the other choices, the evaluator enumerates no infinite set.
            witnesses: ChoiceWitnesses = {
                term: []
                for action in (system.init, system.next)
                for branch in (*action.branches, *action.failures)
                for term, _ in branch.choices
            }
            for (term, _), decode in zip(choices, choice_decoders, strict=True):
                witnesses[term].append(decode(evaluate))
            values = tuple(decode(evaluate) for decode in state_decoders)
            return None if obligation.is_initial else values, witnesses
    return None


def _find_preferred_model(
    checker: InductionChecker, formulas: list[Formula], preferences: list[Formula]
) -> Callable[[Formula], Any] | None:
    """Return an evaluation function for a model of `formulas` in which many `preferences` hold."""
    convert_formula = checker.solver.convert_formula
    solver = checker.solver.create_solver(formulas, Attempt(TUNING.counterexample_work_limit))
    if solver.check() != z3.sat:
        return None
    model, remaining_count = solver.model(), TUNING.max_minimization_queries

    def evaluate_term(term: Formula) -> Any:
        value = model.eval(convert_formula(term), model_completion=True)
        return value.as_long() if z3.is_int_value(value) else z3.is_true(value)

    solver.set("rlimit", TUNING.first_work_limit)
    for preference in preferences:
        if not evaluate_term(preference):
            if not remaining_count or preference is logic.FALSE:
                continue
            remaining_count -= 1
            if solver.check(convert_formula(preference)) != z3.sat:
                continue
            model = solver.model()
        solver.add(convert_formula(preference))
    return evaluate_term
