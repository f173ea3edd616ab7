"""The built-in functions, types and methods that are translated."""

import copy
import dataclasses
import itertools
import math
import operator
import struct
import typing
from abc import ABCMeta
from bisect import bisect_left, bisect_right, insort_right
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce
from heapq import heappop, heappush
from itertools import islice
from types import BuiltinFunctionType, ModuleType
from typing import Any, NoReturn

from smtmc.frontends.python.modeling.actors.system import require_determinism
from smtmc.frontends.python.modeling.codec import get_field_names
from smtmc.frontends.python.modeling.sources import defines_method, is_standard_module
from smtmc.frontends.python.translation import prelude
from smtmc.frontends.python.translation.core.execution import SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import (
    Shape,
    TupleKind,
    UntranslatableError,
    has_lexicographic_order,
)
from smtmc.frontends.python.translation.core.symbolic import (
    DictView,
    FailureStep,
    MutableCell,
    PythonValue,
    RangeValue,
    Stream,
    StreamSteps,
    TermValue,
    UnknownException,
    YieldStep,
    get_python_type,
    get_tuple_items,
    is_concrete,
    list_alternatives,
    make_tuple,
)
from smtmc.frontends.python.translation.core.tuning import TUNING
from smtmc.frontends.python.translation.datamodel import mappings, streams
from smtmc.frontends.python.translation.datamodel.dict_construction import collect_entries
from smtmc.frontends.python.translation.datamodel.dispatch import has_enum_members, split_enum_members
from smtmc.frontends.python.translation.datamodel.mutation import collect_bytes, extend_container
from smtmc.frontends.python.translation.datamodel.operators import (
    BYTES,
    SET_TYPES,
    convert_to_integer,
    fold_constants,
    get_item_shape,
    is_integer,
    is_library_model,
    translate_binary,
    translate_comparison,
    translate_length,
    translate_truth,
    unwrap_collection,
    wrap_collection,
)
from smtmc.frontends.python.translation.datamodel.subscripts import require_local
from smtmc.frontends.python.translation.prelude import binary, containers, dicts, intrinsics, sequences

_IMMUTABLE_TYPES = (int, bool, str, bytes, tuple, frozenset, range)
_COLLECTORS: dict[type, Callable[[SymbolicExecution, PythonValue], PythonValue]] = {
    **dict.fromkeys((tuple, list), streams.collect_tuple),
    **dict.fromkeys((frozenset, set), streams.collect_set),
    **dict.fromkeys((bytes, bytearray), collect_bytes),
    **dict.fromkeys((dict, frozendict), collect_entries),
}


def _translate_any(execution: SymbolicExecution, items: PythonValue, /) -> PythonValue:
    return execution.wrap_boolean(
        streams.build_existential(
            execution, streams.create_stream(execution, items), partial(translate_truth, execution)
        )
    )


def _translate_all(execution: SymbolicExecution, items: PythonValue, /) -> PythonValue:
    negate = execution.factory.make_not
    return execution.wrap_boolean(
        negate(
            streams.build_existential(
                execution,
                streams.create_stream(execution, items),
                lambda item: negate(translate_truth(execution, item)),
            )
        )
    )


def build_collection(
    cls: type, execution: SymbolicExecution, items: PythonValue = (), /, **keywords: PythonValue
) -> PythonValue:
    """Return `cls(items, **keywords)`."""

    def expand_size(items: PythonValue) -> PythonValue:
        if not is_integer(items) and not has_enum_members(items):
            return items
        execution.fail_if(translate_comparison(execution, operator.lt, items, 0), ValueError)
        return translate_binary(execution, operator.mul, (0,), items)

    if cls in BYTES and any(is_integer(item) or has_enum_members(item) for item in list_alternatives(items)):
        items = execution.dispatch_on_types(expand_size, items)
    content = _COLLECTORS[cls](execution, items)
    if cls not in (dict, frozendict):
        return wrap_collection(execution, cls, content)
    for name, value in keywords.items():
        content = mappings.add_entry(execution, content, name, value)
    return (
        execution.create_cell(dict, content) if cls is dict else mappings.freeze_entries(execution, content)
    )


def _translate_int(execution: SymbolicExecution, value: PythonValue = 0, /) -> PythonValue:
    return split_enum_members(
        execution,
        lambda alternative: execution.wrap_integer(convert_to_integer(execution, alternative)),
        value,
    )


