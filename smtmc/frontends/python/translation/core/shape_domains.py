"""Construction of the term for the set of all values of a shape."""

from functools import partial, reduce
from types import NoneType
from typing import Any

from smtmc.frontends.python.modeling.codec import CLASS_FIELD, NONE, get_field_names, is_enum
from smtmc.frontends.python.translation.core.shapes import (
    CollectionKind,
    Kind,
    SentinelKind,
    Shape,
    TupleKind,
    get_kind_type,
    sort_kinds,
)
from smtmc.frontends.python.translation.core.value_converter import ValueConverter, is_atom
from smtmc.model.terms import Const, Term, make_op
from smtmc.model.values import BOOLEAN, INT, STRING

_SCALAR_DOMAINS = {bool: BOOLEAN, int: INT, str: STRING, NoneType: frozenset([NONE])}


class _NoDomainError(Exception):
    """The shape is recursive, or has a frozendict or values that the core cannot compare."""


def build_shape_domain(converter: ValueConverter, shape: Shape) -> Term | None:
    """Return the domain of `shape`, or None if it is recursive or the core cannot compare its values."""

    def build_union_domain(enclosing_kinds: tuple[Kind, ...], shape: Shape) -> Term:
        non_atom_kinds = [kind for kind in shape if not is_atom(kind)]
        are_records = all(
            isinstance(kind, type) and get_field_names(kind) is not None for kind in non_atom_kinds
        )
        if (non_atom_kinds[1:] and not are_records) or not shape.isdisjoint(enclosing_kinds):
            raise _NoDomainError
        domains = [build_kind_domain((*enclosing_kinds, kind), kind) for kind in sort_kinds(shape)]
        return reduce(partial(make_op, "union"), domains) if domains else Const(frozenset())

    def build_kind_domain(enclosing_kinds: tuple[Kind, ...], kind: Any) -> Term:
        if kind in _SCALAR_DOMAINS:
            return Const(_SCALAR_DOMAINS[kind])
        if is_enum(kind):
            return converter.convert_to_term(frozenset(kind))
        if isinstance(kind, SentinelKind):
            return converter.convert_to_term(frozenset([kind.value]))
        if get_kind_type(kind) is frozendict:
            raise _NoDomainError
        component_domains = [
            build_union_domain(enclosing_kinds, component)
            for component in converter.shapes.get_component_shapes(kind)
        ]
        if isinstance(kind, CollectionKind):
            return make_op("sequences" if kind.container is tuple else "powerset", *component_domains)
        if isinstance(kind, TupleKind):
            return build_tuple_set(component_domains)
        return build_record_set(converter, kind, component_domains)

    try:
        return build_union_domain((), shape)
    except _NoDomainError:
        return None


def build_tuple_set(items: list[Term]) -> Term:
    return make_op("product", *items) if items else Const(frozenset([()]))


def build_record_set(converter: ValueConverter, cls: type, fields: list[Term]) -> Term:
    tags = Const(frozenset([converter.codec.get_class_name(cls)]))
    return make_op("records", Const((CLASS_FIELD, *(get_field_names(cls) or ()))), tags, *fields)
