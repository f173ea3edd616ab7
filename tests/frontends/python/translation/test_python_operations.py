"""Every entry of the operation tables agrees with CPython in value, result type and exception class."""

import copy
import dataclasses
import itertools
import linecache
import os
import random
import zlib
from bisect import bisect_left, bisect_right, insort_right  # noqa: F401
from collections import deque
from collections.abc import Iterator, MappingView
from dataclasses import dataclass
from enum import Enum, Flag, IntEnum, IntFlag, StrEnum
from functools import partial, reduce  # noqa: F401
from heapq import heappop, heappush  # noqa: F401
from typing import NamedTuple

import pytest

from smtmc.evaluator.evaluator import Evaluator
from smtmc.frontends.python.modeling.codec import Codec, get_field_names, get_field_values
from smtmc.frontends.python.translation.core.operand_types import OperandType, get_operand_type
from smtmc.frontends.python.translation.core.shapes import ShapeInference, UntranslatableError
from smtmc.frontends.python.translation.core.symbolic import (
    ClosureValue,
    DictView,
    FunctionScope,
    MutableCell,
    ObjectValue,
    RangeValue,
    RecordValue,
    Stream,
    TupleValue,
    UnknownException,
    get_exception_classes,
    get_python_type,
    get_tuple_items,
    is_concrete,
    make_record,
    make_tuple,
)
from smtmc.frontends.python.translation.datamodel import dispatch, library, streams
from smtmc.frontends.python.translation.datamodel.operations import (
    ANY,
    DATA,
    OVERLOADED,
    RAISING,
    TRANSLATED,
    get_support,
)
from smtmc.frontends.python.translation.translator import translate_to_fixed_point
from smtmc.model.errors import TypeAssumptionError
from smtmc.model.model import Model
from smtmc.model.terms import Const, Var, Variable
from smtmc.model.values import FALSE, TRUE, Fn, get_entries

pytestmark = pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore::DeprecationWarning")


class Color(Enum):
    RED = 1
    BLUE = 2


class Level(IntEnum):
    LOW = 0
    HIGH = 2


class Order(StrEnum):
    BIG = "big"
    EMPTY = ""


class Priority(Enum):
    LOW = 1
    HIGH = 2

    def __lt__(self, other):
        return self.value < other.value


class Permission(Flag):
    READ = 1
    WRITE = 2


class Mode(IntFlag):
    READ = 1


class Pair(NamedTuple):
    x: int
    y: int


class Vector(NamedTuple):
    x: int

    def __add__(self, other):
        return Vector(self.x + other.x)


@dataclass(frozen=True, order=True)
class Point:
    x: int
    y: int = 0


@dataclass(frozen=True)
class Label:
    x: int


@dataclass(frozen=True)
class Sized:
    x: int

    def __len__(self):
        return self.x


class Box:
    def __init__(self, *items):
        self.items = list(items)

    def __len__(self):
        return len(self.items)

    def __iter__(self):
        return iter(self.items)

    def __contains__(self, item):
        return item is None

    def __getitem__(self, key):
        return key

    def __setitem__(self, key, value):
        self.items = [key, value]

    def __delitem__(self, key):
        self.items = [key]


@dataclass
class Cursor(Box):
    items: tuple


@dataclass(frozen=True)
class State:
    flag: bool
    first: int
    second: int
    text: str
    data: bytes
    items: tuple
    elements: frozenset
    mapping: frozendict
    marker: object
    color: Color
    level: Level
    order: Order
    priority: Priority


