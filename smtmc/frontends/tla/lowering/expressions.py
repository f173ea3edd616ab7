"""Lowers resolved expressions to terms of the core language.

Arguments are passed by name, as closures, and lowered once for each mode in which they are used. A use whose
arguments are all atomic terms becomes a `Call`, which an engine can memoize; any other use is inlined.
"""

import itertools
from collections import Counter, deque
from collections.abc import Callable, Sequence
from functools import cache, partial

from smtmc.frontends.tla.inputs.input_operators import InputOperators
from smtmc.frontends.tla.lowering.call_by_value import CallByValueChecker
from smtmc.frontends.tla.lowering.lazy_functions import LazyFunctions, add_domain_guard
from smtmc.frontends.tla.lowering.modalities import Modalities
from smtmc.frontends.tla.lowering.random_constants import RandomConstants
from smtmc.frontends.tla.lowering.recursion import can_assign
from smtmc.frontends.tla.lowering.set_families import expand_quantifier, is_family
from smtmc.frontends.tla.parsing.syntax import (
    Binder,
    Bound,
    Constant,
    Declaration,
    Entity,
    Expression,
    Imported,
    Instance,
    Label,
    Let,
    Operator,
    Parameter,
    Primitive,
    UnsupportedExpression,
    Update,
    Use,
)
from smtmc.frontends.tla.resolution.levels import CONSTANT, get_level, summarize_operator
from smtmc.frontends.tla.resolution.primitives import (
    build_failure,
    get_primed_variable,
    require_comparable,
    require_tuple_length,
)
from smtmc.frontends.tla.resolution.scopes import (
    Binding,
    Closure,
    LoweringMode,
    NameEnvironment,
    Scope,
    StateContext,
    ValueParameter,
)
from smtmc.frontends.tla.tuning import TUNING
from smtmc.model.errors import ConfigError, SourceLocation, UnsupportedError
from smtmc.model.operators import RANDOM_OPERATORS
from smtmc.model.order import Order
from smtmc.model.terms import (
    And,
    Assign,
    Bind,
    Call,
    Const,
    Definition,
    DrawKey,
    If,
    Named,
    Op,
    Or,
    Pick,
    Symbol,
    Term,
    Var,
    Variable,
    make_let,
    make_op,
    unwrap_definitions,
)
from smtmc.model.values import FALSE, Value

_SET_CONSTRUCTORS = frozenset({"$set", "\\cup", "UNION"})
type Args = tuple[Binding, ...]
# An operator, its call-by-name arguments, and the mode.
_Specialization = tuple[Closure, tuple[tuple[Entity, Binding], ...], LoweringMode]


