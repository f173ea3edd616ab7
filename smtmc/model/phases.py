"""The phases of a run, for the progress display, and the log of `--verbose`."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
lazy import logging

# None until `enable_logging`, because importing `logging` would slow down every start.
_logger: logging.Logger | None = None
# The running phases of this process, with the innermost last.
_phase_names: list[str] = []
_phase_listener: Callable[[str], None] | None = None
_reported_phase = ""


def set_phase_listener(listener: Callable[[str], None]) -> None:
    """Call `listener` whenever the phase of this process changes. Inherited phases are discarded."""
    global _phase_names, _phase_listener, _reported_phase
    _phase_names, _phase_listener, _reported_phase = [], listener, ""


def report_phase(child_phase: str = "") -> None:
    """Report `child_phase`, for a process that waits for its children, or else the innermost phase."""
    global _reported_phase
    phase = child_phase or "".join(_phase_names[-1:])
    if _phase_listener and phase != _reported_phase:
        _reported_phase = phase
        _phase_listener(phase)


def enable_logging() -> None:
    """Write the log of this process, and of its later forks, to standard error."""
    global _logger
    # The descriptor is duplicated, because a secondary search redirects its standard error.
    handler = logging.StreamHandler(open(os.dup(sys.stderr.fileno()), "w"))  # noqa: SIM115
    handler.setFormatter(logging.Formatter("%(asctime)s smtmc[%(process)d] %(message)s"))
    _logger = logging.getLogger("smtmc")
    _logger.handlers, _logger.propagate = [handler], False
    _logger.setLevel(logging.INFO)


def is_logging_enabled() -> bool:
    return _logger is not None


def log_event(message: str) -> None:
    if _logger:
        _logger.info(message)


@contextmanager
def log_phase(name: str) -> Iterator[None]:
    """Log the start of the phase `name`, and its wall-clock duration when it returns or raises."""
    log_event(f"{name}: started")
    start_time, names = time.monotonic(), _phase_names
    names.append(name)
    report_phase()
    try:
        yield
    finally:
        names.remove(name)
        report_phase()
        log_event(f"{name}: ended after {time.monotonic() - start_time:.3f} s")
