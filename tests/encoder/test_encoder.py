"""The circuit must match the evaluator's values, errors and successors in every representable state."""

import itertools
import math
import random
from collections import Counter
from contextlib import suppress

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from spec_strategies import HEADER, VARIABLES, actions, expressions, initial_predicates

from smtmc.circuits.aig.graph import AndInverterGraph, Substitution
from smtmc.circuits.layout import observed_domains
from smtmc.circuits.layout.layout import Layout, make_one_hot_constants
from smtmc.circuits.symbolic import bit_vectors, conversions, operators, ordering, sets
from smtmc.circuits.symbolic.conversions import combine_cases
from smtmc.circuits.system.circuit import RefinementWitness
from smtmc.circuits.tuning import CircuitTuning
from smtmc.encoder.circuit_encoder import EncodingOptions
from smtmc.encoder.layout_refiner import LayoutRefiner
from smtmc.encoder.tuning import EncoderTuning
from smtmc.frontends import tla
from smtmc.model.errors import EvaluationError
from smtmc.model.order import Order
from smtmc.model.request import Request
from smtmc.solvers.sat_sweeping import sweep_circuit


@pytest.fixture(params=["default", "low_thresholds"])
def thresholds(request, monkeypatch):
    """With low thresholds, small values use bit vectors, sorted sets and sampled cases, as large ones do."""
    if request.param == "low_thresholds":
        tuning = CircuitTuning(
            max_enumerated_integers=2,
            sparse_set_ratio=0,
            max_exact_count_conditions=1,
            min_ordered_cases_per_member=0,
            max_expanded_member_cases=1,
            max_lifted_arithmetic_cases=1,
        )
        for module in observed_domains, conversions, operators, ordering, sets:
            monkeypatch.setattr(module, "TUNING", tuning)
        monkeypatch.setattr(
            "smtmc.encoder.expressions.TUNING",
            EncoderTuning(max_unstaged_members=0, uncompiled_evaluations=1),
        )
        monkeypatch.setattr(combine_cases, "__defaults__", (3,))


def load_model(write_spec, init, action, invariant="TRUE"):
    body = f"{HEADER}\n    Init == {init}\n    Next == {action}\n    Inv == {invariant}"
    return tla.load_model(Request(write_spec(body, "CONSTANT Nil = Nil INIT Init NEXT Next INVARIANT Inv")))


def make_literal_evaluator(circuit, state, choices=()):
    """Return a function that evaluates a literal under the value indices `state` and `choices`."""
    evaluate_literal = Substitution(circuit.graph, AndInverterGraph())
    for fields, value_indices in (circuit.state, state), (circuit.choices, choices):
        for value_literals, constants in zip(
            fields, make_one_hot_constants(list(map(len, fields)), value_indices), strict=True
        ):
            evaluate_literal.bind_inputs(value_literals, constants)
    return evaluate_literal


def count_circuit_successors(circuit, relation, state):
    """Return the multiplicity of each successor, or None for an undefined condition or an overflow."""
    successor_counts, zeros = Counter(), [0] * len(circuit.choices)
    for fields in {(), *(transition.choices for transition in relation.transitions)}:
        for pattern in itertools.product(*(range(len(circuit.choices[field])) for field in fields)):
            choice_indices = dict(enumerate(zeros)) | dict(zip(fields, pattern, strict=True))
            evaluate_literal = make_literal_evaluator(circuit, state, list(choice_indices.values()))
            if evaluate_literal(relation.undefined_condition):
                return None
            for transition in relation.transitions:
                if transition.choices == fields and evaluate_literal(transition.guard):
                    if evaluate_literal(transition.overflow):
                        return None
                    successor = dict(enumerate(state))
                    for field, value_literals in transition.updates.items():
                        (successor[field],) = [
                            value_index
                            for value_index, value_literal in enumerate(value_literals)
                            if evaluate_literal(value_literal)
                        ]
                    multiplicity = sum(
                        evaluate_literal(bit) << index for index, bit in enumerate(transition.multiplicity)
                    )
                    successor_counts[tuple(successor.values())] += multiplicity
    return successor_counts


def count_evaluator_states(states):
    with suppress(EvaluationError):
        return Counter(states)


def build_circuit_for_initial_states(refiner):
    # A set that becomes a sorted set in this pass gets its full capacity in the next.
    refiner.build_circuit()
    return refiner.build_circuit()


def sample_initial_states(refiner, count):
    states = list(itertools.islice(refiner.evaluator.generate_initial_states(), 3000))
    return random.Random(0).sample(states, min(count, len(states)))


def check_successors(model, state_count):
    """Check that the circuit is exact where it is defined, and defined after refinement by a state."""
    refiner = LayoutRefiner(model, EncodingOptions(with_multiplicity=True), horizon=1)
    circuit = build_circuit_for_initial_states(refiner)
    assume(
        all(
            math.prod(len(circuit.choices[field]) for field in step.choices) <= 128
            for step in circuit.next.transitions
        )
    )
    for state in sample_initial_states(refiner, state_count):
        expected = count_evaluator_states(refiner.evaluator.generate_successors(state))
        while (
            actual := count_circuit_successors(circuit, circuit.next, circuit.layout.pack_state(state))
        ) is None and expected is not None:
            circuit = refiner.refine_layout([RefinementWitness([state], 0)])
        # Compare value indices, not states, to detect a second encoding of the same value.
        assert actual == (
            expected
            and {
                tuple(circuit.layout.pack_state(successor)): multiplicity
                for successor, multiplicity in expected.items()
            }
        )


