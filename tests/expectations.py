"""Compares a result with a row of a table of TLC's answers."""


def assert_failure(row, result):
    if row["verdict"] == "error":
        assert (result.verdict, result.kind, result.replayed) == ("error", "evaluation", True)
        assert result.place
        return
    assert (result.verdict, result.kind) == ("violated", row["verdict"])
    assert row["property"] in ("-", result.property)
    assert result.replayed or result.kind == "assumption"
    if row["depth"] != "-":
        assert len(result.trace.steps) == int(row["depth"])
