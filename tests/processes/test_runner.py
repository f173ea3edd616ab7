import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import psutil
import pytest

from smtmc.model.errors import ParseError, SourceLocation
from smtmc.processes import interpreter, runner
from smtmc.processes.portfolio import PortfolioTask, run_portfolio
from smtmc.processes.tuning import ProcessTuning
from smtmc.result.result import Outcome, Result, get_exit_code

HOLDS = Result("holds", "done", engine="quick")


def make_partial_result(**statistics):
    return Result("unknown", "no violation yet", kind="limit", **statistics)


def report_and_block(latest, progress):
    progress(latest)
    # Like a solver, this neither returns to the interpreter nor releases the GIL.
    sum(range(10**15))


def raise_error(error, progress):
    raise error


def test_timeout_returns_the_last_partial_result():
    reports, previous_children = [], psutil.Process().children()
    result = runner.run_task(
        partial(report_and_block, make_partial_result(bound=7)), timeout=1, progress=reports.append
    )
    assert (result.verdict, result.kind, result.bound, get_exit_code(result)) == ("unknown", "limit", 7, 3)
    assert result.message == "timed out after 1 s; no violation yet"
    assert reports[-1].bound == 7 and reports[-1].seconds > 0.5
    assert result.seconds < 5
    assert set(psutil.Process().children()) <= set(previous_children)


def test_partial_pass_becomes_unknown_at_the_timeout():
    assert runner.run_task(partial(report_and_block, HOLDS), timeout=0.5).verdict == "unknown"


def test_violation_survives_a_timeout():
    result = runner.run_task(partial(report_and_block, Result("violated", "no", kind="invariant")), timeout=1)
    assert get_exit_code(result) == 12
    assert "timed out" in result.warnings[0]


@pytest.mark.parametrize(
    ("error", "kind", "exit_code"),
    [
        (MemoryError(), "limit", 3),
        (RecursionError(), "limit", 3),
        (ParseError("bad", SourceLocation("A.tla", 1, 2)), "parse", 150),
        (KeyError("oops"), "internal", 255),
        (SystemExit(0), "internal", 255),
    ],
)
def test_exception_is_converted_to_a_result(error, kind, exit_code, capfd, monkeypatch):
    monkeypatch.delenv("SMTMC_DEBUG", raising=False)
    result = runner.run_task(partial(raise_error, error))
    assert (result.kind, get_exit_code(result)) == (kind, exit_code)
    assert capfd.readouterr() == ("", "")


def test_debug_variable_prints_the_traceback(capfd, monkeypatch):
    monkeypatch.setenv("SMTMC_DEBUG", "1")
    runner.run_task(partial(raise_error, KeyError("oops")))
    assert "in raise_error" in capfd.readouterr().err


@pytest.mark.parametrize("end_process", [lambda: os._exit(0), lambda: os.kill(os.getpid(), signal.SIGKILL)])
def test_early_exit_of_the_child_returns_unknown(end_process):
    result = runner.run_task(lambda progress: (progress(make_partial_result(distinct=5)), end_process()))
    assert (result.verdict, result.distinct) == ("unknown", 5)
    assert "the checking process" in result.message


def test_deep_recursion_succeeds_and_infinite_recursion_is_stopped():
    def count_frames(remaining):
        return remaining and 1 + sum(map(count_frames, [remaining - 1]))

    assert runner.run_task(lambda progress: make_partial_result(depth=count_frames(300))).depth == 300
    assert "too deep" in runner.run_task(lambda progress: make_partial_result(depth=count_frames(-1))).message


def test_recursion_that_exhausts_memory_is_stopped_before_the_depth_limit(monkeypatch):
    def recurse_with_allocation(depth):
        allocation = b"x" * (1 << 20 if depth > 100 else 1)
        time.sleep(0.01 * (depth > 100))
        return recurse_with_allocation(depth + 1) + len(allocation) if depth < 600 else 0

    tuning = ProcessTuning(deep_stack_frames=100, deep_stack_growth_bytes=4 << 20)
    monkeypatch.setattr(interpreter, "TUNING", tuning)
    assert (
        "too deep"
        in runner.run_task(lambda progress: make_partial_result(depth=recurse_with_allocation(0))).message
    )


