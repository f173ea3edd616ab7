"""`VerdictRecorder` confirms only real counterexamples, and explains them."""

import pytest

import smtmc
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.frontends.tla import load_model
from smtmc.model.errors import InternalError
from smtmc.model.request import Request
from smtmc.model.terms import Bind, walk_terms

SPEC = """
    VARIABLE x
    Init == x = 0
    Send(n, tag) == x < 4 /\\ x' = x + n
    Next == \\E n \\in 1..2 : Send(n, "ack")
    Small == x < 3
    Low == x < 2
    Slow == x' = x + 1
    Gentle == [][x' > x /\\ \\A n \\in 2..3 : x' # x + n]_x
    Shown == [twice |-> 2 * x, next |-> x']
    Broken == [half |-> 2 \\div x]
    """


@pytest.fixture
def make_recorder(write_spec):
    def load_recorder(config="", body=SPEC):
        return VerdictRecorder(load_model(Request(write_spec(body, "INIT Init NEXT Next " + config))))

    return load_recorder


def make_path(*values):
    return [(value,) for value in values]


def confirm_violation(recorder, states, kind="invariant", choice_witnesses=None):
    assert recorder.confirm_counterexample(states, recorder.get_undecided_checks(kind)[0], choice_witnesses)
    return recorder.build_result("holds", "")


def test_a_violation_is_replayed_and_labelled(make_recorder):
    result = confirm_violation(make_recorder("INVARIANT Small"), make_path(0, 1, 3))
    assert (result.verdict, result.kind, result.property, result.replayed) == (
        "violated",
        "invariant",
        "Small",
        True,
    )
    assert [step.action for step in result.trace.steps[1:]] == ['Send(1, "ack")', 'Send(2, "ack")']


@pytest.mark.parametrize(
    ("config", "states"),
    [
        ("", make_path(1, 3)),
        ("", make_path(0, 3)),
        ("", make_path(0, 0, 1, 3)),
        ("", make_path(0, "a")),
        ("CONSTRAINT Low", make_path(0, 2, 3)),
        ("ACTION_CONSTRAINT Slow", make_path(0, 2, 3)),
    ],
)
def test_invalid_path_is_an_internal_error(make_recorder, config, states):
    with pytest.raises(InternalError):
        confirm_violation(make_recorder("INVARIANT Small " + config), states)


def test_last_step_may_violate_a_constraint(make_recorder):
    config = "INVARIANT Small CONSTRAINT Low ACTION_CONSTRAINT Slow"
    assert confirm_violation(make_recorder(config), make_path(0, 1, 3)).kind == "invariant"


def test_spurious_counterexample_is_not_recorded(make_recorder):
    recorder = make_recorder("INVARIANT Small PROPERTY Gentle")
    for check in *recorder.get_undecided_checks("invariant", "step", "deadlock"), None:
        assert not recorder.confirm_counterexample(make_path(0, 1), check, may_be_spurious=True)
        with pytest.raises(InternalError, match=r"the evaluator finds no .* at state 2"):
            recorder.confirm_counterexample(make_path(0, 1), check)
    assert recorder.build_result("bounded", "").verdict == "bounded"


def test_state_outside_the_constraint_is_not_a_deadlock(make_recorder):
    assert confirm_violation(make_recorder(), make_path(0, 2, 4), "deadlock").property is None
    recorder = make_recorder("CONSTRAINT Small")
    assert not recorder.confirm_counterexample(
        make_path(0, 2, 4), recorder.get_undecided_checks("deadlock")[0], may_be_spurious=True
    )


def test_the_failed_conjunct_and_its_bound_values_are_named(make_recorder):
    body = """
        VARIABLE x
        Init == x = <<1, 2, 2>>
        Next == x' = x
        Differ(i, j) == /\\ x[i] > 0
                        /\\ i # j => x[i] # x[j]
        Inv == Len(x) = 3 /\\ \\A i \\in 1..3 : \\A j \\in 1..3 : Differ(i, j)
        """
    result = confirm_violation(make_recorder("INVARIANT Inv", body), make_path((1, 2, 2)))
    assert "of Differ" in result.message
    assert result.message.endswith("is false for i = 2, j = 3")
    assert "x[i] # x[j]" in result.place.source


