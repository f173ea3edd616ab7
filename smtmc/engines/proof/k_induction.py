"""k-induction: the base case from Init, and the inductive step with lazy simple-path constraints."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count

from smtmc.circuits.system.transition_system import CircuitTrace, InductiveProof, TransitionSystem
from smtmc.model.phases import log_event
from smtmc.solvers.solver import Solution, Solver
from smtmc.solvers.system_unrolling import SystemUnrolling


def generate_shortest_traces(
    system: TransitionSystem, solver: Solver, lemmas: Sequence[int] = ()
) -> Iterator[CircuitTrace | None]:
    """Yield, for Init and then for each step, a trace that reaches a bad state there, or None."""
    unrolling = SystemUnrolling(system, from_any_state=False, solver=solver)
    formula = unrolling.formula

    def find_bad_trace(bad_states: list[int]) -> CircuitTrace | None:
        candidate = formula.find_first_satisfiable(bad_states)
        for bad_state in bad_states:
            formula.add_clause([-bad_state])
        return unrolling.decode_trace(candidate[1]) if candidate else None

    for position in count():
        if not (trace := find_bad_trace(unrolling.get_bad_states_before_step())):
            unrolling.add_step()
            trace = find_bad_trace(unrolling.get_bad_states_after_step())
        yield trace
        unrolling.assume_step_allowed()
        for cube in lemmas:
            formula.add_clause(unrolling.encode_negated_cube(position, cube))


def run_k_induction(
    system: TransitionSystem,
    make_solver: Callable[[], Solver],
    lemmas: Sequence[int],
    max_k: int,
    report_depth: Callable[[int], None],
) -> InductiveProof | CircuitTrace | None:
    """Return a proof or a counterexample, or None if k = `max_k` gives neither.

    `lemmas` must be inductive. `report_depth` is called with each number of steps that is safe.
    """
    base_case = generate_shortest_traces(system, make_solver(), lemmas)
    inductive_step = _InductiveStep(system, make_solver(), lemmas)
    for k in range(1, max_k + 1):
        log_event(f"k-induction: k = {k}")
        if trace := next(base_case):
            return trace
        report_depth(k - 1)
        if inductive_step.check_next_depth():
            return InductiveProof(tuple(lemmas), k, tuple(inductive_step.distinct_pairs))
    return next(base_case)


class _InductiveStep:
    """Paths from any state. Two states are constrained to differ only once a solution has made them equal."""

    def __init__(self, system: TransitionSystem, solver: Solver, lemmas: Sequence[int]) -> None:
        self._unrolling, self._lemmas = SystemUnrolling(system, from_any_state=True, solver=solver), lemmas
        self.distinct_pairs: list[tuple[int, int]] = []

    def check_next_depth(self) -> bool:
        """Add a step, and return whether it is safe on every path whose earlier steps are safe."""
        unrolling, formula = self._unrolling, self._unrolling.formula
        last_position = len(unrolling.states) - 1
        for cube in self._lemmas:
            formula.add_clause(unrolling.encode_negated_cube(last_position, cube))
        is_safe = self._is_unsatisfiable(
            source_bad_states := unrolling.get_bad_states_before_step(), last_position
        )
        unrolling.add_step()
        is_safe = is_safe and self._is_unsatisfiable(unrolling.get_bad_states_after_step(), last_position)
        for bad_state in (*source_bad_states, *unrolling.get_bad_states_after_step()):
            formula.add_clause([-bad_state])
        unrolling.assume_step_allowed()
        return is_safe

    def _is_unsatisfiable(self, bad_states: list[int], last_position: int) -> bool:
        formula = self._unrolling.formula
        while solution := formula.solve([formula.make_disjunction(bad_states)]):
            if not (pairs := list(self._find_repeated_states(solution, last_position))):
                return False
            for pair in pairs:
                formula.add_clause([self._unrolling.encode_state_difference(*pair)])
            self.distinct_pairs += pairs
        return True

    def _find_repeated_states(self, solution: Solution, last_position: int) -> Iterator[tuple[int, int]]:
        """Yield the position pairs of equal states up to `last_position`: a bad step may revisit a state."""
        position_by_state: dict[int, int] = {}
        for position, assignment in enumerate(self._unrolling.decode_trace(solution)[: last_position + 1]):
            state = assignment & self._unrolling.system.cube_encoding.state_mask
            if state in position_by_state:
                yield position_by_state[state], position
            position_by_state[state] = position
