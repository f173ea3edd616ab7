"""Certificates are standard SMT-LIB: cvc5 parses them strictly, and confirms every obligation."""

import cvc5
import pytest

import smtmc


def run_cvc5(path):
    """Return the answers to the file's queries, without incremental mode, as in cvc5's own command."""
    term_manager = cvc5.TermManager()
    solver, symbols = cvc5.Solver(term_manager), cvc5.SymbolManager(term_manager)
    parser, answers = cvc5.InputParser(solver, symbols), []
    solver.setOption("strict-parsing", "true")
    parser.setFileInput(cvc5.InputLanguage.SMT_LIB_2_6, str(path))
    while not (command := parser.nextCommand()).isNull():
        if command.getCommandName() == "set-logic":
            solver.setOption("incremental", "false")
        output = command.invoke(solver, symbols).strip()
        if output and command.getCommandName() != "echo":
            answers.append(output)
    return answers


def test_cvc5_accepts_a_proof_of_safety_and_liveness_by_ic3(models, tmp_path):
    smtmc.prove(models / "Job.tla", engine="ic3", certificate=tmp_path / "proof.smt2")
    assert run_cvc5(tmp_path / "proof.smt2") == ["unsat"] * 8


def test_cvc5_accepts_a_proof_by_k_induction(counter, tmp_path):
    result = smtmc.prove(counter, engine="kind", constants={"Limit": 4}, certificate=tmp_path / "proof.smt2")
    assert run_cvc5(tmp_path / "proof.smt2") == ["unsat"] * (3 + result.k)


@pytest.mark.parametrize(
    ("init", "step", "invariant"),
    [
        ("x = 0", r"\E k \in Nat : x' = x + k", "x >= 0"),
        (r"x \in Nat", "x' = x + 1", "TRUE"),
        (r"x \in Nat", "FALSE", "x > -1"),
        (r"x \in Nat", "UNCHANGED x", "x > -1"),
        (r"\E k \in Nat : x = 2 * k", r"\E k \in Nat : x' = 2 * k", "x % 2 = 0"),
        (r"x \in Nat", r"x' = x \div 3 + (x % 5)", "x >= 0"),
        (r"x \in Int", "x' = -x", "x * x >= 0"),
    ],
)
def test_cvc5_accepts_a_proof_by_spacer(write_spec, tmp_path, init, step, invariant):
    body = f"""
        CONSTANT Label
        VARIABLES x, assert
        Init == ({init}) /\\ assert \\in {{Label, ")"}}
        Next == ({step}) /\\ UNCHANGED assert
        1Inv == {invariant}
        """
    config = r'INIT Init NEXT Next INVARIANT 1Inv CHECK_DEADLOCK FALSE CONSTANT Label = "|\"\r\n(é"'
    result = smtmc.prove(write_spec(body, config), engine="spacer", certificate=tmp_path / "proof.smt2")
    assert result.verdict == "holds", result.message
    assert run_cvc5(tmp_path / "proof.smt2") == ["unsat"] * 5
    assert "(! " not in (tmp_path / "proof.smt2").read_text("utf-8")
