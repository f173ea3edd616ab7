"""Prints a tiny model's circuit as SMT-LIB that a person can read: `python encodings/render.py MODEL.tla`."""

import sys
from collections.abc import Iterator
from pathlib import Path

from smtmc.certificates.smtlib import SmtProblem, format_literal, format_smtlib_script
from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL
from smtmc.encoder.circuit_encoder import EncodingOptions
from smtmc.encoder.layout_refiner import LayoutRefiner
from smtmc.frontends import tla
from smtmc.model.request import Request

# The layout has room for this many steps, so that the pages can show an overflow.
HORIZON = 2


def list_value_labels(model, field) -> list[str]:
    format_value = model.order.format_value
    variable, *keys = field.path
    path = model.variables[variable].name + "".join(f"[{format_value(key)}]" for key in keys)
    formatters = {
        "value": lambda value: f"{path} = {format_value(value)}",
        "length": lambda value: f"Len({path}) = {value}",
        "tag": lambda value: f"{path} is {value or 'listed'}",
        "member": lambda _: f"{format_value(field.detail)} in {path}",
        "key": lambda _: f"{format_value(field.detail)} in DOMAIN {path}",
        "bit": lambda _: f"bit {field.detail} of {path}",
    }
    # A quoted symbol cannot hold a bar.
    return [formatters[field.role](value).replace("|->", ":") for value in field.values]


def format_commands(spec: Path) -> Iterator[str]:
    model = tla.load_model(Request(spec))
    checks = model.get_checks("invariant", "step")
    circuit = LayoutRefiner(
        model, EncodingOptions(tuple(check.term for check in checks)), HORIZON
    ).build_circuit()
    graph, labels = circuit.graph, [list_value_labels(model, field) for field in circuit.layout.fields]
    inputs = [*zip(circuit.state, labels, strict=True)]
    inputs += [
        (literals, [f"next {name}" for name in field_labels])
        for literals, field_labels in zip(circuit.successor, labels, strict=False)
    ]
    inputs += [
        (literals, [f"choice {index}.{value_index}" for value_index in range(len(literals))])
        for index, literals in enumerate(circuit.choices)
    ]
    names = {
        literal >> 1: f"|{name}|"
        for pair in inputs
        for literal, name in zip(*pair, strict=True)
        if not literal & 1
    }

    def format_definition(name: str, literal: int, unless: int | None = None) -> list[str]:
        term = format_literal(graph, names, literal)
        return [] if literal == unless else [f"(define-fun |{name}| () Bool {term})"]

    yield "; The inputs. A field with more than two values has an input for each, and exactly one is true."
    yield "; A transition keeps the fields that it does not name. In the others, an omitted value is false."
    for literals, _ in inputs:
        yield " ".join(
            f"(declare-const {names[literal >> 1]} Bool)" for literal in literals if not literal & 1
        )
    for title, relation in ("Init", circuit.initial), ("Next", circuit.next):
        for number, step in enumerate(relation.transitions, 1):
            name = f"{title} {number}"
            yield f"\n; {name}: {step.name or title}"
            yield from format_definition(f"{name} guard", step.guard)
            for field, literals in sorted(step.updates.items()):
                for label, literal in list(zip(labels[field], literals, strict=True))[len(literals) == 2 :]:
                    yield from format_definition(
                        f"{name} gives {label}", literal, None if len(literals) == 2 else FALSE_LITERAL
                    )
            yield from format_definition(f"{name} overflow", step.overflow, FALSE_LITERAL)
        yield from format_definition(f"{title} undefined", relation.undefined_condition, FALSE_LITERAL)
    yield "\n; The checks."
    yield from format_definition("constraint", circuit.constraint.holds, TRUE_LITERAL)
    for check in checks:
        yield from format_definition(check.name, circuit.predicates[check.term].holds)
        yield from format_definition(
            f"{check.name} undefined", circuit.predicates[check.term].undefined_condition, FALSE_LITERAL
        )


def format_circuit(spec: Path) -> str:
    return format_smtlib_script("", "QF_UF", [SmtProblem(list(format_commands(spec)))])


if __name__ == "__main__":
    print(format_circuit(Path(sys.argv[1])), end="")
