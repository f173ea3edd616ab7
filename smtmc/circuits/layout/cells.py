"""Cells encode one state path in fields. Each value has exactly one assignment of these fields.

An unused cell, such as one past the end of a sequence, has value index 0 in all its fields.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar, Literal, NamedTuple

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL, AndInverterGraph, OneHot
from smtmc.circuits.layout.observed_domains import ObservedDomain
from smtmc.circuits.symbolic import bit_vectors
from smtmc.circuits.symbolic.builder import Builder
from smtmc.circuits.symbolic.comparison import match_candidates
from smtmc.circuits.symbolic.conversions import (
    convert_to_bit_vector,
    convert_to_function,
    convert_to_set,
    merge_alternatives,
    split_by_kind,
)
from smtmc.circuits.symbolic.functions import enumerate_lengths, extract_sequence_items
from smtmc.circuits.symbolic.unbounded_integers import convert_to_integer_term
from smtmc.circuits.symbolic.values import (
    BitVector,
    Symbolic,
    SymbolicFunction,
    SymbolicSet,
    SymbolicUnion,
    SymbolicValue,
    get_case_guards,
    is_enumerated,
    make_cases,
    make_function,
    make_sequence,
    make_set,
)
from smtmc.model.values import FALSE, FUNCTION_KIND, INT_KIND, SET_KIND, Infinite, Value

type FieldRole = Literal["value", "tag", "bit", "member", "key", "length", "size", "slot"]


@dataclass(frozen=True, eq=False)
class StateField:
    """A finite component of the state, which has exactly one of `values`.

    `path` is a variable index followed by keys, and leads to a value v. The field holds, by `role`: "value",
    v; "tag", the kind of v, or None if a "value" field holds v; "bit", bit `detail` of v in two's
    complement; "member", whether `detail` is in v; "key", whether `detail` is in the domain of v; "length",
    the length of v; "size", the cardinality of v, whose elements extend `path` with an `ElementIndex`;
    "slot", whether the list that stores v has an element at the `ElementIndex` `detail`.
    """

    index: int
    path: tuple[Value, ...]
    role: FieldRole
    detail: Value
    values: tuple[Value, ...]


class OverflowCondition(NamedTuple):
    """Where `condition` holds, `observed_domain` lacks `value`, which is None if it is not available."""

    condition: int
    observed_domain: ObservedDomain
    value: SymbolicValue | None


def encode_thresholds(graph: AndInverterGraph, value_literals: OneHot) -> list[int]:
    """Return a list whose element i is true if the field's value index is greater than i."""
    return list(accumulate(value_literals[:0:-1], graph.make_or))[::-1]


@dataclass
class StateReader:
    """Decodes cells from the field literals `inputs`. `cells` has each cell's value and usage condition."""

    builder: Builder
    inputs: Sequence[OneHot]
    integers: Sequence[SymbolicValue] = ()
    cells: dict[Cell, tuple[SymbolicValue, int]] = dataclasses.field(default_factory=dict)

    def read_cell(self, cell: Cell, is_used: int) -> SymbolicValue:
        value = cell.read_value(self, is_used) if is_used else FALSE
        self.cells[cell] = value, is_used
        return value

    def get_field_literals(self, field: StateField) -> OneHot:
        return self.inputs[field.index] if len(field.values) > 1 else (TRUE_LITERAL,)

    def get_bit(self, field: StateField) -> int:
        return self.inputs[field.index][1]


