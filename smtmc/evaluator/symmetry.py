"""Groups of permutations of model values, and the orbits of states under them."""

from collections.abc import Sequence
from functools import lru_cache

from smtmc.evaluator.tuning import TUNING
from smtmc.model.errors import ConfigError, LimitError, SourceLocation
from smtmc.model.order import Order, abbreviate_value
from smtmc.model.values import Fn, ModelValue, State, Value

MAX_GROUP_SIZE = 1 << 19

type Permutation = dict[Value, Value]


def _is_permutation(value: Value) -> bool:
    if type(value) is not Fn:
        return bool(value == ())
    return value.keys() == set(value.values()) and all(type(key) is ModelValue for key in value)


def generate_group(permutations: Value, order: Order, location: SourceLocation | None) -> list[Permutation]:
    """Return the group that `permutations` generate, without the identity.

    Each element is defined on the union of the domains of `permutations`.
    """
    if type(permutations) is not frozenset or not all(map(_is_permutation, permutations)):
        raise ConfigError(
            f"SYMMETRY needs a set of permutations of model values, not {abbreviate_value(permutations)}",
            location,
        )
    domain = order.sort_values(frozenset().union(*permutations))
    group = {domain: None}
    generators: list[Permutation] = []
    for permutation in map(dict, order.sort_values(permutations)):
        if tuple(map(permutation.get, domain, domain, strict=True)) in group:
            continue
        generators.append(permutation)
        pending = list(group)
        for image in pending:
            for generator in generators:
                if (product := tuple(map(generator.get, image, image, strict=True))) not in group:
                    group[product] = None
                    pending.append(product)
            if len(group) > MAX_GROUP_SIZE:
                raise LimitError(
                    f"SYMMETRY has more than {MAX_GROUP_SIZE:,} permutations; use smaller symmetry sets",
                    location,
                )
    return [dict(zip(domain, image, strict=True)) for image in group if image != domain]


class Orbits:
    """Identifies states up to a group. All images of a value are computed together, and cached."""

    def __init__(self, permutations: Sequence[Permutation], order: Order) -> None:
        self._group = [{}, *permutations]
        self._order = order
        self._value_ids: dict[Value, int] = {}
        memoize = lru_cache(max(TUNING.min_cached_values, TUNING.max_cached_images // len(self._group)))
        self._get_images = memoize(self._compute_images)
        self._get_image_ids = memoize(self._compute_image_ids)

    def _compute_images(self, value: Value) -> tuple[Value, ...]:
        value_type = type(value)
        if value_type is ModelValue:
            return tuple(permutation.get(value, value) for permutation in self._group)
        if value_type not in (tuple, frozenset, Fn) or not value:
            return (value,) * len(self._group)
        parts = zip(*map(self._get_images, value), strict=True)
        if value_type is Fn:
            return tuple(
                map(
                    Fn,
                    map(zip, parts, zip(*map(self._get_images, value.values()), strict=True), strict=False),
                )
            )
        return tuple(map(value_type, parts))

    def _compute_image_ids(self, value: Value) -> tuple[int, ...]:
        value_ids = self._value_ids
        return tuple([value_ids.setdefault(image, len(value_ids)) for image in self._get_images(value)])

    def compute_orbit_key(self, state: State) -> tuple[int, ...]:
        """Return a key that is equal for two states if and only if they are in the same orbit."""
        return min(zip(*map(self._get_image_ids, state), strict=True))

    def select_minimum_state(self, state: State, comparison_order: Sequence[int]) -> State:
        """Return the least state in the orbit of `state`, comparing variables in `comparison_order`."""
        orbit = zip(*map(self._get_images, state), strict=True)
        return min(
            orbit, key=lambda image: [self._order.get_sort_key(image[index]) for index in comparison_order]
        )
