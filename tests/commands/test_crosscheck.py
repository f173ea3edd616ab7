"""The engines agree on generated specs, and a fault injected into one of them is detected."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paths import TEST_DIRECTORY
from spec_strategies import HEADER, actions, expressions

import smtmc
import smtmc.commands.crosscheck
from smtmc.circuits.symbolic import bit_vectors, sets
from smtmc.encoder import actions as encoder_actions
from smtmc.engines.bmc import bmc
from smtmc.interpreter import operators as interpreter_operators
from smtmc.solvers.unrolling import Unrolling

CASES = TEST_DIRECTORY / "cases"
INIT = (
    "n \\in 0..1 /\\ b = FALSE /\\ s \\in {{}, {1}} /\\ q = <<1>>"
    " /\\ f = (0 :> 1) /\\ r = [tag |-> 0] /\\ ms = {}"
)


@settings(max_examples=25)
@given(st.lists(actions(1), min_size=1, max_size=3), expressions("bool", 2), st.booleans())
def test_engines_agree_on_generated_specs(write_spec, steps, predicate, has_constraint):
    action = " \\/ ".join(steps)
    lines = [f"Init == {INIT}", f"Next == {action}", f"Inv == n < 2 \\/ {predicate}", "Small == n < 3"]
    body = "\n    ".join([HEADER, *lines])
    config = "CONSTANT Nil = Nil INIT Init NEXT Next INVARIANT Inv" + " CONSTRAINT Small" * has_constraint
    result = smtmc.crosscheck(write_spec(body, config), bound=3, max_states=300)
    assert "the engines agree" in result.message


def test_a_wrong_operator_in_the_interpreter_reports_the_first_different_state(counter, monkeypatch):
    monkeypatch.setitem(interpreter_operators._HANDLERS, "add", interpreter_operators._HANDLERS["sub"])
    result = smtmc.crosscheck(counter, constants={"Limit": 4})
    assert (result.kind, len(result.trace.steps)) == ("internal", 2)
    assert "the interpreter finds x = 3" in result.message


def test_dropped_transition_reports_the_first_missing_state(monkeypatch):
    enumerate_members = sets.enumerate_distinct_members
    monkeypatch.setattr(
        sets, "enumerate_distinct_members", lambda builder, value: enumerate_members(builder, value)[:1]
    )
    result = smtmc.crosscheck(CASES / "MixedMessages.tla")
    assert (result.kind, len(result.trace.steps)) == ("internal", 2)
    assert "the native search lacks" in result.message


@pytest.mark.parametrize(
    ("spec", "owner", "name", "faulty_function", "expected_message"),
    [
        (
            "DuplicateSuccessors",
            bit_vectors,
            "sum_vectors",
            lambda graph, terms: encoder_actions._UNIT_MULTIPLICITY,
            "generated",
        ),
        ("MixedMessages", Unrolling, "_encode_value_update", lambda self, old, writers: old, "only the"),
        ("ConstraintEdge", bmc.BoundedSafetySearch, "_encode_bad_states", lambda *_: [], "bmc, bounded"),
    ],
)
def test_injected_fault_causes_a_disagreement(
    monkeypatch, spec, owner, name, faulty_function, expected_message
):
    assert "the engines agree" in smtmc.crosscheck(CASES / f"{spec}.tla").message
    monkeypatch.setattr(owner, name, faulty_function)
    result = smtmc.crosscheck(CASES / f"{spec}.tla")
    assert result.kind == "internal"
    assert expected_message in result.message
