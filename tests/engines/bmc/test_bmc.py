"""BMC on models too large for explicit search, and cases where a reduction could hide a violation."""

from contextlib import suppress
from itertools import combinations_with_replacement

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from spec_strategies import HEADER, actions, expressions, initial_predicates

import smtmc
from smtmc.encoder import layout_refiner
from smtmc.encoder.tuning import EncoderTuning
from smtmc.engines.bfs import bfs
from smtmc.engines.bmc import bmc, symmetry_breaking
from smtmc.engines.bmc.tuning import BmcTuning
from smtmc.frontends import tla
from smtmc.invariants.tuning import InvariantTuning
from smtmc.model.errors import UnsupportedError
from smtmc.model.request import Request
from smtmc.options import BfsOptions, BmcOptions
from smtmc.solvers import parallel
from smtmc.solvers.cnf import FALSE
from smtmc.solvers.solver import CadicalSolver
from smtmc.solvers.tuning import SolverTuning
from smtmc.solvers.unrolling import Unrolling

BASE_CONFIG = "INIT Init NEXT Next "
# Two counters whose steps commute, so partial-order reduction keeps only the order with x's steps first.
GRID = """
    VARIABLES x, y
    Init == x = 0 /\\ y = 0
    Next == (x < 3 /\\ x' = x + 1 /\\ y' = y) \\/ (y < 3 /\\ y' = y + 1 /\\ x' = x)
    NotCorner == x + y < 6
    Close == x - y \\in -1..1
    YLeads == x' <= y'
    NoLateX == [][x' > x => y < 2]_<<x, y>>
    NotBeyond == <<x, y>> # <<3, 1>>
    XSmall == x < 3
    """


@pytest.fixture
def run_bmc(write_spec):
    return lambda body, config="", **options: smtmc.bmc(write_spec(body, BASE_CONFIG + config), **options)


@pytest.fixture
def without_sampling(monkeypatch):
    """Disable state sampling, so that the solver must find every layout overflow."""
    monkeypatch.setattr(layout_refiner, "TUNING", EncoderTuning(validation_rounds=0, max_sampled_states=0))


@pytest.fixture(params=[10**9, 0, 0.02], ids=["no lemmas", "lemmas", "late lemmas"])
def tuning(request):
    return BmcTuning(propagations_per_gate_before_lemmas=request.param)


@pytest.fixture
def run_tuned_bmc(write_spec, tuning):
    def run_engine(body, config="", **options):
        model = tla.load_model(Request(write_spec(body, BASE_CONFIG + config)))
        return bmc.run_bmc(model, BmcOptions(**options), lambda _: None, tuning)

    return run_engine


def get_last_state(result):
    return result.trace.steps[-1].state


def test_finds_violation_in_state_space_too_large_to_enumerate(run_bmc):
    body = """
        VARIABLES f, s
        Init == f \\in [1..30 -> 0..9] /\\ s = {}
        Next == \\E t \\in SUBSET (1..60) : 30..60 \\subseteq t /\\ s' = t /\\ UNCHANGED f
        Rare == ~(Cardinality(s) = 33 /\\ \\A i \\in 1..30 : f[i] = i % 10)
        """
    result = run_bmc(body, "INVARIANT Rare", timeout=120)
    assert (result.kind, result.replayed, len(result.trace.steps)) == ("invariant", True, 2)
    assert len(get_last_state(result)["s"]) == 33


def test_encodes_small_set_over_large_universe(run_bmc):
    body = """
        VARIABLE s
        Init == s = {}
        Next == \\E k \\in 1..1000000 : Cardinality(s) < 3 /\\ s' = s \\cup {k}
        Max == CHOOSE x \\in s : \\A y \\in s : y <= x
        Rare == ~(77777 \\in s /\\ Max = 999983 /\\ \\E x \\in s : 2 * x = 1234)
        """
    result = run_bmc(body, "INVARIANT Rare CHECK_DEADLOCK FALSE", bound=4, timeout=120)
    assert (len(result.trace.steps), get_last_state(result)) == (4, {"s": {617, 77777, 999983}})


