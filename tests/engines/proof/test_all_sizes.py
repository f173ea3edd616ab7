"""`prove --all-sizes`: its scope, and each way in which a proof for all sizes could be wrong."""

import pytest
import z3

import smtmc
from smtmc.commands.prove import run_prove
from smtmc.engines.proof.all_sizes.instances import list_small_instances
from smtmc.first_order import logic
from smtmc.first_order.checker import InductionChecker
from smtmc.first_order.encoding.cardinality import VennTheorem
from smtmc.first_order.encoding.signature import Signature
from smtmc.first_order.solver import Answer, Attempt, QuerySolver, check_script
from smtmc.frontends.tla import load_model
from smtmc.frontends.tla.parametric import ParametricSpec
from smtmc.model.conjuncts import Conjunct
from smtmc.model.errors import InternalError
from smtmc.model.request import Request
from smtmc.options import ProveOptions
from smtmc.result.itf import encode_result
from smtmc.result.text import as_text

ELECTION = r"""
    CONSTANTS Node, Quorum
    VARIABLES votes, leaders
    Voters(c) == {n \in Node : <<n, c>> \in votes}
    Init == votes = {} /\ leaders = {}
    HasVoted(n) == \E c \in Node : <<n, c>> \in votes
    Vote(n, c) == ~HasVoted(n) /\ votes' = votes \cup {<<n, c>>} /\ UNCHANGED leaders
    Won(c) == RULE
    Win(c) == Won(c) /\ leaders' = leaders \cup {c} /\ UNCHANGED votes
    Next == \E n, c \in Node : Vote(n, c) \/ Win(c)
    TypeOK == votes \subseteq Node \X Node /\ leaders \subseteq Node
    OneVote == \A v, w \in votes : v[1] = w[1] => v = w
    Inv == \A c, d \in leaders : c = d
    Ind == TypeOK /\ OneVote /\ (\A c \in leaders : Won(c)) /\ Inv
    """
NODES = "Node = {n1, n2, n3}"
QUORUMS = f"{NODES} Quorum = {{{{n1, n2}}, {{n1, n3}}, {{n2, n3}}}}"
HAS_QUORUM = r"\E Q \in Quorum : Q \subseteq Voters(c)"


@pytest.fixture
def write(write_spec):
    def write_module(body, constants, sections=""):
        return write_spec(body, f"CONSTANTS {constants} INIT Init NEXT Next INVARIANT Inv {sections}")

    return write_module


@pytest.fixture
def prove(write):
    """Return a function that checks an invariant in this process, so that Z3 is loaded only once."""

    def check_invariant(body, constants=NODES, name="Inv", sections="", all_sizes=True, **options):
        request = Request(write(body, constants, sections), predicates=(name,))
        options = ProveOptions(request=request, inductive=(name,), all_sizes=all_sizes, **options)
        return run_prove(load_model(request), options, lambda result: None)

    return check_invariant


@pytest.fixture
def is_proved(write):
    def check_invariant(body, constants=NODES, name="Inv", sections=""):
        spec = ParametricSpec(Request(write(body, constants, sections)))
        checker = InductionChecker(spec.model, spec.parameters)
        return checker.check_invariant([Conjunct(name, spec.lower_expression(name))], (), True).is_proved

    return check_invariant


def build_claim(claim, declarations="CONSTANT Node"):
    """Return a spec whose invariant is the constant formula `claim`."""
    return f"{declarations}\nVARIABLE x\nInit == x = 0\nNext == x' = x\nInv == {claim}"


