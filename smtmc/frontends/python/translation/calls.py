"""Translation of calls to user functions, classes and the standard library, and of attribute access."""

import ast
import dataclasses
import struct
from annotationlib import Format
from collections.abc import Callable, Hashable
from contextlib import suppress
from enum import EnumType
from functools import Placeholder, _lru_cache_wrapper, cache, partial
from inspect import Parameter, Signature, getattr_static, signature
from types import (
    BuiltinFunctionType,
    FunctionType,
    GenericAlias,
    MethodDescriptorType,
    MethodType,
    WrapperDescriptorType,
)
from typing import Any, get_origin

from smtmc.frontends.python.modeling.codec import get_field_names, is_enum
from smtmc.frontends.python.modeling.sources import (
    FunctionNode,
    defines_method,
    find_syntax_tree,
    is_package_file,
    is_standard_module,
)
from smtmc.frontends.python.translation import generators, prelude
from smtmc.frontends.python.translation.core.execution import DeadPathError, EarlyExits, SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import UntranslatableError, is_generated
from smtmc.frontends.python.translation.core.symbolic import (
    BoundMethod,
    ClosureValue,
    DictView,
    FunctionScope,
    ObjectValue,
    OpaqueValue,
    PythonValue,
    Stream,
    TermValue,
    UnionValue,
    get_python_type,
    get_type_name,
    is_concrete,
    make_record,
    make_tuple,
)
from smtmc.frontends.python.translation.core.tuning import TUNING
from smtmc.frontends.python.translation.core.value_converter import is_storable_type, is_term_backed
from smtmc.frontends.python.translation.datamodel import formatting, library, objects
from smtmc.frontends.python.translation.datamodel.dispatch import (
    apply_operation,
    call_special_method,
    has_enum_members,
    split_enum_members,
)
from smtmc.frontends.python.translation.datamodel.operators import BYTES, fold_constants, translate_equality
from smtmc.frontends.python.translation.opaque_calls import call_with_fallback
from smtmc.frontends.python.translation.statements import execute_block
from smtmc.model.terms import Call, Const, Definition, Symbol, Term

_ABSENT = object()


def translate_call(
    execution: SymbolicExecution, function: PythonValue, /, *args: PythonValue, **keywords: PythonValue
) -> PythonValue:
    return execution.dispatch_on_types(
        lambda alternative: _dispatch_call(execution, alternative, args, keywords), function
    )


