"""End-to-end tests of the modeling API: valid and invalid models, proofs, actors, logs and conformance."""

import json
import random
from dataclasses import dataclass, replace
from textwrap import dedent

import pytest

import smtmc
from smtmc.frontends.python import list_source_files
from smtmc.model.request import Request
from smtmc.result.text import as_text

PRELUDE = """\
import itertools
from dataclasses import dataclass, replace
from enum import Enum
from typing import Annotated, Literal
import smtmc
from smtmc.actors import *

@dataclass(frozen=True)
class S:
    n: int = 0
"""
MACHINE = "machine = smtmc.Machine(S())\n"
COUNTER = MACHINE + "@machine.action\ndef up(s):\n    return S(s.n + 1) if s.n < 3 else None\n"


@pytest.fixture
def write_model(tmp_path):
    def write_model(*parts):
        path = tmp_path / "model.py"
        path.write_text(PRELUDE + "".join(map(dedent, parts)), "utf-8")
        return path

    return write_model


@pytest.mark.parametrize(
    ("text", "kind", "message", "line"),
    [
        ("def f(:", "parse", "invalid syntax", "def f(:"),
        ("x = 1 // 0", "parse", "ZeroDivisionError", "x = 1 // 0"),
        ("raise SystemExit(0)", "parse", "SystemExit", "raise SystemExit(0)"),
        ("", "config", "should have one smtmc.Machine", None),
        (MACHINE + "other = smtmc.Machine(S(1))", "config", "several: machine, other", None),
        ("machine = smtmc.Machine(3)", "config", "frozen dataclass", None),
        ("machine = smtmc.Machine(S([1]))", "config", "cannot hold the list [1]", None),
        (MACHINE + "@machine.action\ndef f(s, k: int): pass", "config", "needs the values of k", "def f("),
        (MACHINE + "@machine.action(j=[1])\ndef f(s): pass", "config", "has no parameter j", "def f("),
        (MACHINE + "@machine.action(fair=True)\ndef f(s): pass", "config", "fair should be", "def f("),
        (MACHINE + "@machine.action\ndef f(s): return S([s.n])", "evaluation", "hold the list", "def f("),
        (
            MACHINE + "@machine.action\ndef f(s): return 4",
            "evaluation",
            "should return a S or None",
            "def f(",
        ),
        (MACHINE + "@machine.action\ndef f(s): exit()", "evaluation", "SystemExit", "def f("),
        ("@smtmc.proof\ndef f(x: int): pass", "config", "x, a parameter of f, needs a bounded", "def f("),
        ("@smtmc.proof\ndef f(x: Annotated[int, range(0)]): pass", "config", "nothing to prove", "def f("),
        (MACHINE + "@smtmc.proof\ndef f(): pass", "config", "both a machine and proofs", None),
    ],
)
def test_an_invalid_model_gets_a_located_error(write_model, text, kind, message, line):
    result = smtmc.bfs(write_model(text))
    assert (result.verdict, result.kind) == ("error", kind)
    assert message in result.message
    assert line is None or result.place.source.startswith(line)


@pytest.mark.parametrize("command", ["bfs", "bmc", "prove"])
@pytest.mark.parametrize(
    ("line", "kind", "message"),
    [
        ("assert s.n < 2, 'too many'", "assertion", "assertion failed: too many"),
        ("unused = (1, 2)[s.n]", "evaluation", "IndexError: tuple index out of range"),
    ],
)
def test_an_exception_has_a_trace_and_a_location(write_model, command, line, kind, message):
    result = getattr(smtmc, command)(
        write_model(MACHINE, f"@machine.action\ndef up(s):\n    {line}\n    return S(s.n + 1)")
    )
    assert (result.kind, result.message, len(result.trace.steps)) == (kind, message, 3)
    assert result.place.source.strip() == line


def test_a_terminal_state_is_a_deadlock_unless_it_may_end(write_model):
    assert smtmc.bmc(write_model(COUNTER)).kind == "deadlock"
    assert smtmc.bfs(write_model(COUNTER, "machine.may_end(lambda s: s.n == 3)")).verdict == "holds"
    assert smtmc.bfs(write_model(COUNTER, "machine.may_end(lambda s: s.n == 2)")).kind == "deadlock"
    assert smtmc.bfs(write_model(COUNTER, "machine.constraint(lambda s: s.n < 3)")).distinct == 3


def test_lambdas_on_one_line_are_distinguished(write_model):
    path = write_model(COUNTER, "machine.leads_to('goes_on', lambda s: s.n == 2, lambda s: s.n == 1)")
    result = smtmc.bmc(path, deadlock=False)
    assert (result.kind, len(result.trace.steps), result.warnings) == ("liveness", 3, ())


