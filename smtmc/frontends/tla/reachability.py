"""Builds the checks for `--reach` and `_POSSIBLE`."""

from collections.abc import Callable, Iterator, Sequence

from smtmc.frontends.tla.constant_settings import find_entity
from smtmc.frontends.tla.lowering.expressions import Lowering
from smtmc.frontends.tla.parsing.config import ConfigName
from smtmc.frontends.tla.parsing.syntax import Constant, Use
from smtmc.frontends.tla.resolution.levels import ACTION
from smtmc.frontends.tla.resolution.modules import ModuleLoader
from smtmc.model.model import Check, CheckKind
from smtmc.model.terms import Term

# The keys of TLCGet that give the numbers of witnesses.
_COUNT_REGISTERS = frozenset({"all:named", "s:_possible"})


def build_reachability_checks(
    reach_names: Sequence[str],
    possible_config_names: Sequence[ConfigName],
    lower_definition: Callable[[ConfigName, int], Term],
) -> Iterator[Check]:
    possible_names = {config_name.text for config_name in possible_config_names}
    config_names = [ConfigName(name) for name in dict.fromkeys(reach_names) if name not in possible_names]
    for config_name in [*config_names, *possible_config_names]:
        term = lower_definition(config_name, ACTION)
        kind: CheckKind = "reach-step" if term.dependencies.primes else "reach"
        yield Check(kind, config_name.text, term, is_postcondition=config_name.text in possible_names)


def build_witness_counters(
    checks: Sequence[Check], modules: ModuleLoader, lowering: Lowering
) -> Iterator[Term]:
    """If the spec can read `_Possible!_Counts`, yield formulas that are TRUE and update it."""
    if "_Possible" in modules.get_interfaces() or not _COUNT_REGISTERS.isdisjoint(modules.strings):
        for name in (check.name for check in checks if check.is_postcondition):
            module = modules.find_module("_Possible", None)
            args = Use(None, name, entity=find_entity(ConfigName(name), modules.root)), Constant(None, name)
            yield lowering.lower_expression(
                Use(None, "_Track", args, entity=find_entity(ConfigName("_Track"), module))
            )