def _dispatch_call(
    execution: SymbolicExecution,
    function: PythonValue,
    args: tuple[PythonValue, ...],
    keywords: dict[str, PythonValue],
) -> PythonValue:
    match function:
        case BoundMethod("hex", receiver) if get_python_type(receiver) in BYTES and not (args or keywords):
            return formatting.create_text(execution)
        case BoundMethod(str(name), receiver):
            method = library.get_method(get_python_type(receiver), name)
            return _call_built_in(execution, method, f".{name}", (receiver, *args), keywords)
        case BuiltinFunctionType(__self__=struct.Struct() as layout) if type(layout) is struct.Struct:
            return _dispatch_call(
                execution,
                getattr(struct, function.__name__, function.__name__),
                (layout.format, *args),
                keywords,
            )
        case BoundMethod(method, receiver) | MethodType(__func__=method, __self__=receiver):
            return _dispatch_call(execution, method, (receiver, *args), keywords)
        case ClosureValue(node, scope, defaults):
            return _inline_call(
                execution,
                node,
                scope.function,
                scope,
                _bind_arguments(execution, node, defaults, args, keywords),
            )
        case partial():
            if len(args) < sum(arg is Placeholder for arg in function.args):
                execution.fail_path(TypeError)
            remaining_args = iter(args)
            leading_args = [next(remaining_args) if arg is Placeholder else arg for arg in function.args]
            return _dispatch_call(
                execution, function.func, (*leading_args, *remaining_args), function.keywords | keywords
            )
        case _lru_cache_wrapper():
            return _call_cached(execution, function.__wrapped__, args, keywords)
    if isinstance(cls := get_origin(function), type) and (
        type(function) is GenericAlias or get_field_names(cls)
    ):
        # Type arguments, as in `Box[int](1)`, have no effect.
        return _dispatch_call(execution, cls, args, keywords)
    name = getattr(function, "__name__", get_python_type(function).__name__)
    if function is None:
        execution.fail_path(TypeError)
    if isinstance(function, ObjectValue):
        return call_special_method(execution, "__call__", function, *args, **keywords)
    if (
        name == "__init__"
        and args
        and (isinstance(function, WrapperDescriptorType) or is_generated(function))
    ):
        objects.run_default_initializer(execution, function, *args, **keywords)
        return None
    if library.can_fold(function, args, keywords):
        return library.fold_constant_call(execution, function, args, keywords)
    if function in (str, repr) and len(args) == 1 and not keywords:
        return formatting.format_value(execution, args[0], ord(name[0]), "")
    if isinstance(function, Hashable) and function in library.MODELS:
        return _dispatch_call(execution, library.MODELS[function], args, keywords)
    if isinstance(function, Hashable) and function in library.FUNCTIONS:
        return _call_built_in(
            execution, library.FUNCTIONS[function], library.get_operation_name(function), args, keywords
        )
    if isinstance(function, FunctionType) and function in library.INTRINSICS:
        bound_arguments = fold_constants(execution, _get_signature(function).bind, *args, **keywords)
        return library.INTRINSICS[function](execution, *bound_arguments.args)
    if isinstance(function, BuiltinFunctionType) and _is_built_in_method(type(function.__self__), name):
        return _dispatch_call(execution, BoundMethod(name, function.__self__), args, keywords)
    if isinstance(function, type):
        return _construct_instance(execution, function, args, keywords)
    if isinstance(function, FunctionType) and not is_standard_module(function.__globals__.get("__name__")):
        translate = partial(_call_function, execution, function, args, keywords)
        return (
            translate()
            if _is_in_prelude(function)
            else call_with_fallback(execution, function, args, keywords, translate)
        )
    raise UntranslatableError(f"a call of {name}")


def _is_in_prelude(function: FunctionType) -> bool:
    return function.__module__.startswith(prelude.__name__)


def _call_cached(
    execution: SymbolicExecution,
    function: PythonValue,
    args: tuple[PythonValue, ...],
    keywords: dict[str, PythonValue],
) -> PythonValue:
    """Call a memoized `function`. Arguments are hashed and results shared, so both must be immutable."""
    for value in (*args, *keywords.values()):
        if is_concrete(value):
            fold_constants(execution, hash, value)
        else:
            execution.infer_shape(value)
    result = _dispatch_call(execution, function, args, keywords)
    if not is_concrete(result):
        execution.infer_shape(result)
    return result


def _is_built_in_method(cls: type, name: str) -> bool:
    return (name in library.METHOD_NAMES or name == "hex") and isinstance(
        getattr_static(cls, name, None), MethodDescriptorType
    )


# Annotations stay strings, since they may refer to undefined names.
_get_signature = cache(partial(signature, annotation_format=Format.STRING))


def _call_built_in(
    execution: SymbolicExecution,
    translate: Callable[..., PythonValue],
    name: str,
    args: tuple[PythonValue, ...],
    keywords: dict[str, PythonValue],
) -> PythonValue:
    return apply_operation(execution, name, partial(translate, execution), *args, keywords=keywords)


def _call_function(
    execution: SymbolicExecution,
    function: FunctionType,
    args: tuple[PythonValue, ...],
    keywords: dict[str, PythonValue],
) -> PythonValue:
    node = find_syntax_tree(function.__code__)
    if node is None:
        raise UntranslatableError(f"a call of {function.__name__}, whose source is not available")
    names = [param.arg for param in (*node.args.posonlyargs, *node.args.args)]
    defaults = dict(zip(reversed(names), reversed(function.__defaults__ or ()), strict=False))
    try:
        bound_arguments = _bind_arguments(
            execution, node, defaults | (function.__kwdefaults__ or {}), args, keywords
        )
    except DeadPathError:
        # The function that it stands for may accept more.
        if _is_in_prelude(function):
            raise UntranslatableError(f"a call of {function.__qualname__} with these arguments") from None
        raise
    # A definition cannot tell its exceptions apart, and its loops cannot be unrolled by its arguments.
    can_outline = not execution.catching_scope and execution.max_argument_length is None
    if can_outline and not generators.has_yield(node) and _is_worth_outlining(bound_arguments):
        return _outline_call(execution, node, function, bound_arguments)
    return _inline_call(execution, node, function, None, bound_arguments)


