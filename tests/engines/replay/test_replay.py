import json
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from paths import TEST_DIRECTORY

import smtmc
from smtmc.model.errors import ParseError
from smtmc.model.order import Order
from smtmc.model.values import FALSE, NAT, TRUE, intern_model_value, make_function_value
from smtmc.result.itf import encode_trace
from smtmc.result.result import Step, Trace, get_exit_code
from smtmc.result.trace_reader import read_trace

TRACE_DIRECTORY = TEST_DIRECTORY / "traces"


def make_itf_trace(*values, **extra_keys):
    return {"vars": ["x"], "states": [{"x": value} for value in values], **extra_keys}


def get_actions(result):
    return [step.action for step in result.trace.steps]


@pytest.mark.parametrize("command", [smtmc.bfs, smtmc.bmc])
def test_saved_trace_replays_to_the_same_violation(command, tmp_path):
    original = command(TRACE_DIRECTORY / "Shapes.tla", save=tmp_path / "trace.json")
    replayed = smtmc.replay(TRACE_DIRECTORY / "Shapes.tla", tmp_path / "trace.json")
    assert (get_exit_code(replayed), replayed.property, replayed.replayed, replayed.trace) == (
        12,
        "Small",
        True,
        original.trace,
    )


def test_tlc_dump_is_replayed():
    result = smtmc.replay(TRACE_DIRECTORY / "Shapes.tla", TRACE_DIRECTORY / "tlc.json")
    assert (result.property, get_actions(result)) == ("Small", ["Init", "Grow(p)", "Grow(p)", "Flip"])
    assert result.trace.steps[-1].state["seen"] == {frozenset(), frozenset({intern_model_value("p")})}


def test_tlc_lasso_is_replayed(tmp_path):
    (tmp_path / "minimal.cfg").write_text("SPECIFICATION Spec CONSTANT Nodes = {p, q}")
    result = smtmc.replay(
        TRACE_DIRECTORY / "Shapes.tla", TRACE_DIRECTORY / "tlc-lasso.json", config=tmp_path / "minimal.cfg"
    )
    assert (result.verdict, result.trace.loop, len(result.trace.steps)) == ("bounded", 2, 4)


def test_liveness_is_checked_only_on_a_fair_lasso():
    replay = partial(smtmc.replay, TRACE_DIRECTORY / "Shapes.tla", properties="Settles")
    lasso = replay(TRACE_DIRECTORY / "tlc-lasso.json")
    assert (lasso.kind, lasso.replayed, lasso.trace.loop) == ("liveness", True, 2)
    stuttering = replay(encode_trace(lasso.trace) | {"loop": 3})
    assert stuttering.verdict == "bounded" and "not fair" in stuttering.warnings[0]


def test_quint_trace_is_replayed():
    result = smtmc.replay(TRACE_DIRECTORY / "Bank.tla", TRACE_DIRECTORY / "quint.itf.json")
    assert (result.property, result.warnings) == ("Small", ())
    assert get_actions(result)[:3] == ["Init", 'Pay("bob", 1)', 'Pay("bob", 2)']


def test_apalache_trace_supports_parameters_model_values_and_unbounded_choices(write_spec):
    body = """
        CONSTANT Node
        VARIABLES who, x
        Init == who = Node /\\ x \\in Nat
        Next == \\E k \\in Nat : x' = x + k /\\ who' = who
        Small == x < 1000
        """
    spec = write_spec(body, "INIT Init NEXT Next CONSTANT Node = n1 INVARIANT Small")
    states = [{"who": "ModelValue_n1", "x": {"#bigint": digits}} for digits in ("70", "500", "1234")]
    states[0]["Node"] = "ModelValue_n1"
    result = smtmc.replay(spec, {"params": ["Node"], "vars": ["who", "x"], "states": states})
    assert (result.property, result.warnings, len(result.trace.steps)) == ("Small", (), 3)
    assert smtmc.replay(spec, {"states": states[:2]}).verdict == "bounded"
    assert smtmc.replay(spec, {"states": states[1::-1]}).kind == "mismatch"


def test_saved_trace_preserves_choice_witnesses(write_spec, tmp_path):
    body = """
        VARIABLE x
        Init == x = 0
        Next == \\E s \\in SUBSET (1..60) : x' = IF 30..60 \\subseteq s THEN 5 ELSE 0
        Inv == x # 5
        """
    spec = write_spec(body, "INIT Init NEXT Next INVARIANT Inv CHECK_DEADLOCK FALSE")
    assert smtmc.bmc(spec, save=tmp_path / "trace.json").property == "Inv"
    assert smtmc.replay(spec, tmp_path / "trace.json").property == "Inv"


