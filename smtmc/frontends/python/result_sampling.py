"""Samples the results that a function returns during a short exploration of a machine under CPython."""

import random
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from types import CodeType
from typing import Any

from smtmc.frontends.python.modeling.machine import Machine
from smtmc.frontends.python.monitoring import record_results
from smtmc.frontends.python.tuning import TUNING


def sample_results(machine: Machine[Any], predicates: list[Callable[..., Any]], code: CodeType) -> list[Any]:
    """Return results of `code`, which the actions of `machine` or the state `predicates` call."""
    with record_results(code) as results:
        _explore_states(machine, predicates)
    return results


def _explore_states(machine: Machine[Any], predicates: list[Callable[..., Any]]) -> None:
    """Take random walks. The search itself reports any exception, with a trace."""
    rng, call_count = random.Random(0), 0
    constraints = [entry.functions[0] for entry in machine.properties if entry.role == "constraint"]
    step_properties = [entry.functions[0] for entry in machine.properties if entry.role == "step"]
    while call_count < TUNING.max_sampled_calls:
        state = rng.choice(machine.initial)
        for _ in range(TUNING.max_sampled_walk_steps):
            successors = []
            call_count += 1
            for predicate in predicates:
                with suppress(Exception, SystemExit):
                    predicate(state)
            with suppress(Exception, SystemExit):
                for action in machine.rules.values() if all(test(state) for test in constraints) else ():
                    for args in islice(action.enumerate_arguments(state), TUNING.max_arguments_per_state):
                        call_count += 1
                        if (successor := action.function(state, *args)) is not None:
                            successors.append(successor)
            if not successors or call_count >= TUNING.max_sampled_calls:
                break
            previous, state = state, rng.choice(successors)
            for predicate in step_properties:
                with suppress(Exception, SystemExit):
                    predicate(previous, state)
