"""Apalache's Guess considers every element. Expected values are derived from its definition."""

from itertools import product

import pytest

import smtmc
from smtmc.evaluator.evaluator import Evaluator
from smtmc.frontends.tla import load_model
from smtmc.model.request import Request

HEADER = r"""
VARIABLES x, y
Bits == {0, 1}
Bit == Guess(Bits)
From(S) == Guess(S)
UpTo(n) == Guess(0..n)
Pair(a) == <<a, a>>
Twice(F(_)) == LET Apply(n) == F(n) IN <<Apply(1), Apply(1)>>
RECURSIVE Sum(_), Noise(_)
Sum(n) == IF n = 0 THEN 0 ELSE n + Sum(n - 1)
Noise(n) == IF n = 0 THEN 0 ELSE Bit + Noise(n - 1)
Init == x = 0 /\ y = 0
"""
EXTENDS = "Integers, Sequences, FiniteSets, Apalache"
PAIRS = set(product((0, 1), repeat=2))
EQUAL_PAIRS = {(0, 0), (1, 1)}


@pytest.fixture
def write_guessing_spec(write_spec):
    def write_with_header(body, config="INIT Init NEXT Next"):
        return write_spec(HEADER + body, config, extends=EXTENDS)

    return write_with_header


def get_successors(spec):
    return {
        successor.state
        for successor in Evaluator(load_model(Request(spec))).generate_labeled_successors((0, 0), {})
    }


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("Guess(Bits) + 10 * Guess(Bits)", {0, 1, 10, 11}),
        ("<<Bit, Bit>>", PAIRS),
        ("<<From(Bits), From(Bits)>>", PAIRS),
        ("<<UpTo(1), UpTo(1)>>", PAIRS),
        ("Twice(UpTo)", PAIRS),
        ("Twice(LAMBDA n : Bit)", PAIRS),
        ("Pair(Bit)", EQUAL_PAIRS),
        ("LET g == Bit IN <<g, g>>", EQUAL_PAIRS),
        ("LET G(n) == Guess(0..n) IN <<G(1), G(1)>>", PAIRS),
        ("Guess(Guess({{1}, {2, 3}}))", {1, 2, 3}),
        ("IF Bit = 0 THEN Guess({1, 2}) ELSE Guess({3, 4})", {1, 2, 3, 4}),
        (r"CASE x \in DOMAIN <<Bits>> -> Guess(<<Bits>>[x]) [] OTHER -> Bit", {0, 1}),
        ("LET g == Guess({}) IN IF x > 0 THEN g ELSE IF y > 0 THEN g ELSE 7", {7}),
        (r"[i \in 1..2 |-> Guess(Bits)]", PAIRS),
        (r"[i \in 1..2 |-> Bit]", PAIRS),
        (r"[i \in 1..2 |-> LET g == Bit IN g * g]", PAIRS),
        (r"LET g == Bit IN [i \in 1..2 |-> g]", EQUAL_PAIRS),
        (r"[i \in 1..2 |-> UpTo(i)]", set(product(range(2), range(3)))),
        (r"[i \in 1..2 |-> IF i = 1 THEN 7 ELSE Guess(0..Bit)]", {(7, 0), (7, 1)}),
        (r"[i \in 1..2 |-> [j \in 1..2 |-> Bit]]", set(product(PAIRS, repeat=2))),
        (r"LET f == [i \in 1..2 |-> Bit] IN <<f[1], f[1]>>", EQUAL_PAIRS),
        (r"LET f == [i \in 1..2 |-> Bit] IN <<f[1], f[2]>>", PAIRS),
        (r"Cardinality({<<i, j>> \in Bits \X {1} : Bit = 1})", {0, 1, 2}),
        (r"[i \in 1..2 |-> i][Guess(1..2)]", {1, 2}),
        ("MkSeq(2, LAMBDA i : Bit)", PAIRS),
        ("[<<5, 5>> EXCEPT ![Guess(1..3)] = Guess({@, 6})]", {(5, 5), (6, 5), (5, 6)}),
        (r"Cardinality({i \in 1..2 : Bit = 1})", {0, 1, 2}),
        (r"Cardinality({Bit : i \in 1..2})", {1, 2}),
        (r"IF \A i \in 1..2 : Bit = 1 THEN 1 ELSE 2", {1, 2}),
        ("Sum(Guess(1..3))", {1, 3, 6}),
        ("ApaFoldSet(+, Bit, {2, 3})", {5, 6}),
        ("LET g == Bit IN ApaFoldSet(LAMBDA a, b : a + g, 0, {2, 3})", {0, 2}),
    ],
)
def test_assignment_generates_every_guessed_value(write_guessing_spec, expression, expected):
    spec = write_guessing_spec(f"Next == y' = y /\\ x' = {expression}")
    assert {x for x, _ in get_successors(spec)} == expected


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        (r"x' = Bit /\ y' = Bit", PAIRS),
        (r"LET g == Bit IN x' = g /\ y' = g", EQUAL_PAIRS),
        (r"LET g == Bit IN g > 0 /\ x' = g /\ y' = 0", {(1, 0)}),
        (r"LET g == Guess({x', 2}) IN x' = 1 /\ g < 3 /\ y' = g", {(1, 1), (1, 2)}),
        (r"LET g == Bit IN IF g = 0 THEN x' = g /\ y' = 5 ELSE x' = g /\ y' = 6", {(0, 5), (1, 6)}),
        (r"x' \in 1..Guess({1, 2}) /\ y' = 0", {(1, 0), (2, 0)}),
        (r"x' = 1 /\ y' = 1 /\ Bit = 1 /\ ~(Bit = 1)", {(1, 1)}),
        (r"x' = 1 /\ y' = 1 /\ \A i \in Bits : Bit = i", {(1, 1)}),
        (r"x' = 1 /\ y' = 1 /\ LET g == Bit IN \A i \in Bits : g = i", set()),
        (r"x' = 1 /\ y' = 1 /\ ENABLED (x' = Bit /\ x' = 1)", {(1, 1)}),
        (r"x' = 1 /\ y' = 1 /\ ~ENABLED (x' = Bit /\ x' = 1)", set()),
        (r"(x' = Bit /\ y' = y) \cdot (x' = x /\ y' = Bit)", PAIRS),
    ],
)
def test_action_generates_every_successor(write_guessing_spec, action, expected):
    assert get_successors(write_guessing_spec(f"Next == {action}")) == expected


