"""Conversion between terms and symbolic values, and merging of the values of branches."""

from collections.abc import Hashable, Sequence
from types import NoneType
from typing import Any

from smtmc.frontends.python.modeling.codec import (
    CLASS_FIELD,
    NONE,
    Codec,
    get_field_names,
    get_field_values,
    is_enum,
)
from smtmc.frontends.python.translation.core.shapes import (
    CollectionKind,
    Kind,
    SentinelKind,
    Shape,
    ShapeInference,
    TupleKind,
    UntranslatableError,
    get_kind_type,
    join_shapes,
    sort_kinds,
)
from smtmc.frontends.python.translation.core.symbolic import (
    GuardedPythonValue,
    PythonValue,
    RecordValue,
    SymbolicObject,
    TermValue,
    TupleValue,
    UnionValue,
    get_python_type,
    get_tuple_items,
    get_type_name,
    is_concrete,
    make_record,
    make_tuple,
)
from smtmc.frontends.python.translation.core.term_factory import TermFactory
from smtmc.model.terms import Const, Term
from smtmc.model.values import KINDS, Bool, Fn


def is_atom(kind: Kind) -> bool:
    return kind is NoneType or is_enum(kind) or isinstance(kind, SentinelKind)


def _get_core_kind(kind: Kind) -> str:
    value_type = get_kind_type(kind)
    return KINDS.get(Bool if value_type is bool else value_type, KINDS[Fn])


def _is_storable(value: Any) -> bool:
    value_type = type(value)
    if value_type is tuple or value_type is frozenset:
        return all(map(_is_storable, value))
    if value_type is frozendict:
        return all(map(_is_storable, value.items()))
    if get_field_names(value_type) is not None:
        return all(map(_is_storable, get_field_values(value).values()))
    return is_storable_type(value_type)


def is_storable_type(cls: type) -> bool:
    return (
        cls in (bool, int, str, tuple, frozenset, sentinel)
        or is_atom(cls)
        or get_field_names(cls) is not None
    )


def is_term_backed(value: PythonValue) -> bool:
    """Return whether `value` has a term, or is a constant that can be stored in a state."""
    if isinstance(value, SymbolicObject):
        return getattr(value, "term", None) is not None
    return _is_storable(value)


