"""The reference search, from specs to results."""

import pytest
from paths import TEST_DIRECTORY

import smtmc
from smtmc.engines.bfs.reference import ReferenceSearch
from smtmc.frontends.tla import load_model
from smtmc.model.request import Request
from smtmc.options import BfsOptions

CASES = TEST_DIRECTORY / "cases"
BEHAVIOR = "INIT Init NEXT Next "
TREE = """
    VARIABLE x
    Init == x = 1
    Left == x < 8 /\\ x' = 2 * x
    Right == x < 8 /\\ x' = 2 * x + 1
    Never == x < 0 /\\ x' = 0
    Next == Left \\/ Right \\/ Never
    Not4 == x # 4
    Not7 == x # 7
    Not9 == x # 9
    Is5 == x = 5
    Is99 == x = 99
    """


@pytest.fixture
def run_bfs(write_spec):
    def run_spec(body, config="", **settings):
        return smtmc.bfs(write_spec(body, BEHAVIOR + config), engine="reference", **settings)

    return run_spec


def get_x_values(trace):
    return [step.state["x"] for step in trace.steps]


def get_verdicts(result):
    return {outcome.name: outcome.verdict for outcome in result.properties}


def test_of_two_violations_at_one_depth_the_first_in_the_cfg_is_reported(run_bfs):
    assert run_bfs(TREE, "INVARIANTS Not9 Not7 Not4").property == "Not7"
    assert run_bfs(TREE, "INVARIANTS Not9 Not4 Not7").property == "Not4"


@pytest.mark.parametrize(
    ("at_3", "kind"),
    [("FALSE", "deadlock"), ("1 \\div 0 = 1", "evaluation"), ('Assert(FALSE, "no")', "assertion")],
)
def test_a_failed_expansion_precedes_a_violation_one_step_deeper(run_bfs, at_3, kind):
    body = f"""
        VARIABLE x
        Init == x = 1
        Next == (IF x = 3 THEN {at_3} ELSE TRUE) /\\ x' \\in {{2 * x, 2 * x + 1}}
        Not4 == x # 4
        """
    result = run_bfs(body, "INVARIANT Not4")
    assert (result.kind, get_x_values(result.trace), result.replayed) == (kind, [1, 3], True)


def test_keep_going_decides_each_property(run_bfs):
    result = run_bfs(TREE + "Positive == x > 0", "INVARIANTS Not9 Positive Not7", keep_going=True)
    assert (result.property, result.distinct) == ("Not7", 15)
    assert get_verdicts(result) == {
        "Not9": "violated",
        "Positive": "holds",
        "Not7": "violated",
        "deadlock": "violated",
    }
    assert get_x_values(result.properties[0].trace) == [1, 2, 4, 9]


def test_a_run_that_stops_at_a_violation_passes_nothing_else(run_bfs):
    result = run_bfs(TREE, "INVARIANTS Not9 Not7")
    assert get_verdicts(result) == {"Not9": "unknown", "Not7": "violated", "deadlock": "unknown"}


def test_reach_gives_a_witness_or_fails(run_bfs):
    reachable = run_bfs(TREE, reach=("Is5",), deadlock=False)
    assert (reachable.verdict, get_x_values(reachable.properties[0].trace)) == ("holds", [1, 2, 5])
    unreachable = run_bfs(TREE, reach=("Is5", "Is99"), deadlock=False)
    assert (unreachable.verdict, unreachable.kind, unreachable.property) == (
        "violated",
        "unreachable",
        "Is99",
    )
    assert run_bfs(TREE, reach=("Is99",), max_depth=2).verdict == "unknown"


@pytest.mark.parametrize(("limit", "distinct"), [({"max_states": 5}, 5), ({"max_depth": 3}, 7)])
def test_limits_end_in_unknown_with_the_counts_so_far(run_bfs, limit, distinct):
    result = run_bfs(TREE, deadlock=False, **limit)
    assert (result.verdict, result.kind, result.distinct, result.depth) == ("unknown", "limit", distinct, 3)


def test_a_limit_equal_to_the_state_count_does_not_stop_the_search(run_bfs):
    assert run_bfs(TREE, deadlock=False, max_states=15).verdict == "holds"


def test_the_memory_limit_ends_an_infinite_search(run_bfs):
    result = run_bfs("VARIABLE x\nInit == x = 0\nNext == x' = x + 1", max_memory=1 << 20)
    assert (result.verdict, result.kind) == ("unknown", "limit")
    assert "memory" in result.message
    assert result.distinct > 0


def test_coverage_counts_by_action(run_bfs):
    result = run_bfs(TREE, deadlock=False, coverage=True)
    assert [result.coverage[name] for name in ("Left", "Right", "Never")] == [(7, 7), (7, 7), (0, 0)]
    assert result.warnings == ("action Never never fires",)


