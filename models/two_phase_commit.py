"""Two-phase commit, after Gray and Lamport's "Consensus on Transaction Commit".

The state is that of Stateright's example: a message stays in the set once it is sent. The managers are
interchangeable, and SYMMETRY=True makes a search use that.

BUG: with "majority" the coordinator commits once most managers are prepared, and with "unilateral" a
prepared manager may still abort.
"""

from dataclasses import dataclass, replace
from enum import Enum

import smtmc

BUG = smtmc.parameter("BUG", "none", ["none", "majority", "unilateral"])
Manager = Enum("Manager", [f"M{number}" for number in range(1, smtmc.parameter("MANAGERS", 3) + 1)])
Phase = Enum("Phase", "WORKING PREPARED COMMITTED ABORTED")


@dataclass(frozen=True)
class Transaction:
    phases: frozendict[Manager, Phase] = frozendict.fromkeys(Manager, Phase.WORKING)
    sent_votes: frozenset[Manager] = frozenset()
    received_votes: frozenset[Manager] = frozenset()
    # The coordinator's state, which it announces at once.
    decision: Phase | None = None


machine = smtmc.Machine(Transaction())
if smtmc.parameter("SYMMETRY", False):
    machine.add_symmetry(Manager)


def set_phase(state: Transaction, manager: Manager, phase: Phase) -> Transaction:
    return replace(state, phases=state.phases | {manager: phase})


@machine.action
def prepare(state: Transaction, manager: Manager) -> Transaction | None:
    if state.phases[manager] is not Phase.WORKING:
        return None
    return replace(set_phase(state, manager, Phase.PREPARED), sent_votes=state.sent_votes | {manager})


@machine.action
def abort_locally(state: Transaction, manager: Manager) -> Transaction | None:
    phase = state.phases[manager]
    may_abort = phase is Phase.WORKING or (BUG == "unilateral" and phase is Phase.PREPARED)
    return set_phase(state, manager, Phase.ABORTED) if may_abort else None


@machine.action(manager=lambda state: state.sent_votes)
def receive_vote(state: Transaction, manager: Manager) -> Transaction | None:
    return None if state.decision else replace(state, received_votes=state.received_votes | {manager})


@machine.action(decision=[Phase.COMMITTED, Phase.ABORTED])
def announce_decision(state: Transaction, decision: Phase) -> Transaction | None:
    quorum = len(Manager) // 2 + 1 if BUG == "majority" else len(Manager)
    if state.decision or (decision is Phase.COMMITTED and len(state.received_votes) < quorum):
        return None
    return replace(state, decision=decision)


@machine.action
def learn_decision(state: Transaction, manager: Manager) -> Transaction | None:
    return set_phase(state, manager, state.decision) if state.decision else None


@machine.invariant
def managers_agree(state: Transaction) -> bool:
    return not {Phase.COMMITTED, Phase.ABORTED} <= set(state.phases.values())


@machine.reachable
def all_commit(state: Transaction) -> bool:
    return all(state.phases[manager] is Phase.COMMITTED for manager in Manager)
