"""Replaces the remaining depths by an inductive proof, for a model whose few states have many paths."""

from collections.abc import Sequence

from smtmc.certificates.obligations import (
    recheck_proof,
)
from smtmc.circuits.system.circuit import Circuit
from smtmc.circuits.system.transition_system import InductiveProof, TransitionSystem, build_safety_system
from smtmc.engines.bmc.tuning import BmcTuning
from smtmc.invariants.lemmas.exact_lemmas import LemmaLearner
from smtmc.invariants.reachable_states import ReachableStates
from smtmc.model.errors import LimitError, UnsupportedError
from smtmc.model.model import Check
from smtmc.model.phases import log_event, log_phase
from smtmc.solvers.deadlock import find_enabling_choices


@log_phase("inductive proof")
def has_inductive_proof(circuit: Circuit, checks: Sequence[Check], tuning: BmcTuning) -> bool:
    """Return whether a solver proves that no path has a bad state. Init must have none."""
    has_deadlock_check = any(check.kind == "deadlock" for check in checks)
    choices = find_enabling_choices(circuit) if has_deadlock_check else []
    invariants = [check for check in checks if check.kind == "invariant"]
    system = build_safety_system(circuit, checks, choices, invariants)
    try:
        proof = _find_proof(system, tuning) if system.cube_encoding.state_bit_count else None
    except (LimitError, UnsupportedError) as error:
        log_event(f"the enumeration of states stopped: {error.message}")
        return False
    if proof:
        recheck_proof(system, proof, "auto", "bmc")
    return proof is not None


def _find_proof(system: TransitionSystem, tuning: BmcTuning) -> InductiveProof | None:
    limits = tuning.invariants
    states = ReachableStates(system, limits)
    for _ in states.enumerate_states():
        pass
    if states.candidates or states.is_truncated:
        return None
    learner = LemmaLearner(system, states.compute_value_signatures(), limits)
    # Without the binary lemmas, a long proof is usually slower than the unrolling.
    while (answer := learner.block_counterexample()) is None and learner.counterexample_count < (
        tuning.max_counterexamples_to_induction
        if learner.has_binary_lemmas
        else limits.counterexamples_before_binary_lemmas
    ):
        pass
    return answer if isinstance(answer, InductiveProof) else None
