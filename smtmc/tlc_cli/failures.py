"""Classifies a violation or an error as TLC does, which gives its message and its exit code."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import EvaluationError, SmtmcError, SourceLocation
from smtmc.model.model import Check, Model
from smtmc.model.order import Order
from smtmc.model.source_map import DefinitionSource
from smtmc.result.changes import get_displayed_state
from smtmc.result.result import Result, Trace, get_exit_code
from smtmc.tlc_cli.messages import Code, Message, make_error
from smtmc.tlc_cli.traces import TraceFormatter, format_body_range, format_state

USAGE_EXIT_CODE, _INVARIANT_ERROR_EXIT_CODE, _GENERAL_EXIT_CODE = 1, 76, 255
# The first pattern that a message contains selects its code.
_CONFIG_ERROR_CODES = {
    "is not defined in": Code.CONFIG_NAME_UNDEFINED,
    "is given twice": Code.CONFIG_KEYWORD_REPEATED,
    "has no value": Code.CONSTANT_WITHOUT_VALUE,
    "^there is no (file|configuration)|^cannot read": Code.CONFIG_UNREADABLE,
    "": Code.CONFIG_INVALID,
}
_ASSERTION_PREFIX = "assertion failed: "


class Failure(NamedTuple):
    """`trace` follows the message, and `location` follows that."""

    code: Code
    text: str
    exit_code: int
    trace: Trace | None = None
    location: SourceLocation | None = None

    def generate_messages(self, formatter: TraceFormatter) -> Iterator[Message]:
        yield make_error(self.code, self.text)
        if self.trace and self.trace.loop is None:
            yield make_error(Code.BEHAVIOR_HEADING, "The behavior up to this point is:")
        elif self.trace:
            yield make_error(Code.LASSO_HEADING, "The following behavior constitutes a counter-example:\n")
        if self.trace:
            yield from formatter.generate_messages(self.trace)
        if location := self.location:
            position = f"{location.line}, column {location.column}"
            yield make_error(
                Code.NESTED_EXPRESSION,
                "The error occurred when TLC was evaluating the nested\n"
                "expressions at the following positions:\n"
                f"0. Line {position} to line {position} in {Path(location.file).stem}\n",
            )


def list_failures(result: Result, model: Model | None) -> list[Failure]:
    """Return the first failure of `result`, which decides the exit code, and then those of `-continue`."""
    if result.verdict in ("holds", "bounded"):
        return []
    later_violations = [
        replace(
            result, kind=outcome.kind, property=outcome.name, message=outcome.message, trace=outcome.trace
        )
        for outcome in result.properties
        if outcome.verdict == "violated" and outcome.name != (result.property or result.kind)
    ]
    later_violations.sort(key=lambda violation: len(violation.trace.steps) if violation.trace else 0)
    return [_classify_failure(failure, model) for failure in (result, *later_violations)]


def _classify_failure(result: Result, model: Model | None) -> Failure:
    name, trace, exit_code = result.property, result.trace, get_exit_code(result)
    located_message = f"{result.place}: {result.message}" if result.place else result.message
    match result.kind:
        case "invariant" | "action-property" if trace and len(trace.steps) == 1:
            is_invariant = result.kind == "invariant"
            code = Code.INVARIANT_VIOLATED_INITIALLY if is_invariant else Code.PROPERTY_VIOLATED_INITIALLY
            text = f"{'Invariant' if is_invariant else 'Property'} {name} is violated by the initial state:\n"
            return Failure(
                code, text + format_state(get_displayed_state(trace.steps[0]), trace.order), exit_code
            )
        case "invariant":
            return Failure(Code.INVARIANT_VIOLATED, f"Invariant {name} is violated.", exit_code, trace)
        case "action-property":
            return Failure(
                Code.ACTION_PROPERTY_VIOLATED, f"Action property {name} is violated.", exit_code, trace
            )
        case "liveness":
            text = f"Temporal property {name} was violated.\n"
            return Failure(Code.TEMPORAL_PROPERTY_VIOLATED, text, exit_code, trace)
        case "deadlock":
            return Failure(Code.DEADLOCK, "Deadlock reached.", exit_code, trace)
        case "assumption" | "postcondition":
            return Failure(*_describe_constant_formula(result, model), exit_code)
        case "assertion":
            return Failure(Code.ASSERTION_FAILED, _describe_error(result), exit_code, trace, result.place)
        case "evaluation":
            return _classify_evaluation_error(result, model)
        case "parse":
            return Failure(
                Code.PARSING_FAILED, f"Parsing or semantic analysis failed.\n{located_message}", exit_code
            )
        case "config":
            code = next(
                code for pattern, code in _CONFIG_ERROR_CODES.items() if re.search(pattern, result.message)
            )
            return Failure(code, located_message, exit_code)
        case "usage":
            text = f"{located_message}\nUsage: smtmc tlc [-help] [-option] inputfile"
            return Failure(Code.WRONG_COMMAND_LINE, text, USAGE_EXIT_CODE)
    code = Code.UNSUPPORTED if result.kind == "unsupported" else Code.GENERAL
    return Failure(code, located_message, _GENERAL_EXIT_CODE, trace)


def _describe_constant_formula(result: Result, model: Model | None) -> tuple[Code, str]:
    name, cause = result.property, result.message.partition(" cannot be evaluated: ")[2]
    check = next((check for check in model.checks if check.name == name), None) if model else None
    definition = model and check and _find_definition(model, check)
    source_range = format_body_range(definition) if definition else ""
    if result.kind == "assumption":
        if cause:
            return Code.ASSUMPTION_ERROR, f"Evaluating assumption {source_range or name} failed.\n{cause}"
        return Code.ASSUMPTION_FALSE, f"Assumption {source_range or name} is false."
    subject = f"{name} at {source_range}" if definition else name
    if check and check.is_goal:
        return Code.POSSIBLE_UNWITNESSED, f"The _POSSIBLE predicate {subject} was never witnessed."
    if cause:
        return Code.POSTCONDITION_ERROR, f"Evaluating postcondition {subject} failed.\n{cause}"
    return Code.POSTCONDITION_FALSE, f"Postcondition {subject} is false."


def _find_definition(model: Model, check: Check) -> DefinitionSource | None:
    if check.kind == "assumption" and check.term.location:
        return model.source_map.find_enclosing_definition(check.term.location)
    return model.source_map.find_definition(check.name)


def _describe_error(result: Result) -> str:
    if not result.message.startswith(_ASSERTION_PREFIX):
        return result.message
    argument = Order().format_value(result.message.removeprefix(_ASSERTION_PREFIX))
    return f"The first argument of Assert evaluated to FALSE; the second argument was:\n{argument}"


def _classify_evaluation_error(result: Result, model: Model | None) -> Failure:
    failure = Failure(
        Code.GENERAL, _describe_error(result), get_exit_code(result), result.trace, result.place
    )
    if check := model and _find_failing_check(model, result):
        if len(result.trace.steps if result.trace else ()) == 1:
            return failure._replace(trace=None)
        if check.kind == "invariant":
            text = f"Evaluating invariant {check.name} failed.\n{failure.text}"
            return Failure(Code.INVARIANT_ERROR, text, _INVARIANT_ERROR_EXIT_CODE, result.trace, result.place)
        text = f"Evaluating action property {check.name} failed.\n{failure.text}"
        return failure._replace(code=Code.ACTION_PROPERTY_ERROR, text=text)
    if match := re.fullmatch(r"(.+) gives no value to (\w+)'", result.message):
        action = match[1] if match[1] == "the action" else f"action {match[1]}"
        text = (
            f"Successor state is not completely specified by {action} of the next-state relation. "
            f"The following variable is not defined: {match[2]}.\n"
        )
        return failure._replace(code=Code.INCOMPLETE_SUCCESSOR, text=text)
    return failure


def _find_failing_check(model: Model, result: Result) -> Check | None:
    """Return the invariant or action property that raises the error of `result` at the end of its trace."""
    states = [tuple(step.state.values()) for step in result.trace.steps] if result.trace else []
    evaluator = Evaluator(model, quiet=True)
    for check in model.get_checks("invariant", "step"):
        if len(states) > check.is_on_step:
            evaluator.effects.level = len(states) - check.is_on_step
            with suppress(SmtmcError):
                try:
                    evaluator.evaluate_predicate(check.term, states[-1 - check.is_on_step], states[-1])
                except EvaluationError as error:
                    if error.location == result.place and result.message.endswith(error.message):
                        return check
    return None
