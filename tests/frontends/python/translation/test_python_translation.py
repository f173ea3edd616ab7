"""Translations agree with CPython, and untranslatable code is still checked."""

import operator
from textwrap import dedent, indent

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from python_programs import find_mismatches, generate_random_body

import smtmc
from smtmc.frontends.python.translation.datamodel import operators

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning")


def format_body(text):
    return indent(dedent(text).strip(), "    ") + "\n"


@pytest.mark.parametrize("features", [None, "effects", "objects"])
@settings(max_examples=100)
@given(st.randoms(use_true_random=True))
def test_random_functions_agree_with_cpython(tmp_path_factory, features, rng):
    body = generate_random_body(rng, features)
    mismatches = find_mismatches(tmp_path_factory.mktemp("random"), body)
    assume(mismatches is not None)
    assert mismatches == {}, body


@pytest.mark.parametrize(
    "text",
    [
        "return replace(s, out=(s.i // s.j, s.i % s.j))",
        "return replace(s, out=(s.b == 1, s.b + s.b, s.i == True, s.level == 2, s.t == s.i))",
        "unused = s.t[s.i]",
        "return replace(s, out=any(6 // x > 2 for x in s.t))",
        "return replace(s, out=s.t and s.t[-1] or None)",
        "first = second = []\nif s.b:\n    first.append(1)\nreturn replace(s, out=tuple(second))",
        "n, k = abs(s.i), 0\nwhile n > 1:\n    n, k = n // 2, k + 1\nreturn replace(s, out=k)",
        "data = bytearray(b'ab')\ndata[s.j] = s.i\nreturn replace(s, out=bytes(data) + b'!')",
        "return replace(s, out=s.p.x)",
        "return s.i",
    ],
)
def test_edge_cases_agree_with_cpython(tmp_path, text):
    assert find_mismatches(tmp_path, format_body(text)) == {}


@pytest.mark.parametrize(
    "text",
    [
        "return replace(s, out=tuple(s.s))",
        "for x in s.s:\n    return replace(s, out=x)",
        "return replace(s, out=max(s.s, key=abs))",
        "return replace(s, out=frozenset({s.b, s.i}))",
        "k = 1\nlazy = (x + k for x in s.t)\nk = 2\nreturn replace(s, out=sum(lazy))",
        "lazy = (x for x in s.t)\nreturn replace(s, out=sum(lazy) + sum(lazy))",
        "items = [1, 2]\nfor x in items:\n    items[1] = s.i",
        "late = [lambda: x for x in s.three]\nreturn replace(s, out=late[0]())",
        "TABLE[0] = s.i",
        "return replace(s, out=s.i / 2 > 1)",
    ],
)
def test_code_without_a_sound_translation_is_refused(tmp_path, text):
    assert find_mismatches(tmp_path, format_body(text)) is None


def test_incorrect_translation_is_an_internal_error(tmp_path, monkeypatch):
    monkeypatch.setitem(operators._TOTAL_INTEGER_OPERATORS, operator.add, "sub")
    assert find_mismatches(tmp_path, format_body("return replace(s, out=s.i + 1)"))
    path = tmp_path / "wrong.py"
    path.write_text(COUNTER.format(step="replace(s, n=(s.n + 1) % 4)", check="s.n != 3"))
    for command in smtmc.bmc, smtmc.crosscheck:
        assert command(path).kind == "internal"


COUNTER = """
from dataclasses import dataclass, replace
import smtmc

@dataclass(frozen=True)
class Counter:
    n: int = 0
    m: int = 0

machine = smtmc.Machine(Counter())

@machine.action
def step(s):
    return {step}

@machine.action
def other(s):
    return replace(s, m=s.m + 1) if s.m < s.n else None

@machine.invariant
def check(s):
    return {check}
"""


@pytest.mark.parametrize("command", ["bfs", "bmc", "prove", "simulate", "crosscheck"])
def test_untranslatable_action_is_tabulated(tmp_path, command):
    path, step = tmp_path / "counter.py", "replace(s, n=int(f'{s.n + 1}') % 40)"
    path.write_text(COUNTER.format(step=step, check="s.n + s.m < 9"))
    result = getattr(smtmc, command)(path)
    assert (result.verdict, len(result.trace.steps)) == ("violated", 10)
    assert f"step is not translated, because of a formatted string at {path}:14:" in result.warnings[0]


