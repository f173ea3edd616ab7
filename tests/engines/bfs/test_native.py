"""The native search, the choice of engine, and random walks."""

import numpy as np
import pytest

import smtmc
from smtmc.encoder import layout_refiner
from smtmc.encoder.tuning import EncoderTuning
from smtmc.engines.bfs import bfs, circuit_search, interpreted, native
from smtmc.engines.bfs.tuning import SearchTuning
from smtmc.frontends import tla
from smtmc.model.request import Request
from smtmc.native.program import allocate_rows
from smtmc.native.state_table import StateTable
from smtmc.options import BfsOptions

BEHAVIOR = "INIT Init NEXT Next "
NO_WARM_UP = SearchTuning(max_warm_up_cpu_seconds=-1)
# 4^8 states, with 8 successors each; the farthest is 24 steps away.
DIALS = """
    VARIABLE dial
    Init == dial = [i \\in 1..8 |-> 0]
    Turn(i) == dial' = [dial EXCEPT ![i] = (@ + 1) % 4]
    Jam == dial[1] > 3 /\\ UNCHANGED dial
    Next == Jam \\/ \\E i \\in 1..8 : Turn(i)
    Locked == dial # <<3, 1, 2, 3, 3, 0, 2, 1>>
    Low == dial[2] + dial[5] < 6
    """


@pytest.fixture
def run_spec(write_spec):
    def run_spec(body, config="", command=smtmc.bfs, engine="native", **settings):
        return command(write_spec(body, BEHAVIOR + config), engine=engine, **settings)

    return run_spec


def get_counts(result):
    return result.distinct, result.generated, result.depth


@pytest.mark.parametrize("workers", [1, 3])
def test_counts_and_traces_do_not_depend_on_the_workers(run_spec, workers):
    assert get_counts(run_spec(DIALS, workers=workers)) == (4**8, 8 * 4**8 + 1, 25)
    result = run_spec(DIALS, "INVARIANT Locked", workers=workers)
    assert (len(result.trace.steps), result.replayed) == (16, True)
    assert get_counts(result) == get_counts(run_spec(DIALS, "INVARIANT Locked", workers=2))


def test_refinement_keeps_the_stored_states(run_spec, monkeypatch):
    monkeypatch.setattr(layout_refiner, "TUNING", EncoderTuning(validation_rounds=0, max_sampled_states=0))
    body = """
        VARIABLES n, q, last
        Init == n = 0 /\\ q = <<>> /\\ last = "none"
        Next == \\/ n < 40 /\\ n' = n + 1 /\\ UNCHANGED <<q, last>>
                \\/ Len(q) < 3 /\\ q' = Append(q, n % 3) /\\ UNCHANGED <<n, last>>
                \\/ q # <<>> /\\ q' = Tail(q) /\\ last' = [item |-> Head(q), late |-> n > 30] /\\ n' = n
        """
    assert get_counts(run_spec(body, workers=2)) == get_counts(run_spec(body, engine="reference"))


def test_small_sets_over_a_large_domain_match_the_reference_counts(run_spec):
    body = """
        VARIABLES clock, held
        Init == clock = 0 /\\ held = {}
        Next == \\/ clock < 150 /\\ clock' = clock + 1 /\\ held' = {m \\in held : m.at > clock - 2}
                \\/ \\E to \\in 1..3 : Cardinality(held) < 3 /\\ clock' = clock
                                     /\\ held' = held \\cup {[at |-> clock, to |-> to]}
                \\/ \\E m \\in held : held' = held \\ {m} /\\ clock' = clock
        """
    assert get_counts(run_spec(body)) == get_counts(run_spec(body, engine="reference"))


def test_choices_are_counted_as_tlc_counts_them(run_spec):
    body = """
        VARIABLES s, f
        Init == s = {} /\\ f \\in [1..3 -> 0..2] \\cup [1..2 -> 1..4]
        Next == \\E t \\in SUBSET (1..6) : s \\subseteq t /\\ (\\E i \\in t : i > f[1]) /\\ s' = t /\\ f' = f
        """
    config = "CHECK_DEADLOCK FALSE"
    assert get_counts(run_spec(body, config)) == get_counts(run_spec(body, config, engine="reference"))


def test_an_unencoded_invariant_is_checked_by_the_evaluator(run_spec, monkeypatch):
    monkeypatch.setattr(layout_refiner, "TUNING", EncoderTuning(max_optional_predicate_work=0))
    assert len(run_spec(DIALS, "INVARIANT Low").trace.steps) == 7


