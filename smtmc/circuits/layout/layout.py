"""A layout divides the state into one-hot fields that can represent all observed values."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

from smtmc.circuits.aig.graph import TRUE_LITERAL, OneHot
from smtmc.circuits.aig.one_hot_graph import OneHotGraph
from smtmc.circuits.layout.cells import (
    BinaryIntegerCell,
    BitsetCell,
    Cell,
    EnumCell,
    FieldRole,
    FunctionCell,
    SequenceCell,
    StateField,
    StateReader,
    StateWriter,
    UnboundedIntegerCell,
    UnionCell,
)
from smtmc.circuits.layout.list_cells import ListMapCell, ListSetCell
from smtmc.circuits.layout.observed_domains import ObservedDomain
from smtmc.circuits.layout.sorted_set_cell import ElementIndex, SortedSetCell
from smtmc.circuits.symbolic.builder import Builder
from smtmc.circuits.symbolic.values import SymbolicValue
from smtmc.model.errors import InternalError
from smtmc.model.order import Order, abbreviate_value
from smtmc.model.values import FALSE, FUNCTION_KIND, INT_KIND, SET_KIND, TRUE, Fn, State, Value, get_entries

# The index of each field's value.
type ValueIndices = Sequence[int]
_BOOLEAN_VALUES = (FALSE, TRUE)


class Layout:
    def __init__(
        self, observed_domains: Sequence[ObservedDomain], order: Order, with_unbounded_integers: bool = False
    ) -> None:
        """With `with_unbounded_integers`, an integer with many values is an SMT variable, not fields."""
        self.fields: list[StateField] = []
        # The state path of each unbounded integer.
        self.integer_paths: list[tuple[Value, ...]] = []
        self._with_unbounded_integers = with_unbounded_integers
        self._order = order
        self._builder = Builder(OneHotGraph(), order)
        self._unpacked_values: dict[tuple[object, ...], Value] = {}
        self._pack_cached = cache(self._pack_value)
        self.cells = [
            self._build_cell(observed_domain, (index,))
            for index, observed_domain in enumerate(observed_domains)
        ]

    @classmethod
    def from_cells(cls, fields: list[StateField], cells: list[Cell], order: Order) -> Layout:
        layout = cls((), order)
        layout.fields, layout.cells = fields, cells
        return layout

    def read_state(
        self, builder: Builder, inputs: Sequence[OneHot], integers: Sequence[SymbolicValue] = ()
    ) -> tuple[list[SymbolicValue], StateReader]:
        """Return the value of each variable, given the fields' `inputs`, and the reader that decoded them."""
        reader = StateReader(builder, inputs, integers)
        return [reader.read_cell(cell, TRUE_LITERAL) for cell in self.cells], reader

    def write_state(
        self, builder: Builder, values: Sequence[SymbolicValue], previous_state: StateReader | None = None
    ) -> StateWriter:
        writer = StateWriter(builder, previous_state)
        for index, (cell, value) in enumerate(zip(self.cells, values, strict=True)):
            if not (previous_state and previous_state.cells[cell][0] is value):
                outer_center = builder.profile.switch_center(index)
                writer.write_cell(cell, value, TRUE_LITERAL)
                builder.profile.switch_center(outer_center)
        return writer

    def pack_state(self, state: State) -> list[int] | None:
        """Return the value indices of `state`, or None if it overflows the layout."""
        return _concatenate_indices(map(self._pack_cached, self.cells, state, strict=True))

    def transpose_states(self, states: Sequence[State]) -> list[list[int]]:
        """Return a mask for each value of each field, in which bit i is set if `states[i]` has that value."""
        lane_masks = [[0] * len(field.values) for field in self.fields]
        for variable, cell in enumerate(self.cells):
            masks_by_value: defaultdict[Value, int] = defaultdict(int)
            for lane, state in enumerate(states):
                masks_by_value[state[variable]] |= 1 << lane
            self._transpose_values(cell, masks_by_value, lane_masks)
        # An unused cell has value index 0 too.
        for masks in lane_masks:
            masks[0] = (1 << len(states)) - 1 - sum(masks[1:])
        return lane_masks

    def _transpose_values(
        self, cell: Cell, masks_by_value: dict[Value, int], lane_masks: list[list[int]]
    ) -> None:
        """Add the lanes of each value to `lane_masks`. Parts repeat more than values, so group by part."""
        if type(cell) is BitsetCell:
            for value, mask in masks_by_value.items():
                for element in value:
                    lane_masks[cell.fields_by_element[element].index][1] |= mask
        elif type(cell) is FunctionCell or type(cell) is SequenceCell:
            masks_by_key: defaultdict[Value, defaultdict[Value, int]] = defaultdict(lambda: defaultdict(int))
            for value, mask in masks_by_value.items():
                for key, item in get_entries(value):
                    masks_by_key[key][item] |= mask
                if type(cell) is SequenceCell and len(cell.length.values) > 1:
                    lane_masks[cell.length.index][cell.length.values.index(len(value))] |= mask
            for key, item_masks in masks_by_key.items():
                self._transpose_values(
                    cell.cells[key - 1 if type(cell) is SequenceCell else key], item_masks, lane_masks
                )
                if type(cell) is FunctionCell and key in cell.presence_fields:
                    lane_masks[cell.presence_fields[key].index][1] = sum(item_masks.values())
        else:
            for value, mask in masks_by_value.items():
                value_indices = self._pack_cached(cell, value)
                if value_indices is None:
                    raise InternalError(
                        f"the layout cannot represent the observed value {abbreviate_value(value)}"
                    )
                for field, value_index in zip(cell.fields, value_indices, strict=True):
                    lane_masks[field.index][value_index] |= mask

    def _pack_value(self, cell: Cell, value: Value) -> list[int] | None:
        if type(cell) is FunctionCell and not cell.presence_fields and type(value) in (Fn, tuple):
            # The items repeat far more often than the function does, so cache them separately.
            items = dict(get_entries(value))
            if items.keys() == cell.cells.keys():
                return _concatenate_indices(
                    self._pack_cached(item_cell, items[key]) for key, item_cell in cell.cells.items()
                )
        writer = StateWriter(self._builder)
        writer.write_cell(cell, value, TRUE_LITERAL)
        return (
            None
            if writer.overflows
            else [writer.fields[field.index].index(TRUE_LITERAL) for field in cell.fields]
        )

    def unpack_state(self, value_indices: ValueIndices, integers: Sequence[int] = ()) -> State:
        values, start = [], 0
        for cell in self.cells:
            cell_indices, start = value_indices[start : start + len(cell.fields)], start + len(cell.fields)
            key = cell, *cell_indices, *integers
            if key not in self._unpacked_values:
                inputs: list[OneHot] = [()] * (start - len(cell_indices))
                inputs += make_one_hot_constants([len(field.values) for field in cell.fields], cell_indices)
                self._unpacked_values[key] = StateReader(self._builder, inputs, integers).read_cell(
                    cell, TRUE_LITERAL
                )
            values.append(self._unpacked_values[key])
        return tuple(values)

    def _add_field(
        self, path: tuple[Value, ...], role: FieldRole, field_values: Sequence[Value], detail: Value = None
    ) -> StateField:
        """Create a field. A field with one value is constant, so it is omitted from `self.fields`."""
        field = StateField(
            len(self.fields) if len(field_values) > 1 else -1, path, role, detail, tuple(field_values)
        )
        if len(field_values) > 1:
            self.fields.append(field)
        return field

    def _build_cell(self, observed_domain: ObservedDomain, path: tuple[Value, ...]) -> Cell:
        start = len(self.fields)
        enumerated_values = observed_domain.atoms | (
            set() if observed_domain.is_split else observed_domain.functions
        )
        cells: dict[str | None, Cell] = {}
        observed_domain.is_unbounded |= self._with_unbounded_integers and observed_domain.bit_width > 0
        has_integer_cell = observed_domain.bit_width or observed_domain.is_unbounded
        if not has_integer_cell:
            enumerated_values |= observed_domain.integers | observed_domain.reserved_integers
        if enumerated_values or not (
            has_integer_cell or observed_domain.is_split or observed_domain.elements is not None
        ):
            field = self._add_field(
                path, "value", self._order.sort_values(frozenset(enumerated_values)) or [FALSE]
            )
            cells[None] = EnumCell(observed_domain, self.fields[start:], field)
        if observed_domain.is_unbounded:
            cells[INT_KIND] = UnboundedIntegerCell(observed_domain, [], len(self.integer_paths))
            self.integer_paths.append(path)
        elif observed_domain.bit_width:
            is_signed = min(observed_domain.integers) < 0
            bits = [
                self._add_field(path, "bit", _BOOLEAN_VALUES, index)
                for index in range(observed_domain.bit_width + is_signed)
            ]
            cells[INT_KIND] = BinaryIntegerCell(observed_domain, bits, is_signed)
        if observed_domain.element_domain:
            cells[SET_KIND] = self._build_list_cell(observed_domain, path, ListSetCell)
        elif observed_domain.elements is not None:
            members = [
                self._add_field(path, "member", _BOOLEAN_VALUES, element)
                for element in self._order.sort_values(frozenset(observed_domain.elements))
            ]
            cells[SET_KIND] = BitsetCell(observed_domain, members)
        if observed_domain.pair_set_domain:
            cells[FUNCTION_KIND] = self._build_list_cell(observed_domain.pair_set_domain, path, ListMapCell)
        elif observed_domain.is_split:
            cells[FUNCTION_KIND] = self._build_function_cell(observed_domain, path)
        if len(cells) == 1:
            return cells.popitem()[1]
        tag = self._add_field(path, "tag", list(cells))
        return UnionCell(observed_domain, self.fields[start:], tag, cells)

    def _build_list_cell(
        self, observed_domain: ObservedDomain, path: tuple[Value, ...], cell_type: type[ListSetCell]
    ) -> Cell:
        """Return a `cell_type` if the elements have unbounded integers, and otherwise a sorted set."""
        assert observed_domain.element_domain
        start, integer_count = len(self.fields), len(self.integer_paths)
        indices = list(map(ElementIndex, range(observed_domain.max_set_size)))
        items = [self._build_cell(observed_domain.element_domain, (*path, index)) for index in indices]
        if cell_type is ListSetCell and len(self.integer_paths) == integer_count:
            size = self._add_field(path, "size", range(len(items) + 1))
            return SortedSetCell(observed_domain, self.fields[start:], size, items)
        presence_fields = [self._add_field(path, "slot", _BOOLEAN_VALUES, index) for index in indices]
        return cell_type(observed_domain, self.fields[start:], presence_fields, items)

    def _build_function_cell(self, observed_domain: ObservedDomain, path: tuple[Value, ...]) -> Cell:
        start = len(self.fields)
        cells = {
            key: self._build_cell(observed_domain.children[key], (*path, key))
            for key in self._order.sort_values(frozenset(observed_domain.children))
        }
        if observed_domain.lengths:
            length = self._add_field(path, "length", range(min(observed_domain.lengths), len(cells) + 1))
            return SequenceCell(observed_domain, self.fields[start:], length, list(cells.values()))
        presence_fields = {
            key: self._add_field(path, "key", _BOOLEAN_VALUES, key)
            for key in cells
            if key not in (observed_domain.required_keys or ())
        }
        return FunctionCell(observed_domain, self.fields[start:], cells, presence_fields)


def _concatenate_indices(parts: Iterable[list[int] | None]) -> list[int] | None:
    index_lists = list(parts)
    return (
        None if None in index_lists else [value_index for part in index_lists for value_index in part or ()]
    )


def make_one_hot_constants(sizes: Sequence[int], value_indices: ValueIndices) -> list[OneHot]:
    """Return constant one-hot literals for fields of `sizes` that have `value_indices`."""
    return [
        (0,) * value_index + (1,) + (0,) * (size - value_index - 1)
        for size, value_index in zip(sizes, value_indices, strict=True)
    ]
