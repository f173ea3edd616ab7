import json
import os
import pkgutil
import pty
import resource
import signal
import stat
import subprocess
import sys
from functools import partial

import itf_py
import pytest

import smtmc
from smtmc.result.result import get_exit_code

INFINITE_SPEC = "VARIABLE x\nInit == x = 0\nNext == x' = x + 1"
SMTMC_COMMAND = [sys.executable, "-m", "smtmc"]


@pytest.mark.parametrize("command", ["check", "bmc", "bfs"])
def test_violation_is_reported_as_json(cli, counter, command):
    process = cli(command, counter, "--json")
    expected = {"verdict": "violated", "kind": "invariant", "property": "Small", "replayed": True}
    assert process.returncode == 12 and expected.items() <= process.json.items()
    assert [state["x"] for state in process.json["trace"]["states"]] == [
        {"#bigint": digit} for digit in "0123"
    ]


def test_bmc_reports_a_pass_as_bounded(cli, counter):
    process = cli("bmc", "--bound", 2)
    assert process.returncode == 0 and "bounded: no violation within 2 steps" in process.stdout


def test_tlc_flags_and_summary_lines_are_supported(cli, write_spec, tmp_path):
    write_spec("VARIABLE x\nInit == x = 0\nNext == x < 2 /\\ x' = x + 1").with_suffix(".cfg").rename(
        tmp_path / "My.cfg"
    )
    assert cli("bfs", "-config", "My.cfg", "Spec").returncode == 11
    process = cli("bfs", "-workers", "auto", "-deadlock", "-config", "My", "Spec")
    assert process.returncode == 0
    assert "3 states generated, 3 distinct states found, 0 states left on queue.\n" in process.stdout
    assert "The depth of the complete state graph search is 3.\n" in process.stdout


@pytest.mark.parametrize(
    "arguments",
    [
        "bmc --bound -1",
        "bmc --timeout nan",
        "bmc --const Limit",
        "bmc Missing",
        "bmc .",
        "nonsense",
        "bfs --what",
    ],
)
def test_usage_error_is_reported_as_json(cli, counter, arguments):
    process = cli(*arguments.split(), "--json")
    assert (process.returncode, process.json["verdict"], process.json["kind"]) == (2, "error", "usage")


@pytest.mark.parametrize(
    "settings",
    [{"bound": -1}, {"bound": "3"}, {"solver": "yices"}, {"bonud": 3}, {"constants": 5}, {"timeout": 0}],
)
def test_api_rejects_invalid_settings(counter, settings):
    assert smtmc.bmc(counter, **settings).kind == "usage"


def test_api_prints_nothing(counter, capfd):
    assert smtmc.bfs(counter, constants={"Limit": 4}, invariants="Small").distinct == 4
    assert capfd.readouterr() == ("", "")


def test_default_spec_is_found_in_the_directory_or_pyproject(cli, counter, write_spec, tmp_path):
    write_spec("", name="Helper").with_suffix(".cfg").unlink()
    assert cli("bfs").returncode == 12
    write_spec("VARIABLE x\nInit == x = 0\nNext == x' = x")
    assert "Counter.tla, Spec.tla" in cli("bfs", "--json").json["message"]
    (tmp_path / "pyproject.toml").write_text('[tool.smtmc]\nspec = "Spec.tla"')
    assert cli("bfs").returncode == 0


def test_print_writes_to_stderr(cli, write_spec):
    process = cli(
        "bfs", write_spec('VARIABLE x\nInit == PrintT("hello") /\\ x = 0\nNext == x\' = x'), "--json"
    )
    assert process.json["verdict"] == "holds" and "hello" in process.stderr


