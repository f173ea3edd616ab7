"""Random Python functions over one state, and the comparison of their translation with CPython."""

import re
from contextlib import suppress
from textwrap import indent
from unittest.mock import patch

from smtmc.evaluator.evaluator import Evaluator
from smtmc.frontends.python import load_model
from smtmc.model.errors import EvaluationError
from smtmc.model.request import Request
from smtmc.model.terms import Action, walk_terms
from smtmc.model.values import FALSE

HEADER = """
import collections
import contextlib
import copy
import functools
import itertools
import struct
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum, IntFlag
from typing import NamedTuple
import smtmc

class Color(Enum):
    RED = 1
    BLUE = 2

class Level(IntEnum):
    LOW = 0
    HIGH = 2

class Mode(IntFlag):
    READ = 1
    WRITE = 2

class Pair(NamedTuple):
    left: int
    right: int = 7

@dataclass(frozen=True, order=True)
class Point:
    x: int
    y: int = 0

    @property
    def norm(self):
        return abs(self.x) + abs(self.y)

    def move_right(self, distance=1):
        return replace(self, x=self.x + distance)

@dataclass(frozen=True)
class Label:
    x: str

@dataclass(frozen=True)
class State:
    i: int
    j: int
    b: bool
    t: tuple
    three: tuple
    s: frozenset
    p: object
    c: Color
    level: Level
    out: object = None

class LimitError(ValueError):
    def __init__(self, excess):
        super().__init__(f"{excess} too many")
        self.excess = excess

@dataclass
class Tally:
    total: int = 0
    log: list = field(default_factory=list)

    def add(self, amount):
        self.log.append(amount)
        if self.total + amount > 3:
            raise LimitError(self.total + amount - 3)
        self.total += amount
        return self.total

TABLE = {0: 5, 1: -3, 2: 0}
ROWS = ([1], [2])

def push_item(items, item):
    items.append(item)

def return_argument(value):
    return value

def shift_lazily(items, offset):
    if offset < 0:
        return iter(())
    step = offset + 1
    return (item + step for item in items)

def create_adder(offset):
    adder = lambda item: item + offset
    if offset > 1:
        offset = 0
        return adder
    return adder

def sum_quotients(items, limit):
    total = 0
    for item in items:
        if item > limit:
            return -item
        total += 12 // (item + 2)
    return total

machine = smtmc.Machine(
    State(0, 1, False, (), (0, 1, 2), frozenset(), None, Color.RED, Level.LOW),
    State(1, -1, True, (1,), (2, 2, -1), frozenset({1}), Point(1, 2), Color.BLUE, Level.HIGH),
    State(-3, 2, True, (2, 0, -2), (3, 0, 1), frozenset({0, 2, -1}), Label("a"), Color.RED, Level.HIGH),
    State(2, 0, False, (3, 3, 1, 0), (-1, 5, 0), frozenset({3, 4}), Point(0, -1), Color.BLUE, Level.LOW),
    State(7, -2, True, (-1, 4), (1, 1, 1), frozenset({-2, 7}), 3, Color.RED, Level.LOW),
)

@machine.action
def act(s):
"""

