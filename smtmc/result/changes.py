"""Computes the differences between two states, down to function entries and set elements."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from smtmc.model.order import Order
from smtmc.model.values import Fn, Value, get_entries
from smtmc.result.result import Step


class Change(NamedTuple):
    """`old` and `new` are TLA+ text. With "gains" or "loses", `new` is the set of added or removed items."""

    variable: str
    path: str
    verb: Literal["=", "gains", "loses"]
    new: str
    old: str | None = None


def get_displayed_state(step: Step) -> dict[str, Value]:
    return step.state if step.alias is None else step.alias


def list_changes(before: dict[str, Value], after: dict[str, Value], order: Order) -> Iterator[Change]:
    def diff_values(name: str, path: str, old: Value, new: Value) -> Iterator[Change]:
        if old == new:
            return
        if type(old) is type(new) is frozenset and (old & new or not old):
            if added := new - old:
                yield Change(name, path, "gains", order.format_value(added))
            if removed := old - new:
                yield Change(name, path, "loses", order.format_value(removed))
        elif _has_common_entries(old, new) and order.are_comparable_by_entry(old, new):
            old_entries, new_entries = dict(get_entries(old)), dict(get_entries(new))
            for key in sorted(new_entries, key=order.get_sort_key):
                yield from diff_values(
                    name, path + order.format_selector(new, key), old_entries.get(key), new_entries[key]
                )
            if removed := frozenset(old_entries.keys() - new_entries.keys()):
                yield Change(name, f"DOMAIN {path}", "loses", order.format_value(removed))
        else:
            yield Change(
                name, path, "=", order.format_value(new), None if old is None else order.format_value(old)
            )

    for name, value in after.items():
        yield from diff_values(name, name, before.get(name), value)


def _has_common_entries(old: Value, new: Value) -> bool:
    """Return False for a truncated or shifted sequence or an unrelated record, which is shown in full."""
    if type(old) is type(new) is tuple:
        return len(old) == len(new) or (len(old) > 0 and new[: len(old)] == old)
    if type(old) is type(new) is Fn:
        return old.keys() == new.keys() or any(new.get(key) == value for key, value in old.items())
    return False
