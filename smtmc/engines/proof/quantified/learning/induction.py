"""SAT queries about lemmas on one instance."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from smtmc.circuits.layout.layout import ValueIndices
from smtmc.engines.proof.quantified.language.lemmas import (
    BOUND,
    AtomLiteral,
    Lemma,
    Literal,
    rename_variables,
)
from smtmc.engines.proof.quantified.learning.finite_system import FiniteSystem
from smtmc.model.errors import EvaluationError
from smtmc.model.values import State
from smtmc.solvers.cnf import TRUE
from smtmc.solvers.solver import CadicalSolver, Solution
from smtmc.solvers.system_unrolling import SystemUnrolling
from smtmc.solvers.unrolling import decode_value_indices


class Counterexample(NamedTuple):
    """A counterexample to induction: a step from a state that satisfies the hypotheses."""

    state: ValueIndices
    successor: ValueIndices
    cause: list[int]  # The solver's literals for the ground action and for the violated instance of the goal.


class _Encoding:
    """Any state of the types or, with `is_initial`, no state; and `step_count` steps from there."""

    def __init__(self, system: FiniteSystem, is_initial: bool, step_count: int) -> None:
        self._system, self.solver = system, CadicalSolver()
        self.unrolling = SystemUnrolling(system.system, not is_initial, self.solver)
        for _ in range(step_count):
            self.unrolling.add_step()
        self.formula = self.unrolling.formula
        self.frames = [frame for _, frame in self.unrolling.steps]
        if not is_initial:
            self.formula.add_clause([self.frames[0](system.has_types)])
        self.encode_violation = cache(self._encode_violation)
        self.encode_violations = cache(self._encode_violations)
        self.encode_assumption = cache(self._encode_assumption)
        self._encode_ground_literal = cache(self._encode_literal)

    def _encode_literal(self, literal: Literal, frame_index: int) -> int:
        """Encode `literal`, whose arguments are element indices."""
        system, formula = self._system, self.formula
        if isinstance(literal, AtomLiteral):
            index = system.atom_indices[literal.atom][literal.arguments]
            return self.frames[frame_index](system.atom_literals[index] ^ (not literal.is_positive))
        quantifier = literal.quantifier
        bodies = [
            formula.make_disjunction(
                self._encode_ground_literal(
                    part._replace(
                        arguments=tuple(element if index == BOUND else index for index in part.arguments)
                    ),
                    frame_index,
                )
                for part in literal.body
            )
            for element in range(system.get_shape([quantifier.sort])[0])
        ]
        if not quantifier.membership:
            holds = formula.make_conjunction(bodies)
        else:
            cases = []
            for subset, members in enumerate(system.list_subset_members(quantifier.sort)):
                membership = AtomLiteral(quantifier.membership, (subset, *literal.quantifier_arguments), True)
                is_quorum = self._encode_ground_literal(membership, frame_index)
                cases.append(formula.make_conjunction([is_quorum, *(bodies[member] for member in members)]))
            holds = formula.make_disjunction(cases)
        return holds if literal.is_positive else -holds

    def _encode_cubes(self, lemma: Lemma, frame_index: int, is_reduced: bool) -> Iterator[list[int]]:
        """Yield the ground cubes of `lemma`; with `is_reduced`, only one of each symmetry orbit."""
        bindings = self._system.list_bindings(lemma.sorts, lemma.relations)
        for index, sort in enumerate(lemma.sorts):
            if is_reduced and sort.is_symmetric:
                earlier = [other for other in range(index) if lemma.sorts[other] == sort]
                bindings = bindings[:, bindings[index] <= np.max(bindings[earlier], axis=0, initial=-1) + 1]
        for binding in bindings.T.tolist():
            yield [
                self._encode_ground_literal(rename_variables(literal, binding), frame_index)
                for literal in lemma.literals
            ]

    def _encode_violations(self, lemma: Lemma, frame_index: int) -> list[int]:
        return list(
            map(self.formula.make_conjunction, self._encode_cubes(lemma, frame_index, is_reduced=True))
        )

    def _encode_violation(self, lemma: Lemma, frame_index: int = -1) -> int:
        return self.formula.make_disjunction(self.encode_violations(lemma, frame_index))

    def _encode_assumption(self, lemma: Lemma) -> int:
        activation = self.formula.add_variable()
        for cube in self._encode_cubes(lemma, 0, is_reduced=False):
            self.formula.add_clause([-activation, *(-literal for literal in cube)])
        return activation

    def decode_state(self, solution: Solution, index: int) -> ValueIndices:
        return decode_value_indices(self.unrolling.states[index], solution)


class InductionQueries:
    """A goal is a lemma or, if it is None, the properties together with the absence of evaluation errors."""

    def __init__(self, system: FiniteSystem) -> None:
        self._system = system
        self._initial = _Encoding(system, is_initial=True, step_count=1)
        self._state = _Encoding(system, is_initial=False, step_count=0)
        self._step = _Encoding(system, is_initial=False, step_count=1)
        self._is_undefined = self._step.frames[0](system.circuit.next.undefined_condition)
        self._is_unsafe = self._step.formula.make_disjunction(
            [self._is_undefined, *self._step.unrolling.get_bad_states_after_step()]
        )

    def find_initial_state(self, violated_lemma: Lemma | None = None) -> ValueIndices | None:
        initial = self._initial
        solution = initial.formula.solve(
            [initial.encode_violation(violated_lemma) if violated_lemma else TRUE]
        )
        return initial.decode_state(solution, -1) if solution else None

    def is_implied(self, lemma: Lemma, premise: Lemma) -> bool:
        return not self._state.formula.solve(
            [self._state.encode_assumption(premise), self._state.encode_violation(lemma, 0)]
        )

    def find_counterexample(
        self, goal: Lemma | None, hypotheses: Collection[Lemma], cause: Sequence[int] = ()
    ) -> Counterexample | None:
        step = self._step
        violation = step.encode_violation(goal) if goal else self._is_unsafe
        assumptions = [
            step.frames[-1](self._system.has_types),
            violation,
            *cause,
            *map(step.encode_assumption, hypotheses),
        ]
        self._core = set[int]()
        if not (solution := step.formula.solve(assumptions)):
            self._core = step.solver.get_unsat_core() if -TRUE not in assumptions else set()
            return None
        cases = step.unrolling.selectors[0], step.encode_violations(goal, -1) if goal else [violation]
        counterexample = Counterexample(
            step.decode_state(solution, 0),
            step.decode_state(solution, -1),
            [next(filter(solution, literals)) for literals in cases],
        )
        if solution(self._is_undefined) and self._list_successors(counterexample.state) is not None:
            # The encoding omits a case, and no lemma has to exclude that.
            step.formula.add_clause([-self._is_undefined])
            return self.find_counterexample(goal, hypotheses, cause)
        return counterexample

    def find_support(
        self, goal: Lemma | None, hypotheses: list[Lemma], action: str | None = None
    ) -> list[Lemma]:
        """Return a minimal subset of `hypotheses` that leaves `goal` without a counterexample, as they do.

        Earlier hypotheses are preferred. With `action`, only the steps with that name count.
        """
        pairs = zip(
            self._step.unrolling.selectors[0], self._system.system.circuit.next.transitions, strict=True
        )
        selectors = [selector for selector, transition in pairs if transition.name == action]
        cause = [] if action is None else [self._step.formula.make_disjunction(selectors)]
        support = list(hypotheses)
        for lemma in reversed(hypotheses):
            if lemma in support and lemma != goal:
                others = [other for other in support if other != lemma]
                if not self.find_counterexample(goal, others, cause):
                    support = [other for other in others if self._step.encode_assumption(other) in self._core]
        return support

    def _list_successors(self, state: ValueIndices) -> list[State] | None:
        """Return the successors of `state`, or None if their evaluation fails."""
        system = self._system
        try:
            return list(
                system.instance.evaluator.generate_successors(system.circuit.layout.unpack_state(state))
            )
        except EvaluationError:
            return None

    def list_untyped_states(self) -> list[State]:
        """Return the successors of some states of the types from which a step leaves the types."""
        step, system, states = self._step, self._system, []
        # A step that overflows is disabled, so only the encoding without a step shows it.
        for transition in system.circuit.next.transitions:
            if solution := self._state.formula.solve([self._state.frames[0](transition.overflow)]):
                states.append(tuple(self._state.decode_state(solution, 0)))
        if solution := step.formula.solve([-step.frames[-1](system.has_types)]):
            states.append(tuple(step.decode_state(solution, 0)))
        return [
            successor for state in dict.fromkeys(states) for successor in self._list_successors(state) or ()
        ]
