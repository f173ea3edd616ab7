"""A search under SYMMETRY or VIEW says `holds` only if the reduction is verified or hid nothing."""

from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import smtmc
from smtmc.engines.bfs import circuit_search, native, reference
from smtmc.evaluator.evaluator import Evaluator
from smtmc.frontends.tla import load_model
from smtmc.model.request import Request
from smtmc.model.values import permute_value
from smtmc.options import BfsOptions
from smtmc.reductions.verification import verify_reductions

EXTENDS = "Integers, Sequences, FiniteSets, TLC, FiniteSetsExt, SequencesExt"
BEHAVIOR = "INIT Init NEXT Next CHECK_DEADLOCK FALSE INVARIANT Inv "
each_engine = pytest.mark.parametrize("engine", ["reference", "interpreter", "native"])

SYMMETRIC_SPEC = """
    CONSTANTS P, a, b, c, None
    VARIABLES members, table, queue, result
    RECURSIVE Size(_), Listed(_)
    Size(set) == IF set = {} THEN 0 ELSE 1 + Size(set \\ {Max(set)})
    Listed(set) == IF set = {} THEN <<>>
                   ELSE LET e == CHOOSE e \\in set : TRUE IN <<e>> \\o Listed(set \\ {e})
    Least(set) == CHOOSE e \\in set : TRUE
    Init == /\\ members = {} /\\ queue = <<>> /\\ result = None
            /\\ table = [p \\in P |-> [count |-> 0, peer |-> None]]
    Next == \\E p, q \\in P :
        /\\ members' = members \\cup {p}
        /\\ table' = [table EXCEPT ![p].count = 1 - @, ![p].peer = q]
        /\\ queue' = Append(queue, q)
        /\\ result' = (%s)
    Inv == TRUE
    Group == Permutations(P)
    """
SYMMETRIC_CONFIG = BEHAVIOR + "SYMMETRY Group CONSTANTS P = {a, b, c} a = a b = b c = c None = None"


def load_symmetric_model(write_spec, expression):
    return load_model(Request(write_spec(SYMMETRIC_SPEC % expression, SYMMETRIC_CONFIG, extends=EXTENDS)))


def is_equivariant(model):
    """Compare the successors of some reachable states with those of their images."""
    evaluator = Evaluator(model)
    states = list(evaluator.generate_initial_states())
    for _ in range(3):
        states += islice(evaluator.generate_successors(states[-1]), 1, 6, 2)
    return all(
        {permute_value(successor, permutation) for successor in evaluator.generate_successors(state)}
        == set(evaluator.generate_successors(permute_value(state, permutation)))
        for state in states
        for permutation in evaluator.compute_symmetry_group()
    )


@pytest.mark.parametrize(
    "expression",
    [
        "{a, b, c} \\ members",
        "[x \\in P |-> Cardinality(members \\ {x})]",
        "Max({table[x].count : x \\in P})",
        "Least({table[x].count : x \\in P})",
        "Size({table[x].count : x \\in P})",
        "Listed({table[x].count : x \\in P})",
        "ToString(table[p].count)",
        "CHOOSE i \\in 1..Len(queue') : queue'[i] = q",
        "CHOOSE x \\in P : x = p",
        "ChooseUnique(P, LAMBDA x : x = q)",
        "MapThenSumSet(LAMBDA x : table[x].count, P)",
        "FoldSet(LAMBDA x, peers : peers \\cup {table[x].peer}, {}, members)",
        "FoldLeft(LAMBDA last, x : x, None, queue)",
        "<<p, result>>",
    ],
)
def test_symmetric_expression_is_verified(write_spec, expression):
    model = load_symmetric_model(write_spec, expression)
    assert verify_reductions(model) == {}
    assert is_equivariant(model)


