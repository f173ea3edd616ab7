"""The context of symbolic operations: the graph, the path condition and the undefined condition."""

from collections.abc import Callable
from typing import Any

from smtmc.circuits.aig.cost_profile import CostProfile
from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL, OneHot
from smtmc.circuits.aig.one_hot_graph import OneHotGraph
from smtmc.circuits.aig.ternary_simulation import TernarySimulation
from smtmc.circuits.tuning import TUNING
from smtmc.model.errors import EvaluationError, LimitError, TypeAssumptionError
from smtmc.model.operators import build_operator_table
from smtmc.model.order import Order

_STEPS_PER_CHARGE = TUNING.steps_per_work_charge


class NoValueError(Exception):
    """The current term is undefined in every state, or in every state that is worth encoding."""


UNDEFINED_VALUE_ERRORS = (NoValueError, EvaluationError, LimitError, TypeAssumptionError)


class Builder:
    """A term is *undefined* in a state if the gates do not give its value, so that the evaluator must.

    Either evaluation fails in that state, or the encoder omitted the case because no sample has it.
    `undefined_condition` covers the operations since the innermost `run_isolated` began. Where it is false,
    values are exact.
    """

    def __init__(self, graph: OneHotGraph, order: Order, samples: TernarySimulation | None = None) -> None:
        self.graph = graph
        self.order = order
        self.profile = CostProfile(graph)
        self.operators = build_operator_table(order)
        self.samples = samples or TernarySimulation(graph, 0, list)
        # Whether `samples` come from an exhaustive search, so that an omitted case is rarely reachable.
        self.has_exhaustive_samples = False
        self.undefined_condition = FALSE_LITERAL
        self.omitted_case_count = 0
        self.comparisons: dict[tuple[Any, Any], tuple[int, int]] = {}
        self.atoms: dict[Any, OneHot] = {}
        self._path_conditions: list[tuple[int, ...]] = []
        self._step_count = 0

    def mark_undefined(self, condition: int) -> None:
        if condition:
            self.undefined_condition = self.graph.make_or(self.undefined_condition, condition)

    def count_step(self) -> None:
        """Charge the work of one evaluation step, which may create no gates."""
        self._step_count += 1
        if not self._step_count % _STEPS_PER_CHARGE:
            self.graph.charge_work(_STEPS_PER_CHARGE // TUNING.steps_per_work_unit)

    def run_isolated[T](
        self, conditions: tuple[int, ...], operation: Callable[..., T], *args: Any
    ) -> tuple[T | None, int]:
        """Return `operation(*args)` under `conditions`, or None, and its undefined condition."""
        self.count_step()
        outer_condition, self.undefined_condition = self.undefined_condition, FALSE_LITERAL
        self._path_conditions.append(conditions)
        try:
            return operation(*args), self.undefined_condition
        except UNDEFINED_VALUE_ERRORS:
            return None, TRUE_LITERAL
        finally:
            self._path_conditions.pop()
            self.undefined_condition = outer_condition

    def run_guarded[T](
        self, conditions: tuple[int, ...], operation: Callable[..., T], *args: Any
    ) -> T | None:
        """Like `run_isolated`, but mark the operation's undefined condition where `conditions` hold."""
        result, undefined_condition = self.run_isolated(conditions, operation, *args)
        if undefined_condition:
            self.mark_undefined(self.graph.make_conjunction((*conditions, undefined_condition)))
        return result

    def merge_isolated_result[T](self, result: T | None, undefined_condition: int) -> T:
        """Apply a result of `run_isolated` as if its operation had run in the current context."""
        if result is None:
            raise NoValueError
        self.mark_undefined(undefined_condition)
        return result

    def is_unconditional(self) -> bool:
        """Return whether the path condition is constant true."""
        return all(
            condition == TRUE_LITERAL for conditions in self._path_conditions for condition in conditions
        )

    def get_reaching_samples(self) -> int:
        """Return the mask of the samples that may satisfy the path condition."""
        samples = self.samples.find_satisfying_samples(TRUE_LITERAL)
        for conditions in self._path_conditions:
            for condition in conditions:
                samples &= self.samples.find_satisfying_samples(condition)
        return samples

    def is_sampled(self, condition: int) -> bool:
        """Return whether some sample may satisfy both the path condition and `condition`."""
        return (
            self.samples.sample_count > 0
            and self.samples.find_satisfying_samples(condition) & self.get_reaching_samples() > 0
        )

    def omit_case(self, condition: int) -> None:
        self.omitted_case_count += 1
        self.mark_undefined(condition)
