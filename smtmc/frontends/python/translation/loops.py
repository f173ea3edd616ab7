"""Translation of loops. One of known length is unrolled; any other keeps its variables in an accumulator."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import groupby

from smtmc.frontends.python.translation.core.execution import DeadPathError, EarlyExits, SymbolicExecution
from smtmc.frontends.python.translation.core.shapes import (
    Shape,
    UntranslatableError,
    check_shape_depth,
    join_shapes,
)
from smtmc.frontends.python.translation.core.symbolic import (
    UNBOUND,
    UNTRACKED,
    ConditionalStep,
    FailureStep,
    LoopStep,
    MutableCell,
    PythonValue,
    Stream,
    StreamSteps,
    TranslationLimit,
    YieldStep,
)
from smtmc.frontends.python.translation.core.tuning import TUNING
from smtmc.frontends.python.translation.datamodel import streams
from smtmc.model.errors import SourceLocation
from smtmc.model.terms import Call, Definition, Fold, If, Symbol, Term

_RUNNING, _BROKE, _RETURNED, _FAILED = range(4)
_STATUS, _RESULT = "<status>", "<result>"

CarriedLocation = str | MutableCell


def execute_for(
    execution: SymbolicExecution,
    stream: Stream,
    body: Callable[[PythonValue], None],
    otherwise: Callable[[], None],
) -> None:
    def execute_steps(steps: StreamSteps) -> None:
        for _, group in groupby(steps, lambda step: getattr(step, "choice", None) or object()):
            streams.check_unchanged(execution, stream)
            step, *_ = alternatives = list(group)
            match step:
                case YieldStep(value):
                    _execute_iteration(execution, partial(body, value))
                case FailureStep(test, exception):
                    execution.fail_if(test, exception)
                case ConditionalStep():
                    # In sequence, each alternative would start from the results of the others.
                    branches = [
                        (other.test, partial(execute_steps, other.steps))
                        for other in alternatives
                        if isinstance(other, ConditionalStep)
                    ]
                    execution.fork_with_default(branches, lambda: None)
                case LoopStep():
                    _execute_symbolic_loop(
                        execution, partial(execute_steps, step.steps), partial(_build_fold, execution, step)
                    )

    def execute_iterations() -> None:
        execute_steps(streams.require_ordered_steps(stream))
        # A mutation in the last iteration may give the iterator further items.
        streams.check_unchanged(execution, stream)

    _execute_loop(execution, execute_iterations, otherwise)


def execute_while(
    execution: SymbolicExecution, test: Callable[[], Term], body: Callable[[], None], location: SourceLocation
) -> None:
    def branch_on_condition() -> Term:
        condition = test()
        execution.execute_branch(
            condition, lambda: None, partial(execution.exit_path, execution.exits.breaks)
        )
        return condition

    def execute_guarded_iteration() -> None:
        branch_on_condition()
        _execute_iteration(execution, body)

    def execute_iterations() -> None:
        start, symbolic_iteration_count = execution.path_condition, 0
        while True:
            is_always_true = branch_on_condition() is execution.factory.true
            symbolic_iteration_count += not is_always_true or execution.path_condition != start
            if execution.unwind is not None and symbolic_iteration_count > execution.unwind:
                execution.unwound_loops.append(location)
                execution.fail_path(TranslationLimit)
            _execute_iteration(execution, body)
            if execution.unwind is None and (
                not is_always_true or symbolic_iteration_count > TUNING.max_speculative_iterations
            ):
                _execute_symbolic_loop(
                    execution,
                    execute_guarded_iteration,
                    partial(_build_recursion, execution),
                    has_status=True,
                )
                raise DeadPathError

    _execute_loop(execution, execute_iterations, lambda: None)


def _execute_iteration(execution: SymbolicExecution, body: Callable[[], None]) -> None:
    execution.charge_work()
    start, exit_count = execution.path_condition, execution.exits.count_paths()
    execution.exits.continues = []
    with suppress(DeadPathError):
        body()
        execution.exits.continues.append(execution.capture_path())
    paths, execution.exits.continues = execution.exits.continues, []
    execution.join_paths(start, paths, exit_count)


def _execute_loop(
    execution: SymbolicExecution, execute_iterations: Callable[[], None], otherwise: Callable[[], None]
) -> None:
    start, outer_exits = execution.path_condition, execution.exits
    exits, exit_count, paths = EarlyExits(outer_exits.returns), outer_exits.count_paths(), []
    with suppress(DeadPathError):
        with execution.override_attributes(exits=exits):
            execute_iterations()
        otherwise()
        paths.append(execution.capture_path())
    execution.join_paths(start, paths + exits.breaks, exit_count)


def _build_fold(
    execution: SymbolicExecution,
    loop: LoopStep,
    accumulator: Symbol,
    start: Term,
    is_running: Term,
    next_accumulator: Term,
) -> Term:
    body = execution.factory.make_ite(is_running, next_accumulator, accumulator)
    return Fold(accumulator, loop.symbol, start, execution.factory.make_op("sorted", loop.domain), body)


def _build_recursion(
    execution: SymbolicExecution, accumulator: Symbol, start: Term, is_running: Term, next_accumulator: Term
) -> Term:
    definition = Definition("", (accumulator,), accumulator, is_recursive=True)
    definition.body = If(is_running, Call(definition, (next_accumulator,)), accumulator)
    return Call(definition, (start,))


def _execute_symbolic_loop(
    execution: SymbolicExecution,
    body: Callable[[], None],
    build_loop: Callable[[Symbol, Term, Term, Term], Term],
    has_status: bool = False,
) -> None:
    """Execute `body` any number of times. `build_loop` builds the loop's term from that of one iteration."""
    factory, carried = execution.factory, _LoopCarriedState(execution, has_status)
    while not carried.try_iteration(body):
        pass
    execution.scope.names = carried.names
    if not carried.shapes:
        return
    accumulator = carried.accumulator
    is_running = (
        factory.make_op("same", carried.select_component(accumulator, _STATUS), _RUNNING)
        if _STATUS in carried.shapes
        else factory.true
    )
    final_values = carried.unpack_values(
        build_loop(
            accumulator, carried.pack_values(carried.initial_values), is_running, carried.next_accumulator
        )
    )
    status = execution.convert_to_term(final_values.pop(_STATUS, _RUNNING))
    result = final_values.pop(_RESULT, None)
    if carried.can_fail:
        _raise_loop_failure(execution, carried, factory.make_op("same", status, _FAILED))
    for location, value in final_values.items():
        if isinstance(location, MutableCell):
            execution.write_cell(location, value)
        else:
            execution.bind_name(location, value)

    def return_from_function() -> None:
        # A closure may outlive the function, and the assignments of a returning iteration are not carried.
        execution.scope.names = execution.scope.names | dict.fromkeys(
            carried.assigned_before_return, UNTRACKED
        )
        execution.exit_path(
            execution.exits.returns,
            execution.wrap_term(execution.convert_to_term(result), carried.result_shape),
        )

    branches: dict[int, Callable[[], None]] = {
        _RUNNING: lambda: None,
        _BROKE: partial(execution.exit_path, execution.exits.breaks),
        _RETURNED: return_from_function,
    }
    execution.fork_paths(
        [
            (factory.make_op("same", status, status_code), branches[status_code])
            for status_code in sorted({_RUNNING, *carried.statuses})
        ]
    )


