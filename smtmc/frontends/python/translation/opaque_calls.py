"""Calls of untranslatable functions, as terms that CPython evaluates once for each distinct input.

The translation of the caller needs the shape of the result. It is assumed from sampled results and the return
annotation, and verified at each call.
"""

import ast
import inspect
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from types import CodeType, FunctionType, NoneType
from typing import Any

from smtmc.frontends.python.modeling.codec import construct_record, get_field_names, is_enum
from smtmc.frontends.python.modeling.domains import get_annotation, list_union_members
from smtmc.frontends.python.modeling.sources import (
    find_syntax_tree,
    get_function_name,
    locate_function,
    walk_code,
)
from smtmc.frontends.python.translation.core.execution import SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import Shape, UntranslatableError, join_shapes
from smtmc.frontends.python.translation.core.symbolic import (
    PythonValue,
    RecordValue,
    TermValue,
    UnknownException,
    get_python_type,
    is_concrete,
)
from smtmc.frontends.python.translation.core.tuning import TUNING
from smtmc.model.errors import ConfigError, TypeAssumptionError
from smtmc.model.terms import Foreign, Op, Term, Var
from smtmc.model.values import Value

# These give a function access to its parameters without naming them.
_REFLECTIVE_NAMES = frozenset({"locals", "vars", "eval", "exec", "super", "_getframe", "currentframe"})


def call_with_fallback(
    execution: SymbolicExecution,
    function: FunctionType,
    args: tuple[PythonValue, ...],
    keywords: Mapping[str, PythonValue],
    translate: Callable[[], PythonValue],
) -> PythonValue:
    """Return the result of `translate`, or an opaque call of `function` if that is untranslatable."""
    if not execution.allows_opaque_calls:
        return translate()
    try:
        with execution.revert_if_untranslatable():
            return translate()
    except UntranslatableError as error:
        # The caller is made opaque instead if an argument or a result is not immutable data.
        with suppress(UntranslatableError):
            if not inspect.isgeneratorfunction(function):
                shape = assume_result_shape(execution, function, default=frozenset([bool]))
                return build_opaque_call(execution, function, args, keywords, shape, error)
        raise


def assume_result_shape(
    execution: SymbolicExecution,
    function: Callable[..., Any],
    convert_result: Callable[[Any], Any] = lambda result: result,
    default: Shape = frozenset(),
) -> Shape:
    assert execution.sample_results
    samples = execution.sample_results(function.__code__) if hasattr(function, "__code__") else []
    try:
        results = list(map(convert_result, samples))
    except (TypeError, TypeAssumptionError) as error:
        raise UntranslatableError(f"a result that is invalid: {error}", locate_function(function)) from None
    shapes = execution.shapes.infer_element_shape(results), frozenset(_list_annotated_scalars(function))
    return join_shapes(shapes) or default


def _list_annotated_scalars(function: Callable[..., Any]) -> Iterable[type]:
    with suppress(ConfigError):
        annotation = get_annotation(function, "return", None)
        for member in list_union_members(annotation) or [annotation]:
            if member in (bool, int, str, NoneType) or is_enum(member):
                yield member


def build_opaque_call(
    execution: SymbolicExecution,
    function: Callable[..., Any],
    args: Iterable[PythonValue],
    keywords: Mapping[str, PythonValue],
    shape: Shape,
    reason: UntranslatableError,
    convert_result: Callable[[Any], Any] = lambda result: result,
) -> PythonValue:
    """Return `convert_result(function(*args, **keywords))`, which is assumed to have `shape`."""
    codec, shapes, factory = execution.codec, execution.shapes, execution.factory
    arguments: dict[int | str, PythonValue] = {**dict(enumerate(args)), **keywords}  # type: ignore[dict-item]
    # Each input is a whole argument or, if the function reads only some fields of a record, one of those.
    inputs: dict[tuple[int | str, str | None], Term] = {}
    constants, record_classes = {}, {}
    for key, value in arguments.items():
        is_record = isinstance(value, RecordValue | TermValue) and get_python_type(value) is not bytes
        if is_concrete(value):
            constants[key] = value
        elif is_record and (names := find_read_fields(function, key, get_python_type(value))) is not None:
            record_classes[key] = get_python_type(value)
            inputs |= {
                (key, name): _convert_input(execution, execution.get_field(value, name))
                for name in sorted(names)
            }
        else:
            inputs[key, None] = _convert_input(execution, value)
    keys, positional_count = tuple(inputs), len(arguments) - len(keywords)

    def call_function(*values: Value) -> Value:
        """Return a tuple with the result, or an empty one if `function` raises."""
        decoded = dict(zip(keys, map(codec.decode_value, values), strict=True))
        bound = constants | {key: value for (key, name), value in decoded.items() if name is None}
        for key, cls in record_classes.items():
            fields = {name: value for (owner, name), value in decoded.items() if owner == key and name}
            bound[key] = construct_record(cls, fields)
        try:
            positional = [bound[index] for index in range(positional_count)]
            result = convert_result(function(*positional, **{name: bound[name] for name in keywords}))
        except TypeAssumptionError:
            raise
        except Exception, SystemExit:
            return ()
        if not shapes.has_shape(result, shape):
            raise TypeAssumptionError(
                f"{get_function_name(function)} returns a value of a type that no sampled call returned",
                locate_function(function),
            )
        return (codec.encode_value(result),)

    constant_ids = tuple((key, id(value)) for key, value in constants.items())
    cached_call = factory.intern_object(
        (function, keys, constant_ids, *record_classes.items(), convert_result, shape),
        lambda: lru_cache(TUNING.max_cached_opaque_results)(call_function),
    )
    terms = tuple(inputs.values())
    outcome = factory.intern_term(
        (cached_call, terms), lambda: Foreign(cached_call, terms, location=locate_function(function))
    )
    execution.opaque_functions = {get_function_name(function): reason} | execution.opaque_functions
    execution.fail_if(factory.make_op("same", outcome, factory.make_constant(())), UnknownException)
    return execution.wrap_term(factory.make_op("apply", outcome, 1), shape)


