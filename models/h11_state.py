"""The connection state machine of the HTTP library h11, checked as it is.

BUG: with "sticky-proposal" a final response does not withdraw the client's proposal to switch protocols.
"""

import h11
from h11._state import _SWITCH_CONNECT, _SWITCH_UPGRADE, ConnectionState

import smtmc

BUG = smtmc.parameter("BUG", "none", ["none", "sticky-proposal"])
ROLES = h11.CLIENT, h11.SERVER

# For some illegal events, h11 0.16 raises AttributeError while it formats the protocol error.
machine = smtmc.ObjectMachine(ConnectionState, expected_errors=(h11.LocalProtocolError, AttributeError))


@machine.action(switch=[None, _SWITCH_CONNECT, _SWITCH_UPGRADE])
def request(connection: ConnectionState, switch: type | None) -> None:
    if switch and set(connection.states.values()) == {h11.IDLE}:
        connection.process_client_switch_proposal(switch)
    connection.process_event(h11.CLIENT, h11.Request)


@machine.action(
    answer=[
        (h11.InformationalResponse, None),
        (h11.InformationalResponse, _SWITCH_UPGRADE),
        (h11.Response, None),
        (h11.Response, _SWITCH_CONNECT),
    ]
)
def respond(connection: ConnectionState, answer: tuple[type, type | None]) -> None:
    proposals = connection.pending_switch_proposals
    connection.process_event(h11.SERVER, *answer)
    if BUG == "sticky-proposal":
        connection.pending_switch_proposals = proposals


@machine.action(role=ROLES, event=[h11.Data, h11.EndOfMessage, h11.ConnectionClosed])
def send(connection: ConnectionState, role: type, event: type) -> None:
    connection.process_event(role, event)


machine.action(ConnectionState.process_error, role=ROLES)
machine.action(ConnectionState.process_keep_alive_disabled)
machine.action(ConnectionState.start_next_cycle)


@machine.invariant
def reuse_needs_keep_alive(connection: ConnectionState) -> bool:
    return connection.keep_alive or h11.DONE not in connection.states.values()


@machine.invariant
def proposal_is_answered(connection: ConnectionState) -> bool:
    return not (connection.states[h11.SERVER] is h11.DONE and connection.pending_switch_proposals)


@machine.reachable
def protocol_switches(connection: ConnectionState) -> bool:
    return all(connection.states[role] is h11.SWITCHED_PROTOCOL for role in ROLES)
