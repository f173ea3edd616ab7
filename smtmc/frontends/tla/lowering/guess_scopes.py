"""Makes the lowering build one `Guess` term for each independent choice.

The lowering shares one term among all uses of a definition. That is right for an argument and for a LET
definition without parameters, each of which is one value. Any other use of an operator must guess again.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial

from smtmc.frontends.tla.parsing.syntax import Entity, Expression, Imported, Operator, Parameter
from smtmc.frontends.tla.parsing.traversal import find_reachable, iterate_uses
from smtmc.frontends.tla.resolution.guess import GuessPrimitive
from smtmc.frontends.tla.resolution.resolver import ModuleInterface
from smtmc.frontends.tla.resolution.scopes import Binding, Closure, NameEnvironment, Scope, ValueParameter
from smtmc.model.terms import Symbol, Term, walk_terms


def create_name_environment(interfaces: Mapping[str, ModuleInterface]) -> NameEnvironment:
    return _GuessNameEnvironment(interfaces) if "Apalache" in interfaces else NameEnvironment()


class _GuessNameEnvironment(NameEnvironment):
    def __init__(self, interfaces: Mapping[str, ModuleInterface]) -> None:
        super().__init__()
        self._interfaces = interfaces

    def resolve_entity(self, entity: Entity, scope: Scope) -> Binding:
        binding = super().resolve_entity(entity, scope)
        is_argument = isinstance(entity, Parameter) and not entity.arity
        return binding if is_argument else self._unshare_binding(binding, scope)

    def resolve_imported(self, imported: Imported, scope: Scope, args: tuple[Binding, ...]) -> Binding:
        return self._unshare_binding(super().resolve_imported(imported, scope, args), scope)

    def _unshare_binding(self, binding: Binding, caller: Scope) -> Binding:
        """Return a unique copy of `binding` if it may guess, with the symbols of `caller` in its scope."""
        if not isinstance(binding, Closure):
            return binding
        target, scope = binding
        if isinstance(target, GuessPrimitive) and target.build:
            build = partial(target.build, symbols=tuple(_iterate_symbols(caller)))
            return Closure(replace(target, build=build), scope)
        if not self._has_guess_per_use(target):
            return binding
        symbols = _iterate_symbols(caller)
        return Closure(target, Scope(scope, {Parameter(None, symbol.name): symbol for symbol in symbols}))

    def _has_guess_per_use(self, target: Entity | Expression) -> bool:
        if not isinstance(target, Operator):
            return isinstance(target, Imported) and target in self._guessing_entities
        if target.is_recursive or (target.is_nested and not target.params):
            return False
        # A LAMBDA is no entity's dependency, so its body is searched here.
        entities = [target] if target.name else [use.entity for use in iterate_uses(target)]
        return not self._guessing_entities.isdisjoint(entities)

    @cached_property
    def _guessing_entities(self) -> set[Entity]:
        """The entities that may reach `Guess` or `Gen` through uses, substitutions and replacements."""
        dependents = self._build_dependent_graph()
        primitives = [entity for entity in dependents if isinstance(entity, GuessPrimitive)]
        entities: set[Entity] = find_reachable(dependents.__getitem__, primitives)
        if any(isinstance(entity, Operator) and entity.location for entity in entities):
            operator_params = [
                entity for entity in dependents if isinstance(entity, Parameter) and entity.arity
            ]
            entities |= find_reachable(dependents.__getitem__, operator_params)
        return entities

    def _build_dependent_graph(self) -> defaultdict[Entity, set[Entity]]:
        """Map each entity to the entities whose meaning depends on it directly."""
        dependents: defaultdict[Entity, set[Entity]] = defaultdict(set)
        pending = [entity for module in self._interfaces.values() for entity in module.names.values()]

        def add_uses(dependent: Entity, node: Expression) -> None:
            for use in iterate_uses(node):
                add_dependency(dependent, use.entity)

        def add_dependency(dependent: Entity, dependency: object) -> None:
            if isinstance(dependency, Entity.__value__):
                if dependency not in dependents:
                    pending.append(dependency)
                dependents[dependency].add(dependent)

        for name, replacement in (*self.replaced_names.items(), *self.replaced_definitions.items()):
            add_dependency(name, replacement)
        for constant, binding in self.root.bindings.items():
            add_dependency(constant, binding.target if isinstance(binding, Closure) else None)
        while pending:
            match entity := pending.pop():
                case Operator():
                    add_uses(entity, entity.body)
                case Imported():
                    add_dependency(entity, entity.entity)
                    for constant, substitute in entity.instance.substitutions.items():
                        add_uses(constant, substitute)
        return dependents


def _iterate_symbols(scope: Scope | None) -> Iterator[Symbol]:
    while scope is not None:
        for binding in scope.bindings.values():
            if isinstance(binding, ValueParameter):
                yield binding.symbol
            elif isinstance(binding, Term):
                yield from (term for term in walk_terms(binding) if isinstance(term, Symbol))
        scope = scope.parent
