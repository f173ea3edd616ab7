"""The steps of a `MessageSystem` as tables, which grow as a search needs their entries.

A row starts with a half word for each node's local state and one for the shared state. Each other bit is one
copy of one message. Copy n is present only if copy n - 1 is, so a state has exactly one row.
"""

from collections.abc import Iterator
from operator import le
from typing import Any

import numpy as np
from numpy.typing import NDArray

from smtmc.engines.bfs.tuning import TUNING
from smtmc.kernels.constants import MISSING_COPY, MISSING_EFFECT, MISSING_REACTION
from smtmc.kernels.kernel import Kernel
from smtmc.model.errors import EvaluationError, UnsupportedError
from smtmc.model.message_system import MessageSystem
from smtmc.model.values import State
from smtmc.native.program import Rows

_DELIVER_MESSAGES = Kernel("messages", "deliver_messages")


class ExpansionError(Exception):
    """The model has an error in the row at `index`. The evaluator can describe and locate it."""

    def __init__(self, index: int) -> None:
        self.index = index


def _grow_table(table: NDArray[Any], *min_shape: int) -> NDArray[Any]:
    """Return `table`, padded with zeros to at least `min_shape`."""
    if all(map(le, min_shape, table.shape, strict=True)):
        return table
    padding = [
        (0, max(size, needed - size) if needed > size else 0)
        for size, needed in zip(table.shape, min_shape, strict=True)
    ]
    return np.pad(table, padding)


