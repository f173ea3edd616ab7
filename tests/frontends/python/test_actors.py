"""The networks, start events and histories of actors."""

import random
from collections import Counter
from itertools import permutations
from textwrap import dedent

import pytest

import smtmc
from smtmc.actors import Actors, Invoke, Node, Received, Reply, Return, Send, Started
from smtmc.engines.bfs import bfs
from smtmc.engines.bfs.messages.search import MessageSearch
from smtmc.frontends.python.assembly import CheckSelection, assemble_model
from smtmc.frontends.python.loader import load_expressions
from smtmc.frontends.python.modeling.actors.history import is_serializable, record_operations
from smtmc.frontends.python.modeling.codec import Codec
from smtmc.model.errors import UnsupportedError
from smtmc.model.request import Request
from smtmc.options import BfsOptions


def step_register(value, request):
    return (value, value) if request is None else (request, None)


def is_serializable_by_permutation(intervals, is_real_time):
    """Each interval has a node, its start and end times, a request and a response."""
    complete = {interval for interval in intervals if interval[2] is not None}
    for length in range(len(complete), len(intervals) + 1):
        for order in permutations(intervals, length):
            value, is_valid = 0, complete <= set(order)
            for index, (node, start, end, request, response) in enumerate(order):
                value, expected = step_register(value, request)
                is_valid &= end is None or response == expected
                is_valid &= not any(
                    later[2] is not None and later[2] < start and (is_real_time or later[0] == node)
                    for later in order[index + 1 :]
                )
            if is_valid:
                return True
    return False


def test_consistency_agrees_with_its_definition_on_random_histories():
    rng, verdicts = random.Random(0), set()
    for _ in range(300):
        history, intervals, pending = (), [], {}
        for time in range(7):
            node = rng.randrange(2)
            if node in pending and rng.random() < 0.9:
                interval = pending.pop(node)
                interval[2], interval[4] = time, None if interval[3] else rng.randrange(2)
                history = record_operations(history, node, (Return(interval[4]),))
            else:
                intervals.append([node, time, None, rng.choice([None, None, 1, 2]), None])
                pending[node] = intervals[-1]
                history = record_operations(history, node, (Invoke(intervals[-1][3]),))
        verdict = tuple(is_serializable(history, step_register, 0, mode) for mode in (True, False))
        assert verdict == tuple(
            is_serializable_by_permutation(list(map(tuple, intervals)), mode) for mode in (True, False)
        )
        verdicts.add(verdict)
    assert verdicts == {(True, True), (False, True), (False, False)}


def list_reachable_states(system):
    states = list(system.initial)
    for state in states:
        states += {move.state for move in system.moves(state)}.difference(states)
    return states


def step_sender(state, event):
    return state, [Send(1, "tick"), Send(1, "tick"), Send(1, "open")] if event == Started() else []


def step_counter(count, event):
    """Ignore each tick until the message "open", and count up to 4 of them."""
    if event == Received(0, "open") and count is None:
        return 0, []
    return count + 1 if event == Received(0, "tick") and count in range(4) else count, []


@pytest.mark.parametrize(
    ("network", "faults", "final_counts"),
    [
        ("fifo", {}, {0}),
        ("bag", {}, {0, 1, 2}),
        ("mailbox", {}, {2}),
        ("mailbox", {"duplicates": 1}, {2, 3}),
        ("mailbox", {"drops": 1}, {None, 1, 2}),
        ("duplicating", {}, {4}),
        ("duplicating", {"drops": 1}, {None, 0, 1, 2, 3, 4}),
    ],
)
def test_each_network_has_its_quiet_states(network, faults, final_counts):
    system = Actors([Node(0, step_sender, starts=True), Node(None, step_counter)], network=network, **faults)
    assert {
        world.nodes[1] for world in list_reachable_states(system) if system.is_quiet(world)
    } == final_counts


@pytest.fixture
def check_client(tmp_path):
    def check_client(outputs, requirement="linearizability", command=smtmc.bfs):
        text = f"""
            from smtmc.actors import *
            def step(state, event):
                return state, {outputs}
            system = Actors([Node(node, step, requests=1) for node in range(2)], network="mailbox")
            system.require_{requirement}(lambda value, request: (request or value, value), 0)
            """
        (path := tmp_path / "model.py").write_text(dedent(text))
        return command(path)

    return check_client


def test_a_stale_read_is_sequentially_consistent_but_not_linearizable(check_client):
    outputs = "[Invoke(state), Return(0)]"
    assert check_client(outputs, "sequential_consistency").verdict == "holds"
    for command in smtmc.bfs, smtmc.bmc:
        result = check_client(outputs, command=command)
        assert (result.property, result.warnings) == ("linearizable", ())
        assert [event.text for event in result.trace.steps[2].events] == ["request", "invoke 0", "return 0"]


def test_a_history_without_a_response_does_not_pass(check_client):
    assert check_client("[Invoke(1)]").property == "operation_completes"


