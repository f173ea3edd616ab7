"""Evaluation of symbolic values under one concrete assignment."""

from collections.abc import Callable, Iterable

from smtmc.circuits.aig.graph import NO_OPERAND, OneHot
from smtmc.circuits.symbolic.bit_vectors import simplify_vector
from smtmc.circuits.symbolic.builder import Builder, NoValueError
from smtmc.circuits.symbolic.unbounded_integers import INTEGER_OPERATORS, UnboundedInteger
from smtmc.circuits.symbolic.values import (
    BitVector,
    Cases,
    Symbolic,
    SymbolicFunction,
    SymbolicMap,
    SymbolicSet,
    SymbolicUnion,
    SymbolicValue,
)
from smtmc.model.values import Value, make_function_value

type IntegerAssignment = Callable[[UnboundedInteger], int]


def reject_integer_variable(variable: UnboundedInteger) -> int:
    raise NoValueError


def concretize_value(
    value: SymbolicValue,
    evaluate_literal: Callable[[int], bool],
    variables: IntegerAssignment = reject_integer_variable,
) -> Value:
    """Return the concrete value of `value` under `evaluate_literal` and the integer `variables`."""

    def concretize_part(part: SymbolicValue) -> Value:
        return concretize_value(part, evaluate_literal, variables)

    if not isinstance(value, Symbolic):
        return value
    if type(value) is BitVector:
        return simplify_vector(
            BitVector([int(evaluate_literal(bit)) for bit in value.bits], value.low, value.high)
        )
    if type(value) is UnboundedInteger:
        if value.operator == "if":
            return concretize_part(value.operands[not evaluate_literal(value.condition)])
        return (
            INTEGER_OPERATORS[value.operator](*map(concretize_part, value.operands))
            if value.operands
            else variables(value)
        )
    if type(value) is SymbolicSet:
        return frozenset(
            concretize_part(member)
            for guard, member in value.list_guarded_members()
            if evaluate_literal(guard)
        )
    if type(value) is SymbolicFunction:
        return make_function_value(
            {
                key: concretize_part(item)
                for key, item in value.entries.items()
                if evaluate_literal(value.get_presence_condition(key))
            }
        )
    if type(value) is SymbolicMap:
        return make_function_value(
            dict(concretize_part(pair) for guard, pair in value.pairs if evaluate_literal(guard))
        )
    if type(value) is Cases:
        alternatives = [(guard, case) for case, guard in value.guards.items()]
    else:
        assert type(value) is SymbolicUnion
        alternatives = list(value.parts.values())
    for guard, alternative in alternatives:
        if evaluate_literal(guard):
            return concretize_part(alternative)
    raise NoValueError


class Valuation:
    """An assignment of a value index to each field, 0 by default, and of a value to each integer variable."""

    def __init__(
        self,
        builder: Builder,
        value_indices: Iterable[tuple[OneHot, int]],
        variables: IntegerAssignment = reject_integer_variable,
    ) -> None:
        self._graph, self._value_indices, self._variables = builder.graph, dict(value_indices), variables
        self._atoms = {field: atom for atom, field in builder.atoms.items()}
        self._nodes = {0: 0}

    def evaluate_literal(self, literal: int) -> bool:
        graph, nodes = self._graph, self._nodes
        for node in graph.compute_cone([literal], nodes):
            left, right = graph.left[node], graph.right[node]
            if left != NO_OPERAND:
                nodes[node] = (nodes[left >> 1] ^ left) & (nodes[right >> 1] ^ right) & 1
                continue
            field, mask = graph.get_field_mask(2 * node)
            if atom := self._atoms.get(field):
                self._value_indices[field] = INTEGER_OPERATORS[atom.relation](
                    self.evaluate_value(atom.left), self.evaluate_value(atom.right)
                )
            nodes[node] = mask >> self._value_indices.get(field, 0) & 1
        return bool((nodes[literal >> 1] ^ literal) & 1)

    def evaluate_value(self, value: SymbolicValue) -> Value:
        return concretize_value(value, self.evaluate_literal, self._variables)
