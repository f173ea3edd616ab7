"""Translates core terms to encoded values, each with the condition under which its evaluation fails."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from smtmc.evaluator.evaluator import Evaluator
from smtmc.first_order import logic
from smtmc.first_order.encoding import sets
from smtmc.first_order.encoding.constants import Constants, find_constant
from smtmc.first_order.encoding.operands import Definedness, list_sequences
from smtmc.first_order.encoding.operators import Operators, make_record
from smtmc.first_order.encoding.signature import Signature, make_exclusive
from smtmc.first_order.encoding.values import (
    UNDEFINED,
    Encoded,
    Function,
    Set,
    merge_values,
    select_value,
    wrap_boolean,
    wrap_item,
)
from smtmc.first_order.logic import FALSE, TRUE, Formula, make_and, make_not
from smtmc.model.bit_masks import get_bit_indices
from smtmc.model.errors import SmtmcError, UnsupportedError
from smtmc.model.model import Model
from smtmc.model.parameters import Parameters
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
    Lookup,
    Named,
    Op,
    Or,
    Pick,
    Symbol,
    Term,
    Var,
)
from smtmc.model.values import STRING, STRING_KIND, Value

_CONSTRUCT_NAMES: dict[type | str, str] = {
    Call: "a recursive definition",
    Fold: "a fold",
    Foreign: "a Python function",
    Hide: "ENABLED or an action composition",
    Bind: "SelectSeq",
    "pow": "exponentiation",
    "sorted": "a fold or an ordering of a set",
}


class Frame(NamedTuple):
    """The values of the bound symbols, of the variables, and of the primed variables that are assigned."""

    bindings: Mapping[Symbol, Encoded]
    state: Sequence[Encoded] = ()
    successor: Mapping[int, Encoded] = frozendict()

    def bind(self, symbols: Sequence[Symbol], values: Sequence[Encoded]) -> Frame:
        return self._replace(bindings={**self.bindings, **dict(zip(symbols, values, strict=True))})


class ExpressionEncoder:
    def __init__(self, model: Model, parameters: Parameters) -> None:
        self.signature, self.definedness = Signature(), Definedness()
        self.operators = Operators(self.signature, self.definedness, is_standard=not parameters.constants)
        self.constants = Constants(self.signature, parameters, model.order)
        self._model = model
        self._results: dict[Hashable, tuple[Encoded, Formula]] = {}

    def create_frame(self, state: Sequence[Encoded] = (), successor: Sequence[Encoded] = ()) -> Frame:
        return Frame(self.constants.bindings, state, dict(enumerate(successor)))

    def encode_predicate(
        self, term: Term, frame: Frame, is_searched: bool = False
    ) -> tuple[Formula, Formula]:
        """Return the value of the Boolean `term`, and the condition under which it has none."""
        return self.definedness.run_isolated(partial(self._encode_boolean, term, frame, is_searched))

    def encode_isolated(self, term: Term, frame: Frame) -> tuple[Encoded, Formula]:
        return self.definedness.run_isolated(partial(self.encode_term, term, frame))

    def _encode_boolean(self, term: Term, frame: Frame, is_searched: bool = False) -> Formula:
        return self.definedness.require_boolean(self.encode_term(term, frame, is_searched))

    def encode_term(self, term: Term, frame: Frame, is_searched: bool = False) -> Encoded:
        """Return the value of `term`. With `is_searched`, a disjunction evaluates all its arguments."""
        if isinstance(term, Symbol):
            return frame.bindings[term]
        if isinstance(term, Var):
            return self._read_variable(term, frame)
        dependencies = term.dependencies
        key = (
            term,
            is_searched,
            *map(frame.bindings.get, term.free_symbols),
            *(
                frame.state[index]
                for index in get_bit_indices(dependencies.reads)
                if index < len(frame.state)
            ),
            *map(frame.successor.get, get_bit_indices(dependencies.primes)),
        )
        if key not in self._results:
            self._results[key] = self.definedness.run_isolated(
                partial(self._encode_located, term, frame, is_searched)
            )
        value, failure = self._results[key]
        self.definedness.add_failure(failure)
        return value

    def _read_variable(self, term: Var, frame: Frame) -> Encoded:
        name, index = term.variable.name, term.variable.index
        if not term.primed and index < len(frame.state):
            return frame.state[index]
        if term.primed and index in frame.successor:
            return frame.successor[index]
        raise UnsupportedError(
            f"{name}{"'" * bool(frame.state)} is read before it has a value", term.location
        )

    def _is_constant(self, term: Term) -> bool:
        return (
            term.dependencies.is_stateless
            and term.dependencies.free_symbols <= self.constants.bindings.keys()
        )

    def _encode_located(self, term: Term, frame: Frame, is_searched: bool) -> Encoded:
        try:
            try:
                value = self._encode_by_class(term, frame, is_searched)
            except UnsupportedError:
                if (constant := self._evaluate_constant(term)) is None:
                    raise
                value = self.constants.encode_value(constant)
        except UnsupportedError as error:
            error.location = error.location or term.location
            raise
        match value:
            case ((_, Set() as elements),) if self._is_constant(term):
                elements.term = elements.term or term
                if elements.bounds:
                    self.operators.cardinalities.note_universe(elements)
        return value

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self._model, quiet=True)

    def _evaluate_constant(self, term: Term) -> Value | None:
        """Return the value of `term` if it is the same in all instances and states."""
        dependencies = term.dependencies
        if not dependencies.is_stateless or dependencies.free_symbols or dependencies.effects:
            return None
        try:
            return self._evaluator.evaluate_term(term)
        except SmtmcError:
            return None

    def _encode_by_class(self, term: Term, frame: Frame, is_searched: bool) -> Encoded:
        definedness = self.definedness
        match term:
            case Const(value):
                return self.constants.encode_value(value)
            case Named(body=body) | Action(body=body) | Foreign(body=Term() as body):
                return self.encode_term(body, frame, is_searched)
            case Lookup(at_key=body) | Pick(test=body):
                return self.encode_term(body, frame)
            case Call(Definition(_, params, body, False), args):
                values = [self.encode_term(arg, frame) for arg in args]
                return self.encode_term(body, frame.bind(params, values), is_searched)
            case And() | Or():
                return wrap_boolean(self._encode_junction(term, frame, is_searched))
            case If(test, then, otherwise):
                condition = self._encode_boolean(test, frame)
                return select_value(
                    condition,
                    partial(
                        definedness.run_guarded,
                        condition,
                        partial(self.encode_term, then, frame, is_searched),
                    ),
                    partial(
                        definedness.run_guarded,
                        make_not(condition),
                        partial(self.encode_term, otherwise, frame, is_searched),
                    ),
                )
            case Assign(target, value):
                operands = self.encode_term(target, frame), self.encode_term(value, frame)
                return wrap_boolean(self.operators.compare_values(*operands))
            case Except(function, key, old, new):
                return self.operators.update_function(
                    self.encode_term(function, frame),
                    self.encode_term(key, frame),
                    lambda old_value: self.encode_term(new, frame.bind([old], [old_value])),
                )
            case Bind() if term.kind != "select":
                return self._encode_binder(term, frame, is_searched)
            case Op():
                return self._encode_operation(term, frame)
        raise _make_refusal(type(term))

    def _encode_junction(self, term: And | Or, frame: Frame, is_searched: bool) -> Formula:
        is_conjunction = isinstance(term, And)
        is_undecided = TRUE
        for arg in term.args:
            guard = TRUE if is_searched and not is_conjunction else is_undecided
            if guard is FALSE:
                break
            value = self.definedness.run_guarded(
                guard, partial(self._encode_boolean, arg, frame, is_searched)
            )
            is_undecided = make_and(is_undecided, value if is_conjunction else logic.push_negation(value))
        return is_undecided if is_conjunction else logic.push_negation(is_undecided)

    def _encode_operation(self, term: Op, frame: Frame) -> Encoded:
        match term:
            case Op("fail" | "assertion_failed"):
                self.definedness.require(FALSE)
                return UNDEFINED
            case Op("refuse", (Const(message),)):
                raise UnsupportedError(message)
            case Op("record" | "records", (Const(keys), *fields)) if all(type(key) is str for key in keys):
                values = [self.encode_term(field, frame) for field in fields]
                if term.name == "record":
                    return wrap_item(make_record(keys, values))
                return self.operators.build_record_set(keys, values)
            case Op("in", (value, Const(elements))) if elements is STRING:
                return wrap_boolean(self.operators.test_kind(STRING_KIND, self.encode_term(value, frame)))
            case Op(name) if name not in self.operators.table:
                raise _make_refusal(name)
        args = tuple(self.encode_term(arg, frame) for arg in term.args)
        # A domain is compared by identity, so constant sets that are built alike must be one object.
        key = term.name, args
        if not self._is_constant(term) or key not in self._results:
            result = self.definedness.run_isolated(partial(self.operators.table[term.name], *args))
            if self._is_constant(term):
                self._results[key] = result
        else:
            result = self._results[key]
        self.definedness.add_failure(result[1])
        if term.checks_kinds:
            self.operators.require_one_kind(self.definedness.require_set(result[0]))
        return result[0]

    def _encode_binder(self, term: Bind, frame: Frame, is_searched: bool) -> Encoded:
        definedness, operators = self.definedness, self.operators
        domain = definedness.require_set(self.encode_term(term.domain, frame))
        if term.kind in ("forall", "exists"):
            return wrap_boolean(self._encode_quantifier(term, domain, frame, is_searched))

        def encode_body(element: Encoded) -> Encoded:
            return self.encode_term(term.body, frame.bind([term.symbol], [element]))

        def test_body(element: Encoded) -> Formula:
            return definedness.require_boolean(encode_body(element))

        def ignore_failures[T](encode: Callable[[Encoded], T]) -> Callable[[Encoded], T]:
            return lambda element: definedness.run_isolated(partial(encode, element))[0]

        # The body is defined on the whole domain, so its later uses need no check.
        operators.require_for_all(domain, test_body if term.kind in ("filter", "choose") else encode_body)
        match term.kind:
            case "filter":
                return wrap_item(sets.filter_set(domain, ignore_failures(test_body)))
            case "choose":
                return self._encode_choice(domain, sets.filter_set(domain, ignore_failures(test_body)))
        image = sets.map_set(domain, ignore_failures(encode_body))
        if term.kind == "map":
            if term.checks_kinds:
                operators.require_one_kind(image)
            return wrap_item(image)
        function = wrap_item(Function(domain, ignore_failures(encode_body), lambda: image.variant.element))
        return (
            wrap_item(list_sequences(function)[0][1])
            if domain.is_index_range and not domain.term
            else function
        )

    def _encode_quantifier(self, term: Bind, domain: Set, frame: Frame, is_searched: bool) -> Formula:
        """Return the value of `term`. Unlike the evaluator, this requires a value for every element."""
        witnesses = []
        for variables, guard, element in domain.list_cases():
            value, failure = self.encode_predicate(
                term.body, frame.bind([term.symbol], [element]), is_searched
            )
            self.definedness.add_failure(logic.make_exists(variables, make_and(guard, failure)))
            decisive_value = value if term.kind == "exists" else logic.push_negation(value)
            witnesses.append(logic.make_exists(variables, make_and(guard, decisive_value)))
        has_witness = logic.disjoin(witnesses)
        return has_witness if term.kind == "exists" else logic.push_negation(has_witness)

    def _encode_choice(self, domain: Set, candidates: Set) -> Encoded:
        cases = candidates.list_cases()
        constants = [find_constant(case.value) for case in cases]
        if None in constants or any(case.variables for case in cases):
            return self.operators.choose_element(domain, candidates)
        # The evaluator chooses the first candidate in the model's order.
        ranked = sorted(
            zip(constants, cases, strict=True), key=lambda pair: self._model.order.get_sort_key(pair[0])
        )
        *guards, has_no_candidate = make_exclusive([case.guard for _, case in ranked])
        self.definedness.add_failure(has_no_candidate)
        return merge_values((guard, case.value) for guard, (_, case) in zip(guards, ranked, strict=True))


def _make_refusal(construct: type | str) -> UnsupportedError:
    name = _CONSTRUCT_NAMES.get(
        construct, f"the operator {construct}" if isinstance(construct, str) else "this"
    )
    return UnsupportedError(f"{name} has no first-order translation")
