"""The log of `--verbose`."""

import re

import pytest

import smtmc


@pytest.mark.parametrize(
    ("command", "phases"),
    [
        (["bfs"], ["loading", "reference search", "replay"]),
        (["bfs", "--engine", "native"], ["encoding", "native search", "replay"]),
        (["bmc"], ["state sampling", "encoding", "replay"]),
        (["check"], ["replay"]),
        (["export", "--format", "dot"], ["loading"]),
    ],
)
def test_phases_are_logged_with_their_durations(cli, counter, command, phases):
    process = cli(*command, counter, "--verbose", "--json")
    assert set(phases) <= set(re.findall(r"smtmc\[\d+\] (.*): ended after [\d.]+ s", process.stderr))
    assert process.json["verdict"] != "error"


def test_only_a_verbose_call_writes_a_log(counter, capfd):
    smtmc.bmc(counter, verbose=True)
    assert re.search(
        r"circuit 1: \d+ gates, 1 state fields, 1 transitions, digest \w+", capfd.readouterr().err
    )
    smtmc.bmc(counter)
    assert capfd.readouterr() == ("", "")


def test_refinement_is_logged_with_its_cause(write_spec, capfd):
    spec = write_spec("VARIABLE x\nInit == x = 0\nNext == x' = IF x = 5000 THEN 0 ELSE x + 1")
    assert smtmc.bfs(spec, engine="native", verbose=True).distinct == 5001
    assert re.search(r"layout refinement 1 at depth \d+: a layout overflow", capfd.readouterr().err)