class ValueConverter:
    def __init__(self, codec: Codec, shapes: ShapeInference) -> None:
        self.codec, self.shapes, self.factory = codec, shapes, TermFactory()

    def wrap_term(self, term: Term, shape: Shape) -> PythonValue:
        """Return the symbolic value of `term`, which has `shape`. An empty shape means unreachable code."""
        # Decoding would invent an order for the keys of a frozendict.
        if isinstance(term, Const) and not self.codec.contains_frozendict(term.value):
            return self.codec.decode_value(term.value)
        kinds = sort_kinds(shape)
        if len(kinds) == 1:
            return self._wrap_kind(term, kinds[0])
        tests = [self._build_kind_test(term, kind, kinds) for kind in kinds]
        alternatives = [(test, self._wrap_kind(term, kind)) for test, kind in zip(tests, kinds, strict=True)]
        return UnionValue(alternatives, term, shape)

    def _wrap_kind(self, term: Term, kind: Kind) -> PythonValue:
        if isinstance(kind, TupleKind):
            items = [
                self.wrap_term(self.factory.make_op("apply", term, position), item)
                for position, item in enumerate(kind.items, 1)
            ]
            return TupleValue(tuple(items), term) if items else ()
        if isinstance(kind, SentinelKind):
            return kind.value
        if isinstance(kind, CollectionKind) and not kind.item:
            return kind.container()
        if isinstance(kind, type) and get_field_names(kind) == ():
            return make_record(kind, {})
        return None if kind is NoneType else TermValue(term, kind)

    def _build_kind_test(self, term: Term, kind: Kind, kinds: list[Kind]) -> Term:
        """Return the simplest test that distinguishes `kind` from the other `kinds` that `term` may have."""
        factory = self.factory
        if kind is NoneType:
            return factory.make_op("same", term, factory.make_constant(NONE))
        if isinstance(kind, SentinelKind):
            return factory.make_op("same", term, self.convert_to_term(kind.value))
        if is_enum(kind):
            return factory.make_op("contains", term, self.convert_to_term(frozenset(kind)))
        other_kinds = [other for other in kinds if other != kind and not is_atom(other)]
        ambiguous_kinds = [other for other in other_kinds if _get_core_kind(other) == _get_core_kind(kind)]
        if len(ambiguous_kinds) < len(other_kinds):
            tests = [factory.make_op("same", factory.make_op("kind", term), _get_core_kind(kind))]
        else:
            tests = [
                factory.make_not(self._build_kind_test(term, atom, kinds)) for atom in kinds if is_atom(atom)
            ]
        is_record = factory.make_op("contains", CLASS_FIELD, factory.make_op("domain", term))
        if ambiguous_kinds and get_kind_type(kind) is tuple:
            tests.append(factory.make_not(is_record))
        elif ambiguous_kinds:
            tests += [is_record] * any(get_kind_type(other) is tuple for other in ambiguous_kinds)
            tests.append(
                factory.make_op(
                    "same",
                    factory.make_op("apply", term, CLASS_FIELD),
                    self.codec.get_class_name(get_kind_type(kind)),
                )
            )
        return factory.make_conjunction(tests)

    def wrap_boolean(self, test: Term) -> PythonValue:
        return self.wrap_term(test, frozenset([bool]))

    def wrap_integer(self, term: Term) -> PythonValue:
        return self.wrap_term(term, frozenset([int]))

    def wrap_collection_term(self, term: Term, container: type, item: Shape) -> PythonValue:
        return self.wrap_term(term, frozenset([CollectionKind(container, item)]))

    def get_field(self, value: PythonValue, name: str) -> PythonValue:
        """Return the field `name` of the record `value`."""
        if isinstance(value, TermValue):
            return self.wrap_term(
                self.factory.make_op("apply", value.term, name),
                self.shapes.get_field_shape(get_python_type(value), name),
            )
        return (value.fields if isinstance(value, RecordValue) else get_field_values(value))[name]

    def get_fields(self, value: PythonValue) -> dict[str, PythonValue]:
        return {name: self.get_field(value, name) for name in get_field_names(get_python_type(value)) or ()}

    def convert_to_term(self, value: PythonValue) -> Term:
        factory = self.factory
        match value:
            case TermValue(term) | TupleValue(_, Term() as term) | UnionValue(_, Term() as term):
                return term
            case TupleValue(items):
                return factory.make_op("tuple", *map(self.convert_to_term, items))
            case RecordValue(cls, field_values):
                self.infer_shape(value)
                names = get_field_names(cls) or ()
                fields = [self.convert_to_term(field_values[name]) for name in names]
                return factory.make_op(
                    "record",
                    factory.make_constant((CLASS_FIELD, *names)),
                    self.codec.get_class_name(cls),
                    *fields,
                )
            case UnionValue(alternatives):
                return factory.make_case(
                    [
                        (test, self.convert_to_term(alternative))
                        for test, alternative in alternatives or [(factory.true, None)]
                    ]
                )
        self.infer_shape(value)
        return factory.make_constant(self.codec.encode_value(value))

    def infer_shape(self, value: PythonValue) -> Shape:
        """Return the shape of `value`. Also record a record's field shapes, as it is about to be stored."""
        match value:
            case TermValue(_, kind):
                return frozenset([kind])
            case TupleValue(items):
                return frozenset([TupleKind(tuple(map(self.infer_shape, items)))])
            case RecordValue(cls, field_values):
                for name, field_value in field_values.items():
                    self.shapes.record_field_shape(cls, name, self.infer_shape(field_value))
                return frozenset([cls])
            case UnionValue(alternatives, term, shape):
                return (
                    shape
                    if term
                    else join_shapes(self.infer_shape(alternative) for _, alternative in alternatives)
                )
            case SymbolicObject():
                raise UntranslatableError(
                    f"a value of type {get_type_name(value)} where immutable data is required"
                )
        return self.shapes.infer_constant_shape(value)

    def merge_values(self, alternatives: Sequence[GuardedPythonValue]) -> PythonValue:
        """Return the value of the alternative whose test holds. Exactly one test must hold."""
        factory = self.factory
        alternatives = [(test, value) for test, value in alternatives if test is not factory.false]
        values = [value for _, value in alternatives]
        if values and all(value is values[0] for value in values):
            return values[0]
        if values and not is_concrete(*values) and all(map(is_term_backed, values)):
            is_union = any(isinstance(value, UnionValue) for value in values)
            if is_union or len(set(map(_get_merge_key, values))) == 1:
                return self._merge_terms(alternatives)
        groups: dict[Hashable, list[GuardedPythonValue]] = {}
        for test, value in alternatives:
            for guard, alternative in (
                value.alternatives if isinstance(value, UnionValue) else [(factory.true, value)]
            ):
                if (conjunction := factory.make_conjunction([test, guard])) is not factory.false:
                    groups.setdefault(_get_merge_key(alternative), []).append((conjunction, alternative))
        merged = [
            (factory.make_disjunction(test for test, _ in group), self._merge_group(group))
            for group in groups.values()
        ]
        return merged[0][1] if len(merged) == 1 else UnionValue(merged)

    def _merge_group(self, alternatives: list[GuardedPythonValue]) -> PythonValue:
        tests, values = zip(*alternatives, strict=True)
        if all(value is values[0] for value in values):
            return values[0]
        if all(map(is_term_backed, values)) and not (is_concrete(*values) and type(values[0]) is tuple):
            return self._merge_terms(alternatives)
        if get_tuple_items(values[0]) is not None:
            columns = zip(*(get_tuple_items(value) or () for value in values), strict=True)
            return make_tuple(self.merge_values(list(zip(tests, column, strict=True))) for column in columns)
        cls = get_python_type(values[0])
        fields = {
            name: self.merge_values([(test, self.get_field(value, name)) for test, value in alternatives])
            for name in get_field_names(cls) or ()
        }
        return make_record(cls, fields)

    def _merge_terms(self, alternatives: Sequence[GuardedPythonValue]) -> PythonValue:
        terms = [(test, self.convert_to_term(value)) for test, value in alternatives]
        shape = join_shapes(self.infer_shape(value) for _, value in alternatives)
        return self.wrap_term(self.factory.make_case(terms, is_boolean=shape == {bool}), shape)


def _get_merge_key(value: PythonValue) -> Hashable:
    """Values with equal keys are merged. A tuple's key has its length, so that loops over it unroll."""
    if (items := get_tuple_items(value)) is not None:
        return tuple, len(items)
    if type(value) is sentinel:
        return id(value)
    return (
        get_python_type(value)
        if is_term_backed(value) or get_field_names(get_python_type(value)) is not None
        else id(value)
    )
