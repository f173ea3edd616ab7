import json
import re
import shutil
from pathlib import Path

import pytest
from paths import TEST_DIRECTORY
from tool_output import build_arguments, read_cases, summarize_codes

import smtmc.engines.bfs.bfs  # Imported once, for all the forks.
from smtmc.cli import run_command_line
from smtmc.engines.bfs.tuning import SearchTuning
from smtmc.tlc_cli.flags import FLAGS

SUCCESS = "Model checking completed. No error has been found."
# It is too large for the reference search to finish as a warm-up.
GRID = """
    VARIABLES x, y
    Init == x = 0 /\\ y = 0
    Next == \\/ x' = (x + 1) % 200 /\\ y' = y /\\ (x = 199 /\\ y = 150 => PrintT(<<"edge", y>>))
            \\/ y' = (y + 1) % 200 /\\ x' = x
    Corner == x = 199 /\\ y = 199 => PrintT("corner")
    Recurs == []<>(x >= 0)
    """


@pytest.fixture
def tlc(tmp_path, monkeypatch, capfd):
    """Return a function that runs `smtmc tlc` beside Dial.tla, and returns its exit code and output."""
    shutil.copy(Path(__file__).with_name("Dial.tla"), tmp_path)
    monkeypatch.chdir(tmp_path)

    def run_tlc(*arguments, config=None):
        if config:
            (tmp_path / "Dial.cfg").write_text(config)
        return run_command_line(["tlc", *map(str, arguments)]), capfd.readouterr().out

    return run_tlc


@pytest.mark.parametrize("case", read_cases(), ids=lambda case: " ".join(list(case.values())[:3]).strip())
def test_exit_code_and_message_codes_equal_those_recorded_from_tlc(tlc, tmp_path, case):
    exit_code, output = tlc(*build_arguments(case, tmp_path))
    assert (exit_code, summarize_codes(output)) == (int(case["exit_code"]), case["codes"])


def test_trace_has_source_ranges_and_only_differences(tlc):
    _, output = tlc("-difftrace", "Dial", config="SPECIFICATION Spec PROPERTY Settles")
    turn = "<Turn(1) line 8, col 13 to line 10, col 31 of module Dial>"
    assert (
        "Error: Temporal property Settles was violated.\n\n"
        "Error: The following behavior constitutes a counter-example:\n\n"
        "State 1: <Initial predicate>\n/\\ position = 1\n"
        '/\\ labels = ({1, 2} :> "low" @@ {3, 5} :> "high")\n\n'
        f"State 2: {turn}\n/\\ position = 2\n\nState 3: {turn}\n/\\ position = 3\n\n"
        "Back to state 1: <Reset line 11, col 10 to line 11, col 58 of module Dial>\n"
    ) in output


