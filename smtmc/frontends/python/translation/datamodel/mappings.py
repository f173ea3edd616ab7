"""The entries of dicts and frozendicts.

*Entries* are a tuple of key-value pairs in insertion order, or a frozendict if that order is unknown. A
frozendict that depends on the state has no order, as two states that differ only in it are equal.
"""

from collections.abc import Callable
from functools import partial
from types import MappingProxyType

from smtmc.frontends.python.modeling.codec import CLASS_FIELD
from smtmc.frontends.python.translation.core.execution import SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import (
    CollectionKind,
    Shape,
    TupleKind,
    UntranslatableError,
    get_inner_shapes,
    join_shapes,
)
from smtmc.frontends.python.translation.core.symbolic import (
    MutableCell,
    PythonValue,
    TermValue,
    get_python_type,
    get_tuple_items,
    is_concrete,
    list_alternatives,
    make_tuple,
)
from smtmc.frontends.python.translation.datamodel.operators import (
    fold_constants,
    get_item_shape,
    get_mapping_function,
    require_core_equality,
    translate_equality,
)
from smtmc.frontends.python.translation.prelude import dicts
from smtmc.model.terms import Symbol, Term

type Pair = tuple[PythonValue, PythonValue]


def is_mapping(value: PythonValue) -> bool:
    """A subclass is excluded, as it may compute entries."""
    return get_python_type(value) in (dict, frozendict, MappingProxyType)


def get_entries(execution: SymbolicExecution, mapping: PythonValue) -> PythonValue:
    """Return the entries of `mapping`. They may be a `UnionValue`."""
    if isinstance(mapping, MutableCell):
        return execution.read_cell(mapping)
    return tuple(mapping.items()) if is_concrete(mapping) else mapping


def list_pairs(entries: PythonValue) -> list[Pair] | None:
    """Return `entries` as a list if their number and order are known, else None."""
    pairs = [get_tuple_items(pair) for pair in get_tuple_items(entries) or ()]
    if get_tuple_items(entries) is None or None in pairs:
        return None
    return [(pair[0], pair[1]) for pair in pairs if pair]


def get_entry_shapes(execution: SymbolicExecution, mapping: PythonValue) -> tuple[Shape, Shape]:
    """Return the shapes of the keys and of the values of the frozendict `mapping`."""
    for kind in get_item_shape(execution, mapping):
        key_shape, value_shape = get_inner_shapes(kind)
        return key_shape, value_shape
    return frozenset(), frozenset()


def wrap_function(
    execution: SymbolicExecution, function: Term, key_shape: Shape, value_shape: Shape
) -> PythonValue:
    """Return the frozendict with the entries of the core `function`."""
    factory = execution.factory
    require_core_equality(execution, key_shape)
    term = factory.make_op(
        "record",
        factory.make_constant((CLASS_FIELD, "items")),
        execution.codec.get_class_name(frozendict),
        function,
    )
    pair_shape = frozenset([TupleKind((key_shape, value_shape))] if key_shape else [])
    return TermValue(term, CollectionKind(frozendict, pair_shape))


def _check_hashable(execution: SymbolicExecution, key: PythonValue) -> None:
    if is_concrete(key):
        fold_constants(execution, hash, key)
    elif len(alternatives := list_alternatives(key)) == 1 or not is_concrete(*alternatives):
        execution.infer_shape(key)
    else:
        execution.dispatch_on_types(partial(_check_hashable, execution), key)


def _fork_on_key(
    execution: SymbolicExecution,
    pairs: list[Pair],
    key: PythonValue,
    on_found: Callable[[int], PythonValue],
    on_missing: Callable[[], PythonValue],
) -> PythonValue:
    """Call `on_found` with the index of `key` in `pairs`, or else `on_missing`."""
    if is_concrete(key, *(entry_key for entry_key, _ in pairs)):
        index = {entry_key: index for index, (entry_key, _) in enumerate(pairs)}.get(key)
        return on_missing() if index is None else on_found(index)
    branches = [
        (translate_equality(execution, key, entry_key), partial(on_found, index))
        for index, (entry_key, _) in enumerate(pairs)
    ]
    return execution.fork_with_default(branches, on_missing)


def _convert_key(execution: SymbolicExecution, mapping: PythonValue, key: PythonValue) -> Term:
    require_core_equality(execution, get_entry_shapes(execution, mapping)[0], execution.infer_shape(key))
    return execution.convert_to_term(key)