@cache
def _build_node_signature(node: FunctionNode) -> Signature:
    params = node.args
    groups = {
        Parameter.POSITIONAL_ONLY: params.posonlyargs,
        Parameter.POSITIONAL_OR_KEYWORD: params.args,
        Parameter.VAR_POSITIONAL: [params.vararg] if params.vararg else [],
        Parameter.KEYWORD_ONLY: params.kwonlyargs,
        Parameter.VAR_KEYWORD: [params.kwarg] if params.kwarg else [],
    }
    return Signature([Parameter(param.arg, kind) for kind, group in groups.items() for param in group])


def _bind_arguments(
    execution: SymbolicExecution,
    node: FunctionNode,
    defaults: dict[str, PythonValue],
    args: tuple[PythonValue, ...],
    keywords: dict[str, PythonValue],
) -> dict[str, PythonValue]:
    names = _build_node_signature(node).parameters
    # `**kwargs` takes a keyword with the name of a positional-only parameter, which `bind_partial` rejects.
    reserved = [param.arg for param in node.args.posonlyargs if node.args.kwarg]
    bindable = {name: value for name, value in keywords.items() if name not in reserved}
    try:
        arguments = defaults | _build_node_signature(node).bind_partial(*args, **bindable).arguments
    except TypeError:
        execution.fail_path(TypeError)
    if node.args.vararg:
        arguments[node.args.vararg.arg] = make_tuple(arguments.get(node.args.vararg.arg, ()))
    if node.args.kwarg:
        extra_names = [*reserved, *arguments.get(node.args.kwarg.arg, ())]
        arguments[node.args.kwarg.arg] = execution.create_cell(
            dict, make_tuple(make_tuple(entry) for entry in keywords.items() if entry[0] in extra_names)
        )
    if arguments.keys() != names.keys():
        execution.fail_path(TypeError)
    return {name: arguments[name] for name in names}


@cache
def _find_local_names(node: FunctionNode) -> frozenset[str]:
    """Return the names that the function `node` binds."""
    names: set[str | None] = set()
    pending: list[ast.AST] = list(node.body) if isinstance(node.body, list) else [node.body]
    while pending:
        descendant = pending.pop()
        match descendant:
            case ast.Global() | ast.Nonlocal():
                raise UntranslatableError(f"a function with `{type(descendant).__name__.lower()}`")
            case (
                ast.Name(name, ast.Store() | ast.Del())
                | ast.MatchAs(name=name)
                | ast.MatchStar(name)
                | ast.MatchMapping(rest=name)
                | ast.FunctionDef(name)
                | ast.AsyncFunctionDef(name)
                | ast.ClassDef(name)
                | ast.ExceptHandler(name=name)
            ):
                names.add(name)
            case ast.alias(module, alias):
                names.add(alias or module.partition(".")[0])
        if isinstance(descendant, ast.comprehension):
            pending += [descendant.iter, *descendant.ifs]
        elif not isinstance(descendant, FunctionNode):
            pending += ast.iter_child_nodes(descendant)
    return frozenset(filter(None, names))


def _inline_call(
    execution: SymbolicExecution,
    node: FunctionNode,
    function: FunctionType,
    parent: FunctionScope | None,
    bound_arguments: dict[str, PythonValue],
) -> PythonValue:
    execute_body = partial(_execute_body, execution, node, function, parent, bound_arguments)
    return (
        generators.create_generator(execution, execute_body) if generators.has_yield(node) else execute_body()
    )