@pytest.mark.parametrize(
    "expression",
    [
        "p = a",
        "members \\ {a, b}",
        "Least(P)",
        "Least(members')",
        "Least({table'[x].peer : x \\in P} \\ {None})",
        "Least({[id |-> x] : x \\in members'})",
        "Least(DOMAIN table)",
        "Least(ToSet(queue'))",
        "Least({table'[x] : x \\in members'})",
        "Listed(members')",
        "SetToSeq(members')",
        "ToString(p)",
        "ToString(<<1, queue'>>)",
        "FoldSet(LAMBDA x, last : x, None, members')",
        "FoldSet(LAMBDA x, total : 2 * total + table'[x].count, 0, P)",
        "FoldSet(LAMBDA x, total : IF total = {} THEN total \\cup {x} ELSE total, {}, members')",
        "Least(FoldLeft(LAMBDA seen, x : seen \\cup {x}, {}, queue'))",
    ],
)
def test_asymmetric_expression_is_not_verified(write_spec, expression):
    model = load_symmetric_model(write_spec, expression)
    assert not is_equivariant(model)
    assert "Spec.tla:" in verify_reductions(model)["SYMMETRY"]


@st.composite
def draw_set_expression(draw, depth=3):
    """A nonempty set whose elements may be compared with each other."""
    if not depth:
        return draw(st.sampled_from(["members'", "{p, q}", "{table'[x].count : x \\in P}", "1..2"]))
    inner, name = draw(draw_set_expression(depth - 1)), f"x{depth}"
    wrappers = ["<<1, _>>", "[f |-> _, g |-> 1]", "{_}", "(_ :> 1)", "Append(<<>>, _)", "[k \\in {_} |-> _]"]
    round_trips = [
        *("<<1, _>>[1]", "<<1, _>>[2]", "[f |-> _, g |-> 1].g", "[f |-> _, g |-> 1].f", "DOMAIN (_ :> 1)"),
        *(
            "Tail(<<1, _>>)[1]",
            "(<<1>> \\o <<_>>)[2]",
            "[<<1, 2>> EXCEPT ![Len(queue') - Len(queue)] = _][1]",
        ),
        *("((1 :> 1) @@ (2 :> _))[2]", "UNION {{_}}", "{_} \\X {1}", "[{1} -> {_}]", "[f : {_}]"),
        *("SelectSeq(<<_>>, LAMBDA e : TRUE)", "SubSeq(<<1, _>>, 2, 2)[1]", "Cardinality({_, _})"),
    ]
    body = draw(st.sampled_from(wrappers + round_trips)).replace("_", name).replace("k ", f"k{depth} ")
    return f"{{{body} : {name} \\in {inner}}}"


def test_verified_symmetry_commutes_with_the_next_state_action(write_spec):
    verdicts = set()

    @settings(max_examples=80)
    @given(st.integers(1, 3).flatmap(draw_set_expression), st.sampled_from(["Least", "SetToSeq", "ToString"]))
    def check_expression(elements, operator):
        model = load_symmetric_model(write_spec, f"{operator}({elements})")
        verdicts.add(is_verified := not verify_reductions(model))
        assert not is_verified or is_equivariant(model)

    check_expression()
    assert verdicts == {False, True}


@pytest.mark.parametrize(
    ("config", "subject"),
    [
        ("INVARIANT Special", "Special"),
        ("CONSTRAINT Special", "the CONSTRAINT"),
        ("ACTION_CONSTRAINT Special", "the ACTION_CONSTRAINT"),
        ("_POSSIBLE Special", "Special"),
        ("PROPERTY Stable", "Stable"),
    ],
)
def test_symmetry_covers_constraints_and_properties(write_spec, config, subject):
    body = SYMMETRIC_SPEC % "None" + "Special == a \\notin members\n    Stable == [][Special]_members"
    model = load_model(Request(write_spec(body, f"{SYMMETRIC_CONFIG} {config}", extends=EXTENDS)))
    assert verify_reductions(model)["SYMMETRY"].startswith(f"{subject} has the asymmetric constant a at ")


def write_view_spec(write_spec, step, invariant="TRUE", config=""):
    body = f"""
        VARIABLES x, h
        Init == x = 0 /\\ h = 0
        Record(value) == h' = value
        Move == x' = (x + 1) % 3
        Next == {step}
        Inv == {invariant}
        View == <<[position |-> x]>>
        Spec == Init /\\ [][Next]_<<x, h>> /\\ WF_x(Move)
        """
    return write_spec(body, (config or BEHAVIOR) + " VIEW View")


