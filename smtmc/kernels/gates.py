# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""The kernel that runs a `Program`. A register holds one bit of each of 512 rows, one row in each lane."""

import numpy as np

from smtmc.kernels.constants import (
    ENABLED,
    FIRST_INPUT,
    FLIPS,
    LANE_COUNT,
    OCCUPIED,
    TAKEN,
    VECTOR_BYTES,
    VECTOR_WORDS,
)
from smtmc.kernels.intrinsics import (
    compile_inline,
    count_bits,
    exchange_blocks,
    find_lowest_bit,
    patch_vector,
    store_conjunction,
    store_difference,
    store_masked,
)

_ONE, _ALL_ONES = np.uint64(1), np.uint64(2**64 - 1)


@compile_inline
def _load_rows(rows, start, row_count, width, registers):
    """Transpose `row_count` rows from index `start` into the input registers."""
    base = np.int64(registers.ctypes.data)
    for word_index in range(VECTOR_WORDS):
        occupied_count = min(max(row_count - 64 * word_index, 0), 64)
        registers[OCCUPIED, word_index] = (
            _ALL_ONES if occupied_count == 64 else (_ONE << np.uint64(occupied_count)) - _ONE
        )
        registers[ENABLED, word_index] = 0
    for word in range(width):
        first = FIRST_INPUT + 64 * word
        for lane in range(row_count):
            registers[np.uint64(first + (lane & 63)), np.uint64(lane >> 6)] = rows[
                np.uint64(start + lane), np.uint64(word)
            ]
        shift, mask = 32, np.uint64(2**32 - 1)
        while shift:
            row = 0
            while row < 64:
                upper = base + (first + row) * VECTOR_BYTES
                exchange_blocks((upper, upper + shift * VECTOR_BYTES, shift, mask))
                row = (row + shift + 1) & ~shift
            shift >>= 1
            mask ^= mask << np.uint64(shift)


@compile_inline
def _set_choices(digits, first, last, pattern, registers):
    """Decode the mixed-radix number `pattern` into the registers of `digits[first:last]`."""
    for index in range(last - 1, first - 1, -1):
        radix, register, bit_count = digits[index, 0], digits[index, 1], digits[index, 2]
        pattern, digit = pattern // radix, pattern % radix
        for bit in range(bit_count):
            for word_index in range(VECTOR_WORDS):
                registers[register + bit, word_index] = _ALL_ONES if digit >> bit & 1 else np.uint64(0)


@compile_inline
def _count_lanes(registers, register):
    total = 0
    for word_index in range(VECTOR_WORDS):
        total += count_bits((registers[register, word_index],))
    return total


def run_program(program, registers, offsets, output_rows, origins, rows, step_counts, quotas, hits):
    """Write each row's successors to `output_rows`, and their row and rule indices to `origins`.

    Add each rule's multiplicity to `step_counts`. Append (bad state, row, choice pattern) to `hits` while the
    bad state's entry in `quotas` is positive. Return the successor count, or -1 if `output_rows` is too
    small. Rows are copied in whole vectors, so `rows` and `output_rows` must each be followed by one vector
    of padding.
    """
    (
        gates,
        segments,
        digits,
        rules,
        multiplicities,
        flips,
        keep_masks,
        set_masks,
        bad_states,
        width,
        carried_words,
    ) = program
    base, source, target = (
        np.int64(registers.ctypes.data),
        np.int64(rows.ctypes.data),
        np.int64(output_rows.ctypes.data),
    )
    taken_address, flips_address = base + TAKEN * VECTOR_BYTES, base + FLIPS * VECTOR_BYTES
    row_bytes, output_bytes, mask_bytes = 8 * rows.shape[1], 8 * output_rows.shape[1], 8 * keep_masks.shape[1]
    successor_words = output_rows.shape[1] - carried_words
    output_count = hit_count = 0
    for start in range(0, len(rows), LANE_COUNT):
        _load_rows(rows, start, min(LANE_COUNT, len(rows) - start), width, registers)
        for segment in range(1, len(segments)):
            begin, end = segments[segment - 1], segments[segment]
            for pattern in range(end[4]):
                _set_choices(digits, begin[1], end[1], pattern, registers)
                for index in range(np.uint64(begin[0]), np.uint64(end[0])):
                    store_conjunction((base, base + gates[index, 0], gates[index, 1], gates[index, 2]))
                for bad_state in range(begin[3], end[3]):
                    if quotas[bad_state] and store_masked(
                        (base, taken_address, bad_states[bad_state], 2 * OCCUPIED)
                    ):
                        for lane in range(LANE_COUNT):
                            if (
                                quotas[bad_state]
                                and registers[TAKEN, lane >> 6] >> np.uint64(lane & 63) & _ONE
                            ):
                                hits[hit_count, 0], hits[hit_count, 1], hits[hit_count, 2] = (
                                    bad_state,
                                    start + lane,
                                    pattern,
                                )
                                hit_count += 1
                                quotas[bad_state] -= 1
                for index in range(begin[2], end[2]):
                    if not store_masked((base, taken_address, rules[index, 0], 2 * OCCUPIED)):
                        continue
                    rule_index = rules[index, 6]
                    for word_index in range(VECTOR_WORDS):
                        registers[ENABLED, word_index] |= registers[TAKEN, word_index]
                    for bit in range(rules[index, 3] - rules[index, 2]):
                        store_masked((base, flips_address, multiplicities[rules[index, 2] + bit], 2 * TAKEN))
                        step_counts[rule_index] += _count_lanes(registers, FLIPS) << bit
                    emitting_words = store_masked((base, taken_address, rules[index, 1], 2 * OCCUPIED))
                    if emitting_words and output_count + LANE_COUNT > len(output_rows):
                        return -1
                    keep_mask = np.int64(keep_masks.ctypes.data) + index * mask_bytes
                    set_mask = np.int64(set_masks.ctypes.data) + index * mask_bytes
                    for word_index in range(VECTOR_WORDS if emitting_words else 0):
                        offsets[word_index] = output_count
                        lanes = registers[TAKEN, word_index]
                        while lanes:
                            row = start + 64 * word_index + find_lowest_bit((lanes,))
                            lanes &= lanes - _ONE
                            child, parent = target + output_count * output_bytes, source + row * row_bytes
                            for offset in range(0, mask_bytes, VECTOR_BYTES):
                                patch_vector(
                                    (
                                        child + offset,
                                        parent + min(offset, row_bytes),
                                        keep_mask + offset,
                                        set_mask + offset,
                                    )
                                )
                            for word in range(carried_words):
                                output_rows[output_count, successor_words + word] = rows[row, word]
                            origins[np.uint64(output_count), 0], origins[np.uint64(output_count), 1] = (
                                row,
                                rule_index,
                            )
                            output_count += 1
                    for flip in range(rules[index, 4], rules[index, 5] if emitting_words else 0):
                        changed_words = np.uint64(
                            store_difference(
                                (base, flips_address, flips[flip, 0], flips[flip, 1], taken_address)
                            )
                        )
                        column, mask = np.uint64(flips[flip, 2] >> 6), _ONE << np.uint64(flips[flip, 2] & 63)
                        while changed_words:
                            word_index = find_lowest_bit((changed_words,))
                            changed_words &= changed_words - _ONE
                            lanes, taken_lanes = registers[FLIPS, word_index], registers[TAKEN, word_index]
                            while lanes:
                                rank = count_bits((taken_lanes & (lanes - _ONE) & ~lanes,))
                                output_rows[np.uint64(offsets[word_index] + rank), column] ^= mask
                                lanes &= lanes - _ONE
    return output_count
