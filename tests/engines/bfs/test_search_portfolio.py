"""The choice among the reference search, the interpreter and the native search."""

import subprocess
import sys
import time
from itertools import accumulate
from math import comb

import pytest

import smtmc
from smtmc.encoder.layout_refiner import LayoutRefiner
from smtmc.engines.bfs import bfs, interpreted, level_search, native_competitor
from smtmc.engines.bfs.search_statistics import project_state_count
from smtmc.engines.bfs.tuning import SearchTuning
from smtmc.model.errors import UnsupportedError

COUNTER = "VARIABLE x\nInit == x = 0\nNext == x' = (x + 1) % 20"


@pytest.fixture
def tune_portfolio(monkeypatch):
    def tune_portfolio(**values):
        """Skip the warm-up, and let the interpreter pause after each batch."""
        interpreted.load_kernels()
        tuning = SearchTuning(max_warm_up_terms=0, progress_seconds=0, **values)
        for module in bfs, level_search, native_competitor:
            monkeypatch.setattr(module, "TUNING", tuning)

    return tune_portfolio


def raise_unsupported(refiner):
    raise UnsupportedError("too many gates")


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("build_circuit", [lambda refiner: time.sleep(600), raise_unsupported])
def test_the_interpreter_resumes_if_there_is_no_circuit(
    write_spec, monkeypatch, tune_portfolio, workers, build_circuit
):
    tune_portfolio(native_start_seconds=-1, native_time_fraction=1)
    monkeypatch.setattr(LayoutRefiner, "build_circuit", build_circuit)
    result = smtmc.bfs(write_spec(COUNTER), workers=workers, timeout=60)
    assert (result.verdict, result.engine, result.distinct, result.warnings) == (
        "holds",
        "interpreter",
        20,
        (),
    )


def test_an_internal_error_of_the_native_search_is_a_warning(write_spec, monkeypatch, tune_portfolio):
    tune_portfolio(max_projected_growth=10**12)
    monkeypatch.setattr(LayoutRefiner, "build_circuit", lambda refiner: [][0])
    result = smtmc.bfs(write_spec(COUNTER))
    assert (result.verdict, result.engine) == ("holds", "interpreter") and "IndexError" in result.warnings[0]


def test_the_native_search_takes_over_a_long_search(write_spec, monkeypatch, tune_portfolio):
    tune_portfolio(max_projected_growth=10**12)
    result = smtmc.bfs(write_spec(COUNTER))
    assert (result.verdict, result.engine, result.distinct) == ("holds", "native", 20)


def test_the_reference_search_answers_while_the_kernels_compile(write_spec, monkeypatch, tune_portfolio):
    tune_portfolio()
    monkeypatch.setattr(bfs, "is_kernel_compiled", lambda: False)
    monkeypatch.setattr(interpreted, "load_kernels", lambda: time.sleep(600))
    result = smtmc.bfs(write_spec(COUNTER), workers=1, timeout=60)
    assert (result.verdict, result.engine, result.distinct) == ("holds", "reference", 20)


@pytest.mark.parametrize("postcondition", ["", "POSTCONDITION Counted"])
def test_the_interpreter_runs_a_constraint_that_counts_in_a_register(
    write_spec, tune_portfolio, postcondition
):
    tune_portfolio()
    body = """
        VARIABLE x
        ASSUME TLCSet(1, 0)
        Init == x = 0
        Next == x' \\in {x + 1, x + 2}
        Count == TLCSet(1, TLCGet(1) + 1) /\\ TLCGet(1) < 12
        Counted == TLCGet(1) = TLCGet("generated")
        """
    path = write_spec(body, f"INIT Init NEXT Next CONSTRAINT Count {postcondition}")
    result, expected = smtmc.bfs(path), smtmc.bfs(path, engine="reference")
    assert (result.verdict, result.engine) == ("holds", "interpreter")
    assert (result.distinct, result.generated) == (expected.distinct, expected.generated) == (7, 15)


def test_the_reference_search_says_why_it_ran(write_spec, tune_portfolio):
    tune_portfolio()
    result = smtmc.bfs(write_spec(COUNTER + " /\\ TLCSet(1, x)"))
    assert (result.verdict, result.engine, result.distinct) == ("holds", "reference", 20)
    assert "depends on the run" in result.warnings[0]


@pytest.mark.parametrize("depth", [8, 12, 16, 20])
def test_the_projected_state_count_has_the_right_magnitude(depth):
    level_starts = [0, *accumulate(comb(24, level) for level in range(depth))]
    assert 2**23 < project_state_count(level_starts) < 2**26


def test_an_endless_narrow_search_still_looks_for_lassos(write_spec):
    spec = write_spec(
        "VARIABLE x\nInit == x = 0\nNext == x' = x + 1\nLive == <>(x < 0)",
        "INIT Init NEXT Next PROPERTY Live",
    )
    result = smtmc.bfs(spec, timeout=60)
    assert (result.verdict, result.kind, result.engine) == ("violated", "liveness", "reference")


def test_a_small_model_needs_no_kernel_fork_or_logging(write_spec):
    script = f"""
import os, sys
from pathlib import Path
from smtmc import options
from smtmc.engines.bfs import bfs
from smtmc.frontends import tla
from smtmc.model.request import Request
del os.fork
result = bfs.run_bfs(tla.load_model(Request(Path({str(write_spec(COUNTER))!r}))), options.BfsOptions(), id)
print(result.verdict, *{{"numpy", "logging"}}.intersection(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["holds"]
