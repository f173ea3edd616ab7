"""The interpreter's search and simulation, on what the other tests of all engines do not cover."""

import pytest

import smtmc
from smtmc.engines.bfs import bfs, circuit_search, level_search, native
from smtmc.engines.bfs.tuning import SearchTuning
from smtmc.frontends import tla
from smtmc.model.request import Request
from smtmc.options import BfsOptions

DIALS = """
    VARIABLE dial
    Init == dial = [index \\in 1..4 |-> 0]
    Turn(index) == dial' = [dial EXCEPT ![index] = (@ + 1) % 12]
    Next == \\E index \\in DOMAIN dial : Turn(index)
    Inv == dial[1] < 11
    """
MAILBOXES = """
    CONSTANT Nodes
    VARIABLES sent, count, history
    Init == sent = {} /\\ count = [node \\in Nodes |-> 0] /\\ history = <<>>
    Send == \\E source \\in Nodes : \\E target \\in Nodes \\ {source} :
        /\\ [from |-> source, to |-> target] \\notin sent
        /\\ sent' = sent \\cup {[from |-> source, to |-> target]}
        /\\ history' = Append(history, source) /\\ UNCHANGED count
    Receive == \\E message \\in sent :
        /\\ count[message.to] < 6
        /\\ count' = [count EXCEPT ![message.to] = @ + 1] /\\ UNCHANGED <<sent, history>>
    Next == Send \\/ Receive
    View == <<sent, count>>
    Group == Permutations(Nodes)
    """


def summarize_result(result):
    return result.verdict, result.kind, result.distinct, result.generated, result.depth, result.coverage


@pytest.mark.parametrize("reductions", ["VIEW View", "VIEW View SYMMETRY Group"])
def test_counts_and_coverage_do_not_depend_on_the_workers(write_spec, reductions):
    spec = write_spec(MAILBOXES, f"INIT Init NEXT Next CONSTANT Nodes = {{a, b, c}} {reductions}")
    runs = [("reference", 1), ("interpreter", 1), ("interpreter", 3)]
    expected, *actual = (
        summarize_result(smtmc.bfs(spec, engine=engine, workers=workers, coverage=True, deadlock=False))
        for engine, workers in runs
    )
    assert expected[0] == "holds" and actual == [expected, expected]


@pytest.mark.parametrize(
    "action",
    [
        "x' = (x + 1) % 5 /\\ (y' = y \\/ y' = x) /\\ (x > 1 \\/ x > 2)",
        "(x > 1 \\/ x > 2 \\/ x = 0) /\\ x' = (x + 3) % 5 /\\ y' \\in {x', 1} /\\ y' \\in 0..3",
        "y' = x /\\ UNCHANGED <<x, y>>",
        "\\A i \\in 1..3 : x' \\in i..4 /\\ (y' = y \\/ y' = i)",
        "(x' = (x + 1) % 4 /\\ y' \\in {0, y}) \\cdot (x' = x /\\ y' \\in {x, y})",
        "IF ENABLED (x' \\in 0..x /\\ x' > 2) THEN x' = 0 /\\ y' = y ELSE x' = x + 1 /\\ y' = x",
        "Spread(x % 3) /\\ y' = x",
        "x' = (x + 1) % 6 /\\ y' = Swap(x, y % 3, x)",
        "x' = (x + 1) % 3 /\\ y' = Cardinality({s \\in SUBSET (1..8) : Cardinality(s) = x})",
        "x' = (x + 1) % 4 /\\ y' = LET f[i \\in 0..4] == 12 \\div i IN f[x + 1]",
        "x' = (x + 1) % 9 /\\ y' = 2 ^ (10 * x)",
        "x' = x + 1 /\\ y' = 3 \\div (3 - x)",
        "x' = x + 1 /\\ (x < 2 => y' = y)",
        'x\' = x + 1 /\\ y\' = TLCGet("level") /\\ TLCGet("level") < 5',
    ],
)
def test_action_agrees_with_the_reference_search(write_spec, action):
    body = f"""
        VARIABLES x, y
        RECURSIVE Spread(_), Swap(_, _, _)
        Spread(k) == x' = k + 1 \\/ (k > 0 /\\ Spread(k - 1))
        Swap(a, b, k) == IF k = 0 THEN a ELSE Swap(b, a, k - 1)
        Init == x = 0 /\\ y \\in 0..1
        Next == {action}
        """
    expected, actual = (
        smtmc.bfs(write_spec(body), engine=engine, deadlock=False) for engine in ("reference", "interpreter")
    )
    assert expected.distinct > 1 and summarize_result(actual) == summarize_result(expected)


