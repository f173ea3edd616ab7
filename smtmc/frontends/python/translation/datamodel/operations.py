"""The operand types for which each operation is translated. Any other combination is refused.

An operation is named by its operator, its function, or a dot and its method. A listed combination may still
be refused for its values, as `tuple(a_set)` is for the order of the elements. Operations on the items of a
collection are looked up in turn. test_python_operations.py compares every entry with CPython.
"""

from collections.abc import Sequence
from functools import cache
from itertools import permutations
from typing import Literal

from smtmc.frontends.python.translation.core.operand_types import OperandType as T

NO_TYPES = T(0)
ANY = ~NO_TYPES
INTEGERS = T.BOOL | T.INT | T.INT_ENUM
STRINGS = T.STR | T.STR_ENUM
TUPLES = T.TUPLE | T.NAMED_TUPLE
BINARIES = T.BYTES | T.BYTEARRAY
SETS = T.FROZENSET | T.SET
DICTS = T.DICT | T.FROZENDICT
CLASSES = T.CLASS | T.ENUM_CLASS
CALLABLES = T.FUNCTION | CLASSES
MUTABLES = T.LIST | T.SET | T.BYTEARRAY
BYTE_PATTERNS = BINARIES | INTEGERS
SEQUENCES = TUPLES | BINARIES | T.LIST
# These support no arithmetic, subscript or iteration.
ATOMS = T.NONE | T.ENUM | T.DATACLASS
SCALARS = ATOMS | INTEGERS
DATA = SCALARS | STRINGS | SEQUENCES | SETS
OVERLOADED = T.CUSTOM_ENUM | T.CUSTOM_RECORD
IMMUTABLES = DATA & ~MUTABLES
HASHABLES = IMMUTABLES | OVERLOADED
NEW_KEYS = IMMUTABLES | CLASSES | T.SENTINEL
KEYS = HASHABLES | CALLABLES | T.SENTINEL | T.OTHER
SINGLETONS = T.NONE | T.BOOL | T.ENUM | T.INT_ENUM | T.STR_ENUM | T.CUSTOM_ENUM | T.SENTINEL | CLASSES
REVERSIBLES = SEQUENCES | DICTS | T.STR | T.RANGE | T.DICT_VIEW | T.ENUM_CLASS
ITERABLES = REVERSIBLES | SETS | T.ITERATOR
BYTE_ITERABLES = ITERABLES & ~T.STR
# The translation does not track the class of a function, an iterator or a dict view.
INSTANCES = ANY & ~(T.FUNCTION | T.ITERATOR | T.DICT_VIEW)
SLICE_BOUNDS = INTEGERS | T.NONE
KEY_FUNCTIONS = CALLABLES | T.NONE


class Signature:
    """`variadic` is for further positional operands, and `fields` for keywords that name a record's fields.

    Every keyword is optional.
    """

    def __init__(self, *positional: T, variadic: T = NO_TYPES, fields: T = NO_TYPES, **keywords: T) -> None:
        self.positional, self.variadic, self.fields, self.keywords = positional, variadic, fields, keywords

    def accepts_types(self, positional: Sequence[T], keywords: Sequence[tuple[str, T]]) -> bool:
        expected = [*self.positional, *[self.variadic] * (len(positional) - len(self.positional))]
        return (
            len(positional) == len(expected)
            and all(actual in allowed for actual, allowed in zip(positional, expected, strict=True))
            and all(actual in self.keywords.get(name, self.fields) for name, actual in keywords)
        )


def _build_table(rows: dict[str, list[Signature]]) -> dict[str, list[Signature]]:
    """Expand each key of `rows`, which has the names of several operations, separated by spaces."""
    return {name: signatures for names, signatures in rows.items() for name in names.split()}


def _pair_within(*groups: T) -> list[Signature]:
    return [Signature(group, group) for group in groups]


def _pair_across(*groups: T) -> list[Signature]:
    return [Signature(*pair) for pair in permutations(groups, 2)]


