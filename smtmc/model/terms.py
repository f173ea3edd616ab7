"""The terms of the core language.

Terms form a graph, compared by identity: a front end inlines LET and by-name arguments by sharing one
term among its uses, and each consumer memoizes shared results. Primes stand only on
variables. Each `Symbol` has exactly one binder, so no name can be captured.

A term is either *evaluated* to a value or, in Init, Next and under `Hide`, *searched* for the assignments
to primed variables that satisfy it. A search descends into `And`, `Or`, `If`, `Call`, `Named`,
`Action`, the two quantifiers, `Assign`, `Pick` and a `Hide` with `is_searched`, and evaluates anything else.
Once all state variables are assigned, the remaining terms are evaluated.
"""

import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from smtmc.model.errors import SmtmcError, SourceLocation
from smtmc.model.operators import EFFECTS
from smtmc.model.values import Value

TEMPORAL_OPERATORS = frozenset({"always", "eventually"})


@dataclass(frozen=True)
class Variable:
    """State variables are numbered from 0. Those that a `Hide` introduces follow them."""

    name: str
    index: int


class Dependencies(NamedTuple):
    """What a term depends on. `reads` and `primes` are bit masks of variable indices."""

    free_symbols: frozenset[Symbol] = frozenset()
    reads: int = 0
    primes: int = 0
    effects: frozenset[str] = frozenset()
    is_temporal: bool = False

    @property
    def is_stateless(self) -> bool:
        return not (self.reads or self.primes or self.is_temporal)


def _merge_dependencies(parts: Iterable[Dependencies], bound_symbols: Iterable[Symbol] = ()) -> Dependencies:
    free_symbols, reads, primes, effects, is_temporal = Dependencies()
    for part in parts:
        free_symbols |= part.free_symbols
        reads |= part.reads
        primes |= part.primes
        effects |= part.effects
        is_temporal |= part.is_temporal
    return Dependencies(free_symbols.difference(bound_symbols), reads, primes, effects, is_temporal)


@dataclass(eq=False, repr=False)
class Term:
    location: SourceLocation | None = field(default=None, kw_only=True)

    @property
    def children(self) -> tuple[Term, ...]:
        return ()

    @property
    def bound_symbols(self) -> tuple[Symbol, ...]:
        return ()

    @cached_property
    def dependencies(self) -> Dependencies:
        """Cached, so valid only once every definition that the term reaches has its body."""
        return self.compute_dependencies(lambda part: part.dependencies)

    @cached_property
    def free_symbols(self) -> tuple[Symbol, ...]:
        """The free symbols, in a fixed order."""
        return tuple(sorted(self.dependencies.free_symbols, key=lambda symbol: symbol.serial))

    def compute_dependencies(
        self, get_dependencies: Callable[[Term | Definition], Dependencies]
    ) -> Dependencies:
        return _merge_dependencies(map(get_dependencies, self.children), self.bound_symbols)


@dataclass(eq=False)
class Const(Term):
    value: Value


@dataclass(eq=False)
class Symbol(Term):
    """A bound name. It always stands for a value that is already computed."""

    name: str
    serial: int = field(default_factory=itertools.count().__next__, init=False)

    def compute_dependencies(
        self, get_dependencies: Callable[[Term | Definition], Dependencies]
    ) -> Dependencies:
        return Dependencies(free_symbols=frozenset([self]))


@dataclass(eq=False)
class Var(Term):
    variable: Variable
    primed: bool = False

    def compute_dependencies(
        self, get_dependencies: Callable[[Term | Definition], Dependencies]
    ) -> Dependencies:
        bit = 1 << self.variable.index
        return Dependencies(primes=bit) if self.primed else Dependencies(reads=bit)


@dataclass(eq=False, repr=False)
class Op(Term):
    """An operator of `operators` applied to the values of `args`, or one of `TEMPORAL_OPERATORS`."""

    name: str
    args: tuple[Term, ...]
    # Whether the resulting set must pass `operators.check_kinds`.
    checks_kinds: bool = field(default=False, kw_only=True)

    @property
    def children(self) -> tuple[Term, ...]:
        return self.args

    @property
    def checks_contents(self) -> bool:
        """Whether the set must also pass `operators.check_contents`, which is too slow to repeat."""
        return (
            self.checks_kinds
            and self.name == "set"
            and self.dependencies.is_stateless
            and not self.free_symbols
        )

    def compute_dependencies(
        self, get_dependencies: Callable[[Term | Definition], Dependencies]
    ) -> Dependencies:
        operator_dependencies = Dependencies(
            effects=EFFECTS & {self.name}, is_temporal=self.name in TEMPORAL_OPERATORS
        )
        return _merge_dependencies([operator_dependencies, *map(get_dependencies, self.args)])


