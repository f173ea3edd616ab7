"""Builds the set of values of a proof parameter from its annotation and default."""

import dataclasses
import gc
import inspect
import itertools
from contextlib import suppress
from functools import partial, reduce
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from smtmc.evaluator.evaluator import Evaluator
from smtmc.frontends.python.modeling.codec import get_field_names
from smtmc.frontends.python.modeling.domains import (
    U8,
    build_range_set,
    enumerate_annotation,
    get_annotation,
    list_union_members,
)
from smtmc.frontends.python.translation.core.shape_domains import build_record_set, build_tuple_set
from smtmc.frontends.python.translation.core.shapes import Shape, TupleKind, get_kind_type, join_shapes
from smtmc.frontends.python.translation.prelude import arguments
from smtmc.frontends.python.translation.translator import Translator
from smtmc.model.errors import ConfigError, EvaluationError, SourceLocation
from smtmc.model.membership import build_membership
from smtmc.model.model import Model
from smtmc.model.terms import Const, Term, make_op
from smtmc.model.values import FALSE

_MAX_TOTAL_LENGTH = 1 << 16


class Domain(NamedTuple):
    """The set of values that an annotation allows, and their shape.

    A list or a bytearray is represented by a tuple, from which `build` makes a new object.
    """

    elements: Term
    shape: Shape
    build: arguments.Builder = None
    max_length: int = 0


def build_domain(
    execution: Translator,
    annotation: Any,
    subject: str,
    location: SourceLocation | None,
    enclosing_classes: tuple[type, ...] = (),
) -> Domain:
    """Return the values of `annotation`. `subject` names the annotated parameter or field in errors."""

    def build_component(inner: Any) -> Domain:
        return build_domain(execution, inner, subject, location, enclosing_classes)

    base, *metadata = get_args(annotation) if get_origin(annotation) is Annotated else [annotation]
    size = next((item for item in reversed(metadata) if isinstance(item, int | range)), range(0))
    lengths = size if isinstance(size, range) else range(size, size + 1)
    item_types = get_args(base)
    values = enumerate_annotation(annotation)
    if values is not None and not values:
        raise ConfigError(f"{subject} has no values, so there would be nothing to prove", location)
    if isinstance(values, range):
        return Domain(build_range_set(values), frozenset([int]))
    if values is not None:
        return Domain(
            Const(frozenset(map(execution.codec.encode_value, values))),
            execution.shapes.infer_element_shape(values),
        )
    if members := list_union_members(base):
        return _join_members(list(map(build_component, members)), subject, location)
    if lengths and (
        min(lengths[0], lengths[-1]) < 0 or sum(lengths[: _MAX_TOTAL_LENGTH + 2]) > _MAX_TOTAL_LENGTH
    ):
        raise ConfigError(
            f"{subject} has lengths that are negative, or add up to more than {_MAX_TOTAL_LENGTH:,}", location
        )
    if base is bytes and lengths:
        items = _build_sequence_domain(build_component(U8), lengths)
        return _build_record_domain(execution, bytes, {"items": items})
    if lengths and (base is bytearray or (get_origin(base) is list and len(item_types) == 1)):
        item = build_component(U8 if base is bytearray else item_types[0])
        build = partial(arguments.build_sequence, get_origin(base) or base, item.build)
        return _build_sequence_domain(item, lengths)._replace(build=build)
    # A bare `typing.Tuple` has no `__args__`, and is not the empty tuple.
    if get_origin(base) is tuple and not hasattr(base, "__args__"):
        base = tuple
    if get_origin(base) is tuple and ... not in item_types:
        return _build_tuple_domain(list(map(build_component, item_types)))
    if get_origin(base) is tuple and lengths:
        item = build_component(item_types[0])
        build_items = item.build and partial(arguments.build_sequence, tuple, item.build)
        return _build_sequence_domain(item, lengths)._replace(build=build_items)
    if isinstance(base, type) and base is not bytes and get_field_names(base) is not None:
        classes = [cls for cls in _find_subclasses(base) if not inspect.isabstract(cls)] or [base]
        return _build_union_domain(
            [_build_class_domain(execution, cls, subject, location, enclosing_classes) for cls in classes]
        )
    raise ConfigError(
        f"{subject} needs a bounded type, like smtmc.U16, Annotated[int, range(10)], Annotated[bytes, 32] "
        "or Annotated[list[smtmc.U8], range(5)]",
        location,
    )


