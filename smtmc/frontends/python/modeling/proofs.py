"""The `proof` decorator, which marks functions to be proved free of exceptions for all arguments."""

import inspect
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple, overload

from smtmc.frontends.python.modeling.marks import Mark, record_mark
from smtmc.frontends.python.modeling.sources import locate_function
from smtmc.model.errors import ConfigError

DEFAULT_UNWIND = 16
_UNWIND_ATTRIBUTE = "__smtmc_unwind__"


class FunctionProof(NamedTuple):
    name: str
    function: Callable[..., Any]
    unwind: int


@overload
def proof[F: Callable[..., Any]](function: F, /) -> F: ...
@overload
def proof[F: Callable[..., Any]](*, unwind: int) -> Callable[[F], F]: ...


def proof(function: Any = None, /, *, unwind: int = DEFAULT_UNWIND) -> Any:
    """Mark `function` as a proof: for all arguments, it must raise nothing and return None or a true value.

    `unwind` is the maximum number of iterations of each `while` loop.
    """
    if function is None:
        return lambda function: proof(function, unwind=unwind)  # type: ignore[call-overload]
    if type(unwind) is not int or unwind < 0:
        raise ConfigError(
            f"invalid unwind={unwind!r}: expected a non-negative integer", locate_function(function)
        )
    target = function.__func__ if isinstance(function, staticmethod) else function
    if not inspect.isfunction(inspect.unwrap(target)) or isinstance(target, classmethod):
        raise ConfigError(f"@smtmc.proof marks a function or a static method, not {function!r}")
    setattr(target, _UNWIND_ATTRIBUTE, unwind)
    record_mark(target)
    return function


def get_proof(function: Any) -> FunctionProof | None:
    """Return the proof that `function` is marked as, or None."""
    unwind = getattr(function, _UNWIND_ATTRIBUTE, None)
    return None if unwind is None else FunctionProof(function.__name__, function, unwind)


def find_proofs(
    module: ModuleType, marks: list[Mark]
) -> tuple[dict[str, FunctionProof], list[Callable[..., Any]]]:
    """Return the proofs that `module` marks or imports by name, and the other functions marked as proofs."""
    functions = {
        name: value
        for name, value in vars(module).items()
        if hasattr(value, "__code__") and hasattr(value, _UNWIND_ATTRIBUTE)
    }
    classes = {
        (value.__module__, value.__name__) for value in vars(module).values() if isinstance(value, type)
    }
    imported_proofs = []
    for function, owner, module_name in marks:
        if owner or inspect.unwrap(function) in map(inspect.unwrap, functions.values()):
            continue
        name = function.__qualname__.replace(".<locals>", "")
        if module_name != module.__name__ and (function.__module__, name.partition(".")[0]) not in classes:
            imported_proofs.append(function)
        elif functions.setdefault(name, function) is not function:
            raise ConfigError(f"there are two proofs called {name}; rename one", locate_function(function))
    return {
        name: FunctionProof(name, function, getattr(function, _UNWIND_ATTRIBUTE))
        for name, function in functions.items()
    }, imported_proofs
