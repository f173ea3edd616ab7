"""Sets with many possible members, of which few are present at once."""

import pytest

import smtmc
from smtmc.encoder.circuit_encoder import EncodingOptions
from smtmc.encoder.layout_refiner import LayoutRefiner
from smtmc.encoder.tuning import EncoderTuning
from smtmc.frontends import tla
from smtmc.model.errors import UnsupportedError
from smtmc.model.request import Request

CONFIG = "INIT Init NEXT Next CHECK_DEADLOCK FALSE"
# The window has 5 of 20 possible members, and 6 in its last state.
WINDOW = """
    VARIABLES start, chosen
    Window == start..(start + IF start = 15 THEN 5 ELSE 4)
    Init == start = 1 /\\ chosen = 0
    Next == \\/ start < 15 /\\ start' = start + 1 /\\ chosen' = 0
            \\/ \\E s \\in {s \\in SUBSET Window : start \\in s} : chosen' = Cardinality(s) /\\ start' = start
    Partial == chosen < 6
    """


def test_subset_has_a_choice_bit_for_each_rank(write_spec):
    path = write_spec(WINDOW, CONFIG)
    circuit = LayoutRefiner(tla.load_model(Request(path)), EncodingOptions(), 20).build_validated_circuit()
    assert len(circuit.choices) == 6
    native, reference = (smtmc.bfs(path, engine=engine) for engine in ("native", "reference"))
    assert (native.distinct, native.generated) == (reference.distinct, reference.generated)


def test_subset_larger_than_any_sampled_one_is_found(write_spec, monkeypatch):
    monkeypatch.setattr(
        "smtmc.encoder.layout_refiner.TUNING", EncoderTuning(validation_rounds=0, max_sampled_states=0)
    )
    body = """
        VARIABLES s, chosen
        Init == s \\in {{i} : i \\in 1..12} /\\ chosen \\in 0..3
        Next == \\/ \\E i \\in 1..12 : s' = s \\cup {i} /\\ chosen' = chosen
                \\/ \\E t \\in SUBSET s : chosen' = Cardinality(t) /\\ s' = s
                \\/ chosen' = Len(SelectSeq([i \\in 1..12 |-> i], LAMBDA i : i \\in s)) /\\ s' = s
        Small == chosen < 4
        """
    result = smtmc.bmc(write_spec(body, f"{CONFIG} INVARIANT Small"), bound=4)
    assert (result.verdict, len(result.trace.steps)) == ("violated", 5)


@pytest.mark.parametrize(
    ("action", "verdict"),
    [
        ("\\E m \\in s : m % 2 = 1 /\\ m > 36 /\\ x < m /\\ x' = m", "violated"),
        ("x' = Cardinality({m \\in s : m > 1 /\\ m < 39 /\\ m > x})", "violated"),
        ("\\E m \\in s : m > 36 /\\ 1 \\div (m - 37) = 5 /\\ x' = m", "error"),
    ],
)
def test_staged_conjuncts_keep_their_values_and_errors(write_spec, action, verdict):
    body = f"""
        VARIABLES s, x
        Init == s \\in {{{{}}, 1..40}} /\\ x = 0
        Next == s' = s /\\ {action}
        Inv == x # 37
        """
    assert smtmc.bmc(write_spec(body, f"{CONFIG} INVARIANT Inv"), bound=1).verdict == verdict


def test_too_many_gates_error_names_the_most_expensive_term(write_spec):
    body = """
        VARIABLES x, y
        Init == x \\in 0..1000000 /\\ y = 0
        Next == y' = x * x /\\ x' = x
        """
    refiner = LayoutRefiner(tla.load_model(Request(write_spec(body, CONFIG))), EncodingOptions(), 1)
    with pytest.raises(
        UnsupportedError, match=r"too many gates.*\n  \d+% of the work .* for `.*\* x .*\.tla:"
    ):
        refiner.build_circuit(max_work=1000)


def test_a_selection_that_is_empty_in_every_sample(write_spec):
    body = """
        VARIABLES left, right
        Init == left = [i \\in 1..40 |-> 0] /\\ right = left
        Next == \\E i \\in 1..40 : left' = [left EXCEPT ![i] = 1 - @] /\\ right' = [right EXCEPT ![i] = 1 - @]
        Inv == SelectSeq([i \\in 1..40 |-> i], LAMBDA i : left[i] # right[i]) = <<>>
        """
    assert smtmc.bmc(write_spec(body, "INIT Init NEXT Next INVARIANT Inv"), bound=2).verdict == "bounded"
