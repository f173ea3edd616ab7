"""Translation of `try` statements."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from smtmc.frontends.python.translation.core.execution import (
    EarlyExits,
    ExecutionPath,
    SymbolicExecution,
)
from smtmc.frontends.python.translation.core.shapes import UntranslatableError
from smtmc.frontends.python.translation.core.symbolic import (
    UNBOUND,
    OpaqueException,
    PythonValue,
    TranslationLimit,
    UnionValue,
    UnknownException,
    get_exception_classes,
)
from smtmc.model.terms import Term

type Block = Callable[[], None]


class Handler(NamedTuple):
    """`get_classes` evaluates the expression after `except`, and `execute` takes the exception."""

    get_classes: Callable[[], PythonValue]
    execute: Callable[[PythonValue], None]


class _Exit(NamedTuple):
    """A way out of a block, which is taken if `test` holds. Without `paths`, execution continues after it."""

    test: Term
    names: dict[str, PythonValue]
    value: PythonValue
    paths: list[ExecutionPath] | None = None


def _run_protected(execution: SymbolicExecution, body: Block) -> tuple[list[_Exit], list[_Exit]]:
    """Execute `body`. Return its exits without an exception, and those with one, which is their value."""
    start, outer_exits, exits, completed = execution.path_condition, execution.exits, EarlyExits(), []

    def execute_body() -> None:
        body()
        completed.append(execution.capture_path())

    with execution.override_attributes(exits=exits, catching_scope=execution.scope):
        failures = execution.collect_failures(execute_body)[1]
    has_no_failure, first_failures = execution.rewind_to_failures(failures)
    conjoin = execution.factory.make_conjunction
    normal_exits = [
        _Exit(conjoin([has_no_failure, *path.path[len(start) :]]), path.names, path.value, destination)
        for paths, destination in (
            (completed, None),
            (exits.returns, outer_exits.returns),
            (exits.breaks, outer_exits.breaks),
            (exits.continues, outer_exits.continues),
        )
        for path in paths
    ]
    exceptional_exits = [
        _Exit(conjoin([test, guard]), failure.names or {}, exception)
        for test, failure in first_failures
        for guard, exception in (
            failure.exception.alternatives
            if isinstance(failure.exception, UnionValue)
            else [(execution.factory.true, failure.exception)]
        )
    ]
    return normal_exits, exceptional_exits


def _is_caught(exception: PythonValue, classes: Any) -> bool:
    members = classes if type(classes) is tuple else (classes,)
    if not all(type(cls) is type and issubclass(cls, BaseException) for cls in members):
        raise UntranslatableError("an `except` clause that does not name constant exception classes")
    possible_classes = get_exception_classes(exception)
    matches = {issubclass(cls, members) for cls in possible_classes}
    if len(matches) > 1 or UnknownException in possible_classes:
        raise UntranslatableError("a handler for an exception whose class is not tracked")
    return True in matches


def _merge_exits(
    execution: SymbolicExecution, exits: Sequence[_Exit], action: Callable[[PythonValue], None]
) -> tuple[Term, Block]:
    """Return a branch that calls `action` with the value of the one of `exits` that is taken."""

    def execute_action() -> None:
        execution.scope.names = execution.merge_names([(entry.test, entry.names) for entry in exits])
        action(execution.merge_values([(entry.test, entry.value) for entry in exits]))

    return execution.factory.make_disjunction(entry.test for entry in exits), execute_action


def _instantiate(exception: PythonValue) -> PythonValue:
    return OpaqueException(frozenset([exception])) if isinstance(exception, type) else exception


def execute_try(
    execution: SymbolicExecution, body: Block, handlers: Sequence[Handler], otherwise: Block
) -> None:
    def leave_body(paths: list[ExecutionPath] | None, value: PythonValue) -> None:
        otherwise() if paths is None else execution.exit_path(paths, value)

    def is_handled(entry: _Exit, handler: Handler) -> bool:
        execution.scope.names = entry.names
        classes, failures = execution.collect_failures(handler.get_classes)
        return _is_caught(entry.value, None if failures else classes)

    def run_handler(handler: Handler, exception: PythonValue) -> None:
        with execution.override_attributes(handled_exception=exception):
            handler.execute(exception)

    normal_exits, unhandled = _run_protected(execution, body)
    branches = [_merge_exits(execution, [entry], partial(leave_body, entry.paths)) for entry in normal_exits]
    for handler in handlers:
        handled = [entry for entry in unhandled if is_handled(entry, handler)]
        unhandled = [entry for entry in unhandled if not any(entry is other for other in handled)]
        instances = [entry._replace(value=_instantiate(entry.value)) for entry in handled]
        branches.append(_merge_exits(execution, instances, partial(run_handler, handler)))
    branches += [_merge_exits(execution, [entry], execution.fail_path) for entry in unhandled]
    execution.fork_paths(branches)


def execute_unbinding(execution: SymbolicExecution, body: Block, name: str) -> None:
    """Execute `body`, and unbind the variable `name` on each way out of it."""
    unbind = partial(execution.bind_name, name, UNBOUND)
    if execution.catching_scope:
        return execute_finally(execution, body, unbind)
    exits = execution.exits
    counts = [(paths, len(paths)) for paths in (exits.breaks, exits.continues)]
    try:
        body()
    finally:
        for paths, count in counts:
            paths[count:] = [path._replace(names=path.names | {name: UNBOUND}) for path in paths[count:]]
    unbind()


def execute_finally(execution: SymbolicExecution, body: Block, cleanup: Block) -> None:
    def leave_body(paths: list[ExecutionPath] | None, value: PythonValue) -> None:
        cleanup()
        if paths is not None:
            execution.exit_path(paths, value)

    def propagate_exception(exception: PythonValue) -> None:
        with execution.override_attributes(handled_exception=exception):
            cleanup()
        execution.fail_path(exception)

    normal_exits, exceptional_exits = _run_protected(execution, body)
    limits = [
        entry for entry in exceptional_exits if get_exception_classes(entry.value) == {TranslationLimit}
    ]
    exceptions = [
        entry._replace(value=_instantiate(entry.value))
        for entry in exceptional_exits
        if _is_caught(entry.value, BaseException)
    ]
    execution.fork_paths(
        [
            *(_merge_exits(execution, [entry], partial(leave_body, entry.paths)) for entry in normal_exits),
            *(_merge_exits(execution, [entry], execution.fail_path) for entry in limits),
            _merge_exits(execution, exceptions, propagate_exception),
        ]
    )
