"""SIMD intrinsics for numba kernels: vectors of 16 float32 lanes, unchecked pointers and bit operations.

LLVM lowers a vector to the processor's instruction set: AVX-512, AVX2, SSE or NEON. The operators `+ - * /` take two
vectors, or a vector and a scalar. `memory` is a contiguous array or a pointer, and `offset` an unchecked element index.
"""

import math
import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, codegen
from numba.extending import models, overload, register_model

LANES = 16
CACHE_LINE = 64  # bytes
HAS_AVX512 = "+avx512f" in codegen.get_host_cpu_features()  # One AVX-512 register holds all 16 lanes.

_INT_TYPE, _FLOAT_TYPE = ir.IntType(32), ir.FloatType()
INT_VECTOR_TYPE, FLOAT_VECTOR_TYPE = ir.VectorType(_INT_TYPE, LANES), ir.VectorType(_FLOAT_TYPE, LANES)
_HALF_VECTOR_TYPE = ir.VectorType(ir.IntType(16), 2 * LANES)

# Retyped for mypy: the decorated function is a type resolver, whose signature differs from the intrinsic's.
intrinsic: Callable[[Callable], Any] = extending.intrinsic


class VectorType(types.Type):
    """The numba type of a vector of `LANES` float32 values."""

    def __init__(self) -> None:
        super().__init__("float32x16")


VECTOR = VectorType()
register_model(VectorType)(lambda manager, value_type: models.PrimitiveModel(manager, value_type, FLOAT_VECTOR_TYPE))


def allocate_aligned(*shape: int) -> np.ndarray:
    """Return a zeroed float32 array aligned to a cache line, so that no vector load spans two lines."""
    size = math.prod(shape)
    padded = np.zeros(size + LANES, np.float32)
    offset = -padded.ctypes.data % CACHE_LINE // padded.itemsize
    return padded[offset : offset + size].reshape(shape)


def make_constant_vector(value: float) -> ir.Constant:
    """Return an LLVM constant with `value` in every lane: int32 for an int, otherwise float32."""
    return ir.Constant(INT_VECTOR_TYPE if isinstance(value, int) else FLOAT_VECTOR_TYPE, [value] * LANES)


def _shuffle_lanes(builder: Any, vector: Any, other: Any, lanes: list[int]) -> Any:
    """Emit a shuffle whose lane i is element `lanes[i]` of the concatenation of `vector` and `other`."""
    return builder.shuffle_vector(vector, other, ir.Constant(INT_VECTOR_TYPE, lanes))


def _repeat_scalar(builder: Any, value: Any, lane_count: int = LANES) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, lane_count)(None), value, _INT_TYPE(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT_TYPE, lane_count)(None))


