"""Times IC3, or the solving of a bounded check, beside Berkeley ABC on the same circuit, as Markdown.

Both sides start from the circuit as the encoder gives it, so SAT sweeping is timed and encoding is not.
The times are of one core. With --narrow, ABC's bounded check is of the violated property alone, without
the other checks, the layout overflows and the undefined conditions, so it has less to do than smtmc.
"""

import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import click
from rows import Row, read_rows

from smtmc.circuits.system.transition_system import StepRelation, TransitionSystem, build_safety_system
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.encoder.circuit_encoder import EncodingOptions
from smtmc.encoder.layout_refiner import LayoutRefiner
from smtmc.engines.bmc.safety_search import BoundedSafetySearch
from smtmc.engines.proof import ic3_method
from smtmc.engines.proof.prover import Prover
from smtmc.exports.aiger import format_aiger
from smtmc.frontends.tla import load_model
from smtmc.model.model import SAFETY_KINDS
from smtmc.model.request import Request
from smtmc.options import BmcOptions, Options, ProveOptions
from smtmc.processes import runner
from smtmc.result.result import Result
from smtmc.solvers.deadlock import find_enabling_choices

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_ANSWERS = {"Property proved": "holds", "was asserted": "violated", "No output (failed|asserted)": "bounded"}


def _time_ic3(model, options, export: Path, progress) -> Result:
    """Time IC3 and its proof check on the last circuit alone. No lemma is carried over between circuits."""
    starts = []

    class TimedProver(Prover):
        def _check_init(self, system):
            export.write_bytes(format_aiger(system))
            starts.append(time.process_time())
            return super()._check_init(system)

    result = TimedProver(model, options).run_method(
        "ic3", lambda *arguments: ic3_method.make_ic3_method(options)(*arguments), progress
    )
    return replace(result, message=str(time.process_time() - starts[-1]))


def _time_bmc(narrow: bool, model, options, export: Path, progress) -> Result:
    checks = model.get_checks(*SAFETY_KINDS)
    refiner = LayoutRefiner(model, EncodingOptions(tuple(check.term for check in checks)), options.bound)
    circuit = refiner.build_validated_circuit()
    while True:
        start, recorder = time.process_time(), VerdictRecorder(model)
        search = BoundedSafetySearch(circuit, recorder, options)
        for _ in range(options.bound + 1):
            if (witnesses := search.check_next_depth()) or recorder.is_finished:
                break
        if witnesses:
            circuit = refiner.refine_layout(witnesses)
            continue
        seconds = time.process_time() - start
        result = recorder.build_result("bounded", "")
        system = build_safety_system(circuit, checks, find_enabling_choices(circuit), ())
        export.write_bytes(
            format_aiger(_select_property(result.property, system) if narrow and result.property else system)
        )
        return replace(result, message=str(seconds))


def _select_property(name: str, system: TransitionSystem) -> TransitionSystem:
    def select_bad_states(relation: StepRelation) -> StepRelation:
        bad_states = [
            bad_state
            for bad_state in relation.bad_states_after
            if bad_state.check and bad_state.check.name == name
        ]
        return replace(relation, bad_states_before=(), bad_states_after=tuple(bad_states))

    return replace(system, initial=select_bad_states(system.initial), step=select_bad_states(system.step))


def _run_smtmc(engine: Callable[..., Result], row: Row, options: Options, export: Path, progress) -> Result:
    constants = tuple(tuple(constant.split("=", 1)) for constant in row.constants)
    model = load_model(Request(row.spec, row.config, constants=constants))
    return engine(replace(model, checks=tuple(model.get_checks(*SAFETY_KINDS))), options, export, progress)


def _run_abc(program: str, script: str, export: Path, timeout: float) -> tuple[str, float]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    try:
        command = [program, "-c", f"read {export.name}; {script}"]
        output = subprocess.run(
            command, cwd=export.parent, capture_output=True, text=True, timeout=timeout
        ).stdout
    except subprocess.TimeoutExpired:
        output = ""
    verdict = next((answer for pattern, answer in _ANSWERS.items() if re.search(pattern, output)), "unknown")
    return verdict, resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before


@click.command(help=__doc__)
@click.argument("engine", type=click.Choice(["ic3", "bmc"]))
@click.argument("tables", nargs=-1, required=True, type=FILE)
@click.option("--only", default="", help="A regular expression that a row must match.")
@click.option("--bound", default=12, help="Steps, for bmc.")
@click.option("--narrow", is_flag=True, help="For bmc, ask ABC only about the violated property.")
@click.option("--abc", "program", default="berkeley-abc", help="The program to run.")
@click.option("--timeout", default=300.0, help="Seconds for each run.")
def main(engine, tables, only, bound, narrow, program, timeout):
    # ABC's first frame is Init's.
    script = "dc2; fraig; " + ("pdr" if engine == "ic3" else f"&get; &bmcs -g -F {bound + 1}")
    print(f"| Model | Answer | ABC's answer | smtmc, s | `{script}`, s | Ratio |")
    print("| --- | --- | --- | --: | --: | --: |")
    disagreements = 0
    for row in read_rows(tables, only):
        with tempfile.TemporaryDirectory() as directory:
            export = Path(directory, "model.aig")
            task = partial(
                _run_smtmc,
                _time_ic3 if engine == "ic3" else partial(_time_bmc, narrow),
                row,
                ProveOptions(engine=engine) if engine == "ic3" else BmcOptions(bound=bound),
                export,
            )
            result = runner.run_task(task, timeout)
            verdict, abc_seconds = (
                _run_abc(program, script, export, timeout) if export.exists() else ("unknown", 0)
            )
        seconds = float(result.message) if result.verdict not in ("unknown", "error") else None
        disagreements += seconds is not None and verdict not in ("unknown", result.verdict)
        ratio = f"{'>' * (verdict == 'unknown')}{abc_seconds / seconds:.1f}" if seconds else "-"
        cells = [
            f"{seconds:.2f}" if seconds else "-",
            f"{'>' * (verdict == 'unknown')}{abc_seconds:.2f}",
            ratio,
        ]
        print("|", " | ".join([row.name, result.verdict, verdict, *cells]), "|", flush=True)
    sys.exit(bool(disagreements))


if __name__ == "__main__":
    main()
