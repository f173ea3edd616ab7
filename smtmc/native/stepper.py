"""A `Circuit` compiled for the gate kernel: maps packed states to their successors and bad states.

The expansion pass generates the steps. The constraint pass, if the model needs one, checks each step's
constraints and step properties, and appends to the successor its state key under VIEW and SYMMETRY.
"""

import math
import random
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL, Substitution
from smtmc.circuits.aig.one_hot_graph import GraphExporter, OneHotGraph
from smtmc.circuits.layout.canonicalization import select_minimum
from smtmc.circuits.layout.layout import Layout
from smtmc.circuits.symbolic.builder import Builder
from smtmc.circuits.system.bad_states import BadStateBuilder
from smtmc.circuits.system.circuit import Circuit, RefinementWitness
from smtmc.model.model import Check, ChoiceWitnesses
from smtmc.model.order import Order
from smtmc.model.phases import log_phase
from smtmc.model.values import State
from smtmc.native.packing import Packing, decode_binary
from smtmc.native.pass_runner import Hit, PassRunner, strip_pass
from smtmc.native.passes import Embedding, NativeBadState, Pass, PassBuilder, bind_fields, group_by_choices
from smtmc.native.program import IntegerArray, Program, Rows, Rule, Segment, allocate_rows
from smtmc.native.tuning import TUNING


class NativeCandidate(NamedTuple):
    """A bad state hit at the expanded `row` (None for Init), or on its step to `successor`."""

    bad_state: NativeBadState
    row: int | None
    successor: State | None = None
    choice_witnesses: ChoiceWitnesses | None = None

    def to_witness(self, path: Sequence[State], depth: int) -> RefinementWitness:
        cause = "a layout overflow" if self.bad_state.cause == "overflow" else "an undefined value"
        check = self.bad_state.check
        return RefinementWitness(
            path, depth, self.choice_witnesses, f"{cause} in {check.name}" if check else cause
        )


class StepBatch(NamedTuple):
    """The successors that satisfy the constraints. The worker's next call overwrites the arrays."""

    rows: Rows
    origins: NDArray[np.int32]  # For each row, the indices of its parent row and its transition.
    generated: IntegerArray  # The generated state count of each transition, as TLC defines it.
    candidates: list[NativeCandidate]


