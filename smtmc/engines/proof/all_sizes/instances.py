"""Finds values of the symbolic constants that satisfy the spec's assumptions."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from smtmc.engines.proof.all_sizes.tuning import TUNING
from smtmc.evaluator.evaluator import Evaluator
from smtmc.frontends.tla.parametric import ParametricSpec
from smtmc.model.errors import SmtmcError
from smtmc.model.operators import build_powerset
from smtmc.model.parameters import Sort, SymbolicConstant
from smtmc.model.terms import Term
from smtmc.model.values import Value

# The value of each symbolic constant, by name.
type Instance = dict[str, Value]


def format_instance(spec: ParametricSpec, instance: Instance) -> str:
    return ", ".join(f"{name} = {spec.model.order.format_value(value)}" for name, value in instance.items())


def get_configured_instance(spec: ParametricSpec) -> Instance:
    return {constant.name: constant.value for constant in spec.parameters.constants}


@cache
def _get_evaluator(spec: ParametricSpec) -> Evaluator:
    return Evaluator(spec.model, quiet=True)


def evaluate_at(spec: ParametricSpec, predicate: Term, instance: Instance) -> bool:
    """Return whether the constant `predicate` is defined and true in `instance`."""
    bindings = {constant.symbol: instance[constant.name] for constant in spec.parameters.constants}
    try:
        return _get_evaluator(spec).evaluate_predicate(predicate, bindings=bindings)
    except SmtmcError:
        return False


def is_admitted(spec: ParametricSpec, instance: Instance) -> bool:
    """Return whether `instance` is in the scope of the question, and satisfies the assumptions."""
    constants = spec.parameters.constants
    for sort in spec.parameters.sorts:
        own_constants = [constant for constant in constants if constant.sort is sort]
        sets = [instance[constant.name] for constant in own_constants if constant.kind != "family"]
        families = [instance[constant.name] for constant in own_constants if constant.kind == "family"]
        used_elements = frozenset(sort.named_elements).union(*itertools.chain(*families))
        if not all(sets) or not used_elements <= frozenset().union(*sets):
            return False
    return all(evaluate_at(spec, check.term, instance) for check in spec.model.get_checks("assumption"))


def build_instance(
    spec: ParametricSpec, sizes: Mapping[str, int], integers: Mapping[str, Value] = frozendict()
) -> Instance | None:
    """Return the first of `generate_instances`, or None."""
    return next(generate_instances(spec, sizes, integers), None)


def generate_instances(
    spec: ParametricSpec, sizes: Mapping[str, int], integers: Mapping[str, Value] = frozendict()
) -> Iterator[Instance]:
    """Generate admitted instances with these `sizes` of sorts and values of numeric constants.

    Both default to the configuration's. Instances differ in their families, majorities first, and subsets.
    """
    constants = spec.parameters.constants
    values = get_configured_instance(spec) | dict(integers)

    def list_elements(sort: Sort | None) -> tuple[Value, ...]:
        if sort:
            return sort.list_elements(max(sizes.get(sort.name, len(sort.elements)), sort.min_size))
        sets = [values[constant.name] for constant in constants if constant.kind == "naturals"]
        return tuple(sorted(frozenset().union(*sets)))

    def list_values(constant: SymbolicConstant) -> list[Value]:
        elements = list_elements(constant.sort)
        match constant.kind:
            case "sort":
                return [frozenset(elements)]
            case "subset":
                return _list_subsets(elements, constant)
            case "family":
                return _list_families(elements, constant.value)
        return [values[constant.name]]

    choices = list(map(list_values, constants))
    for indices in itertools.islice(_generate_index_tuples(list(map(len, choices))), TUNING.max_candidates):
        instance = {
            constant.name: options[index]
            for constant, options, index in zip(constants, choices, indices, strict=True)
        }
        if is_admitted(spec, instance):
            yield instance


def list_small_instances(spec: ParametricSpec) -> list[Instance]:
    """Return a variety of admitted instances, smallest first. The configuration's is among them."""
    sorts, model = spec.parameters.sorts, spec.model
    used_symbols = {
        symbol
        for term in (
            model.init,
            model.next,
            *(check.term for check in model.checks),
            *model.predicates.values(),
        )
        for symbol in term.free_symbols
    }
    numeric_constants = [
        constant
        for constant in spec.parameters.constants
        if constant.kind in ("natural", "naturals") and constant.symbol in used_symbols
    ]
    # A vector has the size of each sort, and then a level for each numeric constant.
    configured_vector = [len(sort.elements) for sort in sorts]
    configured_vector += [
        constant.value if constant.kind == "natural" else len(constant.value)
        for constant in numeric_constants
    ]
    dimension, sizes = len(configured_vector), range(TUNING.max_instance_size + 1)

    def list_instances(vector: Sequence[int]) -> list[Instance]:
        sort_sizes = {sort.name: size for sort, size in zip(sorts, vector, strict=False)}
        levels = list(zip(numeric_constants, vector[len(sorts) :], strict=True))
        variants = [
            {
                constant.name: level if constant.kind == "natural" else frozenset(range(low, low + level))
                for constant, level in levels
            }
            for low in (0, 1)
        ]
        return [
            instance
            for integers in variants
            for instance in itertools.islice(
                generate_instances(spec, sort_sizes, integers), TUNING.max_variants
            )
        ]

    # Assumptions may relate the constants, so that no vector of the first two groups is admitted.
    vectors = [[size] * dimension for size in sizes]
    vectors += [
        [*base[:index], size, *base[index + 1 :]]
        for base in ([2] * dimension, configured_vector)
        for index in range(dimension)
        for size in (*sizes, *(TUNING.large_naturals if index >= len(sorts) else ()))
    ]
    candidates = itertools.islice(_generate_index_tuples([len(sizes)] * dimension), TUNING.max_size_vectors)
    admitted = filter(None, (list_instances(vector) for vector in candidates if all(vector[: len(sorts)])))
    groups = [*map(list_instances, vectors), *itertools.islice(admitted, TUNING.max_mixed_size_vectors)]
    instances = {
        tuple(instance.values()): instance
        for instance in itertools.chain([get_configured_instance(spec)], *groups)
    }
    return sorted(instances.values(), key=lambda instance: _measure_instance(spec, instance))


