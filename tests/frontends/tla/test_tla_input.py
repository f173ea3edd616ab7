"""Invalid input raises a located error, and encodings and line endings do not change a spec's meaning."""

import re
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smtmc.evaluator.evaluator import Evaluator
from smtmc.frontends.tla import load_model
from smtmc.model.errors import SmtmcError
from smtmc.model.request import Request

BASE_MODULE = "VARIABLE x\nInit == x = 0\nNext == x' = x\n"
SPEC = """---- MODULE Spec ----
EXTENDS Integers
CONSTANT Limit
VARIABLE x
(* --algorithm unfinished { ==== *)
Twice(F(_), v) == F(F(v))
Init ==
        \\/ /\\ x = 1 \\* one
           /\\ x < 0
        \\/ x \\in {Twice(LAMBDA n : n + 1, Limit)}
Next == LET r == [f |-> x] IN x' = [r EXCEPT !.f = @ + 1].f
Spec == Init /\\ [][Next]_x /\\ WF_x(Next)
Live == \\A n \\in 1..2 : <>(x > n)
====
"""
CONFIG = """SPECIFICATION Spec
CONSTANTS Limit = 3 \\* three
          Other = {a, "b"}
PROPERTY Live
CHECK_DEADLOCK FALSE
"""


def capture_load_error(path):
    with pytest.raises(SmtmcError) as exception_info:
        load_model(Request(path))
    return exception_info.value


@pytest.mark.parametrize(
    ("line", "column", "message"),
    [
        ("A == Nxet", 6, "Nxet is not defined; did you mean Next?"),
        ("A == Len(1, 2)", 6, "Len takes 1 argument, but is given 2"),
        ("A == {Len}", 7, "Len takes 1 argument, but is given 0"),
        ("Init == 1", 1, "Init is already defined at"),
        ("A == \\E x \\in {} : TRUE", 9, "x is already defined"),
        ("A == SelectSeq(<<>>, Init)", 22, "an operator that takes 1 argument is expected"),
        ("A == Len(LAMBDA v : v)", 10, "a LAMBDA can only be"),
        ("A == RandomSubset(1, {})", 6, "add Randomization to EXTENDS"),
        ("A == @", 6, "only in the new value of an EXCEPT"),
        ("A == TRUE /\\ TRUE \\/ TRUE", 19, "add parentheses"),
        ("A == [f |-> 1, f |-> 2]", 16, "the field f is given twice"),
        ("A == Init!7", 11, "names no part"),
        ("A == (1 + 2 B == 1", 13, "the ( on line 6 has had no ) yet"),
        ("A = 1", 5, "a definition is written with =="),
        ("A == 1 (* open", 8, "this comment is never closed"),
        ("A == (* é *)\t“a”", 14, "U+201C"),
        ('A == "\\q"', 6, "is not an escape"),
        ("RECURSIVE A(_)", 11, "never defined"),
        ("INSTANCE Sequense", 10, "did you mean Sequences?"),
        ("INSTANCE Spec", 10, "depends on itself"),
        ("INSTANCE Naturals WITH y <- 1", 24, "Naturals declares no y"),
        ("ASSUME x = 1", 1, "cannot depend on variables"),
        ("ASSUME (x')' = 1", 9, "can be at most an expression over one state"),
        ("ASSUME [](x' = 1)", 8, "only in the form [][A]_v"),
    ],
)
def test_module_error_reports_location(write_spec, line, column, message):
    error = capture_load_error(write_spec(BASE_MODULE + line))
    assert (error.kind, error.location.line, error.location.column, error.location.source) == (
        "parse",
        6,
        column,
        line,
    )
    assert message in error.message


