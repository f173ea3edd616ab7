"""An untranslatable function is called under CPython, and the rest of the model stays translated."""

from dataclasses import dataclass

import pytest

import smtmc
from smtmc.frontends.python.translation.opaque_calls import find_read_fields

MODEL = """
import math
from dataclasses import dataclass, replace
import smtmc

@dataclass(frozen=True)
class State:
    a: int = 0
    b: int = 0
    c: int = 0

def log_call(name):
    with open({log!r}, "a") as file:
        print(name, file=file)

def get_root(number):
    log_call("get_root")
    return {root}

machine = smtmc.Machine(State())

@machine.action
def step_a(s):
    return replace(s, a=(s.a + 1) % {size})

@machine.action
def step_b(s):
    return replace(s, b=(s.b + 1) % {size}, c=get_root(s.b))

@machine.invariant
def is_small(s):
    log_call("is_small")
    return math.sqrt(s.a) < {limit}
"""


def write_model(directory, root="int(math.sqrt(number))", size=12, limit=99):
    path, log = directory / "roots.py", directory / "calls.log"
    path.write_text(MODEL.format(log=str(log), root=root, size=size, limit=limit))
    return path, log


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_search_does_not_call_functions_for_each_state(tmp_path, engine):
    path, log = write_model(tmp_path, size=160)
    result = smtmc.bfs(path, engine=engine, workers=1)
    assert (result.verdict, result.distinct, result.engine) == ("holds", 160 * 161, engine)
    assert {warning.split()[0] for warning in result.warnings} == {"get_root", "is_small"}
    # Sampling and the comparison with CPython make most of these calls.
    assert len(log.read_text().split()) < result.distinct


@pytest.mark.parametrize(("command", "engine"), [("bfs", "interpreter"), ("bfs", "native"), ("bmc", None)])
def test_violation_of_untranslated_property_is_found(tmp_path, command, engine):
    result = getattr(smtmc, command)(write_model(tmp_path, limit=2)[0], engine=engine)
    assert (result.property, len(result.trace.steps)) == ("is_small", 5)


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_exception_in_untranslated_helper_is_reported(tmp_path, engine):
    result = smtmc.bfs(write_model(tmp_path, root="int(math.sqrt(3 - number))")[0], engine=engine)
    assert (result.kind, len(result.trace.steps)) == ("evaluation", 5)


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_result_of_unexpected_type_discards_the_translation(tmp_path, engine):
    path, _ = write_model(tmp_path, root="0 if math.sqrt(number) < 6.7 else 'many'", size=48)
    path.write_text(path.read_text().replace("(s.a + 1) % 48", "int(s.c == 'many')"))
    result = smtmc.bfs(path, engine=engine)
    assert result.distinct == smtmc.bfs(path, engine="reference").distinct > 49
    assert result.warnings[0].startswith("the model is not translated")


@dataclass(frozen=True)
class Point:
    x: int = 0
    y: int = 0
    z: int = 0

    @property
    def height(self):
        return self.z

    def add_height(self):
        return self.x + self.height


def get_y(offset, point):
    return offset + point.y


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda p: p.x, {"x"}),
        (lambda p: p.add_height(), {"x", "z"}),
        (lambda p: get_y(p.x, p), {"x", "y"}),
        (lambda p: get_y(0, point=p), {"y"}),
        (lambda p, get_y=max: get_y(0, p), None),
        (lambda p: get_y(*(), 0, p), None),
        (lambda p: repr(p), None),
        (lambda p: p.__dict__, None),
        (lambda p: locals(), None),
        (lambda p: [p][0].x, None),
    ],
)
def test_read_fields_are_exact_or_unknown(function, expected):
    assert find_read_fields(function, 0, Point) == expected
