"""Finds the field values and the transitions that cannot occur at a depth, so that no gate is built for them.

Simulation proposes them, and the unrolling's own solver proves them. So each follows from the formula, and
its use removes no solution.
"""

from smtmc.engines.bmc.tuning import BmcTuning
from smtmc.invariants.step_simulation import StepSimulation
from smtmc.model.phases import log_event
from smtmc.solvers.cnf import FALSE, TRUE
from smtmc.solvers.solver import CadicalSolver, SolverLimitError
from smtmc.solvers.unrolling import Unrolling, decode_value_indices


class StepConstants:
    """A value or a transition is a candidate until it has occurred. `solver` is that of `unrolling`."""

    def __init__(self, unrolling: Unrolling, solver: CadicalSolver, tuning: BmcTuning) -> None:
        self._unrolling, self._solver, self._tuning = unrolling, solver, tuning
        circuit = unrolling.circuit
        self._simulation = StepSimulation(circuit)
        self._unseen_values = [
            (field_index, value_index)
            for field_index, field in enumerate(circuit.state)
            for value_index in range(len(field))
        ]
        self._unseen_transitions = list(range(len(circuit.next.transitions)))
        self._total_count = len(self._unseen_values) + len(self._unseen_transitions)

    def take_step(self) -> None:
        """Call this once for each step that is added to the unrolling."""
        if self._unseen_values or self._unseen_transitions:
            self._simulation.take_step()

    def exclude_values(self) -> None:
        """Replace the impossible values of the last state by constants. Call this before it is read."""
        state = self._unrolling.states[-1]
        literals = {
            (field_index, value_index): state[field_index][value_index]
            for field_index, value_index in self._unseen_values
            if not self._simulation.has_value(field_index, value_index)
        }
        self._unseen_values = self._find_unsatisfiable(literals, TRUE)
        self._unrolling.exclude_values(self._unseen_values)

    def exclude_transitions(self, admitted: int) -> None:
        """Remove the transitions that are disabled in the last state whenever `admitted` is true."""
        frame, transitions = self._unrolling.frames[-1], self._unrolling.circuit.next.transitions
        guards = {
            index: frame(transitions[index].guard)
            for index in self._unseen_transitions
            if not self._simulation.is_enabled(transitions[index])
        }
        self._unseen_transitions = self._find_unsatisfiable(guards, admitted)
        self._unrolling.disabled_transitions = set(self._unseen_transitions)

    def _find_unsatisfiable[Key](self, literals: dict[Key, int], assumption: int) -> list[Key]:
        """Return the keys of the `literals` that are false under `assumption`, within a conflict limit."""
        if not literals:
            return []
        formula, solver, tuning = self._unrolling.formula, self._solver, self._tuning
        unseen_count = len(self._unseen_values) + len(self._unseen_transitions)
        ratio = min(unseen_count / (self._total_count - unseen_count + 1), tuning.max_step_constant_ratio)
        budget = (
            tuning.step_constant_conflicts + tuning.step_constant_conflict_fraction * solver.conflict_count
        )
        limit = solver.conflict_count + ratio * budget
        try:
            while (remaining_conflicts := int(limit - solver.conflict_count)) > 0:
                query = [assumption, formula.make_disjunction(literals.values())]
                if not (solution := formula.solve(query, remaining_conflicts)):
                    for literal in literals.values():
                        formula.add_clause([-assumption, -literal])
                    return list(literals)
                self._simulation.add_state(decode_value_indices(self._unrolling.states[-1], solution))
                literals = {key: literal for key, literal in literals.items() if not solution(literal)}
                limit -= tuning.conflicts_per_solution
        except SolverLimitError:
            pass
        log_event(f"{len(literals)} candidate constants are dropped at their conflict limit")
        return [key for key, literal in literals.items() if literal == FALSE]