def _convert_to_vector(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    if value_type == VECTOR:
        return value
    return _repeat_scalar(builder, context.cast(builder, value, value_type, types.float32))


def _get_element_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the address of element `arguments[1]` of the contiguous array or pointer `arguments[0]`."""
    value_type, memory = signature.args[0], arguments[0]
    if isinstance(value_type, types.Array):
        memory = context.make_array(value_type)(context, builder, memory).data
    return builder.gep(memory, [arguments[1]])


def define_lanewise(return_type: Any = VECTOR) -> Callable:
    """Return a decorator that makes `emit(builder, *vectors)` an intrinsic. Scalar arguments are broadcast."""

    def create_intrinsic(emit: Callable) -> Callable:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = cgutils.unpack_tuple(builder, arguments[0])
            value_types = signature.args[0]
            return emit(
                builder,
                *(_convert_to_vector(context, builder, *pair) for pair in zip(values, value_types, strict=True)),
            )

        def infer_signature(_: Any, *operands: Any) -> Any:
            return return_type(types.StarArgTuple.from_types(operands)), generate

        return intrinsic(infer_signature)

    return create_intrinsic


@intrinsic
def get_pointer(_: Any, memory: Any, offset: Any) -> Any:
    """Return a pointer to `memory[offset]`. Indexing it skips numba's check for negative indices."""
    return types.CPointer(memory.dtype)(memory, types.intp), _get_element_pointer


@intrinsic
def cast_to_int64_pointer(_: Any, address: Any) -> Any:
    """Reinterpret the pointer `address` as a pointer to int64."""
    pointer_type = types.CPointer(types.int64)
    return pointer_type(address), lambda context, builder, signature, args: builder.bitcast(
        args[0], context.get_value_type(pointer_type)
    )


@intrinsic
def load(_: Any, memory: Any, offset: Any) -> Any:
    """Load 16 consecutive float32 values or unsigned integers from `memory[offset]`, as a float32 vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _get_element_pointer(context, builder, signature, arguments)
        stored_type = ir.VectorType(context.get_data_type(memory.dtype), LANES)
        values = builder.load(builder.bitcast(address, stored_type.as_pointer()), align=1, typ=stored_type)
        return values if memory.dtype == types.float32 else builder.uitofp(values, FLOAT_VECTOR_TYPE)

    return VECTOR(memory, types.intp), generate


@intrinsic
def match_range(_: Any, memory: Any, offset: Any, low: Any, high: Any) -> Any:
    """Return a bit mask whose bit i is set if `low` ≤ `memory[offset + i]` ≤ `high`, for unsigned integer elements."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector_type = ir.VectorType(context.get_data_type(memory.dtype), LANES)
        address = builder.bitcast(
            _get_element_pointer(context, builder, signature, arguments), vector_type.as_pointer()
        )
        bounds = [_repeat_scalar(builder, builder.trunc(bound, vector_type.element)) for bound in arguments[2:]]
        distances = builder.sub(builder.load(address, align=1, typ=vector_type), bounds[0])  # Wraps below `low`.
        is_in_range = builder.icmp_unsigned("<=", distances, builder.sub(bounds[1], bounds[0]))
        return builder.zext(builder.bitcast(is_in_range, ir.IntType(LANES)), ir.IntType(64))

    return types.int64(memory, types.intp, types.int64, types.int64), generate


@intrinsic
def select_by_key(
    _: Any, result: Any, lane_keys: Any, keys: Any, values: Any, offset: Any, key_mask: Any, value_shift: Any
) -> Any:
    """Look up each lane of `lane_keys` among 16 entries with distinct keys, and OR its value into `result`.

    Entry i has the key `keys[offset + i] & key_mask` and the value `values[offset + i] >> value_shift`. Both arrays are
    uint32, and so are the bit patterns of the lanes of `result` and `lane_keys`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def load_entry(pointer: Any, index: int) -> Any:
            return _repeat_scalar(
                builder, builder.load(builder.gep(pointer, [builder.add(offset, offset.type(index))]))
            )

        result, lane_keys = (builder.bitcast(vector, INT_VECTOR_TYPE) for vector in arguments[:2])
        keys, values, offset = arguments[2:5]
        key_mask, value_shift = (_repeat_scalar(builder, builder.trunc(scalar, _INT_TYPE)) for scalar in arguments[5:])
        matches = make_constant_vector(0)
        for index in range(LANES):
            is_match = builder.icmp_unsigned("==", builder.and_(load_entry(keys, index), key_mask), lane_keys)
            matches = builder.select(is_match, load_entry(values, index), matches)
        return builder.bitcast(builder.or_(result, builder.lshr(matches, value_shift)), FLOAT_VECTOR_TYPE)

    pointer_type = types.CPointer(types.uint32)
    return VECTOR(VECTOR, VECTOR, pointer_type, pointer_type, types.intp, types.int64, types.int64), generate


@intrinsic
def store(_: Any, memory: Any, offset: Any, value: Any) -> Any:
    """Store the vector or broadcast scalar `value` in the float32 elements `memory[offset : offset + 16]`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(
            _get_element_pointer(context, builder, signature, arguments), FLOAT_VECTOR_TYPE.as_pointer()
        )
        builder.store(_convert_to_vector(context, builder, arguments[2], value), address, align=4)

    return types.void(memory, types.intp, value), generate


def _define_prefetch(for_writing: bool) -> Callable:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_get_element_pointer(context, builder, signature, arguments), cgutils.voidptr_t)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT_TYPE, _INT_TYPE, _INT_TYPE])
        max_locality, data_cache = _INT_TYPE(3), _INT_TYPE(1)
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, _INT_TYPE(int(for_writing)), max_locality, data_cache])

    return intrinsic(lambda _, memory, offset: (types.void(memory, types.intp), generate))


