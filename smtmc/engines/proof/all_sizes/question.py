"""States the scope of a proof for all sizes, and suggests assumptions that the spec may lack."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from smtmc.engines.proof.all_sizes.instances import Instance, evaluate_at, get_configured_instance
from smtmc.engines.proof.induction.findings import list_check_names, list_unchecked_names
from smtmc.frontends.tla.parametric import ParametricSpec
from smtmc.model.conjuncts import Conjunct
from smtmc.model.parameters import SymbolicConstant
from smtmc.result.result import ProofScope, Result


def format_values(spec: ParametricSpec, instance: Instance) -> dict[str, str]:
    return {name: spec.model.order.format_value(value) for name, value in instance.items()}


def _describe_range(spec: ParametricSpec, constant: SymbolicConstant, uses_finiteness: bool) -> str:
    finite = "finite " * uses_finiteness
    sets = [
        other.name
        for other in spec.parameters.constants
        if other.sort is constant.sort and other.kind != "family"
    ]
    match constant.kind:
        case "natural":
            return "any natural number"
        case "naturals":
            return f"any {finite}set of natural numbers"
        case "family" if constant.sort:
            return "any set of subsets of " + " \\cup ".join(sets)
        case "family":
            return f"any {finite}set of {finite}sets of natural numbers"
    return "any finite nonempty set"


def _list_conditions(spec: ParametricSpec) -> Iterator[str]:
    parameters = spec.parameters
    unions = {
        sort: " \\cup ".join(
            constant.name
            for constant in parameters.constants
            if constant.sort is sort and constant.kind != "family"
        )
        for sort in parameters.sorts
    }
    if len(unions) > 1:
        yield f"{', '.join(unions.values())} are pairwise disjoint"
    for sort, union in unions.items():
        if sort.named_elements:
            yield f"{union} contains {', '.join(map(str, sort.named_elements))}"
    if unions:
        excluded = f" other than {', '.join(parameters.outside_names)}" * bool(parameters.outside_names)
        yield f"the elements of {', '.join(unions.values())} are model values{excluded}"


def add_scope(
    result: Result,
    spec: ParametricSpec,
    uses_finiteness: bool = False,
    proved_instances: Sequence[Instance] = (),
    trace_instance: Instance | None = None,
) -> Result:
    parameters = spec.parameters
    scope = ProofScope(
        {
            constant.name: _describe_range(spec, constant, uses_finiteness)
            for constant in parameters.constants
        },
        parameters.fixed,
        tuple(list_check_names(spec.model, "assumption")),
        tuple(_list_conditions(spec)),
        parameters.dropped,
        tuple(list_unchecked_names(spec.model)),
        tuple(format_values(spec, instance) for instance in proved_instances),
        None if trace_instance is None else format_values(spec, trace_instance),
    )
    constants = (scope.trace_instance or scope.constants) | scope.fixed
    warnings = tuple(dict.fromkeys([*spec.model.warnings, *result.warnings]))
    return replace(result, scope=scope, constants=constants, warnings=warnings)


def list_plausible_assumptions(spec: ParametricSpec) -> list[Conjunct]:
    """Return common assumptions that the configuration's constants satisfy. Each is named by its text."""
    constants = spec.parameters.constants
    unused_names = (name for index in itertools.count(1) if not spec.is_defined(name := f"Q{index}"))
    first, second = next(unused_names), next(unused_names)
    families = [constant for constant in constants if constant.kind == "family"]
    texts = [
        f"\\A {first} \\in {left.name}, {second} \\in {right.name} : {first} \\cap {second} # {{}}"
        for left, right in itertools.combinations_with_replacement(families, 2)
        if left.sort is right.sort
    ]
    texts += [f"{{}} \\notin {family.name}" for family in families]
    texts += [f"{constant.name} # {{}}" for constant in constants if constant.kind in ("family", "naturals")]
    texts += [f"0 \\notin {constant.name}" for constant in constants if constant.kind == "naturals"]
    texts += [f"{constant.name} # 0" for constant in constants if constant.kind == "natural"]
    texts += [
        f"{left.name} \\subseteq {right.name}"
        for left, right in itertools.permutations(constants, 2)
        if left.kind == right.kind in ("subset", "naturals") and left.sort is right.sort
    ]
    candidates = [Conjunct(text, spec.lower_expression(text)) for text in texts]
    return [
        conjunct for conjunct in candidates if evaluate_at(spec, conjunct.term, get_configured_instance(spec))
    ]


def describe_missing_assumption(assumption: Conjunct) -> str:
    return f"the configuration's constants satisfy `ASSUME {assumption.name}`, which the spec lacks"
