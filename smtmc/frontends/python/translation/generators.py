"""Translation of generator functions. The body runs at the call, as it can change no older object."""

import ast
from collections.abc import Callable
from functools import cache

from smtmc.frontends.python.modeling.sources import FunctionNode
from smtmc.frontends.python.translation import loops
from smtmc.frontends.python.translation.core.execution import GeneratorFrame, SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import UntranslatableError
from smtmc.frontends.python.translation.core.symbolic import (
    ConditionalStep,
    PythonValue,
    Stream,
    StreamSteps,
    YieldStep,
    is_concrete,
)
from smtmc.frontends.python.translation.datamodel import streams


@cache
def has_yield(node: FunctionNode) -> bool:
    def contains_yield(child: ast.AST) -> bool:
        if isinstance(child, FunctionNode):
            return False
        return isinstance(child, ast.Yield | ast.YieldFrom) or any(
            map(contains_yield, ast.iter_child_nodes(child))
        )

    return any(map(contains_yield, ast.iter_child_nodes(node)))


def create_generator(execution: SymbolicExecution, execute_body: Callable[[], PythonValue]) -> Stream:
    def compute_steps() -> Stream:
        frame = GeneratorFrame(
            len(execution.path_condition), execution.repetition, execution.catching_scope, []
        )
        with execution.override_attributes(generator=frame, barrier=object(), handled_exception=None):
            failures = execution.collect_failures(execute_body)[1]
        steps: StreamSteps = []
        start = 0
        for failure_count, step in frame.yields:
            steps += [*streams.convert_failures(execution, failures[start:failure_count]), step]
            start = failure_count
        return Stream(steps + streams.convert_failures(execution, failures[start:]))

    return streams.create_iterator(execution, compute_steps)


def yield_value(execution: SymbolicExecution, value: PythonValue) -> None:
    frame = execution.generator
    assert frame
    if execution.repetition is not frame.repetition or execution.catching_scope is not frame.catching_scope:
        raise UntranslatableError("a `yield` in a `try` or in a loop of varying length")
    if not is_concrete(value):
        # The generator could change a mutable value after its consumer has seen it, and vice versa.
        execution.infer_shape(value)
    test = execution.factory.make_conjunction(execution.path_condition[frame.path_length :])
    step = YieldStep(value)
    frame.yields.append(
        (
            execution.count_failures(),
            step if test is execution.factory.true else ConditionalStep(test, [step]),
        )
    )


def yield_items(execution: SymbolicExecution, items: PythonValue) -> None:
    source = streams.create_stream(execution, items)
    loops.execute_for(execution, source, lambda item: yield_value(execution, item), lambda: None)