def test_classifies_constants_and_states_the_scope(write):
    body = build_claim(
        "Leader \\in Node /\\ Nil \\notin Node",
        "CONSTANTS Node, Key, Quorum, N, Ballot, Low, Flag, Name, Leader, Nil, M\n"
        "Bound == TRUE\nSmall == 0..2",
    )
    constants = f"""{QUORUMS} Key = {{k1}} N = 2 Ballot = {{0, 1}} Low = -1 Flag = TRUE Name = "a" Leader = n2
        Nil = Nil M = 1 Nat <- Small"""
    spec = write(body, constants, "CONSTRAINT Bound")
    result = smtmc.prove(spec, all_sizes=True, inductive="Inv", constants={"M": 5})
    assert (result.verdict, result.engine) == ("holds", "first-order")
    scope = encode_result(result)["scope"]
    assert scope["constants"] == {
        "Node": "any finite nonempty set",
        "Quorum": "any set of subsets of Node",
        "Key": "any finite nonempty set",
        "N": "any natural number",
        "Ballot": "any set of natural numbers",
    }
    assert scope["fixed"] == {
        "Low": "-1",
        "Flag": "TRUE",
        "Name": '"a"',
        "Leader": "n2",
        "Nil": "Nil",
        "M": "5",
    }
    assert (scope["dropped"], scope["unchecked"]) == (("CONSTRAINT Bound", "Nat <- Small"), ("deadlock",))
    for text in ("Node, Key are pairwise disjoint", "Node contains n2", "model values other than Nil"):
        assert text in as_text(result)


def test_proves_majorities_and_writes_a_certificate(prove, tmp_path):
    body = ELECTION.replace("RULE", "2 * Cardinality(Voters(c)) > Cardinality(Node)")
    result = prove(body, QUORUMS, "Ind", certificate=tmp_path / "proof.smt2")
    assert result.verdict == "holds"
    assert result.induction["OneVote"] == dict.fromkeys(["Init", "Vote", "Win"], "holds")
    output = z3.Z3_eval_smtlib2_string((context := z3.Context()).ref(), result.files[".smt2"].decode())
    names, answers = output.splitlines()[::2], output.splitlines()[1::2]
    assert context and set(answers) == {"unsat"}
    assert "preservation Inv Win" in names
    assert any("intersect if |A| + |B| > |U|" in name for name in names)


def test_passing_at_more_nodes_is_no_proof(is_proved):
    """With this rule the invariant is inductive at up to 5 nodes."""
    assert not is_proved(ELECTION.replace("RULE", "Cardinality(Voters(c)) >= 3"), QUORUMS, "Ind")


def test_names_a_missing_assumption_and_never_adds_it(prove):
    body = ELECTION.replace("RULE", HAS_QUORUM)
    result = prove(body, QUORUMS, "Ind")
    assert (result.verdict, result.kind, result.replayed) == ("unknown", "not-inductive", True)
    assert result.induction["Inv"] == {"Init": "holds", "Vote": "holds", "Win": "violated"}
    assert result.scope.trace_instance["Node"] == "{n1, n2}"
    assumption = result.message.split("`")[1]
    assert assumption == r"ASSUME \A Q1 \in Quorum, Q2 \in Quorum : Q1 \cap Q2 # {}"
    assert prove(f"{body}{assumption}", QUORUMS, "Ind").verdict == "holds"


