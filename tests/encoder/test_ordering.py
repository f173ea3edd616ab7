"""The comparator on symbolic values must agree with the model's order."""

import random

import pytest

from smtmc.circuits.aig.graph import FALSE_LITERAL
from smtmc.circuits.aig.one_hot_graph import OneHotGraph
from smtmc.circuits.layout.layout import Layout
from smtmc.circuits.layout.observed_domains import ObservedDomain
from smtmc.circuits.symbolic.builder import Builder
from smtmc.circuits.symbolic.functions import compact_sequence
from smtmc.circuits.symbolic.ordering import encode_precedes, select_minimum, sort_members
from smtmc.circuits.symbolic.valuation import Valuation
from smtmc.circuits.symbolic.values import make_set
from smtmc.model.order import Order
from smtmc.model.values import FALSE, TRUE, intern_model_value, make_function_value

ATOMS = [0, 1, -2, "a", "b", TRUE, FALSE, intern_model_value("Nil")]


def generate_value(rng, depth):
    size, shape = rng.randrange(3), rng.randrange(4) if depth else 0
    if shape == 0:
        return rng.choice(ATOMS)
    if shape == 1:
        return frozenset(rng.sample([0, 1, 2, 3], size))
    keys = range(1, size + 1) if shape == 2 else rng.sample([1, 3, "a", "b"], size)
    return make_function_value({key: generate_value(rng, depth - 1) for key in keys})


@pytest.mark.parametrize("seed", range(12))
def test_comparison_minimum_and_sort_match_the_order(seed):
    rng, order = random.Random(seed), Order(["b", "a"])
    values, domain = [generate_value(rng, 2) for _ in range(30)], ObservedDomain(set())
    for value in values:
        domain.observe_value(value)
    domain.select_representation()
    layout, builder = Layout([domain] * 3, order), Builder(OneHotGraph(), order)
    fields = [builder.graph.add_field(len(field.values)) for field in layout.fields]
    members = [(1, member) for member in layout.read_state(builder, fields)[0]]
    precedes = encode_precedes(builder, members[0][1], members[1][1])
    minimum = select_minimum(builder, members)
    sorted_members = compact_sequence(builder, sort_members(builder, make_set({}, tuple(members))))
    assert builder.undefined_condition == FALSE_LITERAL
    for _ in range(60):
        state = tuple(rng.choices(values, k=3))
        valuation = Valuation(builder, zip(fields, layout.pack_state(state), strict=True))
        expected = order.sort_values(frozenset(state))
        assert valuation.evaluate_literal(precedes) == (
            order.get_sort_key(state[0]) < order.get_sort_key(state[1])
        )
        assert valuation.evaluate_value(minimum) == expected[0]
        assert valuation.evaluate_value(sorted_members) == expected