def test_task_output_is_redirected_to_stderr(capfd):
    runner.run_task(lambda progress: (print("one"), os.write(1, b"two"), HOLDS)[-1])
    output = capfd.readouterr()
    assert output.out == ""
    assert "one" in output.err and "two" in output.err


def test_large_result_is_transferred_completely():
    assert runner.run_task(lambda progress: Result("holds", "x" * 5_000_000)).message == "x" * 5_000_000


PORTFOLIO_SCRIPT = """
import os
import signal
from smtmc.processes import runner
from smtmc.processes.portfolio import PortfolioTask, run_portfolio
from smtmc.result.result import Result

def report_and_block(progress):
    progress(Result("unknown", f"{os.getpid()} is busy", bound=4))
    sum(range(10**15))

def pause_when_ready(result):
    if result.message.count("busy") == 2:
        print("ready", flush=True)
        signal.pause()

tasks = [PortfolioTask(name, report_and_block) for name in "ab"]
result = runner.run_task(lambda progress: run_portfolio(tasks, progress), None, pause_when_ready)
print(result.verdict, result.bound, result.message)
"""


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_no_descendant_outlives_the_run(signal_number):
    with subprocess.Popen(
        [sys.executable, "-c", PORTFOLIO_SCRIPT],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout.readline() == "ready\n"
        assert len(psutil.Process(process.pid).children(recursive=True)) == 3
        process.send_signal(signal_number)
        # The pipe stays open for as long as any descendant lives.
        output = process.communicate(timeout=10)[0]
    assert output.startswith("unknown 4 interrupted") == (signal_number == signal.SIGINT)


def run_portfolio_in_child(*tasks, timeout=20):
    return runner.run_task(lambda progress: run_portfolio(tasks, progress), timeout)


def test_portfolio_returns_the_first_decisive_result():
    result = run_portfolio_in_child(
        PortfolioTask("slow", partial(report_and_block, make_partial_result())),
        PortfolioTask("bounded", lambda progress: Result("bounded", "nothing yet", bound=3)),
        PortfolioTask("quick", lambda progress: (time.sleep(0.2), HOLDS)[-1]),
    )
    assert (result.verdict, result.engine) == ("holds", "quick")


def test_delayed_task_starts_when_no_other_task_is_running():
    result = run_portfolio_in_child(
        PortfolioTask("broken", partial(raise_error, KeyError())),
        PortfolioTask("late", lambda _: HOLDS, delay_seconds=60),
    )
    assert result.verdict == "holds"
    assert "broken stopped with an internal error" in result.warnings[0]


def test_inconclusive_portfolio_merges_partial_results():
    proved = (Outcome("A", "holds"), Outcome("B", "unknown"))
    checked = (Outcome("A", "bounded"), Outcome("B", "bounded"))
    result = run_portfolio_in_child(
        PortfolioTask(
            "bfs", partial(report_and_block, make_partial_result(distinct=900, generated=1000, depth=4))
        ),
        PortfolioTask("bmc", lambda progress: Result("bounded", "nothing", bound=12, properties=checked)),
        PortfolioTask("prove", partial(report_and_block, make_partial_result(bound=3, properties=proved))),
        timeout=2,
    )
    assert (result.verdict, result.bound, result.distinct, result.depth) == ("unknown", 12, 900, 4)
    assert {outcome.name: outcome.verdict for outcome in result.properties} == {"A": "holds", "B": "bounded"}


@pytest.mark.filterwarnings("error")
def test_fork_emits_no_warning_in_a_multithreaded_caller():
    timer_thread = threading.Timer(60, print)
    timer_thread.start()
    try:
        assert runner.run_task(lambda progress: HOLDS).verdict == "holds"
    finally:
        timer_thread.cancel()