# A capital letter between < and > stands for an expression of that sort; N is a statement.
# G is an iterable that may be lazy, F a function of one integer, L a list, and A a value of any type.
LEAVES = {
    "I": ["s.i", "s.j", "a", "b", "0", "1", "2", "-1", "3", "s.level.value", "s.three[1]", "len(s.t)"],
    "B": ["s.b", "True", "False", "s.c is Color.RED", "s.p is None", "s.i < s.j", "a > 1"],
    "T": ["s.t", "s.three", "()", "(1, 2)", "u", "tuple(items)"],
    "S": ["s.s", "frozenset()", "frozenset({1, 2})"],
    "P": ["s.p", "None", "Point(1, 2)", "q"],
    "G": ["lazy", "iter(s.t)", "items", "other", "s.three", "iter(items)", "(k + a for k in s.three)"],
    "F": [
        "function",
        "abs",
        "lambda k: k + a",
        "lambda k: k > b",
        "lambda k: len(items)",
        "lambda k: 6 // k",
    ],
    "L": ["items", "other"],
    "A": [
        "None",
        "'a'",
        "b'a'",
        "1.5",
        "s.c",
        "s.level",
        "Mode.READ",
        "TABLE",
        "bytearray(2)",
        "seen",
        "int",
    ],
    "N": ["pass", "a += 1", "b -= 1", "items.append(a)", "other[0] = 5"],
    "X": ["break", "continue", "return None", "return replace(s, out=a)"],
}
PRODUCTIONS = {
    "I": """(<I> + <I>) ; (<I> - <I>) ; (<I> * <I>) ; (<I> // <I>) ; (<I> % <I>) ; (-<I>) ; (~<I>)
        (<I> & <I>) ; (<I> | <I>) ; (<I> ^ <I>) ; (<I> << s.j) ; (<I> >> s.j) ; (<I>) ** 2 ; (<B> + <I>)
        (<I> and <I>) ; (<I> or <I>) ; (<I> if <B> else <I>) ; <T>[<I>] ; len(<T>) ; len(<S>) ; sum(<T>)
        sum(<S>) ; max(<T>) ; min(<S>, default=<I>) ; max(<I>, <I>) ; abs(<I>) ; int(<B>) ; TABLE[<I>]
        TABLE.get(<I>, <I>) ; <T>.count(<I>) ; <T>.index(<I>) ; sum_quotients(<T>, <I>)
        Point(<I>, <I>).move_right(distance=<I>).norm ; Pair(<I>)[<I>] ; sum(<I> for a in <T> if <B>)
        next((a for a in <T> if <B>), <I>) ; min(<T>, key=lambda a: <I>) ; divmod(<I>, <I>)[1]
        (s.level + <I>) ; Color(<I>).value ; (<P> or Point(4)).y ; (lambda a, k=<I>: <I> + k)(<I>)
        sum(a * b for a, b in zip(<T>, <T>)) ; int.from_bytes(bytes(<T>), "little")
        Pair(<I>)._replace(right=<I>).right ; sum(<G>) ; next(iter(<G>), <I>) ; next(<G>) ; <F>(<I>)
        max(<G>, key=<F>, default=<I>) ; <L>.pop() ; len(<L>) ; <L>[<I>] ; sum_quotients(<G>, <I>) ; len(seen)
        Color(s.c if <B> else <I>).value""",
    "B": """(Point(<I>, <I>) <= (q or Point(1))) ; (Pair(<I>) > (<I>, <I>))
        (<I> < <I>) ; (<I> <= <I> < <I>) ; (<I> == <I>) ; (<I> != <B>) ; (<B> and <B>) ; (<B> or <B>)
        (not <I>) ; (not <T>) ; bool(<P>) ; (<B> ^ <B>) ; (<B> & <B>) ; (<I> in <T>) ; (<I> not in <S>)
        (<B> in <S>) ; (<T> == <T>) ; (<S> <= <S>) ; (<S> > <S>) ; (<S> == <S>) ; (<P> == <P>)
        (<P> != <I>) ; (<T> == <S>) ; isinstance(<P>, Point) ; isinstance(<P>, int | Label)
        any(<B> for a in <T>) ; all(<B> for b in <T> if <B>) ; any(a > <I> for a in s.s if a)
        (<I> in range(<I>, <I>)) ; ((<I>, <I>) < (<I>, <I>)) ; (s.level == <I>)
        (Pair(<I>, <I>) == (<I>, 7)) ; ((<B>, 2) == (<I>, 2)) ; (items == list(<T>))
        <S>.isdisjoint(<T>) ; (<P> in (None, <P>)) ; (s.c == <I>) ; (type(<P>) is Point)
        any(*<T> for a in <T>) ; any(<G>) ; all(<G>) ; (<I> in <G>) ; bool(<G>) ; (<L> is <L>)
        <S>.isdisjoint(<G>) ; <S>.issuperset(<G>) ; (<A> == <A>) ; (<A> in <A>) ; (<A> < <A>)""",
    "T": """(<I>, <I>) ; (<T> + <T>) ; (*<T>, <I>) ; <T>[<I>:] ; <T>[:<I>] ; <T>[<I>:<I>] ; s.three[::-1]
        (<T> * 2) ; tuple(<I> for a in <T> if <B>) ; tuple([a + b for a in <T> for b in range(s.j)])
        tuple(sorted(<S>)) ; tuple(sorted(<T>, key=lambda a: <I>, reverse=<B>)) ; tuple(reversed(<T>))
        (<T> if <B> else <T>) ; (<T> or <T>) ; smtmc.updated(<T>, <I>, <I>)
        tuple(a - b for a, b in enumerate(<T>, <I>)) ; tuple(range(s.j, s.i))
        tuple(filter(None, map(abs, <T>))) ; tuple((<I>).to_bytes(2, "big"))
        tuple([*<T> for a in <T> if <B>]) ; tuple(*(a, <I>) for a in <T>) ; tuple(<G>)
        tuple(sorted(<G>, key=<F>))""",
    "G": """map(<F>, <G>) ; filter(<F>, <G>) ; (<I> for k in <G>) ; (k // <I> for k in <G> if <B>) ; <T> ; <L>
        (k + n for k in <G> for n in <G>) ; (k * n for k, n in zip(<G>, <G>, strict=<B>)) ; iter(<G>)
        (k + n for k, n in enumerate(<G>)) ; (k - n for k, n in itertools.pairwise(<G>)) ; reversed(<L>)
        return_argument(<G>) ; shift_lazily(<G>, <I>) ; (<G> if <B> else <G>) ; {0: <I>, 1: <I>}.values()
        (<F>(k) for k in <G>) ; [<G> for a in (1, 2)][0] ; (<G>, <G>)[<B>] ; range(s.j) ; (k for k in <A>)""",
    "F": """(lambda k: <I>) ; (lambda k, a=<I>: k + a) ; (<F> if <B> else <F>) ; create_adder(<I>)
        [lambda k: k + a for a in (1, 2)][0] ; (lambda k, items=<L>: len(items)) ; (lambda k: <F>(k) + b)""",
    "L": """list(<G>) ; (<L> if <B> else <L>) ; return_argument(<L>) ; <L>.copy() ; <L>[:] ; (<L> + <L>)
        (<L> or <L>)
        [<I>, <I>] ; ([<L>] * 2)[<B>] ; sum([], <L>) ; {0: <L>}[0]""",
    "A": """<I> ; <B> ; <T> ; <S> ; <P> ; <G> ; <L> ; (<A> if <B> else <A>) ; (<A> + <A>)
        (<A> & <A>) ; (<A> * <A>)
        (<A> - <A>) ; <A>[<A>] ; <A>[<A>:] ; sum(<A>, <A>) ; len(<A>) ; max(<A>, <A>)
        sorted(<A>) ; bytes(<A>)
        abs(<A>) ; list(<A>) ; TABLE.get(<A>) ; (<A>, <A>) ; [<A>] ; {<A>} ; reversed(<A>)
        enumerate(<A>, <A>)""",
    "S": """frozenset(<T>) ; (<S> | <S>) ; (<S> & {<I>, <I>}) ; (<S> - <S>) ; (<S> ^ <S>)
        <S>.union(<T>) ; frozenset({<I> for a in <S> if <B>}) ; (<S> if <B> else <S>)
        frozenset(a + b for a in <S> for b in <T>) ; frozenset({*<T> for a in <S>})
        frozenset(*<S> for a in <T>)""",
    "P": """max({Point(a, <I>) for a in <S>}, default=None) ; replace(Pair(<I>) if <B> else Point(3))
        Point(<I>, y=<I>) ; (<P> if <B> else <P>) ; (<P> or <P>) ; Label("a" if <B> else "b")
        (<P> and <I>) ; replace(q or Point(0), x=s.i) ; (None, <P>, <I>)[<I>]
        copy.replace(q or Point(0), x=s.i)""",
}
STATEMENTS = [
    *[
        "a = <I>",
        "b = <I>",
        "a, b = <I>, <I>",
        "u = <T>",
        "q = <P>",
        "b -= <I>",
        "a, *rest, b = <T>",
        "a, b = <T>",
    ],
    *["items.append(<I>)", "push_item(items, <I>)", "items[<I>] = <I>", "a = items.pop()", "items += <T>"],
    *["other = items\nitems = [<I>] if <B> else items\nother.insert(<I>, <I>)", "items[0] += <I>"],
    *["assert <B>", "if <B>:\n<N>", "if <I>:\n<N>\nelse:\n<N>", "if <B>:\n    return replace(s, out=<I>)"],
    *["if <B>:\n    raise ValueError", "if (b := <I>) > 0:\n<N>", "if <B>:\n    late = <I>\na = late"],
    *["for b in <T>:\n<N>", "for b in <T>:\n<N>\n    if <B>:\n        <X>\n<N>\nelse:\n<N>"],
    *["for a in range(2):\n    for b in <T>:\n        if <B>:\n            <X>\n<N>"],
    *["b = 0\nwhile b < s.i:\n    b += 1\n    if <B>:\n        <X>\n    a += <I> % 5"],
    *["match <P>:\n    case Point(0, b) | Point(b, 2):\n        a = b\n    case Label() if <B>: a = 9"],
    *["match <P>:\n    case None:\n        return None\n    case int(b) if b > <I>:\n        a = 4"],
    *["match <T>:\n    case []: a = 5\n    case [a]: pass\n    case [1 | 2, *_, b]:\n        a = 0"],
    *["match s.c, <I>:\n    case Color.RED, 0:\n        a = 8\n    case _, b if <B>:\n        return None"],
    *[
        "def add_offset(k):\n    return k + a\na = <I>\nb = add_offset(<I>)",
        "lazy = (k + s.j for k in <T>)\nb = sum(lazy)",
    ],
]
# Laziness, closures, mutation and ill-typed operands. Programs with these are often refused.
STATEMENTS_WITH_EFFECTS = [
    *["lazy = <G>", "lazy = <G>\n<M>\nu = tuple(lazy)", "lazy = <G>\n<M>\nb = next(iter(lazy), 9)"],
    *["function = <F>", "function = <F>\n<M>\nb = function(<I>)", "for a in (1, 2):\n    lazy = <G>"],
    *["for b in <G>:\n<N>", "for b in <G>:\n    if <B>:\n    <N>\n        <X>", "a, b = <G>"],
    *[
        "def function(k, log=[]):\n    log.append(k)\n    return len(log) + a",
        "other = <L>",
        "<L>.extend(<G>)",
    ],
    *[
        "def function(k):\n    nonlocal a\n    a += 1\n    return k",
        "other += <G>",
        "other *= 2",
        "<L>[:] = <G>",
    ],
    *["def function(k):\n    items.append(k)\n    return k", "push_item(<L>, <I>)", "<L>.remove(<I>)"],
    *["seen.update(<G>)", "seen.add(<I>)", "seen -= <S>", "seen.update(k + 1 for k in seen)"],
    *[
        "for k in <T>:\n    if <B>:\n        last = k\n    a = last",
        "unused = <A>",
        "q = <A>",
        "other += <A>",
    ],
]

