"""Translation of comprehensions and generator expressions."""

import ast
import dataclasses
from collections.abc import Callable
from functools import partial

from smtmc.frontends.python.translation import loops
from smtmc.frontends.python.translation.core.execution import SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import UntranslatableError
from smtmc.frontends.python.translation.core.symbolic import (
    ConditionalStep,
    FunctionScope,
    PythonValue,
    Stream,
    YieldStep,
    make_tuple,
)
from smtmc.frontends.python.translation.datamodel import streams
from smtmc.frontends.python.translation.datamodel.library import build_collection
from smtmc.frontends.python.translation.statements import assign_target

_ADDING_METHODS: dict[type, str] = {list: "append", set: "add", dict: "update"}


def _get_target_names(element: ast.expr, clauses: list[ast.comprehension]) -> frozenset[str]:
    """Return the variables that `clauses` bind. Reject one bound twice, as it carries values across items."""
    targets = [name for clause in clauses for name in _find_names([clause.target], ast.Store)]
    loaded = _find_names([element, *clauses[0].ifs, *clauses[1:]], ast.Load)
    if repeated := [name for name in targets if targets.count(name) > 1 and name in loaded]:
        raise UntranslatableError(f"a comprehension that assigns {repeated[0]} in two clauses")
    return frozenset(targets)


def _find_names(nodes: list[ast.AST], context: type) -> set[str]:
    descendants = [descendant for node in nodes for descendant in ast.walk(node)]
    return {
        descendant.id
        for descendant in descendants
        if isinstance(descendant, ast.Name) and isinstance(descendant.ctx, context)
    }


def create_generator(
    execution: SymbolicExecution, element: ast.expr, clauses: list[ast.comprehension], iterable: PythonValue
) -> Stream:
    """Return the iterator over `element`. `iterable` is the value of the first clause."""
    return streams.create_iterator(
        execution, partial(_execute_clauses, execution, element, clauses, iterable)
    )


def build_comprehension(
    execution: SymbolicExecution,
    cls: type,
    element: ast.expr,
    clauses: list[ast.comprehension],
    consume: Callable[[PythonValue], PythonValue] | None = None,
) -> PythonValue:
    """Return the list, set or dict of `element`, which for a dict is a pair, or what `consume` makes of it.

    A generator gives the smaller terms, but its body can change no object, and its items stay read-only.
    """
    source = streams.create_stream(execution, execution.translate_expression(clauses[0].iter))
    try:
        with execution.revert_if_untranslatable():
            generator = create_generator(execution, element, clauses, dataclasses.replace(source))
            if streams.may_yield_mutable(generator.steps):
                raise UntranslatableError("a comprehension of mutable objects")
            return consume(generator) if consume else build_collection(cls, execution, generator)
    except UntranslatableError:
        if isinstance(element, ast.Starred) or not source.is_ordered:
            raise
    collection = build_collection(cls, execution)
    add_item = execution.translate_attribute(collection, _ADDING_METHODS[cls])

    def add_element() -> None:
        item = execution.translate_expression(element)
        execution.translate_call(add_item, make_tuple([item]) if cls is dict else item)

    scope, failure_count = _create_scope(execution, element, clauses), execution.count_failures()
    with execution.override_attributes(scope=scope):
        try:
            _execute_loops(execution, clauses, source, add_element)
        finally:
            classes = execution.join_failures(execution.list_failures(failure_count))[1].classes
            if consume and any(issubclass(cls, StopIteration) for cls in classes):
                raise UntranslatableError("a possible StopIteration inside a generator expression")
    scope.names = {}
    return consume(collection) if consume else collection


def _execute_loops(
    execution: SymbolicExecution, clauses: list[ast.comprehension], source: Stream, body: Callable[[], None]
) -> None:
    """Execute `body` in the nested loops of `clauses`, the first of which is over `source`."""

    def apply_filters(conditions: list[ast.expr]) -> None:
        if conditions:
            condition = execution.translate_condition(conditions[0])
            execution.execute_branch(condition, partial(apply_filters, conditions[1:]), lambda: None)
        elif clauses[1:]:
            inner_source = streams.create_stream(execution, execution.translate_expression(clauses[1].iter))
            _execute_loops(execution, clauses[1:], inner_source, body)
        else:
            body()

    def execute_iteration(item: PythonValue) -> None:
        assign_target(execution, clauses[0].target, item)
        apply_filters(clauses[0].ifs)

    loops.execute_for(execution, source, execute_iteration, lambda: None)


def _create_scope(
    execution: SymbolicExecution, element: ast.expr, clauses: list[ast.comprehension]
) -> FunctionScope:
    names = _get_target_names(element, clauses)
    return FunctionScope(execution.scope.function, names, {}, execution.scope, execution.work_count)


def _execute_clauses(
    execution: SymbolicExecution, element: ast.expr, clauses: list[ast.comprehension], iterable: PythonValue
) -> Stream:
    scope = _create_scope(execution, element, clauses)

    def expand_clause(source: Stream, index: int) -> Stream:
        outer_names = scope.names

        def expand_item(item: PythonValue) -> Stream:
            scope.names = outer_names
            assign_target(execution, clauses[index].target, item)
            return apply_filters(index, clauses[index].ifs)

        return streams.flat_map_stream(execution, source, expand_item)

    def apply_filters(index: int, conditions: list[ast.expr]) -> Stream:
        if conditions:
            condition = execution.translate_condition(conditions[0])
            if condition is execution.factory.false:
                return Stream([])
            filtered = streams.guard_stream(
                execution, condition, partial(apply_filters, index, conditions[1:])
            )
            return (
                filtered
                if condition is execution.factory.true
                else Stream([ConditionalStep(condition, filtered.steps)], filtered.is_ordered)
            )
        if clauses[index + 1 :]:
            return expand_clause(
                streams.create_stream(execution, execution.translate_expression(clauses[index + 1].iter)),
                index + 1,
            )
        if isinstance(element, ast.Starred):
            return streams.create_stream(execution, execution.translate_expression(element.value))
        return Stream([YieldStep(execution.translate_expression(element))])

    with execution.override_attributes(scope=scope):
        stream = expand_clause(streams.create_stream(execution, iterable), 0)
    # A closure or an iterator that was created here would see only the last item.
    scope.names = {}
    return stream
