"""Compiles the search of an action to nodes, each of which has its continuation as a field."""

from collections.abc import Iterator
from functools import cache
from itertools import groupby
from typing import NamedTuple

from smtmc.evaluator.evaluator import Evaluator
from smtmc.interpreter.expressions import ExpressionCompiler
from smtmc.interpreter.guard_prefix import extract_guard_prefix
from smtmc.interpreter.program import Operand, Program
from smtmc.kernels.interpreter import layout
from smtmc.model.bit_masks import get_bit_indices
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
    Term,
    Var,
    unwrap_definitions,
)
from smtmc.model.values import TRUE


class SearchContext(NamedTuple):
    continuation: Operand
    possibly_assigned: int = 0  # A bit mask of variables.
    is_hidden: bool = False  # Under ENABLED, where multiplicities do not matter.
    is_labeled: bool = False


class ActionCompiler(ExpressionCompiler):
    """`action_names` has the name for each label. Label 0 is for a step that no `Action` generates."""

    def __init__(self, program: Program, evaluator: Evaluator) -> None:
        super().__init__(program, evaluator)
        self.action_names = [""]
        self._label_register = program.add_register(program.values.encode_value(0))
        self._compile_search = cache(self._build_search)
        self._compile_candidates = cache(self._build_candidates)
        self._compile_inline_count = cache(self._build_count)
        self._compile_memoized_count = cache(
            lambda term: self.add_memoization(term, self._compile_inline_count(term))
        )

    def get_label(self, name: str) -> int:
        if name not in self.action_names:
            self.action_names.append(name)
        return self.action_names.index(name)

    def compile_action(self, term: Term, is_labeled: bool) -> Operand:
        """Return the search that outputs each successor, followed by its label if `is_labeled`."""
        self.analysis.add_root(term)
        registers = self._list_primed_registers((1 << self.program.width) - 1)
        output = self.program.add_list_node("emit_solution", registers + [self._label_register] * is_labeled)
        return self._compile_search(term, SearchContext(output, is_labeled=is_labeled))

    def compile_enabled(self, hide: Hide) -> Operand:
        context = SearchContext(self.program.get_constant(TRUE), hide.dependencies.primes, is_hidden=True)
        return self._clear_variables(hide, self._compile_search(hide.action, context))

    def _clear_variables(self, hide: Hide, search: Operand) -> Operand:
        unassigned = self.program.add_register()
        return self.program.bind_registers(
            [(register, unassigned) for register in self._list_hidden(hide)], search
        )

    def _list_hidden(self, hide: Hide) -> list[Operand]:
        return self._list_primed_registers(sum(1 << variable.index for variable in hide.variables))

    def _list_primed_registers(self, mask: int) -> list[Operand]:
        return [self.program.get_variable_register(index, True) for index in get_bit_indices(mask)]

    def _add_guard(self, count: Operand, context: SearchContext) -> Operand:
        return self.program.add_node("search_guard", count, context.continuation)

    def _build_search(self, term: Term, context: SearchContext) -> Operand:
        """As in TLC, once the required variables are assigned, a choice is evaluated instead of searched."""
        required_mask = term.dependencies.primes if context.is_hidden else (1 << self.program.width) - 1
        if not required_mask or not self.analysis.can_branch(term):
            return self._add_guard(self.compile_test(term), context)
        search = self._build_step(term, context)
        is_choice = isinstance(term, Or | Hide) or (isinstance(term, Bind) and term.kind == "exists")
        if required_mask & ~context.possibly_assigned or (term.dependencies.primes and not is_choice):
            return search
        is_complete = self.program.add_list_node("test_assigned", self._list_primed_registers(required_mask))
        return self.program.add_node(
            "evaluate_if", is_complete, self._add_guard(self.compile_test(term), context), search
        )

    def _build_step(self, term: Term, context: SearchContext) -> Operand:
        program, compile_search = self.program, self._compile_search
        match term:
            case _ if not term.dependencies.primes:
                return self._add_guard(self._compile_count(term), context)
            case And():
                return self._build_conjunction(term, context)
            case Or(parts):
                return program.add_list_node("evaluate_or", [compile_search(part, context) for part in parts])
            case If(test, then, otherwise):
                branches = compile_search(then, context), compile_search(otherwise, context)
                return program.add_node("evaluate_if", self.compile_test(test), *branches)
            case Action(name, _, body) if context.is_labeled:
                label = program.get_constant(self.get_label(name))
                return program.bind_registers([(self._label_register, label)], compile_search(body, context))
            case Named(_, _, body) | Action(_, _, body):
                return compile_search(body, context)
            case Call(definition) if not definition.is_recursive:
                return self.bind_arguments(term, compile_search(definition.body, context))
            case Bind("exists", symbol, _, body):
                return self._add_choice(
                    program.registers[symbol], self._compile_candidates(term), compile_search(body, context)
                )
            case Bind("forall"):
                return self._build_universal(term, context)
            case Assign(target, value):
                fields = program.get_register(target), self.compile_value(value), context.continuation
                return program.add_node("search_assign", *fields, self._build_comparison(term, context))
            case Pick(target, domain):
                choice = self._add_choice(
                    program.get_register(target), self.compile_value(domain), context.continuation
                )
                is_assigned = program.add_list_node("test_assigned", [program.get_register(target)])
                return program.add_node(
                    "evaluate_if", is_assigned, self._build_comparison(term, context), choice
                )
            case Hide():
                return self._build_composition(term, context)
        # A recursive action would need a continuation at run time, so it is left to the evaluator.
        return program.failure

    def _add_choice(self, register: Operand, domain: Operand, body: Operand) -> Operand:
        return self.program.add_node("evaluate_quantifier", register, domain, body, layout.FALSE)

    def _build_candidates(self, choice: Bind) -> Operand:
        """Return the domain of `choice`, without the elements that fail the guards on its own variables.

        A set of messages recurs in many states, and most actions apply to few of its elements.
        """
        domain, reads = self.compile_domain(choice), choice.domain.dependencies.reads
        if not (prefix := reads and extract_guard_prefix(choice.body, reads)):
            return domain
        selection = Bind("filter", choice.symbol, choice.domain, prefix)
        fields = (
            self.program.registers[choice.symbol],
            domain,
            self._compile_count(prefix, selection.body),
            False,
        )
        return self.add_memoization(selection, self.program.add_node("evaluate_filter", *fields))

    def _build_comparison(self, term: Assign | Pick, context: SearchContext) -> Operand:
        """Return the search of `term` for when its target is assigned."""
        if term.target.dependencies.primes & context.possibly_assigned:
            return self._add_guard(self.compile_test(term), context)
        return self.program.failure

    def _build_conjunction(self, term: And, context: SearchContext) -> Operand:
        groups, mask = [], context.possibly_assigned
        for is_unchanged, group in groupby(_flatten_conjuncts(term), _is_unchanged):
            for conjuncts in [list(group)] if is_unchanged else ([conjunct] for conjunct in group):
                groups.append((conjuncts, mask))
                for conjunct in conjuncts:
                    mask |= conjunct.dependencies.primes
        for conjuncts, mask in reversed(groups):
            context = context._replace(possibly_assigned=mask)
            search = (
                self._build_unchanged(conjuncts, context)
                if conjuncts[1:]
                else self._compile_search(*conjuncts, context)
            )
            context = context._replace(continuation=search)
        return context.continuation

    def _build_unchanged(self, conjuncts: list[Term], context: SearchContext) -> Operand:
        """Return one node for a run of `x' = x`, which is most of the conjuncts of a typical action."""
        program, general_search = self.program, context.continuation
        mask = And(tuple(conjuncts)).dependencies.primes
        if mask & context.possibly_assigned:
            for conjunct in reversed(conjuncts):
                inner_context = context._replace(continuation=general_search, possibly_assigned=-1)
                general_search = self._compile_search(conjunct, inner_context)
        else:
            general_search = program.failure
        registers = [
            program.get_variable_register(index, is_primed)
            for index in get_bit_indices(mask)
            for is_primed in (True, False)
        ]
        return program.add_node(
            "search_unchanged", context.continuation, general_search, mask.bit_count(), *registers
        )

    def _build_universal(self, term: Bind, context: SearchContext) -> Operand:
        program = self.program
        domain, index = program.add_register(), program.add_register()
        loop = program.add_node(
            "search_forall", program.registers[term.symbol], domain, 0, index, context.continuation
        )
        mask = context.possibly_assigned | term.dependencies.primes
        # Each element adds stack frames, so the loop needs the stack check of a recursion.
        recursion = program.add_node("evaluate_recursion", loop)
        body = self._compile_search(
            term.body, context._replace(continuation=recursion, possibly_assigned=mask)
        )
        program.set_field(loop, 2, body)
        return program.bind_registers(
            [(domain, self.compile_value(term.domain)), (index, program.get_constant(0))], loop
        )

    def _build_composition(self, hide: Hide, context: SearchContext) -> Operand:
        program, hidden = self.program, self._list_hidden(hide)
        saved = [program.add_register() for _ in hidden]
        restoration = program.bind_registers(list(zip(hidden, saved, strict=True)), context.continuation)
        search = self._compile_search(hide.action, context._replace(continuation=restoration))
        return program.bind_registers(
            list(zip(saved, hidden, strict=True)), self._clear_variables(hide, search)
        )

    def _compile_count(self, term: Term, parent: Term | None = None) -> Operand:
        """Return the number of solutions of `term`, which has no primes."""
        if not self.analysis.can_branch(term):
            return self.compile_test(term, parent)
        is_memoized = self.should_memoize(term, parent)
        return self._compile_memoized_count(term) if is_memoized else self._compile_inline_count(term)

    def _build_count(self, term: Term) -> Operand:
        program, compile_count = self.program, self._compile_count
        match term:
            case And(parts) | Or(parts):
                counts = [compile_count(part, term) for part in parts]
                return program.add_list_node("count_junction", counts, isinstance(term, And))
            case Bind(kind, symbol, domain, body):
                fields = (
                    program.registers[symbol],
                    self.compile_value(domain, term),
                    compile_count(body, term),
                )
                return program.add_node("count_quantifier", *fields, kind == "forall")
            case If(test, then, otherwise):
                branches = compile_count(then, term), compile_count(otherwise, term)
                return program.add_node("evaluate_if", self.compile_test(test, term), *branches)
            case Named(_, _, body) | Action(_, _, body):
                return compile_count(body, term)
            case Call():
                return self.compile_call(term, compile_count)
        return program.failure


def _flatten_conjuncts(term: Term) -> Iterator[Term]:
    match term:
        case And(parts) if term.dependencies.primes:
            for part in parts:
                yield from _flatten_conjuncts(part)
        case Named(_, _, body):
            yield from _flatten_conjuncts(body)
        case _:
            yield term


def _is_unchanged(term: Term) -> bool:
    match term:
        case Assign(Var(target), value):
            source = unwrap_definitions(value)
            return isinstance(source, Var) and source.variable == target and not source.primed
    return False
