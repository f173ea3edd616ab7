"""A simulation on a cluster, against the same one without."""

from dataclasses import replace

import smtmc
from smtmc.engines.simulation import simulation
from smtmc.engines.simulation.tuning import SimulationTuning

WALK = """
    VARIABLE x
    Init == x = 0
    Next == x < 40 /\\ x' \\in {x + 1, x + 2, 50}
    Low == x < 11 \\/ x = 50
    """


def test_cluster_gives_the_local_result(write_spec, cluster, monkeypatch, capfd):
    monkeypatch.setattr(simulation, "TUNING", SimulationTuning(walks_per_part=5))
    spec = write_spec(WALK, "INIT Init NEXT Next CHECK_DEADLOCK FALSE")
    for invariants, runs, expected_verdict in ([], 18, "bounded"), (["Low"], 200, "violated"):
        options = {"invariants": invariants, "runs": runs, "depth": 7, "seed": 4, "engine": "reference"}
        expected = smtmc.simulate(spec, **options)
        result = smtmc.simulate(spec, cluster=cluster[0], verbose=True, **options)
        assert replace(result, seconds=0) == replace(expected, seconds=0)
        assert result.verdict == expected_verdict and result.runs > 10
        assert "part 1 of the walks: no violation in 5 random walks" in capfd.readouterr().err