def test_choice_from_nat_uses_unbounded_integers(run_bmc):
    body = """
        VARIABLE x
        Init == x = 0
        Next == \\E k \\in Nat : k > x /\\ x' = 3 * k
        Inv == x # 3000000000003
        Thirds == x % 3 = 0
        """
    assert get_last_state(run_bmc(body, "INVARIANT Inv CHECK_DEADLOCK FALSE")) == {"x": 3000000000003}
    assert run_bmc(body, "INVARIANT Thirds CHECK_DEADLOCK FALSE", bound=4).verdict == "bounded"
    assert run_bmc(body, "INVARIANT Thirds", solver="cadical").kind == "unsupported"


@pytest.mark.parametrize(("limit", "kind"), [(40, None), (39, "deadlock")])
def test_deadlock_requires_next_disabled_for_all_choices(run_tuned_bmc, limit, kind):
    body = f"""
        VARIABLE x
        Init == x \\in 0..40
        Next == \\E k \\in 0..{limit} : k = x /\\ x' = 0
        """
    assert run_tuned_bmc(body, bound=3).kind == kind


@pytest.mark.parametrize(
    ("config", "state_count"),
    [
        ("INVARIANT NotCorner", 7),
        ("INVARIANT NotCorner CONSTRAINT Close", 7),
        ("INVARIANT NotCorner ACTION_CONSTRAINT YLeads", 7),
        ("INVARIANT NotBeyond CONSTRAINT XSmall", 5),
        ("PROPERTY NoLateX", 4),
    ],
)
def test_partial_order_reduction_preserves_shortest_counterexample(run_tuned_bmc, config, state_count):
    assert len(run_tuned_bmc(GRID, config + " CHECK_DEADLOCK FALSE").trace.steps) == state_count


def test_refines_layout_from_solver_witnesses(run_tuned_bmc, without_sampling):
    body = """
        VARIABLES n, log, seen
        Init == n = 0 /\\ log = <<>> /\\ seen = {}
        Next == \\/ n' = n + 1 /\\ UNCHANGED <<log, seen>>
                \\/ log' = Append(log, [at |-> n]) /\\ UNCHANGED <<n, seen>>
                \\/ Len(log) > 1 /\\ seen' = seen \\cup {log[1].at + log[2].at} /\\ UNCHANGED <<n, log>>
        Inv == 3 \\notin seen
        """
    assert run_tuned_bmc(body, "INVARIANT Inv", bound=4).verdict == "bounded"
    assert len(run_tuned_bmc(body, "INVARIANT Inv", bound=5).trace.steps) == 6


def test_unrolls_recursion_to_reachable_depth(run_bmc, without_sampling):
    body = """
        VARIABLE parent
        RECURSIVE Height(_)
        Height(node) == IF parent[node] = 0 THEN 0 ELSE 1 + Height(parent[node])
        Init == parent = [node \\in 1..5 |-> 0]
        Next == \\E node \\in 1..4 : parent' = [parent EXCEPT ![node] = node + 1]
        Low == \\A node \\in 1..5 : Height(node) < 4
        """
    assert get_last_state(run_bmc(body, "INVARIANT Low")) == {"parent": (2, 3, 4, 5, 0)}


def test_overflow_in_last_state_is_not_deadlock(run_tuned_bmc, without_sampling):
    assert run_tuned_bmc("VARIABLE x\nInit == x = 0\nNext == x' = x + 1", bound=3).verdict == "bounded"


def test_keep_going_reports_shortest_trace_per_property(run_tuned_bmc):
    result = run_tuned_bmc(GRID, "INVARIANTS NotCorner XSmall Close CHECK_DEADLOCK FALSE", keep_going=True)
    lengths = {outcome.name: len(outcome.trace.steps) for outcome in result.properties}
    assert (result.property, lengths) == ("Close", {"NotCorner": 7, "XSmall": 4, "Close": 3})