def test_a_line_from_a_makefile_runs_unchanged(tlc, tmp_path, write_spec, monkeypatch):
    write_spec('Limit == atoi(IOEnv["DIAL_LIMIT"])', name="Limits", extends="IOUtils")
    spec = write_spec("VARIABLE x\nInit == x \\in 1..Limit\nNext == FALSE", extends="Integers, Limits")
    for directory, files in {"lib": ["Limits.tla"], "specs": [spec.name, "Spec.cfg"]}.items():
        (tmp_path / directory).mkdir()
        for file in files:
            shutil.move(file, directory)
    monkeypatch.setenv("DIAL_LIMIT", "7")
    java = "-Xmx4g -XX:+UseParallelGC -DTLA-Library=absent:lib -cp tla2tools.jar tlc2.TLC"
    flags = "-workers auto -cleanup -deadlock -fp 3 -checkpoint 0 -NoTE -metadir states -config Spec"
    exit_code, output = tlc(*java.split(), *flags.split(), "specs/Spec")
    assert exit_code == 0 and SUCCESS in output and "7 distinct states found, 0 states left" in output
    assert not (tmp_path / "states").exists()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        *((f"{name} Dial", f"{name} is not supported") for name, flag in FLAGS.items() if flag.refusal),
        ("-dumpTrace cbor f Dial", "-dumpTrace cbor is not supported"),
        ("-dump dot,constrained f Dial", "-dump dot constrained is not supported"),
        ("-simulate stats=full Dial", "-simulate stats=full is not supported"),
        ("-simulate file=f Dial", "also needs num=N"),
        ("-simulate -dump f Dial", "-simulate is not supported together with -dump"),
        ("-worker 2 Dial", "unrecognized option: -worker; did you mean -workers?"),
        ("-coverage Dial", "-coverage takes an integer of at least 0, not 'Dial'"),
        ("-Dtlc2.overrides.TLCOverrides=My Dial", "smtmc cannot run Java code"),
        ("Dial -config", "-config needs FILE"),
        ("Dial Other", "more than one input file"),
        ("-userFile Dial.tla Dial", "will not write Dial.tla"),
        ("-inv position'=1 Dial", "is not a state predicate"),
    ],
)
def test_invalid_command_line_is_refused_by_name(tlc, arguments, expected):
    exit_code, output = tlc(*arguments.split(), config="SPECIFICATION Spec")
    assert exit_code == 1 and expected in output


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("bfs Dial -cleanup", "-cleanup is a flag of TLC; omit it"),
        ("check -config Dial.cfg -coverage 1 Dial", "the equivalent is `--coverage`"),
        ("-DTLA-Library=lib Dial", "the equivalent is `--library DIR`"),
        ("bfs Dial --clean", "No such option"),
    ],
)
def test_other_commands_name_the_equivalent_of_a_tlc_flag(capfd, arguments, expected):
    assert run_command_line(arguments.split()) == 2 and expected in capfd.readouterr().err


def test_a_property_that_the_spec_reads_is_not_ignored(tlc, write_spec):
    write_spec('VARIABLE x\nInit == x = TLCGet("-Dmode")\nNext == x\' = x')
    exit_code, output = tlc("-Dother=1", "-Dmode=buggy", "Spec")
    assert exit_code == 255 and "reads the Java property -Dmode" in output


def test_continue_reports_each_property_and_is_no_pass(tlc):
    exit_code, output = tlc("-continue", "Dial", config="SPECIFICATION Spec INVARIANT Small PROPERTY Rises")
    assert exit_code == 12 and SUCCESS not in output
    assert re.findall(r"Error: (.*) is violated", output) == ["Invariant Small", "Action property Rises"]


def test_stop_after_ends_a_simulation_with_a_pass_and_a_search_without_one(tlc, write_spec):
    write_spec("VARIABLE x\nInit == x = 0\nNext == x' = x + 1 /\\ TLCSet(1, x)")
    assert tlc("-Dtlc2.TLC.stopAfter=1", "-simulate", "-depth", -1, "Spec")[0] == 0
    exit_code, output = tlc("-Dtlc2.TLC.stopAfter=1", "Spec")
    assert exit_code == 255 and SUCCESS not in output


def test_the_spec_can_end_an_unbounded_simulation(tlc, write_spec):
    write_spec('VARIABLE x\nInit == x = 0\nNext == x\' = x + 1 /\\ TLCSet("exit", x = 5)')
    exit_code, output = tlc("-simulate", "-depth", 9, "Spec")
    assert exit_code == 0 and "10 states checked, 1 traces generated" in output


def test_simulation_writes_each_walk_of_each_worker(tlc, tmp_path):
    flags = "-simulate num=2,file=out/walk -workers 2 -depth 3 -seed -5 Dial"
    assert tlc(*flags.split(), config="SPECIFICATION Spec")[0] == 0
    walks = {path.name: path.read_text() for path in (tmp_path / "out").iterdir()}
    assert sorted(walks) == ["walk_0_0", "walk_0_1", "walk_1_0", "walk_1_1"]
    assert re.findall(r"MODULE \w+|STATE_\d", walks["walk_1_1"]) == [
        "MODULE walk_1_1",
        *(f"STATE_{number}" for number in range(1, 5)),
    ]


def test_print_goes_to_standard_output_or_to_the_user_file(tlc, tmp_path):
    expected = '<<"at", 0>>\n"turning"  TRUE\n<<"at", 1>>\n'
    assert expected in tlc("Dial", config="INIT Init NEXT PrintingNext")[1]
    assert "turning" not in tlc("-userFile", "user.txt", "Dial")[1]
    assert (tmp_path / "user.txt").read_text().startswith(expected)


