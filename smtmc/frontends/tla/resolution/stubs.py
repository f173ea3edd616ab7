"""Finds the placeholder definitions in a user's copy of a library module.

TLC and Apalache replace these definitions by built-in code, so their TLA+ bodies must not be evaluated.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

from smtmc.frontends.tla.parsing.syntax import Entity, Module, Operator, Recursive, Unit, get_arities
from smtmc.frontends.tla.parsing.traversal import iterate_uses
from smtmc.frontends.tla.resolution.interning import STANDARD_MODULES

# The tools replace the operators of these modules by name, whatever their bodies are.
_BUILT_IN_MODULES = frozenset({*STANDARD_MODULES, "Apalache", "Json", "Randomization", "TLCExt"})

# A user's own module may have one of these names, so an operator is replaced only if its body is a stub.
_OVERRIDDEN_OPERATORS = {
    "BagsExt": "FoldBag",
    "Bitwise": "& | ^^ Not shiftR",
    "Combinatorics": "choose",
    "CSV": "CSVRead CSVRecords CSVWrite CSVWriteRecord",
    "FiniteSetsExt": "FoldSet Quantify kSubset",
    "Functions": "AntiFunction FoldFunction FoldFunctionOnSet IsInjective",
    "Graphs": "AreConnectedIn IsStronglyConnected SimplePath",
    "GraphViz": "DotDiGraph",
    "IOUtils": """Deserialize IODeserialize IOEnv IOEnvExec IOEnvExecTemplate IOExec IOExecTemplate
        IOSerialize Serialize atoi""",
    "Reals": "Real",
    "SequencesExt": """AllSubSeqs Contains FoldLeft FoldLeftDomain FoldRight FoldRightDomain FoldSeq IsPrefix
        LongestCommonPrefix RemoveFirst RemoveFirstMatch ReplaceAllSubSeqs ReplaceFirstSubSeq SelectInSeq
        SelectInSubSeq SelectLastInSeq SelectLastInSubSeq SetToSeq SetToSeqs Suffixes""",
    "Statistics": "ChiSquare",
    "SVG": "NodeOfRingNetwork NodesOfDirectedMultiGraph PointOnLine SVGElemToString",
    "Toolbox": "_TEPosition _TETrace",
    "UndirectedGraphs": "AreConnectedIn ConnectedComponents SimplePath",
    "Variants": "Variant VariantFilter VariantGetOrElse VariantGetUnsafe VariantTag",
    "VectorClocks": "CausalOrder",
}


def remove_stubs(
    module: Module, get_library_exports: Callable[[], Mapping[str, Entity]]
) -> tuple[Module, dict[str, Entity]]:
    """Return `module` without its stubs, and the library's operators that replace them."""
    if module.name not in _BUILT_IN_MODULES and module.name not in _OVERRIDDEN_OPERATORS:
        return module, {}
    exports = get_library_exports()
    operators = [
        unit
        for unit in module.units
        if isinstance(unit, Operator)
        and unit.name in exports
        and get_arities(unit) == get_arities(exports[unit.name])
    ]
    replacements = {stub.name: exports[stub.name] for stub in _select_stubs(module.name, operators)}
    units = tuple(unit for unit in module.units if _get_defined_name(unit) not in replacements)
    return replace(module, units=units), replacements


def _select_stubs(module_name: str, operators: list[Operator]) -> list[Operator]:
    if module_name in _BUILT_IN_MODULES:
        return operators
    overridden = _OVERRIDDEN_OPERATORS[module_name].split()
    candidates = [operator for operator in operators if operator.name in overridden]
    stubs = list(filter(_is_stub, candidates))
    # The operators on variants share one representation, so they are replaced together.
    return candidates if stubs and module_name == "Variants" else stubs


def _is_stub(operator: Operator) -> bool:
    """Return whether the body of `operator` ignores a parameter, or `operator` has no parameters."""
    used_names = {use.name for use in iterate_uses(operator.body)}
    return not operator.params or any(param.name not in used_names for param in operator.params)


def _get_defined_name(unit: Unit) -> str | None:
    if isinstance(unit, Recursive):
        return unit.declaration.name
    return unit.name if isinstance(unit, Operator) else None