ENUM_ROWS = [
    (Color.RED, Level.LOW, Order.EMPTY, Priority.HIGH),
    (Color.BLUE, Level.HIGH, Order.BIG, Priority.LOW),
]
MISSING, DELETED = sentinel("MISSING"), sentinel("MISSING")
MAPPING_ROWS = [(frozendict(), MISSING), (frozendict({1: 2}), DELETED), (frozendict({2: 0, -3: 1}), MISSING)]
STATES = [
    State(False, 0, 0, "", b"", (), frozenset(), *MAPPING_ROWS[0], *ENUM_ROWS[0]),
    State(True, 1, 2, "big", b"\1", (1,), frozenset({1}), *MAPPING_ROWS[1], *ENUM_ROWS[1]),
    State(True, 2, -1, "little", b"\2\0", (2, 0), frozenset({0, 2}), *MAPPING_ROWS[2], *ENUM_ROWS[1]),
    State(False, -3, 2, "big", b"abc", (3, -3, 3), frozenset({-3, 4}), *MAPPING_ROWS[2], *ENUM_ROWS[1]),
    State(True, 256, -3, "a", b"\1\1", (1, 2, 0, 256), frozenset({1, 2}), *MAPPING_ROWS[1], *ENUM_ROWS[0]),
]
LIST, DICT, FROZEN_DICT, QUEUE = [1, 0], {1: 2, 0: 3}, frozendict({1: 2, "big": 0}), deque([1])

# For each operand type, expressions that cover its symbolic representations and a constant.
SAMPLES = {
    "NONE": ["None"],
    "BOOL": ["s.flag", "True"],
    "INT": ["s.first", "s.second", "2"],
    "STR": ["s.text", "'big'", "'\\1'"],
    "BYTES": ["s.data", "b'\\1\\2'"],
    "TUPLE": [
        "s.items",
        "(s.first, s.second)",
        "(int,)",
        "()",
        "((s.first, s.data), (2, b''))",
        "(s.data, b'a')",
    ],
    "FROZENSET": ["s.elements", "frozenset({1})"],
    "RANGE": ["range(s.second)", "range(2, -1, -2)"],
    "LIST": ["list(s.items)", "[s.second, s.first]", "LIST", "[(s.first, 1), (s.second, 2)]"],
    "SET": ["set(s.elements)", "{2}", "set()"],
    "BYTEARRAY": ["bytearray(s.data)", "bytearray(b'\\1\\0')"],
    "DICT": [
        "{1: s.first, 2: s.second}",
        "DICT",
        "{}",
        "{s.first: 1, s.second: 2}",
        "{k: k + 1 for k in s.items}",
        "dict(s.mapping)",
    ],
    "FROZENDICT": ["FROZEN_DICT", "s.mapping", "frozendict({s.first: s.second})"],
    "DICT_VIEW": ["{1: s.first, 2: 2}.values()", "DICT.keys()", "{1: s.second}.items()", "s.mapping.items()"],
    "ITERATOR": [
        "iter(s.items)",
        "(6 // k for k in s.items)",
        "(2 // k for k in (1, s.first))",
        "((k, 6 // k) for k in s.items)",
    ],
    "ENUM": ["s.color", "Color.RED"],
    "INT_ENUM": ["s.level", "Level.HIGH"],
    "STR_ENUM": ["s.order", "Order.BIG"],
    "NAMED_TUPLE": ["Pair(s.first, s.second)", "Pair(1, 2)"],
    "DATACLASS": ["Point(s.first, s.second)", "Point(1, 2)", "Label(s.first)"],
    "CUSTOM_ENUM": ["s.priority", "Priority.LOW"],
    "CUSTOM_RECORD": ["Sized(s.second)", "Vector(s.first)"],
    "FUNCTION": ["(lambda k: k == s.second)", "abs", "(lambda k, n=1: k - n)"],
    "CLASS": ["int", "Point"],
    "ENUM_CLASS": ["Level", "Color", "Order"],
    "UNION": ["(int | Point)"],
    "SENTINEL": ["MISSING", "s.marker"],
    "OBJECT": ["Box(s.first, 2)", "Cursor(s.items)"],
    "OTHER": ["1.0", "Permission.READ", "Mode.READ", "QUEUE"],
}
# The other operations are binary operators, functions and methods.
TEMPLATES = {
    "[]": "result = a[b]",
    "[::]": "result = a[b:c:d]",
    "[]=": "a[b] = c; result = None",
    "[:]=": "a[:] = b; result = None",
    "[::]=": "a[b:c] = d; result = None",
    "del[]": "del a[b]; result = None",
    "{**}": "result = {1: 1, **a}",
    "byte": "result = bytes([a])",
    "Enum": "result = a(b)",
    "pairwise": "result = itertools.pairwise(a)",
}
# The result of a lazy operation is also consumed in part and not at all, to check when it raises.
LAZY_OPERATIONS = {"iter", "enumerate", "reversed", "zip", "map", "filter", "pairwise"}
CONSUMERS = ["next(result, None)", "None"]
# The number of sample combinations for each entry. 1000 covers all of them.
SAMPLE_COUNT = int(os.environ.get("SMTMC_TEST_SAMPLE_COUNT", "1"))
SEED = 0
VARIABLES = "abcd"
NAMESPACE = globals() | {"copy": copy, "dataclasses": dataclasses}
RAISES, REFUSED = "raises", "refused"
MUTABLE_TYPES = (list, set, bytearray, dict, Box, Cursor)
CODEC, STATE = Codec(), Variable("state", 0)
SHAPES = ShapeInference()
SHAPES.infer_element_shape(STATES)
FIELD_SHAPES = {
    (cls, name): SHAPES.get_field_shape(cls, name) for cls in (State, bytes) for name in get_field_names(cls)
}


