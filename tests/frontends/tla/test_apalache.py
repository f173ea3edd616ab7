"""Apalache's way to run a spec: no cfg, constants from a predicate, action invariants, Gen and Option."""

import json

import pytest

import smtmc

pytestmark = pytest.mark.usefixtures("preloaded_smt_modules")

COUNTER = r"""
    CONSTANTS Step, Limit
    ASSUME Limit # 4
    VARIABLE x
    Fixed == Step = 3 /\ Limit = 2 * Step
    Open == Step' = 3 /\ Limit \in 3..6
    Impossible == Step = 3 /\ Limit \in {4}
    Partial == Step = 3
    Stateful == Open /\ x = 0
    Init == x = 0
    Start == x = 20
    Next == x' = IF x < Limit THEN x + Step ELSE 0
    Stay == x' = x
    Spec == Init /\ [][Next]_x /\ WF_x(Next)
    Low == x <= Limit + 1
    Exact == x <= Limit
    Typed == x \in 0..8
    Moves == x' # x
    Returns == []<>(x = 0)
    Tracks == ENABLED (x' = Limit /\ Limit' = 5) => Limit = 5
    View == x
    """


@pytest.fixture
def write_counter(write_spec):
    def write_files(config=None):
        spec = write_spec(COUNTER, config or "")
        if config is None:
            spec.with_suffix(".cfg").unlink()
        return spec

    return write_files


@pytest.mark.parametrize(
    ("config", "options", "expected"),
    [
        (None, {"cinit": "Fixed", "invariants": "Exact"}, ("holds", None)),
        (None, {"cinit": "Fixed", "init": "Start", "invariants": "Exact"}, ("violated", "invariant")),
        (None, {"cinit": "Open", "invariants": "Exact"}, ("violated", "invariant")),
        (None, {"cinit": "Open", "invariants": "Exact", "constants": {"Limit": 6}}, ("holds", None)),
        # Only Limit = 4 violates this, and the assumption excludes it.
        (None, {"cinit": "Open", "invariants": "Low"}, ("holds", None)),
        (None, {"cinit": "Open", "invariants": "Tracks"}, ("holds", None)),
        (None, {"cinit": "Impossible"}, ("unknown", "vacuous")),
        (None, {"cinit": "Partial"}, ("error", "config")),
        (None, {"cinit": "Stateful"}, ("error", "config")),
        (None, {"cinit": "Missing"}, ("error", "config")),
        (None, {}, ("error", "config")),
        ("SPECIFICATION Spec PROPERTY Returns", {"cinit": "Open"}, ("holds", None)),
        ("SPECIFICATION Spec INVARIANT Exact VIEW View", {"cinit": "Open"}, ("violated", "invariant")),
        (
            "SPECIFICATION Spec INVARIANT Exact",
            {"cinit": "Fixed", "init": "Start"},
            ("violated", "invariant"),
        ),
        ("SPECIFICATION Spec INVARIANT Exact", {"cinit": "Open", "next": "Stay"}, ("holds", None)),
        ("INIT Start NEXT Next INVARIANT Exact", {"cinit": "Fixed", "init": "Init"}, ("holds", None)),
        ("INIT Init NEXT Next INVARIANT Moves", {"cinit": "Fixed"}, ("error", "config")),
    ],
)
def test_entry_points_select_the_model(write_counter, config, options, expected):
    result = smtmc.bfs(write_counter(config), engine="reference", **options)
    assert (result.verdict, result.kind) == expected, result.message


def test_counterexample_shows_symbolic_constants_and_replays(write_counter, tmp_path):
    spec, path, options = write_counter(), tmp_path / "trace.json", {"cinit": "Open", "invariants": "Exact"}
    assert smtmc.bmc(spec, save=path, **options).trace.steps[-1].state == {"x": 6, "Limit": 5}
    saved = json.loads(path.read_text())
    assert (saved["params"], saved["vars"]) == (["Limit"], ["x"])
    replayed = smtmc.replay(spec, path, **options)
    assert (replayed.property, replayed.warnings) == ("Exact", ())


def test_inductive_invariant_may_assume_the_constant_initializer(write_counter):
    assert smtmc.prove(write_counter(), cinit="Open", inductive="Typed").verdict == "holds"


@pytest.mark.parametrize("command", [smtmc.bfs, smtmc.bmc])
@pytest.mark.parametrize(("action", "expected"), [("Next", None), ("Stay", "action-property")])
def test_action_invariant_covers_exactly_the_steps_of_next(write_counter, command, action, expected):
    result = command(write_counter(), cinit="Fixed", next=action, invariants="Moves", workers=1)
    assert result.kind == expected, result.message


