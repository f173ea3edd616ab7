"""Applies a configuration's CONSTANTS section to a spec."""

from collections.abc import Mapping
from dataclasses import replace

from smtmc.frontends.tla.lowering.guess_scopes import create_name_environment
from smtmc.frontends.tla.overrides import check_model_values
from smtmc.frontends.tla.parsing.config import ConfigName, Setting
from smtmc.frontends.tla.parsing.source import format_count
from smtmc.frontends.tla.parsing.syntax import (
    Declaration,
    Entity,
    Operator,
    Primitive,
    get_arities,
    get_origin,
)
from smtmc.frontends.tla.parsing.traversal import collect_primitive_names
from smtmc.frontends.tla.resolution.levels import CONSTANT, summarize_operator
from smtmc.frontends.tla.resolution.modules import ModuleLoader
from smtmc.frontends.tla.resolution.resolver import ModuleInterface, look_up_name
from smtmc.frontends.tla.resolution.scopes import Closure, NameEnvironment
from smtmc.model.errors import ConfigError, SourceLocation, format_suggestion
from smtmc.model.order import Order
from smtmc.model.terms import Const, Term, make_op
from smtmc.model.values import intern_model_value, make_function_value


def find_entity(config_name: ConfigName, module: ModuleInterface) -> Entity:
    entity = look_up_name(module, config_name.text)
    if entity is None:
        hint = format_suggestion(config_name.text, module.names)
        raise ConfigError(
            f"{config_name.text} is not defined in the module {module.name}{hint}", config_name.location
        )
    return entity


def apply_settings(
    settings: list[Setting],
    modules: ModuleLoader,
    warnings: list[str],
    other_constants: Mapping[Declaration, Term | None],
) -> NameEnvironment:
    """Return the name environment that `settings` define, and append any warnings to `warnings`.

    `other_constants` has a value for constants without a setting, or None for one that is symbolic.
    """
    names = create_name_environment(modules.get_interfaces())
    replaced_names = {setting.name.text for setting in settings if setting.replacement and not setting.module}
    for declaration, value in other_constants.items():
        names.root.bindings[declaration] = value or Closure(declaration, names.root)
    constants: dict[Declaration, Entity | Term] = {}
    for group in _group_settings(settings):
        setting = group[-1]
        module = _find_module(setting.module, modules) if setting.module else modules.root
        if not (setting.replacement or setting.is_override or look_up_name(module, setting.name.text)):
            _check_undefined_name(setting, module, warnings)
            continue
        entity = find_entity(setting.name, module)
        if setting.replacement and setting.replacement.text in replaced_names:
            message = f"{setting.replacement.text} is itself replaced, so it cannot replace another name"
            raise ConfigError(message, setting.replacement.location)
        check_model_values(setting, settings, modules)
        replacement = _build_replacement(group, entity, modules.root, names)
        if isinstance(replacement, Operator) and _is_random_constant(replacement):
            # TLC evaluates the body at each use of the replaced name, as it does for an anonymous operator.
            warnings.append(
                f"as in TLC, {setting.name.text} <- {replacement.name} repeats the random choices written in "
                f"{replacement.name} at each use, unless its body is TLCEval(...)"
            )
            replacement = replace(replacement, name="")
        if not isinstance(entity, Declaration):
            if setting.module:
                names.replaced_definitions[get_origin(entity)] = replacement
            else:
                names.replaced_names[entity] = replacement
        elif entity.is_variable or setting.module:
            description = (
                "a variable" if entity.is_variable else f"a constant of {module.name}, not a definition"
            )
            raise ConfigError(
                f"{entity.name} is {description}, so it cannot be set here", setting.name.location
            )
        else:
            constants[entity] = replacement
    _bind_constants(constants, modules.root, names)
    return names


def _is_random_constant(operator: Operator) -> bool:
    return (
        not (operator.params or operator.is_function)
        and summarize_operator(operator).level == CONSTANT
        and not collect_primitive_names(operator).isdisjoint({"RandomElement", "RandomSubset"})
    )