def _execute_body(
    execution: SymbolicExecution,
    node: FunctionNode,
    function: FunctionType,
    parent: FunctionScope | None,
    bound_arguments: dict[str, PythonValue],
) -> PythonValue:
    is_user_function = not is_package_file(function.__code__.co_filename)
    if len(execution.active_calls) > TUNING.max_call_depth or (
        is_user_function
        and any(
            node is caller and len(execution.path_condition) > depth
            for caller, depth in execution.active_calls
        )
    ):
        raise UntranslatableError("recursion whose depth depends on the state")
    # Type parameters get no value, but shadow outer names.
    type_parameters = [param.name for param in getattr(node, "type_params", ())]
    scope = FunctionScope(
        function,
        _find_local_names(node).union(bound_arguments, type_parameters),
        bound_arguments,
        parent,
        execution.work_count,
    )
    start, exits = execution.path_condition, EarlyExits()
    failure_count, write_count = execution.count_failures(), len(execution.writes)
    active_calls = (*execution.active_calls, (node, len(start)))
    with (
        execution.override_attributes(
            scope=scope, exits=exits, path_condition=start, active_calls=active_calls
        ),
        suppress(DeadPathError),
    ):
        if isinstance(node, ast.Lambda):
            execution.exit_path(exits.returns, execution.translate_expression(node.body))
        execute_block(execution, node.body)
        execution.exit_path(exits.returns)
    scope.returns = [(path.path, path.names) for path in exits.returns]
    can_be_caught = execution.catching_scope and execution.count_failures() > failure_count
    if can_be_caught and is_user_function and len(execution.writes) > write_count:
        # A closure may have been stored before an exception, at which the variables are not tracked.
        scope.returns.append(((), {}))
    if not exits.returns:
        raise DeadPathError
    return execution.merge_values(
        [(execution.get_relative_condition(path, start), path.value) for path in exits.returns]
    )


def _is_worth_outlining(bound_arguments: dict[str, PythonValue]) -> bool:
    """Engines memoize definitions, and can tabulate them over a few records or collections."""
    symbolic_arguments = [value for value in bound_arguments.values() if not is_concrete(value)]
    return all(
        isinstance(value, TermValue | UnionValue) and is_term_backed(value) for value in symbolic_arguments
    ) and any(
        isinstance(value, UnionValue)
        or get_python_type(value) in (tuple, frozenset)
        or get_field_names(get_python_type(value))
        for value in symbolic_arguments
    )


def _outline_call(
    execution: SymbolicExecution,
    node: FunctionNode,
    function: FunctionType,
    bound_arguments: dict[str, PythonValue],
) -> PythonValue:
    """Translate the call to a `Call` of a definition that all calls with these argument shapes share."""
    symbolic_arguments = {name: value for name, value in bound_arguments.items() if not is_concrete(value)}
    key = (
        function,
        execution.is_in_callback,
        execution.handled_exception,
        *(
            execution.infer_shape(value)
            if name in symbolic_arguments
            else execution.convert_to_term(value)
            if is_term_backed(value)
            else id(value)
            for name, value in bound_arguments.items()
        ),
    )
    if key not in execution.outlined_functions:
        execution.outlined_functions[key] = None
        params = {name: Symbol(name) for name in symbolic_arguments}
        parameter_values = bound_arguments | {
            name: execution.wrap_term(params[name], execution.infer_shape(value))
            for name, value in symbolic_arguments.items()
        }
        with execution.override_attributes(
            path_condition=(), active_calls=tuple((caller, -1) for caller, _ in execution.active_calls)
        ):
            value, failures = execution.collect_failures(
                lambda: _inline_call(execution, node, function, None, parameter_values)
            )
        failure_condition, exception = execution.join_failures(failures)
        with suppress(UntranslatableError):
            definitions = [
                Definition(function.__name__, tuple(params.values()), body)
                for body in (execution.convert_to_term(value), failure_condition)
            ]
            execution.outlined_functions[key] = (
                definitions,
                execution.infer_shape(value),
                exception,
                bound_arguments,
            )
    if execution.outlined_functions[key] is None:
        # The call is recursive, or its result is not immutable data.
        return _inline_call(execution, node, function, None, bound_arguments)
    (result, failure), shape, exception, _ = execution.outlined_functions[key]
    args = tuple(map(execution.convert_to_term, symbolic_arguments.values()))

    def make_call(definition: Definition) -> Term:
        if isinstance(definition.body, Const):
            return definition.body
        return execution.factory.intern_term((definition, args), lambda: Call(definition, args))

    execution.fail_if(make_call(failure), exception)
    return execution.wrap_term(make_call(result), shape)


