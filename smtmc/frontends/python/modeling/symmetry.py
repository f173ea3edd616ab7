"""The permutations of a machine's interchangeable enum members."""

from collections.abc import Collection, Iterable
from enum import Enum
from typing import Any

from smtmc.frontends.python.modeling.codec import Codec
from smtmc.model.errors import EvaluationError
from smtmc.model.values import Fn, permute_value


class Symmetry:
    """`generators` generate every permutation within each of `groups`, and is empty if there is no group."""

    def __init__(self, codec: Codec, groups: Iterable[tuple[Enum, ...]]) -> None:
        self._codec = codec
        self.generators = frozenset(
            Fn(zip(members, image, strict=True))
            for members in map(codec.encode_value, groups)
            for image in ((*members[1::-1], *members[2:]), (*members[1:], *members[:1]))
        )

    def permutes_items(self, items: Collection[Any]) -> bool:
        """Return whether `items` are distinct, and the permutations map them to each other nontrivially.

        Code that treats each of them as a constant is not symmetric term by term, so it needs a quantifier.
        """
        if not self.generators or isinstance(items, range):
            return False
        try:
            values = frozenset(map(self._codec.encode_value, items))
        except EvaluationError:
            return False
        images = [
            (value, permute_value(value, generator)) for value in values for generator in self.generators
        ]
        return (
            len(values) == len(items) == len(frozenset(items))
            and all(image in values for _, image in images)
            and any(image != value for value, image in images)
        )
