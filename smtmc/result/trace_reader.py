"""Reads traces: ITF from smtmc, Apalache or Quint, TLC's JSON dump, and a program's log in JSON Lines.

Every format is lossy. All write a model value as a string; TLC's also writes a set as a sequence, and a
function's keys as text. So recorded values are not used as states, but are matched against states.
"""

import json
import re
import reprlib
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

from smtmc.model.errors import ParseError, SourceLocation, UsageError
from smtmc.model.order import Order, is_record
from smtmc.model.values import (
    BOOLEAN,
    FALSE,
    INT,
    NAT,
    STRING,
    TRUE,
    Fn,
    ModelValue,
    Value,
    get_entries,
    make_boolean,
    make_function_value,
)
from smtmc.result.itf import TRACE_VERSION

_MAX_NESTING_DEPTH = 200
_INTEGER_PATTERN = re.compile(r"-?[0-9]+")
# The first alternative skips a string literal. TLC's integers have 32 bits.
_INTEGER_SET_PATTERN = re.compile(
    r'"(?:[^"\\]|\\.)*"'
    r"|(?P<low>-?\d{1,10})\.\.(?P<high>-?\d{1,10})"
    r"|\{(?P<elements>-?\d{1,10}(?:, -?\d{1,10})*)\}"
)
_INFINITE_SETS = {value.name: value for value in (NAT, INT, STRING)}
# How Apalache writes a model value that a cfg names.
MODEL_VALUE_PREFIX = "ModelValue_"
# The variables that Apalache adds to a spec to check a temporal property.
_IN_LOOP, _SAVED_PREFIX, _TABLEAU_PREFIX = "__InLoop", "__saved_", "__temporal_"


@dataclass(frozen=True)
class RecordedTrace:
    states: list[dict[str, Value]]
    loop: int | None = None
    choices: dict[str, list[Value]] = field(default_factory=dict)
    is_from_tlc: bool = False
    # From a program's log, which may leave out fields, and the class before the name of an enum's member.
    is_log: bool = False
    warnings: tuple[str, ...] = ()

    def matches_value(self, value: Value, recorded_value: Value, order: Order) -> bool:
        """Return whether this trace's format would record `value` as `recorded_value`."""
        if value == recorded_value:
            return True
        value_type = type(value)
        if self.is_log and is_record(value) and (type(recorded_value) is Fn or recorded_value == ()):
            return all(
                key in value and self.matches_value(value[key], item, order)
                for key, item in get_entries(recorded_value)
            )
        if value_type is ModelValue:
            return recorded_value in (value.name, MODEL_VALUE_PREFIX + value.name) or (
                self.is_log and recorded_value == value.name.rpartition(".")[2]
            )
        if (
            value_type not in (tuple, frozenset, Fn)
            or type(recorded_value) not in (tuple, frozenset, Fn)
            or len(value) != len(recorded_value)
        ):
            return False
        if value_type is frozenset:
            is_set = type(recorded_value) is (tuple if self.is_from_tlc else frozenset)
            return is_set and self._can_pair_elements(value, frozenset(recorded_value), order)
        if value_type is tuple:
            return type(recorded_value) is tuple and all(
                map(self.matches_value, value, recorded_value, [order] * len(value), strict=True)
            )
        if type(recorded_value) is not Fn:
            return False
        entries, recorded_entries = frozenset(value.items()), frozenset(recorded_value.items())
        if self.is_from_tlc and not all(type(key) is str for key in value):
            entries = frozenset((_format_key(key, order), item) for key, item in entries)
            recorded_entries = frozenset((_format_key(key, order), item) for key, item in recorded_entries)
        return self._can_pair_elements(entries, recorded_entries, order)

    def _can_pair_elements(
        self, values: frozenset[Value], recorded_values: frozenset[Value], order: Order
    ) -> bool:
        unpaired = set(recorded_values - values)
        for value in values - recorded_values:
            counterpart = next((other for other in unpaired if self.matches_value(value, other, order)), None)
            if counterpart is None:
                return False
            unpaired.remove(counterpart)
        return not unpaired


