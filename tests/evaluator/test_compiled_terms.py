"""Differential tests of the compiled code against the operator table and a tree-walking interpreter."""

import itertools
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smtmc.evaluator.compiler.fast_paths import _CASES
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model import operators
from smtmc.model.errors import EvaluationError, SmtmcError
from smtmc.model.model import Model
from smtmc.model.order import Order
from smtmc.model.terms import (
    Action,
    And,
    Assign,
    Bind,
    Call,
    Const,
    Except,
    Fold,
    Hide,
    If,
    Named,
    Op,
    Or,
    Pick,
    Symbol,
    Var,
    Variable,
    make_let,
    make_op,
)
from smtmc.model.values import FALSE, NAT, TRUE, Fn, intern_model_value, make_boolean, make_function_value

ORDER = Order()
TABLE = operators.build_operator_table(ORDER)
VARIABLES = X, Y = Variable("x", 0), Variable("y", 1)
HIDDEN = Variable("x", 2), Variable("y", 3)
NIL = intern_model_value("Nil")
VALUES = [
    *(
        TRUE,
        FALSE,
        -1,
        0,
        1,
        2,
        "",
        "a",
        NIL,
        intern_model_value("T_a"),
        intern_model_value("T_b"),
        intern_model_value("U_a"),
        NAT,
    ),
    *map(
        frozenset, [(), (1,), (1, 2), ("a",), (NIL, 1), (intern_model_value("T_a"),), ((1,),), (frozenset(),)]
    ),
    *((), (1,), ("a",), (1, 2), Fn(a=1), Fn(a="a"), Fn(b=1), Fn({0: 1, 1: 2}), Fn({TRUE: 1})),
]


def make_evaluator(action=None):
    return Evaluator(Model("M", VARIABLES, Const(FALSE), action or Const(FALSE)))


def capture_outcome(compute, *args):
    try:
        value = compute(*args)
    except SmtmcError as error:
        return type(error), error.message
    return type(value), value


UNARY = ["not", "cardinality", "sorted", "domain", "length", "tail", "flatten"]
UNARY += [name for name in _CASES if name.startswith("is_")]
BINARY = ["eq", "iff", "set", "tuple"]
BINARY += [name for name in _CASES if name in TABLE and name not in UNARY]


@pytest.mark.parametrize("name", UNARY + BINARY)
def test_fast_paths_agree_with_the_operator_table(name):
    evaluator = make_evaluator()
    symbols = [Symbol("a")] if name in UNARY else [Symbol("a"), Symbol("b")]
    # The compiler knows the type of a constant, and emits specialized code for it.
    terms = [make_op(name, *symbols)]
    terms += [make_op(name, *map(Const, [value] * len(symbols))) for value in VALUES]
    if name in BINARY:
        terms += [make_op(name, Const(value), symbols[1]) for value in VALUES]
        terms += [make_op(name, symbols[0], Const(value)) for value in VALUES]
    for term in terms:
        for values in itertools.product(VALUES, repeat=len(term.free_symbols)):
            bindings = dict(zip(term.free_symbols, values, strict=True))
            expected = capture_outcome(
                TABLE[name], *(interpret_term(arg, (), {}, bindings) for arg in term.args)
            )
            assert capture_outcome(evaluator.compile_function(term), *values) == expected, (term.args, values)


