"""Checks of user-supplied inductive invariants, and proofs with unbounded integers."""

import pytest
import z3

import smtmc

BANK = """
    VARIABLES account, total, open
    Init == account = [p \\in 1..2 |-> 0] /\\ total = 0 /\\ open = {}
    Open(p) == open' = open \\cup {p} /\\ UNCHANGED <<account, total>>
    Deposit(p) == \\E sum \\in Nat : /\\ p \\in open
                                   /\\ account' = [account EXCEPT ![p] = @ + sum]
                                   /\\ total' = total + sum
                                   /\\ UNCHANGED open
    Close(p) == /\\ open' = open \\ {p}
                /\\ account' = [account EXCEPT ![p] = 0]
                /\\ total' = total - account[p]
    Next == \\E p \\in 1..2 : Open(p) \\/ Deposit(p) \\/ Close(p)
    TypeOK == account \\in [1..2 -> Nat] /\\ total \\in Int /\\ open \\subseteq 1..2
    Adds == total = account[1] + account[2]
    Solvent == total >= 0
    Capped == total # 1000000007
    Opened == open # {}
    Partial == 12 \\div (IF total = 5 THEN 0 ELSE 1) < 13
    Untyped == account \\in [1..2 -> Nat] /\\ total \\in Int
    Vague == Untyped /\\ open \\in SUBSET Nat
    """


@pytest.fixture
def prove(write_spec):
    def run_prove(*names, invariant="Solvent", **options):
        spec = write_spec(BANK, f"INIT Init NEXT Next INVARIANT {invariant}")
        return smtmc.prove(spec, inductive=names, **options)

    return run_prove


def test_accepts_inductive_invariant(prove):
    result = prove("TypeOK", "Adds")
    assert (result.verdict, result.engine) == ("holds", "inductive")
    assert result.induction["Adds"] == dict.fromkeys(["Init", "Open", "Deposit", "Close"], "holds")
    assert "outside this question" in result.warnings[-1]


def test_counterexample_to_induction_is_minimized_and_gives_unknown(prove):
    result = prove("TypeOK", "Solvent")
    assert (result.verdict, result.kind, result.property, result.replayed) == (
        "unknown",
        "not-inductive",
        "Solvent",
        True,
    )
    assert [action for action, verdict in result.induction["Solvent"].items() if verdict != "holds"] == [
        "Close"
    ]
    before, after = (step.state for step in result.trace.steps)
    assert (before["total"], sum(before["account"]), after["total"]) == (0, 1, -1)


@pytest.mark.parametrize(
    ("names", "message", "state_count"),
    [
        (("TypeOK", "Capped"), "breaks Capped", 2),
        (("TypeOK", "Opened"), "false in an initial state", 1),
        (("TypeOK",), "does not imply Solvent", 1),
        (("TypeOK", "Adds", "Partial"), "division by zero", 1),
    ],
)
def test_reports_each_kind_of_failed_obligation(prove, names, message, state_count):
    result = prove(*names)
    assert (result.kind, len(result.trace.steps)) == ("not-inductive", state_count)
    assert message in result.message


def test_accepts_subsets_of_an_infinite_set(prove):
    assert prove("Vague", "Adds").verdict == "holds"


def test_missing_type_gives_unknown(prove):
    result = prove("Untyped", "Adds")
    assert (result.verdict, result.kind) == ("unknown", "limit")
    assert "open" in result.message


def test_spacer_finds_the_invariant_or_the_counterexample(prove):
    assert (prove().verdict, prove().engine) == ("holds", "spacer")
    result = prove(invariant="Capped")
    assert (result.kind, result.replayed, result.trace.steps[-1].state["total"]) == (
        "invariant",
        True,
        1000000007,
    )


def test_recheck_rejects_invalid_spacer_invariant(prove, monkeypatch):
    original_eval = z3.ModelRef.eval

    def evaluate_invariant_as_true(model, term, *args, **options):
        return (
            z3.BoolVal(True)
            if term.decl().name() == "invariant"
            else original_eval(model, term, *args, **options)
        )

    monkeypatch.setattr(z3.ModelRef, "eval", evaluate_invariant_as_true)
    assert "re-check" in prove().message


