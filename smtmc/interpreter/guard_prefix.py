"""Extracts the leading guards of an action, so that a memoized filter can skip the choices that fail them."""

from dataclasses import replace

from smtmc.model.terms import Action, And, Bind, Call, Definition, Named, Or, Term


def extract_guard_prefix(action: Term, variable_mask: int) -> Term | None:
    """Return what a search of `action` evaluates first, as far as it reads only `variable_mask`.

    If the prefix has no solution, the search evaluates nothing else and has none. So skipping it loses
    neither a successor nor an error. Return None if the prefix is empty.
    """

    def is_included(*terms: Term) -> bool:
        return not any(term.dependencies.primes or term.dependencies.reads & ~variable_mask for term in terms)

    def extract_prefix(term: Term) -> Term | None:
        if is_included(term):
            return term
        match term:
            case And(parts):
                count = next(index for index, part in enumerate(parts) if not is_included(part))
                conjuncts = (*parts[:count], *filter(None, [extract_prefix(parts[count])]))
                return And(conjuncts) if conjuncts else None
            case Or(parts):
                disjuncts = tuple(filter(None, map(extract_prefix, parts)))
                return Or(disjuncts) if len(disjuncts) == len(parts) else None
            case Named(_, _, body) | Action(_, _, body):
                return extract_prefix(body)
            case Bind("exists", _, domain, body) if is_included(domain) and (prefix := extract_prefix(body)):
                return replace(term, body=prefix)
            case Call(Definition(_, params, body, False), args) if is_included(*args):
                prefix = extract_prefix(body)
                return prefix and Call(Definition("", params, prefix), args)
        return None

    return extract_prefix(action)
