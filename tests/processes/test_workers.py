"""`workers` limits the busy processes of a command, and every task of a portfolio still makes progress."""

import mmap
import os
import signal
import time
from functools import partial

import psutil
import pytest

import smtmc
from smtmc.commands import check, prove
from smtmc.commands.tuning import CommandTuning
from smtmc.engines.bfs import bfs
from smtmc.engines.bmc import bmc
from smtmc.options import CheckOptions
from smtmc.processes import runner
from smtmc.processes.portfolio import PortfolioTask, run_portfolio
from smtmc.processes.time_slicing import Scheduler
from smtmc.result.result import Result

PASSED = Result("holds", "done")
VIOLATED = Result("violated", "found", kind="invariant")
VACUOUS = Result("unknown", "no initial state", kind="vacuous")
SAMPLED = Result("bounded", "sampled", distinct=7)
# No engine finishes this: the search has 2^40 states, and the violation is as deep.
DEEP_COUNTER = """
    VARIABLE bits
    Init == bits = [i \\in 1..40 |-> FALSE]
    Next == bits' = [i \\in 1..40 |-> bits[i] # \\A j \\in 1..i - 1 : bits[j]]
    Inv == \\E i \\in 1..40 : ~bits[i]
    """


class ProcessSampler:
    """A progress callback that records the leaf processes under this one, and how many are not paused."""

    def __init__(self, min_process_count):
        self.min_process_count = min_process_count
        self.active_counts = []

    def __call__(self, result):
        try:
            processes = psutil.Process().children(recursive=True)
            parent_pids = {process.ppid() for process in processes}
            leaves = [process for process in processes if process.pid not in parent_pids]
            if len(leaves) >= self.min_process_count:
                # The group changes at once, whereas the stop waits until the process is scheduled.
                self.active_counts.append(sum(os.getpgid(leaf.pid) != leaf.pid for leaf in leaves))
        except psutil.NoSuchProcess, ProcessLookupError:
            return
        time.sleep(0.03)
        if len(self.active_counts) == 9:
            raise KeyboardInterrupt

    def get_median(self):
        """A single sample can fall between a pause and a resume."""
        return sorted(self.active_counts)[4]


@pytest.mark.parametrize(
    ("command", "workers", "task_count"), [("prove", 1, 2), ("check", 1, 3), ("check", 2, 3)]
)
def test_workers_limits_a_portfolio(write_spec, command, workers, task_count):
    spec, sampler = write_spec(DEEP_COUNTER, "INIT Init NEXT Next INVARIANT Inv"), ProcessSampler(task_count)
    settings = {"max_k": 100_000} if command == "prove" else {}
    getattr(smtmc, command)(spec, workers=workers, timeout=60, progress=sampler, **settings)
    assert sampler.get_median() == workers


def test_workers_limits_the_cases_of_a_suite(write_spec, tmp_path):
    write_spec(DEEP_COUNTER, "INIT Init NEXT Next INVARIANT Inv")
    suite, sampler = tmp_path / "a.suite.toml", ProcessSampler(3)
    suite.write_text('[[case]]\nname = "a"\nspec = "Spec.tla"\nworkers = 8\nexpect = "holds"')
    smtmc.suite(suite, workers=1, timeout=60, progress=sampler)
    assert sampler.get_median() == 1


def spin_forever(progress):
    # Like a solver, this neither returns to the interpreter nor releases the GIL.
    sum(range(10**15))


@pytest.mark.parametrize("thread_count", [1, 2])
def test_a_nested_task_finishes_beside_tasks_that_never_yield(thread_count):
    def finish_after_several_slices(progress):
        while time.process_time() < 0.25:
            pass
        return PASSED

    inner = [PortfolioTask("spin", spin_forever), PortfolioTask("finish", finish_after_several_slices)]
    outer = [
        PortfolioTask("spin", spin_forever, thread_count=thread_count),
        PortfolioTask("nested", partial(run_portfolio, inner)),
    ]
    assert (
        runner.run_task(partial(run_portfolio, outer), timeout=60, worker_limit=thread_count).verdict
        == "holds"
    )


