"""Every engine gives TLC's answer on each small spec of `cases/`."""

import csv

import cvc5
import pytest
from expectations import assert_failure
from paths import TEST_DIRECTORY

import smtmc
import smtmc.engines.bfs.native  # Imported once here, not in each check's own process.

CASES = TEST_DIRECTORY / "cases"
with (CASES / "expected.tsv").open(encoding="utf-8") as table:
    ROWS = list(csv.DictReader(table, delimiter="\t"))
parametrize_rows = pytest.mark.parametrize("row", ROWS, ids=lambda row: row["cfg"])


@parametrize_rows
@pytest.mark.parametrize("engine", ["reference", "interpreter", "native"])
def test_bfs_matches_tlc(row, engine):
    result = smtmc.bfs(CASES / row["spec"], engine=engine, allow_vacuous=row["depth"] == "0")
    assert result.engine == engine
    if row["verdict"] == "ok":
        counts = [int(row[column]) for column in ("distinct", "generated", "depth")]
        assert [result.verdict, result.distinct, result.generated, result.depth] == ["holds", *counts]
    else:
        assert_failure(row, result)


@parametrize_rows
@pytest.mark.parametrize("solver", ["auto", "z3"])
def test_bmc_matches_tlc(row, solver):
    result = smtmc.bmc(CASES / row["spec"], bound=8, solver=solver, allow_vacuous=row["depth"] == "0")
    if row["verdict"] == "ok" or (row["depth"] != "-" and int(row["depth"]) > 9):
        assert (result.verdict, result.bound) == ("bounded", 8)
    else:
        assert_failure(row, result)


@pytest.mark.parametrize(("name", "steps"), [("LateCounter", 70), ("LateQueue", 50), ("OverflowProduct", 26)])
def test_bmc_finds_a_late_violation_exactly_at_its_bound(name, steps):
    assert smtmc.bmc(CASES / f"{name}.tla", bound=steps - 1).verdict == "bounded"
    assert len(smtmc.bmc(CASES / f"{name}.tla", bound=steps).trace.steps) == steps + 1


def test_cvc5_finds_violations_within_the_bound(write_spec):
    assert smtmc.bmc(CASES / "ActionWrap.tla", solver="cvc5").kind == "action-property"
    body = "VARIABLE x\nInit == x \\in Nat /\\ x > 50\nNext == x' = x \\div 2\nInv == x # 7"
    spec = write_spec(body, "INIT Init NEXT Next INVARIANT Inv")
    assert smtmc.bmc(spec, solver="cvc5", bound=2).verdict == "bounded"
    assert len(smtmc.bmc(spec, solver="cvc5", bound=5).trace.steps) == 4


def test_a_cvc5_resource_limit_gives_unknown(monkeypatch):
    class LimitedSolver(cvc5.Solver):
        def __init__(self, terms):
            self.setOption("rlimit-per", "1")

    monkeypatch.setattr(cvc5, "Solver", LimitedSolver)
    result = smtmc.bmc(CASES / "ActionWrap.tla", solver="cvc5")
    assert result.verdict == "unknown"
    assert "the solver gave up" in result.message