@pytest.mark.parametrize(
    ("claim", "expected"),
    [
        (r"\A A, B \in Majorities(Node) : A \cap B # {}", True),
        (r"\A C \in SUBSET Node : \A A, B \in Majorities(C) : A \cap B # {}", True),
        (r"\A A, B \in {Q \in SUBSET Node : 2 * Cardinality(Q) >= Cardinality(Node)} : A \cap B # {}", False),
        (r"\A C, D \in SUBSET Node : \A A \in Majorities(C), B \in Majorities(D) : A \cap B # {}", False),
        (r"\A A \in SUBSET Node, n \in Node : Cardinality(A \cup {n}) <= Cardinality(A) + 1", True),
        (r"\A A \in SUBSET Node, n \in Node : Cardinality(A \cup {n}) = Cardinality(A) + 1", False),
        (
            r"\A A, B \in SUBSET (1..N) : 2 * Cardinality(A) > N /\ 2 * Cardinality(B) > N => A \cap B # {}",
            True,
        ),
        (
            r"\A A, B \in SUBSET (0..N) : 2 * Cardinality(A) > N /\ 2 * Cardinality(B) > N => A \cap B # {}",
            False,
        ),
        # A set is no member of a family just because it contains one, and a family may be empty.
        (r"\A A \in SUBSET Node : (\E Q \in Quorum : Q \subseteq A) => A \in Quorum", False),
        (r"\A A \in SUBSET Node : A # Node", False),
        (r"Quorum # {}", False),
        (r"Ballot # {}", False),
        # CHOOSE is a function of its set, has a witness, and picks no particular element.
        (r"\A m, n \in Node : m = n => (CHOOSE k \in {m, n} : TRUE) = (CHOOSE k \in Node : k = m)", True),
        (r"(CHOOSE k \in Node : TRUE) = (CHOOSE k \in Node : k \in Node)", True),
        (r"\A n \in Node : (CHOOSE k \in Node : k # n) # n", False),
        (r"\A m, n \in Node : (CHOOSE k \in {m, n} : TRUE) = m", False),
        (r"\A A \in SUBSET (1..N) : A # {} => (CHOOSE a \in A : \A b \in A : a >= b) \in A", True),
        # Integers have a successor and naturals a least element; a set of them need have neither.
        (r"\A a \in Ballot, b \in Nat : a >= 0 /\ (a < b => a + 1 <= b)", True),
        (r"\A a \in Ballot : a + 1 \in Ballot", False),
        (r"\A a \in Nat : \E b \in Nat : b < a", False),
        (r"\A i \in 0..N - 1 : (i + 1) % N \in 0..N - 1", True),
        (r"1 % N >= 0", False),
        # A function or a record has no value outside its domain.
        (r"\A n \in Node : [m \in Node \ {n} |-> 0][n] = 0", False),
        (r"\A r \in {[a |-> N], [b |-> N]} : r.a = r.a", False),
        (r"\A s \in Seq(Node) : Head(s) \in Node", False),
        (r"\A s \in Seq(Node), n \in Node : Head(Append(s, n)) \in Node", True),
        (r'N # "none"', False),
    ],
)
def test_proves_only_true_claims(is_proved, claim, expected):
    declarations = r"""CONSTANTS Node, Quorum, N, Ballot
Majorities(S) == {Q \in SUBSET S : 2 * Cardinality(Q) > Cardinality(S)}"""
    assert is_proved(build_claim(claim, declarations), f"{QUORUMS} N = 3 Ballot = {{0, 1}}") == expected


@pytest.mark.parametrize(
    ("claim", "constants", "expected"),
    [
        (r"A # {} /\ A \cap B = {}", "A = {a} B = {b}", True),
        (r"A \cap B = {}", "A = {a, b} B = {b, c}", False),
        (r"B \subseteq A", "A = {a, b} B = {b}", False),
        (r"B \notin A", "A = {a, b} B = b", False),
        (r"A = {B}", "A = {b} B = b", False),
    ],
)
def test_sets_are_disjoint_only_if_they_are_in_the_configuration(is_proved, claim, constants, expected):
    assert is_proved(build_claim(claim, "CONSTANTS A, B"), constants) == expected


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        (r"Cardinality({n \in Nat : n # N}) >= 0", "may be infinite"),
        ("2^N > 0", "exponentiation"),
        ("Sum(N) >= 0", "a recursive definition"),
        ("ENABLED Next", "ENABLED"),
    ],
)
def test_refuses_an_untranslatable_term_with_its_location(prove, claim, message):
    declarations = "CONSTANT N\nRECURSIVE Sum(_)\nSum(n) == IF n = 0 THEN 0 ELSE n + Sum(n - 1)"
    result = prove(build_claim(claim, declarations), "N = 2")
    assert (result.verdict, result.kind, result.place.source) == ("unknown", "limit", f"Inv == {claim}")
    assert message in result.message


def test_an_assumption_admits_constants_at_which_a_skipped_element_is_undefined(is_proved):
    declarations = "CONSTANT N\nASSUME \\E i \\in 1..N : 12 \\div (5 - i) > 0"
    assert not is_proved(build_claim("N < 5", declarations), "N = 2")