# Exceptions, objects and dicts. O is a Tally, D a dict, and E the classes of an `except` clause.
LEAVES |= {
    "O": ["tally", "alias", "tally if s.b else alias"],
    "D": ["counts", "counts", "counts if s.b else {1: a}"],
    "E": ["Exception", "ValueError", "LimitError", "LookupError", "IndexError, ZeroDivisionError"],
}
STATEMENTS_WITH_OBJECTS = [
    *["try:\n<N>\nexcept <E>:\n<N>", "try:\n<N>\n<N>\nexcept <E>:\n    b = 7\nexcept <E>:\n<N>\nelse:\n<N>"]
    * 3,
    *["try:\n<N>\nfinally:\n<N>", "try:\n<N>\nexcept <E>:\n<N>\n    raise\nfinally:\n    a += 1"],
    *["try:\n    <O>.add(<I>)\n<N>\nexcept LimitError as error:\n    b = error.excess"] * 2,
    *["for b in <T>:\n    try:\n    <N>\n        if <B>:\n            <X>\n    finally:\n        a += 1"],
    *["for b in s.three:\n    try:\n    <N>\n    except <E>:\n        <X>\n<N>"],
    *["with contextlib.suppress(<E>):\n<N>", "if <B>:\n    raise LimitError(<I>)", "assert <B>, f'{<I>}'"],
    *[
        "a = <O>.add(<I>)",
        "<O>.total += <I>",
        "alias = Tally(<I>, <O>.log)",
        "alias = <O>",
        "<O>.log = items",
    ],
    *["u = tuple(<O>.add(k) for k in <T>)", "a = <O> == <O>", "a = <O>.log.pop(<I>)", "<O>.log.sort()"],
    *["<D>[<I>] = <I>", "<D>[<I>] += 1", "del <D>[<I>]", "a = <D>.pop(<I>, 0)", "a = <D>.setdefault(<I>, b)"],
    *[
        "counts = {k % 2: <I> for k in <T>}",
        "counts = <D> | {<I>: 1}",
        "a, b = <D>.popitem()",
        "u = tuple(<D>)",
    ],
    *[
        "del items[<I>]",
        "del items[<I>:<I>]",
        "items[<I>:<I>] = <T>",
        "u = <T>[<I>:<I>:-2]",
        "u = <T>[<I>::2]",
    ],
]
EXTRA_STATEMENTS = {None: [], "effects": STATEMENTS_WITH_EFFECTS * 2, "objects": STATEMENTS_WITH_OBJECTS * 2}


