"""The labeled graph of a native search. Its states are expanded again, and the kernel evaluates the atoms."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from smtmc.circuits.aig.graph import TRUE_LITERAL
from smtmc.circuits.system.circuit import Circuit
from smtmc.engines.bfs.tuning import TUNING
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.values import State
from smtmc.native.passes import PassBuilder, bind_fields
from smtmc.native.program import IntegerArray, Program, ProgramRunner, Rows, Rule, Segment, allocate_rows
from smtmc.native.state_table import StateTable
from smtmc.native.stepper import Stepper
from smtmc.temporal.digraph import Digraph, make_index_array
from smtmc.temporal.state_graph import StateGraph, evaluate_atom
from smtmc.temporal.translation import TemporalAtom


def build_native_graph(
    evaluator: Evaluator,
    atoms: Sequence[TemporalAtom],
    circuit: Circuit,
    state_table: StateTable,
    initial_count: int,
    node_count: int,
) -> StateGraph:
    """Return the graph of the first `node_count` rows, which were all expanded without a bad state."""
    stepper = Stepper(circuit, [])
    worker, width = stepper.create_worker(), stepper.packing.width
    atom_groups = [[atom for atom in atoms if atom.is_action == is_action] for is_action in (False, True)]
    state_labeler, step_labeler = (_AtomLabeler(evaluator, stepper, group) for group in atom_groups)
    starts, targets = make_index_array([0]), make_index_array()
    for first in range(0, node_count, TUNING.labeling_batch_rows):
        rows = state_table.rows[first : min(first + TUNING.labeling_batch_rows, node_count)]
        steps, row_indices = worker.expand_rows(rows, first), np.arange(len(rows))
        target_indices = state_table.find_rows(steps.rows)
        internal_steps = np.flatnonzero((target_indices >= 0) & (target_indices < node_count))
        sources = np.concatenate([row_indices, steps.origins[internal_steps, 0]])
        order = np.argsort(sources, kind="stable")
        sources, successors = (
            sources[order],
            np.concatenate([rows, steps.rows[internal_steps]])[order, :width],
        )
        starts.frombytes((len(targets) + np.bincount(sources).cumsum()).astype(np.int32).tobytes())
        targets.frombytes(
            np.concatenate([first + row_indices, target_indices[internal_steps]])[order]
            .astype(np.int32)
            .tobytes()
        )
        state_labeler.label_steps(first + row_indices, rows[:, :width], rows[:, :width], sources)
        step_labeler.label_steps(first + sources, rows[sources, :width], successors, None)
    labels = state_labeler.pop_labels() | step_labeler.pop_labels()
    return StateGraph(
        Digraph(starts, targets, initial_count),
        [labels[atom] for atom in atoms],
        lambda node: stepper.decode_state(state_table.rows[node]),
    )


class _AtomLabeler:
    """Evaluates atoms on steps. Result bit 2i is the value of atom i; bit 2i + 1 says it is undefined."""

    def __init__(self, evaluator: Evaluator, stepper: Stepper, atoms: list[TemporalAtom]) -> None:
        self._evaluator, self._atoms = evaluator, atoms
        circuit, builder = stepper.circuit, PassBuilder(stepper.circuit)
        for fields in circuit.state, circuit.successor:
            bind_fields(builder.image, fields, builder.read_fields(stepper.packing))
        outputs = [
            builder.image(literal) for atom in atoms for literal in circuit.predicates[atom.closed_term]
        ]
        rule = Rule(0, TRUE_LITERAL, TRUE_LITERAL, dict(enumerate(outputs)), (), copies_input=False)
        self._runner = ProgramRunner(
            Program(builder.graph, builder.inputs, [Segment((), [rule])], len(outputs) // 64 + 1)
        )
        self._decode_state: Callable[[bytes], State] = lru_cache(4 * TUNING.labeling_batch_rows)(
            lambda row: stepper.decode_state(np.frombuffer(row, np.uint64))
        )
        self._batches: list[NDArray[np.uint8]] = [np.zeros((-(-len(atoms) // 4), 0), np.uint8)]

    def label_steps(
        self, nodes: IntegerArray, source_rows: Rows, target_rows: Rows, edges: IntegerArray | None
    ) -> None:
        """Evaluate the atoms on the given steps. `edges` maps each new edge to its step; None is the
        identity.
        """
        if not self._atoms:
            return
        rows = allocate_rows(len(source_rows), 2 * source_rows.shape[1])
        np.concatenate([source_rows, target_rows], axis=1, out=rows)
        results = self._runner.run_program(rows).rows.view(np.uint8)[:, : len(self._batches[0])].T.copy()
        for byte, step in zip(*np.nonzero(results & 0xAA), strict=True):
            state, successor = (
                self._decode_state(source_rows[step].tobytes()),
                self._decode_state(target_rows[step].tobytes()),
            )
            for index, atom in enumerate(self._atoms[4 * byte : 4 * byte + 4]):
                if results[byte, step] >> 2 * index & 2:
                    value = evaluate_atom(self._evaluator, atom, int(nodes[step]), state, successor)
                    results[byte, step] ^= (results[byte, step] >> 2 * index & 1 ^ value) << 2 * index
        self._batches.append(results if edges is None else results[:, edges])

    def pop_labels(self) -> dict[TemporalAtom, int]:
        results, self._batches = np.concatenate(self._batches, axis=1), []
        return {
            atom: int.from_bytes(
                np.packbits(results[index // 4] & 1 << index % 4 * 2, bitorder="little").tobytes(), "little"
            )
            for index, atom in enumerate(self._atoms)
        }
