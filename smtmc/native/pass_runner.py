"""Runs the passes of a stepper on rows. It needs no circuit or model, so another machine can run it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from smtmc.native.passes import Pass
from smtmc.native.program import IntegerArray, Program, ProgramRunner, Rows

QUOTAS = {"violation": 1, "undefined": 256, "overflow": 2}


class StrippedPass(NamedTuple):
    program: Program
    quotas: IntegerArray  # The number of hits to report, for each bad state.


def strip_pass(kernel_pass: Pass) -> StrippedPass:
    quotas = [QUOTAS[bad_state.cause] for bad_state in kernel_pass.bad_states]
    return StrippedPass(kernel_pass.program, np.array(quotas, np.int64))


class Hit(NamedTuple):
    """A bad state at the input `row` with a choice `pattern`, or on its step to `successor`."""

    pass_index: int
    bad_state_index: int
    row: int
    pattern: int = 0
    successor: Rows | None = None


class PassRunner:
    """One thread's program runners. Each bad state is reported up to its quota until `reset_quotas`."""

    def __init__(self, passes: list[StrippedPass]) -> None:
        """`passes` has an expansion pass, and optionally a constraint pass."""
        self._passes, self._runners = passes, [ProgramRunner(program) for program, _ in passes]
        self.reset_quotas()

    def reset_quotas(self) -> None:
        self._quotas = [quotas.copy() for _, quotas in self._passes]

    def run_passes(self, rows: Rows) -> tuple[Rows, NDArray[np.int32], IntegerArray, list[Hit]]:
        """Return the admitted successors of `rows`, their origins, each transition's count, and the hits."""
        children, origins, generated, expansion_hits = self._runners[0].run_program(rows, self._quotas[0])
        hits = [Hit(0, index, row, pattern) for index, row, pattern in expansion_hits]
        if len(self._runners) > 1:
            filtered = self._runners[1].run_program(children, self._quotas[1])
            hits += [
                Hit(1, index, int(origins[child, 0]), successor=children[child].copy())
                for index, child, _ in filtered.bad_state_hits
            ]
            if len(filtered.rows) < len(children):
                origins = origins.take(filtered.origins[:, 0], axis=0)
            children = filtered.rows
        return children, origins, generated, hits
