"""Translation of Python statements."""

import ast
import contextlib
import operator
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from smtmc.frontends.python.modeling.sources import FunctionNode, is_package_file, make_location, walk_code
from smtmc.frontends.python.translation import exceptions, generators, loops, prelude
from smtmc.frontends.python.translation.core.execution import SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import UntranslatableError
from smtmc.frontends.python.translation.core.symbolic import (
    ClosureValue,
    PythonValue,
    UnknownException,
    get_exception_classes,
)
from smtmc.frontends.python.translation.datamodel import streams
from smtmc.frontends.python.translation.datamodel.mutation import (
    apply_in_place,
    replace_content,
    replace_slice,
)
from smtmc.frontends.python.translation.datamodel.objects import store_attribute
from smtmc.frontends.python.translation.datamodel.operators import raise_exception
from smtmc.frontends.python.translation.datamodel.subscripts import (
    delete_item,
    store_item,
    translate_subscript,
)
from smtmc.frontends.python.translation.patterns import match_pattern, unpack_sequence
from smtmc.model.errors import SmtmcError, SourceLocation

AST_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.MatMult: operator.matmul,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
}


def _get_node_location(execution: SymbolicExecution, node: ast.stmt | ast.expr) -> SourceLocation:
    return make_location(execution.scope.function.__code__.co_filename, node.lineno, node.col_offset)


def locate_error(execution: SymbolicExecution, error: SmtmcError, node: ast.stmt | ast.expr) -> None:
    """Set the location of `error` to `node`, if it has none and `node` is in user code."""
    if not (error.location or is_package_file(execution.scope.function.__code__.co_filename)):
        error.location = _get_node_location(execution, node)


def execute_block(execution: SymbolicExecution, block: list[ast.stmt]) -> None:
    for node in block:
        try:
            _execute_statement(execution, node)
        except UntranslatableError as error:
            locate_error(execution, error, node)
            raise


def _execute_statement(execution: SymbolicExecution, node: ast.stmt) -> None:
    match node:
        case ast.Expr(ast.Yield(value)):
            generators.yield_value(execution, value and execution.translate_expression(value))
        case ast.Expr(ast.YieldFrom(items)):
            generators.yield_items(execution, execution.translate_expression(items))
        case ast.Expr(value):
            execution.translate_expression(value)
        case ast.Assign(targets, value):
            result = execution.translate_expression(value)
            for target in targets:
                assign_target(execution, target, result)
        case ast.AnnAssign(target, _, ast.expr() as value):
            assign_target(execution, target, execution.translate_expression(value))
        case ast.AugAssign():
            _execute_augmented_assignment(execution, node)
        case ast.If(condition, then, otherwise):
            execution.execute_branch(
                execution.translate_condition(condition),
                partial(execute_block, execution, then),
                partial(execute_block, execution, otherwise),
            )
        case ast.Match(subject, cases):
            execution.dispatch_on_types(
                partial(_execute_cases, execution, cases), execution.translate_expression(subject)
            )
        case ast.For():
            _execute_for(execution, node)
        case ast.While(condition, body, []):
            loops.execute_while(
                execution,
                partial(execution.translate_condition, condition),
                partial(execute_block, execution, body),
                _get_node_location(execution, node),
            )
        case ast.Return(value):
            execution.exit_path(execution.exits.returns, value and execution.translate_expression(value))
        case ast.Break():
            execution.exit_path(execution.exits.breaks)
        case ast.Continue():
            execution.exit_path(execution.exits.continues)
        case ast.Assert(condition, message):
            _execute_assert(execution, condition, message)
        case ast.Raise(exception, cause):
            _execute_raise(execution, exception, cause)
        case ast.Try():
            _execute_try(execution, node)
        case ast.With([ast.withitem(ast.Call(function, classes, []), None)], body):
            _execute_with(execution, function, classes, body)
        case ast.Delete(targets):
            for target in targets:
                _delete_target(execution, target)
        case ast.FunctionDef(name, decorator_list=[]):
            execution.bind_name(name, create_closure(execution, node))
        case ast.Pass() | ast.AnnAssign(value=None):
            pass
        case _:
            raise UntranslatableError(f"a `{ast.unparse(node).split()[0].rstrip(':')}` statement")