prefetch, prefetch_for_writing = _define_prefetch(False), _define_prefetch(True)


def _define_operator(function: Callable, instruction: str) -> None:
    apply = define_lanewise()(lambda builder, x, y: getattr(builder, instruction)(x, y, flags=["contract"]))
    overload(function)(lambda x, y: (lambda x, y: apply(x, y)) if VECTOR in (x, y) else None)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), _instruction)


@define_lanewise()
def broadcast(builder: Any, value: Any) -> Any:
    return value


@define_lanewise()
def maximum(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


@define_lanewise()
def minimum(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", x, y), x, y)


@define_lanewise(types.int64)
def compare_less(builder: Any, x: Any, y: Any) -> Any:
    """Return a bit mask whose bit i is set if x < y in lane i."""
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<", x, y), ir.IntType(LANES)), ir.IntType(64))


@define_lanewise()
def compute_prefix_sums(builder: Any, x: Any) -> Any:
    """Return the inclusive prefix sums of the lanes of `x` (Hillis-Steele scan)."""
    # Rotate and mask: shifting in zeros compiles to an instruction that stalls some AMD processors.
    for distance in (1, 2, 4, 8):
        rotated = _shuffle_lanes(builder, x, x, [(lane - distance) % LANES for lane in range(LANES)])
        mask = ir.Constant(FLOAT_VECTOR_TYPE, [float(lane >= distance) for lane in range(LANES)])
        x = builder.fadd(x, builder.fmul(rotated, mask, flags=["contract"]), flags=["contract"])
    return x


@define_lanewise()
def compute_exclusive_products(builder: Any, x: Any) -> Any:
    """Return the exclusive prefix products of the lanes of `x`; lane 0 is 1 (Hillis-Steele scan)."""

    def shift_lanes(vector: Any, distance: int) -> Any:
        return _shuffle_lanes(
            builder, make_constant_vector(1.0), vector, [LANES - distance + lane for lane in range(LANES)]
        )

    x = shift_lanes(x, 1)
    for distance in (1, 2, 4, 8):
        x = builder.fmul(x, shift_lanes(x, distance))
    return x


@intrinsic
def count_trailing_zeros(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.cttz(args[0], cgutils.false_bit)


@define_lanewise(types.float32)
def reduce_sum(builder: Any, x: Any) -> Any:
    """Return the sum of the lanes of `x`, by a butterfly reduction with a fixed order."""
    for distance in (8, 4, 2, 1):
        x = builder.fadd(x, _shuffle_lanes(builder, x, x, [lane ^ distance for lane in range(LANES)]))
    return builder.extract_element(x, _INT_TYPE(0))


@intrinsic
def select_branchless(_: Any, condition: Any, if_true: Any, if_false: Any) -> Any:
    """Return the integer `if_true` or `if_false`, marked unpredictable so that LLVM emits no branch."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        choice = builder.select(*arguments)
        choice.set_metadata("unpredictable", builder.module.add_metadata([]))
        return choice

    return types.int64(types.boolean, types.int64, types.int64), generate


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def load_nibbles(_: Any, memory: Any, offset: Any, nibble: Any) -> Any:
    """Load bits 4·`nibble` to 4·`nibble` + 3 of 16 consecutive uint32 values, as a float32 vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(
            _get_element_pointer(context, builder, signature, arguments), INT_VECTOR_TYPE.as_pointer()
        )
        shifts = _repeat_scalar(builder, builder.mul(arguments[2], _INT_TYPE(4)))
        shifted = builder.lshr(builder.load(address, align=4, typ=INT_VECTOR_TYPE), shifts)
        return builder.sitofp(builder.and_(shifted, make_constant_vector(15)), FLOAT_VECTOR_TYPE)

    return VECTOR(memory, types.intp, types.int32), generate


@intrinsic
def add_nibble_products(_: Any, sums: Any, memory: Any, offset: Any, nibble: Any, factor: Any) -> Any:
    """Add `factor` times nibble `nibble`, from 0 to 3, of each half of 16 consecutive uint32 values to `sums`.

    The bits of each lane of `sums` are two uint16 sums, which must not overflow. `split_halves` reads them.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector_type, half_type = _HALF_VECTOR_TYPE, _HALF_VECTOR_TYPE.element
        sums, pointer, offset, nibble, factor = arguments
        shifts, factors = (
            _repeat_scalar(builder, builder.trunc(scalar, half_type), 2 * LANES)
            for scalar in (builder.mul(nibble, nibble.type(4)), factor)
        )
        address = builder.bitcast(builder.gep(pointer, [offset]), vector_type.as_pointer())
        halves = builder.load(address, align=4, typ=vector_type)
        products = builder.mul(builder.and_(builder.lshr(halves, shifts), vector_type([15] * 2 * LANES)), factors)
        return builder.bitcast(builder.add(builder.bitcast(sums, vector_type), products), FLOAT_VECTOR_TYPE)

    return VECTOR(VECTOR, types.CPointer(types.uint32), types.intp, types.int64, types.int64), generate


@define_lanewise(types.UniTuple(VECTOR, 2))
def split_halves(builder: Any, x: Any) -> Any:
    """Return the low and the high 16 bits of each lane of `x`, as unsigned integers converted to float32."""
    bits = builder.bitcast(x, INT_VECTOR_TYPE)
    halves = builder.and_(bits, make_constant_vector(0xFFFF)), builder.lshr(bits, make_constant_vector(16))
    return cgutils.pack_array(builder, [builder.sitofp(half, FLOAT_VECTOR_TYPE) for half in halves])


@define_lanewise(types.UniTuple(types.float32, 2))
def reduce_max_halves(builder: Any, *vectors: Any) -> Any:
    """Return the largest low and the largest high uint16 half among the lanes of `vectors`, as float32."""

    def select_larger(x: Any, y: Any) -> Any:
        return builder.select(builder.icmp_unsigned(">", x, y), x, y)

    maxima = reduce(select_larger, (builder.bitcast(vector, _HALF_VECTOR_TYPE) for vector in vectors))
    for size in (16, 8, 4, 2):
        halves = (ir.VectorType(_INT_TYPE, size)(list(range(start, start + size))) for start in (0, size))
        maxima = select_larger(*(builder.shuffle_vector(maxima, maxima, indices) for indices in halves))
    pair = (builder.extract_element(maxima, _INT_TYPE(index)) for index in range(2))
    return cgutils.pack_array(builder, [builder.uitofp(half, _FLOAT_TYPE) for half in pair])


def _define_repeated_load(value_count: int) -> Callable:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value_type = ir.VectorType(_FLOAT_TYPE, value_count)
        address = builder.bitcast(_get_element_pointer(context, builder, signature, arguments), value_type.as_pointer())
        values = builder.load(address, align=4, typ=value_type)
        return _shuffle_lanes(builder, values, values, [lane * value_count // LANES for lane in range(LANES)])

    return intrinsic(lambda _, memory, offset: (VECTOR(memory, types.intp), generate))


# These load consecutive float32 values a, b, c, d as the vector aaaa bbbb cccc dddd, and a, b as aaaaaaaa bbbbbbbb.
load_repeated, load_repeated_pair = _define_repeated_load(4), _define_repeated_load(2)
