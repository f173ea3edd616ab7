"""Builds a pass: one `Program` for the gate kernel, with a description of each of its bad states."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from smtmc.circuits.aig.graph import FALSE_LITERAL, NO_OPERAND, AndInverterGraph, OneHot, Substitution
from smtmc.circuits.system.circuit import Circuit, Relation, Transition
from smtmc.model.errors import UnsupportedError
from smtmc.model.model import Check
from smtmc.native.packing import Packing
from smtmc.native.program import Program, Rule, Segment


class NativeBadState(NamedTuple):
    """A condition that the evaluator must examine. `choices` has the choice fields that it reads."""

    cause: Literal["violation", "undefined", "overflow"]
    check: Check | None = None
    choices: tuple[int, ...] = ()


class Pass(NamedTuple):
    program: Program
    bad_states: list[NativeBadState]


@dataclass
class ChoiceGroup:
    """The indexed transitions and the undefined conditions that read only the fields `choices`."""

    choices: tuple[int, ...]
    transitions: list[tuple[int, Transition]] = field(default_factory=list)
    undefined_conditions: list[int] = field(default_factory=list)


class Embedding(Substitution):
    """Copies the whole graph on the first call, which is much faster than hashing and simplifying each gate.

    All required inputs must therefore be bound before that call.
    """

    _copies: Sequence[int] = ()

    def __call__(self, literal: int) -> int:
        if not self._copies:
            left, right = np.array(self.source.left), np.array(self.source.right)
            images, gates = np.full(len(left), self.target.add_input()), np.flatnonzero(left != NO_OPERAND)
            images[list(self._images)] = list(self._images.values())
            images[gates] = 2 * (len(self.target) + np.arange(len(gates)))
            for operands, copies in (left[gates], self.target.left), (right[gates], self.target.right):
                copies += (images[operands >> 1] ^ operands & 1).tolist()
            self._copies = images.tolist()
        return self._copies[literal >> 1] ^ literal & 1


class PassBuilder:
    """Copies `circuit` to a graph over the bits of a row. Rules and bad states go in the last segment."""

    def __init__(self, circuit: Circuit, substitution_type: type[Substitution] = Embedding) -> None:
        self.graph = AndInverterGraph()
        self.inputs: list[int] = []
        self._circuit, self.image = circuit, substitution_type(circuit.graph, self.graph)
        self.segments: list[Segment] = []
        self.bad_states: list[NativeBadState] = []

    def read_fields(self, packing: Packing) -> list[OneHot]:
        """Append the words of `packing` to the input row, and return its fields in one-hot form."""
        bits = packing.add_inputs(self.graph)
        self.inputs += bits
        return packing.decode_fields(self.graph, bits)

    def add_bad_state(self, literal: int, bad_state: NativeBadState) -> None:
        if literal != FALSE_LITERAL:
            self.segments[-1].bad_states.append(literal)
            self.bad_states.append(bad_state)

    def add_check(self, check: Check, precondition: int, image: Callable[[int], int]) -> None:
        """Add the bad states in which `precondition` holds and `check` is undefined or violated."""
        holds, undefined = map(image, self._circuit.predicates[check.term])
        self.add_bad_state(self.graph.make_and(precondition, undefined), NativeBadState("undefined", check))
        violation = self.graph.make_conjunction([precondition, undefined ^ 1, holds ^ (not check.is_goal)])
        self.add_bad_state(violation, NativeBadState("violation", check))

    def add_group(self, group: ChoiceGroup, packing: Packing, copies_input: bool, self_loops: bool) -> None:
        """Add a rule for each transition of `group`. Without `self_loops`, stuttering steps emit no row."""
        graph, image, inputs = self.graph, self.image, self.inputs
        undefined = graph.make_disjunction(map(image, group.undefined_conditions))
        self.add_bad_state(undefined, NativeBadState("undefined", None, group.choices))
        for rule_index, transition in group.transitions:
            updates = {index: tuple(map(image, literals)) for index, literals in transition.updates.items()}
            bits, guard = packing.encode_fields(graph, updates), image(transition.guard)
            emit_condition = graph.make_and(guard, image(transition.overflow) ^ 1)
            if copies_input:
                bits = {position: bit for position, bit in bits.items() if bit != inputs[position]}
            if not self_loops:
                changes = (graph.make_xor(bit, inputs[position]) for position, bit in bits.items())
                emit_condition = graph.make_and(emit_condition, graph.make_disjunction(changes))
            multiplicity = tuple(map(image, transition.multiplicity))
            self.segments[-1].rules.append(
                Rule(rule_index, guard, emit_condition, bits, multiplicity, copies_input)
            )
            self.add_bad_state(image(transition.overflow), NativeBadState("overflow", None, group.choices))

    def build_pass(self, width: int, carried_words: int = 0, enabled_input: int = FALSE_LITERAL) -> Pass:
        """Compile `segments`. The parameters are those of `Program`."""
        program = Program(self.graph, self.inputs, self.segments, width, carried_words, enabled_input)
        return Pass(program, self.bad_states)


def bind_fields(image: Substitution, fields: Iterable[OneHot], images: Iterable[OneHot]) -> None:
    for value_literals, literals in zip(fields, images, strict=False):
        image.bind_inputs(value_literals, literals)


def group_by_choices(circuit: Circuit, relation: Relation, max_patterns: int) -> list[ChoiceGroup]:
    """Group the transitions and the disjuncts of the undefined condition by the choices that they read."""
    left, right = circuit.graph.left, circuit.graph.right
    groups: dict[tuple[int, ...], ChoiceGroup] = {}
    for index, transition in enumerate(relation.transitions):
        group = groups.setdefault(transition.choices, ChoiceGroup(transition.choices))
        group.transitions.append((index, transition))
    supports = {
        literal >> 1: frozenset([field_index])
        for field_index, literals in enumerate(circuit.choices)
        for literal in literals
    }
    empty: frozenset[int] = frozenset()
    for node in circuit.graph.compute_cone([relation.undefined_condition]) if supports else ():
        if left[node] != NO_OPERAND:
            supports[node] = supports.get(left[node] >> 1, empty) | supports.get(right[node] >> 1, empty)
    pending = [relation.undefined_condition]
    while pending:
        condition = pending.pop()
        support = supports.get(condition >> 1, empty)
        choices = next(filter(support.issubset, groups), None) if support else ()
        if choices is None and condition & 1 and left[condition >> 1] != NO_OPERAND:
            pending += (left[condition >> 1] ^ 1, right[condition >> 1] ^ 1)
        elif condition:
            choices = tuple(sorted(support)) if choices is None else choices
            groups.setdefault(choices, ChoiceGroup(choices)).undefined_conditions.append(condition)
    if any(math.prod(len(circuit.choices[index]) for index in choices) > max_patterns for choices in groups):
        raise UnsupportedError(f"a choice has more than {max_patterns:,} alternatives, too many to enumerate")
    return list(groups.values())
