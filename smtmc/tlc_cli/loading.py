"""Turns TLC's arguments into a job, and into the model that it checks."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from smtmc.commands.job import Job
from smtmc.counterexamples.replay import collect_effects
from smtmc.frontends.tla import load_expressions
from smtmc.model.errors import UnsupportedError, UsageError
from smtmc.model.model import Check, CheckKind, Model
from smtmc.model.request import Request
from smtmc.model.terms import Const, Term, walk_terms
from smtmc.tlc_cli.arguments import TlcArguments

_SEED_MODULUS = 1 << 64
# TLC's walk length for `-depth -1`.
_MAX_DEPTH = (1 << 31) - 1


def make_job(arguments: TlcArguments, environment: dict[str, str], seed: int) -> Job:
    spec = arguments.spec
    # TLC also searches the working directory, unless the path of the spec is absolute.
    directories = [spec.parent, Path()] if spec.is_absolute() else [Path(), spec.parent]
    settings: dict[str, Any] = {
        "config": arguments.config and _find_config(arguments.config, directories),
        "libraries": [*directories, *arguments.libraries],
        "environment": environment,
        "deadlock": arguments.checks_deadlock,
        "keep_going": arguments.keep_going,
    }
    if arguments.loaded_trace:
        return Job.from_settings("replay", spec, settings | {"trace": arguments.loaded_trace})
    settings |= {"workers": arguments.workers, "seed": seed % _SEED_MODULUS, "allow_vacuous": True}
    if not arguments.is_simulation:
        return Job.from_settings("bfs", spec, settings | {"coverage": arguments.coverage})
    settings["runs"] = arguments.workers * (arguments.walks_per_worker or sys.maxsize)
    settings["depth"] = _MAX_DEPTH if arguments.depth is None else arguments.depth + 1
    return Job.from_settings("simulate", spec, settings)


def _find_config(name: str, directories: list[Path]) -> Path:
    file_name = name if name.endswith((".cfg", ".tla")) else f"{name}.cfg"
    return next(filter(Path.is_file, (directory / file_name for directory in directories)), Path(file_name))


def load_model(request: Request, arguments: TlcArguments) -> Model:
    """Return the model of `request`, plus the checks that `arguments` add, less those that they skip."""
    # The kind, the name and the expression of each added check.
    additions: list[tuple[CheckKind, str, str]] = [("invariant", text, text) for text in arguments.invariants]
    for module, name in arguments.postconditions:
        text = name if module == arguments.spec.stem else f"LET _M == INSTANCE {module} IN _M!{name}"
        additions.append(("postcondition", name, text))
    model, terms = load_expressions(request, [text for _, _, text in additions])
    added_checks = [
        _make_check(kind, name, term) for (kind, name, _), term in zip(additions, terms, strict=True)
    ]
    skipped_checks = model.get_checks("liveness") if arguments.liveness_strategy == "off" else []
    skipped_names = dict.fromkeys(check.name for check in skipped_checks)
    warnings = [f"-lncheck off skips the liveness of {name}" for name in skipped_names]
    if arguments.coverage and (arguments.is_simulation or arguments.loaded_trace):
        warnings.append("-coverage is reported only by a search")
    checks = [check for check in model.checks if check not in skipped_checks]
    model = replace(model, checks=(*checks, *added_checks), warnings=(*model.warnings, *warnings))
    _reject_read_properties(model, arguments.ignored_properties)
    return replace(model, prints_all="print" in collect_effects(model))


def _make_check(kind: CheckKind, name: str, term: Term) -> Check:
    if term.dependencies.primes or (term.dependencies.reads and kind == "postcondition"):
        level = "a state predicate" if kind == "invariant" else "a constant formula"
        raise UsageError(f"the {kind} {name} is not {level}")
    return Check(kind, name, term)


def _reject_read_properties(model: Model, names: list[str]) -> None:
    """`TLCGet("-Dname")` would read a Java property as unset, although the command line sets it."""
    checks = (check.term for check in model.checks)
    roots = [model.init, model.next, *model.constraints, *model.action_constraints, *model.fairness, *checks]
    for term in walk_terms(*roots) if names else ():
        if isinstance(term, Const) and term.value in names:
            raise UnsupportedError(
                f"the spec reads the Java property {term.value}; pass the value through IOEnv", term.location
            )