def expand_template(rng, template, depth, features):
    for sort in "IBTSPGFLAXODENM":
        while f"<{sort}>" in template:
            prefix, _, suffix = template.partition(f"<{sort}>")
            text = generate_fragment(rng, sort, depth, features)
            if sort in "NM":
                indentation = prefix.rpartition("\n")[2]
                text = indent(text, indentation + "    " * (sort == "N")).removeprefix(indentation)
            template = prefix + text + suffix
    return template


def generate_fragment(rng, sort, depth, features):
    """Return random source text of `sort`. N is an indented block, and M is a block without indentation."""
    if sort in "NM":
        productions = STATEMENTS + EXTRA_STATEMENTS[features] if depth > 0 else LEAVES["N"]
        return "\n".join(
            expand_template(rng, rng.choice(productions), depth - 1, features)
            for _ in range(rng.randint(1, 2))
        )
    if sort in "XODE" or (depth <= 0 and (sort not in "GFLA" or depth < 0)) or rng.random() < 0.3:
        leaf = rng.choice(LEAVES[sort])
        return f"({leaf})" if sort != "X" else leaf
    productions = [production.strip() for production in PRODUCTIONS[sort].replace("\n", " ; ").split(" ; ")]
    productions = [
        production
        for production in productions
        if features == "effects" or not re.search("<[GFLA]>", production)
    ]
    return expand_template(rng, rng.choice(productions), depth - 1, features)


