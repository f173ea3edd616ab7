"""All lemmas of one or two literals that a set of states satisfies, less those that follow from others."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from smtmc.circuits.system.cubes import CubeEncoding

type Signatures = NDArray[np.uint64]


def find_binary_lemmas(cube_encoding: CubeEncoding, value_signatures: Signatures) -> list[int]:
    """Return the cubes to exclude. `value_signatures` has a row for each state bit, as a set of states."""

    def negate(cube_literal: int) -> int:
        return cube_encoding.field_masks[cube_encoding.get_field_index(cube_literal)] ^ cube_literal

    cubes: list[int] = []
    pairs: list[tuple[int, int]] = []
    representatives: dict[bytes, int] = {}
    signatures = []
    for cube_literal, signature in _generate_rare_literals(cube_encoding, value_signatures):
        if not signature.any():
            cubes.append(cube_literal)
        elif representative := representatives.get(signature.tobytes()):
            pairs += (cube_literal, negate(representative)), (negate(cube_literal), representative)
        else:
            representatives[signature.tobytes()] = cube_literal
            signatures.append(signature)
    literals = list(representatives.values())
    implies, excludes = _compute_reduced_relations(np.array(signatures))
    pairs += [(literals[first], negate(literals[second])) for first, second in np.argwhere(implies).tolist()]
    pairs += [(literals[first], literals[second]) for first, second in np.argwhere(excludes).tolist()]
    get_field_index = cube_encoding.get_field_index
    return cubes + [
        first | second for first, second in pairs if get_field_index(first) != get_field_index(second)
    ]


def _generate_rare_literals(
    cube_encoding: CubeEncoding, value_signatures: Signatures
) -> Iterator[tuple[int, Signatures]]:
    """Yield the rarer of `field = value` and its negation, by ascending frequency.

    A disjunction of two such literals can hold in all states only if one is the other's negation.
    """
    all_states = np.bitwise_or.reduce(value_signatures[: cube_encoding.offsets[1]])
    state_counts = np.bitwise_count(value_signatures).sum(axis=1).tolist()
    total_count, rare_literals = int(np.bitwise_count(all_states).sum()), {}
    for bit, (signature, count) in enumerate(zip(value_signatures, state_counts, strict=True)):
        field_mask = cube_encoding.field_masks[cube_encoding.field_index_by_bit[bit]]
        # The first state breaks a tie, so that equivalent literals get equal signatures.
        if 2 * count + int(signature[0] & 1) <= total_count:
            rare_literals[field_mask ^ 1 << bit] = count, signature
        elif field_mask != 1 << bit:
            rare_literals[1 << bit] = total_count - count, signature ^ all_states
    for cube_literal in sorted(rare_literals, key=lambda cube_literal: rare_literals[cube_literal][0]):
        yield cube_literal, rare_literals[cube_literal][1]


def _compute_reduced_relations(signatures: Signatures) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Return which row is a subset of which later row, and which are disjoint, in transitive reduction."""
    implies, excludes = np.zeros((2, len(signatures), len(signatures)), bool)
    for index, signature in enumerate(signatures):
        (words,) = signature.nonzero()
        intersections = signatures[index + 1 :].take(words, axis=1) & signature[words]
        implies[index, index + 1 :] = (intersections == signature[words]).all(axis=1)
        excludes[index, index + 1 :] = ~intersections.any(axis=1)
    # Products of floats use BLAS.
    implication_matrix = implies.astype(np.float32)
    is_implied = implication_matrix @ implication_matrix > 0
    is_excluded = implication_matrix @ (excludes | excludes.T) > 0
    return implies & ~is_implied, excludes & ~is_excluded & ~is_excluded.T
