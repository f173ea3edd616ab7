"""Permutes the model values in a symbolic value."""

from smtmc.circuits.symbolic.values import (
    Cases,
    Symbolic,
    SymbolicFunction,
    SymbolicSet,
    SymbolicUnion,
    SymbolicValue,
)
from smtmc.model.values import Value, permute_value


def permute_symbolic_value(value: SymbolicValue, permutation: dict[Value, Value]) -> SymbolicValue:
    """Apply `permutation` to the model values in `value`. This creates no gates."""

    def permute_keys(mapping: dict[Value, int]) -> dict[Value, int]:
        return {permute_value(key, permutation): guard for key, guard in mapping.items()}

    if type(value) is Cases:
        return Cases(permute_keys(value.guards))
    if type(value) is SymbolicSet:
        symbolic_members = tuple(
            (guard, permute_symbolic_value(member, permutation)) for guard, member in value.symbolic_members
        )
        return SymbolicSet(permute_keys(value.members), symbolic_members)
    if type(value) is SymbolicFunction:
        entries = {
            permute_value(key, permutation): permute_symbolic_value(item, permutation)
            for key, item in value.entries.items()
        }
        return SymbolicFunction(entries, permute_keys(value.presence_conditions), value.is_sequence)
    if type(value) is SymbolicUnion:
        return SymbolicUnion(
            {
                kind: (guard, permute_symbolic_value(part, permutation))
                for kind, (guard, part) in value.parts.items()
            }
        )
    return value if isinstance(value, Symbolic) else permute_value(value, permutation)
