"""A check executes the current source files, and does not modify the caller's modules."""

import importlib
import linecache
import os
import py_compile
import sys
from textwrap import dedent

import pytest

import smtmc

MODEL = """
from dataclasses import dataclass
import smtmc
{imports}

@dataclass(frozen=True)
class State:
    count: int = 0

machine = smtmc.Machine(State())

@machine.action
def increment(state):
    {local_imports}
    return State({module}.get_next(state.count))

@machine.invariant
def is_small(state):
    return state.count < 4
"""
HELPER = "def get_next(count):\n    return (count + 1) % 4\n"
SHARED_TYPES = """
import enum, functools, logging, operator, re, struct, threading
from dataclasses import dataclass, field
from typing import NamedTuple

LOGGER, LOCK, PATTERN = logging.getLogger(__name__), threading.Lock(), re.compile("a+")
TABLE = {"limit": 4}
type Count = int
IS_STRICT, COMBINE, HEADER = not 1, operator.add, struct.Struct(">I")

def scale(factor: bool): pass

class Color(enum.Enum):
    RED = 1
    GREEN = 2

class Access(enum.Flag):
    READ = 1
    WRITE = 2

class Pair[T](NamedTuple):
    first: T
    second: int = 0

@dataclass(frozen=True, slots=True, order=True)
class Light:
    color: Color = Color.RED
    history: tuple = field(default_factory=tuple)

    @property
    def is_red(self) -> bool:
        return self.color is Color.RED

    @staticmethod
    @functools.cache
    def get_limit():
        return TABLE["limit"]

class Driver:
    def __init__(self, initial):
        super().__init__()
        self.light = Light()

    def switch(self, color):
        self.light = Light(Color(color))

    def observe(self):
        return self.light
"""
LIGHT_MODEL = """
import smtmc
from project.types import Color, Light

machine = smtmc.Machine(Light())

@machine.action
def switch(light, color: Color):
    return Light(color)
"""


@pytest.fixture
def write_file(tmp_path, monkeypatch):
    """Write files below `tmp_path`. Its directory `source` is on `sys.path`, like an editable install."""

    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text))
        importlib.invalidate_caches()
        return path

    monkeypatch.syspath_prepend(tmp_path / "source")
    yield write_file
    for name, module in list(sys.modules.items()):
        if name == "project" or str(tmp_path) in str(vars(module).get("__file__")):
            del sys.modules[name]


def format_model(module="helper", is_local=False):
    imports = [f"import {module}", ""]
    return MODEL.format(imports=imports[is_local], local_imports=imports[not is_local], module=module)


def edit_file(path, old="4", new="5"):
    """Keep the size and the modification time, by which caches recognize a file."""
    status = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("command", ["bfs", "bmc"])
@pytest.mark.parametrize(
    ("module", "files"),
    [
        ("helper", {"source/helper.py": HELPER}),
        ("project.rules", {"source/project/rules.py": HELPER, "source/project/__init__.py": ""}),
        ("project.rules", {"source/project/rules.py": HELPER}),
        ("helper", {"source/inner.py": HELPER, "source/helper.py": "from inner import get_next"}),
    ],
)
def test_an_edited_module_is_checked(write_file, command, module, files):
    edited, *_ = [write_file(name, text) for name, text in files.items()]
    spec = write_file("model.py", format_model(module))
    imported = importlib.import_module(module)
    linecache.getlines(str(edited))
    assert getattr(smtmc, command)(spec).verdict in ("holds", "bounded")
    edit_file(edited)
    result = getattr(smtmc, command)(spec)
    assert (result.kind, result.warnings) == ("invariant", ())
    machine = smtmc.load_machine(spec)
    assert [move.state.count for move in machine.moves(type(machine.initial[0])(3))] == [4]
    assert sys.modules[module] is imported and importlib.import_module(module).get_next(3) == 0


def test_an_import_inside_a_function_gets_the_edited_module(write_file):
    helper = write_file("source/helper.py", HELPER)
    importlib.import_module("helper")
    edit_file(helper)
    assert smtmc.bfs(write_file("model.py", format_model(is_local=True))).kind == "invariant"