def format_statement(name, positional_count, keywords):
    variables = VARIABLES[:positional_count]
    arguments = [*variables, *map("{}={}".format, keywords, VARIABLES[positional_count:], strict=False)]
    if name in TEMPLATES:
        return TEMPLATES[name]
    if name.startswith("unary"):
        return f"result = {name[-1]}a"
    if name.startswith("."):
        return f"result = a{name}({', '.join(arguments[1:])})"
    if name[0].isalpha() and name not in ("in", "is"):
        return f"result = {name}({', '.join(arguments)})"
    if name.endswith("=") and name not in ("==", "<=", ">="):
        return f"result = a; result {name} b"
    return f"result = a {name} b"


def compile_function(operands, statement):
    """Compile a function that returns the result and the operands, to expose mutation and aliasing."""
    variables = VARIABLES[: len(operands)]
    assignments = "".join(map("{} = {}; ".format, variables, operands, strict=True))
    source = f"def apply_operation(s): {assignments}{statement}; return result, {', '.join(variables)}\n"
    linecache.cache["<operation>"] = (len(source), None, [source], "<operation>")
    exec(compile(source, "<operation>", "exec"), NAMESPACE)
    return NAMESPACE["apply_operation"]


def describe_constant(value):
    """Return immutable data with the value and the type of each component of `value`."""
    cls = type(value)
    if cls in (tuple, frozenset):
        return cls(map(describe_constant, value))
    if cls in (list, bytearray, range, set):
        return cls.__name__, describe_constant(frozenset(value) if cls is set else tuple(value))
    if isinstance(value, Iterator | MappingView):
        return "iterator" if isinstance(value, Iterator) else "view", describe_constant(tuple(value))
    if cls is dict:
        return "dict", describe_constant(tuple(value.items()))
    if cls in (frozendict, sentinel):
        return value
    if isinstance(value, Box):
        return cls.__name__, describe_constant(value.items)
    if get_field_names(cls):
        return make_record(
            cls,
            {name: describe_constant(field_value) for name, field_value in get_field_values(value).items()},
        )
    if get_operand_type(cls) is OperandType.FUNCTION:
        return "function"
    return value if get_operand_type(cls) in DATA | OVERLOADED else repr(value)


def describe_symbolic(execution, value):
    """Return the symbolic counterpart of `describe_constant(value)`."""
    describe_value = partial(execution.dispatch_on_types, partial(describe_symbolic, execution))
    match value:
        case TupleValue(items):
            return make_tuple(map(describe_value, items))
        case RecordValue(cls, field_values):
            return make_record(
                cls, {name: describe_value(field_value) for name, field_value in field_values.items()}
            )
        case MutableCell(cls, content):
            return make_tuple([cls.__name__, describe_value(content)])
        case ObjectValue(cls):
            return make_tuple([cls.__name__, describe_value(execution.translate_attribute(value, "items"))])
        case Stream() | DictView() | RangeValue():
            items = streams.map_stream(execution, streams.create_stream(execution, value), describe_value)
            name = {Stream: "iterator", DictView: "view", RangeValue: "range"}[type(value)]
            return make_tuple(
                [name, streams.collect_tuple(execution, streams.create_iterator(execution, lambda: items))]
            )
        case ClosureValue():
            return "function"
    return describe_constant(value) if is_concrete(value) else value


