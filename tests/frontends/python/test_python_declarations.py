"""Every domain value, false result and marked function is checked, or else reported as an error."""

from textwrap import dedent

import pytest

import smtmc
from smtmc.frontends.python.modeling.parameters import ParameterOverrides
from smtmc.model.errors import ConfigError

HEADER = """\
import enum, functools, typing
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple
import smtmc
from smtmc import U8
from smtmc.actors import Actors, Node

@dataclass(frozen=True)
class State:
    count: int = 0
    queue: tuple = (1, 2)
"""
COUNTER = """
machine = smtmc.Machine(State())
@machine.action
def increment(state): return State((state.count + 1) % 4)
"""
VALID_PROOF = "@smtmc.proof\ndef check_range(value: U8): assert value < 256\n"


@pytest.fixture
def write_model(tmp_path):
    def write_model(*parts):
        path = tmp_path / "model.py"
        path.write_text("\n".join([HEADER, *map(dedent, parts)]))
        return path

    return write_model


@pytest.mark.parametrize(
    ("definition", "marker", "parameter", "expected"),
    [
        ("enum.Flag('Kind', 'A B')", "", ": Kind", [0, 1, 2, 3]),
        ("enum.IntFlag('Kind', {'A': 1, 'C': 4})", "", ": Kind", [0, 1, 4, 5]),
        ("enum.Flag('Kind', {'A': 1, 'BC': 6})", "", ": Kind", [0, 1, 2, 4, 6, 7]),
        ("enum.Flag('Kind', 'A B')", "(kind=Kind)", "", [0, 1, 2, 3]),
        ("enum.Flag('Kind', 'A B')", "", ": Kind | None", [0, 1, 2, 3, None]),
        ("enum.Enum('Kind', {'A': 1, 'ALIAS': 1, 'B': 2})", "", ": Kind", [1, 2]),
        ("Literal[0, False]", "", ": Kind | Literal[1]", [0, False, 1]),
        ("bool", "", ": Kind = None", [False, True, None]),
        ("bool", "", ": Kind = True", [False, True]),
    ],
)
def test_the_domain_of_an_action_is_complete(write_model, definition, marker, parameter, expected):
    text = f"""
        Kind = {definition}
        machine = smtmc.Machine(State())
        @machine.action{marker}
        def store(state, kind{parameter}): return State(kind)
        """
    path = write_model(text)
    machine = smtmc.load_machine(path)
    assert [
        getattr(move.args[0], "value", move.args[0]) for move in machine.moves(machine.initial[0])
    ] == expected
    assert smtmc.bfs(path).generated > len(expected)


@pytest.mark.parametrize("command", ["bfs", "bmc"])
def test_a_combination_of_flags_violates_an_invariant(write_model, command):
    text = """
        Permission = enum.Flag("Permission", "READ WRITE")
        @machine.action
        def grant(state, permission: Permission): return State(-1) if len(permission) == 2 else None
        machine.invariant(lambda state: state.count >= 0)
        """
    assert (
        getattr(smtmc, command)(write_model(COUNTER, text)).trace.steps[1].action
        == "grant(Permission.READ|WRITE)"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("class Base(enum.Enum): pass\n@machine.action\ndef put(state, x: Base | None): pass", "values of x"),
        ("@machine.action\ndef put(state, x: U8 = -1): pass", "values of x"),
        ("ids = iter([1])\n@machine.action(x=ids, y=ids)\ndef put(state, x, y): pass", "y from an iterator"),
        (
            "Wide = enum.Flag('Wide', list('ABCDEFGHIJKLMNOPQ'))\n"
            "@machine.action\ndef put(state, x: Wide): pass",
            "Wide has 17 bits",
        ),
    ],
)
def test_a_domain_that_cannot_be_enumerated_is_an_error(write_model, text, message):
    result = smtmc.bfs(write_model(COUNTER, text))
    assert result.kind == "config" and message in result.message and result.place


@pytest.mark.parametrize(
    ("definition", "parameter", "condition", "arguments"),
    [
        ("", "U8 = None", "x is not None", "x=None"),
        ("", "U8 = 256", "x < 256", "x=256"),
        ("class Row(NamedTuple):\n    size: U8 = -1", "Row", "x.size >= 0", "x=Row(size=-1)"),
        (
            "@dataclass(frozen=True)\nclass Row:\n"
            "    data: Annotated[bytes, 2] = field(default_factory=bytes)",
            "Row",
            "len(x.data) == 2",
            "x=Row(data=b'')",
        ),
        (
            "@dataclass(frozen=True)\nclass Base: pass\n"
            "@dataclass(frozen=True, slots=True)\nclass Ping(Base):\n    is_urgent: bool",
            "Base",
            "type(x) is Base or (type(x) is Ping and not x.is_urgent)",
            "x=Ping(is_urgent=True)",
        ),
    ],
)
def test_a_proof_covers_defaults_and_subclasses(write_model, definition, parameter, condition, arguments):
    result = smtmc.prove(
        write_model(definition, f"@smtmc.proof\ndef check(x: {parameter}): assert {condition}")
    )
    assert f"check({arguments}) raises" in result.message


