"""Checks a first-order proof again from its SMT-LIB text, and formats that text as a certificate."""

from collections.abc import Iterator

from smtmc.certificates.smtlib import SmtProblem, format_smtlib_script
from smtmc.first_order.checker import InductionChecker, InductionReport
from smtmc.first_order.solver import check_script
from smtmc.model.errors import InternalError, LimitError


def _list_scripts(checker: InductionChecker, report: InductionReport) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each query of the proof."""
    for theorem in checker.system.encoder.operators.cardinalities.used_theorems:
        yield f"theorem: {theorem.name}", checker.solver.format_script(theorem.build_refutation())
    for obligation, core in report.proofs:
        parts = [obligation.kind, obligation.conjunct and obligation.conjunct.name, obligation.action]
        formulas = [*checker.system.assumptions, *core, obligation.goal]
        yield " ".join(filter(None, parts)), checker.solver.format_script(formulas)


def certify_proof(checker: InductionChecker, report: InductionReport, comment: str) -> str:
    """Return the certificate for `report`, once a fresh solver has found each of its queries `unsat`."""
    problems = []
    for name, script in _list_scripts(checker, report):
        if (status := check_script(script)) != "unsat":
            error_type = InternalError if status == "sat" else LimitError
            raise error_type(f"a fresh solver answers {status} to the proved query `{name}`")
        problems.append(SmtProblem(script.splitlines(), {name.replace('"', '""'): ()}))
    return format_smtlib_script(f"{comment}\nEach query must be unsat.", "ALL", problems)
