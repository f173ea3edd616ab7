"""The inductive proof that replaces the last depths of a bounded check."""

import pytest

from smtmc.encoder import layout_refiner, search_sampler
from smtmc.encoder.tuning import EncoderTuning
from smtmc.engines.bmc import bmc, exact_proof
from smtmc.engines.bmc.tuning import BmcTuning
from smtmc.frontends import tla
from smtmc.invariants.lemmas.exact_lemmas import LemmaLearner
from smtmc.invariants.tuning import InvariantTuning
from smtmc.model.errors import InternalError
from smtmc.model.request import Request
from smtmc.options import BmcOptions

RELAY = """
    CONSTANT Node
    VARIABLE sent
    Init == sent = {}
    Next == \\E n \\in Node, hop \\in 0..3 :
        (hop > 0 => <<n, hop - 1>> \\in sent) /\\ sent' = sent \\cup {<<n, hop>>}
    Started == \\A n \\in Node : <<n, 3>> \\in sent => <<n, 0>> \\in sent
    Small == Cardinality(sent) < 7
    """


@pytest.fixture
def run_bmc(write_spec, monkeypatch):
    """Return the result and the outcome of each proof attempt, with samples that claim to be complete."""
    outcomes, has_proof = [], exact_proof.has_inductive_proof

    def record_outcome(*arguments):
        outcomes.append(has_proof(*arguments))
        return outcomes[-1]

    monkeypatch.setattr(exact_proof, "has_inductive_proof", record_outcome)
    monkeypatch.setattr(layout_refiner, "TUNING", EncoderTuning(min_work_before_search=0))
    monkeypatch.setattr(search_sampler.SamplingSearch, "_has_violation", lambda *_: False)

    def run(invariant, progress=lambda _: None):
        config = f"INIT Init NEXT Next CONSTANT Node = {{a, b}} INVARIANT {invariant}"
        tuning = BmcTuning(
            propagations_per_gate_before_lemmas=0.02,
            max_small_circuit_gates=0,
            invariants=InvariantTuning(counterexamples_before_binary_lemmas=1),
        )
        model = tla.load_model(Request(write_spec(RELAY, config)))
        return bmc.run_bmc(model, BmcOptions(bound=9), progress, tuning), outcomes

    return run


def test_proof_decides_every_depth(run_bmc):
    result, outcomes = run_bmc("Started")
    assert (result.verdict, result.bound, outcomes) == ("bounded", 9, [True])


def test_solver_finds_the_violation_that_prevents_a_proof(run_bmc):
    result, outcomes = run_bmc("Small")
    assert (result.verdict, len(result.trace.steps), outcomes) == ("violated", 8, [False])


def test_interim_result_names_the_search_that_would_finish(run_bmc):
    interim_results = []
    assert "bfs" not in run_bmc("Started", interim_results.append)[0].message
    assert interim_results[-1].message.endswith("few enough for `smtmc bfs`")


def test_invalid_proof_is_an_internal_error(run_bmc, monkeypatch):
    monkeypatch.setattr(LemmaLearner, "_find_unblocked_cubes", lambda _: [])
    with pytest.raises(InternalError):
        run_bmc("Started")