@pytest.mark.parametrize("annotation", ["typing.Tuple", "enum.Flag('Kind', 'A B')", "enum.Enum | None"])
def test_a_proof_over_a_partial_domain_is_refused(write_model, annotation):
    assert smtmc.prove(write_model(f"@smtmc.proof\ndef check(x: {annotation}): pass")).verdict == "error"


@pytest.mark.parametrize(
    "definition",
    [
        "def check(state): return (item > 5 for item in state.queue)",
        "def check(state): yield state.count > 5",
        "async def check(state): return state.count > 5",
        "def check(state): return state.count > 5, 'too small'",
        "def check(state): return state.count > 5 or f'count is {state.count}'",
        "def check(state):\n    if state.count < 5: return 'too small'\n    return True",
        "def check(state): state.count > 5",
    ],
)
def test_a_predicate_that_returns_no_condition_is_rejected(write_model, definition):
    result = smtmc.bmc(write_model(COUNTER, "@machine.invariant", definition))
    assert result.kind == "config" and result.message.startswith("the predicate check") and result.place


@pytest.mark.parametrize("command", ["bfs", "bmc"])
@pytest.mark.parametrize(
    "expression",
    [
        "map(abs, state.queue)",
        "[item > 5 for item in state.queue]",
        "state.count < 2 or tuple(item > 5 for item in state.queue)",
        "state.count < 2 or increment",
        "state.queue.count",
    ],
)
def test_a_result_that_is_always_true_is_an_error(write_model, command, expression):
    result = getattr(smtmc, command)(write_model(COUNTER, f"machine.invariant(lambda state: {expression})"))
    assert result.kind == "evaluation" and "always true" in result.message


@pytest.mark.parametrize(
    "marker",
    [
        "machine.constraint(check)",
        "machine.may_end(check)\nmachine.rules.clear()",
        "machine.reachable(check)",
        "machine.step_property(check)",
        "machine.leads_to('ends', lambda state: True, check)",
        "machine = Actors([Node(State(), None)])\nmachine.when_quiet(check)",
    ],
)
def test_each_kind_of_predicate_is_checked(write_model, marker):
    result = smtmc.bfs(write_model(COUNTER, "def check(*states): return filter(None, [0])", marker))
    assert result.kind == "evaluation" and "filter object" in result.message


@pytest.mark.parametrize("expression", ["state.queue", "state.count + 1", "state", "list(state.queue)"])
def test_other_true_values_are_conditions(write_model, expression):
    result = smtmc.bmc(write_model(COUNTER, f"machine.invariant(lambda state: {expression})"))
    assert (result.verdict, result.warnings) == ("bounded", ())


@pytest.mark.parametrize("test", ["(value < 3, 'too large')", "(item < 3 for item in [value])"])
def test_an_assertion_that_is_always_true_is_refused(write_model, test):
    result = smtmc.prove(write_model(f"@smtmc.proof\ndef check(value: U8):\n    assert {test}"))
    assert (result.kind, result.place.source) == ("parse", f"    assert {test}")


