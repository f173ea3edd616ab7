"""A set stored as a sorted list, for small sets whose possible elements are too many for a bitset."""

from dataclasses import dataclass

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL, AndInverterGraph, OneHot
from smtmc.circuits.layout.cells import Cell, StateField, StateReader, StateWriter, encode_thresholds
from smtmc.circuits.symbolic.conversions import convert_to_set, enumerate_cases, merge_alternatives
from smtmc.circuits.symbolic.functions import take_first_items
from smtmc.circuits.symbolic.sets import count_conditions
from smtmc.circuits.symbolic.values import GuardedValue, Symbolic, SymbolicValue, make_set
from smtmc.model.errors import UnsupportedError
from smtmc.model.values import SET_KIND


@dataclass(frozen=True)
class ElementIndex:
    """The component of a field's path that denotes the element at `index` of a sorted set."""

    index: int


@dataclass(eq=False)
class SortedSetCell(Cell):
    """All `cells` have the same structure, and the elements are sorted by their value indices."""

    kind = SET_KIND
    size: StateField
    cells: list[Cell]

    def read_value(self, reader: StateReader, is_used: int) -> SymbolicValue:
        graph = reader.builder.graph
        presence_conditions = encode_thresholds(graph, reader.get_field_literals(self.size))
        items = [
            (is_present, reader.read_cell(cell, graph.make_and(is_used, is_present)))
            for cell, is_present in zip(self.cells, presence_conditions, strict=True)
            if is_present
        ]
        concrete_members = {
            item: is_present for is_present, item in reversed(items) if not isinstance(item, Symbolic)
        }
        return make_set(concrete_members, tuple(pair for pair in items if isinstance(pair[1], Symbolic)))

    def write_value(self, writer: StateWriter, value: SymbolicValue, is_used: int) -> None:
        builder, graph = writer.builder, writer.builder.graph
        elements = convert_to_set(builder, value)
        members = [(guard, member) for member, guard in elements.members.items()]
        if len(members) > len(self.cells) + 1:
            # One member beyond the capacity suffices to detect the overflow.
            members = [pair for pair in take_first_items(builder, members, len(self.cells) + 1) if pair[0]]
        members += elements.symbolic_members
        ranked_members = (
            self._rank_members(writer, members, is_used)
            if self.cells
            else [(guard, item, 0) for guard, item in members]
        )
        size_guards = enumerate_cases(
            builder, count_conditions(builder, [guard for guard, _, _ in ranked_members])
        )
        writer.record_overflow(
            graph.make_disjunction([guard for size, guard in size_guards.items() if size > len(self.cells)]),
            is_used,
            self.observed_domain,
            None,
        )
        writer.write_field(self.size, size_guards, is_used)
        for index, cell in enumerate(self.cells):
            alternatives = [
                (graph.make_and(guard, enumerate_cases(builder, rank).get(index, FALSE_LITERAL)), item)
                for guard, item, rank in ranked_members
            ]
            is_cell_used = graph.make_and(
                is_used, graph.make_disjunction([guard for guard, _ in alternatives])
            )
            writer.write_cell(
                cell, merge_alternatives(builder, alternatives) if is_cell_used else None, is_cell_used
            )

    def _rank_members(
        self, writer: StateWriter, members: list[GuardedValue], is_used: int
    ) -> list[tuple[int, SymbolicValue, SymbolicValue]]:
        """Return for each member its guard, which excludes duplicates, its value and its rank."""
        builder, graph, template = writer.builder, writer.builder.graph, self.cells[0]
        encodings = []
        for guard, item in members:
            member_writer = StateWriter(builder)
            member_writer.write_cell(template, item, TRUE_LITERAL)
            for condition, observed_domain, overflow_value in member_writer.overflows:
                writer.record_overflow(
                    graph.make_and(guard, condition), is_used, observed_domain, overflow_value
                )
            if member_writer.integers:
                raise UnsupportedError(
                    "a set of unbounded integers cannot be encoded; give them a finite range"
                )
            encodings.append([member_writer.fields[field.index] for field in template.fields])
        is_less = {
            (i, j): _encode_less_than(graph, left, right)
            for i, left in enumerate(encodings)
            for j, right in enumerate(encodings)
            if i != j
        }
        first_occurrences = [
            graph.make_conjunction(
                [
                    guard,
                    *(
                        graph.make_disjunction([members[j][0] ^ 1, is_less[i, j], is_less[j, i]])
                        for j in range(i)
                    ),
                ]
            )
            for i, (guard, _) in enumerate(members)
        ]
        return [
            (
                first_occurrences[i],
                item,
                count_conditions(
                    builder,
                    [
                        graph.make_and(is_first, is_less[j, i])
                        for j, is_first in enumerate(first_occurrences)
                        if j != i
                    ],
                ),
            )
            for i, (_, item) in enumerate(members)
        ]


def _encode_less_than(graph: AndInverterGraph, left: list[OneHot], right: list[OneHot]) -> int:
    """Compare `left` and `right` lexicographically. The last field is the most significant."""
    is_less = FALSE_LITERAL
    for first, second in zip(left, right, strict=True):
        thresholds = encode_thresholds(graph, second)
        is_field_less = graph.make_disjunction(list(map(graph.make_and, first, thresholds, strict=False)))
        is_less = graph.make_or(
            is_field_less,
            graph.make_and(
                is_less, graph.make_disjunction(list(map(graph.make_and, first, second, strict=True)))
            ),
        )
    return is_less
