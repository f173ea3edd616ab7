"""An actor system: deterministic nodes in a nondeterministic environment.

The environment has a network, timers, disks and clients. `Actors` is a `Machine` written in the translatable
subset of Python. Each part of the world is updated by a function of that part and of a node's outputs alone,
so that a search can memoize it on few values.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import wraps
from typing import Any, Literal

from smtmc.frontends.python.modeling.actors.events import (
    CancelTimer,
    Event,
    Fired,
    Flushed,
    Invoke,
    Output,
    Persist,
    Received,
    Reply,
    Requested,
    Reset,
    Restarted,
    Return,
    Send,
    SetTimer,
    Started,
    Wake,
    Woken,
)
from smtmc.frontends.python.modeling.actors.history import (
    History,
    SequentialStep,
    has_complete_operation,
    is_serializable,
    record_operations,
)
from smtmc.frontends.python.modeling.actors.networks import NETWORKS, Bag, Contents, MailboxNetwork, Outbox
from smtmc.frontends.python.modeling.machine import Machine, Property, updated
from smtmc.frontends.python.modeling.truthiness import check_predicate
from smtmc.model.errors import ConfigError


@dataclass(frozen=True)
class Node:
    """`step(state, event)` returns the next state and the outputs. Clients send `requests` requests.

    `apply(state, record)` makes a record durable, by changing the state's field `durable` and no other.
    With `starts`, the initial world is the one after the node's step on `Started()`.
    """

    initial: Any
    step: Callable[[Any, Event], tuple[Any, Iterable[Output]]]
    requests: int = 0
    apply: Callable[[Any, Any], Any] | None = None
    starts: bool = False


@dataclass(frozen=True)
class World:
    """Each tuple up to `requests` has an item for each node. The kind of network defines `network`."""

    nodes: tuple[Any, ...]
    network: Contents
    timers: tuple[frozenset[Any], ...]
    wakes: tuple[frozenset[Any], ...]
    resets: tuple[frozenset[int], ...]
    writes: tuple[tuple[Any, ...], ...]
    requests: tuple[int, ...]
    drops: int
    duplicates: int
    crashes: int
    # Pairs of a node and a value, in chronological order.
    replies: tuple[tuple[int, Any], ...] = ()
    history: History = ()


def require_determinism[T](step: Callable[..., T], *args: Any) -> T:
    result = step(*args)
    if step(*args) != result:
        raise AssertionError(f"determinism: two calls of {args[0].step.__name__} on {args[1:]} differ")
    return result


def _call_step(node: Node, state: Any, event: Event) -> tuple[Any, tuple[Output, ...]]:
    after, outputs = node.step(state, event)
    return after, tuple(outputs)


def has_effect(before: Any, after: Any, outputs: tuple[Output, ...]) -> bool:
    """Return False for a step that ignores its event."""
    return bool(outputs or after != before)


def _update_timers(timers: frozenset[Any], outputs: tuple[Output, ...]) -> frozenset[Any]:
    for output in outputs:
        match output:
            case SetTimer(timer):
                timers |= {timer}
            case CancelTimer(timer):
                timers -= {timer}
    return timers


def _select_messages(outputs: tuple[Output, ...], receiver: int) -> tuple[Any, ...]:
    return tuple(output.message for output in outputs if isinstance(output, Send) and output.to == receiver)


def _add_wakes(wakes: frozenset[Any], outputs: tuple[Output, ...]) -> frozenset[Any]:
    return wakes | {output.wake for output in outputs if isinstance(output, Wake)}


class Actors(Machine[World]):
    """Nodes are numbered from 0. Exceeding a `max_*` limit is an error; it never prunes the search."""

    def __init__(
        self,
        nodes: Sequence[Node],
        *,
        network: Literal["fifo", "bag", "mailbox", "duplicating"] = "fifo",
        drops: int = 0,
        duplicates: int = 0,
        crashes: int = 0,
        max_messages: int = 8,
        max_writes: int = 2,
        max_replies: int = 8,
    ) -> None:
        if network not in NETWORKS:
            raise ConfigError(f"invalid network={network!r}: expected one of {', '.join(NETWORKS)}")
        if duplicates and network not in ("bag", "mailbox"):
            raise ConfigError(f'duplicates={duplicates} requires network="bag" or network="mailbox"')
        self._nodes, self._node_ids = tuple(nodes), range(len(nodes))
        self.network: Any = NETWORKS[network](self._node_ids, max_messages)
        self._has_connections = network == "fifo"
        self._has_mailboxes = isinstance(self.network, MailboxNetwork)
        self._has_disk = tuple(hasattr(node.initial, "durable") for node in nodes)
        if any(node.apply and not has_disk for node, has_disk in zip(nodes, self._has_disk, strict=True)):
            raise ConfigError("a node with `apply` needs a field `durable` in its state")
        self._max_writes, self._max_replies = max_writes, max_replies
        empty_sets, empty_tuples = (frozenset[Any](),) * len(nodes), ((),) * len(nodes)
        world = World(
            nodes=tuple(node.initial for node in nodes),
            network=self.network.create_contents(),
            timers=empty_sets,
            wakes=empty_sets,
            resets=empty_sets,
            writes=empty_tuples,
            requests=tuple(node.requests for node in nodes),
            drops=drops,
            duplicates=duplicates,
            crashes=crashes,
        )
        super().__init__(self._start_nodes(world))
        self._add_actions(drops, duplicates, crashes)
        self.may_end(lambda world: True)
        self._built_in_rules = dict(self.rules)

    @property
    def only_exchanges_messages(self) -> bool:
        """Whether only `deliver_event` is enabled, until a node outputs SetTimer, Wake or Persist."""
        world = self.initial[0]
        return (
            type(self) is Actors
            and self._has_mailboxes
            and self.rules == self._built_in_rules
            and len(self.initial) == 1
            and not any((world.drops, world.duplicates, world.crashes, *world.requests))
            and not any(world.timers + world.wakes + world.writes)
        )

    def _start_nodes(self, world: World) -> World:
        """Return `world` after each `Started` event. No operation completes, so their order has no effect."""
        for node in self._node_ids:
            if self._nodes[node].starts:
                world = self._dispatch_event(world, node, Started())
        if has_complete_operation(world.history):
            raise ConfigError("a node outputs Return on Started(), which would order the starts of the nodes")
        return world

    def _add_actions(self, drops: int, duplicates: int, crashes: int) -> None:
        node_ids = self._node_ids
        deliver: Any
        drop: Any
        duplicate: Any
        if self._has_mailboxes:
            deliver, drop, duplicate = self.deliver_event, self.drop_event, self.duplicate_event
            fault_domains = {"node": node_ids, "event": _get_mailbox_events}
            delivery_domains = {"node": node_ids, "event": self._get_deliverable_events}
        else:
            deliver, drop, duplicate = self.deliver, self.drop, self.duplicate
            delivery_domains = fault_domains = {
                "sender": node_ids,
                "receiver": node_ids,
                "message": self._get_deliverable_messages,
            }
        self.action(deliver, **delivery_domains)
        self.action(self.fire, node=node_ids, timer=lambda world, node: world.timers[node])
        self.action(self.wake, node=node_ids, wake=lambda world, node: world.wakes[node])
        self.action(self.flush, node=[node for node in node_ids if self._nodes[node].apply])
        self.action(self.request, node=[node for node in node_ids if self._nodes[node].requests])
        if drops:
            self.action(drop, **fault_domains)
        if duplicates:
            self.action(duplicate, **fault_domains)
        if crashes:
            self.action(self.crash, node=node_ids, flushed=range(self._max_writes + 1))
        if (drops or crashes) and self._has_connections:
            self.action(self.reset, node=node_ids, peer=node_ids)

    def when_quiet[T](self, predicate: Callable[[World], T]) -> Callable[[World], T]:
        """Mark a predicate that must hold in each quiescent state, where only no-op timers can fire."""
        check_predicate(predicate)
        check = wraps(predicate)(lambda world: not self.is_quiet(world) or predicate(world))
        self.add(Property("invariant", predicate.__name__, (check,)))
        return predicate

    def require_linearizability(self, step: SequentialStep, initial: Any) -> None:
        """Add the invariant `linearizable`. `step(state, request)` returns the next state and a response."""
        self._require_consistency("linearizable", step, initial, is_real_time=True)

    def require_sequential_consistency(self, step: SequentialStep, initial: Any) -> None:
        """Add the invariant `sequentially_consistent`, with `step` as for `require_linearizability`."""
        self._require_consistency("sequentially_consistent", step, initial, is_real_time=False)

    def _require_consistency(self, name: str, step: SequentialStep, initial: Any, is_real_time: bool) -> None:
        def is_consistent(world: World) -> bool:
            return is_serializable(world.history, step, initial, is_real_time)

        def operation_completes(world: World) -> bool:
            return has_complete_operation(world.history)

        is_consistent.__name__ = name
        self.invariant(is_consistent)
        # A history with no response is consistent with any specification.
        if all(other.name != operation_completes.__name__ for other in self.properties):
            self.reachable(operation_completes)

    def is_quiet(self, world: World) -> bool:
        # An undeliverable message in a channel implies a pending reset notice, so all can be counted.
        return not (
            world.crashes
            or (
                any(self._get_deliverable_events(world, node) for node in self._node_ids)
                if self._has_mailboxes
                else any(channel for row in world.network for channel in row)
            )
            or any(world.wakes + world.resets + world.writes + world.requests)
            or any(
                self.fire(world, node, timer) != world
                for node in self._node_ids
                for timer in world.timers[node]
            )
        )

    def _get_deliverable_messages(self, world: World, sender: int, receiver: int) -> Any:
        channel = world.network[sender][receiver]
        return () if sender in world.resets[receiver] else self.network.get_deliverable_messages(channel)

    def _get_deliverable_events(self, world: World, node: int) -> frozenset[Received]:
        return self._select_handled_events(node, world.nodes[node], world.network[node])

    def _select_handled_events(self, node: int, state: Any, mailbox: Bag) -> frozenset[Received]:
        """Return the events in `mailbox` on which `node` changes its `state` or has an output."""
        # Here and not in a send, so that a search memoizes the two together.
        self.network.check_capacity(mailbox, node)
        return frozenset(event for event, _ in mailbox if self._is_handled(node, state, event))

    def _is_handled(self, node: int, state: Any, event: Received) -> bool:
        return has_effect(state, *self.step_node(node, state, event))

    def step_node(
        self, node: int, state: Any, event: Event, call: Callable[..., Any] = require_determinism
    ) -> tuple[Any, tuple[Output, ...]]:
        after, outputs = call(_call_step, self._nodes[node], state, event)
        if self._has_disk[node] and after.durable != state.durable:
            raise AssertionError(f"durable state: node {node} changes it on {event}; only `apply` may")
        for output in outputs:
            self._check_output(node, output)
        return after, outputs

    def _route_step(self, node: int, state: Any, event: Event) -> tuple[Any, tuple[Output, ...], Outbox]:
        after, outputs = self.step_node(node, state, event)
        return after, outputs, tuple(_select_messages(outputs, receiver) for receiver in self._node_ids)

    def _check_output(self, node: int, output: Output) -> None:
        match output:
            case Send(to) if to not in self._node_ids:
                raise ValueError(f"node {node} sends to {to!r}, which is no node; expected {self._node_ids}")
            case Persist() if self._nodes[node].apply is None:
                raise ValueError(f"node {node} persists a record, but has no `apply`; pass one to Node")
            case Send() | SetTimer() | CancelTimer() | Persist() | Wake() | Reply() | Invoke() | Return():
                return
        raise TypeError(
            f"node {node} outputs {output!r}; expected Send, SetTimer, CancelTimer, Persist, Wake, Reply, "
            "Invoke or Return"
        )

    def _dispatch_event(self, world: World, node: int, event: Event) -> World:
        state, outputs, outbox = self._route_step(node, world.nodes[node], event)
        outbox = tuple(() if peer in world.resets[node] else outbox[peer] for peer in self._node_ids)
        replies, history = self.record_outputs(world.replies, world.history, node, outputs)
        return replace(
            world,
            nodes=updated(world.nodes, node, state),
            network=self.network.send_messages(world.network, node, outbox),
            timers=updated(world.timers, node, _update_timers(world.timers[node], outputs)),
            wakes=updated(world.wakes, node, _add_wakes(world.wakes[node], outputs)),
            writes=updated(world.writes, node, self._add_writes(world.writes[node], node, outputs)),
            replies=replies,
            history=history,
        )

    def record_outputs(
        self, replies: Any, history: History, node: int, outputs: tuple[Output, ...]
    ) -> tuple[Any, History]:
        """Return `replies` and `history` after the `outputs` of `node`."""
        return self._add_replies(replies, node, outputs), record_operations(history, node, outputs)

    def _add_writes(self, writes: tuple[Any, ...], node: int, outputs: tuple[Output, ...]) -> tuple[Any, ...]:
        writes += tuple(output.record for output in outputs if isinstance(output, Persist))
        if len(writes) > self._max_writes:
            raise OverflowError(
                f"node {node} has more than max_writes={self._max_writes} pending writes; raise it"
            )
        return writes

    def _add_replies(self, replies: tuple[Any, ...], node: int, outputs: tuple[Output, ...]) -> Any:
        replies += tuple((node, output.value) for output in outputs if isinstance(output, Reply))
        if len(replies) > self._max_replies:
            raise OverflowError(
                f"there are more than max_replies={self._max_replies} replies; raise the limit"
            )
        return replies

    def _apply_record(self, node: int, state: Any, record: Any) -> Any:
        apply = self._nodes[node].apply
        assert apply is not None
        after = apply(state, record)
        if replace(after, durable=state.durable) != state:
            raise AssertionError(
                f"durable state: applying {record!r} changes the volatile state of node {node}"
            )
        return after

    def _disconnect_peer(self, world: World, node: int, peer: int) -> World:
        """Empty both channels between `node` and `peer`, and queue a reset notice for `peer`."""
        network = self.network.clear_channel(
            self.network.clear_channel(world.network, node, peer), peer, node
        )
        return replace(
            world, network=network, resets=updated(world.resets, peer, world.resets[peer] | {node})
        )

    def deliver_event(self, world: World, node: int, event: Received) -> World:
        network = self.network.consume_message(world.network, node, event)
        return self._dispatch_event(replace(world, network=network), node, event)

    def drop_event(self, world: World, node: int, event: Received) -> World | None:
        if not world.drops:
            return None
        world = replace(world, drops=world.drops - 1)
        if self._has_connections:
            return self._disconnect_peer(self._disconnect_peer(world, event.sender, node), node, event.sender)
        return replace(world, network=self.network.remove_message(world.network, node, event))

    def duplicate_event(self, world: World, node: int, event: Received) -> World | None:
        if not world.duplicates:
            return None
        network = self.network.add_message(world.network, node, event)
        return replace(world, network=network, duplicates=world.duplicates - 1)

    def deliver(self, world: World, sender: int, receiver: int, message: Any) -> World:
        return self.deliver_event(world, receiver, Received(sender, message))

    def drop(self, world: World, sender: int, receiver: int, message: Any) -> World | None:
        return self.drop_event(world, receiver, Received(sender, message))

    def duplicate(self, world: World, sender: int, receiver: int, message: Any) -> World | None:
        return self.duplicate_event(world, receiver, Received(sender, message))

    def fire(self, world: World, node: int, timer: Any) -> World:
        world = replace(world, timers=updated(world.timers, node, world.timers[node] - {timer}))
        return self._dispatch_event(world, node, Fired(timer))

    def wake(self, world: World, node: int, wake: Any) -> World:
        world = replace(world, wakes=updated(world.wakes, node, world.wakes[node] - {wake}))
        return self._dispatch_event(world, node, Woken(wake))

    def flush(self, world: World, node: int) -> World | None:
        if not (pending := world.writes[node]):
            return None
        nodes = updated(world.nodes, node, self._apply_record(node, world.nodes[node], pending[0]))
        world = replace(world, nodes=nodes, writes=updated(world.writes, node, pending[1:]))
        return self._dispatch_event(world, node, Flushed(pending[0]))

    def request(self, world: World, node: int) -> World | None:
        if not (remaining_requests := world.requests[node]):
            return None
        world = replace(world, requests=updated(world.requests, node, remaining_requests - 1))
        return self._dispatch_event(world, node, Requested(self._nodes[node].requests - remaining_requests))

    def reset(self, world: World, node: int, peer: int) -> World | None:
        if peer not in world.resets[node]:
            return None
        world = replace(world, resets=updated(world.resets, node, world.resets[node] - {peer}))
        return self._dispatch_event(world, node, Reset(peer))

    def crash(self, world: World, node: int, flushed: int) -> World | None:
        """Restart `node` after the first `flushed` of its pending writes have become durable."""
        if not world.crashes or flushed > len(world.writes[node]):
            return None
        state, initial_state = world.nodes[node], self._nodes[node].initial
        for index in range(flushed):
            state = self._apply_record(node, state, world.writes[node][index])
        world = replace(
            world,
            network=self.network.clear_loopback(world.network, node),
            nodes=updated(
                world.nodes,
                node,
                replace(initial_state, durable=state.durable) if self._has_disk[node] else initial_state,
            ),
            timers=updated(world.timers, node, frozenset()),
            wakes=updated(world.wakes, node, frozenset()),
            resets=updated(world.resets, node, frozenset()),
            writes=updated(world.writes, node, ()),
            crashes=world.crashes - 1,
        )
        for peer in self._node_ids:
            if peer != node and self._has_connections:
                world = self._disconnect_peer(world, node, peer)
        return self._dispatch_event(world, node, Restarted())

    def list_events(self, before: World, after: World) -> Iterator[tuple[str, str, str, str | None]]:
        """Yield the kind, node, label and peer of each event in a step, for a sequence diagram."""
        move, network = next(move for move in self.moves(before) if move.state == after), before.network
        if move.action in ("deliver", "deliver_event"):
            *_, node, payload = move.args
            event = payload if self._has_mailboxes else Received(move.args[0], payload)
            network = self.network.consume_message(network, node, event)
            yield "receive", f"node {node}", _format_value(event.message), f"node {event.sender}"
        elif (
            not move.action.startswith(("drop", "duplicate")) and move.args and move.args[0] in self._node_ids
        ):
            label = " ".join([move.action, *map(_format_value, move.args[1:])])
            yield "local", f"node {move.args[0]}", label, None
        old, new = (Counter(self.network.list_messages(contents)) for contents in (network, after.network))
        for sender, receiver, message in (old - new).elements():
            yield "drop", f"node {receiver}", _format_value(message), f"node {sender}"
        for node, label in _describe_operations(before.history, after.history):
            yield "local", f"node {node}", label, None
        for sender, receiver, message in (new - old).elements():
            yield "send", f"node {sender}", _format_value(message), f"node {receiver}"
        for node, value in after.replies[len(before.replies) :]:
            yield "local", f"node {node}", f"reply {_format_value(value)}", None


def _get_mailbox_events(world: World, node: int) -> frozenset[Received]:
    return frozenset(event for event, _ in world.network[node])


def _describe_operations(before: History, after: History) -> Iterator[tuple[int, str]]:
    for operation in after:
        if all(other.id != operation.id for other in before):
            yield operation.id[0], f"invoke {_format_value(operation.request)}"
        if operation.is_complete and operation not in before:
            yield operation.id[0], f"return {_format_value(operation.response)}"


def _format_value(value: Any) -> str:
    return value.name if isinstance(value, Enum) else str(value)