@pytest.mark.parametrize("limit", [{"max_states": 5000}, {"max_depth": 6}, {"max_memory": 1 << 20}])
def test_a_limit_gives_unknown(run_spec, limit):
    result = run_spec(DIALS, **limit)
    assert (result.verdict, result.kind) == ("unknown", "limit")
    assert result.distinct == limit.get("max_states", result.distinct) < 4**8
    assert result.depth == limit.get("max_depth", result.depth)


@pytest.mark.parametrize("limit", range(4**8 - 3000, 4**8, 700))
def test_a_truncated_search_never_holds(run_spec, limit):
    result = run_spec(DIALS, max_states=limit, workers=4)
    assert (result.verdict, result.distinct) == ("unknown", limit)


def test_the_states_at_the_limit_are_checked(run_spec):
    assert run_spec(DIALS, "INVARIANT Low", max_depth=7).verdict == "violated"
    assert run_spec(DIALS, "INVARIANT Low", max_depth=6).verdict == "unknown"


def test_coverage_counts_each_action_and_warns_of_a_disabled_one(run_spec):
    result = run_spec(DIALS, coverage=True)
    assert (result.coverage["Turn"], result.coverage["Jam"]) == ((4**8 - 1, 8 * 4**8), (0, 0))
    assert "action Jam never fires" in result.warnings


def test_each_property_gets_its_shortest_trace_with_continue(run_spec):
    result = run_spec(DIALS, "INVARIANTS Locked Low", keep_going=True)
    lengths = {outcome.name: outcome.trace and len(outcome.trace.steps) for outcome in result.properties}
    assert (lengths, result.distinct) == ({"Locked": 16, "Low": 7, "deadlock": None}, 4**8)


def test_bfs_selects_its_engine(run_spec, monkeypatch):
    interpreted.load_kernels()
    assert run_spec("VARIABLE x\nInit == x = 0\nNext == x' = 1 - x", engine="auto").engine == "reference"
    monkeypatch.setattr(bfs, "TUNING", NO_WARM_UP)
    assert run_spec(DIALS, engine="auto").engine == "interpreter"


LEVEL_CONSTRAINTS = (
    DIALS
    + """
    Shallow == dial[1] < 2 /\\ TLCGet("level") < 5
    Nothing == TLCGet("level") < 1
    Guarded == TLCGet("level") < 3 /\\ 2 \\div (2 - dial[1]) > 0
    Unguarded == 2 \\div (2 - dial[1]) > 0 /\\ TLCGet("level") < 3
    Four == dial[2] + dial[3] < 4
    Five == dial[2] + dial[3] < 5
    Whole == dial
    """
)


@pytest.mark.parametrize(
    ("config", "verdict", "expected_count"),
    [
        ("CONSTRAINT Shallow INVARIANT Five", "holds", 156),
        ("CONSTRAINT Shallow INVARIANT Four", "violated", 5),
        ("CONSTRAINT Nothing", "unknown", 0),
        ("CONSTRAINT Unguarded", "error", 3),
    ],
)
def test_a_level_constraint_is_enforced(run_spec, config, verdict, expected_count):
    native_result, reference_result = (
        run_spec(LEVEL_CONSTRAINTS, config, engine=engine, coverage=True)
        for engine in ("native", "reference")
    )
    assert (
        native_result.verdict,
        len(native_result.trace.steps) if native_result.trace else native_result.distinct,
    ) == (verdict, expected_count)
    assert native_result.verdict == reference_result.verdict
    if verdict == "holds":
        assert (get_counts(native_result), native_result.coverage) == (
            get_counts(reference_result),
            reference_result.coverage,
        )


@pytest.mark.parametrize("config", ["CONSTRAINT Guarded", "CONSTRAINT Shallow VIEW Whole"])
def test_the_interpreter_takes_a_level_constraint_that_the_native_search_refuses(run_spec, config):
    assert run_spec(LEVEL_CONSTRAINTS, config).kind == "unsupported"
    actual, expected = (
        run_spec(LEVEL_CONSTRAINTS, config, engine=name) for name in ("interpreter", "reference")
    )
    assert actual.verdict == "holds" and get_counts(actual) == get_counts(expected)


