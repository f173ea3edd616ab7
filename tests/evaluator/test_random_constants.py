"""Constants that are defined by random choices."""

import pytest

import smtmc


@pytest.mark.parametrize(
    ("command", "settings", "verdict"),
    [
        (smtmc.bfs, {"engine": "native"}, "holds"),
        (smtmc.bfs, {"seed": 5}, "holds"),
        (smtmc.bmc, {}, "bounded"),
    ],
)
def test_a_random_constant_has_one_value_in_every_engine(write_spec, command, settings, verdict):
    body = """
        Stops == RandomSubset(2, 1..1000)
        VARIABLE x
        Init == x = 0
        Next == x' \\in Stops
        Spec == Init /\\ [][Next]_x /\\ \\A stop \\in Stops : WF_x(x' = stop)
        Visits == \\A stop \\in Stops : []<>(x = stop)
        """
    spec = write_spec(body, "SPECIFICATION Spec PROPERTY Visits", extends="Integers, Randomization")
    assert command(spec, **settings).verdict == verdict


def test_random_subset_samples_a_huge_set_without_enumeration(write_spec):
    body = """
        Huge == [1..12 -> [on : SUBSET (1..30), pair : {n \\in 1..2000 : n % 7 = 0} \\X BOOLEAN]]
        Small == [a : 1..2, b : SUBSET {"x", "y"}]
        ASSUME RandomSubset(99, Small) = Small
        Keyed == [n \\in RandomSubset(3, 1..1000) |-> n]
        ASSUME \\A n \\in DOMAIN Keyed : Keyed[n] = n
        VARIABLE f
        Init == f \\in RandomSubset(25, Huge)
        Next == UNCHANGED f
        Typed == f \\in Huge
        """
    result = smtmc.bfs(
        write_spec(body, "INIT Init NEXT Next INVARIANT Typed", extends="Integers, Randomization")
    )
    assert (result.verdict, result.distinct) == ("bounded", 25)
