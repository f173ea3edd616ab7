"""Calls a kernel: a function that takes integers, contiguous arrays and tuples of those."""

from array import array
from typing import Any, NamedTuple

import numpy as np

from smtmc.kernels.loading import load_entry_point
from smtmc.kernels.target import INTEGER_TYPE, ArgumentType


class Kernel(NamedTuple):
    """A compiled function that returns an integer or None, cannot raise, and runs without the GIL.

    `module` is imported only to compile it.
    """

    module: str
    name: str
    argument_types: tuple[ArgumentType, ...] = ()
    words: tuple[int, ...] = ()
    owners: tuple[object, ...] = ()  # References that keep alive the memory that `words` point to.

    def bind_arguments(self, *arguments: object) -> Kernel:
        """Return the kernel with `arguments` bound to its next parameters."""
        words = list(self.words)
        argument_types = self.argument_types + tuple(
            [_flatten_argument(argument, words) for argument in arguments]
        )
        return Kernel(self.module, self.name, argument_types, tuple(words), self.owners + arguments)

    def __call__(self, *arguments: object) -> int:
        module, name, argument_types, words, _ = self.bind_arguments(*arguments)
        word_array = array("q", words)
        return load_entry_point(module, name, argument_types)(word_array.buffer_info()[0])


def _flatten_argument(argument: Any, words: list[int]) -> ArgumentType:
    """Append to `words` an integer's value, or an array's address and shape. Return the argument's type."""
    if type(argument) is tuple:
        return tuple([_flatten_argument(item, words) for item in argument])
    if isinstance(argument, int):
        words.append(argument)
        return INTEGER_TYPE
    if type(argument) is not np.ndarray:
        argument = np.asarray(memoryview(argument))
    assert argument.flags.c_contiguous
    words += (argument.ctypes.data, *argument.shape)
    return f"{argument.dtype.char}{argument.ndim}"
