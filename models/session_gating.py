"""A server acts on a request only with the privileges that the session has when the request is handled.

After the session model of leynos/mxd. With LOG, the state has every effect so far and the model is
infinite; without, it has none.

BUG: "no-privilege-check" lets any user who is logged in do anything.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto

import smtmc

CLIENTS = range(smtmc.parameter("CLIENTS", 2))
LOG = smtmc.parameter("LOG", True)
BUG = smtmc.parameter("BUG", "none", ["none", "no-privilege-check"])
QUEUE_SIZE = 2


class Request(Enum):
    PING = auto()
    USER_INFO = auto()
    FILE_LIST = auto()
    NEWS_CATEGORIES = auto()
    POST_ARTICLE = auto()
    CLIENT_INFO = auto()


REQUIRED_BIT = {
    Request.FILE_LIST: 2,
    Request.NEWS_CATEGORIES: 20,
    Request.POST_ARTICLE: 21,
    Request.CLIENT_INFO: 24,
}


@dataclass(frozen=True)
class Login:
    user: int
    privileges: frozenset[int]


@dataclass(frozen=True)
class Session:
    login: Login | None = None
    queue: tuple[Request, ...] = ()


class Refusal(Enum):
    UNAUTHENTICATED = auto()
    INSUFFICIENT = auto()


@dataclass(frozen=True)
class Authenticated:
    client: int
    user: int


@dataclass(frozen=True)
class LoggedOut:
    client: int


@dataclass(frozen=True)
class Rejected:
    client: int
    request: Request
    reason: Refusal


@dataclass(frozen=True)
class PlainDone:
    client: int
    request: Request


@dataclass(frozen=True)
class PrivilegedDone:
    client: int
    request: Request
    bit: int
    privileges: frozenset[int]


Effect = Authenticated | LoggedOut | Rejected | PlainDone | PrivilegedDone


@dataclass(frozen=True)
class Server:
    sessions: tuple[Session, ...] = (Session(),) * len(CLIENTS)
    log: tuple[Effect, ...] = ()

    def apply_step(self, client: int, session: Session, *effects: Effect) -> Server:
        return Server(smtmc.updated(self.sessions, client, session), self.log + effects if LOG else ())


def handle_request(client: int, login: Login | None, request: Request) -> Effect:
    if request is Request.PING:
        return PlainDone(client, request)
    if login is None:
        return Rejected(client, request, Refusal.UNAUTHENTICATED)
    bit = REQUIRED_BIT.get(request)
    if bit is None:
        return PlainDone(client, request)
    if bit not in login.privileges and BUG != "no-privilege-check":
        return Rejected(client, request, Refusal.INSUFFICIENT)
    return PrivilegedDone(client, request, bit, login.privileges)


machine = smtmc.Machine(Server())


@machine.action(client=CLIENTS, user=range(1, len(CLIENTS) + 1))
def log_in(server: Server, client: int, user: int, privileged: bool) -> Server | None:
    session = server.sessions[client]
    if session.login is not None:
        return None
    login = Login(user, frozenset(REQUIRED_BIT.values() if privileged else ()))
    return server.apply_step(client, replace(session, login=login), Authenticated(client, user))


@machine.action(client=CLIENTS)
def log_out(server: Server, client: int) -> Server | None:
    session = server.sessions[client]
    return (
        None
        if session.login is None
        else server.apply_step(client, replace(session, login=None), LoggedOut(client))
    )


@machine.action(client=CLIENTS)
def send(server: Server, client: int, request: Request) -> Server | None:
    session = server.sessions[client]
    if len(session.queue) == QUEUE_SIZE:
        return None
    return server.apply_step(client, replace(session, queue=(*session.queue, request)))


@machine.action(client=CLIENTS, position=range(QUEUE_SIZE))
def deliver(server: Server, client: int, position: int) -> Server | None:
    session = server.sessions[client]
    if position >= len(session.queue):
        return None
    rest = session.queue[:position] + session.queue[position + 1 :]
    return server.apply_step(
        client, replace(session, queue=rest), handle_request(client, session.login, session.queue[position])
    )


@machine.reachable
def full_queue(server: Server) -> bool:
    return any(len(session.queue) == QUEUE_SIZE for session in server.sessions)


if LOG:

    @machine.invariant
    def authenticated_first(server: Server) -> bool:
        authenticated_clients: frozenset[int] = frozenset()
        for effect in server.log:
            match effect:
                case Authenticated(client):
                    authenticated_clients |= {client}
                case PrivilegedDone(client) if client not in authenticated_clients:
                    return False
        return True

    @machine.invariant
    def privilege_was_held(server: Server) -> bool:
        return all(
            effect.bit in effect.privileges for effect in server.log if isinstance(effect, PrivilegedDone)
        )

    def has_rejected(server: Server, reason: Refusal) -> bool:
        return any(isinstance(effect, Rejected) and effect.reason is reason for effect in server.log)

    @machine.reachable
    def rejects_stranger(server: Server) -> bool:
        return has_rejected(server, Refusal.UNAUTHENTICATED)

    @machine.reachable
    def rejects_unprivileged(server: Server) -> bool:
        return has_rejected(server, Refusal.INSUFFICIENT)

    @machine.reachable
    def serves_privileged(server: Server) -> bool:
        return any(isinstance(effect, PrivilegedDone) for effect in server.log)
