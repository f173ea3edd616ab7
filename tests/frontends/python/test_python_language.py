"""Recent Python features have their CPython semantics in every engine."""

import sys
from textwrap import dedent

import pytest

import smtmc

PRELUDE = """\
import copy, enum, functools, itertools, operator
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple
import smtmc

@dataclass(frozen=True)
class S:
    n: int = 0
"""
COUNTER = """
machine = smtmc.Machine(S())
@machine.action
def up(s): return S((s.n + 1) % 5)
"""
BOX = "@dataclass(frozen=True)\nclass Box[T]:\n    item: T\n    other: Later | None = None\n"
PAIR = "class Pair(NamedTuple):\n    x: int\n    y: int\n"


@pytest.fixture
def write_model(tmp_path):
    def write_model(*parts, **modules):
        for name, text in modules.items():
            file = tmp_path / f"{name.replace('__', '/')}.py"
            file.parent.mkdir(exist_ok=True)
            file.write_text(text)
        path = tmp_path / "model.py"
        path.write_text(PRELUDE + "\n".join(map(dedent, parts)))
        return path

    yield write_model
    for name in [name for name in sys.modules if name.startswith("sibling")]:
        del sys.modules[name]


def assert_violation_at_3(path, **options):
    """Assert that each engine first violates the invariant at `n == 3`, and return the warnings of BMC."""
    results = [smtmc.bfs(path, engine=engine, **options) for engine in ("reference", "native")]
    results.append(smtmc.bmc(path, **options))
    assert [(result.kind, result.trace and len(result.trace.steps)) for result in results] == [
        ("invariant", 4)
    ] * 3
    return results[-1].warnings


def format_invariant(check):
    return f"{COUNTER}@machine.invariant\ndef check(s): return {check}\n"


@pytest.mark.parametrize(
    ("definitions", "check"),
    [
        ("", "[*range(k) for k in (s.n, 1)] != [0, 1, 2, 0]"),
        ("", "{*(k, k + 1) for k in {s.n, 0} if k} != {3, 4}"),
        ("", "sum(*row for row in ((s.n, 1), (), (s.n,))) != 7"),
        ("", "not any(*(k == 3, k == 9) for k in range(s.n + 1))"),
        ("", "copy.replace(s, n=s.n + 1).n != 4"),
        (PAIR, "copy.replace(Pair(s.n, 0), y=1) != (3, 1)"),
        (
            "class Own(S):\n    def __replace__(self, n): return S(self.n + n)",
            "copy.replace(Own(s.n), n=1).n != 4",
        ),
        (BOX, "Box[int](s.n).item != 3"),
        (BOX, "Box(s.n).item != 3"),
        ("def same[T](x: T) -> Later: return x", "same(s.n) not in frozenset[int]({3})"),
        ("T = frozendict({2: 0, 3: 1})", "not (s.n in T and T[s.n] and T.get(s.n - 2, 5) == 5)"),
        ("T = frozendict(a=1, b=2)", "s.n != sum(v for k, v in T.items() if k in tuple(T))"),
        ("GONE = sentinel('GONE')", "{3: 1}.get(s.n, GONE) is GONE"),
        (
            "def sign(n):\n    match n:\n        case +3: return 1",
            "not sign(s.n)",
        ),
        (
            "def inner(x):\n    match x:\n        case frozendict(d): return d[0]\nT = frozendict({0: 3})",
            "inner(T) != s.n",
        ),
        (
            "last = functools.partial(lambda a, b, c: a if c else b, functools.Placeholder, 0)",
            "last(s.n, True) != 3",
        ),
        ("first = functools.partial(lambda a, b: a == 3, functools.Placeholder, 0)", "not first(s.n)"),
        (
            "first = functools.partial(lambda a, *b: a is not None, functools.Placeholder, 0)",
            "first(None if s.n == 3 else 1)",
        ),
        (
            "E = enum.Enum('E', dict(A=0, B=1))\nE.A._add_value_alias_(2)\nE.B._add_value_alias_(3)",
            "s.n < 2 or E(s.n) is E.A",
        ),
        (
            "a, b, c = lambda s: [k for k in (s.n,)], lambda s: [k + 1 for k in (s.n,)], lambda: lambda: 4",
            "a(s) + b(s) != [3, c()()]",
        ),
    ],
)
def test_new_syntax_is_translated(write_model, definitions, check):
    assert assert_violation_at_3(write_model(definitions, format_invariant(check))) == ()


