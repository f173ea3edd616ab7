"""The circuits that the pages of `encodings/` show are those that the encoder makes."""

import runpy

import pytest
import z3
from paths import REPOSITORY_ROOT

import smtmc

DIRECTORY = REPOSITORY_ROOT / "encodings"


@pytest.mark.parametrize(
    ("name", "kind"), [("Values", None), ("Choices", None), ("Overflow", "evaluation"), ("Bounded", None)]
)
def test_a_stored_circuit_is_current(name, kind):
    stored = (DIRECTORY / f"{name.lower()}.smt2").read_text("utf-8")
    format_circuit = runpy.run_path(str(DIRECTORY / "render.py"))["format_circuit"]
    assert stored == format_circuit(DIRECTORY / f"{name}.tla")
    z3.parse_smt2_string(stored)
    assert smtmc.bmc(DIRECTORY / f"{name}.tla").kind == kind


def test_the_first_order_example_holds():
    assert smtmc.prove(DIRECTORY / "Majority.tla", all_sizes=True, inductive="OneWinner").verdict == "holds"


def test_the_directory_is_not_a_package():
    assert not (DIRECTORY / "__init__.py").exists()
