"""A pySMT adapter for cvc5. pySMT's adapter builds terms on the solver, but cvc5 needs a `TermManager`."""

from collections.abc import Sequence
from typing import Any

import cvc5
from pysmt.exceptions import SolverReturnedUnknownResultError
from pysmt.solvers.cvcfive import CVC5Converter
from pysmt.solvers.eager import EagerModel


class Cvc5Solver:
    def __init__(self, environment: Any) -> None:
        term_manager = cvc5.TermManager()
        self._environment, self._solver = environment, cvc5.Solver(term_manager)
        self._converter = CVC5Converter(environment, term_manager)
        self._solver.setLogic("QF_NIA")
        self._solver.setOption("produce-models", "true")

    def add_assertion(self, formula: Any) -> None:
        self._solver.assertFormula(self._converter.convert(formula))

    def solve(self, assumptions: Sequence[Any]) -> bool:
        result = self._solver.checkSatAssuming(*map(self._converter.convert, assumptions))
        if result.isUnknown():
            raise SolverReturnedUnknownResultError
        return bool(result.isSat())

    def get_model(self) -> Any:
        symbols = self._converter.declared_vars
        values = map(self._converter.back, self._solver.getValue(list(symbols.values())))
        return EagerModel(dict(zip(symbols, values, strict=True)), self._environment)
