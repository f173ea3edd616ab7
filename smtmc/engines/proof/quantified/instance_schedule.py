"""Chooses the finite instances on which lemmas are learned."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from smtmc.engines.proof.all_sizes.instances import Instance, build_instance
from smtmc.engines.proof.quantified.language.spec_instance import SpecInstance
from smtmc.engines.proof.quantified.tuning import TUNING
from smtmc.frontends.tla.parametric import ParametricSpec
from smtmc.model.errors import SmtmcError


class InstanceSchedule:
    """A dimension is a sort, a set of naturals or a natural."""

    def __init__(self, spec: ParametricSpec) -> None:
        self._spec, model = spec, spec.model
        terms = model.init, model.next, *(check.term for check in model.get_checks("invariant", "step"))
        used_symbols = {symbol for term in terms for symbol in term.free_symbols}
        self._numeric_constants = {
            constant.name: constant
            for constant in spec.parameters.constants
            if constant.kind in ("natural", "naturals") and constant.symbol in used_symbols
        }
        self._dimensions = [*(sort.name for sort in spec.parameters.sorts), *self._numeric_constants]
        self._values: dict[SpecInstance, Instance] = {}

    def _build_values(self, sizes: Mapping[str, int]) -> Instance | None:
        integers: Instance = {}
        for name, constant in self._numeric_constants.items():
            if name in sizes and constant.kind == "naturals":
                integers[name] = frozenset(range(min(constant.value), min(constant.value) + sizes[name]))
            elif name in sizes:
                # A constant that is configured as 0 is more likely an offset or a fault bound than a size.
                integers[name] = sizes[name] if constant.value else max(0, sizes[name] - TUNING.base_size)
        return build_instance(self._spec, sizes, integers)

    def _load_instances(self, sizes: dict[str, int], counter_limit: int) -> list[SpecInstance]:
        """Return the instance nearest to `sizes` that the assumptions admit, unless it is loaded already."""
        values, admitted_sizes = self._build_values(sizes), dict[str, int]()
        if values is None:
            values = self._build_values({})
            for name, size in sizes.items():
                if (resized := self._build_values(admitted_sizes | {name: size})) is not None:
                    values, admitted_sizes[name] = resized, size
        if values is None or any(
            (values, counter_limit) == (other_values, other.counter_limit)
            for other, other_values in self._values.items()
        ):
            return []
        return [self.load_instance(values, counter_limit)]

    def load_instance(self, values: Instance, counter_limit: int) -> SpecInstance:
        try:
            instance = SpecInstance(self._spec.load_instance(values, is_bounded=False), counter_limit)
        except SmtmcError:
            # The spec may enumerate `Nat`, which only the configuration's override permits.
            instance = SpecInstance(self._spec.load_instance(values, is_bounded=True), counter_limit)
        self._values[instance] = values
        return instance

    def load_uniform_instances(self, size: int) -> list[SpecInstance]:
        return self._load_instances(dict.fromkeys(self._dimensions, size), max(size, TUNING.base_size) + 1)

    def load_skewed_instances(
        self, size: int, dimensions: Collection[str] | None = None
    ) -> Iterator[SpecInstance]:
        """Yield, for each of `dimensions`, an instance in which it has `size` and the others are small."""
        small_sizes = {
            name: TUNING.base_size - (name not in self._numeric_constants) for name in self._dimensions
        }
        for name in self._dimensions:
            if dimensions is None or name in dimensions:
                yield from self._load_instances(small_sizes | {name: size}, size + 1)

    def find_dimensions(self, texts: Iterable[str]) -> set[str]:
        """Return the dimensions on which the constant expressions `texts` depend."""
        symbols = {symbol for text in texts for symbol in self._spec.lower_expression(text).free_symbols}
        constants = [constant for constant in self._spec.parameters.constants if constant.symbol in symbols]
        return {constant.sort.name if constant.sort else constant.name for constant in constants}

    def load_initial_instances(self) -> list[SpecInstance]:
        size = TUNING.base_size
        return [
            *self.load_uniform_instances(size),
            *self.load_uniform_instances(1),
            *self._load_instances(dict.fromkeys(self._dimensions, size - 1), 2 * size),
            *self.load_skewed_instances(size + 1),
        ]
