"""The tuning constants for counterexamples. Except where noted, they affect only time and explanations."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CounterexampleTuning:
    # The limit of step deletion, and again of the search for shortcuts.
    max_minimization_successors: int = 40_000
    # The limit, at each state of a loop, of the search for starved actions.
    max_starvation_successors: int = 2000
    # Step deletion takes time quadratic in the length of a circuit trace.
    max_trimmed_steps: int = 100
    # A loop modulo the VIEW is a counterexample if it can be repeated for this many steps, or this much work.
    max_repeated_steps: int = 5000
    max_repeated_term_evaluations: int = 5_000_000
    min_loop_repetitions: int = 10
    initial_batch_states: int = 1024


TUNING = CounterexampleTuning()