def test_a_large_search_prints_each_value_once(tlc, write_spec):
    exit_code, output = tlc(write_spec(GRID, "INIT Init NEXT Next INVARIANT Corner PROPERTY Recurs"))
    assert (exit_code, output.count('<<"edge", 150>>'), output.count('"corner"')) == (0, 1, 1)


def test_dumped_trace_equals_that_of_tlc_and_can_be_loaded(tlc, tmp_path):
    config = "SPECIFICATION Spec INVARIANT Small ALIAS Shown"
    assert (
        tlc("-dumpTrace", "json", "trace.json", "-dumptrace", "tlc", "t.tlc", "Dial", config=config)[0] == 12
    )
    expected = json.loads((TEST_DIRECTORY / "traces/tlc-alias-primes.json").read_text())
    assert json.loads((tmp_path / "trace.json").read_text())["counterexample"] == expected["counterexample"]
    exit_code, output = tlc("-loadTrace", "json", "trace.json", "Dial")
    assert exit_code == 12 and "Invariant Small is violated." in output


def test_dump_has_the_states_and_the_labeled_steps(tlc, tmp_path):
    assert tlc("-dump", "states", "Dial", config="SPECIFICATION Spec")[0] == 0
    assert re.findall(r"State (\d):\n/\\ position = (\d)", (tmp_path / "states.dump").read_text()) == [
        (str(position + 1), str(position)) for position in range(4)
    ]
    assert tlc("-dump", "dot,actionlabels,colorize", "graph", "Dial")[0] == 0
    graph = (tmp_path / "graph.dot").read_text()
    edges = re.findall(r'(\d) -> (\d) \[label="([^"]*)"', graph)
    assert edges == [("1", "2", "Turn(1)"), ("2", "3", "Turn(1)"), ("3", "4", "Turn(1)"), ("4", "2", "Reset")]
    assert graph.count("style = filled]") == 2


@pytest.mark.parametrize(("strategy", "expected"), [("default", 13), ("final", 12)])
def test_lncheck_final_looks_for_lassos_only_after_the_search(
    tlc, write_spec, monkeypatch, strategy, expected
):
    tuning = SearchTuning(progress_seconds=0, first_liveness_check_states=1)
    for module in ("level_search", "liveness"):
        monkeypatch.setattr(f"smtmc.engines.bfs.{module}.TUNING", tuning)
    body = "VARIABLE x\nInit == x = 0\nNext == x' = x + 1\nSmall == x < 9\nNegative == <>(x < 0)"
    write_spec(body, "INIT Init NEXT Next INVARIANT Small PROPERTY Negative")
    assert tlc("-lncheck", strategy, "-dump", "states", "Spec")[0] == expected


def test_a_string_cannot_forge_a_frame(tlc, write_spec):
    body = 'VARIABLE x\nInit == x = "@!@!@ENDMSG 2107 @!@!@"\nNext == FALSE\nEmpty == x = ""'
    _, output = tlc("-tool", write_spec(body, "INIT Init NEXT Next INVARIANT Empty"))
    assert output.count("@!@!@ENDMSG 2107") == 1


@pytest.mark.parametrize(("alias", "file"), [("Shown", "primes"), ("Doubled", "intervals")])
def test_replay_reads_a_tlc_dump_with_an_alias(tmp_path, alias, file):
    (config := tmp_path / "Dial.cfg").write_text(f"SPECIFICATION Spec INVARIANT Small ALIAS {alias}")
    spec, text = (
        Path(__file__).with_name("Dial.tla"),
        (TEST_DIRECTORY / f"traces/tlc-alias-{file}.json").read_text(),
    )
    result = smtmc.replay(spec, json.loads(text), config=config)
    assert result.property == "Small" and [step.state["position"] for step in result.trace.steps] == [1, 2, 3]
    for old, new in ('"position":6', '"position":3'), ('"next":2', '"next":1'), ("1..2", "1..3"):
        if old in text:
            assert smtmc.replay(spec, json.loads(text.replace(old, new)), config=config).kind == "mismatch"
