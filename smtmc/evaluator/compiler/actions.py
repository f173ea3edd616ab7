"""Emits the generators that search an action for its assignments to primed variables.

The code for the pending conjuncts is nested inside the code for the first. A branching term with conjuncts
after it becomes a separate generator, so no code is duplicated.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple

from smtmc.evaluator.compiler.compiled_model import CompiledModel, SourceLine
from smtmc.evaluator.compiler.expressions import (
    CompilationUnit,
    ExpressionWriter,
    MemoizationPolicy,
    add_memoization,
)
from smtmc.evaluator.compiler.fast_paths import Operand, format_tuple
from smtmc.evaluator.tuning import TUNING
from smtmc.model.bit_masks import get_bit_indices
from smtmc.model.membership import build_membership, is_structured
from smtmc.model.terms import (
    Action,
    And,
    Assign,
    Bind,
    Call,
    Hide,
    If,
    Named,
    Or,
    Pick,
    Symbol,
    Term,
    walk_terms,
)


class SearchMode(NamedTuple):
    """The options of a search. A guided search also takes `target` and `choice_witnesses`."""

    is_hidden: bool = False  # Under an evaluated `Hide`.
    is_labeled: bool = False  # The last primed variable holds the `Action` and the values of its symbols.
    is_guided: bool = False  # Only the set of states matters, not their multiplicities.
    has_target: bool = False
    witnessed_terms: frozenset[Term] = frozenset()


class Assigned(NamedTuple):
    """Bit masks of the primed variables that are definitely, and possibly, assigned at a program point."""

    definite: int = 0
    possible: int = 0


@dataclass(frozen=True, repr=False)
class EvaluationUnit(CompilationUnit):
    """A function that returns the value of `term`. An entry point is called from outside compiled code."""

    memoization: MemoizationPolicy = "never"
    is_entry_point: bool = False

    def generate_source(self, program: CompiledModel, name: str) -> Sequence[SourceLine]:
        writer = ActionWriter(program, self, self.memoization != "never")
        writer.emit_line(f"return {self.emit_result(writer)}")
        return add_memoization(program, name, self.term, writer, self.memoization)

    def emit_result(self, writer: ActionWriter) -> Operand:
        return writer.emit_value(self.term) if self.is_entry_point else writer.emit_inline(self.term)


class MultiplicityUnit(EvaluationUnit):
    """A function that returns the number of solutions of `term`, which has no primes."""

    def emit_result(self, writer: ActionWriter) -> Operand:
        return writer.emit_inline_multiplicity(self.term)


@dataclass(frozen=True, repr=False)
class SearchUnit(CompilationUnit):
    """A generator that yields the partial state of each solution of `term`."""

    mode: SearchMode = SearchMode()  # noqa: RUF009
    assigned: Assigned = Assigned()  # noqa: RUF009

    @property
    def extra_parameters(self) -> tuple[str, ...]:
        return ("target", "choice_witnesses") if self.mode.is_guided else ()

    def generate_source(self, program: CompiledModel, name: str) -> Sequence[SourceLine]:
        writer = ActionWriter(program, self, False, self.mode)
        writer.emit_inline_search(self.term, (), self.assigned)
        return writer.finish_function(name, *self.extra_parameters)


class ActionWriter(ExpressionWriter):
    def __init__(
        self, program: CompiledModel, unit: CompilationUnit, is_memoized: bool, mode: SearchMode | None = None
    ) -> None:
        super().__init__(program, unit.term, unit.deferred_symbols, is_memoized)
        self._mode = mode or SearchMode()
        self._owns_partial_state = False  # Whether `partial_state` is a copy that no other branch can see.

    def make_evaluation_unit(self, term: Term, memoization: MemoizationPolicy) -> CompilationUnit:
        return EvaluationUnit(term, memoization=memoization)

    def emit_enabled(self, hide: Hide) -> Operand:
        partials = self._emit_hidden_search(
            hide, SearchMode(is_hidden=True), Assigned(0, hide.dependencies.primes)
        )
        return self.emit_assignment(f"next({partials}, None) is not None", bool)

    def _emit_hidden_search(self, hide: Hide, mode: SearchMode, assigned: Assigned) -> Operand:
        visible_mask = ~sum(1 << hidden.index for hidden in hide.variables)
        search = SearchUnit(
            hide.action,
            mode=mode,
            assigned=Assigned(assigned.definite & visible_mask, assigned.possible & visible_mask),
        )
        variables = self.program.intern_constant(hide.variables)
        partial = self.emit_assignment(f"clear_hidden_variables({self.partial_state}, {variables})")
        with self._use_partial_state(partial.code):
            return self.emit_assignment(self.format_call(search))

    @contextmanager
    def _use_partial_state(self, partial: str, is_owned: bool = False) -> Iterator[None]:
        """Within the block, keep the primed variables in `partial`, and invalidate caches that read them."""
        outer = self.partial_state, self._owns_partial_state, self.primed_scope
        with self.bind_symbols({}) as scope:
            self.partial_state, self._owns_partial_state, self.primed_scope = partial, is_owned, scope
            yield
        self.partial_state, self._owns_partial_state, self.primed_scope = outer

    @contextmanager
    def _set_variable(self, index: int, code: object) -> Iterator[None]:
        partial = (
            self.partial_state
            if self._owns_partial_state
            else self.emit_assignment(f"{self.partial_state}.copy()").code
        )
        self.emit_line(f"{partial}[{index}] = {code}")
        with self._use_partial_state(partial, is_owned=True):
            yield

    @contextmanager
    def _open_branch(self, items: object, symbol: Symbol | None = None) -> Iterator[Operand]:
        with self.open_loop(items, symbol) as item, self._use_partial_state(self.partial_state):
            yield item

    def _emit_search(self, pending: Sequence[Term], assigned: Assigned) -> None:
        if not pending:
            self.emit_line(f"yield {self.partial_state}")
        elif self.is_deep:
            self._emit_search_call(And(tuple(pending)), (), assigned)
        elif self.analysis.is_shared(pending[0]) and self._is_large_action(pending[0]):
            self._emit_search_call(pending[0], pending[1:], assigned)
        else:
            self.emit_inline_search(pending[0], pending[1:], assigned)

    def _is_large_action(self, term: Term) -> bool:
        return (
            bool(term.dependencies.primes)
            and self.analysis.can_branch(term)
            and self.analysis.estimate_cost(term) > TUNING.max_inlined_action_cost
        )

    def _make_search_unit(self, term: Term, assigned: Assigned) -> SearchUnit:
        return SearchUnit(term, mode=self._mode, assigned=assigned)

    def _compute_assigned_after(self, term: Term, assigned: Assigned) -> Assigned:
        primes = term.dependencies.primes
        return Assigned(
            assigned.definite | (self.analysis.get_assigned_variables(term) & primes),
            assigned.possible | primes,
        )

    def _emit_search_call(self, term: Term, rest: Sequence[Term], assigned: Assigned) -> None:
        self._emit_continuation(
            self.format_call(self._make_search_unit(term, assigned)),
            rest,
            self._compute_assigned_after(term, assigned),
        )

    def _emit_continuation(self, partials: str, rest: Sequence[Term], assigned: Assigned) -> None:
        with self.open_loop(partials) as partial, self._use_partial_state(partial.code):
            self._emit_search(rest, assigned)

    def _emit_guard(self, test: object, rest: Sequence[Term], assigned: Assigned) -> None:
        with self.open_block(f"if {test}"):
            self._emit_search(rest, assigned)

    def emit_inline_search(self, term: Term, rest: Sequence[Term], assigned: Assigned) -> None:
        """Emit the search of `term` inline, followed by the search of the conjuncts in `rest`."""
        required_mask = term.dependencies.primes if self._mode.is_hidden else self.program.state_bits
        unassigned_mask = required_mask & ~assigned.definite
        with self.set_location(term):
            if not unassigned_mask or not self.analysis.can_branch(term):
                self._emit_guard(self.emit_test(term), rest, assigned)
            elif unassigned_mask & ~assigned.possible or not self._is_choice(term):
                self._emit_search_step(term, rest, assigned)
            elif rest:
                self._emit_search_call(term, rest, assigned)
            else:
                indices = get_bit_indices(unassigned_mask)
                with self.open_block(
                    "if " + " or ".join(f"{self.partial_state}[{index}] is None" for index in indices)
                ):
                    self._emit_search_step(term, (), assigned)
                with self.open_block("else"):
                    condition = self.emit_operator(
                        "truth", [self.emit_assignment(self.format_call(EvaluationUnit(term)))]
                    )
                    self._emit_guard(condition, (), assigned)

    def _is_choice(self, term: Term) -> bool:
        """Return whether searching differs from evaluating at `term` itself, not only in its subterms."""
        is_existential = isinstance(term, Bind) and term.kind == "exists"
        return is_existential or isinstance(term, Or | Hide) or self._is_counted(term)

    def _is_counted(self, term: Term) -> bool:
        witnessed_terms = self._mode.witnessed_terms
        return not (
            term.dependencies.primes
            or term.dependencies.effects
            or (witnessed_terms and not witnessed_terms.isdisjoint(walk_terms(term)))
        )

    def _emit_search_step(self, term: Term, rest: Sequence[Term], assigned: Assigned) -> None:
        match term:
            case _ if self._is_counted(term):
                multiplicity = self._emit_multiplicity(term)
                with self._open_branch(
                    f"range({multiplicity} > 0)" if self._mode.is_guided else f"range({multiplicity})"
                ):
                    self._emit_search(rest, assigned)
            case And(parts):
                self._emit_search((*parts, *rest), assigned)
            case Action(_, _, body) if self._mode.is_labeled:
                values = format_tuple([self.symbols[symbol][0] for symbol in term.symbols])
                with self._set_variable(-1, f"{self.program.intern_constant(term)}, {values}"):
                    self._emit_search((body, *rest), assigned)
            case Named(_, _, body) | Action(_, _, body):
                self._emit_search((body, *rest), assigned)
            case Call(definition) if definition.is_recursive:
                partials = self.emit_recursive_call(term, self._make_search_unit(definition.body, assigned))
                self._emit_continuation(partials, rest, self._compute_assigned_after(term, assigned))
            case Call(definition):
                with self.bind_symbols(self.bind_arguments(term)):
                    self._emit_search((definition.body, *rest), assigned)
            case Assign(target) | Pick(target) if target.dependencies.primes & assigned.definite:
                self._emit_guard(self.emit_test(term), rest, assigned)
            case Assign(target) | Pick(target) if not target.dependencies.primes & assigned.possible:
                self._emit_variable_assignment(term, rest, assigned)
            case Bind("exists", symbol, _, body):
                with self._open_choice_loop(term, symbol):
                    self._emit_search((body, *rest), assigned)
            case Bind("forall", symbol, domain, body):
                assigned_after = self._compute_assigned_after(term, assigned)
                items = self.emit_enumeration(domain)
                with self._use_partial_state(self.emit_assignment(self.partial_state).code):
                    search = self.format_closure(
                        self._make_search_unit(body, assigned_after), symbol, self.partial_state
                    )
                self._emit_continuation(
                    f"search_conjunction({search}, {items}, {self.partial_state})", rest, assigned_after
                )
            case Hide():
                self._emit_hide(term, rest, assigned)
            case _ if rest:
                self._emit_search_call(term, rest, assigned)
            case _:
                self._emit_branches(term, assigned)

    def _emit_branches(self, term: Term, assigned: Assigned) -> None:
        match term:
            case Or(parts):
                self.emit_line("if False: yield")
                for part in parts:
                    with self._use_partial_state(self.partial_state):
                        self._emit_search((part,), assigned)
            case If(test, then, otherwise):
                for header, branch in (f"if {self.emit_test(test)}", then), ("else", otherwise):
                    with self.open_block(header):
                        self._emit_search((branch,), assigned)
            case Assign(target) | Pick(target):
                with self.open_block(f"if {self.partial_state}[{target.variable.index}] is None"):
                    self._emit_variable_assignment(term, (), assigned)
                with self.open_block("else"):
                    self._emit_guard(self.emit_test(term), (), assigned)

    def _emit_variable_assignment(
        self, term: Assign | Pick, rest: Sequence[Term], assigned: Assigned
    ) -> None:
        index, bit = term.target.variable.index, term.target.dependencies.primes
        assigned_after = Assigned(assigned.definite | bit, assigned.possible | bit)
        target_code = f"target[{index}]" if self._mode.has_target and bit & self.program.state_bits else None
        if isinstance(term, Pick):
            with (
                self._open_choice_loop(term, Symbol("choice"), target_code) as item,
                self._set_variable(index, item),
            ):
                self._emit_search(rest, assigned_after)
            return
        value = self.emit_value(term.value)
        with (
            self.open_block(f"if {value} == {target_code}") if target_code else nullcontext(),
            self._set_variable(index, value),
        ):
            self._emit_search(rest, assigned_after)

    @contextmanager
    def _open_choice_loop(
        self, term: Bind | Pick, symbol: Symbol, target_code: str | None = None
    ) -> Iterator[Operand]:
        """Open a loop over `term.domain`, restricted to `target_code` or the choice witnesses if present."""
        if not target_code and term not in self._mode.witnessed_terms:
            with self._open_branch(self.emit_enumeration(term.domain), symbol) as item:
                yield item
            return
        with self._open_branch(
            f"[{target_code}]" if target_code else f"choice_witnesses[{self.program.intern_constant(term)}]",
            symbol,
        ) as item:
            if not is_structured(term.domain):
                elements = self.emit_operator("sorted", [self.emit_value(term.domain)])
                self.emit_line(f"if {item} not in {elements}: continue")
            else:
                with self.open_block("try"):
                    is_member = self.emit_test(build_membership(symbol, term.domain, self.location))
                    self.emit_line(f"if not {is_member}: continue")
                # The target may come from another branch, and be incomparable with this set's elements.
                with self.open_block("except EvaluationError"):
                    self.emit_line("continue" if self._mode.has_target else "raise")
            yield item

    def _emit_hide(self, term: Hide, rest: Sequence[Term], assigned: Assigned) -> None:
        partials = self._emit_hidden_search(term, self._mode, assigned)
        variables = self.program.intern_constant(term.variables)
        restored = f"restore_hidden_variables({partials}, {self.partial_state}, {variables})"
        self._emit_continuation(restored, rest, self._compute_assigned_after(term, assigned))

    def _emit_multiplicity(self, term: Term) -> Operand:
        with self.set_location(term):
            if not self.analysis.can_branch(term):
                return Operand(self.emit_test(term).code)
            memoization = self.select_memoization(term)
            return (
                self.emit_assignment(self.format_call(MultiplicityUnit(term, memoization=memoization)))
                if memoization
                else self.emit_inline_multiplicity(term)
            )

    def emit_inline_multiplicity(self, term: Term) -> Operand:
        """Emit the number of solutions of `term` inline."""
        match term:
            case And(parts):
                total = self.emit_assignment("1")
                for part in parts:
                    with self.open_block(f"if {total}"):
                        self.emit_line(f"{total} *= {self._emit_multiplicity(part)}")
            case Or(parts):
                total = self.emit_assignment("0")
                for part in parts:
                    self.emit_line(f"{total} += {self._emit_multiplicity(part)}")
            case Bind("forall" | "exists" as kind, symbol, domain, body):
                total = self.emit_assignment("1" if kind == "forall" else "0")
                with self.open_loop(self.emit_enumeration(domain), symbol):
                    self.emit_line(
                        f"{total} {'*=' if kind == 'forall' else '+='} {self._emit_multiplicity(body)}"
                    )
                    if kind == "forall":
                        self.emit_line(f"if not {total}: break")
            case If():
                total = self.emit_conditional(term, self._emit_multiplicity)
            case Named(_, _, body) | Action(_, _, body):
                total = self._emit_multiplicity(body)
            case Call(definition) if definition.is_recursive:
                total = self.emit_assignment(
                    self.emit_recursive_call(term, MultiplicityUnit(definition.body, memoization="always"))
                )
            case Call(definition):
                with self.bind_symbols(self.bind_arguments(term)):
                    total = self._emit_multiplicity(definition.body)
            case Hide():
                total = self.emit_assignment(
                    f"sum(1 for _ in {self._emit_hidden_search(term, SearchMode(), Assigned())})"
                )
            case _:
                total = Operand(self.emit_test(term).code)
        return total
