"""Turns a command's keywords into a task for the runner."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

from smtmc.commands import project
from smtmc.commands.settings import convert_option, convert_settings, make_unknown_name_error
from smtmc.commands.table import COMMANDS
from smtmc.model.errors import UsageError
from smtmc.model.model import Model
from smtmc.model.phases import enable_logging, log_phase
from smtmc.model.request import Request
from smtmc.options import Engine, Options, Progress, ReplayOptions
from smtmc.result.result import Result
lazy from smtmc.commands.proof_testing import run_with_tested_proofs
lazy from smtmc.commands.translation_validation import find_failed_assumption, run_validated
lazy from smtmc.evaluator.random_constants import evaluate_random_constants
lazy from smtmc.frontends.python.loader import prepare_process
lazy from smtmc.frontends.python.modeling.machine import Machine
lazy from smtmc.frontends.python.modeling.proofs import get_proof
lazy from smtmc.frontends.python.modeling.sources import get_function_name

type Spec = str | Path | Machine[Any] | Callable[..., Any] | None


def _get_object_name(spec: Machine[Any] | Callable[..., Any]) -> str:
    if isinstance(spec, Machine):
        return type(spec.initial[0]).__name__ if spec.initial else "Machine"
    if not (proof := get_proof(spec)):
        name = get_function_name(spec)
        raise UsageError(f"{name} is not marked with @smtmc.proof; pass a proof, a Machine or a path")
    return proof.name


def _run_with_constants(engine: Engine[Any], model: Model, options: Options, progress: Progress) -> Result:
    """Run `engine`, and add the constants of `model` to each of its results that has none."""

    def add_constants(result: Result) -> Result:
        return replace(result, constants=result.constants or model.constants)

    return add_constants(engine(model, options, lambda result: progress(add_constants(result))))


@dataclass(frozen=True)
class Job:
    """A task that loads the model of `request` and runs the engine of `command`, in the checking process."""

    command: str
    request: Request
    options: Options
    # All the keywords that were given, validated and converted.
    settings: Mapping[str, Any]

    @classmethod
    def from_settings(cls, command: str, spec: Spec, settings: Mapping[str, Any]) -> Self:
        """`settings` has options of `command`. None leaves an option at its default."""
        definition = COMMANDS[command]
        settings = convert_settings(command, definition.option_names, settings)
        if settings.get("engine", "auto") not in ("auto", *definition.engine_names):
            raise make_unknown_name_error("engine", settings["engine"], ["auto", *definition.engine_names])
        spec_object = None
        # A path is tested first, so that a TLA+ spec does not import the Python front end.
        if isinstance(spec, str | os.PathLike | None) or not (callable(spec) or isinstance(spec, Machine)):
            path = project.find_spec(None if spec is None else convert_option("spec", Path, spec))
        else:
            spec_object, path = spec, Path(f"{_get_object_name(spec)}.py")
            if "emit_test" in settings:
                raise UsageError("emit_test needs a spec file, which the test loads")
        predicates = (*settings.get("lemmas", ()), *settings.get("inductive", ()))
        values = {**settings, "predicates": predicates, "is_simulation": command == "simulate"}
        request_values, option_values = (
            {field.name: values[field.name] for field in fields(target) if field.name in values}
            for target in (Request, definition.options_type)
        )
        return cls(
            command,
            Request(path, spec_object=spec_object, **request_values),
            definition.options_type(**option_values),
            settings,
        )

    @property
    def input_paths(self) -> list[Path]:
        """The files that the user named, and the cfg."""
        spec, trace = self.request.spec, self.settings.get("trace")
        paths = [spec, self.request.config or spec.with_suffix(".cfg"), trace]
        return [path for path in paths if isinstance(path, Path)]

    def __call__(self, progress: Progress) -> Result:
        if self.settings.get("verbose"):
            enable_logging()
        engine = partial(_run_with_constants, COMMANDS[self.command].import_engine())
        options = replace(self.options, request=self.request)
        if self.request.spec.suffix != ".py":
            return engine(self._load_model(progress), options, progress)
        with prepare_process(self.request):
            model = self._load_model(progress)
            result = run_with_tested_proofs(
                lambda model, progress: run_validated(engine, model, options, progress),
                model,
                options,
                progress,
            )
        if result.kind == "unsupported" and (refusal := find_failed_assumption(model, result)):
            return replace(self, request=replace(self.request, refusal=refusal))(progress)
        return result

    @log_phase("loading")
    def _load_model(self, progress: Progress) -> Model:
        front_end = project.import_front_end(self.request.spec)
        if isinstance(self.options, ReplayOptions) and (expressions := self.options.show):
            model, terms = front_end.load_expressions(self.request, expressions)
            model = replace(model, predicates=model.predicates | dict(zip(expressions, terms, strict=True)))
        else:
            model = front_end.load_model(self.request)
        progress(Result("unknown", f"{model.name} is loaded, and nothing is checked yet", kind="limit"))
        return evaluate_random_constants(model, self.options.seed)
