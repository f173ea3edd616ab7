"""Candidate symmetries: permutations of model values, applied to the bits of a cube.

They only propose lemmas. A solver verifies each image before it is used.
"""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise

from smtmc.circuits.layout.cells import StateField
from smtmc.circuits.system.transition_system import TransitionSystem
from smtmc.invariants.tuning import TUNING
from smtmc.model.bit_masks import get_bit_indices
from smtmc.model.values import Fn, ModelValue, Value, permute_value

# Returns the image of a cube, or None if the target layout cannot represent it.
type CubeMapping = Callable[[int], int | None]
type Permutation = dict[Value, Value]


def generate_cube_permutations(system: TransitionSystem) -> list[CubeMapping]:
    """Return generators of the permutations of the model values that have the same roles in the layout."""
    fields = system.circuit.layout.fields
    transpositions = [
        {first: second, second: first}
        for group in _group_model_values(fields)
        for first, second in pairwise(group)
    ]
    return [make_cube_mapping(system, system, transposition) for transposition in transpositions]


def generate_orbit(
    cube: int, symmetries: list[CubeMapping], is_accepted: Callable[[int], bool]
) -> Iterator[int]:
    """Yield the other images of `cube` that can be reached through accepted ones, up to a limit."""
    orbit, tried_cubes = [cube], {cube}
    for member in orbit:
        for apply_symmetry in symmetries:
            if (image := apply_symmetry(member)) is not None and image not in tried_cubes:
                tried_cubes.add(image)
                if len(orbit) < TUNING.max_symmetric_lemmas and is_accepted(image):
                    orbit.append(image)
                    yield image


def _group_model_values(fields: list[StateField]) -> list[list[ModelValue]]:
    """Group the model values by their roles in `fields`."""
    roles: dict[ModelValue, set[object]] = {}
    for field in fields:
        for part_index, part in enumerate((field.path[1:], field.detail, frozenset(field.values))):
            for value, access_path in find_model_values(part, ()):
                roles.setdefault(value, set()).add((field.path[0], field.role, part_index, access_path))
    groups: dict[frozenset[object], list[ModelValue]] = {}
    for value in sorted(roles, key=repr):
        groups.setdefault(frozenset(roles[value]), []).append(value)
    return list(groups.values())


def find_model_values(
    value: Value, access_path: tuple[object, ...]
) -> Iterator[tuple[ModelValue, tuple[object, ...]]]:
    """Yield each model value in `value`, with the permutation-invariant part of its access path."""
    if type(value) is ModelValue:
        yield value, access_path
    elif type(value) is Fn:
        for key, item in value.items():
            yield from find_model_values(key, (*access_path, None))
            yield from find_model_values(item, (*access_path, key if type(key) is str else ""))
    elif type(value) in (tuple, frozenset):
        for item in value:
            yield from find_model_values(item, (*access_path, 0))


def make_cube_mapping(
    source_system: TransitionSystem, target_system: TransitionSystem, permutation: Permutation
) -> CubeMapping:
    """Return a mapping of cubes between two systems. An empty `permutation` only changes the layout."""
    cube_encoding, fields = source_system.cube_encoding, source_system.circuit.layout.fields
    target_fields = {
        (field.path, field.role, field.detail): field for field in target_system.circuit.layout.fields
    }

    @cache
    def map_literal(cube_literal: int) -> int | None:
        if cube_encoding.get_field_index(cube_literal) >= len(fields):
            return None
        field = fields[cube_encoding.get_field_index(cube_literal)]
        target_field = target_fields.get(
            (permute_value(field.path, permutation), field.role, permute_value(field.detail, permutation))
        )
        if target_field is None:
            return None
        value_indices = get_bit_indices(
            (cube_encoding.field_masks[field.index] ^ cube_literal) >> cube_encoding.offsets[field.index]
        )
        allowed_values = {
            permute_value(field.values[value_index], permutation) for value_index in value_indices
        }
        excluded_values = sum(
            1 << value_index
            for value_index, field_value in enumerate(target_field.values)
            if field_value not in allowed_values
        )
        return (
            None
            if allowed_values.isdisjoint(target_field.values)
            else excluded_values << target_system.cube_encoding.offsets[target_field.index]
        )

    def map_cube(cube: int) -> int | None:
        cube_image = 0
        for cube_literal in cube_encoding.split_cube(cube):
            if (literal_image := map_literal(cube_literal)) is None:
                return None
            cube_image |= literal_image
        return cube_image

    return map_cube