def interpret_term(term, state, primed, bindings):
    def evaluate_subterm(part, *pairs):
        return interpret_term(part, state, primed, bindings | dict(pairs))

    def evaluate_condition(part, *pairs):
        return operators.require_boolean(evaluate_subterm(part, *pairs))

    match term:
        case Const(constant):
            return constant
        case Symbol():
            return bindings[term]
        case Var(variable, False):
            return state[variable.index]
        case Var(variable) if variable not in primed:
            raise EvaluationError(f"{variable.name}' is read before it has been given a value")
        case Var(variable):
            return primed[variable]
        case Op(name, args):
            return TABLE[name](*map(evaluate_subterm, args))
        case And(parts):
            return make_boolean(all(map(evaluate_condition, parts)))
        case Or(parts):
            return make_boolean(any(map(evaluate_condition, parts)))
        case If(condition, then, otherwise):
            return evaluate_subterm(then if evaluate_condition(condition) else otherwise)
        case Bind(kind, symbol, domain, body):
            items = TABLE["sorted"](evaluate_subterm(domain))
            matching_items = (item for item in items if evaluate_condition(body, (symbol, item)))
            if kind == "forall":
                return make_boolean(all(evaluate_condition(body, (symbol, item)) for item in items))
            if kind in ("map", "function"):
                entries = {item: evaluate_subterm(body, (symbol, item)) for item in items}
                return make_function_value(entries) if kind == "function" else frozenset(entries.values())
            if kind == "filter":
                return frozenset(matching_items)
            if kind == "exists":
                return make_boolean(next(matching_items, None) is not None)
            for item in matching_items:
                return item
            raise EvaluationError("CHOOSE finds no element that satisfies its condition")
        case Fold(total, item, start, items, body):
            result = evaluate_subterm(start)
            for element in operators.require_sequence(evaluate_subterm(items)):
                result = evaluate_subterm(body, (total, result), (item, element))
            return result
        case Except(original, key, old, new):
            original, key = evaluate_subterm(original), evaluate_subterm(key)
            if not operators.is_in_domain(key, original):
                return original
            return operators.replace_entry(
                original, key, evaluate_subterm(new, (old, operators.apply_function(original, key)))
            )
        case Call(definition, args):
            return evaluate_subterm(
                definition.body, *zip(definition.params, map(evaluate_subterm, args), strict=True)
            )
        case Named(_, _, body) | Action(_, _, body) | Pick(_, _, body):
            return evaluate_subterm(body)
        case Assign(target, assigned):
            assigned = evaluate_subterm(assigned)
            return TABLE["eq"](evaluate_subterm(target), assigned)
        case Hide(variables, action):
            visible = {variable: primed[variable] for variable in primed if variable not in variables}
            return make_boolean(
                any(True for _ in interpret_action(action, state, visible, bindings, hidden=True))
            )


def interpret_action(term, state, primed, bindings, hidden=False):
    def evaluate_subterm(part):
        return interpret_term(part, state, primed, bindings)

    def search_subterm(part, *pairs, start=primed):
        return interpret_action(part, state, start, bindings | dict(pairs), hidden)

    def search_conjuncts(parts, start):
        if not parts:
            yield start
            return
        for solution in search_subterm(*parts[0], start=start):
            yield from search_conjuncts(parts[1:], solution)

    needed = term.dependencies.primes if hidden else 0b11
    match term if needed & ~sum(1 << variable.index for variable in primed) else None:
        case And(parts):
            yield from search_conjuncts([(part,) for part in parts], primed)
        case Or(parts):
            for part in parts:
                yield from search_subterm(part)
        case If(condition, then, otherwise):
            yield from search_subterm(
                then if operators.require_boolean(evaluate_subterm(condition)) else otherwise
            )
        case Bind("forall", symbol, domain, body):
            yield from search_conjuncts(
                [(body, (symbol, item)) for item in TABLE["sorted"](evaluate_subterm(domain))], primed
            )
        case Bind("exists", symbol, domain, body):
            for item in TABLE["sorted"](evaluate_subterm(domain)):
                yield from search_subterm(body, (symbol, item))
        case Call(definition, args):
            yield from search_subterm(
                definition.body, *zip(definition.params, map(evaluate_subterm, args), strict=True)
            )
        case Named(_, _, body) | Action(_, _, body):
            yield from search_subterm(body)
        case Assign(Var(variable), assigned) if variable not in primed:
            yield primed | {variable: evaluate_subterm(assigned)}
        case Pick(Var(variable), domain) if variable not in primed:
            for item in TABLE["sorted"](evaluate_subterm(domain)):
                yield primed | {variable: item}
        case Hide(variables, action, True):
            outer = {variable: primed[variable] for variable in variables if variable in primed}
            for solution in search_subterm(
                action, start={key: primed[key] for key in primed if key not in outer}
            ):
                yield {key: solution[key] for key in solution if key not in variables} | outer
        case _:
            if operators.require_boolean(evaluate_subterm(term)):
                yield primed


