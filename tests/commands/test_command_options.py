"""The command line, the API and suites take the same options."""

from typing import get_args

import pytest

import smtmc
from smtmc.cli.commands import dispatch_command
from smtmc.commands.table import OptionName
from smtmc.result.result import Result
from smtmc.suites.cases import read_suite


@pytest.mark.parametrize("command", [name for name in dispatch_command.commands if name != "tlc"])
def test_api_rejects_each_option_that_the_cli_lacks(counter, command):
    cli_names = {parameter.name for parameter in dispatch_command.commands[command].params}
    arguments = [counter, "trace.json"] if command == "replay" else [counter]
    other_names = set(get_args(OptionName.__value__)) - cli_names
    for name in [*other_names, "simulating", "predicates", "request"]:
        result = getattr(smtmc, command)(*arguments, **{name: 1})
        assert result.kind == "usage" and f"no option {name!r}" in result.message


@pytest.mark.parametrize(
    ("command", "settings", "expected"),
    [
        ("bmc", {"engine": "nonsense", "runs": 5}, "bmc has no option 'engine'; it applies to prove, bfs"),
        ("prove", {"engine": "native"}, "there is no engine 'native'; there are: auto, kind, ic3, spacer"),
        ("bfs", {"max_states": 0}, "invalid max_states=0: expected an integer of at least 1"),
        ("bfs", {"save": 5}, "invalid save=5: expected a path"),
        ("bfs", {"progress": 5}, "invalid progress=5: expected a function"),
        ("bfs", {"timeout": float("nan")}, "invalid timeout=nan: expected a positive number of seconds"),
        ("bmc", {"solver": "yices"}, "expected one of auto, z3, cadical, cvc5"),
        ("bmc", {"bound": -(10**5000)}, "expected an integer of at least 0"),
        ("suite", {"workers": "2"}, "invalid workers='2': expected an integer of at least 1"),
        ("suite", {"timeout": -1}, "invalid timeout=-1"),
    ],
)
def test_usage_error_names_the_expected_value(counter, command, settings, expected):
    result = getattr(smtmc, command)(counter, **settings)
    assert result.kind == "usage" and expected in result.message


def test_suite_default_applies_only_to_commands_that_take_it(counter, tmp_path):
    suite = tmp_path / "a.suite.toml"
    suite.write_text("""
        defaults = { spec = "Counter.tla", bound = 2, engine = "reference", runs = 3, allow_vacuous = true }
        case = [
            { name = "bmc", command = "bmc", expect = { verdict = "bounded", bound = 2 } },
            { name = "bfs", command = "bfs", expect = { verdict = "violated", engine = "reference" } },
            { name = "replay", command = "replay", trace = "trace.json", expect = "violated" },
            { name = "case option", command = "bfs", bound = 2, expect = "violated" },
        ]
        """)
    smtmc.bfs(counter, save=tmp_path / "trace.json")
    outcomes = smtmc.suite(suite, workers=1).properties
    assert [outcome.verdict for outcome in outcomes] == ["holds", "holds", "holds", "error"]
    assert "bfs has no option 'bound'" in outcomes[-1].message


def test_suite_case_can_expect_a_vacuous_result(tmp_path):
    suite = tmp_path / "a.suite.toml"
    suite.write_text('[[case]]\nname = "a"\nspec = "A"\nexpect = { verdict = "unknown", kind = "vacuous" }')
    [case] = read_suite(suite)
    assert case.compare_result(Result("unknown", "no initial state", kind="vacuous")).verdict == "holds"
    assert case.compare_result(Result("holds", "no violation")).verdict == "violated"
