"""Checks that a recorded trace is a behavior of the model, and checks the properties along it.

This is a search that keeps only the states that match the trace, usually one per step.
"""

from dataclasses import replace
from itertools import pairwise

from smtmc.counterexamples.lasso import Lasso, is_fair, replay_lasso
from smtmc.counterexamples.property_monitor import PropertyMonitor
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.counterexamples.view_lasso import ViewLassoReplayer, ViewStep
from smtmc.engines.replay.alias_matching import list_matcher_types
from smtmc.engines.replay.trace_matching import TraceMatcher
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import EvaluationError, LimitError, SmtmcError, UsageError
from smtmc.model.model import Model
from smtmc.model.values import State
from smtmc.options import Progress, ReplayOptions
from smtmc.result.result import Result, Trace
from smtmc.result.text import format_count
from smtmc.result.trace_reader import RecordedTrace, read_trace
from smtmc.temporal.translation import translate_liveness

_ROOT_NODE = -1


def run_replay(model: Model, options: ReplayOptions, progress: Progress) -> Result:
    if options.trace is None:
        raise UsageError("trace=None: replay needs a trace file or its parsed JSON")
    recorded_trace = read_trace(options.trace, model.symbolic_constants)
    # A postcondition applies only to a complete search.
    model = replace(model, checks=tuple(check for check in model.checks if check.kind != "postcondition"))
    mismatches = []
    for matcher_type in list_matcher_types(model, recorded_trace):
        recorder = VerdictRecorder(model, options.keep_going)
        result = _TraceReplayer(recorder, recorded_trace, matcher_type).replay_trace()
        if result.kind != "mismatch":
            break
        mismatches.append(result)
    else:
        result = mismatches[0]
    return _add_watched_values(recorder.evaluator, options.show, result) if options.show else result


