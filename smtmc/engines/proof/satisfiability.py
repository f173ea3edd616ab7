"""Solver queries on the encoder's literals, without a layout or a circuit."""

from smtmc.circuits.aig.graph import AndInverterGraph
from smtmc.circuits.aig.one_hot_graph import GraphExporter
from smtmc.circuits.symbolic.builder import Builder
from smtmc.circuits.symbolic.valuation import Valuation
from smtmc.encoder.circuit_encoder import export_theory
from smtmc.engines.proof.tuning import TUNING
from smtmc.solvers.cnf import CnfFormula, TimeFrame, WideGates
from smtmc.solvers.solver import Solution, make_solver
from smtmc.solvers.unrolling import decode_value_indices
lazy from smtmc.solvers.theory import TheoryFrame


class SatisfiabilityChecker:
    """`builder` must already have all the fields and atoms that the queries use."""

    def __init__(self, builder: Builder, solver: str) -> None:
        self._builder, self._exporter = builder, GraphExporter(builder.graph, AndInverterGraph())
        self._formula = CnfFormula(make_solver(solver, integers=bool(builder.atoms)))
        atoms = set(builder.atoms.values())
        self._fields = [field for field in builder.graph.fields if field not in atoms]
        inputs = list(map(self._exporter.export_field, self._fields))
        gates = WideGates(self._exporter.target, (), merge_gates=False)
        self._theory = None
        if atoms:
            self._theory = TheoryFrame(self._formula, gates, export_theory(builder, self._exporter))
        self._frame = self._theory or TimeFrame(self._formula, gates)
        self._variables = [self._formula.add_field(len(field)) for field in self._fields]
        self._frame.bind_inputs(inputs, self._variables)

    def is_satisfiable(self, condition: int) -> bool:
        return self._formula.solve([self._frame(self._exporter(condition))]) is not None

    def find_small_model(self, condition: int) -> Valuation:
        """Return a model of the satisfiable `condition`, preferring first field values and small integers."""
        assumptions = [self._frame(self._exporter(condition))]
        solution = self._formula.solve(assumptions)
        assert solution
        preferences = [value_literals[0] for value_literals in self._variables]
        if self._theory:
            preferences += self._theory.encode_bounds(reversed(TUNING.small_integer_bounds))
        query_count = 0
        for preference in preferences:
            candidate_solution: Solution | None = solution
            if (self._theory or not solution(preference)) and (
                query_count := query_count + 1
            ) < TUNING.max_simplification_queries:
                candidate_solution = self._formula.solve([*assumptions, preference])
            if candidate_solution and candidate_solution(preference):
                solution = candidate_solution
                assumptions.append(preference)
        variables = self._theory.decode_integers(solution) if self._theory else lambda variable: 0
        return Valuation(
            self._builder,
            zip(self._fields, decode_value_indices(self._variables, solution), strict=True),
            variables,
        )