def _translate_range(execution: SymbolicExecution, *bounds: PythonValue) -> PythonValue:
    def create_range(start: PythonValue, stop: PythonValue, step: PythonValue = 1) -> PythonValue:
        if is_concrete(start, stop, step):
            return fold_constants(execution, range, start, stop, step)
        if not is_concrete(step):
            raise UntranslatableError("a range whose step depends on the state")
        return RangeValue(start, stop, int(step)) if step else execution.fail_path(ValueError)

    return split_enum_members(execution, create_range, *(bounds if bounds[1:] else (0, *bounds)))


def _get_class(value: PythonValue) -> type:
    if is_library_model(cls := get_python_type(value)):
        raise UntranslatableError(f"a test of the class of a {cls.__name__}")
    return cls


def _count_bits(name: str, execution: SymbolicExecution, number: PythonValue, /) -> PythonValue:
    return split_enum_members(
        execution,
        lambda value: execution.wrap_integer(
            execution.factory.make_op(name, convert_to_integer(execution, value))
        ),
        number,
    )


def _translate_isinstance(execution: SymbolicExecution, value: PythonValue, classes: Any, /) -> PythonValue:
    def check_instance(value: PythonValue) -> PythonValue:
        if is_concrete(value):
            return fold_constants(execution, isinstance, value, classes)
        if any("__class__" in vars(base) for base in get_python_type(value).__mro__[:-1]):
            raise UntranslatableError(
                f"the class of a {get_python_type(value).__name__}, which defines __class__"
            )
        return fold_constants(execution, issubclass, _get_class(value), classes)

    if not is_concrete(classes):
        raise UntranslatableError("a class that depends on the state")
    if not is_concrete(value) and _has_custom_instance_check(classes):
        raise UntranslatableError("a class whose metaclass defines __instancecheck__")
    return execution.dispatch_on_types(check_instance, value)


def _has_custom_instance_check(classes: Any) -> bool:
    """Return whether `isinstance` with `classes` may depend on more than the type, as for a protocol."""
    if not isinstance(classes, type):
        return any(
            map(_has_custom_instance_check, classes if type(classes) is tuple else typing.get_args(classes))
        )
    return type(classes).__instancecheck__ not in (type.__instancecheck__, ABCMeta.__instancecheck__)


def _translate_replace(
    is_tuple: bool, execution: SymbolicExecution, value: PythonValue, /, **changes: PythonValue
) -> PythonValue:
    def replace_fields(value: PythonValue) -> PythonValue:
        cls = get_python_type(value)
        if cls is bytes or get_field_names(cls) is None or issubclass(cls, tuple) != is_tuple:
            if not dataclasses.is_dataclass(cls):
                execution.fail_path(TypeError)
            raise UntranslatableError(f"a copy of a {cls.__name__}, which is not frozen")
        if is_tuple and not _has_standard_replace(cls):
            raise UntranslatableError(
                f"a copy of a {cls.__name__}, which overrides __iter__, _make or _replace"
            )
        return execution.translate_call(cls, **(execution.get_fields(value) | changes))

    return execution.dispatch_on_types(replace_fields, value)


def _translate_copy_replace(
    execution: SymbolicExecution, value: PythonValue, /, **changes: PythonValue
) -> PythonValue:
    def call_replace_method(value: PythonValue) -> PythonValue:
        cls = get_python_type(value)
        method = getattr(cls, "__replace__", None)
        match getattr(method, "__module__", None):
            case "dataclasses" | "collections" if get_field_names(cls) is not None:
                return _translate_replace(issubclass(cls, tuple), execution, value, **changes)
        return execution.translate_call(method, value, **changes)

    return execution.dispatch_on_types(call_replace_method, value)


def _has_standard_replace(cls: Any) -> bool:
    """A named tuple's `_replace` iterates over it and passes the items to `_make`, so all three matter."""
    methods = cls._replace, cls._make
    return not defines_method(cls, "__iter__") and all(
        is_standard_module(method.__module__) for method in methods
    )


def _is_integer_shape(shape: Shape) -> bool:
    """Return whether `shape` has only integers or tuples of them, which the core orders as Python does."""
    return len(shape) <= 1 and all(
        kind is int or (isinstance(kind, TupleKind) and all(map(_is_integer_shape, kind.items)))
        for kind in shape
    )