class _TraceReplayer:
    def __init__(
        self, recorder: VerdictRecorder, recorded_trace: RecordedTrace, matcher_type: type[TraceMatcher]
    ) -> None:
        self._recorder, self._recorded_trace, self._evaluator = recorder, recorded_trace, recorder.evaluator
        self._matcher = matcher_type(recorder.evaluator, recorded_trace)
        self._choice_witnesses = self._matcher.choice_witnesses
        self._monitor = PropertyMonitor(recorder, self._build_path_to, self._choice_witnesses)
        recorder.warnings += [*recorded_trace.warnings, *self._matcher.warnings]
        # Each matching state, with the index of its predecessor.
        self._nodes: list[tuple[State, int]] = []
        # For each recorded state, a map from its nodes to their parents. A stuttering node is its own.
        self._layers: list[dict[int, int]] = [{_ROOT_NODE: _ROOT_NODE}]
        self._rejected_nodes: set[int] = set()

    def replay_trace(self) -> Result:
        mismatch = self._match_states()
        state_count_text = format_count(len(self._layers) - 1, "state")
        message = f"the trace of {state_count_text} is a behaviour of the spec, and violates nothing"
        if mismatch:
            result = self._recorder.build_result("unknown", mismatch, engine="replay")
            if result.kind != "limit":
                return replace(result, warnings=(*result.warnings, mismatch))
            trace = (
                self._recorder.build_trace(self._build_matched_path(), self._choice_witnesses)
                if self._layers[1:]
                else None
            )
            return replace(result, verdict="error", kind="mismatch", trace=trace, properties=())
        result = self._recorder.build_result("bounded", message, engine="replay")
        if result.verdict in ("violated", "error"):
            return result
        trace = self._recorder.build_trace(
            self._build_matched_path(), self._choice_witnesses, self._recorded_trace.loop
        )
        return replace(result, trace=trace, replayed=True)

    def _match_states(self) -> str | None:
        """Match each recorded state and check the properties on it. Describe the first mismatch, if any."""
        for index in range(len(self._recorded_trace.states)):
            if self._is_stopped():
                return None
            layer = self._compute_next_layer(index)
            self._monitor.report_counterexamples(initial=False)
            if not layer:
                return None if self._is_stopped() else self._describe_mismatch(index)
            self._layers.append(layer)
        if self._is_stopped():
            return None
        if self._recorded_trace.loop is not None:
            return self._close_loop(self._recorded_trace.loop)
        for node in self._layers[-1].keys() - self._rejected_nodes:
            self._check_final_state(node)
        self._monitor.report_counterexamples()
        return None

    def _is_stopped(self) -> bool:
        return self._recorder.is_finished and self._recorder.build_result("unknown", "").verdict != "holds"

    def _compute_next_layer(self, index: int) -> dict[int, int]:
        layer: dict[int, int] = {}
        nodes: dict[tuple[State, bool], int] = {}
        for parent in sorted(self._layers[-1].keys() - self._rejected_nodes):
            state = self._get_state(parent)
            self._evaluator.effects.level = len(self._layers) - 1
            if state and self._matcher.can_stutter(state, index):
                layer[parent] = parent
            try:
                successors = self._matcher.find_matching_successors(state, index)
            except EvaluationError:
                self._monitor.record_failed_expansion(parent)
                continue
            for successor in successors:
                if state:
                    self._monitor.check_step(parent, state, successor)
                self._evaluator.effects.level = len(self._layers)
                is_admitted = self._monitor.satisfies_constraints(parent, state, successor)
                if successor != state and (successor, is_admitted) not in nodes:
                    node = nodes[successor, is_admitted] = len(self._nodes)
                    self._nodes.append((successor, parent))
                    self._rejected_nodes.update(() if is_admitted else [node])
                    self._monitor.check_state(parent, successor)
                    layer[node] = parent
        return layer

    def _check_final_state(self, node: int) -> None:
        """Expand `node`, since a trace ends just before its deadlock, error or failed assertion."""
        state, parent = self._nodes[node]
        self._evaluator.effects.level = len(self._layers) - 1
        try:
            if not sum(1 for _ in self._evaluator.generate_labeled_successors(state, self._choice_witnesses)):
                self._monitor.check_deadlock(parent, state)
        except EvaluationError:
            self._monitor.record_failed_expansion(node)

    def _close_loop(self, loop: int) -> str | None:
        """Check the step back to index `loop`, and liveness on the lasso. Describe a mismatch, if any."""
        if any(len(layer) > 1 for layer in self._layers):
            raise LimitError(
                "several behaviours match this lasso, so its loop cannot be checked; record every variable"
            )
        path = self._build_matched_path()
        last, target = path[-1], path[loop]
        if self._get_last_node() in self._rejected_nodes:
            return f"the loop does not close: a constraint rejects state {len(path)}"
        if last != target:
            if not (
                self._evaluator.find_step(last, target, self._choice_witnesses)
                and self._evaluator.satisfies_constraints(target, last)
            ):
                if self._replay_view_loop(path, loop):
                    return None
                return f"the loop does not close: no action leads from state {len(path)} to state {loop + 1}"
            self._monitor.check_step(self._get_last_node(), last, target)
            self._monitor.report_counterexamples()
        for check in self._recorder.get_undecided_checks("liveness"):
            if not self._recorder.is_finished:
                replay_lasso(self._recorder, check, Lasso(path, loop), self._choice_witnesses)
        if self._recorder.get_undecided_checks("liveness") and not is_fair(
            self._evaluator, Lasso(path, loop), self._choice_witnesses
        ):
            self._recorder.warnings.append("the loop is not fair, so it says nothing about liveness")
        return None

    def _replay_view_loop(self, path: list[State], loop: int) -> bool:
        """Return whether `path` violates a liveness property as a lasso modulo the VIEW."""
        recorder, model = self._recorder, self._evaluator.model
        if not model.view:
            return False
        replayer = ViewLassoReplayer(recorder, translate_liveness(model).atoms)
        checks = recorder.get_undecided_checks("liveness")
        for closing_state in dict.fromkeys(
            replayer.generate_successors(path[-1], replayer.evaluate_view(path[loop]))
        ):
            steps = [
                ViewStep(replayer.evaluate_view(successor), replayer.label_step(state, successor))
                for state, successor in pairwise([*path, closing_state])
            ]
            for check in recorder.get_undecided_checks("liveness"):
                if not recorder.is_finished:
                    replayer.replay_steps(check, path[0], steps, loop)
        return recorder.get_undecided_checks("liveness") != checks

    def _describe_mismatch(self, index: int) -> str:
        state_number = len(self._layers)
        if self._get_last_node() in self._rejected_nodes:
            return (
                f"state {state_number} does not fit: "
                f"a constraint rejects state {state_number - 1}, so nothing follows it"
            )
        cause = (
            f"no action leads to it from state {state_number - 1}"
            if state_number > 1
            else "it is not an initial state"
        )
        cause += ", with the values tried from sets too large to enumerate" * bool(self._choice_witnesses)
        nearest_step = self._matcher.describe_nearest_step(self._get_state(self._get_last_node()), index)
        return f"state {state_number} does not fit: {cause}\n{nearest_step}".strip()

    def _get_state(self, node: int) -> State | None:
        return None if node == _ROOT_NODE else self._nodes[node][0]

    def _get_last_node(self) -> int:
        return min(self._layers[-1], key=self._rejected_nodes.__contains__)

    def _build_path_to(self, node: int) -> list[State]:
        path = []
        while node != _ROOT_NODE:
            state, node = self._nodes[node]
            path.append(state)
        return path[::-1]

    def _build_matched_path(self) -> list[State]:
        """Return a state for each matched recorded state, including stuttering steps."""
        path, node = [], self._get_last_node()
        for layer in reversed(self._layers[1:]):
            path.append(self._nodes[node][0])
            node = layer[node]
        return path[::-1]


def _add_watched_values(evaluator: Evaluator, expressions: tuple[str, ...], result: Result) -> Result:
    """Return `result` with the values of `expressions` in its traces. Primes refer to the next state."""
    failures: dict[str, str] = {}

    def evaluate_on_trace(trace: Trace | None) -> Trace | None:
        if trace is None:
            return None
        states: list[State | None] = [tuple(step.state.values()) for step in trace.steps]
        states.append(None if trace.loop is None else states[trace.loop])
        steps = [replace(step, watched={}) for step in trace.steps]
        for expression in expressions:
            term = evaluator.model.predicates[expression]
            for index, step in enumerate(steps):
                try:
                    if states[index + 1] or not term.dependencies.primes:
                        evaluator.effects.level = index + 1
                        step.watched[expression] = evaluator.evaluate_term(
                            term, states[index], states[index + 1]
                        )
                except SmtmcError as error:
                    failures.setdefault(
                        expression, f"{expression} has no value in state {index + 1}: {error.message}"
                    )
        return replace(trace, steps=tuple(steps))

    outcomes = tuple(
        replace(outcome, trace=evaluate_on_trace(outcome.trace)) for outcome in result.properties
    )
    result = replace(result, trace=evaluate_on_trace(result.trace), properties=outcomes)
    return replace(result, warnings=(*result.warnings, *failures.values()))
