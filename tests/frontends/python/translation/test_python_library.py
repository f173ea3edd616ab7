"""Exceptions, objects and the models of library functions agree with CPython, or are refused."""

import random

import pytest
from python_programs import compare_program

ERROR_CLASSES = ["struct.error", "IndexError", "KeyError", "OverflowError", "ValueError", "TypeError"]
ERROR_CLASSES += ["AttributeError", "ZeroDivisionError"]


def compare_with_handlers(directory, setup, statements, result):
    """Compare `result`, and the value or the exception class of each of `statements`."""
    handlers = "".join(f"except {name}:\n    log += ({name!r},)\n" for name in ERROR_CLASSES)
    blocks = "".join(
        f"try:\n    value = None\n    {text}\n    log += (value,)\n{handlers}" for text in statements
    )
    return compare_program(directory, f"{setup}\nlog = ()\n{blocks}log, {result}")


@pytest.mark.parametrize(
    "program",
    [
        # The state at an exception
        "a = 0\ntry:\n    a = 1\n    s.t[1]\n    a = 2\n    6 // s.j\n    a = 3\nexcept Exception:\n"
        "    pass\na",
        "t = Tally()\ntry:\n    t.add(s.i)\n    t.add(s.j)\nexcept LimitError:\n    pass\n"
        "t.total, tuple(t.log)",
        "try:\n    raise ValueError(f'{s.t[0]}')\nexcept ValueError:\n    a = 1\n"
        "except IndexError:\n    a = 2\na",
        "try:\n    assert s.b, s.t[0]\n    a = 0\nexcept AssertionError:\n    a = 1\na",
        "def run():\n    try:\n        return 1 // s.j\n    finally:\n        if s.b:\n"
        "            return 9\nrun()",
        "try:\n    raise (KeyError if s.b else LimitError(2))\nexcept KeyError:\n    a = 0\na",
        "try:\n    raise KeyError(s.i, 2)\nexcept LookupError as error:\n    a = error.args\na",
        "try:\n    a = sum(6 // k for k in s.t)\nexcept ZeroDivisionError:\n    a = None\na",
        # Generator functions
        "def walk():\n    yield 1\n    if s.b:\n        yield 6 // s.j\n        return\n"
        "    yield from s.three\ntuple(walk())",
        "def walk():\n    if s.b:\n        yield s.i\n    raise ValueError\nnext(walk())",
        # Aliasing
        "a = Tally()\nb = a if s.b else Tally()\nb.total = s.i\na.total, b.total, a is b, a == b",
        "a = Tally(log=[1])\nb = Tally(log=a.log)\nb.log.append(s.i)\ntuple(a.log)",
        "rows = [[] for _ in range(2)]\nrows[s.b].append(1)\nlen(rows[0]), len(rows[1])",
        "row = []\nrows = [row for _ in range(2)]\nrows[s.b].append(1)\nlen(rows[0]), len(rows[1])",
        "d = {k: [] for k in (0, 1)}\nview = d.values()\nd[s.b].append(1)\nd[2] = d[0]\n"
        "tuple(map(len, view))",
        "t = Tally()\nif s.b:\n    t.extra = 1\nt.extra",
        # Dicts
        "d = {1: 'a'}\nd[s.b] = 'b'\ntuple(d.items())",
        "d = {}\nfor k in s.t:\n    d[k] = d.get(k, 0) + 1\ntuple(d.items())",
        "frozendict({k: k + s.i for k in s.s if k}) | {s.j: 0}",
        "d = dict(frozendict({k: 1 for k in s.s}))\nd.pop(2, None)\nsum(d.values()), frozendict(d)",
    ],
)
def test_program_is_translated_and_agrees_with_cpython(tmp_path, program):
    assert compare_program(tmp_path, program) == {}


