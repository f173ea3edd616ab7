"""Proof by k-induction."""

from functools import partial

from smtmc.circuits.system.transition_system import TransitionSystem
from smtmc.engines.proof.k_induction import run_k_induction
from smtmc.engines.proof.method import Answer, ProgressCallback, ProofMethod
from smtmc.invariants.houdini import propose_lemmas, run_houdini
from smtmc.invariants.reachable_samples import ReachableSamples
from smtmc.model.errors import LimitError
from smtmc.options import ProveOptions
from smtmc.solvers.solver import make_solver


def make_k_induction_method(options: ProveOptions) -> ProofMethod:
    def solve_system(system: TransitionSystem, samples: ReachableSamples, report: ProgressCallback) -> Answer:
        # With `--engine kind`, no lemmas are mined, so k measures the strength of the user's lemmas.
        lemmas = (
            run_houdini(system, propose_lemmas(system.cube_encoding, samples))
            if options.engine == "auto"
            else []
        )
        if answer := run_k_induction(
            system,
            partial(make_solver, options.solver),
            lemmas,
            options.max_k,
            lambda depth: report(depth, 0),
        ):
            return answer
        raise LimitError(f"no induction up to k = {options.max_k} succeeds; try --lemma or --engine ic3")

    return solve_system
