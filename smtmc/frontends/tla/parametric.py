"""Loads a spec with symbolic constants, and instantiates it at concrete ones."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from smtmc.frontends.tla.constant_settings import format_constants
from smtmc.frontends.tla.loader import Loader
from smtmc.frontends.tla.overrides import iterate_atoms
from smtmc.frontends.tla.parsing.config import Config, Setting
from smtmc.frontends.tla.parsing.syntax import Primitive, get_origin
from smtmc.frontends.tla.resolution.guess import expand_guesses, reject_guesses
from smtmc.frontends.tla.resolution.resolver import ModuleInterface, look_up_name
from smtmc.model.model import Model
from smtmc.model.order import Order
from smtmc.model.parameters import ConstantKind, Parameters, Sort, SymbolicConstant, choose_prefix
from smtmc.model.request import Request
from smtmc.model.terms import Const, Symbol, Term, walk_terms
from smtmc.model.values import Fn, ModelValue, Value

_INFINITE_SETS = ("Nat", "Int", "Seq")
_CONSTRAINT_KEYWORDS = ("CONSTRAINT", "ACTION_CONSTRAINT")
# These are written for the configuration's own constants.
_INSTANCE_KEYWORDS = ("SYMMETRY", "VIEW", "ALIAS")


class ParametricSpec:
    """In `model`, each of `parameters.constants` is a free symbol, and no bound is in effect."""

    def __init__(self, request: Request, fixes_overrides: bool = True) -> None:
        """With `fixes_overrides`, the constants that `request` sets are not symbolic."""
        self.request, self._fixes_overrides = request, fixes_overrides
        self._dropped: list[str] = []
        self._kinds: dict[str, ConstantKind] = {}
        self._loader = Loader(request, self._generalize_config)
        self.model = expand_guesses(self._loader.build_model())
        self.parameters = self._build_parameters()

    def is_defined(self, name: str) -> bool:
        return look_up_name(self._loader.root, name) is not None

    def lower_expression(self, text: str) -> Term:
        """Return the term of `text`, resolved at the end of the root module."""
        return reject_guesses(self._loader.lower_expression(text), "a lemma")

    def instantiate(
        self, values: Mapping[str, Value], texts: Sequence[str] = (), is_bounded: bool = True
    ) -> tuple[Model, list[Term]]:
        """Return the Model of the safety properties at `values` of the constants, and the terms of `texts`.

        Other constants have the configuration's values. With `is_bounded`, so do constraints and `Nat`.
        """
        loader = self.load_instance(values, is_bounded)
        terms = [reject_guesses(loader.lower_expression(text), "a lemma") for text in texts]
        model = expand_guesses(loader.build_model())
        checks = tuple(model.get_checks("assumption", "initial", "invariant", "step"))
        return replace(model, checks=checks, fairness=()), terms

    def load_instance(self, values: Mapping[str, Value], is_bounded: bool) -> Loader:
        """Return the loader that `instantiate` uses."""

        def edit_config(config: Config, root: ModuleInterface) -> None:
            _drop_sections(config, _INSTANCE_KEYWORDS)
            if not is_bounded:
                _drop_bounds(config, root)
            for name, value in values.items():
                config.set_constant(name, self.model.order.format_value(value))

        return Loader(self.request, edit_config)

    def _generalize_config(self, config: Config, root: ModuleInterface) -> None:
        _drop_sections(config, _INSTANCE_KEYWORDS)
        self._dropped = _drop_bounds(config, root)
        settings = {setting.name.text: setting for setting in config.settings if not setting.module}
        replaced_names = {setting.name.text for setting in config.settings if setting.replacement}
        values = {
            name: setting.value
            for name, setting in settings.items()
            if not (setting.args or (setting.is_override and self._fixes_overrides) or name in replaced_names)
            and look_up_name(root, name)
        }
        self._kinds = _classify_constants(values)
        config.settings = [
            setting._replace(symbol=Symbol(name))
            if (name := setting.name.text) in self._kinds and setting is settings[name]
            else setting
            for setting in config.settings
        ]

    def _build_parameters(self) -> Parameters:
        model, settings = self.model, self._loader.config.settings
        symbolic_settings = {setting.name.text: setting for setting in settings if setting.symbol}
        roots = (model.init, model.next, *(check.term for check in model.checks), *model.predicates.values())
        mentioned_values = {
            element
            for term in walk_terms(*roots)
            if isinstance(term, Const)
            for element in _iterate_model_values(term.value)
        }
        reserved_names = frozenset(
            [*self._loader.config.texts, *(element.name for element in mentioned_values)]
        )
        sets = {
            name: setting.value
            for name, setting in symbolic_settings.items()
            if self._kinds[name] in ("sort", "subset")
        }
        sorts, used_prefixes = [], set[str]()
        for group in _group_overlapping_sets(sets):
            elements = model.order.sort_values(frozenset().union(*(sets[name] for name in group)))
            sorts.append(
                Sort(
                    max(group, key=lambda name: len(sets[name])),
                    elements,
                    tuple(element for element in elements if element in mentioned_values),
                    reserved_names,
                    choose_prefix(elements[0], used_prefixes),
                )
            )
        sorts_by_element = {element: sort for sort in sorts for element in sort.elements}
        constants = tuple(
            SymbolicConstant(
                name,
                self._kinds[name],
                setting.symbol,
                setting.value,
                sorts_by_element.get(next(iterate_atoms(setting.value))),
            )
            for name, setting in symbolic_settings.items()
            if setting.symbol
        )
        fixed_settings = [
            setting
            for setting in settings
            if setting.module
            or (setting.name.text not in symbolic_settings and self.is_defined(setting.name.text))
        ]
        fixed = format_constants(fixed_settings, model.order)
        outside_names = sorted(element.name for element in mentioned_values - sorts_by_element.keys())
        return Parameters(constants, tuple(sorts), fixed, tuple(self._dropped), tuple(outside_names))


def _drop_sections(config: Config, keywords: Sequence[str]) -> list[str]:
    return [f"{keyword} {name.text}" for keyword in keywords for name in config.names.pop(keyword, [])]


def _drop_bounds(config: Config, root: ModuleInterface) -> list[str]:
    """Remove the constraints and the overrides of infinite sets from `config`, and return their texts."""

    def is_bound(setting: Setting) -> bool:
        if setting.name.text.rpartition("!")[2] not in _INFINITE_SETS:
            return False
        entity = look_up_name(root, setting.name.text)
        return bool(setting.module) or (entity is not None and isinstance(get_origin(entity), Primitive))

    bounds = list(filter(is_bound, config.settings))
    config.settings = [setting for setting in config.settings if setting not in bounds]
    overrides = [f"{name} <- {text}" for name, text in format_constants(bounds, Order()).items()]
    return [*_drop_sections(config, _CONSTRAINT_KEYWORDS), *overrides]


def _is_natural(value: Value) -> bool:
    return type(value) is int and value >= 0


def _classify_constants(values: Mapping[str, Value]) -> dict[str, ConstantKind]:
    """Return the kind of each constant in `values` that stands for other values too."""
    nonempty_sets = {name: value for name, value in values.items() if type(value) is frozenset and value}
    sets = {name: value for name, value in nonempty_sets.items() if set(map(type, value)) == {ModelValue}}
    groups = _group_overlapping_sets(sets)
    kinds: dict[str, ConstantKind] = {
        name: "sort" if len(group) == 1 else "subset" for group in groups for name in group
    }
    kinds |= {name: "natural" for name, value in values.items() if _is_natural(value)}
    universes = [frozenset().union(*(sets[name] for name in group)) for group in groups]
    for name, value in nonempty_sets.items():
        if all(map(_is_natural, value)):
            kinds[name] = "naturals"
        elif (
            set(map(type, value)) == {frozenset}
            and (members := frozenset().union(*value))
            and (all(map(_is_natural, members)) or any(members <= universe for universe in universes))
        ):
            kinds[name] = "family"
    return kinds


def _group_overlapping_sets(sets: Mapping[str, frozenset[Value]]) -> list[list[str]]:
    """Return the names in each connected component of the overlap relation on `sets`."""
    groups: list[list[str]] = []
    for name, elements in sets.items():
        overlapping = [group for group in groups if any(sets[other] & elements for other in group)]
        merged_group = [*(other for group in overlapping for other in group), name]
        groups = [*(group for group in groups if group not in overlapping), merged_group]
    return groups


def _iterate_model_values(value: Value) -> Iterator[ModelValue]:
    if type(value) is ModelValue:
        yield value
    elif type(value) in (frozenset, tuple, Fn):
        for part in value.items() if type(value) is Fn else value:
            yield from _iterate_model_values(part)