def test_rejects_tlcget_level_with_source_location(run_bmc):
    result = run_bmc('VARIABLE x\nInit == x = 0\nNext == x\' = TLCGet("level")')
    assert (result.kind, result.place.line) == ("unsupported", 5)


# Random simulation almost never dials four correct digits, so it proposes the false lemma `~open`.
LOCK = """
    VARIABLES n, open, x
    Init == n = 0 /\\ open = FALSE /\\ x = 0
    Dial == n < 4 /\\ \\E k \\in 0..99 : n' = (IF k = 61 + n THEN n + 1 ELSE 0) /\\ UNCHANGED <<open, x>>
    Open == n = 4 /\\ ~open /\\ open' = TRUE /\\ UNCHANGED <<n, x>>
    Next == Dial \\/ Open \\/ (open /\\ UNCHANGED <<n, open>> /\\ (%s))
    Shut == ~open
    StaysShut == [][~open']_open
    Zero == x = 0
    Defined == <<1, 2, 3, 4>>[IF open THEN 5 ELSE 1] > 0
    Few == n < 3
    """


@pytest.mark.parametrize(
    ("open_action", "config", "kind", "state_count"),
    [
        ("x' = x", "INVARIANT Shut", "invariant", 6),
        ("x' = x", "INVARIANT Shut CONSTRAINT Shut", "invariant", 6),
        ("x' = x", "INVARIANT Defined CONSTRAINT Shut", "evaluation", 6),
        ("x' = x", "CONSTRAINT Defined", "evaluation", 6),
        ("x' = x", "PROPERTY StaysShut", "action-property", 6),
        ("x' = x + 100", "INVARIANT Zero", "invariant", 7),
        ("x' = 1 \\div x", "", "evaluation", 6),
        ("x = 1 /\\ x' = x", "", "deadlock", 6),
    ],
)
def test_mined_lemmas_preserve_violations_missed_by_simulation(
    run_tuned_bmc, without_sampling, open_action, config, kind, state_count
):
    result = run_tuned_bmc(LOCK % open_action, config, bound=8)
    assert (result.kind, len(result.trace.steps)) == (kind, state_count)


@pytest.mark.parametrize(
    "tuning", [BmcTuning(propagations_per_gate_before_lemmas=0, houdini_propagations_per_gate=0)]
)
def test_discards_lemmas_at_houdini_propagation_limit(run_tuned_bmc):
    assert len(run_tuned_bmc(LOCK % "x' = x", "INVARIANT Shut").trace.steps) == 6


@pytest.mark.parametrize("tuning", [BmcTuning(max_propagations_per_solver=20)])
@pytest.mark.parametrize("config", ["INVARIANT NotCorner", "PROPERTY Ends"])
def test_propagation_limit_gives_unknown(run_tuned_bmc, config):
    body = GRID + "Ends == <>(x >= 0)"
    result = run_tuned_bmc(body, config + " CHECK_DEADLOCK FALSE", bound=6)
    assert result.verdict == "unknown" and "limit of 20 propagations" in result.message


def test_lemmas_do_not_assume_invariants_with_keep_going(run_tuned_bmc):
    result = run_tuned_bmc(LOCK % "x' = x", "INVARIANTS Few Shut", keep_going=True)
    assert [len(outcome.trace.steps) for outcome in result.properties[:2]] == [4, 6]


def test_discharges_inductive_invariant_without_unrolling(run_bmc):
    result = run_bmc(
        GRID + "Small == x + y <= 6", "INVARIANT Small CHECK_DEADLOCK FALSE", bound=20_000, timeout=120
    )
    assert (result.verdict, result.bound) == ("bounded", 20_000)


