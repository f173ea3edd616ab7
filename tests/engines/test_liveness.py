import subprocess
import sys
from contextlib import suppress
from functools import partial
from itertools import product

import pytest
from paths import TEST_DIRECTORY

import smtmc
from smtmc.counterexamples.lasso import Lasso, confirm_lasso, replay_lasso
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.engines.bfs import bfs, liveness
from smtmc.engines.bfs.tuning import SearchTuning
from smtmc.frontends.tla import load_model
from smtmc.model.errors import InternalError
from smtmc.model.request import Request
from smtmc.model.values import FALSE, TRUE, make_boolean
from smtmc.options import BfsOptions
from smtmc.temporal.translation import translate_liveness

CASES = TEST_DIRECTORY / "cases"
SEARCHES = {engine: partial(smtmc.bfs, engine=engine) for engine in ("reference", "interpreter", "native")}
SEARCHES["native"] = partial(SEARCHES["native"], workers=1)
LIVE = "SPECIFICATION Spec PROPERTY Live CHECK_DEADLOCK FALSE"

parametrize_searches = pytest.mark.parametrize("check", SEARCHES.values(), ids=SEARCHES)
parametrize_engines = pytest.mark.parametrize(
    "check", [smtmc.bmc, *SEARCHES.values()], ids=["bmc", *SEARCHES]
)


def is_pass(result):
    return result.verdict == ("bounded" if result.engine == "bmc" else "holds")


def get_lasso(result, variable="x"):
    assert (result.verdict, result.kind, result.replayed) == ("violated", "liveness", True)
    return [step.state[variable] for step in result.trace.steps], result.trace.loop


@parametrize_engines
def test_job_liveness_is_violated_without_fairness_or_with_the_drop_bug(check, models):
    job = models / "Job.tla"
    assert is_pass(fair := check(job)) and not fair.warnings
    unfair = check(job, config=models / "JobUnfair.cfg")
    assert get_lasso(unfair, "pending") == ([FALSE, TRUE], 1)
    assert unfair.message.endswith("stutters in state 2 for ever\nstarved, though always enabled: Complete")
    dropped = check(job, constants={"Bug": '"drop"'})
    assert get_lasso(dropped, "pending") == ([FALSE, TRUE], 0)
    assert dropped.trace.closing == "Drop"
    assert dropped.message.endswith("starved, though enabled now and then: Complete")


@parametrize_engines
def test_strong_fairness_is_met_on_a_part_of_a_component(check, write_spec):
    body = """
        VARIABLE x
        Go(a, b) == x = a /\\ x' = b
        Next == Go(0, 1) \\/ Go(1, 0) \\/ Go(1, 2) \\/ Go(2, 1) \\/ Go(0, 3)
        Spec == x = 0 /\\ [][Next]_x /\\ WF_x(Next) /\\ SF_x(Go(0, 3))
        Live == <>(x = 3)
        """
    assert get_lasso(check(write_spec(body, LIVE))) == ([0, 1, 2], 1)


RING = """
    VARIABLE x
    Next == x' = (x + 1) % 4
    Spec == x = 0 /\\ [][Next]_x /\\ WF_x(Next)
    """


def test_the_closing_step_is_not_counted_in_the_bound(write_spec):
    spec = write_spec(RING + "Live == <>[](x = 0)", LIVE)
    bounded = smtmc.bmc(spec, bound=2)
    assert (bounded.verdict, bounded.bound) == ("bounded", 2)
    assert (
        "not a proof" in bounded.message and "no fair behaviour loops within 2 steps" in bounded.warnings[0]
    )
    assert get_lasso(smtmc.bmc(spec, bound=3)) == ([0, 1, 2, 3], 0)


@pytest.mark.parametrize(("limit", "kind"), [(3, "invariant"), (4, "liveness")])
def test_bmc_reports_the_shorter_of_a_lasso_and_a_path(write_spec, limit, kind):
    body = f"""
        VARIABLE x
        Next == x' = x + 1 \\/ (x = 3 /\\ x' = 0)
        Spec == x = 0 /\\ [][Next]_x /\\ WF_x(Next)
        Live == <>(x = 9)
        Small == x < {limit}
        """
    result = smtmc.bmc(write_spec(body, LIVE + " INVARIANT Small"))
    assert (result.kind, len(result.trace.steps)) == (kind, 4)