def describe_outcome(describe_value, result, *operands):
    mutables = [operand for operand in operands if get_python_type(operand) in MUTABLE_TYPES]
    return make_tuple(
        [
            describe_value(result),
            *(make_tuple([describe_value(operand), operand is result]) for operand in mutables),
        ]
    )


def run_in_cpython(function, state):
    try:
        return CODEC.encode_value(describe_outcome(describe_constant, *function(state)))
    except Exception as error:
        return RAISES, type(error).__name__


def describe_exception(exception):
    classes = get_exception_classes(exception)
    return RAISES, None if UnknownException in classes else frozenset(cls.__name__ for cls in classes)


def are_consistent(predicted, actual):
    """A dict of unknown order matches any order, and an exception any of its predicted classes."""
    match predicted, actual:
        case ("raises", classes), ("raises", name):
            return not isinstance(classes, frozenset) or name in classes
        case ("dict", {"items": function}), ("dict", pairs):
            return dict(get_entries(function)) == dict(pairs)
        case Fn(), Fn() if predicted.keys() == actual.keys():
            return all(are_consistent(predicted[key], actual[key]) for key in actual)
        case tuple(), tuple():
            return len(predicted) == len(actual) and all(map(are_consistent, predicted, actual, strict=True))
    return predicted in (actual, REFUSED)


def run_translation(function, is_in_try):
    """Return the outcome in each of `STATES`, or None if `function` is refused."""

    def translate_outcome(execution):
        def describe_results(values):
            describe_value = partial(describe_outcome, partial(describe_symbolic, execution))
            return execution.dispatch_on_types(describe_value, *get_tuple_items(values))

        for (cls, name), shape in FIELD_SHAPES.items():
            execution.shapes.record_field_shape(cls, name, shape)
        state = RecordValue(State, execution.get_fields(execution.wrap_term(Var(STATE), frozenset([State]))))
        execution.scope = FunctionScope(function, frozenset())
        execution.catching_scope = execution.scope if is_in_try else None
        value, failures = execution.collect_failures(
            lambda: execution.dispatch_on_types(describe_results, execution.translate_call(function, state))
        )
        outcomes = [(failure.test, describe_exception(failure.exception)) for failure in failures]
        return execution.factory.make_case(
            [(test, execution.convert_to_term(outcome)) for test, outcome in [*outcomes, (None, value)]]
        )

    try:
        term = translate_to_fixed_point(CODEC, translate_outcome)
    except UntranslatableError:
        return None
    if isinstance(term, Const):
        return [term.value] * len(STATES)
    evaluator = Evaluator(Model("operation", (STATE,), Const(TRUE), Const(FALSE), order=CODEC.order))

    def evaluate_outcome(state):
        try:
            return evaluator.evaluate_term(term, (CODEC.encode_value(state),))
        except TypeAssumptionError:
            return REFUSED

    return list(map(evaluate_outcome, STATES))


def compare_statement(operands, statement):
    """Assert that the translation agrees with CPython. Return the outcomes, or None if it is refused."""
    function = compile_function(operands, statement)
    # Both translations are sampled, by a choice that is the same in each run.
    is_in_try = zlib.crc32(repr((operands, statement)).encode()) % 2
    outcomes = run_translation(function, is_in_try) or (
        run_translation(function, False) if is_in_try else None
    )
    for outcome, state in zip(outcomes or (), STATES, strict=False):
        expected = run_in_cpython(function, state)
        assert are_consistent(outcome, expected), (operands, statement, state, outcome, expected)
    return outcomes


def list_entries(signatures):
    """Yield each combination of positional types, alone and with each type of each keyword."""
    for signature in signatures:
        keywords = signature.keywords | {"x": signature.fields}
        keyword_choices = [
            (),
            *(((name, operand_type),) for name, types in keywords.items() for operand_type in types),
        ]
        for extra_count in range(max(2, 3 - len(signature.positional)) if signature.variadic else 1):
            types = [*signature.positional, *[signature.variadic] * extra_count]
            # Three operands in a variadic call take the same code path as two, so they get no keywords.
            is_long = extra_count and len(types) > 2
            combinations = itertools.product(*types)
            if len(types) == 3 and types[2] | OperandType.ITERATOR is ANY and SAMPLE_COUNT == 1:
                # A value that is only stored does not interact with the other operands.
                prefixes = list(itertools.product(*types[:2]))
                values = list(types[2])
                combinations = [
                    (*prefixes[index % len(prefixes)], values[index % len(values)])
                    for index in range(max(len(prefixes), len(values)))
                ]
            yield from itertools.product(combinations, [()] if is_long else keyword_choices)