@pytest.mark.parametrize(
    "program",
    [
        "items = []\ntry:\n    for k in s.t:\n        items.append(6 // k)\nexcept Exception:\n"
        "    pass\nlen(items)",
        "a = 0\ntry:\n    for k in s.t:\n        a += 1\n        6 // k\nexcept Exception:\n    pass\na",
        "items = []\ntry:\n    items.extend(6 // k for k in s.three)\nexcept Exception:\n    pass\n"
        "len(items)",
        "try:\n    1 // 0\nexcept Exception as error:\n    pass\nerror is None",
        "try:\n    s.t[0]\nexcept IndexError as error:\n    return replace(s, out=error.args)\n0",
        "try:\n    tuple(next(iter(s.t)) for _ in s.t + (1,))\nexcept StopIteration:\n    pass\n0",
        "tallies = []\nfor k in s.t:\n    tallies.append(Tally())\nlen(tallies)",
        "def walk():\n    items.append(1)\n    yield 0\nitems = []\nwalk()\nlen(items)",
        "def walk():\n    yield len(items)\nitems = []\nlazy = walk()\nitems.append(1)\nnext(lazy)",
        "def walk(items):\n    yield items\n    items.append(1)\nlen(next(walk([])))",
        "def walk():\n    yield from s.t\ntuple(walk())",
        "tuple(frozendict({s.i: 0, s.j: 1}))",
        "frozendict({k % 2: k for k in s.s})",
        "d = {s.i: 0}\nfor k in d:\n    d[k + 1] = 0\n0",
        "isinstance(collections.OrderedDict({s.i: 0}), dict)",
        "collections.deque(s.t) == collections.deque(s.t)",
        "collections.Counter(s.t).most_common(1) is None",
        "f'{s.i}' == '1'",
        "struct.pack('>f', s.i)",
    ],
)
def test_program_is_refused(tmp_path, program):
    assert compare_program(tmp_path, program) is None


@pytest.mark.parametrize(
    "layout", ["B", ">b", "<Hx", "!h?", "@bI", "=2xq", ">Q", "<2B", "2s", ">c0i", "b 0h", ">z"]
)
def test_struct_agrees_with_cpython(tmp_path, layout):
    data = "bytes(k & 255 for k in (*s.t, *s.three, *s.t))"
    statements = [
        *(
            f"value = struct.pack({layout!r}, {values})"
            for values in ("s.i * 37", "s.j << 14, s.b", "data[:s.i]")
        ),
        f"value = struct.unpack({layout!r}, data[: abs(s.i) + 1])",
        f"value = struct.Struct({layout!r}).unpack_from(data, s.j)",
    ]
    assert compare_with_handlers(tmp_path, f"data = {data}", statements, "0") == {}


DICT_STATEMENTS = """c[K] = s.i ; value = c[K] ; del c[K] ; value = c.get(K) ; value = c.pop(K)
    value = c.pop(K, 5) ; value = c.setdefault(K, 1) ; value = K in c ; value = len(c), bool(c) ; c[K] += 1
    value = tuple(c), tuple(c.keys()), tuple(c.values()) ; value = tuple(dict(c).items()) ; c.clear()"""
DEQUE_STATEMENTS = """c.append(K) ; c.appendleft(K) ; c.extend((K, 1)) ; value = c.pop() ; value = c.popleft()
    c.remove(K) ; value = c[K] ; c[K] = 9 ; value = K in c ; value = len(c), bool(c), c.maxlen ; c.clear()"""


@pytest.mark.parametrize(
    ("constructor", "templates"),
    [
        ("deque((s.i, 0))", DEQUE_STATEMENTS),
        ("deque(s.three, maxlen=abs(s.j))", DEQUE_STATEMENTS),
        ("defaultdict(int, {s.j: 1})", DICT_STATEMENTS),
        ("Counter(s.three)", f"{DICT_STATEMENTS} ; value = c.total()"),
        (
            "OrderedDict({s.j: 1, 2: 0})",
            f"{DICT_STATEMENTS} ; c.move_to_end(K, last=s.b) ; value = c.popitem(last=s.b)",
        ),
    ],
    ids=["deque", "bounded deque", "defaultdict", "Counter", "OrderedDict"],
)
def test_container_model_agrees_with_cpython(tmp_path, constructor, templates):
    rng = random.Random(0)
    statements = [
        template.strip().replace("K", rng.choice(["s.i", "s.j", "1"]))
        for template in templates.replace("\n", " ; ").split(" ; ")
    ]
    rng.shuffle(statements)
    result = "tuple(c)" if "deque" in constructor else "tuple(c.items())"
    for start in range(0, len(statements), 3):
        setup = f"c = collections.{constructor}"
        assert compare_with_handlers(tmp_path, setup, statements[start : start + 3], result) == {}, start