def _has_total_order(execution: SymbolicExecution, shape: Shape) -> bool:
    match list(shape):
        case [type() as cls] if has_lexicographic_order(cls):
            return all(map(_is_integer_shape, execution.shapes.get_component_shapes(cls)))
    return _is_integer_shape(shape)


def _translate_any_order(
    execution: SymbolicExecution, items: PythonValue, needs_total_order: bool = False
) -> PythonValue:
    source = streams.create_stream(execution, items)
    is_deterministic = (
        source.is_ordered
        or not needs_total_order
        or _has_total_order(execution, streams.infer_item_shape(execution, source.steps))
    )
    return dataclasses.replace(source, is_ordered=is_deterministic)


def _require_exact(execution: SymbolicExecution, number: PythonValue) -> PythonValue:
    if any(isinstance(alternative, float | complex) for alternative in list_alternatives(number)):
        raise UntranslatableError("a sum of floats")
    return number


def _translate_sorted(
    execution: SymbolicExecution, items: PythonValue, /, **keywords: PythonValue
) -> PythonValue:
    if isinstance(items, MutableCell) and items.cls is set:
        items = execution.read_cell(items)
    if isinstance(items, TermValue) and get_python_type(items) is frozenset and not keywords:
        shape = get_item_shape(execution, items)
        if _is_integer_shape(shape):
            return execution.create_cell(
                list,
                execution.wrap_collection_term(execution.factory.make_op("sorted", items.term), tuple, shape),
            )
    failure_count = execution.count_failures()
    result = execution.translate_call(prelude.sorted_, items, **keywords)
    if execution.catching_scope and execution.count_failures() > failure_count:
        # CPython compares other pairs, in another order.
        raise UntranslatableError("a sort that may raise, in a `try`")
    return result


def _require_total_order(execution: SymbolicExecution, key: PythonValue) -> PythonValue:
    for alternative in list_alternatives(key):
        if isinstance(alternative, TermValue):
            is_partial = frozenset in execution.shapes.list_classes(execution.infer_shape(alternative))
        else:
            # NaN is unordered, and differs from itself.
            is_partial = issubclass(get_python_type(alternative), SET_TYPES) or (
                isinstance(alternative, float) and math.isnan(alternative)
            )
            content = unwrap_collection(execution, alternative)
            if content is not alternative and not is_partial:
                _require_total_order(execution, content)
            for part in get_tuple_items(alternative) or execution.get_fields(alternative).values():
                _require_total_order(execution, part)
        if is_partial:
            raise UntranslatableError("a sort by keys that are only partially ordered, such as sets")
    return key


def _require_no_exception(execution: SymbolicExecution, items: PythonValue) -> PythonValue:
    if streams.can_raise(items):
        raise UntranslatableError("a set method that may stop early, on an iterator that may raise")
    return items


def _collect_until_exception(execution: SymbolicExecution, items: PythonValue) -> PythonValue:
    if not streams.can_raise(items):
        return make_tuple([streams.collect_tuple(execution, items), False])
    source = streams.create_stream(execution, items)
    return execution.translate_call(
        prelude.collect_marked_items, dataclasses.replace(source, steps=streams.mark_failures(source.steps))
    )


def _raise_at_end(execution: SymbolicExecution, items: PythonValue, raises: PythonValue) -> PythonValue:
    source = streams.create_stream(execution, items)
    return (
        source
        if raises is False
        else dataclasses.replace(
            source, steps=[*source.steps, FailureStep(translate_truth(execution, raises), UnknownException)]
        )
    )


def _create_lazy_iterator(
    function: Callable[..., Any], execution: SymbolicExecution, /, *args: PythonValue, **keywords: PythonValue
) -> PythonValue:
    """Return the iterator from the prelude `function`, which depends on every location that it reads."""
    with execution.override_attributes(
        is_in_callback=execution.is_in_callback or function in (prelude.map_, prelude.filter_)
    ):
        return streams.create_iterator(
            execution,
            lambda: streams.create_stream(execution, execution.translate_call(function, *args, **keywords)),
        )


