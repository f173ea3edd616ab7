"""Formatting of the Python front end's terms as TLA+. A shared subterm gets a LET definition."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count

from smtmc.model.errors import UnsupportedError
from smtmc.model.model import Model
from smtmc.model.order import Order
from smtmc.model.terms import (
    Action,
    And,
    Assign,
    Bind,
    Call,
    Const,
    Definition,
    Except,
    Fair,
    Fold,
    Foreign,
    If,
    Op,
    Or,
    Symbol,
    Term,
    Var,
)
from smtmc.model.values import Fn, ModelValue, Value

# Reserved by TLA+, the cfg and the extended modules. `is_identifier` rejects uppercase keywords.
_RESERVED_NAMES = """vars Init Next Spec Nat Int Seq Len Append Head Tail SubSeq SelectSeq IsFiniteSet
    Cardinality Print PrintT Assert JavaTime TLCGet TLCSet Permutations SortSeq RandomElement Any ToString
    TLCEval Integers Naturals Sequences FiniteSets Sorted BitAnd"""
_HELPER_DEFINITIONS = {
    "Sorted": """RECURSIVE Sorted(_)
Sorted(_set) == IF _set = {} THEN <<>>
    ELSE LET _least == CHOOSE _item \\in _set : TRUE IN <<_least>> \\o Sorted(_set \\ {_least})""",
    "BitAnd": """RECURSIVE BitAnd(_, _)
