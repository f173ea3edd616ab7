"""Tuning constants of the commands."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CommandTuning:
    # `check`: the cores that the search leaves to the solvers, and their start delay.
    solver_core_count: int = 2
    solver_delay_seconds: float = 0.5
    # `prove`: the start delay of the engines other than IC3.
    secondary_engine_delay_seconds: float = 0.2
    # On one core, these leave IC3 90% of the time, or 78% if Spacer runs.
    k_induction_niceness: int = 10
    spacer_niceness: int = 8
    # `crosscheck`: the states whose successors the solver enumerates, and the limit for each state.
    max_sampled_states: int = 40
    max_solver_successors: int = 200
    # Translation validation: the work limit grows with the number of states that the engine generated.
    base_validation_work_units: int = 4000
    generated_states_per_work_unit: int = 1000
    # The time for output after the timeout has expired, so that the partial result is still reported.
    output_grace_seconds: float = 1.0

    # The search at other constants, beside a proof for all sizes.
    instance_search_niceness: int = 3
    max_instance_reference_states: int = 1_500
    max_instance_states: int = 200_000
    instance_simulation_runs: int = 500
    instance_timeout_seconds: float = 20.0
    # The values with which a trace is replayed where the spec chooses from `Nat` or `Int`.
    integer_witnesses: range = range(-8, 33)
    max_reported_instances: int = 4

    # An untranslated function proof is called on all its arguments up to this count, and else on a sample.
    max_exhaustive_proof_calls: int = 1 << 20
    random_proof_calls: int = 2000

    # The parts of a simulation that a cluster has at once.
    pending_parts_per_thread: int = 2


TUNING = CommandTuning()