@dataclass
class StateWriter:
    """Collects the literals of the fields that differ from `previous_state`, if any, and the overflows."""

    builder: Builder
    previous_state: StateReader | None = None
    fields: dict[int, OneHot] = dataclasses.field(default_factory=dict)
    integers: dict[int, SymbolicValue] = dataclasses.field(default_factory=dict)
    overflows: list[OverflowCondition] = dataclasses.field(default_factory=list)

    def write_cell(self, cell: Cell, value: SymbolicValue, is_used: int) -> None:
        previous = self.previous_state and self.previous_state.cells.get(cell)
        if not is_used:
            cell.clear_fields(self)
        elif not (previous and previous[0] is value and previous[1] == is_used):
            if cell.kind and (value := self._extract_kind(value, cell, is_used)) is None:
                cell.clear_fields(self)
            else:
                cell.write_value(self, value, is_used)

    def write_field(self, field: StateField, guards: dict[Value, int], is_used: int) -> None:
        if len(field.values) > 1:
            graph = self.builder.graph
            literals = [guards.get(field_value, FALSE_LITERAL) for field_value in field.values]
            if is_used != TRUE_LITERAL:
                literals = [graph.make_and(is_used, literal) for literal in literals]
                literals[0] = graph.make_or(literals[0], is_used ^ 1)
            self.fields[field.index] = (
                (literals[1] ^ 1, literals[1]) if len(literals) == 2 else tuple(literals)
            )

    def write_bit(self, field: StateField, literal: int, is_used: int) -> None:
        if self.previous_state and literal == self.previous_state.get_bit(field) and is_used == TRUE_LITERAL:
            return
        literal = self.builder.graph.make_and(is_used, literal)
        self.fields[field.index] = literal ^ 1, literal

    def record_overflow(
        self, condition: int, is_used: int, observed_domain: ObservedDomain, value: SymbolicValue | None
    ) -> None:
        if condition := self.builder.graph.make_and(is_used, condition):
            self.overflows.append(OverflowCondition(condition, observed_domain, value))

    def match_value(
        self, value: SymbolicValue, candidates: Mapping[Value, object]
    ) -> tuple[dict[Value, int], list[tuple[int, SymbolicValue]]]:
        """Return the `candidates` that `value` can equal, and the guarded values that match none of them."""
        matches = match_candidates(self.builder, value, candidates)
        if is_enumerated(value):
            return matches, [
                (guard, case) for case, guard in get_case_guards(value).items() if case not in matches
            ]
        return matches, [(self.builder.graph.make_disjunction(matches.values()) ^ 1, value)]

    def _extract_kind(self, value: SymbolicValue, cell: Cell, is_used: int) -> SymbolicValue | None:
        """Return the part of `value` that has `cell.kind`, and record the other parts as overflows."""
        parts = split_by_kind(self.builder, value)
        for kind, (guard, part) in parts.items():
            if kind != cell.kind:
                self.record_overflow(guard, is_used, cell.observed_domain, part)
        return parts[cell.kind][1] if cell.kind in parts else None


@dataclass(eq=False)
class Cell:
    # If set, `write_value` receives only the part of a value that has this kind.
    kind: ClassVar[str | None] = None
    observed_domain: ObservedDomain
    fields: list[StateField]  # Includes the fields of nested cells.

    def read_value(self, reader: StateReader, is_used: int) -> SymbolicValue:
        raise NotImplementedError

    def write_value(self, writer: StateWriter, value: SymbolicValue, is_used: int) -> None:
        raise NotImplementedError

    def clear_fields(self, writer: StateWriter) -> None:
        for field in self.fields:
            writer.fields[field.index] = (TRUE_LITERAL,) + (FALSE_LITERAL,) * (len(field.values) - 1)


@dataclass(eq=False)
class EnumCell(Cell):
    """One of an enumerated list of values."""

    field: StateField

    def __post_init__(self) -> None:
        # Not a set, since its order decides the gates.
        self._field_values = dict.fromkeys(self.field.values)

    def read_value(self, reader: StateReader, is_used: int) -> SymbolicValue:
        return make_cases(dict(zip(self.field.values, reader.get_field_literals(self.field), strict=True)))

    def write_value(self, writer: StateWriter, value: SymbolicValue, is_used: int) -> None:
        matches, unmatched = writer.match_value(value, self._field_values)
        for guard, unmatched_value in unmatched:
            writer.record_overflow(guard, is_used, self.observed_domain, unmatched_value)
        writer.write_field(self.field, matches, is_used)


