"""Infers a type for the values that a variable has along a trace. It decides their form in ITF."""

import itertools
import re
import string
from collections.abc import Container, Iterable, Iterator
from functools import lru_cache

from smtmc.model.order import is_record
from smtmc.model.value_types import UNKNOWN_TYPE, TypeKind, ValueType, get_string_type, make_labeled_type
from smtmc.model.values import Bool, Infinite, ModelValue, Value, get_entries

_FORMS = {int: "Int", Bool: "Bool", str: "Str", ModelValue: "Str", frozenset: "Set", Infinite: "Infinite"}
_IDENTIFIER = re.compile(r"(?!(?:Int|Real|Bool|Str|Set|Seq|Rec|Variant)$)[A-Za-z_]\w*", re.ASCII)


def get_form(value: Value, labels: Container[str] = ()) -> str:
    """Return the label of the part that `value` belongs to, in a mixed type with `labels`."""
    if "record" in labels and is_record(value):
        return "record"
    return _FORMS.get(type(value), "function")


def infer_column_types(
    rows: list[dict[str, Value]], annotations: dict[str, ValueType]
) -> dict[str, ValueType]:
    """Return the type of each name in `rows`."""
    return {
        name: infer_type((row[name] for row in rows if name in row), annotations.get(name, UNKNOWN_TYPE))
        for name in dict.fromkeys(itertools.chain.from_iterable(rows))
    }


def infer_type(examples: Iterable[Value], annotation: ValueType = UNKNOWN_TYPE) -> ValueType:
    """Return a type that has all `examples`. Where they leave a choice, follow `annotation`."""
    return _infer_set_type(frozenset(examples), annotation)


# Nested values are tried both as sequences and as tuples, which would take exponential time.
@lru_cache(1024)
def _infer_set_type(examples: frozenset[Value], annotation: ValueType) -> ValueType:
    groups: dict[str, list[Value]] = {}
    for value in examples:
        groups.setdefault(get_form(value), []).append(value)
    if len(groups) > 1:
        return make_labeled_type("mixed", {form: infer_type(values) for form, values in groups.items()})
    match list(groups.items()):
        case [("function", functions)]:
            return _infer_function_type(functions, annotation)
        case [("Set", sets)]:
            (element_annotation,) = annotation.parts if annotation.kind == "Set" else (UNKNOWN_TYPE,)
            return ValueType("Set", (infer_type(itertools.chain.from_iterable(sets), element_annotation),))
        case [("Str", strings)] if len(types := {get_string_type(str(text)) for text in strings}) == 1:
            return types.pop()
        case [("Int" | "Bool" as form, _)]:
            return ValueType("Int" if form == "Int" else "Bool")
        case []:
            return annotation
    return ValueType("mixed")


def _infer_function_type(functions: list[Value], annotation: ValueType) -> ValueType:
    """A sequence, a tuple, a record and a variant are all functions, and `<<>>` is the empty one."""
    is_map = annotation.kind == "function"
    if not is_map and all(type(function) is tuple for function in functions):
        return _infer_sequence_type(functions, annotation)
    are_records = all(function == () or is_record(function) for function in functions)
    if is_map or not are_records or () in functions:
        annotations = annotation.parts if is_map else (UNKNOWN_TYPE, UNKNOWN_TYPE)
        entries = [entry for function in functions for entry in get_entries(function)]
        map_type = ValueType(
            "function",
            tuple(infer_type((entry[side] for entry in entries), annotations[side]) for side in (0, 1)),
        )
        if (
            not is_map
            and map_type.parts[0].kind == "mixed"
            and (records := set(filter(is_record, functions)))
        ):
            parts = {"record": infer_type(records), "function": infer_type(set(functions) - records)}
            return make_labeled_type("mixed", parts)
        if is_map or not are_records or not _has_mixed_part(map_type):
            return map_type
    return _infer_record_type(functions, annotation)


def _infer_sequence_type(sequences: list[tuple[Value, ...]], annotation: ValueType) -> ValueType:
    lengths = set(map(len, sequences))
    if annotation.kind == "tuple" and lengths == {len(annotation.parts)}:
        return ValueType(
            "tuple", tuple(map(infer_type, zip(*sequences, strict=True), annotation.parts, strict=True))
        )
    (item_annotation,) = annotation.parts if annotation.kind == "Seq" else (UNKNOWN_TYPE,)
    item_type = infer_type(itertools.chain.from_iterable(sequences), item_annotation)
    if len(lengths) == 1 and _has_mixed_part(item_type):
        tuple_type = ValueType("tuple", tuple(map(infer_type, zip(*sequences, strict=True))))
        if not _has_mixed_part(tuple_type):
            return tuple_type
    return ValueType("Seq", (item_type,))


def _infer_record_type(records: list[Value], annotation: ValueType) -> ValueType:
    domains = {frozenset(record) for record in records}
    is_variant = (
        annotation.kind != "record"
        and domains == {frozenset({"tag", "value"})}
        and all(type(record["tag"]) is str and _IDENTIFIER.fullmatch(record["tag"]) for record in records)
    )
    kind: TypeKind = "variant" if is_variant else "record"
    annotations = annotation.get_labeled_parts() if annotation.kind == kind else {}
    examples: dict[str, list[Value]] = {tag: [] for tag in annotations if is_variant}
    for record in records:
        for label, item in [(record["tag"], record["value"])] if is_variant else get_entries(record):
            examples.setdefault(label, []).append(item)
    value_type = make_labeled_type(
        kind,
        {label: infer_type(items, annotations.get(label, UNKNOWN_TYPE)) for label, items in examples.items()},
    )
    # The records of one type have the same fields.
    return value_type if len(domains) == 1 else make_labeled_type("mixed", {"function": value_type})


def _has_mixed_part(value_type: ValueType) -> bool:
    return value_type.kind == "mixed" or any(map(_has_mixed_part, value_type.parts))


def format_types(types: dict[str, ValueType]) -> dict[str, str]:
    """Return `types` in Apalache's notation, or nothing if one of them cannot be written in it."""
    variable_names = itertools.cycle(string.ascii_lowercase)
    try:
        return {name: _format_type(value_type, variable_names) for name, value_type in types.items()}
    except _UntypedError:
        return {}


class _UntypedError(Exception):
    pass


def _format_type(value_type: ValueType, variable_names: Iterator[str]) -> str:
    kind, labels = value_type.kind, value_type.labels
    if kind in ("mixed", "operator") or not all(map(_IDENTIFIER.fullmatch, labels)):
        raise _UntypedError
    parts = [_format_type(part, variable_names) for part in value_type.parts]
    match kind:
        case "Set" | "Seq":
            return f"{kind}({parts[0]})"
        case "tuple":
            return f"<<{', '.join(parts)}>>"
        case "function":
            return f"({' -> '.join(parts)})"
        case "record":
            return f"{{ {', '.join(map('{}: {}'.format, labels, parts, strict=True))} }}"
        case "variant":
            return " | ".join(map("{}({})".format, labels, parts, strict=True))
        case "unknown":
            return next(variable_names)
    return labels[0] if labels else kind
