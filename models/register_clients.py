"""The specification of a register, and the clients that paxos.py and abd.py share.

Each client writes its own value at one server, and then reads at the next server.
"""

from dataclasses import dataclass, replace

from smtmc.actors import Event, Invoke, Node, Output, Received, Return, Send, Started

EMPTY = 0


@dataclass(frozen=True)
class Write:
    value: int


@dataclass(frozen=True)
class Read:
    pass


@dataclass(frozen=True)
class Response:
    """`value` is None for a write."""

    value: int | None


def step_register(value: int, request: Write | Read) -> tuple[int, int | None]:
    return (request.value, None) if isinstance(request, Write) else (value, value)


@dataclass(frozen=True)
class Client:
    """`requests` has each request that is not yet answered, addressed to its server."""

    requests: tuple[Send, ...]


def issue_request(client: Client) -> list[Output]:
    return [Invoke(client.requests[0].message), client.requests[0]] if client.requests else []


def step_client(client: Client, event: Event) -> tuple[Client, list[Output]]:
    match event:
        case Started():
            return client, issue_request(client)
        case Received(_, Response(value)) if client.requests and is_answer(client.requests[0].message, value):
            client = replace(client, requests=client.requests[1:])
            return client, [Return(value), *issue_request(client)]
    return client, []


def is_answer(request: Write | Read, value: int | None) -> bool:
    return isinstance(request, Write) == (value is None)


def create_clients(client_count: int, server_count: int) -> list[Node]:
    """Return the clients, which must follow the servers in the list of nodes."""
    scripts = [
        (Send(index % server_count, Write(index + 1)), Send((index + 1) % server_count, Read()))
        for index in range(client_count)
    ]
    return [Node(Client(script), step_client, starts=True) for script in scripts]
