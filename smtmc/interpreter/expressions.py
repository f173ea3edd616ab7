"""Compiles terms to nodes, and decides which of them to memoize."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial

from smtmc.evaluator.compiler.term_analysis import TermAnalysis
from smtmc.evaluator.evaluator import Evaluator
from smtmc.interpreter.operators import OperatorCompiler
from smtmc.interpreter.program import Operand, Program
from smtmc.interpreter.tuning import TUNING
from smtmc.kernels.interpreter import layout
from smtmc.model import terms
from smtmc.model.bit_masks import get_bit_indices
from smtmc.model.errors import UnsupportedError
from smtmc.model.operators import EFFECTS, PREDICATES
from smtmc.model.terms import And, Bind, Call, Const, Hide, If, Op, Or, Symbol, Term, Var
from smtmc.model.values import TRUE, Bool, Value

LEVEL = "level"  # The key of the register that holds TLCGet("level").
# Compiles a subterm. The first argument is the subterm, and the second its parent, if that is evaluated.
type SubtermCompiler = Callable[[Term, Term | None], Operand]

_BINDERS: dict[terms.BindKind, tuple[str, Sequence[int]]] = {
    "forall": ("evaluate_quantifier", [layout.TRUE]),
    "exists": ("evaluate_quantifier", [layout.FALSE]),
    "choose": ("evaluate_choose", ()),
    "filter": ("evaluate_filter", [False]),
    "select": ("evaluate_filter", [True]),
    "map": ("evaluate_map", ()),
    "function": ("evaluate_function", ()),
}


class ExpressionCompiler(ABC):
    """`evaluator` computes the constants that the kernel cannot, and collects the warnings."""

    def __init__(self, program: Program, evaluator: Evaluator) -> None:
        self.program, self._evaluator = program, evaluator
        self.analysis = TermAnalysis(program.width, uses_translations=True)
        self._operators = OperatorCompiler(program, evaluator.model.order)
        self._recursion_nodes: dict[Hashable, Operand] = {}
        self._compile_inline = cache(self._build_node)
        self._compile_memoized = cache(lambda term: self.add_memoization(term, self._compile_inline(term)))
        self._is_boolean = cache(self._is_always_boolean)

    @abstractmethod
    def compile_enabled(self, hide: Hide) -> Operand:
        """Return the search that computes the truth value of `hide`."""

    def compile_value(self, term: Term, parent: Term | None = None) -> Operand:
        return (
            self._compile_memoized(term) if self.should_memoize(term, parent) else self._compile_inline(term)
        )

    def compile_test(self, term: Term, parent: Term | None = None) -> Operand:
        operand = self.compile_value(term, parent)
        return operand if self._is_boolean(term) else self.program.add_node("require_boolean", operand)

    def _is_always_boolean(self, term: Term) -> bool:
        match term:
            case Const(value):
                return type(value) is Bool
            case Op(name):
                return name in PREDICATES
            case If(_, then, otherwise):
                return self._is_boolean(then) and self._is_boolean(otherwise)
            case (
                terms.Named(_, _, body) | terms.Action(_, _, body) | Call(terms.Definition(_, _, body, False))
            ):
                return self._is_boolean(body)
            case Bind(kind):
                return kind in ("forall", "exists")
        return isinstance(term, And | Or | Hide | terms.Assign | terms.Pick)

    def should_memoize(self, term: Term, parent: Term | None) -> bool:
        """Return whether `term` may be evaluated again on the same values, and costs more than a lookup."""
        if not (cost := self.analysis.estimate_cost(term)):
            return False
        dependencies = term.dependencies
        if self._is_dispatch(term):
            return self.analysis.is_shared(term)
        if parent and dependencies == parent.dependencies and not self.analysis.is_shared(term):
            return isinstance(parent, Bind | terms.Fold) and cost >= TUNING.min_memoized_cost
        return cost >= TUNING.min_memoized_cost or not self._list_keys(term)

    def _is_dispatch(self, term: Term) -> bool:
        """Return whether `term` only passes parts of the state and a chosen value to memoized definitions.

        Those have smaller keys, so a table of its own would add cache misses and save little.
        """
        return (
            bool(term.dependencies.reads and term.free_symbols)
            and 0 < self.analysis.count_lookups(term) < math.inf
        )

    def _list_keys(self, term: Term) -> list[Operand]:
        program, dependencies = self.program, term.dependencies
        return [
            *(program.registers[symbol] for symbol in term.free_symbols),
            *(program.get_variable_register(index, False) for index in get_bit_indices(dependencies.reads)),
            *(program.get_variable_register(index, True) for index in get_bit_indices(dependencies.primes)),
            *([program.registers[LEVEL]] if "tlc_get" in dependencies.effects else []),
        ]

    def add_memoization(self, term: Term, node: Operand) -> Operand:
        """Return `node` under a memo table on all that `term` depends on."""
        if not (keys := self._list_keys(term)):
            return self.program.add_node("evaluate_once", node, layout.NO_VALUE)
        if self._is_dispatch(term):
            fields = [field for key in keys for field in (key, layout.NO_VALUE)]
            return self.program.add_node("evaluate_cached", node, layout.NO_VALUE, len(keys), *fields)
        misses_per_hit = self.analysis.estimate_cost(term) / TUNING.memo_miss_cost
        return self.program.add_memo_table(node, keys, min(misses_per_hit, TUNING.max_misses_per_hit))

    def _build_node(self, term: Term) -> Operand:
        program, registers = self.program, self.program.registers
        compile_value, compile_test = (
            partial(self.compile_value, parent=term),
            partial(self.compile_test, parent=term),
        )
        match term:
            case Const(value):
                return program.get_constant(value)
            case Symbol():
                return registers[term]
            case Var(_, is_primed):
                register = program.get_register(term)
                return program.add_node("read_primed", register) if is_primed else register
            case Op():
                return self._build_operator(term)
            case terms.Named(_, _, body) | terms.Action(_, _, body):
                return compile_value(body)
            case And(parts) | Or(parts):
                handler = "evaluate_and" if isinstance(term, And) else "evaluate_or"
                return program.add_list_node(handler, list(map(compile_test, parts)))
            case If(test, then, otherwise):
                return program.add_node(
                    "evaluate_if", compile_test(test), compile_value(then), compile_value(otherwise)
                )
            case Bind(kind, symbol, _, body):
                handler, variant = _BINDERS[kind]
                body_node = compile_value(body) if kind in ("map", "function") else compile_test(body)
                node = program.add_node(
                    handler, registers[symbol], self.compile_domain(term, term), body_node, *variant
                )
                return self._add_fallback(
                    term, self._operators.add_kind_check(node) if term.checks_kinds else node
                )
            case terms.Fold(total, item, start, items, body):
                fields = registers[item], compile_value(items), compile_value(body), registers[total]
                return program.add_node("evaluate_fold", *fields, compile_value(start))
            case terms.Except(function, key, old, new):
                warning = term.warns_outside_domain and program.add_function(
                    partial(self._warn_outside_domain, term)
                )
                fields = registers[old], compile_value(function), compile_value(new), compile_value(key)
                return program.add_node("evaluate_except", *fields, warning)
            case Call():
                return self.compile_call(term, self.compile_value)
            case terms.Foreign(body=Term() as body):
                return compile_value(body)
            case terms.Foreign(function, args):
                return self._build_memoized_call(function, list(map(compile_value, args)))
            case terms.Assign(target, value):
                return self._build_operator(terms.make_op("eq", target, value), term)
            case terms.Pick(_, _, test):
                return compile_test(test)
            case Hide():
                return self.compile_enabled(term)
        return program.failure

    def _build_memoized_call(self, function: Callable[..., Value], arguments: list[Operand]) -> Operand:
        """Return a call of the Python `function`, under a memo table on the values of `arguments`."""
        program = self.program
        registers = [program.add_register() for _ in arguments]
        call = program.add_memo_table(
            program.add_call(function, registers), registers, TUNING.max_misses_per_hit
        )
        return program.bind_registers(list(zip(registers, arguments, strict=True)), call)

    def compile_domain(self, term: Bind, parent: Term | None = None) -> Operand:
        """Return the domain of `term`. Of a powerset, omit the subsets that fail a leading size guard."""
        match term.kind, terms.unwrap_definitions(term.domain), _get_first_conjunct(term.body):
            case "filter" | "exists" | "choose", Op("powerset", (base,)), Op(
                "eq" | "le" | "lt", (left, size)
            ):
                match terms.unwrap_definitions(left):
                    case Op("cardinality", (term.symbol,)) if term.symbol not in size.free_symbols:
                        operands = self.compile_value(base, parent), self.compile_value(size, parent)
                        node = self.program.add_node("build_powerset", *operands)
                        return self.add_memoization(terms.make_op("powerset", base, size), node)
        return self.compile_value(term.domain, parent)

    def _build_operator(self, term: Op, parent: Term | None = None) -> Operand:
        program, parent = self.program, parent or term
        match term:
            case Op("not", (operand,)):
                return program.add_node("negate_boolean", self.compile_test(operand, parent))
            case Op("iff", operands):
                tests = [self.compile_test(operand, parent) for operand in operands]
                return program.add_node("test_identity", 0, *tests)
            case Op("tlc_get", (Const("level"),)):
                return program.registers[LEVEL]
            case Op("print") if self._evaluator.model.prints_all:
                return program.failure
            case Op("print", (printed, result)):
                binding = program.registers[term], self.compile_value(printed, parent)
                return program.bind_registers([binding], self.compile_value(result, parent))
            case Op(name) if name in EFFECTS:
                raise UnsupportedError(
                    "this operator's value depends on the run; the reference search can check it",
                    term.location,
                )
            case Op("fail" | "assertion_failed" | "refuse" | "always" | "eventually"):
                return program.failure
        node = self._operators.compile_operator(term, [self.compile_value(arg, parent) for arg in term.args])
        if isinstance(term, terms.Lookup):
            return program.add_node("evaluate_with_fallback", node, self.compile_value(term.at_key))
        return node

    def _add_fallback(self, term: Term, node: Operand) -> Operand:
        """If `term` reads no state, let the evaluator compute it where `node` fails, as on a huge domain."""
        if not term.dependencies.is_stateless or term.dependencies.effects:
            return node

        def evaluate_term(*values: Value) -> Value:
            return self._evaluator.compile_function(term)(*values)

        fallback = self.program.add_call(evaluate_term, self._list_keys(term))
        return self.program.add_node("evaluate_with_fallback", node, fallback)

    def _warn_outside_domain(self, term: Term, key: Value, function: Value) -> Value:
        self._evaluator.effects.warn_outside_domain(term.location, key, function)
        return TRUE

    def compile_call(self, term: Call, compile_body: SubtermCompiler) -> Operand:
        """Return the body, as `compile_body` compiles it, with the arguments of `term` bound."""
        program, definition = self.program, term.definition
        if not definition.is_recursive:
            return self.bind_arguments(term, compile_body(definition.body, None if term.args else term), term)
        key = definition, compile_body
        if key not in self._recursion_nodes:
            self._recursion_nodes[key] = program.add_node("evaluate_recursion", program.failure)
            program.set_field(self._recursion_nodes[key], 0, compile_body(definition.body, None))
        return self.bind_arguments(term, self._recursion_nodes[key], term)

    def bind_arguments(self, term: Call, body: Operand, parent: Term | None = None) -> Operand:
        program, params = self.program, term.definition.params
        registers = [program.registers[param] for param in params]
        arguments = [self.compile_value(arg, parent) for arg in term.args]
        # In a recursion, an argument may read a parameter that an earlier one has replaced.
        if any(not arg.dependencies.free_symbols.isdisjoint(params) for arg in term.args[1:]):
            temporaries = [program.add_register() for _ in params]
            registers, arguments = temporaries + registers, arguments + temporaries
        return program.bind_registers(list(zip(registers, arguments, strict=True)), body)


def _get_first_conjunct(term: Term) -> Term:
    match terms.unwrap_definitions(term):
        case And((first, *_)):
            return _get_first_conjunct(first)
        case unwrapped:
            return unwrapped
