"""Selects the hypotheses of a query by solving it on small domains, with its quantifiers expanded.

The selection is only a heuristic: omitting a hypothesis is sound, and no answer here is a proof.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import z3
from pysmt.environment import get_env
from pysmt.solvers.z3 import Z3Converter

from smtmc.first_order import logic
from smtmc.first_order.encoding.signature import Signature
from smtmc.first_order.logic import INT, Formula, SmtSort
from smtmc.first_order.tuning import TUNING, GroundSizes
from smtmc.first_order.types import SetType, SortType


class Selection(NamedTuple):
    has_model: bool
    # A minimal set of hypotheses that suffices on the small domains, if one was found.
    core: list[Formula] | None = None


class _GroundingConverter(Z3Converter):  # type: ignore[misc]
    """Converts each sort to an enumeration, and each quantifier to a disjunction."""

    def __init__(self, signature: Signature, sizes: GroundSizes) -> None:
        super().__init__(get_env(), z3.Context())
        self._signature, self._sizes = signature, sizes
        self._get_enumeration = cache(self._create_enumeration)

    def _create_enumeration(self, sort: SmtSort) -> Any:
        sorts, sizes = self._signature.sorts, self._sizes
        variant = next(variant for variant in sorts if sorts[variant] == sort)
        is_member = any(isinstance(other, SetType) and variant in other.element for other in sorts)
        size = (
            sizes.handles
            if not isinstance(variant, SortType)
            else sizes.members
            if is_member
            else sizes.others
        )
        return z3.EnumSort(str(sort), [f"{sort}.{index}" for index in range(size)], self.ctx)

    def z3Sort(self, name: SmtSort) -> Any:
        return self._get_enumeration(name)[0]

    def _list_domain(self, sort: SmtSort) -> Any:
        if sort.is_int_type():
            return [z3.IntVal(value, self.ctx) for value in TUNING.ground_integers]
        if sort.is_bool_type():
            return [z3.BoolVal(value, self.ctx) for value in (False, True)]
        return self._get_enumeration(sort)[1]

    def walk_exists(self, formula: Formula, args: Sequence[Any], **_: object) -> Any:
        body = z3.BoolRef(args[0], self.ctx)
        for variable in formula.quantifier_vars():
            constant = z3.ExprRef(self.walk_symbol(variable), self.ctx)
            values = self._list_domain(variable.symbol_type())
            body = z3.simplify(z3.Or([z3.substitute(body, (constant, value)) for value in values]))
        z3.Z3_inc_ref(self.ctx.ref(), body.as_ast())
        return body.as_ast()


@cache
def _count_instances(formula: Formula) -> int:
    """Estimate the number of copies of the innermost subformula in the expansion of `formula`."""
    variables = formula.quantifier_vars() if formula.is_quantifier() else ()
    sizes = [len(TUNING.ground_integers) if variable.symbol_type() == INT else 3 for variable in variables]
    return math.prod(sizes) * max(map(_count_instances, formula.args()), default=1)


@cache
def _bound_symbol(symbol: Formula) -> Formula:
    """Return that `symbol`, if it has integer values, has only those over which quantifiers range."""
    sort = symbol.symbol_type()
    variables = (
        [logic.create_symbol("x", part) for part in sort.param_types] if sort.is_function_type() else []
    )
    term = logic.apply_symbol(symbol, variables)
    if term.get_type() != INT:
        return logic.TRUE
    low, high = map(logic.make_integer, (TUNING.ground_integers[0], TUNING.ground_integers[-1]))
    return logic.make_forall(variables, logic.make_between(low, term, high))


class GroundSolver:
    def __init__(self, signature: Signature, sizes: GroundSizes) -> None:
        self._signature = signature
        self._converter = _GroundingConverter(signature, sizes)
        self._convert_formula = cache(self._converter.convert)

    def select_hypotheses(self, formulas: Sequence[Formula], hypotheses: Sequence[Formula]) -> Selection:
        symbols = {symbol for part in (*formulas, *hypotheses) for symbol in part.get_free_variables()}
        bounds = [
            _bound_symbol(symbol)
            for symbol in sorted(symbols, key=lambda symbol: symbol.node_id())
            if not self._signature.collect_axioms([symbol])
        ]
        formulas = [*self._signature.collect_axioms([*formulas, *hypotheses]), *bounds, *formulas]
        if max(map(_count_instances, (*formulas, *hypotheses))) > TUNING.max_ground_instances:
            return Selection(has_model=False)
        context = self._converter.ctx
        solver = z3.SimpleSolver(context)
        solver.set("rlimit", TUNING.ground_work_limit)
        solver.add(list(map(self._convert_formula, formulas)))
        indicators = {hypothesis: z3.FreshBool(ctx=context) for hypothesis in hypotheses}
        solver.add([z3.Implies(indicators[part], self._convert_formula(part)) for part in hypotheses])

        def select_core(parts: Sequence[Formula]) -> Selection:
            if (outcome := solver.check([indicators[part] for part in parts])) != z3.unsat:
                return Selection(outcome == z3.sat)
            core_ids = {literal.get_id() for literal in solver.unsat_core()}
            return Selection(False, [part for part in parts if indicators[part].get_id() in core_ids])

        selection = select_core(hypotheses)
        for hypothesis in sorted(selection.core or (), key=_count_instances, reverse=True):
            if selection.core and hypothesis in selection.core:
                smaller = select_core([part for part in selection.core if part is not hypothesis])
                selection = selection if smaller.core is None else smaller
        return selection