class Stepper:
    """Compiles `circuit` with `checks`. Without `self_loops`, a stuttering step may be only counted.

    With `ordered`, successors are sorted by parent and transition.
    """

    @log_phase("compilation of the circuit for the kernel")
    def __init__(
        self, circuit: Circuit, checks: Sequence[Check], ordered: bool = False, self_loops: bool = False
    ) -> None:
        self.circuit, self.checks, self.ordered = circuit, checks, ordered
        self.is_init_sampled = False  # Whether `generate_initial_batches` has omitted states.
        self.packing = Packing([len(literals) for literals in circuit.state])
        self._key_packing = (
            Packing([len(literals) for literals in circuit.state_keys[0]]) if circuit.state_keys else None
        )
        self.key_offset = self.packing.width if self._key_packing else 0
        self.width = self.packing.width + (self._key_packing.width if self._key_packing else 0)
        self._reads_parent = circuit.action_constraint != (TRUE_LITERAL, FALSE_LITERAL) or any(
            check.is_on_step for check in checks
        )
        self.expansion_pass = self._build_expansion_pass(self_loops or self._reads_parent)
        self.constraint_pass = self._build_constraint_pass(is_initial=False)

    def decode_state(self, row: Rows) -> State:
        return self.circuit.layout.unpack_state(self.packing.unpack_row(row))

    def encode_states(self, states: Sequence[State]) -> Rows:
        """Pack those of `states` that fit the layout, without their state keys."""
        return self.packing.pack_rows(
            [
                value_indices
                for value_indices in map(self.circuit.layout.pack_state, states)
                if value_indices is not None
            ]
        )

    def decode_candidate(self, candidate: NativeCandidate, rows: Rows) -> list[State]:
        """Return the last one or two states of the path to `candidate`."""
        states = [] if candidate.row is None else [self.decode_state(rows[candidate.row])]
        return states if candidate.successor is None else [*states, candidate.successor]

    def _build_expansion_pass(self, self_loops: bool) -> Pass:
        circuit, builder = self.circuit, PassBuilder(self.circuit)
        graph, sizes = builder.graph, list(map(len, circuit.choices))
        bind_fields(builder.image, circuit.state, builder.read_fields(self.packing))
        bits = [[graph.add_input() for _ in range((size - 1).bit_length())] for size in sizes]
        bind_fields(
            builder.image, circuit.choices, map(partial(decode_binary, graph), bits, sizes, strict=True)
        )
        for group in group_by_choices(circuit, circuit.next, TUNING.max_choice_patterns):
            builder.segments.append(Segment([(sizes[index], bits[index]) for index in group.choices]))
            builder.add_group(group, self.packing, copies_input=True, self_loops=self_loops)
        enabled_input = graph.add_input()
        builder.segments.append(Segment())
        for check in self.checks:
            if check.kind in ("invariant", "reach", "deadlock"):
                builder.add_check(
                    check, enabled_input ^ 1 if check.kind == "deadlock" else TRUE_LITERAL, builder.image
                )
        return builder.build_pass(self.packing.width, self.packing.width * self._reads_parent, enabled_input)

    def _build_constraint_pass(self, is_initial: bool) -> Pass | None:
        """Return the constraint pass, or None if it would neither filter, check nor change any row."""
        circuit, builder = self.circuit, PassBuilder(self.circuit)
        builder.segments.append(segment := Segment())
        graph, image = builder.graph, builder.image
        bind_fields(image, circuit.state, child := builder.read_fields(self.packing))
        step_image = Embedding(circuit.graph, graph)
        if self._reads_parent and not is_initial:
            bind_fields(step_image, circuit.state, builder.read_fields(self.packing))
            bind_fields(step_image, circuit.successor, child)
        conditions = BadStateBuilder(circuit, graph, image, None if is_initial else step_image)
        admitted = conditions.admitted
        undefined_condition = graph.make_or(
            conditions.undefined_constraint, graph.make_and(admitted, image(circuit.state_key_overflow))
        )
        builder.add_bad_state(undefined_condition, NativeBadState("undefined"))
        for check in self.checks:
            # An admitted state is checked once, when it is expanded.
            precondition = admitted ^ 1 if check.kind in ("invariant", "reach") else TRUE_LITERAL
            if precondition != FALSE_LITERAL and check.kind != "deadlock" and conditions.is_applicable(check):
                precondition = graph.make_and(precondition, conditions.build_precondition(check))
                builder.add_check(check, precondition, conditions.get_image(check))
        if (
            admitted == TRUE_LITERAL
            and not segment.bad_states
            and not self._key_packing
            and not (self._reads_parent and not is_initial)
        ):
            return None
        segment.rules.append(Rule(0, admitted, admitted, self._encode_state_key(builder), ()))
        return builder.build_pass(self.width)

    def _encode_state_key(self, builder: PassBuilder) -> dict[int, int]:
        """Return the literal at each bit position of the state's minimum key."""
        if self._key_packing is None:
            return {}
        keys = [
            self._key_packing.encode_fields(
                builder.graph,
                {index: tuple(map(builder.image, literals)) for index, literals in enumerate(key_fields)},
            )
            for key_fields in self.circuit.state_keys
        ]
        minimum = select_minimum(builder.graph, [tuple(key.values()) for key in keys], len(keys[0]))
        key_bits = dict(zip(keys[0], minimum, strict=True))
        return {
            64 * self.key_offset + position: key_bits.get(position, FALSE_LITERAL)
            for position in range(64 * self._key_packing.width)
        }

    def generate_initial_batches(self, rng: random.Random | None = None) -> Iterator[StepBatch]:
        """Yield the initial states in batches. With `rng`, yield a sample if there are too many.

        The kernel's input rows are choice patterns here.
        """
        circuit, constraint_pass = self.circuit, self._build_constraint_pass(is_initial=True)
        for group in group_by_choices(circuit, circuit.initial, TUNING.max_initial_patterns):
            builder = PassBuilder(circuit, Substitution)
            choice_fields = [circuit.choices[index] for index in group.choices]
            patterns = Packing(list(map(len, choice_fields)))
            bind_fields(builder.image, choice_fields, builder.read_fields(patterns))
            builder.segments.append(Segment())
            builder.add_group(group, self.packing, copies_input=False, self_loops=True)
            worker = Worker(self, [builder.build_pass(self.packing.width), *filter(None, [constraint_pass])])
            pattern_count = math.prod(patterns.sizes)
            self.is_init_sampled |= rng is not None and pattern_count > TUNING.sampled_initial_patterns
            for pattern_batch in _generate_pattern_batches(pattern_count, rng):
                yield worker.expand_rows(patterns.pack_patterns(pattern_batch), patterns=pattern_batch)

    def build_conversion(self, old_layout: Layout) -> Program:
        """Return a program that repacks rows of `old_layout`. Its bad state is a layout or key overflow."""
        old_packing = Packing([len(field.values) for field in old_layout.fields])
        circuit, builder, one_hot_graph = self.circuit, PassBuilder(self.circuit), OneHotGraph()
        value_builder, export = Builder(one_hot_graph, Order()), GraphExporter(one_hot_graph, builder.graph)
        inputs = [one_hot_graph.add_field(size) for size in old_packing.sizes]
        bind_fields(export, inputs, builder.read_fields(old_packing))
        values = old_layout.read_state(value_builder, inputs)[0]
        writer = circuit.layout.write_state(value_builder, values)
        state = [tuple(map(export, writer.fields[index])) for index in range(len(circuit.state))]
        bind_fields(builder.image, circuit.state, state)
        bits = self.packing.encode_fields(builder.graph, dict(enumerate(state)))
        bits |= self._encode_state_key(builder)
        overflow_condition = one_hot_graph.make_disjunction(
            [value_builder.undefined_condition, *(overflow.condition for overflow in writer.overflows)]
        )
        bad_literal = builder.graph.make_or(
            export(overflow_condition), builder.image(circuit.state_key_overflow)
        )
        rule = Rule(0, TRUE_LITERAL, TRUE_LITERAL, bits, (), copies_input=False)
        return Program(builder.graph, builder.inputs, [Segment((), [rule], [bad_literal])], self.width)

    @property
    def passes(self) -> list[Pass]:
        return [self.expansion_pass, *filter(None, [self.constraint_pass])]

    def create_worker(self) -> Worker:
        return Worker(self, self.passes)

    def decode_choice_witnesses(
        self, row: Rows | None, choices: tuple[int, ...], pattern: int
    ) -> ChoiceWitnesses:
        value_indices = [0] * len(self.circuit.choices)
        for field_index in reversed(choices):
            pattern, value_indices[field_index] = divmod(pattern, len(self.circuit.choices[field_index]))
        if row is None:
            return self.circuit.initial.decode_witnesses((), value_indices)
        return self.circuit.next.decode_witnesses(self.packing.unpack_row(row), value_indices)