@dataclass(eq=False, repr=False)
class Lookup(Op):
    """An "apply" of a function constructor. If that fails, `at_key` evaluates the entry alone."""

    at_key: Term = field(kw_only=True)


@dataclass(eq=False, repr=False)
class _Junction(Term):
    args: tuple[Term, ...]

    @property
    def children(self) -> tuple[Term, ...]:
        return self.args


class And(_Junction):
    """Stops at the first false argument."""


class Or(_Junction):
    """Evaluated, it stops at the first true argument. Searched, it tries them all."""


@dataclass(eq=False, repr=False)
class If(Term):
    test: Term
    then: Term
    otherwise: Term

    @property
    def children(self) -> tuple[Term, ...]:
        return self.test, self.then, self.otherwise


type BindKind = Literal["forall", "exists", "choose", "filter", "map", "function", "select"]


@dataclass(eq=False, repr=False)
class Bind(Term):
    """The body for each element of a set, in the model's order; for "select", each item of a sequence.

    Evaluated, "forall", "exists" and "choose" stop as soon as the answer is known.
    """

    kind: BindKind
    symbol: Symbol
    domain: Term
    body: Term
    checks_kinds: bool = field(default=False, kw_only=True)  # As for `Op`.

    @property
    def children(self) -> tuple[Term, ...]:
        return self.domain, self.body

    @property
    def bound_symbols(self) -> tuple[Symbol, ...]:
        return (self.symbol,)


@dataclass(eq=False, repr=False)
class Fold(Term):
    """A left fold: from `start`, `body` computes the next `total` for each `item` of the sequence `items`."""

    total: Symbol
    item: Symbol
    start: Term
    items: Term
    body: Term

    @property
    def children(self) -> tuple[Term, ...]:
        return self.start, self.items, self.body

    @property
    def bound_symbols(self) -> tuple[Symbol, ...]:
        return self.total, self.item


@dataclass(eq=False, repr=False)
class Except(Term):
    """A function with a new value at one key. Outside the domain, `new` is not evaluated."""

    function: Term
    key: Term
    old: Symbol
    new: Term
    # Whether a key outside the domain produces a warning.
    warns_outside_domain: bool = field(default=False, kw_only=True)

    @property
    def children(self) -> tuple[Term, ...]:
        return self.function, self.key, self.new

    @property
    def bound_symbols(self) -> tuple[Symbol, ...]:
        return (self.old,)


class DrawKey(NamedTuple):
    """Identifies an expression whose random choices are made once in a run, if it is constant."""

    name: str
    scope: Hashable


@dataclass(eq=False, repr=False)
class Definition:
    """A body with parameters, which may also use symbols that are bound around all its calls.

    Every cycle of calls passes through a definition that is marked `is_recursive`; its `body` is set
    after construction. `name` is empty unless the user wrote the definition.
    """

    name: str
    params: tuple[Symbol, ...]
    body: Term
    is_recursive: bool = False
    # One source definition may be instantiated several times, as under a prime. Equal keys share choices.
    draw_key: DrawKey | None = field(default=None, kw_only=True)

    @cached_property
    def dependencies(self) -> Dependencies:
        if not self.is_recursive:
            return _merge_dependencies([self.body.dependencies], self.params)
        approximations: dict[Term | Definition, Dependencies] = {}
        visited: set[Term | Definition] = set()

        def get_dependencies(part: Term | Definition) -> Dependencies:
            if "dependencies" in vars(part):
                return part.dependencies
            if part not in visited:
                visited.add(part)
                if isinstance(part, Definition):
                    approximations[part] = _merge_dependencies([get_dependencies(part.body)], part.params)
                else:
                    approximations[part] = part.compute_dependencies(get_dependencies)
            return approximations.get(part, Dependencies())

        while True:
            previous = dict(approximations)
            visited.clear()
            get_dependencies(self)
            if approximations == previous:
                return approximations[self]


@dataclass(eq=False, repr=False)
class DataFile(Definition):
    """The contents of a file. Once `body` is a constant, `line_numbers` may have the line of each entry."""

    file_name: str = ""
    line_numbers: tuple[int, ...] = ()


@dataclass(eq=False, repr=False)
class Call(Term):
    """The definition's body, with its parameters bound to the values of the arguments."""

    definition: Definition
    args: tuple[Term, ...]

    @property
    def children(self) -> tuple[Term, ...]:
        return self.args

    def compute_dependencies(
        self, get_dependencies: Callable[[Term | Definition], Dependencies]
    ) -> Dependencies:
        return _merge_dependencies([get_dependencies(self.definition), *map(get_dependencies, self.args)])