@parametrize_engines
@pytest.mark.parametrize("constraint", ["CONSTRAINT Low", "ACTION_CONSTRAINT Up"])
def test_a_constraint_that_leaves_no_fair_behavior_is_reported(check, write_spec, constraint):
    spec = write_spec(RING + "Low == x < 3  Up == x' > x  Live == <>(x = 7)", f"{LIVE} {constraint}")
    assert is_pass(result := check(spec, allow_vacuous=True))
    assert "vacuous: no fair behaviour" in result.warnings[0]


@parametrize_engines
@pytest.mark.parametrize(("values", "warning_count"), [("7..8", 1), ("3..8", 0)])
def test_an_unreachable_premise_gives_a_warning(check, write_spec, values, warning_count):
    result = check(write_spec(RING + f"Live == \\A v \\in {values} : x = v ~> x = 0", LIVE))
    assert is_pass(result)
    assert len(result.warnings) == warning_count
    assert all("left side of ~> at line 6 is never reached" in warning for warning in result.warnings)


@parametrize_engines
@pytest.mark.parametrize(
    ("formula", "state_count"),
    [
        ("[]<>(<<1, 1, 1>>[x + 1] = 1)", 4),
        ("[]<><<6 \\div (2 - x') < 9>>_x", 3),
        ("[]<>(6 \\div (3 - x) < 9) /\\ []<>(6 \\div (1 - x) < 9)", 2),
    ],
)
def test_an_undefined_atom_is_an_error_with_a_trace(check, write_spec, formula, state_count):
    result = check(write_spec(RING + f"Live == {formula}", LIVE))
    assert (result.kind, result.place.line, len(result.trace.steps)) == ("evaluation", 6, state_count)


@parametrize_engines
def test_constants_guard_the_formulas_after_them(check, write_spec):
    formula = "\\A i \\in 0..2 : IF i = 0 THEN <>(x = 0) ELSE \\E j \\in {6 \\div i} : i > 1 => Often(j)"
    assert is_pass(check(write_spec(RING + f"Often(j) == []<>(x = j)  Live == {formula}", LIVE)))


@parametrize_engines
def test_each_property_has_its_own_verdict_when_the_run_continues(check, write_spec):
    body = RING + "Live == <>(x = 5)  Good == []<>(x = 1)  Bad == []<>(x = 2) /\\ <>[](x < 3)"
    result = check(write_spec(body, LIVE + " PROPERTIES Good Bad"), keep_going=True)
    assert [outcome.verdict == "violated" for outcome in result.properties] == [True, False, True]
    assert result.properties[1].verdict in ("holds", "bounded")


@pytest.mark.parametrize("check", [smtmc.bmc, smtmc.bfs])
def test_formulas_that_cannot_be_checked_are_refused_with_their_location(check, write_spec):
    result = check(write_spec(RING + "Live == \\E v \\in {x} : []<>(x = v)", LIVE))
    assert (result.kind, result.place.line) == ("unsupported", 6)
    result = check(write_spec(RING + "ASSUME 1 = 2  Live == \\E v \\in {1 \\div 0} : <>(x = v)", LIVE))
    assert result.kind == "assumption"


def test_a_random_choice_in_fairness_is_refused_unless_it_is_a_constant(write_spec):
    body = """
        VARIABLE x
        Goal == RandomElement(1..9)
        Next == x = 0 /\\ x' = CHOICE
        Spec == x = 0 /\\ [][Next]_x /\\ WF_x(Next)
        Live == <>(x = Goal)
        """
    assert smtmc.bfs(write_spec(body.replace("CHOICE", "RandomElement(1..9)"), LIVE)).kind == "unsupported"
    result = smtmc.bfs(write_spec(body.replace("CHOICE", "Goal"), LIVE))
    assert result.verdict == "holds"
    assert ["random constants" in warning for warning in result.warnings] == [True]


@parametrize_searches
def test_an_incomplete_graph_can_refute_but_never_holds(check, write_spec):
    body = "VARIABLE x  Next == x' = x + 1  Live == <>(x = 5)  Spec == x = 0 /\\ [][Next]_x"
    result = check(write_spec(body + " /\\ WF_x(Next)", LIVE), max_states=20)
    assert (result.verdict, result.properties[0].verdict, result.warnings) == ("unknown", "unknown", ())
    assert get_lasso(check(write_spec(body, LIVE), max_depth=3)) == ([0], 0)
    assert get_lasso(check(write_spec(body, LIVE), timeout=60)) == ([0], 0)