@pytest.mark.parametrize(
    ("body", "verdict", "message"),
    [
        ("return value != 7", "violated", "check(value=7) returns False"),
        ("return value and value > 0", "violated", "check(value=0) returns 0"),
        ("return None if value > 3 else value < 4", "holds", ""),
        ("return value != 7, 'seven'", "error", "a collection of Booleans"),
        ("return (value != item for item in [7])", "error", "an iterator"),
        ("yield; assert False", "error", "does not run its body"),
    ],
)
def test_the_return_value_of_a_proof_determines_its_verdict(write_model, body, verdict, message):
    result = smtmc.prove(write_model(f"@smtmc.proof\ndef check(value: U8): {body}"))
    assert result.verdict == verdict and message in result.message


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("class A:\n @staticmethod\n @smtmc.proof\n def check(x: U8): assert x", "A.check"),
        ("class A:\n class B:\n  @smtmc.proof\n  @staticmethod\n  def check(x: U8): assert x", "A.B.check"),
        ("def define():\n @smtmc.proof\n def check(x: U8): assert x\ndefine()", "define.check"),
        ("@functools.cache\n@smtmc.proof\ndef check(x: U8): assert x", "check"),
        ("@smtmc.proof\n@functools.cache\ndef check(x: U8): assert x", "check"),
        ("@(lambda function: None)\n@smtmc.proof\ndef check(x: U8): assert x", "check"),
        ("@smtmc.proof\ndef check(x: U8): assert x\ndef check(): pass", "check"),
    ],
)
def test_a_proof_is_found_wherever_it_is_marked(write_model, text, name):
    result = smtmc.prove(write_model(VALID_PROOF, text))
    assert (result.verdict, result.property) == ("violated", name)


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (VALID_PROOF, VALID_PROOF, "two proofs called check_range"),
        (VALID_PROOF, "def define():\n @smtmc.proof(unwind=2)\n def check(): pass", "never called"),
        (VALID_PROOF, "class A:\n @smtmc.proof\n def check(self): pass", "self, a parameter of A.check"),
        (VALID_PROOF, "@smtmc.proof\nclass A: pass", "marks a function"),
        (VALID_PROOF, "@smtmc.proof\nasync def check(): assert False", "does not run its body"),
        (COUNTER, "def define():\n @machine.invariant\n def check(state): return False", "never called"),
        (COUNTER + "machine.invariant(lambda state: False)", COUNTER, "marked on another Machine"),
    ],
)
def test_a_marked_function_that_cannot_be_checked_is_an_error(write_model, first, second, message):
    result = smtmc.prove(write_model(first, second))
    assert result.kind == "config" and message in result.message and result.place


def test_unchecked_proofs_produce_warnings(write_model, tmp_path):
    (tmp_path / "library.py").write_text("import smtmc\n@smtmc.proof\ndef check_library(): assert False")
    text = "import library\nif False:\n @smtmc.proof\n def check_optional(): assert False"
    result = smtmc.prove(write_model(VALID_PROOF, text))
    assert result.verdict == "holds"
    assert [warning.split()[2] for warning in result.warnings] == ["check_optional", "check_library"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"reach": ["is_one", "is_two"]}, ["is_small", "is_one", "is_two", "deadlock"]),
        ({"reach": ["is_one", "is_two"], "properties": ["is_one"]}, ["is_one", "is_two"]),
        ({"reach": ["is_two"], "invariants": ["is_small"]}, ["is_small", "is_two"]),
    ],
)
def test_reach_adds_to_the_other_checks(write_model, settings, expected):
    text = """
        @machine.invariant
        def is_small(state): return state.count < 4
        @machine.reachable
        def is_one(state): return state.count == 1
        def is_two(state): return state.count == 2
        """
    assert [
        outcome.name for outcome in smtmc.bfs(write_model(COUNTER, text), **settings).properties
    ] == expected


@pytest.mark.parametrize(
    ("default", "choices", "text", "expected"),
    [
        (None, None, "FALSE", False),
        (None, None, "'fast'", "fast"),
        (None, [None, "fast", 2], "fast", "fast"),
        (None, [None, "fast", 2], "2", 2),
        (3, [None, 3], "None", None),
        ((), None, "['a']", ("a",)),
        ((None, None), None, "(1, None)", (1, None)),
        (((1, "a"),), None, "((2, 'b'), (3, 'c'))", ((2, "b"), (3, "c"))),
    ],
)
def test_an_override_is_parsed(default, choices, text, expected):
    assert repr(ParameterOverrides({"X": text}).resolve_parameter("X", default, choices)) == repr(expected)


@pytest.mark.parametrize(
    ("default", "choices", "text"),
    [
        (1, None, "True"),
        (1, None, "1.0"),
        (None, None, "1O"),
        (None, [None, 1], "True"),
        ((1, 2), None, "('1', '2')"),
        (frozenset({1}), None, "{True}"),
        (frozenset(), None, "[[1]]"),
        ({"a": 1}, None, "{'a': [1]}"),
    ],
)
def test_an_override_of_another_type_is_an_error(default, choices, text):
    with pytest.raises(ConfigError, match="X cannot be"):
        ParameterOverrides({"X": text}).resolve_parameter("X", default, choices)


def test_an_override_is_never_ignored(write_model):
    text = """
        smtmc.parameter("LIMIT", 4)
        machine.invariant(lambda state: state.count < smtmc.parameter("LIMIT", 4))
        """
    path = write_model(COUNTER, text)
    assert smtmc.bfs(path, constants={"LIMIT": 3}).kind == "invariant"
    assert smtmc.bfs(path, constants={"LIMT": 3}).message.endswith("did you mean LIMIT?")