def look_up_key(
    execution: SymbolicExecution,
    mapping: PythonValue,
    key: PythonValue,
    on_missing: Callable[[], PythonValue],
    on_found: Callable[[PythonValue], PythonValue] = lambda value: value,
) -> PythonValue:
    """Call `on_found` with the value of `key` in `mapping`, or else `on_missing`."""
    make_op = execution.factory.make_op

    def search_entries(entries: PythonValue) -> PythonValue:
        if (pairs := list_pairs(entries)) is not None:
            return _fork_on_key(execution, pairs, key, lambda index: on_found(pairs[index][1]), on_missing)
        if get_python_type(entries) is tuple:
            return execution.dispatch_on_types(
                lambda found: on_missing() if found is None else on_found((get_tuple_items(found) or ())[1]),
                execution.translate_call(dicts.find_entry, entries, key),
            )
        function, key_term = get_mapping_function(execution, entries), _convert_key(execution, entries, key)
        if not (value_shape := get_entry_shapes(execution, entries)[1]):
            return on_missing()
        return execution.execute_branch(
            make_op("contains", key_term, make_op("domain", function)),
            lambda: on_found(execution.wrap_term(make_op("apply", function, key_term), value_shape)),
            on_missing,
        )

    _check_hashable(execution, key)
    if is_concrete(mapping, key):
        return on_found(mapping[key]) if key in mapping else on_missing()
    return execution.dispatch_on_types(search_entries, get_entries(execution, mapping))


def add_entry(
    execution: SymbolicExecution, entries: PythonValue, key: PythonValue, value: PythonValue
) -> PythonValue:
    """Return `entries` with `value` at `key`. An equal key that is present keeps its position."""
    make_op = execution.factory.make_op

    def add_to_entries(entries: PythonValue) -> PythonValue:
        if (pairs := list_pairs(entries)) is not None:
            return _fork_on_key(
                execution,
                pairs,
                key,
                lambda index: _pack_pairs([*pairs[:index], (pairs[index][0], value), *pairs[index + 1 :]]),
                lambda: _pack_pairs([*pairs, (key, value)]),
            )
        if get_python_type(entries) is tuple:
            return execution.translate_call(dicts.add_entry, entries, key, value)
        key_shape, value_shape = get_entry_shapes(execution, entries)
        entry = make_op("single", _convert_key(execution, entries, key), execution.convert_to_term(value))
        return wrap_function(
            execution,
            make_op("merge", entry, get_mapping_function(execution, entries)),
            join_shapes([key_shape, execution.infer_shape(key)]),
            join_shapes([value_shape, execution.infer_shape(value)]),
        )

    _check_hashable(execution, key)
    return execution.dispatch_on_types(add_to_entries, entries)


def delete_key(execution: SymbolicExecution, cell: MutableCell, key: PythonValue) -> None:
    factory = execution.factory

    def remove_from_entries(entries: PythonValue) -> PythonValue:
        if (pairs := list_pairs(entries)) is not None:
            return _fork_on_key(
                execution,
                pairs,
                key,
                lambda index: _pack_pairs(pairs[:index] + pairs[index + 1 :]),
                partial(execution.fail_path, KeyError),
            )
        if get_python_type(entries) is tuple:
            return execution.translate_call(dicts.remove_entry, entries, key)
        function, key_term = get_mapping_function(execution, entries), _convert_key(execution, entries, key)
        keys, symbol = factory.make_op("domain", function), Symbol("key")
        execution.fail_if(factory.make_not(factory.make_op("contains", key_term, keys)), KeyError)
        remaining_keys = factory.make_op("difference", keys, factory.make_op("set", key_term))
        restriction = factory.make_binder(
            "function", symbol, remaining_keys, factory.make_op("apply", function, symbol)
        )
        return wrap_function(execution, restriction, *get_entry_shapes(execution, entries))

    _check_hashable(execution, key)
    execution.write_cell(cell, execution.dispatch_on_types(remove_from_entries, execution.read_cell(cell)))


def _pack_pairs(pairs: list[Pair]) -> PythonValue:
    return make_tuple(map(make_tuple, pairs))


def freeze_entries(execution: SymbolicExecution, entries: PythonValue) -> PythonValue:
    """Return the frozendict with `entries`."""

    def freeze_alternative(entries: PythonValue) -> PythonValue:
        if get_python_type(entries) is frozendict:
            return entries
        if is_concrete(entries):
            return frozendict(entries)
        if (pairs := list_pairs(entries)) is None:
            return execution.translate_call(dicts.freeze_entries, entries)
        mapping: PythonValue = frozendict()
        for key, value in pairs:
            mapping = add_entry(execution, mapping, key, value)
        return mapping

    return execution.dispatch_on_types(freeze_alternative, entries)


def get_keywords(execution: SymbolicExecution, mapping: PythonValue) -> dict[str, PythonValue]:
    """Return the keyword arguments from `**mapping`."""
    pairs = list_pairs(get_entries(execution, mapping)) if is_mapping(mapping) else None
    if pairs is None or any(type(key) is not str for key, _ in pairs):
        raise UntranslatableError("a `**` operand that is not a dict with constant string keys")
    return dict(pairs)
