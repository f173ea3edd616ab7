"""Samples the domain of a parameter, which may be too large to enumerate."""

import itertools
import math
import random
from collections.abc import Iterable, Sequence
from functools import cache, partial

lazy from hypothesis import strategies

from smtmc.model.errors import InternalError
from smtmc.model.operators import FUNCTIONS
from smtmc.model.order import Order
from smtmc.model.terms import Bind, Const, Op, Term, walk_terms
from smtmc.model.values import Value


class ArgumentSampler:
    """Domains are the constant set terms that `domains` and `proof_model` build.

    Integers are biased towards boundaries: of the range, of powers of two, and of constants in `translation`.
    """

    def __init__(self, order: Order, rng: random.Random, translation: Term) -> None:
        self._order, self._rng = order, rng
        constants = [term.value for term in walk_terms(translation) if isinstance(term, Const)]
        self._constants = sorted({0, *(value for value in constants if type(value) is int)})
        self._list_elements = cache(lambda domain: list(enumerate_domain(domain, order)))
        self._previous_integer = 0

    def sample_domain(self, domain: Term, count: int) -> Sequence[Value]:
        """Return all elements of `domain` if it has at most `count`, or else up to `count` of them."""
        if count_elements(domain) <= count:
            return self._list_elements(domain)
        extremes = [self._draw_element(domain, index) for index in (0, -1)]
        return list(dict.fromkeys([*extremes, *(self._draw_element(domain) for _ in range(count - 2))]))

    def _draw_element(self, domain: Term, index: int | None = None) -> Value:
        """Return a random element of `domain`, or with `index` 0 or -1 its first or last one."""
        if (integers := _get_range(domain)) is not None:
            return self._draw_integer(integers) if index is None else integers[index]
        match domain:
            case Const():
                elements = self._list_elements(domain)
                return self._rng.choice(elements) if index is None else elements[index]
            case Op("union"):
                members = _get_union_members(domain)
                return self._draw_element(
                    self._rng.choice(members) if index is None else members[index], index
                )
        values = tuple(self._draw_element(component, index) for component in _get_components(domain))
        return _combine_components(domain, values)

    def _draw_integer(self, integers: range) -> int:
        rng, low, high = self._rng, integers[0], integers[-1]
        power_of_two = 1 << rng.randrange(max(abs(low), abs(high)).bit_length() + 1)
        boundaries = [low, high, power_of_two, -power_of_two, self._previous_integer]
        boundaries += rng.choices(self._constants, k=3)
        value = rng.choice(boundaries) + rng.choice((-1, 0, 0, 1)) * integers.step
        if value not in integers or rng.random() < 0.25:
            value = rng.randrange(low, high + 1, integers.step)
        self._previous_integer = value
        return value


def enumerate_domain(domain: Term, order: Order) -> Iterable[Value]:
    if (integers := _get_range(domain)) is not None:
        return integers
    match domain:
        case Const(elements):
            return order.sort_values(elements)
        case Op("union", members):
            return itertools.chain.from_iterable(enumerate_domain(member, order) for member in members)
    combinations = itertools.product(*(enumerate_domain(part, order) for part in _get_components(domain)))
    return map(partial(_combine_components, domain), combinations)


def build_strategy(domain: Term, order: Order) -> strategies.SearchStrategy[Value]:
    """Return the Hypothesis strategy for the elements of `domain`."""
    if (integers := _get_range(domain)) is not None:
        low, high, step = integers[0], integers[-1], integers.step
        return strategies.integers(low, high).map(lambda number: number - (number - low) % step)
    match domain:
        case Const(elements):
            return strategies.sampled_from(order.sort_values(elements))
        case Op("union"):
            return strategies.one_of([build_strategy(member, order) for member in _get_union_members(domain)])
    components = strategies.tuples(*(build_strategy(part, order) for part in _get_components(domain)))
    return components.map(partial(_combine_components, domain))


def count_elements(domain: Term) -> int:
    """Return an upper bound on the size of `domain`."""
    if (integers := _get_range(domain)) is not None:
        return (integers[-1] - integers[0]) // integers.step + 1
    match domain:
        case Const(elements):
            return len(elements)
        case Op("union", members):
            return sum(map(count_elements, members))
    return math.prod(map(count_elements, _get_components(domain)))


def _get_components(domain: Term) -> Sequence[Term]:
    match domain:
        case Op("product", (*components,)) | Op("records", (_, *components)):
            return components
    raise InternalError("cannot sample the domain of a parameter", domain.location)


def _combine_components(domain: Term, values: tuple[Value, ...]) -> Value:
    match domain:
        case Op("records", (Const(names), *_)):
            return FUNCTIONS["record"](names, *values)
    return values


def _get_union_members(domain: Term) -> list[Term]:
    if isinstance(domain, Op) and domain.name == "union":
        return [member for argument in domain.args for member in _get_union_members(argument)]
    return [domain]


def _get_range(domain: Term) -> range | None:
    """Invert `build_range_set`."""
    match domain:
        case Op("interval", (Const(low), Const(high))):
            return range(low, high + 1)
        case Bind(
            "filter", _, Op("interval", (Const(low), Const(high))), Op(_, (Op(_, (_, Const(step))), _))
        ):
            return range(low, high + 1, step)
    return None
