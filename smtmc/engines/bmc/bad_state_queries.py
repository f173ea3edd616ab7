"""The bad-state conditions that BMC queries in the last state of an unrolling."""

from collections.abc import Iterable, Sequence

from smtmc.circuits.system.bad_states import (
    BadState,
    BadStateBuilder,
    encode_enabled_with_choices,
    encode_overflow,
)
from smtmc.circuits.system.circuit import Predicate
from smtmc.engines.bmc.tuning import TUNING, BmcTuning
from smtmc.model.errors import LimitError
from smtmc.model.model import Check
from smtmc.model.phases import log_phase
from smtmc.solvers.cnf import FALSE, TRUE, TimeFrame
from smtmc.solvers.solver import Solution
from smtmc.solvers.static_checks import FULLY_DISCHARGED, discharge_checks
from smtmc.solvers.unrolling import ChoiceValues, Lemma, Unrolling


class BadStateQueries:
    def __init__(self, unrolling: Unrolling, tuning: BmcTuning = TUNING) -> None:
        self._tuning = tuning
        # After a step, a check's entry is queried instead of its predicate.
        self._residuals: dict[Check, Predicate] = {}
        self.unrolling, self._circuit, self._formula = unrolling, unrolling.circuit, unrolling.formula
        self.admitted = TRUE  # Whether the constraints admit the last state.
        self._enabled = encode_enabled_with_choices(self._circuit)
        self._enabling_choices: list[ChoiceValues] = []  # Each enables Next in some state.
        # For each frame, whether Next is enabled by each of `_enabling_choices` that is encoded so far.
        self._instances: dict[TimeFrame, list[int]] = {}

    @log_phase("static checks")
    def discharge_checks(self, checks: Sequence[Check], inductively: bool, lemmas: Sequence[Lemma]) -> None:
        """From now on, omit what `discharge_checks` decides for every depth."""
        self._circuit, self._residuals = discharge_checks(self._circuit, checks, inductively, lemmas)
        self.unrolling.circuit = self._circuit

    def encode_init_failure(self) -> BadState:
        initial = self._circuit.initial
        failures = initial.undefined_condition, encode_overflow(self._circuit, initial)
        return BadState(
            self._formula.make_disjunction(map(self.unrolling.initial_frame, failures)), None, FALSE
        )

    def encode_constraints(self) -> BadStateBuilder:
        """Set `admitted` for the last state, and return the builder of its bad states."""
        *earlier_frames, frame = self.unrolling.frames[-2:]
        builder = BadStateBuilder(self._circuit, self._formula, frame, *earlier_frames)
        self.admitted = builder.admitted
        return builder

    def encode_last_state(self, checks: Iterable[Check]) -> list[BadState]:
        """Return the bad states of `checks` in reporting order, for traces that end in the last state."""
        circuit, formula, frames = self._circuit, self._formula, self.unrolling.frames
        frame, is_after_step = frames[-1], len(frames) > 1
        builder, bad_states = self.encode_constraints(), []
        undefined_condition = formula.make_disjunction(
            [
                builder.undefined_constraint,
                formula.make_conjunction([self.admitted, frame(circuit.next.undefined_condition)]),
            ]
        )
        for check in filter(builder.is_applicable, checks):
            predicate = circuit.predicates[check.term]
            residual = self._residuals.get(check, predicate) if is_after_step else predicate
            if check.kind == "invariant" and residual != predicate:
                # The discharged conjuncts are implied, and help propagation.
                formula.add_clause([-frame(residual.holds), frame(predicate.holds)])
            bad_state = builder.build_bad_state(check, residual)
            if check.kind == "deadlock" and bad_state.literal != FALSE:
                bad_state = bad_state._replace(
                    literal=formula.make_conjunction([bad_state.literal, -self._encode_enabled_instances()])
                )
            bad_states.append(bad_state)
        return [*bad_states, BadState(undefined_condition, None, undefined_condition)]

    def filter_undischarged(self, checks: Iterable[Check]) -> list[Check]:
        """Return the `checks` that must still be queried after a step."""
        return [
            check
            for check in checks
            if check.kind != "initial" and self._residuals.get(check) != FULLY_DISCHARGED
        ]

    def are_all_discharged(self, checks: Iterable[Check]) -> bool:
        """Return whether no bad state is satisfiable after a step, at any depth."""
        circuit = self._circuit
        undefined_conditions = (
            circuit.constraint.undefined_condition,
            circuit.action_constraint.undefined_condition,
            circuit.next.undefined_condition,
        )
        return not (
            any(undefined_conditions)
            or encode_overflow(circuit, circuit.next)
            or self.filter_undischarged(checks)
        )

    def encode_overflow(self) -> BadState:
        """Return the bad state in which a step from the last state overflows the layout."""
        circuit, frame = self._circuit, self.unrolling.frames[-1]
        overflows = [
            frame(transition.overflow)
            for index, transition in enumerate(circuit.next.transitions)
            if index not in self.unrolling.disabled_transitions
        ]
        literal = self._formula.make_conjunction([self.admitted, self._formula.make_disjunction(overflows)])
        # A sorted set may be too short for a set that an earlier layout held as a bitset, so its overflow is
        # queried even at depths that are already checked.
        has_sorted_sets = any(field.role in ("size", "slot") for field in circuit.layout.fields)
        return BadState(literal, None, literal if has_sorted_sets else FALSE)

    def _encode_enabled_instances(self) -> int:
        instances = self._instances.setdefault(self.unrolling.frames[-1], [])
        for choice_values in self._enabling_choices[len(instances) :]:
            instances.append(self.unrolling.instantiate_choices(choice_values)(self._enabled))
        return self._formula.make_disjunction(instances)

    def is_spurious_deadlock(self, solution: Solution) -> bool:
        """Return whether some choices enable Next in the last state of `solution`, and if so record them."""
        unrolling = self.unrolling
        enabling_solution = self._formula.solve(
            [unrolling.encode_same_state(solution), unrolling.frames[-1](self._enabled)]
        )
        if enabling_solution:
            if len(self._enabling_choices) >= self._tuning.max_enabling_instances:
                raise LimitError(
                    f"cannot tell whether there is a deadlock after {len(self._enabling_choices)} "
                    "instances of the choices in Next; set CHECK_DEADLOCK FALSE to check the other properties"
                )
            self._enabling_choices += unrolling.generalize_choices(enabling_solution)
        return enabling_solution is not None
