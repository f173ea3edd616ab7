"""Finds the syntax tree and the source location of a function, and the location of an exception."""

import __future__

import ast
import dis
import linecache
import sys
import traceback
import warnings
from annotationlib import Format
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from inspect import Parameter, findsource, signature
from pathlib import Path
from types import CellType, CodeType, FrameType, FunctionType, MethodDescriptorType, WrapperDescriptorType
from typing import Any

from smtmc.model.errors import (
    AssertionFailedError,
    ConfigError,
    EvaluationError,
    LimitError,
    SmtmcError,
    SourceLocation,
)

FunctionNode = ast.FunctionDef | ast.Lambda

_PACKAGE_DIRECTORY = str(Path(__file__).parents[3]) + "/"


def is_package_file(file: str) -> bool:
    return file.startswith(_PACKAGE_DIRECTORY)


def is_standard_module(module: str | None) -> bool:
    return (module or "").partition(".")[0] in sys.stdlib_module_names


def defines_method(cls: type, name: str) -> bool:
    """Return whether `cls` defines or inherits the special method `name`, other than from a built-in type."""
    method = getattr(cls, name, None)
    return method is not None and not isinstance(method, MethodDescriptorType | WrapperDescriptorType)


def get_parameters(function: Callable[..., Any]) -> Mapping[str, Parameter]:
    """Return the parameters of `function`. Annotations are not evaluated, as they may use undefined names."""
    try:
        return signature(function, annotation_format=Format.STRING).parameters
    except Exception as error:
        message = f"cannot read the parameters of a function: {describe_exception(error)}"
        raise ConfigError(message, locate_function(function)) from None


def get_function_name(function: Callable[..., Any]) -> str:
    return getattr(function, "__name__", type(function).__name__)


def make_location(file: str, line: int, offset: int | None = None) -> SourceLocation:
    """Return the location at the UTF-8 byte `offset` in `line`, by default after the indentation."""
    text = linecache.getline(file, line).rstrip("\n")
    prefix = (
        text[: len(text) - len(text.lstrip())]
        if offset is None
        else text.encode()[:offset].decode(errors="ignore")
    )
    return SourceLocation(file, line, len(prefix) + 1, text)


def locate_function(function: Any) -> SourceLocation | None:
    code = getattr(function, "__code__", None)
    if code is None or is_package_file(code.co_filename):
        return None
    node = find_syntax_tree(code)
    if node is None:
        return make_location(code.co_filename, code.co_firstlineno)
    return make_location(code.co_filename, node.lineno, node.col_offset)


def _read_source(code: CodeType) -> str:
    """Return the text of the file, notebook cell or REPL statement that has `code`, or ""."""
    file = code.co_filename
    if not (lines := linecache.getlines(file)):
        with suppress(OSError):
            # Only for a function does `findsource` consult the history of a REPL.
            lines = findsource(
                FunctionType(
                    code, {"__name__": "__main__"}, closure=tuple(CellType() for _ in code.co_freevars)
                )
            )[0]
            # Each statement of a REPL has a name of its own, under which locations look it up.
            if file != "<string>":
                linecache.cache[file] = len("".join(lines)), None, lines, file
    return "".join(lines)


def _list_operations(code: CodeType) -> list[tuple[str, Any]]:
    """Return the bytecode of `code`, without what depends on the other statements that were compiled."""
    return [
        (
            instruction.opname.replace("_BORROW", ""),
            _list_operations(instruction.argval)
            if isinstance(instruction.argval, CodeType)
            else instruction.jump_target is None and instruction.argval,
        )
        for instruction in dis.get_instructions(code)
        if instruction.opname not in ("PUSH_NULL", "NOP", "EXTENDED_ARG")
    ]


def walk_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from walk_code(constant)


@lru_cache(64)
def _compile_functions(text: str, flags: int) -> list[CodeType]:
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        return list(walk_code(compile(text, "", "exec", flags, dont_inherit=True, optimize=0)))
    return []


@lru_cache(1024)
def _is_compiled_from(code: CodeType, text: str) -> bool:
    """A file may have been edited since it was imported."""
    candidates = [
        other
        for other in _compile_functions(text, code.co_flags & __future__.annotations.compiler_flag)
        if (other.co_firstlineno, other.co_name) == (code.co_firstlineno, code.co_name)
    ]
    if code in candidates:
        return True
    # pytest rewrites assertions, so its bytecode cannot be compared.
    is_rewritten = any("@pytest_ar" in inner.co_names for inner in walk_code(code))
    return any(is_rewritten or _list_operations(other) == _list_operations(code) for other in candidates)


def find_syntax_tree(code: CodeType) -> FunctionNode | None:
    text = _read_source(code)
    if not (is_package_file(code.co_filename) or _is_compiled_from(code, text)):
        return None
    candidates = _index_functions(text).get((code.co_firstlineno, code.co_name), [])
    if len(candidates) == 1:
        return candidates[0]
    # Among several lambdas on one line, select the innermost whose body spans all instructions of `code`.
    spans = [
        ((line, column), (last or line, end))
        for line, last, column, end in code.co_positions()
        if line and column is not None and end
    ]
    for node in reversed(candidates):
        if spans and isinstance(node, ast.Lambda):
            body = node.body
            start, stop = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
            if all(start <= first and last <= stop for first, last in spans):
                return node
    return None


@lru_cache(64)
def _index_functions(text: str) -> dict[tuple[int, str], list[FunctionNode]]:
    """Return the functions in the source `text` by first line and name, outermost first."""
    functions: dict[tuple[int, str], list[FunctionNode]] = {}
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Lambda):
            functions.setdefault((node.lineno, "<lambda>"), []).append(node)
        elif isinstance(node, ast.FunctionDef):
            first_line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
            functions.setdefault((first_line, node.name), []).append(node)
    return functions


def locate_exception(error: BaseException) -> SourceLocation | None:
    """Return the location of the innermost user frame in the traceback of `error`."""
    location = None
    stack = traceback.TracebackException.from_exception(error, lookup_lines=False).stack
    for (frame, line), summary in zip(traceback.walk_tb(error.__traceback__), stack, strict=False):
        if is_user_frame(frame):
            location = make_location(frame.f_code.co_filename, line, summary.colno)
    return location


def is_user_frame(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return not (
        is_package_file(file)
        or file.startswith(("<string>", "<frozen "))
        or is_standard_module(frame.f_globals.get("__name__"))
    )


def describe_exception(error: BaseException) -> str:
    return type(error).__name__ + (f": {error}" if str(error) else "")


def convert_exception(error: BaseException, function: Callable[..., Any]) -> SmtmcError:
    """Convert `error`, raised by the user's `function`, to a located `SmtmcError`."""
    location = locate_exception(error) or locate_function(function)
    if isinstance(error, SmtmcError):
        error.location = error.location or location
        return error
    if isinstance(error, MemoryError | RecursionError):
        return LimitError(describe_exception(error), location)
    if isinstance(error, AssertionError):
        return AssertionFailedError(
            str(error) or (location.source.strip() if location else "assert"), location
        )
    return EvaluationError(describe_exception(error), location)