@pytest.mark.parametrize(
    ("step", "invariant"),
    [
        ("Move /\\ h' = h + x", "x < 3"),
        ("Record(h + 1) /\\ Move", "TRUE"),
        ("Move /\\ IF h > 2 THEN h' = 0 ELSE Record(h + 1)", "TRUE"),
        ("\\E d \\in 1..2 : LET sum == h + d IN x' = d /\\ h' = sum", "TRUE"),
        ("(Move /\\ h' \\in 0..x) \\/ UNCHANGED <<x, h>>", "TRUE"),
        ("Move /\\ h' = h + 1 /\\ PrintT(h)", "ENABLED Next"),
    ],
)
def test_view_of_a_history_variable_is_a_proof(write_spec, step, invariant):
    spec = write_view_spec(write_spec, step, invariant)
    assert verify_reductions(load_model(Request(spec))) == {}
    result = smtmc.bfs(spec)
    assert (result.verdict, result.distinct, result.warnings) == ("holds", 3, ())


@pytest.mark.parametrize(
    ("step", "invariant", "kind"),
    [
        ("Move /\\ h' = h + 1", "h < 9", "invariant"),
        ("h' = h + 1 /\\ x' = IF h = 9 THEN 7 ELSE 0", "x < 7", "invariant"),
        ("Record(h + 1) /\\ x' = IF h' = 9 THEN 7 ELSE 0", "x < 7", "invariant"),
        ("(Move /\\ h' = h + 1) \\/ (h' = h /\\ h' = 9 /\\ x' = 7)", "x < 7", "invariant"),
        ("(Move /\\ h' = h + 1) \\/ (x' = 7 /\\ h' \\in 9..h)", "x < 7", "invariant"),
        ("(Move /\\ h' = h + 1) \\/ (x' = 7 /\\ \\A v \\in {h, 9} : h' = v)", "x < 7", "invariant"),
        ("(Move /\\ h' = h + 1) \\/ (\\E v \\in 9..h : x' = 7 /\\ h' = h)", "x < 7", "invariant"),
        ("Move /\\ h' = h + 1", "~ENABLED (h = 9 /\\ Move)", "invariant"),
        ("Move /\\ h' = IF Assert(h < 9, h) THEN h + 1 ELSE h", "TRUE", "assertion"),
    ],
)
def test_view_hides_no_violation(write_spec, step, invariant, kind):
    result = smtmc.bfs(write_view_spec(write_spec, step, invariant))
    assert (result.verdict, result.kind, result.replayed) == ("violated", kind, True)
    assert result.distinct <= 3


@each_engine
def test_unverified_view_of_an_infinite_model_is_bounded(write_spec, engine):
    result = smtmc.bfs(write_view_spec(write_spec, "Move /\\ h' = h + 1", "h < 1000000"), engine=engine)
    assert (result.verdict, result.distinct, result.generated, result.depth) == ("bounded", 3, 4, 3)
    assert "the VIEW is not verified: it omits all or part of h, on which Inv depends at " in result.message
    assert "Spec.tla:8:" in result.message
    assert [outcome.verdict for outcome in result.properties] == ["bounded"]


@each_engine
def test_complete_second_search_is_a_proof_with_the_first_counts(write_spec, engine):
    result = smtmc.bfs(write_view_spec(write_spec, "Move /\\ h' = (h + 1) % 7", "h < 7"), engine=engine)
    assert (result.verdict, result.distinct, result.warnings) == ("holds", 3, ())


def test_continue_does_not_pass_a_property_that_a_view_hides(write_spec):
    spec = write_view_spec(write_spec, "Move /\\ h' = h + 1", "h < 1000000\n        Low == x < 2")
    result = smtmc.bfs(spec, invariants=["Low", "Inv"], keep_going=True)
    assert [outcome.verdict for outcome in result.properties] == ["violated", "bounded"]


@pytest.mark.parametrize(("target", "verdict"), [(9, "bounded"), (10**6, "unknown")])
def test_view_does_not_make_a_goal_unreachable(write_spec, target, verdict):
    spec = write_view_spec(write_spec, "Move /\\ h' = h + 1", f"h >= 0\n        Goal == h = {target}")
    result = smtmc.bfs(spec, reach="Goal")
    assert result.verdict == verdict
    assert (result.properties[-1].trace is not None) == (target == 9)


