"""The atoms and quantifiers from which lemmas are built. They are TLA+ text with typed parameters."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from string.templatelib import Template

from smtmc.engines.proof.quantified.language.spec_instance import Sort


@dataclass(frozen=True, eq=False)
class Parameter:
    sort: Sort


# The name that an atom binds itself, to an element of a set. It is not one of the atom's parameters.
ELEMENT = Parameter(Sort("m"))

type Text = tuple[str | Parameter, ...]


def build_text(template: Template) -> Text:
    """Return `template` as a `Text`. Each interpolated value is a `Text` or a part of one."""
    parts = (item if isinstance(item, str) else item.value for item in template)
    return tuple(piece for part in parts for piece in (part if type(part) is tuple else (part,)))


def join_texts(separator: str, texts: Sequence[Text]) -> Text:
    return tuple(piece for text in texts for piece in (separator, *text))[1:]


def list_parameters(text: Text) -> tuple[Parameter, ...]:
    return tuple(
        dict.fromkeys(piece for piece in text if isinstance(piece, Parameter) and piece is not ELEMENT)
    )


def format_text(text: Text, names: Mapping[Parameter, str]) -> str:
    return "".join(piece if isinstance(piece, str) else names[piece] for piece in text)


@dataclass(frozen=True, eq=False)
class Atom:
    """A state predicate. `negation` is its negated text, if that reads better than a `~`.

    An atom with `cases` is their disjunction, over all values of the parameters that it lacks. `ranges` has
    finite sets that contain parameters if the atom holds, so that a lemma need not quantify over `Nat`.
    """

    text: Text
    negation: Text | None = None
    is_compound: bool = False  # Whether `text` needs parentheses as an operand.
    is_definition: bool = False
    cost: int = 1  # Higher for an atom that is rarely relevant.
    ranges: tuple[tuple[Parameter, Text], ...] = ()
    cases: tuple[tuple[Atom, tuple[Parameter, ...]], ...] = ()

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return list_parameters(self.text)

    @cached_property
    def sorts(self) -> tuple[Sort, ...]:
        return tuple(parameter.sort for parameter in self.parameters)


@dataclass(frozen=True, eq=False)
class Quantifier:
    """States that a body holds for all of `sort` or, with `membership`, for all members of some quorum.

    `membership` says that its first parameter is a quorum. Its other parameters are the quantifier's.
    `family` is the set of all quorums. Without that, `membership` is applied to a set comprehension.
    """

    sort: Sort
    membership: Atom | None = None
    family: Text | None = None

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.membership.parameters[1:] if self.membership else ()


@dataclass(frozen=True)
class Vocabulary:
    atoms: tuple[Atom, ...]
    quantifiers: tuple[Quantifier, ...]

    def iterate_all_atoms(self) -> Iterator[Atom]:
        """Yield `atoms`, and then those that only the quantifiers use."""
        yield from self.atoms
        yield from (quantifier.membership for quantifier in self.quantifiers if quantifier.membership)