def test_step_property_failure_is_localized(make_recorder):
    result = confirm_violation(make_recorder("PROPERTY Gentle"), make_path(0, 2), "step")
    assert result.kind == "action-property"
    assert result.message.endswith("is false for n = 2")


def test_alias_reads_the_next_state(make_recorder):
    trace = make_recorder("ALIAS Shown").build_trace(make_path(0, 2))
    assert [step.alias for step in trace.steps] == [{"twice": 0, "next": 2}, {"twice": 4, "next": 2}]


def test_an_alias_that_fails_does_not_hide_the_violation(make_recorder):
    result = confirm_violation(make_recorder("ALIAS Broken INVARIANT Low"), make_path(0, 2))
    assert [step.alias for step in result.trace.steps] == [None, {"half": 1}]
    assert "division by zero" in result.warnings[0]


def test_replay_does_not_enumerate_choice_domains(make_recorder):
    body = """
        VARIABLES x, y
        Init == x \\in [1..30 -> Nat] /\\ y = 0
        Next == \\E k \\in Nat : \\E s \\in SUBSET (1..60) : y' = k + Cardinality(s) /\\ x' = x
        Small == y < 1000
        """
    recorder, x = make_recorder("INVARIANT Small", body), tuple(range(30))
    number, subset = (term for term in walk_terms(recorder.evaluator.model.next) if isinstance(term, Bind))
    choice_witnesses = {number: [-5, 998], subset: [frozenset({0}), frozenset({59, 60})]}
    assert (
        confirm_violation(recorder, [(x, 0), (x, 1000)], choice_witnesses=choice_witnesses).kind
        == "invariant"
    )
    for unreachable_value in (-3, 999):
        with pytest.raises(InternalError):
            recorder.build_trace([(x, 0), (x, unreachable_value)], choice_witnesses)
    with pytest.raises(InternalError):
        recorder.build_trace([((-1, *x[1:]), 0)])


@pytest.mark.parametrize(
    ("init", "action", "invariant", "kind"),
    [
        ("TRUE", "No", "TRUE", "assertion"),
        ("No", "TRUE", "TRUE", "evaluation"),
        ("TRUE", "TRUE", "No", "evaluation"),
    ],
)
def test_only_an_assertion_in_next_is_a_violation(make_recorder, init, action, invariant, kind):
    body = f"""
        VARIABLE x
        No == Assert(FALSE, "no")
        Init == {init} /\\ x = 0
        Next == {action} /\\ x' = x
        Inv == x = 0 /\\ {invariant}
        """
    recorder = make_recorder("INVARIANT Inv", body)
    assert recorder.confirm_counterexample(
        make_path(0), recorder.get_undecided_checks("invariant")[0] if invariant == "No" else None
    )
    assert recorder.build_result("holds", "").kind == kind


def test_an_assumption_that_cannot_be_evaluated_fails(make_recorder):
    recorder = make_recorder(body=SPEC + "ASSUME <<>>[1] = 1")
    result = recorder.build_result("holds", "")
    assert (recorder.is_finished, result.verdict, result.kind) == (True, "violated", "assumption")


def test_a_bounded_run_does_not_pass_a_postcondition_that_needs_a_search(make_recorder):
    recorder = make_recorder("POSTCONDITION Post", SPEC + 'Post == TLCGet("distinct") > 0')
    assert recorder.build_result("bounded", "no violation within 3 steps").verdict == "unknown"


def test_lasso_requires_a_valid_closing_step(make_recorder):
    assert make_recorder().build_trace(make_path(0, 1), loop=1).loop == 1
    with pytest.raises(InternalError):
        make_recorder().build_trace(make_path(0, 1), loop=0)


def test_minimization_keeps_the_violation_after_an_unsupported_operator(write_spec):
    body = """
        VARIABLE x
        Init == x = 0
        Next == IF x = 0 THEN x' \\in 1..50 ELSE IF x = 7 THEN IOExec(<<1>>) ELSE x' = x + 100
        Inv == x < 400
        """
    spec = write_spec(body, "INIT Init NEXT Next INVARIANT Inv", extends="Integers, IOUtils")
    result = smtmc.simulate(spec, engine="reference", seed=0)
    assert (result.kind, len(result.trace.steps)) == ("invariant", 6)