@pytest.mark.parametrize("use", ["I!Both", "<<J(1)!One, J(1)!One>>", r"[i \in 1..2 |-> J(1)!One]", "Other"])
def test_instance_and_replacement_uses_guess_independently(write_spec, write_guessing_spec, use):
    write_spec("CONSTANT Op(_)\nOne == Op(1)\nBoth == <<One, One>>", name="Inner")
    body = f"""
I == INSTANCE Inner WITH Op <- UpTo
J(n) == INSTANCE Inner WITH Op <- UpTo
Zero == 0
Indirect == Zero
Other == <<Indirect, Indirect>>
Next == y' = y /\\ x' = {use}"""
    spec = write_guessing_spec(body, "INIT Init NEXT Next CONSTANT Zero <- Bit")
    assert {x for x, _ in get_successors(spec)} == PAIRS


@pytest.mark.parametrize(
    ("keyword", "formula", "expected_kind"),
    [
        ("INVARIANT", "x < 2 + Bit", "invariant"),
        ("INVARIANT", "x < 3 + Bit", None),
        ("INVARIANT", "~(Bit = 1)", "invariant"),
        ("INVARIANT", r"LET g == Bit IN g = 0 \/ g = 1", None),
        ("INVARIANT", r"Bit = 0 \/ Bit = 1", "invariant"),
        ("INVARIANT", r"LET g == Bit IN \E i \in Bits : g = i", None),
        ("INVARIANT", r"\E i \in Bits : Bit = i", "invariant"),
        ("INVARIANT", "ENABLED (x' = Bit /\\ x' = 1)", None),
        ("PROPERTY", "[][x' # x + 2 * Bit]_x", "action-property"),
        ("PROPERTY", "x = Bit", "action-property"),
        ("PROPERTY", "<>(x > Bit - 1)", None),
        ("PROPERTY", "<>(x > Bit)", "liveness"),
        ("PROPERTY", "(Bit = 1) ~> (x = 2)", "liveness"),
    ],
)
def test_property_must_hold_for_every_choice(write_guessing_spec, keyword, formula, expected_kind):
    body = f"""
Next == x' = Guess(0..2) /\\ y' = y
Spec == Init /\\ [][Next]_<<x, y>> /\\ WF_x(Next)
Claim == {formula}"""
    result = smtmc.bfs(write_guessing_spec(body, f"SPECIFICATION Spec {keyword} Claim"))
    assert (result.verdict, result.kind) == ("violated" if expected_kind else "holds", expected_kind), (
        result.message
    )


