"""Lowers the modal operators: prime, ENABLED, action composition and the temporal operators."""

from collections.abc import Callable, Iterator
from typing import Literal

from smtmc.frontends.tla.resolution.primitives import OptionalLocation, build_equality
from smtmc.frontends.tla.resolution.scopes import Binding, LoweringMode, Scope, StateContext
from smtmc.model.errors import ParseError, UnsupportedError
from smtmc.model.terms import And, Bind, Const, Fair, Hide, If, Op, Or, Term, make_op, unwrap_definitions
from smtmc.model.values import FALSE, TRUE


class Modalities:
    def __init__(
        self,
        lower_binding: Callable[[Binding, LoweringMode, OptionalLocation], Term],
        variable_indices: Iterator[int],
    ) -> None:
        self._lower_binding = lower_binding
        self._variable_indices = variable_indices
        self._enabled_contexts: dict[tuple[Scope, LoweringMode], StateContext] = {}
        self._pending_hides: list[tuple[Hide, StateContext]] = []
        self._pending_temporal_terms: list[Op] = []
        # For each `[A]_v` and `<<A>>_v`, the temporal operator that may be applied to it.
        self._allowed_operators: dict[Term, Literal["always", "eventually"]] = {}

    def get_boxed_action(self, term: Term) -> Term | None:
        """Return A if `term` is `[A]_v`, and otherwise None."""
        term = unwrap_definitions(term)
        return term.children[0] if self._allowed_operators.get(term) == "always" else None

    def finalize_terms(self) -> None:
        """Complete and check the pending terms. Every recursive definition must have its body by now."""
        while self._pending_hides:
            hide, context = self._pending_hides.pop()
            hide.variables = tuple(var.variable for var in context.variables.values())
        while self._pending_temporal_terms:
            term = self._pending_temporal_terms.pop()
            operand = term.args[0]
            if (
                operand.dependencies.primes
                and not operand.dependencies.is_temporal
                and self._allowed_operators.get(unwrap_definitions(operand)) != term.name
            ):
                expected_syntax = "[][A]_v" if term.name == "always" else "<><<A>>_v"
                raise ParseError(
                    f"an action can follow this temporal operator only in the form {expected_syntax}",
                    term.location,
                )

    def lower_operator(
        self,
        name: str,
        args: tuple[Binding, ...],
        scope: Scope,
        mode: LoweringMode,
        location: OptionalLocation,
    ) -> Term:
        match name:
            case "[]" | "<>" | "~>" | "-+->" | "WF_" | "SF_":
                return self._lower_temporal_formula(name, args, scope, mode, location)
            case "'":
                return _force_evaluation(self._lower_primed(args[0], mode, location))
            case "UNCHANGED":
                return _build_unchanged(
                    self._lower_primed(args[0], mode, location),
                    self._lower_binding(args[0], mode, location),
                    location,
                )
            case "ENABLED":
                return self._lower_enabled(
                    lambda inner_mode: self._lower_binding(args[0], inner_mode, location),
                    scope,
                    mode,
                    location,
                )
            case "$stutter":
                unchanged = self.lower_operator("UNCHANGED", args[1:], scope, mode, location)
                term = Or((self._lower_binding(args[0], mode, location), unchanged), location=location)
                self._allowed_operators[term] = "always"
                return term
            case "$change":
                return self._lower_angle_action(args, mode, location)
        return self._lower_composition(args, scope, mode, location)

    def _lower_primed(self, binding: Binding, mode: LoweringMode, location: OptionalLocation) -> Term:
        return self._lower_binding(binding, LoweringMode(_require_next_state(mode, location), None), location)

    def _lower_angle_action(
        self, args: tuple[Binding, ...], mode: LoweringMode, location: OptionalLocation
    ) -> Term:
        """Lower `<<A>>_v`, where `args` is A and v."""
        is_unchanged = make_op(
            "eq",
            self._lower_primed(args[1], mode, location),
            self._lower_binding(args[1], mode, location),
            location=location,
        )
        term = And(
            (self._lower_binding(args[0], mode, location), make_op("not", is_unchanged, location=location)),
            location=location,
        )
        self._allowed_operators[term] = "eventually"
        return term

    def _lower_enabled(
        self,
        lower_action: Callable[[LoweringMode], Term],
        scope: Scope,
        mode: LoweringMode,
        location: OptionalLocation,
    ) -> Term:
        context = self._enabled_contexts.setdefault(
            (scope.frame, mode),
            StateContext(frozenset(scope.list_frames()), self._variable_indices, is_under_enabled=True),
        )
        return self._register_hide(
            Hide((), lower_action(LoweringMode(mode.current, context)), location=location), context
        )

    def _lower_composition(
        self, args: tuple[Binding, ...], scope: Scope, mode: LoweringMode, location: OptionalLocation
    ) -> Term:
        intermediate_state = StateContext(frozenset(scope.list_frames()), self._variable_indices)
        first = self._lower_binding(args[0], LoweringMode(mode.current, intermediate_state), location)
        second = self._lower_binding(
            args[1], LoweringMode(intermediate_state, _require_next_state(mode, location)), location
        )
        return self._register_hide(
            Hide((), And((first, second), location=location), is_searched=True, location=location),
            intermediate_state,
        )

    def _register_hide(self, hide: Hide, context: StateContext) -> Hide:
        self._pending_hides.append((hide, context))
        return hide

    def _lower_temporal_formula(
        self,
        name: str,
        args: tuple[Binding, ...],
        scope: Scope,
        mode: LoweringMode,
        location: OptionalLocation,
    ) -> Term:
        if mode.is_initial:
            # The initial mode uses only the state-level conjuncts of a specification.
            return make_op("always", Const(TRUE), location=location)
        if name == "-+->":
            raise UnsupportedError("-+-> is not supported", location)
        _require_next_state(mode, location)
        if name in ("WF_", "SF_"):
            enabled = self._lower_enabled(
                lambda inner_mode: self._lower_angle_action(args[::-1], inner_mode, location),
                scope,
                mode,
                location,
            )
            return Fair(
                name == "SF_",
                enabled,
                self._lower_angle_action(args[::-1], mode, location),
                location=location,
            )
        terms = [self._lower_binding(arg, mode, location) for arg in args]
        if name == "~>":
            response = self._make_temporal_op("eventually", terms[1], location)
            self._make_temporal_op("eventually", terms[0], location)
            return make_op(
                "always", If(terms[0], response, Const(TRUE), location=location), location=location
            )
        return self._make_temporal_op("always" if name == "[]" else "eventually", terms[0], location)

    def _make_temporal_op(self, name: str, operand: Term, location: OptionalLocation) -> Term:
        self._pending_temporal_terms.append(make_op(name, operand, location=location))
        return self._pending_temporal_terms[-1]


def _require_next_state(mode: LoweringMode, location: OptionalLocation) -> StateContext:
    if mode.next is None:
        position = "in an initial predicate" if mode.is_initial else "under a prime"
        raise ParseError(f"an action or temporal formula cannot occur {position}", location)
    return mode.next


def _force_evaluation(term: Term) -> Term:
    """Make `term` a Boolean test, as in TLC. As an action, it would yield one step per true disjunct."""
    match unwrap_definitions(term):
        case And() | Or() | Bind("forall" | "exists"):
            return If(term, Const(TRUE), Const(FALSE), location=term.location)
    return term


def _build_unchanged(primed_term: Term, unprimed_term: Term, location: OptionalLocation) -> Term:
    match unwrap_definitions(primed_term), unwrap_definitions(unprimed_term):
        case Op("tuple", new_terms), Op("tuple", old_terms):
            parts = [
                _build_unchanged(new, old, location) for new, old in zip(new_terms, old_terms, strict=True)
            ]
            conjunct_terms = [
                conjunct for part in parts for conjunct in (part.args if isinstance(part, And) else [part])
            ]
            return And(tuple(conjunct_terms), location=location) if conjunct_terms else Const(TRUE)
    return build_equality(location, primed_term, unprimed_term)