class MessageTables:
    """`width` is the number of words in a row. It grows with the number of messages."""

    def __init__(self, system: MessageSystem) -> None:
        self._system, self.node_count = system, len(system.initial_locals)
        self.width = self._first_word = self.node_count // 2 + 1
        self._first_bits: dict[int, int] = {}
        # By bit. The next copy is 0 if it has no bit yet.
        self._messages = [-1] * (64 * self.width)
        self._receivers, self._next_copies = np.zeros(1, np.int32), np.zeros(1, np.int32)
        # By node, the bits of its messages. By local state, those that are known to cause no step.
        self._node_masks = np.zeros((self.node_count, 1), np.uint64)
        self._skipped_masks = np.zeros((1, 1), np.uint64)
        # By local state and bit, an index into `_reactions`, or 0 if it is not computed.
        self._reaction_indices = np.zeros((1, 1), np.int32)
        # The next local state, the effect or -1, and a range of `_sent_bits`.
        self._reactions, self._sent_bits = np.zeros((1, 4), np.int32), np.zeros(1, np.int32)
        self._reaction_count, self._sent_count = 1, 0
        # By shared state and effect, the next shared state plus 1, or 0 if it is not computed.
        self._effects = np.zeros((1, 1), np.int32)
        self._local_count = max(system.initial_locals) + 1
        self._requests = np.zeros((0, 4), np.int64)
        self._successors = np.zeros((0, 0), np.uint64)
        self._sources = np.zeros(0, np.int32)

    def build_initial_row(self) -> Rows:
        bits: list[int] = []
        for message in self._system.initial_messages:
            bit = self._get_first_bit(message)
            while bit in bits:
                bit = int(self._next_copies[bit]) or self._add_copy(bit)
            bits.append(bit)
        row = np.frombuffer(
            sum(1 << bit for bit in bits).to_bytes(8 * self.width, "little"), np.uint64
        ).copy()
        row.view(np.uint32)[: self.node_count] = self._system.initial_locals
        return row[np.newaxis]

    def decode_row(self, row: NDArray[np.uint64]) -> State:
        *locals_, shared = row.view(np.uint32)[: self.node_count + 1].tolist()
        bits = np.flatnonzero(np.unpackbits(row[self._first_word :].view(np.uint8), bitorder="little"))
        messages = [self._messages[64 * self._first_word + bit] for bit in bits.tolist()]
        return self._system.build_state(locals_, shared, messages)

    def expand_rows(self, rows: Rows) -> Iterator[tuple[Rows, NDArray[np.int32]]]:
        """Yield the successors of `rows` in parts, each with the indices of its sources."""
        indices = np.arange(len(rows), dtype=np.int32)
        while len(rows):
            if rows.shape[1] < self.width:
                rows = np.pad(rows, [(0, 0), (0, self.width - rows.shape[1])])
            row_count, successor_count, request_count = self._run_kernel(rows)
            yield self._successors[:successor_count], indices[self._sources[:successor_count]]
            requests = self._requests[:request_count]
            for kind, row, first, second in requests.tolist():
                try:
                    self._serve_request(kind, first, second)
                except UnsupportedError, MemoryError:
                    raise
                except Exception, SystemExit:
                    raise ExpansionError(int(indices[row])) from None
            is_pending = np.arange(len(rows)) >= row_count
            is_pending[requests[:, 1]] = True
            rows, indices = rows[is_pending], indices[is_pending]

    def _run_kernel(self, rows: Rows) -> tuple[int, int, int]:
        """Return the numbers of rows done, of successors and of requests."""
        width, counts = self.width, np.zeros(2, np.int64)
        if self._successors.shape[1] != width:
            capacity = TUNING.message_batch_steps + 128 * width
            self._sources, self._requests = np.zeros(capacity, np.int32), np.zeros((capacity, 4), np.int64)
            self._successors = np.zeros((capacity, width), np.uint64)
        self._fit_tables()
        tables = (
            *(
                self._node_masks.view(np.int64),
                self._receivers,
                self._next_copies,
                self._skipped_masks.view(np.int64),
            ),
            *(self._reaction_indices, self._reactions, self._sent_bits, self._effects),
        )
        settings = self._first_word, self._system.max_messages, self._system.consumes_messages
        output = self._successors.view(np.int64), self._successors.view(np.int32), self._sources
        row_count = _DELIVER_MESSAGES(
            rows.view(np.int64), rows.view(np.int32), tables, settings, output, self._requests, counts
        )
        return row_count, int(counts[0]), int(counts[1])

    def _fit_tables(self) -> None:
        if self._local_count * self.width * 64 > TUNING.max_reaction_table_entries:
            raise UnsupportedError("the nodes have too many states and messages to tabulate")
        self._node_masks = _grow_table(self._node_masks, self.node_count, self.width)
        self._skipped_masks = _grow_table(self._skipped_masks, self._local_count, self.width)
        self._reaction_indices = _grow_table(self._reaction_indices, self._local_count, 64 * self.width)

    def _serve_request(self, kind: int, first: int, second: int) -> None:
        """Compute a table entry, unless an earlier request has."""
        if kind == MISSING_REACTION:
            if not (self._reaction_indices[first, second] or self._is_skipped(first, second)):
                self._add_reaction(first, second)
        elif kind == MISSING_EFFECT:
            if not self._effects[first, second]:
                shared = self._system.apply_effect(first, second)
                self._effects = _grow_table(self._effects, shared + 1, 0)
                self._effects[first, second] = shared + 1
        elif kind == MISSING_COPY:
            if not self._next_copies[first]:
                self._add_copy(first)
        else:
            raise EvaluationError("a node has more than max_messages messages")

    def _is_skipped(self, local: int, bit: int) -> bool:
        return bool(self._skipped_masks.item(local, bit >> 6) >> (bit & 63) & 1)

    def _add_reaction(self, local: int, bit: int) -> None:
        message = self._messages[bit]
        # One copy stands for all, so that a delivery is one step.
        reaction = self._system.compute_reaction(local, message) if bit == self._first_bits[message] else None
        if reaction is None:
            self._skipped_masks[local, bit >> 6] |= 1 << (bit & 63)
            return
        sent_bits = list(map(self._get_first_bit, reaction.messages))
        index, start, stop = self._reaction_count, self._sent_count, self._sent_count + len(sent_bits)
        effect = -1 if reaction.effect is None else reaction.effect
        self._reactions = _grow_table(self._reactions, index + 1, 0)
        self._sent_bits = _grow_table(self._sent_bits, stop)
        self._effects = _grow_table(self._effects, 0, effect + 1)
        self._reactions[index] = reaction.local, effect, start, stop
        self._sent_bits[start:stop] = sent_bits
        self._reaction_indices[local, bit] = index
        self._reaction_count, self._sent_count = index + 1, stop
        self._local_count = max(self._local_count, reaction.local + 1)

    def _get_first_bit(self, message: int) -> int:
        if message not in self._first_bits:
            self._first_bits[message] = self._add_bit(message)
        return self._first_bits[message]

    def _add_copy(self, previous_bit: int) -> int:
        bit = self._add_bit(self._messages[previous_bit])
        self._next_copies[previous_bit] = bit
        return bit

    def _add_bit(self, message: int) -> int:
        bit, receiver = len(self._messages), self._system.get_receiver(message)
        self._messages.append(message)
        self.width = bit // 64 + 1
        self._fit_tables()
        self._receivers, self._next_copies = (
            _grow_table(table, bit + 1) for table in (self._receivers, self._next_copies)
        )
        self._receivers[bit] = receiver
        self._node_masks[receiver, bit >> 6] |= 1 << (bit & 63)
        return bit