@dataclass(eq=False, repr=False)
class Foreign(Term):
    """A pure Python function on the values of the arguments. It is evaluated, and never searched.

    The evaluator calls the function. An encoder uses `body`, a translation with the same value and the
    same errors, or tabulates the function if there is none. `explain` takes the same arguments, and returns
    the reason why the value is false.
    """

    function: Callable[..., Value]
    args: tuple[Term, ...]
    body: Term | None = None
    explain: Callable[..., SmtmcError | None] | None = None

    @property
    def children(self) -> tuple[Term, ...]:
        return (*self.args, self.body) if self.body else self.args


@dataclass(eq=False, repr=False)
class _Labeled(Term):
    """Equivalent to `body`. The `args` are evaluated only for display."""

    name: str
    args: tuple[Term, ...]
    body: Term

    @property
    def children(self) -> tuple[Term, ...]:
        return self.body, *self.args


class Named(_Labeled):
    """An inlined use of one of the user's definitions."""


class Action(_Labeled):
    """Labels the steps that `body` generates. The innermost label takes precedence."""

    @cached_property
    def symbols(self) -> tuple[Symbol, ...]:
        """The symbols whose values are needed to display `args`."""
        return Op("tuple", self.args).free_symbols


@dataclass(eq=False, repr=False)
class Assign(Term):
    """`x' = value`. A search assigns `x'` if it is unassigned; otherwise this is a comparison."""

    target: Var
    value: Term

    @property
    def children(self) -> tuple[Term, ...]:
        return self.target, self.value


@dataclass(eq=False, repr=False)
class Pick(Term):
    """`x' \\in domain`. A search assigns each element to an unassigned `x'`; otherwise this is `test`."""

    target: Var
    domain: Term
    test: Term

    @property
    def children(self) -> tuple[Term, ...]:
        return self.target, self.domain, self.test


@dataclass(eq=False, repr=False)
class Hide(Term):
    """Whether some assignment to the primed auxiliary `variables` satisfies `action`.

    This is ENABLED or, with `is_searched`, the intermediate state of an action composition. Evaluation
    searches for the first solution, and evaluates the subterms whose primed variables are all assigned.
    """

    variables: tuple[Variable, ...]
    action: Term
    is_searched: bool = False

    @property
    def children(self) -> tuple[Term, ...]:
        return (self.action,)

    def compute_dependencies(
        self, get_dependencies: Callable[[Term | Definition], Dependencies]
    ) -> Dependencies:
        dependencies = get_dependencies(self.action)
        return dependencies._replace(
            primes=dependencies.primes & ~sum(1 << hidden.index for hidden in self.variables)
        )


@dataclass(eq=False, repr=False)
class Fair(Term):
    """Weak or strong fairness: `step` is `<<A>>_v`, and `enabled` is `ENABLED <<A>>_v`."""

    is_strong: bool
    enabled: Term
    step: Term

    @property
    def children(self) -> tuple[Term, ...]:
        return self.enabled, self.step

    def compute_dependencies(
        self, get_dependencies: Callable[[Term | Definition], Dependencies]
    ) -> Dependencies:
        return _merge_dependencies(map(get_dependencies, self.children))._replace(is_temporal=True)


def make_op(name: str, *args: Term, location: SourceLocation | None = None) -> Op:
    return Op(name, args, location=location)


def make_let(symbol: Symbol, value: Term, body: Term) -> Call:
    """Return `body` with `symbol` bound to `value`, which is evaluated first."""
    return Call(Definition("", (symbol,), body), (value,), location=body.location)


def unwrap_definitions(term: Term) -> Term:
    """Return `term` without its enclosing definitions that bind no symbols."""
    while True:
        match term:
            case Named(_, _, body) | Call(Definition(_, (), body, False)):
                term = body
            case _:
                return term


def list_foreign_calls(*roots: Term) -> list[Foreign]:
    """Return the `Foreign` terms of `roots`, except constants such as the contents of an input file."""
    return [
        term
        for term in walk_terms(*roots)
        if isinstance(term, Foreign) and (term.free_symbols or not term.dependencies.is_stateless)
    ]


def is_tabulated(*roots: Term) -> bool:
    """Return whether encoding `roots` requires a table of the results of a `Foreign` function."""
    foreign_terms = list_foreign_calls(*roots)
    only_called = {arg for term in foreign_terms if term.body for arg in term.args}
    return any(term.body is None and term not in only_called for term in foreign_terms)


def walk_terms(*roots: Term) -> Iterator[Term]:
    """Yield each term that is reachable from `roots` once, including the bodies of called definitions."""
    visited: set[Term] = set()
    pending = list(reversed(roots))
    while pending:
        term = pending.pop()
        if term not in visited:
            visited.add(term)
            yield term
            if isinstance(term, Call):
                pending.append(term.definition.body)
            pending.extend(reversed(term.children))
