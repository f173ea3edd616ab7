"""Rejects conditions that are always truthy by mistake, such as a generator or a non-empty tuple."""

import ast
import inspect
import reprlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Any

from smtmc.frontends.python.modeling.sources import (
    find_syntax_tree,
    get_function_name,
    locate_function,
    make_location,
)
from smtmc.model.errors import ConfigError, EvaluationError, ParseError
from smtmc.model.values import Value, make_boolean

COLLECTION_TYPES = (tuple, list, set, frozenset)
_BOOL_HINT = "return a bool, with all(...) or any(...) for several conditions and without a message"


def is_truth_value(result: Any) -> bool:
    """Return False for a computation that has not run, and for a collection of conditions."""
    if type(result) in COLLECTION_TYPES:
        return not any(type(item) is bool for item in result)
    return not (isinstance(result, Iterator | AsyncIterator | Awaitable) or callable(result))


def convert_predicate_result(result: Any) -> Value:
    if type(result) is bool or is_truth_value(result):
        return make_boolean(result)
    if inspect.iscoroutine(result):
        result.close()
    value = f" {reprlib.repr(result)}" * (type(result) in COLLECTION_TYPES)
    raise EvaluationError(
        f"a predicate returns the {type(result).__name__} object{value}, which is always true; {_BOOL_HINT}"
    )


def check_body_runs(function: Callable[..., Any], subject: str) -> None:
    """Raise ConfigError if a call of `function` only creates a generator or a coroutine."""
    predicates = inspect.isgeneratorfunction, inspect.iscoroutinefunction, inspect.isasyncgenfunction
    if any(predicate(function) for predicate in predicates):
        raise ConfigError(
            f"{subject} is a generator or async function, so a call does not run its body; "
            "remove `yield` and `async`",
            locate_function(function),
        )


def check_predicate(function: Callable[..., Any]) -> None:
    """Raise ConfigError if the syntax of `function` shows that its result is not a condition."""
    subject = f"the predicate {get_function_name(function)}"
    check_body_runs(function, subject)
    node = find_syntax_tree(function.__code__) if hasattr(function, "__code__") else None
    if node is None:
        return
    results = [node.body] if isinstance(node, ast.Lambda) else list(_find_returned_expressions(node))
    if not results:
        raise ConfigError(f"{subject} has no `return` with a value; return a bool", locate_function(function))
    ends_in_return = isinstance(node, ast.Lambda) or isinstance(node.body[-1], ast.Return)
    if ends_in_return and _are_mistakenly_true(results):
        raise ConfigError(
            f"{subject} returns a value that is always true; {_BOOL_HINT}", locate_function(function)
        )


def check_assertions(tree: ast.AST, path: str) -> None:
    """Raise ParseError for an `assert` that cannot fail, such as `assert (condition, "message")`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Assert) and _are_mistakenly_true([node.test]):
            raise ParseError(
                "this assertion is always true; write `assert condition, message` without parentheses "
                "around both, and all(...) around several conditions",
                make_location(path, node.lineno, node.col_offset),
            )


def _find_returned_expressions(node: ast.AST) -> Iterator[ast.expr]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return):
            yield child.value or ast.Constant(None)
        elif not isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.expr):
            yield from _find_returned_expressions(child)


def _are_mistakenly_true(expressions: list[ast.expr]) -> bool:
    """Return whether no value of `expressions` is false, and some value is not the literal True."""
    values = [value for expression in expressions for value in _find_deciding_operands(expression)]
    non_literals = [
        value for value in values if not (isinstance(value, ast.Constant) and value.value is True)
    ]
    return bool(non_literals) and all(map(_is_always_true_object, non_literals))


def _find_deciding_operands(expression: ast.expr) -> list[ast.expr]:
    """Return the operands of which one must be false for `expression` to be false."""
    match expression:
        case ast.BoolOp(ast.Or(), operands):
            return _find_deciding_operands(operands[-1])
        case ast.IfExp(_, then, otherwise):
            return _find_deciding_operands(then) + _find_deciding_operands(otherwise)
    return [expression]


def _is_always_true_object(expression: ast.expr) -> bool:
    match expression:
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            return not all(isinstance(item, ast.Starred) for item in items)
        case ast.JoinedStr(parts):
            return any(map(_is_always_true_object, parts))
        case ast.Constant(str(text)):
            return bool(text)
    return isinstance(expression, ast.GeneratorExp | ast.Lambda)
