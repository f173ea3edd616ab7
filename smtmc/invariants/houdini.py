"""Candidate lemmas from simulation, Houdini, and minimization of an inductive invariant.

A lemma is represented by the cube that it excludes.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from heapq import nlargest

from smtmc.circuits.system.cubes import CubeEncoding
from smtmc.circuits.system.transition_system import TransitionSystem
from smtmc.invariants.reachable_samples import ReachableSamples
from smtmc.invariants.tuning import TUNING, InvariantTuning
from smtmc.model.bit_masks import get_bit_indices
from smtmc.solvers.cnf import TRUE, make_solution_reader
from smtmc.solvers.solver import MinisatSolver, SolverLimitError
from smtmc.solvers.system_unrolling import SystemUnrolling


def propose_lemmas(
    cube_encoding: CubeEncoding, samples: ReachableSamples, tuning: InvariantTuning = TUNING
) -> list[int]:
    """Return cubes of one or two literals that contain no sample.

    Of the pairs, return those that would have the most samples if their literals were independent.
    """
    field_values = [
        (field_mask, 1 << bit, bit)
        for field_mask in cube_encoding.field_masks[: cube_encoding.state_field_count]
        for bit in get_bit_indices(field_mask)
    ]
    unobserved_cubes = [
        field_mask ^ value_mask
        for field_mask, value_mask, bit in field_values
        if not samples.value_signatures[bit]
    ]
    frequencies = {
        cube_literal: samples.get_partial_signature(cube_literal)[1]
        for field_mask, value_mask, _ in field_values
        for cube_literal in (value_mask, field_mask ^ value_mask)
    }
    frequent_literals = nlargest(
        tuning.max_paired_literals,
        [cube_literal for cube_literal in frequencies if 0 < frequencies[cube_literal] < 1],
        key=frequencies.__getitem__,
    )
    pairs = nlargest(
        tuning.max_proposed_pairs,
        _generate_exclusive_pairs(cube_encoding, samples, frequent_literals),
        key=lambda pair: frequencies[pair[0]] * frequencies[pair[1]],
    )
    return unobserved_cubes + [first | second for first, second in pairs]


def _generate_exclusive_pairs(
    cube_encoding: CubeEncoding, samples: ReachableSamples, cube_literals: list[int]
) -> Iterator[tuple[int, int]]:
    rows = [
        (
            cube_literal,
            cube_encoding.get_field_index(cube_literal),
            samples.get_partial_signature(cube_literal)[0],
            samples.get_signature(cube_literal),
        )
        for cube_literal in cube_literals
    ]
    for index, (cube_literal, field_index, partial_signature, signature) in enumerate(rows):
        for other_literal, other_field_index, _, other_signature in [
            row for row in rows[:index] if not partial_signature & row[2]
        ]:
            if field_index != other_field_index and not signature & other_signature:
                yield cube_literal, other_literal


class _ConsecutionQuery:
    """Whether a step from any state, or else Init, enters one of `cubes`.

    `assumption_literals[cube]` keeps the source state outside `cube`, and `violation_literals[cube]` puts the
    successor inside it.
    """

    def __init__(
        self,
        system: TransitionSystem,
        cubes: Sequence[int],
        from_any_state: bool,
        max_propagations: float = math.inf,
    ) -> None:
        unrolling = SystemUnrolling(system, from_any_state)
        formula = unrolling.formula
        unrolling.add_step()
        unrolling.assume_step_allowed()
        self.assumption_literals = {cube: formula.add_variable() for cube in cubes}
        self.violation_literals = {cube: formula.add_variable() for cube in cubes}
        for cube in cubes:
            formula.add_clause(
                [-self.assumption_literals[cube], *unrolling.encode_negated_cube(0, cube)]
                if from_any_state
                else [TRUE]
            )
            for literal in unrolling.encode_cube(len(unrolling.states) - 1, cube):
                formula.add_clause([-self.violation_literals[cube], literal])
        formula.add_clause(self.violation_literals.values())
        self.read_state = make_solution_reader(
            [value_literal for field in unrolling.states[-1] for value_literal in field]
        )
        self.solver = MinisatSolver(
            [*formula.pending_clauses, [TRUE, formula.variable_count]], max_propagations
        )


def run_houdini(
    system: TransitionSystem, candidates: Iterable[int], max_propagations: float = math.inf
) -> list[int]:
    """Return the largest subset of `candidates` that satisfies initiation and consecution.

    Return no lemmas if either check exceeds `max_propagations`.
    """
    survivors = list(dict.fromkeys(candidates))
    for from_any_state in (False, True) if survivors else ():
        query = _ConsecutionQuery(system, survivors, from_any_state, max_propagations)
        try:
            while query.solver.solve(
                [query.assumption_literals[cube] for cube in survivors] * from_any_state
            ):
                state = query.read_state(query.solver.get_assignment())
                for cube in [cube for cube in survivors if not cube & state]:
                    query.solver.add_clauses(
                        [[-query.violation_literals[cube]], [-query.assumption_literals[cube]]]
                    )
                survivors = [cube for cube in survivors if cube & state]
        except SolverLimitError:
            return []
    return survivors


def minimize_invariant(system: TransitionSystem, lemmas: Sequence[int]) -> tuple[int, ...]:
    """Return a subset of the inductive `lemmas` that is still inductive and excludes the bad states."""
    bad_state_queries = []
    for has_step in False, True:
        unrolling = SystemUnrolling(system, from_any_state=True)
        if has_step:
            unrolling.add_step()
        unrolling.formula.add_clause(
            unrolling.get_bad_states_after_step() if has_step else unrolling.get_bad_states_before_step()
        )
        activation_literals = {cube: unrolling.formula.add_variable() for cube in lemmas}
        for cube, activation in activation_literals.items():
            unrolling.formula.add_clause([-activation, *unrolling.encode_negated_cube(0, cube)])
        bad_state_queries.append((MinisatSolver(unrolling.formula.pending_clauses), activation_literals))
    query = _ConsecutionQuery(system, lemmas, from_any_state=True)

    def find_support(
        solver: MinisatSolver,
        activation_literals: dict[int, int],
        assumed_lemmas: list[int],
        *assumptions: int,
    ) -> set[int] | None:
        if solver.solve([*assumptions, *(activation_literals[cube] for cube in assumed_lemmas)]):
            return None
        core = solver.get_unsat_core()
        return {cube for cube in assumed_lemmas if activation_literals[cube] in core}

    # The lemmas in the unsat core of each lemma's consecution. Keys -1 and -2 are the bad-state queries.
    supports: dict[int, set[int]] = {}

    def compute_support_closure(assumed_lemmas: list[int]) -> list[int] | None:
        pending, assumed_set = [-1, -2], set(assumed_lemmas)
        for target in pending:
            if target not in supports or not supports[target] <= assumed_set:
                arguments = (
                    (*bad_state_queries[target], assumed_lemmas)
                    if target < 0
                    else (
                        query.solver,
                        query.assumption_literals,
                        assumed_lemmas,
                        query.violation_literals[target],
                    )
                )
                if (support := find_support(*arguments)) is None:
                    return None
                supports[target] = support
            pending += supports[target].difference(pending)
        return sorted(pending[2:], key=lambda cube: (len(system.cube_encoding.split_cube(cube)), cube))

    kept_lemmas = list(lemmas)
    for dropped_lemma in [
        None,
        *sorted(lemmas, key=lambda cube: -len(system.cube_encoding.split_cube(cube))),
    ]:
        if dropped_lemma is None or dropped_lemma in kept_lemmas:
            subset = compute_support_closure([lemma for lemma in kept_lemmas if lemma != dropped_lemma])
            kept_lemmas = kept_lemmas if subset is None else subset
    return tuple(kept_lemmas)
