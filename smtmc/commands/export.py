"""The `export` command: selects the exporter of a format."""

from collections.abc import Callable, Mapping

from smtmc.model.errors import UsageError
from smtmc.model.model import Model
from smtmc.options import Engine, ExportOptions, Progress
from smtmc.result.result import Result
lazy from smtmc.exports import aiger, dot, smtlib, tla

# By format, a function that imports its exporter.
EXPORTERS: Mapping[str, Callable[[], Engine[ExportOptions]]] = frozendict(
    dot=lambda: dot.export_dot,
    smt2=lambda: smtlib.export_smtlib,
    aiger=lambda: aiger.export_aiger,
    tla=lambda: tla.export_tla,
)


def run_export(model: Model, options: ExportOptions, progress: Progress) -> Result:
    if options.format not in EXPORTERS:
        raise UsageError(f"there is no format {options.format!r}; expected one of {', '.join(EXPORTERS)}")
    return EXPORTERS[options.format]()(model, options, progress)