def test_a_cardinality_axiom_says_nothing_where_its_set_is_undefined(is_proved):
    body = r"""
        CONSTANT Node
        VARIABLES votes, choice, won
        Init == votes \in [{"a", "b"} -> SUBSET Node] /\ choice \in [Node -> {"a", "b", "none"}]
                /\ won = FALSE
        Win(n) == /\ choice[n] = "b" /\ n \in votes["b"] /\ \E m \in Node : choice[m] = "none"
                  /\ 2 * Cardinality(votes[choice[n]] \cup {n}) > Cardinality(Node)
        Next == (\E n \in Node : Win(n)) /\ won' = TRUE /\ UNCHANGED <<votes, choice>>
        Inv == ~won
        """
    assert not is_proved(body)


def test_scope_says_when_a_set_of_naturals_must_be_finite(prove):
    result = prove(build_claim("Cardinality(Ballot) >= 0", "CONSTANT Ballot"), "Ballot = {1}")
    assert (result.verdict, result.scope.constants) == (
        "holds",
        {"Ballot": "any finite set of natural numbers"},
    )


def test_requires_that_actions_are_defined(prove):
    body = r"""
        CONSTANT Node
        VARIABLES f, x
        Init == f = [n \in Node |-> 0] /\ x = "none"
        Forget(n) == f' = [m \in DOMAIN f \ {n} |-> f[m]] /\ UNCHANGED x
        Read(n) == f[n] = 0 /\ x' = "read" /\ UNCHANGED f
        Next == \E n \in Node : Forget(n) \/ Read(n)
        Inv == x \in {"none", "read"}
        """
    result = prove(body)
    assert (result.verdict, result.kind, result.induction["Inv"]["Read"]) == (
        "unknown",
        "not-inductive",
        "unknown",
    )
    assert "is not in the domain" in result.message


COUNTER = r"""
    CONSTANT Node
    VARIABLE x
    Init == x = 0
    Next == \E step \in Nat : x' = x + step /\ x' \in Nat
    Small == 0..3
    Bound == x <= 3
    Inv == x \in Int /\ x <= 3
    """


def test_a_bound_is_no_lemma_and_an_unreachable_state_is_no_violation(prove):
    result = prove(COUNTER, f"{NODES} Nat <- Small", sections="CONSTRAINT Bound")
    assert (result.verdict, result.kind, result.replayed) == ("unknown", "not-inductive", True)
    assert result.trace.steps[-1].state["x"] > 3


def test_vacuous_proofs_do_not_pass_silently(prove):
    body = build_claim("x = 0")
    assert prove(body.replace("Init == x = 0", "Init == x \\in {}")).kind == "vacuous"
    assert prove(f"{body}\nASSUME Node = {{}}").kind == "assumption"
    result = prove(body.replace("Next == ", "Next == x > 0 /\\ "))
    assert result.verdict == "holds"
    assert any("Next is never enabled" in warning for warning in result.warnings)


def test_inconsistent_axioms_are_an_internal_error(prove, monkeypatch):
    monkeypatch.setattr(
        "smtmc.first_order.encoding.signature.Signature.collect_axioms", lambda *_: [logic.FALSE]
    )
    with pytest.raises(InternalError, match="no initial state"):
        prove(build_claim("x = 1"))


def test_a_false_cardinality_theorem_has_a_model():
    theorem = VennTheorem(
        "", 2, lambda a, b: logic.make_le(b, a), lambda a, b: logic.make_and(a, logic.make_not(b))
    )
    solver = QuerySolver(Signature())
    assert check_script(solver.format_script(theorem.build_refutation())) == "sat"


def test_the_fresh_solver_rejects_a_wrong_proof(prove, monkeypatch):
    monkeypatch.setattr(QuerySolver, "decide", lambda *_: Answer("unsat"))
    with pytest.raises(InternalError, match="a fresh solver answers sat"):
        prove(build_claim("x = 0").replace("x' = x", "x' = x + 1"))


