"""Functions through which the prelude's modules direct the translator, which replaces them."""

from typing import Any, NoReturn


def refuse(reason: str) -> NoReturn:
    """Make the calling code untranslatable, because of `reason`."""
    raise NotImplementedError(reason)


def is_constant(value: Any) -> bool:
    """Return whether `value` is the same in all states. It may select among equivalent implementations."""
    return True


def is_mapping(value: Any) -> bool:
    """Unlike `isinstance`, this applies to an iterator too."""
    return hasattr(value, "keys")


def get_entries(mapping: Any) -> Any:
    """Return the pairs of `mapping` as a tuple if their order is known, and else as a frozendict."""
    return tuple(mapping.items())


def set_entries(mapping: dict[Any, Any], entries: Any) -> None:
    """Replace the content of `mapping` by `entries`, which are as from `get_entries`."""
    mapping.clear()
    mapping.update(entries)
