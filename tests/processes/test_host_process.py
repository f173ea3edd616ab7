"""The API works whatever the caller's threads, streams and signal handling do."""

import os
import subprocess
import sys
from textwrap import dedent

import pytest

PRELUDE = """
import io, logging, os, signal, sys, threading, time
import smtmc
from smtmc.processes import runner
from smtmc.result.result import Result

def start_thread(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()

def expect_pass(function):
    result = runner.run_task(lambda progress: (function(), Result("holds", ""))[-1], timeout=20)
    assert result.verdict == "holds", result

def expect_violation():
    result = smtmc.bfs("Spec.tla", timeout=60, save=f"{threading.get_ident()}.json")
    assert (result.kind, result.warnings) == ("deadlock", ()), result
"""
PRINTING_SPEC = "VARIABLE x\nInit == x = 0\nNext == x < 50 /\\ PrintT(x) /\\ x' = x + 1"


@pytest.fixture
def run_script(write_spec, tmp_path):
    write_spec(PRINTING_SPEC)

    def run_script(script):
        command = [sys.executable, "-W", "error", "-c", f"{PRELUDE}{dedent(script)}\nos._exit(0)"]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert process.returncode == 0, process.stderr
        return process.stderr

    return run_script


def test_child_prints_while_another_thread_holds_a_stream_lock(run_script):
    stderr = run_script("""
        is_holding_lock = threading.Event()

        class BlockingFile(io.FileIO):
            def write(self, data):
                is_holding_lock.set()
                time.sleep(1000)

        stream = io.TextIOWrapper(io.BufferedWriter(BlockingFile(2, "w", closefd=False)), line_buffering=True)
        logging.basicConfig(stream=stream)
        sys.stdout = sys.stderr = stream
        sys.excepthook = lambda *_: os._exit(1)
        start_thread(logging.error, "blocked")
        is_holding_lock.wait()
        expect_pass(lambda: (print("printed"), logging.error("logged")))
        """)
    assert stderr == "printed\nERROR:root:logged\n"


@pytest.mark.parametrize(("import_seconds", "expected_process"), [(0.3, "parent"), (1000, "child")])
def test_child_imports_a_module_that_another_thread_is_importing(
    run_script, tmp_path, import_seconds, expected_process
):
    (tmp_path / "slow.py").write_text(
        dedent(f"""
        import __main__, os, time
        process = "parent" if os.getpid() == __main__.parent_pid else "child"
        __main__.is_importing.set()
        time.sleep({import_seconds} if process == "parent" else 0)
        is_complete = True
        """)
    )
    stderr = run_script("""
        parent_pid, is_importing = os.getpid(), threading.Event()
        start_thread(__import__, "slow")
        is_importing.wait()
        expect_pass(lambda: print(__import__("slow").is_complete, __import__("slow").process))
        """)
    assert stderr == f"True {expected_process}\n"


@pytest.mark.parametrize("statement", ["import caller", "lazy import caller; caller.__name__"])
def test_task_runs_from_within_an_import(run_script, tmp_path, statement):
    script = "import __main__\n__main__.expect_pass(lambda: (__import__('caller'), __import__('colorsys')))"
    (tmp_path / "caller.py").write_text(script)
    run_script(statement)


@pytest.mark.parametrize(
    "setup",
    [
        "signal.signal(signal.SIGCHLD, signal.SIG_IGN)",
        "sys.stdout = None",
        "sys.stdout = sys.stderr = sys.__stdout__ = sys.__stderr__ = None; os.closerange(0, 3)",
        "sys.stdout.close(); sys.stderr.close()",
        "sys.stdout = sys.stderr = io.StringIO()",
    ],
)
def test_check_tolerates_changed_streams_and_signal_handlers(run_script, setup):
    run_script(f"{setup}\nexpect_violation()")


def test_early_exit_is_reported_with_sigchld_ignored(run_script):
    run_script("""
        import subprocess
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        assert "exited early" in runner.run_task(lambda progress: os._exit(0)).message
        assert runner.run_task(lambda progress: Result("holds", "", k=subprocess.call(["false"]))).k == 1
        """)


def test_concurrent_calls_share_no_pipes_or_warning_filters(run_script):
    run_script("""
        import warnings
        from concurrent.futures import ThreadPoolExecutor
        import psutil

        def count_descriptors(_):
            return runner.run_task(lambda progress: Result("holds", "", k=psutil.Process().num_fds())).k

        filters, descriptor_count = warnings.filters[:], psutil.Process().num_fds()
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: expect_violation(), range(4)))
            assert set(pool.map(count_descriptors, range(64))) == {count_descriptors(None)}
        assert (warnings.filters, psutil.Process().num_fds()) == (filters, descriptor_count)
        assert not psutil.Process().children()
        """)


def test_closed_pipe_does_not_change_the_exit_code(write_spec):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "smtmc", "bfs", write_spec(PRINTING_SPEC)]
    with open(writer, "wb") as pipe:
        assert subprocess.call(command, stdout=pipe, stderr=pipe, timeout=120) == 11
