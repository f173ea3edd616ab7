"""Records each use of a decorator while a model is loaded, so that no marked function is overlooked."""

import ast
import linecache
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from smtmc.frontends.python.modeling.sources import make_location
from smtmc.model.errors import ConfigError, SourceLocation


class Mark(NamedTuple):
    """`module_name` is the module that was being imported. `owner` is a machine, or None for a proof."""

    function: Callable[..., Any]
    owner: Any
    module_name: str


# Set while smtmc loads a model.
MARKS: ContextVar[list[Mark] | None] = ContextVar("marks", default=None)


def record_mark(function: Callable[..., Any], owner: Any = None) -> None:
    if (marks := MARKS.get()) is not None:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        marks.append(Mark(function, owner, frame.f_globals.get("__name__", "") if frame else ""))


def find_unexecuted_marks(
    module: ModuleType, marks: list[Mark], is_marker: Callable[[Any], bool]
) -> list[tuple[str, SourceLocation]]:
    """Return the name and location of each function in `module` whose marking decorator did not run.

    Raise ConfigError if one is nested in a function that is never referenced.
    """
    path = module.__file__ or ""
    tree = ast.parse("".join(linecache.getlines(path)))
    references = {getattr(node, "attr", None) or getattr(node, "id", None) for node in ast.walk(tree)}
    marked_names = {getattr(mark.function, "__name__", None) for mark in marks}
    definitions = []
    for node, enclosing_names in _find_functions(tree, ()):
        if node.name in marked_names or not any(
            is_marker(_resolve_decorator(decorator, module)) for decorator in node.decorator_list
        ):
            continue
        location = make_location(path, node.lineno, node.col_offset)
        definitions.append((node.name, location))
        if unused := [name for name in enclosing_names if name not in references]:
            raise ConfigError(
                f"{node.name} would not be checked, because it is defined in {unused[0]}, which is never "
                "called; move it to the top level",
                location,
            )
    return definitions


def _find_functions(
    node: ast.AST, enclosing_names: tuple[str, ...]
) -> Iterator[tuple[ast.FunctionDef | ast.AsyncFunctionDef, tuple[str, ...]]]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        yield node, enclosing_names
        enclosing_names += (node.name,)
    for child in ast.iter_child_nodes(node):
        yield from _find_functions(child, enclosing_names)


def _resolve_decorator(expression: ast.expr, module: ModuleType) -> Any:
    match expression:
        case ast.Call(function):
            return _resolve_decorator(function, module)
        case ast.Attribute(owner, name):
            return getattr(_resolve_decorator(owner, module), name, None)
        case ast.Name(name):
            return vars(module).get(name)
    return None
