"""The form of values in written ITF, and the types that come with it."""

import json

import pytest
from paths import TEST_DIRECTORY

import smtmc
from smtmc.model.values import NAT, TRUE, Fn, intern_model_value
from smtmc.result.itf import encode_trace
from smtmc.result.result import Step, Trace
from smtmc.result.trace_reader import read_trace

ONE, THREE = {"#bigint": "1"}, {"#bigint": "3"}
TRACE_DIRECTORY = TEST_DIRECTORY / "traces"


@pytest.mark.parametrize(
    ("values", "expected_forms", "expected_type"),
    [
        ([Fn({"from": 1})], [{"from": ONE}], "{ from: Int }"),
        (
            [Fn(tag="Some", value=1), Fn(tag="None", value="U_OF_UNIT")],
            [{"tag": "Some", "value": ONE}, {"tag": "None", "value": "U_OF_UNIT"}],
            "None(UNIT) | Some(Int)",
        ),
        ([Fn(tag=1, value=1)], [{"tag": ONE, "value": ONE}], "{ tag: Int, value: Int }"),
        (
            [(), (TRUE,), Fn({3: TRUE})],
            [{"#map": []}, {"#map": [[ONE, True]]}, {"#map": [[THREE, True]]}],
            "(Int -> Bool)",
        ),
        ([(), Fn(a=1)], [{"#map": []}, {"#map": [["a", ONE]]}], "(Str -> Int)"),
        ([Fn(a=1), Fn({"a b": 1})], [{"#map": [["a", ONE]]}, {"#map": [["a b", ONE]]}], "(Str -> Int)"),
        ([Fn({intern_model_value("m"): TRUE})], [{"#map": [["m", True]]}], "(Str -> Bool)"),
        ([(), (1, 3)], [[], [ONE, THREE]], "Seq(Int)"),
        ([("a", 1)], [{"#tup": ["a", ONE]}], "<<Str, Int>>"),
        ([frozenset()], [{"#set": []}], "Set(a)"),
        (
            [frozenset(), frozenset({Fn(a=(1,), b="s")})],
            [{"#set": []}, {"#set": [{"a": [ONE], "b": "s"}]}],
            "Set({ a: Seq(Int), b: Str })",
        ),
        ([1, "one"], [ONE, "one"], None),
        (["a", "a_OF_T"], ["a", "a_OF_T"], None),
        ([Fn(a="x"), Fn(a="x", b="y")], [{"a": "x"}, {"a": "x", "b": "y"}], None),
        ([(), Fn(a=1, b="y")], [{}, {"a": ONE, "b": "y"}], None),
        ([(1,), Fn(a=1)], [[ONE], {"a": ONE}], None),
        ([NAT], [{"#unserializable": "Nat"}], None),
    ],
)
def test_variable_keeps_one_form_along_a_trace(values, expected_forms, expected_type):
    encoded = encode_trace(Trace(tuple(Step("Act", {"x": value}) for value in values)))
    assert [state["x"] for state in encoded["states"]] == expected_forms
    assert encoded["#meta"].get("varTypes", {}).get("x") == expected_type


def test_deeply_nested_pairs_are_encoded():
    value = 1
    for _ in range(60):
        value = ("next", value)
    assert read_trace(encode_trace(Trace((Step("Act", {"x": value}),)))).states == [{"x": value}]


def test_annotation_selects_among_possible_types(write_spec):
    spec = write_spec(
        r"""
        VARIABLES
            \* @type: Str -> Int;
            a,
            (* @type: Set(<<Int, Int>>); *)
            b,
            \* @type: Seq(NODE);
            c,
            \* @type: Set(;
            d,
            \* @type: Bool;
            e
        Init == a = [key \in {"k"} |-> 1] /\ b = {<<1, 1>>} /\ c = <<>> /\ d = 1 /\ e = 1
        Next == FALSE
        """
    )
    encoded = encode_trace(smtmc.bfs(spec).trace)
    expected = {"a": "(Str -> Int)", "b": "Set(<<Int, Int>>)", "c": "Seq(NODE)", "d": "Int", "e": "Int"}
    assert encoded["#meta"]["varTypes"] == expected
    assert encoded["states"][0]["a"] == {"#map": [["k", ONE]]}


def test_version_1_trace_replays_and_is_saved_as_version_2(tmp_path):
    old_path, new_path = TRACE_DIRECTORY / "version1.itf.json", tmp_path / "trace.json"
    result = smtmc.replay(TRACE_DIRECTORY / "Mail.tla", old_path, save=new_path)
    assert (result.verdict, result.property, len(result.trace.steps)) == ("violated", "NotFull", 3)
    assert [json.loads(path.read_text())["#meta"]["smtmc"] for path in (old_path, new_path)] == [1, 2]
    assert read_trace(old_path).states == read_trace(new_path).states
