"""Refinement of a set that is encoded as a sorted set."""

import smtmc
from smtmc.circuits.tuning import CircuitTuning
from smtmc.encoder.tuning import EncoderTuning


def test_bmc_loses_no_path_when_a_sorted_set_has_too_little_capacity(write_spec, monkeypatch):
    monkeypatch.setattr(
        "smtmc.encoder.layout_refiner.TUNING", EncoderTuning(validation_rounds=0, max_sampled_states=0)
    )
    monkeypatch.setattr("smtmc.circuits.layout.observed_domains.TUNING", CircuitTuning(sparse_set_ratio=2))
    body = """
        VARIABLES s, on
        Init == s \\in {{i} : i \\in 1..4} /\\ on \\in {{i} : i \\in 1..3}
        Next == \\/ \\E i \\in 1..4 : Cardinality(on) = 1 /\\ s' = s \\cup {i} /\\ on' = on
                \\/ \\E i \\in 1..3 : Cardinality(s) = 1 /\\ on' = on \\cup {i} /\\ s' = s
                \\/ \\E k \\in 100..110 : on = 1..3 /\\ s' = {k} /\\ on' = on
        Partial == s # 1..4
        """
    result = smtmc.bmc(
        write_spec(body, "INIT Init NEXT Next INVARIANT Partial CHECK_DEADLOCK FALSE"), bound=4
    )
    assert (result.verdict, len(result.trace.steps)) == ("violated", 4)