class Worker:
    """One thread's `PassRunner`, with its hits decoded."""

    def __init__(self, stepper: Stepper, passes: list[Pass]) -> None:
        self._stepper, self._passes = stepper, passes
        self._runner = PassRunner(list(map(strip_pass, passes)))
        self.reset_quotas = self._runner.reset_quotas

    def expand_rows(
        self, rows: Rows, first_index: int = 0, patterns: IntegerArray | None = None
    ) -> StepBatch:
        """Return the steps from `rows`. Candidates index the rows from `first_index`.

        For Init, `patterns` has the choice pattern of each row.
        """
        children, origins, generated, hits = self._runner.run_passes(rows)
        candidates = [self.decode_hit(hit, rows, first_index, patterns) for hit in hits]
        if self._stepper.ordered:
            order = np.argsort(origins[:, 0].astype(np.int64) << 32 | origins[:, 1], kind="stable")
            children, origins = (
                children.take(order, axis=0, out=allocate_rows(*children.shape)),
                origins.take(order, axis=0),
            )
        return StepBatch(children, origins, generated, candidates)

    def decode_hit(
        self, hit: Hit, rows: Rows, first_index: int, patterns: IntegerArray | None = None
    ) -> NativeCandidate:
        """The arguments are those of the `expand_rows` that would give `hit`."""
        stepper, bad_state = self._stepper, self._passes[hit.pass_index].bad_states[hit.bad_state_index]
        row = first_index + hit.row if patterns is None else None
        if hit.successor is not None:
            return NativeCandidate(bad_state, row, stepper.decode_state(hit.successor))
        if patterns is not None:
            witnesses = stepper.decode_choice_witnesses(None, bad_state.choices, int(patterns[hit.row]))
        elif bad_state.choices:
            witnesses = stepper.decode_choice_witnesses(rows[hit.row], bad_state.choices, hit.pattern)
        else:
            witnesses = None
        return NativeCandidate(bad_state, row, None, witnesses)


def _generate_pattern_batches(pattern_count: int, rng: random.Random | None) -> Iterator[IntegerArray]:
    if rng and pattern_count > TUNING.sampled_initial_patterns:
        generator = np.random.default_rng(rng.getrandbits(64))
        return (
            generator.integers(pattern_count, size=TUNING.initial_batch_patterns)
            for _ in range(TUNING.sampled_initial_patterns // TUNING.initial_batch_patterns)
        )
    return (
        np.arange(start, min(start + TUNING.initial_batch_patterns, pattern_count))
        for start in range(0, pattern_count, TUNING.initial_batch_patterns)
    )
