import json
import time
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

import smtmc
from smtmc.model.errors import ConfigError
from smtmc.result.result import get_exit_code
from smtmc.suites.cases import read_suite
from smtmc.suites.cluster import _CaseBundle, _run_bundle

INFINITE_SPEC = "VARIABLE x\nInit == x = 0\nNext == x' = x + 1"


@pytest.fixture
def write_suite(tmp_path, counter):
    def write_suite(*cases, header='[defaults]\nspec = "Counter.tla"\ncommand = "bfs"\n'):
        path = tmp_path / "a.suite.toml"
        path.write_text(
            header + "".join(f"[[case]]\n{case.replace('; ', chr(10))}\n" for case in cases), "utf-8"
        )
        return path

    return write_suite


def get_verdicts(result):
    return {outcome.name: outcome.verdict for outcome in result.properties}


def test_pull_request_suite_passes(models):
    result = smtmc.suite(models.parent / "checks/pull-request.suite.toml")
    assert [outcome for outcome in result.properties if outcome.verdict != "holds"] == []
    assert get_exit_code(result) == 0 and len(result.properties) >= 17


def test_nightly_suite_names_existing_specs(models):
    assert all(case.spec.is_file() for case in read_suite(models.parent / "checks/nightly.suite.toml"))


def test_suite_continues_after_failures_and_reports_each_case(write_suite, write_spec, cli, tmp_path):
    write_spec(INFINITE_SPEC, name="Infinite")
    suite = write_suite(
        'name = "limit"; matrix = { Limit = [3, 4] }; expect = "holds"',
        'name = "bug"; expect = { verdict = "violated", property = "Small", length = 4 }',
        'name = "count"; constants = { Limit = 9 }; expect = { verdict = "holds", distinct = 5 }',
        'name = "slow"; spec = "Infinite.tla"; engine = "reference"; timeout = 0.5; expect = "holds"',
        'name = "../<a>&\\u001b"; spec = "Missing.tla"; expect = { verdict = "error", kind = "config" }',
        'name = "typo"; bonud = 3; expect = "violated"',
    )
    process = cli("suite", suite, "--junit", "out.xml", "--counterexamples", "traces/nested", "--json")
    assert (process.returncode, process.json["message"]) == (
        1,
        "2 of 7 cases as expected, 4 failed, 1 undecided",
    )
    report = ElementTree.parse(tmp_path / "out.xml").find("testsuite")
    assert [report.get(key) for key in ("tests", "failures", "errors")] == ["7", "2", "3"]
    assert {case.get("name"): case[0].tag for case in report} == {
        "limit[Limit=3]": "failure",
        "limit[Limit=4]": "system-out",
        "bug": "system-out",
        "count": "failure",
        "slow": "error",
        "../<a>&\\x1b": "error",
        "typo": "error",
    }
    assert report[3][0].get("message") == "expected distinct 5, but got 4"
    assert "did you mean bound?" in report[6][0].get("message")
    trace_paths = sorted((tmp_path / "traces/nested").iterdir())
    assert [len(json.loads(path.read_text())["states"]) for path in trace_paths] == [4, 4]


def test_suite_timeout_returns_unknown(write_suite, write_spec):
    write_spec(INFINITE_SPEC, name="Infinite")
    cases = (
        f'name = "{name}"; spec = "Infinite.tla"; engine = "reference"; expect = "holds"' for name in "ab"
    )
    previous_children = psutil.Process().children()
    result = smtmc.suite(write_suite(*cases), timeout=0.5, workers=1)
    assert (get_exit_code(result), get_verdicts(result)) == (3, {"a": "unknown", "b": "unknown"})
    assert set(psutil.Process().children()) <= set(previous_children)


@pytest.mark.parametrize(
    ("case", "expected_message"),
    [
        ('name = "a"', "case 1 (a): expect is missing"),
        ('name = "a"; expect = "hold"', "did you mean holds?"),
        ('name = "a"; expect = { verdict = "holds", distnict = 1 }', "did you mean distinct?"),
        ('name = "a"; expect = { verdict = "unknown", kind = "limit" }', "never a pass"),
        ('name = "a"; expect = "error"', "give its kind"),
        ('name = "a"; expect = "holds"; matrix = { N = [] }', "empty list"),
        ('name = "a"; expect = "holds"; matrix = { N = [1, 1] }', "2 cases are named 'a[N=1]'"),
        ('name = "a"; expect = "holds"; command = "suite"', "there is no command"),
        ('name = "a"; expect = "holds"; save = "x"', "cannot set save"),
        ('name = "a', "line 5"),
    ],
)
def test_invalid_suite_is_rejected(write_suite, case, expected_message):
    result = smtmc.suite(write_suite(case))
    assert get_exit_code(result) == 151 and expected_message in result.message


