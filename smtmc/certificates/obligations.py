"""The verification conditions of an inductive proof, encoded independently of the proof engines."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from smtmc.certificates.tuning import TUNING
from smtmc.circuits.aig.graph import (
    FALSE_LITERAL,
    NO_OPERAND,
    TRUE_LITERAL,
    AndInverterGraph,
    OneHot,
    Substitution,
)
from smtmc.circuits.system.bad_states import BadState
from smtmc.circuits.system.transition_system import InductiveProof, StepRelation, TransitionSystem
from smtmc.model.errors import InternalError
from smtmc.solvers.cnf import CnfFormula, TimeFrame, WideGates
from smtmc.solvers.solver import MinisatSolver, Solver, SolverLimitError, make_solver

type StateLiterals = list[OneHot]


class UnrolledStep(NamedTuple):
    """One step as a function of its inputs. `valid` is true if the inputs are one-hot."""

    successor: StateLiterals
    valid: int
    is_allowed: int  # A transition is taken, and the constraints allow it.
    is_bad: int


class ObligationGraph:
    """Copies of the step relations of `system` in a new graph with named inputs."""

    def __init__(self, system: TransitionSystem) -> None:
        self.system, self.graph = system, AndInverterGraph(max_work=1 << 31)
        self.names: dict[int, str] = {}

    def add_fields(self, sizes: Sequence[int], name: str) -> tuple[StateLiterals, int]:
        """Return new input fields of these `sizes`, and a literal that is true if all are one-hot."""
        fields = [self.graph.add_field(size) for size in sizes]
        for index, value_literals in enumerate(fields):
            self.names |= {
                value_literal >> 1: f"{name}.{index}.{value_index}"
                for value_index, value_literal in enumerate(value_literals)
            }
        return fields, self.graph.make_conjunction(
            [self.graph.make_exactly_one(value_literals) for value_literals in fields]
        )

    def _create_substitution(self, state: StateLiterals) -> Substitution:
        image = Substitution(self.system.circuit.graph, self.graph)
        for value_literals, literals in zip(self.system.circuit.state, state, strict=False):
            image.bind_inputs(value_literals, literals)
        return image

    def encode_assumption(self, state: StateLiterals) -> int:
        return self._create_substitution(state)(self.system.assumed)

    def add_step(self, state: StateLiterals | None, name: str) -> UnrolledStep:
        """Add a step of Next from `state`, or of Init if it is None. An input selects the transition."""
        graph, circuit = self.graph, self.system.circuit
        step_relation = self.system.initial if state is None else self.system.step
        if state is None:
            state = [(TRUE_LITERAL,) + (FALSE_LITERAL,) * (len(field) - 1) for field in circuit.state]
        sizes = [*map(len, circuit.choices), len(step_relation.relation.transitions) + 1]
        (*choices, selector), valid = self.add_fields(sizes, name)
        image = self._create_substitution(state)
        for value_literals, literals in zip(circuit.choices, choices, strict=True):
            image.bind_inputs(value_literals, literals)
        successor, taken = self._encode_successor(step_relation, image, state, selector)
        for value_literals, literals in zip(circuit.successor, successor, strict=True):
            image.bind_inputs(value_literals, literals)
        for field_index, value_literals in step_relation.monitors.items():
            successor[field_index] = tuple(map(image, value_literals))

        def encode_any_bad_state(bad_states: Sequence[BadState]) -> int:
            return graph.make_disjunction([image(bad_state.literal) for bad_state in bad_states])

        is_bad = graph.make_or(
            encode_any_bad_state(step_relation.bad_states_before),
            graph.make_and(taken, encode_any_bad_state(step_relation.bad_states_after)),
        )
        return UnrolledStep(successor, valid, graph.make_and(taken, image(step_relation.allowed)), is_bad)

    def _encode_successor(
        self, step_relation: StepRelation, image: Substitution, state: StateLiterals, selector: OneHot
    ) -> tuple[StateLiterals, int]:
        graph, enabled = self.graph, []
        writers: dict[int, list[tuple[int, OneHot]]] = {}
        for selected, transition in zip(selector, step_relation.relation.transitions, strict=False):
            enabled.append(
                graph.make_conjunction([selected, image(transition.guard), image(transition.overflow) ^ 1])
            )
            for field_index, value_literals in transition.updates.items():
                writers.setdefault(field_index, []).append((selected, value_literals))
        successor = list(state)
        for field_index, writes in writers.items():
            unchanged = graph.make_disjunction([selected for selected, _ in writes]) ^ 1
            value_literals = tuple(
                graph.make_disjunction(
                    [graph.make_and(unchanged, old_literal)]
                    + [
                        graph.make_and(selected, image(new_field[value_index]))
                        for selected, new_field in writes
                        if new_field[value_index]
                    ]
                )
                for value_index, old_literal in enumerate(state[field_index])
            )
            successor[field_index] = (
                (value_literals[1] ^ 1, value_literals[1]) if len(value_literals) == 2 else value_literals
            )
        return successor, graph.make_disjunction(enabled)

    def _make_literal_encoder(self, state: StateLiterals) -> Callable[[int], int]:
        graph, cube_encoding = self.graph, self.system.cube_encoding
        value_literals = [value_literal for field in state for value_literal in field]

        @cache
        def encode_cube_literal(cube_literal: int) -> int:
            is_positive, value_bits = cube_encoding.list_literal_values(cube_literal)
            return graph.make_disjunction([value_literals[bit] for bit in value_bits]) ^ (not is_positive)

        return encode_cube_literal

    def encode_cube_membership(self, state: StateLiterals, cubes: Sequence[int]) -> list[int]:
        """Return, for each of `cubes`, a literal that is true if `state` is in it."""
        encode_literal, split_cube = self._make_literal_encoder(state), self.system.cube_encoding.split_cube
        return [self.graph.make_conjunction(map(encode_literal, split_cube(cube))) for cube in cubes]

    def encode_cube_entry(
        self, state: StateLiterals, successor: StateLiterals, cubes: Sequence[int]
    ) -> list[int]:
        """Return literals of which one is true if `successor` is in one of `cubes`, and `state` is in none.

        Such a step makes a literal of the cube true. A case for each literal leaves a solver few transitions.
        """
        graph, remainders = self.graph, defaultdict(list)
        encode_old, encode_new = map(self._make_literal_encoder, (state, successor))
        for cube in cubes:
            cube_literals = self.system.cube_encoding.split_cube(cube)
            for cube_literal in cube_literals:
                others = [encode_new(other) for other in cube_literals if other != cube_literal]
                remainders[cube_literal].append(graph.make_conjunction(others))
        return [
            graph.make_conjunction(
                [encode_old(literal) ^ 1, encode_new(literal), graph.make_disjunction(rest)]
            )
            for literal, rest in remainders.items()
        ]

    def encode_state_difference(self, first: StateLiterals, second: StateLiterals) -> int:
        pairs = (
            pair for field_pair in zip(first, second, strict=True) for pair in zip(*field_pair, strict=True)
        )
        return self.graph.make_disjunction(
            [self.graph.make_and(old_literal, new_literal ^ 1) for old_literal, new_literal in pairs]
        )


class VerificationCondition(NamedTuple):
    """The conjunction of `premises` implies that each of `refuted_literals` is false."""

    name: str
    premises: list[int]
    refuted_literals: list[int]


def unroll_from_init(
    obligation_graph: ObligationGraph, step_count: int
) -> Iterator[tuple[list[int], UnrolledStep]]:
    """Yield the Init step and `step_count` more steps, each with the premises of the path up to it."""
    premises: list[int] = []
    state = None
    for position in range(step_count + 1):
        step = obligation_graph.add_step(state, f"run{position}")
        yield [*premises, step.valid], step
        premises += (step.valid, step.is_allowed)
        state = step.successor


def generate_verification_conditions(
    obligation_graph: ObligationGraph, proof: InductiveProof
) -> Iterator[VerificationCondition]:
    """Yield the conditions of `proof`, whose invariant is the system's assumption and `proof.lemmas`."""

    def encode_violations(state: StateLiterals) -> list[int]:
        return [
            obligation_graph.encode_assumption(state) ^ 1,
            *obligation_graph.encode_cube_membership(state, proof.lemmas),
        ]

    for position, (premises, step) in enumerate(unroll_from_init(obligation_graph, proof.k - 1)):
        yield VerificationCondition(f"base case {position}", premises, [step.is_bad])
        if not position:
            yield VerificationCondition(
                "initiation", [*premises, step.is_allowed], encode_violations(step.successor)
            )
    state, valid = obligation_graph.add_fields(list(map(len, obligation_graph.system.circuit.state)), "state")
    states, premises = [state], [valid]
    for position in range(proof.k):
        step = obligation_graph.add_step(states[-1], f"step{position}")
        premises += (step.valid, *(literal ^ 1 for literal in encode_violations(states[-1])))
        if not position:
            # Only the assumption needs a safe step. It comes last, so its gates slow no query for a lemma.
            unassumed = obligation_graph.encode_assumption(step.successor) ^ 1
            violations = [
                *obligation_graph.encode_cube_entry(state, step.successor, proof.lemmas),
                obligation_graph.graph.make_and(unassumed, step.is_bad ^ 1),
            ]
            yield VerificationCondition("consecution", [*premises, step.is_allowed], violations)
        if position < proof.k - 1:
            premises += (step.is_allowed, step.is_bad ^ 1)
            states.append(step.successor)
    premises += (
        obligation_graph.encode_state_difference(states[first], states[second])
        for first, second in proof.distinct_pairs
    )
    yield VerificationCondition("implication", premises, [step.is_bad])