def test_a_size_guard_avoids_a_huge_powerset(write_spec):
    body = """
        VARIABLE pair
        Init == pair = {}
        Next == \\E chosen \\in SUBSET (1..40) : Cardinality(chosen) = 2 /\\ pair = {} /\\ pair' = chosen
        """
    result = smtmc.bfs(write_spec(body), engine="interpreter", deadlock=False, timeout=100)
    assert (result.verdict, result.distinct) == ("holds", 1 + 40 * 39 // 2)


@pytest.mark.parametrize("engine", ["reference", "interpreter"])
def test_a_violation_ends_a_huge_level_with_a_shortest_trace(write_spec, monkeypatch, engine):
    spec = write_spec(DIALS.replace("1..4", "1..6"), "INIT Init NEXT Next INVARIANT Inv")
    whole_level = smtmc.bfs(spec, engine=engine)
    monkeypatch.setattr(level_search, "TUNING", SearchTuning(max_finished_level_states=100))
    result = smtmc.bfs(spec, engine=engine)
    assert len(result.trace.steps) == len(whole_level.trace.steps) == 12
    assert result.distinct < whole_level.distinct


def test_a_violation_ends_a_huge_level_of_the_native_search(write_spec, monkeypatch):
    spec = write_spec(DIALS.replace("1..4", "1..6"), "INIT Init NEXT Next INVARIANT Inv")
    model, batch_counts = tla.load_model(Request(spec)), []
    store_steps = native.NativeSearch._store_steps

    def count_batch(*arguments):
        batch_counts[-1] += 1
        return store_steps(*arguments)

    monkeypatch.setattr(native.NativeSearch, "_store_steps", count_batch)
    for max_states in 10**9, 100:
        monkeypatch.setattr(
            circuit_search, "TUNING", SearchTuning(max_finished_level_states=max_states, batch_bytes=1)
        )
        batch_counts.append(0)
        result = bfs.run_bfs(model, BfsOptions(engine="native", workers=1), lambda _: None)
        assert len(result.trace.steps) == 12
    assert batch_counts[1] < batch_counts[0]


def test_the_state_limit_is_exact(write_spec):
    result = smtmc.bfs(write_spec(DIALS), engine="interpreter", max_states=5000)
    assert (result.verdict, result.kind, result.distinct) == ("unknown", "limit", 5000)


def test_values_that_fill_the_memory_give_unknown(write_spec):
    body = "VARIABLE log\nInit == log = <<>>\nNext == \\E n \\in 1..3 : log' = log \\o [i \\in 1..500 |-> n]"
    result = smtmc.bfs(write_spec(body), engine="interpreter", max_memory=400 << 20, timeout=200)
    assert (result.verdict, result.kind) == ("unknown", "limit") and "memory" in result.message


def test_walks_depend_on_the_seed_and_not_on_the_workers(write_spec):
    spec = write_spec(DIALS, "INIT Init NEXT Next INVARIANT Inv")
    first, second = (smtmc.simulate(spec, seed=3, workers=workers) for workers in (1, 2))
    assert (first.verdict, first.engine, first.replayed) == ("violated", "interpreter", True)
    assert first.trace == second.trace
    assert smtmc.simulate(spec, depth=11).verdict == "bounded"


@pytest.mark.parametrize("invariant", ["TRUE", "FALSE"])
def test_a_model_without_variables_has_one_state(write_spec, invariant):
    spec = write_spec(f"Init == TRUE\nNext == TRUE\nInv == {invariant}", "INIT Init NEXT Next INVARIANT Inv")
    expected, actual = (smtmc.bfs(spec, engine=engine) for engine in ("reference", "interpreter"))
    assert actual.distinct == 1 and summarize_result(actual) == summarize_result(expected)
    verdict = smtmc.simulate(spec, engine="interpreter").verdict
    assert verdict == ("bounded" if invariant == "TRUE" else "violated")


@pytest.mark.parametrize(
    ("action", "config", "max_states"),
    [
        ("x' = IF x = 1 THEN 7 ELSE 2 ^ (100000 * x)", "INVARIANT Inv", None),
        ("x' = x + 6", "INVARIANT Inv VIEW View", None),
        ("x > 1 /\\ x' \\in 3..9", "", 4),
    ],
)
def test_a_violation_precedes_a_later_limit_or_error_in_its_batch(write_spec, action, config, max_states):
    body = f"VARIABLE x\nInit == x \\in 1..2\nNext == {action}\nInv == x # 7\nView == 100 \\div (8 - x)"
    spec = write_spec(body, f"INIT Init NEXT Next {config}")
    expected, actual = (
        smtmc.bfs(spec, engine=engine, max_states=max_states) for engine in ("reference", "interpreter")
    )
    assert expected.verdict == "violated" and summarize_result(actual) == summarize_result(expected)


@pytest.mark.parametrize("body", ["\\A i \\in {1} : F(n + i)", "[i \\in {1} |-> F(n + i + x)][1]"])
def test_an_infinite_recursion_through_a_fallback_terminates(write_spec, body):
    spec = write_spec(f"VARIABLE x\nRECURSIVE F(_)\nF(n) == {body}\nInit == x = 0\nNext == x' = F(x)")
    assert "recursion is too deep" in smtmc.bfs(spec, engine="interpreter", timeout=100).message


def test_a_union_of_many_sets_does_not_fill_the_heap(write_spec):
    body = """
        VARIABLE x
        Init == x = 0
        Next == x' = (x + Cardinality(UNION {{i} : i \\in x..30000})) % 3
        """
    result = smtmc.bfs(write_spec(body), engine="interpreter", max_memory=1 << 30)
    assert (result.verdict, result.distinct) == ("holds", 2)
