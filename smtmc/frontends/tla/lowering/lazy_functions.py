"""Applies a function lazily, as TLC does, if constructing it may fail or be too expensive.

A rule is a definition that computes a function's value at one key. Other functions are constructed, so that
their applications share the work, and use a fallback rule only if the construction fails.
"""

from collections.abc import Callable
from functools import cache

from smtmc.frontends.tla.resolution.primitives import build_failure
from smtmc.model.errors import SourceLocation
from smtmc.model.membership import build_membership, is_huge, is_infinite
from smtmc.model.operators import EFFECTS
from smtmc.model.terms import (
    Assign,
    Bind,
    Call,
    Const,
    Definition,
    Except,
    If,
    Lookup,
    Op,
    Pick,
    Symbol,
    Term,
    make_op,
    unwrap_definitions,
)

type Entries = list[tuple[Term, Term]]

_ANONYMOUS_NAME = "this function"


class LazyFunctions:
    def __init__(self) -> None:
        self._rules: dict[Term, Definition] = {}
        self._key_components: dict[Definition, tuple[object, ...]] = {}
        self._fallback_rules: dict[Term, Definition] = {}
        self._unbuildable: dict[Term, bool] = {}
        # For each recursive definition that returns a function, the rule that also takes the key.
        self._uncurried: dict[Definition, Definition] = {}
        self._pending_rules: list[tuple[Definition, Definition]] = []
        self._trait_cache: dict[Term, frozenset[str]] = {}

    def define_function(self, function: Bind, name: str = _ANONYMOUS_NAME) -> None:
        self._rules[function] = _build_rule(function, name)

    def register_rule(self, function: Bind, rule: Definition, components: tuple[object, ...]) -> None:
        """Record that `rule` computes `function` at one key, whose parts it binds to `components`."""
        self._rules[function] = rule
        self._key_components[rule] = components

    def is_symbolic_only(self, term: Term) -> bool:
        """Return whether `term` is a set or function that can be used symbolically but never constructed."""
        return is_infinite(term) or self._is_unbuildable(term)

    def apply_function(self, function: Term, key: Term, location: SourceLocation | None) -> Term:
        def build_call(rule: Definition | None) -> Term | None:
            return Call(rule, (key,), location=location) if rule else None

        if self._is_unbuildable(function):
            return self._apply_symbolically(function, key, location)
        match unwrap_definitions(function):
            # A definition that calls itself with the same arguments terminates only if applied lazily.
            case Call(definition, args) if (
                definition.is_recursive
                and args
                and (self._are_own_parameters(definition, args) or definition in self._uncurried.values())
            ):
                return Call(self._uncurry_definition(definition), (*args, key), location=location)
        if application := _rewrite_constructor(function, lambda bind: build_call(self._get_lazy_rule(bind))):
            return application
        if application := _rewrite_constructor(
            function, lambda bind: build_call(self._get_fallback_rule(bind))
        ):
            return Lookup("apply", (function, key), at_key=application, location=location)
        return make_op("apply", function, key, location=location)

    def build_domain(self, function: Term, location: SourceLocation | None) -> Term:
        def get_declared_domain(bind: Bind) -> Term | None:
            return bind.domain if self._get_lazy_rule(bind) or self._get_fallback_rule(bind) else None

        def build_branch_domain(branch: Term) -> Term:
            if entries := _list_entries(branch):
                return make_op("set", *[key for key, _ in entries], location=location)
            return _rewrite_constructor(branch, lambda bind: bind.domain) or make_op(
                "domain", branch, location=location
            )

        if self._is_unbuildable(function):
            return _map_branches(function, build_branch_domain)
        return _rewrite_constructor(function, get_declared_domain) or make_op(
            "domain", function, location=location
        )

    def update_function(
        self, function: Term, key: Term, build_value: Callable[[Term], Term], location: SourceLocation | None
    ) -> Term:
        """Return `function` updated at `key`. `build_value` maps the old value's term to the new one."""
        if not self._is_unbuildable(function):
            old_symbol = Symbol("old")
            return Except(
                function,
                key,
                old_symbol,
                build_value(old_symbol),
                warns_outside_domain=True,
                location=location,
            )
        key_symbol = Symbol("key")
        old_value = self.apply_function(function, key_symbol, location)
        new_value = If(
            make_op("same", key_symbol, key, location=location),
            build_value(old_value),
            old_value,
            location=location,
        )
        return Bind(
            "function", key_symbol, self.build_domain(function, location), new_value, location=location
        )

    def finish_rules(self) -> None:
        """Build the uncurried rules. Every recursive definition must have its body by now."""
        for definition, rule in self._pending_rules:
            rule.body = self._apply_symbolically(definition.body, rule.params[-1], definition.body.location)
        self._pending_rules.clear()

    def _are_own_parameters(self, definition: Definition, args: tuple[Term, ...]) -> bool:
        match args:
            case [Op("tuple", components)]:
                return components == self._key_components.get(definition)
        return args == definition.params

    def _uncurry_definition(self, definition: Definition) -> Definition:
        if definition not in self._uncurried:
            rule = Definition("", (*definition.params, Symbol("key")), definition.body, is_recursive=True)
            self._uncurried[definition] = rule
            self._pending_rules.append((definition, rule))
        return self._uncurried[definition]

    def _apply_symbolically(self, function: Term, key: Term, location: SourceLocation | None) -> Term:
        def apply_branch(branch: Term) -> Term:
            if isinstance(branch, Bind) and branch.kind == "function":
                if branch not in self._rules:
                    self.define_function(branch)
                return Call(self._rules[branch], (key,), location=location)
            if entries := _list_entries(branch):
                return _build_entry_lookup(key, entries, location)
            return make_op("apply", branch, key, location=location)

        return _map_branches(function, apply_branch)

    def _is_unbuildable(self, function: Term) -> bool:
        """Return whether `function` has an infinite domain, or a value that cannot be constructed."""
        function = unwrap_definitions(function)
        if function not in self._unbuildable:
            match function:
                case Bind("function", _, domain, body):
                    is_unbuildable = is_infinite(domain) or self.is_symbolic_only(body)
                case Call(Definition(_, _, body, False)) | Lookup(at_key=body):
                    is_unbuildable = self._is_unbuildable(body)
                case If(_, then, otherwise):
                    is_unbuildable = self._is_unbuildable(then) or self._is_unbuildable(otherwise)
                case _:
                    is_unbuildable = any(self.is_symbolic_only(value) for _, value in _list_entries(function))
            self._unbuildable[function] = is_unbuildable
        return self._unbuildable[function]

    def _get_lazy_rule(self, function: Bind) -> Definition | None:
        """Return the rule of `function` if it must be applied lazily, and otherwise None."""
        if function not in self._rules and (
            is_huge(function.domain)
            or "assignment" in (traits := self._collect_traits(function.body))
            # An effect such as a random choice must occur once, not at each application.
            or ("partial" in traits and "effect" not in traits)
        ):
            self.define_function(function)
        return self._rules.get(function)

    def _get_fallback_rule(self, function: Bind) -> Definition | None:
        """Return the rule to use if constructing `function` fails, or None if it has side effects."""
        if function not in self._fallback_rules and "effect" not in self._collect_traits(function):
            self._fallback_rules[function] = _build_rule(function)
        return self._fallback_rules.get(function)

    def _collect_traits(self, term: Term) -> frozenset[str]:
        """Return which of "assignment", "effect" and "partial" apply to some subterm of `term`.

        A partial subterm is one that is often undefined at some key, such as `items[i + 1]`.
        """
        if term not in self._trait_cache:
            trait_sets = [self._collect_traits(child) for child in term.children]
            match term:
                case Call(Definition(_, _, body, False)):
                    trait_sets.append(self._collect_traits(body))
                case Assign() | Pick():
                    trait_sets.append(frozenset(["assignment"]))
                case Op(name) if name in EFFECTS:
                    trait_sets.append(frozenset(["effect"]))
                case (
                    Bind("choose")
                    | Op("fail" | "div" | "tail")
                    | Op("apply", (_, Op("add" | "sub") | Const(1)))
                ):
                    trait_sets.append(frozenset(["partial"]))
            self._trait_cache[term] = frozenset[str]().union(*trait_sets)
        return self._trait_cache[term]


