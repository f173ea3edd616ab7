"""IC3 with all reachable states: its proofs, its counterexamples, and the k-liveness monitor."""

import pytest

from smtmc.engines.proof.ic3.exact_search import ExactSearch
from smtmc.engines.proof.ic3_method import make_ic3_method
from smtmc.engines.proof.prover import Prover
from smtmc.engines.proof.tuning import ProofTuning
from smtmc.frontends.tla import load_model
from smtmc.invariants.reachable_states import ReachableStates
from smtmc.invariants.tuning import InvariantTuning
from smtmc.model.errors import InternalError, LimitError
from smtmc.model.request import Request
from smtmc.options import ProveOptions
from smtmc.solvers import deadlock
from smtmc.solvers.tuning import SolverTuning

GAVE_UP = "the exact search has no answer"


def give_up(*_):
    raise LimitError(GAVE_UP)


@pytest.fixture
def run_search(write_spec, monkeypatch):
    """Prove a spec by the exact search alone, unless `method` is given."""

    def run(body, config, method=give_up, **tuning):
        monkeypatch.setattr(Prover, "_check_vacuity", lambda *_: None)
        monkeypatch.setattr(
            "smtmc.invariants.reachable_samples.ReachableSamples.simulate_steps", lambda *_: None
        )
        model = load_model(Request(write_spec(body, config)))
        prover = Prover(model, ProveOptions(), ProofTuning(**{"exact_work_per_gate": 1e9, **tuning}))
        return prover.run_method("ic3", method, lambda _: None, with_exact_search=True)

    return run


# A random walk resets `x` long before it is 15.
LADDER = """
    VARIABLES x, y
    Init == x = 0 /\\ y = 0
    Next == \\/ x < 15 /\\ x' = x + 1 /\\ y' = (y + 1) % 4
            \\/ x' = 0 /\\ y' = 0
    Aligned == x = 12 => y = 0
    Low == x < 15
    NoFall == [][x = 14 => x' # 0]_<<x, y>>
    """


def test_proves_invariant_that_needs_lemmas(run_search):
    assert run_search(LADDER, "INIT Init NEXT Next INVARIANT Aligned").verdict == "holds"


@pytest.mark.parametrize("check", ["INVARIANT Low", "PROPERTY NoFall"])
def test_finds_deep_violation(run_search, check):
    result = run_search(LADDER, f"INIT Init NEXT Next {check}")
    assert (result.verdict, result.replayed, len(result.trace.steps)) == ("violated", True, 16)


def test_gives_up_past_max_enumerated_states(run_search):
    result = run_search(
        LADDER, "INIT Init NEXT Next INVARIANT Aligned", invariants=InvariantTuning(max_enumerated_states=10)
    )
    assert GAVE_UP in result.message


def test_lost_states_give_no_wrong_proof(run_search, monkeypatch):
    enumerate_states = ReachableStates.enumerate_states

    def stop_early(states):
        for cost in enumerate_states(states):
            if len(states) > 5:
                return
            yield cost

    monkeypatch.setattr(ReachableStates, "enumerate_states", stop_early)
    with pytest.raises(InternalError):
        run_search(LADDER, "INIT Init NEXT Next INVARIANT Low")


def test_answers_between_the_obligations_of_ic3(run_search, monkeypatch):
    searches, initialize = [], ExactSearch.__init__
    monkeypatch.setattr(
        ExactSearch, "__init__", lambda search, *args: searches.append(search) or initialize(search, *args)
    )
    result = run_search(
        LADDER,
        "INIT Init NEXT Next INVARIANT Aligned",
        make_ic3_method(ProveOptions()),
        exact_work_per_gate=0,
        exact_safety_share=1e9,
    )
    assert result.verdict == "holds" and searches[-1].has_answered


@pytest.mark.parametrize(("limit", "expected_kind"), [(4, None), (3, "deadlock")])
def test_deadlock_requires_next_disabled_for_all_choices(run_search, monkeypatch, limit, expected_kind):
    monkeypatch.setattr(deadlock, "TUNING", SolverTuning(max_enabling_instances=1))
    body = f"""
        VARIABLE x
        Init == x = 0
        Next == \\E n \\in 0..300 : n = x + 100 /\\ x < {limit} /\\ x' = (x + 1) % 4
        """
    result = run_search(body, "INIT Init NEXT Next")
    assert (result.kind, result.verdict == "holds") == (expected_kind, not expected_kind)


# `Finish` is enabled in every other state, so it needs strong fairness.
TOGGLE = """
    VARIABLES on, count
    vars == <<on, count>>
    Toggle == on' = ~on /\\ UNCHANGED count
    Finish == on /\\ count < 3 /\\ count' = count + 1 /\\ UNCHANGED on
    Spec == on = FALSE /\\ count = 0 /\\ [][Toggle \\/ Finish]_vars /\\ FAIRNESS
    Done == <>(count = 3)
    Progress == \\A n \\in 0..2 : count = n ~> count > n
    Moves == on' # on \\/ count' # count
    """


@pytest.mark.parametrize("config", ["PROPERTY Done", "PROPERTY Progress ACTION_CONSTRAINT Moves"])
@pytest.mark.parametrize(
    ("fairness", "is_proved"),
    [
        ("WF_vars(Toggle) /\\ SF_vars(Finish)", True),
        ("WF_vars(Toggle) /\\ WF_vars(Finish)", False),
        # Stuttering violates these, although the action constraint rejects it.
        ("SF_vars(Finish)", False),
        ("TRUE", False),
    ],
)
def test_k_liveness_proves_only_true_properties(run_search, config, fairness, is_proved):
    result = run_search(TOGGLE.replace("FAIRNESS", fairness), f"SPECIFICATION Spec {config}")
    assert result.verdict == "holds" if is_proved else GAVE_UP in result.message


def test_reaching_max_accepting_rounds_is_no_violation(run_search):
    body = TOGGLE.replace("FAIRNESS", "WF_vars(Toggle) /\\ SF_vars(Finish)")
    config, method = "SPECIFICATION Spec PROPERTY Done", make_ic3_method(ProveOptions())
    assert GAVE_UP in run_search(body, config, max_accepting_rounds=1).message
    assert run_search(body, config, method, max_accepting_rounds=1).verdict == "holds"
