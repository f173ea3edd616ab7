"""Splits a formula into named conjuncts."""

from collections.abc import Iterator
from typing import NamedTuple

from smtmc.model.terms import And, Call, Definition, Named, Term


class Conjunct(NamedTuple):
    name: str
    term: Term


def split_conjuncts(name: str, term: Term) -> Iterator[Conjunct]:
    """Yield the conjuncts of `term`, each named after its definition or its index in one, as in `Inv!2`."""
    match term:
        case And(parts) if parts:
            for index, part in enumerate(parts, 1):
                yield from split_conjuncts(f"{name}!{index}", part)
        case Named(definition_name, _, body) | Call(Definition(definition_name, (), body, False)):
            yield from split_conjuncts(definition_name or name, body)
        case _:
            yield Conjunct(name, term)
