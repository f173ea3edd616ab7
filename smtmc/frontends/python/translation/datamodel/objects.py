"""Mutable instances of the user's classes, exceptions included, that the translated call creates."""

import dataclasses
import typing
from abc import ABC, ABCMeta
from annotationlib import Format
from dataclasses import dataclass
from functools import partial
from inspect import getattr_static, isabstract, signature
from types import FunctionType, MemberDescriptorType
from typing import Any

from smtmc.frontends.python.modeling.sources import defines_method, is_standard_module
from smtmc.frontends.python.translation.core.execution import SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import UntranslatableError
from smtmc.frontends.python.translation.core.symbolic import (
    UNBOUND,
    BoundMethod,
    ObjectValue,
    PythonValue,
    SymbolicObject,
    get_python_type,
    get_type_name,
    list_alternatives,
    make_tuple,
)
from smtmc.frontends.python.translation.datamodel.operators import is_library_model

_ABSENT = object()
_INTERCEPTORS = ("__getattr__", "__getattribute__", "__setattr__", "__delattr__", "__del__")
# Their constructors check their arguments, derive attributes from them, or select a subclass by them.
_SPECIAL_EXCEPTIONS = (BaseExceptionGroup, SyntaxError, UnicodeError)


@dataclass(eq=False)
class SuperValue(SymbolicObject):
    """The result of `super()` in a method that `cls` defines."""

    cls: type
    receiver: PythonValue


def _is_plain_base(base: type) -> bool:
    """Return whether `base` adds no hidden state or behavior to an instance."""
    if not is_standard_module(base.__module__):
        return "__new__" not in vars(base)
    if issubclass(base, BaseException):
        return not issubclass(base, _SPECIAL_EXCEPTIONS) and not defines_method(base, "__init__")
    return base in (object, ABC, typing.Generic)


def construct_object(
    execution: SymbolicExecution, cls: Any, args: tuple[PythonValue, ...], keywords: dict[str, PythonValue]
) -> ObjectValue:
    if (
        type(cls) not in (type, ABCMeta)
        or isabstract(cls)
        or not all(map(_is_plain_base, cls.__mro__))
        or any(defines_method(cls, name) for name in _INTERCEPTORS)
        or (issubclass(cls, OSError) and len(args) > 1)
    ):
        raise UntranslatableError(f"a call of {cls.__name__}")
    instance = ObjectValue(cls, execution.create_cell(cls, UNBOUND))
    if issubclass(cls, BaseException):
        # OSError leaves its arguments to `__init__`.
        execution.write_cell(instance.get_cell("args"), () if issubclass(cls, OSError) else make_tuple(args))
    if cls.__init__ is object.__init__ and (args or keywords):
        execution.fail_path(TypeError)
    execution.dispatch_on_types(
        lambda result: result is None or execution.fail_path(TypeError),
        execution.translate_call(cls.__init__, instance, *args, **keywords),
    )
    return instance


def run_default_initializer(
    execution: SymbolicExecution,
    initializer: Any,
    instance: PythonValue,
    /,
    *args: PythonValue,
    **keywords: PythonValue,
) -> None:
    """Translate an `__init__` that is built in, or that `dataclass` has generated."""
    bases = get_python_type(instance).__mro__
    owner: Any = next((base for base in bases if vars(base).get("__init__") is initializer), None)
    if not isinstance(instance, ObjectValue) or owner is None:
        raise UntranslatableError(f"a call of __init__ on this {get_type_name(instance)}")
    if isinstance(initializer, FunctionType):
        _initialize_fields(execution, owner, instance, args, keywords)
    elif issubclass(owner, BaseException) and not keywords and not (issubclass(owner, OSError) and args[1:]):
        execution.write_cell(instance.get_cell("args"), make_tuple(args))
    elif args or keywords:
        raise UntranslatableError(f"a call of {owner.__name__}.__init__ with these arguments")