def compare_entry(name, positional, keywords, rng):
    """Yield the outcomes for the combinations of samples that are translated, in random order."""
    statement = format_statement(name, len(positional), [keyword for keyword, _ in keywords])
    types = [*positional, *(operand for _, operand in keywords)]
    combinations = list(itertools.product(*(SAMPLES[operand.name] for operand in types)))
    if len(types) == 2 and types[0] is types[1]:
        combinations += [(sample, "a") for sample in SAMPLES[types[0].name]]
    rng.shuffle(combinations)
    # Constant operands do not reach the tables, so they come last.
    for operands in sorted(
        combinations, key=lambda operands: not any("s." in operand for operand in operands)
    ):
        if (outcomes := compare_statement(operands, statement)) is not None:
            for consumer in rng.sample(CONSUMERS, min(SAMPLE_COUNT, 2)) if name in LAZY_OPERATIONS else ():
                compare_statement(operands, f"{statement}; result = {consumer}")
            yield outcomes


@pytest.mark.parametrize("name", TRANSLATED)
def test_translated_entry_agrees_with_cpython(name):
    rng = random.Random(SEED)
    refused_entries = [
        entry
        for entry in list_entries(TRANSLATED[name])
        if not list(itertools.islice(compare_entry(name, *entry, rng), SAMPLE_COUNT))
    ]
    assert refused_entries == []


@pytest.mark.parametrize("name", RAISING)
def test_raising_entry_raises_in_cpython(name):
    rng = random.Random(SEED)
    for entry in list_entries(RAISING[name]):
        assert get_support(name, *entry) == "raising"
        assert {outcome[0] for outcome in next(compare_entry(name, *entry, rng))} == {RAISES}, entry


@pytest.mark.parametrize("name", [*TRANSLATED, "/", "@"])
def test_unlisted_types_are_refused_or_agree_with_cpython(name):
    rng = random.Random(SEED)
    call_shapes = sorted(
        {
            (len(types), tuple(dict(keywords)))
            for types, keywords in list_entries(TRANSLATED.get(name, TRANSLATED["+"]))
        }
    )
    for _ in range(20 * SAMPLE_COUNT):
        positional_count, keywords = rng.choice(call_shapes)
        samples = rng.choices(list(SAMPLES.values()), k=positional_count + len(keywords))
        compare_statement(list(map(rng.choice, samples)), format_statement(name, positional_count, keywords))


def test_each_operand_type_has_samples_of_that_type():
    for operand_type in OperandType:
        for sample in SAMPLES[operand_type.name]:
            value = eval(sample, NAMESPACE | {"s": STATES[1]})
            cls = (
                Stream
                if isinstance(value, Iterator)
                else DictView
                if isinstance(value, MappingView)
                else type(value)
            )
            assert (
                OperandType.OBJECT if isinstance(value, Box) else get_operand_type(cls)
            ) is operand_type, sample


def test_each_function_and_method_is_in_the_table():
    names = {
        *map(library.get_operation_name, library.FUNCTIONS),
        *(f".{name}" for name in library.METHOD_NAMES),
    }
    assert names <= TRANSLATED.keys()


def test_removing_an_entry_refuses_the_operation(monkeypatch):
    """Verify that each operation consults the table."""
    monkeypatch.setattr(
        dispatch,
        "get_support",
        lambda name, *types: "unlisted" if name == removed_name else get_support(name, *types),
    )
    for removed_name, signatures in TRANSLATED.items():
        positional, _ = next(entry for entry in list_entries(signatures) if any(entry[0]))
        operands = [SAMPLES[operand.name][0] for operand in positional]
        operands = ["s.first" if operand == "None" else operand for operand in operands]
        statement = format_statement(removed_name, len(positional), [])
        assert compare_statement(operands, statement) is None, removed_name
