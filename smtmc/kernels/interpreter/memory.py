# mypy: allow-untyped-defs, allow-untyped-calls, allow-untyped-decorators
"""Raw memory access, indirect calls, and the fields of nodes and values. All arguments are 64-bit words."""

from llvmlite import ir
from numba import njit, types

from smtmc.kernels.interpreter.layout import (
    CALLBACK,
    DOMAIN,
    FALSE,
    HAS_FAILED,
    HEAP,
    HEAP_ALIGNMENT,
    ITEMS,
    KIND_SHIFT,
    LENGTH,
    NO_VALUE,
    PAYLOAD_MASK,
)
from smtmc.kernels.intrinsics import define_intrinsic

_I32, _I64 = ir.IntType(32), ir.IntType(64)


def _make_compiler(is_inline):
    def compile_function(function):
        signature = (types.int64,) * function.__code__.co_argcount
        options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
        return njit(signature, forceinline=is_inline, error_model="numpy", **options)(function)

    return compile_function


compile_inline, compile_routine = _make_compiler(True), _make_compiler(False)


@define_intrinsic(types.int64, types.int64)
def load_word(builder, address):
    return builder.load(builder.inttoptr(address, _I64.as_pointer()), typ=_I64)


@define_intrinsic(types.void, types.int64, types.int64)
def store_word(builder, address, word):
    builder.store(word, builder.inttoptr(address, _I64.as_pointer()))


@define_intrinsic(types.int64, types.int64, types.int64)
def load_id(builder, array, index):
    """Load the 32-bit entry at `index` of `array`."""
    address = builder.add(array, builder.shl(index, _I64(2)))
    return builder.zext(builder.load(builder.inttoptr(address, _I32.as_pointer()), typ=_I32), _I64)


@define_intrinsic(types.void, types.int64, types.int64, types.uint32)
def store_id(builder, array, index, entry):
    builder.store(entry, builder.inttoptr(builder.add(array, builder.shl(index, _I64(2))), _I32.as_pointer()))


@define_intrinsic(types.int64, types.int64)
def allocate_ids(builder, count):
    """Return the address of `count` 32-bit entries on the stack of the calling function."""
    return builder.ptrtoint(builder.alloca(_I32, count), _I64)


@define_intrinsic(types.int64, types.int64, types.int64, types.int64)
def call_address(builder, address, first, second):
    function = builder.inttoptr(address, ir.FunctionType(_I64, [_I64, _I64]).as_pointer())
    return builder.call(function, [first, second])


@compile_inline
def get_field(node, index):
    return load_word((node + 8 * index + 8,))


@compile_inline
def set_field(node, index, word):
    store_word((node + 8 * index + 8, word))


@compile_inline
def read_register(register):
    return load_id((register - 1, 0))


@compile_inline
def write_register(register, value):
    store_id((register - 1, 0, value))


@compile_inline
def evaluate_field(context, node, index):
    """Return the value of the operand in the field `index` of `node`."""
    operand = get_field(node, index)
    if operand & 1:
        return read_register(operand)
    return call_address((load_word((operand,)), context, operand))


@compile_inline
def has_failed(context):
    return load_word((context + HAS_FAILED,)) != 0


@compile_inline
def record_failure(context):
    store_word((context + HAS_FAILED, 1))
    return NO_VALUE


@compile_inline
def make_boolean(condition):
    return FALSE + (condition != 0)


@compile_inline
def get_kind(value):
    return value >> KIND_SHIFT


@compile_inline
def get_items(context, value):
    """Return the address of the elements of a set, or of the values of a function."""
    return load_word((context + HEAP,)) + HEAP_ALIGNMENT * (value & PAYLOAD_MASK) + ITEMS


@compile_inline
def get_length(items):
    return load_id((items - ITEMS + LENGTH, 0))


@compile_inline
def get_domain(items):
    return load_id((items - ITEMS + DOMAIN, 0))


@compile_routine
def copy_ids(target, source, count):
    for index in range(count):
        store_id((target, index, load_id((source, index))))


@compile_routine
def call_python(context, operator, count, arguments):
    """Return the value of the Python function at the index `operator`, on `count` value IDs."""
    if has_failed(context):
        return NO_VALUE
    result = call_address((load_word((context + CALLBACK,)), operator << 32 | count, arguments))
    return result if result else record_failure(context)


@compile_routine
def call_python_with(context, operator, first, second, third):
    """Call a Python function on up to three values. The unused ones are `NO_VALUE`."""
    arguments = allocate_ids((3,))
    store_id((arguments, 0, first))
    store_id((arguments, 1, second))
    store_id((arguments, 2, third))
    return call_python(context, operator, 1 + (second != NO_VALUE) + (third != NO_VALUE), arguments)