def _convert_input(execution: SymbolicExecution, value: PythonValue) -> Term:
    """Decoding sorts the keys of a frozendict, as in a state. A computed one may have another order."""
    source = term = execution.convert_to_term(value)
    while isinstance(source, Op) and source.name == "apply":
        source = source.args[0]
    is_stored = isinstance(source, Var) or not execution.active_calls
    if not is_stored and frozendict in execution.shapes.list_classes(execution.infer_shape(value)):
        raise UntranslatableError("a frozendict whose order may matter")
    return term


def find_read_fields(function: Any, parameter: int | str, cls: type) -> frozenset[str] | None:
    """Return the fields of the dataclass `cls` that `function` can read from `parameter`, or None for all.

    `parameter` is a position or a name.
    """
    fields = get_field_names(cls)
    if fields is None or issubclass(cls, tuple):
        return None
    read_fields: set[str] = set()
    pending, visited = [(function, parameter)], set()
    while pending:
        if type((entry := pending.pop())[0]) is not FunctionType:
            return None
        if entry in visited:
            continue
        visited.add(entry)
        if (uses := _find_parameter_uses(*entry)) is None:
            return None
        for attribute, callee in uses:
            member = inspect.getattr_static(cls, attribute or "", None)
            if attribute in fields:
                read_fields.add(attribute)
            else:
                pending.append(callee or (member.fget if type(member) is property else member, 0))
    return frozenset(read_fields)


type _Callee = tuple[Any, int | str]


def _find_parameter_uses(
    function: Any, parameter: int | str
) -> list[tuple[str | None, _Callee | None]] | None:
    """Return each attribute that is read from `parameter`, and each global function that it is passed to.

    Return None if it has any other use.
    """
    if (node := find_syntax_tree(function.__code__)) is None:
        return None
    positional = [arg.arg for arg in (*node.args.posonlyargs, *node.args.args)]
    named = {arg.arg: arg.arg for arg in (*node.args.args, *node.args.kwonlyargs)}
    parameter_name = dict[int | str, str]([*enumerate(positional), *named.items()]).get(parameter)
    descendants = list(ast.walk(node))
    names = [getattr(child, "id", None) or getattr(child, "attr", None) for child in descendants]
    if parameter_name is None or not _REFLECTIVE_NAMES.isdisjoint(names):
        return None
    local_names = _list_variables(function.__code__)
    uses: list[tuple[str | None, _Callee | None]] = []
    for child in descendants:
        match child:
            # A private attribute is mangled.
            case ast.Attribute(ast.Name(name), attribute, ast.Load()) if (
                name == parameter_name and not attribute.startswith("__")
            ):
                uses.append((attribute, None))
            case ast.Call(ast.Name(callee), args, keywords) if callee not in local_names and not any(
                isinstance(arg, ast.Starred) for arg in args
            ):
                uses += [
                    (None, (function.__globals__.get(callee), key))
                    for key, arg in (*enumerate(args), *((item.arg, item.value) for item in keywords))
                    if key is not None and isinstance(arg, ast.Name) and arg.id == parameter_name
                ]
    use_count = sum(isinstance(child, ast.Name) and child.id == parameter_name for child in descendants)
    return uses if len(uses) == use_count else None


def _list_variables(code: CodeType) -> set[str]:
    """Return the non-global variables of `code` and of the functions that it contains."""
    return {
        name
        for inner in walk_code(code)
        for name in (*inner.co_varnames, *inner.co_cellvars, *inner.co_freevars)
    }
