"""Edge cases of TLA+ and of its standard modules, each compared with TLC's recorded answer."""

import csv
import re
import tomllib

import pytest
from expectations import assert_failure
from paths import TEST_DIRECTORY

import smtmc
from smtmc.counterexamples.replay import collect_effects
from smtmc.evaluator.evaluator import Evaluator
from smtmc.evaluator.random_constants import evaluate_random_constants
from smtmc.frontends.tla import load_model
from smtmc.model.model import Model
from smtmc.model.request import Request
from smtmc.model.terms import Const, Except, Symbol, make_op

CASES = TEST_DIRECTORY / "tlc_cases"
with (CASES / "expected.tsv").open(encoding="utf-8") as table:
    ROWS = list(csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE))
VARIANTS = tomllib.loads((CASES / "variants.toml").read_text("utf-8"))
EXTENDS = "Integers, Sequences, FiniteSets, Bags, TLC, TLCExt, Randomization"
COUNTER = "Init == x = 0\nNext == x' = (x + 1) % 3\n"
REGISTERS = r"""VARIABLES low, high
Push == low' = 1 /\ high' = 2
CanRun(action) == ENABLED action
CanBoth(action) == ENABLED (low' = 5 /\ action)
CanSet(v) == ENABLED (low' = 5 /\ v' = 6)
Indirect(action) == CanRun(action)
Low == low
Fair(action) == WF_low(action)"""
# The variants whose operators have a symbolic implementation of their own.
ENCODED_VARIANTS = [name for name in VARIANTS if name.startswith(("mixed", "empty", "divis", "random_cache"))]


def write_variant(write_spec, name):
    variant = VARIANTS[name]
    body = "VARIABLE x\n" + COUNTER * variant.get("uses_counter", False) + variant.get("definitions", "")
    spec = write_spec(body, variant.get("config", "INIT Init NEXT Next INVARIANT Inv"), extends=EXTENDS)
    modules = variant.get("modules", {}) | ({"Inner": REGISTERS} if "uses_registers" in variant else {})
    for module, text in modules.items():
        spec.with_stem(module).write_text(f"---- MODULE {module} ----\n{text}\n====\n", "utf-8")
    return spec


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["spec"])
def test_case_matches_tlc(row):
    result = smtmc.bfs(CASES / row["spec"], engine="reference")
    if row["verdict"] == "ok":
        expected = {key: int(row[key]) for key in ("distinct", "generated", "depth") if row[key] != "-"}
        assert (result.verdict, {key: getattr(result, key) for key in expected}) == ("holds", expected)
    elif row["verdict"] in ("parse", "config"):
        assert (result.verdict, result.kind) == ("error", row["verdict"])
        assert result.place
    else:
        assert_failure(row, result)


@pytest.mark.parametrize("name", VARIANTS)
def test_variant_matches_tlc(write_spec, name):
    result = smtmc.bfs(write_variant(write_spec, name), engine="reference")
    actual = [result.distinct, result.generated] if result.verdict == "holds" else result.kind
    assert actual == VARIANTS[name]["expected"], result.message


@pytest.mark.parametrize("name", ENCODED_VARIANTS)
def test_variant_matches_tlc_with_bmc(write_spec, name):
    result, expected = smtmc.bmc(write_variant(write_spec, name), bound=3), VARIANTS[name]["expected"]
    assert (result.kind or result.verdict) == ("bounded" if isinstance(expected, list) else expected)


def test_result_names_the_random_constant_and_the_seed():
    results = [smtmc.bfs(CASES / "RandomConstantUnlock.tla", seed=seed) for seed in (1, 1, 2)]
    values = [result.trace.steps[0].state["guess"] for result in results]
    assert values[0] == values[1] != values[2]
    assert any(warning.endswith(f"seed 2: Secret = {values[2]}") for warning in results[2].warnings)


def test_long_random_value_is_abbreviated(write_spec):
    body = "VARIABLE x\nS == RandomSubset(500, 1..900)\nInit == x \\in S\nNext == UNCHANGED x"
    (warning,) = evaluate_random_constants(load_model(Request(write_spec(body, extends=EXTENDS))), 0).warnings
    assert re.search(r"S = \{[\d, ]{40,60}\.\.\.$", warning)


@pytest.mark.parametrize(
    ("successor", "is_sampled"),
    [
        ("R' + R", False),
        ("TLCEval(RandomElement(1..9))", False),
        ("TLCCache(RandomElement(1..9), x)", False),
        ("CHOOSE n \\in 1..9 : {n} \\in Subsets", False),
        ("RandomElement(1..9)", True),
        ("R + Draw(9)", True),
        ("TLCCache(RandomElement(0..x), 1)", True),
        ("CHOOSE n \\in 1..2 : n = TLCEval(RandomElement(1..2))", True),
    ],
)
def test_random_effects_remain_only_where_the_search_samples(write_spec, successor, is_sampled):
    body = f"""
        VARIABLE x
        R == RandomElement(1..9)
        Subsets == SUBSET RandomSubset(3, 1..9)
        Draw(n) == RandomElement(1..n)
        Init == x = 0
        Next == x' = {successor}"""
    model = evaluate_random_constants(load_model(Request(write_spec(body, extends=EXTENDS))), 0)
    assert bool(collect_effects(model)) == is_sampled