class Lowering:
    def __init__(
        self,
        names: NameEnvironment,
        variables: Sequence[Declaration],
        run_settings: Value,
        order: Order,
        inputs: InputOperators,
    ) -> None:
        """A constant among `variables` is symbolic: a state variable that no step changes."""
        self.names = names
        self.variables = tuple(
            Variable(declaration.name, index) for index, declaration in enumerate(variables)
        )
        variable_indices = itertools.count(len(variables))
        current_state, next_state = (
            StateContext(frozenset([names.root]), variable_indices) for _ in range(2)
        )
        for declaration, variable in zip(variables, self.variables, strict=True):
            key = names.root.bindings[declaration] = Closure(declaration, names.root)
            current_state.variables[key], next_state.variables[key] = (
                Var(variable),
                Var(variable, primed=True),
            )
        self.symbolic_constants = {
            declaration: variable
            for declaration, variable in zip(variables, self.variables, strict=True)
            if not declaration.is_variable
        }
        self.step_mode = LoweringMode(current_state, next_state)
        self.initial_mode = LoweringMode(next_state, None, is_initial=True)
        self.modalities = Modalities(self._lower_binding, variable_indices)
        self._run_settings = run_settings
        self._order = order
        self._inputs = inputs
        self._functions = LazyFunctions()
        self._call_checker = CallByValueChecker()
        self._random_constants = RandomConstants(self._functions)
        self._term_cache: dict[tuple[Binding, Args, LoweringMode], Term] = {}
        self._definitions: dict[_Specialization, Definition] = {}
        # Recursive bodies are deferred, so that every other definition is complete when it is called.
        self._deferred_bodies: deque[tuple[Operator, Definition, Callable[[], Term]]] = deque()
        self._inlined_calls: list[tuple[Named, Args]] = []
        self._active_specializations: set[_Specialization] = set()
        self._inlining_depth = 0

    def lower_expression(self, node: Expression, mode: LoweringMode | None = None) -> Term:
        """Return the complete term of `node`, an expression of the root module. `mode` defaults to steps."""
        term = self._lower_node(node, self.names.root, mode or self.step_mode)
        specialization_counts: Counter[Operator] = Counter()
        for depth in itertools.count():
            if not self._deferred_bodies:
                break
            for _ in range(len(self._deferred_bodies)):
                operator, definition, lower_body = self._deferred_bodies.popleft()
                specialization_counts[operator] += 1
                max_count = TUNING.max_specialization_count if depth < TUNING.max_unrolling_depth else 1
                definition.body = (
                    lower_body()
                    if specialization_counts[operator] <= max_count
                    else _build_recursion_refusal(operator, term)
                )
        self._functions.finish_rules()
        self.modalities.finalize_terms()
        self._call_checker.check_levels()
        while self._inlined_calls:
            self._attach_arguments(*self._inlined_calls.pop())
        return term

    def _attach_arguments(self, named: Named, args: Args) -> None:
        """Attach `args` to the action `named` for display, unless they add to its dependencies."""
        dependencies = named.dependencies
        lowered_args = [
            self._term_cache.get((arg, (), self.step_mode)) or _get_atomic_term(arg) for arg in args
        ]
        arg_terms = tuple(term for term in lowered_args if term)
        if (
            dependencies.primes
            and len(arg_terms) == len(args)
            and all(
                arg_dependencies.free_symbols <= dependencies.free_symbols
                and not (
                    arg_dependencies.reads & ~dependencies.reads
                    or arg_dependencies.primes
                    or arg_dependencies.effects
                    or arg_dependencies.is_temporal
                )
                for arg_dependencies in (term.dependencies for term in arg_terms)
            )
        ):
            named.args = arg_terms

    def _lower_node(self, node: Expression, scope: Scope, mode: LoweringMode, extra_args: Args = ()) -> Term:
        location = node.location or scope.site
        match node:
            case Use(entity=entity) if entity:
                args = tuple([self.names.bind_argument(arg, scope) for arg in node.args]) + extra_args
                term = self._apply_binding(
                    self.names.resolve_entity(entity, scope), args, scope, mode, location
                )
                return require_comparable(term) if node.location and node.name in _SET_CONSTRUCTORS else term
            case Constant():
                return self.names.intern_constant(node.value)
            case Binder():
                return self._lower_binder(node, scope, mode, location)
            case Update():
                return self._lower_update(
                    node, self._lower_node(node.function, scope, mode), node.keys, scope, mode
                )
            case Let():
                inner_scope = Scope(scope, {})
                inner_scope.bindings = {
                    unit: Closure(unit, inner_scope)
                    for unit in node.units
                    if isinstance(unit, Operator | Instance)
                }
                return self._lower_node(node.body, inner_scope, mode)
            case Label():
                return self._lower_node(node.body, scope, mode)
        raise UnsupportedError(
            node.reason if isinstance(node, UnsupportedExpression) else "an operator is not a value", location
        )

    def _lower_binding(self, binding: Binding, mode: LoweringMode, location: SourceLocation | None) -> Term:
        return self._apply_binding(binding, (), self.names.root, mode, location)

    def _apply_binding(
        self, binding: Binding, args: Args, caller: Scope, mode: LoweringMode, location: SourceLocation | None
    ) -> Term:
        if isinstance(binding, Term):
            return binding
        if isinstance(binding, ValueParameter):
            return self._call_checker.read_parameter(binding, mode, location)
        target, scope = binding
        if isinstance(target, Primitive):
            return self._lower_primitive(target, args, caller, mode, location)
        if (
            isinstance(target, Operator)
            and not all(map(_get_atomic_term, args))
            and summarize_operator(target).hides_primes
        ):
            binding = self.names.isolate_callee(binding, args, caller)
            scope = binding.scope
        key = binding, args, mode
        if key in self._term_cache:
            return self._term_cache[key]
        match target:
            case Declaration(is_variable=False):
                # ENABLED does not bind a constant, so an auxiliary state has the current state's value.
                is_next = mode.current is self.initial_mode.current
                term: Term = (mode if is_next else self.step_mode).current.variables[binding]
            case Declaration() if scope in mode.current.frames:
                term = mode.current.get_variable(binding, target.name)
            case Declaration():
                term = self._lower_binding(scope.bindings[target], mode, location)
            case Operator():
                term = self._lower_operator(target, scope, args, mode, location)
                if not (target.name or target.params):
                    return term  # A random replacement from the configuration, which each use draws again.
            case Imported():
                param_count = len(target.instance.params)
                imported = self.names.resolve_imported(target, scope, args[:param_count])
                term = self._apply_binding(imported, args[param_count:], caller, mode, location)
            case _:
                assert not isinstance(target, Parameter | Instance)
                term = self._lower_node(target, scope, mode, args)
        self._term_cache[key] = term
        return term

    def _lower_primitive(
        self,
        primitive: Primitive,
        args: Args,
        scope: Scope,
        mode: LoweringMode,
        location: SourceLocation | None,
    ) -> Term:
        if primitive.is_modal:
            return self.modalities.lower_operator(primitive.name, args, scope, mode, location)
        if primitive.build is None and (input_function := self._inputs.functions.get(primitive.name)):
            arguments = [self._apply_binding(arg, (), scope, mode, location) for arg in args]
            return self._inputs.build_call(input_function, arguments, location)
        if primitive.build is None:
            # Fail only on evaluation: such an operator is often behind a disabled flag, as for debugging.
            return make_op("refuse", Const(f"{primitive.name} is not supported"), location=location)

        def apply_argument(binding: Binding, *operands: Term) -> Term:
            return self._apply_binding(binding, operands, scope, mode, location)

        if primitive.arities and any(primitive.arities):
            pairs = zip(args, primitive.arities, strict=True)
            return primitive.build(
                location,
                *[partial(apply_argument, arg) if arity else apply_argument(arg) for arg, arity in pairs],
            )
        terms = [self._apply_binding(arg, (), scope, mode, location) for arg in args]
        if access := self._inputs.build_environment_access(primitive.name, terms, location):
            return access
        match primitive.name, terms:
            case "$apply", [function, key]:
                return self._functions.apply_function(function, key, location)
            case "DOMAIN", [function]:
                return self._functions.build_domain(function, location)
            case "$records", [Const(names), *factors]:
                # TLC tests fields in this order, so an earlier field can guard a later one of another type.
                fields = sorted(
                    zip(names, factors, strict=True), key=lambda field: self._order.get_sort_key(field[0])
                )
                terms = [Const(tuple(name for name, _ in fields)), *(factor for _, factor in fields)]
            case "TLCGet", [Const("config")]:
                return Const(self._run_settings)
            case "TLCGet", [key] if mode.next is None and not mode.is_initial:
                return _build_primed_tlc_get(key, mode, location)
            case "TLCCache", [body, key] if get_level(args[0]) == CONSTANT:
                return self._random_constants.build_cached_call("TLCCache", body, (key,), None, location)
            case "TLCEval", [body] if not scope.has_bindings():
                return self._random_constants.build_cached_call("TLCEval", body, (), None, location)
        term = primitive.build(location, *terms)
        self._random_constants.has_random_operator |= isinstance(term, Op) and term.name in RANDOM_OPERATORS
        return term

    def _lower_operator(
        self,
        operator: Operator,
        scope: Scope,
        args: Args,
        mode: LoweringMode,
        location: SourceLocation | None,
    ) -> Term:
        self._inlining_depth += 1
        if self._inlining_depth > TUNING.max_inlining_depth or len(self._term_cache) > TUNING.max_term_count:
            raise UnsupportedError(
                f"{operator.name or 'this LAMBDA'} expands without end, or beyond the limit on inlining",
                location,
            )
        body = operator.body
        if operator.is_recursive and not args and isinstance(body, Binder) and body.kind == "function":
            term = self._lower_recursive_function(operator, body, Scope(scope, {}, location), mode)
        elif operator.is_recursive or (
            operator.location
            and operator.name
            and (args or not operator.is_nested)
            and all(map(_get_atomic_term, args))
        ):
            term = self._lower_call(operator, scope, args, mode, location)
        else:
            term = self._lower_body(
                operator, Scope(scope, dict(zip(operator.params, args, strict=True)), location), mode
            )
            if operator.location and operator.name and not isinstance(term, Const | Symbol | Var):
                term = Named(operator.name, (), term, location=location)
                if args and mode == self.step_mode:
                    self._inlined_calls.append((term, args))
        self._inlining_depth -= 1
        return term

    def _lower_body(self, operator: Operator, scope: Scope, mode: LoweringMode) -> Term:
        term = self._lower_node(operator.body, scope, mode)
        if operator.is_function and isinstance(term, Bind):
            self._functions.define_function(term, operator.name)
        return term

    def _lower_call(
        self,
        operator: Operator,
        scope: Scope,
        args: Args,
        mode: LoweringMode,
        location: SourceLocation | None,
    ) -> Term:
        """Return a call of `operator`, specialized for the `args` that cannot be passed by value."""
        bindings = dict(zip(operator.params, args, strict=True))
        terms = {
            param: self._lower_binding(arg, mode, location)
            for param, arg in bindings.items()
            if not param.arity
        }
        values = {
            param: term for param, term in terms.items() if not self._is_passed_by_name(operator, param, term)
        }
        by_name: dict[Entity, Binding] = {
            param: arg for param, arg in bindings.items() if param not in values
        }
        key = Closure(operator, scope), tuple(by_name.items()), mode
        if key not in self._definitions:
            symbols = {param: Symbol(param.name) for param in values}
            inner_scope = Scope(
                scope,
                by_name | {param: ValueParameter(symbol, mode) for param, symbol in symbols.items()},
                location,
            )
            name = operator.name if operator.location else ""
            definition = Definition(name, tuple(symbols.values()), Const(FALSE), operator.is_recursive)
            if operator.is_recursive:
                self._deferred_bodies.append(
                    (operator, definition, partial(self._lower_body, operator, inner_scope, mode))
                )
            elif key in self._active_specializations:
                message = f"with the configuration's overrides, {name} is defined in terms of itself"
                raise ConfigError(message, location)
            else:
                self._active_specializations.add(key)
                definition.body = self._lower_body(operator, inner_scope, mode)
                self._active_specializations.remove(key)
            if not args:
                # The parent scope identifies the instance, even in a frame from `isolate_callee`.
                self._random_constants.mark_definition(definition, DrawKey(name, (operator, scope.parent)))
            self._definitions[key] = definition
        definition = self._definitions[key]
        if not operator.is_recursive and isinstance(definition.body, Const | Var):
            return definition.body
        return self._call_checker.record_call(definition, tuple(values.values()), location)

    def _is_passed_by_name(self, operator: Operator, param: Parameter, argument: Term) -> bool:
        """Return whether `argument` must be passed by name, because it may have no value at the call."""
        if get_primed_variable(argument):
            return can_assign(operator, param)
        return not isinstance(argument, Symbol) and (
            self._functions.is_symbolic_only(argument) or _is_assigning_action(argument)
        )

    def _lower_recursive_function(
        self, operator: Operator, node: Binder, scope: Scope, mode: LoweringMode
    ) -> Term:
        location = node.location or scope.site
        bound, domain = self._lower_function_domain(node, scope, mode, location)
        symbol, inner_scope, bind_names = self._bind_pattern(bound, scope, location)
        rule = Definition(
            operator.name if operator.location else "", (symbol,), Const(FALSE), is_recursive=True
        )
        self._deferred_bodies.append(
            (
                operator,
                rule,
                lambda: add_domain_guard(
                    symbol, domain, bind_names(self._lower_node(node.body, inner_scope, mode)), operator.name
                ),
            )
        )
        key = Symbol("key")
        function = Bind("function", key, domain, Call(rule, (key,), location=location), location=location)
        patterns = [bound] if isinstance(bound, Bound) else bound
        components = [
            inner_scope.find_binding_scope(param).bindings[param]
            for part in patterns
            for param in part.params
        ]
        self._functions.register_rule(function, rule, tuple(components))
        return function

    def _lower_binder(
        self, node: Binder, scope: Scope, mode: LoweringMode, location: SourceLocation | None
    ) -> Term:
        if node.kind == "temporal":
            raise UnsupportedError(
                "\\EE and \\AA are not supported; check a refinement mapping instead", location
            )
        if node.bounds[0].domain is None:
            hint = "; give its definition a model value in the configuration" * (node.kind == "choose")
            return build_failure(location, f"{node.bounds[0].params[0].name} has no set to range over{hint}")
        if node.kind == "function":
            ranges = [self._lower_function_domain(node, scope, mode, location)]
        else:
            ranges = list(zip(node.bounds, self._lower_domains(node, scope, mode), strict=True))
            if node.kind in ("forall", "exists") and any(
                is_family(domain, self._functions) for _, domain in ranges
            ):
                return self._quantify_symbolically(node, [domain for _, domain in ranges], scope, mode)
        layers = []
        for bound, domain in ranges:
            # A filter skips the tuples that do not match its pattern.
            default = Const(FALSE) if node.kind == "filter" else None
            symbol, scope, bind_names = self._bind_pattern(bound, scope, location, default)
            layers.append((symbol, domain, bind_names))
        term = self._lower_node(node.body, scope, mode)
        # The first variable is innermost, because in TLC it varies fastest.
        for index, (symbol, domain, bind_names) in enumerate(layers):
            term = Bind(node.kind, symbol, domain, bind_names(term), location=location)
            if node.kind == "map" and index:
                term = make_op("flatten", term, location=location)
        return require_comparable(term) if node.location and node.kind == "map" else term

    def _quantify_symbolically(
        self, node: Binder, domains: list[Term], scope: Scope, mode: LoweringMode
    ) -> Term:
        """Expand the quantifier `node` symbolically over `domains`, the domains of its leading bounds."""
        if not domains:
            return self._lower_node(node.body, scope, mode)
        bound = node.bounds[len(domains) - 1]

        def build_body(element: Term) -> Term:
            values = [element]
            if bound.is_tuple_pattern:
                indices = range(1, len(bound.params) + 1)
                values = [
                    self._functions.apply_function(element, Const(index), node.location) for index in indices
                ]
            inner_scope = Scope(scope, dict(zip(bound.params, values, strict=True)))
            return self._quantify_symbolically(node, domains[:-1], inner_scope, mode)

        return expand_quantifier("forall" if node.kind == "forall" else "exists", domains[-1], build_body)

    def _lower_domains(self, node: Binder, scope: Scope, mode: LoweringMode) -> list[Term]:
        return [
            self._lower_binding(self.names.bind_argument(domain, scope), mode, domain.location or scope.site)
            for bound in node.bounds
            if (domain := bound.domain)
        ]

    def _lower_function_domain(
        self, node: Binder, scope: Scope, mode: LoweringMode, location: SourceLocation | None
    ) -> tuple[Sequence[Bound] | Bound, Term]:
        """Return the pattern and domain of the function `node`. Several arguments form one tuple."""
        domains = self._lower_domains(node, scope, mode)
        if len(domains) == 1:
            return node.bounds[0], domains[0]
        return node.bounds, make_op("product", *domains, location=location)

    def _bind_pattern(
        self,
        pattern: Sequence[Bound] | Bound | Parameter,
        scope: Scope,
        location: SourceLocation | None,
        default: Term | None = None,
    ) -> tuple[Symbol, Scope, Callable[[Term], Term]]:
        """Return a symbol for `pattern`, a scope with its names, and a function that binds them in a body."""
        if isinstance(pattern, Bound) and not pattern.is_tuple_pattern:
            pattern = pattern.params[0]
        if isinstance(pattern, Parameter):
            symbol = Symbol(pattern.name)
            return symbol, Scope(scope, {pattern: symbol}), lambda body: body
        tuple_symbol, components = Symbol("tuple"), []
        for component in pattern.params if isinstance(pattern, Bound) else pattern:
            symbol, scope, bind_component = self._bind_pattern(component, scope, location)
            components.append((symbol, bind_component))

        def bind_names(body: Term) -> Term:
            for index, (symbol, bind_component) in enumerate(components, 1):
                body = make_let(
                    symbol,
                    make_op("apply", tuple_symbol, Const(index), location=location),
                    bind_component(body),
                )
            return (
                require_tuple_length(tuple_symbol, len(components), body, location, default)
                if isinstance(pattern, Bound)
                else body
            )

        return tuple_symbol, scope, bind_names

    def _lower_update(
        self, node: Update, function: Term, keys: Sequence[Expression], scope: Scope, mode: LoweringMode
    ) -> Term:
        def build_value(old: Term) -> Term:
            if len(keys) > 1:
                return self._lower_update(node, old, keys[1:], scope, mode)
            return self._lower_node(node.new, Scope(scope, {node.old: old}), mode)

        key = self._lower_node(keys[0], scope, mode)
        return self._functions.update_function(function, key, build_value, node.location or scope.site)


