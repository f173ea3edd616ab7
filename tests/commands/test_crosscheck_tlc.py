"""`crosscheck --tlc`, against a fake `java` that prints recorded TLC output."""

import os
import shlex

import pytest

import smtmc

# Excerpts of TLC's output for the `counter` fixture, with Limit = 4 and with Limit = 3.
PASS_OUTPUT = """\
Model checking completed. No error has been found.
5 states generated, 4 distinct states found, 0 states left on queue.
The depth of the complete state graph search is 4.
"""
VIOLATION_OUTPUT = """\
Error: Invariant Small is violated.
State 1: <Initial predicate>
x = 0
State 2: <Step(1) line 6, col 13 to line 6, col 29 of module Counter>
x = 1
State 3: <Step(1) line 6, col 13 to line 6, col 29 of module Counter>
x = 2
State 4: <Step(1) line 6, col 13 to line 6, col 29 of module Counter>
x = 3
4 states generated, 4 distinct states found, 0 states left on queue.
The depth of the complete state graph search is 4.
"""
INVARIANT_EXIT_CODE = 12


@pytest.fixture
def jar(tmp_path):
    path = tmp_path / "tla2tools.jar"
    path.touch()
    return path


@pytest.fixture
def install_java(tmp_path, monkeypatch):
    def install_java(output, exit_code):
        """Put a fake `java` on PATH, and return the file in which it records its arguments."""
        java, argument_file = tmp_path / "bin/java", tmp_path / "arguments.txt"
        java.parent.mkdir()
        java.write_text(
            f"#!/bin/sh\nprintf '%s\\n' \"$@\" > {shlex.quote(str(argument_file))}\n"
            f"printf %s {shlex.quote(output)}\nexit {exit_code}\n"
        )
        java.chmod(0o755)
        monkeypatch.setenv("PATH", str(java.parent), prepend=os.pathsep)
        return argument_file

    return install_java


def edit_counter(spec, limit, modulus=4):
    config = spec.with_suffix(".cfg")
    config.write_text(config.read_text().replace("Limit = 3", f"Limit = {limit}"))
    spec.write_text(spec.read_text().replace("% 4", f"% {modulus}"))


@pytest.mark.parametrize(
    ("limit", "output", "exit_code", "expected_verdict"),
    [(4, PASS_OUTPUT, 0, "holds"), (3, VIOLATION_OUTPUT, INVARIANT_EXIT_CODE, "violated")],
    ids=["pass", "violation"],
)
def test_agreement_preserves_the_verdict(
    counter, jar, install_java, limit, output, exit_code, expected_verdict
):
    edit_counter(counter, limit)
    argument_file = install_java(output, exit_code)
    result = smtmc.crosscheck(counter, tlc=jar, deadlock=False)
    assert result.verdict == expected_verdict and result.message.endswith("TLC's answer")
    arguments = argument_file.read_text().splitlines()
    assert arguments[arguments.index("-cp") + 1] == str(jar)
    assert arguments[-2:] == ["-deadlock", str(counter)]


@pytest.mark.parametrize(
    ("limit", "modulus", "output", "exit_code", "expected_message"),
    [
        (3, 4, PASS_OUTPUT, 0, "TLC, ok (4 distinct, 5 generated, depth 4)"),
        (4, 4, VIOLATION_OUTPUT, INVARIANT_EXIT_CODE, "Invariant Small is violated."),
        (5, 5, PASS_OUTPUT, 0, "(5 distinct, 6 generated, depth 5); TLC, ok (4 distinct"),
        (2, 4, VIOLATION_OUTPUT, INVARIANT_EXIT_CODE, "violated invariant Small in 3 states"),
    ],
    ids=["only smtmc finds a violation", "only TLC finds a violation", "state counts", "trace length"],
)
def test_disagreement_is_an_internal_error(
    counter, jar, install_java, limit, modulus, output, exit_code, expected_message
):
    edit_counter(counter, limit, modulus)
    install_java(output, exit_code)
    result = smtmc.crosscheck(counter, tlc=jar)
    assert (result.verdict, result.kind) == ("error", "internal")
    assert result.message.startswith("the engines disagree") and expected_message in result.message


def test_java_failure_is_not_agreement_with_a_violation(counter, jar, install_java):
    install_java("", 1)
    result = smtmc.crosscheck(counter, tlc=jar)
    assert result.kind == "usage" and "java exited with code 1" in result.message


def test_missing_java_is_a_usage_error(counter, jar, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    result = smtmc.crosscheck(counter, tlc=jar)
    assert result.kind == "usage" and "`java` on the PATH" in result.message


def test_missing_jar_is_a_usage_error(counter, install_java, tmp_path):
    install_java(VIOLATION_OUTPUT, INVARIANT_EXIT_CODE)
    result = smtmc.crosscheck(counter, tlc=tmp_path / "missing.jar")
    assert result.kind == "usage" and "missing.jar" in result.message


def test_overridden_constant_is_rejected_before_tlc_runs(counter, jar, install_java):
    argument_file = install_java(PASS_OUTPUT, 0)
    result = smtmc.crosscheck(counter, tlc=jar, constants={"Limit": 4})
    assert result.kind == "usage" and "overrides its cfg" in result.message
    assert not argument_file.exists()
