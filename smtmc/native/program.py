"""Compiles gates and transitions to the arrays that the gate kernel runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from smtmc.circuits.aig.graph import FALSE_LITERAL, NO_OPERAND, TRUE_LITERAL, AndInverterGraph
from smtmc.kernels.constants import ENABLED, FIRST_INPUT, LANE_COUNT, VECTOR_BYTES, VECTOR_WORDS, ZERO
from smtmc.kernels.kernel import Kernel
from smtmc.model.errors import InternalError, LimitError
from smtmc.native.tuning import TUNING

type Rows = NDArray[np.uint64]
type IntegerArray = NDArray[np.int64]
type NodeMask = NDArray[np.bool]


def allocate_rows(row_count: int, width: int) -> Rows:
    """Return zeroed rows, followed by padding so that the kernel can copy whole vectors."""
    return np.zeros(row_count * width + VECTOR_WORDS, np.uint64)[: row_count * width].reshape(
        row_count, width
    )


def copy_with_padding(rows: Rows) -> Rows:
    copy = allocate_rows(*rows.shape)
    copy[:] = rows
    return copy


class Rule(NamedTuple):
    """Where `guard` holds, the binary `multiplicity` is added to the step count at `rule_index`.

    Where `emit_condition` holds, a row is written: the input row if `copies_input`, else zeros, with each
    position in `bits` set to its literal.
    """

    rule_index: int
    guard: int
    emit_condition: int
    bits: dict[int, int]
    multiplicity: tuple[int, ...] = (TRUE_LITERAL,)
    copies_input: bool = True


@dataclass
class Segment:
    """Rules and bad states that are evaluated for each pattern of `choices`: (radix, input bits) pairs."""

    choices: Sequence[tuple[int, Sequence[int]]] = ()
    rules: list[Rule] = field(default_factory=list)
    bad_states: list[int] = field(default_factory=list)


class ProgramOutput(NamedTuple):
    """The result of `run_program`. The runner's next call overwrites the arrays."""

    rows: Rows
    origins: NDArray[np.int32]  # For each row, the indices of its input row and its rule.
    step_counts: IntegerArray
    bad_state_hits: list[list[int]]  # Each is a bad state index, an input row and a choice pattern.


