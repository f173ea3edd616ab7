"""Formats an inductive invariant as a TLA+ module that extends the spec and uses the spec's cfg."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations, starmap
from typing import NamedTuple

from smtmc.circuits.layout.cells import (
    BinaryIntegerCell,
    BitsetCell,
    Cell,
    EnumCell,
    FunctionCell,
    SequenceCell,
    StateField,
    UnionCell,
)
from smtmc.circuits.system.transition_system import TransitionSystem
from smtmc.invariants.symmetry import find_model_values
from smtmc.model.bit_masks import get_bit_indices
from smtmc.model.model import Check, Model
from smtmc.model.order import is_field_name
from smtmc.model.terms import Call, Named, Term
from smtmc.model.values import TRUE, Value

INVARIANT_NAME, TYPES_NAME = "FoundInvariant", "FoundTypes"
_MAX_OPTIONAL_FIELDS = 5
_STRING_PATTERN = re.compile(r'"(?:\\.|[^"\\])*"')
_OPERATOR_PATTERNS_BY_MODULE = {"Integers": r"\.\.|-\d|\\div", "Sequences": r"\bLen\(", "TLC": r":>|ToString"}


def get_definition_name(term: Term) -> str | None:
    """Return the name of the parameterless definition that `term` refers to, or None."""
    if isinstance(term, Named | Call) and not term.args:
        return term.name if isinstance(term, Named) else term.definition.name
    return None


def is_named_check(check: Check) -> bool:
    """Return whether a module can refer to `check` by its name."""
    return get_definition_name(check.term) == check.name


class _CellExpression(NamedTuple):
    """The TLA+ expression for a cell's value, and the guards under which it is defined."""

    text: str
    guards: tuple[str, ...]


