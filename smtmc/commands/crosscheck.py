"""The `crosscheck` command: runs several engines on one model, and reports their first disagreement."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from operator import getitem

from smtmc.circuits.system.circuit import Circuit
from smtmc.commands.tuning import TUNING
from smtmc.engines.bfs import bfs, circuit_search, interpreted, native, reference
from smtmc.engines.bfs.conclusion import conclude_search
from smtmc.engines.bfs.liveness import LivenessChecker
from smtmc.engines.bmc import bmc
from smtmc.model.errors import InternalError, UsageError
from smtmc.model.model import Model
from smtmc.model.values import State
from smtmc.options import CrosscheckOptions, Progress
from smtmc.result.result import Result
from smtmc.solvers.cnf import CnfFormula
from smtmc.solvers.solver import make_solver
from smtmc.solvers.unrolling import Unrolling, decode_value_indices
lazy from smtmc.commands.tlc import TlcResult, run_tlc

_PASSING_VERDICTS = ("holds", "bounded")
# The failures that a complete search can still report.
_KINDS_AFTER_SEARCH = ("liveness", "postcondition", "evaluation")


class _DisagreementError(InternalError):
    def __init__(self, message: str, path: Sequence[State] = ()) -> None:
        super().__init__(message)
        self.path = path


def run_crosscheck(model: Model, options: CrosscheckOptions, progress: Progress) -> Result:
    options = replace(options, keep_going=False)
    reference_search = reference.ReferenceSearch(model, options, LivenessChecker(model, options).needs_graph)
    try:
        result, comparisons = _compare_engines(reference_search, options, progress)
    except _DisagreementError as error:
        trace = reference_search.recorder.build_trace(error.path) if error.path else None
        return Result(
            "error", f"the engines disagree: {error.message}", "internal", trace=trace, replayed=bool(trace)
        )
    return replace(result, message=f"{result.message}; the engines agree on {', '.join(comparisons)}")


def _compare_engines(
    reference_search: reference.ReferenceSearch, options: CrosscheckOptions, progress: Progress
) -> tuple[Result, list[str]]:
    """Return the agreed result and descriptions of the comparisons, or raise `_DisagreementError`."""
    model = reference_search.model

    def report_phase(phase: str) -> None:
        progress(Result("unknown", f"no disagreement so far; running {phase}", "limit"))

    def ignore_progress(result: Result) -> None:
        pass

    report_phase("the reference search")
    expected = bfs.finish_search(reference_search, LivenessChecker(model, options), ignore_progress)
    comparisons = []
    # A function proof has no steps, and usually more initial states than a search can enumerate.
    if model.next.dependencies.primes or expected.verdict != "unknown":
        report_phase("the interpreter")
        liveness = LivenessChecker(model, options)
        interpreted_search = interpreted.InterpretedSearch(model, options, liveness.predicates)
        interpreted_result = bfs.finish_search(interpreted_search, liveness, ignore_progress)
        _compare_states(reference_search, interpreted_search)
        _compare_results(expected, interpreted_result, "the interpreter")
        report_phase("the native search")
        liveness = LivenessChecker(model, options)
        native_search = native.NativeSearch(
            model, options, circuit_search.make_refiner(model, liveness.predicates)
        )
        native_result = conclude_search(
            circuit_search.finish_search(native_search, liveness, ignore_progress),
            liveness,
            options,
            ignore_progress,
            bfs.run_bfs,
        )
        comparisons.append("the verdict")
        if len(native_search.level_starts) > 1:
            comparisons.append(f"the states of {_compare_levels(reference_search, native_search)} levels")
        _compare_results(expected, native_result, "the native search")
        if len(native_search.level_starts) > 2:
            report_phase("the solver")
            sample_count = _compare_successors(reference_search, native_search, options)
            comparisons.append(f"the solver's successors of {sample_count} states")
    report_phase("bmc")
    bmc_result = bmc.run_bmc(model, options, ignore_progress)
    _compare_with_bmc(expected, bmc_result, reference_search.is_complete)
    comparisons.append(f"bmc to bound {options.bound}")
    if options.tlc and expected.kind != "limit":
        report_phase("TLC")
        # TLC runs no second search, and accepts a vacuous pass.
        is_pass = reference_search.is_complete and expected.kind not in _KINDS_AFTER_SEARCH
        _compare_with_tlc(replace(expected, verdict="holds") if is_pass else expected, options)
        comparisons.append("TLC's answer")
    elif options.tlc:
        expected = replace(expected, warnings=(*expected.warnings, "TLC was not run: the search hit a limit"))
    prefers_bmc = expected.kind == "limit" or (expected.verdict == "bounded" and bmc_result.trace is not None)
    return replace(bmc_result, warnings=expected.warnings) if prefers_bmc else expected, comparisons


def _compare_states(
    reference_search: reference.ReferenceSearch, interpreted_search: interpreted.InterpretedSearch
) -> None:
    """Both searches follow TLC's order, so they find the same states in the same order."""
    for index, state in enumerate(reference_search.states[: len(interpreted_search.parents)]):
        if (actual := interpreted_search.get_state(index)) != state:
            raise _DisagreementError(
                "instead of the last state of this trace, the interpreter finds "
                + _format_state(reference_search.model, actual),
                reference_search.find_path(index),
            )


