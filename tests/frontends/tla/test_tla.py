"""The semantics of TLA+. State counts and verdicts are TLC's, unless a test says otherwise."""

from pathlib import Path

import pytest
from paths import TEST_DIRECTORY

import smtmc
from smtmc.evaluator.evaluator import Evaluator
from smtmc.frontends.tla import list_source_files, load_expressions, load_model
from smtmc.model.errors import ParseError, UnsupportedError
from smtmc.model.request import Request
from smtmc.model.terms import Action, Call, Fair, walk_terms

SPEC_DIRECTORY = TEST_DIRECTORY / "tla"
COUNTER_SPEC = "VARIABLE x\nInit == x = 0\nNext == x' = (x + 1) % 3\n"


def count_states(path):
    result = smtmc.bfs(path, engine="reference")
    assert result.verdict == "holds", result.message
    return result.generated, result.distinct


def evaluate_expression(request, text):
    model, (term,) = load_expressions(request, [text])
    return model.order.format_value(Evaluator(model).evaluate_term(term))


@pytest.mark.parametrize("name", ["Language", "Library"])
def test_every_assumption_is_true(name):
    path = SPEC_DIRECTORY / f"{name}.tla"
    model = load_model(Request(path))
    evaluator = Evaluator(model)
    assert len(model.checks) == path.read_text("utf-8").count("\nASSUME")
    assert [check.name for check in model.checks if not evaluator.evaluate_predicate(check.term)] == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ApaFoldSet(Append, <<>>, {2, 1})", "<<1, 2>>"),
        ("ApaFoldSeqLeft(-, 9, <<1, 2>>)", "6"),
        ("Repeat(Append, 2, <<>>)", "<<1, 2>>"),
        ("FunAsSeq([n \\in 0..9 |-> 2 * n], 2, 5) \\o MkSeq(1, LAMBDA n : -n)", "<<2, 4, -1>>"),
        ("SetAsFun({<<2, 3>>, <<4, 5>>})", "(2 :> 3 @@ 4 :> 5)"),
        ('VariantFilter("A", {Variant("A", 1), Variant("B", UNIT)})', "{1}"),
        ('<<VariantTag(Variant("A", 1)), VariantGetOrElse("B", Variant("A", 1), 7)>>', '<<"A", 7>>'),
        ("-1 ∈ ℤ ∧ -1 ∉ ℕ", "TRUE"),
        ("[Nat |-> 1, Real |-> 2].Real", "2"),
        (
            "CASE FALSE -> /\\ TRUE\n              /\\ TRUE [] OTHER -> /\\ TRUE\n" + " " * 34 + "/\\ FALSE",
            "FALSE",
        ),
        ("LET after == [n \\in 1..2 |-> <<5, 6>>[n + 1]] IN after[1]", "6"),
        ("2^40", "1099511627776"),
    ],
)
def test_expression_has_expected_value_without_tlc_oracle(write_spec, text, expected):
    path = write_spec("", "", extends="Integers, Sequences, Apalache, Variants")
    assert evaluate_expression(Request(path), text) == expected


def test_unit_ends_junction_list_at_any_indentation(write_spec):
    body = r"""
        A == /\ TRUE
             /\ \/ FALSE
                    B(n) == /\ LET c == /\ TRUE d == n IN d = 1
                                 ASSUME B(1)
        """
    assert evaluate_expression(Request(write_spec(body, "")), "<<A, B(1), B(2)>>") == "<<FALSE, TRUE, FALSE>>"


def test_parser_skips_only_unparsable_proofs(write_spec):
    body = r"""
        I == INSTANCE Naturals
        THEOREM Plain == "BY <1>" # ""
        LEMMA Long == 1 < 2
        <1> DEFINE Local == 1
        <1>1. ASSUME NEW n PROVE TRUE BY DEF I!+, Local
        <1>2. TAKE <<a, b>> \in Nat \X Nat
        <1> USE ONLY <1>1
        <1> QED BY /\ TRUE
                   /\ TRUE DEF Local
            ASSUME Long
        THEOREM TRUE BY DEF I!+
            After == 7
        """
    request = Request(write_spec(body, ""))
    assert evaluate_expression(request, "<<Plain, Long, After>>") == "<<TRUE, TRUE, 7>>"
    assert len(load_model(request).checks) == 1
    with pytest.raises(ParseError, match="`\\)` cannot follow `8`"):
        load_model(Request(write_spec(body + "Broken == 8)", "")))


