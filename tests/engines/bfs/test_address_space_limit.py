"""The kernel searches under RLIMIT_AS."""

import resource
import subprocess
import sys
from functools import partial

import pytest


@pytest.mark.parametrize("engine", ["interpreter", "native"])
def test_a_search_runs_with_a_limit_on_address_space(counter, engine):
    process = subprocess.run(
        [sys.executable, "-m", "smtmc", "bfs", counter, "--engine", engine, "--const", "Limit=4"],
        preexec_fn=partial(resource.setrlimit, resource.RLIMIT_AS, (4 << 30, 4 << 30)),
        capture_output=True,
        text=True,
    )
    assert "4 distinct states" in process.stdout