def _get_entry(
    execution: SymbolicExecution, mapping: PythonValue, key: PythonValue, default: PythonValue = None, /
) -> PythonValue:
    return mappings.look_up_key(execution, mapping, key, lambda: default)


def _create_view(name: str, execution: SymbolicExecution, mapping: PythonValue, /) -> PythonValue:
    return DictView(mapping, name)


def _refuse(execution: SymbolicExecution, reason: str) -> NoReturn:
    raise UntranslatableError(reason)


def _parse_format(execution: SymbolicExecution, layout: PythonValue) -> PythonValue:
    if not is_concrete(layout):
        raise UntranslatableError("a struct format that depends on the state")
    return fold_constants(execution, binary.parse_format, layout)


def _make_prelude_translator(function: Callable[..., Any]) -> Callable[..., PythonValue]:
    return lambda execution, /, *args, **keywords: execution.translate_call(function, *args, **keywords)


def get_operation_name(function: Any) -> str:
    """Return the name in the operation tables of `function`, which is a key of `FUNCTIONS`."""
    return f"{function.__module__}.replace" if function.__name__ == "replace" else str(function.__qualname__)


_EAGER_PRELUDE_FUNCTIONS = (abs, divmod, pow, sum, max, min, next)
_LAZY_PRELUDE_FUNCTIONS = (enumerate, reversed, zip, map, filter, itertools.pairwise)
FUNCTIONS: dict[Any, Callable[..., PythonValue]] = {
    **{cls: partial(build_collection, cls) for cls in _COLLECTORS},
    **{
        built_in: _make_prelude_translator(getattr(prelude, f"{built_in.__name__}_"))
        for built_in in _EAGER_PRELUDE_FUNCTIONS
    },
    **{
        built_in: partial(_create_lazy_iterator, getattr(prelude, f"{built_in.__name__}_"))
        for built_in in _LAZY_PRELUDE_FUNCTIONS
    },
    any: _translate_any,
    all: _translate_all,
    len: translate_length,
    int: _translate_int,
    bool: lambda execution, value=False, /: execution.wrap_boolean(translate_truth(execution, value)),
    type: lambda execution, value, /: execution.dispatch_on_types(_get_class, value),
    iter: streams.create_stream,
    range: _translate_range,
    sorted: _translate_sorted,
    isinstance: _translate_isinstance,
    int.from_bytes: _make_prelude_translator(binary.from_bytes),
    **{
        function: _make_prelude_translator(getattr(sequences, function.__name__))
        for function in (reduce, bisect_left, bisect_right, insort_right, heappush, heappop)
    },
    dataclasses.replace: partial(_translate_replace, False),
    copy.replace: _translate_copy_replace,
}
# Written in the translated subset, so the tables apply to what they do. test_python_library.py tests them.
MODELS: dict[Any, Any] = {
    **{cls: getattr(containers, cls.__name__) for cls in (deque, OrderedDict, defaultdict, Counter)},
    **{
        function: getattr(binary, function.__name__)
        for function in (struct.pack, struct.unpack, struct.unpack_from)
    },
}
# These are independent of operand types, or are called only by the prelude, so the tables omit them.
INTRINSICS: dict[Any, Callable[..., PythonValue]] = {
    typing.cast: lambda execution, typ, val: val,
    typing.assert_never: lambda execution, _, /: execution.fail_path(AssertionError),
    intrinsics.refuse: _refuse,
    intrinsics.is_mapping: lambda execution, value: execution.dispatch_on_types(
        lambda alternative: hasattr(get_python_type(alternative), "keys"), value
    ),
    intrinsics.is_constant: lambda execution, value: is_concrete(value),
    intrinsics.get_entries: lambda execution, mapping: execution.dispatch_on_types(
        partial(mappings.get_entries, execution), mapping
    ),
    intrinsics.set_entries: lambda execution, mapping, entries: execution.dispatch_on_types(
        lambda cell: execution.write_cell(require_local(cell), entries), mapping
    ),
    binary.parse_format: _parse_format,
    prelude.allow_any_order: _translate_any_order,
    prelude.require_exact: _require_exact,
    prelude.require_total_order: _require_total_order,
    prelude.require_no_exception: _require_no_exception,
    prelude.collect_until_exception: _collect_until_exception,
    prelude.raise_at_end: _raise_at_end,
    prelude.allow_any_order_if_comparable: partial(_translate_any_order, needs_total_order=True),
    # Translated code is pure, so a second call would return the same result.
    require_determinism: lambda execution, function, *args: execution.translate_call(function, *args),
}


