"""Selects the solver and the kind of unrolling for a circuit."""

import math

from smtmc.circuits.system.circuit import Circuit
from smtmc.solvers.cnf import CnfFormula
from smtmc.solvers.solver import make_solver
from smtmc.solvers.unrolling import Unrolling
lazy from smtmc.solvers.theory import TheoryUnrolling


def create_unrolling(circuit: Circuit, solver_name: str, max_propagations: float = math.inf) -> Unrolling:
    """Return an empty unrolling of `circuit` in a new solver."""
    formula = CnfFormula(make_solver(solver_name, circuit.theory is not None, max_propagations))
    return Unrolling(circuit, formula) if circuit.theory is None else TheoryUnrolling(circuit, formula)
