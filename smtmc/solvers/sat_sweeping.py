"""SAT sweeping (fraiging): merges the gates that a SAT solver proves constant or equivalent.

The result agrees with the original in every state whose fields are one-hot, reachable or not.
"""

import random
from collections.abc import Iterable

from smtmc.circuits.aig.graph import (
    FALSE_LITERAL,
    NO_OPERAND,
    TRUE_LITERAL,
    AndInverterGraph,
    OneHot,
    Substitution,
)
from smtmc.circuits.system.circuit import Circuit
from smtmc.circuits.system.random_simulation import ALL_LANES, LANE_COUNT, Simulator, sample_field_lanes
from smtmc.solvers.cnf import CnfFormula, TimeFrame, WideGates
from smtmc.solvers.solver import MinisatSolver, SolverLimitError
from smtmc.solvers.tuning import TUNING


def sweep_circuit(circuit: Circuit) -> Circuit:
    """Return `circuit` with equivalent gates merged, and without the gates that no output needs."""
    fields = [*circuit.state, *circuit.successor, *circuit.choices]
    swept_circuit = circuit.apply_substitution(
        _SatSweeper(circuit.graph, fields, list(circuit.list_outputs()))
    )
    copy = Substitution(swept_circuit.graph, AndInverterGraph())
    for value_literals in *swept_circuit.state, *swept_circuit.successor, *swept_circuit.choices:
        copy.bind_inputs(value_literals, copy.target.add_field(len(value_literals)))
    return swept_circuit.apply_substitution(copy)


class _SatSweeper(Substitution):
    """Partitions gates by simulation signature. Each equivalence is proved, or refuted by a new input."""

    def __init__(self, source: AndInverterGraph, fields: list[OneHot], outputs: list[int]) -> None:
        super().__init__(source, AndInverterGraph())
        self._fields, self._rng = fields, random.Random(0)
        self._solver = MinisatSolver()
        self._formula = CnfFormula(self._solver)
        self._frame = TimeFrame(self._formula, WideGates(self.target, (), merge_gates=False))
        self._variables = [self._formula.add_field(len(value_literals)) for value_literals in fields]
        self._input_variable_count = self._formula.variable_count
        for value_literals, variables in zip(fields, self._variables, strict=True):
            self.bind_inputs(value_literals, images := self.target.add_field(len(value_literals)))
            self._frame.bind_inputs([images], [variables])
        nodes = source.compute_cone(outputs)
        self._simulator = Simulator(source, nodes)
        self._counterexamples: list[list[int]] = []
        values = self._simulate_inputs(
            self._generate_biased_lanes(len(value_literals)) for value_literals in fields
        )
        # Each node in the polarity that is false in lane 0. A class is represented by its first literal.
        self._literals = [2 * node ^ (values[2 * node] & 1) for node in [0, *nodes]]
        self._representatives = dict.fromkeys(self._literals, FALSE_LITERAL)
        self._refine_classes(values)
        for literal in self._literals:
            self._merge_gate(literal)

    def _generate_biased_lanes(self, size: int) -> list[int]:
        """Return lanes for `size` values, biased in blocks: uniform inputs rarely satisfy wide ANDs."""
        lanes, rng = sample_field_lanes(size, self._rng), self._rng
        block_width = TUNING.sweep_neighbor_lanes
        biased_lanes = rng.getrandbits(LANE_COUNT) | rng.getrandbits(LANE_COUNT)
        lanes = [value_lanes & ~biased_lanes for value_lanes in lanes]
        for start in range(0, LANE_COUNT, block_width):
            lanes[rng.choice((0, rng.randrange(size)))] |= biased_lanes & ((1 << block_width) - 1) << start
        return lanes

    def _simulate_inputs(self, inputs: Iterable[list[int]], lane_mask: int = ALL_LANES) -> list[int]:
        return self._simulator.evaluate_literals(zip(self._fields, inputs, strict=True), lane_mask)

    def _refine_classes(self, values: list[int]) -> None:
        first_by_signature: dict[tuple[int, int], int] = {}
        representatives = {
            literal: first_by_signature.setdefault((representative, values[literal]), literal)
            for literal, representative in self._representatives.items()
        }
        nontrivial_classes = {
            representative for literal, representative in representatives.items() if literal != representative
        }
        self._representatives = {
            literal: representative
            for literal, representative in representatives.items()
            if representative in nontrivial_classes
        }

    def _merge_gate(self, literal: int) -> None:
        node, source = literal >> 1, self.source
        if source.left[node] == NO_OPERAND:
            return
        self._images[node] = self.target.make_and(self(source.left[node]), self(source.right[node]))
        representative = self._representatives.get(literal, literal)
        image, representative_image = self(literal), self(representative)
        if (
            image != representative_image
            and self._prove_implication(image, representative_image)
            and self._prove_implication(representative_image, image)
        ):
            self._images[node] = representative_image ^ (literal & 1)
        if len(self._counterexamples) >= TUNING.sweep_batch_counterexamples:
            self._simulate_counterexamples()

    def _prove_implication(self, premise: int, conclusion: int) -> bool:
        """Return whether the implication is proved within the conflict limit. Record any counterexample."""
        if premise == FALSE_LITERAL or conclusion == TRUE_LITERAL:
            return True
        assumptions = [self._frame(premise), -self._frame(conclusion)]
        self._formula.flush_clauses()
        try:
            is_satisfiable = self._solver.solve(assumptions, TUNING.sweep_conflicts)
        except SolverLimitError:
            return False
        if is_satisfiable:
            # The assignment omits variables that no clause mentions yet.
            true_literals = set(self._solver.get_assignment()[: self._input_variable_count])
            field_bits = (
                [value_literal in true_literals for value_literal in field] for field in self._variables
            )
            self._counterexamples.append([bits.index(True) if True in bits else 0 for bits in field_bits])
        return not is_satisfiable

    def _simulate_counterexamples(self) -> None:
        """Refine the classes by the recorded counterexamples, and by random mutations of them."""
        block_width = TUNING.sweep_neighbor_lanes
        width, rng = block_width * len(self._counterexamples), self._rng
        lane_mask, block_mask = (1 << width) - 1, (1 << block_width) - 1
        exact_lanes = sum(1 << start for start in range(0, width, block_width))
        inputs = []
        for field_index, value_literals in enumerate(self._fields):
            mutated_lanes = (
                rng.getrandbits(width) & rng.getrandbits(width) & rng.getrandbits(width) & ~exact_lanes
            )
            lanes = [0] * len(value_literals)
            for index, value_indices in enumerate(self._counterexamples):
                lanes[value_indices[field_index]] |= block_mask << index * block_width & ~mutated_lanes
                lanes[
                    rng.randrange(len(value_literals))
                    if len(value_literals) > 2
                    else 1 - value_indices[field_index]
                ] |= block_mask << index * block_width & mutated_lanes
            inputs.append(lanes)
        self._counterexamples = []
        self._refine_classes(self._simulate_inputs(inputs, lane_mask))
