"""Classifies values into the operand types that the operation tables list."""

from enum import Enum, EnumType, Flag, auto
from functools import _lru_cache_wrapper, cache, partial
from types import BuiltinFunctionType, FunctionType, MappingProxyType, MethodType, NoneType, UnionType

from smtmc.frontends.python.modeling.codec import get_field_names
from smtmc.frontends.python.translation.core.shapes import get_equality_family, has_custom_operators
from smtmc.frontends.python.translation.core.symbolic import (
    BoundMethod,
    ClosureValue,
    DictView,
    ObjectValue,
    PythonValue,
    Stream,
    get_python_type,
)


class OperandType(Flag):
    """A combination of members is a set of types. A subclass of a built-in type is not that type."""

    NONE = auto()
    BOOL = auto()
    INT = auto()
    STR = auto()
    BYTES = auto()
    TUPLE = auto()
    FROZENSET = auto()
    RANGE = auto()
    LIST = auto()
    SET = auto()
    BYTEARRAY = auto()
    DICT = auto()
    FROZENDICT = auto()
    DICT_VIEW = auto()
    ITERATOR = auto()
    ENUM = auto()
    INT_ENUM = auto()
    STR_ENUM = auto()
    NAMED_TUPLE = auto()
    DATACLASS = auto()
    # An enum that defines an operator, or that also derives from a type other than int and str.
    CUSTOM_ENUM = auto()
    # A frozen dataclass or a named tuple that defines an operator.
    CUSTOM_RECORD = auto()
    FUNCTION = auto()
    CLASS = auto()
    ENUM_CLASS = auto()
    UNION = auto()
    SENTINEL = auto()
    # A mutable instance of a user's class, which the translated call created.
    OBJECT = auto()
    # Any other constant, such as a float or a Flag.
    OTHER = auto()


_EXACT_TYPES: dict[type, OperandType] = {
    **{
        cls: OperandType[cls.__name__.upper()]
        for cls in (bool, int, str, bytes, tuple, frozenset, range, list, set, bytearray, dict)
    },
    **dict.fromkeys((frozendict, MappingProxyType), OperandType.FROZENDICT),
    **dict.fromkeys((sentinel, object), OperandType.SENTINEL),
    **dict.fromkeys(
        (
            ClosureValue,
            BoundMethod,
            FunctionType,
            BuiltinFunctionType,
            MethodType,
            partial,
            _lru_cache_wrapper,
        ),
        OperandType.FUNCTION,
    ),
    NoneType: OperandType.NONE,
    DictView: OperandType.DICT_VIEW,
    Stream: OperandType.ITERATOR,
    UnionType: OperandType.UNION,
}
_ENUM_TYPES: dict[type | None, OperandType] = {
    object: OperandType.ENUM,
    int: OperandType.INT_ENUM,
    str: OperandType.STR_ENUM,
}


def classify_operand(value: PythonValue) -> OperandType:
    """Return the operand type of `value`, which must not be a `UnionValue`."""
    return OperandType.OBJECT if isinstance(value, ObjectValue) else get_operand_type(get_python_type(value))


@cache
def get_operand_type(cls: type) -> OperandType:
    """Return the operand type of the instances of `cls`."""
    if cls in _EXACT_TYPES:
        return _EXACT_TYPES[cls]
    if issubclass(cls, type):
        return OperandType.ENUM_CLASS if issubclass(cls, EnumType) else OperandType.CLASS
    is_record = get_field_names(cls) is not None
    if issubclass(cls, Enum):
        if is_record or issubclass(cls, Flag):
            return OperandType.OTHER
        mixin = None if has_custom_operators(cls) else cls._member_type_  # type: ignore[attr-defined]
        return _ENUM_TYPES.get(mixin, OperandType.CUSTOM_ENUM)
    if not is_record or get_equality_family(cls) not in (cls, tuple):
        return OperandType.OTHER
    if has_custom_operators(cls):
        return OperandType.CUSTOM_RECORD
    return OperandType.NAMED_TUPLE if issubclass(cls, tuple) else OperandType.DATACLASS