@pytest.mark.parametrize(
    ("line", "column", "message"),
    [
        ("INVARIANT Nxet", 11, "did you mean Next?"),
        ("INVARIENT Init", 1, "did you mean INVARIANT?"),
        ("INVARIANT Init, Init", 15, "separate names with spaces"),
        ("INVARIANT Next", 11, "but it is an action"),
        ("INVARIANT Len", 11, "takes arguments"),
        ("INIT Init", 1, "INIT is given twice"),
        ("CHECK_DEADLOCK no", 16, "TRUE or FALSE"),
        ("CONSTANT x = 1", 10, "x is a variable"),
        ("CONSTANT A = <<1>>", 14, "define it in the spec and use <-"),
        ("CONSTANT A = {1", 16, "expected }"),
        ("CONSTANT Len <- Init", 17, "and so must its replacement"),
        ("CONSTANT Nat <- [Nope] Init", 18, "does not use a module Nope"),
        ("(* open", 1, "never closed"),
    ],
)
def test_config_error_reports_location(write_spec, line, column, message):
    error = capture_load_error(write_spec(BASE_MODULE, f"INIT Init NEXT Next\n{line}"))
    assert (error.kind, error.location.line, error.location.column, error.location.source) == (
        "config",
        2,
        column,
        line,
    )
    assert message in error.message


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Init", "no conjunct of the form [][Next]_v"),
        ("[][Next]_x", "no initial predicate"),
        ("Init /\\ [][Next]_x /\\ []Init", "can have one conjunct [][Next]_v"),
        ("Init /\\ [][Next]_x /\\ Next", "an action cannot be joined"),
        ("Init /\\ [][Next]_x /\\ ENABLED <>Init", "can be at most an action"),
    ],
)
def test_malformed_specification_is_rejected(write_spec, formula, message):
    assert (
        message
        in capture_load_error(write_spec(f"{BASE_MODULE}Spec == {formula}", "SPECIFICATION Spec")).message
    )


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("A == " + "(" * 1100 + "1" + ")" * 1100, "nested"),
        ("A == " + "/\\ " * 2000 + "TRUE", "nested more than"),
        ("THEOREM TRUE\n" + "".join(f"<{level}>1. TRUE\n" for level in range(1, 400)), "proofs are nested"),
        ("A == {" + "1, " * 30_000 + "1}", "too long"),
        ("A == " + "9" * 5000, "digits"),
        ("\\* " + "x" * (5 << 20), "larger than the limit"),
        ("RECURSIVE R(_)\nR(F(_)) == R(LAMBDA v : F(v))\nASSUME R(Len)", "new operators"),
    ],
    ids=["brackets", "bullets", "proofs", "line", "number", "file", "operators"],
)
def test_input_beyond_limit_is_rejected(write_spec, body, message):
    error = capture_load_error(write_spec(body, ""))
    assert error.kind == "unsupported"
    assert message in error.message


def test_cyclic_override_is_rejected(write_spec):
    path = write_spec("A == 1 + 1\nB == A + 1\nASSUME A = 3", "CONSTANT A <- B")
    assert "is defined in terms of itself" in capture_load_error(path).message


ENCODERS_BY_FORMAT = {
    "UTF-8": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "tabs": lambda text: text.replace("\n        \\/", "\n\t\\/").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "non-ASCII comments": lambda text: (
        text.replace("\\*", "\\* é ∧ 😀").replace("     /\\", "(*é*)/\\").encode()
    ),
    "Latin-1 comments": lambda text: text.replace("\\*", "\\* é").encode("latin-1"),
    "surrounding text": lambda text: re.sub(
        r"^(----.*====\n)$", r'A " (*\n\1*) ====', text, flags=re.DOTALL
    ).encode(),
}


def write_encoded_spec(directory, encode):
    directory.mkdir()
    (directory / "Spec.cfg").write_bytes(encode(CONFIG))
    (directory / "Spec.tla").write_bytes(encode(SPEC))
    return directory / "Spec.tla"


@pytest.mark.parametrize("file_format", ENCODERS_BY_FORMAT)
def test_loader_accepts_file_format(tmp_path, file_format):
    model = load_model(Request(write_encoded_spec(tmp_path / "a dïrectory", ENCODERS_BY_FORMAT[file_format])))
    assert list(Evaluator(model).generate_initial_states()) == [(5,)]
    assert [check.kind for check in model.checks] == ["liveness"]


def test_utf16_error_names_encoding(tmp_path):
    assert (
        "UTF-16"
        in capture_load_error(
            write_encoded_spec(tmp_path / "spec", lambda text: text.encode("utf-16"))
        ).message
    )


def split_tokens(text):
    return re.findall(r"\\?\w+|\s+|/\\|\\/|[-=|<>]+|.", text)


def generate_mutants(text, extra_tokens):
    """Return a strategy for `text` with up to three tokens deleted, or replaced from it or `extra_tokens`."""
    tokens = split_tokens(text)
    edits = st.tuples(
        st.integers(0, len(tokens) - 1), st.sampled_from(["", *sorted({*tokens, *extra_tokens.split()})])
    )
    return st.lists(edits, min_size=1, max_size=3).map(
        lambda replacements: "".join(
            dict(replacements).get(index, token) for index, token in enumerate(tokens)
        )
    )


def load_spec_ignoring_errors(directory, spec, config):
    (directory / "Spec.tla").write_text(spec, "utf-8")
    (directory / "Spec.cfg").write_text(config, "utf-8")
    with suppress(SmtmcError):
        load_model(Request(directory / "Spec.tla"))


@settings(max_examples=150)
@given(generate_mutants(SPEC, "' ! !1 :: \\cdot ENABLED UNCHANGED INSTANCE LOCAL RECURSIVE Nat ² \" ---- ∀"))
def test_mutated_module_does_not_crash_loader(tmp_path, spec):
    load_spec_ignoring_errors(tmp_path, spec, CONFIG)


@settings(max_examples=150)
@given(
    generate_mutants(CONFIG, "<- [ ] ( ) ! - Init Next Twice Nat x INIT VIEW + ² (*") | st.text(max_size=30)
)
def test_mutated_config_does_not_crash_loader(tmp_path, config):
    load_spec_ignoring_errors(tmp_path, SPEC, config)