def test_a_sort_cycle_gives_unknown_and_no_violation(prove, monkeypatch):
    """The claim is true, but only because the sort is finite."""
    monkeypatch.setattr("smtmc.first_order.solver.list_attempts", lambda _: [Attempt(20_000)])
    monkeypatch.setattr("smtmc.engines.proof.all_sizes.proof.list_small_instances", lambda spec: [])
    claim = r"\A f \in [Node -> Nat] : \E n \in Node : \A m \in Node : f[m] <= f[n]"
    result = prove(build_claim(claim))
    assert (result.verdict, result.kind, result.trace) == ("unknown", "limit", None)


def test_reports_a_violation_at_other_constants(write, tmp_path):
    body = ELECTION.replace("RULE", "2 * Cardinality(Voters(c)) >= Cardinality(Node)")
    spec = write(body.replace("Node, Quorum", "Node"), NODES)
    result = smtmc.prove(spec, all_sizes=True, save=tmp_path / "trace.json", timeout=120)
    assert (result.verdict, result.replayed, result.constants) == ("violated", True, {"Node": "{n1, n2}"})
    assert smtmc.replay(spec, tmp_path / "trace.json", constants=result.constants).verdict == "violated"


def test_small_instances_satisfy_the_assumptions(write):
    declarations = r"""CONSTANTS Node, Quorum, F
ASSUME Cardinality(Node) = 2 * F + 1 /\ \A A, B \in Quorum : A \cap B # {}"""
    spec = ParametricSpec(Request(write(build_claim("TRUE", declarations), f"{QUORUMS} F = 1")))
    instances = list_small_instances(spec)
    assert {(len(instance["Node"]), instance["F"]) for instance in instances} >= {(1, 0), (3, 1), (5, 2)}
    assert all(len(instance["Node"]) == 2 * instance["F"] + 1 for instance in instances)


def test_a_requested_liveness_property_is_not_proved(write):
    spec = write(build_claim("x = 0") + "\nLive == <>(x = 1)", NODES)
    result = smtmc.prove(spec, all_sizes=True, inductive="Inv", properties="Live")
    assert (result.verdict, result.kind) == ("unknown", "limit")


LOG = r"""
    CONSTANT Node
    VARIABLES log, messages
    Init == log = [n \in Node |-> <<>>] /\ messages = {}
    Extend(n) == \E entry \in Nat : log' = [log EXCEPT ![n] = Append(@, entry)] /\ UNCHANGED messages
    Send(n) == \E i \in DOMAIN log[n] : UNCHANGED log /\
        messages' = messages \cup {[from |-> n, index |-> i, entries |-> SubSeq(log[n], 1, i)]}
    Drop(n) == log[n] # <<>> /\ log' = [log EXCEPT ![n] = Tail(@)] /\ UNCHANGED messages
    Next == \E n \in Node : Extend(n) \/ Send(n) EXTRA
    TypeOK == log \in [Node -> Seq(Nat)] /\ messages \subseteq [from : Node, index : Nat, entries : Seq(Nat)]
    IsPrefix(m) == m.index \in DOMAIN log[m.from] /\ m.entries = SubSeq(log[m.from], 1, m.index)
    Inv == TypeOK /\ \A m \in messages : IsPrefix(m)
    """


@pytest.mark.parametrize("all_sizes", [False, True])
def test_accepts_sequences_and_unbounded_records(prove, all_sizes):
    assert prove(LOG.replace("EXTRA", ""), "Node = {n1, n2}", all_sizes=all_sizes).verdict == "holds"
    result = prove(LOG.replace("EXTRA", r"\/ Drop(n)"), "Node = {n1}", all_sizes=all_sizes)
    assert (result.kind, result.replayed, result.induction["Inv!2"]["Drop"]) == (
        "not-inductive",
        True,
        "violated",
    )
    assert len(result.trace.steps[0].state["messages"]) == 1
