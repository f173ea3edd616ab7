"""Presents actors that only exchange messages as a `MessageSystem`, by calling their steps under CPython."""

import operator
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from smtmc.frontends.python.cpython_bridge import CPythonBridge
from smtmc.frontends.python.modeling.actors.events import Invoke, Received, Reply, Return, Send
from smtmc.frontends.python.modeling.actors.networks import DuplicatingNetwork
from smtmc.frontends.python.modeling.actors.system import Actors, has_effect, require_determinism
from smtmc.frontends.python.modeling.codec import Codec
from smtmc.model.errors import UnsupportedError
from smtmc.model.message_system import Reaction
from smtmc.model.values import State

_SHARED_FIELDS = ("replies", "history")


class _IndexTable:
    """Numbers pairs of a node and a value. With `codec`, values are compared and restored as core values."""

    def __init__(self, codec: Codec | None) -> None:
        self.entries: list[tuple[int, Any]] = []
        self._codec, self._indices = codec, dict[Hashable, int]()

    def get_index(self, node: int, value: Any) -> int:
        key = self._codec.encode_value(value) if self._codec else value
        if (index := self._indices.setdefault((node, key), len(self.entries))) == len(self.entries):
            self.entries.append((node, self._codec.decode_value(key) if self._codec else value))
        return index


class ActorTables:
    """Requires `system.only_exchanges_messages`.

    `is_verified` means that the translation shows each step to be deterministic, and `==` on all values to be
    equality of core values. That saves a second call of each step, and the encoding of its results.
    """

    def __init__(self, system: Actors, bridge: CPythonBridge, is_verified: bool) -> None:
        self._system, self._bridge, self._world = system, bridge, system.initial[0]
        self._call = operator.call if is_verified else require_determinism
        self._locals, self._messages, self._effects, self._shared = (
            _IndexTable(None if is_verified else bridge.codec) for _ in range(4)
        )
        self.initial_locals: Sequence[int] = [
            self._locals.get_index(*entry) for entry in enumerate(self._world.nodes)
        ]
        self.initial_messages: Sequence[int] = [
            self._messages.get_index(receiver, Received(sender, message))
            for sender, receiver, message in system.network.list_messages(self._world.network)
        ]
        self.consumes_messages = not isinstance(system.network, DuplicatingNetwork)
        self.max_messages: int = system.network.max_messages
        self.shared_variables = sum(1 << bridge.field_names.index(name) for name in _SHARED_FIELDS)
        self._shared.get_index(0, (self._world.replies, self._world.history))

    def get_receiver(self, message: int) -> int:
        return self._messages.entries[message][0]

    def compute_reaction(self, local: int, message: int) -> Reaction | None:
        (node, state), (_, event) = self._locals.entries[local], self._messages.entries[message]
        after, outputs = self._system.step_node(node, state, event, self._call)
        if not has_effect(state, after, outputs):
            return None
        effect = tuple(output for output in outputs if not isinstance(output, Send))
        messages = [
            self._messages.get_index(int(output.to), Received(node, output.message))
            for output in outputs
            if isinstance(output, Send)
        ]
        effect_index = self._effects.get_index(node, effect) if effect else None
        reaction = Reaction(self._locals.get_index(node, after), messages, effect_index)
        if not all(isinstance(output, Invoke | Return | Reply) for output in effect):
            raise UnsupportedError(f"node {node} uses a timer, a wake or its disk")
        return reaction

    def apply_effect(self, shared: int, effect: int) -> int:
        (_, (replies, history)), (node, outputs) = self._shared.entries[shared], self._effects.entries[effect]
        return self._shared.get_index(0, self._system.record_outputs(replies, history, node, outputs))

    def build_state(self, locals_: Iterable[int], shared: int, messages: Iterable[int]) -> State:
        network = self._system.network
        contents = network.create_contents()
        for message in messages:
            contents = network.add_message(contents, *self._messages.entries[message])
        nodes = tuple(self._locals.entries[local][1] for local in locals_)
        shared_values = dict(zip(_SHARED_FIELDS, self._shared.entries[shared][1], strict=True))
        return self._bridge.encode_state(replace(self._world, nodes=nodes, network=contents, **shared_values))
