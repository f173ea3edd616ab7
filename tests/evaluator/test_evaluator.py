"""The evaluator on large, deeply nested, lazy and erroneous specs."""

import itertools

import pytest

import smtmc
from smtmc.evaluator.compiler import memoization
from smtmc.evaluator.evaluator import Evaluator
from smtmc.evaluator.tuning import EvaluatorTuning
from smtmc.frontends.tla import load_model
from smtmc.model.errors import ConfigError, EvaluationError, LimitError
from smtmc.model.request import Request

SINGLE_STATE = "VARIABLE x\nInit == x = 1\nNext == x' = x\n"


@pytest.fixture
def make_evaluator(write_spec):
    def load_evaluator(body, config="INIT Init NEXT Next"):
        return Evaluator(load_model(Request(write_spec(body, config))))

    return load_evaluator


@pytest.fixture
def check_invariant(write_spec):
    """Return a function that checks `Inv` in the single state x = 1, with the runner's large stack."""

    def run_search(definitions):
        spec = write_spec(SINGLE_STATE + definitions, "INIT Init NEXT Next INVARIANT Inv")
        return smtmc.bfs(spec, engine="reference", timeout=60)

    return run_search


@pytest.mark.parametrize(
    ("formula", "failing_term"),
    [
        ("x + (<<1, 2>>[x + 2]) > 0", "<<1, 2>>[x + 2]"),
        ("\\A y \\in 0..2 : x > 0 /\\ (x \\div y) >= 0", "x \\div y"),
        ('x > 0 /\\ (x = "a")', 'x = "a"'),
        ("x > 0 /\\ (x + 1)", "x + 1"),
        ("x < (CHOOSE y \\in {x} : y > x)", "CHOOSE y \\in {x} : y > x"),
    ],
)
def test_error_has_the_location_of_the_innermost_term(check_invariant, formula, failing_term):
    result = check_invariant(f"Inv == {formula}")
    start = result.place.source.index(failing_term)
    assert result.kind == "evaluation"
    assert start <= result.place.column - 1 < start + len(failing_term)


def test_strings_never_become_code(check_invariant):
    text = r'"\"); raise SystemExit # {0} {item} \n \\"'
    assert (
        check_invariant(f"Inv == [k \\in {{{text}}} |-> x][{text}] = x /\\ {text} # ToString(x)").verdict
        == "holds"
    )


def test_shared_terms_are_evaluated_once(check_invariant):
    definitions = " ".join(f"a{n} == a{n - 1} + a{n - 2}" for n in range(2, 80))
    assert (
        check_invariant(f"Inv == LET a0 == x - 1 a1 == x {definitions} IN a79 = 14472334024676221").verdict
        == "holds"
    )


def test_recursive_calls_are_memoized(check_invariant):
    fibonacci = "RECURSIVE F(_)\nF(n) == IF n < 2 THEN n ELSE F(n - 1) + F(n - 2)\n"
    assert check_invariant(fibonacci + "Inv == F(78 + x) = 14472334024676221").verdict == "holds"


def test_hoisted_terms_stay_lazy(check_invariant):
    formula = "(\\A y \\in 2..x : <<>>[x] = y) /\\ \\A y \\in 1..3 : y > 0 \\/ 1 \\div 0 = <<>>[x]"
    assert check_invariant(f"Inv == {formula}").verdict == "holds"


def test_an_argument_of_a_recursive_call_fails_only_if_it_is_used(check_invariant):
    last_template = (
        "RECURSIVE Last(_, _)\nLast(s, h) == IF Len(s) = %d THEN %s ELSE Last(Tail(s), Head(Tail(s)))\n"
    )
    assert check_invariant(last_template % (0, "7") + "Inv == Last(<<x, 2, 3>>, 0) = 7").verdict == "holds"
    assert check_invariant(last_template % (1, "h") + "Inv == Last(<<x, 2, 3>>, 0) = 3").verdict == "holds"
    result = check_invariant(last_template % (0, "h") + "Inv == Last(<<x, 2, 3>>, 0) = 3")
    assert (result.kind, result.place.column) == ("evaluation", result.place.source.index("Head") + 1)


def test_deep_recursion_succeeds_and_infinite_recursion_is_a_limit(check_invariant):
    sum_definition = "RECURSIVE Sum(_)\nSum(n) == IF n = 0 THEN 0 ELSE n + Sum(n - 1)\n"
    assert check_invariant(sum_definition + "Inv == Sum(20000 * x) = 200010000").verdict == "holds"
    result = check_invariant(sum_definition + "Inv == Sum(-x) = 0")
    assert (result.verdict, result.kind) == ("unknown", "limit")
    assert "recursion" in result.message


