"""IC3 with all reachable states as its samples: their enumeration, in turns with another proof method."""

from collections.abc import Callable, Generator
from itertools import pairwise

from smtmc.circuits.system.circuit import RefinementWitness
from smtmc.circuits.system.transition_system import CircuitTrace, TransitionSystem
from smtmc.engines.proof.method import Answer, ProgressCallback
from smtmc.engines.proof.tuning import ProofTuning
from smtmc.invariants.lemmas.queries import StepQuery
from smtmc.model.errors import LimitError, UnsupportedError
from smtmc.model.phases import log_event
lazy from smtmc.invariants.lemmas.exact_lemmas import LemmaLearner
lazy from smtmc.invariants.reachable_states import ReachableStates

# Yields the work units of each step, and returns None if it gives up.
type Search = Generator[float, None, Answer | None]


class _AnswerFound(Exception):
    """Stops a proof method, because the search that runs between its obligations has an answer."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class ExactSearch:
    """A search that runs only for the work that it is granted, in turns with a proof method.

    `build_system` is called once the search starts. Its Init must be satisfiable, and have no bad state.
    The first turn has at least `min_work` units.
    """

    system: TransitionSystem

    def __init__(
        self, build_system: Callable[[], TransitionSystem], tuning: ProofTuning, min_work: float = 0
    ) -> None:
        self._tuning, self._min_work = tuning, min_work
        self._steps = self._search_system(build_system)
        self.granted_work = self._used_work = 0.0
        self.has_answered = self.has_too_many_states = False
        # With a trace as the answer: more of the layout overflows and undefined values that were found.
        self.other_witnesses: list[RefinementWitness] = []

    def run_beside_method(
        self,
        system: TransitionSystem,
        run_method: Callable[[ProgressCallback], Answer],
        report: ProgressCallback,
    ) -> tuple[TransitionSystem, Answer]:
        """Return the first answer, with its system: of `run_method` for `system`, or else of this search."""
        tuning, gate_count, charged_query_count = self._tuning, len(system.circuit.graph), 0
        share = tuning.exact_liveness_share if system.step.monitors else tuning.exact_safety_share

        def take_turn(step_count: int, query_count: int) -> None:
            nonlocal charged_query_count
            report(step_count, query_count)
            query_work = (query_count - charged_query_count) * self._estimate_query_work(system)
            self._grant_work(share * (tuning.obligation_overhead_work + query_work))
            charged_query_count = query_count

        try:
            self._grant_work(max(self._min_work, tuning.exact_work_per_gate * gate_count))
            return system, run_method(take_turn)
        except _AnswerFound as found:
            self.has_answered = True
            return self.system, found.answer

    def _estimate_query_work(self, system: TransitionSystem) -> float:
        return (
            self._tuning.query_overhead_work + len(system.circuit.graph) / self._tuning.query_gates_per_work
        )

    def _grant_work(self, work: float) -> None:
        self.granted_work += work
        try:
            while self._used_work < self.granted_work:
                self._used_work += next(self._steps)
        except StopIteration as stop:
            if stop.value:
                raise _AnswerFound(stop.value) from None
        except (LimitError, UnsupportedError) as error:
            log_event(f"the enumeration of states stopped: {error.message}")

    def _search_system(self, build_system: Callable[[], TransitionSystem]) -> Search:
        tuning = self._tuning
        yield tuning.kernel_loading_work
        self.system = system = build_system()
        if not system.cube_encoding.state_bit_count:
            return None
        states = ReachableStates(system, tuning.invariants)
        for gate_evaluations, successor_words in states.enumerate_states():
            # A search with a monitor can only give a proof.
            if states.has_violation or (states.is_truncated and system.step.monitors):
                break
            yield (
                gate_evaluations / tuning.gate_evaluations_per_work
                + successor_words / tuning.successor_words_per_work
            )
            # One refinement should cover many overflows, so the first of them only ends the last turn.
            if states.candidates and self._used_work >= self.granted_work:
                break
        log_event(
            f"enumerated {len(states):,} states, of which {len(states.candidates):,} are reported as bad"
        )
        if system.step.monitors and (states.has_violation or states.candidates):
            return None  # A trace that reaches the bound of k-liveness is no counterexample.
        if states.candidates:
            return self._report_candidates(states)
        self.has_too_many_states = states.is_truncated and not system.step.monitors
        return None if states.is_truncated else (yield from self._learn_lemmas(states))

    def _report_candidates(self, states: ReachableStates) -> CircuitTrace:
        first_candidate, *candidates = states.candidates
        trace = self._build_trace(states.list_path_states(first_candidate.row or 0))
        stride = len(candidates) // self._tuning.max_enumerated_witnesses + 1
        self.other_witnesses = [
            states.decode_witness(candidate, min(len(trace), self._tuning.horizon_steps // 2))
            for candidate in candidates[::stride]
            if candidate.bad_state.cause != "violation"
        ]
        return trace

    def _build_trace(self, path: list[int]) -> CircuitTrace:
        """Return the assignments of `path`, whose last state is bad or has a bad step, and of that step."""
        state_mask = self.system.cube_encoding.state_mask
        cubes = [state_mask ^ state for state in path]
        initial_query = StepQuery(self.system, "none", None)
        initial_query.intersects_cube(cubes[0])
        trace, step_query = [initial_query.read_initial_assignment()], StepQuery(self.system, "any", {})
        for source, target in pairwise(cubes):
            step_query.has_step(source, target)
            trace.append(step_query.read_assignment())
        for query in StepQuery(self.system, "none", {}), step_query:
            if query.has_bad_state(0, cubes[-1]):
                return [*trace, query.read_assignment()]
        # The last state violates `system.assumed`, so the step into it is the bad one.
        return trace

    def _learn_lemmas(self, states: ReachableStates) -> Search:
        tuning = self._tuning
        learner = LemmaLearner(self.system, states.compute_value_signatures(), tuning.invariants)
        while (answer := learner.block_counterexample()) is None:
            query_count = (
                tuning.charged_queries_after_binary_lemmas
                if learner.has_binary_lemmas
                else tuning.charged_queries_per_lemma
            )
            yield query_count * self._estimate_query_work(self.system)
        return self._build_trace(states.list_path_states(answer)) if isinstance(answer, int) else answer
