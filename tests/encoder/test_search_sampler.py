"""The search only proposes samples. Whatever it misses must remain reachable as a bad state."""

import pytest

import smtmc
from smtmc.encoder import search_sampler
from smtmc.encoder.circuit_encoder import EncodingOptions
from smtmc.encoder.layout_refiner import LayoutRefiner
from smtmc.encoder.tuning import EncoderTuning
from smtmc.evaluator.evaluator import Evaluator
from smtmc.frontends import tla
from smtmc.model.request import Request

CONFIG = "INIT Init NEXT Next CHECK_DEADLOCK FALSE"
MESSAGES = """
    VARIABLES sent, hops
    Init == sent = {} /\\ hops = [i \\in 1..2 |-> 0]
    Send == \\E i \\in 1..2 : sent' = sent \\cup {[to |-> i, hop |-> 0]} /\\ UNCHANGED hops
    Forward == \\E m \\in sent : /\\ m.hop < 3
                               /\\ sent' = sent \\cup {[to |-> 3 - m.to, hop |-> m.hop + 1]}
                               /\\ hops' = [hops EXCEPT ![m.to] = m.hop]
    Reset == hops = <<2, 2>> /\\ hops' = <<0, 0>> /\\ sent' = {}
    Next == Send \\/ Forward \\/ Reset
    Short == hops[1] < 2
    """


def search_model(write_spec, config, horizon, **tuning):
    model = tla.load_model(Request(write_spec(MESSAGES, config)))
    search = search_sampler.SamplingSearch(
        model, EncoderTuning(random_samples=1, max_sampled_values_per_variable=0, **tuning)
    )
    return search.sample_steps(list(Evaluator(model).generate_initial_states()), horizon)


def test_distinct_changes_cover_every_element_in_few_steps(write_spec):
    samples = search_model(write_spec, CONFIG, 30)
    assert samples.is_exhaustive
    assert len({message for step in samples.steps for message in step.successor[0]}) == 8
    assert len(samples.steps) < smtmc.bfs(write_spec(MESSAGES, CONFIG)).generated // 5


def test_search_stops_at_the_first_violation(write_spec):
    assert search_model(write_spec, f"{CONFIG} INVARIANT Short", 30)[1:] == (4, True, False)


def test_search_stops_at_the_first_deadlock(write_spec):
    path = write_spec(
        "VARIABLE x\nInit == x = 0\nNext == x >= 0 /\\ x' \\in {x + 1, -1}", "INIT Init NEXT Next"
    )
    search = search_sampler.SamplingSearch(tla.load_model(Request(path)), EncoderTuning())
    assert search.sample_steps([(0,)], 30)[1:] == (1, True, False)


@pytest.mark.parametrize(
    ("config", "horizon", "expected"),
    [("", 6, (10, True, True)), ("", 4, (4, True, False)), ("INVARIANT Low", 6, (6, True, False))],
)
def test_search_past_the_horizon_is_kept_only_if_complete(write_spec, config, horizon, expected):
    body = "VARIABLE x\nInit == x = 0\nNext == x < 9 /\\ x' = x + 1\nLow == x < 8"
    model = tla.load_model(Request(write_spec(body, f"{CONFIG} {config}")))
    samples = search_sampler.SamplingSearch(model, EncoderTuning()).sample_steps([(0,)], horizon)
    assert samples[1:] == expected
    assert max(step.depth for step in samples.steps) == min(expected[0], 9)


def test_search_beyond_its_budget_is_not_exhaustive(write_spec):
    assert not search_model(write_spec, CONFIG, 30, max_search_steps=20, beam_steps=100).is_exhaustive


def test_exhaustive_samples_omit_the_transitions_beyond_the_horizon(write_spec):
    model = tla.load_model(Request(write_spec(MESSAGES, CONFIG)))
    refiner = LayoutRefiner(model, EncodingOptions(), 2, tuning=EncoderTuning(min_work_before_search=0))
    circuit = refiner.build_validated_circuit()
    assert "Reset" not in {transition.name for transition in circuit.next.transitions}
    assert sum(field.role == "member" for field in circuit.layout.fields) == 4


@pytest.mark.parametrize("check", [smtmc.bmc, smtmc.prove])
def test_violation_is_found_behind_a_transition_that_the_search_missed(write_spec, monkeypatch, check):
    def sample_without_reset(search, initial_states, horizon):
        steps = [search_sampler.SampledStep(state, state, 0) for state in [(0, 0), (1, 1)]]
        return search_sampler.SearchSamples(steps, horizon, True, False)

    monkeypatch.setattr(search_sampler.SamplingSearch, "sample_steps", sample_without_reset)
    monkeypatch.setattr(
        "smtmc.encoder.layout_refiner.TUNING", EncoderTuning(min_work_before_search=0, validation_rounds=0)
    )
    body = """
        VARIABLES x, y
        Init == x = 0 /\\ y = 0
        Next == \\/ x = 0 /\\ x' = 1 /\\ y' = y
                \\/ x = 1 /\\ y = 0 /\\ x' = 0 /\\ y' = 1
        Inv == y = 0
        """
    result = check(write_spec(body, f"{CONFIG} INVARIANT Inv"))
    assert (result.verdict, len(result.trace.steps)) == ("violated", 3)