@pytest.mark.parametrize(
    ("trace", "message", "matched_count"),
    [
        (make_itf_trace(1), "state 1 does not fit: it is not an initial state", 0),
        (make_itf_trace(0, 1, 0, 1), "state 3 does not fit", 2),
        (make_itf_trace(0, 1, 0), "the closest is Step(1), which gives\n  x = 2, where the trace has 0", 2),
        (make_itf_trace(0, True), "state 2 does not fit", 1),
        (make_itf_trace(0, 1, loop=0), "no action leads from state 2 to state 1", 2),
    ],
)
def test_first_mismatching_state_is_reported(counter, trace, message, matched_count):
    result = smtmc.replay(counter, trace)
    assert get_exit_code(result) == 4 and message in result.message
    assert len(result.trace.steps if result.trace else ()) == matched_count


def test_trace_can_contain_stuttering_steps(counter):
    result = smtmc.replay(counter, make_itf_trace(0, 0, 1, loop=2))
    assert (result.verdict, get_actions(result)) == ("bounded", ["Init", "Stuttering", "Step(1)"])


def test_violation_before_the_last_state_is_found(counter):
    assert len(smtmc.replay(counter, make_itf_trace(0, 1, 2, 3, 0, 1)).trace.steps) == 4


@pytest.mark.parametrize(
    ("step", "config", "kind"),
    [
        ("x < 1 /\\ x' = x + 1", "", "deadlock"),
        ("Assert(x < 1, x) /\\ x' = x + 1", "", "assertion"),
        ("x' = 1 \\div (1 - x)", "", "evaluation"),
        ("x' = x + 1", "PROPERTY Still", "action-property"),
    ],
)
def test_each_kind_of_failure_replays(write_spec, step, config, kind):
    spec = write_spec(
        f"VARIABLE x\nInit == x = 0\nNext == {step}\nStill == [][FALSE]_x", f"INIT Init NEXT Next {config}"
    )
    assert smtmc.replay(spec, make_itf_trace(0, 1)).kind == kind


def test_state_that_violates_a_constraint_has_no_successor(write_spec):
    spec = write_spec(
        "VARIABLE x\nInit == x = 0\nNext == x' = x + 1\nC == x < 1", "INIT Init NEXT Next CONSTRAINT C"
    )
    assert smtmc.replay(spec, make_itf_trace(0, 1)).verdict == "bounded"
    assert "a constraint rejects state 2" in smtmc.replay(spec, make_itf_trace(0, 1, 2)).message


def test_every_value_of_an_unrecorded_variable_is_checked(write_spec):
    body = "VARIABLES x, y\nInit == x = 0 /\\ y \\in 1..3\nNext == x' = x + 1 /\\ y' = y\nInv == x * y # 6"
    spec = write_spec(body, "INIT Init NEXT Next INVARIANT Inv")
    assert smtmc.replay(spec, make_itf_trace(0, 1)).verdict == "bounded"
    assert smtmc.replay(spec, make_itf_trace(0, 1, loop=1)).verdict == "unknown"
    result = smtmc.replay(spec, make_itf_trace(0, 1, 2))
    assert result.trace.steps[-1].state == {"x": 2, "y": 3} and result.warnings[0].endswith(": y")


def test_trace_of_another_spec_is_rejected(counter):
    assert get_exit_code(smtmc.replay(counter, TRACE_DIRECTORY / "quint.itf.json")) == 151


def test_show_evaluates_expressions_in_each_state(cli, counter, tmp_path):
    (tmp_path / "trace.json").write_text(json.dumps(make_itf_trace(0, 1, 2)))
    process = cli("replay", counter, "trace.json", "--show", "x' * Limit", "--show", "2 \\div x", "--json")
    watched_values = [state["#meta"]["watched"] for state in process.json["trace"]["states"]]
    assert [[value["#bigint"] for value in state.values()] for state in watched_values] == [
        ["3"],
        ["6", "2"],
        ["1"],
    ]
    assert process.returncode == 0 and "has no value in state 1" in process.json["warnings"][0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_trace_with_bom_and_crlf_is_read(tmp_path, encoding):
    (tmp_path / "trace.json").write_text(
        json.dumps(make_itf_trace("é"), indent=1, ensure_ascii=False), encoding, newline="\r\n"
    )
    assert read_trace(tmp_path / "trace.json").states == [{"x": "é"}]


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        ('{"states": [\n{"x": 1},]}', "trace.json:2:9"),
        ('{"states": [{"x": 1, "x": 2}]}', "twice"),
        ('{"states": [{"x": 0}, {"x": 1.5}]}', "state 2, x: 1.5 is not a value"),
        ('{"states": [{"x": {"#bigint": "1_0"}}]}', "is not a value"),
        ('{"states": [{"x": 0}], "loop": 1}', "the loop"),
        ('{"states": [{"x": 0}], "#meta": {"smtmc": 3}}', "version 3"),
        ('{"states": []}', "no states"),
        pytest.param("[" * 100_000, "not a trace", id="deep"),
    ],
)
def test_malformed_trace_is_rejected(tmp_path, text, expected_message):
    (tmp_path / "trace.json").write_text(text)
    with pytest.raises(ParseError) as raised:
        read_trace(tmp_path / "trace.json")
    assert expected_message in str(raised.value)


