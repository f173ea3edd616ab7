"""Emits the code that evaluates terms.

Results are reused in three ways, each lazily. A constant is cached for the run. A shared or loop-invariant
term is cached in a local variable. An expensive term that has fewer dependencies than the enclosing code
becomes a separate function, which is memoized on the values that it depends on.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from smtmc.evaluator.compiler.code_writer import CodeWriter
from smtmc.evaluator.compiler.compiled_model import CompiledModel, SourceLine
from smtmc.evaluator.compiler.fast_paths import RESULT_TYPES, Operand, format_operator, format_tuple
from smtmc.evaluator.compiler.set_enumeration import LazyFilter
from smtmc.evaluator.tuning import TUNING
from smtmc.model import terms
from smtmc.model.bit_masks import get_bit_indices
from smtmc.model.errors import InternalError
from smtmc.model.operators import FUNCTIONS, PREDICATES
from smtmc.model.terms import (
    And,
    Assign,
    Bind,
    Call,
    Const,
    Dependencies,
    Except,
    Fold,
    Hide,
    If,
    Op,
    Or,
    Symbol,
    Term,
    Var,
)
from smtmc.model.values import Bool, Fn, make_function_value

# These effects are independent of evaluation order, so the uses of a shared term may share one result.
_SHAREABLE_EFFECTS = frozenset({"print", "random_element", "random_subset"})

type MemoizationPolicy = Literal["never", "adaptive", "always"]


def add_memoization(
    program: CompiledModel, name: str, term: Term, writer: CodeWriter, memoization: MemoizationPolicy
) -> list[SourceLine]:
    """Return the function of `writer`, wrapped in a memo table if the policy `memoization` requires one."""
    if memoization == "never" or term.dependencies.effects:
        return writer.finish_function(name)
    unmemoized_name = program.generate_name("f")
    misses_per_hit = min(
        program.analysis.estimate_cost(term) / TUNING.memo_miss_cost, TUNING.max_misses_per_hit
    )
    memo = program.create_memo(name, misses_per_hit, None if memoization == "always" else unmemoized_name)
    variables = [
        f"{state_name}[{index}]"
        for state_name, bits in (("s", term.dependencies.reads), ("n", term.dependencies.primes))
        for index in get_bit_indices(bits)
    ]
    key = [*writer.params, *(f"id({variable})" for variable in variables)]
    params = ", ".join(["s", "n", *writer.params])
    memo_name = program.intern_constant(memo)
    lines = [
        f"def {name}({params}):",
        f" key = {key[0] if len(key) == 1 else format_tuple(key)}",
        f" result = {program.intern_constant(memo.table)}.get(key)",
        " if result is None:",
        f"  return {memo_name}.store_result(key, {unmemoized_name}({params}), {format_tuple(variables)})",
        f" {memo_name}.hit_count += 1",
        " return result",
    ]
    return [*writer.finish_function(unmemoized_name), *map(SourceLine, lines)]


class ExpressionWriter(CodeWriter, ABC):
    """`emit_value` returns an operand that holds a value, and `emit_test` one that holds a Python `bool`."""

    def __init__(
        self, program: CompiledModel, root: Term, deferred_symbols: frozenset[Symbol], is_memoized: bool
    ) -> None:
        super().__init__(program, root, deferred_symbols)
        # The dependencies that already distinguish this function's calls; a state is visited about once.
        self._call_dependencies = root.dependencies if is_memoized else Dependencies(reads=program.state_bits)

    @abstractmethod
    def make_evaluation_unit(self, term: Term, memoization: MemoizationPolicy) -> CompilationUnit:
        """Return the unit that computes the value of `term`."""

    @abstractmethod
    def emit_enabled(self, hide: Hide) -> Operand:
        """Emit the search that computes the truth value of `hide`."""

    def format_call(self, unit: CompilationUnit) -> str:
        name = self.program.get_unit_name(
            replace(unit, deferred_symbols=self.deferred_symbols & unit.term.dependencies.free_symbols)
        )
        return (
            f"{name}({', '.join([*self.format_arguments(unit.term.free_symbols), *unit.extra_parameters])})"
        )

    def select_memoization(self, term: Term) -> MemoizationPolicy | None:
        """Return the policy of a separate function for `term`, or None to emit `term` inline."""
        dependencies, call_dependencies = term.dependencies, self._call_dependencies
        if self.analysis.estimate_cost(term) >= TUNING.min_memoized_cost:
            has_fewer_dependencies = (
                call_dependencies.reads & ~dependencies.reads
                or call_dependencies.primes & ~dependencies.primes
                or call_dependencies.free_symbols - dependencies.free_symbols
            )
            if self.analysis.is_shared(term) or (has_fewer_dependencies and not dependencies.effects):
                return "adaptive"
        return "never" if self.is_deep else None

    def emit_value(self, term: Term) -> Operand:
        with self.set_location(term):
            return self._emit_boxing(self._emit_cached(term))

    def emit_test(self, term: Term) -> Operand:
        with self.set_location(term):
            operand = self._emit_cached(term, is_condition=True)
            return operand if operand.value_type is bool else self.emit_operator("truth", [operand], bool)

    def _emit_boxing(self, operand: Operand) -> Operand:
        return (
            self.emit_assignment(f"TRUE if {operand} else FALSE", Bool)
            if operand.value_type is bool
            else operand
        )

    def emit_enumeration(self, elements: Term) -> Operand:
        return self.emit_value(self.program.build_enumeration(elements))

    def emit_operator(self, name: str, args: Sequence[Operand], value_type: type | None = None) -> Operand:
        if f"op_{name}" not in self.program.globals:
            raise InternalError(f"the operator {name!r} has no value in a state or a step", self.location)
        return self.emit_assignment(format_operator(name, args, f"op_{name}{format_tuple(args)}"), value_type)

    def _emit_cached(self, term: Term, is_condition: bool = False) -> Operand:
        """Emit `term`, cached where possible. A formula may yield a Python `bool`.

        With `is_condition`, any value other than a Boolean is an error.
        """
        dependencies = term.dependencies
        if isinstance(term, Const | Symbol | Var):
            return self._emit_leaf(term)
        if (
            dependencies.is_stateless
            and not dependencies.free_symbols
            and (not dependencies.effects or is_evaluated_once(term))
        ):
            return self._emit_constant(term)
        scope = self.find_outermost_scope(term)
        is_shared = (
            self.analysis.is_shared(term) and self.analysis.estimate_cost(term) >= TUNING.min_cached_cost
        )
        if not (
            (is_shared and dependencies.effects <= _SHAREABLE_EFFECTS)
            or (scope.depth < self.loop_depth and not dependencies.effects)
        ):
            return self._emit_call_or_inline(term, is_condition)
        cache_variable = scope.cache_variables.setdefault(term, self.program.generate_name("c"))
        outer_loop_depth, self.loop_depth = self.loop_depth, min(self.loop_depth, scope.loop_depth)
        with self.open_block(f"if {cache_variable} is None"):
            operand = self._emit_boxing(self._emit_call_or_inline(term))
            self.emit_line(f"{cache_variable} = {operand}")
        self.loop_depth = outer_loop_depth
        return Operand(cache_variable, operand.value_type)

    def _emit_leaf(self, term: Const | Symbol | Var) -> Operand:
        if isinstance(term, Const):
            return self._make_literal(term.value)
        if isinstance(term, Symbol):
            operand = self.symbols[term][0]
            if term in self.deferred_symbols:
                self.emit_line(f"if type({operand}) is DeferredError: {operand}.raise_error()")
            return operand
        if not term.primed:
            self.reads.add(term.variable.index)
            return Operand(f"s{term.variable.index}")
        operand = self.emit_assignment(f"{self.partial_state}[{term.variable.index}]")
        self.emit_line(
            f"if {operand} is None: raise_unassigned(s, {self.program.intern_constant(term.variable)})"
        )
        return operand

    def _make_literal(self, value: object) -> Operand:
        is_short = type(value) is int and 0 <= value < 1 << 30
        return Operand(str(value) if is_short else self.program.intern_constant(value), type(value))

    def _emit_constant(self, term: Term) -> Operand:
        if isinstance(term, Op) and term.name in ("set", "tuple") and not term.checks_kinds:
            values = [arg.value for arg in term.args if isinstance(arg, Const)]
            if len(values) == len(term.args):
                return self._make_literal(FUNCTIONS[term.name](*values))
        unit = self.make_evaluation_unit(term, "never")
        global_name = f"{self.program.get_unit_name(unit)}_value"
        if (cached_value := self.program.globals.setdefault(global_name, None)) is not None:
            return self._make_literal(cached_value)
        self.globals.add(global_name)
        self.emit_line(f"if {global_name} is None: {global_name} = {self.format_call(unit)}")
        return Operand(global_name, RESULT_TYPES.get(term.name) if isinstance(term, Op) else None)

    def _emit_call_or_inline(self, term: Term, is_condition: bool = False) -> Operand:
        memoization = self.select_memoization(term)
        return (
            self.emit_assignment(self.format_call(self.make_evaluation_unit(term, memoization)))
            if memoization
            else self._emit_computation(term, is_condition)
        )

    def emit_inline(self, term: Term) -> Operand:
        """Emit the value of `term` without caching or memoizing `term` itself."""
        return (
            self.emit_value(term)
            if isinstance(term, Const | Symbol | Var)
            else self._emit_boxing(self._emit_computation(term))
        )

    def _emit_computation(self, term: Term, is_condition: bool = False) -> Operand:
        match term:
            case Op("not", (operand,)):
                return self.emit_assignment(f"not {self.emit_test(operand)}", bool)
            case Op("record", (Const(tuple(keys)), *items)) if len(keys) == len(items) and _is_record(keys):
                pairs = [
                    f"{self._make_literal(key)}: {self.emit_value(item)}"
                    for key, item in zip(keys, items, strict=True)
                ]
                return self.emit_assignment(f"Fn({{{', '.join(pairs)}}})", Fn)
            case Op("random_element" | "random_subset" as name, (*counts, elements)):
                return self.emit_operator(
                    name, [*map(self.emit_value, counts), self.emit_enumeration(elements)]
                )
            case terms.Lookup():
                return self._emit_lookup(term)
            case Op(name, args):
                value_type = bool if name in PREDICATES else RESULT_TYPES.get(name)
                return self._emit_set_checks(
                    term, self.emit_operator(name, [self.emit_value(arg) for arg in args], value_type)
                )
            case And(parts) | Or(parts):
                return self._emit_junction(parts, isinstance(term, And))
            case If():
                return self.emit_conditional(term, self.emit_test if is_condition else self.emit_value)
            case Bind():
                return self._emit_set_checks(term, self._emit_bind(term))
            case LazyFilter(symbol, items, body):
                enumeration = self.emit_value(items)
                test = self.format_closure(self.make_evaluation_unit(body, "never"), symbol)
                return self.emit_assignment(f"op_list_filter({enumeration}, {test})")
            case terms.Foreign(function, args):
                values = format_tuple([self.emit_value(arg) for arg in args])
                return self.emit_assignment(f"{self.program.intern_constant(function)}{values}")
            case Fold():
                return self._emit_fold(term)
            case Except():
                return self._emit_except(term)
            case Call(definition) if definition.is_recursive:
                return self.emit_assignment(
                    self.emit_recursive_call(term, self.make_evaluation_unit(definition.body, "always"))
                )
            case Call(definition):
                with self.bind_symbols(self.bind_arguments(term)):
                    return self._emit_cached(definition.body, is_condition)
            case terms.Named(_, _, body) | terms.Action(_, _, body):
                with self.set_location(body):
                    return self._emit_cached(body, is_condition)
            case Assign(target, value):
                new_value = self.emit_value(value)
                return self.emit_operator("eq", [self.emit_value(target), new_value], bool)
            case terms.Pick(_, _, test):
                return self.emit_test(test)
            case Hide():
                return self.emit_enabled(term)
        raise InternalError("a temporal formula has no value in a state or a step", self.location)

    def _emit_set_checks(self, term: Op | Bind, result: Operand) -> Operand:
        if term.checks_kinds:
            self.emit_line(f"if len(set(map(type, {result}))) > 1: check_kinds({result})")
        if isinstance(term, Op) and term.checks_contents:
            self.emit_line(f"check_contents({result})")
        return result

    def _emit_lookup(self, term: terms.Lookup) -> Operand:
        result = Operand(self.program.generate_name("t"))
        with self.open_block("try"):
            self.emit_line(
                f"{result} = {self.emit_operator(term.name, [self.emit_value(arg) for arg in term.args])}"
            )
        with self.open_block("except EvaluationError"):
            self.emit_line(f"{result} = {self.format_call(self.make_evaluation_unit(term.at_key, 'never'))}")
        return result

    def _emit_junction(self, parts: Sequence[Term], is_and: bool) -> Operand:
        result = self.emit_assignment(str(self.emit_test(parts[0]) if parts else is_and), bool)
        for part in parts[1:]:
            with self.open_block(f"if {result}" if is_and else f"if not {result}"):
                self.emit_line(f"{result} = {self.emit_test(part)}")
        return result

    def emit_conditional(self, term: If, emit_branch: Callable[[Term], Operand]) -> Operand:
        result = self.program.generate_name("t")
        value_types = set()
        for header, branch in (f"if {self.emit_test(term.test)}", term.then), ("else", term.otherwise):
            with self.open_block(header):
                operand = emit_branch(branch)
                self.emit_line(f"{result} = {operand}")
                value_types.add(operand.value_type)
        return Operand(result, value_types.pop() if len(value_types) == 1 else None)

    def _emit_bind(self, term: Bind) -> Operand:
        kind = term.kind
        items = (
            self.emit_operator("items", [self.emit_value(term.domain)])
            if kind == "select"
            else self.emit_enumeration(term.domain)
        )
        initial_code = {"forall": "True", "exists": "False", "choose": "None", "function": "{}"}.get(
            kind, "[]"
        )
        result = self.emit_assignment(initial_code)
        with self.open_loop(items, term.symbol) as item:
            body = self.emit_value(term.body) if kind in ("map", "function") else self.emit_test(term.body)
            self.emit_line(_LOOP_BODIES[kind].format(result=result, item=item, body=body))
        if kind == "choose":
            message = self._make_literal("CHOOSE finds no element that satisfies its condition")
            self.emit_line(f"if {result} is None: op_fail({message})")
            return result
        if kind in ("forall", "exists"):
            return Operand(result.code, bool)
        if kind == "function":
            return self.emit_assignment(f"make_function_value({result})")
        value_type = tuple if kind == "select" else frozenset
        return self.emit_assignment(f"{value_type.__name__}({result})", value_type)

    def _emit_fold(self, term: Fold) -> Operand:
        total = self.emit_assignment(self.emit_value(term.start).code)
        with self.open_loop(
            self.emit_operator("items", [self.emit_value(term.items)]), term.item, (term.total, total)
        ):
            self.emit_line(f"{total} = {self.emit_value(term.body)}")
        return total

    def _emit_except(self, term: Except) -> Operand:
        original, key = self.emit_value(term.function), self.emit_value(term.key)
        old = self.emit_operator("lookup", [original, key])
        result = self.emit_assignment(original.code)
        with self.open_block(f"if {old} is not None"), self.bind_symbols({term.old: old}):
            new = self.emit_value(term.new)
            self.emit_line(f"if {new} != {old}: {result} = replace_entry({original}, {key}, {new})")
        if term.warns_outside_domain:
            location = self.program.intern_constant(term.location)
            self.emit_line(f"else: op_warn_outside_domain({location}, {key}, {original})")
        return result

    def bind_arguments(self, term: Call) -> dict[Symbol, Operand]:
        return dict(zip(term.definition.params, map(self.emit_value, term.args), strict=True))

    def emit_recursive_call(self, term: Call, unit: CompilationUnit) -> str:
        """Return a call of `unit`. If an argument fails, its error is deferred to a checking variant."""
        operands, fallible_operands = {}, {}
        for param, arg in zip(term.definition.params, term.args, strict=True):
            if isinstance(arg, Const | Symbol) and arg not in self.deferred_symbols:
                operands[param] = self.emit_value(arg)
                continue
            operands[param] = fallible_operands[param] = Operand(self.program.generate_name("t"))
            with self.open_block("try"):
                self.emit_line(f"{operands[param]} = {self.emit_value(arg)}")
            with self.open_block("except EvaluationError as error"):
                self.emit_line(f"{operands[param]} = DeferredError(locate_error(error))")
        with self.bind_symbols(operands):
            direct_call = self.format_call(unit)
            self.deferred_symbols = self.deferred_symbols.union(fallible_operands)
            failure_test = " or ".join(
                f"type({operand}) is DeferredError" for operand in fallible_operands.values()
            )
            return (
                f"({self.format_call(unit)} if {failure_test} else {direct_call})"
                if fallible_operands
                else direct_call
            )

    def format_closure(self, unit: CompilationUnit, symbol: Symbol, *leading_params: str) -> str:
        """Return a lambda of `leading_params` and `symbol` that captures the other arguments by value."""
        item = Operand(self.program.generate_name("v"))
        captured_names = {*self.format_arguments(unit.term.dependencies.free_symbols - {symbol})}.difference(
            leading_params
        )
        params = [
            *leading_params,
            item.code,
            *(f"{name}={name}" for name in sorted(captured_names) if name.isidentifier()),
        ]
        with self.bind_symbols({symbol: item}):
            return f"lambda {', '.join(params)}: {self.format_call(unit)}"


_LOOP_BODIES = {
    "forall": "if not {body}: {result} = False; break",
    "exists": "if {body}: {result} = True; break",
    "choose": "if {body}: {result} = {item}; break",
    "filter": "if {body}: {result}.append({item})",
    "select": "if {body}: {result}.append({item})",
    "map": "{result}.append({body})",
    "function": "{result}[{item}] = {body}",
}


def is_evaluated_once(term: Term) -> bool:
    """Return whether `term` is a constant definition, whose side effects TLC performs once in a run."""
    return isinstance(term, terms.Call) and not term.args and term.dependencies.effects <= _SHAREABLE_EFFECTS


def _is_record(keys: Sequence[object]) -> bool:
    return type(make_function_value(dict.fromkeys(keys))) is Fn


@dataclass(frozen=True, repr=False)
class CompilationUnit(ABC):
    """A term that is compiled to a separate function."""

    term: Term
    deferred_symbols: frozenset[Symbol] = frozenset()

    @property
    def extra_parameters(self) -> tuple[str, ...]:
        """The names of any parameters after the symbols."""
        return ()

    @abstractmethod
    def generate_source(self, program: CompiledModel, name: str) -> Sequence[SourceLine]:
        """Return the source that defines the function `name`."""
