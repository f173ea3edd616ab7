"""Writes traces in the Informal Trace Format, and results as JSON."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from operator import call
from typing import Any

from smtmc.model.digits import format_integer
from smtmc.model.order import Order
from smtmc.model.value_types import ValueType
from smtmc.model.values import Bool, Infinite, Value, get_entries
from smtmc.result.result import Result, Step, Trace
from smtmc.result.text import list_titled_traces
from smtmc.result.variable_types import format_types, get_form, infer_column_types, infer_type

RESULT_VERSION = 1
TRACE_VERSION = 2

type ValueEncoder = Callable[[Value], Any]


def _make_encoder_factory(order: Order) -> Callable[[ValueType], ValueEncoder]:
    """Return a function from a type to the encoder of its values."""

    # Integers are most of a large trace, so equal ones share an object.
    @cache
    def encode_integer(value: int) -> dict[str, str]:
        return {"#bigint": format_integer(value)}

    def encode_scalar(value: Value) -> Any:
        if type(value) is Bool:
            return bool(value)
        return {"#unserializable": value.name} if type(value) is Infinite else str(value)

    def sort_entries(function: Value) -> list[tuple[Value, Value]]:
        return sorted(get_entries(function), key=lambda entry: order.get_sort_key(entry[0]))

    @cache
    def make_encoder(value_type: ValueType) -> ValueEncoder:
        parts = list(map(make_encoder, value_type.parts))
        labeled_parts = dict(zip(value_type.labels, parts, strict=False))
        match value_type.kind:
            case "Int":
                return encode_integer
            case "Set":
                sort_elements = sorted if value_type.parts[0].kind == "Int" else order.sort_values
                return lambda value: {"#set": list(map(parts[0], sort_elements(value)))}
            case "Seq":
                return lambda value: list(map(parts[0], value))
            case "tuple":
                return lambda value: {"#tup": list(map(call, parts, value, strict=True))}
            case "function":
                return lambda value: {
                    "#map": [list(map(call, parts, entry, strict=True)) for entry in sort_entries(value)]
                }
            case "record":
                return lambda value: {name: labeled_parts[name](item) for name, item in sort_entries(value)}
            case "variant":
                return lambda value: {
                    "tag": value["tag"],
                    "value": labeled_parts[value["tag"]](value["value"]),
                }
            case "mixed" if parts:
                return lambda value: labeled_parts[get_form(value, labeled_parts)](value)
        return encode_scalar

    return make_encoder


def encode_trace(trace: Trace, **meta: Any) -> dict[str, Any]:
    make_encoder = _make_encoder_factory(trace.order)

    def encode_rows(rows: list[dict[str, Value]], types: dict[str, ValueType]) -> list[dict[str, Any]]:
        encoders = {name: make_encoder(value_type) for name, value_type in types.items()}
        return [{name: encoders[name](value) for name, value in row.items()} for row in rows]

    def encode_untyped_rows(rows: list[dict[str, Value]]) -> list[dict[str, Any]]:
        return encode_rows(rows, infer_column_types(rows, {}))

    def encode_metadata(index: int, step: Step) -> dict[str, Any]:
        events = [event._asdict() for event in step.events]
        extras = _omit_empty(alias=aliases[index], watched=watched_values[index], events=events)
        return {"index": index, "action": step.action, **extras}

    states = [step.state for step in trace.steps]
    types = infer_column_types(states, trace.variable_types)
    aliases = encode_untyped_rows([step.alias or {} for step in trace.steps])
    watched_values = encode_untyped_rows([step.watched for step in trace.steps])
    variable_types = {name: types[name] for name in types if name not in trace.symbolic_constants}
    extras = _omit_empty(
        varTypes=format_types(variable_types),
        choices={
            name: list(map(make_encoder(infer_type(values)), values))
            for name, values in trace.choices.items()
        },
        **meta,
    )
    return {
        "#meta": {"format": "ITF", "smtmc": TRACE_VERSION, **extras},
        **_omit_empty(params=list(trace.symbolic_constants)),
        "vars": list(variable_types),
        "states": [
            {"#meta": encode_metadata(index, trace.steps[index]), **state}
            for index, state in enumerate(encode_rows(states, types))
        ],
        **({} if trace.loop is None else {"loop": trace.loop}),
    }


def format_trace_file(result: Result, source: str) -> str | None:
    """Return the ITF text of the main trace of `result`, if it has one. `source` is the spec's file name."""
    if not (traces := list_titled_traces(result)):
        return None
    title, trace = traces[-1]
    metadata = {"source": source, "description": title, "kind": result.kind, "property": result.property}
    return json.dumps(encode_trace(trace, **metadata), indent=1) + "\n"


def _omit_empty(**entries: Any) -> dict[str, Any]:
    return {name: entry for name, entry in entries.items() if entry}


def encode_result(result: Result) -> dict[str, Any]:
    # The result and its outcomes share traces.
    traces = {id(trace): trace for trace in (result.trace, *(outcome.trace for outcome in result.properties))}
    encoded_traces = {key: trace and encode_trace(trace) for key, trace in traces.items()}
    return {
        "version": RESULT_VERSION,
        **{name: value for name, value in vars(result).items() if name != "outdegrees"},
        "files": {suffix: data.decode(errors="backslashreplace") for suffix, data in result.files.items()},
        "place": result.place and asdict(result.place),
        "scope": result.scope and asdict(result.scope),
        "trace": encoded_traces[id(result.trace)],
        "properties": [
            vars(outcome) | {"trace": encoded_traces[id(outcome.trace)]} for outcome in result.properties
        ],
        "seconds": round(result.seconds, 3),
    }