class TermGenerator:
    """Generates random terms, mostly well typed, with many shared subterms."""

    def __init__(self, random):
        self.random = random
        self.generated_terms = []

    def generate_term(self, sort, depth, symbols=(), targets=VARIABLES):
        def generate_subterm(sort, *bound, targets=targets):
            return self.generate_term(sort, depth - 1, (*symbols, *bound), targets)

        def generate_bind(kind, sort):
            return Bind(kind, symbol, generate_subterm("set"), generate_subterm(sort, symbol))

        def generate_pick():
            domain = generate_subterm("set")
            return Pick(target, domain, make_op("in", target, domain))

        def generate_composition():
            first, second = (
                generate_subterm("action", targets=variables) for variables in (HIDDEN, VARIABLES)
            )
            return Hide(HIDDEN, And((first, second)), is_searched=True)

        choice, chance = self.random.choice, self.random.random()
        symbol, other, target = Symbol("a"), Symbol("b"), Var(choice(targets), primed=True)
        allowed = sum(1 << variable.index for variable in targets)
        reusable_terms = [
            term
            for term_sort, term in self.generated_terms
            if term_sort == sort
            and term.dependencies.free_symbols <= set(symbols)
            and not term.dependencies.primes & ~allowed
        ]
        if reusable_terms and chance < 0.2:
            return choice(reusable_terms)
        leaves = {
            "int": [*symbols, *symbols, Var(X), Var(Y), *map(Const, range(3))] * 4 + [target],
            "set": [Const(frozenset(range(size))) for size in (0, 1, 2, 2, 3, 3)],
            "function": [Const((1, 2)), Const(Fn({0: 1, 1: 0, 2: 2}))],
            "bool": [Const(TRUE), Const(TRUE), Const(FALSE)],
            "action": [Assign(target, choice([*symbols, Var(X), Const(1)]))],
        }
        if depth <= 0 or chance > 0.93:
            return Const(choice(VALUES)) if chance > 0.998 else choice(leaves[sort])
        constructors = [
            lambda: If(generate_subterm("bool"), generate_subterm(sort), generate_subterm(sort)),
            lambda: make_let(symbol, generate_subterm("int"), generate_subterm(sort, symbol)),
            lambda: (Action if sort == "action" else Named)("N", (), generate_subterm(sort)),
        ]
        if sort in ("bool", "action"):
            constructors += [
                lambda: choice([And, Or])(tuple(generate_subterm(sort) for _ in range(choice([2, 3])))),
                lambda: generate_bind(choice(["forall", "exists"]), sort),
            ] * 2
        constructors += {
            "int": [
                lambda: make_op(choice(["add", "sub"]), generate_subterm("int"), generate_subterm("int")),
                lambda: make_op("cardinality", generate_subterm("set")),
                lambda: make_op("apply", generate_subterm("function"), generate_subterm("int")),
                lambda: generate_bind("choose", "bool"),
                lambda: Fold(
                    symbol,
                    other,
                    generate_subterm("int"),
                    make_op("sorted", generate_subterm("set")),
                    generate_subterm("int", symbol, other),
                ),
            ],
            "set": [
                lambda: make_op(
                    choice(["set", "interval"]), generate_subterm("int"), generate_subterm("int")
                ),
                lambda: make_op("union", generate_subterm("set"), generate_subterm("set")),
                lambda: generate_bind("filter", "bool"),
                lambda: generate_bind("map", "int"),
            ],
            "function": [
                lambda: generate_bind("function", "int"),
                lambda: Except(
                    generate_subterm("function"),
                    generate_subterm("int"),
                    symbol,
                    generate_subterm("int", symbol),
                ),
            ],
            "bool": [
                lambda: make_op(choice(["eq", "le"]), generate_subterm("int"), generate_subterm("int")),
                lambda: make_op("in", generate_subterm("int"), generate_subterm("set")),
                lambda: make_op("not", generate_subterm("bool")),
                lambda: Hide(HIDDEN, generate_subterm("action", targets=HIDDEN)),
            ],
            "action": [
                lambda: Assign(target, generate_subterm("int")),
                lambda: generate_subterm("bool"),
                generate_pick,
                generate_composition if targets == VARIABLES else generate_pick,
            ],
        }[sort]
        term = choice(constructors)()
        self.generated_terms.append((sort, term))
        return term