def _measure_instance(spec: ParametricSpec, instance: Instance) -> int:
    sizes = [
        instance[constant.name] if constant.kind == "natural" else len(instance[constant.name])
        for constant in spec.parameters.constants
        if constant.kind != "family"
    ]
    return math.prod(size + 1 for size in sizes)


def _generate_index_tuples(counts: list[int]) -> Iterator[tuple[int, ...]]:
    """Generate the tuples of indices below `counts`, in ascending order of their sums."""

    def generate_with_sum(total: int, counts: list[int]) -> Iterator[tuple[int, ...]]:
        if not counts:
            yield ()
            return
        remaining_total = sum(counts[1:]) - len(counts[1:])
        for index in range(max(0, total - remaining_total), min(total + 1, counts[0])):
            yield from ((index, *rest) for rest in generate_with_sum(total - index, counts[1:]))

    for total in range(sum(counts) - len(counts) + 1):
        yield from generate_with_sum(total, counts)


def _list_subsets(elements: tuple[Value, ...], constant: SymbolicConstant) -> list[Value]:
    """Return the nonempty prefixes and suffixes of `elements`. Those like the configured value are first."""
    assert constant.sort
    configured = constant.value & frozenset(elements)
    subsets = [configured | (frozenset(elements) - frozenset(constant.sort.elements)), configured]
    for count in range(len(elements), 0, -1):
        subsets += frozenset(elements[:count]), frozenset(elements[-count:])
    return [subset for subset in dict.fromkeys(subsets) if subset]


def _list_families(elements: tuple[Value, ...], configured: Value) -> list[Value]:
    """Return the threshold families over `elements`, majorities first, then some irregular ones."""
    count = len(elements)
    if count > TUNING.max_family_element_count:
        return []
    thresholds = sorted(range(count + 1), key=lambda size: (size <= count // 2, abs(size - count // 2)))
    families = [frozenset(map(frozenset, itertools.combinations(elements, size))) for size in thresholds]
    subsets = build_powerset(frozenset(elements))
    families += [frozenset(subset for subset in subsets if len(subset) >= size) for size in thresholds]
    families += [configured] * (configured <= subsets)
    families += [frozenset(subset for subset in subsets if element in subset) for element in elements[:1]]
    generator = random.Random(count)
    families += [
        frozenset(
            frozenset(element for element in elements if generator.getrandbits(1))
            for _ in range(generator.randint(1, count + 1))
        )
        for _ in range(TUNING.random_family_count)
    ]
    return list(dict.fromkeys([*families, frozenset()]))
