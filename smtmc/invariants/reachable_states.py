"""All reachable states of a `TransitionSystem`, enumerated breadth first by the gate kernel.

They only guide a proof search, so no verdict depends on their completeness.
"""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smtmc.circuits.aig.graph import TRUE_LITERAL
from smtmc.circuits.system.circuit import RefinementWitness
from smtmc.circuits.system.transition_system import StepRelation, TransitionSystem
from smtmc.invariants.tuning import InvariantTuning
from smtmc.kernels.constants import LANE_COUNT
from smtmc.model.model import SAFETY_KINDS
from smtmc.native.packing import decode_binary
from smtmc.native.passes import PassBuilder, bind_fields
from smtmc.native.program import Program, ProgramRunner, Rule, Segment, copy_with_padding
from smtmc.native.state_table import StateTable
from smtmc.native.stepper import NativeCandidate, StepBatch, Stepper
from smtmc.native.tuning import TUNING


class EnumerationCost(NamedTuple):
    gate_evaluations: int  # Each is one gate on `LANE_COUNT` rows.
    successor_words: int


class _Monitor(NamedTuple):
    program: Program
    runner: ProgramRunner


class ReachableStates:
    """Init must have no bad state. Methods raise `LimitError` or `UnsupportedError` at the kernel's limits.

    `candidates` has the bad states found so far, in order of depth. `has_violation` is whether a check
    fails in one of them, or a monitor has taken a bad step.
    """

    def __init__(self, system: TransitionSystem, tuning: InvariantTuning) -> None:
        max_states, max_bytes = tuning.max_enumerated_states, tuning.max_enumeration_bytes
        # The signatures have a bit for each state and each state bit.
        self._max_states = min(max_states, 8 * max_bytes // system.cube_encoding.state_bit_count)
        self._system, self._batch_rows = system, tuning.enumeration_batch_states
        bad_states = *system.step.bad_states_before, *system.step.bad_states_after
        checks = [bad.check for bad in bad_states if bad.check and bad.check.kind in SAFETY_KINDS]
        self._stepper = Stepper(system.circuit, checks, self_loops=bool(system.step.monitors))
        self._table = StateTable(self._stepper.width, 0, 1, max_bytes)
        self._parent_batches: list[NDArray[np.int32]] = []
        self.candidates: list[NativeCandidate] = []
        self.has_violation = False

    def __len__(self) -> int:
        return self._table.row_count

    @property
    def is_truncated(self) -> bool:
        """Whether the limit on states is exceeded. The stored states are still checked, but none is added."""
        return len(self) > self._max_states

    def enumerate_states(self) -> Iterator[EnumerationCost]:
        """Expand a batch of states for each item, until no state is left.

        An item has the gates of the next expansion, which may be many, and the rest of the last one's work.
        """
        stepper, table = self._stepper, self._table
        monitor = self._compile_monitor(self._system.initial)
        for steps in stepper.generate_initial_batches():
            gate_evaluations, successor_words = self._store_steps(steps, None, monitor)
            init_evaluations = len(self._system.circuit.graph) * TUNING.initial_batch_patterns // LANE_COUNT
            yield EnumerationCost(gate_evaluations + init_evaluations, successor_words)
            if self.is_truncated:
                break
        worker, monitor = stepper.create_worker(), self._compile_monitor(self._system.step)
        start, gate_evaluations, successor_words = 0, 0, 0
        while start < len(self):
            parents = table.rows[start : min(start + self._batch_rows, len(self))]
            gate_evaluations += _count_gate_evaluations(stepper.expansion_pass.program, len(parents))
            yield EnumerationCost(gate_evaluations, successor_words)
            worker.reset_quotas()
            steps = worker.expand_rows(parents, start)
            gate_evaluations, successor_words = self._store_steps(steps, start, monitor)
            start += len(parents)

    def _compile_monitor(self, step_relation: StepRelation) -> _Monitor | None:
        """Return a program that maps a successor and its parent to the successor with updated monitors."""
        if not step_relation.monitors:
            return None
        circuit, packing = self._system.circuit, self._stepper.packing
        builder = PassBuilder(circuit)
        graph, image = builder.graph, builder.image
        bind_fields(image, circuit.successor, builder.read_fields(packing))
        bind_fields(image, circuit.state, builder.read_fields(packing))
        bad_literals = [bad_state.literal for bad_state in step_relation.bad_states_after]
        outputs = [step_relation.allowed, *chain.from_iterable(step_relation.monitors.values())]
        support = set(circuit.graph.compute_support(outputs))
        choices = []
        for field in circuit.choices:
            if any(literal >> 1 in support for literal in field):
                bits = [graph.add_input() for _ in range((len(field) - 1).bit_length())]
                image.bind_inputs(field, decode_binary(graph, bits, len(field)))
                choices.append((len(field), bits))
        updates = {index: tuple(map(image, field)) for index, field in step_relation.monitors.items()}
        rule = Rule(0, TRUE_LITERAL, image(step_relation.allowed), packing.encode_fields(graph, updates), ())
        builder.segments.append(Segment(choices, [rule], [graph.make_disjunction(map(image, bad_literals))]))
        program = builder.build_pass(packing.width).program
        return _Monitor(program, ProgramRunner(program))

    def _store_steps(
        self, steps: StepBatch, first_parent: int | None, monitor: _Monitor | None
    ) -> EnumerationCost:
        """Add the successors in `steps`. `first_parent` is the index of the batch, or None for Init."""
        rows, table, constraint_pass = steps.rows, self._table, self._stepper.constraint_pass
        parents = (
            np.full(len(rows), -1, np.int32)
            if first_parent is None
            else steps.origins[:, 0] + np.int32(first_parent)
        )
        self.candidates += steps.candidates
        self.has_violation |= any(candidate.bad_state.cause == "violation" for candidate in steps.candidates)
        gate_evaluations = (
            _count_gate_evaluations(constraint_pass.program, len(rows)) if constraint_pass else 0
        )
        if monitor:
            gate_evaluations += _count_gate_evaluations(monitor.program, len(rows))
            parent_rows = rows if first_parent is None else table.rows[parents]
            output = monitor.runner.run_program(
                copy_with_padding(np.hstack([rows, parent_rows])), np.full(1, 1)
            )
            self.has_violation |= bool(output.bad_state_hits)
            rows, parents = output.rows, parents[output.origins[:, 0]]
        if self.is_truncated:
            return EnumerationCost(gate_evaluations, 0)
        self._parent_batches.append(parents[table.add_rows(rows) < 0])
        table.compact_rows()
        return EnumerationCost(gate_evaluations, rows.size)

    def list_path_states(self, index: int) -> list[int]:
        """Return a shortest path to the state at `index`. Each state has the bits of its fields' values."""
        parents, offsets, path = np.concatenate(self._parent_batches), self._system.cube_encoding.offsets, []
        while index >= 0:
            value_indices = self._stepper.packing.unpack_row(self._table.rows[index])
            path.append(
                sum(1 << offset + value for offset, value in zip(offsets, value_indices, strict=False))
            )
            index = int(parents[index])
        return path[::-1]

    def decode_witness(self, candidate: NativeCandidate, depth: int) -> RefinementWitness:
        return candidate.to_witness(self._stepper.decode_candidate(candidate, self._table.rows), depth)

    def compute_value_signatures(self) -> NDArray[np.uint64]:
        """Return a row for each value of each field, in which bit i is set if state i has that value."""
        packing, word_count = self._stepper.packing, -(-len(self) // 64)
        byte_columns = np.ascontiguousarray(self._table.rows[: len(self)].view(np.uint8).T)

        def pack_bits(bits: NDArray[np.uint8]) -> NDArray[np.uint64]:
            packed_bytes = np.packbits(bits, bitorder="little")
            return np.pad(packed_bytes, (0, 8 * word_count - len(packed_bytes))).view(np.uint64)

        all_states = pack_bits(np.ones(len(self), np.uint8))
        value_signatures = []
        for positions, size in zip(packing.fields, packing.sizes, strict=True):
            signatures = all_states[np.newaxis]
            for position in positions:
                ones = signatures & pack_bits(byte_columns[position // 8] & 1 << position % 8)
                signatures = np.vstack([signatures ^ ones, ones])
            value_signatures.append(signatures[:size])
        return np.vstack(value_signatures)


def _count_gate_evaluations(program: Program, row_count: int) -> int:
    return program.gate_count * -(-row_count // LANE_COUNT)
