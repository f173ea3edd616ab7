"""Settings of constants that would silently change what is checked."""

import pytest

import smtmc
from smtmc.frontends.tla import load_model
from smtmc.model.errors import ConfigError
from smtmc.model.request import Request

BODY = r"""
    CONSTANTS Mode, IsChecked, Size, Names, Nodes, Faulty, Limit
    MaxCount == 2
    Max == MaxCount + 1
    Labels == {"low"} \cup {"high"}
    IsLarge == Size > 3
    Nil == CHOOSE value : value \notin Nodes
    """
CONFIG = """CONSTANTS Mode = "safe" IsChecked = TRUE Size = 3 Names = {"a", "b"} Nodes = {n1, n2}
    Faulty = {} Limit <- Max Unbounded = Unbounded """


@pytest.mark.parametrize(
    ("name", "text", "expected_hint"),
    [
        ("Mode", "buggy", """'"buggy"'"""),
        ("Mode", "Mode", """'"Mode"'"""),
        ("IsChecked", "False", "TRUE or FALSE"),
        ("IsChecked", "no", "TRUE or FALSE"),
        ("Size", "1O", "digits"),
        ("Names", "{a, b}", """'"a"'"""),
        ("Names", '{"a", {c}}', """'"c"'"""),
        ("Faulty", "{a}", """'"a"'"""),
        ("Limit", "many", "digits"),
        ("MaxCount", "many", "digits"),
        ("Labels", "{medium}", """'"medium"'"""),
        ("IsLarge", "yes", "TRUE or FALSE"),
    ],
)
def test_override_rejects_model_value_of_wrong_type(write_spec, name, text, expected_hint):
    with pytest.raises(ConfigError, match=expected_hint):
        load_model(Request(write_spec(BODY, CONFIG), constants=((name, text),)))


@pytest.mark.parametrize(
    ("name", "text"),
    [("Mode", '"buggy"'), ("Nodes", "{a, n3}"), ("Faulty", "{n3}"), ("Size", "Unbounded"), ("Nil", "Nil")],
)
def test_override_accepts_expected_model_values(write_spec, name, text):
    assert load_model(Request(write_spec(BODY, CONFIG), constants=((name, text),))).constants[name]


def test_api_and_suite_reject_unquoted_string(write_spec, tmp_path):
    assert smtmc.bfs(write_spec(BODY, CONFIG), constants={"Mode": "buggy"}).kind == "config"
    suite = tmp_path / "modes.suite.toml"
    suite.write_text(
        '[[case]]\nname = "a"\nspec = "Spec.tla"\nconstants = {Mode = "buggy"}\nexpect = "holds"'
    )
    (case,) = smtmc.suite(suite).properties
    assert case.verdict != "holds" and "new model value" in case.message


@pytest.mark.parametrize(
    ("setting", "expected_hint"),
    [
        ("MaxCuont = 9", "did you mean MaxCount"),
        ("maxcount = 9", "did you mean MaxCount"),
        ("Mxa = 9", "did you mean Max"),
        ("IsLarge = False", "TRUE or FALSE"),
    ],
)
def test_config_rejects_misspelled_setting(write_spec, setting, expected_hint):
    with pytest.raises(ConfigError, match=expected_hint) as exception_info:
        load_model(Request(write_spec(BODY, CONFIG + setting)))
    assert exception_info.value.location.line == 2


@pytest.mark.parametrize("setting", ["Node = Node", "False = False IsLarge = False"])
def test_config_accepts_model_value_declaration(write_spec, setting):
    assert load_model(Request(write_spec(BODY, CONFIG + setting))).warnings == ()
