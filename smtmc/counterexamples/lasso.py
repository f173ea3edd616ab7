"""Lassos, and the semantics of temporal formulas on them, independently of the automaton translation."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from smtmc.counterexamples.replay import make_replay_error
from smtmc.counterexamples.tuning import TUNING
from smtmc.counterexamples.verdict_recorder import VerdictRecorder
from smtmc.evaluator.evaluator import Evaluator
from smtmc.model.errors import SmtmcError, UnsupportedError
from smtmc.model.model import Check, ChoiceWitnesses
from smtmc.model.operators import require_set
from smtmc.model.terms import And, Bind, Call, Fair, If, Named, Op, Or, Symbol, Term, make_op
from smtmc.model.values import State, Value
from smtmc.temporal.integer_choices import restrict_fairness

_MAX_REPORTED_ACTIONS = 8


class Lasso(NamedTuple):
    """An infinite behavior in which the last state of `path` steps back to the state at index `loop`."""

    path: list[State]
    loop: int
    # For a lasso modulo the VIEW, the actual successor of the last state. It has the view of that at `loop`.
    closing_state: State | None = None

    def get_step(self, position: int) -> tuple[State, State]:
        if position + 1 < len(self.path):
            return self.path[position], self.path[position + 1]
        return self.path[position], self.closing_state or self.path[self.loop]

    def remove_redundant_states(self) -> Lasso:
        """Return a stuttering-equivalent lasso whose loop starts as early as possible."""
        nonstuttering_indices = [
            index for index in range(len(self.path)) if self.path[index] != self.get_step(index)[1]
        ]
        path, loop = (
            [self.path[index] for index in nonstuttering_indices],
            sum(index < self.loop for index in nonstuttering_indices),
        )
        if loop == len(path):
            return Lasso([*path, self.path[-1]], loop)
        while loop and path[loop - 1] == path[-1]:
            path.pop()
            loop -= 1
        return Lasso(path, loop)


def satisfies_formula(evaluator: Evaluator, lasso: Lasso, formula: Term) -> bool:
    def evaluate_atom(term: Term, bindings: dict[Symbol, Value], position: int) -> bool:
        if "tlc_get" in term.dependencies.effects:
            evaluator.effects.restore_search_position(lasso.path[position])
        return evaluator.evaluate_predicate(term, *lasso.get_step(position), bindings)

    def filter_positions(term: Term, bindings: dict[Symbol, Value], positions: set[int]) -> set[int]:
        """Return those of `positions` at which `term` is true. Evaluate it only where the result matters."""
        if not positions:
            return positions
        if not term.dependencies.is_temporal:
            return {position for position in positions if evaluate_atom(term, bindings, position)}
        match term:
            case Op("eventually", (body,)):
                future_positions = range(min(lasso.loop, *positions), len(lasso.path))
                last = max(filter_positions(body, bindings, set(future_positions)), default=-1)
                return {position for position in positions if min(position, lasso.loop) <= last}
            case Op("always", (body,)):
                return positions - filter_positions(
                    make_op("eventually", make_op("not", body)), bindings, positions
                )
            case Fair(is_strong, enabled, step):
                outer, inner = ("always", "eventually") if is_strong else ("eventually", "always")
                premise, taken = (
                    make_op(outer, make_op(inner, enabled)),
                    make_op("always", make_op("eventually", step)),
                )
                return filter_positions(Or((make_op("not", premise), taken)), bindings, positions)
            case Op("not", (body,)):
                return positions - filter_positions(body, bindings, positions)
            case Op("iff", (left, right)):
                return positions - (
                    filter_positions(left, bindings, positions) ^ filter_positions(right, bindings, positions)
                )
            case If(test, then, otherwise):
                true_positions = filter_positions(test, bindings, positions)
                return filter_positions(then, bindings, true_positions) | filter_positions(
                    otherwise, bindings, positions - true_positions
                )
            case Named(_, _, body):
                return filter_positions(body, bindings, positions)
            case Call(definition, args):
                values = [evaluator.evaluate_term(arg, bindings=bindings) for arg in args]
                arguments = dict(zip(definition.params, values, strict=True))
                return filter_positions(definition.body, bindings | arguments, positions)
            case And(parts) | Or(parts):
                instances = [(part, bindings) for part in parts]
            case Bind("forall" | "exists", symbol, domain, body):
                items = evaluator.model.order.sort_values(
                    require_set(evaluator.evaluate_term(domain, bindings=bindings))
                )
                instances = [(body, bindings | {symbol: item}) for item in items]
            case _:
                raise UnsupportedError(
                    "this operator cannot be applied to a temporal formula; use a Boolean one",
                    term.location,
                )
        is_conjunction, undecided = isinstance(term, And) or getattr(term, "kind", "") == "forall", positions
        for instance in instances:
            true_positions = filter_positions(*instance, undecided)
            undecided = true_positions if is_conjunction else undecided - true_positions
        return undecided if is_conjunction else positions - undecided

    return bool(filter_positions(formula, {}, {0}))


def is_fair(evaluator: Evaluator, lasso: Lasso, choice_witnesses: ChoiceWitnesses | None) -> bool:
    conditions = restrict_fairness(evaluator.model, choice_witnesses).fairness
    return all(satisfies_formula(evaluator, lasso, condition) for condition in conditions)


def replay_lasso(
    recorder: VerdictRecorder, check: Check, lasso: Lasso, choice_witnesses: ChoiceWitnesses | None = None
) -> bool:
    """Replay `lasso`. If it is fair and violates `check`, record the violation and return True."""
    evaluator = recorder.evaluator
    trace = recorder.build_trace(lasso.path, choice_witnesses, lasso.loop, lasso.closing_state)
    with evaluator.effects.isolate_side_effects():
        if not is_fair(evaluator, lasso, choice_witnesses) or satisfies_formula(evaluator, lasso, check.term):
            return False
        first, last = lasso.loop + 1, len(lasso.path)
        ending = f"stutters in state {last}" if first == last else f"repeats states {first} to {last}"
        if lasso.closing_state:
            ending = "repeats the VIEW of " + (
                f"state {last}" if first == last else f"states {first} to {last}"
            )
        message = f"property {check.name} is violated by a behaviour that {ending} for ever"
        recorder.record_lasso(
            check, trace, "\n".join([message, *_describe_starved_actions(evaluator, lasso, choice_witnesses)])
        )
    return True


def confirm_lasso(
    recorder: VerdictRecorder, check: Check, lasso: Lasso, choice_witnesses: ChoiceWitnesses | None = None
) -> None:
    if not replay_lasso(recorder, check, lasso, choice_witnesses):
        raise make_replay_error(recorder.evaluator.model, f"the lasso is unfair, or satisfies {check.name}")


def _describe_starved_actions(
    evaluator: Evaluator, lasso: Lasso, choice_witnesses: ChoiceWitnesses | None
) -> Iterator[str]:
    """Yield lines that name the actions that could change a state of the loop but are never taken."""
    loop = range(lasso.loop, len(lasso.path))
    enabled: dict[str, set[int]] = {}
    taken = set()
    for position in loop:
        state, next_state = lasso.get_step(position)
        # A state may have too many successors to enumerate, and the engine reports any error among them.
        with suppress(SmtmcError):
            if state != next_state and (step := evaluator.find_step(state, next_state, choice_witnesses)):
                taken.add(evaluator.format_action_label(step, state))
            successors = evaluator.generate_labeled_successors(state, choice_witnesses or {})
            for successor in islice(successors, TUNING.max_starvation_successors):
                if successor.state != state:
                    name = evaluator.format_action_label(successor, state)
                    enabled.setdefault(name, set()).add(position)
                    taken.update([name] * (successor.state == next_state))
    for description, is_always_enabled in ("always enabled", True), ("enabled now and then", False):
        names = [
            name
            for name, positions in enabled.items()
            if (len(positions) == len(loop)) == is_always_enabled and name not in taken
        ]
        if names:
            suffix = [f"and {len(names) - _MAX_REPORTED_ACTIONS} more"] * (len(names) > _MAX_REPORTED_ACTIONS)
            yield f"starved, though {description}: {', '.join(names[:_MAX_REPORTED_ACTIONS] + suffix)}"
