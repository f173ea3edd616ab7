"""Derives the atoms and quantifiers of lemmas from the types of the variables and the spec's definitions."""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import product

from smtmc.engines.proof.quantified.language.atoms import (
    ELEMENT,
    Atom,
    Parameter,
    Quantifier,
    Text,
    Vocabulary,
    build_text,
    format_text,
    join_texts,
    list_parameters,
)
from smtmc.engines.proof.quantified.language.spec_instance import INTEGERS, NATURALS, Sort, SpecInstance
from smtmc.engines.proof.quantified.language.state_atoms import (
    StateAtoms,
    StatePath,
    make_comparison,
    uses_operator,
)
from smtmc.engines.proof.quantified.language.state_types import (
    ValueType,
)
from smtmc.engines.proof.quantified.language.type_inference import TypeInference
from smtmc.engines.proof.quantified.tuning import TUNING
from smtmc.model.errors import SmtmcError
from smtmc.model.terms import Symbol, Term
from smtmc.model.values import BOOLEAN, TRUE, State, Value


def lower_text(instance: SpecInstance, text: Text) -> tuple[list[Symbol], Term]:
    """Return the symbols of the parameters of `text`, and its term."""
    holes = [*list_parameters(text), ELEMENT]
    names: dict[Parameter, str] = dict(zip(holes, instance.generate_unused_names("p"), strict=False))
    return instance.lower_operator([names[hole] for hole in holes[:-1]], format_text(text, names))


def _tabulate_text(
    instance: SpecInstance, text: Text, states: Sequence[State]
) -> dict[tuple[Value, ...], tuple[Value, ...]]:
    """Return the values of `text` in `states` for all arguments, or nothing if an evaluation fails."""
    try:
        domains = [instance.list_elements(parameter.sort) for parameter in list_parameters(text)]
        if math.prod(map(len, domains)) > TUNING.max_definition_arguments:
            return {}
        symbols, term = lower_text(instance, text)
        if term.dependencies.effects:
            return {}
        with instance.evaluator.limit_enumeration(TUNING.max_enumerated_elements):
            return {
                arguments: tuple(
                    instance.evaluator.evaluate_term(
                        term, state, None, dict(zip(symbols, arguments, strict=True))
                    )
                    for state in states[: None if term.dependencies.reads else 1]
                )
                for arguments in product(*domains)
            }
    except SmtmcError:
        return {}


def _is_predicate_of_all_arguments(table: dict[tuple[Value, ...], tuple[Value, ...]]) -> bool:
    if not table or not all(BOOLEAN.issuperset(row) for row in table.values()):
        return False
    return all(
        len({(arguments[:index], arguments[index + 1 :], row) for arguments, row in table.items()})
        > len({(arguments[:index], arguments[index + 1 :]) for arguments in table})
        for index in range(len(next(iter(table))))
    )


def _build_call(name: str, arguments: Sequence[Text]) -> Text:
    return build_text(t"{name}({join_texts(', ', arguments)})")


def _generate_definition_atoms(
    instance: SpecInstance,
    states: Sequence[State],
    sorts: Sequence[Sort],
    set_paths: Sequence[tuple[StatePath, Sort]],
) -> Iterator[Atom]:
    """Yield the spec's predicates with parameters, at each choice of sorts for which they are defined."""

    def list_arguments(parameter: Parameter) -> list[Text]:
        paths = [path.copy_parameters().text for path, sort in set_paths if sort.powerset == parameter.sort]
        return [*[(parameter,)] * (parameter.sort in sorts), *paths]

    set_sorts = [sort.powerset for _, sort in set_paths]
    for signature in instance.signatures:
        if 0 < signature.arity <= TUNING.max_definition_arity:
            for row in product(
                dict.fromkeys([*sorts, *set_sorts * signature.is_constant]), repeat=signature.arity
            ):
                parameters = list(map(Parameter, row))
                text = _build_call(signature.name, [(parameter,) for parameter in parameters])
                if _is_predicate_of_all_arguments(_tabulate_text(instance, text, states)):
                    for arguments in product(*map(list_arguments, parameters)):
                        yield Atom(_build_call(signature.name, arguments), is_definition=True)


def _generate_quorum_quantifiers(
    instance: SpecInstance, states: Sequence[State], sort: Sort, families: Sequence[Sort]
) -> Iterator[Quantifier]:
    """Yield a quantifier for each of `families`, and each definition of a family or a test of subsets."""
    quorum, elements = Parameter(sort.powerset), frozenset(instance.list_elements(sort))
    family_texts: list[Text] = [(family.text,) for family in families]
    for signature in instance.signatures:
        if signature.arity == 1:
            table = _tabulate_text(instance, test := _build_call(signature.name, [(quorum,)]), states)
            if signature.is_constant and _is_predicate_of_all_arguments(table):
                if table[elements,] == (TRUE,) != table[frozenset(),]:
                    yield Quantifier(sort, Atom(test))
            else:
                argument = sort.text if signature.is_constant else Parameter(sort)
                family_texts.append(_build_call(signature.name, [(argument,)]))
    for text in family_texts:
        values = {value for row in _tabulate_text(instance, text, states).values() for value in row}
        if any(values) and all(
            type(family) is frozenset
            and all(type(member) is frozenset and member <= elements for member in family)
            for family in values
        ):
            yield Quantifier(sort, Atom(build_text(t"{quorum} \\in {text}")), text)


def build_vocabulary(
    instance: SpecInstance, inference: TypeInference, types: Sequence[ValueType], with_definitions: bool
) -> Vocabulary:
    state_atoms = StateAtoms(instance.model, types)
    states = random.Random(0).sample(
        instance.walk_states, min(len(instance.walk_states), TUNING.definition_test_states)
    )
    atoms = state_atoms.atoms
    used_sorts = [sort for atom in atoms for sort in atom.sorts]
    sorts = list(dict.fromkeys([*used_sorts, *(sort.member_sort for sort in used_sorts if sort.member_sort)]))
    if with_definitions:
        atoms += _generate_definition_atoms(instance, states, sorts, state_atoms.set_paths)
    quantifiers = []
    for sort in sorts:
        elements = frozenset(instance.list_elements(sort))
        if sort.member_sort:
            atoms.append(make_comparison((Parameter(sort.member_sort),), "\\in", (Parameter(sort),)))
        elif sort not in (NATURALS, INTEGERS) and len(elements) <= TUNING.max_quantified_sort_size:
            for text in [
                entry.name for entry in instance.signatures if entry.is_constant and not entry.arity
            ]:
                value = instance.evaluate_constant(text)
                if value in elements and not sort.is_ordered:
                    atoms.append(make_comparison((Parameter(sort),), "=", (text,)))
                elif type(value) is frozenset and value < elements and not sort.is_ordered:
                    atoms.append(make_comparison((Parameter(sort),), "\\in", (text,)))
            quorums = list(
                _generate_quorum_quantifiers(instance, states, sort, inference.list_families(sort))
            )
            if not quorums and uses_operator(instance.model, "cardinality"):
                majority = build_text(
                    t"2 * Cardinality({Parameter(sort.powerset)}) > Cardinality({sort.text})"
                )
                quorums.append(Quantifier(sort, Atom(majority)))
            quantifiers += [Quantifier(sort), *quorums]
    return Vocabulary(tuple(atoms), tuple(quantifiers))
