"""A lock server and two clients, as actors. After the toy model of gburd/libcmc.

BUG: with "grant-all" the server grants every request, with "forget" it loses its queue on a release, and
with "rewind" a client goes back to its first phase.
"""

from dataclasses import dataclass, replace
from enum import Enum, IntEnum, auto

import smtmc
from smtmc.actors import Actors, Event, Fired, Node, Output, Received, Reply, Requested, Send, SetTimer, World

BUG = smtmc.parameter("BUG", "none", ["none", "grant-all", "forget", "rewind"])
SERVER, CLIENTS = 0, (1, 2)


class Message(Enum):
    REQUEST = auto()
    GRANT = auto()
    RELEASE = auto()


class Phase(IntEnum):
    IDLE = 0
    WAITING = 1
    HOLDING = 2
    DONE = 3


@dataclass(frozen=True)
class Server:
    holder: int | None = None
    queue: tuple[int, ...] = ()


@dataclass(frozen=True)
class Client:
    number: int
    phase: Phase = Phase.IDLE


def step_server(server: Server, event: Event) -> tuple[Server, list[Output]]:
    match event:
        case Received(client, Message.REQUEST) if server.holder is None or BUG == "grant-all":
            return replace(server, holder=client), [Send(client, Message.GRANT)]
        case Received(client, Message.REQUEST) if len(server.queue) < len(CLIENTS):
            return replace(server, queue=(*server.queue, client)), []
        case Received(client, Message.RELEASE) if client == server.holder:
            if not server.queue or BUG == "forget":
                return Server(), []
            return Server(server.queue[0], server.queue[1:]), [Send(server.queue[0], Message.GRANT)]
    return server, []


def step_client(client: Client, event: Event) -> tuple[Client, list[Output]]:
    match client.phase, event:
        case Phase.IDLE, Requested():
            return replace(client, phase=Phase.WAITING), [Send(SERVER, Message.REQUEST)]
        case Phase.WAITING, Received(_, Message.GRANT):
            return replace(client, phase=Phase.HOLDING), [SetTimer()]
        case Phase.HOLDING, Fired():
            phase = Phase.IDLE if BUG == "rewind" else Phase.DONE
            return replace(client, phase=phase), [Send(SERVER, Message.RELEASE), Reply(client.number)]
    return client, []


system = Actors(
    [Node(Server(), step_server), *(Node(Client(number), step_client, requests=1) for number in CLIENTS)],
    network="bag" if smtmc.parameter("BAG", False) else "fifo",
    drops=smtmc.parameter("DROPS", 0),
    duplicates=smtmc.parameter("DUPLICATES", 0),
    crashes=smtmc.parameter("CRASHES", 0),
)


def count_holders(world: World) -> int:
    return sum(world.nodes[client].phase is Phase.HOLDING for client in CLIENTS)


@system.invariant
def mutex(world: World) -> bool:
    return count_holders(world) <= 1


@system.step_property
def phase_monotone(before: World, after: World) -> bool:
    return all(before.nodes[client].phase <= after.nodes[client].phase for client in CLIENTS)


@system.when_quiet
def all_replied(world: World) -> bool:
    return all(world.replies.count((client, client)) == 1 for client in CLIENTS)


@system.reachable
def lock_is_held(world: World) -> bool:
    return count_holders(world) > 0
