"""Computes the order in which TLC interns identifiers. A string sorts by the rank of an equal identifier."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple


class ModuleOutline(NamedTuple):
    """The modules that a module extends and instantiates, and its identifiers in the order written."""

    extends: Sequence[str] = ()
    instances: Sequence[str] = ()
    identifiers: Sequence[str] = ()


def _make_outline(extends: str, instances: str, identifiers: str) -> ModuleOutline:
    return ModuleOutline(extends.split(), instances.split(), f"{extends} {instances} {identifiers}".split())


STANDARD_MODULES = {
    "Naturals": _make_outline("", "", "Nat a b n"),
    "Integers": _make_outline("Naturals", "", "Int a"),
    "Reals": _make_outline("Integers", "", "Real a b m Infinity i r"),
    "Sequences": _make_outline(
        "", "Naturals", "Seq S n Nat Len s t i Append e Head Tail SubSeq m SelectSeq Test F"
    ),
    "FiniteSets": _make_outline("", "Naturals Sequences", "IsFiniteSet S seq Seq s n Len Cardinality CS T x"),
    "Bags": _make_outline(
        "",
        "Naturals",
        "IsABag B n Nat BagToSet SetToBag S e BagIn EmptyBag B1 B2 d Sum f DSum elt BagUnion SubBag "
        "RemoveFromDom x y Combine BagSet i Biggest Range r s RSB BB BagOfAll F BagCardinality CopiesIn",
    ),
    "TLC": _make_outline(
        "",
        "Naturals Sequences FiniteSets",
        "Print out val PrintT Assert v JavaTime n Nat TLCGet i TLCSet d e x f g Permutations S w SortSeq s "
        "Op Perm p Len j RandomElement Any ToString a b TLCEval",
    ),
}


def list_identifiers(root: str, user_outlines: Mapping[str, ModuleOutline]) -> Iterator[str]:
    """Yield identifiers in SANY's read order: all extended modules before the next instantiated one."""
    outlines = {**STANDARD_MODULES, **user_outlines}
    read_names = {root: None}

    def iterate_reachable_outlines(name: str, visited: set[str]) -> Iterator[ModuleOutline]:
        if name in read_names and name not in visited:
            visited.add(name)
            yield outlines[name]
            for imported_name in (*outlines[name].extends, *outlines[name].instances):
                yield from iterate_reachable_outlines(imported_name, visited)

    while True:
        read_outlines = list(iterate_reachable_outlines(root, set()))
        imported_names = [name for outline in read_outlines for name in outline.extends]
        imported_names += [name for outline in read_outlines for name in outline.instances]
        if (next_name := next((name for name in imported_names if name not in read_names), None)) is None:
            break
        read_names[next_name] = None
    yield from ("STRING", "FALSE", "TRUE", "BOOLEAN")
    for name in read_names:
        yield from outlines[name].identifiers
