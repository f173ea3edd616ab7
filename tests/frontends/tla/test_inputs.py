"""Read-only input: IOEnv, JSON and CSV files, and the validation of logs."""

import json

import pytest

import smtmc
from smtmc.frontends.tla import list_source_files
from smtmc.model.request import Request

EXTENDS = "Integers, Sequences, TLC, IOUtils, Json, CSV"
COUNTER = """
    VARIABLE x
    Limit == IF "LIMIT" \\in DOMAIN IOEnv THEN atoi(IOEnv.LIMIT) ELSE 2
    Init == x = 0
    Next == x' = (x + 1) % Limit
    Small == x < JsonDeserialize("data.json").max
    """
LOG_VALIDATION = """
    VARIABLES count, line
    Log == SelectSeq(ndJsonDeserialize("log.ndjson"), LAMBDA entry : "count" \\in DOMAIN entry)
    Init == count = 0 /\\ line = 1
    Next == line <= Len(Log) /\\ count' \\in {count + 1, count - 1}
            /\\ count' = Log[line].count /\\ line' = line + 1
    Accepted == TLCGet("stats").diameter - 1 = Len(Log)
    Matched == [](line <= Len(Log) => [](TLCGet("queue") = 1 \\/ line > Len(Log)))
    """


@pytest.fixture
def check_assumption(write_spec):
    def check_assumption(formula, **settings):
        return smtmc.bfs(write_spec(f"ASSUME {formula}", "", extends=EXTENDS), **settings)

    return check_assumption


@pytest.mark.parametrize(
    ("command", "settings"), [(smtmc.bfs, {"engine": "interpreter"}), (smtmc.bmc, {"bound": 5})]
)
def test_inputs_are_constants_for_each_engine(write_spec, tmp_path, monkeypatch, command, settings):
    monkeypatch.setenv("LIMIT", "5")
    (tmp_path / "data.json").write_text('{"max": 3}')
    spec = write_spec(COUNTER, "INIT Init NEXT Next INVARIANT Small", extends=EXTENDS)
    result = command(spec, environment=["LIMIT"], **settings)
    assert [step.state["x"] for step in result.trace.steps] == [0, 1, 2, 3]
    assert tmp_path / "data.json" in list_source_files(Request(spec))


@pytest.mark.parametrize(
    ("environment", "expected"), [([], 2), (["LIMIT"], 2), (["LIMIT=4"], 4), ({"LIMIT": "3"}, 3)]
)
def test_environment_option_gives_values(write_spec, monkeypatch, environment, expected):
    monkeypatch.delenv("LIMIT", raising=False)
    assert smtmc.bfs(write_spec(COUNTER, extends=EXTENDS), environment=environment).distinct == expected


@pytest.mark.parametrize(
    "formula",
    [
        'IOEnv.API_TOKEN # ""',
        '"API_TOKEN" \\notin DOMAIN IOEnv',
        'LET Has(env, name) == name \\in DOMAIN env IN ~Has(IOEnv, "API_" \\o "TOKEN")',
        '(IOEnv @@ [API_TOKEN |-> "none"]).API_TOKEN = "none"',
        '{"API_TOKEN"} \\cap DOMAIN IOEnv = {}',
    ],
)
def test_variable_that_is_not_allowed_is_an_error(check_assumption, monkeypatch, formula):
    monkeypatch.setenv("API_TOKEN", "hunter2")
    result = check_assumption(formula)
    assert (result.verdict, result.kind) == ("error", "config")
    assert "--env API_TOKEN" in result.message
    assert "hunter2" not in result.message


def test_whole_environment_has_only_allowed_variables(check_assumption, monkeypatch):
    monkeypatch.setattr("os.environ", {"HIDDEN": "1"})
    assert check_assumption('IOEnv = [MODE |-> "a=b"]', environment="MODE=a=b").verdict == "holds"


