"""The nodes and registers of an interpreter's program, and the Python functions that its nodes call."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache

from smtmc.interpreter.tuning import TUNING
from smtmc.interpreter.value_table import ValueTable, load_handlers
from smtmc.kernels.interpreter import layout
from smtmc.model.order import Order
from smtmc.model.terms import Var
from smtmc.model.values import Value, make_boolean

# `RELOCATED` plus the byte offset of a node, or of a register plus 1. Each worker adds its own base address.
type Operand = int
RELOCATED = 1 << 62


class Program:
    """`words` only grows, and is complete whenever a worker copies it. `width` counts the state variables."""

    def __init__(self, values: ValueTable, order: Order, width: int) -> None:
        self.values, self.width = values, width
        self.words: list[int] = []
        self.functions: list[Callable[..., Value]] = []
        self._handlers = load_handlers()
        self.state_registers, self.primed_registers = self._allocate_ids(width), self._allocate_ids(width)
        # By symbol, by hidden variable, or by any other key.
        self.registers: defaultdict[Hashable, Operand] = defaultdict(self.add_register)
        self.get_constant = cache(lambda value: self.add_register(values.encode_value(value)))
        self.add_function = cache(self._add_function)
        self.add_function(
            lambda left, right: make_boolean(order.get_sort_key(left) < order.get_sort_key(right))
        )
        self.failure = self.add_node("fail_evaluation")

    def _add_function(self, function: Callable[..., Value]) -> int:
        self.functions.append(function)
        return len(self.functions) - 1

    def _allocate_ids(self, count: int) -> int:
        address = RELOCATED + 8 * len(self.words)
        self.words += [0] * ((count + 1) // 2)
        return address

    def add_register(self, value_id: int = layout.NO_VALUE) -> Operand:
        register = self._allocate_ids(1) + 1
        self.words[-1] = value_id
        return register

    def get_register(self, var: Var) -> Operand:
        return self.get_variable_register(var.variable.index, var.primed)

    def get_variable_register(self, index: int, is_primed: bool) -> Operand:
        if index >= self.width:
            return self.registers[index]
        return (self.primed_registers if is_primed else self.state_registers) + 4 * index + 1

    def add_node(self, handler: str, *fields: int) -> Operand:
        node = RELOCATED + 8 * len(self.words)
        self.words += (self._handlers[handler], *fields)
        return node

    def set_field(self, node: Operand, index: int, word: int) -> None:
        """Complete a `node` that is part of a cycle."""
        self.words[(node - RELOCATED) // 8 + 1 + index] = word

    def add_list_node(self, handler: str, operands: Sequence[Operand], *leading_fields: int) -> Operand:
        return self.add_node(handler, *leading_fields, len(operands), *operands)

    def add_call(self, function: Callable[..., Value], arguments: Sequence[Operand]) -> Operand:
        return self.add_list_node("call_operator", arguments, self.add_function(function))

    def bind_registers(self, bindings: Sequence[tuple[Operand, Operand]], body: Operand) -> Operand:
        """Return `body` under (register, value) `bindings`, each of which sees the earlier ones."""
        for register, value in reversed(bindings):
            body = self.add_node("evaluate_let", register, value, body)
        return body

    def add_memo_table(self, body: Operand, keys: Sequence[Operand], misses_per_hit: float) -> Operand:
        """Return `body`, memoized on the registers `keys` while misses stay within `misses_per_hit`."""
        table = self._allocate_ids(TUNING.initial_memo_entries * (len(keys) + 1))
        ratio, unmemoized = (
            int(misses_per_hit * layout.MEMO_RATIO_SCALE),
            self._handlers["evaluate_unmemoized"],
        )
        fields = body, table, TUNING.initial_memo_entries - 1, 0, 0, ratio, unmemoized
        return self.add_list_node("evaluate_memoized", keys, *fields)