@dataclass(eq=False)
class BinaryIntegerCell(Cell):
    """An integer in binary. If `is_signed`, the last bit is the sign."""

    kind = INT_KIND
    is_signed: bool

    def _make_vector(self, bits: list[int]) -> BitVector:
        sign_weight = 1 << (len(bits) - 1)
        return (
            BitVector(bits, -sign_weight, sign_weight - 1)
            if self.is_signed
            else bit_vectors.make_unsigned(bits)
        )

    def read_value(self, reader: StateReader, is_used: int) -> SymbolicValue:
        return bit_vectors.simplify_vector(
            self._make_vector([reader.get_bit(field) for field in self.fields])
        )

    def write_value(self, writer: StateWriter, value: SymbolicValue, is_used: int) -> None:
        vector = convert_to_bit_vector(writer.builder, value)
        truncated = self._make_vector(bit_vectors.sign_extend(vector, len(self.fields)))
        if vector.low < truncated.low or vector.high > truncated.high:
            writer.record_overflow(
                bit_vectors.encode_equality(writer.builder.graph, vector, truncated) ^ 1,
                is_used,
                self.observed_domain,
                None,
            )
        for field, bit in zip(self.fields, truncated.bits, strict=False):
            writer.write_bit(field, bit, is_used)


@dataclass(eq=False)
class UnboundedIntegerCell(Cell):
    """An integer variable of an SMT solver. It has no field, and is arbitrary while it is unused."""

    kind = INT_KIND
    index: int

    def read_value(self, reader: StateReader, is_used: int) -> SymbolicValue:
        return reader.integers[self.index]

    def write_value(self, writer: StateWriter, value: SymbolicValue, is_used: int) -> None:
        writer.integers[self.index] = convert_to_integer_term(value)


@dataclass(eq=False)
class BitsetCell(Cell):
    """A set, as a bit for each possible element."""

    kind = SET_KIND

    def __post_init__(self) -> None:
        self.fields_by_element = {field.detail: field for field in self.fields}

    def read_value(self, reader: StateReader, is_used: int) -> SymbolicValue:
        return make_set({field.detail: reader.get_bit(field) for field in self.fields})

    def write_value(self, writer: StateWriter, value: SymbolicValue, is_used: int) -> None:
        builder, graph = writer.builder, writer.builder.graph
        if any(type(case) is Infinite for case in get_case_guards(value)):
            writer.record_overflow(TRUE_LITERAL, is_used, self.observed_domain, None)
            self.clear_fields(writer)
            return
        elements = convert_to_set(builder, value)
        members = dict(elements.members) if elements.symbolic_members else elements.members
        unmatched = [
            (guard, element) for element, guard in members.items() if element not in self.fields_by_element
        ]
        for guard, symbolic_member in elements.symbolic_members:
            matches, mismatches = writer.match_value(symbolic_member, self.fields_by_element)
            unmatched += [
                (graph.make_and(guard, case_guard), unmatched_value)
                for case_guard, unmatched_value in mismatches
            ]
            for element, case_guard in matches.items():
                members[element] = graph.make_or(
                    members.get(element, FALSE_LITERAL), graph.make_and(guard, case_guard)
                )
        for guard, unmatched_value in unmatched:
            writer.record_overflow(
                guard,
                is_used,
                self.observed_domain,
                SymbolicSet({}, ((TRUE_LITERAL, unmatched_value),))
                if isinstance(unmatched_value, Symbolic)
                else frozenset([unmatched_value]),
            )
        for element, field in self.fields_by_element.items():
            writer.write_bit(field, members.get(element, FALSE_LITERAL), is_used)


@dataclass(eq=False)
class FunctionCell(Cell):
    """A function or record: a cell for each key, and a presence bit for each key that may be absent."""

    kind = FUNCTION_KIND
    cells: dict[Value, Cell]
    presence_fields: dict[Value, StateField]

    def read_value(self, reader: StateReader, is_used: int) -> SymbolicValue:
        make_and = reader.builder.graph.make_and
        presence_conditions = {key: reader.get_bit(field) for key, field in self.presence_fields.items()}
        entries = {
            key: reader.read_cell(cell, make_and(is_used, presence_conditions.get(key, TRUE_LITERAL)))
            for key, cell in self.cells.items()
        }
        return make_function(entries, presence_conditions)

    def write_value(self, writer: StateWriter, value: SymbolicValue, is_used: int) -> None:
        graph = writer.builder.graph
        function = convert_to_function(writer.builder, value)
        previous, was_used = (writer.previous_state and writer.previous_state.cells.get(self)) or (
            None,
            FALSE_LITERAL,
        )
        if type(previous) is SymbolicFunction and was_used == is_used:
            keys = previous.list_differing_keys(function)
        else:
            keys = [*self.cells, *function.entries]
        overflow_guards = []
        for key in dict.fromkeys(keys):
            is_present = function.get_presence_condition(key)
            if key in self.presence_fields:
                writer.write_bit(self.presence_fields[key], is_present, is_used)
            else:
                overflow_guards.append(is_present ^ (key in self.cells))
            if key in self.cells:
                writer.write_cell(
                    self.cells[key], function.entries.get(key), graph.make_and(is_used, is_present)
                )
        writer.record_overflow(graph.make_disjunction(overflow_guards), is_used, self.observed_domain, value)


