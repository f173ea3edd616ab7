import re
import time

from smtmc.cli.progress import ProgressMeter
from smtmc.model.phases import log_phase
from smtmc.processes.portfolio import PortfolioTask, run_portfolio
from smtmc.processes.runner import run_task
from smtmc.result.result import Result


def format_last_status(*samples):
    meter = ProgressMeter()
    for seconds, distinct in samples:
        result = Result("unknown", "none yet", distinct=distinct, queue=1200, phase="search", seconds=seconds)
        meter.record_result(result)
    return meter.format_status(result)


def test_status_has_the_phase_the_recent_rate_the_queue_and_the_memory():
    status = format_last_status((0, 0), (10, 10), (20, 20_010), (21, 22_010))
    assert re.fullmatch(r"search: none yet \(2,000 states/s, queue 1,200, memory [1-9][\d,]* MB\)", status)


def test_rate_restarts_when_another_engine_takes_over():
    assert "(300 states/s" in format_last_status((0, 0), (1, 5000), (2, 100), (3, 400))


def test_progress_has_the_innermost_phase_of_each_nested_process():
    def make_task(name):
        def sleep_in_phase(progress):
            with log_phase("outer"), log_phase(name):
                time.sleep(60)

        return PortfolioTask(name, sleep_in_phase)

    def stop_at_both_phases(result):
        if result.phase == "encoding, search":
            raise KeyboardInterrupt

    tasks = [make_task("encoding"), make_task("search")]
    result = run_task(lambda progress: run_portfolio(tasks, progress), 30, stop_at_both_phases)
    assert result.message.startswith("interrupted")