def _execute_assert(execution: SymbolicExecution, condition: ast.expr, message: ast.expr | None) -> None:
    def raise_with_message() -> None:
        assert message
        with execution.override_attributes(is_in_message=True):
            argument = execution.translate_expression(message)
        execution.fail_path(execution.translate_call(AssertionError, argument))

    is_false = execution.factory.make_not(execution.translate_condition(condition))
    if message and execution.catching_scope:
        execution.execute_branch(is_false, raise_with_message, lambda: None)
    else:
        # The message is not evaluated, though that could raise another exception.
        execution.fail_if(is_false, UnknownException if message else AssertionError)


def _execute_raise(execution: SymbolicExecution, exception: ast.expr | None, cause: ast.expr | None) -> None:
    def instantiate(value: PythonValue) -> PythonValue:
        is_class = isinstance(value, type)
        if not all(issubclass(cls, BaseException) for cls in get_exception_classes(value)):
            raise UntranslatableError("a `raise` of a value that is not an exception")
        if is_class and is_package_file(execution.scope.function.__code__.co_filename):
            return value
        return execution.translate_call(value) if is_class else value

    if exception is None:
        if execution.handled_exception is None:
            raise UntranslatableError("a bare `raise` outside a handler")
        raise_exception(execution, execution.handled_exception)
    is_in_prelude = execution.scope.function.__module__.startswith(prelude.__name__)
    if not (execution.catching_scope or execution.is_in_callback or is_in_prelude):
        # Whatever the operand does, the statement raises, and no handler can tell the difference.
        execution.fail_path(UnknownException)
    with execution.override_attributes(is_in_message=True):
        operands = [execution.translate_expression(operand) for operand in (exception, cause) if operand]
        instances = [
            execution.dispatch_on_types(instantiate, operand)
            for index, operand in enumerate(operands)
            if index == 0 or operand is not None
        ]
    raise_exception(execution, instances[0])


def _execute_try(execution: SymbolicExecution, node: ast.Try) -> None:
    def execute_handler(clause: ast.ExceptHandler, exception: PythonValue) -> None:
        block = partial(execute_block, execution, clause.body)
        if clause.name is None:
            return block()
        execution.bind_name(clause.name, exception)
        exceptions.execute_unbinding(execution, block, clause.name)

    def get_classes(clause: ast.ExceptHandler) -> PythonValue:
        return execution.translate_expression(clause.type) if clause.type else BaseException

    body: exceptions.Block = partial(execute_block, execution, node.body)
    if node.handlers:
        handlers = [
            exceptions.Handler(partial(get_classes, clause), partial(execute_handler, clause))
            for clause in node.handlers
        ]
        otherwise = partial(execute_block, execution, node.orelse)
        body = partial(exceptions.execute_try, execution, body, handlers, otherwise)
    if node.finalbody:
        exceptions.execute_finally(execution, body, partial(execute_block, execution, node.finalbody))
    else:
        body()


def _execute_with(
    execution: SymbolicExecution, manager: ast.expr, arguments: list[ast.expr], body: list[ast.stmt]
) -> None:
    """Translate `contextlib.suppress(...)` and `pytest.raises(...)`, which are `try` statements."""
    function, classes = (
        execution.translate_expression(manager),
        tuple(map(execution.translate_expression, arguments)),
    )
    pytest = sys.modules.get("pytest")
    is_required = pytest is not None and function is pytest.raises and len(classes) == 1 and classes[0] != ()
    if not (is_required or function is contextlib.suppress):
        raise UntranslatableError("a `with` statement")
    exceptions.execute_try(
        execution,
        partial(execute_block, execution, body),
        [exceptions.Handler(lambda: classes[0] if is_required else classes, lambda _: None)],
        lambda: execution.fail_path(pytest.fail.Exception) if pytest and is_required else None,
    )


def _delete_target(execution: SymbolicExecution, target: ast.expr) -> None:
    match target:
        case ast.Subscript(container, ast.Slice(start, stop, None)):
            _assign_slice(execution, container, start, stop, ())
        case ast.Subscript(container, index) if not isinstance(index, ast.Slice):
            delete_item(execution, *map(execution.translate_expression, (container, index)))
        case _:
            raise UntranslatableError("a `del` of a variable, an attribute or a slice with a step")


def _assign_slice(
    execution: SymbolicExecution,
    container: ast.expr,
    start: ast.expr | None,
    stop: ast.expr | None,
    items: PythonValue,
) -> None:
    operands = [part and execution.translate_expression(part) for part in (container, start, stop)]
    if start or stop:
        replace_slice(execution, *operands, items=items)
    else:
        replace_content(execution, operands[0], items)