def test_operators_accept_actions_as_arguments(write_spec):
    body = r"""
        VARIABLES x, y
        Init == x \subseteq {1, 2} /\ y \in x \cup {0}
        Set(v, e) == v' = e
        Both(A, B) == A /\ B
        RECURSIVE Some(_)
        Some(n) == n > 0 /\ (Both(Set(x, {n}), Set(y, n)) \/ Some(n - 1))
        Next == \/ Some(3)
                \/ x' \subseteq x /\ UNCHANGED <<y, <<y>>, y + 1>>
                \/ \E <<a, b>> \in {<<1, 2>>} : LET v == <<x, y>> IN UNCHANGED v
        """
    assert count_states(write_spec(body)) == (94, 14)


def test_primed_formulas_and_library_predicates_count_a_step_once(write_spec):
    body = r"""
        VARIABLES x, y
        Init == x = 0 /\ y = 0
        Positive == x > 0 \/ x > 1
        Next == x' \in 0..2 /\ Positive' /\ Contains(<<1, 1>>, 1) /\ y' = y
        """
    assert count_states(write_spec(body, extends="SequencesExt")) == (7, 3)


def test_composition_and_nested_enabled_match_tlc(write_spec):
    body = r"""
        VARIABLES x, y
        Init == x = 0 /\ y = 0
        A == x' \in {x + 1, x + 2} /\ y' = y
        B == y' = x /\ x' = x % 3
        Next == A \cdot B \/ A \cdot A \cdot B
        Inv == ENABLED (A \cdot B) /\ ENABLED (x' = 1 /\ (ENABLED (x = 1 /\ y' = 2))')
        """
    assert count_states(write_spec(body, "INIT Init NEXT Next INVARIANT Inv"))[1] == 7


def test_instance_accepts_variable_as_argument(write_spec):
    counter = (
        "VARIABLE c\nInit == c = 0\nInc == c' = (c + 1) % 3\nStay == UNCHANGED c\nSpec == Init /\\ [][Inc]_c"
    )
    write_spec(counter, name="Counter")
    body = r"""
        VARIABLES q, r
        C(v) == INSTANCE Counter WITH c <- v
        Next == (C(q)!Inc /\ UNCHANGED r) \/ (C(r)!Inc /\ C(q)!Stay)
        Spec == C(q)!Init /\ C(r)!Init /\ [][Next]_<<q, r>>
        Refines == C(q)!Spec /\ \A k \in 1..2 : [](q < k + 2)
        """
    assert count_states(write_spec(body, "SPECIFICATION Spec PROPERTY Refines")) == (19, 9)


def test_config_overrides_constants_definitions_and_built_in_operators(write_spec):
    write_spec("Step(v) == v + 1\nTwice(v) == Step(Step(v))", name="Base")
    body = r"""
        CONSTANTS Op(_), Table(_, _)
        VARIABLES x, y
        Original == INSTANCE Base
        Wrapped(v) == Original!Step(v) % 3
        Same(v) == v
        Small == 0..2
        Short(S) == UNION {[1..n -> S] : n \in 0..1}
        Second(a, b) == b
        Init == x \in Nat /\ y \in Seq({1})
        Next == x' = Twice(Op(x)) /\ y' = y \o <<Table(1, "a")>>
        """
    config = r"""
        INIT Init NEXT Next
        CONSTANTS Step <- Wrapped  Op <- Same  Nat <- Small  Seq <- Short  \circ <- Second
                  Table(1, "a") = 7  Table(2, "a") = 8
        """
    assert count_states(write_spec(body, config, extends="Base")) == (15, 9)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("Unit = 3", "<<3, 2, 2>>"),
        ("Unit = [Base] 3", "<<3, 6, 6>>"),
        ("Unit <- [Base] Four", "<<4, 8, 8>>"),
        ("I!Double = 0", "<<1, 2, 0>>"),
    ],
)
def test_override_qualifier_determines_scope(write_spec, settings, expected):
    write_spec("CONSTANT Size\nUnit == 1\nDouble == Unit + Unit", name="Base")
    body = "Size == 0\nFour == 4\nINSTANCE Base\nI == INSTANCE Base"
    assert (
        evaluate_expression(Request(write_spec(body, f"CONSTANT {settings}")), "<<Unit, Double, I!Double>>")
        == expected
    )


