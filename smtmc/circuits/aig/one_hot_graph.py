"""The encoder's graph, which simplifies gates by the constraint that a field has exactly one value.

Splitting a record into fields loses the correlation between their values, and their product would reappear as
gates. Two rules prevent that. Every function of one field is a single leaf: a mask of the field's values. And
each literal records the values that it excludes, so a conjunction that excludes all values of a field is
false.
"""

from collections.abc import Iterable

from smtmc.circuits.aig.graph import (
    FALSE_LITERAL,
    NO_OPERAND,
    TRUE_LITERAL,
    AndInverterGraph,
    OneHot,
    Substitution,
)
from smtmc.circuits.tuning import TUNING


class _Field:
    def __init__(self, value_literals: OneHot, offset: int | None) -> None:
        self.value_literals = value_literals
        self.offset = offset
        self.full_mask = (1 << len(value_literals)) - 1
        self.literals_by_mask = {0: FALSE_LITERAL, self.full_mask: TRUE_LITERAL}


class OneHotGraph(AndInverterGraph):
    def __init__(self) -> None:
        super().__init__()
        self.fields: list[OneHot] = []
        self._masks: dict[int, tuple[_Field, int]] = {}
        # For each literal, a bit range per field. Adding 1 to a full range carries into a guard bit.
        self._excluded_values = [0, 0]
        self._lowest_bits = self._guard_bits = 0

    def add_input(self) -> int:
        literal = self._add_node(NO_OPERAND, NO_OPERAND)
        self._excluded_values += (0, 0)
        return literal

    def add_field(self, size: int) -> OneHot:
        value_literals = super().add_field(size)
        if size > 1:
            self.fields.append(value_literals)
            offset = self._guard_bits.bit_length()
            is_tracked = offset + size < TUNING.max_tracked_field_values
            if is_tracked:
                self._lowest_bits |= 1 << offset
                self._guard_bits |= 1 << (offset + size)
            field = _Field(value_literals, offset if is_tracked else None)
            for index, literal in enumerate(value_literals):
                self._register_leaf(field, 1 << index, literal)
        return value_literals

    def _register_leaf(self, field: _Field, mask: int, literal: int) -> None:
        for value_mask, signed_literal in (mask, literal), (field.full_mask ^ mask, literal ^ 1):
            field.literals_by_mask[value_mask] = signed_literal
            self._masks[signed_literal] = field, value_mask
            if field.offset is not None:
                self._excluded_values[signed_literal] = (field.full_mask ^ value_mask) << field.offset

    def _make_leaf(self, field: _Field, mask: int) -> int:
        """Return the literal that is true if the value of `field` is in `mask`."""
        if mask not in field.literals_by_mask:
            self._register_leaf(field, mask, self.add_input())
        return field.literals_by_mask[mask]

    def _create_gate(self, first: int, second: int) -> int:
        first_leaf, second_leaf = self._masks.get(first), self._masks.get(second)
        if first_leaf and second_leaf and first_leaf[0] is second_leaf[0]:
            return self._make_leaf(first_leaf[0], first_leaf[1] & second_leaf[1])
        excluded_values = self._excluded_values
        first_excluded, second_excluded = excluded_values[first], excluded_values[second]
        all_excluded = first_excluded | second_excluded
        if (all_excluded + self._lowest_bits) & self._guard_bits:
            return FALSE_LITERAL
        if second_leaf and second_excluded and all_excluded == first_excluded:
            return first
        if first_leaf and first_excluded and all_excluded == second_excluded:
            return second
        literal = super()._create_gate(first, second)
        if literal == len(excluded_values):
            excluded_values += (all_excluded, excluded_values[first ^ 1] & excluded_values[second ^ 1])
        return literal

    def make_disjunction(self, literals: Iterable[int]) -> int:
        masks: dict[_Field, int] = {}
        gate_literals = []
        for literal in literals:
            if literal == TRUE_LITERAL:
                return TRUE_LITERAL
            if leaf := self._masks.get(literal):
                masks[leaf[0]] = masks.get(leaf[0], 0) | leaf[1]
            elif literal:
                gate_literals.append(literal)
        return super().make_disjunction(
            [self._make_leaf(field, mask) for field, mask in masks.items()] + gate_literals
        )

    def simplify_under(self, condition: int, literal: int) -> int:
        """Return the constant that the exclusions of `condition` force on `literal`, or else `literal`."""
        if literal <= TRUE_LITERAL:
            return literal
        excluded_values = self._excluded_values
        for value in FALSE_LITERAL, TRUE_LITERAL:
            if (
                (excluded_values[condition] | excluded_values[literal ^ value]) + self._lowest_bits
            ) & self._guard_bits:
                return value
        return literal

    def get_field_mask(self, literal: int) -> tuple[OneHot, int]:
        """Return the field of the leaf `literal`, and the mask of the values that make `literal` true."""
        field, mask = self._masks[literal]
        return field.value_literals, mask


class GraphExporter(Substitution):
    """Copies literals to a plain graph, in which a mask becomes gates over the inputs of its field."""

    source: OneHotGraph

    def export_field(self, value_literals: OneHot) -> OneHot:
        """Add the field's inputs to `target`. Call this before exporting a literal that reads the field."""
        images = self.target.add_field(len(value_literals))
        self.bind_inputs(value_literals, images)
        return images

    def map_unbound_input(self, node: int) -> int:
        value_literals, mask = self.source.get_field_mask(2 * node)
        is_negated = 2 * mask.bit_count() > len(value_literals)
        if is_negated:
            mask ^= (1 << len(value_literals)) - 1
        return self._export_mask(value_literals, mask, 0, len(value_literals)) ^ is_negated

    def _export_mask(self, value_literals: OneHot, mask: int, start: int, size: int) -> int:
        """Build the disjunction for `mask`, split at fixed indices so that different masks share gates."""
        if not mask or size == 1:
            return mask and self(value_literals[start])
        half = size // 2
        low = self._export_mask(value_literals, mask & ((1 << half) - 1), start, half)
        return self.target.make_or(
            low, self._export_mask(value_literals, mask >> half, start + half, size - half)
        )
