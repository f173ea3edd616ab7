"""Proof by IC3."""

from smtmc.circuits.system.transition_system import InductiveProof, TransitionSystem
from smtmc.engines.proof.ic3.ic3 import IC3
from smtmc.engines.proof.method import Answer, ProgressCallback, ProofMethod
from smtmc.invariants.houdini import run_houdini
from smtmc.invariants.reachable_samples import ReachableSamples
from smtmc.invariants.symmetry import make_cube_mapping
from smtmc.options import ProveOptions


def make_ic3_method(options: ProveOptions) -> ProofMethod:
    previous_lemmas: list[tuple[TransitionSystem, list[int]]] = []

    def solve_system(system: TransitionSystem, samples: ReachableSamples, report: ProgressCallback) -> Answer:
        """Run IC3. Reuse the lemmas of the previous layout or system that pass a new check."""
        images = (
            image
            for previous_system, cubes in previous_lemmas
            for image in map(make_cube_mapping(previous_system, system, {}), cubes)
        )
        candidate_lemmas = [image for image in images if image and not samples.find_samples_in_cube(image)]
        ic3 = IC3(system, samples, run_houdini(system, candidate_lemmas))
        answer = ic3.solve_system(report, candidate_lemmas)
        previous_lemmas[:] = [
            (system, list(answer.lemmas if isinstance(answer, InductiveProof) else ic3.frames.lemmas))
        ]
        return answer

    return solve_system
