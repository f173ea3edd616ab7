"""Lowers the operators of IOUtils, Json and CSV, and turns their constant uses into values."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from smtmc.frontends.tla.inputs.conversions import JsonFormatter, parse_integer
from smtmc.frontends.tla.inputs.data_files import DataFiles
from smtmc.frontends.tla.inputs.environment import Environment
from smtmc.frontends.tla.resolution.primitives import get_primed_variable
from smtmc.model.errors import SmtmcError, SourceLocation
from smtmc.model.model import Model
from smtmc.model.order import Order
from smtmc.model.request import Request
from smtmc.model.terms import Call, Const, DataFile, Definition, Foreign, Term, make_op, unwrap_definitions
from smtmc.model.values import Value
lazy from smtmc.evaluator.evaluator import Evaluator


class InputOperators:
    def __init__(self, request: Request, order: Order) -> None:
        self.files = files = DataFiles(request)
        self._environment = Environment(request.environment, order)
        formatter = JsonFormatter(order)
        self._readers: dict[str, Callable[..., Value]] = {
            "JsonDeserialize": cache(files.read_json),
            "ndJsonDeserialize": cache(files.read_ndjson),
            "CSVRead": cache(files.read_csv),
        }
        self.functions: dict[str, Callable[..., Value]] = {
            "IOEnv": self._environment.get_record,
            "atoi": parse_integer,
            "ToJson": formatter.format_value,
            "ToJsonArray": formatter.format_array,
            "ToJsonObject": formatter.format_object,
            "CSVRecords": cache(files.count_csv_records),
            **self._readers,
        }
        self._definitions: list[Definition] = []

    def build_call(
        self, function: Callable[..., Value], args: Sequence[Term], location: SourceLocation | None
    ) -> Term:
        definition_type = DataFile if function in self._readers.values() else Definition
        definition = definition_type("", (), Foreign(function, tuple(args), location=location))
        self._definitions.append(definition)
        return Call(definition, (), location=location)

    def build_environment_access(
        self, name: str, args: Sequence[Term], location: SourceLocation | None
    ) -> Term | None:
        """Return the primitive `name` on `args` if it asks `IOEnv` for one variable or for all names."""
        if not self._definitions:
            return None
        environment = self._environment
        match name, list(map(unwrap_definitions, args)):
            case "$apply", [Foreign(environment.get_record), _]:
                return self.build_call(environment.get_variable, args[1:], location)
            case "DOMAIN", [Foreign(environment.get_record)]:
                return self.build_call(environment.get_names, (), location)
            case "\\in" | "\\notin", [element, Foreign(environment.get_names)] if not get_primed_variable(
                element
            ):
                test = self.build_call(environment.has_variable, args[:1], location)
                return test if name == "\\in" else make_op("not", test, location=location)
        return None

    def evaluate_constants(self, model: Model) -> Model:
        """Replace each call with constant arguments by its value, which all engines of the run then share.

        A call that has no value fails where it is evaluated.
        """
        if not self._definitions:
            return model
        evaluator = Evaluator(model, quiet=True)
        for definition in self._definitions:
            dependencies = definition.dependencies
            if (
                dependencies.is_stateless
                and not dependencies.free_symbols
                and dependencies.effects <= {"print"}
            ):
                with suppress(SmtmcError):
                    call = definition.body
                    definition.body = Const(evaluator.evaluate_term(call))
                    if isinstance(definition, DataFile):
                        definition.file_name = evaluator.evaluate_term(call.children[-1])
                        definition.line_numbers = self.files.line_numbers.get(definition.file_name, ())
        return replace(model, warnings=(*model.warnings, *self.files.warnings))
