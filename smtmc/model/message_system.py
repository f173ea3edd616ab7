"""The structure of a model whose nodes only exchange messages, for a search that tabulates their steps."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from smtmc.model.values import State


class Reaction(NamedTuple):
    """A node's next `local` state, the messages that it sends, and its `effect` on the shared state."""

    local: int
    messages: Sequence[int]
    effect: int | None


class MessageSystem(Protocol):
    """A state is a local state for each node, a shared state that no step reads, and a bag of messages.

    Each step delivers one message. Local states, shared states, messages and effects are indices, which are
    assigned consecutively as they occur. A local state or a message belongs to one node. No state is a
    deadlock. Where the model has an error, a method raises an exception.
    """

    initial_locals: Sequence[int]
    initial_messages: Sequence[int]
    # If not, the bag is a set, and a message stays in it.
    consumes_messages: bool
    # A state in which one node has more messages than this has an error.
    max_messages: int
    # A bit mask of the variables that the shared state determines. The initial one has the index 0.
    shared_variables: int

    def get_receiver(self, message: int) -> int: ...

    def compute_reaction(self, local: int, message: int) -> Reaction | None:
        """Return None if `message` cannot be delivered. Raise `UnsupportedError` for any other output."""

    def apply_effect(self, shared: int, effect: int) -> int: ...

    def build_state(self, locals_: Iterable[int], shared: int, messages: Iterable[int]) -> State: ...
