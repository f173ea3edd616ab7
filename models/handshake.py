"""A server completes each handshake or times out. After the handshake specification of leynos/mxd.

BUG: "any-version" accepts an unsupported version, and "late" times out one tick too late.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto

import smtmc

CLIENTS = range(smtmc.parameter("CLIENTS", 3))
TIMEOUT = smtmc.parameter("TIMEOUT", 5)
BUG = smtmc.parameter("BUG", "none", ["none", "any-version", "late"])


class Stage(Enum):
    IDLE = auto()
    WAITING = auto()
    GREETED = auto()
    READY = auto()
    BAD_PROTOCOL = auto()
    BAD_VERSION = auto()
    TIMED_OUT = auto()


@dataclass(frozen=True)
class Connection:
    stage: Stage = Stage.IDLE
    waited: int = 0
    protocol_ok: bool = False
    version_ok: bool = False

    def validate_greeting(self) -> Stage:
        if not self.protocol_ok:
            return Stage.BAD_PROTOCOL
        return Stage.READY if self.version_ok or BUG == "any-version" else Stage.BAD_VERSION

    def advance_clock(self) -> Connection:
        if self.stage is not Stage.WAITING:
            return self
        has_timed_out = (self.waited if BUG == "late" else self.waited + 1) == TIMEOUT
        return replace(self, waited=self.waited + 1, stage=Stage.TIMED_OUT if has_timed_out else self.stage)


@dataclass(frozen=True)
class Server:
    connections: tuple[Connection, ...] = (Connection(),) * len(CLIENTS)

    def replace_connection(self, client: int, connection: Connection) -> Server:
        return Server(smtmc.updated(self.connections, client, connection))


machine = smtmc.Machine(Server())


@machine.action(client=CLIENTS)
def connect(server: Server, client: int) -> Server | None:
    is_free = server.connections[client].stage is Stage.IDLE
    return server.replace_connection(client, Connection(Stage.WAITING)) if is_free else None


@machine.action(client=CLIENTS)
def greet(server: Server, client: int, protocol_ok: bool, version_ok: bool) -> Server | None:
    connection = server.connections[client]
    if connection.stage is not Stage.WAITING:
        return None
    return server.replace_connection(
        client, Connection(Stage.GREETED, connection.waited, protocol_ok, version_ok)
    )


@machine.action(client=CLIENTS)
def answer(server: Server, client: int) -> Server | None:
    connection = server.connections[client]
    if connection.stage is not Stage.GREETED:
        return None
    return server.replace_connection(client, replace(connection, stage=connection.validate_greeting()))


@machine.action
def tick(server: Server) -> Server | None:
    successor = Server(tuple(connection.advance_clock() for connection in server.connections))
    return None if successor == server else successor


@machine.action(client=CLIENTS)
def hang_up(server: Server, client: int) -> Server | None:
    is_pending = server.connections[client].stage in (Stage.IDLE, Stage.WAITING, Stage.GREETED)
    return None if is_pending else server.replace_connection(client, Connection())


@machine.invariant
def never_waits_too_long(server: Server) -> bool:
    return all(
        connection.waited < TIMEOUT for connection in server.connections if connection.stage is Stage.WAITING
    )


@machine.invariant
def answers_are_true(server: Server) -> bool:
    def is_consistent(connection: Connection) -> bool:
        match connection.stage:
            case Stage.READY:
                return connection.protocol_ok and connection.version_ok
            case Stage.BAD_PROTOCOL:
                return not connection.protocol_ok
            case Stage.BAD_VERSION:
                return connection.protocol_ok and not connection.version_ok
            case Stage.TIMED_OUT:
                return connection.waited >= TIMEOUT
        return True

    return all(map(is_consistent, server.connections))
