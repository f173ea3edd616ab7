"""The interface between the driver of the proof engines and each proof method."""

from collections.abc import Callable

from smtmc.circuits.system.transition_system import CircuitTrace, InductiveProof, TransitionSystem
from smtmc.invariants.reachable_samples import ReachableSamples

type Answer = InductiveProof | CircuitTrace
# Takes the number of steps that are known to be safe, and the number of IC3's solver queries so far.
type ProgressCallback = Callable[[int, int], None]
# Decides a system whose Init is safe and satisfiable, and reports its progress frequently.
type ProofMethod = Callable[[TransitionSystem, ReachableSamples, ProgressCallback], Answer]
