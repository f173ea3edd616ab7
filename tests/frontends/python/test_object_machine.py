"""`ObjectMachine` checks a mutable object through snapshots that lose nothing."""

import io
import random
import re
import threading
from collections import Counter, OrderedDict, defaultdict, deque
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from functools import partial
from textwrap import dedent

import h11
import pytest
from h11._state import ConnectionState

import smtmc
from smtmc.model.errors import EvaluationError

MISSING = object()


@dataclass(slots=True)
class Stream:
    chunks: list = field(default_factory=list)
    owner: object = None

    def __getstate__(self):
        return {}


def restore_copy(create):
    machine = smtmc.ObjectMachine(create)
    return machine.restore_object(machine.initial[0])


def test_a_copy_has_equal_values_of_the_same_types():
    def create_values():
        return [
            *(True, 1, -0.0, 1j, "a", b"a", bytearray(b"a"), None, range(3), Decimal("1.50"), Fraction(1, 3)),
            *({2: [], 1: ()}, {1, 2}, frozenset({(1,)}), frozendict(a=1), deque([1], 2), Counter("aab")),
            *(OrderedDict(b=1, a=2), defaultdict(list, a=[1]), re.compile("a+"), Stream([1]), ValueError(3)),
        ]

    assert repr(restore_copy(create_values)) == repr(create_values())
    buffer, rng = restore_copy(lambda: (io.BytesIO(b"ab"), random.Random(1)))
    assert (buffer.read(), rng.random()) == (b"ab", random.Random(1).random())


def test_a_copy_keeps_aliases_cycles_closures_and_global_identities():
    def create_graph():
        stream = Stream()
        stream.owner = [stream, MISSING, object(), {object()}]
        return stream, stream.chunks, lambda: stream, partial(stream.chunks.append, 1), stream.__getstate__

    stream, chunks, get_stream, append_chunk, method = restore_copy(create_graph)
    append_chunk()
    assert stream.chunks is chunks and chunks == [1]
    assert stream.owner[0] is get_stream() is method.__self__ is stream and stream.owner[1] is MISSING


@pytest.mark.parametrize("create", [threading.Lock, lambda: (item for item in "ab")])
def test_an_attribute_that_cannot_be_copied_is_named(create):
    with pytest.raises(EvaluationError, match=r"Stream\.owner holds a (lock|generator)"):
        smtmc.ObjectMachine(lambda: Stream(owner=create()))


@pytest.fixture
def check_pool(tmp_path):
    def check_pool(text, **settings):
        (path := tmp_path / "pool.py").write_text(POOL + dedent(text))
        return smtmc.bfs(path, **settings)

    return check_pool


POOL = """\
import itertools, smtmc
SHARED, SERIALS = [], itertools.count()
class Pool:
    def __init__(self):
        self.slots = [[], []]
machine = smtmc.ObjectMachine(Pool, expected_errors=KeyError)
"""


def test_an_argument_may_be_a_part_of_the_object(check_pool):
    text = """
        @machine.action(slot=lambda pool: [slot for slot in pool.slots if len(slot) < 2])
        def fill(pool, slot):
            slot.append(0)
            raise KeyError
        def is_not_full(pool): return pool.slots != [[0, 0], [0, 0]]
        """
    assert check_pool(text).distinct == 9
    assert len(check_pool(text, invariants=["is_not_full"]).trace.steps) == 5


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("pool.serial = next(SERIALS)", "differs from its restored copy"),
        ("pool.log = SHARED; SHARED.append(1)", "changes the module-level object SHARED"),
        ("return Pool()", "must change its argument in place"),
        ("pool.slots[2].clear()", "IndexError"),
    ],
)
def test_an_effect_that_a_snapshot_would_lose_is_an_error(check_pool, statement, message):
    result = check_pool(f"@machine.action\ndef step(pool): {statement}")
    assert result.verdict == "error" and message in result.message


def test_h11_has_the_states_of_a_search_with_deepcopy(models):
    machine = smtmc.load_machine(models / "h11_state.py")
    calls = [
        (action.function.__wrapped__, machine.restore_object(replace(machine.initial[0], object=args)))
        for action in machine.rules.values()
        for args in action.enumerate_arguments(None)
    ]
    connections = [ConnectionState()]
    for connection in connections:
        for function, args in calls:
            with suppress(h11.LocalProtocolError, AttributeError):
                function(successor := deepcopy(connection), *args)
            if vars(successor) not in map(vars, connections):
                connections.append(successor)
    result = smtmc.bfs(models / "h11_state.py")
    assert (result.verdict, result.distinct, result.warnings) == ("holds", len(connections), ())
    buggy = smtmc.bfs(models / "h11_state.py", constants={"BUG": "sticky-proposal"})
    assert (buggy.property, len(buggy.trace.steps)) == ("proposal_is_answered", 4)
