"""Discharges checks once, on a step from an arbitrary state, so that no depth has to query them again."""

from collections.abc import Sequence
from dataclasses import replace

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL
from smtmc.circuits.system.bad_states import encode_enabled_without_choices
from smtmc.circuits.system.circuit import Circuit, Predicate
from smtmc.model.model import Check
from smtmc.solvers.cnf import CnfFormula
from smtmc.solvers.solver import CadicalSolver, SolverLimitError
from smtmc.solvers.tuning import TUNING
from smtmc.solvers.unrolling import Lemma, Unrolling

FULLY_DISCHARGED = Predicate(TRUE_LITERAL, FALSE_LITERAL)


def discharge_checks(
    circuit: Circuit, checks: Sequence[Check], inductively: bool = False, lemmas: Sequence[Lemma] = ()
) -> tuple[Circuit, dict[Check, Predicate]]:
    """Return `circuit` without its unsatisfiable undefined and overflow conditions, and residual predicates.

    A check's residual is what remains to be queried after a step. That step must not overflow, and must start
    from a state that satisfies `lemmas` and has no undefined value. With `inductively`, that state must also
    satisfy all the invariants among `checks`.
    """
    formula, relation = CnfFormula(CadicalSolver()), circuit.next
    unrolling = Unrolling(circuit, formula)
    unrolling.add_free_state()
    source_frame = unrolling.frames[0]
    disabled = encode_enabled_without_choices(circuit) ^ 1
    state_predicates = {
        term: predicate for term, predicate in circuit.predicates.items() if not term.dependencies.primes
    }
    # A state that the constraints reject is checked too, and `lemmas` need not hold in it.
    undefined_conditions = [
        undefined_condition for _, undefined_condition in (circuit.constraint, *state_predicates.values())
    ]
    unsatisfiable = _find_unsatisfiable(
        formula,
        {
            undefined_condition: source_frame(undefined_condition)
            for undefined_condition in undefined_conditions
        },
    )
    if circuit.constraint.undefined_condition in unsatisfiable:
        circuit = replace(circuit, constraint=circuit.constraint._replace(undefined_condition=FALSE_LITERAL))
    defined_predicates = {
        term: Predicate(holds, FALSE_LITERAL)
        for term, (holds, undefined_condition) in state_predicates.items()
        if undefined_condition in unsatisfiable
    }
    unrolling.assume_lemmas(lemmas)
    conditions = [
        disabled,
        relation.undefined_condition,
        *(transition.overflow for transition in relation.transitions),
    ]
    unsatisfiable = _find_unsatisfiable(formula, {literal: source_frame(literal) for literal in conditions})
    transitions = tuple(
        replace(transition, overflow=FALSE_LITERAL) if transition.overflow in unsatisfiable else transition
        for transition in relation.transitions
    )
    relation = replace(
        relation,
        transitions=transitions,
        undefined_condition=FALSE_LITERAL
        if relation.undefined_condition in unsatisfiable
        else relation.undefined_condition,
    )
    circuit = replace(circuit, next=relation, predicates=circuit.predicates | defined_predicates)
    residuals = {
        check: FULLY_DISCHARGED for check in checks if check.kind == "deadlock" and disabled in unsatisfiable
    }
    step_checks = [
        check for check in checks if check.kind == "step" or (check.kind == "invariant" and inductively)
    ]
    return circuit, residuals | (
        _compute_residuals(unrolling, {check: circuit.predicates[check.term] for check in step_checks})
        if step_checks
        else {}
    )


def _compute_residuals(unrolling: Unrolling, predicates: dict[Check, Predicate]) -> dict[Check, Predicate]:
    formula, graph = unrolling.formula, unrolling.circuit.graph
    unrolling.add_step()
    source_frame, successor_frame = unrolling.frames
    formula.add_clause([-source_frame(unrolling.circuit.next.undefined_condition)])
    residuals = {}
    for holds in [predicate.holds for check, predicate in predicates.items() if check.kind == "invariant"]:
        formula.add_clause([source_frame(holds)])
    for check, (holds, undefined_condition) in predicates.items():
        frame = successor_frame if check.kind == "invariant" else source_frame
        conjuncts = graph.split_conjuncts(holds)
        proved = _find_unsatisfiable(
            formula, {conjunct: -frame(conjunct) for conjunct in [*conjuncts, undefined_condition ^ 1]}
        )
        residual = (
            graph.make_conjunction([conjunct for conjunct in conjuncts if conjunct not in proved])
            if proved.intersection(conjuncts)
            else holds
        )
        residuals[check] = Predicate(
            residual, FALSE_LITERAL if undefined_condition ^ 1 in proved else undefined_condition
        )
    return residuals


def _find_unsatisfiable[Key](formula: CnfFormula, literals: dict[Key, int]) -> set[Key]:
    """Return the keys of the unsatisfiable `literals`, or no keys if a query reaches the conflict limit."""
    while literals:
        try:
            solution = formula.solve(
                [formula.make_disjunction(literals.values())], TUNING.static_check_conflicts
            )
        except SolverLimitError:
            return set()
        if solution is None:
            break
        literals = {key: literal for key, literal in literals.items() if not solution(literal)}
    return set(literals)
