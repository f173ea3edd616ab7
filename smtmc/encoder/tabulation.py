"""Encodes a stateless function either structurally or as a table over the cases of its arguments.

A table costs one or two gates per case, and preserves the correlation between the parts of each result. The
cost of the structural encoding is unknown in advance, so it is measured once and cached.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

from smtmc.circuits.symbolic.builder import Builder
from smtmc.circuits.symbolic.conversions import (
    combine_cases,
    enumerate_cases,
    has_few_cases,
    keep_sampled_cases,
    tabulate_function,
)
from smtmc.circuits.symbolic.values import SymbolicValue, count_cases
from smtmc.circuits.tuning import TUNING as CIRCUIT_TUNING
from smtmc.encoder.tuning import TUNING
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.terms import Call, Definition, Term
from smtmc.model.values import Value


class Tabulation:
    """Shared by successive circuits, so that no cost measurement is repeated."""

    def __init__(self, evaluator: Evaluator) -> None:
        self.compile_function = cache(evaluator.compile_function)
        self._structural_costs: dict[tuple[Term, int], float] = {}  # By term and work budget.
        self._known_arguments: dict[tuple[Term, int], set[Value]] = {}
        self._calls: dict[Definition, Call] = {}

    def get_generic_call(self, definition: Definition) -> Call:
        """Return the term, with free parameters, that represents all calls of `definition`."""
        return self._calls.setdefault(definition, Call(definition, definition.params))

    def encode_call(
        self,
        builder: Builder,
        term: Term,
        args: Sequence[SymbolicValue],
        is_recursive: bool,
        encode_structurally: Callable[[], SymbolicValue],
    ) -> SymbolicValue:
        """Encode the stateless `term`, whose free symbols have the values `args`."""
        row_count = math.prod(map(count_cases, args))
        table_cost = (
            2
            * row_count
            // (1 if row_count <= CIRCUIT_TUNING.max_exact_cases else TUNING.cases_per_sampled_case)
        )
        is_small = has_few_cases(
            args,
            TUNING.max_always_tabulated_recursive_cases
            if is_recursive
            else TUNING.max_always_tabulated_cases,
        )
        budget = (
            TUNING.max_recursive_structural_work
            if is_recursive and builder.has_exhaustive_samples
            else TUNING.max_structural_work
        )
        structural_cost = self._structural_costs.get((term, budget), 0)
        if not is_small and table_cost > structural_cost:
            initial_node_count = len(builder.graph)
            structural_result = builder.graph.run_with_budget(
                budget, lambda: builder.run_isolated((), encode_structurally)
            )
            structural_cost = self._structural_costs[term, budget] = (
                max(len(builder.graph) - initial_node_count, self._structural_costs.get((term, budget), 0))
                if structural_result
                else math.inf
            )
            if structural_result and table_cost > structural_cost:
                return builder.merge_isolated_result(*structural_result)
        factors = [enumerate_cases(builder, arg) for arg in args]
        if not is_small and math.prod(map(len, factors)) > CIRCUIT_TUNING.max_exact_cases:
            # Including the arguments of all earlier calls reduces the number of refinements.
            for index, factor in enumerate(factors):
                known_values = self._known_arguments.setdefault((term, index), set())
                factors[index] = keep_sampled_cases(builder, factor, known_values=known_values)
                known_values.update(factors[index])
        return tabulate_function(
            builder,
            self.compile_function(term),
            combine_cases(builder, factors, TUNING.max_exact_table_rows),
        )
