"""Collects the lines of one Python function, and tracks the names in it.

Every function takes the state `s`, the primed variables `n` and the values of its term's free symbols.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from smtmc.evaluator.compiler.compiled_model import CompiledModel, SourceLine
from smtmc.evaluator.compiler.fast_paths import Operand
from smtmc.model.terms import Symbol, Term

# CPython allows 100 levels of indentation, 20 of them loops or handlers.
_MAX_INDENT = 40
_MAX_NESTED_LOOPS = 12


@dataclass(eq=False, repr=False)
class CodeScope:
    """A program point that binds symbols. Cached results that depend on no inner scope are reset here."""

    depth: int
    loop_depth: int  # The depth of the innermost scope that a loop repeats, up to this one.
    line: int
    indent: int
    cache_variables: dict[Term, str] = field(default_factory=dict)


class CodeWriter:
    def __init__(self, program: CompiledModel, root: Term, deferred_symbols: frozenset[Symbol]) -> None:
        self.program = program
        self.analysis = program.analysis
        self.location = root.location
        self.deferred_symbols = deferred_symbols  # These symbols may hold a `DeferredError`.
        self.partial_state = "n"
        self.loop_depth = 0
        self.globals: set[str] = set()
        self.reads: set[int] = set()
        self._lines: list[SourceLine] = []
        self._indent = 1
        self._nested_loop_count = 0
        self._scopes: list[CodeScope] = []
        self.root_scope = self.primed_scope = self._open_scope()
        self.params = [program.generate_name("a") for _ in root.free_symbols]
        self.symbols = {
            symbol: (Operand(name), self.root_scope)
            for symbol, name in zip(root.free_symbols, self.params, strict=True)
        }

    @property
    def is_deep(self) -> bool:
        return self._indent > _MAX_INDENT or self._nested_loop_count > _MAX_NESTED_LOOPS

    def emit_line(self, code: str) -> None:
        self._lines.append(SourceLine(" " * self._indent + code, self.location))

    def emit_assignment(self, code: str, value_type: type | None = None) -> Operand:
        name = self.program.generate_name("t")
        self.emit_line(f"{name} = {code}")
        return Operand(name, value_type)

    @contextmanager
    def set_location(self, term: Term) -> Iterator[None]:
        outer, self.location = self.location, term.location or self.location
        yield
        self.location = outer

    @contextmanager
    def open_block(self, header: str) -> Iterator[None]:
        is_loop_or_handler = not header.startswith(("if", "else"))
        self.emit_line(f"{header}:")
        self._indent += 1
        self._nested_loop_count += is_loop_or_handler
        yield
        self._nested_loop_count -= is_loop_or_handler
        self._indent -= 1

    def _open_scope(self, is_loop: bool = False) -> CodeScope:
        depth = len(self._scopes)
        self._scopes.append(
            CodeScope(depth, depth if is_loop else self.loop_depth, len(self._lines), self._indent)
        )
        self._lines.append(SourceLine(""))
        return self._scopes[-1]

    @contextmanager
    def bind_symbols(self, operands: Mapping[Symbol, Operand], is_loop: bool = False) -> Iterator[CodeScope]:
        outer = self.symbols, self.loop_depth, self.deferred_symbols
        scope = self._open_scope(is_loop)
        self.symbols = self.symbols | {symbol: (operand, scope) for symbol, operand in operands.items()}
        self.loop_depth, self.deferred_symbols = scope.loop_depth, self.deferred_symbols.difference(operands)
        yield scope
        self.symbols, self.loop_depth, self.deferred_symbols = outer

    @contextmanager
    def open_loop(
        self, items: object, symbol: Symbol | None = None, *extra_bindings: tuple[Symbol, Operand]
    ) -> Iterator[Operand]:
        item = Operand(
            self.program.generate_name("v"),
            int if isinstance(items, Operand) and items.value_type is range else None,
        )
        operands = dict(extra_bindings) | ({symbol: item} if symbol else {})
        with self.open_block(f"for {item} in {items}"), self.bind_symbols(operands, is_loop=True):
            yield item

    def find_outermost_scope(self, term: Term) -> CodeScope:
        """Return the outermost scope throughout which the value of `term` is constant."""
        scopes = [self.symbols[symbol][1] for symbol in term.dependencies.free_symbols]
        scopes.append(self.primed_scope if term.dependencies.primes else self.root_scope)
        return max(scopes, key=lambda scope: scope.depth)

    def format_arguments(self, symbols: Iterable[Symbol]) -> list[str]:
        return ["s", self.partial_state, *(self.symbols[symbol][0].code for symbol in symbols)]

    def finish_function(self, name: str, *extra_parameters: str) -> list[SourceLine]:
        for scope in self._scopes:
            if scope.cache_variables:
                self._lines[scope.line] = SourceLine(
                    " " * scope.indent + " = ".join([*scope.cache_variables.values(), "None"])
                )
        header_lines = [f"def {name}({', '.join(['s', 'n', *self.params, *extra_parameters])}):"]
        header_lines += [f" global {global_name}" for global_name in self.globals]
        header_lines += [f" s{index} = s[{index}]" for index in self.reads]
        return [*map(SourceLine, header_lines), *self._lines]