@pytest.mark.parametrize(
    ("base", "method", "check"),
    [
        (
            "Pair",
            "__add__(self, other): return Custom(self.x + other.x, 0)",
            "Custom(s.n, 0) + Custom(1, 0) != (3, 0)",
        ),
        (
            "Pair",
            "__iadd__(self, other): return other",
            "add_in_place(Custom(s.n, 0), Custom(s.n, 1)) != (2, 1)",
        ),
        ("Pair", "__mul__(self, operand): return self.x + operand", "Custom(s.n, 0) * 0 != 2"),
        ("Pair", "__len__(self): return self.x", "len(Custom(s.n, 0)) < 3"),
        ("Pair", "__getitem__(self, index): return self.x", "Custom(s.n, 0)[1] != 2"),
        ("Pair", "__iter__(self): return iter((self.x, self.x))", "sum(Custom(s.n, 0)) != 6"),
        ("Point", "__ne__(self, other): return self.x != other.x", "Custom(s.n, 0) != Custom(2, 1)"),
        ("Point", "__getattribute__(self, name): return 2", "Custom(0, s.n).x != s.n"),
        ("type", "__instancecheck__(self, value): return value == 2", "not isinstance(s.n, MetaPoint)"),
        ("Pair", "__iter__(self): return iter((self.x, self.x))", "Custom(s.n, 0)._replace(x=1).y != 2"),
        ("Pair", "_replace(self, x): return self", "Custom(s.n, 0)._replace(x=1).x != 2"),
        ("Pair", "__hash__(self): return 1", "s.n != 2 or Custom(s.n, 0) in {(2, 0)}"),
        ("type", "__call__(self, x, y): return Point(y, x)", "MetaPoint(0, s.n).x != 2"),
        (
            "object",
            "__get__(self, *_): return 2\n    def __set__(self, *_): pass",
            "Described(0, s.n).x != s.n or s.n == 0",
        ),
        ("object", "__call__(self, *_): return False", "bool(Wrapped(s.n, 0))"),
        (
            "Point",
            "get_class(self): return int\n    __class__ = property(get_class)",
            "not isinstance(Custom(s.n, 0), int)",
        ),
        ("int", "__radd__(self, other): return 2 * other", "s.n + Custom(0) != 6"),
    ],
)
def test_overridden_operator_is_not_translated_as_built_in(tmp_path, base, method, check):
    path = tmp_path / "custom.py"
    classes = f"""
import collections, dataclasses
Pair = collections.namedtuple("Pair", "x y")
Point = dataclasses.make_dataclass("Point", ["x", "y"], frozen=True)

class Custom({base}):
    def {method}

MetaPoint = Custom("MetaPoint", (Point,), {{}}) if issubclass(Custom, type) else None
if Custom.__base__ is object:
    Described = type("Described", (Point,), {{"x": Custom()}})
    Wrapped = type("Wrapped", (Point,), {{"__bool__": Custom()}})

def add_in_place(total, operand):
    total += operand
    return total
"""
    path.write_text(classes + COUNTER.format(step="replace(s, n=(s.n + 1) % 4)", check=check))
    assert smtmc.bmc(path).kind == smtmc.bfs(path, engine="reference").kind == "invariant"


def test_named_tuple_construction_runs_custom_init(tmp_path):
    path = tmp_path / "custom.py"
    classes = """
import collections

class Custom(collections.namedtuple("Pair", "x y")):
    def __init__(self, x, y):
        assert x != 2
"""
    path.write_text(
        classes + COUNTER.format(step="replace(s, n=(s.n + 1) % 4)", check="Custom(s.n, 0).y == 0")
    )
    assert smtmc.bmc(path).kind == "evaluation"


def test_tabulated_action_can_be_proved(tmp_path):
    path = tmp_path / "counter.py"
    path.write_text(COUNTER.format(step="replace(s, n=int(str(s.n + 1)) % 12)", check="s.m < 12"))
    assert smtmc.prove(path).verdict == "holds"
    assert smtmc.bfs(path, engine="native").distinct == 144
    assert smtmc.export(path, format="tla").kind == "unsupported"


def test_untranslatable_property_leaves_actions_translated(tmp_path):
    path = tmp_path / "counter.py"
    path.write_text(COUNTER.format(step="replace(s, n=s.n + 1)", check="str(s.n) != '4'"))
    result = smtmc.bmc(path)
    assert len(result.trace.steps) == 5
    assert result.warnings[0].startswith("check is not translated, because of a formatted string at")
