# mypy: allow-untyped-defs
"""The kernels that schedule an AIG's gates for `gates.run_program`. `left` is negative for an input."""

from smtmc.kernels.constants import VECTOR_BYTES


def mark_operands(left, right, marks):
    """Extend `marks` to the transitive fan-in of the marked nodes."""
    for node in range(len(marks) - 1, 0, -1):
        if marks[node] and left[node] >= 0:
            marks[left[node] >> 1] = marks[right[node] >> 1] = True


def mark_readers(left, right, marks):
    """Extend `marks` to the transitive fan-out of the marked nodes."""
    for node in range(len(marks)):
        if left[node] >= 0 and (marks[left[node] >> 1] or marks[right[node] >> 1]):
            marks[node] = True


def allocate_registers(
    left, right, pinned, registers, last_use, nodes, register_count, free_registers, gates
):
    """Assign a register to each of `nodes` that has none, and write its instruction to `gates`.

    The register of a gate that is not `pinned` is reused after its last use. Return the new `register_count`.
    """
    for node in nodes:
        last_use[left[node] >> 1] = last_use[right[node] >> 1] = node
    free_count = 0
    for index in range(len(nodes)):
        node = nodes[index]
        for side, literal in enumerate((left[node], right[node])):
            operand = literal >> 1
            gates[index, 1 + side] = registers[operand] << 1 | literal & 1
            if last_use[operand] == node and not pinned[operand] and left[operand] >= 0:
                free_registers[free_count], last_use[operand] = registers[operand], 0
                free_count += 1
        if registers[node] < 0 and free_count:
            free_count -= 1
            registers[node] = free_registers[free_count]
        elif registers[node] < 0:
            registers[node] = register_count
            register_count += 1
        gates[index, 0] = registers[node] * VECTOR_BYTES
    return register_count
