"""The timeout covers the transfer, rendering and writing of a result, and the verdict survives it."""

import json
import os
import sys
import time
from dataclasses import replace
from decimal import Decimal
from functools import partial

import pytest

import smtmc
from smtmc import cli
from smtmc.frontends.python.modeling.codec import PythonOrder
from smtmc.model.order import Order
from smtmc.processes import runner
from smtmc.processes.portfolio import PortfolioTask, run_portfolio
from smtmc.result.itf import encode_trace
from smtmc.result.result import Result, Step, Trace
from smtmc.result.text import as_text

TIMEOUT_SECONDS = 3


def make_trace(value):
    return Trace((Step("Init", {"x": value}),))


class SlowToEncode:
    def __reduce__(self):
        time.sleep(60)


class SlowToDecode:
    def __reduce__(self):
        return time.sleep, (0.1,)


@pytest.mark.parametrize("is_nested", [False, True])
@pytest.mark.parametrize(
    "value",
    [SlowToEncode(), [(SlowToDecode(), f"{index:60000}") for index in range(100)]],
    ids=["encoding", "decoding"],
)
def test_violation_survives_a_slow_transfer(value, is_nested):
    def find_violation(progress):
        return Result("violated", "found", kind="invariant", trace=make_trace(value))

    task = partial(run_portfolio, [PortfolioTask("a", find_violation)]) if is_nested else find_violation
    result = runner.run_task(task, timeout=1)
    assert (result.verdict, result.kind, result.trace) == ("violated", "invariant", None)
    assert runner.TRACES_NOT_TRANSFERRED in result.warnings


def test_pass_survives_a_slow_witness_transfer():
    passed = Result("holds", "done", trace=make_trace(SlowToEncode()))
    assert replace(runner.run_task(lambda progress: passed, timeout=1), warnings=(), seconds=0) == replace(
        passed, trace=None
    )


@pytest.fixture
def slow_rendering(monkeypatch):
    """Every format takes a minute for a trace, but only once it has been received."""
    monkeypatch.setattr(Order, "__reduce__", lambda order: (SlowOrder, ()))


class SlowOrder(Order):
    def __init__(self):
        self.get_sort_key = self.sort_values = self.format_value = lambda value: time.sleep(60)


@pytest.fixture
def set_spec(write_spec):
    return write_spec('VARIABLE x\nInit == x = {"a"}\nNext == FALSE /\\ x\' = x')


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_printing_omits_traces_at_the_timeout(set_spec, slow_rendering, capfd, flags):
    assert cli.run_command_line(["bfs", str(set_spec), "--timeout", str(TIMEOUT_SECONDS), *flags]) == 11
    output = capfd.readouterr().out
    assert "traces are omitted: timed out after 3 s; rendering did not finish" in output
    assert not flags or json.loads(output)["kind"] == "deadlock"


def test_output_files_are_complete_or_absent_at_the_timeout(set_spec, slow_rendering, tmp_path):
    directory = tmp_path / "output"
    directory.mkdir()
    paths = {"save": directory / "t.json", "html": directory / "t.html", "emit_test": directory / "test_t.py"}
    result = smtmc.bfs(set_spec, timeout=TIMEOUT_SECONDS, **paths)
    assert (result.verdict, result.kind) == ("violated", "deadlock")
    assert [warning.partition(": timed out")[0] for warning in result.warnings] == [
        f"{paths['save']} was not written",
        f"{paths['html']} has no traces",
        f"{paths['emit_test']} was not written",
    ]
    assert list(directory.iterdir()) == [paths["html"]]
    assert paths["html"].read_text().endswith("</html>")


def test_suite_writes_its_report_at_the_timeout(set_spec, slow_rendering, tmp_path):
    suite = tmp_path / "a.suite.toml"
    suite.write_text('[[case]]\nname = "a"\nspec = "Spec"\ncommand = "bfs"\nexpect = "violated"')
    paths = {"junit": tmp_path / "junit.xml", "counterexamples": tmp_path / "found"}
    result = smtmc.suite(suite, timeout=TIMEOUT_SECONDS, **paths)
    assert result.verdict == "holds" and "a.itf.json was not written" in result.warnings[-1]
    assert "traces are omitted: the suite timed out" in paths["junit"].read_text()
    assert list(paths["counterexamples"].iterdir()) == []


def test_named_pipe_is_written_or_times_out(counter, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    result = smtmc.bfs(counter, timeout=TIMEOUT_SECONDS, save=pipe)
    assert "waiting for its reader" in result.message and "the result was violated" in result.message
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        assert smtmc.bfs(counter, save=pipe).verdict == "violated"
        assert len(json.load(reader)["states"]) == 4


@pytest.fixture
def huge_integer_spec(write_spec):
    """Its one state has x = 2^15000, of 4,516 digits, which the failed assertion names too."""
    return write_spec("""
        RECURSIVE Double(_, _)
        Double(n, count) == IF count = 0 THEN n ELSE Double(n + n, count - 1)
        VARIABLE x
        Init == x = Double(2^8000, 7000)
        Next == Assert(FALSE, x) /\\ x' = x
        """)


def test_huge_integer_is_written_in_every_format(huge_integer_spec, tmp_path):
    expected, digit_limit = str(Decimal(2**15000)), sys.get_int_max_str_digits()
    paths = {"save": tmp_path / "t.json", "html": tmp_path / "t.html", "emit_test": tmp_path / "test_t.py"}
    result = smtmc.bfs(huge_integer_spec, engine="reference", **paths)
    assert (result.kind, result.warnings) == ("assertion", ())
    assert all(expected in path.read_text() for path in paths.values())
    assert encode_trace(result.trace)["states"][0]["x"] == {"#bigint": expected}
    assert sys.get_int_max_str_digits() == digit_limit


def test_huge_integer_is_replayed_and_formatted_in_the_calling_process(huge_integer_spec, tmp_path):
    expected = str(Decimal(2**15000))
    smtmc.bfs(huge_integer_spec, engine="reference", save=tmp_path / "t.json")
    result = smtmc.replay(huge_integer_spec, tmp_path / "t.json")
    assert result.kind == "assertion" and f"x = {expected}" in as_text(result)
    assert (
        Order().format_value(frozenset({2**15000}))
        == PythonOrder({}).format_value(frozenset({2**15000}))
        == f"{{{expected}}}"
    )
