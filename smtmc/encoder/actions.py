"""Enumerates the ground actions of an action symbolically, in the evaluator's order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from typing import NamedTuple

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL, OneHot
from smtmc.circuits.symbolic import bit_vectors, sets
from smtmc.circuits.symbolic.builder import NoValueError
from smtmc.circuits.symbolic.conversions import convert_to_set
from smtmc.circuits.symbolic.valuation import Valuation
from smtmc.circuits.symbolic.values import BitVector, GuardedValue, Symbolic, SymbolicValue
from smtmc.encoder.choices import Choice, ChoiceEncoder
from smtmc.encoder.expressions import ExpressionEncoder, SymbolicBindings
from smtmc.encoder.tuning import TUNING
from smtmc.model.errors import UnsupportedError
from smtmc.model.membership import is_structured
from smtmc.model.model import ChoiceWitnesses
from smtmc.model.terms import Action, And, Assign, Bind, Call, Definition, Hide, If, Named, Or, Pick, Term
from smtmc.model.values import Value

_MAX_MULTIPLICITY = (1 << 24) - 1
_UNIT_MULTIPLICITY = bit_vectors.make_constant(1)


class Branch(NamedTuple):
    """One path through an action. `multiplicity` counts the merged paths, which differ only in tests."""

    guard: int = TRUE_LITERAL
    primed: SymbolicBindings = {}  # noqa: RUF012  (never changed)
    assigned_mask: int = 0
    name: str = ""
    multiplicity: BitVector = _UNIT_MULTIPLICITY
    choice_fields: tuple[OneHot, ...] = ()
    integer_count: int = 0  # The number of unbounded integers that are chosen.
    has_choices: bool = False
    sibling_count: int = 1
    is_unordered: bool = False  # Whether an element was bound outside the model's order.


class ActionEncoder:
    """`variable_count` is None under ENABLED, where tests are evaluated instead of searched."""

    def __init__(
        self,
        expressions: ExpressionEncoder,
        variable_count: int | None,
        with_multiplicity: bool,
        with_unbounded_integers: bool = False,
        is_initial: bool = False,
    ) -> None:
        self._omits_unsampled_steps = (
            expressions.builder.has_exhaustive_samples and variable_count is not None
        )
        self._expressions, self._builder, self._graph = expressions, expressions.builder, expressions.graph
        self._all_variables_mask = None if variable_count is None else (1 << variable_count) - 1
        self._with_multiplicity, self._is_initial = with_multiplicity, is_initial
        self._choice_encoder = ChoiceEncoder(expressions, with_unbounded_integers)
        self._can_fork_cache: dict[Term, bool] = {}
        self._branch_count = 0
        # The guarded elements bound by each quantifier or pick, and the terms encoded as choices.
        self._bound_elements: list[tuple[Term, int, SymbolicValue]] = []
        self._choice_sites: set[Term] = set()
        if variable_count is not None:
            expressions.encode_enabled = ActionEncoder(
                expressions, None, with_multiplicity=False
            )._encode_enabled

    def enumerate_complete_branches(self, action: Term) -> tuple[list[Branch], int]:
        """Return the branches of `action` that assign every variable, and the undefined condition.

        The undefined condition includes the guards of the incomplete branches.
        """

        def collect_branches() -> list[Branch]:
            all_branches, required_mask = (
                list(self._expand_term(action, {}, Branch())),
                self._all_variables_mask or 0,
            )
            self._builder.mark_undefined(
                self._graph.make_disjunction(
                    [branch.guard for branch in all_branches if required_mask & ~branch.assigned_mask]
                )
            )
            return [branch for branch in all_branches if not required_mask & ~branch.assigned_mask]

        branches, undefined_condition = self._builder.run_isolated((), collect_branches)
        return branches or [], undefined_condition

    def decode_witnesses(self, valuation: Valuation) -> ChoiceWitnesses:
        """Return the elements that `valuation` binds at each term that some branch encodes as a choice."""
        witnesses: dict[Term, dict[Value, None]] = {site: {} for site in self._choice_sites}
        for site, guard, item in self._bound_elements:
            with suppress(NoValueError):
                if site in witnesses and valuation.evaluate_literal(guard):
                    witnesses[site][valuation.evaluate_value(item)] = None
        return {site: list(values) for site, values in witnesses.items()}

    def _encode_enabled(self, term: Hide, scope: SymbolicBindings) -> int:
        builder, graph = self._builder, self._graph
        primed: SymbolicBindings = {key: value for key, value in scope.items() if isinstance(key, int)}
        start = Branch(primed=primed, assigned_mask=sum(1 << key for key in primed if isinstance(key, int)))
        symbols: SymbolicBindings = {key: value for key, value in scope.items() if key not in primed}
        is_enabled, branches = (
            FALSE_LITERAL,
            self._expand_term(term.action, symbols, _hide_variables(start, term)),
        )
        # A branch's undefined condition applies only if no earlier branch is enabled.
        while is_enabled != TRUE_LITERAL and (
            branch := builder.run_guarded((is_enabled ^ 1,), next, branches, None)
        ):
            is_enabled = graph.make_or(is_enabled, branch.guard)
        return is_enabled

    def _expand_term(self, term: Term, scope: SymbolicBindings, branch: Branch) -> Iterator[Branch]:
        """Yield the extensions of `branch` by `term`. The branch holds the primed values, not `scope`."""
        self._branch_count += 1
        if self._branch_count > TUNING.max_branches:
            raise UnsupportedError(
                "an action has too many branches to encode; reduce the sets that it quantifies over",
                term.location,
            )
        is_complete = (
            self._all_variables_mask is not None
            and branch.assigned_mask & self._all_variables_mask == self._all_variables_mask
        )
        if isinstance(term, Action):
            return self._expand_term(term.body, scope, branch._replace(name=term.name))
        if self._omits_unsampled_steps and self._omit_unsampled_branch(term, branch):
            return iter([])
        if not term.dependencies.primes & ~branch.assigned_mask and (
            is_complete or not isinstance(term, Hide)
        ):
            return self._expand_test(
                term, scope, branch, is_searched=self._all_variables_mask is not None and not is_complete
            )
        match term:
            case And(args):
                return self._expand_conjunction([(TRUE_LITERAL, arg, scope) for arg in args], 0, branch)
            case Or(args):
                return (successor for arg in args for successor in self._expand_term(arg, scope, branch))
            case Named(_, _, body):
                return self._expand_term(body, scope, branch)
            case Assign(target, value) if not branch.assigned_mask >> target.variable.index & 1:
                result = self._run_in_branch(branch, self._expressions.encode_value, value, scope)
                return iter(
                    [] if result is None else [_assign_variable(branch, target.variable.index, result)]
                )
            case Pick(target, domain) if not branch.assigned_mask >> target.variable.index & 1:
                picks = self._bind_elements(term, domain, scope, branch)
                return (_assign_variable(successor, target.variable.index, item) for successor, item in picks)
            case If():
                return self._expand_conditional(term, scope, branch)
            case Call():
                return self._expand_call(term, scope, branch)
            case Bind("exists"):
                staged_term = self._stage_tests(term, scope, branch)
                symbol, body = staged_term.symbol, staged_term.body
                witnesses = self._bind_elements(term, staged_term.domain, scope, branch)
                return (
                    completed
                    for successor, item in witnesses
                    for completed in self._expand_term(body, scope | {symbol: item}, successor)
                )
            case Bind("forall", symbol, domain, body):
                members = self._run_in_branch(branch, self._enumerate_members, domain, scope)
                parts = [(guard, body, scope | {symbol: item}) for guard, item in members or []]
                return iter([]) if members is None else self._expand_conjunction(parts, 0, branch)
            case Hide(is_searched=True):
                successor = self._expand_term(term.action, scope, _hide_variables(branch, term))
                return (_restore_variables(completed, term, branch) for completed in successor)
        return self._expand_test(term, scope, branch, is_searched=False)

    def _stage_tests(self, term: Bind, scope: SymbolicBindings, branch: Branch) -> Bind:
        # A filter would lose the multiplicity of a test.
        if self._with_multiplicity or is_structured(term.domain):
            return term
        domain = self._run_in_branch(branch, self._expressions.encode_value, term.domain, scope)
        return self._expressions.stage_tests(term, domain) or term

    def _omit_unsampled_branch(self, term: Term, branch: Branch) -> bool:
        """Mark `branch` undefined and return True, if no sample reaches it and `term` would add gates.

        The samples cover steps, not every prefix of a guard, so a test is skipped only among many branches.
        """
        dependencies = term.dependencies
        is_costly = isinstance(term, Assign | Pick) or (
            branch.sibling_count > TUNING.max_unchecked_branches
            and dependencies.reads
            and not dependencies.primes
        )
        if not is_costly or self._builder.is_sampled(branch.guard):
            return False
        self._builder.omit_case(branch.guard)
        return True

    def _run_in_branch(
        self, branch: Branch, encode: Callable[..., SymbolicValue], term: Term, scope: SymbolicBindings
    ) -> SymbolicValue:
        """Return `encode(term, scope)` under the guard of `branch`, or None if it is always undefined."""
        return self._builder.run_guarded(
            (branch.guard,), encode, term, scope | branch.primed if term.dependencies.primes else scope
        )

    def _enumerate_members(self, domain: Term, scope: SymbolicBindings) -> list[GuardedValue]:
        elements = convert_to_set(self._builder, self._expressions.encode_value(domain, scope))
        if elements.is_unbounded:
            return self._expressions.enumerate_domain(domain, scope)
        return sets.enumerate_concrete_members(self._builder, elements)

    def _restrict_branch(self, branch: Branch, condition: int) -> Iterator[Branch]:
        if guard := self._graph.make_and(branch.guard, condition):
            yield branch._replace(guard=guard)

    def _expand_conjunction(
        self, parts: Sequence[tuple[int, Term, SymbolicBindings]], index: int, branch: Branch
    ) -> Iterator[Branch]:
        """Expand the conjunction of `parts[index:]`. Each part applies only where its condition holds."""
        if index == len(parts):
            yield branch
            return
        condition, term, scope = parts[index]
        for guarded_branch in self._restrict_branch(branch, condition):
            for successor in self._expand_term(term, scope, guarded_branch):
                yield from self._expand_conjunction(parts, index + 1, successor)
        for skipped in self._restrict_branch(branch, condition ^ 1):
            yield from self._expand_conjunction(parts, index + 1, skipped)

    def _expand_conditional(self, term: If, scope: SymbolicBindings, branch: Branch) -> Iterator[Branch]:
        test = self._run_in_branch(branch, self._expressions.encode_predicate, term.test, scope)
        if test is not None:
            for condition, body in (test, term.then), (test ^ 1, term.otherwise):
                for guarded_branch in self._restrict_branch(branch, condition):
                    yield from self._expand_term(body, scope, guarded_branch)

    def _expand_call(self, term: Call, scope: SymbolicBindings, branch: Branch) -> Iterator[Branch]:
        definition, body_scope = (
            term.definition,
            self._run_in_branch(branch, self._expressions.bind_arguments, term, scope),
        )
        if body_scope is None:
            return iter([])
        body_scope = scope | {param: body_scope[param] for param in definition.params}
        if not definition.is_recursive:
            return self._expand_term(definition.body, body_scope, branch)

        def unroll_call() -> list[Branch]:
            with self._expressions.recursion.enter_call(definition, body_scope):
                return list(self._expand_term(definition.body, body_scope, branch))

        return iter(self._builder.run_guarded((branch.guard,), unroll_call) or [])

    def _bind_elements(
        self, site: Term, domain: Term, scope: SymbolicBindings, branch: Branch
    ) -> Iterator[tuple[Branch, SymbolicValue]]:
        """Yield a branch for each element of a small `domain`, or a branch with a choice for a large one."""
        self._choice_encoder.integer_count = branch.integer_count
        choices = self._list_structured_choices(domain, scope, branch)
        is_chosen = choices is not None
        if choices is None:
            members = self._run_in_branch(branch, self._expressions.enumerate_domain, domain, scope) or []
            choices = [Choice(guard, item, ()) for guard, item in members]
            should_combine = self._is_initial or self._has_too_many_branches(branch, choices)
            if should_combine and len(choices) > 1 and self._all_variables_mask is not None:
                is_chosen, choices = True, [self._choice_encoder.combine_choices(choices)]
        elif self._has_too_many_branches(branch, choices):
            choices = [self._choice_encoder.combine_choices(choices)]
        if is_chosen:
            self._choice_sites.add(site)
        branch = branch._replace(
            integer_count=self._choice_encoder.integer_count,
            sibling_count=branch.sibling_count * len(choices),
            has_choices=branch.has_choices or is_chosen,
            is_unordered=branch.is_unordered
            or is_chosen
            or any(isinstance(choice.value, Symbolic) for choice in choices),
        )
        for guard, item, fields in choices:
            for guarded_branch in self._restrict_branch(branch, guard):
                self._bound_elements.append((site, guarded_branch.guard, item))
                yield (
                    guarded_branch._replace(choice_fields=guarded_branch.choice_fields + fields)
                    if fields
                    else guarded_branch,
                    item,
                )

    def _has_too_many_branches(self, branch: Branch, choices: list[Choice]) -> bool:
        if self._omits_unsampled_steps:
            return False  # The samples bound the branches.
        return branch.sibling_count > 1 and branch.sibling_count * len(choices) > TUNING.max_ground_branches

    def _list_structured_choices(
        self, domain: Term, scope: SymbolicBindings, branch: Branch
    ) -> list[Choice] | None:
        if self._all_variables_mask is None or not is_structured(domain):
            return None
        choices, undefined_condition = self._builder.run_isolated(
            (branch.guard,), self._choice_encoder.list_alternatives, domain, scope | branch.primed
        )
        if choices is None or (
            sum(choice.pattern_count for choice in choices) <= TUNING.max_ground_elements
            and not self._is_initial
        ):
            return None
        self._builder.mark_undefined(self._graph.make_and(branch.guard, undefined_condition))
        return choices

    def _expand_test(
        self, term: Term, scope: SymbolicBindings, branch: Branch, is_searched: bool
    ) -> Iterator[Branch]:
        if not is_searched or not self._can_fork(term):
            return self._restrict_branch(
                branch,
                self._run_in_branch(branch, self._expressions.encode_predicate, term, scope) or FALSE_LITERAL,
            )
        is_satisfied, multiplicity = self._run_in_branch(branch, self._count_paths, term, scope) or (
            FALSE_LITERAL,
            _UNIT_MULTIPLICITY,
        )
        multiplicity = self._builder.run_guarded(
            (branch.guard, is_satisfied), self._multiply_counts, branch.multiplicity, multiplicity
        )
        return self._restrict_branch(
            branch._replace(multiplicity=multiplicity or _UNIT_MULTIPLICITY), is_satisfied
        )

    def _can_fork(self, term: Term) -> bool:
        """Return whether searching the test `term` can differ from evaluating it."""
        if term not in self._can_fork_cache:
            self._can_fork_cache[term] = True  # Assumed for a recursive call.
            match term:
                case Or() | Bind("exists"):
                    pass
                case And(args):
                    self._can_fork_cache[term] = any(map(self._can_fork, args))
                case If(_, then, otherwise):
                    self._can_fork_cache[term] = self._can_fork(then) or self._can_fork(otherwise)
                case (
                    Bind("forall", _, _, body)
                    | Named(_, _, body)
                    | Action(_, _, body)
                    | Call(Definition(body=body))
                ):
                    self._can_fork_cache[term] = self._can_fork(body)
                case _:
                    self._can_fork_cache[term] = False
        return self._can_fork_cache[term]

    def _multiply_counts(self, left: BitVector, right: BitVector) -> BitVector:
        if left is _UNIT_MULTIPLICITY or right is _UNIT_MULTIPLICITY:
            return right if left is _UNIT_MULTIPLICITY else left
        product = bit_vectors.multiply_vectors(self._graph, left, right)
        if product.high <= _MAX_MULTIPLICITY:
            return product
        self._builder.mark_undefined(
            bit_vectors.encode_less_than(self._graph, bit_vectors.make_constant(_MAX_MULTIPLICITY), product)
        )
        return bit_vectors.narrow_range(product, 0, _MAX_MULTIPLICITY)

    def _count_paths(self, term: Term, scope: SymbolicBindings) -> tuple[int, BitVector]:
        """Return the condition that the assignment-free `term` holds when searched, and its path count."""
        expressions = self._expressions
        match term if self._can_fork(term) else None:
            case And(args):
                return self._count_conjunction_paths([(TRUE_LITERAL, arg, scope) for arg in args])
            case Or(args):
                return self._count_disjunction_paths([(TRUE_LITERAL, arg, scope) for arg in args])
            case If(test, then, otherwise):
                condition = expressions.encode_predicate(test, scope)
                return self._count_disjunction_paths(
                    [(condition, then, scope), (condition ^ 1, otherwise, scope)], True
                )
            case Bind("exists", symbol, domain, body):
                members = expressions.enumerate_domain(domain, scope)
                return self._count_disjunction_paths(
                    [(guard, body, scope | {symbol: item}) for guard, item in members]
                )
            case Bind("forall", symbol, domain, body):
                members = self._enumerate_members(domain, scope)
                return self._count_conjunction_paths(
                    [(guard, body, scope | {symbol: item}) for guard, item in members]
                )
            case Named(_, _, body) | Action(_, _, body):
                return self._count_paths(body, scope)
            case Call(definition) as call:
                body_scope = expressions.bind_arguments(call, scope)
                with (
                    expressions.recursion.enter_call(definition, body_scope)
                    if definition.is_recursive
                    else nullcontext()
                ):
                    return self._count_paths(definition.body, body_scope)
        return expressions.encode_predicate(term, scope), _UNIT_MULTIPLICITY

    def _count_conjunction_paths(
        self, parts: list[tuple[int, Term, SymbolicBindings]]
    ) -> tuple[int, BitVector]:
        graph, all_satisfied, product = self._graph, TRUE_LITERAL, _UNIT_MULTIPLICITY
        for guard, term, scope in parts:
            is_satisfied, multiplicity = self._builder.run_guarded(
                (all_satisfied, guard), self._count_paths, term, scope
            ) or (
                FALSE_LITERAL,
                _UNIT_MULTIPLICITY,
            )
            all_satisfied = graph.make_and(all_satisfied, graph.make_or(guard ^ 1, is_satisfied))
            if not all_satisfied:
                break
            if multiplicity is not _UNIT_MULTIPLICITY:
                factor = bit_vectors.select_vector(
                    graph, [(guard, multiplicity), (guard ^ 1, _UNIT_MULTIPLICITY)]
                )
                product = (
                    self._builder.run_guarded((all_satisfied,), self._multiply_counts, product, factor)
                    or _UNIT_MULTIPLICITY
                )
        return all_satisfied, product

    def _count_disjunction_paths(
        self, parts: list[tuple[int, Term, SymbolicBindings]], is_exclusive: bool = False
    ) -> tuple[int, BitVector]:
        graph, guarded_counts = self._graph, []
        for guard, term, scope in parts:
            result = self._builder.run_guarded((guard,), self._count_paths, term, scope) if guard else None
            is_satisfied, multiplicity = result or (FALSE_LITERAL, _UNIT_MULTIPLICITY)
            if is_satisfied := graph.make_and(guard, is_satisfied):
                guarded_counts.append((is_satisfied, multiplicity))
        is_satisfied = graph.make_disjunction([part_guard for part_guard, _ in guarded_counts])
        if not self._with_multiplicity or not guarded_counts:
            return is_satisfied, _UNIT_MULTIPLICITY
        if len(guarded_counts) == 1 or (is_exclusive and guarded_counts[0][1] is guarded_counts[1][1]):
            return is_satisfied, guarded_counts[0][1]
        if is_exclusive:
            return is_satisfied, bit_vectors.select_vector(graph, guarded_counts)
        return is_satisfied, bit_vectors.sum_vectors(
            graph, [bit_vectors.mask_vector(graph, *pair) for pair in guarded_counts]
        )


def _assign_variable(branch: Branch, index: int, value: SymbolicValue) -> Branch:
    return branch._replace(
        primed=branch.primed | {index: value}, assigned_mask=branch.assigned_mask | 1 << index
    )


def _hide_variables(branch: Branch, term: Hide) -> Branch:
    hidden_indices = {variable.index for variable in term.variables}
    primed = {index: value for index, value in branch.primed.items() if index not in hidden_indices}
    return branch._replace(
        primed=primed, assigned_mask=branch.assigned_mask & ~sum(1 << index for index in hidden_indices)
    )


def _restore_variables(branch: Branch, term: Hide, outer_branch: Branch) -> Branch:
    branch = _hide_variables(branch, term)
    for variable in term.variables:
        if variable.index in outer_branch.primed:
            branch = _assign_variable(branch, variable.index, outer_branch.primed[variable.index])
    return branch
