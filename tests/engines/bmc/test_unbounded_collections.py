"""BMC of unbounded integers inside sets, sequences, records and the keys of functions."""

import random

import pytest

import smtmc

pytestmark = pytest.mark.usefixtures("preloaded_smt_modules")

EXTENDS = "Integers, Sequences, FiniteSets, FiniteSetsExt, TLC"
# By initial value: the successors of s for a chosen n, and the predicates on s.
UPDATES = {
    "{}": [
        r"s \cup {[v |-> n]}",
        r"s \ {[v |-> n]}",
        r"s \cup {[v |-> n], [v |-> 3 - n]}",
        r"{[v |-> (m.v + n) % 4] : m \in s}",
        r"{m \in s : m.v # n} \cup {[v |-> 1]}",
        r"IF \A m \in s : m.v < n THEN s \cup {[v |-> n]} ELSE {}",
    ],
    "<<>>": [
        r"Append(s, {n})",
        r"IF s = <<>> THEN s ELSE Tail(s)",
        r"IF s = <<>> THEN s ELSE [s EXCEPT ![1] = @ \cup {n}]",
        r"SelectSeq(s, LAMBDA e : n \notin e)",
    ],
    "(7 :> 0)": [
        "s @@ (n :> 1)",
        "(n :> n) @@ s",
        r"IF n \in DOMAIN s THEN [s EXCEPT ![n] = @ + 1] ELSE s",
        r"[k \in DOMAIN s \ {n} |-> s[k]]",
    ],
}
PREDICATES = {
    "{}": [
        "Cardinality(s) # 3",
        "s # {[v |-> 0], [v |-> 2]}",
        "FoldSet(LAMBDA m, sum : m.v + sum, 0, s) # 5",
        r"s = {} \/ (CHOOSE m \in s : TRUE).v < 2 \/ Cardinality(s) = 1",
        r"\A pair \in s \X s : pair[1].v - pair[2].v < 3",
        r"\A S \in SUBSET s : Cardinality(S) < 3",
    ],
    "<<>>": ["s # <<{1, 2}, {0}>>", r"\A i \in DOMAIN s : Cardinality(s[i]) < 3", "Len(s) < 4"],
    "(7 :> 0)": ["s # (7 :> 0 @@ 2 :> 2)", "Cardinality(DOMAIN s) < 4", r"\A k \in DOMAIN s : s[k] < 3"],
}


@pytest.mark.parametrize("seed", range(6))
def test_bmc_over_nat_agrees_with_search_over_a_range(write_spec, seed):
    rng, initial_value = random.Random(seed), list(UPDATES)[seed % len(UPDATES)]
    updates = [UPDATES[initial_value][0], rng.choice(UPDATES[initial_value][1:])]
    body = f"""
        VARIABLES s, step
        Init == s = {initial_value} /\\ step = 0
        Next == step < 3 /\\ step' = step + 1 /\\
            \\E n \\in DOMAIN_ : n < 4 /\\ (s' = ({updates[0]}) \\/ s' = ({updates[1]}))
        Inv == {rng.choice(PREDICATES[initial_value])}
        """

    def run_check(command, domain, **options):
        result = command(
            write_spec(body.replace("DOMAIN_", domain), extends=EXTENDS), invariants="Inv", **options
        )
        assert result.verdict in ("holds", "bounded", "violated"), result.message
        return result.trace and len(result.trace.steps)

    assert run_check(smtmc.bmc, "Nat", bound=3) == run_check(smtmc.bfs, "0..3", engine="reference")


def test_set_grows_past_its_first_capacity(write_spec):
    spec = write_spec(
        r"""
        VARIABLE s
        Init == s = {}
        Next == \E n \in Nat : (\A m \in s : m < n) /\ s' = s \cup {n}
        Inv == Cardinality(s) < 5 \/ 100001 \notin s
        """,
        "INIT Init NEXT Next INVARIANT Inv",
    )
    result = smtmc.bmc(spec, bound=6)
    assert (result.property, len(result.trace.steps), result.replayed) == ("Inv", 6, True)


@pytest.mark.parametrize(
    ("send_guard", "receive_guard", "fair_action", "expected"),
    [
        ("n > 50", "TRUE", "Receive", ("violated", "liveness")),
        ("s = {}", "TRUE", "Receive", ("bounded", None)),
        ("s = {}", "m.v # 777", "Next", ("violated", "liveness")),
        ("s = {}", "TRUE", "Next", ("bounded", None)),
        ("n * n = 2", "TRUE", "Next", ("error", "evaluation")),
    ],
)
def test_lasso_over_unbounded_messages(
    write_spec, tmp_path, send_guard, receive_guard, fair_action, expected
):
    spec = write_spec(
        rf"""
        VARIABLE s
        Send(n) == {send_guard} /\ s' = s \cup {{[v |-> n]}}
        Receive == \E m \in s : {receive_guard} /\ s' = s \ {{m}}
        Next == Receive \/ \E n \in Nat : Send(n)
        Spec == s = {{}} /\ [][Next]_s /\ WF_s({fair_action})
        Drains == []<>(s = {{}})
        """,
        "SPECIFICATION Spec PROPERTY Drains CHECK_DEADLOCK FALSE",
    )
    result = smtmc.bmc(spec, bound=3, save=tmp_path / "trace.json")
    assert (result.verdict, result.kind) == expected, result.message
    if result.verdict == "violated":
        assert smtmc.replay(spec, tmp_path / "trace.json").kind == "liveness"


def test_loop_closes_on_a_set_whose_members_change_slots(write_spec):
    spec = write_spec(
        r"""
        VARIABLES s, flag
        Init == flag = TRUE /\ \E n \in Nat : n > 0 /\ s = {n, -n}
        Next == flag' = ~flag /\ s' = IF flag THEN {-m : m \in s} ELSE s
        Spec == Init /\ [][Next]_<<s, flag>> /\ WF_flag(Next)
        Ends == <>(s = {})
        """,
        "SPECIFICATION Spec PROPERTY Ends",
    )
    result = smtmc.bmc(spec, bound=1)
    assert (result.kind, len(result.trace.steps), result.trace.loop) == ("liveness", 2, 0)


@pytest.mark.parametrize(("guard", "expected"), [("n < 2 - x", "deadlock"), ("n > x", None)])
def test_deadlock_is_decided_for_all_integers(write_spec, guard, expected):
    spec = write_spec(f"VARIABLE x\nInit == x = 0\nNext == \\E n \\in Nat : {guard} /\\ x' = x + n + 1")
    assert smtmc.bmc(spec, bound=3).kind == expected