def test_stale_bytecode_is_ignored(write_file, cli):
    helper = write_file("helper.py", HELPER)
    py_compile.compile(helper, invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    edit_file(helper)
    assert cli("bfs", write_file("model.py", format_model()), "--json").json["kind"] == "invariant"


def test_stale_lines_of_the_model_are_ignored(write_file):
    write_file("helper.py", HELPER)
    spec = write_file("model.py", format_model())
    linecache.getlines(str(spec))
    edit_file(spec, "< 4", "< 3")
    result = smtmc.bmc(spec)
    assert (result.kind, result.warnings) == ("invariant", ())


def test_each_model_imports_its_sibling_module(write_file):
    for directory, modulus in ("first", "4"), ("second", "5"):
        write_file(f"{directory}/helper.py", HELPER.replace("4", modulus))
    smtmc.load_machine(write_file("first/model.py", format_model()))
    assert smtmc.bfs(write_file("second/model.py", format_model())).kind == "invariant"


def test_a_parameter_of_an_imported_module_is_set_each_time(write_file):
    write_file("helper.py", "import smtmc\nSIZE = smtmc.parameter('SIZE', 4)\n" + HELPER.replace("4", "SIZE"))
    spec = write_file("model.py", format_model())
    machines = [smtmc.load_machine(spec, SIZE=size) for size in (1, 2, 1)]
    assert [next(machine.moves(machine.initial[0])).state.count for machine in machines] == [0, 1, 0]
    assert smtmc.bfs(spec, constants={"SIZE": 5}).kind == "invariant"


def test_an_imported_machine_is_not_modified(write_file):
    write_file("source/helper.py", HELPER)
    write_file("source/base.py", format_model())
    spec = write_file("model.py", "from base import machine\nmachine.invariant(lambda state: True)")
    base = importlib.import_module("base")
    assert [len(smtmc.load_machine(spec).properties) for _ in range(2)] == [2, 2]
    assert len(base.machine.properties) == 1


def test_a_suite_under_pytest_checks_the_edited_module(write_file, pytester):
    helper = write_file("source/helper.py", HELPER)
    write_file("model.py", format_model())
    suite = write_file(
        "a.suite.toml", 'version = 1\n[[case]]\nname = "a"\nspec = "model.py"\nexpect = "violated"'
    )
    importlib.import_module("helper")
    edit_file(helper)
    pytester.runpytest_inprocess(suite).assert_outcomes(passed=1)


@pytest.fixture
def shared_types(write_file):
    write_file("source/project/__init__.py", "")
    write_file("source/project/other.py", "")
    return write_file("source/project/types.py", SHARED_TYPES)


@pytest.mark.parametrize("is_imported_first", [True, False])
def test_conformance_shares_the_classes_of_an_unchanged_module(write_file, shared_types, is_imported_first):
    spec = write_file("model.py", LIGHT_MODEL)
    if is_imported_first:
        importlib.import_module("project.other")
        types = importlib.import_module("project.types")
        assert (~types.Access.READ | types.Access.READ).value + types.Light.get_limit() == 7
        assert types.Light.__annotations__ and types.Count.__value__
    for _ in range(2):
        machine = smtmc.load_machine(spec)
        driver = importlib.import_module("project.types").Driver
        assert smtmc.conform(machine, driver, runs=3).verdict == "bounded"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('": 4', '": 5'),
        ("GREEN = 2", "GREEN = 3"),
        ("is Color", "== Color"),
        ("a+", "b+"),
        ("not 1", "not 0"),
        ("operator.add", "operator.sub"),
        (">I", ">H"),
        ("factor: bool", "factor: None"),
        ("Count = int", "Count = str"),
        ("int = 0", "int = 1"),
    ],
)
def test_an_edited_module_is_not_shared(write_file, shared_types, old, new):
    driver = importlib.import_module("project.types").Driver
    edit_file(shared_types, old, new)
    result = smtmc.conform(smtmc.load_machine(write_file("model.py", LIGHT_MODEL)), driver)
    assert result.kind == "mismatch" and "import it again" in result.message
