"""The data layout that the interpreter's kernel shares with its callers.

A *value ID* has 32 bits: a kind, then a payload. Kinds are numbered in TLC's order. Booleans, small integers,
and the strings and model values of the spec are immediate, so their IDs are in that order too. Other scalars
are *boxed*: only Python knows them. Sets and functions are hash-consed on a heap that all workers share, so
equal values have equal IDs. A set lists its elements in TLC's order. A function has the ID of its domain, and
lists its values in the order of that domain.

A *node* is an array of 64-bit words: the address of a handler, then the handler's fields. An *operand* is the
address of a node, or the address of a register plus 1. Each worker has its own copy of both.

A handler that cannot compute a result sets the `HAS_FAILED` flag and returns `NO_VALUE`. Nothing is stored
while the flag is set, and the caller repeats the whole evaluation with the reference evaluator.
"""

KIND_SHIFT = 29
PAYLOAD_MASK = (1 << KIND_SHIFT) - 1
MODEL_VALUE, BOOLEAN, INTEGER, STRING, SET, FUNCTION, INFINITE_SET = range(7)
BOXED = 1 << 28
TYPE_COUNT = 256  # The payload of a model value, modulo this, is its type.
UNTYPED = 0
NO_VALUE = 0
# A count of n solutions is `FALSE + n`, so a Boolean is also a count.
FALSE = BOOLEAN << KIND_SHIFT
TRUE = FALSE + 1
INTEGER_LIMIT = 1 << 27
ZERO = (INTEGER << KIND_SHIFT) + INTEGER_LIMIT
INT_SET, NAT_SET, STRING_SET = range(INFINITE_SET << KIND_SHIFT, (INFINITE_SET << KIND_SHIFT) + 3)

# The byte offsets in a heap object, whose payload is its own offset divided by `HEAP_ALIGNMENT`.
CHAIN, HASH, LENGTH, DOMAIN, ITEMS = range(0, 20, 4)
HEAP_ALIGNMENT = 8
MAX_LENGTH = 1 << 21  # The temporary copy of an object is on the stack.
MAX_SORTED_LENGTH = 1 << 15  # Sorting is by insertion.
# The byte offsets in the heap's header, which has a cache line for the counters and one for the rest.
HEAP_TOP, OBJECT_COUNT = 0, 8
HEAP_LIMIT, BUCKETS, BUCKET_MASK = 64, 72, 80
EMPTY_ITEMS = 112  # The items of an object of length 0.
# The header ends with the IDs of the sets 1..n, which are the domains of sequences.
INTERVALS, CACHED_INTERVAL_COUNT = 128, 1024
HEADER_BYTES = INTERVALS + 4 * CACHED_INTERVAL_COUNT

# The byte offsets in a worker's context.
HEAP, HAS_FAILED, CALLBACK, STACK_LIMIT, OUTPUT_TOP, OUTPUT_LIMIT, MEMO_TOP, MEMO_LIMIT = range(0, 64, 8)
CONTEXT_BYTES = 64
STACK_OVERFLOW = -1  # The `STACK_LIMIT` for the rest of a row that has exceeded it.
COMPARE_OPERATOR = 0  # The callback's index for the order of two scalars.

# The handlers in each module of this package. Each is cached apart, so a short run keeps its progress.
HANDLERS = {
    "entry_points": ("intern_items", "rehash_values", "run_rows"),
    "expressions": (
        *("fail_evaluation", "read_primed", "require_boolean", "evaluate_and", "evaluate_or", "evaluate_if"),
        *("evaluate_let", "evaluate_recursion", "evaluate_with_fallback", "evaluate_quantifier"),
        *("evaluate_choose", "evaluate_filter", "evaluate_map", "evaluate_function", "evaluate_fold"),
        *("evaluate_except",),
    ),
    "memoization": ("evaluate_once", "evaluate_cached", "evaluate_memoized", "evaluate_unmemoized"),
    "scalar_operators": (
        *("call_operator", "negate_boolean", "test_equality", "test_identity", "compute_arithmetic"),
        *("test_kind",),
    ),
    "set_operators": (
        *("test_membership", "test_subset", "build_set", "build_interval", "combine_sets", "flatten_sets"),
        *("build_record_set", "build_function_set", "build_powerset", "count_elements", "check_kinds"),
    ),
    "function_operators": (
        *("apply_function", "apply_to_constant", "get_function_domain", "build_function", "build_singleton"),
        *("merge_functions", "list_elements", "measure_sequence", "join_sequences", "slice_sequence"),
    ),
    "actions": (
        *("search_guard", "search_assign", "search_unchanged", "search_forall"),
        *("emit_solution", "test_assigned", "count_junction", "count_quantifier"),
    ),
    "symmetry": ("permute_value", "select_minimizers"),
}

# A memo table grows fourfold up to this size. From the smaller size on, it is disabled if hits are rare.
MAX_MEMO_ENTRIES, MIN_DISABLED_MEMO_ENTRIES = 1 << 18, 1 << 12
MEMO_RATIO_SCALE = 16  # The denominator of a table's affordable ratio of misses to hits.

# The variants of a handler.
ADD, SUBTRACT, MULTIPLY, DIVIDE, MODULO, LESS, LESS_OR_EQUAL = range(7)
# For `combine_sets`: which elements to keep.
ONLY_LEFT, ONLY_RIGHT, COMMON = 1, 2, 4
