"""The options of each command, and the interface of the engine that runs it."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from smtmc.model.model import Model
from smtmc.model.request import Request
from smtmc.result.result import Result

SolverName = Literal["auto", "z3", "cadical", "cvc5"]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options that all engines share."""

    request: Request | None = None  # The request that loaded the model.
    seed: int = 0
    keep_going: bool = False
    allow_vacuous: bool = False
    workers: int | None = None  # All cores if None.
    solver: SolverName = "auto"

    def convert_to[T: Options](self, options_type: type[T], **values: Any) -> T:
        """Return options of another command, with the shared options of `self` and with `values`."""
        return options_type(**{field.name: getattr(self, field.name) for field in fields(Options)} | values)


@dataclass(frozen=True, kw_only=True)
class BmcOptions(Options):
    bound: int = 10


@dataclass(frozen=True, kw_only=True)
class BfsOptions(Options):
    engine: str = "auto"
    coverage: bool = False
    max_states: int | None = None
    max_depth: int | None = None
    max_memory: int | None = None  # In bytes.
    work_dir: Path | None = None
    cluster: str | None = None  # The address of a Dask scheduler.
    counts_outdegrees: bool = False
    defers_liveness: bool = False  # Search for lassos only at the end of the search.
    finishes_levels: bool = False  # Even a huge one with a violation, so that all searches report the same.

    @property
    def stops_within_level(self) -> bool:
        return not (self.finishes_levels or self.keep_going)


@dataclass(frozen=True, kw_only=True)
class ProveOptions(Options):
    engine: str = "auto"
    max_k: int = 20
    all_sizes: bool = False
    lemmas: tuple[str, ...] = ()  # Keys of `Model.predicates`.
    inductive: tuple[str, ...] = ()  # Keys of `Model.predicates`.
    certificate: Path | None = None
    emit_invariant: Path | None = None


@dataclass(frozen=True, kw_only=True)
class SimulateOptions(Options):
    engine: str = "auto"
    runs: int = 10_000
    depth: int = 100
    max_seconds: float | None = None  # The walks end after this time, and the result can still be a pass.
    checks_liveness: bool = False  # On the graph of each walk, which only the reference engine can do.
    cluster: str | None = None  # The address of a Dask scheduler.
    part_index: int = 0  # A long run is divided into parts, whose walks are independent.

    @property
    def walk_seed(self) -> int:
        return self.seed + (self.part_index << 64)


@dataclass(frozen=True, kw_only=True)
class CheckOptions(BfsOptions, BmcOptions):
    bound: int = 1000


@dataclass(frozen=True, kw_only=True)
class CrosscheckOptions(BfsOptions, BmcOptions):
    max_states: int | None = 50_000
    finishes_levels: bool = True
    tlc: Path | None = None  # The path of tla2tools.jar.


@dataclass(frozen=True, kw_only=True)
class ReplayOptions(Options):
    trace: Path | dict[str, Any] | None = None  # A file, or its parsed JSON.
    show: tuple[str, ...] = ()  # Expressions to evaluate in each state.


@dataclass(frozen=True, kw_only=True)
class ExportOptions(BmcOptions):
    format: str = "dot"
    output: Path | None = None  # A TLA+ module is named after its file.
    max_states: int = 1000


# An engine calls this with the partial result to report if it is stopped at that moment.
type Progress = Callable[[Result], None]
type Engine[T: Options] = Callable[[Model, T, Progress], Result]
