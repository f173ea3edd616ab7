import re

from hypothesis import given, settings
from hypothesis import strategies as st

from smtmc.model.order import Order
from smtmc.model.values import Fn, make_function_value
from smtmc.result.result import Result, Step, Trace
from smtmc.result.text import format_result_lines
from smtmc.result.wrapping import wrap_text

STRING_PATTERN = re.compile(r'"(?:[^"\\]|\\.)*"')
VALUES = st.recursive(
    st.integers(-99, 99) | st.sampled_from(['a, "b"', "<<[", "} |-> ", "it's"]),
    lambda items: (
        st.frozensets(items, max_size=4)
        | st.lists(items, max_size=4).map(tuple)
        | st.dictionaries(st.sampled_from(["key", "term"]) | items, items, max_size=3).map(
            make_function_value
        )
    ),
    max_leaves=20,
)


@settings(max_examples=60)
@given(VALUES, st.integers(10, 60))
def test_wrapping_changes_only_the_spaces_between_tokens(value, width):
    text = Order().format_value(value)
    wrapped = "\n".join(wrap_text(text, width))
    assert "".join(wrapped.split()) == "".join(text.split())
    assert STRING_PATTERN.findall(wrapped) == STRING_PATTERN.findall(text)


def test_python_records_are_wrapped_at_their_fields():
    assert wrap_text("Node(name='a, (b', log=(1, 2, 3), peers=frozenset())", 30) == [
        "Node( name='a, (b',",
        "      log=(1, 2, 3),",
        "      peers=frozenset() )",
    ]


def test_a_long_record_in_a_trace_has_a_line_for_each_field():
    state = {"node": Fn(log=tuple(range(100, 112)), role="leader", votes=Fn({0: "yes"}))}
    result = Result("violated", "", trace=Trace((Step("Init", state),)))
    assert [line.text for line in format_result_lines(result, width=50)][2:7] == [
        "    node = [ log |->",
        "                 << 100, 101, 102, 103, 104, 105,",
        "                    106, 107, 108, 109, 110,",
        "                    111 >>,",
        '             role |-> "leader",',
    ]