def _compare_levels(reference_search: reference.ReferenceSearch, native_search: native.NativeSearch) -> int:
    """Compare the states of each level that both searches completed, and return the level count."""
    stepper, state_offset = native_search.stepper, 0
    levels = list(
        zip(reference_search.levels, native_search.level_starts, native_search.level_starts[1:], strict=False)
    )
    for depth, (states, start_row, end_row) in enumerate(levels, 1):
        rows = native_search.state_table.rows[start_row:end_row, : stepper.packing.width]
        # With VIEW or SYMMETRY, the representatives depend on search order, so only sizes are compared.
        if not stepper.key_offset:
            unmatched_rows = {row.tobytes(): row for row in rows}
            for index, state in enumerate(states):
                packed = stepper.circuit.layout.pack_state(state)
                if (
                    packed is None
                    or unmatched_rows.pop(stepper.packing.pack_rows([packed]).tobytes(), None) is None
                ):
                    message = f"at depth {depth} the native search lacks the last state of this trace"
                    raise _DisagreementError(message, reference_search.find_path(state_offset + index))
            for row in unmatched_rows.values():
                state_text = _format_state(reference_search.model, stepper.decode_state(row))
                raise _DisagreementError(
                    f"at depth {depth} only the native search has the state {state_text}"
                )
        if len(rows) != len(states):
            raise _DisagreementError(
                f"at depth {depth} the reference search has {len(states)} states; "
                f"the native search, {len(rows)}"
            )
        state_offset += len(states)
    return len(levels)


def _format_state(model: Model, state: State) -> str:
    pairs = zip(model.variables, state, strict=True)
    return " /\\ ".join(f"{variable.name} = {model.order.format_value(value)}" for variable, value in pairs)


def _summarize_result(result: Result) -> str:
    """Format the parts on which two complete results must agree. Lassos may differ in length."""
    parts = [result.verdict, result.kind, result.property]
    if result.trace and result.kind != "liveness":
        parts.append(f"in {len(result.trace.steps)} states")
    return " ".join(filter(None, parts))


def _format_counts(result: Result | TlcResult) -> str:
    return f"{result.distinct} distinct, {result.generated} generated, depth {result.depth}"


def _compare_results(expected: Result, actual: Result, engine: str) -> None:
    format_result = (
        _format_counts if expected.verdict == actual.verdict in _PASSING_VERDICTS else _summarize_result
    )
    expected_text, actual_text = format_result(expected), format_result(actual)
    if "unknown" not in (expected.verdict, actual.verdict) and expected_text != actual_text:
        raise _DisagreementError(f"the reference search says {expected_text}; {engine}, {actual_text}")


