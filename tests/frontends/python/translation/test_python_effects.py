"""Laziness, closures, mutation and ill-typed operands are translated as CPython runs them, or refused."""

import pytest
from python_programs import compare_program

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning")


@pytest.mark.parametrize(
    "program",
    [
        # Exceptions that occur late or never
        "next(zip(s.t, s.three, strict=True), None)",
        "any(a + b > 2 for a, b in zip(s.t, s.three, strict=True))",
        "next(zip((1, 2), (3,), strict=True))",
        "tuple(zip((1, 2), (3,), strict=True))",
        "tuple(zip((1,), (6 // k for k in s.t)))",
        "tuple(zip((6 // k for k in s.t), (1,)))",
        "next(enumerate(6 // k for k in s.t), None)",
        "next(itertools.pairwise(6 // k for k in s.three[::-1]))",
        "unused = enumerate(map(lambda k: 1 // 0, s.t))\n0",
        "unused = (k for k in (s.t if s.b else None))\n0",
        "unused = map(abs, s.t if s.b else None)\n0",
        "tuple(map(lambda k: next(iter(s.t), k), s.three))",
        "tuple(map(s.three.index, s.t))",
        # Iterators whose inputs do not change
        "u = s.t\nu = (k + 1 for k in u)\nu = filter(None, u)\ntuple(u)",
        "tuple(shift_lazily(s.t, s.i))",
        "sum(n for k in s.t for n in (k * m for m in s.three))",
        "u = list(s.t)\nfor k in u:\n    if k == 0:\n        break\nelse:\n    u.append(9)\ntuple(u)",
        "view = {0: s.i, 1: s.j}.values()\nsum(view) + max(view)",
        # Closures
        "k = 1\nadd = lambda n: n + k\nk = s.i\nadd(1)",
        "adders = [lambda n, k=k: n + k for k in s.three]\nadders[0](1)",
        "adders = []\nfor k in s.three:\n    adders.append(lambda: k)\nadders[0]()",
        "def log(k, entries=[]):\n    entries.append(k)\n    return tuple(entries)\nlog(s.i) + log(s.j)",
        "(lambda k=1, /, **keywords: (k, keywords['k']))(k=s.i)",
        # Mutation and aliasing
        "items = list(s.t)\nfor k in items[1:]:\n    items.remove(k)\ntuple(items)",
        "tuple(enumerate(s.three, s.t.index(0)))",
        "items = list(s.t)\nitems.extend(items)\nitems += items\ntuple(items)",
        "items = list(s.t)\nitems[:] = (k + len(items) for k in items)\ntuple(items)",
        "rows = [[0]] * 2\npush_item(rows[s.b], s.i)\ntuple(rows[0])",
        "items = [s.i, s.j]\n(lambda *rest, last: (rest, last))(*items, last=items.pop())",
        "data = bytearray(b'a')\ndata.append(s.b)\ndata.remove(97)\nbytes(data)",
        "items = [1]\nitems.insert(s.i << 62, 2)\ntuple(items)",
        "items = [s.i]\nitems.insert(None, 1)\ntuple(items)",
        # Enums
        "Color(s.c), Level(s.level), Color(s.c if s.b else 2)",
        "Mode.READ in Mode.READ | Mode.WRITE",
        "tuple(range(s.level)), s.three[s.level :], s.level in range(1, 3)",
    ],
)
def test_program_is_translated_and_agrees_with_cpython(tmp_path, program):
    assert compare_program(tmp_path, program) == {}


@pytest.mark.parametrize(
    "program",
    [
        # An iterator reads a container that changes
        "log = list(s.t)\nlog.extend(len(log) + k for k in range(2))\ntuple(log)",
        "log = list(s.t)\nlog += map(lambda k: len(log), s.three)\ntuple(log)",
        "seen = {s.i}\nseen.update(k + 1 for k in seen)\nfrozenset(seen)",
        "items = [s.i]\nlazy = enumerate(items)\nitems.append(1)\ntuple(lazy)",
        "items = [s.i]\nlazy = (zip(items, s.three),)\nitems.append(1)\ntuple(lazy[0])",
        "items = [s.i]\nlazy = reversed(items) if s.b else iter(())\nitems[0] = 9\ntuple(lazy)",
        "items = list(s.t)\nfor k in items:\n    if k > 2:\n        items.append(0)\ntuple(items)",
        "items = []\nlazy = map(items.append, s.three)\ntuple(items)",
        # A constant is mutated
        "max(ROWS).append(s.i)\n0",
        "sum((), start=ROWS[0]).append(s.i)\n0",
        # An iterator reads a variable that changes
        "u = s.three\nfor k in (0, 1):\n    u = filter(lambda n: n != k, u)\ntuple(u)",
        "k = 0\ndef add(n):\n    return n + k\nlazy = (add(n) for n in s.t)\nk = 1\ntuple(lazy)",
        "k = 0\nadd = lambda n: n + k\nfor k in map(add, s.t):\n    pass\nk",
        "k = 0\ninner = (n + k for n in s.t)\nouter = (n for _ in (1,) for n in inner)\nk = 1\ntuple(outer)",
        "rows = [(n * k for n in s.t) for k in (1, 2)]\ntuple(rows[0])",
        "tuple(k for k in s.three for n in (1, 2) if k for k in (0,))",
        "def create_iterator():\n    k = 0\n    lazy = (k for _ in s.t)\n    if s.b:\n        k = 1\n"
        "        return lazy\n    return lazy\ntuple(create_iterator())",
        # An iterator is consumed twice
        "lazy = iter(s.t)\nalias = return_argument(lazy)\nsum(alias) + sum(lazy)",
        "lazy = iter(s.t)\nfirst = sum(lazy)\nfirst + sum(return_argument(lazy))",
        "lazy = iter(s.three)\ntuple(zip(lazy, lazy))",
        "lazy = iter(s.three)\ntuple(k in lazy for k in s.t)",
        # An exception that CPython does not propagate
        "tuple(map(lambda k: next(iter(s.t)), s.three))",
        "def stop(k):\n    raise StopIteration\ntuple(filter(stop, s.t))",
        "s.s.isdisjoint(6 // k for k in s.three[::-1])",
        "match s.p:\n    case Point(z=0):\n        pass\n0",
        # A variable that is first assigned in a loop
        "if s.b:\n    for k in s.t:\n        last = k\nelse:\n    last = 0\nlast",
        "n = 0\nfor k in s.t:\n    if k > 1:\n        last = k\n    n += last\nn",
        "k = 0\ndef count():\n    nonlocal k\n    k += 1\ncount()\nk",
        # Operand types that are not listed
        "level = s.level\nlevel *= (1,)\nlevel",
        "bool(k for k in s.t)",
        "sum([bytes([s.b]), b'x'], b'')",
        "next({0: s.i}.values())",
        "data = bytearray(1)\ndata += [s.b]\nbytes(data)",
        "data = bytearray([s.b])\ndata += data\nbytes(data)",
        "[s.i] in TABLE",
        "(s.i, [1]) in TABLE.keys()",
        "tuple(enumerate(items=s.t))",
        "int.from_bytes(s.b)",
        "type(s.i & Mode.READ) is int",
        "(Mode.READ if s.b else Mode.WRITE) == s.i",
        "tuple(sorted([s.s, frozenset({1}), frozenset({3})]))",
        "sum(frozenset({(1,), (2,)}), ())",
    ],
)
def test_program_is_refused(tmp_path, program):
    assert compare_program(tmp_path, program) is None
