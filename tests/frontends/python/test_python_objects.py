"""Commands take a machine or a proof from a script, a REPL or a notebook."""

import html
import importlib
import subprocess
import sys
from dataclasses import dataclass, replace

import pytest
from jupyter_client.manager import start_new_kernel

import smtmc

DEFINITIONS = """
import dataclasses, smtmc

@dataclasses.dataclass(frozen=True)
class Counter:
    count: int = 0

machine = smtmc.Machine(Counter())

@machine.action
def increment(state):
    return dataclasses.replace(state, count=state.count + 1)

@machine.invariant
def is_small(state):
    return state.count < 3

@smtmc.proof
def check_shift(value: smtmc.U32):
    assert value << 1 != 246912

"""
REPORT = "print([(r.verdict, r.warnings, r.place.line) for r in map(smtmc.bmc, (machine, check_shift))])\n"


@dataclass(frozen=True)
class Clock:
    hour: int = 0


machine = smtmc.Machine(Clock())


@machine.action
def tick(state):
    return replace(state, hour=(state.hour + 1) % 3)


@machine.invariant
def is_valid(state):
    return 0 <= state.hour < 3


def is_early(state):
    return state.hour < 2


@smtmc.proof
def check_half(value: smtmc.U32):
    assert value // 2 <= value


@pytest.mark.parametrize(
    ("command", "verdict"), [("check", "holds"), ("bmc", "bounded"), ("simulate", "bounded")]
)
def test_command_takes_a_machine(command, verdict):
    result = getattr(smtmc, command)(machine)
    assert (result.verdict, result.warnings) == (verdict, ())


def test_trace_of_a_machine_is_saved_and_replayed(tmp_path):
    result = smtmc.bfs(machine, invariants=["is_early"], save=tmp_path / "trace.json")
    replayed = smtmc.replay(machine, tmp_path / "trace.json", invariants=["is_early"], show=["hour + 1"])
    assert (result.property, replayed.property) == ("is_early", "is_early")
    assert smtmc.export(machine, format="tla").kind == "exported"


def test_proof_with_rewritten_assertions_is_translated():
    result = smtmc.prove(check_half)
    assert (result.verdict, result.warnings) == ("holds", ())


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        (tick, {}, "tick is not marked with @smtmc.proof"),
        (machine, {"constants": {"N": 1}}, "apply only to a file"),
        (machine, {"emit_test": "test_clock.py"}, "needs a spec file"),
    ],
)
def test_invalid_use_is_a_usage_error(spec, settings, message):
    result = smtmc.bfs(spec, **settings)
    assert result.kind == "usage" and message in result.message


def test_source_that_changed_after_its_import_is_not_translated(tmp_path, monkeypatch):
    path = tmp_path / "edited_proof.py"
    path.write_text("import smtmc\n@smtmc.proof\ndef check(value: smtmc.U8):\n    assert value != 177\n")
    monkeypatch.syspath_prepend(tmp_path)
    function = importlib.import_module(path.stem).check
    del sys.modules[path.stem]
    path.write_text(path.read_text().replace("177", "777"))
    result = smtmc.prove(function)
    assert (result.verdict, result.engine) == ("violated", "exhaustive")


def test_repl_has_sources_and_locations():
    process = subprocess.run(
        [sys.executable, "-i"], input=DEFINITIONS + REPORT, capture_output=True, text=True, check=True
    )
    assert process.stdout.strip() == "[('violated', (), 2), ('violated', (), 3)]", process.stderr


def test_result_displays_itself_in_a_kernel(tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "JUPYTER_RUNTIME_DIR"):
        monkeypatch.setenv(name, str(tmp_path))
    manager, client = start_new_kernel(startup_timeout=240)
    outputs = []
    try:
        for cell in DEFINITIONS, "smtmc.bmc(machine)":
            reply = client.execute_interactive(cell, output_hook=outputs.append, timeout=240)
            assert reply["content"]["status"] == "ok", reply
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    (data,) = [output["content"]["data"] for output in outputs if output["msg_type"] == "execute_result"]
    page = html.unescape(data["text/html"])
    assert data["text/html"].startswith("<iframe") and data["text/html"].count("<") == 2
    assert "is_small is violated" in page and "def is_small(state):" in page and "<script" in page
    assert "not translated" not in page
