"""Frames and unrollings for circuits with unbounded integers."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from smtmc.circuits.symbolic.unbounded_integers import IntegerTerm, UnboundedInteger
from smtmc.circuits.symbolic.valuation import IntegerAssignment
from smtmc.circuits.system.circuit import Circuit, IntegerTheory, Relation
from smtmc.solvers.cnf import FALSE, TRUE, CnfFormula, TimeFrame, WideGates
from smtmc.solvers.smt import SmtModel, SmtSolver
from smtmc.solvers.solver import Solution
from smtmc.solvers.unrolling import ChoiceValues, FieldLiterals, Unrolling


class TheoryFrame(TimeFrame):
    """A time frame that creates SMT terms on demand for atoms and unbounded integers."""

    def __init__(self, formula: CnfFormula, gates: WideGates, theory: IntegerTheory) -> None:
        super().__init__(formula, gates)
        assert isinstance(formula.solver, SmtSolver)
        self._smt, self._theory = formula.solver, theory
        self.terms: dict[UnboundedInteger, Any] = {}

    def map_unbound_input(self, literal: int) -> int:
        relation, left, right = self._theory.atoms[literal]
        return self._smt.define_variable(
            self._formula.add_variable(),
            self._smt.make_operation(relation, self.encode_term(left), self.encode_term(right)),
        )

    def encode_term(self, integer: IntegerTerm) -> Any:
        smt = self._smt
        if isinstance(integer, int):
            return smt.terms.Int(integer)
        if integer not in self.terms:
            if integer.operator == "if":
                condition = self(self._theory.image(integer.condition))
                self.terms[integer] = (
                    self.encode_term(integer.operands[condition == FALSE])
                    if condition in (TRUE, FALSE)
                    else smt.terms.Ite(
                        smt.get_literal_term(condition), *map(self.encode_term, integer.operands)
                    )
                )
            else:
                operands = list(map(self.encode_term, integer.operands))
                self.terms[integer] = (
                    smt.make_operation(integer.operator, *operands) if operands else smt.add_integer()
                )
        return self.terms[integer]

    def encode_bounds(self, limits: Iterable[int]) -> list[int]:
        """Return a literal for `abs(variable) <= limit`, for each of `limits` and each encoded variable."""
        terms = self._smt.terms
        return [
            self._smt.define_variable(
                self._formula.add_variable(),
                terms.And(terms.LE(terms.Int(-limit), term), terms.LE(term, terms.Int(limit))),
            )
            for limit in limits
            for integer, term in self.terms.items()
            if not integer.operands
        ]

    def decode_integers(self, solution: Solution) -> IntegerAssignment:
        assert isinstance(solution, SmtModel)
        return lambda variable: solution.evaluate_integer(self.encode_term(variable))


class TheoryUnrolling(Unrolling):
    """`integer_terms[i]` has an SMT term for each unbounded integer of state i."""

    def __init__(self, circuit: Circuit, formula: CnfFormula) -> None:
        assert circuit.theory and isinstance(formula.solver, SmtSolver)
        self._theory, self._smt = circuit.theory, formula.solver
        self.integer_terms: list[list[Any]] = []
        super().__init__(circuit, formula)

    def _create_frame(self) -> TimeFrame:
        return TheoryFrame(self.formula, self._gates, self._theory)

    def _append_state(self, state: FieldLiterals) -> None:
        if len(self.integer_terms) == len(self.states):
            self.integer_terms.append([self._smt.add_integer() for _ in self._theory.state])
        super()._append_state(state)
        for frame, variables in zip(
            self.frames[::-1], (self._theory.state, self._theory.successor), strict=False
        ):
            _as_theory_frame(frame).terms.update(zip(variables, self.integer_terms[-1], strict=False))

    def add_detached_state(self) -> Callable[[int], int]:
        """Compare values, since equal states can differ in unused integers and in the order of a list."""
        circuit, formula = self.circuit, self.formula
        assert self._theory.state_equality is not None
        state_equality = self._theory.state_equality
        fields = [formula.add_field(len(field)) for field in circuit.state]
        integers = {variable: self._smt.add_integer() for variable in self._theory.successor}

        def encode_equality(index: int) -> int:
            frame = _as_theory_frame(self._create_frame())
            frame.bind_inputs((*circuit.state, *circuit.successor), (*self.states[index], *fields))
            frame.terms |= integers | dict(zip(self._theory.state, self.integer_terms[index], strict=True))
            literal = formula.add_variable()
            formula.add_clause([-literal, frame(self._theory.image(state_equality))])
            return literal

        return encode_equality

    def _encode_successor(
        self, relation: Relation, frame: TimeFrame, source_state: FieldLiterals | None
    ) -> tuple[FieldLiterals, list[int]]:
        state, selectors = super()._encode_successor(relation, frame, source_state)
        smt, successor_terms = self._smt, []
        for index in range(len(self._theory.state)):
            value = smt.terms.Int(0) if source_state is None else self.integer_terms[-1][index]
            selectors_by_term: dict[Any, list[int]] = {}
            for selector, transition in zip(selectors, relation.transitions, strict=True):
                if selector != FALSE and index in transition.assignments:
                    assigned_term = _as_theory_frame(frame).encode_term(transition.assignments[index])
                    selectors_by_term.setdefault(assigned_term, []).append(selector)
            selectors_by_term.pop(value, None)
            for assigned_term, term_selectors in selectors_by_term.items():
                is_selected = smt.get_literal_term(self.formula.make_disjunction(term_selectors))
                value = smt.terms.Ite(is_selected, assigned_term, value)
            successor_terms.append(smt.add_integer(value) if selectors_by_term else value)
        self.integer_terms.append(successor_terms)
        return state, selectors

    def _decode_choice_integers(self, frame: TimeFrame, solution: Solution) -> IntegerAssignment:
        return _as_theory_frame(frame).decode_integers(solution)

    def _decode_state_integers(self, index: int, solution: Solution) -> Sequence[int]:
        return list(map(self._decode_choice_integers(self.frames[index], solution), self._theory.state))

    def decode_choices(self, solution: Solution) -> ChoiceValues:
        frame, state = _as_theory_frame(self.frames[-1]), set(self._theory.state)
        choice_variables = [
            integer for integer in frame.terms if not integer.operands and integer not in state
        ]
        return (
            super()
            .decode_choices(solution)
            ._replace(
                integers={
                    integer: (frame.decode_integers(solution)(integer), None) for integer in choice_variables
                }
            )
        )

    def generalize_choices(self, solution: Solution) -> list[ChoiceValues]:
        """Also give each integer relative to the nearest one of the state: no constant satisfies `n > x`."""
        choice_values, state_values = self.decode_choices(solution), self._decode_state_integers(-1, solution)
        if not (choice_values.integers and state_values):
            return [choice_values]
        relative_integers: dict[UnboundedInteger, tuple[int, int | None]] = {
            integer: min(
                ((value - state_value, index) for index, state_value in enumerate(state_values)),
                key=lambda pair: abs(pair[0]),
            )
            for integer, (value, _) in choice_values.integers.items()
        }
        return [choice_values, choice_values._replace(integers=relative_integers)]

    def instantiate_choices(self, choice_values: ChoiceValues) -> TimeFrame:
        frame = _as_theory_frame(super().instantiate_choices(choice_values))
        frame.terms.update(zip(self._theory.state, self.integer_terms[-1], strict=True))
        terms = self._smt.terms
        for integer, (offset, index) in choice_values.integers.items():
            base = terms.Int(0) if index is None else self.integer_terms[-1][index]
            frame.terms[integer] = terms.Plus(base, terms.Int(offset))
        return frame

    def encode_same_state(self, solution: Solution) -> int:
        smt, equality = self._smt, self.formula.add_variable()
        pairs = zip(self.integer_terms[-1], self._decode_state_integers(-1, solution), strict=True)
        smt.define_variable(
            equality,
            smt.terms.And([smt.make_operation("eq", term, smt.terms.Int(value)) for term, value in pairs]),
        )
        return self.formula.make_conjunction([equality, super().encode_same_state(solution)])


def _as_theory_frame(frame: TimeFrame) -> TheoryFrame:
    assert isinstance(frame, TheoryFrame)
    return frame
