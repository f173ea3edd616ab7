"""One function per command. Each returns a `Result`, and neither prints nor exits.

`spec` is a path, a `Machine` or a function marked with `proof`.
`settings` takes `progress` and the options that `smtmc.commands.table` lists for the command.
"""

from pathlib import Path
from typing import Any

from smtmc.commands.dispatch import run_command
from smtmc.commands.job import Spec
from smtmc.result.result import Result
lazy from smtmc.suites.runner import run_suite


def check(spec: Spec = None, **settings: Any) -> Result:
    """Run search, BMC and proof until one of them decides the spec."""
    return run_command("check", spec, settings)


def bmc(spec: Spec = None, **settings: Any) -> Result:
    """Run bounded model checking with a SAT or SMT solver."""
    return run_command("bmc", spec, settings)


def prove(spec: Spec = None, **settings: Any) -> Result:
    """Prove the properties by IC3, k-induction or Spacer."""
    return run_command("prove", spec, settings)


def bfs(spec: Spec = None, **settings: Any) -> Result:
    """Search all reachable states breadth-first, with TLC's counts."""
    return run_command("bfs", spec, settings)


def simulate(spec: Spec = None, **settings: Any) -> Result:
    """Search for a violation by random simulation."""
    return run_command("simulate", spec, settings)


def crosscheck(spec: Spec = None, **settings: Any) -> Result:
    """Check that the engines, and TLC if given, agree on a spec."""
    return run_command("crosscheck", spec, settings)


def replay(spec: Spec, trace: str | Path | dict[str, Any], **settings: Any) -> Result:
    """Check a trace from smtmc, Apalache, Quint or TLC against a spec."""
    return run_command("replay", spec, settings | {"trace": trace})


def export(spec: Spec = None, **settings: Any) -> Result:
    """Export a spec as DOT, SMT-LIB, AIGER or TLA+."""
    return run_command("export", spec, settings)


def suite(file: str | Path, **settings: Any) -> Result:
    """Run a suite, and compare each case with its expected result."""
    return run_suite(file, settings)
