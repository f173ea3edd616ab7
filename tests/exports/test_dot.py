import shutil
import subprocess
from xml.etree import ElementTree

import pytest

import smtmc


def test_graph_contains_every_state_and_transition(models):
    text = smtmc.export(models / "LeaseClock.tla", format="dot").files[".dot"].decode()
    assert (text.count("now = "), text.count(" -> "), text.count("peripheries")) == (470, 1035, 1)


def test_graph_is_written_to_stdout_or_output_file(cli, counter, tmp_path):
    process = cli("export", "--format", "dot")
    assert process.returncode == 0 and '4 [label="x = 3\\lviolates Small\\l", color=red' in process.stdout
    assert cli("export", "--format", "dot", "-o", "graph.dot").stdout == "exported: 4 states and 4 steps\n"
    assert (tmp_path / "graph.dot").read_text() == process.stdout


def test_graph_above_max_states_is_not_written(cli, counter, tmp_path):
    assert cli("export", "--format", "dot", "--max-states", 3, "-o", "graph.dot").returncode == 3
    assert not (tmp_path / "graph.dot").exists()


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_labels_are_escaped_for_graphviz(write_spec):
    literal = r'"\"]; a -> b &lt; \\N <b>\\"'
    spec = write_spec(f"VARIABLE x\nInit == x = {literal}\nNext == x' = x")
    process = subprocess.run(["dot", "-Tsvg"], input=smtmc.export(spec).files[".dot"], capture_output=True)
    texts = ElementTree.fromstring(process.stdout).iterfind(".//{*}text")
    assert [text.text for text in texts] == [f"x = {literal}", "Next"]


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_labels_longer_than_its_string_limit(write_spec):
    literal = '"' + "é&" * 9000 + '"'
    spec = write_spec(f"VARIABLES x, y\nInit == x = {literal} /\\ y = 1..4000\nNext == UNCHANGED <<x, y>>")
    process = subprocess.run(["dot", "-Tsvg"], input=smtmc.export(spec).files[".dot"], capture_output=True)
    drawn = "".join(text.text for text in ElementTree.fromstring(process.stdout).iterfind(".//{*}text"))
    numbers = ",".join(map(str, range(1, 4001)))
    assert "".join(drawn.split()) == f"x={literal}y={{{numbers}}}Next"