def _compare_with_bmc(expected: Result, actual: Result, is_complete: bool) -> None:
    """`is_complete` means that the search emptied its queue, so `expected.depth` limits nothing."""
    trace_length = len(expected.trace.steps) if expected.trace else None
    if actual.verdict == "bounded":
        is_consistent = (
            expected.verdict in (*_PASSING_VERDICTS, "unknown")
            or (trace_length or 0) > (actual.bound or 0) + 1
            or expected.kind in ("postcondition", "unreachable")
        )
    elif (
        actual.verdict == "unknown"
        or expected.verdict == "bounded"
        or _summarize_result(actual) == _summarize_result(expected)
    ):
        is_consistent = True
    elif expected.verdict == "unknown":
        is_consistent = (
            is_complete
            or actual.kind == "liveness"
            or len(actual.trace.steps if actual.trace else ()) >= (expected.depth or 0)
        )
    else:
        # A search reports safety first, and bmc whatever is shortest.
        is_consistent = expected.verdict != "holds" and "liveness" in (actual.kind, expected.kind)
    if not is_consistent:
        raise _DisagreementError(
            f"the reference search says {_summarize_result(expected)}; bmc, {_summarize_result(actual)}"
        )


def _compare_successors(
    reference_search: reference.ReferenceSearch,
    native_search: native.NativeSearch,
    options: CrosscheckOptions,
) -> int:
    """Compare the solver's and the evaluator's successors of sampled states. Return the sample count.

    Only states that `native_search` expanded are sampled, since its circuit is defined on those.
    """
    native_search.revalidate_expanded_states()
    circuit, evaluator = native_search.stepper.circuit, native_search.refiner.evaluator
    population = range(native_search.level_starts[-2])
    rows = sorted(
        random.Random(options.seed).sample(population, min(TUNING.max_sampled_states, len(population)))
    )
    unrolling = Unrolling(circuit, CnfFormula(make_solver(options.solver)))
    unrolling.add_free_state()
    unrolling.add_step()
    for row in rows:
        state = native_search.stepper.decode_state(native_search.state_table.rows[row])
        actual = set(
            islice(_enumerate_solver_successors(circuit, unrolling, state), TUNING.max_solver_successors)
        )
        expected = set(evaluator.generate_successors(state))
        for successor in actual - expected or (
            expected - actual if len(actual) < TUNING.max_solver_successors else ()
        ):
            raise _DisagreementError(
                f"only the {'solver' if successor in actual else 'evaluator'} has a step from the last state "
                f"of this trace to {_format_state(reference_search.model, successor)}",
                native_search.find_path(row),
            )
    return len(rows)


def _enumerate_solver_successors(circuit: Circuit, unrolling: Unrolling, state: State) -> Iterator[State]:
    formula, (source_fields, successor_fields) = unrolling.formula, unrolling.states
    assumptions = list(map(getitem, source_fields, circuit.layout.pack_state(state) or (), strict=True))
    activation_literal = formula.add_variable()
    while solution := formula.solve([activation_literal, *assumptions]):
        value_indices = decode_value_indices(successor_fields, solution)
        yield circuit.layout.unpack_state(value_indices)
        literals = map(getitem, successor_fields, value_indices, strict=True)
        formula.add_clause([-literal for literal in (activation_literal, *literals)])


def _compare_with_tlc(expected: Result, options: CrosscheckOptions) -> None:
    request = options.request
    assert request and options.tlc
    if request.spec.suffix != ".tla" or request.constants or request.is_selective or request.has_entry_points:
        raise UsageError(
            f"cannot run TLC on {request.spec.name}: --tlc needs a .tla spec, "
            "and no option that overrides its cfg"
        )
    flags = [] if request.deadlock else ["-deadlock"]
    tlc_result = run_tlc(
        options.tlc, request.spec, request.config, flags, request.libraries, worker_limit=options.workers
    )
    if not tlc_result.agrees_with(expected):
        raise _DisagreementError(
            f"the reference search says {_summarize_result(expected)} ({_format_counts(expected)}); "
            f"TLC, {tlc_result.kind} ({_format_counts(tlc_result)}) {tlc_result.message}"
        )