def search_messages(system):
    """Run the search of messages, which needs no translation."""
    selection = CheckSelection([item for item in system.properties if item.is_checked], {}, True)
    model, _ = assemble_model("model", system, selection, UnsupportedError("a test"))
    search = MessageSearch(model, BfsOptions(), model.message_system)
    search.expand_states()
    return search


@pytest.mark.parametrize(("model", "counts"), [("abd", (544, 875)), ("paxos", (16_668, 32_971))])
def test_a_register_has_the_state_count_of_stateright(models, model, counts):
    result = search_messages(smtmc.load_machine(models / f"{model}.py")).build_result()
    assert (result.verdict, result.distinct, result.generated) == ("holds", *counts)


@pytest.mark.parametrize(
    ("model", "constants", "trace_length"),
    [
        ("abd", {"BUG": "same-clock"}, 13),
        ("abd", {"BUG": "lost-store", "SERVERS": 3}, 13),
        ("abd", {"BUG": "local-read", "SERVERS": 3}, 9),
        ("paxos", {"BUG": "own-value"}, 18),
        ("paxos", {"BUG": "stale-accept"}, 18),
        ("paxos", {"BUG": "early-read"}, 9),
    ],
)
def test_a_planted_bug_breaks_linearizability(models, model, constants, trace_length):
    result = search_messages(smtmc.load_machine(models / f"{model}.py", **constants)).build_result()
    assert (result.property, len(result.trace.steps), result.replayed) == ("linearizable", trace_length, True)


def create_random_system(seed, network):
    """Each node handles at most two messages, by a random table. Copies of a message are frequent."""

    def step(state, event):
        node, count = state
        rng = random.Random(f"{seed} {state} {event}")
        if event != Started() and (count == 2 or rng.random() < 0.2):
            return state, []
        outputs = [Send(rng.randrange(2), rng.randrange(2)) for _ in range(rng.randint(1, 3))]
        return (node, count + (event != Started())), outputs + [Reply(count)] * (rng.random() < 0.3)

    return Actors([Node((node, 0), step, starts=True) for node in range(2)], network=network, max_messages=16)


@pytest.mark.parametrize("network", ["mailbox", "duplicating"])
@pytest.mark.parametrize("seed", [0, 2])
def test_the_search_of_messages_finds_the_states_of_the_actions(seed, network):
    system = create_random_system(seed, network)
    search, states = search_messages(system), list_reachable_states(system)
    assert search.generated_count == 1 + sum(len(list(system.moves(state))) for state in states)
    codec = Codec()
    assert Counter(state for level in search.levels for state in level) == Counter(
        tuple(map(codec.encode_value, vars(state).values())) for state in states
    )


@pytest.mark.parametrize(
    ("outputs", "message"),
    [
        ([Send(0, 1)] * 2, "more than max_messages=8"),
        ([Return()], "no pending Invoke"),
        ([Send(1, 1)], "no node"),
    ],
)
def test_the_search_of_messages_reports_an_error_with_its_trace(outputs, message):
    def step(state, event):
        return state, [Send(0, 1)] if event == Started() else outputs

    result = search_messages(Actors([Node(0, step, starts=True)], network="mailbox")).build_result()
    assert (result.kind, result.replayed) == ("evaluation", True) and message in result.message


@pytest.mark.parametrize(
    ("output", "condition", "engine"),
    [
        ("Reply(1)", "len(world.replies) < 2", "messages"),
        ("Reply(1)", "world.nodes[0] < 2", "interpreter"),
        ("SetTimer()", "not world.replies", "interpreter"),
    ],
)
def test_the_search_of_messages_runs_only_where_it_is_exact(tmp_path, monkeypatch, output, condition, engine):
    text = f"""
        from smtmc.actors import *
        def step(count, event):
            if event == Fired(0):
                return count, [Reply(0)]
            return (0, [Send(0, 1), Send(0, 2)]) if event == Started() else (count + 1, [{output}])
        system = Actors([Node(0, step, starts=True)], network="mailbox")
        system.invariant(lambda world: {condition})
        """
    (path := tmp_path / "model.py").write_text(dedent(text))
    monkeypatch.setattr(bfs, "_warm_up", lambda *_: False)
    monkeypatch.setattr(bfs, "is_kernel_compiled", lambda: True)
    model, _ = load_expressions(Request(path), [])
    result = bfs.run_bfs(model, BfsOptions(workers=1), lambda _: None)
    assert (result.kind, result.engine, len(result.trace.steps)) == ("invariant", engine, 3)


def test_the_search_of_messages_keeps_true_and_one_apart(tmp_path):
    text = """
        from smtmc.actors import *
        def step(state, event):
            if event == Started():
                return None, [Send(0, "bool"), Send(0, "int")]
            return (True if event.message == "bool" else 1) if state is None else state, []
        system = Actors([Node(None, step, starts=True)], network="duplicating")
        """
    (path := tmp_path / "model.py").write_text(dedent(text))
    model, _ = load_expressions(Request(path), [])
    search = MessageSearch(model, BfsOptions(), model.message_system)
    search.expand_states()
    assert search.build_result().distinct == 3
