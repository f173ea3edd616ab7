"""Builds `Foreign` terms for the functions of a machine, with their translations where available."""

from collections.abc import Callable, Sequence
from functools import partial
from types import NoneType
from typing import Any, NamedTuple

from smtmc.frontends.python.cpython_bridge import CPythonBridge, is_enabled
from smtmc.frontends.python.modeling.sources import locate_function
from smtmc.frontends.python.modeling.truthiness import (
    COLLECTION_TYPES,
    check_predicate,
    convert_predicate_result,
    is_truth_value,
)
from smtmc.frontends.python.translation.core.shapes import Shape, UntranslatableError
from smtmc.frontends.python.translation.core.symbolic import (
    MutableCell,
    PythonValue,
    RecordValue,
    TermValue,
    UnionValue,
    get_python_type,
    is_concrete,
)
from smtmc.frontends.python.translation.datamodel.operators import (
    get_item_shape,
    translate_truth,
    unwrap_collection,
)
from smtmc.frontends.python.translation.datamodel.streams import collect_set
from smtmc.frontends.python.translation.opaque_calls import assume_result_shape, build_opaque_call
from smtmc.frontends.python.translation.translator import Translator
from smtmc.model.errors import SmtmcError, TypeAssumptionError
from smtmc.model.operators import apply_function
from smtmc.model.terms import Foreign, Term, Var, Variable, walk_terms


class Argument(NamedTuple):
    term: Term
    value: PythonValue


def describe_refusal(subject: str, error: SmtmcError) -> str:
    location_text = f" at {error.location}" if error.location else ""
    return f"{subject} is not translated, because of {error.message}{location_text}"


def assumes_types(*roots: Term) -> bool:
    """Return whether a translation in `roots` calls CPython, and so assumes the type of a result."""
    bodies = [term.body for term in walk_terms(*roots) if isinstance(term, Foreign) and term.body]
    return any(isinstance(term, Foreign) for term in walk_terms(*bodies))


def translate_predicate_result(execution: Translator, result: PythonValue) -> PythonValue:
    """Translate `bool(result)`, unless `is_truth_value` could reject `result`."""
    cls = get_python_type(result)
    if is_concrete(result):
        is_accepted = is_truth_value(result)
    elif cls in COLLECTION_TYPES:
        is_accepted = bool not in get_item_shape(execution, unwrap_collection(execution, result))
    else:
        is_accepted = isinstance(result, TermValue | RecordValue | MutableCell) and "__call__" not in dir(cls)
    if not is_accepted:
        raise UntranslatableError("a result that is an iterator, a function or a collection of Booleans")
    return execution.wrap_boolean(translate_truth(execution, result))


def _convert_to_bool(result: Any) -> bool:
    return bool(convert_predicate_result(result))


def _convert_to_set(domain: Any) -> frozenset[Any]:
    """Reject values that are equal but not the same, such as True and 1, of which a set would lose one."""
    values = list(domain)
    if len(set(values)) != len({(value, repr(value)) for value in values}):
        raise TypeAssumptionError("a domain has equal values of different types")
    return frozenset(values)