TOKEN = """
    CONSTANT P
    VARIABLE x
    Next == x' \\in P \\ {x}
    Spec == x \\in P /\\ [][Next]_x /\\ WF_x(Next)
    Live == \\A p \\in P : []<>(x = p)
    Swaps == Permutations(P)
    """


@parametrize_searches
@pytest.mark.parametrize(
    ("members", "verdict", "generated"), [("a, b", "holds", 3), ("a, b, c", "violated", 5)]
)
def test_symmetry_changes_the_counts_but_not_the_verdict(check, write_spec, members, verdict, generated):
    result = check(write_spec(TOKEN, f"{LIVE} SYMMETRY Swaps CONSTANT P = {{{members}}}"))
    assert (result.verdict, result.distinct, result.generated) == (verdict, 1, generated)
    assert result.properties[0].verdict == verdict and result.replayed == (verdict == "violated")


@parametrize_searches
def test_symmetry_with_an_unfinished_second_search_is_unknown(check, write_spec):
    result = check(write_spec(TOKEN, f"{LIVE} SYMMETRY Swaps CONSTANT P = {{a, b, c, d}}"), max_states=2)
    assert (result.verdict, result.properties[0].verdict) == ("unknown", "unknown")


@parametrize_searches
@pytest.mark.parametrize(
    ("count", "formula", "verdict"),
    [
        ("n + 1", "[]<>(x = 1)", "holds"),
        ("(n + 1) % 4", "<>[](x = 1)", "violated"),
    ],
)
def test_a_cycle_of_views_counts_only_if_a_behavior_has_it(check, write_spec, count, formula, verdict):
    body = f"""
        VARIABLES x, n
        Next == x' = 1 - x /\\ n' = {count}
        Spec == x = 0 /\\ n = 0 /\\ [][Next]_<<x, n>> /\\ WF_x(Next)
        View == x
        Live == {formula}
        """
    result = check(write_spec(body, LIVE + " VIEW View"), max_states=30)
    assert (result.verdict, result.distinct) == (verdict, 2)
    assert not any("vacuous" in warning for warning in result.warnings)
    assert verdict != "violated" or get_lasso(result, "n") == ([0, 1, 2, 3], 0)


GROWING_LOG = """
    VARIABLES x, n
    Next == {guard} /\\ x' = 1 - x /\\ n' = n + 1
    Spec == x = 0 /\\ n = 0 /\\ [][Next]_<<x, n>> /\\ WF_<<x, n>>(Next)
    View == {view}
    Live == <>[](x = 1)
    """


@parametrize_searches
@pytest.mark.parametrize(
    ("view", "expected"), [("x", ([0, 1], 0)), ("<<x, IF n > 2 THEN 3 ELSE n>>", ([0, 1, 2, 3, 4], 3))]
)
def test_repeatable_cycle_of_views_is_a_counterexample(check, write_spec, view, expected):
    spec = write_spec(GROWING_LOG.format(guard="TRUE", view=view), LIVE + " VIEW View")
    result = check(spec)
    assert (result.kind, get_lasso(result, "n")) == ("liveness", expected)
    assert "repeats the VIEW of states" in result.message
    assert "not to the same state" in result.warnings[0]


@pytest.mark.parametrize(("max_states", "expected"), [(None, "holds"), (30, "unknown")])
def test_cycle_of_views_that_ends_is_no_counterexample(write_spec, max_states, expected):
    spec = write_spec(GROWING_LOG.format(guard="n < 101", view="x"), LIVE + " VIEW View")
    assert smtmc.bfs(spec, max_states=max_states, deadlock=False).verdict == expected


def test_replay_confirms_lasso_modulo_view_until_spec_is_fixed(write_spec, tmp_path):
    spec, trace = (
        write_spec(GROWING_LOG.format(guard="TRUE", view="x"), LIVE + " VIEW View"),
        tmp_path / "t.json",
    )
    smtmc.bfs(spec, save=trace)
    assert smtmc.replay(spec, trace).kind == "liveness"
    write_spec(GROWING_LOG.format(guard="n < 101", view="x"), LIVE + " VIEW View")
    assert smtmc.replay(spec, trace).kind == "mismatch"


