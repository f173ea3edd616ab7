"""An abstract domain that says where inside a value a permuted model value may occur.

A shape is a set of paths. A path descends into a set's elements, a function's keys, a function's value at
one constant key, or its value at any key. The empty shape describes values that every permutation fixes.
"""

from collections.abc import Callable, Container, Iterable
from enum import Enum, auto

from smtmc.model.values import Fn, ModelValue, Value, get_entries


class Selector(Enum):
    ELEMENT = auto()
    KEY = auto()
    ANY_VALUE = auto()
    ANYWHERE = auto()


type PathStep = Selector | str | int
type PermutationShape = frozenset[tuple[PathStep, ...]]

FIXED: PermutationShape = frozenset()
PERMUTED: PermutationShape = frozenset({()})
UNKNOWN: PermutationShape = frozenset({(Selector.ANYWHERE,)})
# Larger shapes widen to UNKNOWN, so that a fixed-point iteration terminates.
_MAX_PATH_LENGTH = 12
_MAX_PATH_COUNT = 400


def join_shapes(shapes: Iterable[PermutationShape]) -> PermutationShape:
    joined = FIXED.union(*shapes)
    return UNKNOWN if joined >= UNKNOWN or len(joined) > _MAX_PATH_COUNT else joined


def nest_shape(step: PathStep, shape: PermutationShape) -> PermutationShape:
    """Return the shape of a value that has a value of `shape` at `step`."""
    if shape == UNKNOWN or any(len(path) == _MAX_PATH_LENGTH for path in shape):
        return UNKNOWN
    return frozenset((step, *path) for path in shape)


def _project_shape(shape: PermutationShape, is_selected: Callable[[PathStep], bool]) -> PermutationShape:
    if shape == UNKNOWN:
        return UNKNOWN
    return frozenset(path[1:] for path in shape if path and is_selected(path[0]))


def get_element_shape(shape: PermutationShape) -> PermutationShape:
    return _project_shape(shape, lambda step: step is Selector.ELEMENT)


def get_key_shape(shape: PermutationShape) -> PermutationShape:
    return _project_shape(shape, lambda step: step is Selector.KEY)


def get_value_shape(shape: PermutationShape, key: PathStep = Selector.ANY_VALUE) -> PermutationShape:
    """Return the shape of a function's value at `key`."""
    if key is Selector.ANY_VALUE:
        return _project_shape(shape, lambda step: step not in (Selector.ELEMENT, Selector.KEY))
    return _project_shape(shape, lambda step: step in (key, Selector.ANY_VALUE))


def make_set_shape(element: PermutationShape) -> PermutationShape:
    return nest_shape(Selector.ELEMENT, element)


def make_function_shape(key: PermutationShape, value: PermutationShape) -> PermutationShape:
    return join_shapes([nest_shape(Selector.KEY, key), nest_shape(Selector.ANY_VALUE, value)])


def make_step(key: Value) -> PathStep:
    return key if type(key) in (str, int) else Selector.ANY_VALUE


def compute_shape(value: Value, permuted_values: Container[Value]) -> PermutationShape:
    if type(value) is ModelValue:
        return PERMUTED if value in permuted_values else FIXED
    if type(value) is frozenset:
        return make_set_shape(join_shapes(compute_shape(item, permuted_values) for item in value))
    if type(value) not in (tuple, Fn):
        return FIXED
    return join_shapes(
        nest_shape(step, compute_shape(part, permuted_values))
        for key, item in get_entries(value)
        for step, part in ((Selector.KEY, key), (make_step(key), item))
    )
