"""The entry point of the translation."""

from collections.abc import Callable
from functools import partial
from typing import Any

from smtmc.frontends.python.modeling.codec import Codec
from smtmc.frontends.python.modeling.sources import locate_function
from smtmc.frontends.python.translation import calls, expressions
from smtmc.frontends.python.translation.core.execution import SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import ShapeInference, UntranslatableError
from smtmc.frontends.python.translation.core.symbolic import FunctionScope, PythonValue, UnionValue
from smtmc.frontends.python.translation.prelude.arguments import Builder, call_with_built
from smtmc.model.terms import Term


class Translator(SymbolicExecution):
    def __init__(self, codec: Codec, shapes: ShapeInference, unwind: int | None = None) -> None:
        super().__init__(codec, shapes, unwind)
        self.translate_call, self.translate_attribute = (
            partial(calls.translate_call, self),
            partial(calls.translate_attribute, self),
        )
        self.translate_expression, self.translate_condition = (
            partial(expressions.translate_expression, self),
            partial(expressions.translate_condition, self),
        )

    def translate_function(
        self,
        function: Any,
        args: list[PythonValue],
        convert_result: Callable[[PythonValue], PythonValue],
        builders: tuple[Builder, ...] = (),
    ) -> tuple[PythonValue, Term]:
        """Return `convert_result(function(*args))`, and the condition under which either call fails.

        Each of `builders` converts one of `args` first.
        """
        if any(isinstance(arg, UnionValue) and not arg.alternatives for arg in args):
            # An element of a set that is always empty.
            return UnionValue([]), self.factory.true
        self.work_count, self.reads, self.scope = 0, [], FunctionScope(function, frozenset())
        entry_point = partial(call_with_built, function, builders) if any(builders) else function
        try:
            with self.revert_if_untranslatable():
                return self.run_isolated(lambda: convert_result(self.translate_call(entry_point, *args)))
        except RecursionError:
            raise UntranslatableError(
                "code that exceeds the recursion limit", locate_function(function)
            ) from None
        except UntranslatableError as error:
            error.location = error.location or locate_function(function)
            raise

    def guard_with_failure(self, failure_condition: Term, value: Term) -> Term:
        """Return a term that fails if `failure_condition` holds, and otherwise equals `value`."""
        return self.factory.make_ite(
            failure_condition, self.factory.make_op("fail", "the Python code raises an exception"), value
        )


def translate_to_fixed_point[T](
    codec: Codec, translate: Callable[[Translator], T], unwind: int | None = None
) -> T:
    """Repeat `translate` until the field shapes that it read include all the values that it stores."""
    shapes = ShapeInference()
    while True:
        shapes.start_iteration()
        result = translate(Translator(codec, shapes, unwind))
        if not shapes.is_stale:
            return result