@pytest.mark.parametrize(
    "tuning",
    [BmcTuning(), BmcTuning(max_step_constant_ratio=0), BmcTuning(conflicts_per_solution=10**9)],
    ids=["proved", "no query", "one query"],
)
@pytest.mark.parametrize("config", ["", "CONSTRAINT Shut"])
def test_step_constants_preserve_values_missed_by_simulation(run_tuned_bmc, config):
    assert len(run_tuned_bmc(LOCK % "x' = x", "INVARIANT Shut " + config).trace.steps) == 6


def test_step_constants_omit_transitions_until_they_can_be_enabled(write_spec, monkeypatch):
    # Unit propagation alone does not show that each step changes only one of x and y.
    body = """
        VARIABLES x, y, done
        Init == x = 0 /\\ y = 0 /\\ done = FALSE
        Next == \\/ x < 3 /\\ x' = x + 1 /\\ UNCHANGED <<y, done>>
                \\/ y < 3 /\\ y' = y + 1 /\\ UNCHANGED <<x, done>>
                \\/ x + y = 4 /\\ done' = TRUE /\\ UNCHANGED <<x, y>>
        Inv == ~done
        """
    selector_counts, add_step = [], Unrolling.add_step

    def count_selectors(unrolling):
        add_step(unrolling)
        selector_counts.append(sum(selector != FALSE for selector in unrolling.selectors[-1]))

    monkeypatch.setattr(Unrolling, "add_step", count_selectors)
    model = tla.load_model(Request(write_spec(body, BASE_CONFIG + "INVARIANT Inv")))
    result = bmc.run_bmc(model, BmcOptions(), lambda _: None, BmcTuning(max_small_circuit_gates=0))
    assert (len(result.trace.steps), selector_counts) == (6, [2, 2, 2, 2, 3])


# The counters commute, so partial-order reduction applies too. `owner` has a cell that may be unused.
COUNTERS = """
    CONSTANTS a, b, c
    VARIABLES count, owner
    Processes == {a, b, c}
    Symmetry == Permutations(Processes)
    Init == count = [p \\in Processes |-> 0] /\\ owner = <<>>
    Increment(p) == count[p] < 2 /\\ count' = [count EXCEPT ![p] = @ + 1] /\\ owner' = owner
    Acquire(p) == owner = <<>> /\\ owner' = <<p>> /\\ count' = count
    Next == \\E p \\in Processes : Increment(p) \\/ Acquire(p)
    """
COUNTERS_CONFIG = "CONSTANTS a = a b = b c = c SYMMETRY Symmetry CHECK_DEADLOCK FALSE "
EAGER_SYMMETRY_TUNING = BmcTuning(conflicts_before_symmetry_breaking=0)


@pytest.mark.parametrize("tuning", [EAGER_SYMMETRY_TUNING])
def test_symmetry_breaking_keeps_shortest_trace_to_each_orbit(run_tuned_bmc, monkeypatch):
    orbits = [(own, *others) for own in range(3) for others in combinations_with_replacement(range(3), 2)]
    definitions = [
        f"Avoids{index} == ~\\E p, q, r \\in Processes : {{p, q, r}} = Processes /\\ owner = <<p>>"
        f" /\\ <<count[p], count[q], count[r]>> = <<{own}, {second}, {third}>>\n    "
        for index, (own, second, third) in enumerate(orbits)
    ]
    events = []
    monkeypatch.setattr(symmetry_breaking, "log_event", events.append)
    names = " ".join(f"Avoids{index}" for index in range(len(orbits)))
    result = run_tuned_bmc(
        COUNTERS + "".join(definitions), f"{COUNTERS_CONFIG} INVARIANTS {names}", keep_going=True
    )
    assert set(events) == {"symmetry breaking uses 5 permutations"}
    assert [len(outcome.trace.steps) for outcome in result.properties] == [sum(orbit) + 2 for orbit in orbits]


@pytest.mark.parametrize("tuning", [EAGER_SYMMETRY_TUNING])
@pytest.mark.parametrize("process", "abc")
def test_unverified_symmetry_is_not_broken(run_tuned_bmc, process):
    result = run_tuned_bmc(COUNTERS + f"Inv == count[{process}] = 0", COUNTERS_CONFIG + "INVARIANT Inv")
    assert len(result.trace.steps) == 2


