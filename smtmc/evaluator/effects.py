"""The operators with side effects: printing, TLC's registers and statistics, and random choice."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
lazy from random import Random

from smtmc.evaluator.compiler.set_enumeration import index_enumeration
from smtmc.model.errors import EvaluationError, SourceLocation, UnsupportedError
from smtmc.model.operators import (
    SEARCH_STATISTICS,
    UNPRINTED_RESULT,
    raise_type_error,
    require_boolean,
    require_integer,
)
from smtmc.model.order import Order, abbreviate_value
from smtmc.model.values import TRUE, Fn, State, Value, make_function_value

_NAMED_REGISTER_PREFIX = "s:"
# TLCGet of an unset Java system property returns the key itself.
_SYSTEM_PROPERTY_PREFIX = "-D"
_COMPOSITION_PROPERTY = "-Dtlc2.tool.impl.Tool.cdot"


class Effects:
    """The caller maintains `level` and `get_statistics`, and stops if the spec sets `is_exit_requested`.

    A random choice is a function of `seed`, the state being expanded and the earlier choices in that
    expansion, so that a replay reproduces it.
    """

    def __init__(self, order: Order, quiet: bool, seed: int) -> None:
        self.seed = seed
        self.level = 0  # The number of states on the path to the current one.
        self.get_statistics: Callable[[], dict[str, int]] = dict
        # Within `isolate_side_effects`, sets the level and the queue length to those at a state's expansion.
        self.restore_search_position: Callable[[State], None] = lambda state: None
        self.is_exit_requested = False
        self.print_count = 0
        self.warnings: list[str] = []  # At most one for each source location.
        self._warned_locations: set[SourceLocation | None] = set()
        self._order = order
        self._quiet = quiet
        self._start_time = time.monotonic()
        self._registers: dict[Value, Value] = {}
        self._current_state: State | None = None
        self._draw_counts: Counter[Value] = Counter()

    def get_operators(self) -> dict[str, Callable[..., Value]]:
        return {
            "print": self._print_value,
            "tlc_get": self._read_register,
            "tlc_set": self._write_register,
            "random_element": self._draw_element,
            "random_subset": self._draw_subset,
            "clock": lambda: int(time.time()),
            "warn_outside_domain": self.warn_outside_domain,
        }

    def begin_expansion(self, state: State | None) -> None:
        self._current_state = state
        self._draw_counts.clear()

    @contextmanager
    def isolate_side_effects(self) -> Iterator[None]:
        """Suppress printing within the block and restore the state afterwards, for a repeated evaluation."""
        saved = (
            self._quiet,
            self._registers,
            self.level,
            self.get_statistics,
            self.is_exit_requested,
            self._current_state,
            self._draw_counts,
        )
        self._quiet, self._registers, self._draw_counts = True, dict(self._registers), Counter()
        try:
            yield
        finally:
            (
                self._quiet,
                self._registers,
                self.level,
                self.get_statistics,
                self.is_exit_requested,
                self._current_state,
                self._draw_counts,
            ) = saved

    def warn_outside_domain(self, location: SourceLocation | None, key: Value, function: Value) -> None:
        if location not in self._warned_locations:
            self._warned_locations.add(location)
            prefix = f"{location}: " if location else ""
            self.warnings.append(
                f"{prefix}EXCEPT changes nothing, as {abbreviate_value(key)}"
                f" is not in the domain of {abbreviate_value(function)}"
            )

    def _print_value(self, value: Value, result: Value) -> Value:
        if not self._quiet:
            self.print_count += 1
            printed_values = [value] if result == UNPRINTED_RESULT else [value, result]
            print(*map(self._order.format_value, printed_values), sep="  ", file=sys.stderr)
        return result

    def _read_register(self, key: Value, *default: Value) -> Value:
        if key in self._registers:
            return self._registers[key]
        if default:
            return default[0]
        if key == "level":
            return self.level
        if key in ("all", "all:named"):
            name_type = int if key == "all" else str
            return make_function_value(
                {name: (item,) for name, item in self._registers.items() if type(name) is name_type}
            )
        statistics = {**self.get_statistics(), "duration": int(time.monotonic() - self._start_time)}
        if key in statistics:
            return statistics[key]
        if key in SEARCH_STATISTICS and "distinct" not in statistics:
            raise UnsupportedError(
                f"TLCGet({abbreviate_value(key)}) has a value only in a search; use `smtmc bfs`"
            )
        if key == "stats":
            return Fn(statistics | {"worker": 0})
        if type(key) is str and key.startswith(_SYSTEM_PROPERTY_PREFIX):
            return "true" if key == _COMPOSITION_PROPERTY else key
        if key in ("action", "revision", "spec"):
            raise UnsupportedError(
                f"TLCGet({abbreviate_value(key)}) describes TLC itself, and is not supported"
            )
        raise EvaluationError(
            f"TLCGet({abbreviate_value(key)}) is read before TLCSet has given it a value; set it in an ASSUME"
        )

    def _write_register(self, key: Value, value: Value) -> Value:
        if key == "exit":
            self.is_exit_requested |= require_boolean(value)
        elif (type(key) is int and key >= 0) or (type(key) is str and key.startswith(_NAMED_REGISTER_PREFIX)):
            self._registers[key] = value
        elif key != "pause":
            raise_type_error(key, "the number or the name of a register")
        return TRUE

    def _sample_elements(self, count: int, items: Iterable[Value]) -> list[Value]:
        """Return `count` random elements of the enumeration `items`, or all if it has fewer."""
        size, get_item = index_enumeration(items)
        self._draw_counts[size] += 1
        rng = Random(
            self._order.format_value((self.seed, self._current_state or (), size, self._draw_counts[size]))
        )
        if size <= sys.maxsize:
            return list(map(get_item, rng.sample(range(size), min(count, size))))
        return [
            get_item(rng.randrange(size)) for _ in range(count)
        ]  # A duplicate is improbable at this size.

    def _draw_element(self, items: Iterable[Value]) -> Value:
        return (self._sample_elements(1, items) or raise_type_error(frozenset(), "a non-empty set"))[0]

    def _draw_subset(self, count: Value, items: Iterable[Value]) -> Value:
        return frozenset(self._sample_elements(max(0, require_integer(count)), items))