@dataclass(eq=False)
class SequenceCell(Cell):
    """A sequence: its length, and a cell for each item."""

    kind = FUNCTION_KIND
    length: StateField
    cells: list[Cell]

    def read_value(self, reader: StateReader, is_used: int) -> SymbolicValue:
        graph, min_length, length_guards = (
            reader.builder.graph,
            self.length.values[0],
            reader.get_field_literals(self.length),
        )
        presence_conditions = [TRUE_LITERAL] * min_length + encode_thresholds(graph, length_guards)
        items = [
            reader.read_cell(cell, graph.make_and(is_used, is_present))
            for cell, is_present in zip(self.cells, presence_conditions, strict=True)
        ]
        return make_sequence(zip(presence_conditions, items, strict=True))

    def write_value(self, writer: StateWriter, value: SymbolicValue, is_used: int) -> None:
        builder, graph = writer.builder, writer.builder.graph
        items, is_sequence = extract_sequence_items(builder, convert_to_function(builder, value))
        length_guards = enumerate_lengths(builder, items)
        overflow_guards = [
            guard for length, guard in length_guards.items() if length not in self.length.values
        ]
        writer.record_overflow(
            graph.make_disjunction([is_sequence ^ 1, *overflow_guards]), is_used, self.observed_domain, None
        )
        writer.write_field(self.length, length_guards, is_used)
        for index, cell in enumerate(self.cells):
            is_present, item = items[index] if index < len(items) else (FALSE_LITERAL, None)
            writer.write_cell(cell, item, graph.make_and(is_used, is_present))


@dataclass(eq=False)
class UnionCell(Cell):
    """A tagged union: a cell for each kind, selected by `tag`. The cell for None has all other kinds."""

    tag: StateField
    cells: dict[str | None, Cell]

    def read_value(self, reader: StateReader, is_used: int) -> SymbolicValue:
        builder = reader.builder
        guards = reader.get_field_literals(self.tag)
        pairs = zip(guards, self.cells.values(), strict=True)
        alternatives = [
            (guard, reader.read_cell(cell, builder.graph.make_and(is_used, guard))) for guard, cell in pairs
        ]
        parts = {
            kind: (joint_guard, part)
            for guard, value in alternatives
            for kind, (kind_guard, part) in split_by_kind(builder, value).items()
            if (joint_guard := builder.graph.make_and(guard, kind_guard))
        }
        # Merging would copy the parts, and `write_cell` detects an unchanged part by its identity.
        return SymbolicUnion(parts) if len(parts) > 1 else merge_alternatives(builder, parts.values())

    def write_value(self, writer: StateWriter, value: SymbolicValue, is_used: int) -> None:
        builder, graph = writer.builder, writer.builder.graph
        parts = split_by_kind(builder, value)
        groups: dict[str | None, list[tuple[int, SymbolicValue]]] = {
            tag_value: [] for tag_value in self.cells
        }
        for kind, (guard, part) in parts.items():
            if (tag_value := kind if kind in self.cells else None) in groups:
                groups[tag_value].append((guard, part))
            else:
                writer.record_overflow(guard, is_used, self.observed_domain, part)
        guards = {
            tag_value: graph.make_disjunction([guard for guard, _ in group])
            for tag_value, group in groups.items()
        }
        writer.write_field(self.tag, guards, is_used)
        for tag_value, cell in self.cells.items():
            writer.write_cell(
                cell,
                merge_alternatives(builder, groups[tag_value]) if guards[tag_value] else None,
                graph.make_and(is_used, guards[tag_value]),
            )