@pytest.mark.parametrize(
    "formula",
    [
        'atoi("-12") = -12 /\\ zeroPadN(7, 3) = "007" /\\ zeroPadN(1234, 3) = "1234"',
        'ToJson([a |-> <<1, TRUE>>]) = "{\\"a\\":[1,true]}" /\\ ToJson(2 :> {"b"}) = "{\\"2\\":[\\"b\\"]}"',
        'ToJsonArray({2, 1}) = "[1,2]" /\\ ToJsonObject(<<5>>) = "{\\"0\\":5}"',
        'JsonDeserialize("data.json") = [items |-> <<1, TRUE, "a">>, empty |-> <<>>]',
        'CSVRead(<<"a", "b">>, "#", "data.csv") = <<[a |-> "1", b |-> "x"], [a |-> "2", b |-> ""]>>',
        'CSVRecords("data.csv") = 3 /\\ CSVRecords("missing.csv") = 0',
    ],
)
def test_operator_has_expected_value(check_assumption, tmp_path, formula):
    (tmp_path / "data.json").write_bytes(b'\xef\xbb\xbf{"items": [1, true, "a"],\r\n "empty": {}}')
    (tmp_path / "data.csv").write_bytes(b"\xef\xbb\xbf1#x#extra\r\n2#\r\n\r\n")
    result = check_assumption(formula)
    assert result.verdict == "holds", result.message


@pytest.mark.parametrize(
    ("content", "reader", "expected"),
    [
        (b'{}\n\n{"a": }', "ndJsonDeserialize(", "data:3:7: invalid JSON"),
        (b"{}\n[1.5]", "ndJsonDeserialize(", "data:2: the JSON value 1.5 has no TLA+ equivalent"),
        (b"[null]", "JsonDeserialize(", "the JSON value null"),
        (b"\xff", "JsonDeserialize(", "as UTF-8"),
        (b"1,2\n3", 'CSVRead(<<"a", "b">>, ",", ', "data:2: expected 2 fields separated by ','"),
    ],
)
def test_malformed_file_gives_located_error(check_assumption, tmp_path, content, reader, expected):
    (tmp_path / "data").write_bytes(content)
    assert expected in check_assumption(f'{reader}"data") = <<>>').message


def test_file_outside_permitted_directories_is_refused(
    check_assumption, tmp_path, tmp_path_factory, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    outside_path = tmp_path_factory.mktemp("outside") / "data.json"
    outside_path.write_text("1")
    (tmp_path / "link.json").symlink_to(outside_path)
    for name in outside_path, "link.json", f"../{outside_path.parent.name}/data.json", "../missing.json":
        assert "--library" in check_assumption(f'JsonDeserialize("{name}") = 1').message
    assert (
        check_assumption('JsonDeserialize("link.json") = 1', libraries=outside_path.parent).verdict == "holds"
    )


@pytest.mark.parametrize(
    ("section", "kind"),
    [
        ("POSTCONDITION Accepted CHECK_DEADLOCK FALSE", "postcondition"),
        ("PROPERTY Matched CHECK_DEADLOCK FALSE", "liveness"),
        ("", "deadlock"),
    ],
)
def test_rejected_log_names_first_unmatched_line(write_spec, tmp_path, section, kind):
    spec = write_spec(LOG_VALIDATION, f"INIT Init NEXT Next {section}", extends=EXTENDS)

    def validate_log(*counts):
        lines = ['{"note": "start"}', "", *(json.dumps({"count": count}) for count in counts)]
        (tmp_path / "log.ndjson").write_text("\n".join(lines))
        return smtmc.bfs(spec)

    result = validate_log(1, 2, 2, 3)
    assert result.kind == kind
    assert result.message.endswith("no step matches line 5 of log.ndjson: [count |-> 2]")
    result = validate_log(1, 2, 1, 2)
    assert result.verdict == ("holds" if section else "violated")
    assert "no step matches" not in result.message
