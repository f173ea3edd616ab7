"""Pickled messages on a pipe.

`multiprocessing.connection` blocks until a message is complete, so a paused or slow sender would block
the receiver past its deadline.
"""

import io
import os
import pickle
import threading
from collections.abc import Iterator
from typing import Any

from smtmc.processes.deadline import Deadline
from smtmc.processes.tuning import TUNING

_HEADER_BYTES = 8


class Sender:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._lock = threading.Lock()

    def send_message(self, message: object) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        unsent = memoryview(len(data).to_bytes(_HEADER_BYTES) + data)
        with self._lock:
            while unsent:
                unsent = unsent[os.write(self._descriptor, unsent) :]


class Receiver:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._buffer = bytearray()

    def receive_messages(self, deadline: Deadline) -> Iterator[Any]:
        """Read from the pipe once, and yield the messages that are now complete.

        Raise EOFError if the pipe is closed, and TimeoutError if decoding exceeds `deadline`.
        """
        if not (data := os.read(self.descriptor, TUNING.read_size_bytes)):
            raise EOFError
        self._buffer += data
        while len(self._buffer) >= (end := _HEADER_BYTES + int.from_bytes(self._buffer[:_HEADER_BYTES])):
            pickled = self._buffer.take_bytes(end)
            stream = _TimedStream(pickled, deadline.extend_to(TUNING.min_decode_seconds))
            stream.seek(_HEADER_BYTES)
            yield pickle.load(stream)


class _TimedStream(io.BytesIO):
    """The unpickler calls `read` for each frame of 64 KB, which is where it can be interrupted."""

    def __init__(self, data: bytes, deadline: Deadline) -> None:
        super().__init__(data)
        self._deadline = deadline

    def read(self, size: int | None = -1) -> bytes:
        if self._deadline.is_expired:
            raise TimeoutError
        return super().read(size)
