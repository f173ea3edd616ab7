import itf_py
import pytest

from smtmc.model.errors import SourceLocation
from smtmc.model.order import Order
from smtmc.model.values import NAT, TRUE, Fn, intern_model_value
from smtmc.result.changes import list_changes
from smtmc.result.itf import encode_trace
from smtmc.result.result import Outcome, Result, Step, Trace, get_exit_code
from smtmc.result.text import as_text


def make_trace(*values, loop=None):
    return Trace(tuple(Step("Act", {"x": value}) for value in values), loop)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (1, 1, []),
        (1, TRUE, ["x = TRUE"]),
        (Fn(a=1, b=2), Fn(a=1, b=3), ["x.b = 3"]),
        (Fn({0: Fn(a=(1, 2))}), Fn({0: Fn(a=(1, 3))}), ["x[0].a[2] = 3"]),
        (Fn({"a b": 1}), Fn({"a b": 2}), ['x["a b"] = 2']),
        (frozenset({1, 2}), frozenset({2, 3}), ["x gains {3}", "x loses {1}"]),
        (frozenset({1}), frozenset(), ["x = {}"]),
        ((5,), (5, 6), ["x[2] = 6"]),
        ((5, 6), (6,), ["x = <<6>>"]),
        (Fn({2: 0, 3: 0}), Fn({3: 0, 4: 1}), ["x[4] = 1", "DOMAIN x loses {2}"]),
        (Fn(a=1), Fn(b=1), ["x = [b |-> 1]"]),
    ],
)
def test_changes_name_the_innermost_changed_entry(old, new, expected):
    changes = list_changes({"x": old}, {"x": new}, Order())
    assert [f"{change.path} {change.verb} {change.new}" for change in changes] == expected


@pytest.mark.parametrize(("loop", "ending"), [(1, "Back to state 2: states 2 to 3"), (2, "Stuttering")])
def test_lasso_text_names_the_loop_target(loop, ending):
    assert ending in as_text(Result("violated", "no", "liveness", "P", trace=make_trace(1, 2, 3, loop=loop)))


def test_each_trace_is_shown_once():
    first, second = make_trace(1), make_trace(1, 2)
    outcomes = Outcome("A", "violated", trace=first), Outcome("B", "holds", trace=second)
    text = as_text(Result("violated", "no", "invariant", "A", trace=first, properties=outcomes))
    assert [line for line in text.splitlines() if line.endswith(":")] == [
        "Witness of B:",
        "Counterexample to A:",
    ]


def test_deadlock_trace_is_shown_once():
    outcome = Outcome("deadlock", "violated", "deadlock", trace=make_trace(1))
    result = Result("violated", "no", "deadlock", trace=make_trace(1), properties=(outcome,))
    assert as_text(result).count("State 1") == 1


def test_caret_aligns_with_the_column_after_tabs():
    lines = as_text(
        Result("error", "bad", "parse", place=SourceLocation("A.tla", 3, 6, "\tx = oops"))
    ).splitlines()
    assert lines[:2] == ["parse error: bad", "  at A.tla:3:6"]
    assert lines[3].index("^") == lines[2].index("oops")


def test_control_characters_are_escaped():
    text = as_text(Result("violated", "\x1b[2Jgone", trace=make_trace("\x9b\u202e[red]"), warnings=("a\rb",)))
    assert all(character.isprintable() for character in text.replace("\n", ""))
    assert "\\x1b[2Jgone" in text and "[red]" in text


def test_induction_table_names_the_violating_actions():
    table = {"TypeOK": {"A": "holds", "B": "holds"}, "Safe": {"A": "holds", "B": "violated"}}
    result = Result("unknown", "no", "not-inductive", induction=table)
    assert "Safe    preserved by 1 of 2 actions; broken by B" in as_text(result)
    assert get_exit_code(result) == 3


def test_itf_py_reads_every_value_type():
    value = (
        -(10**30),
        TRUE,
        intern_model_value("m"),
        frozenset({()}),
        Fn({0: 1}),
        Fn(a=1),
        NAT,
    )
    decoded_trace = itf_py.trace_from_json(encode_trace(make_trace(value, loop=0)))
    *simple_values, record, infinite = decoded_trace.states[0].values["x"]
    assert (
        simple_values[:3] == [-(10**30), True, "m"]
        and list(simple_values[3]) == [[]]
        and simple_values[4] == {0: 1}
    )
    assert (record.a, infinite.value, decoded_trace.loop) == (1, "Nat", 0)
