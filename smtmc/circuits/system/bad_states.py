"""The bad-state conditions of a state or a step, as gates. Bounded checks and proofs share them."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, Protocol

from smtmc.circuits.aig.graph import FALSE_LITERAL, TRUE_LITERAL
from smtmc.circuits.system.circuit import Circuit, Predicate, Relation
from smtmc.model.model import Check


class BadState(NamedTuple):
    """A failure of `check` or, if it is None, an undefined condition or a layout overflow."""

    literal: int
    check: Check | None = None
    # Where the circuit's value is undefined, so the evaluator may find the counterexample spurious.
    undefined_condition: int = FALSE_LITERAL


class GateBuilder(Protocol):
    """The gate constructors that `AndInverterGraph` and `CnfFormula` share."""

    def make_conjunction(self, literals: Iterable[int]) -> int: ...

    def make_disjunction(self, literals: Iterable[int]) -> int: ...

    def negate(self, literal: int) -> int: ...


class BadStateBuilder:
    """Builds the bad-state conditions of one state, and of the step into it, as literals of `gates`.

    `state_image` maps the circuit's literals over `circuit.state` to that state. `step_image` maps those over
    `circuit.state` and `circuit.successor` to the step; it is None for an initial state.
    """

    def __init__(
        self,
        circuit: Circuit,
        gates: GateBuilder,
        state_image: Callable[[int], int],
        step_image: Callable[[int], int] | None = None,
    ) -> None:
        self._circuit, self._gates = circuit, gates
        self._state_image, self._step_image = state_image, step_image
        step_holds, step_undefined = (
            map(step_image, circuit.action_constraint)
            if step_image
            else map(state_image, (TRUE_LITERAL, FALSE_LITERAL))
        )
        holds, undefined_condition = self._state_constraint = Predicate(*map(state_image, circuit.constraint))
        # Whether the constraints admit the state; meaningless where `undefined_constraint` is true.
        self.admitted = gates.make_conjunction([holds, step_holds])
        # The action constraint is evaluated only if the state constraint holds.
        self.undefined_constraint = gates.make_disjunction(
            [undefined_condition, gates.make_conjunction([holds, step_undefined])]
        )

    def is_applicable(self, check: Check) -> bool:
        """Return False for a step check in an initial state, and for an initial check after a step."""
        return check.kind != "initial" if self._step_image else not check.is_on_step

    def get_image(self, check: Check) -> Callable[[int], int]:
        """Return the mapping under which the predicate of the applicable `check` is read."""
        return self._step_image if self._step_image and check.is_on_step else self._state_image

    def build_precondition(self, check: Check) -> int:
        """Return where `check` counts: goals and deadlock within the constraints, all others everywhere."""
        if not check.is_goal and check.kind != "deadlock":
            return self._gates.make_conjunction([])
        holds, undefined_condition = (
            self._state_constraint if check.kind == "reach" else (self.admitted, self.undefined_constraint)
        )
        return self._gates.make_conjunction([holds, self._gates.negate(undefined_condition)])

    def build_bad_state(self, check: Check, predicate: Predicate | None = None) -> BadState:
        """Return the condition of `build_failure` under the precondition of the applicable `check`."""
        failure, image = build_failure(self._circuit, check, predicate), self.get_image(check)
        literal = image(failure.literal)
        if literal != image(FALSE_LITERAL):
            literal = self._gates.make_conjunction([literal, self.build_precondition(check)])
        return BadState(literal, check, image(failure.undefined_condition))


def build_failure(circuit: Circuit, check: Check, predicate: Predicate | None = None) -> BadState:
    """Return where `check` is violated, witnessed or undefined in `circuit`, ignoring the constraints.

    `predicate` replaces that of `check`. A deadlock is over-approximated: only transitions without choices
    rule it out, so the caller must instantiate the others.
    """
    graph, (holds, undefined_condition) = circuit.graph, predicate or circuit.predicates[check.term]
    failing = graph.make_or(holds if check.is_goal else holds ^ 1, undefined_condition)
    if check.kind == "deadlock" and failing != FALSE_LITERAL:
        failing = graph.make_conjunction(
            [failing, circuit.next.undefined_condition ^ 1, encode_enabled_without_choices(circuit) ^ 1]
        )
    return BadState(failing, check, undefined_condition)


def encode_overflow(circuit: Circuit, relation: Relation) -> int:
    return circuit.graph.make_disjunction([transition.overflow for transition in relation.transitions])


def encode_enabled_without_choices(circuit: Circuit) -> int:
    """Return a literal for whether a transition without choices is enabled."""
    return circuit.graph.make_disjunction(
        [
            transition.guard
            for transition in circuit.next.transitions
            if not (transition.choices or transition.chooses_integers)
        ]
    )


def encode_enabled_with_choices(circuit: Circuit) -> int:
    """Return a literal for whether the choices enable a transition or make Next undefined: no deadlock."""
    guards = [
        transition.guard
        for transition in circuit.next.transitions
        if transition.choices or transition.chooses_integers
    ]
    return (
        circuit.graph.make_disjunction([*guards, circuit.next.undefined_condition])
        if guards
        else FALSE_LITERAL
    )
