"""The `Model`: a state machine and the properties to check on it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from smtmc.model.message_system import MessageSystem
from smtmc.model.order import Order
from smtmc.model.source_map import SourceMap
from smtmc.model.terms import Term, Variable
from smtmc.model.value_types import ValueType
from smtmc.model.values import State, Value

type CheckKind = Literal[
    "assumption",  # A constant formula.
    "initial",  # A predicate on each initial state.
    "invariant",  # A predicate on each state, even one that a constraint rejects.
    "step",  # An action that each step satisfies; its term already allows for stuttering.
    "deadlock",  # Its term is true in the valid terminal states: FALSE, in TLA+.
    "reach",  # A predicate that some state within the state constraints must satisfy.
    "reach-step",  # An action that some step within all the constraints must satisfy.
    "liveness",  # A temporal formula that each fair behavior satisfies.
    "postcondition",  # A constant formula, evaluated after a search.
]
# The kinds that a finite path can decide.
SAFETY_KINDS: tuple[CheckKind, ...] = ("initial", "invariant", "step", "reach", "reach-step", "deadlock")
STEP_KINDS: tuple[CheckKind, ...] = ("step", "reach-step")


@dataclass(frozen=True, eq=False)
class Check:
    """A property, or one conjunct of it. The checks of one property share its `name`.

    A deadlock is a state that has no successor and in which the check's term is false.
    """

    kind: CheckKind
    name: str
    term: Term
    # A goal from `_POSSIBLE` fails as a postcondition, as in TLC.
    is_postcondition: bool = False

    @property
    def is_goal(self) -> bool:
        """Whether the check needs a witness, instead of the absence of a counterexample."""
        return self.kind in ("reach", "reach-step")

    @property
    def is_on_step(self) -> bool:
        return self.kind in STEP_KINDS


@dataclass(frozen=True, eq=False)
class Model:
    """`init` is an action that reads no current state and gives each primed variable its first value.

    A model with only assumptions has no variables, and FALSE for `init` and `next`.
    """

    name: str
    variables: tuple[Variable, ...]
    init: Term
    next: Term
    checks: tuple[Check, ...] = ()
    fairness: tuple[Term, ...] = ()
    constraints: tuple[Term, ...] = ()
    action_constraints: tuple[Term, ...] = ()
    view: Term | None = None
    symmetry: Term | None = None
    # The variable indices in the order that selects an orbit's least state, to which the VIEW is applied.
    variable_precedence: tuple[int, ...] = ()
    alias: Term | None = None
    order: Order = field(default_factory=Order)
    # State predicates requested by name, as lemmas or inductive invariants. They are not checks.
    predicates: dict[str, Term] = field(default_factory=dict)
    # The names of the variables that are constants in the spec, with several possible values.
    symbolic_constants: tuple[str, ...] = ()
    # The annotated types of variables, by name. They select the form of a value in ITF.
    variable_types: dict[str, ValueType] = field(default_factory=dict)
    # The constants as the user gave them, for stating the scope of a result.
    constants: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    source_map: SourceMap = field(default_factory=SourceMap)
    # Whether a search must show each evaluation of "print", even if that selects a slower engine.
    prints_all: bool = False
    # For a model of actors: the fields of each `Event` in a step from one state to the next.
    events: Callable[[State, State], Iterable[tuple[Any, ...]]] | None = None
    # Another form of `init` and `next`, if the model is one of nodes that exchange messages.
    message_system: MessageSystem | None = None

    @property
    def comparison_order(self) -> Sequence[int]:
        return self.variable_precedence or range(len(self.variables))

    def get_checks(self, *kinds: CheckKind) -> list[Check]:
        return [check for check in self.checks if check.kind in kinds]


# For domains too large to enumerate: the elements that a solver chose for a `Pick` or a searched "exists".
type ChoiceWitnesses = dict[Term, list[Value]]
