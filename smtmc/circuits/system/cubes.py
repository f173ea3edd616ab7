"""States and sets of states as integers, with one bit for each value of each one-hot field.

An *assignment* has the bit of each selected value: of the state, then of its successor, then of the choices.
A *cube* has the bit of each value that it excludes. So an assignment is in a cube if they share no bit, and a
cube contains another if its bits are a subset of the other's. A *cube literal* is a cube over one field.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate

from smtmc.circuits.aig.graph import NO_OPERAND, OneHot
from smtmc.circuits.system.circuit import Circuit, Transition
from smtmc.model.bit_masks import get_bit_indices

# Maps a literal that is true under an assignment to a cube that contains the assignment and implies the
# literal. Maps a false literal to the complement (~) of the cube for its negation.
type Justification = Callable[[int], int]


class CubeEncoding:
    def __init__(self, circuit: Circuit) -> None:
        self.fields = (*circuit.state, *circuit.successor, *circuit.choices)
        self.offsets = [0, *accumulate(map(len, self.fields))]
        self.field_masks = [
            (1 << len(field)) - 1 << offset for field, offset in zip(self.fields, self.offsets, strict=False)
        ]
        self.value_literals = [value_literal for field in self.fields for value_literal in field]
        self.field_index_by_bit = [index for index, field in enumerate(self.fields) for _ in field]
        self.state_field_count = len(circuit.state)
        self.state_bit_count = self.offsets[self.state_field_count]
        self.state_mask = (1 << self.state_bit_count) - 1
        self._graph = circuit.graph
        # For each node that depends on a single field, the masks of the values that make it false, and true.
        self._leaves: list[tuple[int, int] | None] = [None] * len(self._graph)
        for bit, value_literal in enumerate(self.value_literals):
            if value_literal > 1:
                masks = self.field_masks[self.field_index_by_bit[bit]] ^ 1 << bit, 1 << bit
                self._leaves[value_literal >> 1] = masks[value_literal & 1], masks[~value_literal & 1]
        self._propagate_leaves()

    def _propagate_leaves(self) -> None:
        leaves = self._leaves
        for node, (left, right) in enumerate(zip(self._graph.left, self._graph.right, strict=True)):
            if left != NO_OPERAND and (left_leaf := leaves[left >> 1]) and (right_leaf := leaves[right >> 1]):
                field_mask = left_leaf[0] | left_leaf[1]
                if field_mask == right_leaf[0] | right_leaf[1]:
                    true_mask = left_leaf[~left & 1] & right_leaf[~right & 1]
                    leaves[node] = field_mask ^ true_mask, true_mask

    def extract_successor(self, assignment: int) -> int:
        return assignment >> self.state_bit_count & self.state_mask

    def extract_choices(self, assignment: int) -> int:
        return assignment >> 2 * self.state_bit_count << 2 * self.state_bit_count

    def decode_value_indices(self, assignment: int) -> list[int]:
        return [bit - self.offsets[self.field_index_by_bit[bit]] for bit in get_bit_indices(assignment)]

    def get_field_index(self, cube_literal: int) -> int:
        return self.field_index_by_bit[cube_literal.bit_length() - 1]

    def split_cube(self, cube: int) -> list[int]:
        cube_literals, field_masks, field_index_by_bit = [], self.field_masks, self.field_index_by_bit
        while cube:
            cube_literals.append(
                cube_literal := cube & field_masks[field_index_by_bit[cube.bit_length() - 1]]
            )
            cube ^= cube_literal
        return cube_literals

    def list_literal_values(self, cube_literal: int) -> tuple[bool, list[int]]:
        """Return whether `cube_literal` allows at most as many values as it excludes, and the smaller set."""
        allowed = self.field_masks[self.get_field_index(cube_literal)] ^ cube_literal
        is_positive = allowed.bit_count() <= cube_literal.bit_count()
        return is_positive, get_bit_indices(allowed if is_positive else cube_literal)

    def compute_justification(self, assignment: int) -> Justification:
        lefts, rights, leaves, cube_cache = self._graph.left, self._graph.right, self._leaves, {0: -1}
        leaves += [None] * (len(lefts) - len(leaves))

        def justify_literal(literal: int) -> int:
            node = literal >> 1
            cube = cube_cache.get(node)
            if cube is None:
                if leaf := leaves[node]:
                    cube = leaf[0] if assignment & leaf[1] else ~leaf[1]
                else:
                    first, second = lefts[node], rights[node]
                    if leaves[second >> 1] or second >> 1 in cube_cache:
                        first, second = second, first
                    if (cube := justify_literal(first)) >= 0:
                        second_cube = justify_literal(second)
                        cube = cube | second_cube if second_cube >= 0 else second_cube
                cube_cache[node] = cube
            return ~cube if literal & 1 else cube

        return justify_literal

    def apply_transition(self, assignment: int, transition: Transition, monitors: dict[int, OneHot]) -> int:
        """Return `assignment` with the successor that the enabled `transition` computes from it."""
        successor = assignment & self.state_mask
        for updates in transition.updates, monitors:
            justify = self.compute_justification(assignment)
            for field_index, value_literals in updates.items():
                value_index = next(
                    value_index
                    for value_index, value_literal in enumerate(value_literals)
                    if justify(value_literal) >= 0
                )
                successor = (
                    successor & ~self.field_masks[field_index] | 1 << self.offsets[field_index] + value_index
                )
            assignment = (
                assignment & ~(self.state_mask << self.state_bit_count) | successor << self.state_bit_count
            )
        return assignment

    def compute_preimage(
        self, justify: Justification, cube: int, update_stages: Sequence[dict[int, OneHot]]
    ) -> int:
        """Return states from which the step of `justify`, with the same choices, enters `cube`.

        `cube` is over both the state and its successor.
        """
        for updates in update_stages:
            for field_index, value_literals in updates.items():
                shift = self.offsets[field_index] + self.state_bit_count
                if excluded := cube >> shift & (1 << len(value_literals)) - 1:
                    cube ^= excluded << shift
                    allowed = excluded ^ (1 << len(value_literals)) - 1
                    if allowed & allowed - 1:
                        for value_index in get_bit_indices(excluded):
                            cube |= ~justify(value_literals[value_index])
                    else:
                        cube |= justify(value_literals[allowed.bit_length() - 1])
        return (cube | cube >> self.state_bit_count) & self.state_mask