def test_help_imports_no_engine_dependency():
    process = subprocess.run(
        [sys.executable, "-X", "importtime", *SMTMC_COMMAND[1:], "--help"], capture_output=True
    )
    imported = {line.split("|")[-1].strip() for line in process.stderr.decode().splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "numba", "z3", "rich", "jinja2", "smtmc.frontends.tla", "smtmc.evaluator"}


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_is_printed_and_sigint_returns_unknown(write_spec, is_terminal):
    reader, writer = pty.openpty() if is_terminal else os.pipe()
    with subprocess.Popen(
        [
            *SMTMC_COMMAND,
            "bfs",
            write_spec(INFINITE_SPEC),
            "--engine",
            "reference",
            "--json",
            "--timeout",
            "60",
        ],
        stdout=subprocess.PIPE,
        stderr=writer,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=partial(signal.signal, signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(writer)
        output = b""
        while b"states" not in output:
            output += (chunk := os.read(reader, 4096))
            assert chunk
        process.send_signal(signal.SIGINT)
        result = json.load(process.stdout)
    os.close(reader)
    assert (b"\x1b" in output) == is_terminal
    assert (process.returncode, result["verdict"]) == (3, "unknown")
    assert result["message"].startswith("interrupted; ") and result["distinct"] > 0


def test_check_reports_a_partial_result_at_the_timeout(write_spec):
    # Only a search can evaluate this, and the search never ends.
    spec = write_spec(INFINITE_SPEC + '\nInv == TLCGet("level") > 0', "INIT Init NEXT Next INVARIANT Inv")
    result = smtmc.check(spec, timeout=2)
    assert get_exit_code(result) == 3 and result.distinct > 0 and "bfs: " in result.message


def test_check_finds_a_violation_too_deep_for_bfs(write_spec):
    body = """
        VARIABLE bits
        Init == bits = [i \\in 1..60 |-> FALSE]
        Next == \\E i \\in 1..60 : bits' = [bits EXCEPT ![i] = ~@]
        Inv == \\E i \\in 52..60 : ~bits[i]
        """
    result = smtmc.check(write_spec(body, "INIT Init NEXT Next INVARIANT Inv"), timeout=120)
    assert (result.verdict, result.replayed) == ("violated", True)
    assert result.engine not in ("interpreter", "native", "reference")


def test_saved_trace_is_valid_itf(cli, counter, tmp_path):
    cli("bfs", "--save", "trace.json")
    trace = itf_py.trace_from_json(json.loads((tmp_path / "trace.json").read_text()))
    assert [state.values["x"] for state in trace.states] == [0, 1, 2, 3]
    assert (trace.meta["property"], trace.states[1].meta["action"]) == ("Small", "Step(1)")


@pytest.mark.parametrize("target", ["Counter.tla", "Counter.cfg", "missing/trace.json"])
def test_invalid_output_path_is_rejected_before_the_run(cli, counter, target):
    before = counter.read_bytes()
    process = cli("bfs", "--save", target, "--json")
    assert (process.returncode, process.json["engine"], counter.read_bytes()) == (2, None, before)


def test_write_error_fails_the_run_and_preserves_the_old_file(counter, tmp_path):
    (tmp_path / "report.html").write_text("old")
    before = set(tmp_path.iterdir())
    process = subprocess.run(
        [*SMTMC_COMMAND, "bfs", "--engine", "reference", "--const", "Limit=4", "--html", "report.html"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert process.returncode == 2 and "cannot write report.html" in process.stdout
    assert "the result was holds" in process.stdout
    assert (tmp_path / "report.html").read_text() == "old" and set(tmp_path.iterdir()) == before


def test_save_preserves_symlinks_and_permissions(counter, tmp_path):
    target_path, link = tmp_path / "real.json", tmp_path / "link.json"
    target_path.touch(0o600)
    link.symlink_to(target_path)
    smtmc.bfs(counter, save=link)
    assert link.is_symlink() and stat.S_IMODE(target_path.stat().st_mode) == 0o600
    assert json.loads(target_path.read_text())["vars"] == ["x"]


def test_emitted_test_fails_until_the_bug_is_fixed(counter, pytester):
    smtmc.bfs(counter, emit_test=pytester.path / "test_bug.py")
    assert "# Found by: smtmc bfs Counter.tla" in (pytester.path / "test_bug.py").read_text()
    buggy_source = counter.read_text()
    pytester.runpytest().assert_outcomes(failed=2)
    counter.write_text(buggy_source.replace("{1}", "{3}"))
    pytester.runpytest().assert_outcomes(passed=1, failed=1)
    counter.write_text(buggy_source.replace("% 4", "%"))
    pytester.runpytest().assert_outcomes(failed=2)
    counter.write_text(buggy_source.replace("% 4", "% 3"))
    pytester.runpytest().assert_outcomes(passed=2)


def test_emitted_test_escapes_strings(write_spec, pytester):
    text = r"\"\"\" ''' {x} \n raise SystemExit \\"
    spec = write_spec(f'VARIABLE x\nInit == x = "{text}"\nNext == Assert(FALSE, x) /\\ x\' = x')
    assert smtmc.bfs(spec, emit_test=pytester.path / "test_bug.py").kind == "assertion"
    pytester.runpytest().assert_outcomes(failed=2)


def test_no_module_shadows_a_public_name():
    assert not {module.name for module in pkgutil.iter_modules(smtmc.__path__)} & set(smtmc.__all__)
