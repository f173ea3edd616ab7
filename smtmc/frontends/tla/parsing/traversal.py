"""Traverses syntax trees and dependency graphs."""

from collections.abc import Callable, Iterable, Iterator

from smtmc.frontends.tla.parsing.syntax import (
    Binder,
    Entity,
    Expression,
    Instance,
    Label,
    Let,
    Operator,
    Primitive,
    Update,
    Use,
    get_origin,
)


def find_reachable[T](get_successors: Callable[[T], Iterable[T]], sources: Iterable[T]) -> set[T]:
    """Return `sources` and every node that is reachable from them."""
    pending = list(sources)
    visited = set(pending)
    while pending:
        successors = set(get_successors(pending.pop())) - visited
        visited |= successors
        pending += successors
    return visited


def collect_primitive_names(entity: Entity) -> set[str]:
    """Return the names of the primitives that `entity` uses, directly or through definitions."""

    def list_references(origin: Entity) -> list[Entity]:
        uses = iterate_uses(origin) if isinstance(origin, Operator) else ()
        return [get_origin(use.entity) for use in uses if use.entity]

    origins = find_reachable(list_references, [get_origin(entity)])
    return {origin.name for origin in origins if isinstance(origin, Primitive)}


def iterate_uses(root: Expression) -> Iterator[Use]:
    """Yield every `Use` that is written inside `root`, without following names to their definitions."""
    pending: list[object] = [root]
    while pending:
        match node := pending.pop():
            case Use():
                yield node
                pending += (*node.args, *node.steps)
            case Binder():
                pending += (*(bound.domain for bound in node.bounds), node.body)
            case Update():
                pending += (node.function, *node.keys, node.new)
            case Let():
                pending += (*node.units, node.body)
            case Instance():
                pending += (substitute for _, substitute in node.explicit_substitutions)
            case Operator() | Label():
                pending.append(node.body)
