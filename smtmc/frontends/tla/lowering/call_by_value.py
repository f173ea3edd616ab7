"""Rejects the one case in which call by value could change the meaning of a spec.

In TLA+, priming a parameter primes its argument, so call by value is sound only for a constant argument.
"""

from smtmc.frontends.tla.resolution.levels import ACTION, CONSTANT, STATE
from smtmc.frontends.tla.resolution.scopes import LoweringMode, ValueParameter
from smtmc.model.errors import SourceLocation, UnsupportedError
from smtmc.model.terms import Call, Definition, Symbol, Term


class CallByValueChecker:
    def __init__(self) -> None:
        self._arguments: list[tuple[Symbol, Term]] = []
        # Each parameter that is read in another mode, with the level from which its value would differ.
        self._cross_mode_reads: dict[tuple[Symbol, int], SourceLocation | None] = {}

    def record_call(
        self, definition: Definition, args: tuple[Term, ...], location: SourceLocation | None
    ) -> Call:
        self._arguments += zip(definition.params, args, strict=True)
        return Call(definition, args, location=location)

    def read_parameter(
        self, parameter: ValueParameter, mode: LoweringMode, location: SourceLocation | None
    ) -> Symbol:
        if mode != parameter.mode:
            self._cross_mode_reads.setdefault(
                (parameter.symbol, ACTION if mode.current is parameter.mode.current else STATE), location
            )
        return parameter.symbol

    def check_levels(self) -> None:
        levels: dict[Symbol, int] = {}
        has_changed = bool(self._cross_mode_reads)
        while has_changed:
            has_changed = False
            for param, arg in self._arguments:
                dependencies = arg.dependencies
                direct_level = (
                    ACTION
                    if dependencies.primes
                    else STATE
                    if dependencies.reads or "tlc_get" in dependencies.effects
                    else CONSTANT
                )
                level = max(
                    [direct_level, *[levels.get(symbol, CONSTANT) for symbol in dependencies.free_symbols]]
                )
                if level > levels.get(param, CONSTANT):
                    levels[param], has_changed = level, True
        for (symbol, unsafe_level), location in self._cross_mode_reads.items():
            if levels.get(symbol, CONSTANT) >= unsafe_level:
                message = (
                    f"{symbol.name} is primed or under ENABLED here, but a RECURSIVE operator is given "
                    "a variable for it; pass the primed value as a separate argument"
                )
                raise UnsupportedError(message, location)