def test_loader_parses_config_and_command_line_values(write_spec):
    config = 'CONSTANTS (* why *) A = {z, y, "q\\"", {TRUE}}  \\* note\n B = 1  Typo = 2  same = same'
    request = Request(write_spec("CONSTANTS A, B", config), constants=(("B", "-3"),))
    assert evaluate_expression(request, "<<CHOOSE a \\in A : TRUE, B>>") == "<<z, -3>>"
    assert load_model(request).warnings == ("the configuration sets Typo, which the spec lacks",)


def test_loader_splits_formulas_into_checks_and_fairness(write_spec):
    body = r"""
        Fair(A) == WF_x(A)
        Spec == Init /\ [][Next]_x /\ \A n \in 1..2 : Fair(Next) /\ SF_x(Next /\ x = n)
        Below(n) == [](x < n)
        Good == x = 0 /\ Below(3) /\ [][x' # x]_x /\ \A n \in 0..2 : Below(n + 3) /\ (x = n ~> x = 0)
        Done == TRUE
        """
    config = "SPECIFICATION Spec PROPERTY Good INVARIANT Done POSTCONDITION Done"
    path = write_spec(COUNTER_SPEC + body.replace("        ", ""), config)
    model = load_model(Request(path))
    assert [check.kind for check in model.checks] == [
        *("invariant", "initial", "invariant", "step", "invariant", "liveness", "postcondition", "deadlock")
    ]
    assert [term.is_strong for term in walk_terms(*model.fairness) if isinstance(term, Fair)] == [False, True]
    assert [check.name for check in load_model(Request(path, reach=("Init",))).get_checks("reach")] == [
        "Init"
    ]


def test_step_is_labeled_with_innermost_action(write_spec):
    body = r"""
        VARIABLE x
        Init == x = 0
        Guard == x < 9
        Add(n) == Guard /\ x' = x + n
        Group(n) == Add(n) \/ Add(n + 10)
        Next == (\E n \in {1} : Group(n)) \/ x' = 100
        Inv == x # 12
        """
    path = write_spec(body, "INIT Init NEXT Next INVARIANT Inv")
    assert {term.name for term in walk_terms(load_model(Request(path)).next) if isinstance(term, Action)} == {
        "Add",
        "Next",
    }
    assert [step.action for step in smtmc.bfs(path, engine="reference").trace.steps[1:]] == [
        "Add(1)",
        "Add(11)",
    ]


def test_calls_with_atomic_arguments_share_one_definition(write_spec):
    path = write_spec("Square(n) == n * n\nASSUME \\A k \\in {2} : Square(k) = Square(2)", "")
    calls = [term for term in walk_terms(load_model(Request(path)).checks[0].term) if isinstance(term, Call)]
    assert len(calls) == 2
    assert calls[0].definition is calls[1].definition


def test_shared_definitions_avoid_exponential_term_growth(write_spec):
    chain = "\n".join(f"s{n + 1} == IF x = {n} THEN s{n} \\cup 1..{n} ELSE s{n}" for n in range(60))
    path = write_spec(
        f"{COUNTER_SPEC}Inv == LET s0 == {{}}\n{chain}\nIN 1 \\in s60", "INIT Init NEXT Next INVARIANT Inv"
    )
    assert len(list(walk_terms(load_model(Request(path)).checks[0].term))) < 1000


