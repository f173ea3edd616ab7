"""The frames of IC3 in delta encoding, and the solvers that hold their lemmas."""

from collections.abc import Iterable

from smtmc.circuits.system.transition_system import TransitionSystem
from smtmc.invariants.lemmas.queries import INFINITE_FRAME, FrameIndexByLemma, SolverType, StepMode, StepQuery
from smtmc.solvers.solver import MinisatSolver


class Frames:
    def __init__(
        self, system: TransitionSystem, proved_lemmas: Iterable[int], solver_type: SolverType = MinisatSolver
    ) -> None:
        self.top_index = 0
        self.lemmas: FrameIndexByLemma = dict.fromkeys(proved_lemmas, INFINITE_FRAME)
        self._system, self._solver_type = system, solver_type
        self._queries: dict[tuple[StepMode, bool], StepQuery] = {}
        # For each lemma that could not be pushed, a state of its frame with a step into its cube.
        self._push_counterexamples: dict[int, int] = {}

    @property
    def query_count(self) -> int:
        return sum([query.query_count for query in self._queries.values()])

    def get_query(self, step_mode: StepMode, frame_index: int) -> StepQuery:
        if (key := (step_mode, frame_index > 0)) not in self._queries:
            self._queries[key] = StepQuery(
                self._system, step_mode, self.lemmas if frame_index else None, self._solver_type
            )
        return self._queries[key]

    def find_blocking_core(self, cube: int, frame_index: int) -> int | None:
        """Return an unsat core of `cube` if it is inductive relative to the frame before `frame_index`."""
        return self.get_query("allowed", frame_index - 1).find_blocking_core(frame_index - 1, cube)

    def find_blocking_frame(self, cube: int) -> int:
        """Return the highest frame index at which a single lemma subsumes `cube`, or 0."""
        return max(
            [frame_index for lemma, frame_index in self.lemmas.items() if lemma & cube == lemma], default=0
        )

    def add_lemma(self, cube: int, frame_index: int) -> None:
        lemmas = self.lemmas
        if lemmas.get(cube, 0) < frame_index:
            for subsumed in [
                lemma for lemma in lemmas if lemma & cube == cube and lemmas[lemma] <= frame_index
            ]:
                del lemmas[subsumed]
            self._set_lemma_frame(cube, frame_index)

    def add_maximal_lemma(self, cube: int) -> None:
        """Add `cube` to the infinite frame, without a search for lemmas that it subsumes."""
        self._set_lemma_frame(cube, INFINITE_FRAME)

    def _set_lemma_frame(self, cube: int, frame_index: int) -> None:
        self.lemmas[cube] = frame_index
        for (_, has_lemmas), query in self._queries.items():
            if has_lemmas:
                query.add_lemma(cube)

    def add_to_highest_frame(self, cube: int, frame_index: int) -> int:
        self._set_lemma_frame(cube, frame_index)
        while frame_index < self.top_index and self._is_pushable(cube, frame_index):
            frame_index += 1
        del self.lemmas[cube]
        self.add_lemma(cube, frame_index)
        return frame_index

    def _is_pushable(self, cube: int, frame_index: int) -> bool:
        query = self.get_query("allowed", frame_index)
        if query.find_blocking_core(frame_index, cube) is not None:
            return True
        self._push_counterexamples[cube] = query.read_assignment() & self._system.cube_encoding.state_mask
        return False

    def push_lemmas(self) -> tuple[int, ...] | None:
        """Push each lemma as far as possible. If two frames become equal, return the invariant."""
        lemmas = self.lemmas
        for frame_index in range(1, self.top_index):
            for cube in sorted([cube for cube in lemmas if lemmas[cube] == frame_index], key=int.bit_count):
                push_counterexample = self._push_counterexamples.get(cube)
                if push_counterexample and all(
                    push_counterexample & lemma for lemma in lemmas if lemmas[lemma] >= frame_index
                ):
                    continue
                if lemmas.get(cube) == frame_index and self._is_pushable(cube, frame_index):
                    self.add_lemma(cube, frame_index + 1)
            if frame_index not in lemmas.values():
                return tuple(cube for cube in lemmas if lemmas[cube] > frame_index)
        return None
