"""A directed graph in compressed sparse row form. Sets of edges or nodes are integer bitsets."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from smtmc.kernels import graphs
from smtmc.temporal.tuning import TUNING
lazy from smtmc.kernels.kernel import Kernel

type IndexArray = array[int]


def make_index_array(items: Iterable[int] = ()) -> IndexArray:
    return array("i", items)


def _allocate_zeros(count: int) -> IndexArray:
    return make_index_array([0]) * count


def _pack_bitset(members: int, size: int) -> bytes:
    return members.to_bytes(size // 8 + 1, "little")


class Digraph(NamedTuple):
    """The edges from a node are `starts[node]` up to `starts[node + 1]`. Initial nodes come first."""

    starts: IndexArray
    targets: IndexArray
    initial_count: int

    @property
    def node_count(self) -> int:
        return len(self.starts) - 1

    @property
    def all_edges(self) -> int:
        return (1 << len(self.targets)) - 1

    def make_edge_set(self, edges: Iterable[int]) -> int:
        bitset = bytearray(self._pack_edges(0))
        for edge in edges:
            bitset[edge >> 3] |= 1 << (edge & 7)
        return int.from_bytes(bitset, "little")

    def get_source(self, edge: int) -> int:
        return bisect_right(self.starts, edge) - 1

    def _run_kernel(self, kernel: Callable[..., Any], *arguments: object, edge_count: int = 0) -> Any:
        if max(edge_count, len(self.targets)) < TUNING.min_compiled_edges:
            return kernel(*arguments)
        return Kernel("graphs", kernel.__name__)(*arguments)

    def _pack_edges(self, edges: int) -> bytes:
        return _pack_bitset(edges, len(self.targets))

    def filter_edges(self, keys: IndexArray, selected_keys: int, key_count: int, candidates: int) -> int:
        """Return the `candidates` whose entry in `keys`, less than `key_count`, is in `selected_keys`."""
        bitset = bytearray(self._pack_edges(0))
        self._run_kernel(
            graphs.gather_bits,
            _pack_bitset(selected_keys, key_count),
            keys,
            self._pack_edges(candidates),
            bitset,
        )
        return int.from_bytes(bitset, "little")

    def collect_keys(self, keys: IndexArray, key_count: int, edges: int) -> int:
        bitset = bytearray(_pack_bitset(0, key_count))
        self._run_kernel(graphs.scatter_bits, self._pack_edges(edges), keys, bitset)
        return int.from_bytes(bitset, "little")

    def find_components(self, active_edges: int) -> tuple[int, IndexArray]:
        """Return the edges on cycles of `active_edges`, and the component of each edge."""
        cyclic_edges, component_ids = bytearray(self._pack_edges(0)), _allocate_zeros(len(self.targets))
        scratch = [_allocate_zeros(self.node_count) for _ in range(5)]
        self._run_kernel(
            graphs.find_components,
            self.starts,
            self.targets,
            self._pack_edges(active_edges),
            cyclic_edges,
            component_ids,
            *scratch,
        )
        return int.from_bytes(cyclic_edges, "little"), component_ids

    def find_shortest_path(self, origins: range, active_edges: int, goal_edges: int) -> list[int]:
        """Return a shortest path along `active_edges` that ends with one of `goal_edges`. One must exist."""
        parent_edges, bitsets = (
            _allocate_zeros(self.node_count),
            map(self._pack_edges, (active_edges, goal_edges)),
        )
        arguments = self.starts, self.targets, origins.start, origins.stop, *bitsets
        edges = [
            self._run_kernel(
                graphs.find_nearest_edge, *arguments, parent_edges, _allocate_zeros(self.node_count)
            )
        ]
        while (parent_edge := parent_edges[self.get_source(edges[-1])]) > 0:
            edges.append(parent_edge - 1)
        return edges[::-1]

    def build_product(
        self, automaton: Sequence[Sequence[tuple[int, int]]], check_memory: Callable[[int, int], None]
    ) -> tuple[Digraph, IndexArray, IndexArray]:
        """Return the product with `automaton`, and the graph edge and transition of each product edge.

        `automaton` starts in state 0, and has (guard edges, target state) pairs for each state.
        `check_memory` is called first with upper bounds on the node and edge counts.
        """
        guards, targets = zip(
            *(transition for transitions in automaton for transition in transitions), strict=True
        )
        transition_starts = make_index_array(accumulate(map(len, automaton), initial=0))
        table = transition_starts, make_index_array(targets), b"".join(map(self._pack_edges, guards))
        max_nodes, max_edges = self.node_count * len(automaton), sum(guard.bit_count() for guard in guards)
        check_memory(max_nodes, max_edges)
        result = starts, product_targets, edges, transitions = (
            _allocate_zeros(max_nodes + 1),
            _allocate_zeros(max_edges),
            _allocate_zeros(max_edges),
            _allocate_zeros(max_edges),
        )
        scratch = _allocate_zeros(max_nodes), _allocate_zeros(max_nodes)
        size = self._run_kernel(
            graphs.build_product, self[:2], self.initial_count, table, result, *scratch, edge_count=max_edges
        )
        del product_targets[starts[size] :], starts[size + 1 :]
        return Digraph(starts, product_targets, self.initial_count), edges, transitions
