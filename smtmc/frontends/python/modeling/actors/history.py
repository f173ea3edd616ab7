"""Histories of client operations, and their consistency with a sequential specification.

A history stores only the precedence between operations, so interleavings with equal precedence are one state.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from smtmc.frontends.python.modeling.actors.events import Invoke, Output, Return

# A node, and the number of operations that it has invoked before.
type OperationId = tuple[int, int]
# Sorted by ID.
type History = tuple[Operation, ...]
# Maps a state and a request to the next state and the response.
type SequentialStep = Callable[[Any, Any], tuple[Any, Any]]


@dataclass(frozen=True)
class Operation:
    """`predecessors` are the operations that were complete when this one was invoked."""

    id: OperationId
    request: Any
    predecessors: frozenset[OperationId]
    is_complete: bool = False
    response: Any = None


def _collect_complete_ids(history: History) -> frozenset[OperationId]:
    return frozenset(operation.id for operation in history if operation.is_complete)


def record_operations(history: History, node: int, outputs: tuple[Output, ...]) -> History:
    """Return `history` after each `Invoke` and `Return` in the `outputs` of `node`."""
    for output in outputs:
        match output:
            case Invoke(request):
                history = _invoke_operation(history, node, request)
            case Return(response):
                history = _complete_operation(history, node, response)
    return history


def _count_operations(history: History, node: int) -> int:
    return sum(operation.id[0] == node for operation in history)


def _invoke_operation(history: History, node: int, request: Any) -> History:
    operation = Operation((node, _count_operations(history, node)), request, _collect_complete_ids(history))
    index = sum(other.id[0] <= node for other in history)
    return (*history[:index], operation, *history[index:])


def _complete_operation(history: History, node: int, response: Any) -> History:
    last_id = node, _count_operations(history, node) - 1
    if not any(operation.id == last_id and not operation.is_complete for operation in history):
        raise ValueError(f"node {node} outputs Return({response!r}), but has no pending Invoke")
    return tuple(
        replace(operation, is_complete=True, response=response) if operation.id == last_id else operation
        for operation in history
    )


def has_complete_operation(history: History) -> bool:
    return bool(_collect_complete_ids(history))


def is_serializable(history: History, step: SequentialStep, initial: Any, is_real_time: bool) -> bool:
    """Return whether `step`, from `initial`, gives the recorded responses in some order of the operations.

    The order has all complete operations and any of the others. Each follows all its predecessors if
    `is_real_time`, and otherwise those of its own node.
    """
    required_ids = _collect_complete_ids(history)
    # The operations in each valid prefix of the current length, with the state after them.
    prefixes = frozenset([(frozenset[OperationId](), initial)])
    while prefixes and not any(required_ids <= applied_ids for applied_ids, _ in prefixes):
        prefixes = frozenset(
            (applied_ids | {operation.id}, next_state)
            for applied_ids, state in prefixes
            for operation in history
            if _can_follow(operation, applied_ids, is_real_time)
            for next_state, response in (step(state, operation.request),)
            if not operation.is_complete or response == operation.response
        )
    return bool(prefixes)


def _can_follow(operation: Operation, applied_ids: frozenset[OperationId], is_real_time: bool) -> bool:
    return operation.id not in applied_ids and not any(
        is_real_time or node == operation.id[0] for node, _ in operation.predecessors - applied_ids
    )
