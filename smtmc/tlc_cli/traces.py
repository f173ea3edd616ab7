"""States and traces in TLC's formats: as messages, as a module, and as JSON."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from smtmc.counterexamples.replay import STUTTERING
from smtmc.evaluator.evaluator import Evaluator
from smtmc.frontends.tla.inputs.conversions import JsonFormatter
from smtmc.model.errors import SmtmcError, SourceLocation
from smtmc.model.model import Model
from smtmc.model.order import Order
from smtmc.model.source_map import DefinitionSource
from smtmc.model.terms import Action, Call, Named, walk_terms
from smtmc.model.values import Fn, Value
from smtmc.result.changes import get_displayed_state
from smtmc.result.result import Step, Trace
from smtmc.result.wrapping import wrap_text
from smtmc.tlc_cli.messages import Code, Message, Severity

_VALUE_COLUMNS = 80


def format_range(module: str, start: SourceLocation, end: SourceLocation) -> str:
    return f"line {start.line}, col {start.column} to line {end.line}, col {end.column} of module {module}"


def format_body_range(definition: DefinitionSource) -> str:
    return format_range(definition.module, definition.body_start, definition.body_end)


def format_state(
    state: dict[str, Value], order: Order, previous_state: dict[str, Value] | None = None
) -> str:
    """Return `state` as a conjunction, without the variables that have the same value in `previous_state`."""
    bullet = "/\\ " * (len(state) > 1)
    return "".join(
        f"{bullet}{name} = " + "\n".join(wrap_text(order.format_value(value), _VALUE_COLUMNS)) + "\n"
        for name, value in state.items()
        if not previous_state or previous_state.get(name) != value
    )


class TraceFormatter:
    """Without a `model`, the labels of actions have no source ranges."""

    def __init__(self, model: Model | None, prints_differences: bool = False) -> None:
        self._model, self._prints_differences = model, prints_differences

    @cached_property
    def _action_definitions(self) -> dict[str, DefinitionSource | None]:
        """By action name. The initial predicate has the name "Init"."""
        if (model := self._model) is None:
            return {}
        find_definition = model.source_map.find_definition
        initial_names = (
            term.definition.name if isinstance(term, Call) else term.name
            for term in walk_terms(model.init)
            if isinstance(term, Call | Named)
        )
        return {"Init": next(filter(None, map(find_definition, filter(None, initial_names))), None)} | {
            term.name: find_definition(term.name, term.location)
            for term in walk_terms(model.next)
            if isinstance(term, Action)
        }

    def find_definition(self, label: str) -> DefinitionSource | None:
        """Return the definition of the action in `label`, which may have arguments."""
        return self._action_definitions.get(label.partition("(")[0])

    def _format_label(self, label: str) -> str:
        definition = self.find_definition(label)
        return f"<{label} {format_body_range(definition)}>" if definition else f"<{label}>"

    def generate_messages(self, trace: Trace) -> Iterator[Message]:
        previous_state = None
        for number, step in enumerate(trace.steps, 1):
            label = self._format_label(step.action) if number > 1 else "<Initial predicate>"
            state = get_displayed_state(step)
            state_text = format_state(state, trace.order, previous_state)
            yield Message(Code.STATE, f"{number}: {label}\n{state_text}", Severity.STATE)
            previous_state = state if self._prints_differences else None
        if trace.loop == len(trace.steps) - 1:
            yield Message(Code.STUTTERING, f"{len(trace.steps) + 1}: Stuttering", Severity.STATE)
        elif trace.loop is not None:
            number, label = trace.loop + 1, self._format_label(trace.closing)
            plain_text = f"Back to state {number}: {label}\n"
            yield Message(
                Code.BACK_TO_STATE, f"{number}: Back to state: {label}\n", Severity.STATE, plain_text
            )

    def format_module(self, name: str, trace: Trace) -> str:
        """Return the file that `-simulate file=PREFIX` writes for the walk `trace`."""
        definitions = "".join(
            f"\\* {self._format_label(step.action)}\nSTATE_{number} == \n"
            f"{format_state(get_displayed_state(step), trace.order)}\n\n"
            for number, step in enumerate(trace.steps, 1)
        )
        return f"{'-' * 16} MODULE {name} {'-' * 17}\n{definitions}{'=' * 49}\n"

    def format_json(self, trace: Trace) -> str:
        """Return the file of `-dumpTrace json`. As in TLC, only a finite trace with a step has the ALIAS."""
        assert self._model
        evaluator, steps = Evaluator(self._model, quiet=True), trace.steps
        has_alias = trace.loop is None and len(steps) > 1
        states = [get_displayed_state(step) if has_alias else step.state for step in steps]
        nodes = tuple((number, Fn(state)) for number, state in enumerate(states, 1))
        edges = [(index - 1, index, step.action) for index, step in enumerate(steps) if index]
        if trace.loop is not None:
            edges.append((len(steps) - 1, trace.loop, trace.closing or STUTTERING))
        actions = tuple(
            (
                nodes[source],
                self._encode_action(evaluator, label, steps[source], steps[target]),
                nodes[target],
            )
            for source, target, label in edges
        )
        names = tuple(dict.fromkeys(name for state in states for name in state))
        dump = Fn(counterexample=Fn(action=actions, state=nodes), vars=names)
        return JsonFormatter(trace.order).format_value(dump)

    def _encode_action(self, evaluator: Evaluator, label: str, source: Step, target: Step) -> Fn:
        record = Fn(name=label.partition("(")[0])
        if (definition := self.find_definition(label)) is None:
            return record
        start, end = definition.body_start, definition.body_end
        record["location"] = Fn(
            beginLine=start.line,
            beginColumn=start.column,
            endLine=end.line,
            endColumn=end.column,
            module=definition.module,
        )
        state, successor = tuple(source.state.values()), tuple(target.state.values())
        # A step that depends on TLCGet or on random choices may not be found again.
        with suppress(SmtmcError):
            if definition.parameters and (step := evaluator.find_step(state, successor)):
                values = zip(definition.parameters, evaluator.evaluate_arguments(step, state), strict=False)
                record["context"] = Fn({name: value for name, value in values if value is not None})
                record["parameters"] = definition.parameters
        return record
