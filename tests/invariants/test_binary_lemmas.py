"""The binary lemmas of a set of states, against a pairwise computation."""

from itertools import combinations, product
from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from smtmc.circuits.aig.graph import AndInverterGraph
from smtmc.circuits.system.cubes import CubeEncoding
from smtmc.invariants.lemmas.binary_lemmas import find_binary_lemmas

FIELD_SIZES = [2, 2, 2, 3, 2]
ALL_STATES = list(product(*map(range, FIELD_SIZES)))


@settings(max_examples=150)
@given(st.lists(st.sampled_from(ALL_STATES), min_size=2, max_size=10, unique=True))
def test_lemmas_are_equivalent_to_all_valid_binary_clauses(states):
    graph = AndInverterGraph()
    fields = tuple(map(graph.add_field, FIELD_SIZES))
    encoding = CubeEncoding(SimpleNamespace(graph=graph, state=fields, successor=(), choices=()))

    def encode_state(state):
        return sum(1 << offset + value for offset, value in zip(encoding.offsets, state, strict=False))

    def list_satisfying_states(cubes):
        return [state for state in ALL_STATES if all(cube & encode_state(state) for cube in cubes)]

    assignments, bits = list(map(encode_state, states)), range(encoding.state_bit_count)
    signatures = [[sum((state >> bit & 1) << row for row, state in enumerate(assignments))] for bit in bits]
    literals = [
        (field_index, mask ^ 1 << bit)
        for bit, field_index in enumerate(encoding.field_index_by_bit)
        for mask in (0, encoding.field_masks[field_index])
    ]
    pairs = [first[1] | second[1] for first, second in combinations(literals, 2) if first[0] != second[0]]
    expected = [cube for cube in pairs if all(cube & assignment for assignment in assignments)]
    lemmas = find_binary_lemmas(encoding, np.array(signatures, np.uint64))
    assert list_satisfying_states(lemmas) == list_satisfying_states(expected)
