"""A pass is withdrawn when the translation differs from CPython on the sample."""

from textwrap import dedent

import pytest

import smtmc
from smtmc.commands.translation_validation import run_validated
from smtmc.frontends.python import differential, load_model
from smtmc.frontends.python.translation.translator import Translator
from smtmc.model.request import Request
from smtmc.options import Options
from smtmc.result.result import Outcome, Result

HEADER = """\
from dataclasses import dataclass, replace
from typing import Annotated, Literal
import smtmc

def is_mistranslated(condition):
    return condition

@dataclass(frozen=True)
class State:
    count: int = 0
    noise: tuple = (0, 0, 0)
"""
COUNTER = """
machine = smtmc.Machine(State())

@machine.action
def increment(state):
    if is_mistranslated(state.count == {trigger}):
        {effect}
    return replace(state, count=(state.count + 1) % {size})

@machine.invariant
def is_nonnegative(state):
    return state.count >= 0
"""
NOISE = """
@machine.action(index=range(3), value=range(6))
def set_noise(state, index, value):
    return replace(state, noise=smtmc.updated(state.noise, index, value))
"""
PASSING_COMMANDS = [
    ("bmc", {}),
    ("prove", {}),
    ("prove", {"inductive": ["is_nonnegative"]}),
    ("bfs", {"engine": "native"}),
    ("simulate", {"runs": 10}),
]


@pytest.fixture(autouse=True)
def inject_mistranslation(monkeypatch):
    """Translate each call of `is_mistranslated` as False."""
    initialize = Translator.__init__

    def initialize_with_bug(self, *args):
        initialize(self, *args)
        call = self.translate_call
        self.translate_call = lambda function, /, *args, **keywords: (
            getattr(function, "__name__", "") != "is_mistranslated" and call(function, *args, **keywords)
        )

    monkeypatch.setattr(Translator, "__init__", initialize_with_bug)


@pytest.fixture
def write_model(tmp_path):
    def write_model(*parts):
        path = tmp_path / "model.py"
        path.write_text(HEADER + "".join(map(dedent, parts)))
        return path

    return write_model


def format_counter(effect="return replace(state, count=-1)", trigger=2, size=4):
    return COUNTER.format(effect=effect, trigger=trigger, size=size)


def get_verdicts(result):
    return {outcome.name: outcome.verdict for outcome in result.properties}


@pytest.mark.parametrize(("command", "settings"), PASSING_COMMANDS)
def test_masked_violation_is_replayed(write_model, command, settings):
    result = getattr(smtmc, command)(write_model(format_counter()), **settings)
    assert (result.verdict, result.property, result.replayed) == ("violated", "is_nonnegative", True)
    assert [step.state["count"] for step in result.trace.steps] == [0, 1, 2, -1]
    assert "holds" not in get_verdicts(result).values()


@pytest.mark.parametrize("effect", ["return state", "return State()"])
def test_difference_without_a_violation_is_an_internal_error(write_model, effect):
    result = smtmc.prove(write_model(format_counter(effect)))
    assert (result.verdict, result.kind) == ("error", "internal")
    assert result.place.source == "def increment(state):"
    assert (
        f"increment (line {result.place.line}) differs from CPython for the state (count=2" in result.message
    )
    assert set(get_verdicts(result).values()) <= {"unknown"}


@pytest.mark.parametrize(
    ("effect", "kind"), [("assert False", "assertion"), ("1 // 0", "evaluation"), ("return None", "deadlock")]
)
def test_masked_failure_is_replayed(write_model, effect, kind):
    result = smtmc.bmc(write_model(format_counter(effect)))
    assert (result.kind, len(result.trace.steps), result.replayed) == (kind, 3, True)


@pytest.mark.parametrize(
    ("marker", "kind"),
    [
        ("machine.invariant(lambda state: not is_mistranslated(state.count == 3))", "invariant"),
        ("machine.step_property(lambda old, new: not is_mistranslated(new.count == 0))", "action-property"),
        ("machine.reachable(lambda state: is_mistranslated(state.count == 3))", "internal"),
        ("machine.constraint(lambda state: state.count < 1 or is_mistranslated(True))", "internal"),
        ("machine.leads_to('ends', lambda state: is_mistranslated(True), lambda state: False)", "internal"),
        (
            "@machine.action(value=lambda state: [-1] if is_mistranslated(state.count == 1) else [0])\n"
            "def assign(state, value): return replace(state, count=value)",
            "invariant",
        ),
        (
            "@machine.action\ndef assign(state, value: smtmc.U32):\n"
            "    return replace(state, count=-1) if is_mistranslated(value == 2**32 - 1) else None",
            "invariant",
        ),
    ],
)
def test_each_kind_of_function_is_compared(write_model, marker, kind):
    assert smtmc.prove(write_model(format_counter("pass"), marker)).kind == kind