def generate_random_body(rng, features=None):
    prologue = "    a, b, u, q, items = s.i, 2, s.t, s.p, [s.j]\n"
    prologue += "    other, seen, lazy, function = items, {s.i}, iter(s.three), lambda k: k - b\n"
    result = f"(a, b, u, q, tuple(items), tuple(other), frozenset(seen), <{rng.choice('IBTSP')}>)"
    if features == "objects":
        prologue += "    tally = alias = Tally(s.j)\n    counts = {0: s.i}\n"
        result = f"({result}, tally.total, tuple(alias.log), tally is alias, tuple(counts.items()))"
    epilogue = expand_template(
        rng, f"\n    return replace(s, out={result})\n", 1 if features else 3, features
    )
    return prologue + expand_template(rng, "<N>", 2, features) + epilogue


def find_mismatches(directory, body):
    """Return the states where the translation of `body` and CPython differ, or None if it is refused."""
    path = directory / "random_model.py"
    path.write_text(HEADER + body)
    # Sampling would run a refused program, which may not terminate.
    with patch("smtmc.frontends.python.result_sampling._explore_states"):
        model = load_model(Request(path))
    if model.warnings:
        return None
    evaluator = Evaluator(model)
    guard, *assignments = next(term for term in walk_terms(model.next) if isinstance(term, Action)).body.args
    cpython_terms = [guard, *(assignment.value for assignment in assignments)]

    def evaluate_outcome(terms, state):
        with suppress(EvaluationError):
            if evaluator.evaluate_term(terms[0], state) is FALSE:
                return "not enabled"
            return [evaluator.evaluate_term(term, state) for term in terms[1:]]
        return "raises"

    outcome_pairs = {
        state: (
            evaluate_outcome(cpython_terms, state),
            evaluate_outcome([term.body for term in cpython_terms], state),
        )
        for state in evaluator.generate_initial_states()
    }
    return {state: pair for state, pair in outcome_pairs.items() if pair[0] != pair[1]}


def compare_program(directory, program):
    """The last line of `program` is the expression whose value is compared."""
    *statements, expression = program.split("\n")
    body = "\n".join([*statements, f"return replace(s, out=({expression}))\n"])
    return find_mismatches(directory, indent(body, "    "))