BitAnd(_a, _b) == IF _a \\in {0, -1} THEN -_a * _b
    ELSE (_a % 2) * (_b % 2) + 2 * BitAnd(_a \\div 2, _b \\div 2)""",
}
_INFIX_OPERATORS = {
    **{"same": "=", "contains": "\\in", "lt": "<", "le": "<=", "interval": "..", "concatenate": "\\o"},
    **{"add": "+", "sub": "-", "mul": "*", "div": "\\div", "mod": "%", "pow": "^"},
    **{"union": "\\cup", "intersection": "\\cap", "difference": "\\"},
}
_OPERATOR_TEMPLATES = {
    **{name: f"({{}} {symbol} {{}})" for name, symbol in _INFIX_OPERATORS.items()},
    **{"not": "(~{})", "always": "([]{})", "eventually": "(<>{})", "flatten": "(UNION {})"},
    **{"domain": "(DOMAIN {})", "apply": "{}[{}]", "length": "Len({})", "cardinality": "Cardinality({})"},
    **{"append": "Append({}, {})", "subsequence": "SubSeq({}, {}, {})", "fail": "Assert(FALSE, {})"},
    **{"sorted": "Sorted({})", "single": "({} :> {})", "merge": "({} @@ {})"},
    "bit_and": "BitAnd({0}, {1})",
    "bit_or": "({0} + {1} - BitAnd({0}, {1}))",
    "bit_xor": "({0} + {1} - 2 * BitAnd({0}, {1}))",
}
_BINDER_TEMPLATES = {
    "exists": "(\\E {0} \\in {1} : {2})",
    "choose": "(CHOOSE {0} \\in {1} : {2})",
    "filter": "{{{0} \\in {1} : {2}}}",
    "map": "{{({2}) : {0} \\in {1}}}",
    "function": "[{0} \\in {1} |-> {2}]",
}


@dataclass
class _LetScope:
    """The TLA+ names of the symbols that a scope binds, and of the terms and definitions in its LET."""

    names: dict[Term | Definition, str]
    let_definitions: list[str] = field(default_factory=list)


class TermWriter:
    """Formats terms without bulleted lists, so that the meaning of the text is independent of indentation."""

    def __init__(self, model: Model) -> None:
        self._order = model.order
        self._used_names = set(_RESERVED_NAMES.split())
        self._suffixes = count(1)
        self.variables = [self._allocate_name(variable.name) for variable in model.variables]
        self.model_values: dict[ModelValue, str] = {}
        self.definitions: list[str] = []
        self._top_level_names: dict[Action | Definition, str] = {}
        self._scopes: list[_LetScope] = []
        self._use_counts: Counter[Term] = Counter()

    def is_identifier(self, name: str) -> bool:
        return bool(re.fullmatch(r"(?![WS]F_)[A-Za-z]\w*", name, re.ASCII)) and not re.fullmatch(
            "[A-Z_]{2,}", name
        )

    def _allocate_name(self, preferred_name: str) -> str:
        """Return an unused identifier that is derived from `preferred_name`."""
        base = re.sub(r"\W", "_", preferred_name, flags=re.ASCII)
        # TLC treats a model value whose second character is an underscore as typed.
        name = base = base if self.is_identifier(base) and base[1:2] != "_" else f"the_{base}"
        while name in self._used_names:
            name = f"{base}{next(self._suffixes)}"
        self._used_names.add(name)
        return name

    def add_definition(self, preferred_name: str, text: str, params: Iterable[str] = ()) -> str:
        name = self._allocate_name(preferred_name)
        self.definitions.append(f"{_format_application(name, params)} ==\n    {text}")
        return name

    def format_formula(self, term: Term) -> str:
        if isinstance(term, Fair):
            return f"{'SF' if term.is_strong else 'WF'}_vars({self.format_action(term.step)})"
        return self._format_top_level({}, term, self._format_term)

    def format_action(self, term: Term, is_initial: bool = False) -> str:
        """Format the action `term`. A guard becomes `... = TRUE`, or TLC would branch on its disjunctions."""

        def format_subaction(term: Term) -> str:
            match term:
                case Or(parts) | And(parts) if parts and term.dependencies.primes:
                    separator = "\n    \\/ " if isinstance(term, Or) else "\n    /\\ "
                    return f"({separator.join(map(format_subaction, parts))})"
                case Bind("exists", symbol, domain, body) if term.dependencies.primes:
                    name = self._allocate_name(symbol.name)
                    return _BINDER_TEMPLATES["exists"].format(
                        name,
                        self._format_term(domain),
                        self._format_in_scope({symbol: name}, body, format_subaction),
                    )
                case Action(name, args, body):
                    if term not in self._top_level_names:
                        names = {symbol: self._allocate_name(symbol.name) for symbol in term.free_symbols}
                        preferred_name = "_".join(
                            [name, *(self._format_value(arg.value) for arg in args if isinstance(arg, Const))]
                        )
                        preferred_name = re.sub(r"[\W_]+", "_", preferred_name).strip("_")[:60]
                        self._top_level_names[term] = self.add_definition(
                            preferred_name,
                            self._format_top_level(names, body, format_subaction),
                            names.values(),
                        )
                    return _format_application(
                        self._top_level_names[term], map(self._format_term, term.free_symbols)
                    )
                case Assign(target, value):
                    variable = Var(target.variable, not is_initial)
                    return f"{self._format_term(variable)} = {self._format_term(value)}"
            return f"{self._format_term(term)} = TRUE"

        return self._format_top_level({}, term, format_subaction)

    def _format_top_level(
        self, names: dict[Symbol, str], term: Term, format_body: Callable[[Term], str]
    ) -> str:
        """Format `term` as the body of a top-level definition whose parameters are `names`."""
        saved_state = self._scopes, self._use_counts
        self._scopes, self._use_counts = [], Counter()
        pending = [term]
        while pending:
            subterm = pending.pop()
            self._use_counts[subterm] += 1
            if self._use_counts[subterm] == 1:
                pending += _list_inline_subterms(subterm)
        try:
            return self._format_in_scope(names, term, format_body)
        finally:
            self._scopes, self._use_counts = saved_state

    def _format_in_scope(
        self, names: dict[Symbol, str], term: Term, format_body: Callable[[Term], str]
    ) -> str:
        self._scopes.append(scope := _LetScope(dict(names.items())))
        text = format_body(term)
        self._scopes.pop()
        return (
            "(LET " + "\n        ".join(scope.let_definitions) + f"\n    IN {text})"
            if scope.let_definitions
            else text
        )

    def _find_binding_scope(self, free_symbols: frozenset[Symbol]) -> _LetScope:
        """Return the innermost scope that binds one of `free_symbols`, or else the outermost scope."""
        return next(
            (scope for scope in reversed(self._scopes) if not free_symbols.isdisjoint(scope.names)),
            self._scopes[0],
        )

    def _format_term(self, term: Term) -> str:
        if isinstance(term, Const):
            return self._format_value(term.value)
        if isinstance(term, Var):
            return self.variables[term.variable.index] + "'" * term.primed
        scope = self._find_binding_scope(term.dependencies.free_symbols)
        if term not in scope.names:
            text = self._format_inline(term)
            if self._use_counts[term] < 2 or len(text) < 24 or term.dependencies.is_temporal:
                return text
            scope.names[term] = self._allocate_name("t")
            scope.let_definitions.append(f"{scope.names[term]} == {text}")
        return scope.names[term]

    def _format_inline(self, term: Term) -> str:
        format_term = self._format_term
        match term:
            case Foreign(body=None):
                raise UnsupportedError(
                    "only a model that is translated in full can be exported", term.location
                )
            case Foreign(body=Term() as body):
                return format_term(body)
            case And(parts) | Or(parts):
                separator, identity = (" /\\ ", "TRUE") if isinstance(term, And) else (" \\/ ", "FALSE")
                return f"({separator.join(map(format_term, parts)) or identity})"
            case If(test, then, _) if term.dependencies.is_temporal:
                return f"({format_term(test)} => {format_term(then)})"
            case If(test, then, otherwise):
                return f"(IF {format_term(test)} THEN {format_term(then)} ELSE {format_term(otherwise)})"
            case Op():
                return self._format_operator(term)
            case Bind(kind, symbol, domain, body) if kind in _BINDER_TEMPLATES:
                name = self._allocate_name(symbol.name)
                return _BINDER_TEMPLATES[kind].format(
                    name, format_term(domain), self._format_in_scope({symbol: name}, body, format_term)
                )
            case Except(function, key, _, new):
                return f"[{format_term(function)} EXCEPT ![{format_term(key)}] = {format_term(new)}]"
            case Fold(accumulator, item, start, items, body):
                sequence, fold, index, *names = map(
                    self._allocate_name, ("listed", "after", "index", accumulator.name, item.name)
                )
                step = self._format_in_scope(
                    dict(zip((accumulator, item), names, strict=True)), body, format_term
                )
                return (
                    f"(LET {sequence} == {format_term(items)} {fold}[{index} \\in 0..Len({sequence})] == "
                    f"IF {index} = 0 THEN {format_term(start)} ELSE LET {names[0]} == {fold}[{index} - 1] "
                    f"{names[1]} == {sequence}[{index}] IN {step} IN {fold}[Len({sequence})])"
                )
            case Call(definition, args):
                return _format_application(self._define_operator(definition), map(format_term, args))
        raise UnsupportedError(
            f"a term of type {type(term).__name__} cannot be exported to TLA+", term.location
        )

    def _format_operator(self, term: Op) -> str:
        match term:
            case Op("record", (Const(names), *parts)):
                return self._format_record(dict(zip(names, map(self._format_term, parts), strict=True)))
            case Op("apply", (record, Const(str(name)))) if self.is_identifier(name):
                return f"{self._format_term(record)}.{name}"
            case Op("tuple" | "set", [*parts]):
                return ("<<{}>>" if term.name == "tuple" else "{{{}}}").format(
                    ", ".join(map(self._format_term, parts))
                )
            case Op("kind"):
                raise UnsupportedError("the model tests the type of a value, which TLC cannot do")
        if (template := _OPERATOR_TEMPLATES.get(term.name)) is None:
            raise UnsupportedError(f"the model uses {term.name}, which cannot be exported to TLA+")
        for name, helper in _HELPER_DEFINITIONS.items():
            if name in template and helper not in self.definitions:
                self.definitions.insert(0, helper)
        return template.format(*map(self._format_term, term.args))

    def _define_operator(self, definition: Definition) -> str:
        scope = self._find_binding_scope(definition.dependencies.free_symbols)
        if definition in self._top_level_names or definition in scope.names:
            return self._top_level_names.get(definition) or scope.names[definition]
        names = {param: self._allocate_name(param.name) for param in definition.params}
        if definition.name:
            body = self._format_top_level(names, definition.body, self._format_term)
            return self._top_level_names.setdefault(
                definition, self.add_definition(definition.name, body, names.values())
            )
        name = scope.names[definition] = self._allocate_name("loop" if definition.is_recursive else "at")
        body = self._format_in_scope(names, definition.body, self._format_term)
        declaration = f"RECURSIVE {_format_application(name, '_' * len(names))} " * definition.is_recursive
        scope.let_definitions.append(f"{declaration}{_format_application(name, names.values())} == {body}")
        return name

    def _format_record(self, fields: dict[str, str]) -> str:
        if all(map(self.is_identifier, fields)):
            return "[" + ", ".join(f"{name} |-> {text}" for name, text in fields.items()) + "]"
        return (
            "(" + " @@ ".join(f"{self._format_value(name)} :> {text}" for name, text in fields.items()) + ")"
        )

    def _format_value(self, value: Value) -> str:
        value_type = type(value)
        if value_type is ModelValue:
            if value not in self.model_values:
                self.model_values[value] = self._allocate_name(value.name)
            return self.model_values[value]
        if value_type is Fn:
            return self._format_record({name: self._format_value(item) for name, item in value.items()})
        if value_type is tuple:
            return f"<<{', '.join(map(self._format_value, value))}>>"
        if value_type is frozenset:
            return "{" + ", ".join(map(self._format_value, self._order.sort_values(value))) + "}"
        return f"({value})" if value_type is int and value < 0 else Order().format_value(value)


def _format_application(name: str, args: Iterable[str]) -> str:
    argument_text = ", ".join(args)
    return f"{name}({argument_text})" if argument_text else name


def _list_inline_subterms(term: Term) -> list[Term]:
    """Return the subterms that are formatted within the same top-level definition as `term`."""
    match term:
        case Foreign(body=body):
            return [body] if body else []
        case Action():
            return []
        case Call(definition, args) if not definition.name:
            return [definition.body, *args]
    return list(term.children)
