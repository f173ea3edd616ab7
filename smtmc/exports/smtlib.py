"""Export of the bounded safety problem as an SMT-LIB script."""

from functools import partial

from smtmc.certificates.obligations import ObligationGraph, VerificationCondition, unroll_from_init
from smtmc.certificates.smtlib import build_smt_problem, format_smtlib_script
from smtmc.circuits.system.transition_system import TransitionSystem
from smtmc.exports.safety_problem import export_safety_problem
from smtmc.model.model import Model
from smtmc.options import ExportOptions, Progress
from smtmc.result.result import Result


def export_smtlib(model: Model, options: ExportOptions, progress: Progress) -> Result:
    return export_safety_problem(model, options, ".smt2", partial(_format_script, model, options.bound))


def _format_script(model: Model, bound: int, system: TransitionSystem) -> bytes:
    graph = ObligationGraph(system)
    steps = enumerate(unroll_from_init(graph, bound))
    conditions = [
        VerificationCondition(f"step {depth}", assumptions, [step.is_bad])
        for depth, (assumptions, step) in steps
    ]
    heading = f"{model.name}: a check-sat for Init and for each step, which is unsat if that is safe."
    return format_smtlib_script(heading, "QF_UF", [build_smt_problem(graph, conditions)]).encode()
