"""The atoms that describe a state, derived from the types of its variables."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, product
from typing import NamedTuple

from smtmc.engines.proof.quantified.language.atoms import (
    ELEMENT,
    Atom,
    Parameter,
    Text,
    build_text,
    join_texts,
    list_parameters,
)
from smtmc.engines.proof.quantified.language.spec_instance import INTEGERS, NATURALS, Sort
from smtmc.engines.proof.quantified.language.state_types import (
    FunctionType,
    LiteralValue,
    RecordType,
    SequenceType,
    SetType,
    ValueType,
    Variant,
    format_type,
)
from smtmc.model.bit_masks import get_bit_indices
from smtmc.model.model import Model
from smtmc.model.terms import Assign, Op, walk_terms
from smtmc.model.values import BOOLEAN, Value

_NEGATED_OPERATORS = {"=": "#", "\\in": "\\notin", "<": ">=", "<=": ">"}


class StatePath(NamedTuple):
    """A part of the state, and the conditions under which it exists."""

    text: Text
    guards: tuple[Text, ...] = ()

    def copy_parameters(self) -> StatePath:
        copies = {parameter: Parameter(parameter.sort) for parameter in list_parameters(self.text)}
        text, *guards = (
            tuple(copies[piece] if isinstance(piece, Parameter) else piece for piece in part)
            for part in (self.text, *self.guards)
        )
        return StatePath(text, tuple(guards))


def _guard_set(elements: Text, guards: Sequence[Text]) -> Text:
    """Return `elements`, or the empty set unless those of `guards` hold that concern its parameters."""
    guards = [guard for guard in guards if {*list_parameters(guard)} <= {*list_parameters(elements)}]
    condition = join_texts(" /\\ ", guards)
    return build_text(t"(IF {condition} THEN {elements} ELSE {{}})") if guards else elements


def _generate_ranges(conjuncts: Sequence[Text]) -> Iterator[tuple[Parameter, Text]]:
    for index, conjunct in enumerate(conjuncts):
        match conjunct:
            case (Parameter() as parameter, " ", "\\in", " ", *elements):
                yield parameter, _guard_set(tuple(elements), conjuncts[:index])
            case (*value, " ", "=", " ", Parameter() as parameter):
                yield parameter, _guard_set(("{", *value, "}"), conjuncts[:index])


def _make_atom(text: Text, guards: Sequence[Text] = (), negation: Text | None = None) -> Atom:
    conjuncts = [*guards, text]
    return Atom(
        join_texts(" /\\ ", conjuncts),
        None if guards else negation,
        bool(guards),
        ranges=tuple(_generate_ranges(conjuncts)),
    )


def make_comparison(left: Text, operator: str, right: Text, guards: Sequence[Text] = ()) -> Atom:
    negation = build_text(t"{left} {_NEGATED_OPERATORS[operator]} {right}")
    return _make_atom(build_text(t"{left} {operator} {right}"), guards, negation)


def _select_field(record: Text, key: Value) -> Text:
    return (*record, f"[{key}]" if type(key) is int else f".{key}")


def _list_patterns(value_type: ValueType) -> list[Text]:
    """Return expressions with new parameters, which together denote each value of `value_type` once."""
    patterns: list[Text] = []
    for variant in value_type:
        match variant:
            case LiteralValue(_, text):
                patterns.append((text,))
            case (Sort() as sort) | SetType(_, Sort() as sort):
                patterns.append((Parameter(sort),))
            case SetType([Sort() as sort]):
                patterns.append((Parameter(sort.powerset),))
            case RecordType(fields):
                rows = product(*(_list_patterns(item) for _, item in fields))
                patterns += (_build_record(variant, row) for row in rows)
            case _:
                patterns.append((Parameter(Sort(format_type((variant,)))),))
    return patterns


def _build_record(record_type: RecordType, items: Sequence[Text]) -> Text:
    if record_type.is_tuple:
        return build_text(t"<<{join_texts(', ', items)}>>")
    entries = [(f"{key} |-> ", *item) for (key, _), item in zip(record_type.fields, items, strict=True)]
    return build_text(t"[{join_texts(', ', entries)}]")


def _list_variant_guards(subject: Text, variant: Variant, value_type: ValueType) -> list[Text]:
    """Return the conditions that `subject`, a value of `value_type`, is of the composite `variant`."""
    scalars = tuple(other for other in value_type if isinstance(other, Sort | LiteralValue))
    guards = [build_text(t"{subject} \\notin {format_type(scalars)}")] * bool(scalars)
    if len(value_type) == len(scalars) + 1:
        return guards
    match variant:
        case RecordType([(key, [LiteralValue(_, tag)]), *_]) if all(
            isinstance(other, RecordType)
            and other.fields[0][0] == key
            and other.fields[0] != variant.fields[0]
            for other in value_type
            if other is not variant and other not in scalars
        ):
            return [*guards, build_text(t"{_select_field(subject, key)} = {tag}")]
    return [build_text(t"{subject} \\in {format_type((variant,))}")]


def uses_operator(model: Model, name: str) -> bool:
    return any(isinstance(term, Op) and term.name == name for term in walk_terms(model.next))


def _find_related_variables(model: Model) -> list[set[str]]:
    """Return groups of names of variables, such that no comparison or assignment involves two groups."""
    masks = [1 << variable.index for variable in model.variables]
    for term in walk_terms(model.next, *(check.term for check in model.checks)):
        if isinstance(term, Assign) or (isinstance(term, Op) and term.name in ("lt", "le", "eq")):
            used_mask = term.dependencies.reads | term.dependencies.primes
            masks = [
                sum(mask for mask in masks if mask & used_mask),
                *(mask for mask in masks if not mask & used_mask),
            ]
    return [{model.variables[index].name for index in get_bit_indices(mask)} for mask in masks]


class StateAtoms:
    """The atoms that determine a state. Also lists the state's integers and its sets of sort elements."""

    def __init__(self, model: Model, types: Sequence[ValueType]) -> None:
        self._has_addition = uses_operator(model, "add")
        self._related_names = _find_related_variables(model)
        self.atoms: list[Atom] = []
        self.set_paths: list[tuple[StatePath, Sort]] = []
        self._scalar_paths: list[tuple[StatePath, Sort]] = []
        self._mixed_paths: set[Text] = set()  # Those that have values outside their sort too.
        for variable, value_type in zip(model.variables, types, strict=True):
            self._visit_path(StatePath((variable.name,)), value_type)
        self._add_scalar_atoms()

    def _visit_path(self, path: StatePath, value_type: ValueType) -> None:
        literals = [variant for variant in value_type if isinstance(variant, LiteralValue)]
        if len(literals) == len(value_type) == 2 and {literal.value for literal in literals} == BOOLEAN:
            self.atoms.append(_make_atom(path.text, path.guards))
            return
        for literal in literals[len(literals) == len(value_type) <= 2 and not path.guards :]:
            self.atoms.append(make_comparison(path.text, "=", (literal.text,), path.guards))
        for variant in value_type:
            if isinstance(variant, Sort):
                others = tuple(other for other in value_type if other is not variant)
                is_integer = all(
                    isinstance(other, LiteralValue) and type(other.value) is int for other in others
                )
                guard = build_text(t"{path.text} \\notin {format_type(others)}")
                guards = (*path.guards, *[guard] * (variant.is_ordered and not is_integer))
                self._scalar_paths.append((StatePath(path.text, guards), variant))
                self._mixed_paths |= {path.text} if others else set()
            elif not isinstance(variant, LiteralValue):
                guards = (*path.guards, *_list_variant_guards(path.text, variant, value_type))
                if guards != path.guards:
                    self.atoms.append(_make_atom(guards[-1], guards[:-1]))
                self._visit_composite(StatePath(path.text, guards), variant)

    def _visit_composite(self, path: StatePath, variant: Variant) -> None:
        match variant:
            case SetType(element):
                if len(element) == 1 and isinstance(sort := element[0], Sort) and not path.guards:
                    self.set_paths.append((path, sort))
                for element_variant in element:
                    self._add_membership_atoms(path, element_variant, element)
            case RecordType(fields):
                for key, item in fields:
                    self._visit_path(StatePath(_select_field(path.text, key), path.guards), item)
            case FunctionType(key_type, item, domain, is_partial):
                is_total = not is_partial and (
                    not domain or all(type(key) is LiteralValue for key in key_type)
                )
                for key in _list_patterns(key_type):
                    self._visit_entry(path, key, item, is_total)
            case SequenceType(item):
                self._scalar_paths.append((StatePath(build_text(t"Len({path.text})"), path.guards), NATURALS))
                self._visit_entry(path, (Parameter(NATURALS),), item, is_total=False)

    def _visit_entry(self, path: StatePath, key: Text, item: ValueType, is_total: bool) -> None:
        guards = path.guards
        if not is_total:
            self.atoms.append(make_comparison(key, "\\in", ("DOMAIN ", *path.text), guards))
            guards = (*guards, make_comparison(key, "\\in", ("DOMAIN ", *path.text)).text)
        self._visit_path(StatePath(build_text(t"{path.text}[{key}]"), guards), item)

    def _add_membership_atoms(self, path: StatePath, variant: Variant, element: ValueType) -> None:
        """Add the membership of each pattern and, for records, of each pattern that omits some fields."""
        if not isinstance(variant, RecordType):
            self.atoms += (
                make_comparison(pattern, "\\in", path.text, path.guards)
                for pattern in _list_patterns((variant,))
            )
            return
        columns = [_list_patterns(item) for _, item in variant.fields]
        variant_guards = _list_variant_guards((ELEMENT,), variant, element)
        fields = [_select_field((ELEMENT,), key) for key, _ in variant.fields]
        condition = join_texts(" /\\ ", variant_guards)
        records = build_text(t"{{{ELEMENT} \\in {path.text} : {condition}}}") if condition else path.text

        def add_ranges(atom: Atom, row: Sequence[Text | None]) -> Atom:
            ranges = [
                (
                    item[0],
                    _guard_set(build_text(t"{{{field} : {ELEMENT} \\in {records}}}"), path.guards)
                    + (" \\cap ", item[0].sort.text) * (len(column) > 1),
                )
                for field, item, column in zip(fields, row, columns, strict=True)
                if item and isinstance(item[0], Parameter)
            ]
            return replace(atom, ranges=(*_generate_ranges(path.guards), *ranges))

        members = {
            row: add_ranges(make_comparison(_build_record(variant, row), "\\in", path.text, path.guards), row)
            for row in product(*columns)
        }
        self.atoms += members.values()
        options = [
            [None] if len(column) == 1 and not list_parameters(column[0]) else [*column, None]
            for column in columns
        ]
        for row in product(*options):
            cases = tuple(
                (atom, atom.parameters)
                for member_row, atom in members.items()
                if all(item in (None, member_item) for item, member_item in zip(row, member_row, strict=True))
            )
            tests = [build_text(t"{field} = {item}") for field, item in zip(fields, row, strict=True) if item]
            if any(item is None and len(column) > 1 for item, column in zip(row, options, strict=True)):
                body = join_texts(" /\\ ", [*variant_guards, *tests])
                text = build_text(
                    t"\\E {ELEMENT} \\in {path.text} : {body}" if body else t"{path.text} # {{}}"
                )
                negation = None if body or path.guards else build_text(t"{path.text} = {{}}")
                text = join_texts(" /\\ ", [*path.guards, text])
                self.atoms.append(
                    add_ranges(Atom(text, negation, is_compound=not negation, cases=cases), row)
                )

    def _add_scalar_atoms(self) -> None:
        """Compare each scalar with a variable and, if it is an integer, with the others of its sort."""
        quantified_sorts = {sort for atom in self.atoms for sort in atom.sorts}
        for path, sort in self._scalar_paths:
            is_counter = sort in (NATURALS, INTEGERS)
            if sort in quantified_sorts or not is_counter:
                equality = make_comparison(path.text, "=", (Parameter(sort),), path.guards)
                if path.text in self._mixed_paths:
                    *ranges, (parameter, values) = equality.ranges
                    equality = replace(
                        equality, ranges=(*ranges, (parameter, (*values, " \\cap ", sort.text)))
                    )
                self.atoms.append(equality)
                self.atoms += (
                    make_comparison(path.text, operator, (Parameter(sort),), path.guards)
                    for operator in ("<", "<=") * sort.is_ordered
                )
            if is_counter:
                self.atoms += (
                    replace(make_comparison(path.text, "<=", (bound,), path.guards), cost=2)
                    for bound in ("0", "1")
                )
        integers = [path for path, sort in self._scalar_paths if sort.is_ordered]
        for left, right in combinations_with_replacement(integers, 2):
            if left is not right or list_parameters(left.text):
                self._add_comparisons(left, right.copy_parameters(), is_symmetric=left is right)

    def _add_comparisons(self, left: StatePath, right: StatePath, is_symmetric: bool) -> None:
        is_related = any(group & {*left.text} and group & {*right.text} for group in self._related_names)
        comparisons = [
            (left.text, operator, right.text, 1) for operator in ("=", "<", "<=")[: 3 - is_symmetric]
        ]
        if self._has_addition and is_related:
            pairs = [(left.text, right.text), (right.text, left.text)][: 2 - is_symmetric]
            comparisons += ((lower, "<=", (*upper, " + 1"), 2) for lower, upper in pairs)
        guards = [*dict.fromkeys([*left.guards, *right.guards])]
        for first, operator, second, cost in comparisons:
            atom = make_comparison(first, operator, second, guards)
            self.atoms.append(replace(atom, cost=cost if is_related else 3))