@pytest.mark.parametrize("use", ["v' = 1", "Set(v)", "UNCHANGED v", "ENABLED (v' = 1)"])
def test_recursive_operator_cannot_prime_variable_argument(write_spec, use):
    body = f"Set(w) == w' = 1\nRECURSIVE R(_, _)\nR(v, n) == IF n = 0 THEN {use} ELSE R(v, n - 1)\n"
    path = write_spec(f"{COUNTER_SPEC}{body}Bad == R(x, 2)\nFine == R(1, 2)", "INIT Init NEXT Bad")
    with pytest.raises(UnsupportedError, match="RECURSIVE"):
        load_model(Request(path))
    path.with_suffix(".cfg").write_text("INIT Init NEXT Next ACTION_CONSTRAINT Fine")
    assert count_states(path) == (4, 3)


def test_recursive_operator_accepts_action_argument(write_spec):
    body = r"""
        VARIABLES x, y
        RECURSIVE Widen(_, _)
        Widen(n, A) == IF n = 0 THEN A ELSE Widen(n - 1, A \/ x' = n)
        Init == x = 0 /\ y = 0
        Next == Widen(2, x' = 0) /\ y' = y
        """
    assert count_states(write_spec(body)) == (10, 3)


def test_recursion_on_infinite_argument_stops_at_unrolling_limit(write_spec):
    body = r"""
        RECURSIVE Has(_, _), Mark(_, _)
        Has(S, n) == IF n = 0 THEN <<2 \in S, 7 \in S>> ELSE Has(S \ {n}, n - 1)
        Mark(f, n) == IF n = 0 THEN <<f[2], f[7]>> ELSE Mark([f EXCEPT ![n] = n], n - 1)
        """
    request = Request(write_spec(body, ""))
    assert (
        evaluate_expression(request, "Has(Nat, 3) \\o Mark([k \\in Nat |-> 0], 3)") == "<<FALSE, TRUE, 2, 0>>"
    )
    with pytest.raises(UnsupportedError, match=r"Mark passes new .* too many times"):
        evaluate_expression(request, "Mark([k \\in Nat |-> 0], 100)")


def test_user_module_shadows_library_module(write_spec, tmp_path):
    (tmp_path / "lib").mkdir()
    module_path = write_spec("Range(f) == 7", name="Functions", extends="Naturals")
    library_path = module_path.rename(tmp_path / "lib" / module_path.name)
    path = write_spec("Ext == INSTANCE SequencesExt", "", extends="Functions")
    request = Request(path, libraries=(library_path.parent,))
    assert evaluate_expression(request, "<<Range(<<1>>), Ext!ToSet(<<1>>)>>") == "<<7, {1}>>"
    assert list_source_files(request) == [path, library_path, path.with_suffix(".cfg")]


def test_loader_ignores_stubs_in_standard_module_copy(write_spec):
    write_spec("Cardinality(S) == 0\nExtra == Cardinality({1})", name="FiniteSets", extends="Naturals")
    assert evaluate_expression(Request(write_spec("", "", extends="FiniteSets")), "Extra") == "1"


def test_strings_sort_in_sany_module_order(write_spec):
    write_spec('instanced == "fourth"', name="Aside", extends="Naturals")
    write_spec('deep == "third"', name="Deep", extends="Naturals")
    write_spec("", name="Middle", extends="Deep")
    body = 'I == INSTANCE Aside\nTexts == {"last", "fourth", "third", "instanced", "deep", "first"}'
    request = Request(write_spec(f"CONSTANT K\n{body}", 'CONSTANT K = "first"', extends="Middle"))
    assert (
        evaluate_expression(request, "Texts") == '{"first", "deep", "instanced", "third", "fourth", "last"}'
    )


def test_loader_reads_embedded_config_and_modules(tmp_path):
    path = tmp_path / "All.tla"
    path.write_text(
        "---- MODULE All ----\nEXTENDS Part\n====\n---- CONFIG All ----\nINIT Init NEXT Next\n====\n"
        f"---- MODULE Part ----\nEXTENDS Naturals\n{COUNTER_SPEC}====\n"
    )
    assert count_states(path) == (4, 3)
    assert len(load_model(Request(path, config=path)).variables) == 1