class _InvariantFormatter:
    def __init__(self, model: Model, system: TransitionSystem) -> None:
        self._model, self._cube_encoding, self._layout = model, system.cube_encoding, system.circuit.layout
        self.model_values: set[str] = set()
        self._expressions: dict[StateField, _CellExpression] = {}
        self._union_cells: dict[StateField, UnionCell] = {}
        self.type_constraints: list[str] = []
        self._element_constraints: list[str] = []
        for variable, cell in zip(model.variables, self._layout.cells, strict=True):
            self.type_constraints.append(f"{variable.name} \\in {self._format_type(cell)}")
            self._visit_cell(cell, _CellExpression(variable.name, ()), is_typed=True)
        self.type_constraints += self._element_constraints

    def _format_value(self, value: Value) -> str:
        self.model_values.update(model_value.name for model_value, _ in find_model_values(value, ()))
        return self._model.order.format_value(value)

    def _format_set(self, values: Sequence[Value]) -> str:
        return self._format_value(frozenset(values))

    def _format_type(self, cell: Cell) -> str:
        """Return a TLA+ set of the values of `cell`. It is a superset if the entries differ in type."""
        match cell:
            case EnumCell():
                return self._format_set(cell.field.values)
            case BinaryIntegerCell():
                upper_bound = 1 << len(cell.fields) - cell.is_signed
                return f"({-upper_bound * cell.is_signed}..{upper_bound - 1})"
            case BitsetCell():
                return f"(SUBSET {self._format_set([field.detail for field in cell.fields])})"
            case UnionCell():
                return self._format_union_type(list(cell.cells.values()))
            case SequenceCell():
                lengths = cell.length.values
                if len(lengths) == 1 and len(set(map(self._format_type, cell.cells))) > 1:
                    return "(" + " \\X ".join(map(self._format_type, cell.cells)) + ")"
                if len(lengths) == 1:
                    return f"[1..{lengths[0]} -> {self._format_union_type(cell.cells)}]"
                item_type, size = self._format_union_type(cell.cells), f"n{len(cell.length.path)}_"
                return f"(UNION {{[1..{size} -> {item_type}] : {size} \\in {lengths[0]}..{lengths[-1]}}})"
        assert isinstance(cell, FunctionCell)
        if _is_record(cell):
            absent_key_sets = (
                key_subset
                for size in range(len(cell.presence_fields) + 1)
                for key_subset in combinations(cell.presence_fields, size)
            )
            return _format_union(
                [self._format_record_type(cell, absent_keys) for absent_keys in absent_key_sets]
            )
        item_type = self._format_union_type(list(cell.cells.values()))
        required_keys = self._format_set([*cell.cells.keys() - cell.presence_fields])
        if not cell.presence_fields:
            return f"[{required_keys} -> {item_type}]"
        keys = f"keys{len(next(iter(cell.presence_fields.values())).path)}_"
        optional_keys = self._format_set([*cell.presence_fields])
        return (
            f"(UNION {{[{required_keys} \\cup {keys} -> {item_type}] : {keys} \\in SUBSET {optional_keys}}})"
        )

    def _format_union_type(self, cells: list[Cell]) -> str:
        enum_values = [
            field_value for cell in cells if isinstance(cell, EnumCell) for field_value in cell.field.values
        ]
        types = [self._format_set(enum_values)] * bool(enum_values or not cells)
        types += dict.fromkeys(self._format_type(cell) for cell in cells if not isinstance(cell, EnumCell))
        return _format_union(types)

    def _format_record_type(self, cell: FunctionCell, absent_keys: Sequence[Value]) -> str:
        fields = [
            f"{key} : {self._format_type(item)}" for key, item in cell.cells.items() if key not in absent_keys
        ]
        return f"[{', '.join(fields)}]" if fields else "{<<>>}"

    def _visit_cell(self, cell: Cell, expression: _CellExpression, is_typed: bool) -> None:
        if not is_typed:
            self._element_constraints.append(
                _format_implication(expression.guards, f"{expression.text} \\in {self._format_type(cell)}")
            )
        self._expressions |= dict.fromkeys(cell.fields, expression)
        if isinstance(cell, UnionCell):
            self._union_cells[cell.tag] = cell
            for variant, child_cell in cell.cells.items():
                self._visit_cell(
                    child_cell,
                    _CellExpression(
                        expression.text,
                        (*expression.guards, self._format_variant_test(cell, variant, expression)),
                    ),
                    True,
                )
        elif isinstance(cell, FunctionCell | SequenceCell):
            entries = cell.cells if isinstance(cell, FunctionCell) else dict(enumerate(cell.cells, 1))
            is_record = isinstance(cell, FunctionCell) and _is_record(cell)
            is_exact = is_record or (isinstance(cell, SequenceCell) and len(cell.length.values) == 1)
            common_type = self._format_union_type(list(entries.values()))
            for key, child_cell in entries.items():
                is_optional = (
                    key in cell.presence_fields
                    if isinstance(cell, FunctionCell)
                    else key > cell.length.values[0]
                )
                guards = (
                    *expression.guards,
                    *[f"{self._format_value(key)} \\in DOMAIN {expression.text}"] * is_optional,
                )
                text = (
                    f"{expression.text}.{key}"
                    if is_record
                    else f"{expression.text}[{self._format_value(key)}]"
                )
                self._visit_cell(
                    child_cell,
                    _CellExpression(text, guards),
                    is_exact or self._format_type(child_cell) == common_type,
                )

    def _format_variant_test(self, cell: UnionCell, variant: str | None, expression: _CellExpression) -> str:
        if variant is not None and len(cell.cells) == 2 and None in cell.cells:
            return f"{expression.text} \\notin {self._format_type(cell.cells[None])}"
        return f"{expression.text} \\in {self._format_type(cell.cells[variant])}"

    def _format_literal(self, cube_literal: int) -> str:
        cube_encoding = self._cube_encoding
        field = self._layout.fields[cube_encoding.get_field_index(cube_literal)]
        value_indices = get_bit_indices(
            (cube_encoding.field_masks[field.index] ^ cube_literal) >> cube_encoding.offsets[field.index]
        )
        expression = self._expressions[field]
        text = self._format_field_test(
            field, expression, [field.values[value_index] for value_index in value_indices]
        )
        if not expression.guards:
            return text
        # The field of an unused cell has value index 0.
        return (
            f"({_format_implication(expression.guards, text)})"
            if 0 in value_indices
            else "(" + " /\\ ".join([*expression.guards, text]) + ")"
        )

    def _format_field_test(
        self, field: StateField, expression: _CellExpression, allowed_values: list[Value]
    ) -> str:
        if field.role == "tag":
            return (
                "("
                + " \\/ ".join(
                    self._format_variant_test(self._union_cells[field], variant, expression)
                    for variant in allowed_values
                )
                + ")"
            )
        if field.role == "bit":
            return f"({expression.text} \\div {1 << field.detail}) % 2 = {int(allowed_values == [TRUE])}"
        if field.role in ("member", "key"):
            operator = "\\in" if allowed_values == [TRUE] else "\\notin"
            container = f"DOMAIN {expression.text}" if field.role == "key" else expression.text
            return f"{self._format_value(field.detail)} {operator} {container}"
        subject = f"Len({expression.text})" if field.role == "length" else expression.text
        other_values = [field_value for field_value in field.values if field_value not in allowed_values]
        operators, listed_values = (
            (("=", "\\in"), allowed_values)
            if len(allowed_values) <= len(other_values)
            else (("#", "\\notin"), other_values)
        )
        if len(listed_values) == 1:
            return f"{subject} {operators[0]} {self._format_value(listed_values[0])}"
        return f"{subject} {operators[1]} {self._format_set(listed_values)}"

    def format_lemma(self, cube: int) -> str:
        if not cube:
            return "FALSE"
        last_literal, *other_literals = self._cube_encoding.split_cube(cube)
        negation = (
            self._cube_encoding.field_masks[self._cube_encoding.get_field_index(last_literal)] ^ last_literal
        )
        return _format_implication(
            list(map(self._format_literal, reversed(other_literals))), self._format_literal(negation)
        )


