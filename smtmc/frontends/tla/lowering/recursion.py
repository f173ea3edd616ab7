"""Analyzes the syntax of recursive operators, for decisions that precede the lowering of their bodies."""

from collections.abc import Iterator

from smtmc.frontends.tla.parsing.syntax import (
    Binder,
    Entity,
    Expression,
    Imported,
    Label,
    Let,
    Operator,
    Parameter,
    Update,
    Use,
    get_origin,
)
from smtmc.frontends.tla.parsing.traversal import find_reachable
from smtmc.frontends.tla.resolution.scopes import Closure, NameEnvironment

_ASSIGNMENT_OPERATORS = frozenset({"=", "\\in", "\\subseteq"})
# For each operator whose operands are evaluated as actions, the index of the first such operand.
_FIRST_ACTION_OPERAND = dict.fromkeys(("/\\", "\\/", "$and", "$or", "$case"), 0) | dict.fromkeys(
    ("$if", "$arm", "=>"), 1
)


def mark_recursive_replacements(names: NameEnvironment) -> None:
    """Mark each replacement that calls itself through a name that the configuration replaces."""
    constants = {
        declaration: binding.target
        for declaration, binding in names.root.bindings.items()
        if isinstance(binding, Closure)
    }
    replacements = {**names.replaced_names, **constants}

    def find_callees(operator: Operator) -> Iterator[Operator]:
        for entity in _find_references(operator.body):
            target = replacements.get(entity, entity)
            if isinstance(target, Operator | Imported):
                origin = get_origin(target)
                if isinstance(callee := names.replaced_definitions.get(origin, origin), Operator):
                    yield callee

    for replacement in (*replacements.values(), *names.replaced_definitions.values()):
        if isinstance(replacement, Operator) and (replacement.params or replacement.is_function):
            replacement.is_recursive |= replacement in find_reachable(find_callees, find_callees(replacement))


def _find_references(node: Expression) -> Iterator[Entity]:
    pending = [node]
    while pending:
        match pending.pop():
            case Use(_, _, args, _, entity) if entity:
                yield entity
                pending += args
            case Binder(_, _, bounds, body):
                pending += [body, *(bound.domain for bound in bounds if bound.domain)]
            case Update(_, function, keys, _, new):
                pending += [function, *keys, new]
            case Let(body=body) | Label(body=body) | Operator(body=body):
                pending.append(body)


def can_assign(operator: Operator, param: Parameter) -> bool:
    """Return whether `operator`, as an action, can assign a variable that is the argument for `param`."""
    visited: set[tuple[Operator, Entity]] = set()

    def is_assigned_by(callee: Operator, target: Entity) -> bool:
        if (callee, target) in visited:
            return False
        visited.add((callee, target))
        return is_assigned_in(callee.body, target)

    def is_assigned_in(node: Expression, target: Entity) -> bool:
        match node:
            case Use(_, name, (Use(entity=entity), _)) if name in _ASSIGNMENT_OPERATORS:
                return entity is target
            case Use(_, name, args) if name in _FIRST_ACTION_OPERAND:
                return any(is_assigned_in(arg, target) for arg in args[_FIRST_ACTION_OPERAND[name] :])
            case Use(args=args, entity=entity) if entity and isinstance(
                callee := get_origin(entity), Operator
            ):
                pairs = zip(reversed(callee.params), reversed(args), strict=False)
                aliases = [
                    callee_param
                    for callee_param, arg in pairs
                    if isinstance(arg, Use) and arg.entity is target
                ]
                return any(is_assigned_by(callee, alias) for alias in aliases + [target] * callee.is_nested)
            case Let(body=body) | Label(body=body) | Binder(kind="forall" | "exists", body=body):
                return is_assigned_in(body, target)
        return False

    return is_assigned_by(operator, param)