@pytest.mark.parametrize("worker_count", [1, 3])
def test_trace_length_does_not_depend_on_workers(run_tuned_bmc, monkeypatch, worker_count):
    monkeypatch.setattr(parallel, "TUNING", SolverTuning(conflicts_before_split=1))
    body = COUNTERS + "Inv == count[a] + count[b] + count[c] + Len(owner) < 7"
    result = run_tuned_bmc(body, COUNTERS_CONFIG + "INVARIANT Inv", workers=worker_count)
    assert (len(result.trace.steps), result.replayed) == (8, True)


def test_lasso_encoding_is_linear_in_bound(write_spec, monkeypatch):
    body = "VARIABLE x\nSpec == x = 0 /\\ [][x' = 1 - x]_x /\\ WF_x(x' = 1 - x)\nBack == x = 1 ~> x = 0"
    model, clause_counts = tla.load_model(Request(write_spec(body, "SPECIFICATION Spec PROPERTY Back"))), []
    add_clauses = CadicalSolver.add_clauses
    monkeypatch.setattr(
        CadicalSolver,
        "add_clauses",
        lambda self, clauses: (clause_counts.append(len(clauses)), add_clauses(self, clauses)),
    )

    def count_clauses(bound):
        clause_counts.clear()
        assert bmc.run_bmc(model, BmcOptions(bound=bound), lambda _: None).verdict == "bounded"
        return sum(clause_counts)

    assert count_clauses(100) < 11 * count_clauses(10)


def test_bmc_with_lemmas_agrees_with_bfs_on_random_specs(write_spec):
    # With one simulation step, many of the proposed lemmas are false.
    tuning = BmcTuning(propagations_per_gate_before_lemmas=0, invariants=InvariantTuning(simulation_steps=1))
    config = BASE_CONFIG + "CONSTANT Nil = Nil INVARIANT Inv CONSTRAINT Small ACTION_CONSTRAINT Slow"
    verdicts = []

    def check_agreement(init, action, invariant, deadlock):
        body = f"""{HEADER}
    Init == {init} /\\ n \\in 0..1 /\\ s \\subseteq {{1}} /\\ ms = {{}}
    Next == ({action}) \\/ (n' = n + 1 /\\ UNCHANGED <<b, s, q, f, r, ms>>)
    Inv == n < 2 \\/ {invariant}
    Small == n \\in -1..3 /\\ s \\subseteq 0..3 /\\ q \\in {{<<>>, <<1>>, <<0>>, <<2, 0>>}} /\\ ms = {{}}
    Slow == f' = f /\\ r' = r
    """
        model = tla.load_model(Request(write_spec(body, config), deadlock=deadlock))
        expected = bfs.run_bfs(model, BfsOptions(engine="reference", allow_vacuous=True), lambda _: None)
        with suppress(UnsupportedError):
            result = bmc.run_bmc(model, BmcOptions(bound=4, allow_vacuous=True), lambda _: None, tuning)
            if expected.verdict == "holds":
                assert result.verdict == "bounded"
            elif not expected.trace or len(expected.trace.steps) <= 5:
                assert result.verdict in ("violated", "error")
            if result.kind == expected.kind == "invariant":
                assert len(result.trace.steps) == len(expected.trace.steps)
            verdicts.append(result.verdict)

    @settings(max_examples=25)
    @given(initial_predicates, actions(), expressions("bool", 2), st.booleans())
    def check_both_polarities(init, action, predicate, deadlock):
        # Each state with n >= 2 violates one polarity, so coverage does not depend on the predicates.
        for invariant in predicate, f"~({predicate})":
            check_agreement(init, action, invariant, deadlock)

    check_both_polarities()
    assert min(verdicts.count("bounded"), verdicts.count("violated")) >= 4
