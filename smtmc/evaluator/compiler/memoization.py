"""Memoizes compiled functions on the values that they depend on.

A variable's value is keyed by its identity, because hashing a nested value can cost more than the function.
That is exact, since an entry keeps the value alive, and effective if equal values are mostly one object.
"""

from collections.abc import Callable

from smtmc.evaluator.tuning import TUNING
from smtmc.model.operators import is_member
from smtmc.model.values import Fn, ModelValue, Value

_COMPOUND_TYPES = frozenset({frozenset, tuple, Fn})


class MemoPool:
    """The memo tables of one program. They share one capacity, and are all cleared when it is exceeded."""

    def __init__(self) -> None:
        self._tables: list[dict[object, Value]] = []
        self._referents: list[object] = []
        self._interned_values = self.create_table()
        self._entry_count = 0
        # Maps the identity of a homogeneous set to the type of its elements.
        self.element_types = self.create_table()

    def create_table(self) -> dict[object, Value]:
        self._tables.append({})
        return self._tables[-1]

    def store_entry(self, table: dict[object, Value], key: object, result: Value, referents: object) -> Value:
        """Store and return the interned `result`. Keep `referents`, whose identities are in `key`, alive."""
        if self._entry_count > TUNING.max_memo_entries:
            self._entry_count = 0
            for pooled_table in self._tables:
                pooled_table.clear()
            self._referents.clear()
        if type(result) in _COMPOUND_TYPES:
            self._entry_count += len(result) // TUNING.items_per_memo_entry
            result = self._interned_values.setdefault(result, result)
        self._entry_count += 1
        self._referents.append(referents)
        table[key] = result
        return result

    def test_membership(self, value: Value, elements: Value) -> bool:
        """Compute `is_member`. Cache the element type of a homogeneous set, to speed up later misses."""
        value_type = type(value)
        if (
            type(elements) is not frozenset
            or value_type is ModelValue
            or set(map(type, elements)) != {value_type}
        ):
            return is_member(value, elements)
        self._entry_count += len(elements) // TUNING.items_per_memo_entry
        self.store_entry(self.element_types, id(elements), value_type, elements)
        return value in elements


class MemoTable:
    """Compiled code reads `table` and increments `hit_count` directly.

    One hit saves the cost of `misses_per_hit` misses. `disable` is called if that is a net loss.
    """

    __slots__ = ("_disable", "_miss_count", "_misses_per_hit", "_pool", "hit_count", "table")

    def __init__(self, pool: MemoPool, misses_per_hit: float, disable: Callable[[], None] | None) -> None:
        self.table = pool.create_table()
        self.hit_count = self._miss_count = 0
        self._pool = pool
        self._misses_per_hit = misses_per_hit
        self._disable = disable

    def store_result(self, key: object, result: Value, referents: object) -> Value:
        self._miss_count += 1
        if self._miss_count == TUNING.memo_trial_misses:
            if self._disable and self.hit_count * self._misses_per_hit < TUNING.memo_trial_misses:
                self.table.clear()
                self._disable()
            self.hit_count = self._miss_count = 0
        return self._pool.store_entry(self.table, key, result, referents)
