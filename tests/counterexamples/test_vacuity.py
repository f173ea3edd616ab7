"""A vacuous pass is reported as unknown."""

import pytest

import smtmc
from smtmc.result.result import get_exit_code

COUNTER = """
    VARIABLE x
    Init == %s
    Next == x' = x + 1
    Spec == Init /\\ [][Next]_x /\\ WF_x(Next)
    Limit == x < 3
    Inv == x >= 0
    Live == <>(x < 0)
    """
COMPLETE_CHECKS = [
    ("bfs", "reference"),
    ("bfs", "native"),
    ("prove", None),
    ("prove", "ic3"),
    ("prove", "kind"),
    ("check", None),
    ("crosscheck", None),
]
OTHER_SAFETY_CHECKS = [("prove", "spacer"), ("bmc", None), ("simulate", "reference"), ("simulate", "native")]


def run_command(command, engine, spec, **options):
    return getattr(smtmc, command)(spec, **options, **({"engine": engine} if engine else {}))


@pytest.mark.parametrize(("command", "engine"), COMPLETE_CHECKS + OTHER_SAFETY_CHECKS)
@pytest.mark.parametrize("init", ["x \\in 1..3 /\\ x > 5", "x = 7"])
def test_no_initial_state_is_vacuous(write_spec, command, engine, init):
    spec = write_spec(COUNTER % init, "SPECIFICATION Spec INVARIANT Inv CONSTRAINT Limit")
    result = run_command(command, engine, spec)
    assert (result.verdict, result.kind, get_exit_code(result)) == ("unknown", "vacuous", 3)
    assert {outcome.verdict for outcome in result.properties} == {"unknown"}
    allowed = run_command(command, engine, spec, allow_vacuous=True)
    assert get_exit_code(allowed) == 0
    assert "no initial state" in allowed.warnings[0]


@pytest.mark.parametrize(("command", "engine"), COMPLETE_CHECKS)
def test_no_fair_behavior_is_vacuous(write_spec, command, engine):
    spec = write_spec(COUNTER % "x = 0", "SPECIFICATION Spec INVARIANT Inv PROPERTY Live CONSTRAINT Limit")
    result = run_command(command, engine, spec)
    assert (result.verdict, result.kind) == ("unknown", "vacuous")
    assert [outcome.verdict for outcome in result.properties] == ["holds", "unknown", "holds"]
    assert run_command(command, engine, spec, allow_vacuous=True).verdict == "holds"


def test_no_fair_loop_within_the_bound_is_a_warning(write_spec):
    result = smtmc.bmc(write_spec(COUNTER % "x = 0", "SPECIFICATION Spec PROPERTY Live"), bound=3)
    assert result.verdict == "bounded"
    assert "no fair behaviour loops within 3 steps" in result.warnings[0]


@pytest.mark.parametrize("command", ["bfs", "bmc", "prove"])
def test_violation_in_a_rejected_initial_state_is_not_vacuous(write_spec, command):
    spec = write_spec(COUNTER % "x = 7", "SPECIFICATION Spec INVARIANT Limit CONSTRAINT Limit")
    assert getattr(smtmc, command)(spec).kind == "invariant"


@pytest.mark.parametrize("command", ["bfs", "check"])
@pytest.mark.parametrize(
    ("init", "step"),
    [("x = 0", "x' = RandomElement(1..1000)"), ("x \\in RandomSubset(2, 1..1000)", "x' = x")],
)
def test_random_choice_makes_a_search_bounded(write_spec, command, init, step):
    body = f"VARIABLE x\nInit == {init}\nNext == {step}\nInv == x # 777"
    spec = write_spec(body, "INIT Init NEXT Next INVARIANT Inv", extends="Integers, TLC, Randomization")
    result = getattr(smtmc, command)(spec)
    assert result.verdict == "bounded"
    assert "random choices" in result.message
