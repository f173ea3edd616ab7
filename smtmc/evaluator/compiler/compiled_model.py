"""The Python functions that a model compiles to, and the mapping from their lines to source locations.

No text of a spec is ever written into code: values, variables and terms are bound to generated names.
"""

import itertools
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any, NamedTuple, Protocol
lazy from traceback import walk_tb

from smtmc.evaluator.compiler import runtime
from smtmc.evaluator.compiler.memoization import MemoPool, MemoTable
from smtmc.evaluator.compiler.set_enumeration import SetEnumerator, build_enumeration
from smtmc.evaluator.compiler.term_analysis import TermAnalysis
from smtmc.model import operators, values
from smtmc.model.errors import EvaluationError, LimitError, SmtmcError, SourceLocation
from smtmc.model.model import Model


class SourceLine(NamedTuple):
    code: str
    location: SourceLocation | None = None


class Unit(Hashable, Protocol):
    """The specification of one generated function."""

    def generate_source(self, program: CompiledModel, name: str) -> Sequence[SourceLine]: ...


class CompiledModel:
    """Each function is compiled when it is first called, so unused parts of a spec cost nothing."""

    def __init__(self, model: Model, effects: dict[str, Callable[..., values.Value]]) -> None:
        self.state_bits = (1 << len(model.variables)) - 1
        self.analysis = TermAnalysis(len(model.variables))
        self.build_enumeration = cache(build_enumeration)
        self.enumerator = SetEnumerator(model.order)
        self._memo_pool = MemoPool()
        self._name_counter = itertools.count()
        self._unit_names: dict[Unit, str] = {}
        self._uncompiled_units: set[Unit] = set()
        self._constant_names: dict[int, str] = {}
        self._line_locations: dict[str, list[SourceLocation | None]] = {}
        table: dict[str, Any] = operators.build_operator_table(model.order)
        table |= operators.PREDICATES | self.enumerator.get_operators() | effects
        table |= {
            "truth": operators.require_boolean,
            "lookup": runtime.apply_if_defined,
            "items": operators.require_sequence,
            "in": self._memo_pool.test_membership,
        }
        helpers: list[Any] = [
            values.Bool,
            values.Fn,
            values.ModelValue,
            values.make_function_value,
            operators.replace_entry,
            operators.check_kinds,
            operators.check_contents,
            EvaluationError,
            runtime.DeferredError,
            runtime.raise_unassigned,
            runtime.clear_hidden_variables,
            runtime.search_conjunction,
            runtime.restore_hidden_variables,
        ]
        self.globals: dict[str, Any] = {
            **{f"op_{name}": operator for name, operator in table.items()},
            **{helper.__name__: helper for helper in helpers},
            "TRUE": values.TRUE,
            "FALSE": values.FALSE,
            "COMPARABLE_TYPES": operators.COMPARABLE_TYPES,
            "sort_values": model.order.sort_values,
            "get_element_type": self._memo_pool.element_types.get,
            "locate_error": self.locate_error,
        }

    def generate_name(self, prefix: str) -> str:
        return f"{prefix}{next(self._name_counter)}"

    def intern_constant(self, constant: object) -> str:
        if id(constant) not in self._constant_names:
            self._constant_names[id(constant)] = name = self.generate_name("k")
            self.globals[name] = constant
        return self._constant_names[id(constant)]

    def create_memo(self, name: str, misses_per_hit: float, fallback_name: str | None) -> MemoTable:
        """Create the memo table of the function `name`, which `fallback_name` replaces if hits are rare."""
        disable_memo = (
            (lambda: self.globals.update({name: self.globals[fallback_name]})) if fallback_name else None
        )
        return MemoTable(self._memo_pool, misses_per_hit, disable_memo)

    def get_unit_name(self, unit: Unit) -> str:
        if unit not in self._unit_names:
            self._unit_names[unit] = name = self.generate_name("f")
            self._uncompiled_units.add(unit)
            self.globals[name] = lambda *args: self.compile_unit(unit)(*args)
        return self._unit_names[unit]

    def compile_unit(self, unit: Unit) -> Any:
        name = self.get_unit_name(unit)
        if unit in self._uncompiled_units:
            lines = unit.generate_source(self, name)
            file = f"<{name}>"
            self._line_locations[file] = [line.location for line in lines]
            exec(compile("\n".join(line.code for line in lines), file, "exec"), self.globals)
            self._uncompiled_units.remove(unit)
        return self.globals[name]

    def locate_error(self, error: SmtmcError | RecursionError) -> SmtmcError:
        """Return `error` with the location of the innermost term that was being evaluated."""
        frames = walk_tb(error.__traceback__)
        if isinstance(error, RecursionError):
            error = LimitError("the recursion is too deep; check that it reaches a base case")
        locations = (
            self._line_locations[frame.f_code.co_filename][line_number - 1]
            for frame, line_number in reversed(list(frames))
            if line_number and frame.f_globals is self.globals
        )
        error.location = error.location or next(filter(None, locations), None)
        return error