@pytest.mark.parametrize(
    ("command", "settings"),
    [(smtmc.bfs, {"engine": "native"}), (smtmc.bmc, {}), (smtmc.prove, {}), (smtmc.simulate, {})],
)
def test_every_engine_finds_the_violation(write_guessing_spec, command, settings):
    body = r"""
Start == x = [i \in 1..2 |-> 0] /\ y = Guess({{}, {1, 2}})
Next == x' = [i \in 1..2 |-> IF y = {} THEN 0 ELSE Guess(y)] /\ y' = y
Inv == x # <<2, 1>>"""
    result = command(write_guessing_spec(body, "INIT Start NEXT Next INVARIANT Inv"), **settings)
    assert (result.kind, result.replayed) == ("invariant", True), result.message


@pytest.mark.parametrize(
    ("value", "config", "message"),
    [
        ("Noise(2)", "", "recursive"),
        ("ApaFoldSet(LAMBDA a, b : a + Bit, 0, Bits)", "", "fold"),
        ("Guess(Seq(Bits))", "", "infinite"),
        (r"LET f[i \in Bits] == Bit IN f[0] + f[1]", "", "without being built"),
        ("0", "VIEW Bit", "VIEW"),
        ("0", "PROPERTY Rigid", "temporal"),
    ],
)
def test_inexact_guess_is_rejected(write_guessing_spec, value, config, message):
    body = f"Next == y' = y /\\ x' = {value}\nRigid == LET g == Bit IN <>(x = g) \\/ <>(x # g)"
    result = smtmc.bfs(write_guessing_spec(body, f"INIT Init NEXT Next {config}"))
    assert result.kind == "unsupported" and message in result.message
    assert result.place.file.endswith("Spec.tla")


@pytest.mark.parametrize("command", [smtmc.bfs, smtmc.bmc, smtmc.prove])
def test_guess_from_empty_set_reports_evaluation_error(write_guessing_spec, command):
    result = command(write_guessing_spec("Next == y' = y /\\ x' = Guess(x + 1..2)"))
    assert result.kind == "evaluation" and "empty set" in result.message


@pytest.mark.parametrize(
    ("initial_value", "value", "target"),
    [("{}", "Guess(SUBSET (1..20))", "{3, 17}"), ("0", "IF x < 5 THEN Guess(Nat) ELSE 0", "77")],
)
def test_bmc_guesses_from_set_too_large_to_enumerate(write_guessing_spec, initial_value, value, target):
    body = f"Start == x = {initial_value} /\\ y = 0\nNext == y' = y /\\ x' = {value}\nInv == x # {target}"
    spec = write_guessing_spec(body, "INIT Start NEXT Next INVARIANT Inv")
    assert smtmc.bmc(spec, timeout=60).kind == "invariant"