@pytest.mark.parametrize(
    ("definitions", "check", "reason"),
    [
        ("", "s.n != 3 or sum([0.1] * 10) != 1.0", "a sum of floats"),
        ("", "{**d for d in ({0: s.n},)}[0] != 3", "a dict comprehension"),
        ("", "t'{s.n}'.values != (3,)", "a t-string"),
        ("", "sum(map(max, (s.n,), (0,), strict=True)) != 3", "a call of map"),
        ("", "functools.reduce(max, (s.n,), initial=0) != 3", "a call of reduce"),
        ("", "next(itertools.batched((s.n, 1), 2)) != (3, 1)", "a call of batched"),
        ("", "not operator.is_none(None if s.n == 3 else 0)", "a call of is_none"),
        (
            "T = None\ndef outer():\n    def inner[T](): return T is None\n    return inner()",
            "s.n != 3 or outer()",
            "the name T",
        ),
        ("def local(n):\n    type N = int\n    return n", "local(s.n) != 3", "a `type` statement"),
    ],
)
def test_unsupported_syntax_falls_back_to_cpython(write_model, definitions, check, reason):
    [warning] = assert_violation_at_3(write_model(definitions, format_invariant(check)))
    assert f"because of {reason}" in warning
    assert "model.py:" in warning


@pytest.mark.parametrize("call", ["copy.replace(s, m=1)", "copy.replace((s.n,))", "bool(NotImplemented)"])
def test_new_exceptions_are_found(write_model, call):
    result = smtmc.bmc(write_model(format_invariant(f"s.n != 3 or {call}")))
    assert (result.kind, len(result.trace.steps), result.warnings) == ("evaluation", 4, ())


@pytest.mark.parametrize(
    ("imports", "check"),
    [
        ("lazy from sibling import OFF", "s.n != 3 or OFF"),
        ("__lazy_modules__ = ['sibling']\nfrom sibling import OFF", "s.n != 3 or OFF"),
        ("lazy import sibling", "s.n != 3 or sibling.OFF"),
        ("lazy from sibling_transitive import is_off", "s.n != 3 or is_off()"),
        ("lazy import no_such_module", "s.n != 3"),
    ],
)
def test_a_lazy_import_resolves_to_its_target(write_model, imports, check):
    transitive_source = "lazy from sibling import OFF\ndef is_off(): return OFF"
    assert (
        assert_violation_at_3(
            write_model(
                imports, format_invariant(check), sibling="OFF = False", sibling_transitive=transitive_source
            )
        )
        == ()
    )