@pytest.mark.parametrize(("fair", "verdict"), [(None, "violated"), ("weak", "violated"), ("strong", "holds")])
def test_an_intermittently_enabled_action_needs_strong_fairness(write_model, fair, verdict):
    text = f"""
        @machine.action(fair="weak")
        def toggle(s): return S(1 - s.n) if s.n < 2 else None
        @machine.action(fair={fair!r}, to=lambda s: [2, 3] if s.n == 1 else [])
        def leave(s, to): return S(to)
        machine.leads_to("leaves", lambda s: True, lambda s: s.n >= 2)
        """
    assert smtmc.bfs(write_model(MACHINE, text), deadlock=False).verdict == verdict


def test_annotations_define_domains_even_if_too_large_to_enumerate(write_model):
    text = """
        @machine.action
        def add(s, big: smtmc.U32, sign: Literal[-1, 1], on: bool):
            return S(s.n + sign * big) if on else None
        @machine.invariant
        def avoids(s): return s.n != -3_000_000_001
        """
    result = smtmc.bmc(write_model(MACHINE, text), bound=1, deadlock=False)
    assert result.trace.steps[1].action == "add(3000000001, -1, True)"


def test_constants_override_parameters_of_the_same_type(write_model):
    text = """
        Mode = Enum("Mode", "FAST SLOW")
        defaults = dict(A=1, B=False, C="x", D=Mode.FAST, E=frozenset())
        values = [smtmc.parameter(*pair) for pair in defaults.items()]
        machine = smtmc.Machine(S(tuple(values)))
        """
    path = write_model(text)
    result = smtmc.bfs(path, constants={"A": -2, "B": True, "C": "7", "D": "SLOW", "E": [1, 2]})
    assert "n = (-2, True, '7', Mode.SLOW, {1, 2})" in as_text(result)
    for constants in {"A": "many"}, {"B": 1}, {"D": "OFF"}, {"Z": 1}:
        assert smtmc.bfs(path, constants=constants).kind == "config"
    assert smtmc.bfs(write_model(COUNTER), invariants=["up"]).message == "there is no state predicate up"


def test_true_and_1_are_different_states(write_model):
    assert smtmc.bfs(write_model("machine = smtmc.Machine(S(True), S(1))"), deadlock=False).distinct == 2


def test_files_with_a_bom_and_crlf_load_with_their_sibling_modules(tmp_path):
    directory = tmp_path / "my models"
    directory.mkdir()
    (directory / "core_rules.py").write_bytes(
        "def up(n):\r\n\treturn ('é', n + 1)[1] % 5".encode("utf-8-sig")
    )
    text = (
        PRELUDE + "import core_rules\n" + MACHINE + "@machine.action\ndef up(s): return S(core_rules.up(s.n))"
    )
    (directory / "queue.py").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    result = smtmc.bfs(directory / "queue.py", engine="native")
    assert (result.distinct, result.warnings) == (5, ())
    assert [path.name for path in list_source_files(Request(directory / "queue.py"))] == [
        "queue.py",
        "core_rules.py",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def f(x: smtmc.U32): 10 // (x - 77777)", "f(x=77777) raises ZeroDivisionError"),
        (
            "def f(b: Annotated[bytes, range(3)]): b[1] if b and b[0] == 9 else 0",
            "f(b=b'\\t') raises IndexError",
        ),
        ("def f(x: smtmc.U64): assert x + 1 < 1 << 64, 'wraps'", "raises AssertionError: wraps"),
        ("def f(x: smtmc.U8 | None): x + 1", "f(x=None) raises TypeError"),
        ("def f(): assert False", "f() raises AssertionError"),
    ],
)
def test_a_failed_proof_reports_its_arguments(write_model, text, message):
    result = smtmc.prove(write_model("@smtmc.proof\n", text))
    assert (result.verdict, result.property, result.place.source) == ("violated", "f", text)
    assert message in result.message


@pytest.mark.parametrize(
    ("unwind", "step", "verdict"), [(8, "x >> 1", "holds"), (7, "x >> 1", "unknown"), (8, "x", "unknown")]
)
def test_a_loop_bound_that_is_too_small_is_unknown(write_model, unwind, step, verdict):
    result = smtmc.prove(
        write_model(f"@smtmc.proof(unwind={unwind})\ndef f(x: smtmc.U8):\n    while x:\n        x = {step}")
    )
    assert result.verdict == verdict
    assert verdict == "holds" or (result.place.source.strip(), "unwind" in result.message) == (
        "while x:",
        True,
    )


DISK = """
    @dataclass(frozen=True)
    class Disk:
        seen: int = 0
        durable: int = 0
    def store(disk, record): return replace(disk, durable=record)
    """


