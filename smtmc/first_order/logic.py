"""Constructors of pySMT formulas that fold constants. The only quantifier node is the existential one."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from pysmt import operators
from pysmt.environment import get_env
from pysmt.typing import BOOL, INT, FunctionType

# A pySMT node of any sort.
type Formula = Any
type SmtSort = Any

_manager = get_env().formula_manager  # Parts of pySMT support only the global environment.
_serials = itertools.count()
TRUE, FALSE = _manager.TRUE(), _manager.FALSE()
make_integer = _manager.Int
apply_symbol = _manager.Function
ZERO, ONE = make_integer(0), make_integer(1)

__all__ = ["BOOL", "INT"]


def _make_unique_name(name: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9_.]', '_', name)}!{next(_serials)}"


def create_sort(name: str) -> SmtSort:
    return get_env().type_manager.Type(_make_unique_name(name))


def create_symbol(name: str, sort: SmtSort, argument_sorts: Sequence[SmtSort] = ()) -> Formula:
    return _manager.Symbol(
        _make_unique_name(name), FunctionType(sort, argument_sorts) if argument_sorts else sort
    )


def make_truth(condition: object) -> Formula:
    return TRUE if condition else FALSE


def make_not(formula: Formula) -> Formula:
    return FALSE if formula is TRUE else TRUE if formula is FALSE else _manager.Not(formula)


def _make_junction(formulas: Iterable[Formula], node_type: int, unit: Formula, zero: Formula) -> Formula:
    parts: dict[Formula, None] = {}
    for formula in formulas:
        if formula is zero:
            return zero
        if formula.node_type() == node_type:
            parts |= dict.fromkeys(formula.args())
        elif formula is not unit:
            parts[formula] = None
    if len(parts) < 2:
        return next(iter(parts), unit)
    if any(part.is_not() and part.arg(0) in parts for part in parts):
        return zero
    return _manager.create_node(node_type, tuple(parts))


def conjoin(formulas: Iterable[Formula]) -> Formula:
    """Return the conjunction. A generator is consumed only up to its first FALSE."""
    return _make_junction(formulas, operators.AND, TRUE, FALSE)


def disjoin(formulas: Iterable[Formula]) -> Formula:
    return _make_junction(formulas, operators.OR, FALSE, TRUE)


def make_and(*formulas: Formula) -> Formula:
    return conjoin(formulas)


def make_or(*formulas: Formula) -> Formula:
    return disjoin(formulas)


def make_implies(premise: Formula, conclusion: Formula) -> Formula:
    return make_or(make_not(premise), conclusion)


def make_ite(test: Formula, then: Formula, otherwise: Formula) -> Formula:
    if test is TRUE or then is otherwise:
        return then
    if test is FALSE:
        return otherwise
    if then.is_bool_constant() or otherwise.is_bool_constant():
        if then is TRUE or otherwise is FALSE:
            return make_or(test, otherwise) if then is TRUE else make_and(test, then)
        return make_and(make_not(test), otherwise) if then is FALSE else make_implies(test, then)
    return _manager.Ite(test, then, otherwise)


def select_term(alternatives: Sequence[tuple[Formula, Formula]]) -> Formula:
    """Return the term of the first of `alternatives` whose guard holds, or else the last."""
    result = alternatives[-1][1]
    for guard, term in reversed(alternatives[:-1]):
        result = make_ite(guard, term, result)
    return result


def make_equal(left: Formula, right: Formula) -> Formula:
    if left is right:
        return TRUE
    if left.is_bool_constant() or right.is_bool_constant():
        constant, other = (left, right) if left.is_bool_constant() else (right, left)
        return other if constant is TRUE else make_not(other)
    if left.is_int_constant() and right.is_int_constant():
        return FALSE
    return _manager.EqualsOrIff(*sorted((left, right), key=lambda term: term.node_id()))


def get_integer(term: Formula) -> int | None:
    return int(term.constant_value()) if term.is_int_constant() else None


def make_le(left: Formula, right: Formula) -> Formula:
    (left_base, left_offset), (right_base, right_offset) = _split_offset(left), _split_offset(right)
    if left_base is right_base:
        return make_truth(left_offset <= right_offset)
    # Z3 instantiates variables well in `x < y`, but not in `x <= y - 1`.
    if left_offset == right_offset + 1:
        return make_not(_manager.LE(right_base, left_base))
    return _manager.LE(left_base, make_sum(right_base, make_integer(right_offset - left_offset)))


def _split_offset(term: Formula) -> tuple[Formula, int]:
    """Return a term and a constant whose sum is `term`."""
    parts = term.args() if term.is_plus() else (term,)
    variable_parts = [part for part in parts if not part.is_int_constant()]
    return _manager.Plus(variable_parts or [ZERO]), sum(get_integer(part) or 0 for part in parts)


def make_lt(left: Formula, right: Formula) -> Formula:
    return make_not(make_le(right, left))


def make_between(low: Formula, term: Formula, high: Formula) -> Formula:
    return make_and(make_le(low, term), make_le(term, high))


def make_sum(*terms: Formula) -> Formula:
    pairs = list(map(_split_offset, terms))
    total = sum(offset for _, offset in pairs)
    parts = [base for base, _ in pairs if base is not ZERO]
    parts += [make_integer(total)] * (total != 0 or not parts)
    return _manager.Plus(parts)


def make_product(left: Formula, right: Formula) -> Formula:
    if left.is_int_constant() and right.is_int_constant():
        return make_integer(left.constant_value() * right.constant_value())
    return _manager.Times(left, right)


def make_difference(left: Formula, right: Formula) -> Formula:
    return make_sum(left, make_product(make_integer(-1), right))


def make_quotient(left: Formula, right: Formula) -> Formula:
    """Return the quotient rounded down. `right` must not be a constant below 1."""
    if left.is_int_constant() and right.is_int_constant():
        return make_integer(left.constant_value() // right.constant_value())
    return _manager.Div(left, right)


def push_negation(formula: Formula) -> Formula:
    """Return the negation, moved inside an outermost conjunction or disjunction."""
    if formula.is_or() or formula.is_and():
        return (conjoin if formula.is_or() else disjoin)(map(make_not, formula.args()))
    return make_not(formula)


def make_exists(variables: Sequence[Formula], body: Formula) -> Formula:
    """Return the quantified formula, without each variable that `body` lacks or equates with a term.

    Nested quantifiers are joined, so that the solver finds one pattern for all their variables.
    """
    if not variables or body.is_bool_constant():
        return body
    free_variables = body.get_free_variables()
    remaining = [variable for variable in variables if variable in free_variables]
    conjuncts = body.args() if body.is_and() else (body,)
    for conjunct in conjuncts if remaining else ():
        if conjunct.is_equals():
            for variable, term in itertools.permutations(conjunct.args()):
                if variable in remaining and variable not in term.get_free_variables():
                    return make_exists(remaining, substitute_symbols(body, {variable: term}))
        elif conjunct.is_exists() and free_variables.isdisjoint(conjunct.quantifier_vars()):
            parts = [part.arg(0) if part is conjunct else part for part in conjuncts]
            return make_exists([*remaining, *conjunct.quantifier_vars()], conjoin(parts))
    return _manager.Exists(remaining, body)


def make_forall(variables: Sequence[Formula], body: Formula) -> Formula:
    return make_not(make_exists(variables, push_negation(body))) if variables else body


_CONSTRUCTORS = {
    operators.AND: make_and,
    operators.OR: make_or,
    operators.NOT: make_not,
    operators.EQUALS: make_equal,
    operators.LE: make_le,
    operators.ITE: make_ite,
}


def _rebuild_node(node: Formula, args: tuple[Formula, ...]) -> Formula:
    if args == node.args():
        return node
    if node.is_function_application():
        return apply_symbol(node.function_name(), args)
    constructor = _CONSTRUCTORS.get(node.node_type())
    return constructor(*args) if constructor else _manager.create_node(node.node_type(), args)


def substitute_symbols(formula: Formula, replacements: Mapping[Formula, Formula]) -> Formula:
    """Replace the free occurrences of symbols. Bound variables are renamed, so none captures a term."""

    @cache
    def substitute(node: Formula) -> Formula:
        if node.get_free_variables().isdisjoint(replacements):
            return node
        if node.is_symbol():
            return replacements[node]
        if not node.is_quantifier():
            return _rebuild_node(node, tuple(map(substitute, node.args())))
        renaming = {
            variable: create_symbol("x", variable.symbol_type()) for variable in node.quantifier_vars()
        }
        body = substitute_symbols(node.arg(0), {**replacements, **renaming})
        return make_exists(list(renaming.values()), body)

    return substitute(formula)


def rename_symbols(formula: Formula, renaming: Mapping[Formula, Formula]) -> Formula:
    """Apply the injective `renaming`, which covers all bound variables, to free and bound occurrences."""

    @cache
    def rename(node: Formula) -> Formula:
        if node.is_quantifier():
            return _manager.Exists(list(map(rename, node.quantifier_vars())), rename(node.arg(0)))
        return renaming[node] if node in renaming else _rebuild_node(node, tuple(map(rename, node.args())))

    return rename(formula)


@cache
def get_canonical_variable(group: str, index: int, sort: SmtSort) -> Formula:
    return create_symbol(group, sort)


def normalize_variables(formula: Formula) -> Formula:
    """Name each bound variable by its nesting depth, so that formulas that differ only there are one node."""

    @cache
    def normalize(node: Formula, variables: tuple[Formula, ...]) -> Formula:
        if node.is_quantifier():
            inner_variables = variables + node.quantifier_vars()
            names = [
                get_canonical_variable("v", index, variable.symbol_type())
                for index, variable in enumerate(inner_variables)
            ]
            return _manager.Exists(names[len(variables) :], normalize(node.arg(0), inner_variables))
        if node.is_symbol() and node in variables:
            innermost_index = len(variables) - 1 - variables[::-1].index(node)
            return get_canonical_variable("v", innermost_index, node.symbol_type())
        return _rebuild_node(node, tuple(normalize(arg, variables) for arg in node.args()))

    return normalize(formula, ())


def list_conjuncts(formula: Formula) -> list[Formula]:
    """Return formulas whose conjunction is `formula`, splitting it under a universal quantifier too."""
    if formula.is_and():
        return [part for arg in formula.args() for part in list_conjuncts(arg)]
    if formula.is_not():
        return list(map(make_not, _list_disjuncts(formula.arg(0))))
    return [] if formula is TRUE else [formula]


def _list_disjuncts(formula: Formula) -> list[Formula]:
    if formula.is_or():
        return [part for arg in formula.args() for part in _list_disjuncts(arg)]
    if formula.is_not() and formula.arg(0).is_and():
        return list(map(make_not, list_conjuncts(formula.arg(0))))
    if formula.is_exists():
        variables, body = formula.quantifier_vars(), formula.arg(0)
        conjuncts = body.args() if body.is_and() else (body,)
        for conjunct in conjuncts:
            if has_quantifier(conjunct) and len(cases := _list_disjuncts(conjunct)) > 1:
                bodies = (conjoin(case if part is conjunct else part for part in conjuncts) for case in cases)
                return [make_exists(variables, case_body) for case_body in bodies]
    return [formula]


@cache
def has_quantifier(formula: Formula) -> bool:
    return formula.is_quantifier() or any(map(has_quantifier, formula.args()))


def walk_symbols(formula: Formula) -> Iterator[Formula]:
    """Yield each free or bound symbol of arity 0 once, in order of occurrence."""
    visited, pending = set(), [formula]
    while pending:
        node = pending.pop()
        if node not in visited:
            visited.add(node)
            if node.is_symbol():
                yield node
            pending += reversed((*(node.quantifier_vars() if node.is_quantifier() else ()), *node.args()))