TRANSLATED = _build_table(
    {
        # Operators
        "+": _pair_within(INTEGERS, T.STR, TUPLES, T.LIST, BINARIES),
        "- & ^": _pair_within(INTEGERS, SETS),
        "|": _pair_within(INTEGERS, SETS, DICTS),
        "*": [Signature(INTEGERS | SEQUENCES, INTEGERS), Signature(T.INT, SEQUENCES)],
        "// % ** << >>": _pair_within(INTEGERS),
        "unary- unary+ unary~": [Signature(INTEGERS)],
        "< <= > >=": _pair_within(INTEGERS, SETS, TUPLES, T.DATACLASS),
        "==": [
            *_pair_within(DATA | OVERLOADED, DICTS | T.NONE),
            *_pair_within(T.SENTINEL | T.OBJECT),
            *_pair_across(T.SENTINEL | T.OBJECT, IMMUTABLES),
        ],
        "is": [
            *_pair_within(SINGLETONS, MUTABLES | T.DICT | T.OBJECT),
            *_pair_across(SINGLETONS, ~SINGLETONS),
        ],
        "in": [
            Signature(DATA | OVERLOADED, TUPLES | T.LIST | T.ITERATOR),
            Signature(T.SENTINEL | T.OBJECT, T.TUPLE | T.LIST),
            Signature(T.SENTINEL, SETS),
            Signature(BYTE_PATTERNS, BINARIES),
            Signature(ANY & ~T.ITERATOR, T.OBJECT),
            Signature(CLASSES, T.TUPLE | T.LIST | SETS),
            Signature(HASHABLES, SETS | T.DICT_VIEW),
            Signature(KEYS, DICTS),
            Signature(INTEGERS | T.NONE, T.RANGE),
        ],
        # On an immutable target, an in-place operator is the binary operator.
        "+=": [Signature(T.LIST, ITERABLES), Signature(T.BYTEARRAY, BINARIES)],
        "*=": [Signature(T.LIST | T.BYTEARRAY, INTEGERS)],
        "-= &= ^=": [Signature(T.SET, SETS)],
        "|=": [Signature(T.SET, SETS), Signature(T.DICT, DICTS)],
        "{**}": [Signature(DICTS)],
        # Subscripts
        "[]": [Signature(SEQUENCES, INTEGERS), Signature(DICTS, KEYS), Signature(T.OBJECT, ANY)],
        "[::]": [Signature(SEQUENCES, SLICE_BOUNDS, SLICE_BOUNDS, SLICE_BOUNDS)],
        "[]=": [
            Signature(T.LIST, INTEGERS, ANY),
            Signature(T.BYTEARRAY, INTEGERS, INTEGERS),
            Signature(T.DICT | T.OBJECT, NEW_KEYS, ANY),
        ],
        "del[]": [Signature(T.LIST | T.BYTEARRAY, INTEGERS), Signature(T.DICT | T.OBJECT, NEW_KEYS)],
        "[::]=": [Signature(T.LIST | T.BYTEARRAY, T.INT | T.NONE, T.INT | T.NONE, SEQUENCES)],
        "[:]= .extend": [Signature(T.LIST, ITERABLES), Signature(T.BYTEARRAY, BYTE_ITERABLES)],
        # Conversions. `bool` is also each condition, `iter` each iteration, and `byte` each item of bytes.
        "bool": [Signature(), Signature(DATA | DICTS | CALLABLES | OVERLOADED | T.SENTINEL | T.OBJECT)],
        "int": [Signature(), Signature(INTEGERS)],
        "byte abs": [Signature(INTEGERS)],
        "tuple list frozenset set": [Signature(), Signature(ITERABLES)],
        "bytes bytearray": [Signature(), Signature(BYTE_ITERABLES | T.INT)],
        "dict frozendict": [
            Signature(fields=IMMUTABLES),
            Signature(DICTS | T.TUPLE | T.LIST | T.ITERATOR | T.DICT_VIEW | T.OBJECT, fields=T.INT),
        ],
        "Enum": [Signature(T.ENUM_CLASS, DATA | T.CUSTOM_ENUM)],
        # Functions
        "iter": [Signature(ITERABLES | T.OBJECT)],
        "any all pairwise": [Signature(ITERABLES)],
        "len": [Signature(SEQUENCES | SETS | DICTS | T.STR | T.OBJECT)],
        "divmod pow": _pair_within(INTEGERS),
        "range": [Signature(INTEGERS), Signature(INTEGERS, INTEGERS), Signature(INTEGERS, INTEGERS, T.INT)],
        "reduce": [
            Signature(T.FUNCTION, SEQUENCES | T.ITERATOR),
            Signature(T.FUNCTION, SEQUENCES | T.ITERATOR, IMMUTABLES),
        ],
        "bisect_left bisect_right": [Signature(T.TUPLE | T.LIST, T.INT | T.TUPLE)],
        "insort_right heappush": [Signature(T.LIST, T.INT | T.TUPLE)],
        "heappop .reverse": [Signature(T.LIST)],
        "type": [Signature(INSTANCES)],
        "isinstance": [Signature(INSTANCES, CLASSES | T.UNION | T.TUPLE)],
        "next": [Signature(T.ITERATOR), Signature(T.ITERATOR, ANY)],
        "reversed": [Signature(REVERSIBLES)],
        "enumerate": [Signature(ITERABLES, start=INTEGERS), Signature(ITERABLES, INTEGERS)],
        "zip": [Signature(variadic=ITERABLES, strict=T.BOOL)],
        "map": [Signature(CALLABLES, ITERABLES)],
        "filter": [Signature(KEY_FUNCTIONS, ITERABLES)],
        "sorted": [Signature(ITERABLES, key=KEY_FUNCTIONS, reverse=T.BOOL | T.INT)],
        "sum": [
            Signature(ITERABLES, start=INTEGERS | T.TUPLE | T.LIST),
            Signature(ITERABLES, INTEGERS | T.TUPLE | T.LIST),
        ],
        "max min": [
            Signature(ITERABLES, key=KEY_FUNCTIONS, default=ANY),
            Signature(SCALARS, SCALARS, variadic=SCALARS, key=KEY_FUNCTIONS),
            Signature(TUPLES, TUPLES, variadic=TUPLES, key=KEY_FUNCTIONS),
            *(Signature(group, group, key=KEY_FUNCTIONS) for group in (STRINGS, SETS, T.LIST, T.BYTES)),
        ],
        "int.from_bytes": [
            Signature(SEQUENCES, byteorder=T.STR, signed=T.BOOL),
            Signature(SEQUENCES, T.STR, signed=T.BOOL),
        ],
        "dataclasses.replace": [Signature(T.DATACLASS | T.CUSTOM_RECORD, fields=ANY)],
        "copy.replace": [Signature(T.DATACLASS | T.NAMED_TUPLE | T.CUSTOM_RECORD, fields=ANY)],
        # Methods. The first operand is the receiver.
        "._replace": [Signature(T.NAMED_TUPLE | T.CUSTOM_RECORD, fields=ANY)],
        ".to_bytes": [
            Signature(INTEGERS, length=T.INT, byteorder=T.STR, signed=T.BOOL),
            Signature(INTEGERS, T.INT, byteorder=T.STR, signed=T.BOOL),
            Signature(INTEGERS, T.INT, T.STR, signed=T.BOOL),
        ],
        ".bit_length .bit_count": [Signature(INTEGERS)],
        ".count": [Signature(TUPLES | T.LIST, DATA | OVERLOADED), Signature(BINARIES, T.INT)],
        ".index": [
            Signature(TUPLES | T.LIST, DATA | OVERLOADED | T.SENTINEL | T.OBJECT),
            Signature(BINARIES, BYTE_PATTERNS),
            Signature(BINARIES, BYTE_PATTERNS, T.INT),
        ],
        ".find": [Signature(BINARIES, BYTE_PATTERNS), Signature(BINARIES, BYTE_PATTERNS, T.INT)],
        ".startswith .endswith": _pair_within(BINARIES),
        ".partition": _pair_within(T.BYTES),
        ".join": [Signature(BINARIES, T.TUPLE | T.LIST | T.ITERATOR)],
        ".sort": [Signature(T.LIST, key=KEY_FUNCTIONS, reverse=T.BOOL)],
        ".clear": [Signature(MUTABLES | T.DICT)],
        ".append": [Signature(T.LIST, ANY), Signature(T.BYTEARRAY, INTEGERS)],
        ".insert": [Signature(T.LIST, INTEGERS, ANY), Signature(T.BYTEARRAY, INTEGERS, INTEGERS)],
        ".pop": [
            Signature(T.LIST | T.BYTEARRAY),
            Signature(T.LIST | T.BYTEARRAY, INTEGERS),
            Signature(T.DICT, NEW_KEYS),
            Signature(T.DICT, NEW_KEYS, ANY),
        ],
        ".remove": [
            Signature(T.LIST, DATA | OVERLOADED | T.SENTINEL | T.OBJECT),
            Signature(T.BYTEARRAY, INTEGERS),
            Signature(T.SET, IMMUTABLES),
        ],
        ".copy": [Signature(MUTABLES | T.DICT)],
        ".add .discard": [Signature(T.SET, HASHABLES | T.SENTINEL)],
        ".update": [Signature(T.SET, ITERABLES), Signature(T.DICT, DICTS | T.TUPLE | T.LIST | T.ITERATOR)],
        ".setdefault": [Signature(T.DICT, NEW_KEYS), Signature(T.DICT, NEW_KEYS, ANY & ~T.ITERATOR)],
        ".popitem": [Signature(T.DICT)],
        ".union .difference": [Signature(SETS, variadic=ITERABLES)],
        ".intersection .isdisjoint .issubset .issuperset": [Signature(SETS, ITERABLES)],
        ".get": [Signature(DICTS, KEYS), Signature(DICTS, KEYS, ANY)],
        ".keys .values .items": [Signature(DICTS)],
    }
)

