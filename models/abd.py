"""The replicated register of Attiya, Bar-Noy and Dolev, checked for linearizability.

The state, the clients and the network are those of Stateright's example, so the two have the same number of
states. A server coordinates one operation at a time: it queries a quorum, and then stores at a quorum.

BUG: with "same-clock" a write does not advance the clock, with "lost-store" a replica acknowledges a version
that it has not stored, and with "local-read" a read returns the local copy. The last two need SERVERS=3.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from register_clients import EMPTY, Read, Response, Write, create_clients, step_register

import smtmc
from smtmc.actors import Actors, Event, Node, Output, Received, Send

BUG = smtmc.parameter("BUG", "none", ["none", "same-clock", "lost-store", "local-read"])
CLIENT_COUNT = smtmc.parameter("CLIENTS", 2)
SERVERS = range(smtmc.parameter("SERVERS", 2))
QUORUM = len(SERVERS) // 2 + 1


class Version(NamedTuple):
    clock: int
    writer: int
    value: int


@dataclass(frozen=True)
class Job:
    """Identifies an operation, as a client makes each request once."""

    client: int
    request: Write | Read


@dataclass(frozen=True)
class Query:
    job: Job


@dataclass(frozen=True)
class Report:
    job: Job
    version: Version


@dataclass(frozen=True)
class Store:
    job: Job
    version: Version


@dataclass(frozen=True)
class Stored:
    job: Job


@dataclass(frozen=True)
class Querying:
    job: Job
    reports: frozenset[tuple[int, Version]]


@dataclass(frozen=True)
class Storing:
    job: Job
    response: Response
    replicas: frozenset[int]


@dataclass(frozen=True)
class Server:
    id: int
    version: Version
    phase: Querying | Storing | None = None


def broadcast_message(server: Server, message: object) -> list[Output]:
    return [Send(peer, message) for peer in SERVERS if peer != server.id]


def store_version(server: Server, version: Version) -> Server:
    return replace(server, version=max(server.version, version))


def count_report(server: Server, phase: Querying) -> tuple[Server, list[Output]]:
    if len(phase.reports) < QUORUM:
        return replace(server, phase=phase), []
    version = max(version for _, version in phase.reports)
    response = Response(version.value)
    if isinstance(request := phase.job.request, Write):
        clock = version.clock if BUG == "same-clock" else version.clock + 1
        version, response = Version(clock, server.id, request.value), Response(None)
    server = replace(
        store_version(server, version), phase=Storing(phase.job, response, frozenset({server.id}))
    )
    return server, broadcast_message(server, Store(phase.job, version))


def count_replica(server: Server, phase: Storing) -> tuple[Server, list[Output]]:
    if len(phase.replicas) < QUORUM:
        return replace(server, phase=phase), []
    return replace(server, phase=None), [Send(phase.job.client, phase.response)]


def step_server(server: Server, event: Event) -> tuple[Server, list[Output]]:
    match event, server.phase:
        case Received(client, Read()), _ if BUG == "local-read":
            return server, [Send(client, Response(server.version.value))]
        case Received(client, Write() | Read() as request), None:
            phase = Querying(Job(client, request), frozenset({(server.id, server.version)}))
            return replace(server, phase=phase), broadcast_message(server, Query(phase.job))
        case Received(peer, Query(job)), _:
            return server, [Send(peer, Report(job, server.version))]
        case Received(peer, Report(job, version)), Querying() as phase if job == phase.job:
            return count_report(server, replace(phase, reports=phase.reports | {(peer, version)}))
        case Received(peer, Store(job, version)), _:
            return server if BUG == "lost-store" else store_version(server, version), [
                Send(peer, Stored(job))
            ]
        case Received(peer, Stored(job)), Storing() as phase if job == phase.job:
            return count_replica(server, replace(phase, replicas=phase.replicas | {peer}))
    return server, []


system = Actors(
    [
        *(Node(Server(server, Version(0, server, EMPTY)), step_server) for server in SERVERS),
        *create_clients(CLIENT_COUNT, len(SERVERS)),
    ],
    network="mailbox",
    max_messages=4 * CLIENT_COUNT * len(SERVERS),
)
system.require_linearizability(step_register, EMPTY)
