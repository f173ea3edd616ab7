"""The kinds of network. Their methods are pure functions of `contents`, the value of `World.network`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

from smtmc.frontends.python.modeling.actors.events import Received
from smtmc.frontends.python.modeling.machine import updated

type Contents = tuple[Any, ...]
# For each node, the messages that one step sends to it.
type Outbox = tuple[tuple[Any, ...], ...]
# Pairs of an item and its copy number, counted from 1.
type Bag = frozenset[tuple[Any, int]]


def _count_copies(bag: Bag, item: Any) -> int:
    if (item, 2) not in bag:
        return 1 if (item, 1) in bag else 0
    return len(frozenset(copy for other, copy in bag if other == item))


def _add_copy(bag: Bag, item: Any) -> Bag:
    return bag | {(item, _count_copies(bag, item) + 1)}


def _remove_copy(bag: Bag, item: Any) -> Bag:
    return bag - {(item, _count_copies(bag, item))}


class Network(ABC):
    def __init__(self, node_ids: range, max_messages: int) -> None:
        self._node_ids, self.max_messages = node_ids, max_messages

    @abstractmethod
    def create_contents(self) -> Contents:
        """Return the contents with no message in flight."""

    @abstractmethod
    def send_messages(self, contents: Contents, sender: int, outbox: Outbox) -> Contents:
        """Add the messages in the `outbox` of `sender`."""

    @abstractmethod
    def remove_message(self, contents: Contents, receiver: int, event: Received) -> Contents:
        """Remove one copy of the deliverable message in `event`."""

    @abstractmethod
    def clear_loopback(self, contents: Contents, node: int) -> Contents:
        """Remove the messages from `node` to itself."""

    @abstractmethod
    def list_messages(self, contents: Contents) -> Iterator[tuple[int, int, Any]]:
        """Yield the sender, the receiver and the message of each copy in flight."""

    def add_message(self, contents: Contents, receiver: int, event: Received) -> Contents:
        outbox = tuple((event.message,) if node == receiver else () for node in self._node_ids)
        return self.send_messages(contents, event.sender, outbox)

    def consume_message(self, contents: Contents, receiver: int, event: Received) -> Contents:
        """Return `contents` after the delivery of `event`."""
        return self.remove_message(contents, receiver, event)


class FifoNetwork(Network):
    """`contents[sender][receiver]` is a channel: a tuple of messages."""

    _empty_channel: Any = ()

    def create_contents(self) -> Contents:
        return ((self._empty_channel,) * len(self._node_ids),) * len(self._node_ids)

    def get_deliverable_messages(self, channel: Any) -> Iterable[Any]:
        return tuple(channel[:1])

    def _enqueue_message(self, channel: Any, message: Any) -> Any:
        return (*channel, message)

    def _dequeue_message(self, channel: Any, message: Any) -> Any:
        return channel[1:]

    def _fill_channel(self, channel: Any, messages: tuple[Any, ...]) -> Any:
        for message in messages:
            channel = self._enqueue_message(channel, message)
        return channel

    def send_messages(self, contents: Contents, sender: int, outbox: Outbox) -> Contents:
        channels = tuple(self._fill_channel(contents[sender][node], outbox[node]) for node in self._node_ids)
        contents = updated(contents, sender, channels)
        if sum(len(channel) for row in contents for channel in row) > self.max_messages:
            raise OverflowError(
                f"more than max_messages={self.max_messages} messages are in flight; raise the limit"
            )
        return contents

    def _replace_channel(self, contents: Contents, sender: int, receiver: int, channel: Any) -> Contents:
        return updated(contents, sender, updated(contents[sender], receiver, channel))

    def remove_message(self, contents: Contents, receiver: int, event: Received) -> Contents:
        channel = self._dequeue_message(contents[event.sender][receiver], event.message)
        return self._replace_channel(contents, event.sender, receiver, channel)

    def clear_channel(self, contents: Contents, sender: int, receiver: int) -> Contents:
        return self._replace_channel(contents, sender, receiver, self._empty_channel)

    def clear_loopback(self, contents: Contents, node: int) -> Contents:
        return self.clear_channel(contents, node, node)

    def list_messages(self, contents: Contents) -> Iterator[tuple[int, int, Any]]:
        for sender in self._node_ids:
            for receiver in self._node_ids:
                yield from ((sender, receiver, item) for item in self._list_items(contents[sender][receiver]))

    def _list_items(self, channel: Any) -> list[Any]:
        return list(channel)


class BagNetwork(FifoNetwork):
    """Each channel is a `Bag` of messages."""

    _empty_channel = frozenset[Any]()

    def get_deliverable_messages(self, channel: Bag) -> Iterable[Any]:
        return {message for message, _ in channel}

    def _enqueue_message(self, channel: Bag, message: Any) -> Bag:
        return _add_copy(channel, message)

    def _dequeue_message(self, channel: Bag, message: Any) -> Bag:
        return _remove_copy(channel, message)

    def _list_items(self, channel: Bag) -> list[Any]:
        return sorted((message for message, _ in channel), key=repr)


class MailboxNetwork(Network):
    """`contents[receiver]` is a mailbox: a `Bag` of `Received` events."""

    def create_contents(self) -> Contents:
        return (frozenset(),) * len(self._node_ids)

    def _add_event(self, mailbox: Bag, event: Received) -> Bag:
        return _add_copy(mailbox, event)

    def _fill_mailbox(self, mailbox: Bag, sender: int, messages: tuple[Any, ...]) -> Bag:
        for message in messages:
            mailbox = self._add_event(mailbox, Received(sender, message))
        return mailbox

    def send_messages(self, contents: Contents, sender: int, outbox: Outbox) -> Contents:
        return tuple(
            self._fill_mailbox(contents[node], sender, outbox[node]) if outbox[node] != () else contents[node]
            for node in self._node_ids
        )

    def check_capacity(self, mailbox: Bag, node: int) -> None:
        if len(mailbox) > self.max_messages:
            raise OverflowError(
                f"node {node} has more than max_messages={self.max_messages} messages; raise the limit"
            )

    def remove_message(self, contents: Contents, receiver: int, event: Received) -> Contents:
        return updated(contents, receiver, _remove_copy(contents[receiver], event))

    def clear_loopback(self, contents: Contents, node: int) -> Contents:
        mailbox = frozenset((event, copy) for event, copy in contents[node] if event.sender != node)
        return updated(contents, node, mailbox)

    def list_messages(self, contents: Contents) -> Iterator[tuple[int, int, Any]]:
        for node in self._node_ids:
            yield from ((event.sender, node, event.message) for event, _ in sorted(contents[node], key=repr))


class DuplicatingNetwork(MailboxNetwork):
    """A mailbox has at most one copy of an event, and a delivery does not remove it."""

    def _add_event(self, mailbox: Bag, event: Received) -> Bag:
        return mailbox | {(event, 1)}

    def consume_message(self, contents: Contents, receiver: int, event: Received) -> Contents:
        return contents


NETWORKS: dict[str, type[Network]] = {
    "fifo": FifoNetwork,
    "bag": BagNetwork,
    "mailbox": MailboxNetwork,
    "duplicating": DuplicatingNetwork,
}