# These raise for all values, and are translated as an exception. Refusing them would refuse code such as
# `x + 1` on a field that is None only in states where that code does not run.
RAISING = _build_table(
    {
        "+": [*_pair_across(INTEGERS, STRINGS, TUPLES, SETS, ATOMS), *_pair_within(SETS, ATOMS)],
        "- & | ^": [*_pair_across(INTEGERS, SETS, STRINGS | TUPLES | ATOMS), *_pair_within(ATOMS)],
        "*": [*_pair_across(INTEGERS, SETS | ATOMS), *_pair_within(ATOMS)],
        "// ** << >>": [*_pair_across(INTEGERS, DATA & ~INTEGERS), *_pair_within(ATOMS)],
        "%": [Signature(INTEGERS, DATA & ~INTEGERS), Signature(ATOMS | TUPLES | SETS, SCALARS)],
        "unary- unary+ unary~ abs": [Signature(DATA & ~INTEGERS)],
        "byte": [Signature(IMMUTABLES & ~INTEGERS)],
        "< <= > >=": [
            *_pair_across(INTEGERS, STRINGS, TUPLES, SETS, T.DATACLASS, T.NONE | T.ENUM),
            *_pair_within(T.NONE | T.ENUM),
        ],
        "in": [Signature(DATA, SCALARS)],
        "+= .extend": [Signature(T.LIST, SCALARS)],
        ".update": [Signature(T.SET, SCALARS)],
        "[]": [Signature(SCALARS | SETS, DATA), Signature(SEQUENCES, DATA & ~INTEGERS)],
        "[::]": [Signature(SCALARS, *[T.INT | T.NONE] * 3)],
        "[]= .insert": [Signature(T.LIST, ATOMS, DATA), Signature(T.BYTEARRAY, T.INT, ATOMS)],
        ".pop": [Signature(T.LIST | T.BYTEARRAY, ATOMS)],
        ".append": [Signature(T.BYTEARRAY, ATOMS)],
        ".union .difference .intersection .isdisjoint .issubset .issuperset": [Signature(SETS, SCALARS)],
        "int": [Signature(ATOMS | TUPLES | SETS)],
        "iter any all pairwise len reversed": [Signature(SCALARS)],
        "enumerate sum": [Signature(SCALARS, start=T.INT), Signature(SCALARS, T.INT)],
        "sorted": [Signature(SCALARS, key=T.FUNCTION, reverse=T.BOOL)],
        "max min": [Signature(SCALARS, key=T.FUNCTION, default=T.INT | T.NONE)],
        "map filter": [Signature(T.FUNCTION, SCALARS)],
        "tuple list frozenset set": [Signature(SCALARS)],
        "bytes bytearray": [Signature(ATOMS)],
        "range": [Signature(ATOMS), *_pair_across(INTEGERS, ATOMS)],
        "divmod": _pair_across(INTEGERS, ATOMS),
        "zip": _pair_across(T.NONE, SEQUENCES),
        "dataclasses.replace": [Signature(DATA & ~T.DATACLASS, fields=DATA)],
        "copy.replace": [Signature(DATA & ~(T.DATACLASS | T.NAMED_TUPLE), fields=DATA)],
    }
)


@cache
def get_support(
    name: str, positional: tuple[T, ...], keywords: tuple[tuple[str, T], ...]
) -> Literal["translated", "raising", "unlisted"]:
    def is_listed(table: dict[str, list[Signature]]) -> bool:
        return any(signature.accepts_types(positional, keywords) for signature in table.get(name, ()))

    return "translated" if is_listed(TRANSLATED) else "raising" if is_listed(RAISING) else "unlisted"