def _construct_instance(
    execution: SymbolicExecution, cls: Any, args: tuple[PythonValue, ...], keywords: dict[str, PythonValue]
) -> PythonValue:
    if type(cls).__call__ not in (type.__call__, EnumType.__call__):
        raise UntranslatableError(f"a call of {cls.__name__}, whose metaclass defines __call__")
    if is_enum(cls) and len(args) == 1 and not keywords:
        if is_concrete(args[0]):
            return fold_constants(execution, cls, args[0])
        return apply_operation(execution, "Enum", partial(_look_up_member, execution), cls, args[0])
    if (names := get_field_names(cls)) is None:
        return objects.construct_object(execution, cls, args, keywords)
    if issubclass(cls, tuple):
        has_generated_constructor = is_generated(cls.__new__) and not defines_method(cls, "__init__")
    else:
        has_generated_constructor = is_generated(cls.__init__) and cls.__new__ is object.__new__
    if not has_generated_constructor or set(_get_signature(cls).parameters) != set(names):
        raise UntranslatableError(f"a call of {cls.__name__}")
    try:
        arguments = _get_signature(cls).bind(*args, **keywords).arguments
    except TypeError:
        execution.fail_path(TypeError)
    record = make_record(
        cls,
        {
            name: arguments[name] if name in arguments else _get_field_default(execution, cls, name)
            for name in names
        },
    )
    if hasattr(cls, "__post_init__"):
        execution.translate_call(cls.__post_init__, record)
    return record


def _look_up_member(execution: SymbolicExecution, cls: Any, value: PythonValue) -> PythonValue:
    if not is_standard_module(cls._missing_.__module__):
        raise UntranslatableError(f"a call of {cls.__name__}, which defines _missing_")
    # A member may have further values, from `_add_value_alias_`.
    member_values = [*cls._value2member_map_, *cls._unhashable_values_]

    def match_member(value: PythonValue) -> PythonValue:
        if get_python_type(value) is cls:
            return value
        branches = [
            (translate_equality(execution, value, member_value), partial(cls, member_value))
            for member_value in member_values
        ]
        return execution.fork_with_default(branches, partial(execution.fail_path, ValueError))

    return execution.dispatch_on_types(match_member, value)


def _get_field_default(execution: SymbolicExecution, cls: Any, name: str) -> PythonValue:
    field = getattr(cls, "__dataclass_fields__", {}).get(name)
    if field and field.default_factory is not dataclasses.MISSING:
        return execution.translate_call(field.default_factory)
    return _get_signature(cls).parameters[name].default


def translate_attribute(execution: SymbolicExecution, value: PythonValue, name: str) -> PythonValue:
    def get_attribute(value: PythonValue) -> PythonValue:
        cls = get_python_type(value)
        if isinstance(value, Stream | DictView | ClosureValue | BoundMethod | OpaqueValue):
            raise UntranslatableError(f"the attribute {name} of this {get_type_name(value)}")
        if isinstance(value, ObjectValue | objects.SuperValue):
            return objects.read_attribute(execution, value, name)
        if cls is not bytes and name in (get_field_names(cls) or ()):
            return execution.get_field(value, name)
        class_attribute = getattr_static(cls, name, _ABSENT)
        if (
            isinstance(class_attribute, property)
            and class_attribute.fget
            and not is_standard_module(class_attribute.fget.__module__)
        ):
            return execution.translate_call(class_attribute.fget, value)
        if name == "_replace" and issubclass(cls, tuple) and class_attribute is not _ABSENT:
            return BoundMethod(name, value)
        if is_concrete(value):
            return fold_constants(execution, getattr, value, name)
        if isinstance(class_attribute, FunctionType):
            return BoundMethod(class_attribute, value)
        if _is_built_in_method(cls, name):
            return BoundMethod(name, value)
        if has_enum_members(value):
            return split_enum_members(execution, get_attribute, value)
        if isinstance(class_attribute, staticmethod | classmethod):
            return getattr(cls, name)
        if class_attribute is _ABSENT and is_storable_type(cls) and not hasattr(cls, "__getattr__"):
            execution.fail_path(AttributeError)
        if class_attribute is _ABSENT or hasattr(class_attribute, "__get__"):
            raise UntranslatableError(f"the attribute {name} of a {cls.__name__}")
        return class_attribute

    return execution.dispatch_on_types(get_attribute, value)