def test_unsupported_expression_is_rejected_only_if_checked(write_spec):
    body = f"{COUNTER_SPEC}Hidden == \\EE h : []h\nHalf == x < 1.5\nTHEOREM IsWellFoundedOn(Lemma, 1.5)"
    path = write_spec(body, "INIT Init NEXT Next ALIAS Half", extends="FiniteSetTheorems")
    assert "without the ALIAS" in load_model(Request(path)).warnings[0]
    with pytest.raises(UnsupportedError, match=r"Spec.tla:7:13: real numbers are not supported"):
        load_model(Request(path, invariants=("Half",)))


@pytest.mark.parametrize("command", [smtmc.bfs, smtmc.bmc, smtmc.prove, smtmc.simulate, smtmc.crosscheck])
@pytest.mark.parametrize("section", ["INVARIANT", "CONSTRAINT", "ACTION_CONSTRAINT"])
def test_io_operator_is_rejected_on_evaluation(write_spec, command, section):
    body = f"{COUNTER_SPEC}Log == x = 2 => IOExec(<<1>>)"
    result = command(write_spec(body, f"INIT Init NEXT Next {section} Log", extends="Integers, IOUtils"))
    assert (result.kind, result.message) == ("unsupported", "IOExec is not supported")


def test_io_operator_is_accepted_behind_disabled_flag(write_spec):
    body = f"{COUNTER_SPEC}Debug == FALSE\nLog == Debug => IOExec(<<1>>)"
    assert count_states(
        write_spec(body, "INIT Init NEXT Next INVARIANT Log", extends="Integers, IOUtils")
    ) == (
        4,
        3,
    )


def test_unsupported_postcondition_yields_unknown_verdict(write_spec):
    body = f"{COUNTER_SPEC}Dump == CounterExample # <<>>"
    path = write_spec(body, "INIT Init NEXT Next POSTCONDITION Dump", extends="Integers, TLCExt")
    result = smtmc.bfs(path)
    assert (result.verdict, result.distinct) == ("unknown", 3)
    assert "CounterExample is not supported" in result.message


def test_library_error_is_located_at_call_site(write_spec):
    result = smtmc.bfs(write_spec("ASSUME\n  1 = Last(<<>>)", "", extends="SequencesExt"), engine="reference")
    assert (Path(result.place.file).name, result.place.line, result.place.column) == ("Spec.tla", 4, 7)


def test_root_module_must_be_named_like_its_file(write_spec):
    spec = write_spec("ASSUME TRUE", "")
    with pytest.raises(ParseError, match="contains the module Spec, not Copy"):
        load_model(Request(spec.rename(spec.with_stem("Copy"))))


def test_enabled_argument_with_merged_variables_is_refused(write_spec):
    write_spec("VARIABLES a, b\nCan(A) == ENABLED A\nBoth == Can(a' = 1 /\\ b' = 2)", name="Inner")
    body = COUNTER_SPEC + "I == INSTANCE Inner WITH a <- x, b <- x\nInv == I!Both"
    with pytest.raises(UnsupportedError, match="a and b are instantiated with one variable"):
        load_model(Request(write_spec(body, "INIT Init NEXT Next INVARIANT Inv")))


def test_primed_level_under_enabled_is_refused(write_spec):
    body = COUNTER_SPEC + """Inv == ENABLED (x' = x /\\ TLCGet("level")' > 1)"""
    assert smtmc.bfs(write_spec(body, "INIT Init NEXT Next INVARIANT Inv")).kind == "unsupported"


@pytest.mark.parametrize(("instance_count", "expected"), [(1, "Aa BB term log"), (4, "log BB Aa term")])
def test_variables_compare_in_sany_hash_order(write_spec, instance_count, expected):
    """Aa and BB have one hash code, so their order shows how often the table has grown."""
    write_spec("Sub == INSTANCE Naturals", name="Inner", extends="Integers")
    instances = "".join(f"I{index} == INSTANCE Inner\n" for index in range(instance_count))
    spec = write_spec(f"VARIABLES Aa, BB, log, term\n{instances}", "INIT log NEXT log", extends="Integers")
    model = load_model(Request(spec))
    assert [model.variables[index].name for index in model.comparison_order] == expected.split()
