"""`_POSSIBLE` and `--reach` add to the other checks, in every engine."""

import pytest

import smtmc
from smtmc.processes.portfolio import merge_results
from smtmc.result.result import Outcome, Result, get_exit_code

SPEC = """
    VARIABLE x
    Init == x = 0
    Next == Assert(x < 5, "overflow") /\\ x' = x + 1
    Limit == x < 3
    Early == x' < 3
    IsOne == x = 1
    IsThree == x = 3
    EntersTwo == x' = 2
    EntersThree == x' = 3
    Partial == <<TRUE, TRUE, TRUE>>[x + 1] /\\ FALSE
    """
COMPLETE_CHECKS = [
    ("bfs", "reference"),
    ("bfs", "native"),
    ("prove", "ic3"),
    ("prove", "kind"),
    ("prove", "spacer"),
]
BOUNDED_CHECKS = [("bmc", None), ("simulate", "reference"), ("simulate", "native")]


@pytest.fixture(params=COMPLETE_CHECKS + BOUNDED_CHECKS, ids=str)
def run_check(request, write_spec):
    command, engine = request.param

    def run_command(config, **options):
        options |= {"engine": engine} if engine else {}
        options |= {"runs": 5} if command == "simulate" else {}
        return getattr(smtmc, command)(write_spec(SPEC, f"INIT Init NEXT Next {config}"), **options)

    run_command.is_complete = request.param in COMPLETE_CHECKS
    return run_command


def test_witness_does_not_end_the_check(run_check):
    result = run_check("_POSSIBLE IsOne CHECK_DEADLOCK FALSE")
    assert (result.verdict, result.kind) == ("violated", "assertion")


def test_reach_keeps_the_checks_of_the_config(run_check):
    assert run_check("INVARIANT Limit", reach="IsOne").property == "Limit"


@pytest.mark.parametrize(
    ("config", "state_count"),
    [
        ("_POSSIBLE IsOne CONSTRAINT Limit", 2),
        ("_POSSIBLE EntersTwo CONSTRAINT Limit", 3),
        ("_POSSIBLE IsThree ACTION_CONSTRAINT Early", 4),
    ],
)
def test_goal_has_a_witness(run_check, config, state_count):
    result = run_check(config)
    assert result.verdict == ("holds" if run_check.is_complete else "bounded")
    assert (result.properties[0].verdict, len(result.properties[0].trace.steps)) == ("holds", state_count)


@pytest.mark.parametrize(
    "config",
    [
        "_POSSIBLE IsThree CONSTRAINT Limit",
        "_POSSIBLE Partial CONSTRAINT Limit",
        "_POSSIBLE EntersThree CONSTRAINT Limit",
        "_POSSIBLE EntersThree ACTION_CONSTRAINT Early",
    ],
)
def test_rejected_state_or_step_is_no_witness(run_check, config):
    result = run_check(config)
    expected = ("violated", "postcondition", 10) if run_check.is_complete else ("unknown", "limit", 3)
    assert (result.verdict, result.kind, get_exit_code(result)) == expected


def test_unreachable_goal_of_the_command_line_has_its_own_exit_code(write_spec):
    result = smtmc.bfs(write_spec(SPEC, "INIT Init NEXT Next CONSTRAINT Limit"), reach="IsThree")
    assert (result.kind, get_exit_code(result)) == ("unreachable", 13)


def test_counts_has_the_number_of_witnesses(write_spec):
    body = """
        VARIABLE x
        Init == x = 0
        Next == x < 4 /\\ x' = x + 1
        IsOdd == x % 2 = 1
        Passes == x' > 1
        Counted == _Counts = [IsOdd |-> 2, Passes |-> 3]
        """
    config = "INIT Init NEXT Next _POSSIBLE IsOdd Passes POSTCONDITION Counted CHECK_DEADLOCK FALSE"
    assert smtmc.bfs(write_spec(body, config, extends="Integers, _Possible")).verdict == "holds"


def test_witness_does_not_prove_an_invariant_of_the_same_name():
    results = {
        "bfs": Result("unknown", "", properties=(Outcome("P", "unknown"), Outcome("P", "holds"))),
        "bmc": Result("unknown", "", properties=(Outcome("P", "unknown"), Outcome("P", "unknown"))),
    }
    assert [outcome.verdict for outcome in merge_results(results).properties] == ["unknown", "holds"]


def test_unreachable_goal_does_not_hide_a_lasso(write_spec):
    config = "INIT Init NEXT Next CONSTRAINT Limit _POSSIBLE IsThree PROPERTY Live"
    assert smtmc.bfs(write_spec(SPEC + "Live == <>IsOne", config)).kind == "liveness"
