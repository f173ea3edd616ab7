"""The `Circuit`: a model's transition relation as gates, which solvers unroll and the native search runs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple
lazy import hashlib

from smtmc.circuits.aig.graph import NO_OPERAND, AndInverterGraph, OneHot, Substitution
from smtmc.circuits.layout.layout import Layout
from smtmc.circuits.symbolic.unbounded_integers import IntegerComparison, IntegerTerm, UnboundedInteger
from smtmc.model.model import ChoiceWitnesses
from smtmc.model.terms import Term
from smtmc.model.values import State


class RefinementWitness(NamedTuple):
    """An undefined value or a layout overflow at the end of `path`, or in Init if `path` is empty.

    `depth` is the number of steps from an initial state to the last state. `cause` is for the log.
    """

    path: Sequence[State]
    depth: int
    choice_witnesses: ChoiceWitnesses | None = None
    cause: str = "a layout overflow or an undefined value"


class Predicate(NamedTuple):
    """Where `undefined_condition` is true, `holds` is meaningless and only the evaluator can decide."""

    holds: int
    undefined_condition: int


@dataclass(frozen=True, eq=False)
class Transition:
    """A ground action. Where `guard` holds, it applies `updates` to the state's fields.

    Where `overflow` holds, so does `guard`, but the layout cannot represent the successor and `updates` is
    meaningless. The literals depend on the state and on `choices`, which are indices into `Circuit.choices`.
    If the circuit encodes it, `multiplicity` is the number of times that TLC generates the step, in binary.
    """

    name: str
    guard: int
    updates: dict[int, OneHot]
    overflow: int
    multiplicity: tuple[int, ...]
    choices: tuple[int, ...]
    # With an `IntegerTheory`: the new values of the state's integers, and whether a choice may be an integer.
    assignments: dict[int, IntegerTerm] = field(default_factory=dict)
    chooses_integers: bool = False
    # Whether the order of its steps, by index and choices, may differ from TLC's order of generation.
    is_unordered: bool = False


@dataclass(frozen=True, eq=False)
class Relation:
    """Init or Next. Where `undefined_condition` holds, `transitions` may be wrong or incomplete."""

    transitions: tuple[Transition, ...]
    undefined_condition: int
    # Returns the witnesses with which the evaluator replays a solver's choices, given the value indices of
    # the state and of the choices, and any integer variables.
    decode_witnesses: Callable[..., ChoiceWitnesses]


class IntegerTheory(NamedTuple):
    """The unbounded integers of a circuit. A variable in neither `state` nor `successor` is a choice."""

    atoms: dict[int, IntegerComparison]  # The comparison that each of these input literals stands for.
    image: Callable[[int], int]  # Maps the condition of an integer term to a literal of the circuit.
    state: tuple[UnboundedInteger, ...] = ()
    successor: tuple[UnboundedInteger, ...] = ()
    # The condition, as an argument of `image`, that the state and the successor have equal values.
    state_equality: int | None = None


@dataclass(frozen=True, eq=False)
class Circuit:
    """The inputs are the value literals of the fields in `state`, `successor` and `choices`.

    All gates assume that each field is one-hot, and that a state's fields are the canonical encoding of a
    value. An answer is valid only if no undefined condition or layout overflow is reachable before it.
    """

    graph: AndInverterGraph
    layout: Layout
    state: tuple[OneHot, ...]
    successor: tuple[OneHot, ...]
    choices: tuple[OneHot, ...]
    initial: Relation  # Its transitions read no state, and update every field.
    next: Relation
    constraint: Predicate  # Over `state`.
    action_constraint: Predicate  # Over `state` and `successor`, as is any predicate with primes.
    predicates: dict[Term, Predicate]
    # Fields over `state` that identify it under VIEW and SYMMETRY, and the condition that they overflow.
    state_keys: tuple[tuple[OneHot, ...], ...] = ()
    state_key_overflow: int = 0
    theory: IntegerTheory | None = None
    # Whether a search has sampled every step up to the bound or to a violation, and whether it has sampled
    # those of every depth and found no violation. These are only heuristics.
    is_exhaustively_sampled: bool = False
    is_completely_sampled: bool = False

    def list_outputs(self) -> Iterator[int]:
        """Yield every output literal."""
        for relation in self.initial, self.next:
            yield relation.undefined_condition
            for transition in relation.transitions:
                yield from (transition.guard, transition.overflow, *transition.multiplicity)
                yield from (
                    literal for value_literals in transition.updates.values() for literal in value_literals
                )
        for predicate in self.constraint, self.action_constraint, *self.predicates.values():
            yield from predicate
        yield from (
            literal for fields in self.state_keys for value_literals in fields for literal in value_literals
        )
        yield self.state_key_overflow

    def describe_size(self) -> str:
        """Return the size, and a digest of the gates and the outputs by which two runs can be compared."""
        graph = self.graph
        digest = hashlib.sha256(repr((graph.left, graph.right, list(self.list_outputs()))).encode())
        return (
            f"{len(graph) - graph.left.count(NO_OPERAND):,} gates, {len(self.state):,} state fields,"
            f" {len(self.next.transitions):,} transitions, digest {digest.hexdigest()[:16]}"
        )

    def apply_substitution(self, image: Substitution) -> Circuit:
        """Return the equivalent circuit in the target graph of `image`."""

        def map_fields(fields: tuple[OneHot, ...]) -> tuple[OneHot, ...]:
            return tuple(tuple(map(image, value_literals)) for value_literals in fields)

        def map_predicate(old: Predicate) -> Predicate:
            return Predicate(*map(image, old))

        def map_transition(old: Transition) -> Transition:
            updates = {
                field_index: tuple(map(image, value_literals))
                for field_index, value_literals in old.updates.items()
            }
            return replace(
                old,
                guard=image(old.guard),
                updates=updates,
                overflow=image(old.overflow),
                multiplicity=tuple(map(image, old.multiplicity)),
            )

        def map_relation(old: Relation) -> Relation:
            return replace(
                old,
                transitions=tuple(map(map_transition, old.transitions)),
                undefined_condition=image(old.undefined_condition),
            )

        return Circuit(
            image.target,
            self.layout,
            map_fields(self.state),
            map_fields(self.successor),
            map_fields(self.choices),
            map_relation(self.initial),
            map_relation(self.next),
            map_predicate(self.constraint),
            map_predicate(self.action_constraint),
            {term: map_predicate(old) for term, old in self.predicates.items()},
            tuple(map(map_fields, self.state_keys)),
            image(self.state_key_overflow),
            is_exhaustively_sampled=self.is_exhaustively_sampled,
            is_completely_sampled=self.is_completely_sampled,
        )