def test_division_rounds_down_for_a_dividend_of_either_sign(write_spec):
    body = """
        VARIABLES a, b
        Init == a \\in Int /\\ b \\in {2, 3}
        Next == a' = a + 1 /\\ b' = 5 - b
        Floors == /\\ a \\in Int /\\ b \\in {2, 3}
                  /\\ a - b * (a \\div b) = a % b
                  /\\ a - 3 * (a \\div 3) \\in 0..2
        """
    assert smtmc.prove(write_spec(body), inductive="Floors").verdict == "holds"


CYCLE = """
    VARIABLE x
    Init == x = 0
    Next == x' = (x + 1) % 4
    TypeOK == x \\in 0..3
    Safe == x = 0 /\\ [](x >= 0) /\\ [][x' # x]_x
    Monotonic == [](x >= 0) /\\ [][x' > x]_x
    StartsAtOne == [](x >= 0) /\\ x = 1
    Settles == [](x >= 0) /\\ <>[](x = 1)
    Divides == [][6 \\div x' > 0]_x
    IsTrue == TRUE
    """


@pytest.mark.parametrize(
    ("checks", "name", "expected", "message"),
    [
        ("PROPERTY Safe", "Safe", ("holds", None), "implies Safe"),
        ("PROPERTY Monotonic", "Monotonic", ("unknown", "not-inductive"), "not imply Monotonic on a step"),
        ("PROPERTY StartsAtOne", "StartsAtOne", ("unknown", "not-inductive"), "in an initial state"),
        ("PROPERTY Divides", "Divides", ("unknown", "not-inductive"), "division by zero"),
        ("PROPERTY Settles", "Settles", ("unknown", "limit"), "cannot decide Settles"),
        ("_POSSIBLE TypeOK", "TypeOK", ("unknown", "limit"), "cannot decide TypeOK"),
        ("INVARIANT IsTrue POSTCONDITION IsTrue", "IsTrue", ("unknown", "limit"), "cannot decide IsTrue"),
    ],
)
def test_a_property_holds_only_if_all_its_parts_are_proved(write_spec, checks, name, expected, message):
    result = smtmc.prove(write_spec(CYCLE, f"INIT Init NEXT Next {checks}"), inductive="TypeOK")
    assert (result.verdict, result.kind) == expected
    assert {outcome.name: outcome.verdict for outcome in result.properties} == {
        "TypeOK": "holds",
        name: expected[0],
    }
    assert message in result.message


@pytest.mark.parametrize(
    ("init", "options", "is_vacuous"),
    [
        ("x \\in Nat /\\ x < 0", {"inductive": "TypeOK"}, True),
        ("x \\in Nat /\\ x < 0", {"engine": "spacer"}, True),
        ("x \\in Nat /\\ x > 9", {"engine": "spacer"}, True),
        ("x \\in Nat /\\ x > 8", {"engine": "spacer"}, False),
    ],
)
def test_a_proof_with_no_initial_state_is_vacuous(write_spec, init, options, is_vacuous):
    body = f"VARIABLE x\nInit == {init}\nNext == x' = x + 1\nTypeOK == x \\in Nat\nSmall == x <= 9"
    spec = write_spec(body, "INIT Init NEXT Next INVARIANT TypeOK CONSTRAINT Small CHECK_DEADLOCK FALSE")
    result = smtmc.prove(spec, **options)
    verdict, kind = ("unknown", "vacuous") if is_vacuous else ("holds", None)
    assert (result.verdict, result.kind, result.properties[0].verdict) == (verdict, kind, verdict)
    assert smtmc.prove(spec, allow_vacuous=True, **options).verdict == "holds"


def test_skips_liveness_property_unless_requested(write_spec):
    spec = write_spec(CYCLE + "Returns == []<>(x = 0)", "INIT Init NEXT Next PROPERTY Returns")
    result = smtmc.prove(spec, inductive="TypeOK")
    assert (result.verdict, [outcome.name for outcome in result.properties]) == ("holds", ["TypeOK"])
    assert "Returns" in result.warnings[-1]
    assert smtmc.prove(spec, inductive="TypeOK", properties="Returns").verdict == "unknown"