@pytest.mark.parametrize(
    ("subscript", "omitted"),
    [("x", ["y, z"]), ("<<x, z>>", ["y"]), ("<<x, y + z>>", ["y, z"]), ("<<Pair, z>>", [])],
)
def test_subscript_that_omits_a_variable_gives_a_warning(write_spec, subscript, omitted):
    body = rf"""
        VARIABLES x, y, z
        Pair == <<x, y>>
        Next == UNCHANGED <<x, y, z>>
        Spec == x = 0 /\ y = 0 /\ z = 0 /\ [][Next]_{subscript} /\ WF_x(Next)"""
    warnings = load_model(Request(write_spec(body, "SPECIFICATION Spec"))).warnings
    assert [re.search("does not list (.*?);", warning)[1] for warning in warnings] == omitted


@pytest.mark.parametrize(
    ("command", "options"),
    [("bfs", {}), ("bfs", {"engine": "native"}), ("bmc", {}), ("prove", {}), ("simulate", {"runs": 5})],
)
@pytest.mark.parametrize(("limit", "warning_count"), [(2, 0), (3, 1)])
def test_result_has_the_warning_for_except_outside_the_domain(
    write_spec, command, options, limit, warning_count
):
    body = f"""
        VARIABLES items, index
        Init == items = <<0, 0>> /\\ index = 1
        Next == items' = [items EXCEPT ![index] = 1] /\\ index' = (index % {limit}) + 1
        """
    result = getattr(smtmc, command)(write_spec(body), **options)
    assert sum("EXCEPT changes nothing" in warning for warning in result.warnings) == warning_count


def test_except_outside_the_domain_gives_one_warning_for_each_location(write_spec):
    body = r"""
        VARIABLE x
        Init == x = [a |-> <<0>>]
        Next == \/ \E key \in 1..3 : x' = [x EXCEPT !.a[key] = 1]
                \/ x' = [x EXCEPT !.b = 1]
                \/ x' = [x EXCEPT !.a = <<2>>]"""
    spec = write_spec(body)
    evaluator = Evaluator(load_model(Request(spec)))
    assert len(list(evaluator.generate_successors(next(evaluator.generate_initial_states())))) == 5
    assert evaluator.effects.warnings == [
        f"{spec}:5:35: EXCEPT changes nothing, as 2 is not in the domain of <<0>>",
        f'{spec}:6:17: EXCEPT changes nothing, as "b" is not in the domain of [a |-> <<0>>]',
    ]


def test_terms_of_other_front_ends_have_neither_the_warning_nor_the_kind_check():
    evaluator = Evaluator(Model("Empty", (), Const(0), Const(0)))
    assert evaluator.evaluate_term(Except(Const((0,)), Const(2), Symbol("old"), Const(1))) == (0,)
    assert evaluator.evaluate_term(
        make_op("union", make_op("set", Const(1)), make_op("set", Const("a")))
    ) == {1, "a"}
    assert evaluator.effects.warnings == []


def test_model_value_from_a_computed_name_is_not_assumed_symmetric(write_spec):
    body = r"""
        CONSTANT Nodes
        VARIABLES owner, name
        Symmetry == Permutations(Nodes)
        Init == owner \in Nodes /\ name = "b"
        Next == UNCHANGED <<owner, name>>
        Inv == owner # TLCModelValue(name)"""
    config = "CONSTANT Nodes = {a, b} INIT Init NEXT Next SYMMETRY Symmetry INVARIANT Inv"
    result = smtmc.bfs(write_spec(body, config, extends=EXTENDS))
    assert (result.verdict, result.property) == ("violated", "Inv")


@pytest.mark.parametrize("check", [smtmc.bfs, smtmc.bmc])
@pytest.mark.parametrize(
    ("init", "step", "kind"),
    [
        ("x = 0", "x' = 5 \\/ x' = 1 \\div x", "invariant"),
        ("x = 0", "x' = 1 \\div x \\/ x' = 5", "evaluation"),
        ("x = 0", "x' = 5 \\/ (Assert(x = 1, \"one\") /\\ x' = x)", "invariant"),
        ("x = 5 \\/ x = 1 \\div 0", "x' = x", "invariant"),
    ],
)
def test_successors_are_checked_in_order_until_an_error(write_spec, check, init, step, kind):
    body = f"VARIABLE x\nInit == {init}\nNext == {step}\nInv == x < 5"
    assert check(write_spec(body, "INIT Init NEXT Next INVARIANT Inv")).kind == kind
