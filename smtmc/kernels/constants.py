"""The constants that the kernels share with their callers."""

VECTOR_WORDS = 8
VECTOR_BYTES = 8 * VECTOR_WORDS
LANE_COUNT = 64 * VECTOR_WORDS
# Reserved registers: zero, the lanes that hold a row, those where some guard has held, and two temporaries.
ZERO, OCCUPIED, ENABLED, TAKEN, FLIPS, FIRST_INPUT = range(6)
CHUNK_ROWS = 512  # A thread reserves this many rows of the table at a time.
PREFETCH_DISTANCE = 16  # An index entry, then its row, is prefetched this many rows before its use.
PREFETCH_BUFFER_SIZE = 4 * PREFETCH_DISTANCE

# The kinds of request from `messages.deliver_messages`.
MISSING_REACTION, MISSING_EFFECT, MISSING_COPY, TOO_MANY_MESSAGES = range(4)
