"""Bounds the unrolling of recursion. A call that is not unrolled is undefined."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from smtmc.circuits.symbolic.builder import Builder, NoValueError
from smtmc.circuits.symbolic.values import Symbolic, SymbolicFunction, SymbolicSet, SymbolicValue
from smtmc.encoder.tuning import TUNING
from smtmc.model.terms import Definition, Symbol


def _count_entries(value: SymbolicValue) -> int:
    if type(value) is SymbolicSet:
        return len(value.members) + len(value.symbolic_members)
    if type(value) is SymbolicFunction:
        return len(value.entries)
    return len(value) if isinstance(value, frozenset | tuple | dict) else 0


class RecursionUnroller:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._active_arguments: dict[Definition, Sequence[SymbolicValue]] = {}
        self._depth = self._call_count = 0

    @contextmanager
    def enter_call(
        self, definition: Definition, scope: Mapping[Symbol | int, SymbolicValue]
    ) -> Iterator[None]:
        """Enter `definition` with its arguments in `scope`. Raise `NoValueError` to omit the call."""
        args = [scope[param] for param in definition.params]
        outer_args = self._active_arguments.get(definition)
        self._call_count = self._call_count + 1 if self._depth else 0
        if outer_args is not None:
            can_skip_check = self._call_count < TUNING.max_unchecked_calls and any(
                map(_is_progress, outer_args, args, strict=False)
            )
            if self._depth > TUNING.max_recursion_depth or not (can_skip_check or self._is_call_reached()):
                self._builder.omitted_case_count += 1
                raise NoValueError
        previous_arguments = self._active_arguments
        self._active_arguments, self._depth = previous_arguments | {definition: args}, self._depth + 1
        try:
            yield
        finally:
            self._active_arguments, self._depth = previous_arguments, self._depth - 1

    def _is_call_reached(self) -> bool:
        """Return whether a sample reaches this call. Without samples, limit the conditional calls."""
        builder = self._builder
        if builder.samples.sample_count or builder.is_unconditional():
            return builder.get_reaching_samples() > 0
        return self._call_count < TUNING.max_calls_without_samples


def _is_progress(before: SymbolicValue, after: SymbolicValue) -> bool:
    """Return whether an argument's change from `before` to `after` is likely to end the recursion."""
    if isinstance(before, Symbolic) or isinstance(after, Symbolic):
        return _count_entries(after) < _count_entries(before)
    return bool(before != after)