def _raise_loop_failure(execution: SymbolicExecution, carried: _LoopCarriedState, has_failed: Term) -> None:
    """The accumulator lacks the writes of an iteration that fails, so a handler must not read them."""
    if execution.catching_scope and any(isinstance(location, MutableCell) for location in carried.shapes):
        raise UntranslatableError("a loop of varying length that changes an object and may raise, in a `try`")
    names = execution.scope.names
    assigned_names = [*(name for name in names if name in carried.shapes), *carried.assigned_before_failure]
    execution.scope.names = names | dict.fromkeys(assigned_names, UNTRACKED)
    execution.fail_if(has_failed, carried.exception)
    execution.scope.names = names


class _LoopCarriedState:
    """The locations that a loop body writes, and their shapes, as inferred by trial iterations."""

    def __init__(self, execution: SymbolicExecution, has_status: bool) -> None:
        self._execution = execution
        self.names = execution.scope.names
        self.shapes: dict[CarriedLocation, Shape] = {_STATUS: frozenset([int])} if has_status else {}
        self.initial_values: dict[CarriedLocation, PythonValue] = {
            _STATUS: _RUNNING,
            _RESULT: None,
            **self.names,  # type: ignore[dict-item]
        }
        # From the last trial: an iteration maps `accumulator` to `next_accumulator`, with one of `statuses`.
        self.accumulator = Symbol("carried")
        self.next_accumulator: Term = self.accumulator
        self.statuses: set[int] = set()
        self.can_fail = False
        self.exception: PythonValue = None
        self.assigned_before_return: list[str] = []
        self.assigned_before_failure: list[str] = []
        # Excludes the None that is carried until an iteration returns.
        self.result_shape: Shape = frozenset()

    def select_component(self, accumulator: Term, location: CarriedLocation) -> Term:
        return (
            self._execution.factory.make_op("apply", accumulator, list(self.shapes).index(location) + 1)
            if len(self.shapes) > 1
            else accumulator
        )

    def unpack_values(self, accumulator: Term) -> dict[CarriedLocation, PythonValue]:
        return {
            location: self._execution.wrap_term(self.select_component(accumulator, location), shape)
            for location, shape in self.shapes.items()
        }

    def pack_values(self, values: dict[CarriedLocation, PythonValue]) -> Term:
        terms = [self._execution.convert_to_term(values[location]) for location in self.shapes]
        return terms[0] if len(terms) == 1 else self._execution.factory.make_op("tuple", *terms)

    def try_iteration(self, body: Callable[[], None]) -> bool:
        """Execute `body` once, and return whether `shapes` already covered everything that it wrote."""
        execution, shapes, names = self._execution, dict(self.shapes), self.names
        entry_values = self.unpack_values(self.accumulator)
        changed_values, failure_condition = self._collect_changes(body, entry_values)
        self.can_fail = failure_condition is not execution.factory.false
        if self.can_fail or self.statuses - {_RUNNING}:
            changed_values.setdefault(_STATUS, _RUNNING)
        for location, value in changed_values.items():
            try:
                known_shape = shapes.get(
                    location,
                    frozenset()
                    if location == _RESULT
                    else execution.infer_shape(self.initial_values[location]),
                )
                shapes[location] = check_shape_depth(join_shapes([known_shape, execution.infer_shape(value)]))
            except UntranslatableError:
                if not isinstance(location, str) or location not in self.names:
                    raise
                # It may be a temporary variable. Otherwise, reading it is untranslatable.
                self.names = self.names | {location: UNTRACKED}
                shapes.pop(location, None)
        if shapes != self.shapes or names is not self.names:
            self.shapes = shapes
            return False
        failed_accumulator = self.pack_values(entry_values | {_STATUS: _FAILED})
        self.next_accumulator = execution.factory.make_ite(
            failure_condition, failed_accumulator, self.pack_values(entry_values | changed_values)
        )
        return True

    def _collect_changes(
        self, body: Callable[[], None], entry_values: dict[CarriedLocation, PythonValue]
    ) -> tuple[dict[CarriedLocation, PythonValue], Term]:
        """Execute `body` from `entry_values`. Return the values that it writes, and its failure condition."""
        execution, exits, start = self._execution, EarlyExits(), self._execution.path_condition
        execution.charge_work()
        start_time, write_count, completed_paths = execution.work_count, len(execution.writes), []
        names = {name: entry_values.get(name, value) for name, value in self.names.items()}
        for location, value in entry_values.items():
            if isinstance(location, MutableCell):
                execution.writes.append((location, location.content))
                location.content = value

        def execute_body() -> None:
            execution.scope.names = names
            body()
            completed_paths.append(execution.capture_path())

        with execution.override_attributes(exits=exits, repetition=object()):
            failures = execution.collect_failures(execute_body)[1]
        failure_condition, self.exception = execution.join_failures(failures)
        self.assigned_before_failure = [
            name
            for failure in (failures if execution.catching_scope is execution.scope else ())
            for name, value in (failure.names or {}).items()
            if names.get(name, UNBOUND) is not value
        ]
        outer_writes = [
            (cell, content)
            for cell, content in execution.writes[write_count:]
            if cell.creation_index < start_time
        ]
        changed_values: dict[CarriedLocation, PythonValue] = {cell: cell.content for cell, _ in outer_writes}
        for cell, content in reversed(outer_writes):
            cell.content = self.initial_values[cell] = content
        del execution.writes[write_count:]
        execution.scope.names = self.names

        paths_by_status = {_RUNNING: completed_paths, _BROKE: exits.breaks, _RETURNED: exits.returns}
        paths = [
            (execution.get_relative_condition(path, start), status_code, path)
            for status_code, status_paths in paths_by_status.items()
            for path in status_paths
        ]
        self.statuses = {status_code for _, status_code, _ in paths}
        non_returning_paths = [(test, path) for test, status_code, path in paths if status_code != _RETURNED]
        if new_names := [name for _, _, path in paths for name in path.names if name not in names]:
            # In a later iteration, and after the loop, these may be unbound.
            self.names = self.names | dict.fromkeys(new_names, UNTRACKED)
        self.assigned_before_return = [
            name for path in exits.returns for name, value in names.items() if path.names[name] is not value
        ]
        for name, value in names.items():
            if value is not UNTRACKED and any(
                path.names.get(name) is not value for _, path in non_returning_paths
            ):
                changed_values[name] = execution.merge_values(
                    [
                        (test, path.names.get(name, UNBOUND) if status_code != _RETURNED else value)
                        for test, status_code, path in paths
                    ]
                )
        if self.statuses - {_RUNNING}:
            changed_values[_STATUS] = execution.merge_values(
                [(test, status_code) for test, status_code, _ in paths]
            )
        if exits.returns:
            self.result_shape = join_shapes(execution.infer_shape(path.value) for path in exits.returns)
            changed_values[_RESULT] = execution.merge_values(
                [
                    (test, path.value if status_code == _RETURNED else None)
                    for test, status_code, path in paths
                ]
            )
        return changed_values, failure_condition