def test_a_rejected_level_does_not_count_against_the_maximum_depth(run_spec):
    result = run_spec(LEVEL_CONSTRAINTS, "CONSTRAINT Shallow", max_depth=5)
    assert (result.verdict, result.distinct, result.depth) == ("holds", 156, 4)


@pytest.mark.parametrize(
    ("config", "max_depth", "verdict"), [("CONSTRAINT Shallow", None, "holds"), ("", 4, "unknown")]
)
def test_the_layout_is_not_prepared_for_levels_past_a_limit(run_spec, config, max_depth, verdict):
    body = """
        VARIABLE s
        Init == s = <<0>>
        Next == s' = s \\o s
        Shallow == TLCGet("level") < 5
        """
    result = run_spec(body, config, max_depth=max_depth, timeout=20)
    assert (result.verdict, result.distinct) == (verdict, 4)


def test_sparse_constant_filters_do_not_multiply_their_rejected_choices(run_spec):
    body = """
        VARIABLES a, b, c
        Orders == {p \\in [1..5 -> 1..5] : \\A i, j \\in 1..5 : p[i] = p[j] => i = j}
        Starting(n) == {p \\in Orders : p[1] = n}
        Init == a \\in Starting(1) /\\ b \\in Starting(2) /\\ c \\in Orders
        Next == UNCHANGED <<a, b, c>>
        """
    assert run_spec(body).distinct == 24 * 24 * 120


def test_a_tree_is_not_encoded_as_a_sequence(write_spec):
    body = """
        VARIABLE tree
        RECURSIVE Spine(_)
        Spine(n) == IF n = 0 THEN <<>> ELSE <<Spine(n - 1), n, "leaf">>
        Init == tree = <<>>
        Next == \\E n \\in 0..6 : tree' = Spine(n)
        """
    model = tla.load_model(Request(write_spec(body, BEHAVIOR)))
    assert len(circuit_search.make_refiner(model).build_circuit().state) <= 3 * 6


def test_the_state_table_compares_keys_exactly():
    rng, state_table, expected_keys = np.random.default_rng(0), StateTable(3, 1, 2, 1 << 28), set()
    for batch_index in range(6):
        rows = allocate_rows(40_000, 3)
        rows[:] = rng.integers(400, size=rows.shape)
        previous_count = len(expected_keys)
        expected_keys |= {(second, third) for _, second, third in rows.tolist()}
        assert (state_table.add_rows(rows, worker=batch_index % 2) < 0).sum() == len(
            expected_keys
        ) - previous_count
    state_table.compact_rows()
    assert {
        (second, third) for _, second, third in state_table.rows[: state_table.row_count].tolist()
    } == expected_keys
    assert (
        state_table.find_rows(state_table.rows[: state_table.row_count]) == np.arange(len(expected_keys))
    ).all()


@pytest.mark.parametrize("engine", ["interpreter", "native", "reference"])
def test_a_walk_is_seeded_shortened_and_replayed(run_spec, engine):
    first, repeated = (run_spec(DIALS, "INVARIANT Low", smtmc.simulate, engine, seed=5) for _ in range(2))
    assert (first.kind, first.replayed, len(first.trace.steps)) == ("invariant", True, 7)
    assert first.trace == repeated.trace


@pytest.mark.parametrize("engine", ["interpreter", "native", "reference"])
def test_walks_stay_within_their_depth(run_spec, engine):
    body = "VARIABLE x\nInit == x = 1\nNext == x' = x + 1\nInv == x < 5\nLater == <>(x = 9)"
    assert run_spec(body, "INVARIANT Inv", smtmc.simulate, engine, depth=4, runs=3).verdict == "bounded"
    assert run_spec(body, "INVARIANT Inv", smtmc.simulate, engine, depth=5, runs=3).verdict == "violated"
    assert run_spec(body, "PROPERTY Later", smtmc.simulate, engine, depth=4, runs=3).verdict == "unknown"


BAG = """
    VARIABLES bag, turn
    Messages == [to : 1..5, round : 0..3]
    Without(m) == IF bag[m] = 1 THEN [k \\in DOMAIN bag \\ {m} |-> bag[k]] ELSE [bag EXCEPT ![m] = @ - 1]
    With(m) == IF m \\in DOMAIN bag THEN [bag EXCEPT ![m] = @ + 1] ELSE bag @@ (m :> 1)
    Init == bag = [m \\in {} |-> 0] /\\ turn = 0
    Next == \\/ \\E m \\in Messages : m.round = turn /\\ bag' = With(m) /\\ turn' = (turn + 1) % 4
            \\/ \\E m \\in DOMAIN bag : bag' = Without(m) /\\ turn' = turn
    Few == Cardinality(DOMAIN bag) <= 2 /\\ \\A m \\in DOMAIN bag : bag[m] <= 2
    Last == [to |-> 5, round |-> 3]
    Copies == turn = 3 => [k \\in DOMAIN bag \\cup {Last} |-> bag[k]] = bag
    """