SWITCHES = """
    CONSTANTS N, Fair
    VARIABLE x
    Flip(i) == x' = [x EXCEPT ![i] = ~@]
    Next == \\E i \\in 1..N : Flip(i)
    Spec == x = [i \\in 1..N |-> FALSE] /\\ [][Next]_x /\\ \\A i \\in 1..Fair : SF_x(Flip(i))
    Live == \\A i \\in 1..N : []<>x[i]
    """


def test_each_fairness_condition_is_one_acceptance_condition(write_spec):
    translation = translate_liveness(
        load_model(Request(write_spec(SWITCHES, LIVE + " CONSTANTS N = 40 Fair = 40")))
    )
    [cases] = translation.violations.values()
    assert [(len(case.conditions), case.residual_formula.is_temporal) for case in cases] == [(41, False)] * 40


@pytest.mark.parametrize(("fair", "verdict"), [(13, "holds"), (12, "violated")])
def test_the_compiled_kernels_decide_a_large_graph(write_spec, fair, verdict):
    result = SEARCHES["native"](write_spec(SWITCHES, f"{LIVE} CONSTANTS N = 13 Fair = {fair}"))
    assert (result.verdict, result.distinct) == (verdict, 2**13)


@pytest.mark.parametrize(
    ("path", "loop"),
    [([0, 1, 2], 0), ([0, 1], 1), ([0, 1, 2, 3], 0)],
    ids=["does not close", "is unfair", "satisfies the property"],
)
def test_a_spurious_lasso_is_never_reported(write_spec, path, loop):
    model = load_model(Request(write_spec(RING + "Live == <>(x = 3)", LIVE)))
    with pytest.raises(InternalError):
        confirm_lasso(VerdictRecorder(model), model.checks[0], Lasso([(x,) for x in path], loop))


def test_too_little_memory_for_cycles_is_unknown(write_spec, monkeypatch):
    monkeypatch.setattr(liveness, "TUNING", SearchTuning(max_unchecked_graph_bytes=0))
    model, results = load_model(Request(write_spec(RING + "Live == <>(x = 3)", LIVE))), []
    results.append(bfs.run_bfs(model, BfsOptions(engine="reference", max_memory=1), results.append))
    assert {(result.verdict, result.properties[0].verdict) for result in results} == {("unknown", "unknown")}


@parametrize_engines
def test_reach_gives_a_witness_or_fails(check, models, write_spec):
    [witness] = [
        outcome for outcome in check(models / "Job.tla", reach="Done").properties if outcome.name == "Done"
    ]
    assert [step.action for step in witness.trace.steps] == ["Init", "Request", "Complete"]
    result = check(write_spec(RING + "Live == x = 4", "SPECIFICATION Spec"), reach="Live")
    assert result.kind == ("limit" if result.engine == "bmc" else "unreachable")


def test_a_small_model_is_decided_without_numpy(models):
    script = f"""if True:
        import sys, pathlib
        from smtmc import options
        from smtmc.engines.bfs import bfs
        from smtmc.model.request import Request
        from smtmc.frontends.tla import load_model
        model = load_model(Request(pathlib.Path({str(models / "Job.tla")!r})))
        print(bfs.run_bfs(model, options.BfsOptions(engine="reference"), id).verdict, "numpy" in sys.modules)
        """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "holds False\n"


def test_the_documented_query_has_exactly_the_lassos_that_violate_its_model(request):
    import z3

    directory = request.config.rootpath / "encodings"
    model, solver = load_model(Request(directory / "Lasso.tla")), z3.Solver()
    solver.from_file(str(directory / "lasso.smt2"))
    solutions = []
    for *bits, loop in product([False, True], repeat=5):
        assignment = zip(z3.Bools("open0 through0 open1 through1 starts0"), [*bits, not loop], strict=True)
        lasso = Lasso([tuple(map(make_boolean, bits[:2])), tuple(map(make_boolean, bits[2:]))], int(loop))
        is_violation = False
        with suppress(InternalError):
            is_violation = replay_lasso(VerdictRecorder(model), model.checks[0], lasso)
        assert (solver.check([name == bit for name, bit in assignment]) == z3.sat) == is_violation
        solutions += [lasso] * is_violation
    trace = smtmc.bmc(directory / "Lasso.tla").trace
    assert solutions == [Lasso([tuple(step.state.values()) for step in trace.steps], trace.loop)]
