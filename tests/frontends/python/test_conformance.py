"""Conformance covers the state graph of a model, and shrinks what it finds."""

import asyncio
from dataclasses import dataclass, replace

import pytest

import smtmc

CAPACITY, MAX_RETRIES = 6, 3


@dataclass(frozen=True)
class Sender:
    queued: int = 0
    in_flight: int = 0
    retries: int = 0
    is_closing: bool = False


machine = smtmc.Machine(Sender())


@machine.action
def enqueue(state):
    if not state.is_closing and state.queued + state.in_flight < CAPACITY:
        return replace(state, queued=state.queued + 1)


@machine.action
def transmit(state):
    if state.queued:
        return replace(state, queued=state.queued - 1, in_flight=state.in_flight + 1)


@machine.action(count=[1, 2])
def acknowledge(state, count):
    if count <= state.in_flight:
        return replace(state, in_flight=state.in_flight - count, retries=0)


@machine.action
def time_out(state):
    if state.in_flight and state.retries < MAX_RETRIES:
        return replace(state, queued=state.queued + state.in_flight, in_flight=0, retries=state.retries + 1)


@machine.action
def shut_down(state):
    return None if state.is_closing else replace(state, is_closing=True)


class Implementation:
    def __init__(self, bug=None, log=None):
        self.bug, self.log = bug, [] if log is None else log
        self.queue, self.window, self.retries, self.is_closing, self.timeout_count = [], [], 0, False, 0

    def enqueue(self):
        self.log.append((self.observe(), "enqueue"))
        if not (self.bug == "full-queue" and len(self.queue) == CAPACITY - 1 and self.retries == 2):
            self.queue.append(object())

    def transmit(self):
        self.log.append((self.observe(), "transmit"))
        packet = self.queue.pop(0)
        if not (self.bug == "full-window" and len(self.window) == CAPACITY - 1 and self.is_closing):
            self.window.append(packet)

    def acknowledge(self, count):
        self.log.append((self.observe(), f"acknowledge({count})"))
        del self.window[:count]
        if not (self.bug == "stale-retries" and count == 2 and self.retries == MAX_RETRIES and self.window):
            self.retries = 0

    def time_out(self):
        self.log.append((self.observe(), "time_out"))
        self.timeout_count += 1
        if self.bug == "lost-window" and len(self.window) == 4 and len(self.queue) == 1 and self.retries:
            self.window.pop()
        self.queue, self.window = self.window + self.queue, []
        self.retries += 1 + (self.bug == "hidden-counter" and self.timeout_count == 5)

    def shut_down(self):
        self.log.append((self.observe(), "shut_down"))
        self.is_closing = not (self.bug == "late-close" and (len(self.window), self.retries) == (5, 3))

    def observe(self):
        return Sender(len(self.queue), len(self.window), self.retries, self.is_closing)


def test_the_default_run_takes_every_transition():
    log = []
    result = smtmc.conform(machine, lambda initial: Implementation(log=log))
    states = list(machine.initial)
    for state in states:
        states += {move.state for move in machine.moves(state)}.difference(states)
    transitions = {(state, str(move)) for state in states for move in machine.moves(state)}
    assert set(log) == transitions
    assert (result.verdict, result.distinct, result.warnings) == ("bounded", len(states), ())
    assert f"all {len(transitions)} transitions of 218 states" in result.message
    assert list(map(sum, zip(*result.coverage.values(), strict=True))) == [217, len(transitions)]


@pytest.mark.parametrize(
    ("bug", "step_count"),
    [("full-queue", 10), ("full-window", 13), ("stale-retries", 13), ("lost-window", 12), ("late-close", 17)],
)
def test_a_deep_bug_is_found_with_a_shortest_trace(bug, step_count):
    result = smtmc.conform(machine, lambda initial: Implementation(bug))
    assert (result.verdict, result.replayed) == ("violated", True)
    assert len(result.trace.steps) - 1 == step_count


def test_a_bug_in_hidden_state_is_found_and_shrunk():
    result = smtmc.conform(machine, lambda initial: Implementation("hidden-counter"))
    actions = [step.action for step in result.trace.steps]
    assert actions.count("time_out") == 5 and len(actions) <= 16


@pytest.mark.parametrize("settings", [{"max_transitions": 100}, {"steps": 4}])
def test_partial_coverage_is_reported(settings):
    result = smtmc.conform(machine, lambda initial: Implementation(), runs=5, **settings)
    assert (result.verdict, result.distinct) == ("bounded", None)
    assert "the nearest 5 transitions" in result.message and "not every transition" in result.warnings[0]


def test_a_constraint_bounds_the_graph():
    bounded = smtmc.Machine(Sender())
    bounded.action(enqueue)
    bounded.constraint(lambda state: state.queued < 2)
    assert "all 2 transitions" in smtmc.conform(bounded, lambda initial: Implementation(), runs=1).message


def test_conform_runs_inside_an_event_loop():
    async def run_conformance():
        return smtmc.conform(machine, lambda initial: Implementation("late-close"), runs=1)

    assert asyncio.run(run_conformance()).verdict == "violated"
