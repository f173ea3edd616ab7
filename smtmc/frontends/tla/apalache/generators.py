"""Apalache's `Gen(n)`: any value of its type in which no set, sequence or function has more than n elements.

It is one guess of a *seed*, from a set of fixed structure, and an expression that decodes the seed. The seed
of a collection is a length and n seeds of elements.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial, reduce

from smtmc.frontends.tla.apalache.annotations import TypeAnnotations
from smtmc.frontends.tla.apalache.generator_types import infer_generator_types, is_generator
from smtmc.frontends.tla.parsing.syntax import Constant, Operator, get_origin
from smtmc.frontends.tla.parsing.traversal import iterate_uses
from smtmc.frontends.tla.resolution.guess import Generator, GuessPrimitive, build_guess
from smtmc.frontends.tla.resolution.modules import ModuleLoader
from smtmc.model.errors import SourceLocation, UnsupportedError
from smtmc.model.model import Model
from smtmc.model.terms import Bind, BindKind, Const, If, Symbol, Term, Var, make_let, make_op, walk_terms
from smtmc.model.value_types import ValueType, get_string_type
from smtmc.model.values import BOOLEAN, INT, ModelValue, Value

_STRING_KINDS = ("Str", "uninterpreted")
_STRING_ADVICE = "choose them from a finite set with \\E instead"


class Generators:
    """Binds each use of `Gen` in `modules` to a primitive of its type.

    Only equality distinguishes strings. So the strings that are written in the spec or in `constants`, and a
    fresh one for each string that is generated, cover every case.
    """

    def __init__(
        self, modules: ModuleLoader, annotations: TypeAnnotations, constants: Iterable[Value]
    ) -> None:
        # For each type of strings, the number of fresh ones that the generators so far can use.
        self._fresh_counts: dict[ValueType, Term] = {}
        self._string_domains: set[Term] = set()
        interfaces = modules.get_interfaces()
        entities = [entity for module in interfaces.values() for entity in module.names.values()]
        origins = map(get_origin, entities if "Apalache" in interfaces else ())
        operators = [origin for origin in dict.fromkeys(origins) if isinstance(origin, Operator)]
        uses = [use for operator in operators for use in iterate_uses(operator)]
        if not any(map(is_generator, uses)):
            return
        # Unlike `modules.strings`, this has the field names and the library's strings.
        literals = [arg.value for use in uses for arg in use.args if isinstance(arg, Constant)]
        self._atoms = frozenset(_iterate_atoms((*modules.strings, *literals, *constants)))
        for use, value_type in infer_generator_types(operators, annotations).items():
            use.entity = GuessPrimitive("Gen", (0,), partial(self._build_generator, value_type))

    def check_model(self, model: Model) -> None:
        """Reject generated strings outside the initial predicate, where a run needs ever more fresh ones."""
        roots = model.next, *model.constraints, *model.action_constraints, *model.fairness
        terms = walk_terms(*roots, *(check.term for check in model.checks)) if self._string_domains else ()
        if domain := next((term for term in terms if term in self._string_domains), None):
            message = f"Gen can generate strings only for an initial state; {_STRING_ADVICE}"
            raise UnsupportedError(message, domain.location)

    def _build_generator(
        self,
        value_type: ValueType,
        location: SourceLocation | None,
        size: Term,
        symbols: Sequence[Symbol] = (),
    ) -> Term:
        string_counts = list(_count_strings(value_type, size))
        if string_counts and (symbols or any(isinstance(term, Var | Symbol) for term in walk_terms(size))):
            message = (
                f"Gen cannot generate strings under a parameter or with a variable size; {_STRING_ADVICE}"
            )
            raise UnsupportedError(message, location)
        for string_type, count in string_counts:
            self._fresh_counts[string_type] = make_op(
                "add", self._fresh_counts.get(string_type, Const(0)), count
            )
        seed, domain = Symbol("seed"), self._build_seed_domain(value_type, size, location)
        return make_let(
            seed,
            build_guess(location, domain, symbols, Generator),
            _decode_seed(value_type, seed, location),
        )

    def _build_seed_domain(self, value_type: ValueType, size: Term, location: SourceLocation | None) -> Term:
        build_op = partial(make_op, location=location)
        parts = [self._build_seed_domain(part, size, location) for part in value_type.parts]
        match value_type.kind:
            case "Int" | "Bool":
                return Const(INT if value_type.kind == "Int" else BOOLEAN, location=location)
            case "Str" | "uninterpreted":
                return self._build_string_domain(value_type, location)
            case "tuple" | "record":
                return build_op("product", *parts)
            case "variant":
                return build_op("product", build_op("interval", Const(1), Const(len(parts))), *parts)
        elements = build_op("functions", build_op("interval", Const(1), size), build_op("product", *parts))
        return build_op("product", build_op("interval", Const(0), size), elements)

    def _build_string_domain(self, value_type: ValueType, location: SourceLocation | None) -> Term:
        atoms = {atom for atom in self._atoms if type(atom) is not str or get_string_type(atom) == value_type}
        prefix, suffix = "fresh", "".join(f"_OF_{name}" for name in value_type.labels)
        while any(type(atom) is str and atom.startswith(prefix) for atom in atoms):
            prefix += "_"
        number = Symbol("number")
        name_parts: list[Term] = [Const(prefix), make_op("to_string", number), Const(suffix)]
        fresh_strings = Bind(
            "map",
            number,
            make_op("interval", Const(1), self._fresh_counts[value_type]),
            reduce(partial(make_op, "concatenate"), name_parts),
        )
        domain = make_op("union", Const(frozenset(atoms)), fresh_strings, location=location)
        self._string_domains.add(domain)
        return domain


def _iterate_atoms(value: Value) -> Iterator[Value]:
    if type(value) in (tuple, frozenset):
        for item in value:
            yield from _iterate_atoms(item)
    elif type(value) in (str, ModelValue):
        yield value


def _count_strings(value_type: ValueType, size: Term) -> Iterator[tuple[ValueType, Term]]:
    """Yield the type of each position of strings in `value_type`, and how many a value can have there."""
    if value_type.kind in _STRING_KINDS:
        yield value_type, Const(1)
    is_collection = value_type.kind in ("Set", "Seq", "function")
    for part in value_type.parts:
        for string_type, count in _count_strings(part, size):
            yield string_type, make_op("mul", size, count) if is_collection else count


def _decode_seed(value_type: ValueType, seed: Term, location: SourceLocation | None) -> Term:
    build_op = partial(make_op, location=location)

    def decode_parts(seeds: Term, first_index: int = 1) -> list[Term]:
        return [
            _decode_seed(part, build_op("apply", seeds, Const(index)), location)
            for index, part in enumerate(value_type.parts, first_index)
        ]

    head = build_op("apply", seed, Const(1))
    match value_type.kind:
        case "Int" | "Bool" | "Str" | "uninterpreted":
            return seed
        case "tuple":
            return build_op("tuple", *decode_parts(seed))
        case "record":
            return build_op("record", Const(value_type.labels), *decode_parts(seed))
        case "variant":
            *cases, result = (
                build_op("record", Const(("tag", "value")), Const(tag), payload)
                for tag, payload in zip(value_type.labels, decode_parts(seed, 2), strict=True)
            )
            variant: Term = result
            for index, case in enumerate(cases, 1):
                variant = If(build_op("eq", head, Const(index)), case, variant, location=location)
            return variant

    def decode_element(index: Term) -> list[Term]:
        return decode_parts(build_op("apply", build_op("apply", seed, Const(2)), index))

    def bind_index(kind: BindKind, build_body: Callable[[Symbol], Term]) -> Term:
        index = Symbol("index")
        return Bind(kind, index, build_op("interval", Const(1), head), build_body(index), location=location)

    elements = bind_index("function" if value_type.kind == "Seq" else "map", lambda i: decode_element(i)[0])
    if value_type.kind != "function":
        return elements
    key = Symbol("key")
    key_index = bind_index("choose", lambda index: build_op("eq", decode_element(index)[0], key))
    return Bind("function", key, elements, decode_element(key_index)[1], location=location)
