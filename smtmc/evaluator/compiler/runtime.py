"""The helpers that compiled code calls."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NoReturn

from smtmc.model.errors import EvaluationError
from smtmc.model.operators import apply_function, is_in_domain
from smtmc.model.terms import Variable
from smtmc.model.values import State, Value

# The values of the primed variables, with None for unassigned ones. Copied before mutation.
type PartialState = list[Value]


class DeferredError:
    """The error of an argument, which is raised only if the parameter is used."""

    def __init__(self, error: EvaluationError) -> None:
        self.error = error

    def raise_error(self) -> NoReturn:
        raise type(self.error)(self.error.message, self.error.location)


def raise_unassigned(state: State | None, variable: Variable) -> NoReturn:
    prime = "" if state is None else "'"
    raise EvaluationError(
        f"{variable.name}{prime} is read before it has been given a value; assign it in an earlier conjunct"
    )


def apply_if_defined(function: Value, key: Value) -> Value | None:
    return apply_function(function, key) if is_in_domain(key, function) else None


def clear_hidden_variables(partial: Sequence[Value], hidden: Iterable[Variable]) -> PartialState:
    updated = list(partial)
    for variable in hidden:
        updated += [None] * (variable.index + 1 - len(updated))
        updated[variable.index] = None
    return updated


def restore_hidden_variables(
    partials: Iterable[PartialState], outer_partial: PartialState, hidden: Sequence[Variable]
) -> Iterator[PartialState]:
    for partial in partials:
        updated = partial.copy()
        for variable in hidden:
            updated[variable.index] = (
                outer_partial[variable.index] if variable.index < len(outer_partial) else None
            )
        yield updated


def search_conjunction(
    search: Callable[[PartialState, Value], Iterator[PartialState]],
    elements: Iterable[Value],
    start: PartialState,
) -> Iterator[PartialState]:
    """Yield the solutions of the conjunction of `search` over `elements`, depth first from `start`."""
    items = tuple(elements)
    stack = [iter([start])]
    while stack:
        partial = next(stack[-1], None)
        if partial is None:
            stack.pop()
        elif len(stack) > len(items):
            yield partial
        else:
            stack.append(search(partial, items[len(stack) - 1]))