def _build_primed_tlc_get(key: Term, mode: LoweringMode, location: SourceLocation | None) -> Term:
    """Return `TLCGet(key)` under a prime, where "level" is that of the successor state."""
    value = make_op("tlc_get", key, location=location)
    successor_level = make_op("add", value, Const(1), location=location)
    if mode.current.is_under_enabled:
        # TLC gives that state the level of an initial state.
        message = """TLCGet("level")' is not supported under ENABLED, WF_ or SF_; write TLCGet("level") + 1"""
        successor_level = make_op("refuse", Const(message), location=location)
    if isinstance(key, Const):
        return successor_level if key.value == "level" else value
    return If(
        make_op("same", key, Const("level"), location=location), successor_level, value, location=location
    )


def _build_recursion_refusal(operator: Operator, root_term: Term) -> Term:
    """Return the body of a specialization beyond the limit. Most recursions terminate before reaching it."""
    message = f"{operator.name} passes new operators, actions, primes or infinite sets too many times"
    location = operator.location or root_term.location
    if any(param.arity for param in operator.params):
        raise UnsupportedError(message, location)
    return make_op("refuse", Const(message), location=location)


def _is_assigning_action(argument: Term) -> bool:
    """Return whether `argument` is an action that assigns a variable, and so must be inlined at its use."""

    @cache
    def has_assignment(term: Term) -> bool:
        match term := unwrap_definitions(term):
            case And(operands) | Or(operands):
                return any(map(has_assignment, operands))
            case If(_, then, otherwise):
                return has_assignment(then) or has_assignment(otherwise)
            case Bind("forall" | "exists", _, _, body) | Call(Definition(_, _, body, False)):
                return has_assignment(body)
        return isinstance(term, Assign | Pick)

    return not isinstance(argument, Const | Symbol) and has_assignment(argument)


def _get_atomic_term(binding: Binding) -> Term | None:
    """Return the term of `binding` if it is a constant or a symbol, and otherwise None."""
    if isinstance(binding, ValueParameter):
        return binding.symbol
    return binding if isinstance(binding, Const | Symbol) else None
