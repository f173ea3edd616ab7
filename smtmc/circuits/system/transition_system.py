"""The safety problem that a proof decides: whether a trace of a circuit can reach a bad state."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL, AndInverterGraph, OneHot, Substitution
from smtmc.circuits.layout.layout import ValueIndices, make_one_hot_constants
from smtmc.circuits.system.bad_states import (
    BadState,
    BadStateBuilder,
    build_failure,
    encode_enabled_with_choices,
    encode_enabled_without_choices,
    encode_overflow,
)
from smtmc.circuits.system.circuit import Circuit, Relation
from smtmc.circuits.system.cubes import CubeEncoding
from smtmc.model.model import Check


@dataclass(frozen=True, eq=False)
class StepRelation:
    """Init, which reads no state, or Next. The bad states are in reporting order.

    A step that is not `allowed` is checked for bad states like any other, but ends the trace.
    """

    relation: Relation
    # Over the state and the choices, whether or not a step is enabled.
    bad_states_before: tuple[BadState, ...]
    bad_states_after: tuple[BadState, ...]  # Over a step.
    allowed: int
    # The updates of the fields after the layout's. They may read the layout's fields in the successor.
    monitors: dict[int, OneHot] = field(default_factory=dict)

    def list_outputs(self) -> Iterator[int]:
        yield self.allowed
        yield from (bad_state.literal for bad_state in (*self.bad_states_before, *self.bad_states_after))
        yield from (literal for value_literals in self.monitors.values() for literal in value_literals)


@dataclass(frozen=True, eq=False)
class TransitionSystem:
    """`assumed` is true after each allowed step without a bad state, so a proof may assume it."""

    circuit: Circuit
    initial: StepRelation
    step: StepRelation
    assumed: int

    @cached_property
    def cube_encoding(self) -> CubeEncoding:
        return CubeEncoding(self.circuit)

    def get_step_relation(self, step_index: int) -> StepRelation:
        return self.step if step_index else self.initial


# One assignment for each step, starting with Init's. The last one may lack a successor.
type CircuitTrace = list[int]


class InductiveProof(NamedTuple):
    """No trace enters a cube of `lemmas`, and outside those cubes safety is `k`-inductive.

    The induction step needs to hold only on paths whose states differ at each of `distinct_pairs` of indices.
    """

    lemmas: tuple[int, ...]
    k: int = 1
    distinct_pairs: tuple[tuple[int, int], ...] = ()


def _build_substitution(
    graph: AndInverterGraph, fields: Iterable[OneHot], images: Iterable[OneHot]
) -> Substitution:
    image = Substitution(graph, graph)
    for value_literals, literals in zip(fields, images, strict=True):
        image.bind_inputs(value_literals, literals)
    return image


def build_safety_system(
    circuit: Circuit, checks: Sequence[Check], choices: Sequence[ValueIndices], assumed: Sequence[Check]
) -> TransitionSystem:
    """Return the safety problem for `checks`, of which `assumed` are state checks that may be assumed.

    A state counts as a deadlock unless Next is enabled in it without choices, or with one of `choices`.
    """
    graph = circuit.graph
    if not circuit.successor:
        circuit = replace(
            circuit, successor=tuple(graph.add_field(len(state_field)) for state_field in circuit.state)
        )
    primed = _build_substitution(graph, circuit.state, circuit.successor)
    deadlocks = [
        failure._replace(literal=graph.make_and(failure.literal, encode_enabled_by(circuit, choices) ^ 1))
        for failure in (build_failure(circuit, check) for check in checks if check.kind == "deadlock")
    ]

    def build_step_relation(
        relation: Relation, step_image: Callable[[int], int] | None, source_bad_states: Sequence[BadState]
    ) -> StepRelation:
        builder = BadStateBuilder(circuit, graph, primed, step_image)
        applicable = [check for check in checks if check.kind != "deadlock" and builder.is_applicable(check)]
        return StepRelation(
            relation,
            _drop_false_bad_states(
                [
                    *source_bad_states,
                    BadState(relation.undefined_condition),
                    BadState(encode_overflow(circuit, relation)),
                ]
            ),
            _drop_false_bad_states(
                [*map(builder.build_bad_state, applicable), BadState(builder.undefined_constraint)]
            ),
            builder.admitted,
        )

    initial = build_step_relation(circuit.initial, None, ())
    step = build_step_relation(circuit.next, lambda literal: literal, deadlocks)
    unsafe = graph.make_disjunction(
        [build_failure(circuit, check).literal for check in checks if check in assumed]
    )
    return TransitionSystem(circuit, initial, step, graph.make_and(circuit.constraint.holds, unsafe ^ 1))


def _drop_false_bad_states(bad_states: Iterable[BadState]) -> tuple[BadState, ...]:
    return tuple(bad_state for bad_state in bad_states if bad_state.literal != FALSE_LITERAL)


def encode_enabled_by(circuit: Circuit, choices: Iterable[ValueIndices]) -> int:
    graph, sizes = circuit.graph, list(map(len, circuit.choices))
    enabled = encode_enabled_without_choices(circuit)
    for value_indices in choices:
        if enabled != TRUE_LITERAL:
            instance = _build_substitution(
                graph, circuit.choices, make_one_hot_constants(sizes, value_indices)
            )
            enabled = graph.make_or(enabled, instance(encode_enabled_with_choices(circuit)))
    return enabled