@pytest.mark.parametrize("name", ["ViewHistory", "SymmetricLock"])
def test_a_verified_reduction_gives_no_warning(name):
    result = smtmc.bfs(CASES / f"{name}.tla", engine="reference")
    assert (result.verdict, result.warnings) == ("holds", ())


@pytest.mark.parametrize(
    ("keyword", "default"), [("VIEW", "x"), ("CONSTRAINT", "TRUE"), ("INVARIANT", "TRUE")]
)
def test_an_error_outside_next_has_its_trace_and_location(run_bfs, keyword, default):
    result = run_bfs(TREE + f"Odd == IF x = 3 THEN <<>>[x] ELSE {default}", f"{keyword} Odd")
    assert (result.verdict, result.kind, get_x_values(result.trace)) == ("error", "evaluation", [1, 3])
    assert result.place.source.startswith("Odd")


def test_postconditions_read_the_statistics_and_the_registers(run_bfs):
    body = (
        TREE
        + """
    ASSUME TLCSet(1, 0)
    Sum == TLCSet(1, TLCGet(1) + x)
    Right1 == TLCGet(1) = 120 /\\ TLCGet("stats").diameter = 4 /\\ TLCGet("distinct") = 15
    Wrong == TLCGet("generated") = 14
    """
    )
    assert run_bfs(body, "INVARIANT Sum POSTCONDITION Right1", deadlock=False).verdict == "holds"
    result = run_bfs(body, "POSTCONDITION Wrong", deadlock=False)
    assert (result.verdict, result.kind, result.property) == ("violated", "postcondition", "Wrong")


def test_the_level_is_that_of_the_current_state(run_bfs):
    body = """
        VARIABLE x
        Init == x = TLCGet("level")
        Next == x' = TLCGet("level")
        Lags == x = TLCGet("level") - 1
        Steps == [][x' = TLCGet("level")]_x
        Early == TLCGet("level") < 4
        Taken == TLCGet("level") < 4
        """
    assert run_bfs(body, "INVARIANT Lags PROPERTY Steps CONSTRAINT Early").distinct == 3
    assert run_bfs(body, "ACTION_CONSTRAINT Taken").distinct == 4
    assert get_x_values(run_bfs(body, "INVARIANTS Lags Early").trace) == [0, 1, 2, 3]


def test_a_spec_that_stops_the_search_does_not_pass(run_bfs):
    result = run_bfs(TREE + 'Stop == TLCSet("exit", x = 3)', "CONSTRAINT Stop")
    assert (result.verdict, result.distinct) == ("unknown", 3)


def test_random_choices_are_seeded_and_replayed(run_bfs):
    body = """
        VARIABLE x
        Init == x = <<RandomElement(1..1000)>>
        Next == \\E n \\in 1..2 : x' = Append(x, RandomElement(1..1000))
        Short == Len(x) < 4
        """
    first, repeated, reseeded = (run_bfs(body, "INVARIANT Short", seed=seed) for seed in (1, 1, 2))
    assert (first.kind, first.replayed) == ("invariant", True)
    assert get_x_values(first.trace) == get_x_values(repeated.trace) != get_x_values(reseeded.trace)


def test_a_counterexample_that_cannot_be_replayed_is_refused(run_bfs):
    body = """
        VARIABLE x
        Init == x = 0
        Next == x' = TLCGet("generated")
        Small == x < 3
        """
    result = run_bfs(body, "INVARIANT Small")
    assert (result.verdict, result.kind) == ("error", "unsupported")
    assert "cannot be replayed" in result.message


def test_print_goes_to_standard_error_and_is_not_repeated_by_replay(write_spec, cli):
    body = 'VARIABLE x\nInit == x = 0\nNext == PrintT(<<"at", x>>) /\\ x\' = x + 1\nSmall == x < 2'
    process = cli("bfs", write_spec(body, BEHAVIOR + "INVARIANT Small"), "--engine", "reference", "--json")
    assert process.json["kind"] == "invariant"
    assert [line for line in process.stderr.splitlines() if "<<" in line] == ['<<"at", 0>>', '<<"at", 1>>']


def test_a_violation_in_a_huge_init_is_found_before_init_is_exhausted(run_bfs):
    body = "VARIABLE x\nInit == x \\in [1..30 -> 1..10]\nNext == x' = x\nLow == x[30] < 5"
    assert get_x_values(run_bfs(body, "INVARIANT Low", timeout=20).trace) == [(1,) * 29 + (5,)]


def test_the_search_can_be_paused_and_resumed(write_spec):
    search = ReferenceSearch(
        load_model(Request(write_spec(TREE), deadlock=False)), BfsOptions(), record_edges=True
    )
    while len(search.levels) < 2:
        assert not search.expand_states(seconds=0)
    assert search.levels == [[(1,)], [(2,), (3,)]]
    assert search.build_result().verdict == "unknown"
    assert search.expand_states()
    assert search.edges[:3] == [[1, 2], [3, 4], [5, 6]]
    assert (len(search.edges), search.depth, search.build_result().verdict) == (15, 4, "holds")
