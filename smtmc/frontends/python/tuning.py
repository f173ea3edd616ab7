"""The tuning constants of the Python front end."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PythonTuning:
    # An action with at most this many combinations of constant arguments is translated once for each.
    max_specialized_instances: int = 256
    # A loop that exceeds its `unwind` bound may not terminate, so CPython is stopped after this many lines.
    max_traced_lines: int = 1_000_000

    # Conformance. A random walk has twice as many steps as the state graph is deep, within these bounds.
    min_walk_steps: int = 20
    max_walk_steps: int = 100
    max_conformance_depth: int = 1000
    # A tour ends if no untested transition is among this many nearest states.
    max_route_search_states: int = 64
    # Shrinking deletes up to this many consecutive moves at once.
    max_deleted_moves: int = 3

    # The walks that compare a live object with its restored copies. A step has up to so many choices.
    snapshot_walk_count: int = 20
    snapshot_walk_steps: int = 20
    max_snapshot_choices: int = 256

    # The random walks that sample the results of an untranslated function.
    max_sampled_calls: int = 2000
    max_sampled_walk_steps: int = 40

    # Differential testing. A comparison costs one work unit, plus one for each this many translated terms.
    terms_per_work_unit: int = 100
    max_arguments_per_state: int = 32
    min_calls_per_proof: int = 64


TUNING = PythonTuning()
