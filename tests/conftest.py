import importlib
import json
import subprocess
import sys
from textwrap import dedent

import psutil
import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers
from hypothesis.internal.constants_ast import Constants

pytest_plugins = ["pytester"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws literals from the loaded modules, which depend on the tests that ran earlier.
providers._get_local_constants = Constants


@pytest.fixture(scope="session")
def preloaded_smt_modules():
    """Each check runs in a fork, which would otherwise import these again."""
    for name in (
        "smtmc.frontends.tla",
        "smtmc.engines.bmc.bmc",
        "smtmc.engines.bfs.bfs",
        "smtmc.solvers.theory",
        "pysmt.solvers.z3",
    ):
        importlib.import_module(name)


@pytest.fixture
def write_spec(tmp_path):
    """Return a function that writes a module with `body` and its config, and returns the module's path."""

    def write_module(
        body, config="INIT Init NEXT Next", name="Spec", extends="Integers, Sequences, FiniteSets, TLC"
    ):
        path = tmp_path / f"{name}.tla"
        path.write_text(
            f"---- MODULE {name} ----\nEXTENDS {extends}\n{dedent(body).strip()}\n====\n", "utf-8"
        )
        path.with_suffix(".cfg").write_text(dedent(config), "utf-8")
        return path

    return write_module


@pytest.fixture
def cli(tmp_path):
    """Return a function that runs smtmc in `tmp_path`. With --json, `.json` is the parsed output."""

    def run_command(*arguments, cwd=tmp_path):
        command = [sys.executable, "-m", "smtmc", *map(str, arguments)]
        process = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300)
        assert "Traceback" not in process.stderr
        process.json = json.loads(process.stdout) if "--json" in arguments else None
        return process

    return run_command


@pytest.fixture
def models(request):
    return request.config.rootpath / "models"


@pytest.fixture
def counter(write_spec):
    """A spec that counts modulo 4. The invariant `Small` is violated if `Limit` is at most 3."""
    body = """
        CONSTANT Limit
        VARIABLE x
        Init == x = 0
        Step(by) == x' = (x + by) % 4
        Next == \\E by \\in {1} : Step(by)
        Small == x < Limit
        """
    return write_spec(body, "INIT Init NEXT Next CONSTANT Limit = 3 INVARIANT Small", "Counter")


@pytest.fixture
def cluster(tmp_path_factory):
    """A scheduler's address, and two workers that start in an empty directory."""
    distributed = pytest.importorskip("distributed")
    directory = tmp_path_factory.mktemp("cluster")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=0, scheduler_kwargs={"dashboard": False}, **loopback
    ) as local_cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", local_cluster.scheduler_address]
        command += ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--no-dashboard"]
        command += ["--no-nanny", "--nthreads=1", f"--local-directory={directory}"]
        workers = [psutil.Popen(command, cwd=directory, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            local_cluster.wait_for_workers(2, timeout=120)
            yield local_cluster.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill() if worker.poll() is None else None
                worker.wait()