def write_fair_spec(write_spec, actions, fairness):
    body = f"""
        VARIABLES x, h
        vars == <<x, h>>
        {actions}
        Spec == x = 0 /\\ h = 0 /\\ [][Next]_vars /\\ {fairness}
        Live == []<>(x = 1)
        View == x
        """
    return write_spec(body, "SPECIFICATION Spec PROPERTY Live VIEW View")


@each_engine
@pytest.mark.parametrize("fairness", ["WF_vars(Next)", "WF_x(Next)", "\\A d \\in 1..2 : SF_vars(Flip(d))"])
def test_view_of_a_history_variable_proves_liveness(write_spec, engine, fairness):
    actions = "Flip(d) == x' = 1 - x /\\ h' = h + d  Next == \\E d \\in 1..2 : Flip(d)"
    result = smtmc.bfs(write_fair_spec(write_spec, actions, fairness), engine=engine)
    assert (result.verdict, result.distinct, result.warnings) == ("holds", 2, ())


@each_engine
@pytest.mark.parametrize("fair_action", ["Next", "Flip \\/ (x' = x /\\ h' = 5 - h)"])
def test_view_hides_no_fair_cycle_of_omitted_variables(write_spec, engine, fair_action):
    """In the first state with each view, Idle stutters."""
    actions = """Flip == x' = 1 - x /\\ h' = IF h < 2 THEN h + 1 ELSE h
        Idle == x' = x /\\ h' = IF h > 1 THEN 5 - h ELSE h
        Next == Flip \\/ Idle"""
    spec = write_fair_spec(write_spec, actions, f"WF_vars({fair_action})")
    result = smtmc.bfs(spec, engine=engine)
    assert (result.verdict, result.kind, result.distinct) == ("violated", "liveness", 2)


def test_asymmetric_safety_is_checked_beside_liveness(write_spec):
    body = """
        CONSTANTS P, a
        VARIABLE owner
        Init == owner = {}
        Next == \\E p \\in P : owner = {} /\\ owner' = {p}
        Spec == Init /\\ [][Next]_owner /\\ WF_owner(Next)
        Inv == owner \\subseteq {a}
        Live == <>(owner # {})
        Group == Permutations(P)
        """
    config = "SPECIFICATION Spec INVARIANT Inv PROPERTY Live SYMMETRY Group CONSTANTS a = a P = {a, b}"
    result = smtmc.bfs(write_spec(body, config), deadlock=False)
    assert (result.verdict, result.property, result.distinct) == ("violated", "Inv", 2)


@pytest.mark.parametrize(
    "choice",
    [
        "chosen' \\in SUBSET (1..5)",
        "\\E n \\in 1..40 : chosen' = {n}",
        "\\E s \\in SUBSET (1..5) : chosen' = s \\ {1, 2} \\/ chosen' = {n + 10 : n \\in s}",
        "\\E f \\in [1..3 -> 1..3] : chosen' = {f[1] + 3 * f[3], f[2]}",
        "\\E n \\in {7 - step, step + 3, 2 * step} : chosen' = {n}",
    ],
)
@pytest.mark.parametrize("init", ["chosen = {}", "chosen \\in SUBSET (1..5)"])
def test_native_search_keeps_the_same_state_of_a_view_as_the_reference(write_spec, init, choice):
    body = f"""
        VARIABLES step, chosen, previous
        Init == step = 0 /\\ previous = {{}} /\\ {init}
        Next == step < 4 /\\ step' = step + 1 /\\ previous' = chosen /\\ {choice}
        Inv == TRUE
        View == <<step, Cardinality({{n \\in chosen : n % 3 = 1 \\/ n > 16}}), previous>>
        """
    model = load_model(Request(write_spec(body, BEHAVIOR + "VIEW View")))
    assert list_stored_states(model, "native") == list_stored_states(model, "reference")


def list_stored_states(model, engine):
    options = BfsOptions()
    if engine == "reference":
        search = reference.ReferenceSearch(model, options)
        search.expand_states()
        return search.states
    search = native.NativeSearch(model, options, circuit_search.make_refiner(model))
    while not search.expand_level():
        pass
    return [search.stepper.decode_state(row) for row in search.state_table.rows[: search.level_starts[-1]]]