def test_sample_reaches_a_deep_state_among_many_shallow_states(write_model):
    result = smtmc.bfs(write_model(format_counter(trigger=60, size=64), NOISE), engine="native")
    assert (result.verdict, result.trace.steps[-2].state["count"]) == ("violated", 60)


def test_sample_stays_within_the_bound(write_model):
    path = write_model(format_counter(trigger=6, size=8))
    assert [smtmc.bmc(path, bound=bound).verdict for bound in (5, 7)] == ["bounded", "violated"]


def test_pass_is_withdrawn_when_another_property_is_violated(write_model):
    invariant = """
        @machine.invariant
        def is_zero(state): return state.count == 0
        machine.may_end(lambda state: is_mistranslated(True))
        """
    result = smtmc.prove(write_model(format_counter("pass"), invariant), keep_going=True)
    assert (result.verdict, result.property) == ("violated", "is_zero")
    assert get_verdicts(result) == {"is_nonnegative": "unknown", "is_zero": "violated", "deadlock": "unknown"}
    assert "differs from CPython" in result.warnings[-1]


def test_no_partial_result_has_an_unvalidated_pass(write_model):
    def run_engine(model, options, progress):
        progress(Result("unknown", "", "limit", properties=(Outcome("is_nonnegative", "holds"),)))
        return Result("holds", "", properties=(Outcome("is_nonnegative", "holds"),))

    reports = []
    run_validated(run_engine, load_model(Request(write_model(format_counter()))), Options(), reports.append)
    assert [get_verdicts(report)["is_nonnegative"] for report in reports] == ["violated", "unknown"]


@pytest.mark.parametrize(
    ("parameters", "condition"),
    [
        ("value: smtmc.U8", "value == 77"),
        ("value: smtmc.U64", "value == 2**64 - 1"),
        ("value: smtmc.U64", "value == 2**31"),
        ("value: Annotated[int, range(-9000, 9000, 3)]", "value == -3"),
        ("first: smtmc.U32, second: smtmc.U32", "first == second > 2**20"),
        ("data: Annotated[bytes, range(9)]", "len(data) == 7 and data[3] == 255"),
        ("pair: tuple[smtmc.U16 | None, Literal['a', 1]]", "pair[0] is None"),
        ("", "True"),
    ],
)
def test_proofs_are_called_on_boundary_values(write_model, parameters, condition):
    path = write_model(
        f"@smtmc.proof\ndef check({parameters}):\n    assert not is_mistranslated({condition})"
    )
    result = smtmc.prove(path)
    assert (result.verdict, result.property, result.replayed) == ("violated", "check", True)


def test_suite_fails_on_a_mistranslation(write_model, tmp_path):
    write_model(format_counter())
    suite = tmp_path / "model.suite.toml"
    suite.write_text(
        'version = 1\n[[case]]\nname = "counter"\nspec = "model.py"\ncommand = "prove"\nexpect = "holds"\n'
    )
    assert smtmc.suite(suite).kind == "suite"


def test_sampling_is_skipped_without_a_translation(write_model, counter, monkeypatch):
    monkeypatch.delattr(differential.DifferentialTest, "compare_samples")
    assert smtmc.bmc(counter, constants={"Limit": 4}).verdict == "bounded"
    assert smtmc.bfs(write_model(format_counter("pass")), engine="reference").verdict == "holds"
    assert smtmc.bmc(write_model(format_counter("pass", size="int(float(4))"))).verdict == "bounded"
    assert smtmc.bmc(write_model(format_counter("pass"))).kind == "internal"


def test_sample_is_deterministic_and_bounded_on_growing_values(write_model):
    text = """
        machine = smtmc.Machine(State(2))
        @machine.action(increment=range(3))
        def square(state, increment):
            return replace(state, count=state.count * state.count + increment)
        """
    model = load_model(Request(write_model(text)))
    samples = []
    for _ in range(2):
        test = differential.DifferentialTest(model, 0, 1000, None)
        test.compare_samples()
        samples.append([node.state for node in test.nodes])
    assert samples[0] == samples[1] and 10 < len(samples[0]) < 1000
