"""Starts a partitioned search for `--work-dir` and `--cluster`, or refuses what it cannot do."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from pathlib import Path

from smtmc import __version__
from smtmc.engines.bfs.circuit_search import make_depth_limited_refiner
from smtmc.engines.bfs.partitioned.checkpoint import WorkDirectory
from smtmc.engines.bfs.partitioned.search import PartitionedSearch
from smtmc.engines.bfs.partitioned.shard import LocalShardGroup, ShardGroup
from smtmc.model.errors import UnsupportedError, UsageError
from smtmc.model.model import Model
from smtmc.model.terms import Call, Const, Term, walk_terms
from smtmc.options import BfsOptions
from smtmc.processes.cluster import connect_to_cluster
from smtmc.processes.resources import get_core_count
from smtmc.reductions.verification import verify_reductions
lazy from smtmc.engines.bfs.partitioned.cluster import ClusterShardGroup
lazy from smtmc.frontends import tla
lazy from smtmc.frontends.python import loader as python_loader

# The fields of a request that only say where the files are.
_LOCATION_FIELDS = ("spec", "config", "libraries")


@contextmanager
def open_partitioned_search(model: Model, options: BfsOptions) -> Iterator[PartitionedSearch]:
    option_name = "--cluster" if options.cluster else "--work-dir"
    _check_support(model, options, option_name)
    with ExitStack() as stack:
        if options.work_dir:
            directory = WorkDirectory(options.work_dir, _compute_identity(model, options))
        else:
            directory = WorkDirectory(
                Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="smtmc-"))), {}
            )
        shards: ShardGroup = (
            ClusterShardGroup(stack.enter_context(connect_to_cluster(options.cluster)))
            if options.cluster
            else LocalShardGroup(options.workers or get_core_count(), directory.path)
        )
        try:
            refiner = make_depth_limited_refiner(model, options, ())
            search = PartitionedSearch(model, options, refiner, directory, shards)
        except UnsupportedError as error:
            message = f"{option_name} needs the native search, which cannot run this model: {error.message}"
            raise UnsupportedError(message, error.location) from None
        yield search


def _check_support(model: Model, options: BfsOptions, option_name: str) -> None:
    if options.engine not in ("auto", "native"):
        raise UsageError(f"{option_name} needs the native search, not --engine {options.engine}")
    if options.coverage:
        raise UsageError(f"{option_name} cannot count --coverage, which depends on the order of the states")
    if names := dict.fromkeys(check.name for check in model.get_checks("liveness")):
        raise UsageError(
            f"{option_name} cannot check the liveness of {', '.join(names)};"
            " select the other checks with --invariant and --property"
        )
    if model.symmetry and model.view:
        raise UsageError(f"{option_name} cannot use both a SYMMETRY and a VIEW; remove one from the cfg")
    for keyword, cause in verify_reductions(model).items():
        raise UsageError(f"{option_name} cannot use a {keyword} that is not verified: {cause}")


def _compute_identity(model: Model, options: BfsOptions) -> dict[str, str]:
    """Return a digest of each input that a checkpoint depends on. A value may be a secret."""
    request = options.request
    if not (request and request.spec.is_file()):
        raise UsageError("--work-dir needs a spec file, by which a checkpoint is recognized")
    front_end = python_loader if request.spec.suffix == ".py" else tla
    inputs: dict[str, object] = {"the version of smtmc": __version__, "the seed": options.seed}
    inputs |= {
        f"the option {field.name}": getattr(request, field.name)
        for field in fields(request)
        if field.name not in _LOCATION_FIELDS
    }
    inputs |= {"the option keep_going": options.keep_going, "the constants": model.constants}
    inputs["the root module"] = model.name
    if front_end is python_loader:
        # Python code can read any file or environment variable, so its sources do not determine the model.
        inputs["the translated model"] = _serialize_terms(model)
    for path in front_end.list_source_files(request):
        inputs[path.name] = (inputs.get(path.name), path.read_bytes())
    return {name: hashlib.sha256(repr(value).encode()).hexdigest() for name, value in inputs.items()}


def _serialize_terms(model: Model) -> list[object]:
    """Return the graph of the terms of `model`, in a form that is the same in every process."""
    roots = (
        model.init,
        model.next,
        model.symmetry,
        *model.constraints,
        *(check.term for check in model.checks),
    )
    indices = {term: index for index, term in enumerate(walk_terms(*filter(None, roots)))}

    def serialize_term(term: Term) -> object:
        if isinstance(term, Const):
            return model.order.format_value(term.value)
        operands = *term.children, *term.bound_symbols
        if isinstance(term, Call):
            operands += term.definition.body, *term.definition.params
        attributes = [getattr(term, name, None) for name in ("name", "kind", "variable", "primed")]
        return type(term).__name__, attributes, list(map(indices.get, operands))

    return list(map(serialize_term, indices))