def _list_methods(module: ModuleType, names: str) -> dict[str, Callable[..., PythonValue]]:
    return {name: _make_prelude_translator(getattr(module, name)) for name in names.split()}


_METHODS: dict[str, Callable[..., PythonValue]] = {
    **_list_methods(prelude, "count index append insert pop remove add discard union difference"),
    **_list_methods(prelude, "intersection isdisjoint issubset issuperset"),
    **_list_methods(sequences, "sort reverse clear"),
    **_list_methods(binary, "to_bytes join startswith endswith find partition"),
    **_list_methods(dicts, "setdefault popitem"),
    **{name: partial(_create_view, name) for name in ("keys", "values", "items")},
    **{name: partial(_count_bits, name) for name in ("bit_length", "bit_count")},
    "get": _get_entry,
    "extend": extend_container,
    "update": extend_container,
    "copy": lambda execution, items, /: build_collection(get_python_type(items), execution, items),
    "_replace": partial(_translate_replace, True),
}
# By the class of the receiver, the methods that differ from those of the same name above.
_SPECIALIZED_METHODS: dict[type, dict[str, Callable[..., PythonValue]]] = {
    dict: _list_methods(dicts, "pop update clear"),
    **dict.fromkeys(BYTES, _list_methods(binary, "count index")),
}
METHOD_NAMES = frozenset(_METHODS)


def get_method(cls: type, name: str) -> Callable[..., PythonValue]:
    if name not in _METHODS:
        raise UntranslatableError(f"a call of {name}")
    return _SPECIALIZED_METHODS.get(cls, {}).get(name, _METHODS[name])


# CPython evaluates these on concrete values, unless the result could depend on the order of a set.
_ORDER_INDEPENDENT_FUNCTIONS = (len, sum, sorted, max, min, any, all, frozenset, set)
_PURE_FUNCTIONS = (
    *(
        abs,
        divmod,
        pow,
        int,
        str,
        bool,
        ord,
        chr,
        bytes,
        bytearray,
        range,
        tuple,
        list,
        enumerate,
        zip,
        reversed,
        issubclass,
    ),
    *(itertools.product, itertools.combinations, itertools.permutations, itertools.pairwise, itertools.chain),
    *(math.comb, math.factorial, math.gcd, math.isqrt, math.prod, math.ceil, math.floor),
    *(struct.calcsize, struct.Struct, hex),
)


def _is_order_dependent(function: Any, items: Any) -> bool:
    """Return whether the result of `function` could depend on the order of the set `items`."""
    if not isinstance(items, SET_TYPES) or function not in (sum, sorted, max, min):
        return False
    if function is sum:
        return not all(isinstance(item, int) for item in items)
    with suppress(Exception):
        return not all(low < high for low, high in itertools.pairwise(sorted(items)))
    return True


def can_fold(function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    arguments = (*args, *keywords.values())
    if not is_concrete(*arguments) or any(
        isinstance(arg, Iterator) or (callable(arg) and not isinstance(arg, type)) for arg in arguments
    ):
        return False
    owner = function.__self__ if isinstance(function, BuiltinFunctionType) else None
    if function in _ORDER_INDEPENDENT_FUNCTIONS or type(owner) is frozenset:
        return "key" not in keywords and not any(_is_order_dependent(function, arg) for arg in args)
    is_pure = function in _PURE_FUNCTIONS or type(owner) in _IMMUTABLE_TYPES
    return is_pure and not any(isinstance(arg, frozenset | set) for arg in arguments)


def fold_constant_call(
    execution: SymbolicExecution, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]
) -> PythonValue:
    result = fold_constants(execution, function, *args, **keywords)
    if not isinstance(result, Iterator):
        return result
    steps: StreamSteps = []
    try:
        for item in islice(result, TUNING.max_unrolled_items + 1):
            steps.append(YieldStep(item))
    except Exception as error:
        # As from `zip(strict=True)`: a consumer that stops early does not see it.
        steps.append(FailureStep(execution.factory.true, type(error)))
    streams.check_unrolled_count(len(steps))
    return streams.create_iterator(execution, lambda: Stream(steps))
