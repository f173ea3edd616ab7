"""Enumerates the values that a type annotation allows."""

from annotationlib import Format, ForwardRef
from contextlib import suppress
from enum import Enum, Flag
from types import GenericAlias, NoneType
from typing import (
    Annotated,
    Any,
    Literal,
    TypeAliasType,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from smtmc.frontends.python.modeling.sources import describe_exception
from smtmc.model.errors import ConfigError, SourceLocation
from smtmc.model.terms import Bind, Const, Symbol, Term, make_op

U8 = Annotated[int, range(1 << 8)]
U16 = Annotated[int, range(1 << 16)]
U32 = Annotated[int, range(1 << 32)]
U64 = Annotated[int, range(1 << 64)]

_MAX_FLAG_BITS = 16


def get_annotation(owner: Any, name: str, location: SourceLocation | None) -> Any:
    """Return the annotation of `name` in `owner`, with aliases expanded. Others may have undefined names."""
    try:
        annotations = get_type_hints(owner, include_extras=True, format=Format.FORWARDREF)
        return _expand_aliases(annotations[name], {}) if name in annotations else None
    except Exception as error:
        message = f"cannot read the annotation of {name} in {owner.__name__}: {describe_exception(error)}"
        raise ConfigError(message, location) from None


def _expand_aliases(
    annotation: Any, type_arguments: dict[Any, Any], enclosing_aliases: tuple[TypeAliasType, ...] = ()
) -> Any:
    """Expand the aliases in `annotation`. `type_arguments` belong to the last of `enclosing_aliases`."""
    origin = get_origin(annotation) or annotation
    args = tuple(_expand_aliases(arg, type_arguments, enclosing_aliases) for arg in get_args(annotation))
    if isinstance(annotation, ForwardRef):
        raise NameError(f"{annotation.__forward_arg__} is not defined yet")
    if isinstance(annotation, GenericAlias) and annotation.__unpacked__:
        raise TypeError(f"{annotation} should be written out")
    if isinstance(origin, TypeAliasType):
        if origin in enclosing_aliases:
            raise TypeError(f"{origin} contains itself")
        if len(args) != len(origin.__type_params__):
            raise TypeError(f"{origin} has the wrong number of type arguments")
        type_arguments = dict(zip(origin.__type_params__, args, strict=True))
        value = _expand_aliases(origin.__value__, type_arguments, (*enclosing_aliases, origin))
        return NoneType if value is None else value
    if isinstance(annotation, TypeVar):
        return type_arguments.get(annotation, annotation)
    return origin[args] if args and origin in (Annotated, Union, tuple, list) else annotation


def list_union_members(annotation: Any) -> tuple[Any, ...]:
    """Return the members of `annotation`, or () if it is not a union."""
    return get_args(annotation) if get_origin(annotation) is Union else ()


def enumerate_annotation(annotation: Any) -> range | tuple[Any, ...] | None:
    """Return the values of `bool`, an enum, a `Literal`, `Annotated[int, range(...)]` or their union."""
    origin, args = get_origin(annotation), get_args(annotation)
    if annotation is bool:
        return False, True
    if annotation is NoneType:
        return (None,)
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return _list_enum_values(annotation)
    if origin is Literal:
        return args
    if origin is Annotated:
        ranges = [item for item in args[1:] if isinstance(item, range) and args[0] is int]
        return ranges[-1] if ranges else enumerate_annotation(args[0])
    member_domains = [
        domain
        for domain in map(enumerate_annotation, list_union_members(annotation))
        if isinstance(domain, tuple)
    ]
    return sum(member_domains, ()) if member_domains and len(member_domains) == len(args) else None


def _list_enum_values(cls: type[Enum]) -> tuple[Enum, ...] | None:
    """Return None for a base class without members, whose instances are those of its subclasses."""
    if not cls.__members__:
        return None
    if not issubclass(cls, Flag):
        return tuple(cls)
    masks = [member.value for member in cls.__members__.values() if member.value > 0]
    bits = {mask & 1 << index for mask in masks for index in range(mask.bit_length())} - {0}
    if len(bits) > _MAX_FLAG_BITS:
        raise ConfigError(
            f"{cls.__name__} has {len(bits)} bits, and at most {_MAX_FLAG_BITS} can be combined; "
            "list the values to check in a Literal"
        )
    combinations, values = [0], []
    for bit in sorted(bits):
        combinations += [combination | bit for combination in combinations]
    for combination in combinations:
        # A strict flag has no value for a part of a multi-bit member.
        with suppress(ValueError):
            values.append(cls(combination))
    return tuple(dict.fromkeys([*values, *cls.__members__.values()]))


def build_range_set(numbers: range) -> Term:
    if not numbers:
        return Const(frozenset())
    low, high = sorted((numbers[0], numbers[-1]))
    interval, number = make_op("interval", Const(low), Const(high)), Symbol("number")
    if abs(numbers.step) == 1:
        return interval
    is_on_step = make_op(
        "same", make_op("mod", make_op("sub", number, Const(low)), Const(abs(numbers.step))), Const(0)
    )
    return Bind("filter", number, interval, is_on_step)