def _format_union(types: list[str]) -> str:
    return types[0] if len(types) == 1 else "(" + " \\cup ".join(types) + ")"


def _is_record(cell: FunctionCell) -> bool:
    return (
        len(cell.presence_fields) <= _MAX_OPTIONAL_FIELDS
        and all(map(is_field_name, cell.cells))
        and bool(cell.cells)
    )


def _format_implication(premises: Sequence[str], conclusion: str) -> str:
    return " /\\ ".join(premises) + f" => {conclusion}" if premises else conclusion


def format_invariant_module(
    name: str, model: Model, system: TransitionSystem, lemmas: Sequence[int], assumed: Sequence[str]
) -> str:
    """Return the module `name`, whose invariant conjoins `lemmas` with the spec's `assumed` formulas."""
    formatter = _InvariantFormatter(model, system)
    constraint_names = [constraint for term in model.constraints if (constraint := get_definition_name(term))]
    conjuncts = [*assumed, "FoundLemmas"]
    definitions = {
        TYPES_NAME: formatter.type_constraints,
        "FoundLemmas": list(map(formatter.format_lemma, lemmas)),
        INVARIANT_NAME: [
            TYPES_NAME,
            *(_format_implication(constraint_names, conjunct) for conjunct in conjuncts),
        ],
    }
    body = "".join(starmap(_format_conjunction, definitions.items()))
    body = "".join(_format_model_values(model, formatter.model_values)) + body
    modules = [
        module
        for module, pattern in _OPERATOR_PATTERNS_BY_MODULE.items()
        if re.search(pattern, _STRING_PATTERN.sub("", body))
    ]
    return _format_module(name, [model.name, *modules], body)


def _format_conjunction(name: str, conjuncts: Sequence[str]) -> str:
    return f"\n{name} ==\n" + "".join(f"    /\\ {conjunct}\n" for conjunct in conjuncts or ["TRUE"])


def _format_module(name: str, extended_names: Sequence[str], body: str) -> str:
    return f"---- MODULE {name} ----\nEXTENDS {', '.join(extended_names)}\n{body}====\n"


def _format_model_values(model: Model, names: set[str]) -> Iterator[str]:
    """Define each of `names` by selecting it from a constant, since only a cfg can name a model value."""
    sources: dict[str, tuple[int, str]] = {}
    for constant, text in model.constants.items():
        text = _STRING_PATTERN.sub("", text)
        for match in re.finditer(r"\b\w*[A-Za-z]\w*", text):
            depth = text.count("{", 0, match.start()) - text.count("}", 0, match.start())
            sources[match[0]] = min(sources.get(match[0], (depth, constant)), (depth, constant))
    for value_name in sorted(names & sources.keys() - model.constants.keys()):
        depth, constant = sources[value_name]
        choice = f'CHOOSE value_ \\in {"UNION " * (depth - 1)}{constant} : ToString(value_) = "{value_name}"'
        yield f"{value_name} == {choice if depth else constant}\n"


class QuantifiedInvariant(NamedTuple):
    """TLA+ text over the spec's constants: a conjunct for the type of each variable, and lemmas by name."""

    types: list[str]
    lemmas: dict[str, str]

    @property
    def conjuncts(self) -> dict[str, str]:
        return {f"{TYPES_NAME}!{index}": text for index, text in enumerate(self.types, 1)} | self.lemmas


def format_quantified_module(name: str, model: Model, invariant: QuantifiedInvariant) -> str:
    """Return the module `name`, whose invariant conjoins `invariant` with the invariants of `model`."""
    lemmas = "".join(f"\n{lemma_name} ==\n    {text}\n" for lemma_name, text in invariant.lemmas.items())
    property_names = [check.name for check in model.get_checks("invariant") if is_named_check(check)]
    conjuncts = [TYPES_NAME, *dict.fromkeys(property_names), *invariant.lemmas]
    body = _format_conjunction(TYPES_NAME, invariant.types) + lemmas
    return _format_module(name, [model.name], body + _format_conjunction(INVARIANT_NAME, conjuncts))