def test_a_lazy_import_in_an_installed_module_is_resolved(write_model, tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("installed")
    (directory / "sibling_installed.py").write_text(
        "lazy from os import F_OK\ndef get_false(): return bool(F_OK)"
    )
    monkeypatch.syspath_prepend(directory)
    assert (
        smtmc.bmc(
            write_model("import sibling_installed", format_invariant("sibling_installed.get_false()"))
        ).kind
        == "invariant"
    )


@pytest.mark.parametrize("module", ["sibling", "sibling_package.inner"])
def test_a_lazy_module_gets_the_parameters(write_model, module):
    text = "import smtmc\nN = smtmc.parameter('N', 9)"
    path = write_model(
        f"lazy import {module}\nsmtmc.parameter('N', 9)",
        format_invariant(f"str(s.n) != str({module}.N)"),
        sibling=text,
        sibling_package__inner=text,
    )
    assert_violation_at_3(path, constants={"N": 3})


def test_a_lazily_imported_proof_is_checked(write_model):
    text = "lazy from sibling import bad\n@smtmc.proof\ndef good(): pass"
    result = smtmc.prove(write_model(text, sibling="import smtmc\n@smtmc.proof\ndef bad(x: bool): assert x"))
    assert (result.verdict, result.property) == ("violated", "bad")


@pytest.mark.parametrize("source", ["sibling import misspelt", "no_such_module import misspelt"])
def test_a_lazy_proof_that_is_missing_is_an_error(write_model, source):
    result = smtmc.prove(write_model(f"lazy from {source}\n@smtmc.proof\ndef good(): pass", sibling=""))
    assert (result.verdict, result.kind) == ("error", "parse")
    assert "model.py cannot import misspelt" in result.message


def test_a_lazy_module_that_cannot_be_run_is_an_error(write_model):
    result = smtmc.bfs(write_model("lazy import sibling", COUNTER, sibling="import no_such_module"))
    assert (result.kind, result.place.source) == ("parse", "import no_such_module")


def test_a_missing_lazy_module_fails_where_it_is_used(write_model):
    result = smtmc.bmc(write_model("lazy from no_such_module import X", format_invariant("s.n != 3 or X")))
    assert (result.kind, len(result.trace.steps)) == ("evaluation", 4)


ALIASES = """
type Int = int
type Small = Annotated[Int, range(3)]
type Sign = Literal[-1, 1]
type Maybe[T] = T | None
type Swapped[A, B] = tuple[B, A]
type Same[T] = T
type Spread = tuple[bool, *tuple[bool, bool]]
type Tree = tuple[Tree, Tree] | None
"""


@pytest.mark.parametrize(
    ("annotation", "values"),
    [
        ("Small", "0, 1, 2"),
        ("Annotated[Small, range(2)]", "0, 1"),
        ("Sign | None", "-1, 1, None"),
        ("Maybe[Maybe[Sign]]", "-1, 1, None"),
        ("Same[Sign]", "-1, 1"),
    ],
)
def test_an_alias_is_a_domain(write_model, annotation, values):
    text = f"""
        machine = smtmc.Machine(S("start"))
        @machine.action
        def put(s: Later, x: {annotation}) -> Later: return S(x)
        @machine.invariant
        def within(s): return s.n in ("start", {values})
        """
    result = smtmc.bfs(write_model(ALIASES, text))
    assert (result.verdict, result.distinct, result.warnings) == ("holds", 2 + values.count(","), ())


def test_a_domain_function_may_have_forward_references(write_model):
    text = """
        def below(s: Later): return range(3)
        machine = smtmc.Machine(S())
        @machine.action(x=below)
        def put(s, x: Later): return S(x)
        """
    assert smtmc.bfs(write_model(text)).distinct == 3


@pytest.mark.parametrize(
    ("annotation", "check", "arguments"),
    [
        ("Swapped[Small, Sign]", "x != (-1, 2)", "x=(-1, 2)"),
        ("Annotated[tuple[Small, ...], 2]", "sum(x) < 4", "x=(2, 2)"),
        ("Later", "x.n < 2", "x=Later(n=2)"),
        ("Annotated[int, range(smtmc.parameter('N', 2))]", "x < 4", "x=4"),
    ],
)
def test_a_proof_reads_aliases_and_deferred_annotations(write_model, annotation, check, arguments):
    text = f"""
        smtmc.parameter('N', 2)
        @smtmc.proof
        def f(x: {annotation}) -> Unknown: assert {check}
        @dataclass(frozen=True)
        class Later:
            n: Small
        """
    assert f"f({arguments}) raises" in smtmc.prove(write_model(ALIASES, text), constants={"N": 5}).message


@pytest.mark.parametrize("marker", ["smtmc.proof\ndef f(", "smtmc.Machine(S()).action\ndef f(s, "])
@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        ("Unknown", "Unknown"),
        ("Annotated[Small, UNKNOWN]", "UNKNOWN"),
        ("Annotated[int, range(1 // 0)]", "ZeroDivisionError"),
        ("Broken", "Unknown"),
        ("Tree", "Tree"),
        ("Spread", "should be written out"),
        ("Maybe[Sign, Sign]", "Maybe"),
    ],
)
def test_an_annotation_without_values_gets_a_located_error(write_model, marker, annotation, message):
    result = smtmc.bfs(write_model(ALIASES, "type Broken = Unknown", f"@{marker}x: {annotation}): pass"))
    assert (result.kind, result.place.source[:6]) == ("config", "def f(")
    assert message in result.message


def test_a_proof_over_a_recursive_class_is_refused(write_model):
    text = "@dataclass(frozen=True)\nclass Link:\n    next: Link | None\n@smtmc.proof\ndef f(x: Link): pass"
    result = smtmc.prove(write_model(text))
    assert (result.kind, result.place.source) == ("config", "def f(x: Link): pass")
    assert "contains itself" in result.message


def test_a_container_finds_nan_by_its_identity(write_model):
    assert_violation_at_3(
        write_model("NAN = float('nan')", format_invariant("(s.n, NAN) != (2 * s.n - 3, NAN)"))
    )
