"""Sets and functions over unbounded integers, as bounded lists.

Unlike the other cells, these have many assignments for one value, since a member can be in any slot. Sorting
would cost an SMT solver far more than the few comparisons of whole states do.
"""

from dataclasses import dataclass

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL
from smtmc.circuits.layout.cells import Cell, StateField, StateReader, StateWriter
from smtmc.circuits.symbolic.conversions import (
    build_set,
    convert_to_map,
    convert_to_set,
    merge_alternatives,
)
from smtmc.circuits.symbolic.functions import take_first_items
from smtmc.circuits.symbolic.sets import add_to_thresholds, exclude_duplicates
from smtmc.circuits.symbolic.values import GuardedValue, SymbolicValue, make_map
from smtmc.model.values import FUNCTION_KIND, SET_KIND


@dataclass(eq=False)
class ListSetCell(Cell):
    """A set, as a slot for each member. A member keeps its slot, and a new one takes the first free slot."""

    kind = SET_KIND
    presence_fields: list[StateField]
    cells: list[Cell]

    def read_value(self, reader: StateReader, is_used: int) -> SymbolicValue:
        return build_set(reader.builder, self._read_members(reader, is_used))

    def _read_members(self, reader: StateReader, is_used: int) -> list[GuardedValue]:
        make_and = reader.builder.graph.make_and
        return [
            (is_present, reader.read_cell(cell, make_and(is_used, is_present)))
            for cell, is_present in zip(self.cells, map(reader.get_bit, self.presence_fields), strict=True)
            if is_present
        ]

    def write_value(self, writer: StateWriter, value: SymbolicValue, is_used: int) -> None:
        builder, graph = writer.builder, writer.builder.graph
        guards: dict[SymbolicValue, int] = {}
        for guard, member in self._list_members(writer, value):
            guards[member] = graph.make_or(guard, guards.get(member, FALSE_LITERAL))
        previous_cells = writer.previous_state.cells if writer.previous_state else {}
        slots = [previous_cells.get(cell, (None, FALSE_LITERAL)) for cell in self.cells]
        # A slot that was unused may equal another slot, so its value counts as a new member.
        kept_members = [
            (graph.make_and(guards.get(member, FALSE_LITERAL), was_used), member)
            for member, was_used in slots
        ]
        for member, was_used in slots:
            if member in guards:
                guards[member] = graph.make_and(guards[member], was_used ^ 1)
        new_members = exclude_duplicates(
            builder, [(guard, member) for member, guard in guards.items() if guard], kept_members
        )
        # One member beyond the capacity suffices to detect the overflow.
        queue = take_first_items(builder, new_members, min(len(new_members), len(self.cells) + 1))
        free_thresholds = [TRUE_LITERAL] + [FALSE_LITERAL] * len(queue)
        for cell, field, (is_kept, kept_member) in zip(
            self.cells, self.presence_fields, kept_members, strict=True
        ):
            previous_thresholds = free_thresholds
            free_thresholds = add_to_thresholds(builder, free_thresholds, is_kept ^ 1)
            alternatives = [(is_kept, kept_member)] + [
                (
                    graph.make_conjunction((guard, free_thresholds[rank], previous_thresholds[rank] ^ 1)),
                    member,
                )
                for rank, (guard, member) in enumerate(queue, 1)
            ]
            is_present = graph.make_disjunction([guard for guard, _ in alternatives])
            writer.write_bit(field, is_present, is_used)
            is_cell_used = graph.make_and(is_used, is_present)
            writer.write_cell(
                cell, merge_alternatives(builder, alternatives) if is_cell_used else None, is_cell_used
            )
        has_no_slot = [
            graph.make_and(guard, free_thresholds[rank] ^ 1) for rank, (guard, _) in enumerate(queue, 1)
        ]
        writer.record_overflow(graph.make_disjunction(has_no_slot), is_used, self.observed_domain, None)

    def _list_members(self, writer: StateWriter, value: SymbolicValue) -> list[GuardedValue]:
        return convert_to_set(writer.builder, value).list_guarded_members()


@dataclass(eq=False)
class ListMapCell(ListSetCell):
    """A function with unbounded integers in its keys, as the set of its pairs of a key and an item."""

    kind = FUNCTION_KIND

    def read_value(self, reader: StateReader, is_used: int) -> SymbolicValue:
        return make_map(self._read_members(reader, is_used))

    def _list_members(self, writer: StateWriter, value: SymbolicValue) -> list[GuardedValue]:
        return convert_to_map(writer.builder, value).pairs