def _format_key(key: Value, order: Order) -> str:
    """Return TLC's text of a function's `key`, normalized, since a set may be `1..2` or as `{1, 2}`."""

    def normalize_set(match: re.Match[str]) -> str:
        if match["elements"]:
            numbers = list(map(int, match["elements"].split(",")))
            is_interval = all(first + 1 == second for first, second in pairwise(numbers))
            return f"{numbers[0]}..{numbers[-1]}" if is_interval else match[0]
        return "{}" if match["low"] and int(match["low"]) > int(match["high"]) else match[0]

    return _INTEGER_SET_PATTERN.sub(normalize_set, key if type(key) is str else order.format_value(key))


def read_trace(source: Path | dict[str, Any], symbolic_constants: Collection[str] = ()) -> RecordedTrace:
    """Return the trace in `source`, without its constants other than `symbolic_constants`."""
    is_log = isinstance(source, Path) and source.suffix.lower() in (".jsonl", ".ndjson")
    data: Any = _load_json(source, is_log) if isinstance(source, Path) else source
    try:
        return (
            RecordedTrace(_decode_states(data, None), is_from_tlc=True, is_log=True)
            if is_log
            else _decode_trace(data, symbolic_constants)
        )
    except ParseError as error:
        raise ParseError(f"{source if isinstance(source, Path) else 'the trace'}: {error.message}") from None


def _load_json(path: Path, is_log: bool) -> Any:
    line_offset = 0
    try:
        if is_log:
            states = []
            for line_offset, text in enumerate(path.read_text("utf-8-sig").split("\n")):  # noqa: B007
                states += [json.loads(text, object_pairs_hook=_build_json_object)] if text.strip() else []
            return states
        return json.loads(path.read_bytes(), object_pairs_hook=_build_json_object)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except json.JSONDecodeError as error:
        line = error.doc.split("\n")[error.lineno - 1]
        location = SourceLocation(
            str(path), line_offset + error.lineno, error.colno, line if len(line) < 200 else ""
        )
        raise ParseError(f"the trace is not JSON: {error.msg}", location) from None
    except (ValueError, RecursionError) as error:
        raise ParseError(f"{path} is not a trace in JSON: {error}") from None


def _build_json_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, item in pairs:
        if members.setdefault(key, item) is not item:
            raise ValueError(f"an object has the key {key!r} twice")
    return members


def _decode_trace(data: Any, symbolic_constants: Collection[str]) -> RecordedTrace:
    match data:
        case {"states": list(states)}:
            return _decode_itf(data, states, symbolic_constants)
        case {"counterexample": dict(nested_trace)} | {"verdict": _, "trace": dict(nested_trace)}:
            return _decode_trace(nested_trace, symbolic_constants)
        case {"state": list(states), "action": list(actions)}:
            return _decode_tlc_dump(states, actions)
    raise ParseError('expected ITF, with a list of "states", or the output of TLC\'s -dumpTrace json')


def _decode_itf(
    data: dict[str, Any], states: list[Any], symbolic_constants: Collection[str]
) -> RecordedTrace:
    meta, loop, params = data.get("#meta", {}), data.get("loop"), data.get("params", [])
    if type(meta) is not dict or type(params) is not list:
        raise ParseError('"#meta" should be an object, and "params" a list')
    if meta.get("smtmc", TRACE_VERSION) not in range(1, TRACE_VERSION + 1):
        raise ParseError(
            f"this is version {reprlib.repr(meta['smtmc'])}, and smtmc reads versions 1 to {TRACE_VERSION}"
        )
    params = [name for name in params if name not in symbolic_constants]
    if type(loop) is dict:
        loop = _decode_value(loop, "loop", 0)
    choices = _decode_state(meta.get("choices", {}), "#meta.choices")
    if any(type(values) is not tuple for values in choices.values()):
        raise ParseError("#meta.choices should hold lists")
    # Quint's mbt:: variables describe the step, and are not part of the state.
    decoded_states = [
        _strip_qualifiers(
            {name: state[name] for name in state if name not in params and not name.startswith("mbt::")}
        )
        for state in _decode_states(states, loop)
    ]
    trace = RecordedTrace(decoded_states, loop, {name: list(values) for name, values in choices.items()})
    return _decode_apalache_lasso(trace) if _IN_LOOP in decoded_states[-1] else trace


