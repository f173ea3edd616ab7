"""Construction of the transition system for the AIGER and SMT-LIB exports."""

from collections.abc import Callable
from dataclasses import replace

from smtmc.circuits.system.transition_system import TransitionSystem
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.engines.proof.prover import Prover
from smtmc.model.model import SAFETY_KINDS, Model
from smtmc.options import ExportOptions, ProveOptions
from smtmc.result.result import Result, make_export_result
from smtmc.result.text import format_count


def export_safety_problem(
    model: Model, options: ExportOptions, suffix: str, serialize: Callable[[TransitionSystem], bytes]
) -> Result:
    """Export the safety checks of `model` with `serialize`. A false assumption is reported instead."""
    if (
        assumptions := VerdictRecorder(replace(model, checks=tuple(model.get_checks("assumption"))))
    ).is_finished:
        return assumptions.build_result("unknown", "")
    system = Prover(
        replace(model, checks=tuple(model.get_checks(*SAFETY_KINDS))), options.convert_to(ProveOptions)
    ).build_simulated_system()
    circuit = system.circuit
    summary = (
        f"{format_count(len(circuit.state), 'state field')} and "
        f"{format_count(len(circuit.next.transitions), 'ground action')}"
    )
    omitted_names = ", ".join(
        dict.fromkeys(check.name for check in model.get_checks("liveness", "postcondition"))
    )
    warnings = (
        *model.warnings,
        *[f"the export covers only safety properties, and omits {omitted_names}"] * bool(omitted_names),
    )
    return replace(make_export_result({suffix: serialize(system)}, summary), warnings=warnings)
