"""Integers as sets of bit indices."""


def get_bit_indices(mask: int) -> list[int]:
    """Return the indices of the set bits of the non-negative `mask`, in ascending order."""
    indices = []
    while mask:
        indices.append(index := mask.bit_length() - 1)
        mask ^= 1 << index
    indices.reverse()
    return indices