def list_overrides(root: ModuleInterface) -> list[Setting]:
    """Return `Name <- OVERRIDE_Name` for each such pair, which is Apalache's way to do without a cfg."""
    return [
        Setting(ConfigName(name), replacement=ConfigName(f"OVERRIDE_{name}"))
        for name in root.names
        if f"OVERRIDE_{name}" in root.names
    ]


def _check_undefined_name(setting: Setting, module: ModuleInterface, warnings: list[str]) -> None:
    """Warn about `setting`, whose name `module` does not define, or reject it as a misspelling.

    TLC ignores a value for an undefined name, and `s1 = s1` is its idiom for declaring a model value.
    """
    name, location = setting.name
    if setting.value is intern_model_value(name):
        return
    message = f"the configuration sets {name}, which the spec lacks"
    # A transposition in a short name exceeds the edit distance that `format_suggestion` accepts.
    anagrams = (
        defined_name for defined_name in module.names if sorted(defined_name.lower()) == sorted(name.lower())
    )
    if hint := format_suggestion(next(anagrams, name), module.names):
        raise ConfigError(message + hint, location)
    warnings.append(message)


def _bind_constants(
    constants: dict[Declaration, Entity | Term], root: ModuleInterface, names: NameEnvironment
) -> None:
    for declaration in root.declarations:
        if not declaration.is_variable and declaration not in (*constants, *names.root.bindings):
            message = (
                f"the constant {declaration.name} has no value; set it under CONSTANTS in the configuration, "
                "or with --const or --cinit"
            )
            raise ConfigError(message, declaration.location)
    # Bind values first, because a replacement may be a constant that has a value.
    for declaration, replacement in sorted(constants.items(), key=lambda item: not isinstance(item[1], Term)):
        names.root.bindings[declaration] = (
            replacement if isinstance(replacement, Term) else names.resolve_entity(replacement, names.root)
        )


def _group_settings(settings: list[Setting]) -> list[list[Setting]]:
    """Group `settings` by module and name. `F(1) = 2  F(2) = 3` gives one name several settings."""
    groups: dict[tuple[str, str], list[Setting]] = {}
    for setting in settings:
        key = setting.module.text if setting.module else "", setting.name.text
        groups.setdefault(key, []).append(setting)
    return list(groups.values())


def _find_module(config_name: ConfigName, modules: ModuleLoader) -> ModuleInterface:
    interfaces = modules.get_interfaces()
    if config_name.text not in interfaces:
        hint = format_suggestion(config_name.text, interfaces)
        raise ConfigError(f"the spec does not use a module {config_name.text}{hint}", config_name.location)
    return interfaces[config_name.text]


def _build_replacement(
    group: list[Setting], entity: Entity, root: ModuleInterface, names: NameEnvironment
) -> Entity | Term:
    # As in TLC, `<-` takes precedence over `=`; otherwise the last setting applies.
    setting = next((setting for setting in reversed(group) if setting.replacement), group[-1])
    name, arities = setting.name, get_arities(entity) or ()
    if setting.replacement:
        replacement = find_entity(setting.replacement, root)
        if get_arities(replacement) != arities:
            message = (
                f"{name.text} takes {format_count(len(arities), 'argument')}, and so must its replacement"
            )
            raise ConfigError(message, setting.replacement.location)
        return replacement
    if not setting.args:
        return setting.symbol or names.intern_constant(setting.value)
    for entry in group:
        if arities != (0,) * len(entry.args):
            raise ConfigError(
                f"{name.text} takes {format_count(len(arities), 'argument')}", entry.name.location
            )
    table = Const(make_function_value({entry.args: entry.value for entry in group}))

    def build_lookup(location: SourceLocation | None, *args: Term) -> Term:
        return make_op("apply", table, make_op("tuple", *args, location=location), location=location)

    return Primitive(name.text, arities, build_lookup)


def format_constants(settings: list[Setting], order: Order) -> dict[str, str]:
    def format_setting(setting: Setting) -> tuple[str, str]:
        args = f"({', '.join(map(order.format_value, setting.args))})" if setting.args else ""
        value = setting.replacement.text if setting.replacement else order.format_value(setting.value)
        return setting.name.text + args, value

    return dict(map(format_setting, settings))
