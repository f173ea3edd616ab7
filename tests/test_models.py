"""Checks of the TLA+ example models that their suite cannot express. The counts in that suite are TLC's."""

import pytest

import smtmc


@pytest.mark.parametrize("command", [smtmc.bmc, smtmc.bfs])
def test_the_vulnerable_lease_clock_has_two_writers_after_four_steps(models, command):
    result = command(models / "LeaseClock.tla", config=models / "LeaseClockVulnerable.cfg")
    actions = [step.action for step in result.trace.steps]
    assert actions == ["Init", "Advance", "Advance", 'TakeOver("B")', "Publish"]


def test_the_vulnerable_lease_clock_is_safe_for_three_steps(models):
    assert smtmc.bmc(models / "LeaseClock.tla", constants={"Repaired": False}, bound=3).verdict == "bounded"


def test_the_vulnerable_lease_clock_has_445_states_within_eight_steps(models, tmp_path):
    (tmp_path / "bare.cfg").write_text(
        "SPECIFICATION Spec CONSTANTS Repaired = FALSE Horizon = 6 CHECK_DEADLOCK FALSE"
    )
    result = smtmc.bfs(models / "LeaseClock.tla", config=tmp_path / "bare.cfg", max_depth=9)
    assert (result.verdict, result.distinct) == ("unknown", 445)


@pytest.mark.parametrize("command", [smtmc.bmc, smtmc.bfs])
def test_the_repaired_lease_clock_lets_b_write_after_six_steps(models, command):
    result = command(models / "LeaseClock.tla", reach="BWrites")
    [witness] = [outcome for outcome in result.properties if outcome.name == "BWrites"]
    assert (witness.verdict, len(witness.trace.steps)) == ("holds", 7)


@pytest.mark.parametrize(
    ("nodes", "bug", "counts"),
    [(3, "none", (90, 361, 7)), (3, "half", (90, 361, 7)), (5, "none", (3408, 22241, 11))],
)
def test_election_counts(models, nodes, bug, counts):
    result = smtmc.bfs(models / "Election.tla", constants={"N": nodes, "Bug": f'"{bug}"'})
    assert (result.verdict, result.distinct, result.generated, result.depth) == ("holds", *counts)