def test_override_definition_applies_only_without_a_configuration(write_spec):
    spec = write_spec("VARIABLE x\nN == 1\nOVERRIDE_N == 2\nInit == x = N\nNext == x' = x\nInv == x = 1")
    assert smtmc.bfs(spec, invariants="Inv").verdict == "holds"
    spec.with_suffix(".cfg").unlink()
    assert smtmc.bfs(spec, invariants="Inv").verdict == "violated"


@pytest.fixture
def check_generator(write_spec):
    def run_bmc(annotation, invariant, init="x = Gen(2)", action="UNCHANGED x"):
        body = rf"""
            (* @typeAlias: message = {{ id: Int,  // A comment.
             *     urgent: Bool }}; *)
            VARIABLE
                \* @type: {annotation};
                x
            Init == {init}
            Next == {action}
            Inv == {invariant}
            """
        spec = write_spec(body, extends="Integers, Sequences, FiniteSets, TLC, Apalache")
        return smtmc.bmc(spec, invariants="Inv", bound=1)

    return run_bmc


@pytest.mark.parametrize(
    ("annotation", "reachable", "unreachable"),
    [
        (
            "Set($message)",
            "x = {[id |-> -5000, urgent |-> TRUE], [id |-> 7, urgent |-> FALSE]}",
            "Cardinality(x) > 2",
        ),
        ("Seq(Set(Int))", "x = <<{}, {8, 9}>>", "Len(x) > 2"),
        ("Int -> Bool", "x = (100 :> TRUE @@ -1 :> FALSE)", "Cardinality(DOMAIN x) > 2"),
        ("<<Str, Set(Str)>>", r'Cardinality({x[1], "a"} \cup x[2]) = 4', 'x[1] = "a_OF_T"'),
        ("Ok(NODE) | Lost(Int)", '(x.tag = "Ok" /\\ x.value = "n_OF_NODE")', 'x.tag = "Other"'),
    ],
)
def test_gen_covers_the_values_of_its_type_up_to_its_size(
    check_generator, annotation, reachable, unreachable
):
    assert check_generator(annotation, f"~({reachable})").verdict == "violated"
    assert check_generator(annotation, f"~({unreachable})").verdict == "bounded"


@pytest.mark.parametrize(
    ("annotation", "init", "action", "expected"),
    [
        ("<<Int, Int>>", "x = <<Gen(1), Gen(1)>>", "UNCHANGED x", "invariant"),
        ("<<Int, Int>>", "LET G(n) == Gen(n) IN x = <<G(1), G(1)>>", "UNCHANGED x", "invariant"),
        ("<<Int, Int>>", "LET g == Gen(1) IN x = <<g, g>>", "UNCHANGED x", None),
        ("Int -> Int", r"x = [i \in 1..2 |-> Gen(1)]", "UNCHANGED x", "invariant"),
        ("Seq(Int)", "x = <<0, 0>>", "x' = [x EXCEPT ![1] = Gen(1)]", "invariant"),
        ("Seq(Str)", 'x = <<"a", "a">>', "x' = [x EXCEPT ![1] = Gen(1)]", "unsupported"),
        ("Seq(a)", "x = Gen(2)", "UNCHANGED x", "unsupported"),
        ("Seq(Int", "x = Gen(2)", "UNCHANGED x", "parse"),
    ],
)
def test_gen_takes_its_type_from_its_context(check_generator, annotation, init, action, expected):
    result = check_generator(annotation, "x[1] = x[2]", init, action)
    assert result.kind == expected, result.message


def test_option_module_has_apalaches_operators(write_spec):
    body = r"""
        Half(n) == IF n % 2 = 0 THEN Some(n \div 2) ELSE None
        ASSUME IsSome(Some(1)) /\ IsNone(None) /\ None = Variant("None", UNIT)
        ASSUME OptionCase(Some(2), LAMBDA n : n, LAMBDA u : 0) = 2
        ASSUME OptionCase(None, Half, LAMBDA u : u) = UNIT
        ASSUME OptionMap(Half, Some(1)) = Some(None) /\ OptionFlatMap(Half, Some(4)) = Some(2)
        ASSUME OptionGetOrElse(None, 7) = 7 /\ OptionToSeq(Some(1)) = <<1>> /\ OptionToSet(None) = {}
        ASSUME OptionGuess({}) = None /\ OptionGuess({1, 2}) \in {Some(1), Some(2)}
        ASSUME OptionFunApp(<<5>>, Some(1)) = Some(5) /\ OptionPartialFun(<<5>>, {2}) = <<Some(5), None>>
        """
    result = smtmc.bfs(write_spec(body, "", extends="Integers, Option"))
    assert result.verdict == "holds", result.message
