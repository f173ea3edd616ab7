"""Export of a Python model as a TLA+ module and its cfg."""

from collections.abc import Iterator
from pathlib import Path

from smtmc.exports.tla_terms import TermWriter
from smtmc.model.errors import UnsupportedError, UsageError
from smtmc.model.model import Check, Model
from smtmc.options import ExportOptions, Progress
from smtmc.result.result import Result, make_export_result

_CONFIG_KEYWORDS = {"invariant": "INVARIANT", "step": "PROPERTY", "liveness": "PROPERTY"}


def export_tla(model: Model, options: ExportOptions, progress: Progress) -> Result:
    if options.request and options.request.spec.suffix == ".tla":
        raise UsageError(f"{options.request.spec} is already TLA+; --format tla expects a Python model")
    name = Path(options.output).stem if options.output else model.name
    writer = TermWriter(model)
    if not writer.is_identifier(name):
        raise UsageError(f"{name} is not a valid TLA+ module name; choose another with --output")
    if not model.next.dependencies.primes:
        raise UnsupportedError(f"{model.name} has no actions to export; mark one with @machine.action")
    settings = list(_add_spec_definitions(model, writer))
    constants_text = ", ".join(f"{key} = {value}" for key, value in model.constants.items())
    module = [
        f"---- MODULE {name} ----",
        f"\\* Written by smtmc from the model {model.name!a}"
        + f", with {constants_text!a}" * bool(constants_text),
        "EXTENDS Integers, Sequences, FiniteSets, TLC",
        *[f"CONSTANTS {', '.join(writer.model_values.values())}"] * bool(writer.model_values),
        f"VARIABLES {', '.join(writer.variables)}",
        f"vars == <<{', '.join(writer.variables)}>>",
        *(f"\n{definition}" for definition in writer.definitions),
        "====",
    ]
    config = [
        "SPECIFICATION Spec",
        *(f"CONSTANT {model_value} = {model_value}" for model_value in writer.model_values.values()),
        *settings,
    ]
    files = {".tla": module, ".cfg": config}
    contents = {suffix: "\n".join([*lines, ""]).encode() for suffix, lines in files.items()}
    return make_export_result(contents, f"{model.name} as the TLA+ module {name}, with its cfg")


def _add_spec_definitions(model: Model, writer: TermWriter) -> Iterator[str]:
    """Add the definitions of `model` to `writer`, and yield the cfg lines that refer to them."""
    deadlock_checks = model.get_checks("deadlock")
    init, step = writer.format_action(model.init, is_initial=True), writer.format_action(model.next)
    # TLC has no terminal states, so each gets a stuttering step.
    terminal_steps = [
        f"\n    \\/ ({writer.format_action(check.term)} /\\ UNCHANGED vars)"
        for check in deadlock_checks
        if check.term.dependencies.reads
    ]
    fairness = [f"\n    /\\ {writer.format_formula(term)}" for term in model.fairness]
    writer.definitions += [
        f"Init ==\n    {init}",
        f"Next ==\n    {step}{''.join(terminal_steps)}",
        f"Spec ==\n    Init\n    /\\ [][Next]_vars{''.join(fairness)}",
    ]
    yield from (
        f"CONSTRAINT {writer.add_definition('Constraint', writer.format_formula(term))}"
        for term in model.constraints
    )
    yield from (
        _add_check_definition(check, writer) for check in model.checks if check not in deadlock_checks
    )
    yield f"CHECK_DEADLOCK {'TRUE' if deadlock_checks else 'FALSE'}"


def _add_check_definition(check: Check, writer: TermWriter) -> str:
    """Add the definition of `check` to `writer`, and return its cfg line."""
    formula = writer.format_formula(check.term)
    name = writer.add_definition(check.name, f"[][{formula}]_vars" if check.kind == "step" else formula)
    return (
        f"{_CONFIG_KEYWORDS[check.kind]} {name}"
        if check.kind in _CONFIG_KEYWORDS
        else f"\\* Some state should satisfy {name}"
    )
