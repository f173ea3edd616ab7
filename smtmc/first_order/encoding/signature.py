"""The SMT sorts and symbols, and the axioms that define them.

Each instance of the spec and each state give the symbols a *standard interpretation*, in which every formula
of the encoding has the value of its term. A sort of handles then has exactly one element for each set,
sequence or function of its type. Every axiom is true in that interpretation, so `unsat` is a proof. A
solver's model need not be standard, so `sat` is no counterexample.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from smtmc.first_order import logic
from smtmc.first_order.encoding.values import (
    BOOLEAN,
    INTEGER,
    Case,
    Encoded,
    Function,
    Handle,
    Item,
    List,
    Record,
    Scalar,
    Set,
    combine_cases,
    encode_equality,
    make_explicit_set,
    merge_values,
    wrap_boolean,
    wrap_item,
)
from smtmc.first_order.logic import BOOL, FALSE, INT, TRUE, Formula, SmtSort, conjoin, make_and, make_not
from smtmc.first_order.tuning import TUNING
from smtmc.first_order.types import (
    BooleanType,
    FunctionType,
    IntegerType,
    LiteralType,
    RecordType,
    SequenceType,
    SetType,
    SortType,
    Type,
    Variant,
    get_variant_kind,
    sort_variants,
)
from smtmc.model.errors import UnsupportedError
from smtmc.model.values import FUNCTION_KIND

# Identifies a symbol. Its strings form the symbol's name.
type Path = tuple[Hashable, ...]


class Shape(NamedTuple):
    """The values of a type that differ only in `terms`. A relation has one symbol for each `key`."""

    key: Hashable
    terms: tuple[Formula, ...]
    value: Encoded


class Match(NamedTuple):
    """A value has the shape `key` with `terms`, if `guard` holds for some values of `variables`."""

    key: Hashable
    terms: tuple[Formula, ...]
    guard: Formula
    variables: tuple[Formula, ...] = ()


def make_exclusive(selectors: Sequence[Formula]) -> list[Formula]:
    """Return one guard more than `selectors`, of which exactly one holds."""
    guards, remainder = [], TRUE
    for selector in selectors:
        guards.append(make_and(remainder, selector))
        remainder = make_and(remainder, make_not(selector))
    return [*guards, remainder]


class Signature:
    def __init__(self) -> None:
        self.sorts: dict[Variant, SmtSort] = {}
        self._symbols: dict[Path, Formula] = {}
        # The symbols that keep their meaning in all formulas. Any other is a variable.
        self._global_symbols: set[Formula] = set()
        self._axioms: dict[Formula, dict[Formula, None]] = {}
        self._list_subsets = cache(self._enumerate_subsets)

    def get_sort(self, variant: Variant) -> SmtSort:
        if isinstance(variant, BooleanType | IntegerType):
            return BOOL if variant == BOOLEAN else INT
        if variant not in self.sorts:
            name = (
                variant.name if isinstance(variant, SortType) else type(variant).__name__.removesuffix("Type")
            )
            self.sorts[variant] = logic.create_sort(name)
        return self.sorts[variant]

    def apply_symbol(
        self,
        path: Path,
        sort: SmtSort,
        args: Sequence[Formula] = (),
        build_axiom: Callable[[Formula, Sequence[Formula]], Formula] | None = None,
    ) -> Formula:
        """Apply the symbol of `path`. `build_axiom` takes its application to variables, and those."""
        if path not in self._symbols:
            sorts = [arg.get_type() for arg in args]
            name = ".".join(part for part in path if isinstance(part, str))
            symbol = self._symbols[path] = logic.create_symbol(name, sort, sorts)
            self._global_symbols.add(symbol)
            if build_axiom:
                variables = [logic.create_symbol("x", argument_sort) for argument_sort in sorts]
                axiom = build_axiom(logic.apply_symbol(symbol, variables), variables)
                self.add_axiom(path, logic.make_forall(variables, axiom))
        return logic.apply_symbol(self._symbols[path], args)

    def declare_choices(self, variables: Iterable[Formula]) -> None:
        """Make the handles among `variables`, which are never bound, constants of any later definition.

        A function from handles to handles would give the solver infinitely many terms.
        """
        handle_sorts = [sort for variant, sort in self.sorts.items() if not isinstance(variant, SortType)]
        self._global_symbols.update(
            variable for variable in variables if variable.symbol_type() in handle_sorts
        )

    def add_axiom(self, path: Path, axiom: Formula) -> None:
        """Add `axiom` to each query in which the symbol of `path` occurs."""
        self._axioms.setdefault(self._symbols[path], {})[axiom] = None

    def collect_axioms(self, formulas: Iterable[Formula]) -> list[Formula]:
        """Return the axioms of the symbols in `formulas`, and of the symbols in those axioms."""
        pending, visited, axioms = list(formulas), set[Formula](), dict[Formula, None]()
        while pending and self._axioms:
            symbols = (self._axioms.keys() & pending.pop().get_free_variables()) - visited
            visited |= symbols
            for symbol in sorted(symbols, key=lambda symbol: symbol.node_id()):
                axioms |= self._axioms[symbol]
                pending += self._axioms[symbol]
        return list(axioms)

    def define_term(self, name: str, variable: Formula, definition: Formula) -> Formula:
        """Return a term that satisfies `definition` in place of `variable`, for all other free variables.

        Such a value must exist in the standard interpretation. Definitions that differ only in the names of
        their variables share one function.
        """
        variables = [
            symbol for symbol in logic.walk_symbols(definition) if symbol not in self._global_symbols
        ]
        variables = list(dict.fromkeys([variable, *variables]))
        renaming = {
            symbol: logic.get_canonical_variable("x", index, symbol.symbol_type())
            for index, symbol in enumerate(variables)
        }
        args = [symbol for symbol in variables[1:] if symbol in definition.get_free_variables()]
        canonical_definition = logic.rename_symbols(definition, renaming)

        def build_axiom(term: Formula, parameters: Sequence[Formula]) -> Formula:
            replaced = [renaming[symbol] for symbol in (variable, *args)]
            replacements = dict(zip(replaced, (term, *parameters), strict=True))
            return logic.substitute_symbols(canonical_definition, replacements)

        path = name, canonical_definition, tuple(renaming[symbol] for symbol in (variable, *args))
        return self.apply_symbol(path, variable.symbol_type(), args, build_axiom)

    def build_value(self, union: Type, path: Path, args: tuple[Formula, ...] = ()) -> Encoded:
        """Return an arbitrary value of `union`, as a function of `args`."""
        variants = sort_variants(union)
        selectors = [self.apply_symbol((*path, "is", variant), BOOL, args) for variant in variants[:-1]]
        return tuple(
            (guard, self._build_item(variant, (*path, variant), args))
            for guard, variant in zip(make_exclusive(selectors), variants, strict=False)
        )

    def _build_item(self, variant: Variant, path: Path, args: tuple[Formula, ...]) -> Item:
        match variant:
            case LiteralType():
                return Scalar(variant, TRUE)
            case RecordType(fields):
                return Record(
                    variant.keys,
                    tuple(self.build_value(union, (*path, str(key)), args) for key, union in fields),
                )
            case SetType():
                return self._build_relation(variant, path, args)
            case SequenceType(item):
                length = self.apply_symbol(
                    (*path, "length"), INT, args, lambda term, _: logic.make_le(logic.ZERO, term)
                )
                return List(
                    length if item else logic.ZERO,
                    lambda index: self.build_value(item, path, (*args, index)),
                    lambda: item,
                )
            case FunctionType(key_type, value_type, domain, is_finite):
                if not isinstance(domain, Set):
                    domain = self._build_relation(SetType(key_type, is_finite), (*path, "domain"), args)
                return Function(
                    domain,
                    lambda key: merge_values(
                        (match.guard, self.build_value(value_type, (*path, (match.key,)), args + match.terms))
                        for match in map(self._skolemize_match, self._match_value(key, key_type))
                    ),
                    lambda: value_type,
                )
        return Scalar(variant, self.apply_symbol(path, self.get_sort(variant), args))

    def _build_relation(self, variant: SetType, path: Path, args: tuple[Formula, ...]) -> Set:
        def apply_relation(key: Hashable, terms: tuple[Formula, ...]) -> Formula:
            return self.apply_symbol((*path, "has", (key,)), BOOL, args + terms)

        return Set(
            lambda value: logic.disjoin(
                logic.make_exists(variables, make_and(guard, apply_relation(key, terms)))
                for key, terms, guard, variables in self._match_value(value, variant.element)
            ),
            lambda: [
                Case(terms, apply_relation(key, terms), value)
                for key, terms, value in self.list_shapes(variant.element)
            ],
            lambda: variant.element,
            variant.is_finite,
        )

    def build_subset(self, union: Type, test: Callable[[Encoded], Formula], is_finite: bool) -> Set:
        """Return the set of the values that satisfy `test`, all of which must be in `union`."""
        return Set(
            test,
            lambda: combine_cases(
                Case(terms, test(value), value) for _, terms, value in self.list_shapes(union)
            ),
            lambda: union,
            is_finite,
        )

    def decode_handle(self, variant: Variant, term: Formula) -> Item:
        item = self._build_item(variant, ("handle", variant), (term,))
        assert isinstance(item, Set | List | Function)
        item.handle = Handle(variant, term)
        return item

    def decode_set(self, variant: SetType, handle: Formula) -> Set:
        elements = self.decode_handle(variant, handle)
        assert isinstance(elements, Set)
        return elements

    def build_extensionality_axiom(self, variant: Variant) -> Formula:
        first, second = (logic.create_symbol("h", self.get_sort(variant)) for _ in range(2))
        are_equal = encode_equality(
            *(wrap_item(self.decode_handle(variant, term)) for term in (first, second))
        )
        return logic.make_forall(
            [first, second], logic.make_implies(are_equal, logic.make_equal(first, second))
        )

    def get_handle(self, elements: Set, variant: SetType) -> Formula:
        """Return the handle of `elements`, which must be a value of `variant`."""
        if elements.handle and elements.handle.variant == variant:
            return elements.handle.term
        if elements.branches:
            return logic.select_term(
                [(guard, self.get_handle(part, variant)) for guard, part in elements.branches]
            )
        variable = logic.create_symbol("h", self.get_sort(variant))
        definition = conjoin(
            logic.make_forall(variables, logic.make_equal(guard, elements.contains(value)))
            for variables, guard, value in self.decode_set(variant, variable).list_cases()
        )
        return self.define_term("set", variable, definition)

    def list_shapes(self, union: Type) -> list[Shape]:
        """Return shapes that partition `union`. Their terms are fresh variables."""
        return [shape for variant in sort_variants(union) for shape in self._list_variant_shapes(variant)]

    def _list_variant_shapes(self, variant: Variant) -> list[Shape]:
        match variant:
            case BooleanType():
                return [Shape(truth, (), wrap_boolean(truth)) for truth in (FALSE, TRUE)]
            case LiteralType():
                return [Shape(variant, (), wrap_item(Scalar(variant, TRUE)))]
            case RecordType(fields):
                factors = [self.list_shapes(union) for _, union in fields]
                check_shape_count(factors)
                return [
                    Shape(
                        (variant.keys, *(shape.key for shape in shapes)),
                        tuple(term for shape in shapes for term in shape.terms),
                        wrap_item(Record(variant.keys, tuple(shape.value for shape in shapes))),
                    )
                    for shapes in itertools.product(*factors)
                ]
            case SetType() if subsets := self._list_subsets(variant):
                return subsets
        variable = logic.create_symbol("x", self.get_sort(variant))
        is_scalar = isinstance(variant, IntegerType | SortType)
        item = Scalar(variant, variable) if is_scalar else self.decode_handle(variant, variable)  # type: ignore[arg-type]
        return [Shape(variant, (variable,), wrap_item(item))]

    def _enumerate_subsets(self, variant: SetType) -> list[Shape]:
        """Return a shape for each value of `variant` if its elements are a few constants, or else []."""
        shapes = self.list_shapes(variant.element)
        if len(shapes) > TUNING.max_expanded_base_size or any(shape.terms for shape in shapes):
            return []
        return [
            Shape(
                frozenset(shape.key for shape in subset),
                (),
                wrap_item(make_explicit_set([shape.value for shape in subset])),
            )
            for size in range(len(shapes) + 1)
            for subset in itertools.combinations(shapes, size)
        ]

    def _match_value(self, value: Encoded, union: Type) -> list[Match]:
        return [
            match._replace(guard=guard)
            for item_guard, item in value
            for match in self._match_item(item, union)
            if (guard := make_and(item_guard, match.guard)) is not FALSE
        ]

    def _match_item(self, item: Item, union: Type) -> Iterator[Match]:
        if isinstance(item, Scalar):
            if item.variant == BOOLEAN and BOOLEAN in union:
                yield from (Match(FALSE, (), make_not(item.term)), Match(TRUE, (), item.term))
            elif item.variant in union:
                has_term = item.variant == INTEGER or isinstance(item.variant, SortType)
                yield Match(item.variant, (item.term,) * has_term, TRUE)
            return
        for variant in sort_variants(union):
            if isinstance(item, Record) and isinstance(variant, RecordType):
                if item.keys == variant.keys:
                    yield from self._match_record(item, variant)
            elif (
                isinstance(variant, SetType)
                if isinstance(item, Set)
                else get_variant_kind(variant) == FUNCTION_KIND
            ):
                handle = None if isinstance(item, Record) else item.handle
                for key, terms, value in self._list_variant_shapes(variant):
                    if handle and handle.variant == key:
                        yield Match(key, (handle.term,), TRUE)
                    else:
                        yield Match(key, terms, encode_equality(wrap_item(item), value), terms)

    def _match_record(self, record: Record, variant: RecordType) -> Iterator[Match]:
        factors = [
            self._match_value(value, union)
            for value, (_, union) in zip(record.fields, variant.fields, strict=True)
        ]
        check_shape_count(factors)
        for matches in itertools.product(*factors):
            yield Match(
                (variant.keys, *(match.key for match in matches)),
                tuple(term for match in matches for term in match.terms),
                conjoin(match.guard for match in matches),
                tuple(variable for match in matches for variable in match.variables),
            )

    def _skolemize_match(self, match: Match) -> Match:
        """Replace the variables of `match` by terms that satisfy its guard, if any values do."""
        key, terms, guard, variables = match
        for index, variable in enumerate(variables):
            is_solution = logic.make_exists(variables[index + 1 :], guard)
            copy = logic.create_symbol("x", variable.symbol_type())
            has_solution = logic.make_exists([copy], logic.substitute_symbols(is_solution, {variable: copy}))
            witness = self.define_term("key", variable, logic.make_implies(has_solution, is_solution))
            guard = logic.substitute_symbols(guard, {variable: witness})
            terms = tuple(witness if term is variable else term for term in terms)
            for variant, sort in self.sorts.items():
                if sort == variable.symbol_type() and not isinstance(variant, SortType):
                    guard = make_and(guard, self.require_extensionality(variant))
        return Match(key, terms, guard)

    def require_extensionality(self, variant: Variant) -> Formula:
        """Return a true formula that brings into a query the axiom that equal values have one handle."""
        return self.apply_symbol(
            ("extensional", variant),
            BOOL,
            build_axiom=lambda term, _: make_and(term, self.build_extensionality_axiom(variant)),
        )


def check_shape_count(factors: Sequence[Sequence[object]]) -> None:
    if math.prod(map(len, factors)) > TUNING.max_shape_count:
        raise UnsupportedError(f"these records or tuples have more than {TUNING.max_shape_count:,} shapes")
