"""Splits an action into branches, each with a guard and an explicit successor state."""

from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from smtmc.first_order import logic
from smtmc.first_order.encoding.expressions import ExpressionEncoder, Frame
from smtmc.first_order.encoding.signature import make_exclusive
from smtmc.first_order.encoding.values import Case, Encoded, Record, merge_values
from smtmc.first_order.logic import BOOL, FALSE, TRUE, Formula, make_and, make_not
from smtmc.first_order.tuning import TUNING
from smtmc.model.errors import UnsupportedError
from smtmc.model.terms import Action, And, Assign, Bind, Call, Definition, If, Named, Or, Pick, Term


class Branch(NamedTuple):
    """A way to take a step. The variables of the choices on the way are free in its formulas."""

    action: str
    guard: Formula = TRUE
    assignments: Mapping[int, Encoded] = frozendict()
    # The element that each `Pick` and "exists" on the way chose.
    choices: tuple[tuple[Term, Encoded], ...] = ()

    def restrict(self, condition: Formula) -> Branch:
        return self._replace(guard=make_and(self.guard, condition))


class ActionEncoding:
    """`branches` have all the steps of `action`, unless the guard of one of `failures` holds."""

    def __init__(
        self, encoder: ExpressionEncoder, action: Term, name: str, frame: Frame, variable_count: int
    ) -> None:
        self._encoder, self._state_mask = encoder, (1 << variable_count) - 1
        self.branches: list[Branch] = []
        self.failures: list[Branch] = []
        for branch in self._search_term(action, frame, Branch(name)):
            (self.branches if len(branch.assignments) == variable_count else self.failures).append(branch)
            if len(self.branches) > TUNING.max_branch_count:
                raise UnsupportedError(
                    f"this action has more than {TUNING.max_branch_count:,} cases", action.location
                )

    def _add_failure(self, branch: Branch, condition: Formula) -> None:
        if (failure := branch.restrict(condition)).guard is not FALSE:
            self.failures.append(failure)

    def _evaluate_term(self, term: Term, frame: Frame, branch: Branch) -> Encoded:
        value, failure = self._encoder.encode_isolated(term, frame._replace(successor=branch.assignments))
        self._add_failure(branch, failure)
        return value

    def _test_predicate(self, term: Term, frame: Frame, branch: Branch, is_searched: bool = False) -> Formula:
        frame = frame._replace(successor=branch.assignments)
        value, failure = self._encoder.encode_predicate(term, frame, is_searched)
        self._add_failure(branch, failure)
        return value

    def _search_term(self, term: Term, frame: Frame, branch: Branch) -> Iterator[Branch]:
        if branch.guard is FALSE:
            return
        unassigned_mask = self._state_mask & ~sum(1 << index for index in branch.assignments)
        match term if term.dependencies.primes & unassigned_mask or isinstance(term, Action) else None:
            case Action(name, _, body):
                yield from self._search_term(body, frame, branch._replace(action=name))
            case Named(body=body):
                yield from self._search_term(body, frame, branch)
            case Call(Definition(_, params, body, False), args):
                values = [self._evaluate_term(arg, frame, branch) for arg in args]
                yield from self._search_term(body, frame.bind(params, values), branch)
            case And(args):
                yield from self._search_conjunction(args, frame, branch)
            case Or(args):
                for arg in args:
                    yield from self._search_term(arg, frame, branch)
            case If(test, then, otherwise):
                condition = self._test_predicate(test, frame, branch)
                yield from self._search_term(then, frame, branch.restrict(condition))
                yield from self._search_term(otherwise, frame, branch.restrict(make_not(condition)))
            case Bind("exists", symbol, domain, body):
                for chosen, element in self._choose_element(term, domain, frame, branch):
                    yield from self._search_term(body, frame.bind([symbol], [element]), chosen)
            case Bind("forall"):
                raise UnsupportedError(
                    "an assignment under \\A has no first-order translation", term.location
                )
            case Assign(target, value) if unassigned_mask >> target.variable.index & 1:
                yield _assign_variable(
                    branch, target.variable.index, self._evaluate_term(value, frame, branch)
                )
            case Pick(target, domain) if unassigned_mask >> target.variable.index & 1:
                for chosen, element in self._choose_element(term, domain, frame, branch):
                    yield _assign_variable(chosen, target.variable.index, element)
            case _:
                branch = branch.restrict(self._test_predicate(term, frame, branch, bool(unassigned_mask)))
                if branch.guard is not FALSE:
                    yield branch

    def _search_conjunction(self, args: tuple[Term, ...], frame: Frame, branch: Branch) -> Iterator[Branch]:
        if not args:
            yield branch
            return
        for extended in self._search_term(args[0], frame, branch):
            yield from self._search_conjunction(args[1:], frame, extended)

    def _choose_element(
        self, term: Term, domain: Term, frame: Frame, branch: Branch
    ) -> Iterator[tuple[Branch, Encoded]]:
        """Yield an arbitrary element of `domain` for each set of record fields, so that field tests fold."""
        definedness = self._encoder.definedness
        value = self._evaluate_term(domain, frame, branch)
        elements, failure = definedness.run_isolated(lambda: definedness.require_set(value))
        self._add_failure(branch, failure)
        groups: dict[Hashable, list[Case]] = {}
        try:
            for case in elements.list_cases():
                keys = tuple(item.keys for _, item in case.value if isinstance(item, Record))
                groups.setdefault(keys, []).append(case)
                self._encoder.signature.declare_choices(case.variables)
        except UnsupportedError as error:
            raise UnsupportedError(error.message, error.location or domain.location) from None
        for cases in groups.values():
            selectors = make_exclusive([logic.create_symbol("case", BOOL) for _ in cases[1:]])
            pairs = list(zip(selectors, cases, strict=True))
            element = merge_values((selector, case.value) for selector, case in pairs)
            chosen = branch.restrict(
                logic.conjoin(logic.make_implies(selector, case.guard) for selector, case in pairs)
            )
            yield chosen._replace(choices=(*branch.choices, (term, element))), element


def _assign_variable(branch: Branch, index: int, value: Encoded) -> Branch:
    return branch._replace(assignments={**branch.assignments, index: value})