class Program:
    """The instructions and tables for `segments`. `inputs` has a literal for each bit of an input row.

    `enabled_input` is true in a segment if a guard of an earlier one has held. An output row has `width`
    words, followed by the first `carried_words` of the input row.
    """

    def __init__(
        self,
        graph: AndInverterGraph,
        inputs: Sequence[int],
        segments: Sequence[Segment],
        width: int,
        carried_words: int = 0,
        enabled_input: int = FALSE_LITERAL,
    ) -> None:
        self.width = width + carried_words
        self._left, self._right = np.array(graph.left), np.array(graph.right)
        self._registers = np.full(len(graph), -1)
        self._registers[np.array(inputs, int) >> 1] = FIRST_INPUT + np.arange(len(inputs))
        self._registers[enabled_input >> 1], self._registers[0] = ENABLED, ZERO
        self.register_count = FIRST_INPUT + -(-len(inputs) // 64) * 64
        rules = [rule for segment in segments for rule in segment.rules]
        self.rule_count = max((rule.rule_index for rule in rules), default=0) + 1
        digits = self._allocate_choices(segments)
        gates, bounds = self._schedule_gates(segments, enabled_input)
        # The number of gate evaluations for each `LANE_COUNT` rows.
        self.gate_count = sum((end[0] - start[0]) * end[-1] for start, end in pairwise(bounds))
        bad_states = [
            self._get_operand(bad_state) for segment in segments for bad_state in segment.bad_states
        ]
        self.bad_state_count = len(bad_states)
        self.arrays = (
            gates,
            np.array(bounds, np.int64),
            _make_table(digits, 3),
            *self._build_rule_tables(rules, inputs, width),
            np.array(bad_states, np.int32),
            -(-len(inputs) // 64),
            carried_words,
        )

    def _get_operand(self, literal: int) -> int:
        return int(self._registers.item(literal >> 1)) << 1 | literal & 1

    def _bind_kernel(self, name: str) -> Kernel:
        return Kernel("scheduling", name).bind_arguments(self._left, self._right)

    def _mark_nodes(self, literals: Sequence[int], kernel: str | None = None) -> NodeMask:
        marks = np.zeros(len(self._left), bool)
        marks[np.array(literals, int) >> 1] = True
        if kernel:
            self._bind_kernel(kernel)(marks)
        return marks

    def _allocate_choices(self, segments: Sequence[Segment]) -> list[int]:
        """Assign registers to choice bits. Return each choice's radix, first register and bit count."""
        digits: list[int] = []
        for radix, bits in (choice for segment in segments for choice in segment.choices):
            if self._registers[bits[0] >> 1] < 0:
                self._registers[np.array(bits) >> 1] = self.register_count + np.arange(len(bits))
                self.register_count += len(bits)
            digits += (radix, self._registers[bits[0] >> 1], len(bits))
        return digits

    def _schedule_gates(
        self, segments: Sequence[Segment], enabled_input: int
    ) -> tuple[NDArray[np.int32], list[list[int]]]:
        """Return the gates in execution order, and the bounds of each segment.

        Gates that read no choice run first, and only once.
        """
        roots = [_list_output_literals(segment) for segment in segments]
        outputs, is_gate = list(chain.from_iterable(roots)), self._left != NO_OPERAND
        needed, pinned = self._mark_nodes(outputs, "mark_operands"), self._mark_nodes(outputs)
        if (self._registers[needed & ~is_gate] < 0).any():
            raise InternalError("a program reads an input that is not bound to a bit of its rows")
        choice_bits = [bit for segment in segments for _, bits in segment.choices for bit in bits]
        choice_dependent = (
            self._mark_nodes(choice_bits + [enabled_input] * bool(enabled_input), "mark_readers")
            & needed
            & is_gate
        )
        pinned[self._left[choice_dependent] >> 1] = pinned[self._right[choice_dependent] >> 1] = True
        allocate_registers = self._bind_kernel("allocate_registers").bind_arguments(
            pinned, self._registers, np.zeros(len(pinned), int)
        )

        def emit_gates(marks: NodeMask) -> NDArray[np.int32]:
            nodes = np.flatnonzero(marks)
            gates = np.empty((len(nodes), 3), np.int32)
            self.register_count = allocate_registers(nodes, self.register_count, np.empty_like(nodes), gates)
            return gates

        gate_blocks = [emit_gates(needed & is_gate & ~choice_dependent)]
        bounds = [[0, 0, 0, 0, 0], [len(gate_blocks[0]), 0, 0, 0, 1]]
        for segment, segment_roots in zip(segments, roots, strict=True):
            gate_blocks.append(
                emit_gates(self._mark_nodes(segment_roots, "mark_operands") & choice_dependent)
            )
            sizes = map(len, (gate_blocks[-1], segment.choices, segment.rules, segment.bad_states))
            bounds.append(
                [*map(add, bounds[-1], sizes, strict=False), math.prod(radix for radix, _ in segment.choices)]
            )
        return np.concatenate(gate_blocks), bounds

    def _build_rule_tables(
        self, rules: list[Rule], inputs: Sequence[int], width: int
    ) -> tuple[NDArray[Any], ...]:
        """Encode the constant bits of each rule as two masks, and the others as flips where they change."""
        rule_table: list[int] = []
        multiplicity: list[int] = []
        flips: list[int] = []
        mask_bytes = -(-width // VECTOR_WORDS) * VECTOR_BYTES
        masks = []
        for rule in rules:
            rule_table += (
                self._get_operand(rule.guard),
                self._get_operand(rule.emit_condition),
                len(multiplicity),
            )
            multiplicity += map(self._get_operand, rule.multiplicity)
            rule_table += (len(multiplicity), len(flips) // 3)
            keep_mask, set_mask = (1 << min(len(inputs), 64 * width)) - 1 if rule.copies_input else 0, 0
            for position, literal in rule.bits.items():
                if literal <= TRUE_LITERAL:
                    keep_mask &= ~(1 << position)
                    set_mask |= literal << position
                else:
                    old_literal = inputs[position] if keep_mask >> position & 1 else FALSE_LITERAL
                    flips += (self._get_operand(literal), self._get_operand(old_literal), position)
            rule_table += (len(flips) // 3, rule.rule_index)
            masks.append((keep_mask.to_bytes(mask_bytes, "little"), set_mask.to_bytes(mask_bytes, "little")))
        joined_masks = (b"".join(mask[side] for mask in masks) for side in (0, 1))
        words = [np.frombuffer(mask, "<u8").reshape(-1, mask_bytes // 8).copy() for mask in joined_masks]
        return _make_table(rule_table, 7), np.array(multiplicity, np.int32), _make_table(flips, 3), *words


def _make_table(values: list[int], column_count: int) -> NDArray[np.int32]:
    return np.array(values, np.int32).reshape(-1, column_count)


def _list_output_literals(segment: Segment) -> list[int]:
    return [
        literal
        for rule in segment.rules
        for literal in (rule.guard, rule.emit_condition, *rule.multiplicity, *rule.bits.values())
    ] + segment.bad_states


class ProgramRunner:
    """A program with its registers and output buffers. Each thread needs its own."""

    def __init__(self, program: Program) -> None:
        self._program = program
        memory = np.zeros((program.register_count + 1) * VECTOR_WORDS, np.uint64)
        alignment_offset = -memory.ctypes.data % VECTOR_BYTES // 8
        registers = memory[alignment_offset:][: program.register_count * VECTOR_WORDS].reshape(
            -1, VECTOR_WORDS
        )
        self._kernel = Kernel("gates", "run_program").bind_arguments(
            program.arrays, registers, np.zeros(VECTOR_WORDS, np.int64)
        )
        self._allocate_output(16 * LANE_COUNT)

    def _allocate_output(self, row_count: int) -> None:
        if 8 * row_count * self._program.width > TUNING.max_output_bytes:
            raise LimitError(
                f"the successors of one batch of states need more than {TUNING.max_output_bytes:,} bytes"
            )
        self._output_rows = allocate_rows(row_count, self._program.width)
        self._origins = np.empty((row_count, 2), np.int32)
        self._bound_kernel = self._kernel.bind_arguments(self._output_rows, self._origins)

    def run_program(self, rows: Rows, quotas: IntegerArray | None = None) -> ProgramOutput:
        """Run the program on `rows`. `quotas` limits each bad state's hits, and is decremented in place."""
        quotas = np.zeros(self._program.bad_state_count, np.int64) if quotas is None else quotas
        hit_buffer = np.empty((quotas.sum(), 3), np.int64)
        while True:
            remaining_quotas, step_counts = quotas.copy(), np.zeros(self._program.rule_count, np.int64)
            output_count = self._bound_kernel(rows, step_counts, remaining_quotas, hit_buffer)
            if output_count >= 0:
                hits, quotas[:] = (
                    hit_buffer[: len(hit_buffer) - remaining_quotas.sum()].tolist(),
                    remaining_quotas,
                )
                return ProgramOutput(
                    self._output_rows[:output_count], self._origins[:output_count], step_counts, hits
                )
            self._allocate_output(2 * len(self._output_rows))


def load_kernels() -> None:
    """Load the kernels of `Program` and `ProgramRunner`, compiling those that are not cached yet."""
    graph = AndInverterGraph()
    bit = graph.add_input()
    ProgramRunner(Program(graph, [bit], [Segment((), [Rule(0, bit, bit, {})])], 1)).run_program(
        allocate_rows(1, 1)
    )
