"""States hold frozendicts and sentinels."""

from dataclasses import dataclass, replace

import pytest

import smtmc

FREE, OTHER_FREE = sentinel("FREE"), sentinel("FREE")


@dataclass(frozen=True)
class Locks:
    owners: frozendict = frozendict()
    last: object = FREE


machine = smtmc.Machine(Locks())


@machine.action(key=("a", "b"), client=(1, 2))
def acquire(state, key, client):
    if state.owners.get(key, FREE) is FREE:
        return Locks(state.owners | {key: client}, client)


@machine.action(key=lambda state: state.owners)
def release(state, key):
    owners = frozendict({other: client for other, client in state.owners.items() if other != key})
    return replace(state, owners=owners, last=OTHER_FREE)


@machine.invariant
def is_consistent(state):
    return state.last in (FREE, OTHER_FREE) or any(client == state.last for client in state.owners.values())


def has_free_key(state):
    return len(state.owners) < 2


@pytest.mark.parametrize("engine", ["reference", "interpreter", "native"])
def test_order_of_keys_is_ignored_and_sentinels_differ(engine):
    result = smtmc.bfs(machine, engine=engine)
    # No key: either sentinel. One key: its owner or a sentinel. Two keys: either owner.
    assert (result.verdict, result.distinct, result.warnings) == ("holds", 2 + 4 * 2 + 6, ())


def test_trace_is_formatted_saved_and_replayed(tmp_path):
    result = smtmc.bmc(machine, invariants=["has_free_key"], save=tmp_path / "trace.json")
    assert result.trace.order.format_value(result.trace.steps[0].state["owners"]) == "frozendict({})"
    assert smtmc.replay(machine, tmp_path / "trace.json", invariants=["has_free_key"]).kind == "invariant"


def test_export_has_the_same_states(tmp_path):
    assert smtmc.export(machine, format="tla", output=tmp_path / "Locks.tla").kind == "exported"
    assert smtmc.bfs(tmp_path / "Locks.tla").distinct == 16
