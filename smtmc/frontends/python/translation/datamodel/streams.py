"""Iteration: conversion of iterables to stream steps, and of those steps to terms."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from enum import EnumType
from functools import partial
from itertools import groupby
from typing import Any, cast

from smtmc.frontends.python.modeling.machine import sort_if_unordered
from smtmc.frontends.python.translation.core.execution import DeadPathError, Failure, SymbolicExecution
from smtmc.frontends.python.translation.core.length_bounds import estimate_maximum
from smtmc.frontends.python.translation.core.shapes import Shape, UntranslatableError, join_shapes
from smtmc.frontends.python.translation.core.symbolic import (
    ConditionalStep,
    DictView,
    FailureStep,
    LoopStep,
    MutableCell,
    ObjectValue,
    OpaqueException,
    PythonValue,
    RangeValue,
    RecordValue,
    Stream,
    StreamStep,
    StreamSteps,
    TermValue,
    TranslationLimit,
    TupleValue,
    UnionValue,
    UnknownException,
    YieldStep,
    get_exception_classes,
    get_python_type,
    get_tuple_items,
    get_type_name,
    is_concrete,
    list_alternatives,
    make_tuple,
)
from smtmc.frontends.python.translation.core.tuning import TUNING
from smtmc.frontends.python.translation.datamodel import mappings
from smtmc.frontends.python.translation.datamodel.dispatch import (
    apply_operation,
    call_special_method,
    split_enum_members,
)
from smtmc.frontends.python.translation.datamodel.operators import (
    BYTES,
    SET_TYPES,
    convert_to_integer,
    fold_constants,
    get_item_shape,
    get_mapping_function,
    require_core_equality,
    translate_concatenation,
    translate_equality,
    translate_truth,
    unwrap_collection,
)
from smtmc.frontends.python.translation.datamodel.subscripts import translate_subscript
from smtmc.frontends.python.translation.prelude import binary
from smtmc.model.terms import Fold, Symbol, Term, make_let

_UNROLLABLE_TYPES = (tuple, list, range, str, bytes, frozenset, set, dict, frozendict, EnumType)


def create_iterator(execution: SymbolicExecution, compute: Callable[[], Stream]) -> Stream:
    """Return an iterator with the steps from `compute`, and the older locations that `compute` reads."""
    execution.charge_work()
    start_time, read_count = execution.work_count, len(execution.reads)
    computed = compute()
    reads = {
        location: value
        for location, value in execution.reads[read_count:]
        if location[0].creation_index < start_time
    }
    execution.reads[read_count:] = reads.items()
    return Stream(computed.steps, computed.is_ordered, reads, execution.path_condition, execution.repetition)


def create_stream(execution: SymbolicExecution, value: PythonValue) -> Stream:
    """Return the stream of the items of `value`. If `value` is an iterator, this consumes it."""
    return create_iterator(execution, partial(_compute_stream, execution, value))


def check_unchanged(execution: SymbolicExecution, stream: Stream) -> None:
    for location, value in stream.reads.items():
        if execution.get_current_value(location, stream.path) is not value:
            subject = f"the variable {location[1]}" if location[1] else f"a {get_type_name(location[0])}"
            raise UntranslatableError(f"a change to {subject} before an iterator that reads it is exhausted")


def check_unrolled_count(item_count: int) -> None:
    if item_count > TUNING.max_unrolled_items:
        raise UntranslatableError(f"a loop over more than {TUNING.max_unrolled_items:,} values")


def _compute_stream(execution: SymbolicExecution, value: PythonValue) -> Stream:
    if not isinstance(value, UnionValue):
        return cast(
            Stream,
            apply_operation(
                execution,
                "iter",
                partial(_convert_to_stream, execution),
                value,
                folds_constants=isinstance(value, _UNROLLABLE_TYPES),
            ),
        )
    steps: StreamSteps = []
    is_ordered, choice = True, object()
    for test, alternative in execution.filter_feasible(value.alternatives):
        # A value that is not iterable raises now, and not at the first item.
        with execution.override_attributes(path_condition=execution.path_condition), suppress(DeadPathError):
            execution.assume_condition(test)
            stream = create_stream(execution, alternative)
            steps.append(ConditionalStep(test, stream.steps, choice))
            is_ordered &= stream.is_ordered
    return Stream(steps, is_ordered)


def _convert_to_stream(execution: SymbolicExecution, value: PythonValue) -> Stream:
    if isinstance(value, Stream):
        if value.repetition is not execution.repetition:
            raise UntranslatableError("an iterator that is used more than once")
        check_unchanged(execution, value)
        execution.record_reads(value.reads)
        value.repetition = None
        return Stream(value.steps, value.is_ordered)
    if isinstance(value, RangeValue):
        return _convert_range(execution, value)
    if isinstance(value, ObjectValue):
        iterator = call_special_method(execution, "__iter__", value)
        if not all(isinstance(alternative, Stream) for alternative in list_alternatives(iterator)):
            raise UntranslatableError(f"{value.cls.__name__}.__iter__, which returns no built-in iterator")
        return _compute_stream(execution, iterator)
    if isinstance(value, DictView):
        return _convert_view(execution, value)
    if mappings.is_mapping(value):
        return _convert_view(execution, DictView(value, "keys"))
    if (content := unwrap_collection(execution, value)) is not value:
        return _compute_stream(execution, content)
    collection: Any = value.items if isinstance(value, TupleValue) else value
    if is_concrete(collection) and isinstance(collection, _UNROLLABLE_TYPES):
        # `len` overflows on a huge range.
        check_unrolled_count(
            len(collection[: TUNING.max_unrolled_items + 1] if isinstance(collection, range) else collection)
        )
        if execution.symmetry.permutes_items(collection):
            elements = frozenset(collection)
            [kind] = execution.infer_shape(elements)
            return _convert_to_stream(execution, TermValue(execution.convert_to_term(elements), kind))
        is_ordered = not isinstance(collection, SET_TYPES) or len(collection) < 2
        return Stream([YieldStep(item) for item in sort_if_unordered(collection)], is_ordered)
    if not (isinstance(value, TermValue) and get_python_type(value) in (tuple, frozenset)):
        raise UntranslatableError(f"an iteration over this {get_type_name(value)}")
    symbol, shape = Symbol("item"), get_item_shape(execution, value)
    if get_python_type(value) is frozenset:
        return Stream(
            [LoopStep(symbol, value.term, False, [YieldStep(execution.wrap_term(symbol, shape))])],
            is_ordered=False,
        )
    make_op = execution.factory.make_op

    def get_item(position: Term) -> PythonValue:
        return execution.wrap_term(make_op("apply", value.term, position), shape)

    if execution.max_argument_length is not None:
        return _unroll_positions(execution, make_op("length", value.term), get_item)
    return Stream([LoopStep(symbol, make_op("domain", value.term), True, [YieldStep(get_item(symbol))])])


def _convert_range(execution: SymbolicExecution, numbers: RangeValue) -> Stream:
    make_op, symbol, step = execution.factory.make_op, Symbol("number"), numbers.step
    start, stop = (convert_to_integer(execution, bound) for bound in (numbers.start, numbers.stop))
    if step == 1 and execution.max_argument_length is None:
        interval = make_op("interval", start, make_op("sub", stop, 1))
        return Stream([LoopStep(symbol, interval, True, [YieldStep(execution.wrap_integer(symbol))])])
    distance = make_op("sub", stop, start) if step > 0 else make_op("sub", start, stop)
    count = make_op("div", make_op("add", distance, abs(step) - 1), abs(step))

    def get_number(position: Term) -> PythonValue:
        return execution.wrap_integer(
            make_op("add", start, make_op("mul", make_op("sub", position, 1), step))
        )

    if execution.max_argument_length is not None:
        return _unroll_positions(execution, count, get_number)
    return Stream([LoopStep(symbol, make_op("interval", 1, count), True, [YieldStep(get_number(symbol))])])


def _unroll_positions(
    execution: SymbolicExecution, count: Term, get_item: Callable[[Term], PythonValue]
) -> Stream:
    """Return the items at the positions 1 to `count`. Without a static bound, `unwind` is the limit."""
    assert execution.unwind is not None and execution.max_argument_length is not None
    factory, default_limit = execution.factory, max(execution.unwind, execution.max_argument_length)
    limit = int(min(estimate_maximum(count, execution.max_argument_length), default_limit))
    steps: StreamSteps = [
        ConditionalStep(
            factory.make_op("le", position, count), [YieldStep(get_item(factory.make_constant(position)))]
        )
        for position in range(1, limit + 1)
    ]
    # The limit is verified, so the estimate is not trusted.
    execution.unwound_loops.append(None)
    return Stream([*steps, FailureStep(factory.make_op("lt", limit, count), TranslationLimit)])


def _convert_view(execution: SymbolicExecution, view: DictView) -> Stream:
    def select_part(pair: PythonValue) -> PythonValue:
        return pair if view.part == "items" else translate_subscript(execution, pair, view.part == "values")

    def convert_entries(entries: PythonValue) -> Stream:
        if get_python_type(entries) is tuple:
            return _compute_stream(execution, entries)
        key_shape, value_shape = mappings.get_entry_shapes(execution, entries)
        if not key_shape:
            return Stream([])
        make_op, symbol, function = (
            execution.factory.make_op,
            Symbol("key"),
            get_mapping_function(execution, entries),
        )
        key, value = (
            execution.wrap_term(symbol, key_shape),
            execution.wrap_term(make_op("apply", function, symbol), value_shape),
        )
        steps: StreamSteps = [YieldStep(make_tuple([key, value]))]
        return Stream([LoopStep(symbol, make_op("domain", function), False, steps)], is_ordered=False)

    entries = mappings.get_entries(execution, view.mapping)
    alternatives = (
        entries.alternatives if isinstance(entries, UnionValue) else [(execution.factory.true, entries)]
    )
    sources = [
        (test, convert_entries(alternative)) for test, alternative in execution.filter_feasible(alternatives)
    ]
    steps: StreamSteps = [ConditionalStep(test, source.steps) for test, source in sources]
    is_ordered = all(source.is_ordered for _, source in sources)
    return map_stream(
        execution, Stream(sources[0][1].steps if len(sources) == 1 else steps, is_ordered), select_part
    )


def convert_failures(execution: SymbolicExecution, failures: list[Failure]) -> StreamSteps:
    failure_steps: StreamSteps = []
    for _, group in groupby(failures, lambda failure: id(failure.exception)):
        equivalent_failures = list(group)
        condition, exception = execution.join_failures(equivalent_failures)
        # A generator turns StopIteration into RuntimeError, but a list comprehension does not.
        is_converted = any(issubclass(cls, StopIteration) for cls in exception.classes)
        failure_steps.append(
            FailureStep(condition, UnknownException if is_converted else equivalent_failures[0].exception)
        )
    return failure_steps


def guard_stream(execution: SymbolicExecution, test: Term, compute: Callable[[], Stream]) -> Stream:
    """Return the stream that `compute` creates under `test`, preceded by any failure of `compute`."""
    with execution.override_attributes(path_condition=execution.path_condition):
        execution.assume_condition(test)
        stream, failures = execution.collect_failures(compute)
    failure_steps = convert_failures(execution, failures)
    return (
        Stream(failure_steps + stream.steps, stream.is_ordered)
        if isinstance(stream, Stream)
        else Stream(failure_steps)
    )


def flat_map_stream(
    execution: SymbolicExecution, source: Stream, expand: Callable[[PythonValue], Stream]
) -> Stream:
    """Return `source` with each item replaced by the stream `expand(item)`."""
    is_result_ordered = source.is_ordered

    def expand_steps(steps: StreamSteps, test: Term) -> Iterator[StreamStep]:
        nonlocal is_result_ordered
        for step in steps:
            match step:
                case YieldStep(value):
                    stream = guard_stream(execution, test, partial(expand, value))
                    is_result_ordered &= stream.is_ordered
                    yield from stream.steps
                case ConditionalStep(guard, inner_steps):
                    yield ConditionalStep(
                        guard,
                        list(expand_steps(inner_steps, execution.factory.make_conjunction([test, guard]))),
                    )
                case LoopStep(symbol, domain, is_ordered, inner_steps):
                    with execution.override_attributes(repetition=object()):
                        steps = list(expand_steps(inner_steps, test))
                    yield LoopStep(symbol, domain, is_ordered, steps)
                case FailureStep():
                    yield step

    with execution.override_attributes(barrier=object()):
        steps = list(expand_steps(source.steps, execution.factory.true))
    return Stream(steps, is_result_ordered)


def map_stream(
    execution: SymbolicExecution, source: Stream, function: Callable[[PythonValue], PythonValue]
) -> Stream:
    return flat_map_stream(execution, source, lambda item: Stream([YieldStep(function(item))]))


def require_ordered_steps(stream: Stream) -> StreamSteps:
    if not stream.is_ordered:
        raise UntranslatableError(
            "a result that may depend on the order of a set or a frozendict; sort it first"
        )
    return stream.steps


def iterate_yielded_values(steps: StreamSteps) -> Iterator[PythonValue]:
    for step in steps:
        if isinstance(step, YieldStep):
            yield step.value
        elif not isinstance(step, FailureStep):
            yield from iterate_yielded_values(step.steps)


def may_yield_mutable(steps: StreamSteps) -> bool:
    def is_mutable(value: PythonValue) -> bool:
        if isinstance(value, RecordValue):
            return any(map(is_mutable, value.fields.values()))
        if isinstance(value, TupleValue | UnionValue) and value.term is None:
            return any(map(is_mutable, get_tuple_items(value) or list_alternatives(value)))
        return isinstance(value, MutableCell | ObjectValue)

    return any(map(is_mutable, iterate_yielded_values(steps)))


def _has_loop(steps: StreamSteps) -> bool:
    return any(
        isinstance(step, LoopStep) or (isinstance(step, ConditionalStep) and _has_loop(step.steps))
        for step in steps
    )


def can_fail(steps: StreamSteps) -> bool:
    return any(
        isinstance(step, FailureStep)
        or (isinstance(step, ConditionalStep | LoopStep) and can_fail(step.steps))
        for step in steps
    )


def can_raise(items: PythonValue) -> bool:
    """Return whether `items` may be an iterator that raises."""
    return any(
        isinstance(alternative, Stream) and can_fail(alternative.steps)
        for alternative in list_alternatives(items)
    )


def mark_failures(steps: StreamSteps) -> StreamSteps:
    """Return `steps` with each item in a 1-tuple, and the item None instead of each failure."""

    def mark_step(step: StreamStep) -> StreamStep:
        match step:
            case YieldStep(value):
                return YieldStep(make_tuple([value]))
            case FailureStep(test):
                return ConditionalStep(test, [YieldStep(None)])
        return replace(step, steps=mark_failures(step.steps))

    return list(map(mark_step, steps))


def infer_item_shape(execution: SymbolicExecution, steps: StreamSteps) -> Shape:
    return join_shapes(map(execution.infer_shape, iterate_yielded_values(steps)))


def _summarize_exceptions(steps: StreamSteps) -> OpaqueException:
    return OpaqueException(
        frozenset[type]().union(
            *(
                get_exception_classes(
                    step.exception if isinstance(step, FailureStep) else _summarize_exceptions(step.steps)
                )
                for step in steps
                if not isinstance(step, YieldStep)
            )
        )
    )


def raise_failures(execution: SymbolicExecution, stream: Stream) -> None:
    """Fail where an exhaustive iteration of `stream` does."""

    def raise_in_order(steps: StreamSteps, guards: tuple[Term, ...]) -> None:
        for step in steps:
            if isinstance(step, ConditionalStep):
                raise_in_order(step.steps, (*guards, step.test))
            elif not isinstance(step, YieldStep):
                test = execution.factory.make_conjunction(
                    [*guards, build_failure_condition(execution, [step])]
                )
                execution.fail_if(
                    test, step.exception if isinstance(step, FailureStep) else _summarize_exceptions([step])
                )

    if execution.catching_scope and stream.is_ordered:
        raise_in_order(stream.steps, ())
    else:
        execution.fail_if(
            build_failure_condition(execution, stream.steps), _summarize_exceptions(stream.steps)
        )


def build_failure_condition(
    execution: SymbolicExecution,
    steps: StreamSteps,
    build_stop_condition: Callable[[StreamSteps], Term] | None = None,
) -> Term:
    """Return the condition under which `steps` fail. No step runs after `build_stop_condition` holds."""
    factory, failure_condition = execution.factory, execution.factory.false
    for step in reversed(steps):
        match step:
            case FailureStep(test):
                step_failure = test
            case ConditionalStep(test, inner_steps):
                step_failure = factory.make_conjunction(
                    [test, build_failure_condition(execution, inner_steps, build_stop_condition)]
                )
            case LoopStep(symbol, domain, _, inner_steps):
                body_failure = build_failure_condition(execution, inner_steps, build_stop_condition)
                step_failure = factory.make_binder("exists", symbol, domain, body_failure)
                if build_stop_condition and step_failure is not factory.false:
                    first_item = factory.make_binder(
                        "choose",
                        symbol,
                        domain,
                        factory.make_disjunction([body_failure, build_stop_condition(inner_steps)]),
                    )
                    step_failure = factory.make_conjunction(
                        [step_failure, make_let(symbol, first_item, body_failure)]
                    )
            case _:
                step_failure = factory.false
        continues = (
            factory.make_not(build_stop_condition([step]))
            if build_stop_condition and failure_condition is not factory.false
            else factory.true
        )
        failure_condition = factory.make_disjunction(
            [step_failure, factory.make_conjunction([continues, failure_condition])]
        )
    return failure_condition


def build_existential(
    execution: SymbolicExecution, source: Stream, predicate: Callable[[PythonValue], Term]
) -> Term:
    """Return whether an item of `source` satisfies `predicate`, stopping at the first that does."""
    factory = execution.factory

    def build_any_condition(steps: StreamSteps) -> Term:
        return factory.make_disjunction(map(build_step_condition, steps))

    def build_step_condition(step: StreamStep) -> Term:
        match step:
            case YieldStep(value):
                return execution.convert_to_term(value)
            case ConditionalStep(guard, inner_steps):
                return factory.make_conjunction([guard, build_any_condition(inner_steps)])
            case LoopStep(symbol, domain, _, inner_steps):
                return factory.make_binder("exists", symbol, domain, build_any_condition(inner_steps))
        return factory.false

    results = map_stream(execution, source, lambda item: execution.wrap_boolean(predicate(item)))
    # In a set, any element may come first.
    execution.fail_if(
        build_failure_condition(
            execution, results.steps, build_any_condition if results.is_ordered else None
        ),
        _summarize_exceptions(results.steps),
    )
    return build_any_condition(results.steps)


def collect_set(execution: SymbolicExecution, value: PythonValue) -> PythonValue:
    """Return `frozenset(value)`."""
    factory = execution.factory

    def build_union(steps: StreamSteps) -> Term:
        result = factory.make_op(
            "set", *(execution.convert_to_term(step.value) for step in steps if isinstance(step, YieldStep))
        )
        for step in steps:
            match step:
                case ConditionalStep(test, inner_steps):
                    result = factory.make_op(
                        "union",
                        result,
                        factory.make_ite(test, build_union(inner_steps), factory.make_op("set")),
                    )
                case LoopStep(symbol, domain, _, inner_steps):
                    result = factory.make_op("union", result, build_image(symbol, domain, inner_steps))
        return result

    def build_image(symbol: Symbol, domain: Term, steps: StreamSteps) -> Term:
        match [step for step in steps if not isinstance(step, FailureStep)]:
            case [ConditionalStep(test, inner_steps)]:
                return build_image(symbol, factory.make_binder("filter", symbol, domain, test), inner_steps)
            case [YieldStep(item)]:
                return factory.make_binder("map", symbol, domain, execution.convert_to_term(item))
        return factory.make_op("flatten", factory.make_binder("map", symbol, domain, build_union(steps)))

    if not isinstance(value, UnionValue) and get_python_type(value) in SET_TYPES:
        return unwrap_collection(execution, value)
    source = create_stream(execution, value)
    steps = source.steps
    raise_failures(execution, source)
    if all(isinstance(step, YieldStep) and is_concrete(step.value) for step in steps):
        return fold_constants(execution, frozenset, list(iterate_yielded_values(steps)))
    shape = infer_item_shape(execution, steps)
    require_core_equality(execution, shape)
    return execution.wrap_collection_term(build_union(steps), frozenset, shape)


def collect_tuple(execution: SymbolicExecution, value: PythonValue) -> PythonValue:
    """Return `tuple(value)`."""
    factory = execution.factory

    def append_steps(sequence: Term, steps: StreamSteps) -> Term:
        for step in steps:
            match step:
                case YieldStep(item):
                    sequence = factory.make_op("append", sequence, execution.convert_to_term(item))
                case ConditionalStep(test, inner_steps):
                    sequence = factory.make_ite(test, append_steps(sequence, inner_steps), sequence)
                case LoopStep(symbol, domain, _, inner_steps):
                    accumulator = Symbol("items")
                    sequence = Fold(
                        accumulator,
                        symbol,
                        sequence,
                        factory.make_op("sorted", domain),
                        append_steps(accumulator, inner_steps),
                    )
        return sequence

    def append_unrolled(sequence: PythonValue, steps: StreamSteps) -> PythonValue:
        """Return a union of tuples of known lengths, whose items need not be immutable data."""
        for step in steps:
            match step:
                case YieldStep(item):
                    sequence = translate_concatenation(execution, sequence, make_tuple([item]))
                case ConditionalStep(test, inner_steps):
                    unchanged = partial(append_unrolled, sequence, [])
                    sequence = execution.execute_branch(
                        test, partial(append_unrolled, sequence, inner_steps), unchanged
                    )
        return sequence

    def collect_items(value: PythonValue) -> PythonValue:
        view = DictView(value, "keys") if mappings.is_mapping(value) else value
        if isinstance(view, DictView) and isinstance(
            entries := mappings.get_entries(execution, view.mapping), UnionValue
        ):
            # Each number of entries gives a tuple of known length.
            return execution.dispatch_on_types(
                lambda entries: collect_items(DictView(execution.create_cell(dict, entries), view.part)),
                entries,
            )
        content = unwrap_collection(execution, value)
        if get_python_type(value) not in SET_TYPES and (
            content is not value or get_python_type(value) is tuple
        ):
            return content
        steps = require_ordered_steps(create_stream(execution, value))
        raise_failures(execution, Stream(steps))
        if all(isinstance(step, YieldStep | FailureStep) for step in steps):
            return make_tuple(iterate_yielded_values(steps))
        if execution.max_argument_length is not None and not _has_loop(steps):
            return append_unrolled((), steps)
        return execution.wrap_collection_term(
            append_steps(factory.make_constant(()), steps), tuple, infer_item_shape(execution, steps)
        )

    return execution.dispatch_on_types(collect_items, value)


def translate_containment(execution: SymbolicExecution, item: PythonValue, container: PythonValue) -> Term:
    factory = execution.factory

    def translate_range_membership(item: PythonValue, start: PythonValue, stop: PythonValue) -> PythonValue:
        if item is None:
            return False
        number = convert_to_integer(execution, item)
        return execution.wrap_boolean(
            factory.make_conjunction(
                [
                    factory.make_op("le", convert_to_integer(execution, start), number),
                    factory.make_op("lt", number, convert_to_integer(execution, stop)),
                ]
            )
        )

    def translate_membership(item: PythonValue, container: PythonValue) -> PythonValue:
        cls = get_python_type(container)
        if isinstance(container, ObjectValue):
            return call_special_method(execution, "__contains__", container, item)
        if isinstance(container, DictView) and container.part == "keys":
            return translate_membership(item, container.mapping)
        if mappings.is_mapping(container):
            return mappings.look_up_key(execution, container, item, lambda: False, lambda _: True)
        if cls in BYTES and not is_concrete(item, container):
            return execution.translate_call(binary.contains, container, item)
        if isinstance(container, Iterator):
            raise UntranslatableError("`in` on an iterator that outlives the call")
        elements = unwrap_collection(execution, container) if cls in SET_TYPES else container
        if is_concrete(item, elements):
            return fold_constants(execution, lambda: item in elements)
        if cls is range and container.step == 1:
            return split_enum_members(
                execution, translate_range_membership, item, container.start, container.stop
            )
        if cls in (*SET_TYPES, DictView):
            # This rejects an unhashable item.
            shape = execution.infer_shape(item)
            if cls in SET_TYPES and execution.shapes.has_core_equality(
                join_shapes([shape, get_item_shape(execution, elements)])
            ):
                return execution.wrap_boolean(
                    factory.make_op(
                        "contains", execution.convert_to_term(item), execution.convert_to_term(elements)
                    )
                )
        return execution.wrap_boolean(
            build_existential(
                execution, create_stream(execution, container), partial(translate_equality, execution, item)
            )
        )

    def dispatch_on_container(item: PythonValue, container: PythonValue) -> PythonValue:
        return execution.dispatch_on_types(partial(translate_membership, item), container)

    return translate_truth(
        execution,
        apply_operation(execution, "in", dispatch_on_container, item, container, folds_constants=True),
    )