def _list_entries(function: Term) -> Entries:
    """Return the keys and values of a literal `function`, or []. The first entry for a key applies."""
    match unwrap_definitions(function):
        case Op("record", (Const(names), *values)):
            return list(zip(map(Const, names), values, strict=True))
        case Op("tuple", elements):
            return [(Const(index), element) for index, element in enumerate(elements, 1)]
        case Op("single", (key, value)):
            return [(key, value)]
        case Op("merge", (left, right)) if (left_entries := _list_entries(left)) and (
            right_entries := _list_entries(right)
        ):
            return left_entries + right_entries
    return []


def _build_entry_lookup(key: Term, entries: Entries, location: SourceLocation | None) -> Term:
    result = build_failure(location, "this function is applied outside its domain")
    for entry_key, value in reversed(entries):
        if not (isinstance(key, Const) and isinstance(entry_key, Const)):
            result = If(make_op("same", key, entry_key, location=location), value, result, location=location)
        elif key.value == entry_key.value:
            result = value
    return result


def _map_branches(term: Term, rewrite: Callable[[Term], Term]) -> Term:
    """Apply `rewrite` to each subterm that can be the result of `term`, through conditionals and calls."""

    @cache
    def rewrite_term(term: Term) -> Term:
        match term := unwrap_definitions(term):
            case Call(Definition(_, params, body, False), args):
                return Call(Definition("", params, rewrite_term(body)), args, location=term.location)
            case If(test, then, otherwise):
                return If(test, rewrite_term(then), rewrite_term(otherwise), location=term.location)
            case Lookup(at_key=at_key):
                return rewrite_term(at_key)
            case Op("fail"):
                return term
        return rewrite(term)

    return rewrite_term(term)


def _rewrite_constructor(term: Term, rewrite: Callable[[Bind], Term | None]) -> Term | None:
    """Apply `rewrite` to the function constructor that `term` expands to; return None if there is none."""
    match term := unwrap_definitions(term):
        case Bind("function") as function:
            return rewrite(function)
        case Call(Definition(_, params, body, False), args):
            rewritten_body = _rewrite_constructor(body, rewrite)
            return rewritten_body and Call(
                Definition("", params, rewritten_body), args, location=term.location
            )
    return None


def _build_rule(function: Bind, name: str = _ANONYMOUS_NAME) -> Definition:
    return Definition(
        "", (function.symbol,), add_domain_guard(function.symbol, function.domain, function.body, name)
    )


def add_domain_guard(key: Symbol, domain: Term, value: Term, name: str) -> Term:
    location = value.location or domain.location
    return If(
        build_membership(key, domain, location),
        value,
        build_failure(location, f"{name} is applied outside its domain"),
        location=location,
    )
