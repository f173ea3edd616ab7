"""A symmetry of a Python model reduces the search, and is trusted only if it is verified."""

import pytest

import smtmc
from smtmc.frontends.python.loader import load_expressions
from smtmc.model.errors import ConfigError
from smtmc.model.request import Request
from smtmc.reductions.verification import verify_reductions

MODEL = """
from dataclasses import dataclass, replace
from enum import Enum
from itertools import permutations
import smtmc

Node = Enum("Node", "A B C")
PAIRS = tuple(permutations(Node, 2))

@dataclass(frozen=True)
class State:
    levels: frozendict = frozendict.fromkeys(Node, 0)

machine = smtmc.Machine(State())
machine.add_symmetry(Node)
machine.may_end(lambda state: True)

@machine.action(fair="weak")
def advance(state, node: Node):
    return State(state.levels | {node: state.levels[node] + 1}) if state.levels[node] < 2 else None
"""


@pytest.fixture
def write_model(tmp_path):
    def write_model(condition, text=""):
        invariant = f"@machine.invariant\ndef check(state):\n  levels = state.levels\n  return {condition}\n"
        (path := tmp_path / "model.py").write_text(MODEL + invariant + text)
        return path

    return write_model


@pytest.mark.parametrize(
    ("condition", "is_verified"),
    [
        ("sum(levels[node] for node in Node) < 9", True),
        ("max(levels.values()) < 3", True),
        ("all(levels[a] + levels[b] < 9 for a, b in PAIRS)", True),
        ("frozendict({node: 3 for node in Node}) != levels", True),
        ("levels[Node.A] < 3", False),
        ("all(levels[node] < node.value + 2 for node in Node)", False),
        ("[levels[node] for node in Node] != [0, 0, 3]", False),
        ("next(levels[node] for node in Node) < 3", False),
        ("'3' not in repr(levels)[:30]", False),
    ],
)
def test_only_symmetric_code_is_verified(write_model, condition, is_verified):
    model, _ = load_expressions(Request(write_model(condition)), [])
    assert bool(verify_reductions(model)) != is_verified


def test_a_false_symmetry_hides_no_violation(write_model):
    for node in "AC":
        result = smtmc.bfs(write_model(f"levels[Node.{node}] != 1 or sum(levels.values()) != 1"))
        assert (result.verdict, result.trace.steps[-1].action) == ("violated", f"advance(Node.{node})")


def test_fairness_stays_separate_for_each_node(write_model):
    text = """
@machine.action(fair="weak")
def reset(state, node: Node):
    return State(state.levels | {node: 0}) if state.levels[node] == 2 else None
machine.leads_to("all_move", lambda state: state.levels[Node.A] == 0, lambda state: state.levels[Node.A] == 1)
"""
    result = smtmc.bfs(write_model("True", text))
    assert (result.verdict, result.distinct) == ("holds", 10)


def test_a_symmetry_needs_enum_members():
    with pytest.raises(ConfigError, match="needs enum members, but got 0"):
        smtmc.Machine().add_symmetry(range(3))


@pytest.mark.parametrize(
    ("constants", "distinct"), [({}, 288), ({"MANAGERS": 5}, 8832), ({"MANAGERS": 5, "SYMMETRY": True}, 314)]
)
def test_two_phase_commit_has_the_known_state_counts(models, constants, distinct):
    result = smtmc.bfs(models / "two_phase_commit.py", constants=constants, workers=1)
    assert (result.verdict, result.distinct, result.warnings) == ("holds", distinct, ())


@pytest.mark.parametrize(("bug", "trace_length"), [("majority", 8), ("unilateral", 10)])
def test_a_planted_bug_is_found_under_the_symmetry(models, bug, trace_length):
    result = smtmc.bfs(models / "two_phase_commit.py", constants={"BUG": bug, "SYMMETRY": True}, workers=1)
    assert (result.property, len(result.trace.steps)) == ("managers_agree", trace_length)
