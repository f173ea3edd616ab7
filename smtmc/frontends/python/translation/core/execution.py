"""The state of a symbolic execution: its path condition, its writes and its failure conditions.

Terms are lazy and Python is strict, so terms do not model exceptions. Each operation that can raise records
a *failure* condition. Failures are tested in order, and a value is evaluated only if none of them holds.
Execution continues as if none did, so a `try` statement reconstructs the state at each failure of its body.
"""

import ast
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from types import CodeType
from typing import Any, NamedTuple, NoReturn

from smtmc.frontends.python.modeling.codec import Codec
from smtmc.frontends.python.modeling.sources import locate_function
from smtmc.frontends.python.modeling.symmetry import Symmetry
from smtmc.frontends.python.translation.core.shapes import ShapeInference, UntranslatableError
from smtmc.frontends.python.translation.core.symbolic import (
    UNBOUND,
    UNTRACKED,
    FunctionScope,
    Location,
    MutableCell,
    OpaqueException,
    PythonValue,
    StreamStep,
    TranslationLimit,
    UnionValue,
    get_exception_classes,
)
from smtmc.frontends.python.translation.core.tuning import TUNING
from smtmc.frontends.python.translation.core.value_converter import ValueConverter
from smtmc.model.errors import SourceLocation, TypeAssumptionError
from smtmc.model.terms import And, Foreign, Term


class DeadPathError(Exception):
    """No path continues from here: each has raised, returned or left the loop body."""


class ExecutionPath(NamedTuple):
    """A path to a program point: its condition, its variable bindings and its result value."""

    path: tuple[Term, ...]
    names: dict[str, PythonValue]
    value: PythonValue = None


class Failure(NamedTuple):
    """`exception`, a class or an instance, is raised if `test` holds and no earlier failure does.

    The other fields record the state at that point: the variables of the function that has the enclosing
    `try`, and the lengths of the write log and of the work so far.
    """

    test: Term
    exception: PythonValue
    names: dict[str, PythonValue] | None
    write_count: int
    work_count: int


class GeneratorFrame(NamedTuple):
    """The execution state at the call of a generator function, and each yield after its count of failures."""

    path_length: int
    repetition: object
    catching_scope: FunctionScope | None
    yields: list[tuple[int, StreamStep]]


@dataclass
class EarlyExits:
    """The paths that have left the innermost function or loop early."""

    returns: list[ExecutionPath] = field(default_factory=list)
    breaks: list[ExecutionPath] = field(default_factory=list)
    continues: list[ExecutionPath] = field(default_factory=list)

    def count_paths(self) -> int:
        return len(self.returns) + len(self.breaks) + len(self.continues)