@settings(max_examples=100)
@given(initial_predicates, st.data())
def test_expression_values_and_errors_match_evaluator(write_spec, thresholds, init, data):
    variable = data.draw(st.sampled_from(list(VARIABLES)))
    value = data.draw(expressions(VARIABLES[variable]))
    unchanged_variables = ", ".join(name for name in VARIABLES if name != variable)
    check_successors(
        load_model(write_spec, init, f"{variable}' = {value} /\\ UNCHANGED <<{unchanged_variables}>>"), 12
    )


@settings(max_examples=100)
@given(initial_predicates, expressions("bool"))
def test_predicates_match_evaluator(write_spec, thresholds, init, invariant):
    model = load_model(write_spec, init, "FALSE", invariant)
    term = model.checks[0].term
    refiner = LayoutRefiner(model, EncodingOptions((term,)), horizon=0)
    circuit = build_circuit_for_initial_states(refiner)
    for state in sample_initial_states(refiner, 25):
        expected = None
        with suppress(EvaluationError):
            expected = refiner.evaluator.evaluate_predicate(term, state)
        while True:
            evaluate_literal = make_literal_evaluator(
                circuit, circuit.layout.pack_state(state), [0] * len(circuit.choices)
            )
            holds, undefined_condition = map(evaluate_literal, circuit.predicates[term])
            if not undefined_condition or expected is None:
                break
            circuit = refiner.refine_layout([RefinementWitness([state], 0)])
        assert (None if undefined_condition else holds) == expected


@settings(max_examples=60)
@given(initial_predicates, actions())
def test_successors_match_evaluator(write_spec, thresholds, init, action):
    check_successors(load_model(write_spec, init, action), 4)


@pytest.mark.parametrize(
    "init",
    [
        "n \\in {k \\in 0..40 : k % 7 = 1} /\\ s \\in SUBSET (0..(n % 3)) /\\ f \\in [s -> 0..1]",
        "n \\in 0..1 /\\ s \\in SUBSET {1, 2} \\cup SUBSET {n, 3} /\\ (n = 0 \\/ TRUE) /\\ f = <<>>",
    ],
)
def test_initial_states_match_evaluator(write_spec, init):
    refiner = LayoutRefiner(
        load_model(write_spec, f"{init} /\\ b = 0 /\\ q = 0 /\\ r = 0 /\\ ms = 0", "FALSE"),
        EncodingOptions(with_multiplicity=True),
        0,
    )
    circuit = refiner.build_circuit()
    actual = count_circuit_successors(circuit, circuit.initial, [0] * len(circuit.state))
    assert actual == Counter(
        tuple(circuit.layout.pack_state(state)) for state in refiner.evaluator.generate_initial_states()
    )


@given(
    st.lists(st.integers(-70, 70), min_size=3, max_size=3),
    st.lists(st.integers(-9, 9), min_size=3, max_size=3),
)
def test_bit_vector_arithmetic_matches_integers(first, second):
    graph = AndInverterGraph()
    (a_low, a, a_high), (b_low, b, b_high) = sorted(first), sorted(second)
    left, right = (
        bit_vectors.narrow_range(bit_vectors.make_constant(a), a_low, a_high),
        bit_vectors.narrow_range(bit_vectors.make_constant(b), b_low, b_high),
    )
    results = {
        bit_vectors.add_vectors: a + b,
        bit_vectors.subtract_vectors: a - b,
        bit_vectors.multiply_vectors: a * b,
    }
    pairs = [(operation(graph, left, right), expected) for operation, expected in results.items()]
    if b > 0:
        pairs += zip(bit_vectors.divide_vectors(graph, left, right), divmod(a, b), strict=True)
    for vector, expected in pairs:
        assert vector.low <= bit_vectors.simplify_vector(vector) == expected <= vector.high
    assert (
        bit_vectors.encode_less_than(graph, left, right),
        bit_vectors.encode_equality(graph, left, right),
    ) == (
        a < b,
        a == b,
    )


@settings(max_examples=20)
@given(initial_predicates, actions(1))
def test_sat_sweeping_preserves_outputs(write_spec, init, action):
    circuit = LayoutRefiner(
        load_model(write_spec, init, action), EncodingOptions(with_multiplicity=True), horizon=1
    ).build_circuit()
    swept_circuit, rng = sweep_circuit(circuit), random.Random(0)
    assert len(swept_circuit.graph) <= len(circuit.graph)
    for _ in range(20):
        value_indices = [
            [rng.randrange(len(field)) for field in fields] for fields in (circuit.state, circuit.choices)
        ]
        expected, actual = (
            list(map(make_literal_evaluator(variant, *value_indices), variant.list_outputs()))
            for variant in (circuit, swept_circuit)
        )
        assert expected == actual


def test_cell_unified_with_bit_vector_sibling_retains_its_integers():
    queue, values = observed_domains.ObservedDomain(set()), [(1000,), *((1000, item) for item in range(31))]
    for value in values:
        queue.observe_value(value)
    queue.select_representation()
    queue.unify_siblings()
    layout = Layout([queue], Order())
    assert [layout.unpack_state(layout.pack_state((value,))) for value in values] == [
        (value,) for value in values
    ]
