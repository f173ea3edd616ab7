"""Z3 and cvc5, through pySMT."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from pysmt.environment import get_env
from pysmt.exceptions import SolverReturnedUnknownResultError
from pysmt.logics import QF_BOOL, QF_NIA
from pysmt.typing import INT
lazy import z3

from smtmc.model.errors import LimitError, UnsupportedError
lazy from smtmc.solvers.cvc5 import Cvc5Solver


class SmtSolver:
    def __init__(self, name: str, integers: bool = False) -> None:
        environment = get_env()  # Parts of pySMT support only the global environment.
        self.terms = environment.formula_manager
        self._literals: dict[int, Any] = {}
        self.backend: Any
        if name == "cvc5":
            if not find_spec("cvc5"):
                raise UnsupportedError("the solver cvc5 is not installed; install smtmc's `cvc5` extra")
            self.backend = Cvc5Solver(environment)
        else:
            self.backend = environment.factory.Solver(name="z3", logic=QF_NIA if integers else QF_BOOL)
            # pySMT cannot select QF_FD, which is several times faster on clauses than Z3's general solver.
            # The general solver detects whether the arithmetic is linear.
            self.backend.z3 = z3.Solver() if integers else z3.SolverFor("QF_FD")
            if integers:
                # Relevancy tracking costs an unrolling more than the atoms that it lets Z3 skip.
                self.backend.z3.set("smt.relevancy", 0)

    def get_literal_term(self, literal: int) -> Any:
        if literal not in self._literals:
            symbol = self.terms.Symbol(f"v{abs(literal)}")
            self._literals[abs(literal)], self._literals[-abs(literal)] = symbol, self.terms.Not(symbol)
        return self._literals[literal]

    def add_integer(self, value: Any = None) -> Any:
        """Return a new integer variable, constrained to equal the term `value` if there is one."""
        variable = self.terms.FreshSymbol(INT, "n%d")
        if value is not None:
            self.backend.add_assertion(self.terms.Equals(variable, value))
        return variable

    def make_operation(self, name: str, left: Any, right: Any) -> Any:
        terms = self.terms
        if name == "mod":
            return terms.Minus(left, terms.Times(right, self.make_operation("div", left, right)))
        if name == "div":
            # SMT-LIB rounds down only for a positive divisor.
            negated_quotient = terms.Div(*(terms.Minus(terms.Int(0), term) for term in (left, right)))
            if right.is_int_constant():
                return terms.Div(left, right) if right.constant_value() > 0 else negated_quotient
            return terms.Ite(terms.LT(right, terms.Int(0)), negated_quotient, terms.Div(left, right))
        return getattr(terms, _OPERATIONS[name])(left, right)

    def define_variable(self, variable: int, definition: Any) -> int:
        """Assert that `variable` is equivalent to `definition`, and return `variable`."""
        self.backend.add_assertion(self.terms.Iff(self.get_literal_term(variable), definition))
        return variable

    def add_clauses(self, clauses: list[list[int]]) -> None:
        self.backend.add_assertion(
            self.terms.And([self.terms.Or(map(self.get_literal_term, clause)) for clause in clauses])
        )

    def solve(self, assumptions: Sequence[int], max_conflicts: int | None = None) -> bool:
        try:
            return bool(self.backend.solve(list(map(self.get_literal_term, assumptions))))
        except SolverReturnedUnknownResultError:
            raise LimitError(
                "the solver gave up on a query, as it may on nonlinear arithmetic; try another --solver"
            ) from None

    def get_solution(self) -> SmtModel:
        return SmtModel(self)


_OPERATIONS = {"add": "Plus", "sub": "Minus", "mul": "Times", "lt": "LT", "eq": "Equals"}


class SmtModel:
    def __init__(self, smt: SmtSolver) -> None:
        self._smt, self._model = smt, smt.backend.get_model()

    def __call__(self, literal: int) -> bool:
        value = self._model.get_value(self._smt.get_literal_term(abs(literal)))
        return bool(value.is_true()) == (literal > 0)

    def evaluate_integer(self, term: Any) -> int:
        return int(self._model.get_value(term).constant_value())