def is_private(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")


def mangle_attribute(execution: SymbolicExecution, name: str) -> str:
    """Return the attribute `name` as the compiler has spelled it in the current function."""
    if not is_private(name):
        return name
    codes = walk_code(execution.scope.function.__code__)
    spellings = {other for code in codes for other in code.co_names if other.endswith(name)}
    if len(spellings) != 1:
        raise UntranslatableError(f"the private name {name}, which may be mangled")
    return spellings.pop()


def create_closure(execution: SymbolicExecution, node: FunctionNode) -> ClosureValue:
    params = node.args
    positional = [*params.posonlyargs, *params.args]
    pairs = [
        *zip(positional[len(positional) - len(params.defaults) :], params.defaults, strict=True),
        *zip(params.kwonlyargs, params.kw_defaults, strict=True),
    ]
    return ClosureValue(
        node,
        execution.scope,
        {param.arg: execution.translate_expression(value) for param, value in pairs if value},
    )


def assign_target(execution: SymbolicExecution, target: ast.expr, value: PythonValue) -> None:
    match target:
        case ast.Name(name):
            execution.bind_name(name, value)
        case ast.Tuple(targets) | ast.List(targets):
            star_indices = [
                index for index, subtarget in enumerate(targets) if isinstance(subtarget, ast.Starred)
            ]

            def assign_items(items: list[PythonValue]) -> None:
                for subtarget, item in zip(targets, items, strict=True):
                    assign_target(
                        execution, subtarget.value if isinstance(subtarget, ast.Starred) else subtarget, item
                    )

            if execution.catching_scope and streams.can_raise(value):
                # CPython stops at the first surplus item.
                raise UntranslatableError("the unpacking of an iterator that may raise, in a `try`")
            unpack_sequence(
                execution,
                streams.collect_tuple(execution, value),
                len(targets),
                star_indices,
                assign_items,
                partial(execution.fail_path, ValueError),
            )
        case ast.Attribute(owner, name):
            store_attribute(
                execution, execution.translate_expression(owner), mangle_attribute(execution, name), value
            )
        case ast.Subscript(container, ast.Slice(start, stop, None)):
            _assign_slice(execution, container, start, stop, value)
        case ast.Subscript(container, index) if not isinstance(index, ast.Slice):
            store_item(
                execution,
                execution.translate_expression(container),
                execution.translate_expression(index),
                value,
            )
        case _:
            raise UntranslatableError("an assignment to a slice with a step")


def _execute_augmented_assignment(execution: SymbolicExecution, node: ast.AugAssign) -> None:
    def compute_result(old_value: PythonValue) -> PythonValue:
        return apply_in_place(
            execution, AST_OPERATORS[type(node.op)], old_value, execution.translate_expression(node.value)
        )

    match node.target:
        case ast.Subscript(container, index) if not isinstance(index, ast.Slice):
            sequence, key = execution.translate_expression(container), execution.translate_expression(index)
            store_item(
                execution, sequence, key, compute_result(translate_subscript(execution, sequence, key))
            )
        case ast.Attribute(owner, name):
            instance, name = execution.translate_expression(owner), mangle_attribute(execution, name)
            old_value = execution.translate_attribute(instance, name)
            store_attribute(execution, instance, name, compute_result(old_value))
        case ast.Name() as target:
            assign_target(execution, target, compute_result(execution.translate_expression(target)))
        case _:
            raise UntranslatableError("an augmented assignment to a slice")


def _execute_cases(execution: SymbolicExecution, cases: list[ast.match_case], subject: PythonValue) -> None:
    if cases:
        case = cases[0]
        is_match = match_pattern(execution, case.pattern, subject)
        if guard := case.guard:
            is_match = execution.convert_to_term(
                execution.execute_branch(
                    is_match,
                    lambda: execution.wrap_boolean(execution.translate_condition(guard)),
                    lambda: False,
                )
            )
        execution.execute_branch(
            is_match,
            partial(execute_block, execution, case.body),
            partial(_execute_cases, execution, cases[1:], subject),
        )


def _execute_for(execution: SymbolicExecution, node: ast.For) -> None:
    def execute_body(item: PythonValue) -> None:
        assign_target(execution, node.target, item)
        execute_block(execution, node.body)

    stream = streams.create_stream(execution, execution.translate_expression(node.iter))
    loops.execute_for(execution, stream, execute_body, partial(execute_block, execution, node.orelse))
