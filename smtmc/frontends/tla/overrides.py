"""Rejects a model value that was meant as a string, Boolean or integer.

A model value is unequal to every other value, so such a mistake would silently disable a part of the spec.
"""

from collections.abc import Iterator, Sequence

from smtmc.frontends.tla.parsing.config import Setting
from smtmc.frontends.tla.parsing.syntax import (
    Binder,
    Constant,
    Entity,
    Expression,
    Let,
    Operator,
    Primitive,
    Use,
    get_origin,
)
from smtmc.frontends.tla.resolution.modules import ModuleLoader
from smtmc.frontends.tla.resolution.resolver import ModuleInterface, look_up_name
from smtmc.model.errors import ConfigError
from smtmc.model.values import Bool, ModelValue, Value

_OPERATORS_BY_RESULT_TYPE = {
    int: r"+ - -. * ^ % \div .. Cardinality Len Nat Int",
    Bool: r"~ /\ \/ $and $or => <=> = # < > <= >= \in \notin \subseteq",
    str: "ToString",
}
_RESULT_TYPES = {
    name: result_type for result_type, names in _OPERATORS_BY_RESULT_TYPE.items() for name in names.split()
}
# Operators whose result consists of atoms of their arguments.
_STRUCTURAL_OPERATORS = frozenset({"$set", "\\o", "$case", "\\cup", "\\cap", "\\", "SUBSET", "UNION"})
_TYPE_NAMES: dict[type, str] = {str: "a string", Bool: "a Boolean", int: "an integer"}


def check_model_values(setting: Setting, settings: Sequence[Setting], modules: ModuleLoader) -> None:
    """Raise `ConfigError` if a model value in `setting`, which is one of `settings`, is a mistake."""
    name, value = setting.name.text, setting.value
    if not setting.is_override:
        # The configuration file may introduce model values, so only a misspelled Boolean is rejected.
        is_declared = any(
            other_setting.value is value and other_setting.name.text == str(value)
            for other_setting in settings
        )
        if isinstance(value, ModelValue) and _is_boolean_name(value.name) and not is_declared:
            raise _create_error(setting, value, Bool)
        return
    file_settings = list(
        filter(
            None,
            (
                other_setting.overridden if other_setting.is_override else other_setting
                for other_setting in settings
            ),
        )
    )
    known_atoms = {
        *modules.strings,
        *(atom for other_setting in file_settings for atom in iterate_atoms(other_setting.value)),
    }
    new_values = {atom for atom in iterate_atoms(value) if type(atom) is ModelValue} - known_atoms
    old_types = _TypeInference(file_settings, modules.root).infer_name_types(name) if new_values else set()
    if ModelValue in old_types:
        return
    for atom in sorted(new_values, key=str):
        # If the old value is absent or the empty set, only the spelling indicates the intended type.
        spelled_types = (
            {str} if atom.name in known_atoms else {Bool} if _is_boolean_name(atom.name) else set()
        )
        for expected_type in _TYPE_NAMES:
            if expected_type in (old_types or spelled_types):
                raise _create_error(setting, atom, expected_type)


def _is_boolean_name(name: str) -> bool:
    return name.upper() in ("TRUE", "FALSE")


def _create_error(setting: Setting, atom: ModelValue, expected_type: type) -> ConfigError:
    name = setting.name.text
    if expected_type is str:
        advice = f"""write it in double quotes, as '"{atom}"' in a shell, in Python or in TOML"""
    else:
        advice = "write TRUE or FALSE" if expected_type is Bool else "write it in decimal digits"
    message = (
        f"{atom} would be a new model value in {name}, where {_TYPE_NAMES[expected_type]} is expected; "
        f"{advice}, or declare the model value in the configuration, as {atom} = {atom}"
    )
    return ConfigError(message, setting.name.location)


def iterate_atoms(value: Value) -> Iterator[Value]:
    if type(value) is frozenset:
        for element in value:
            yield from iterate_atoms(element)
    else:
        yield value


class _TypeInference:
    """Infers the types of the atoms in a constant's value. The result is empty if they are unknown."""

    def __init__(self, settings: Sequence[Setting], root: ModuleInterface) -> None:
        self._root = root
        self._settings = {
            look_up_name(root, setting.name.text): setting for setting in settings if not setting.module
        }
        self._visited: set[Entity] = set()

    def infer_name_types(self, name: str) -> set[type]:
        return self._infer_entity_types(look_up_name(self._root, name))

    def _infer_entity_types(self, entity: Entity | None) -> set[type]:
        if entity is None or entity in self._visited:
            return set()
        self._visited.add(entity)
        if setting := self._settings.get(entity):
            if setting.replacement:
                return self.infer_name_types(setting.replacement.text)
            return set(map(type, iterate_atoms(setting.value)))
        origin = get_origin(entity)
        return self._infer_expression_types(origin.body) if isinstance(origin, Operator) else set()

    def _infer_expression_types(self, node: Expression | None) -> set[type]:
        match node:
            case Constant(value=value):
                return set(map(type, iterate_atoms(value)))
            case Use(entity=Primitive(name)) if name in _RESULT_TYPES:
                return {_RESULT_TYPES[name]}
            case Use(entity=Primitive("$if" | "$arm"), args=(_, *branches)):
                return set().union(*map(self._infer_expression_types, branches))
            case Use(entity=Primitive(name), args=args) if name in _STRUCTURAL_OPERATORS:
                return set().union(*map(self._infer_expression_types, args))
            case Use(entity=entity):
                return self._infer_entity_types(entity)
            case Binder(kind="forall" | "exists"):
                return {Bool}
            case Binder(kind="choose" | "filter", bounds=(bound,)):
                return self._infer_expression_types(bound.domain)
            case Binder(kind="map", body=body) | Let(body=body):
                return self._infer_expression_types(body)
        return set()
