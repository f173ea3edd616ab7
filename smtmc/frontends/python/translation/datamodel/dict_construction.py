"""Builds the entries of a dict from a mapping or an iterable of pairs."""

from smtmc.frontends.python.translation.core.execution import SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import UntranslatableError
from smtmc.frontends.python.translation.core.symbolic import (
    ConditionalStep,
    FailureStep,
    LoopStep,
    ObjectValue,
    PythonValue,
    Stream,
    StreamSteps,
    YieldStep,
    get_tuple_items,
    is_concrete,
)
from smtmc.frontends.python.translation.datamodel import mappings
from smtmc.frontends.python.translation.datamodel.operators import (
    fold_constants,
)
from smtmc.frontends.python.translation.datamodel.streams import (
    create_stream,
    iterate_yielded_values,
    raise_failures,
)
from smtmc.frontends.python.translation.prelude import containers, dicts
from smtmc.model.terms import Symbol, Term


def collect_entries(execution: SymbolicExecution, value: PythonValue) -> PythonValue:
    """Return the entries of `dict(value)`."""

    def collect_from(value: PythonValue) -> PythonValue:
        if isinstance(value, ObjectValue) and issubclass(value.cls, containers.DictWrapper):
            return collect_entries(execution, execution.translate_attribute(value, "_entries"))
        if mappings.is_mapping(value):
            return mappings.get_entries(execution, value)
        if isinstance(value, ObjectValue) and hasattr(value.cls, "keys"):
            raise UntranslatableError(f"a dict of a {value.cls.__name__}")
        source = create_stream(execution, value)
        if not source.is_ordered:
            return _collect_unordered_entries(execution, source)
        cell = execution.create_cell(dict, ())
        if source.steps:
            execution.translate_call(dicts.update, cell, source)
        return cell.content

    return execution.dispatch_on_types(collect_from, value)


def _collect_unordered_entries(execution: SymbolicExecution, source: Stream) -> PythonValue:
    """The last value of a key depends on the order, so no key may occur twice."""
    factory = execution.factory
    error = UntranslatableError("a dict whose keys may repeat, in the order of a set")

    def get_pair(value: PythonValue) -> tuple[PythonValue, ...]:
        if len(items := get_tuple_items(value) or ()) != 2:
            raise error
        return items

    def build_function(symbol: Symbol, domain: Term, steps: StreamSteps) -> PythonValue:
        match [step for step in steps if not isinstance(step, FailureStep)]:
            case [ConditionalStep(test, inner_steps)]:
                return build_function(
                    symbol, factory.make_binder("filter", symbol, domain, test), inner_steps
                )
            case [YieldStep(pair)] if execution.convert_to_term(get_pair(pair)[0]) is symbol:
                function = factory.make_binder(
                    "function", symbol, domain, execution.convert_to_term(get_pair(pair)[1])
                )
                return mappings.wrap_function(
                    execution, function, *map(execution.infer_shape, get_pair(pair))
                )
        raise error

    def add_steps(entries: PythonValue, steps: StreamSteps) -> PythonValue:
        for step in steps:
            match step:
                case YieldStep(pair):
                    entries = mappings.add_entry(execution, entries, *get_pair(pair))
                case ConditionalStep(test, inner_steps):
                    extended = add_steps(entries, inner_steps)
                    entries = execution.merge_values([(test, extended), (factory.make_not(test), entries)])
                case LoopStep():
                    raise error
        return entries

    raise_failures(execution, source)
    match [step for step in source.steps if not isinstance(step, FailureStep)]:
        case [LoopStep(symbol, domain, _, steps)]:
            return build_function(symbol, domain, steps)
    keys = [get_pair(pair)[0] for pair in iterate_yielded_values(source.steps)]
    if not is_concrete(*keys) or fold_constants(execution, lambda: len(set(keys))) < len(keys):
        raise error
    return add_steps(frozendict(), source.steps)