def test_a_set_that_is_too_large_is_a_limit(check_invariant):
    result = check_invariant("Inv == \\A s \\in SUBSET SUBSET (x..30) : s = s")
    assert (result.verdict, result.kind) == ("unknown", "limit")


@pytest.mark.parametrize("layer", ["\\A v{0} \\in {{x}} : ", "IF x = -{0} THEN FALSE ELSE "])
def test_nesting_may_exceed_the_cpython_block_limit(check_invariant, layer):
    assert check_invariant("Inv == " + "".join(map(layer.format, range(120))) + "x = 1").verdict == "holds"


@pytest.mark.parametrize("layer", ["\\E v{0} \\in {{x}} : ", "x # -{0} /\\ ", "(x = -{0} \\/ x' = 2) /\\ "])
def test_long_actions_compile(write_spec, layer):
    action = "".join(map(layer.format, range(120)))
    body = f"VARIABLES x, y\nInit == x = 1 /\\ y = 1\nNext == x = 1 /\\ {action} x' = 2 /\\ y' = y"
    result = smtmc.bfs(write_spec(body), engine="reference", deadlock=False, timeout=60)
    assert (result.verdict, result.generated) == ("holds", 2)


def test_initial_states_are_generated_lazily(make_evaluator):
    body = "VARIABLE x\nInit == x \\in {f \\in [1..2 -> SUBSET (1..50)] : f[2] # {}}\nNext == x' = x"
    first = itertools.islice(make_evaluator(body).generate_initial_states(), 2)
    assert list(first) == [((frozenset(), frozenset([item])),) for item in (1, 2)]


def test_enumeration_limit_raises_only_within_its_block(make_evaluator):
    evaluator = make_evaluator(
        "VARIABLE x\nInit == x = 0\nNext == \\E s \\in SUBSET (1..13) : 1..13 = s /\\ x' = 5"
    )
    with pytest.raises(LimitError), evaluator.limit_enumeration(100):
        list(evaluator.generate_successors((0,)))
    assert list(evaluator.generate_successors((0,))) == [(5,)]


def test_auxiliary_variables_never_enter_a_state(make_evaluator):
    evaluator = make_evaluator(SINGLE_STATE + "Live == ENABLED Next", "INIT Init NEXT Next CONSTRAINT Live")
    assert list(evaluator.generate_successors((1,))) == [(1,)]
    assert evaluator.satisfies_constraints((1,))
    assert list(evaluator.generate_successors((1,))) == [(1,)]


def test_a_recursive_action_is_searched(make_evaluator):
    body = """
        VARIABLE x
        RECURSIVE Down(_)
        Down(n) == x' = n \\/ (n > 0 /\\ Down(n - 1))
        Init == x = 2
        Next == Down(x)
        """
    assert list(make_evaluator(body).generate_successors((2,))) == [(2,), (1,), (0,)]


@pytest.mark.parametrize(
    ("action", "message"),
    [("y' = x' /\\ x' = 1", "x' is read before"), ("x' = 1", "no value to y'")],
)
def test_unassigned_variable_is_an_error(make_evaluator, action, message):
    evaluator = make_evaluator(f"VARIABLES x, y\nInit == x = 0 /\\ y = 0\nNext == {action}")
    with pytest.raises(EvaluationError, match=message) as raised:
        list(evaluator.generate_successors((0, 0)))
    assert raised.value.location


def test_results_are_correct_when_memo_tables_are_cleared_or_disabled(make_evaluator, monkeypatch):
    monkeypatch.setattr(memoization, "TUNING", EvaluatorTuning(max_memo_entries=50, memo_trial_misses=100))
    body = """
        VARIABLES x, y, z
        Init == x = {} /\\ y = 0 /\\ z = 0
        Next == x' = {n + 1 : n \\in x} /\\ y' = Cardinality({n \\in 0..9 : n < y \\/ n \\in x}) /\\ z' = z
        """
    evaluator = make_evaluator(body)
    for number in range(1000):
        x, y = frozenset({number % 7, number}), number % 3
        expected = frozenset(n + 1 for n in x), sum(n < y or n in x for n in range(10)), 0
        assert list(evaluator.generate_successors((x, y, 0))) == [expected]


def test_symmetry_is_closed_into_a_group(make_evaluator):
    body = (
        "CONSTANTS S, T\n"
        + SINGLE_STATE
        + "Both == Permutations(S) \\cup Permutations(T)\nNumbers == {<<2, 1>>}"
    )
    config = "INIT Init NEXT Next CONSTANTS S = {a, b, c} T = {d, e} SYMMETRY "
    assert len(make_evaluator(body, config + "Both").compute_symmetry_group()) == 6 * 2 - 1
    with pytest.raises(ConfigError, match="model values"):
        make_evaluator(body, config + "Numbers").compute_symmetry_group()
