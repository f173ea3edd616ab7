"""Export of the safety problem as a binary AIGER file, for hardware model checkers."""

from collections.abc import Iterator, Sequence

from smtmc.certificates.obligations import ObligationGraph, StateLiterals
from smtmc.circuits.aig.graph import NO_OPERAND, TRUE_LITERAL, AndInverterGraph
from smtmc.circuits.system.transition_system import TransitionSystem
from smtmc.exports.safety_problem import export_safety_problem
from smtmc.model.model import Model
from smtmc.options import ExportOptions, Progress
from smtmc.result.result import Result


def export_aiger(model: Model, options: ExportOptions, progress: Progress) -> Result:
    return export_safety_problem(model, options, ".aig", format_aiger)


class _BinaryInputGraph(ObligationGraph):
    """Encodes the value index of each input field in binary, since AIGER inputs are unconstrained."""

    def add_fields(self, sizes: Sequence[int], name: str) -> tuple[StateLiterals, int]:
        return [tuple(self._decode_value_literals(size, TRUE_LITERAL, [])) for size in sizes], TRUE_LITERAL

    def _decode_value_literals(
        self, size: int, guard: int, inputs: list[int], depth: int = 0
    ) -> Iterator[int]:
        """Yield `size` exclusive literals whose disjunction is `guard`, adding bits to `inputs` as needed."""
        if size == 1:
            yield guard
            return
        if depth == len(inputs):
            inputs.append(self.graph.add_input())
        for half_size, bit in (size - size // 2, inputs[depth] ^ 1), (size // 2, inputs[depth]):
            yield from self._decode_value_literals(
                half_size, self.graph.make_and(guard, bit), inputs, depth + 1
            )


def format_aiger(system: TransitionSystem) -> bytes:
    """Return `system` as AIGER, with one output that is true in a bad state.

    The latches are initialized in the first cycle whose inputs satisfy Init.
    """
    obligation_graph = _BinaryInputGraph(system)
    graph = obligation_graph.graph
    is_initialized, state = graph.add_input(), [graph.add_field(len(field)) for field in system.circuit.state]
    init, step = obligation_graph.add_step(None, "init"), obligation_graph.add_step(state, "next")
    latches = {is_initialized: graph.make_or(is_initialized, init.is_allowed)}
    for field_literals in zip(state, init.successor, step.successor, strict=True):
        for current, initial, successor in list(zip(*field_literals, strict=True))[
            len(field_literals[0]) == 2 :
        ]:
            latches[current] = graph.make_ite(
                is_initialized, graph.make_ite(step.is_allowed, successor, current), initial
            )
    return _serialize_graph(graph, latches, graph.make_ite(is_initialized, step.is_bad, init.is_bad))


def _serialize_graph(graph: AndInverterGraph, latches: dict[int, int], output: int) -> bytes:
    nodes = graph.compute_cone([*latches.values(), output])
    inputs = [node for node in nodes if graph.left[node] == NO_OPERAND and 2 * node not in latches]
    and_nodes = [node for node in nodes if graph.left[node] != NO_OPERAND]
    variable_indices = {
        node: index for index, node in enumerate([0, *inputs, *(latch >> 1 for latch in latches), *and_nodes])
    }

    def renumber_literal(literal: int) -> int:
        return 2 * variable_indices[literal >> 1] + (literal & 1)

    lines = [f"aig {len(variable_indices) - 1} {len(inputs)} {len(latches)} 1 {len(and_nodes)}"]
    lines += (str(renumber_literal(literal)) for literal in (*latches.values(), output))
    data = bytearray("".join(f"{line}\n" for line in lines), "ascii")
    for node in and_nodes:
        low, high = sorted(map(renumber_literal, (graph.left[node], graph.right[node])))
        for delta in 2 * variable_indices[node] - high, high - low:
            while delta > 0x7F:
                data.append(delta & 0x7F | 0x80)
                delta >>= 7
            data.append(delta)
    return bytes(data)
