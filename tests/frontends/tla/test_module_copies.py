"""A user's copy of a library module, whose definitions may be stubs for built-in code."""

import pytest

import smtmc


@pytest.mark.parametrize(
    ("module", "definitions", "assumption", "expected"),
    [
        ("Apalache", "Gen(size) == {}", "Gen(2) = {}", "unsupported"),
        ("Apalache", r"Guess(S) == CHOOSE e \in S : TRUE", "Guess({1, 2}) = 1", "assumption"),
        ("Apalache", "RECURSIVE Repeat(_, _, _)\nRepeat(F(_, _), n, x) == 0", "Repeat(+, 2, 0) = 3", None),
        ("Apalache", "Own(n) == n + 1", "Own(1) = 2", None),
        ("CSV", "CSVRead(columns, delimiter, file) == TRUE", 'CSVRead(<<>>, ",", "none.csv") = <<>>', None),
        ("CSV", "CSVRecords(rows) == Len(rows)", "CSVRecords(<<7>>) = 1", None),
        ("IOUtils", "IOSerialize(value, file, compress) == TRUE", "IOSerialize(1, 2, 3)", "unsupported"),
        ("Statistics", "ChiSquare(expected, actual, alpha) == TRUE", "ChiSquare(1, 2, 3)", "unsupported"),
        ("TLCExt", "AssertError(message, value) == TRUE", "AssertError(1, 2)", "unsupported"),
        ("SequencesExt", "SetToSeq(S) == <<>>", "SetToSeq({1}) = <<>>", "assumption"),
        ("SequencesExt", "Contains(s, e) == Head(s) = e", "~Contains(<<1, 2>>, 2)", None),
        ("Variants", "Variant(t, v) == <<t, v>>", "Variant(1, 2) = <<1, 2>>", None),
        ("Variants", "Variant(t, v) == <<t, v>>\nVariantTag(v) == 0", "VariantTag(Variant(1, 2)) = 1", None),
    ],
)
def test_loader_replaces_stubs_and_keeps_real_definitions(
    write_spec, module, definitions, assumption, expected
):
    write_spec(definitions, name=module, extends="Integers, Sequences")
    result = smtmc.bfs(write_spec(f"ASSUME {assumption}", "", extends=module))
    assert result.kind == expected, result.message


@pytest.mark.parametrize("class_file", ["Spec.class", "Helper.class", "library/Helper.class"])
def test_loader_rejects_java_override(write_spec, tmp_path, class_file):
    write_spec("IsValid == TRUE", name="Helper")
    spec = write_spec("ASSUME IsValid", "", extends="Helper")
    (tmp_path / "library").mkdir()
    (tmp_path / "Unused.class").touch()
    assert smtmc.bfs(spec, libraries=[tmp_path / "library"]).verdict == "holds"
    (tmp_path / class_file).touch()
    result = smtmc.bfs(spec, libraries=[tmp_path / "library"])
    assert result.kind == "unsupported" and class_file in result.message