VALUES = st.recursive(
    st.sampled_from([0, 1, 2, -(2**70), TRUE, FALSE, "", "a", "#set", "if", intern_model_value("m"), NAT]),
    lambda children: (
        st.lists(children, max_size=3).map(tuple)
        | st.frozensets(children, max_size=3)
        | st.dictionaries(children, children, max_size=3).map(make_function_value)
    ),
    max_leaves=5,
)


@given(VALUES, VALUES)
def test_encoded_value_matches_only_itself(value, other):
    recorded_trace = read_trace(json.loads(json.dumps(encode_trace(Trace((Step("Init", {"x": value}),))))))
    assert recorded_trace.matches_value(value, recorded_trace.states[0]["x"], Order())
    assert recorded_trace.matches_value(other, recorded_trace.states[0]["x"], Order()) == (other == value)


KEYS = "#meta #bigint #set #map #tup #unserializable loop params choices smtmc state states action x"
JSON = st.recursive(
    st.sampled_from([None, True, 0, 1, -1, 0.5, "", "1", "Nat"]),
    lambda children: (
        st.lists(children, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), children, max_size=2)
    ),
    max_leaves=6,
)


@settings(max_examples=300)
@given(st.sampled_from(["tlc-lasso.json", "quint.itf.json"]), st.lists(st.integers(0, 9), max_size=6), JSON)
def test_corrupted_trace_is_read_or_rejected(name, path_indices, replacement):
    container, key = (root := [json.loads((TRACE_DIRECTORY / name).read_text())]), 0
    for index in path_indices:
        if (part := container[key]) and type(part) in (list, dict):
            container, key = part, (list(part) if type(part) is dict else range(len(part)))[index % len(part)]
    container[key] = replacement
    try:
        assert read_trace(root[0]).states
    except ParseError as error:
        assert error.message.startswith("the trace: ")


def build_apalache_trace(values, in_loop_index):
    """From `in_loop_index` on, `__InLoop` is true and `__saved_x` is `x` of the state before that index."""
    states = [
        {
            "x": {"#bigint": str(value)},
            "__InLoop": index >= in_loop_index,
            "__saved_x": values[in_loop_index - 1 if index >= in_loop_index else 0],
            "__temporal_t_1": False,
            "__saved___temporal_t_1": False,
        }
        for index, value in enumerate(values)
    ]
    return {"vars": list(states[0]), "states": states}


@pytest.mark.parametrize(
    ("values", "in_loop_index", "kind", "loop", "warning_count"),
    [
        ([0, 1, 2, 1], 2, "liveness", 1, 0),
        ([0, 1, 2, 1, 2, 1], 4, "liveness", 3, 0),
        ([0, 0], 1, "liveness", 0, 0),
        ([0, 1, 2, 3, 3], 4, None, 3, 0),
        ([0, 1, 2], 3, None, None, 0),
        ([0, 1, 2], 1, None, None, 1),
        ([0, 1, 2, 0], 1, "mismatch", None, 0),
    ],
)
def test_apalache_lasso_is_decoded(write_spec, values, in_loop_index, kind, loop, warning_count):
    body = """
        VARIABLE x
        Init == x = 0
        Next == x' \\in IF x = 2 THEN {1, 3} ELSE {x + 1}
        Live == <>(x = 3)
        """
    spec = write_spec(body, "INIT Init NEXT Next PROPERTY Live")
    result = smtmc.replay(spec, build_apalache_trace(values, in_loop_index))
    assert (result.kind, result.trace.loop, len(result.warnings)) == (kind, loop, warning_count)


def test_emitted_test_runs_with_a_witness_deeper_than_the_trace(write_spec, pytester):
    body = "VARIABLE x\nInit == x = 0\nNext == x' = (x + 1) % 9\nSafe == x # 2\nIsDone == x = 8"
    spec = write_spec(body, "INIT Init NEXT Next INVARIANT Safe _POSSIBLE IsDone")
    smtmc.bfs(spec, emit_test=pytester.path / "test_bug.py")
    source = spec.read_text()
    pytester.runpytest().assert_outcomes(failed=2)
    spec.write_text(source.replace("x + 1", "x + 2"))
    pytester.runpytest().assert_outcomes(passed=1, failed=1)
    spec.write_text(source.replace("x # 2", "x # 9"))
    pytester.runpytest().assert_outcomes(passed=2)


def test_log_suffix_is_case_insensitive(tmp_path):
    (tmp_path / "RUN.JSONL").write_text('{"x": 0}\n{"x": 1}\n')
    assert read_trace(tmp_path / "RUN.JSONL").states == [{"x": 0}, {"x": 1}]