class SymbolicExecution(ValueConverter):
    """`unwind` is the maximum iteration count of a `while` whose condition depends on the state."""

    scope: FunctionScope
    # Set by `Translator`, since their modules depend on this one.
    translate_call: Callable[..., PythonValue]
    translate_attribute: Callable[[PythonValue, str], PythonValue]
    translate_expression: Callable[[ast.expr], PythonValue]
    translate_condition: Callable[[ast.expr], Term]

    def __init__(self, codec: Codec, shapes: ShapeInference, unwind: int | None = None) -> None:
        super().__init__(codec, shapes)
        self.unwind = unwind
        # The conjuncts from `_region_start` on belong to the innermost `run_isolated` call.
        self.path_condition: tuple[Term, ...] = ()
        self._region_start = 0
        self._failures: list[Failure] = []
        # The scope of the innermost `try` body that is running, and the exception of the innermost handler.
        self.catching_scope: FunctionScope | None = None
        self.handled_exception: PythonValue = None
        self.generator: GeneratorFrame | None = None
        # Whether the code computes the operand of `raise` or the message of `assert`.
        self.is_in_message = False
        # If set, a loop over a sequence of varying length is unrolled. No argument is longer than this.
        self.max_argument_length: int | None = None
        self.exits = EarlyExits()
        # Tokens for the innermost region that must not write older cells, and the innermost repeated one.
        self.barrier: object = object()
        self.repetition: object = object()
        # Each location that was read, with its value at that time.
        self.reads: list[tuple[Location, PythonValue]] = []
        # Whether the code runs inside `map` or `filter`, where StopIteration ends the iteration.
        self.is_in_callback = False
        # Each cell that was written, with its previous content.
        self.writes: list[tuple[MutableCell, PythonValue]] = []
        # The loops that fail if they exceed `unwind` iterations, by their locations if those are known.
        self.unwound_loops: list[SourceLocation | None] = []
        # The call stack: each function, with the length of the path condition at its call.
        self.active_calls: tuple[tuple[Hashable, int], ...] = ()
        self.outlined_functions: dict[Hashable, Any] = {}
        self.work_count = 0
        # Returns results of a function under CPython. Without it, no call is opaque.
        self.sample_results: Callable[[CodeType], list[Any]] | None = None
        # By name, why each function that is called under CPython is untranslatable. Replaced, not mutated.
        self.opaque_functions: dict[str, UntranslatableError] = {}
        self.symmetry = Symmetry(codec, ())

    @property
    def allows_opaque_calls(self) -> bool:
        """An opaque call does not show the class of an exception. The entry point handles the outermost."""
        return bool(self.sample_results and self.active_calls) and not (
            self.is_in_callback or self.catching_scope
        )

    @contextmanager
    def revert_if_untranslatable(self) -> Iterator[None]:
        """If the block is untranslatable, discard its failures, writes and work."""
        failures, failure_count, write_count = self._failures, len(self._failures), len(self.writes)
        saved = self.work_count, self.path_condition, self.opaque_functions, dict(self.outlined_functions)
        try:
            yield
        except UntranslatableError:
            self.work_count, self.path_condition, self.opaque_functions, self.outlined_functions = saved
            for cell, content in reversed(self.writes[write_count:]):
                cell.content = content
            del failures[failure_count:], self.writes[write_count:]
            raise

    def charge_work(self) -> None:
        self.work_count += 1
        if self.work_count > TUNING.max_work_units:
            raise UntranslatableError("code that is too large after loop unrolling")

    @contextmanager
    def override_attributes(self, **values: Any) -> Iterator[None]:
        saved_values = {name: getattr(self, name, None) for name in values}
        vars(self).update(values)
        try:
            yield
        finally:
            vars(self).update(saved_values)

    def collect_failures(self, operation: Callable[[], PythonValue]) -> tuple[PythonValue, list[Failure]]:
        """Return the value and the failures of `operation`, relative to the path condition."""
        value: PythonValue = UnionValue([])
        with self.override_attributes(
            path_condition=self.path_condition, _region_start=len(self.path_condition), _failures=[]
        ):
            with suppress(DeadPathError):
                value = operation()
            return value, self._failures

    def run_isolated(self, operation: Callable[[], PythonValue]) -> tuple[PythonValue, Term]:
        """Return the value and the failure condition of `operation`, relative to the path condition."""
        value, failures = self.collect_failures(operation)
        return value, self.join_failures(failures)[0]

    def join_failures(self, failures: Sequence[Failure]) -> tuple[Term, OpaqueException]:
        """Return the condition under which one of `failures` occurs, and what it raises."""
        classes = frozenset[type]().union(*(get_exception_classes(failure.exception) for failure in failures))
        return self.factory.make_disjunction(failure.test for failure in failures), OpaqueException(classes)

    def fail_if(self, test: Term, exception: PythonValue) -> None:
        """Raise `exception`, a class or an instance, where `test` holds."""
        if self._decide_condition(test) is not False:
            condition = self.factory.make_conjunction([*self.path_condition[self._region_start :], test])
            names = self.catching_scope.names if self.catching_scope else None
            self._failures.append(Failure(condition, exception, names, len(self.writes), self.work_count))
        if test is self.factory.true:
            raise DeadPathError

    def count_failures(self) -> int:
        return len(self._failures)

    def list_failures(self, start: int) -> list[Failure]:
        """Return the failures since `count_failures` was `start`."""
        return self._failures[start:]

    def fail_path(self, exception: PythonValue) -> NoReturn:
        self.fail_if(self.factory.true, exception)
        raise DeadPathError

    def refuse_if(self, test: Term, reason: str) -> None:
        """Abandon the translation in a state where `test` holds, as its value would have another type."""

        location = locate_function(self.scope.function)

        def raise_error() -> NoReturn:
            raise TypeAssumptionError(reason, location)

        self.fail_if(self.factory.make_conjunction([test, Foreign(raise_error, ())]), TranslationLimit)

    def rewind_to_failures(self, failures: list[Failure]) -> tuple[Term, list[tuple[Term, Failure]]]:
        """Undo each write in the executions where one of `failures` precedes it.

        Return the condition that none occurs, and for each failure the condition that it is the first.
        """
        factory, first_failures = self.factory, []
        has_failed = factory.false
        for _, group in groupby(
            failures, lambda item: (id(item.exception), id(item.names), item.write_count)
        ):
            equivalent_failures = list(group)
            test = factory.make_disjunction(failure.test for failure in equivalent_failures)
            is_first = factory.make_conjunction([factory.make_not(has_failed), test])
            first_failures.append((is_first, equivalent_failures[-1]))
            has_failed = factory.make_disjunction([has_failed, test])
        # Going backwards, `contents` has each cell as it was before the writes that follow a failure.
        contents: dict[MutableCell, PythonValue] = {}
        snapshots, stop = [], len(self.writes)
        for test, failure in reversed(first_failures):
            contents |= dict(reversed(self.writes[failure.write_count : stop]))
            snapshots.append((test, failure.work_count, dict(contents)))
            stop = failure.write_count
        for cell in contents:
            alternatives = [
                (test, snapshot.get(cell, cell.content) if cell.creation_index <= time else cell.content)
                for test, time, snapshot in reversed(snapshots)
            ]
            rewound = [
                (has_failed, self.merge_values(alternatives)),
                (factory.make_not(has_failed), cell.content),
            ]
            self._store_content(cell, self.merge_values(rewound))
        return factory.make_not(has_failed), first_failures

    def _decide_condition(self, test: Term) -> bool | None:
        """Return the truth value of `test` if the path condition determines it syntactically, else None."""
        factory = self.factory
        conjuncts = test.args if isinstance(test, And) else ()
        if (
            test is factory.true
            or test in self.path_condition
            or (conjuncts and all(map(self._decide_condition, conjuncts)))
        ):
            return True
        if test is factory.false or any(
            factory.make_not(conjunct) in self.path_condition for conjunct in (test, *conjuncts)
        ):
            return False
        return None

    def assume_condition(self, test: Term) -> None:
        for part in test.args if isinstance(test, And) else ():
            self.assume_condition(part)
        if self._decide_condition(test) is not True:
            self.path_condition += (test,)

    def capture_path(self, value: PythonValue = None) -> ExecutionPath:
        return ExecutionPath(self.path_condition, self.scope.names, value)

    def exit_path(self, paths: list[ExecutionPath], value: PythonValue = None) -> NoReturn:
        """Append the current path, with the result `value`, to `paths`, and abandon it."""
        paths.append(self.capture_path(value))
        raise DeadPathError

    def bind_name(self, name: str, value: PythonValue) -> None:
        self.scope.names = self.scope.names | {name: value}

    def execute_branch(
        self, test: Term, then: Callable[[], PythonValue], otherwise: Callable[[], PythonValue]
    ) -> PythonValue:
        return self.fork_paths([(test, then), (self.factory.make_not(test), otherwise)])

    def filter_feasible(
        self, alternatives: Sequence[tuple[Term, PythonValue]]
    ) -> list[tuple[Term, PythonValue]]:
        """Return those of the mutually exclusive `alternatives` that the path condition does not refute."""
        implied = [alternative for alternative in alternatives if self._decide_condition(alternative[0])]
        return implied[:1] or [
            alternative for alternative in alternatives if self._decide_condition(alternative[0]) is None
        ]

    def fork_paths(self, branches: Sequence[tuple[Term, Callable[[], PythonValue]]]) -> PythonValue:
        """Execute each of `branches` under its test, and join the paths. Exactly one test must hold."""
        branches = self.filter_feasible(branches)
        if not branches:
            # No execution gets here.
            self.fail_path(TranslationLimit)
        if len(branches) == 1:
            return branches[0][1]()
        start, exit_count, paths = self.capture_path(), self.exits.count_paths(), []
        for test, branch in branches:
            self.path_condition, self.scope.names = start.path, start.names
            self.assume_condition(test)
            with suppress(DeadPathError):
                paths.append(self.capture_path(branch()))
        return self.join_paths(start.path, paths, exit_count)

    def fork_with_default(
        self, branches: Sequence[tuple[Term, Callable[[], PythonValue]]], default: Callable[[], PythonValue]
    ) -> PythonValue:
        """Fork into the mutually exclusive `branches`, and into `default` where no test holds."""
        no_match = self.factory.make_not(self.factory.make_disjunction(test for test, _ in branches))
        return self.fork_paths([*branches, (no_match, default)])

    def join_paths(self, start: tuple[Term, ...], paths: list[ExecutionPath], exit_count: int) -> PythonValue:
        """Merge `paths`, which forked at the condition `start`, when there were `exit_count` early exits."""
        if not paths:
            raise DeadPathError
        tests = [self.get_relative_condition(path, start) for path in paths]
        names = self.merge_names([(test, path.names) for test, path in zip(tests, paths, strict=True)])
        self.path_condition, self.scope.names = paths[0].path if len(paths) == 1 else start, names
        if self.exits.count_paths() == exit_count:
            # Only failing paths have left since `start`, and nothing is evaluated after a failure.
            self.path_condition = start
        elif len(paths) > 1:
            self.assume_condition(self.factory.make_disjunction(tests))
        return self.merge_values([(test, path.value) for test, path in zip(tests, paths, strict=True)])

    def merge_names(
        self, alternatives: Sequence[tuple[Term, dict[str, PythonValue]]]
    ) -> dict[str, PythonValue]:
        """Return the variables of the alternative whose test holds."""
        if all(names is alternatives[0][1] for _, names in alternatives):
            return alternatives[0][1]
        return {
            name: self.merge_values([(test, names.get(name, UNBOUND)) for test, names in alternatives])
            for name in dict.fromkeys(name for _, names in alternatives for name in names)
        }

    def get_relative_condition(self, path: ExecutionPath, start: tuple[Term, ...]) -> Term:
        return self.factory.make_conjunction(path.path[len(start) :])

    def dispatch_on_types(self, operation: Callable[..., PythonValue], *values: PythonValue) -> PythonValue:
        """Apply `operation` to each combination of the alternatives of `values`, and merge the results."""
        for index, value in enumerate(values):
            if isinstance(value, UnionValue):
                prefix, suffix = values[:index], values[index + 1 :]
                return self.fork_paths(
                    [
                        (test, partial(self.dispatch_on_types, operation, *prefix, alternative, *suffix))
                        for test, alternative in value.alternatives
                    ]
                )
        return operation(*values)

    def create_cell(self, cls: type, content: PythonValue) -> MutableCell:
        return MutableCell(cls, content, frozenset(self.path_condition), self.barrier, self.work_count)

    def read_cell(self, cell: MutableCell) -> PythonValue:
        self.reads.append(((cell, ""), cell.content))
        return cell.content

    def read_variable(self, scope: FunctionScope, name: str) -> PythonValue:
        value = self.get_current_value((scope, name), self.path_condition)
        self.record_reads({(scope, name): value})
        return value

    def record_reads(self, reads: dict[Location, PythonValue]) -> None:
        """Record `reads`, except variables of functions that have returned, which can no longer change."""
        self.reads += [
            ((owner, name), value)
            for (owner, name), value in reads.items()
            if not (isinstance(owner, FunctionScope) and owner.returns)
        ]

    def get_current_value(self, location: Location, path: tuple[Term, ...]) -> PythonValue:
        """Return the value at `location` in the executions where `path` holds."""
        owner, name = location
        if isinstance(owner, MutableCell):
            return owner.content
        if not owner.returns:
            return owner.names.get(name, UNBOUND)
        with self.override_attributes(path_condition=path):
            values = [
                names.get(name, UNBOUND)
                for tests, names in owner.returns
                if not any(self._decide_condition(self.factory.make_not(test)) for test in tests)
            ]
        return values[0] if values and all(value is values[0] for value in values) else UNTRACKED

    def write_cell(self, cell: MutableCell, content: PythonValue) -> None:
        """Set `cell` to `content` under the current path condition."""
        if cell.barrier is not self.barrier:
            raise UntranslatableError(f"a change to a {cell.cls.__name__} from within a lazy iterator")
        self._store_content(cell, content)

    def _store_content(self, cell: MutableCell, content: PythonValue) -> None:
        test = self.factory.make_conjunction(part for part in self.path_condition if part not in cell.path)
        self.writes.append((cell, cell.content))
        cell.content = self.merge_values([(test, content), (self.factory.make_not(test), cell.content)])
