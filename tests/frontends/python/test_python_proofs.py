"""Function proofs on ordinary code, and the routes for those that are not translated."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import smtmc
from smtmc.commands import proof_testing
from smtmc.frontends.python import load_model
from smtmc.frontends.python.proof_model import split_proofs
from smtmc.model.request import Request

ORDINARY_PROOFS = Path(__file__).with_name("ordinary_proofs.py")
PROOFS = """
import random, time, zlib
from typing import Annotated
import smtmc

@smtmc.proof
def small_pass(value: smtmc.U8, is_negated: bool):
    assert int(str(value)) == value

@smtmc.proof
def small_failure(items: Annotated[list[bool], range(4)]):
    assert repr(items) != "[True, False]"

@smtmc.proof
def large_pass(data: Annotated[bytes, range(9)]):
    assert zlib.decompress(zlib.compress(data)) == data

@smtmc.proof
def large_failure(value: smtmc.U64):
    assert len(str(value)) < 4

@smtmc.proof
def translated(value: smtmc.U32):
    assert value >= 0

@smtmc.proof
def reads_clock(value: bool):
    assert time.monotonic() > 0

@smtmc.proof
def draws_number(value: bool):
    assert random.random() < 2

@smtmc.proof
def gives_float(exponent: Annotated[int, range(-1, 3)]):
    assert type(2**exponent) is int

@smtmc.proof(unwind=2)
def hides_loop_bound(value: smtmc.U8):
    try:
        while value:
            value //= 2
    except BaseException:
        pass
"""


@pytest.fixture
def proofs(tmp_path, monkeypatch):
    monkeypatch.setattr(proof_testing, "TUNING", replace(proof_testing.TUNING, random_proof_calls=50))
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "proofs.py").write_text(PROOFS)
    return path


@pytest.mark.parametrize(
    ("name", "verdict", "engine", "message"),
    [
        ("small_pass", "holds", "exhaustive", "passes all 512 calls"),
        ("small_failure", "violated", "exhaustive", "small_failure(items=[True, False])"),
        ("large_pass", "unknown", "hypothesis", "only tested on random arguments"),
        ("large_failure", "violated", "hypothesis", "large_failure(value=1000)"),
        ("reads_clock", "unknown", "exhaustive", "calls monotonic"),
        ("draws_number", "unknown", "exhaustive", "calls Random.random"),
        ("gives_float", "violated", "exhaustive", "exponent=-1"),
    ],
)
def test_untranslated_proof_is_tested(proofs, name, verdict, engine, message):
    result = smtmc.prove(proofs, properties=[name])
    assert (result.verdict, result.engine) == (verdict, engine) and message in result.message
    assert re.match(rf"{name} is not translated, because of .* at {proofs}:\d+", result.warnings[0])
    assert list(proofs.parent.iterdir()) == [proofs]


def test_verdicts_of_tested_and_translated_proofs_are_merged(proofs, tmp_path):
    names = ["translated", "small_failure", "small_pass"]
    result = smtmc.prove(proofs, properties=names, keep_going=True, save=tmp_path / "trace.json")
    assert [outcome.verdict for outcome in result.properties] == ["holds", "violated", "holds"]
    assert smtmc.replay(proofs, tmp_path / "trace.json", properties=names).property == "small_failure"
    assert smtmc.prove(proofs, properties=["translated", "reads_clock"]).verdict == "unknown"


@pytest.mark.parametrize(
    ("command", "verdict"), [("check", "holds"), ("bmc", "bounded"), ("export", "error")]
)
def test_other_commands_take_an_untranslated_proof(proofs, command, verdict):
    assert getattr(smtmc, command)(proofs, properties=["small_pass"]).verdict == verdict


def test_handler_does_not_catch_an_exceeded_loop_bound(proofs):
    result = smtmc.prove(proofs, properties=["hides_loop_bound"])
    assert result.verdict == "unknown" and "unwind" in result.message


@pytest.mark.parametrize(("has_bug", "verdict"), [("False", "holds"), ("True", "violated")])
@pytest.mark.parametrize("name", ["check_reader_fields", "check_transfer_with_aliasing"])
def test_ordinary_code_is_proved_or_refuted(name, has_bug, verdict):
    result = smtmc.prove(ORDINARY_PROOFS, properties=[name], constants={"BUG": has_bug})
    assert (result.verdict, result.warnings) == (verdict, ())


def test_all_ordinary_proofs_are_translated():
    assert split_proofs(load_model(Request(ORDINARY_PROOFS)))[1] == []
