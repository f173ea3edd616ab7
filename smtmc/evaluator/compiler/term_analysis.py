"""Static analysis of terms for the compiler: use counts, costs and definite assignment."""

import math
from collections import Counter
from functools import cache, reduce
from operator import and_, or_

from smtmc.evaluator.compiler.set_enumeration import LazyFilter
from smtmc.model.terms import (
    Action,
    And,
    Assign,
    Bind,
    Call,
    Const,
    Definition,
    Except,
    Fold,
    Foreign,
    Hide,
    If,
    Named,
    Op,
    Or,
    Pick,
    Symbol,
    Term,
    Var,
)

_MAX_COST = 1000
_LOOP_FACTOR = 5
_OPERATOR_COSTS = {
    **dict.fromkeys(("powerset", "product", "records", "functions", "permutations"), 100),
    **dict.fromkeys(("list_powerset", "list_product", "list_records", "list_functions", "list_union"), 100),
    **dict.fromkeys(("flatten", "merge", "to_string"), 16),
    **dict.fromkeys(("record", "single"), 12),
    **dict.fromkeys(("union", "intersection", "difference", "domain"), 6),
}
_TERM_COSTS: dict[type, int] = {Foreign: 2, Except: 12, Hide: 12}


def _get_evaluated_subterms(term: Term, uses_translations: bool) -> tuple[Term, ...]:
    """Return the subterms that are evaluated to compute `term`."""
    match term:
        case Foreign(_, _, Term() as body) if uses_translations:
            return (body,)
        case Named(_, _, body) | Action(_, _, body):
            return (body,)
        case Call(definition, args):
            return definition.body, *args
        case Foreign(_, args):
            return args
    return term.children


def _get_searched_subterms(term: Term) -> tuple[Term, ...]:
    """Return the subterms that a search of `term` descends into."""
    match term:
        case And(subterms) | Or(subterms):
            return subterms
        case If(_, then, otherwise):
            return then, otherwise
        case (
            Bind("forall" | "exists", _, _, body)
            | Named(_, _, body)
            | Action(_, _, body)
            | Call(Definition(body=body))
            | Hide(_, body, True)
        ):
            return (body,)
    return ()


class TermAnalysis:
    """Incremental, by `add_root`. `variable_count` includes the variables of searched `Hide` terms.

    With `uses_translations`, the body of a `Foreign` term is evaluated instead of its function.
    """

    def __init__(self, variable_count: int, uses_translations: bool = False) -> None:
        self.variable_count, self._uses_translations = variable_count, uses_translations
        self._use_counts: Counter[Term] = Counter()
        self._visited: set[Term] = set()
        self._costs: dict[Term, int] = {}
        self.can_branch = cache(self._compute_can_branch)
        self.count_lookups = cache(self._compute_lookup_count)
        self.get_assigned_variables = cache(self._compute_assigned_variables)

    def add_root(self, root: Term) -> None:
        pending = [root]
        while pending:
            term = pending.pop()
            if term not in self._visited:
                self._visited.add(term)
                subterms = _get_evaluated_subterms(term, self._uses_translations)
                self._use_counts.update(subterms)
                pending.extend(subterms)
                if isinstance(term, Hide) and term.is_searched:
                    self.variable_count = max(
                        [self.variable_count, *(hidden.index + 1 for hidden in term.variables)]
                    )

    def is_shared(self, term: Term) -> bool:
        return self._use_counts[term] > 1

    def estimate_cost(self, term: Term) -> int:
        """Return the estimated cost of evaluating `term`, at most `_MAX_COST`."""
        if term not in self._costs:
            self._costs[term] = min(self._compute_cost(term), _MAX_COST)
        return self._costs[term]

    def _compute_cost(self, term: Term) -> int:
        match term:
            case Const() | Symbol() | Var():
                return 0
            case Call(definition) if definition.is_recursive:
                return _MAX_COST
            case Bind(_, _, domain, body) | Fold(_, _, _, domain, body) | LazyFilter(_, domain, body):
                return self.estimate_cost(domain) + _LOOP_FACTOR * (2 + self.estimate_cost(body))
            case Op(name):
                base_cost = _OPERATOR_COSTS.get(name, 1)
            case _:
                base_cost = _TERM_COSTS.get(type(term), 1)
        return base_cost + sum(
            map(self.estimate_cost, _get_evaluated_subterms(term, self._uses_translations))
        )

    def _compute_lookup_count(self, term: Term) -> float:
        """Return how many calls of stateless definitions `term` has, or infinity if it does other work."""
        match term:
            case Const() | Symbol() | Var():
                return 0
            case Call(definition, args) if args and definition.dependencies.is_stateless:
                return 1 + sum(map(self.count_lookups, args))
            case Op("apply" | "same" | "not" | "tuple" | "fail") | If() | And() | Or() | Foreign(body=Term()):
                return sum(map(self.count_lookups, _get_evaluated_subterms(term, self._uses_translations)))
        return math.inf

    def _compute_can_branch(self, term: Term) -> bool:
        """Return whether searching `term` may differ from evaluating it."""
        match term:
            case (
                Or()
                | Bind("exists")
                | Assign()
                | Pick()
                | Hide(_, _, True)
                | Call(Definition(is_recursive=True))
            ):
                return True
        return any(map(self.can_branch, _get_searched_subterms(term)))

    def _compute_assigned_variables(self, term: Term) -> int:
        """Return the bit mask of the variables that every solution of `term` assigns."""
        match term:
            case Assign(target) | Pick(target):
                return target.dependencies.primes
            case Call(Definition(is_recursive=True)) | Bind("forall"):
                return 0
            case Op("fail" | "assertion_failed" | "refuse") | Or(()):
                return -1
            case Hide(_, action, True):
                return self.get_assigned_variables(action) & term.dependencies.primes
        masks = list(map(self.get_assigned_variables, _get_searched_subterms(term)))
        return reduce(or_ if isinstance(term, And) else and_, masks) if masks else 0
