"""Limits the busy processes in a tree of children, by stride scheduling with SIGSTOP and SIGCONT.

A process with children of its own is a supervisor. It only waits, so it is never paused: it tells its parent
how many workers its children could use (its demand), and divides among them the number that it is granted.
"""

import math
import os
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from smtmc.processes.tuning import TUNING

_GRANT_BYTES = 8
# The same weights as the Linux scheduler's.
_WEIGHT_RATIO_PER_NICENESS = 1.25


class ParentLink(NamedTuple):
    """A child's connection to the scheduler of its parent."""

    grant_reader: int
    send_demand: Callable[[int], None]


@dataclass
class _Process:
    pid: int
    grant_writer: int
    weight: float
    thread_count: int
    virtual_time: float
    demand: int = 0  # Positive for a supervisor.
    grant: int = 0
    is_paused: bool = False
    is_suspended: bool = False  # By request, whether or not workers are limited.
    # Until its first message, a process may not have arranged to die with its parent, so it is not paused.
    is_started: bool = False


class Scheduler:
    """Keeps the busy threads of the added processes within `worker_limit` and the grant from `parent`."""

    def __init__(self, worker_limit: int | None, parent: ParentLink | None) -> None:
        self.parent = parent
        self.is_enabled = bool(worker_limit or parent)
        self._worker_limit = worker_limit or math.inf
        self._grant = 1 if parent else math.inf
        self._demand = 0
        self._processes: dict[int, _Process] = {}
        self._slice_start = time.monotonic()

    @property
    def seconds_left(self) -> float:
        """The time until `start_slice` is due."""
        if not self.is_enabled:
            return math.inf
        return max(0.0, self._slice_start + TUNING.time_slice_seconds - time.monotonic())

    def add_process(self, pid: int, grant_writer: int, niceness: int, thread_count: int) -> None:
        os.set_blocking(grant_writer, False)
        virtual_time = min((process.virtual_time for process in self._processes.values()), default=0.0)
        weight = _WEIGHT_RATIO_PER_NICENESS**-niceness
        self._processes[pid] = _Process(pid, grant_writer, weight, thread_count, virtual_time)
        self.start_slice()

    def remove_process(self, pid: int) -> None:
        del self._processes[pid]
        self.start_slice()

    def set_demand(self, pid: int, demand: int) -> None:
        process = self._processes[pid]
        process.demand, process.is_started = demand, True
        self.start_slice()

    def set_suspended(self, pid: int, is_suspended: bool) -> None:
        process = self._processes[pid]
        process.is_suspended, process.grant = is_suspended, int(not is_suspended)
        _apply_grant(process)
        self.start_slice()

    def read_grant(self, grant_reader: int) -> None:
        self._grant = int.from_bytes(os.read(grant_reader, 512 * _GRANT_BYTES)[-_GRANT_BYTES:])
        self.start_slice()

    def start_slice(self) -> None:
        """Give the workers to the processes that have had the least time for their weight."""
        if not self.is_enabled:
            return
        now = time.monotonic()
        for process in self._processes.values():
            process.virtual_time += (now - self._slice_start) * process.grant / process.weight
        self._slice_start = now
        free_count = limit = int(min(self._worker_limit, self._grant))
        for process in sorted(self._processes.values(), key=lambda process: process.virtual_time):
            # Threads are paused together, so they need their workers at the same time.
            needed_count = (
                min(process.demand, free_count) if process.demand else min(process.thread_count, limit)
            )
            process.grant = needed_count if needed_count <= free_count and not process.is_suspended else 0
            free_count -= process.grant
        # Pause before resuming.
        for process in sorted(self._processes.values(), key=lambda process: process.grant):
            _apply_grant(process)
        total_demand = sum(
            process.demand or process.thread_count
            for process in self._processes.values()
            if not process.is_suspended
        )
        demand = int(min(self._worker_limit, total_demand))
        if self.parent and demand != self._demand:
            self._demand = demand
            self.parent.send_demand(demand)


def _apply_grant(process: _Process) -> None:
    """A paused process has a process group of its own.

    The shell's `fg` then does not resume it, and the SIGHUP that the kernel sends to an orphaned group with
    a stopped member does not reach the caller.
    """
    must_pause = process.is_started and not process.demand and not process.grant
    # The process may have exited already.
    with suppress(OSError):
        if must_pause and not process.is_paused:
            os.setpgid(process.pid, process.pid)
            os.kill(process.pid, signal.SIGSTOP)
        elif process.is_paused and not must_pause:
            os.kill(process.pid, signal.SIGCONT)
            os.setpgid(process.pid, os.getpgrp())
        if process.demand:
            os.write(process.grant_writer, process.grant.to_bytes(_GRANT_BYTES))
    process.is_paused = must_pause