STATES = [(0, 0), (1, 2), (1, 0), (2, 2)]
seeds = st.integers(0, 1 << 32)


@settings(max_examples=400)
@given(seeds, st.sampled_from(["int", "set", "function", "bool"]))
def test_values_agree_with_the_interpreter(seed, sort):
    term = TermGenerator(Random(seed)).generate_term(sort, 5)
    evaluator = make_evaluator()
    for state, successor in itertools.product(STATES, STATES[:2]):
        expected = capture_outcome(
            interpret_term, term, state, dict(zip(VARIABLES, successor, strict=True)), {}
        )
        assert capture_outcome(evaluator.evaluate_term, term, state, successor) == expected


def collect_states(states):
    """Return up to 3000 of `states`, or None after an error."""
    try:
        return list(itertools.islice(states, 3000))
    except EvaluationError, KeyError:
        return None


@settings(max_examples=500)
@given(seeds)
def test_successors_agree_with_the_interpreter_in_order_and_multiplicity(seed):
    generator = TermGenerator(Random(seed))
    completions = [
        Or((Assign(Var(variable, True), Var(variable)), generator.generate_term("action", 1)))
        for variable in VARIABLES
    ]
    action = And(
        (
            generator.generate_term("action", 4),
            *(completion.args[0] if seed % 4 else completion for completion in completions),
        )
    )
    evaluator = make_evaluator(action)
    for state in STATES:
        expected = collect_states(
            (solution[X], solution[Y]) for solution in interpret_action(action, state, {}, {})
        )
        actual = collect_states(evaluator.generate_successors(state))
        if expected is None or len(expected) < 3000:
            assert actual == expected
            assert (
                collect_states(successor.state for successor in evaluator.generate_labeled_successors(state))
                == expected
            )
        if expected is not None and len(expected) < 3000:
            for target in {*expected, *STATES}:
                assert (evaluator.find_step(state, target) is not None) == (target in expected)


SMALL = Const(frozenset({3, 1, 2}))
NAMES = Const(frozenset({"b", "a"}))
ITEM = Symbol("item")


@pytest.mark.parametrize(
    "elements",
    [
        make_op("powerset", SMALL),
        make_op(
            "union",
            make_op("interval", Const(2), Const(1500)),
            make_op("union", SMALL, make_op("powerset", NAMES)),
        ),
        make_op(
            "flatten",
            Bind("map", ITEM, SMALL, make_op("functions", make_op("interval", Const(1), ITEM), NAMES)),
        ),
        make_op(
            "flatten", Bind("map", ITEM, SMALL, make_op("powerset", make_op("interval", ITEM, Const(11))))
        ),
        make_op("product", NAMES, make_op("powerset", SMALL), make_op("interval", Const(1), Const(2))),
        make_op("functions", SMALL, make_op("powerset", NAMES)),
        make_op("functions", NAMES, make_op("powerset", make_op("interval", Const(1), Const(6)))),
        make_op("functions", Const(frozenset()), Const(NAT)),
        make_op("records", Const(("z", "a")), SMALL, make_op("interval", Const(0), Const(1500))),
        make_op("product", make_op("interval", Const(0), Const(1500)), Const(frozenset())),
        Bind(
            "filter",
            ITEM,
            make_op("powerset", make_op("interval", Const(1), Const(11))),
            make_op("in", Const(2), ITEM),
        ),
    ],
)
def test_structured_sets_are_enumerated_in_the_models_order(elements):
    target = Var(X, primed=True)
    evaluator = make_evaluator(And((Pick(target, elements, Const(TRUE)), Assign(Var(Y, True), Const(0)))))
    expected = [(item, 0) for item in ORDER.sort_values(interpret_term(elements, (), {}, {}))]
    assert list(evaluator.generate_successors((0, 0))) == expected
    assert list(evaluator.generate_successors((0, 1))) == expected