def test_suite_with_bom_and_crlf_is_read(write_suite):
    suite = write_suite('name = "é"; expect = "holds"')
    expected = read_suite(suite)
    suite.write_text(suite.read_text("utf-8").rstrip(), "utf-8-sig", newline="\r\n")
    assert read_suite(suite) == expected


KEYS = "name spec command expect matrix constants config libraries trace verdict kind length N".split()  # noqa: SIM905
TOML = st.recursive(
    st.sampled_from(['"holds"', '"replay"', '""', '"\\u0000"', "1", "-1.5", "true", "2020-01-01"]),
    lambda children: (
        st.lists(children, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(st.sampled_from(KEYS), children, max_size=3).map(
            lambda table: "{" + ", ".join(map(" = ".join, table.items())) + "}"
        )
    ),
    max_leaves=6,
)


@given(st.dictionaries(st.sampled_from(KEYS), TOML, max_size=3))
def test_generated_suite_is_read_or_rejected(write_suite, edits):
    case = {"name": '"a"', "expect": '"holds"'} | edits
    suite = write_suite("; ".join(map(" = ".join, case.items())))
    try:
        assert read_suite(suite)
    except ConfigError as error:
        assert str(suite) in error.message


def test_pytest_collects_a_suite(write_suite, pytester):
    suite = write_suite('name = "limit"; matrix = { Limit = [3, 4, 5] }; expect = "holds"')
    run_result = pytester.runpytest_subprocess("-p", "smtmc.suites.plugin", suite.parent)
    run_result.assert_outcomes(passed=2, failed=1)
    run_result.stdout.fnmatch_lines(["expected holds, but got violated*", "State 4: Step(1)"])


def test_cluster_finishes_the_suite_when_a_worker_dies(cluster, write_suite, write_spec, cli, tmp_path):
    address, workers = cluster
    (tmp_path / "shared modules").mkdir()
    write_spec(INFINITE_SPEC, name="Base").rename(tmp_path / "shared modules/Base.tla")
    write_spec("", name="Infinite", extends="Base")
    infinite_case = (
        'spec = "Infinite"; libraries = ["shared modules"]; engine = "reference"; expect = "holds"'
    )
    write_suite(
        *(f'name = "{name}"; timeout = 2; {infinite_case}' for name in "ab"),
        'name = "passes"; matrix = { Limit = [4, 5] }; expect = { verdict = "holds", distinct = 4 }',
        'name = "fails"; expect = { verdict = "violated", length = 4 }',
    )
    with ThreadPoolExecutor() as pool:
        future = pool.submit(cli, "suite", "a.suite.toml", "--cluster", address, "--timeout", 120, "--json")
        while not (busy_workers := [worker for worker in workers if worker.children()]):
            assert not future.done(), future.result().stdout
            time.sleep(0.01)
        # The files have been submitted by now. Deleting them shows that workers read only their copies.
        time.sleep(0.5)
        for path in tmp_path.rglob("*.tla"):
            path.unlink()
        busy_workers[0].kill()
        outcomes = future.result().json["properties"]
    assert [outcome["verdict"] for outcome in outcomes] == ["unknown"] * 2 + ["holds"] * 3
    assert all(outcome["message"].startswith("timed out after 2 s") for outcome in outcomes[:2])


def test_cluster_bundle_has_data_files_and_environment(write_suite, write_spec, tmp_path, monkeypatch):
    write_spec("ASSUME JsonDeserialize(IOEnv.DATA) = 7", "", name="Reader", extends="IOUtils, Json")
    (data_directory := tmp_path / "data").mkdir()
    (data_directory / "seven.json").write_text("7")
    monkeypatch.chdir(data_directory)
    monkeypatch.setenv("DATA", "seven.json")
    [case] = read_suite(write_suite('name = "a"; spec = "Reader"; environment = ["DATA"]; expect = "holds"'))
    bundle = _CaseBundle(case)
    (data_directory / "seven.json").unlink()
    monkeypatch.delenv("DATA")
    result = _run_bundle(bundle)
    assert result.verdict == "holds", result.message
