"""Prints the progress of a run to standard error."""

import sys
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import click
lazy from rich.console import Console
lazy from rich.live import Live
lazy from rich.text import Text

from smtmc.options import Progress
from smtmc.processes.resources import measure_process_tree_memory
from smtmc.result.result import Result
from smtmc.result.text import escape_unprintable

# A quick run shows no progress, and so imports neither rich nor psutil.
_LIVE_AFTER_SECONDS, _REFRESH_SECONDS = 0.5, 0.2
_FIRST_LINE_SECONDS, _MAX_LINE_INTERVAL_SECONDS = 2.0, 60.0
_RATE_WINDOW_SECONDS = 5.0


class ProgressMeter:
    """Measures the rate at which a run finds states: distinct ones in a search, and any in a simulation."""

    def __init__(self) -> None:
        # The time and the state count at each change of that count.
        self._samples: deque[tuple[float, int]] = deque()

    def record_result(self, result: Result) -> None:
        samples, count = self._samples, result.distinct or result.generated or 0
        if samples and count < samples[-1][1]:
            samples.clear()  # Another engine has started from the initial states.
        if not samples or count > samples[-1][1]:
            samples.append((result.seconds, count))
        while len(samples) > 2 and samples[1][0] < result.seconds - _RATE_WINDOW_SECONDS:
            samples.popleft()

    def format_status(self, result: Result) -> str:
        """Return the line for `result`, which must be the last one recorded."""
        (start_seconds, start_count), (_, count) = self._samples[0], self._samples[-1]
        figures = []
        if count > start_count and result.seconds > start_seconds:
            figures.append(f"{(count - start_count) / (result.seconds - start_seconds):,.0f} states/s")
        if result.queue is not None:
            figures.append(f"queue {result.queue:,}")
        figures.append(f"memory {measure_process_tree_memory() >> 20:,} MB")
        phase = f"{result.phase}: " if result.phase else ""
        return escape_unprintable(f"{phase}{result.message} ({', '.join(figures)})")


@contextmanager
def display_progress(allows_live: bool = True) -> Iterator[Progress]:
    """Yield a progress callback. Without `allows_live`, it prints plain lines that overwrite no log."""
    live: Live | None = None
    meter = ProgressMeter()
    is_terminal = allows_live and sys.stderr.isatty()
    next_update_seconds = _LIVE_AFTER_SECONDS if is_terminal else _FIRST_LINE_SECONDS

    def update_live_display(result: Result) -> None:
        nonlocal live, next_update_seconds
        next_update_seconds = result.seconds + _REFRESH_SECONDS
        # A thread that refreshes the display could hold a lock just as a child is forked.
        live = live or stack.enter_context(
            Live(
                console=Console(stderr=True),
                transient=True,
                auto_refresh=False,
                redirect_stdout=False,
                redirect_stderr=False,
            )
        )
        live.update(
            Text.assemble((f"{result.seconds:5.1f} s ", "cyan"), meter.format_status(result)),
            refresh=True,
        )

    def print_progress_line(result: Result) -> None:
        nonlocal next_update_seconds
        next_update_seconds = result.seconds + min(result.seconds, _MAX_LINE_INTERVAL_SECONDS)
        click.echo(f"[{result.seconds:.0f} s] {meter.format_status(result)}", err=True)

    def report_progress(result: Result) -> None:
        meter.record_result(result)
        if result.seconds >= next_update_seconds:
            with suppress(OSError):
                (update_live_display if is_terminal else print_progress_line)(result)

    with ExitStack() as stack:
        yield report_progress
