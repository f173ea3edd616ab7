"""Lazy Tseitin encoding of an and-inverter graph."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from operator import eq, itemgetter

from smtmc.circuits.aig.graph import NO_OPERAND, AndInverterGraph, OneHot
from smtmc.solvers.solver import Clause, Solution, Solver
from smtmc.solvers.tuning import TUNING

TRUE, FALSE = 1, -1
_DIGITS = bytes.maketrans(b"\0\1", b"01")


class CnfFormula:
    """The variable numbering of `solver`, and a buffer of clauses that are added to it in bulk."""

    def __init__(self, solver: Solver) -> None:
        self.solver = solver
        self.variable_count = TRUE
        self.pending_clauses: list[Clause] = [[TRUE]]

    def add_variable(self) -> int:
        self.variable_count += 1
        return self.variable_count

    def add_clause(self, literals: Iterable[int]) -> None:
        clause = [literal for literal in literals if literal != FALSE]
        if TRUE not in clause:
            self.pending_clauses.append(clause or [FALSE])

    def make_conjunction(self, literals: Iterable[int]) -> int:
        """Return a literal that is equivalent to the conjunction of `literals`."""
        conjuncts = [literal for literal in dict.fromkeys(literals) if literal != TRUE]
        if FALSE in conjuncts:
            return FALSE
        if len(conjuncts) <= 1:
            return conjuncts[0] if conjuncts else TRUE
        gate = self.add_variable()
        self.pending_clauses += [[-gate, conjunct] for conjunct in conjuncts]
        self.pending_clauses.append([gate, *[-conjunct for conjunct in conjuncts]])
        return gate

    def make_disjunction(self, literals: Iterable[int]) -> int:
        return -self.make_conjunction([-literal for literal in literals])

    def negate(self, literal: int) -> int:
        return -literal

    def add_at_most_one(self, literals: Sequence[int]) -> None:
        literals = [literal for literal in literals if literal != FALSE]
        if len(literals) <= TUNING.max_pairwise_literals:
            for index, literal in enumerate(literals):
                for other in literals[:index]:
                    self.add_clause([-literal, -other])
            return
        # Product encoding: two true literals would make two rows or two columns true.
        width = int(len(literals) ** 0.5) + 1
        columns = [self.add_variable() for _ in range(width)]
        rows = [self.add_variable() for _ in range(0, len(literals), width)]
        for index, literal in enumerate(literals):
            self.add_clause([-literal, rows[index // width]])
            self.add_clause([-literal, columns[index % width]])
        self.add_at_most_one(rows)
        self.add_at_most_one(columns)

    def add_field(self, size: int) -> OneHot:
        """Return `size` new one-hot literals."""
        if size == 2:
            bit = self.add_variable()
            return -bit, bit
        value_literals = tuple(self.add_variable() for _ in range(size))
        self.add_clause(value_literals)
        self.add_at_most_one(value_literals)
        return value_literals

    def flush_clauses(self) -> None:
        self.solver.add_clauses(self.pending_clauses)
        self.pending_clauses = []

    def solve(self, assumptions: Sequence[int] = (), max_conflicts: int | None = None) -> Solution | None:
        """Return a solution, or None if unsatisfiable. Raise `SolverLimitError` at a work limit."""
        if FALSE in assumptions:
            return None
        self.flush_clauses()
        return self.solver.get_solution() if self.solver.solve(assumptions, max_conflicts) else None

    def find_first_satisfiable(
        self, literals: Sequence[int], solve: Callable[[Sequence[int]], Solution | None] | None = None
    ) -> tuple[int, Solution] | None:
        """Return the index of the first satisfiable one of `literals` and its solution, or None.

        `solve` replaces the method of that name.
        """
        first_satisfiable, solve = None, solve or self.solve
        while literals and (solution := solve([self.make_disjunction(literals)])):
            first_satisfiable = list(map(solution, literals)).index(True), solution
            literals = literals[: first_satisfiable[0]]
        return first_satisfiable


class WideGates:
    """The gates of `graph` as n-ary ANDs. With `merge_gates`, each gate with a fanout of 1 is inlined."""

    def __init__(self, graph: AndInverterGraph, outputs: Iterable[int], merge_gates: bool = True) -> None:
        self.graph, self._merge_gates = graph, merge_gates
        self._fanouts = Counter(
            literal >> 1 for literal in (*graph.left, *graph.right, *outputs) if merge_gates
        )
        self._operands: dict[int, list[int]] = {}

    def get_operands(self, node: int) -> list[int]:
        if not self._merge_gates:
            return [self.graph.left[node], self.graph.right[node]]
        if node not in self._operands:
            left, right = self.graph.left, self.graph.right
            leaves, pending = [], [left[node], right[node]]
            while pending:
                literal = pending.pop()
                if literal & 1 or left[literal >> 1] == NO_OPERAND or self._fanouts[literal >> 1] > 1:
                    leaves.append(literal)
                else:
                    pending += (left[literal >> 1], right[literal >> 1])
            self._operands[node] = leaves
        return self._operands[node]


class TimeFrame:
    """One copy of a graph in `formula`. A call maps a literal of the graph to one of the formula."""

    def __init__(self, formula: CnfFormula, gates: WideGates) -> None:
        self._formula, self._gates = formula, gates
        self._images = {0: FALSE, 1: TRUE}

    def bind_inputs(self, inputs: Iterable[OneHot], images: Iterable[OneHot]) -> None:
        for input_literals, literals in zip(inputs, images, strict=True):
            for input_literal, literal in zip(input_literals, literals, strict=True):
                self._images[input_literal], self._images[input_literal ^ 1] = literal, -literal

    def map_unbound_input(self, literal: int) -> int:
        raise KeyError(f"input {literal} is not bound")

    def __call__(self, literal: int) -> int:
        images = self._images
        if literal not in images:
            get_operands, left = self._gates.get_operands, self._gates.graph.left
            make_conjunction = self._formula.make_conjunction
            pending = [literal & ~1]
            while pending:
                gate = pending[-1]
                if gate not in images:
                    if left[gate >> 1] == NO_OPERAND:
                        self.bind_inputs([(gate,)], [(self.map_unbound_input(gate),)])
                        continue
                    gate_inputs = get_operands(gate >> 1)
                    input_images = list(map(images.get, gate_inputs))
                    if FALSE not in input_images and None in input_images:
                        # One at a time, because an operand that is false makes the others unnecessary.
                        if len(gate_inputs) > TUNING.max_short_circuit_operands:
                            pending += [operand & ~1 for operand in gate_inputs if operand not in images]
                        else:
                            pending.append(gate_inputs[input_images.index(None)] & ~1)
                        continue
                    image = FALSE if FALSE in input_images else make_conjunction(input_images)  # type: ignore[arg-type]
                    images[gate], images[gate + 1] = image, -image
                pending.pop()
        return images[literal]


def make_solution_reader(literals: Sequence[int]) -> Callable[[list[int]], int]:
    """Return a function from an assignment to the integer whose bit i is the value of `literals[i]`."""
    true_literals = [FALSE, FALSE, *reversed(literals)]
    select_values = itemgetter(*[abs(literal) - 1 for literal in true_literals])
    return lambda model: int(
        bytes(map(eq, select_values(model), true_literals, strict=False)).translate(_DIGITS), 2
    )