def _decode_apalache_lasso(trace: RecordedTrace) -> RecordedTrace:
    """Replace Apalache's auxiliary variables by the `loop` index that they encode.

    The step that sets `__InLoop` copies its source state to `__saved_*`. A lasso ends in that state again.
    """
    prefixes = _IN_LOOP, _SAVED_PREFIX, _TABLEAU_PREFIX
    states = [
        {name: value for name, value in state.items() if not name.startswith(prefixes)}
        for state in trace.states
    ]
    flags, last = [state.get(_IN_LOOP) for state in trace.states], trace.states[-1]
    if not set(flags) <= BOOLEAN:
        raise ParseError(f"{_IN_LOOP} should be true or false in every state")
    if trace.loop is not None or flags[-1] is FALSE:
        return replace(trace, states=states)
    saved = {name: last.get(_SAVED_PREFIX + name, value) for name, value in states[-1].items()}
    start = max(flags.index(TRUE) - 1, 0)
    if saved == states[-1] and saved in states[start:-1]:
        return replace(trace, states=states[:-1], loop=states.index(saved, start))
    warning = f"liveness is not checked: {_IN_LOOP} is true, but the trace does not return to its saved state"
    return replace(trace, states=states, warnings=(warning,))


def _strip_qualifiers(state: dict[str, Value]) -> dict[str, Value]:
    """Remove Quint's instance prefixes from the variable names in `state`, unless names would collide."""
    unqualified_state = {name.rpartition("::")[2]: value for name, value in state.items()}
    return unqualified_state if len(unqualified_state) == len(state) else state


def _decode_tlc_dump(states: list[Any], actions: list[Any]) -> RecordedTrace:
    states_by_number = {}
    for entry in states:
        match entry:
            case [int(number), state] if 0 < number <= len(states) and number not in states_by_number:
                states_by_number[number] = state
            case _:
                raise ParseError(f"expected states numbered from 1, but found {reprlib.repr(entry)}")
    loop = None
    for action in actions:
        match action:
            case [[int(source), _], _, [int(target), _]]:
                loop = target - 1 if target <= source else loop
            case _:
                raise ParseError(f"expected a step between numbered states, but found {reprlib.repr(action)}")
    return RecordedTrace(
        _decode_states([states_by_number[number] for number in sorted(states_by_number)], loop),
        loop,
        is_from_tlc=True,
    )


def _decode_states(states: list[Any], loop: Any) -> list[dict[str, Value]]:
    if not states:
        raise ParseError("there are no states; a trace needs at least an initial state")
    if loop is not None and not (type(loop) is int and 0 <= loop < len(states)):
        raise ParseError(f"the loop should lead back to one of the states, but it is {reprlib.repr(loop)}")
    return [_decode_state(state, f"state {number}") for number, state in enumerate(states, 1)]


def _decode_state(data: Any, context: str) -> dict[str, Value]:
    if type(data) is not dict:
        raise ParseError(f"{context} should be an object, but it is {reprlib.repr(data)}")
    return {
        name: _decode_value(item, f"{context}, {name}", 0) for name, item in data.items() if name != "#meta"
    }


def _decode_value(data: Any, context: str, depth: int) -> Value:
    def decode_item(item: Any) -> Value:
        return _decode_value(item, context, depth + 1)

    def raise_parse_error(problem: str) -> NoReturn:
        raise ParseError(f"{context}: {problem}")

    if depth > _MAX_NESTING_DEPTH:
        raise_parse_error(f"the value is nested more than {_MAX_NESTING_DEPTH} deep")
    match data:
        case None:
            return "None"
        case bool():
            return make_boolean(data)
        case int() | str():
            return data
        case list():
            return tuple(map(decode_item, data))
        case {"#bigint": str(digits), **rest} if not rest and _INTEGER_PATTERN.fullmatch(digits):
            return int(digits)
        case {"#tup": list(items), **rest} if not rest:
            return decode_item(items)
        case {"#set": list(items), **rest} if not rest:
            return frozenset(decode_item(items))
        case {"#map": list(pairs), **rest} if not rest and all(
            type(pair) is list and len(pair) == 2 for pair in pairs
        ):
            entries = dict(decode_item(pairs))
            return (
                make_function_value(entries)
                if len(entries) == len(pairs)
                else raise_parse_error("a map has a key twice")
            )
        case {"#unserializable": str(name)} if name in _INFINITE_SETS:
            return _INFINITE_SETS[name]
        case dict() if not any(key.startswith("#") for key in data):
            return make_function_value({key: decode_item(item) for key, item in data.items()})
    raise_parse_error(f"{reprlib.repr(data)} is not a value")
