"""Labels the steps of a next-state action with the definitions that generate them, as TLC does."""

from dataclasses import replace
from functools import cache

from smtmc.model.terms import Action, Bind, Call, Definition, Named, Or, Term

# The label of the steps to initial states.
INIT = "Init"


def label_actions(action: Term, name: str) -> Term:
    """Return an equivalent of `action` in which each step passes through exactly one `Action`.

    The label is the last definition that is reached through disjunctions and "exists", or else `name`.
    """

    @cache
    def has_definitions(term: Term) -> bool:
        match term:
            case Or(args):
                return any(map(has_definitions, args))
            case Bind("exists", _, _, body):
                return has_definitions(body)
            case Call(definition) if not definition.is_recursive:
                return bool(definition.name) or has_definitions(definition.body)
        return isinstance(term, Named)

    @cache
    def add_labels(term: Term, name: str, args: tuple[Term, ...]) -> Term:
        match term if has_definitions(term) else None:
            case Or(parts):
                return Or(tuple(add_labels(part, name, args) for part in parts), location=term.location)
            case Bind() as bind:
                return replace(bind, body=add_labels(bind.body, name, args))
            case Named(inner_name, inner_args, body):
                return add_labels(body, inner_name, inner_args)
            case Call(Definition(inner_name, params, body), values):
                body = add_labels(body, inner_name, params) if inner_name else add_labels(body, name, args)
                return (
                    Call(Definition(inner_name, params, body), values, location=term.location)
                    if params
                    else body
                )
        return Action(name, args, term, location=term.location)

    return add_labels(action, name, ())
