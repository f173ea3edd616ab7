"""The interpreter gives the evaluator's values and successors, and fails wherever the evaluator does."""

from inspect import signature
from itertools import islice, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spec_strategies import HEADER, actions, expressions, initial_predicates

from smtmc.evaluator.evaluator import Evaluator
from smtmc.frontends import tla
from smtmc.interpreter.interpreter import Interpreter
from smtmc.kernels.interpreter import layout
from smtmc.model.errors import SmtmcError
from smtmc.model.model import Model
from smtmc.model.operators import build_operator_table
from smtmc.model.order import Order
from smtmc.model.request import Request
from smtmc.model.terms import Const, Op, Var, Variable
from smtmc.model.values import FALSE, INT, NAT, STRING, TRUE, Fn, intern_model_value

MAX_BYTES = 1 << 28
ORDER = Order(["z", "m2", "a", "m1", "T_b", "T_a"])
M1, M2, M3, TA, TB, UA = map(intern_model_value, ["m1", "m2", "m3", "T_a", "T_b", "U_a"])
LIMIT = layout.INTEGER_LIMIT
SCALARS = [FALSE, TRUE, -2, 0, 1, 2, 3, LIMIT - 1, LIMIT, -LIMIT, -LIMIT - 1, "z", "a", "unranked", ""]
SCALARS += [M1, M2, M3, TA, TB, UA]
SETS = [(), [1], [1, 2], [0, 2, 3], [-LIMIT - 1, 1, LIMIT], ["a", "z", "b"], [M1, M3], [M1, 1], [TA, TB, M2]]
SETS += [[TA, UA], [TA, 1], [1, "a"], [(), (1,), Fn({"a": 1})], [frozenset(), frozenset([2]), frozenset([1])]]
FUNCTIONS = [
    (),
    (1,),
    ("a",),
    (1, 2),
    (M1, 2),
    (2, "a", 3),
    Fn({2: 1}),
    Fn({0: 1, 1: 2}),
    Fn({"a": 1, "z": 2}),
]
FUNCTIONS += [Fn({"a": "a", "z": 2}), Fn({"a": "a", "z": 3}), Fn({M1: (1,), TA: ()})]
VALUES = [*SCALARS, *map(frozenset, SETS), frozenset(range(200)), INT, NAT, STRING, *FUNCTIONS]
VARIABLES = tuple(Variable(name, index) for index, name in enumerate("xyz"))
OPERATORS = build_operator_table(ORDER)
UNARY = ["not", "is_integer", "is_set", "is_function", "is_sequence", "sorted"]


def evaluate_or_none(evaluate, *arguments):
    try:
        return evaluate(*arguments)
    except SmtmcError:
        return None


def interpret_term(interpreter, term, states):
    """Return the value of `term` in each of `states`, or None where the kernel fails."""
    interpreter.compiler.analysis.add_root(term)
    rows = interpreter.values.encode_states(states, len(states[0]))
    value_ids = interpreter.run_rows(interpreter.compiler.compile_value(term), rows).values.tolist()
    return [interpreter.values.decode_value(value_id) if value_id else None for value_id in value_ids]


def make_interpreter():
    return Interpreter(Model("Operators", VARIABLES, Const(FALSE), Const(FALSE), order=ORDER), 1, MAX_BYTES)


@pytest.mark.parametrize(
    "name",
    [
        *UNARY,
        *("iff", "eq", "same", "in", "contains", "subseteq", "lt", "le", "add", "sub", "mul", "div", "mod"),
        *("interval", "set", "union", "intersection", "difference", "flatten", "cardinality", "powerset"),
        *("product", "functions", "tuple", "single", "merge", "apply", "domain", "length", "concatenate"),
        *("append", "tail", "subsequence"),
    ],
)
def test_operator_agrees_with_its_definition(name):
    arity = 1 if name in UNARY else 2 if "*" in str(signature(OPERATORS[name])) else None
    arity = arity or len(signature(OPERATORS[name]).parameters)
    pools = (
        [VALUES, VALUES, [0]] if arity < 3 else [VALUES, [*range(-1, 5), LIMIT, "a"], [*range(-1, 5), "a"]]
    )
    states = list(product(pools[0], pools[1] if arity > 1 else [0], pools[2]))
    term = Op(name, tuple(map(Var, VARIABLES[:arity])))
    expected = [evaluate_or_none(OPERATORS[name], *state[:arity]) for state in states]
    actual = interpret_term(make_interpreter(), term, states)
    # The evaluator alone knows that a product or a function set is empty despite an infinite factor.
    is_lazy = name in ("product", "functions")
    assert [
        (state, value)
        for state, value, expected_value in zip(states, actual, expected, strict=True)
        if value != expected_value and not (is_lazy and value is None and len(expected_value) <= 1)
    ] == []


