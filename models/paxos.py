"""Single-decree Paxos as a write-once register, checked for linearizability.

The protocol is Lamport's. The state, the clients and the network are those of Stateright's example, so the
two have the same number of states. Every server is proposer, acceptor and learner, and leads at most once.

BUG: with "own-value" a leader proposes its client's value whatever its quorum has accepted, with
"stale-accept" an acceptor breaks its promise, and with "early-read" a server answers before it has learned.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from register_clients import EMPTY, Read, Response, Write, create_clients, step_register

import smtmc
from smtmc.actors import Actors, Event, Node, Output, Received, Send

BUG = smtmc.parameter("BUG", "none", ["none", "own-value", "stale-accept", "early-read"])
CLIENT_COUNT = smtmc.parameter("CLIENTS", 2)
SERVERS = range(smtmc.parameter("SERVERS", 3))
QUORUM = len(SERVERS) // 2 + 1


class Ballot(NamedTuple):
    round: int
    leader: int


class Proposal(NamedTuple):
    client: int
    value: int


class Vote(NamedTuple):
    ballot: Ballot
    proposal: Proposal


@dataclass(frozen=True)
class Prepare:
    ballot: Ballot


@dataclass(frozen=True)
class Promise:
    ballot: Ballot
    vote: Vote | None


@dataclass(frozen=True)
class Accept:
    vote: Vote


@dataclass(frozen=True)
class Accepted:
    ballot: Ballot


@dataclass(frozen=True)
class Decide:
    vote: Vote


@dataclass(frozen=True)
class Server:
    id: int
    ballot: Ballot
    vote: Vote | None = None
    has_learned: bool = False
    # As a leader: its proposal, the promise of each server, and the servers that have accepted.
    proposal: Proposal | None = None
    promises: tuple[Promise | None, ...] = (None,) * len(SERVERS)
    acceptors: frozenset[int] = frozenset()


def broadcast_message(server: Server, message: object) -> list[Output]:
    return [Send(peer, message) for peer in SERVERS if peer != server.id]


def start_ballot(server: Server, proposal: Proposal) -> tuple[Server, list[Output]]:
    ballot = Ballot(server.ballot.round + 1, server.id)
    promises = smtmc.updated(server.promises, server.id, Promise(ballot, server.vote))
    server = replace(server, ballot=ballot, proposal=proposal, promises=promises)
    return server, broadcast_message(server, Prepare(ballot))


def count_promise(server: Server, acceptor: int, promise: Promise) -> tuple[Server, list[Output]]:
    server = replace(server, promises=smtmc.updated(server.promises, acceptor, promise))
    promises = [promise for promise in server.promises if promise is not None]
    if len(promises) != QUORUM:
        return server, []
    votes = [promise.vote for promise in promises if promise.vote is not None]
    proposal = max(votes).proposal if votes and BUG != "own-value" else server.proposal
    assert proposal is not None
    vote = Vote(server.ballot, proposal)
    server = replace(server, proposal=proposal, vote=vote, acceptors=server.acceptors | {server.id})
    return server, broadcast_message(server, Accept(vote))


def count_acceptance(server: Server, acceptor: int) -> tuple[Server, list[Output]]:
    server = replace(server, acceptors=server.acceptors | {acceptor})
    if len(server.acceptors) != QUORUM:
        return server, []
    assert server.proposal is not None
    decisions = broadcast_message(server, Decide(Vote(server.ballot, server.proposal)))
    return replace(server, has_learned=True), [*decisions, Send(server.proposal.client, Response(None))]


def step_server(server: Server, event: Event) -> tuple[Server, list[Output]]:
    match event:
        case Received(client, Read()) if server.has_learned or BUG == "early-read":
            return server, [Send(client, Response(server.vote.proposal.value if server.vote else EMPTY))]
        case _ if server.has_learned:
            pass
        case Received(client, Write(value)) if server.proposal is None:
            return start_ballot(server, Proposal(client, value))
        case Received(leader, Prepare(ballot)) if ballot > server.ballot:
            return replace(server, ballot=ballot), [Send(leader, Promise(ballot, server.vote))]
        case Received(acceptor, Promise(ballot) as promise) if ballot == server.ballot:
            return count_promise(server, acceptor, promise)
        case Received(leader, Accept(vote)) if vote.ballot >= server.ballot or BUG == "stale-accept":
            return replace(server, ballot=vote.ballot, vote=vote), [Send(leader, Accepted(vote.ballot))]
        case Received(acceptor, Accepted(ballot)) if ballot == server.ballot:
            return count_acceptance(server, acceptor)
        case Received(_, Decide(vote)):
            return replace(server, ballot=vote.ballot, vote=vote, has_learned=True), []
    return server, []


system = Actors(
    [
        *(Node(Server(server, Ballot(0, 0)), step_server) for server in SERVERS),
        *create_clients(CLIENT_COUNT, len(SERVERS)),
    ],
    network=smtmc.parameter("NETWORK", "mailbox", ["mailbox", "duplicating"]),
    max_messages=6 * CLIENT_COUNT,
)
system.require_linearizability(step_register, EMPTY)
