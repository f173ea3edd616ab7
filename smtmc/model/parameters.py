"""The constants over which a proof for all sizes quantifies."""

import itertools
from dataclasses import dataclass, field
from string import digits
from typing import Literal

from smtmc.model.terms import Symbol
from smtmc.model.values import ModelValue, Value, intern_model_value

type ConstantKind = Literal[
    "sort",  # A finite nonempty set of model values, which is a whole `Sort`.
    "subset",  # A nonempty subset of a `Sort`. The sort is the union of its subsets.
    "family",  # A set of subsets of a `Sort`, or of sets of naturals if it has no sort.
    "natural",
    "naturals",
]


@dataclass(frozen=True)
class Sort:
    """A finite nonempty set of model values, disjoint from every other sort and from all fixed values."""

    name: str
    # The configuration's.
    elements: tuple[ModelValue, ...]
    # The elements that the spec mentions through a fixed constant. Every instance has them.
    named_elements: tuple[ModelValue, ...] = ()
    # New elements are `prefix` and a number, and avoid `reserved_names`.
    reserved_names: frozenset[str] = frozenset()
    prefix: str = ""

    @property
    def min_size(self) -> int:
        return max(1, len(self.named_elements))

    def list_elements(self, size: int) -> tuple[ModelValue, ...]:
        """Return the elements of the instance of `size`, which is at least `min_size`."""
        names = (f"{self.prefix}{index}" for index in itertools.count(1))
        new_elements = (
            element
            for element in map(intern_model_value, names)
            if element.name not in self.reserved_names and element not in self.elements
        )
        unnamed_elements = (element for element in self.elements if element not in self.named_elements)
        return tuple(
            itertools.islice(itertools.chain(self.named_elements, unnamed_elements, new_elements), size)
        )


def choose_prefix(element: ModelValue, used_prefixes: set[str]) -> str:
    """Return a prefix like that of `element` for new model values, and add it to `used_prefixes`."""
    prefix = element.name.rstrip(digits)
    while prefix in used_prefixes:
        prefix += "x"
    used_prefixes.add(prefix)
    return prefix


@dataclass(frozen=True)
class SymbolicConstant:
    """A constant that is the free `symbol` in the terms of a Model. `value` is the configuration's."""

    name: str
    kind: ConstantKind
    symbol: Symbol
    value: Value
    sort: Sort | None = None


@dataclass(frozen=True)
class Parameters:
    constants: tuple[SymbolicConstant, ...] = ()
    sorts: tuple[Sort, ...] = ()
    # The other constants, as the user gave them.
    fixed: dict[str, str] = field(default_factory=dict)
    # The constraints and the overrides of infinite sets that the configuration has and the Model lacks.
    dropped: tuple[str, ...] = ()
    # The model values that the spec mentions and that are in no sort.
    outside_names: tuple[str, ...] = ()