def recheck_proof(
    system: TransitionSystem, proof: InductiveProof, solver_name: str, engine: str
) -> tuple[ObligationGraph, list[VerificationCondition]]:
    """Return the conditions of `proof` with their graph. Raise `InternalError` if one of them fails."""
    obligation_graph = ObligationGraph(system)
    conditions = list(generate_verification_conditions(obligation_graph, proof))
    if name := find_failed_obligation(obligation_graph, conditions, solver_name):
        raise InternalError(f"the proof by {engine} fails its re-check of {name}")
    return obligation_graph, conditions


def find_failed_obligation(
    obligation_graph: ObligationGraph, conditions: Sequence[VerificationCondition], solver_name: str
) -> str | None:
    """Return the name of the first of `conditions` that a fresh solver refutes, or None."""

    def is_refutable(condition: VerificationCondition) -> bool:
        if solver_name == "auto" and len(condition.refuted_literals) >= TUNING.min_minisat_queries:
            with suppress(SolverLimitError):
                return _is_refutable(
                    obligation_graph.graph, condition, MinisatSolver(), TUNING.max_minisat_conflicts
                )
        return _is_refutable(obligation_graph.graph, condition, make_solver(solver_name))

    return next((condition.name for condition in conditions if is_refutable(condition)), None)


def _is_refutable(
    graph: AndInverterGraph,
    condition: VerificationCondition,
    solver: Solver,
    max_conflicts: int | None = None,
) -> bool:
    formula, (_, premises, refuted_literals) = CnfFormula(solver), condition
    frame = TimeFrame(formula, WideGates(graph, [*premises, *refuted_literals]))
    inputs = tuple(2 * node for node in range(1, len(graph)) if graph.left[node] == NO_OPERAND)
    frame.bind_inputs([inputs], [tuple(formula.add_variable() for _ in inputs)])
    for premise in premises:
        formula.add_clause([frame(premise)])
    # One query for all literals is far slower.
    for literal in map(frame, dict.fromkeys(refuted_literals)):
        if formula.solve([literal], max_conflicts):
            return True
        formula.add_clause([-literal])
    return False