class ForeignTermBuilder:
    """Translates only if `execution` is set.

    An untranslatable function is an opaque call. If it cannot be, `UntranslatableError` is raised.
    """

    def __init__(self, bridge: CPythonBridge, execution: Translator | None) -> None:
        self.bridge, self.execution = bridge, execution
        self.variables = tuple(Variable(name, index) for index, name in enumerate(bridge.field_names))
        self.current_variables, self.next_variables = (
            [Var(variable, primed) for variable in self.variables] for primed in (False, True)
        )
        # Whether some action is more than one opaque call.
        self.has_translated_action = False
        self._states = (
            [
                self._build_symbolic_state(execution, variables)
                for variables in (self.current_variables, self.next_variables)
            ]
            if execution
            else []
        )

    def _build_symbolic_state(self, execution: Translator, variables: list[Var]) -> PythonValue:
        cls, pairs = self.bridge.state_class, zip(self.bridge.field_names, variables, strict=True)
        return RecordValue(
            cls,
            {
                name: execution.wrap_term(var, execution.shapes.get_field_shape(cls, name))
                for name, var in pairs
            },
        )

    def _translate_or_call(
        self,
        execution: Translator,
        function: Callable[..., Any],
        args: list[PythonValue],
        translate_result: Callable[[PythonValue], PythonValue],
        convert_result: Callable[[Any], Any],
        get_shape: Callable[[], Shape],
    ) -> tuple[PythonValue, Term]:
        """Return the converted result of `function`, and its failure condition.

        `translate_result` converts a symbolic result. For an opaque call, `convert_result` converts CPython's
        result to a value of the shape from `get_shape`.
        """
        try:
            return execution.translate_function(
                function, args, partial(execution.dispatch_on_types, translate_result)
            )
        except UntranslatableError as error:
            reason = error
        try:
            return execution.run_isolated(
                lambda: build_opaque_call(execution, function, args, {}, get_shape(), reason, convert_result)
            )
        except UntranslatableError:
            raise reason from None

    def build_predicate(self, function: Callable[..., Any], state_count: int = 1) -> Term:
        check_predicate(function)
        body = None
        if execution := self.execution:
            condition, failure_condition = self._translate_or_call(
                execution,
                function,
                self._states[:state_count],
                partial(translate_predicate_result, execution),
                _convert_to_bool,
                lambda: frozenset([bool]),
            )
            body = execution.guard_with_failure(failure_condition, execution.convert_to_term(condition))
        variables = (*self.current_variables, *self.next_variables)[
            : state_count * len(self.current_variables)
        ]
        return Foreign(
            self.bridge.wrap_function(function, convert_predicate_result, state_count),
            variables,
            body,
            location=locate_function(function),
        )

    def build_domain(self, function: Callable[..., Any], arguments: Sequence[Argument]) -> tuple[Term, Shape]:
        """Return the set of values that `function` returns for `arguments`, and the shape of its elements."""
        body = None
        shape: Shape = frozenset()
        if execution := self.execution:
            domain, failure_condition = self._translate_or_call(
                execution,
                function,
                self._list_call_arguments(arguments),
                partial(collect_set, execution),
                _convert_to_set,
                partial(assume_result_shape, execution, function, _convert_to_set),
            )
            body, shape = (
                execution.guard_with_failure(failure_condition, execution.convert_to_term(domain)),
                get_item_shape(execution, domain),
            )
        return self._build_call(function, self.bridge.encode_domain, arguments, body), shape

    def build_step(
        self, function: Callable[..., Any], arguments: Sequence[Argument]
    ) -> tuple[Term, list[Term]]:
        """Return the guard of the action `function` for `arguments`, and the next value of each variable."""
        successor = self._build_call(function, self.bridge.encode_successor, arguments, None)
        untranslated = [None] * (1 + len(self.current_variables))
        guard, *bodies = (
            self._translate_step(self.execution, function, arguments) if self.execution else untranslated
        )
        return Foreign(is_enabled, (successor,), guard, location=successor.location), [
            Foreign(partial(apply_function, key=key), (successor,), body)
            for key, body in enumerate(bodies, 1)
        ]

    def _translate_step(
        self, execution: Translator, function: Callable[..., Any], arguments: Sequence[Argument]
    ) -> Sequence[Term | None]:
        cls = self.bridge.state_class

        def translate_successor(successor: PythonValue) -> PythonValue:
            if successor is not None and get_python_type(successor) is not cls:
                execution.fail_path(TypeError)
            execution.infer_shape(successor)
            self.has_translated_action = True
            return successor

        def assume_successor_shape() -> Shape:
            assume_result_shape(execution, function)
            return frozenset([cls, NoneType])

        result, failure_condition = self._translate_or_call(
            execution,
            function,
            self._list_call_arguments(arguments),
            translate_successor,
            self.bridge.check_successor,
            assume_successor_shape,
        )
        for guard, successor in (
            result.alternatives if isinstance(result, UnionValue) else [(execution.factory.true, result)]
        ):
            if successor is not None:
                return [
                    execution.guard_with_failure(failure_condition, guard),
                    *map(execution.convert_to_term, execution.get_fields(successor).values()),
                ]
        return [
            execution.guard_with_failure(failure_condition, execution.factory.false),
            *self.current_variables,
        ]

    def _list_call_arguments(self, arguments: Sequence[Argument]) -> list[PythonValue]:
        return [self._states[0], *(argument.value for argument in arguments)]

    def _build_call(
        self,
        function: Callable[..., Any],
        convert_result: Callable[[Any], Any],
        arguments: Sequence[Argument],
        body: Term | None,
    ) -> Term:
        args = (*self.current_variables, *(argument.term for argument in arguments))
        return Foreign(
            self.bridge.wrap_function(function, convert_result),
            args,
            body,
            location=locate_function(function),
        )