def _initialize_fields(
    execution: SymbolicExecution,
    cls: Any,
    instance: ObjectValue,
    args: tuple[PythonValue, ...],
    keywords: dict[str, PythonValue],
) -> None:
    fields, init_signature = dataclasses.fields(cls), signature(cls.__init__, annotation_format=Format.STRING)
    if {field.name for field in fields if field.init} != set(list(init_signature.parameters)[1:]):
        raise UntranslatableError(f"a call of {cls.__name__}, which has an InitVar")
    try:
        arguments = init_signature.bind(instance, *args, **keywords).arguments
    except TypeError:
        execution.fail_path(TypeError)
    for field in fields:
        if field.name in arguments:
            store_attribute(execution, instance, field.name, arguments[field.name])
        elif field.default_factory is not dataclasses.MISSING:
            store_attribute(execution, instance, field.name, execution.translate_call(field.default_factory))
        elif field.default is not dataclasses.MISSING and (field.init or "__slots__" in vars(cls)):
            store_attribute(execution, instance, field.name, field.default)
    if hasattr(cls, "__post_init__"):
        execution.translate_call(read_attribute(execution, instance, "__post_init__"))


def _find_class_attribute(bases: tuple[type, ...], name: str) -> Any:
    return next((vars(base)[name] for base in bases if name in vars(base)), _ABSENT)


def _is_stored_in_instance(cls: type, name: str) -> bool:
    """Return whether no data descriptor, other than a slot, takes precedence over the attribute `name`."""
    attribute = _find_class_attribute(cls.__mro__, name)
    if isinstance(attribute, MemberDescriptorType):
        return not is_standard_module(attribute.__objclass__.__module__) and attribute.__name__ == name
    return not any(hasattr(type(attribute), method) for method in ("__set__", "__delete__"))


def _bind_class_attribute(
    execution: SymbolicExecution, instance: PythonValue, bases: tuple[type, ...], name: str
) -> PythonValue:
    cls, attribute = get_python_type(instance), _find_class_attribute(bases, name)
    if isinstance(attribute, FunctionType) or name == "__init__":
        return BoundMethod(attribute, instance)
    if type(attribute) is property and attribute.fget:
        return execution.translate_call(attribute.fget, instance)
    if type(attribute) in (staticmethod, classmethod):
        return attribute.__get__(None, cls)
    is_unset_slot = isinstance(attribute, MemberDescriptorType) and _is_stored_in_instance(cls, name)
    if is_library_model(cls) or (hasattr(type(attribute), "__get__") and not is_unset_slot):
        raise UntranslatableError(f"the attribute {name} of a {cls.__name__}")
    return execution.fail_path(AttributeError) if attribute is _ABSENT or is_unset_slot else attribute


def read_attribute(execution: SymbolicExecution, owner: ObjectValue | SuperValue, name: str) -> PythonValue:
    if isinstance(owner, SuperValue):
        bases = get_python_type(owner.receiver).__mro__
        if owner.cls not in bases or isinstance(owner.receiver, type):
            raise UntranslatableError("`super()` outside an instance method")
        if isinstance(_find_class_attribute(bases, name), MemberDescriptorType):
            raise UntranslatableError(f"the slot {name} through `super()`")
        return _bind_class_attribute(execution, owner.receiver, bases[bases.index(owner.cls) + 1 :], name)
    read_from_class = partial(_bind_class_attribute, execution, owner, owner.cls.__mro__, name)
    is_exception_args = getattr_static(owner.cls, name, None) is vars(BaseException)["args"]
    if not (_is_stored_in_instance(owner.cls, name) or is_exception_args):
        return read_from_class()
    value = execution.read_cell(owner.get_cell(name))
    if not any(alternative is UNBOUND for alternative in list_alternatives(value)):
        return value
    return execution.dispatch_on_types(
        lambda alternative: read_from_class() if alternative is UNBOUND else alternative, value
    )


def store_attribute(execution: SymbolicExecution, owner: PythonValue, name: str, value: PythonValue) -> None:
    def store_in_object(owner: PythonValue) -> None:
        cls = get_python_type(owner)
        if owner is None:
            execution.fail_path(AttributeError)
        if not isinstance(owner, ObjectValue):
            raise UntranslatableError(
                f"a change to a {get_type_name(owner)} that is frozen or outlives the call"
            )
        attribute = _find_class_attribute(cls.__mro__, name)
        if is_library_model(cls) and not name.startswith("_"):
            raise UntranslatableError(f"an assignment to an attribute of a {cls.__name__}")
        if type(attribute) is property:
            execution.translate_call(attribute.fset or execution.fail_path(AttributeError), owner, value)
        elif not _is_stored_in_instance(cls, name):
            raise UntranslatableError(f"an assignment to the descriptor {cls.__name__}.{name}")
        elif cls.__dictoffset__ or isinstance(attribute, MemberDescriptorType):
            execution.write_cell(owner.get_cell(name), value)
        else:
            execution.fail_path(AttributeError)

    execution.dispatch_on_types(store_in_object, owner)