def test_a_bag_over_many_messages_matches_the_reference_counts(run_spec):
    assert get_counts(run_spec(BAG, "CONSTRAINT Few")) == get_counts(
        run_spec(BAG, "CONSTRAINT Few", engine="reference")
    )


def test_restricting_a_function_to_a_key_that_it_lacks_is_an_error(run_spec):
    result = run_spec(BAG, "CONSTRAINT Few INVARIANT Copies")
    assert (result.verdict, result.kind) == ("error", "evaluation")


def test_a_growing_counter_and_queue_need_few_refinements(write_spec, monkeypatch):
    monkeypatch.setattr(layout_refiner, "TUNING", EncoderTuning(validation_rounds=0, max_sampled_states=0))
    body = "VARIABLES n, q\nInit == n = 0 /\\ q = <<>>\nNext == n < 22 /\\ n' = n + 1 /\\ q' = Append(q, 0)"
    model = tla.load_model(Request(write_spec(body, BEHAVIOR), deadlock=False))
    refiner = circuit_search.make_refiner(model)
    search = native.NativeSearch(model, BfsOptions(), refiner)
    while not search.expand_level():
        pass
    assert search.build_result().distinct == 23
    assert refiner._pass_count < 12


def test_a_view_that_depends_on_the_run_is_unsupported(run_spec):
    body = 'VARIABLE x\nInit == x = 0\nNext == x\' = 1 - x\nSeen == <<x, TLCGet("level") > 3>>'
    assert run_spec(body, "VIEW Seen").kind == "unsupported"


# `Text` has few enough cases to list until h gets its second value. Then only sampled ones are encoded.
LATE = """
    VARIABLES x, y, h, t
    Init == x \\in 0..21 /\\ y \\in 0..21 /\\ h = 10 /\\ t = 0
    Text == ToString(<<x, y, h>>)
    Tick == t < 40 /\\ t' = t + 1 /\\ UNCHANGED <<x, y, h>>
    Turn == t = 40 /\\ h = 10 /\\ x = 21 /\\ y = 21 /\\ h' = 1 /\\ x' = 9 /\\ y' = 9 /\\ t' = 0
    Early == h = 10 \\/ t < 5
    """


def test_repacked_states_keep_their_views(run_spec):
    body = LATE + "Next == Tick \\/ Turn\n    View == <<x, y, t, Len(Text) > 11>>"
    result = run_spec(body, "VIEW View INVARIANT Early", deadlock=False)
    assert (result.kind, result.distinct, result.depth) == ("invariant", 484 * 41 + 6, 47)


def test_a_trace_keeps_the_steps_of_an_earlier_circuit(run_spec):
    definitions = """Jump == t = 20 /\\ Text = "<<15, 9, 10>>" /\\ t' = 22 /\\ x' = 21 /\\ y' = 21 /\\ h' = h
    Next == Tick \\/ Turn \\/ Jump"""
    result = run_spec(LATE + definitions, "INVARIANT Early", deadlock=False)
    assert (result.kind, len(result.trace.steps)) == ("invariant", 46)


def test_the_graph_keeps_the_steps_of_an_earlier_circuit(write_spec):
    definitions = """Back == t = 38 /\\ Text = "<<9, 9, 10>>" /\\ t' = 37 /\\ UNCHANGED <<x, y, h>>
    Last == t = 40 /\\ h = 10 /\\ x = 21 /\\ y = 21 /\\ h' = 1 /\\ UNCHANGED <<x, y, t>>
    Next == Tick \\/ Back \\/ Last
    Spec == Init /\\ [][Next]_<<x, y, h, t>> /\\ WF_<<x, y, h, t>>(Next)
    Ends == <>(t = 40)"""
    spec = write_spec(LATE + definitions, "SPECIFICATION Spec PROPERTY Ends")
    assert smtmc.bfs(spec, engine="native", deadlock=False).kind == "liveness"
