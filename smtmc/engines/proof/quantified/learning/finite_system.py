"""The circuit of one instance, which represents every state of the types, with a literal for each atom."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL
from smtmc.circuits.layout.layout import Layout, ValueIndices
from smtmc.circuits.layout.observed_domains import ObservedDomain
from smtmc.circuits.system.circuit import Circuit, Relation, Transition
from smtmc.circuits.system.random_simulation import Lanes, Simulator
from smtmc.circuits.system.transition_system import build_safety_system
from smtmc.encoder.circuit_encoder import CircuitEncoder, EncodingOptions
from smtmc.encoder.tabulation import Tabulation
from smtmc.encoder.tuning import TUNING as ENCODER_TUNING
from smtmc.engines.proof.quantified.language.atoms import Atom, Vocabulary
from smtmc.engines.proof.quantified.language.lemmas import EQUAL, GREATER, LESS
from smtmc.engines.proof.quantified.language.lemmas import Relation as VariableRelation
from smtmc.engines.proof.quantified.language.spec_instance import Sort, SpecInstance
from smtmc.engines.proof.quantified.language.state_types import (
    ValueType,
    format_bare_type,
    list_covering_values,
)
from smtmc.engines.proof.quantified.language.vocabulary import lower_text
from smtmc.engines.proof.quantified.tuning import TUNING
from smtmc.model.errors import LimitError
from smtmc.model.model import Model
from smtmc.model.terms import And, Call, Const, Definition, Term

type Array = np.ndarray[Any, Any]


class UnsafeStateError(Exception):
    """A property fails in a state that no lemma excludes."""


def format_type_conjuncts(model: Model, types: Sequence[ValueType]) -> list[str]:
    pairs = zip(model.variables, types, strict=True)
    return [f"{variable.name} \\in {format_bare_type(value_type)}" for variable, value_type in pairs]


def unpack_integers(integers: Sequence[int], bit_count: int) -> Array:
    """Return a matrix with the low `bit_count` bits of each of `integers` as a row."""
    byte_count = (bit_count + 7) // 8
    data = b"".join([integer.to_bytes(byte_count, "little") for integer in integers])
    rows = np.frombuffer(data, np.uint8).reshape(len(integers), byte_count)
    return np.unpackbits(rows, axis=1, count=bit_count, bitorder="little")


def pack_integer(bits: Array) -> int:
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


def compare_columns(left: Array, right: Array) -> Array:
    return np.where(left < right, LESS, np.where(left == right, EQUAL, GREATER))


def _build_layout(instance: SpecInstance, types: Sequence[ValueType]) -> Layout:
    domains = [ObservedDomain(set()) for _ in types]
    for domain, value_type in zip(domains, types, strict=True):
        for value in list_covering_values(value_type, instance):
            domain.observe_value(value)
        domain.select_representation()
    return Layout(domains, instance.model.order)


class FiniteSystem:
    """The ground atoms are numbered: `atom_indices` has an array for each atom, with an axis per parameter.

    A step that leaves the types is disabled, so counters are bounded.
    """

    def __init__(
        self, instance: SpecInstance, types: Sequence[ValueType], vocabulary: Vocabulary, max_work: int
    ) -> None:
        self.instance, self.vocabulary, model = instance, vocabulary, instance.model
        self.atom_indices: dict[Atom, Array] = {}
        atom_count = 0
        for atom in vocabulary.iterate_all_atoms():
            shape = self.get_shape(atom.sorts)
            self.atom_indices[atom] = np.arange(
                atom_count, atom_count := atom_count + math.prod(shape)
            ).reshape(shape)
            if atom_count > TUNING.max_ground_atoms:
                raise LimitError(f"an instance has more than {TUNING.max_ground_atoms} ground atoms")
        quantified_sizes = self.get_shape([quantifier.sort for quantifier in vocabulary.quantifiers])
        if max(quantified_sizes, default=0) > TUNING.max_quantified_sort_size or not all(
            indices.size for indices in self.atom_indices.values()
        ):
            raise LimitError("a constant set of an instance is empty or too large")
        terms = {atom: self._ground_atom(atom) for atom in self.atom_indices if not atom.cases}
        type_term = And(tuple(map(instance.lower_expression, format_type_conjuncts(model, types))))
        predicates = (
            type_term,
            *(check.term for check in model.checks),
            *(term for column in terms.values() for term in column),
        )
        encoder = CircuitEncoder(
            model,
            Tabulation(instance.evaluator),
            EncodingOptions(predicates),
            False,
            ENCODER_TUNING,
            max_work,
        )
        layout = _build_layout(instance, types)
        samples = [(state, state) for state in instance.walk_states if layout.pack_state(state) is not None]
        self.circuit = circuit = encoder.encode_circuit(layout, samples)
        self.has_types = circuit.predicates[type_term].holds
        self.atom_literals = [FALSE_LITERAL] * atom_count
        for atom, indices in self.atom_indices.items():
            literals = (
                self._encode_cases(atom)
                if atom.cases
                else [circuit.predicates[term].holds for term in terms[atom]]
            )
            for index, literal in zip(indices.flat, literals, strict=True):
                self.atom_literals[index] = literal
        safety = build_safety_system(
            _add_stuttering(circuit), model.checks, (), model.get_checks("invariant")
        )
        self.system = replace(
            safety,
            initial=replace(safety.initial, bad_states_before=()),
            step=replace(safety.step, bad_states_before=()),
        )
        self._atom_simulator = Simulator(circuit.graph, circuit.graph.compute_cone(self.atom_literals))
        self.list_bindings = cache(self._list_bindings)

    def get_shape(self, sorts: Sequence[Sort]) -> tuple[int, ...]:
        return tuple([len(self.instance.list_elements(sort)) for sort in sorts])

    def _list_bindings(self, sorts: tuple[Sort, ...], relations: tuple[VariableRelation, ...]) -> Array:
        """Return a column of element indices for each assignment that satisfies `relations`."""
        shape = self.get_shape(sorts)
        bindings: Array = np.indices(shape).reshape(len(sorts), math.prod(shape))
        for left, right, orders in relations:
            bindings = bindings[:, compare_columns(bindings[left], bindings[right]) & orders > 0]
        return bindings

    def list_subset_members(self, sort: Sort) -> list[list[int]]:
        """Return the element indices of each element of `sort.powerset`."""
        elements = self.instance.list_elements(sort)
        return [sorted(map(elements.index, subset)) for subset in self.instance.list_elements(sort.powerset)]

    def _ground_atom(self, atom: Atom) -> list[Term]:
        symbols, body = lower_text(self.instance, atom.text)
        definition = Definition("", tuple(symbols), body)
        domains = [list(map(Const, self.instance.list_elements(sort))) for sort in atom.sorts]
        return [Call(definition, arguments) for arguments in product(*domains)]

    def _encode_cases(self, atom: Atom) -> list[int]:
        columns = []
        for case, parameters in atom.cases:
            axes = [parameters.index(parameter) for parameter in atom.parameters]
            indices = np.moveaxis(self.atom_indices[case], axes, range(len(axes)))
            columns.append(indices.reshape(self.atom_indices[atom].size, -1))
        return [
            self.circuit.graph.make_disjunction([self.atom_literals[index] for index in row])
            for row in np.hstack(columns).tolist()
        ]

    def evaluate_atoms(self, states: Lanes, lane_count: int) -> list[int]:
        """Return the lanes of `states` in which each ground atom holds."""
        inputs = zip(self.circuit.state, states, strict=True)
        values = self._atom_simulator.evaluate_literals(inputs, (1 << lane_count) - 1)
        return [values[literal] for literal in self.atom_literals]

    def evaluate_state(self, state: ValueIndices) -> Array:
        return np.array(self.evaluate_atoms(self.replicate_state(state, 1), 1), np.uint8)

    def replicate_state(self, state: ValueIndices, lanes: int) -> Lanes:
        pairs = zip(self.circuit.state, state, strict=True)
        return [
            [lanes * (index == value_index) for index in range(len(field))] for field, value_index in pairs
        ]


def _add_stuttering(circuit: Circuit) -> Circuit:
    """Return `circuit` with a stuttering step, which is the only one where Next is undefined."""
    is_defined = circuit.next.undefined_condition ^ 1
    transitions = [
        replace(transition, guard=circuit.graph.make_and(transition.guard, is_defined))
        for transition in circuit.next.transitions
    ]
    stuttering = Transition("", circuit.next.undefined_condition, {}, FALSE_LITERAL, (TRUE_LITERAL,), ())
    relation: Relation = replace(circuit.next, transitions=(*transitions, stuttering))
    return replace(circuit, next=relation)
