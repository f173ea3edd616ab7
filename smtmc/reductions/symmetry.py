"""Verifies a SYMMETRY by abstract interpretation of the core terms.

A term commutes with a permutation of model values unless it contains a constant that the permutation changes,
or an operator that observes the order or the names of permuted values. Shapes tell where those can occur.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache

from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import SmtmcError, SourceLocation
from smtmc.model.membership import is_huge
from smtmc.model.model import Model
from smtmc.model.order import abbreviate_value
from smtmc.model.terms import (
    Action,
    And,
    Assign,
    Bind,
    Call,
    Const,
    Except,
    Fair,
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
    unwrap_definitions,
    walk_terms,
)
from smtmc.model.values import Value, permute_value
from smtmc.reductions.errors import UnverifiedReductionError
from smtmc.reductions.operator_shapes import compute_operator_shape, get_key_step
from smtmc.reductions.order_independence import has_unique_witness, is_commutative_fold
from smtmc.reductions.shapes import (
    FIXED,
    PermutationShape,
    compute_shape,
    get_element_shape,
    get_value_shape,
    join_shapes,
    make_function_shape,
    make_set_shape,
    nest_shape,
)

type Bindings = Mapping[Symbol, PermutationShape]
type _Context = tuple[Term, tuple[PermutationShape, ...]]


def verify_symmetry(model: Model, formulas: Sequence[tuple[str, Term]]) -> None:
    """Raise `UnverifiedReductionError` unless Init, Next and `formulas` are invariant under the SYMMETRY."""
    roots = [("the initial predicate", model.init), ("the next-state action", model.next), *formulas]
    analysis = _SymmetryAnalysis(model)
    while analysis.start_iteration():
        for description, root in roots:
            try:
                analysis.infer_shape(root, {}, None)
            except UnverifiedReductionError as error:
                raise UnverifiedReductionError(f"{description} {error.message}", error.location) from None


class _SymmetryAnalysis:
    """Shapes only grow, so an asymmetry that one iteration finds is there at the fixed point too."""

    def __init__(self, model: Model) -> None:
        self._evaluator = Evaluator(model, quiet=True)
        self._group = self._evaluator.compute_symmetry_group()
        self._permuted_values = {
            key for permutation in self._group for key, image in permutation.items() if key != image
        }
        # By variable index, by recursive call, and by fold.
        self._estimates: dict[int | _Context, PermutationShape] = {}
        self._shapes: dict[_Context, PermutationShape] = {}
        # Python code is translated only if its result does not depend on the order of any set.
        self._translated_terms: set[Term] = set()
        self._has_grown = bool(self._group)
        self._evaluate_constant = cache(self._evaluate_closed_term)
        self._is_invariant = cache(
            lambda value: all(permute_value(value, permutation) == value for permutation in self._group)
        )

    def start_iteration(self) -> bool:
        """Return False once the estimates are a fixed point."""
        self._shapes.clear()
        has_grown, self._has_grown = self._has_grown, False
        return has_grown

    def _widen_estimate(self, key: int | _Context, shape: PermutationShape) -> PermutationShape:
        previous = self._estimates.get(key, FIXED)
        self._estimates[key] = joined = join_shapes([previous, shape])
        self._has_grown |= joined != previous
        return joined

    def _evaluate_closed_term(self, term: Term) -> Value | None:
        if isinstance(term, Const):
            return term.value
        if term.dependencies.is_stateless and not (
            term.free_symbols or term.dependencies.effects - {"print"} or is_huge(term)
        ):
            with suppress(SmtmcError):
                return self._evaluator.evaluate_term(term)
        return None

    def infer_shape(
        self, term: Term, bindings: Bindings, location: SourceLocation | None
    ) -> PermutationShape:
        """Return the shape of `term`. `location` is that of the nearest enclosing term that has one."""
        context = term, tuple(bindings[symbol] for symbol in term.free_symbols)
        if context not in self._shapes:
            self._shapes[context] = self._compute_shape(term, bindings, term.location or location)
        return self._shapes[context]

    def _compute_shape(
        self, term: Term, bindings: Bindings, location: SourceLocation | None
    ) -> PermutationShape:
        def infer_part(part: Term, inner: Bindings | None = None) -> PermutationShape:
            return self.infer_shape(part, {**bindings, **inner} if inner else bindings, location)

        if (value := self._evaluate_constant(term)) is not None:
            return self._infer_constant_shape(value, location)
        match term:
            case Symbol():
                return bindings[term]
            case Var(variable):
                return self._estimates.get(variable.index, FIXED)
            case Named(_, _, body) | Action(_, _, body):
                return infer_part(body)
            case Foreign(body=Term() as body):
                self._translated_terms.update(walk_terms(body))
                return infer_part(body)
            case Foreign():
                raise UnverifiedReductionError("calls a Python function that cannot be analyzed", location)
            case Assign(target, assigned):
                self._widen_estimate(target.variable.index, infer_part(assigned))
                return FIXED
            case Pick(target, domain, test):
                self._widen_estimate(target.variable.index, get_element_shape(infer_part(domain)))
                return infer_part(test)
            case And() | Or() | Hide() | Fair():
                return join_shapes(list(map(infer_part, term.children)))
            case If(test, then, otherwise):
                infer_part(test)
                return join_shapes([infer_part(then), infer_part(otherwise)])
            case Except(function, key, old, new):
                infer_part(key)
                before, step = infer_part(function), get_key_step(key)
                return join_shapes(
                    [before, nest_shape(step, infer_part(new, {old: get_value_shape(before, step)}))]
                )
            case Call(definition, args):
                arguments = dict(zip(definition.params, map(infer_part, args), strict=True))
                if not definition.is_recursive:
                    return infer_part(definition.body, arguments)
                return self._infer_recursive_shape(definition.body, {**bindings, **arguments}, location)
            case Bind("select", symbol, items, test):
                item = get_value_shape(infer_part(items))
                infer_part(test, {symbol: item})
                return make_function_shape(FIXED, item)
            case Bind(kind, symbol, domain, body):
                element = get_element_shape(infer_part(domain))
                result = infer_part(body, {symbol: element})
                if kind == "choose" and element and not has_unique_witness(term):
                    raise UnverifiedReductionError("has a CHOOSE among permuted values", location)
                return {
                    "choose": element,
                    "filter": make_set_shape(element),
                    "map": make_set_shape(result),
                    "function": make_function_shape(element, result),
                }.get(kind, FIXED)
            case Fold(total, item, start, items, body):
                match unwrap_definitions(items):
                    case Op("sorted", (elements,)) if term in self._translated_terms or is_commutative_fold(
                        term
                    ):
                        item_shape = get_element_shape(infer_part(elements))
                    case _:
                        item_shape = get_value_shape(infer_part(items))
                context = term, tuple(bindings[symbol] for symbol in term.free_symbols)
                estimate = self._widen_estimate(context, infer_part(start))
                return self._widen_estimate(context, infer_part(body, {total: estimate, item: item_shape}))
            case Op(_, args) if (
                shape := compute_operator_shape(term, list(map(infer_part, args)))
            ) is not None:
                return shape
        raise UnverifiedReductionError("depends on the order or the names of permuted values", location)

    def _infer_constant_shape(self, value: Value, location: SourceLocation | None) -> PermutationShape:
        shape = compute_shape(value, self._permuted_values)
        if shape and not self._is_invariant(value):
            raise UnverifiedReductionError(
                f"has the asymmetric constant {abbreviate_value(value, 60)}", location
            )
        return shape

    def _infer_recursive_shape(
        self, body: Term, bindings: Bindings, location: SourceLocation | None
    ) -> PermutationShape:
        context = body, tuple(bindings[symbol] for symbol in body.free_symbols)
        if context not in self._shapes:
            # A recursive call in the same context reads the estimate.
            self._shapes[context] = self._estimates.get(context, FIXED)
            self._shapes[context] = self._widen_estimate(
                context, self._compute_shape(body, bindings, location)
            )
        return self._shapes[context]