@pytest.mark.parametrize("command", ["bfs", "bmc"])
@pytest.mark.parametrize(
    ("step", "apply", "message"),
    [
        ("replace(s, seen=next(counter) & 1), []", "store", "determinism"),
        ("replace(s, durable=1), []", "store", "durable state: node 0 changes it"),
        (
            "s, [Persist(1)] * isinstance(e, Requested)",
            "lambda s, r: Disk(r, r)",
            "changes the volatile state",
        ),
        ("s, [Send(0, 1), Send(0, 2)]", "store", "more than max_messages=8"),
        ("s, [Persist(1), Persist(1)]", "store", "more than max_writes=2"),
        ("s, [Reply(1), Wake()]", "store", "more than max_replies=8"),
        ("s, [Send(5, 1)]", "store", "sends to 5, which is no node"),
    ],
)
def test_actors_enforce_determinism_durability_and_limits(write_model, command, step, apply, message):
    text = f"""
        counter = itertools.count()
        def step(s, e): return {step}
        system = Actors([Node(Disk(), step, requests=1, apply={apply})])
        """
    result = getattr(smtmc, command)(write_model(DISK, text))
    assert result.kind in ("assertion", "evaluation") and message in result.message


def test_a_reply_before_the_flush_is_lost_in_a_crash(write_model):
    text = """
        EARLY = smtmc.parameter("EARLY", False)
        def step(s, e):
            match e:
                case Requested(): return s, [Persist(7), SetTimer("t"), *[Reply(7)] * EARLY]
                case Flushed(value): return s, [CancelTimer("t"), Wake("w"), Reply(value)]
            return s, []
        system = Actors([Node(Disk(), step, requests=1, apply=store)], crashes=1)
        @system.when_quiet
        def kept(world): return not world.replies or world.nodes[0].durable == 7
        """
    path = write_model(DISK, text)
    assert (result := smtmc.crosscheck(path)).verdict == "holds" and not result.warnings
    trace = smtmc.bmc(path, constants={"EARLY": True}).trace
    assert [step.action for step in trace.steps[1:]] == ["request(0)", "crash(0, 0)"]


def test_enabled_actions_do_not_depend_on_node_state(models):
    system, rng = smtmc.load_machine(models / "lock_server.py", DROPS=1, CRASHES=1), random.Random(0)
    world = system.initial[0]
    for _ in range(200):
        server, *clients = world.nodes
        phases = list(type(clients[0].phase))
        random_nodes = (
            replace(
                server, holder=rng.choice([None, 1, 2]), queue=tuple(rng.choices([1, 2], k=rng.randrange(3)))
            ),
            *(replace(client, phase=rng.choice(phases)) for client in clients),
        )
        moves = list(system.moves(world))
        assert list(map(str, system.moves(replace(world, nodes=random_nodes)))) == list(map(str, moves))
        world = rng.choice(moves).state if moves else system.initial[0]


def test_a_trace_of_actors_has_their_events(models):
    trace = smtmc.bfs(models / "lock_server.py", constants={"BUG": "rewind"}).trace
    assert [tuple(event) for step in trace.steps[2:] for event in step.events] == [
        ("receive", "node 0", "REQUEST", "node 1"),
        ("send", "node 0", "GRANT", "node 1"),
        ("receive", "node 1", "GRANT", "node 0"),
        ("local", "node 1", "fire 0", None),
        ("send", "node 1", "RELEASE", "node 0"),
        ("local", "node 1", "reply 1", None),
    ]


def test_replay_matches_a_json_lines_log(models, tmp_path):
    def replay_log(*states, tail=""):
        (tmp_path / "log.jsonl").write_text("\r\n".join(map(json.dumps, states)) + "\n\n" + tail, "utf-8-sig")
        return smtmc.replay(
            models / "session_gating.py", tmp_path / "log.jsonl", constants=constants, **options
        )

    constants, options = {"CLIENTS": 1}, {"invariants": ["privilege_was_held"], "show": ["len(log)"]}
    start = {"sessions": [{"login": None, "queue": []}]}
    logged_in = {"sessions": [{"login": {"user": 1, "privileges": [24, 2, 20, 21]}}]}
    result = replay_log(start, logged_in, {"sessions": [{"queue": ["PING"]}]})
    assert (result.verdict, result.trace.steps[-1].watched) == ("bounded", {"len(log)": 1})
    assert "state 2 does not fit" in replay_log(start, {"sessions": [{"queue": ["PING", "PING"]}]}).message
    assert replay_log(start, tail="{oops").place.line == 3


@dataclass(frozen=True)
class Tally:
    count: int = 0


class Driver:
    def __init__(self, initial):
        self.count = initial.count

    def add(self, amount):
        self.count = (self.count + amount) % 6

    def observe(self):
        return Tally(self.count)


def test_conformance_finds_a_mismatch_in_a_synchronous_driver():
    machine = smtmc.Machine(Tally())

    @machine.action(amount=[1, 3])
    def add(tally, amount):
        return Tally(tally.count + amount)

    result = smtmc.conform(machine, Driver)
    assert [step.action for step in result.trace.steps] == ["Init", "add(3)", "add(3)"]
    assert "count = 0 where the model has 6" in result.message
    assert (
        smtmc.conform(machine, Driver, view=lambda tally: Tally(tally.count % 6), runs=20).verdict
        == "bounded"
    )
    assert "no method for observe, add" in smtmc.conform(machine, lambda initial: None).message
    assert "raises ZeroDivisionError" in smtmc.conform(machine, lambda initial: 1 / 0).message
