"""Calls user functions under CPython, converting their arguments and results from and to core values."""

from collections.abc import Callable
from typing import Any

from smtmc.frontends.python.modeling.codec import Codec, construct_record, get_field_names
from smtmc.frontends.python.modeling.sources import convert_exception, get_function_name
from smtmc.model.errors import EvaluationError, TypeAssumptionError
from smtmc.model.values import FALSE, State, Value, make_boolean


class CPythonBridge:
    """Represents each field of the state class `cls` as a state variable."""

    def __init__(self, codec: Codec, cls: type) -> None:
        self.codec, self.state_class = codec, cls
        self.field_names = get_field_names(cls) or ()
        # If the translation assumes types that it cannot infer: whether a successor has the assumed ones.
        self.has_expected_types: Callable[[Any], bool] | None = None
        # The last decoded state is cached, because every action is called on it.
        self._cached_values: State | None = None
        self._cached_state: Any = None

    def decode_state(self, values: State) -> Any:
        if values != self._cached_values:
            fields = dict(zip(self.field_names, map(self.codec.decode_value, values), strict=True))
            self._cached_values, self._cached_state = values, construct_record(self.state_class, fields)
        return self._cached_state

    def encode_state(self, state: Any) -> State:
        return tuple(self.codec.encode_value(getattr(state, name)) for name in self.field_names)

    def wrap_function(
        self, function: Callable[..., Any], encode_result: Callable[[Any], Value], state_count: int = 1
    ) -> Callable[..., Value]:
        """Wrap `function` to take the variables of `state_count` states, followed by its other arguments."""
        field_count, decode = len(self.field_names), self.codec.decode_value

        def call_function(*values: Value) -> Value:
            try:
                state = self.decode_state(values[:field_count])
                arguments = (
                    [self.decode_state(values[field_count:])]
                    if state_count == 2
                    else map(decode, values[field_count:])
                )
                return encode_result(function(state, *arguments))
            except (Exception, SystemExit) as error:
                raise convert_exception(error, function) from None

        call_function.__name__ = get_function_name(function)
        return call_function

    def check_successor(self, successor: Any) -> Any:
        if successor is not None and type(successor) is not self.state_class:
            raise EvaluationError(
                f"an action should return a {self.state_class.__name__} or None, "
                f"not a {type(successor).__name__}"
            )
        return successor

    def encode_successor(self, successor: Any) -> Value:
        """Return the variable values of `successor`, or FALSE for None, which disables the action."""
        if self.check_successor(successor) is None:
            return FALSE
        if self.has_expected_types and not self.has_expected_types(successor):
            raise TypeAssumptionError("a state has a value of a type that the translation did not expect")
        encode, state = self.codec.encode_value, self._cached_state
        return tuple(
            [
                value
                if (field_value := getattr(successor, name)) is getattr(state, name)
                else encode(field_value)
                for name, value in zip(self.field_names, self._cached_values or (), strict=True)
            ]
        )

    def encode_domain(self, domain: Any) -> Value:
        return frozenset(map(self.codec.encode_value, domain))


def is_enabled(successor: Value) -> Value:
    return make_boolean(successor is not FALSE)
