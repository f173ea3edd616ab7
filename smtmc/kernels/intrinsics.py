"""LLVM intrinsics for the kernels. Arguments are addresses unless their names say otherwise."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

from smtmc.kernels.constants import VECTOR_WORDS

compile_inline = njit(forceinline=True, error_model="numpy", _nrt=False)
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_I64, VECTOR_WORDS)


def define_intrinsic(return_type: Any, *parameter_types: Any) -> Callable[[Callable[..., Any]], Any]:
    """Return a decorator that turns an LLVM emitter into an intrinsic, which takes a tuple of arguments."""

    def decorate_emitter(emit: Callable[..., Any]) -> Any:
        def infer_signature(context: Any, args: Any) -> Any:
            def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                typed_values = zip(
                    cgutils.unpack_tuple(builder, values[0]), args, parameter_types, strict=True
                )
                value = emit(builder, *(context.cast(builder, *typed_value) for typed_value in typed_values))
                return context.get_dummy_value() if value is None else value

            return return_type(args), generate_code

        return intrinsic(infer_signature)

    return decorate_emitter


def _make_pointer(builder: Any, address: Any, value_type: Any) -> Any:
    return builder.inttoptr(address, value_type.as_pointer())


def _load_vector(builder: Any, address: Any) -> Any:
    return builder.load(_make_pointer(builder, address, _VECTOR), align=8, typ=_VECTOR)


def _store_vector(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, _make_pointer(builder, address, _VECTOR), align=8)


def _broadcast_word(builder: Any, word: Any) -> Any:
    vector = builder.insert_element(_VECTOR(ir.Undefined), word, _I32(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_I32, VECTOR_WORDS)(None))


def _load_literal(builder: Any, registers: Any, literal: Any) -> Any:
    """Load the vector of `literal`, which is twice a register's index, plus 1 if negated."""
    vector = _load_vector(
        builder, builder.add(registers, builder.shl(builder.lshr(literal, _I64(1)), _I64(6)))
    )
    return builder.xor(vector, _broadcast_word(builder, builder.neg(builder.and_(literal, _I64(1)))))


def _emit_conjunction(builder: Any, registers: Any, left: Any, right: Any) -> Any:
    return builder.and_(_load_literal(builder, registers, left), _load_literal(builder, registers, right))


def _store_and_scan_vector(builder: Any, target: Any, vector: Any) -> Any:
    """Store `vector` at `target`, and return a bitmask of its nonzero words."""
    _store_vector(builder, target, vector)
    bits = builder.bitcast(builder.icmp_unsigned("!=", vector, _VECTOR(None)), ir.IntType(VECTOR_WORDS))
    return builder.zext(bits, _I64)


@define_intrinsic(types.voidptr, types.int64)
def cast_pointer(builder: Any, address: Any) -> Any:
    return _make_pointer(builder, address, ir.IntType(8))


@define_intrinsic(types.void, *[types.int64] * 4)
def store_conjunction(
    builder: Any, registers: Any, target: Any, left_literal: Any, right_literal: Any
) -> None:
    _store_vector(builder, target, _emit_conjunction(builder, registers, left_literal, right_literal))


@define_intrinsic(types.int64, *[types.int64] * 4)
def store_masked(builder: Any, registers: Any, target: Any, literal: Any, mask_literal: Any) -> Any:
    """Store the conjunction of two literals at `target`. Return a bitmask of its nonzero words."""
    return _store_and_scan_vector(
        builder, target, _emit_conjunction(builder, registers, literal, mask_literal)
    )


@define_intrinsic(types.int64, *[types.int64] * 5)
def store_difference(
    builder: Any, registers: Any, target: Any, new_literal: Any, old_literal: Any, mask: Any
) -> Any:
    """Store the XOR of two literals, masked by the vector at `mask`. Return its nonzero words as bits."""
    difference = builder.xor(
        _load_literal(builder, registers, new_literal), _load_literal(builder, registers, old_literal)
    )
    return _store_and_scan_vector(builder, target, builder.and_(difference, _load_vector(builder, mask)))


@define_intrinsic(types.void, types.int64, types.int64, types.int64, types.uint64)
def exchange_blocks(builder: Any, upper: Any, lower: Any, shift_count: Any, mask_word: Any) -> None:
    """Swap a block of the row `upper` with one of `lower`: one step of a bit matrix transposition."""
    first, second, shift = (
        _load_vector(builder, upper),
        _load_vector(builder, lower),
        _broadcast_word(builder, shift_count),
    )
    delta = builder.and_(builder.xor(builder.lshr(first, shift), second), _broadcast_word(builder, mask_word))
    _store_vector(builder, upper, builder.xor(first, builder.shl(delta, shift)))
    _store_vector(builder, lower, builder.xor(second, delta))


@define_intrinsic(types.void, *[types.int64] * 4)
def patch_vector(builder: Any, target: Any, source: Any, keep_mask: Any, set_mask: Any) -> None:
    """Store `source & keep_mask` at `target`, with the bits of `set_mask` set."""
    _store_vector(
        builder,
        target,
        builder.or_(
            builder.and_(_load_vector(builder, source), _load_vector(builder, keep_mask)),
            _load_vector(builder, set_mask),
        ),
    )


@define_intrinsic(types.int64, types.uint64)
def find_lowest_bit(builder: Any, word: Any) -> Any:
    return builder.cttz(word, ir.IntType(1)(1))


@define_intrinsic(types.int64, types.uint64)
def count_bits(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@define_intrinsic(types.uint64, types.uint64, types.uint64)
def mix_words(builder: Any, left_word: Any, right_word: Any) -> Any:
    """Return the XOR of the two halves of the 128-bit product."""
    wide_type = ir.IntType(128)
    product = builder.mul(builder.zext(left_word, wide_type), builder.zext(right_word, wide_type))
    return builder.xor(
        builder.trunc(product, _I64), builder.trunc(builder.lshr(product, wide_type(64)), _I64)
    )


@define_intrinsic(types.void, types.int64)
def prefetch_address(builder: Any, address: Any) -> None:
    pointer = _make_pointer(builder, address, ir.IntType(8))
    signature = ir.FunctionType(ir.VoidType(), [pointer.type, _I32, _I32, _I32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [pointer, _I32(0), _I32(3), _I32(1)])


@define_intrinsic(types.int64, types.int64)
def load_shared_entry(builder: Any, address: Any) -> Any:
    """Load a 32-bit entry with acquire ordering, so its writer's earlier stores are visible."""
    return builder.zext(
        builder.load_atomic(_make_pointer(builder, address, _I32), "acquire", 4, typ=_I32), _I64
    )


@define_intrinsic(types.boolean, types.int64, types.uint32, types.uint32)
def replace_entry(builder: Any, address: Any, expected: Any, entry: Any) -> Any:
    """Atomically store the 32-bit `entry` if `address` holds `expected`. Return whether it was stored."""
    return builder.extract_value(
        builder.cmpxchg(_make_pointer(builder, address, _I32), expected, entry, "acq_rel", "acquire"), 1
    )


@define_intrinsic(types.int64, types.int64, types.int64)
def fetch_and_add(builder: Any, address: Any, amount: Any) -> Any:
    return builder.atomic_rmw("add", _make_pointer(builder, address, _I64), amount, "monotonic")