def _find_subclasses(base: type) -> list[type]:
    """Return `base` and all its subclasses."""
    if base.__subclasses__():
        # `dataclass(slots=True)` replaces a class, and the old one stays a subclass until it is collected.
        gc.collect()
    children: list[type] = base.__subclasses__()
    return list(dict.fromkeys([base, *itertools.chain.from_iterable(map(_find_subclasses, children))]))


def _build_class_domain(
    execution: Translator,
    cls: type,
    subject: str,
    location: SourceLocation | None,
    enclosing_classes: tuple[type, ...],
) -> Domain:
    names = get_field_names(cls)
    if names is None or hasattr(cls, "__post_init__"):
        reason = "computed fields" if names is None else "__post_init__"
        raise ConfigError(f"{subject} has a class with {reason}, whose instances cannot be listed", location)
    if cls in enclosing_classes:
        raise ConfigError(f"{subject} is unbounded, as {cls.__name__} contains itself", location)
    fields = {}
    for name in names:
        domain = build_domain(
            execution,
            get_annotation(cls, name, location),
            f"{cls.__name__}.{name}",
            location,
            (*enclosing_classes, cls),
        )
        if domain.build:
            raise ConfigError(f"{cls.__name__}.{name} is mutable; use a tuple or bytes", location)
        fields[name] = include_default(execution, domain, _get_field_default(cls, name))
    return _build_record_domain(execution, cls, fields)


def _build_record_domain(execution: Translator, cls: type, fields: dict[str, Domain]) -> Domain:
    for name, field in fields.items():
        execution.shapes.record_field_shape(cls, name, field.shape)
    return Domain(
        build_record_set(execution, cls, [field.elements for field in fields.values()]),
        frozenset([cls]),
        max_length=max((field.max_length for field in fields.values()), default=0),
    )


def _get_field_default(cls: Any, name: str) -> Any:
    if issubclass(cls, tuple):
        return getattr(cls, "_field_defaults", {}).get(name, inspect.Parameter.empty)
    field = cls.__dataclass_fields__[name]
    if field.default_factory is not dataclasses.MISSING:
        return field.default_factory()
    return inspect.Parameter.empty if field.default is dataclasses.MISSING else field.default


def include_default(execution: Translator, domain: Domain, default: Any) -> Domain:
    """Add `default` to `domain` if the annotation omits it, as in `limit: U8 = None`."""
    if default is inspect.Parameter.empty:
        return domain
    if domain.build and default is not None:
        raise ConfigError(f"a mutable parameter can have only None as its default, not {default!r}")
    value = execution.codec.encode_value(default)
    evaluator = Evaluator(Model("", (), Const(FALSE), Const(FALSE), order=execution.codec.order))
    # A value of another type cannot be compared with the elements.
    with suppress(EvaluationError):
        if evaluator.evaluate_predicate(build_membership(Const(value), domain.elements)):
            return domain
    return _build_union_domain(
        [domain, Domain(Const(frozenset([value])), execution.shapes.infer_constant_shape(default))]
    )


def _build_tuple_domain(items: list[Domain]) -> Domain:
    elements = build_tuple_set([item.elements for item in items])
    builders = tuple(item.build for item in items)
    return Domain(
        elements,
        frozenset([TupleKind(tuple(item.shape for item in items))]),
        partial(arguments.build_tuple, builders) if any(builders) else None,
        max([len(items), *(item.max_length for item in items)]),
    )


def _build_sequence_domain(item: Domain, lengths: range) -> Domain:
    return _build_union_domain([_build_tuple_domain([item] * length) for length in lengths])


def _join_members(members: list[Domain], subject: str, location: SourceLocation | None) -> Domain:
    sequences = [
        member for member in members if any(issubclass(get_kind_type(kind), tuple) for kind in member.shape)
    ]
    if sequences[1:] and any(member.build for member in members):
        raise ConfigError(
            f"{subject} is a union of a mutable sequence and another; prove each apart", location
        )
    return _build_union_domain(members)


def _build_union_domain(members: list[Domain]) -> Domain:
    return Domain(
        reduce(partial(make_op, "union"), [member.elements for member in members]),
        join_shapes(member.shape for member in members),
        next((member.build for member in members if member.build), None),
        max(member.max_length for member in members),
    )
