"""The TLA+ front end: from a `.tla` file and its configuration to a Model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from smtmc.frontends.tla.loader import Loader, get_config_path
from smtmc.frontends.tla.resolution.guess import expand_guesses, reject_guesses
from smtmc.frontends.tla.resolution.modules import ModuleLoader
from smtmc.model.errors import UnsupportedError
from smtmc.model.model import Model
from smtmc.model.request import Request
from smtmc.model.source_map import SourceMap
from smtmc.model.terms import Term

__all__ = ["list_source_files", "load_expressions", "load_model"]


def load_model(request: Request) -> Model:
    return load_expressions(request, ())[0]


def load_expressions(request: Request, texts: Sequence[str]) -> tuple[Model, list[Term]]:
    """Return the model, and the terms of `texts`, resolved at the end of the root module."""
    with _translate_recursion_error(request):
        loader = Loader(request)
        terms = [reject_guesses(loader.lower_expression(text), "a shown expression") for text in texts]
        model = expand_guesses(loader.inputs.evaluate_constants(loader.build_model()))
    source_map = SourceMap(tuple(loader.modules.files), tuple(loader.modules.definition_sources))
    return replace(model, source_map=source_map), terms


def list_source_files(request: Request) -> list[Path]:
    """Return the user's files that `load_model` reads for `request`."""
    with _translate_recursion_error(request):
        modules, config_path = ModuleLoader(request.spec, request.libraries), get_config_path(request)
        paths = modules.files
        if modules.get_interfaces().keys() & {"Json", "CSV"}:
            loader = Loader(request)
            loader.inputs.evaluate_constants(loader.build_model())
            paths += loader.inputs.files.texts
    return [*paths, config_path] if config_path.is_file() and config_path not in paths else paths


@contextmanager
def _translate_recursion_error(request: Request) -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise UnsupportedError(f"the definitions of {request.spec} are nested too deeply") from None
