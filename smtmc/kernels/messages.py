# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""The kernel that delivers messages. `engines.bfs.messages.tables` describes its rows and its tables."""

import numpy as np

from smtmc.kernels.constants import MISSING_COPY, MISSING_EFFECT, MISSING_REACTION, TOO_MANY_MESSAGES
from smtmc.kernels.intrinsics import compile_inline, count_bits, find_lowest_bit


@compile_inline
def _has_bit(rows, row, bit):
    return rows[row, bit >> 6] >> (bit & 63) & 1


@compile_inline
def _flip_bit(rows, row, bit):
    rows[row, bit >> 6] ^= 1 << (bit & 63)


@compile_inline
def _add_request(requests, counts, kind, row, first, second):
    request = requests[counts[1]]
    request[0], request[1], request[2], request[3] = kind, row, first, second
    counts[1] += 1


def deliver_messages(rows, columns, tables, settings, output, requests, counts):
    """For each of `rows`, write its successors to `output`, or else requests for the table entries it lacks.

    `columns` is a view of `rows` in half words. `counts` gets the numbers of successors and of requests.
    Return the number of rows done, which is less than all if one of the two arrays could overflow.
    """
    node_masks, receivers, next_copies, skipped_masks, reaction_indices, reactions, sent_bits, effects = (
        tables
    )
    first_word, max_messages, consumes_messages = settings
    successors, successor_columns, sources = output
    node_count, width = len(node_masks), rows.shape[1]
    counts[0] = counts[1] = 0
    for row in range(len(rows)):
        first_successor, first_request = counts[0], counts[1]
        # A row has at most one successor and two requests for each bit.
        if first_successor + 64 * width > len(successors) or first_request + 128 * width > len(requests):
            return row
        for node in range(node_count):
            message_count = 0
            for word in range(first_word, width):
                message_count += count_bits((rows[row, word] & node_masks[node, word],))
            if message_count > max_messages:
                _add_request(requests, counts, TOO_MANY_MESSAGES, row, 0, 0)
        for word in range(first_word, width):
            candidates = rows[row, word]
            for node in range(node_count):
                candidates &= ~skipped_masks[columns[row, node], word]
            while candidates:
                bit = 64 * word + np.int64(find_lowest_bit((candidates,)))
                candidates &= candidates - 1
                node = receivers[bit]
                reaction = reaction_indices[columns[row, node], bit]
                if not reaction:
                    _add_request(requests, counts, MISSING_REACTION, row, columns[row, node], bit)
                    continue
                target = counts[0]
                counts[0] += 1
                sources[target] = row
                for index in range(width):
                    successors[target, index] = rows[row, index]
                successor_columns[target, node], effect = reactions[reaction, 0], reactions[reaction, 1]
                if effect >= 0:
                    shared = effects[columns[row, node_count], effect] - 1
                    successor_columns[target, node_count] = shared
                    if shared < 0:
                        _add_request(requests, counts, MISSING_EFFECT, row, columns[row, node_count], effect)
                if consumes_messages:
                    while next_copies[bit] and _has_bit(rows, row, next_copies[bit]):
                        bit = np.int64(next_copies[bit])
                    _flip_bit(successors, target, bit)
                for index in range(reactions[reaction, 2], reactions[reaction, 3]):
                    bit = np.int64(sent_bits[index])
                    while _has_bit(successors, target, bit) and next_copies[bit]:
                        bit = np.int64(next_copies[bit])
                    if not _has_bit(successors, target, bit):
                        _flip_bit(successors, target, bit)
                    elif consumes_messages:
                        _add_request(requests, counts, MISSING_COPY, row, bit, 0)
                        break
        if counts[1] > first_request:
            counts[0] = first_successor
    return len(rows)