def test_equal_values_have_one_id_however_they_are_built():
    interpreter = make_interpreter()
    states = list(product(VALUES, VALUES, [0]))
    rows = interpreter.values.encode_states(states, 3)
    pair = interpreter.compiler.compile_value(Op("set", tuple(map(Var, VARIABLES[:2]))))
    expected = [interpreter.values.encode_value(frozenset(state[:2])) for state in states]
    assert interpreter.run_rows(pair, rows).values.tolist() == expected


def test_concurrent_workers_intern_each_value_once():
    model = Model("Pairs", VARIABLES, Const(FALSE), Const(FALSE))
    interpreter = Interpreter(model, 4, MAX_BYTES)
    pair = interpreter.compiler.compile_value(Op("tuple", tuple(map(Var, VARIABLES[:2]))))
    rows = layout.ZERO + np.array(list(product(range(900), range(700), [0])), np.uint32)
    for _ in range(2):  # The hash table grows between the runs.
        value_ids = interpreter.run_rows(pair, np.tile(rows, (4, 1))).values
        assert (
            len(np.unique(value_ids)) == len(rows)
            and (value_ids.reshape(4, -1) == value_ids[: len(rows)]).all()
        )


def load_generated_model(write_spec, init, action, predicate="TRUE"):
    body = "\n    ".join([HEADER, f"Init == {init}", f"Next == {action}", f"Inv == n = n => {predicate}"])
    model = tla.load_model(Request(write_spec(body, "CONSTANT Nil = Nil INIT Init NEXT Next INVARIANT Inv")))
    evaluator = Evaluator(model)
    return model, evaluator, list(islice(evaluator.generate_initial_states(), 0, 2000, 37))


def test_generated_predicates_have_the_evaluators_values(write_spec):
    outcomes = []

    @settings(max_examples=100)
    @given(initial_predicates, expressions("bool"))
    def check_predicate(init, predicate):
        model, evaluator, states = load_generated_model(write_spec, init, "FALSE", predicate)
        term = model.get_checks("invariant")[0].term
        expected = [evaluate_or_none(evaluator.evaluate_term, term, state) for state in states]
        actual = interpret_term(Interpreter(model, 1, MAX_BYTES), term, states or [(0,) * 7])
        outcomes.extend(zip(actual, expected, strict=False))
        assert all(value in (None, expected_value) for value, expected_value in outcomes)

    check_predicate()
    assert outcomes.count((None, None)) > 20 and outcomes.count((FALSE, FALSE)) > 100
    assert outcomes.count((None, TRUE)) + outcomes.count((None, FALSE)) < len(outcomes) / 20


def test_generated_actions_have_the_evaluators_successors_in_order(write_spec):
    successor_counts = []

    @settings(max_examples=100)
    @given(initial_predicates, st.lists(actions(), min_size=1, max_size=2))
    def check_action(init, disjuncts):
        model, evaluator, states = load_generated_model(write_spec, init, " \\/ ".join(disjuncts))
        interpreter = Interpreter(model, 1, MAX_BYTES)
        action, values = interpreter.compiler.compile_action(model.next, False), interpreter.values
        for state in states[:8]:
            result = interpreter.run_rows(action, values.encode_states([state], len(state)))
            if result.values[0]:
                actual = list(map(values.decode_state, result.output.reshape(-1, len(state))))
                assert actual == list(evaluator.generate_successors(state))
                successor_counts.append(len(actual))

    check_action()
    assert sum(count > 1 for count in successor_counts) > 50


def test_a_huge_universal_action_fails_before_it_overflows_the_stack(write_spec):
    body = """
        VARIABLE x
        Init == x = 0
        Next == \\A i \\in 1..(IF x = 0 THEN 2000000 ELSE 1) :
            i > 0 /\\ i > -1 /\\ i > -2 /\\ i > -3 /\\ i > -4 /\\ i > -5 /\\ x' = 1
        """
    model = tla.load_model(Request(write_spec(body)))
    interpreter, states = Interpreter(model, 2, MAX_BYTES), [(index,) for index in range(600)]
    action = interpreter.compiler.compile_action(model.next, False)
    result = interpreter.run_rows(action, interpreter.values.encode_states(states, 1))
    assert result.values.tolist() == [layout.NO_VALUE] + [layout.FALSE] * 599
