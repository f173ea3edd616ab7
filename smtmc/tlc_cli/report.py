"""The sequence of TLC's messages for a run, from its start to its statistics."""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from smtmc import __version__
from smtmc.model.model import Model
from smtmc.processes.resources import get_core_count
from smtmc.result.result import Result
from smtmc.result.text import format_count
from smtmc.tlc_cli.arguments import TlcArguments
from smtmc.tlc_cli.failures import Failure
from smtmc.tlc_cli.messages import Code, Message, make_warning
from smtmc.tlc_cli.traces import TraceFormatter, format_range

# TLC's own schedule.
_FIRST_PROGRESS_SECONDS, _PROGRESS_INTERVAL_SECONDS = 3, 60
_SUCCESS_TEXT = """\
Model checking completed. No error has been found.
  Estimates of the probability that TLC did not check all reachable states
  because two distinct states had the same fingerprint:
  calculated (optimistic):  val = 0.0"""
_INITIAL_VIOLATIONS = (Code.INVARIANT_VIOLATED_INITIALLY, Code.PROPERTY_VIOLATED_INITIALLY)


def _format_now() -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S")


def _format_duration(seconds: float) -> str:
    minutes, seconds = divmod(int(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    if days or hours:
        return f"{days}d {hours:02}h" if days else f"{hours:02}h {minutes:02}min"
    return f"{minutes:02}min {seconds:02}s" if minutes else f"{seconds:02}s"


class Report:
    """The caller sets `model` once that is loaded."""

    def __init__(self, arguments: TlcArguments, seed: int) -> None:
        self.model: Model | None = None
        self._arguments, self._seed = arguments, seed
        self._start_time = time.monotonic()
        self._next_progress_seconds = float(_FIRST_PROGRESS_SECONDS)
        self._has_reported_initial_states = False

    @property
    def _elapsed_seconds(self) -> float:
        return time.monotonic() - self._start_time

    def generate_banner(self) -> Iterator[Message]:
        arguments = self._arguments
        yield Message(Code.VERSION, f"TLC2 command line of smtmc {__version__}")
        code, mode = Code.SEARCH_MODE, "breadth-first search Model-Checking"
        if arguments.is_simulation:
            code, mode = Code.SIMULATION_MODE, "Random Simulation"
        workers, cores = format_count(arguments.workers, "worker"), format_count(get_core_count(), "core")
        yield Message(code, f"Running {mode} with seed {self._seed} with {workers} on {cores} (smtmc).")
        yield Message(Code.PARSING_START, "Starting SANY...", plain_text="")

    def generate_parsing_messages(self, error: Result | None = None) -> Iterator[Message]:
        """Yield the lines from which an editor reads the modules' paths and a parse `error`."""
        location = error.place if error and error.kind == "parse" else None
        files = self.model.source_map.files if self.model else [self._arguments.spec]
        paths = [path.absolute() for path in [*files, *([Path(location.file)] if location else [])]]
        yield from (Message(None, f"Parsing file {path}") for path in dict.fromkeys(paths))
        if error and location:
            module = Path(location.file).stem
            text = f"Semantic processing of module {module}\n*** Errors: 1\n\n"
            yield Message(None, f"{text}{format_range(module, location, location)}\n\n{error.message}\n")
        yield Message(Code.PARSING_END, "SANY finished.", plain_text="")
        yield Message(Code.STARTING, f"Starting... ({_format_now()})")

    def generate_progress(self, result: Result) -> Iterator[Message]:
        if result.initial:
            yield from self._generate_initial_messages(result)
        if result.generated is not None and self._elapsed_seconds >= self._next_progress_seconds:
            self._next_progress_seconds = self._elapsed_seconds + _PROGRESS_INTERVAL_SECONDS
            yield self._make_progress_message(result)

    def generate_conclusion(self, result: Result, failures: list[Failure]) -> Iterator[Message]:
        arguments, formatter = self._arguments, TraceFormatter(self.model, self._arguments.prints_differences)
        if arguments.prints_warnings:
            yield from map(make_warning, result.warnings)
        is_initial_violation = not arguments.keep_going and any(
            failure.code in _INITIAL_VIOLATIONS for failure in failures
        )
        has_started = result.generated is not None and result.kind != "assumption"
        has_searched = has_started and not arguments.is_simulation
        if has_started:
            yield from self._generate_initial_messages(
                replace(result, initial=None) if is_initial_violation else result
            )
        has_liveness = bool(self.model and self.model.get_checks("liveness"))
        has_checked_liveness = has_searched and has_liveness and (result.kind == "liveness" or not failures)
        if has_checked_liveness:
            yield self._make_progress_message(result)
            extent = "current" if result.queue else "complete"
            yield Message(
                Code.LIVENESS_START,
                f"Checking temporal properties for the {extent} state space "
                f"with {result.distinct} total distinct states at ({_format_now()})",
            )
        for failure in failures:
            yield from failure.generate_messages(formatter)
        if has_checked_liveness:
            yield Message(Code.LIVENESS_END, f"Finished checking temporal properties at {_format_now()}")
        if not failures:
            yield from self._generate_pass_messages(result)
        if has_searched and not is_initial_violation:
            yield from self._generate_coverage(result, formatter)
            yield from self._generate_search_statistics(result, failures)
        elif has_started and not is_initial_violation:
            yield self._make_progress_message(result)
            text = f"The number of states generated: {result.generated}\n"
            yield Message(Code.SIMULATION_STATISTICS, f"{text}Simulation using seed {self._seed} and aril 0")

    def make_finished_message(self) -> Message:
        seconds, suffix = self._elapsed_seconds, f"at ({_format_now()})"
        plain_text = f"Finished in {_format_duration(seconds)} {suffix}"
        return Message(Code.FINISHED, f"Finished in {int(1000 * seconds)}ms {suffix}", plain_text=plain_text)

    def _generate_pass_messages(self, result: Result) -> Iterator[Message]:
        if self._arguments.loaded_trace:
            yield Message(Code.GENERAL, f"Replay completed: {result.message}.")
        elif not self._arguments.is_simulation:
            # This qualifies the verdict, so `-nowarning` does not remove it.
            if result.verdict == "bounded":
                yield make_warning(f"the search is not a proof: {result.message}")
            yield Message(Code.SUCCESS, _SUCCESS_TEXT)

    def _generate_initial_messages(self, result: Result) -> Iterator[Message]:
        if self._has_reported_initial_states:
            return
        self._has_reported_initial_states = True
        yield Message(Code.COMPUTING_INITIAL_STATES, "Computing initial states...")
        if result.initial and not (result.kind == "evaluation" and not result.trace):
            distinct, generated = result.initial
            code, counts = Code.INITIAL_STATES, f"{distinct} distinct state{'s' * (distinct != 1)} generated"
            if distinct != generated:
                code = Code.INITIAL_STATES_WITH_DUPLICATES
                counts = (
                    f"{generated} state{'s' * (generated != 1)} generated, with {distinct} of them distinct"
                )
            yield Message(code, f"Finished computing initial states: {counts} at {_format_now()}.")

    def _make_progress_message(self, result: Result) -> Message:
        generated, distinct, minutes = result.generated or 0, result.distinct or 0, self._elapsed_seconds / 60
        if result.runs is not None:
            return Message(
                Code.SIMULATION_PROGRESS,
                f"Progress({result.runs}) at {_format_now()}: {generated} states generated, "
                "-1 distinct states found, -1 states left on queue.",
                plain_text=f"Progress: {generated} states checked, {result.runs} traces generated",
            )
        return Message(
            Code.PROGRESS,
            f"Progress({result.depth}) at {_format_now()}: {generated:,} states generated "
            f"({generated / minutes:,.0f} s/min), {distinct:,} distinct states found "
            f"({distinct / minutes:,.0f} ds/min), {result.queue or 0:,} states left on queue.",
        )

    def _generate_coverage(self, result: Result, formatter: TraceFormatter) -> Iterator[Message]:
        if result.coverage is None:
            return
        yield Message(Code.COVERAGE_START, f"The coverage statistics at {_format_now()}")
        for name, (distinct, generated) in result.coverage.items():
            code, subject = Code.INIT_COVERAGE if name == "Init" else Code.NEXT_COVERAGE, name
            if definition := formatter.find_definition(name):
                start = definition.location
                end = replace(start, column=start.column + len(definition.name) - 1)
                subject = f"{definition.name} {format_range(definition.module, start, end)}"
            yield Message(code, f"<{subject}>: {distinct}:{generated}")
        yield Message(Code.COVERAGE_END, "End of statistics.")

    def _generate_search_statistics(self, result: Result, failures: list[Failure]) -> Iterator[Message]:
        yield self._make_progress_message(result)._replace(plain_text="")
        yield Message(
            Code.STATISTICS,
            f"{result.generated} states generated, {result.distinct} distinct states found, "
            f"{result.queue or 0} states left on queue.",
        )
        yield Message(Code.SEARCH_DEPTH, f"The depth of the complete state graph search is {result.depth}.")
        # TLC omits the last line after any failure but an error in an invariant.
        if (counts := result.outdegrees) and all(
            failure.code == Code.INVARIANT_ERROR for failure in failures
        ):
            degrees, state_count = sorted(counts), sum(counts.values())
            mean = sum(degree * count for degree, count in counts.items()) / state_count
            ranks = zip(degrees, accumulate(map(counts.__getitem__, degrees)), strict=True)
            percentile = next(degree for degree, rank in ranks if rank > int(0.95 * state_count))
            yield Message(
                Code.OUTDEGREE,
                f"The average outdegree of the complete state graph is {int(mean + 0.5)} (minimum is "
                f"{degrees[0]}, the maximum {degrees[-1]} and the 95th percentile is {percentile}).",
            )
