"""Bit-parallel ternary simulation of literals: bit i of an integer belongs to sample i."""

from collections.abc import Callable, Iterable

from smtmc.circuits.aig.graph import NO_OPERAND
from smtmc.circuits.aig.one_hot_graph import OneHotGraph
from smtmc.circuits.tuning import TUNING
from smtmc.model.bit_masks import get_bit_indices


class TernarySimulation:
    """A literal that reads a field that the samples leave unassigned, a choice, may be both true and false.

    `load_samples` returns each value literal of the other fields with the mask of the samples in which it is
    true. It is called lazily, because most models never need it.
    """

    def __init__(
        self, graph: OneHotGraph, sample_count: int, load_samples: Callable[[], Iterable[tuple[int, int]]]
    ) -> None:
        self._graph, self.sample_count = graph, sample_count
        self._all_samples = (1 << max(sample_count, 1)) - 1
        self._load_samples = load_samples
        self._samples_by_literal: dict[int, int] | None = None
        self._nodes = {0: (0, self._all_samples)}

    def find_satisfying_samples(self, literal: int) -> int:
        """Return the mask of the samples in which `literal` may be true."""
        nodes, graph = self._nodes, self._graph
        if literal >> 1 not in nodes:
            cone = graph.compute_cone([literal], nodes)
            # The limit on work then bounds the memory of the masks.
            graph.charge_work(len(cone) * self.sample_count // TUNING.simulated_samples_per_work_unit)
            for node in cone:
                left, right = graph.left[node], graph.right[node]
                if left == NO_OPERAND:
                    nodes[node] = self._simulate_leaf(2 * node), self._simulate_leaf(2 * node + 1)
                else:
                    first, second = nodes[left >> 1], nodes[right >> 1]
                    nodes[node] = first[left & 1] & second[right & 1], first[~left & 1] | second[~right & 1]
        return nodes[literal >> 1][literal & 1]

    def _simulate_leaf(self, literal: int) -> int:
        if self._samples_by_literal is None:
            self._samples_by_literal = dict(self._load_samples())
        value_literals, mask = self._graph.get_field_mask(literal)
        if value_literals[0] not in self._samples_by_literal:
            return self._all_samples
        return sum(self._samples_by_literal[value_literals[index]] for index in get_bit_indices(mask))
