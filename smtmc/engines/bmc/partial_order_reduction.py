"""Sleep-set constraints: allows one order of each set of independent steps, and no stuttering step.

Every state keeps a shortest path: the lexicographically first by transition index. In that path no step can
be moved ahead of a higher-numbered one across independent steps, or the result would be lexicographically
smaller. The states of the reordered path satisfy the constraints, since two steps that write to the same
conjunct are dependent. They have no undefined value or overflow, since each depth is checked for those before
the next is added.
"""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from smtmc.circuits.aig.graph import NO_OPERAND, TRUE_LITERAL
from smtmc.circuits.system.circuit import Circuit
from smtmc.engines.bmc.tuning import BmcTuning
from smtmc.model.bit_masks import get_bit_indices
from smtmc.solvers.cnf import FALSE
from smtmc.solvers.unrolling import Unrolling


def _compute_dependence(circuit: Circuit) -> list[int]:
    """Return, for each transition, the mask of the transitions that it may not commute with."""
    graph, transitions = circuit.graph, circuit.next.transitions
    supports = [0] * len(graph)
    for field_index, value_literals in (*enumerate(circuit.state), *enumerate(circuit.successor)):
        for value_literal in value_literals:
            supports[value_literal >> 1] = 1 << field_index
    for node, (left, right) in enumerate(zip(graph.left, graph.right, strict=True)):
        if left != NO_OPERAND:
            supports[node] = supports[left >> 1] | supports[right >> 1]

    def compute_support(literals: Iterable[int]) -> int:
        return reduce(or_, [supports[literal >> 1] for literal in literals], 0)

    conjuncts = [supports[literal >> 1] for literal in graph.split_conjuncts(circuit.constraint.holds)]
    readers, writers = [0] * len(circuit.state), [0] * len(circuit.state)
    accesses = []
    for index, transition in enumerate(transitions):
        updates = (literal for value_literals in transition.updates.values() for literal in value_literals)
        writes = sum(1 << field_index for field_index in transition.updates)
        reads = writes | compute_support(
            [transition.guard, transition.overflow, *updates, *circuit.action_constraint]
        )
        reads = reduce(or_, [conjunct for conjunct in conjuncts if conjunct & writes], reads)
        accesses.append((get_bit_indices(reads), get_bit_indices(writes)))
        for field_indices, accessors in zip(accesses[-1], (readers, writers), strict=True):
            for field_index in field_indices:
                accessors[field_index] |= 1 << index
    return [
        reduce(
            or_, [writers[index] for index in read_fields] + [readers[index] for index in written_fields], 0
        )
        for read_fields, written_fields in accesses
    ]


class PartialOrderReduction:
    def __init__(self, unrolling: Unrolling, tuning: BmcTuning) -> None:
        self._unrolling, self._tuning = unrolling, tuning
        transition_count = len(unrolling.circuit.next.transitions)
        self._dependent_transitions = (
            []
            if transition_count**2 > self._tuning.max_transition_pairs or unrolling.circuit.theory
            else list(map(get_bit_indices, _compute_dependence(unrolling.circuit)))
        )
        self._sleep_literals = [FALSE] * transition_count  # Whether each transition is in the sleep set.
        self._pruned_step_count = 0

    def prune_new_steps(self) -> None:
        """Constrain the steps that were added since the last call."""
        if self._unrolling.circuit.theory:
            return  # The dependence analysis ignores unbounded integers.
        for step_index in range(self._pruned_step_count, len(self._unrolling.selectors)):
            self._forbid_stuttering(step_index)
            if step_index and self._dependent_transitions:
                self._constrain_order(*self._unrolling.selectors[step_index - 1 : step_index + 1])
        self._pruned_step_count = len(self._unrolling.selectors)

    def _forbid_stuttering(self, step_index: int) -> None:
        unrolling = self._unrolling
        state, formula = unrolling.states[step_index], unrolling.formula
        for selector, transition in zip(
            unrolling.selectors[step_index], unrolling.circuit.next.transitions, strict=True
        ):
            updates = transition.updates.items()
            if len(updates) <= self._tuning.max_compared_updates and all(
                TRUE_LITERAL in value_literals for _, value_literals in updates
            ):
                formula.add_clause(
                    [
                        -selector,
                        *(
                            -state[field_index][value_literals.index(TRUE_LITERAL)]
                            for field_index, value_literals in updates
                        ),
                    ]
                )

    def _constrain_order(self, previous_selectors: list[int], selectors: list[int]) -> None:
        formula, higher_taken = self._unrolling.formula, FALSE
        for index in reversed(range(len(previous_selectors))):
            dependent_transitions = self._dependent_transitions[index]
            skipped = formula.make_disjunction([higher_taken, self._sleep_literals[index]])
            self._sleep_literals[index] = FALSE
            if (
                selectors[index] != FALSE
                and skipped != FALSE
                and len(dependent_transitions) < len(previous_selectors)
            ):
                self._sleep_literals[index] = sleep_literal = formula.add_variable()
                formula.add_clause(
                    [sleep_literal, -skipped, *map(previous_selectors.__getitem__, dependent_transitions)]
                )
                formula.add_clause([-sleep_literal, -selectors[index]])
            higher_taken = formula.make_disjunction([higher_taken, previous_selectors[index]])