def test_only_one_task_runs_at_a_time():
    counters = memoryview(mmap.mmap(-1, 24)).cast("q")
    advanced_counts = []

    def count_forever(index, progress):
        while True:
            counters[index] += 1

    def sample_counters(result):
        before = counters.tolist()
        if all(before):
            time.sleep(0.03)
            before = counters.tolist()
            time.sleep(0.05)
            advanced_counts.append(sum(old != new for old, new in zip(before, counters, strict=True)))
        if len(advanced_counts) == 9:
            raise KeyboardInterrupt

    first, *others = (PortfolioTask(str(index), partial(count_forever, index)) for index in range(3))
    runner.run_task(
        partial(run_portfolio, [first, PortfolioTask("nested", partial(run_portfolio, others))]),
        60,
        sample_counters,
        1,
    )
    assert sorted(advanced_counts)[4] == 1


def test_a_process_is_not_paused_before_its_first_message(monkeypatch, tmp_path):
    """It has not yet arranged to die with its parent, so it could stay stopped for ever."""
    signals = []
    monkeypatch.setattr(os, "kill", lambda *arguments: signals.append(arguments))
    monkeypatch.setattr(os, "setpgid", lambda pid, group: None)
    scheduler = Scheduler(1, None)
    with open(tmp_path / "grants", "wb") as grants:
        for pid in (101, 102):
            scheduler.add_process(pid, grants.fileno(), niceness=0, thread_count=1)
        assert signals == []
        for pid in (101, 102):
            scheduler.set_demand(pid, 0)
    assert signals[0][1] == signal.SIGSTOP


def test_blas_starts_no_threads():
    def read_variable(progress):
        return Result("holds", os.environ["OPENBLAS_NUM_THREADS"])

    assert runner.run_task(read_variable).message == "1"


def run_check_with_engines(monkeypatch, **engines):
    monkeypatch.setattr(check, "TUNING", CommandTuning(solver_delay_seconds=0))
    for name, module in {"bfs": bfs, "bmc": bmc, "prove": prove}.items():
        engine = engines.get(name, lambda progress: time.sleep(60))
        monkeypatch.setattr(
            module, f"run_{name}", lambda model, options, progress, engine=engine: engine(progress)
        )
    return runner.run_task(partial(check.run_check, None, CheckOptions()), timeout=30)


@pytest.mark.parametrize(("name", "result"), [("bfs", SAMPLED), ("bfs", VACUOUS), ("prove", VACUOUS)])
def test_a_vacuous_check_or_a_finished_search_decides_check(monkeypatch, name, result):
    actual = run_check_with_engines(monkeypatch, **{name: lambda progress: result})
    assert (actual.verdict, actual.kind, actual.message) == (result.verdict, result.kind, result.message)


def test_a_bounded_result_of_bmc_does_not_decide_check(monkeypatch):
    result = run_check_with_engines(
        monkeypatch,
        bmc=lambda progress: Result("bounded", "nothing", bound=3),
        prove=lambda progress: (time.sleep(0.3), PASSED)[-1],
    )
    assert result.verdict == "holds"


@pytest.mark.parametrize("search_result", [SAMPLED, VACUOUS])
def test_a_reported_violation_takes_precedence(monkeypatch, search_result):
    flags = mmap.mmap(-1, 1)

    def report_violation(progress):
        progress(VIOLATED)
        flags[0] = 1
        time.sleep(0.5)
        return VIOLATED

    def finish_search(progress):
        while not flags[0]:
            time.sleep(0.01)
        return search_result

    assert (
        run_check_with_engines(monkeypatch, prove=report_violation, bfs=finish_search).verdict == "violated"
    )
