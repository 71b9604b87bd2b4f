"""Vectors for Numba kernels, which LLVM maps to whatever registers the CPU has.

A vector has 16 lanes, usually one for each point. A row has 8, usually one for each label.
Operators work lane by lane and take scalars on either side. Arrays must be C-contiguous, and no
index is checked. Numba's cache does not notice edits to this file: delete `__pycache__` after one.
"""

import operator
from collections.abc import Callable
from itertools import product
from typing import Any

from llvmlite import ir
from numba import extending, njit, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from maskwright.threads import compiled

intrinsic: Any = extending.intrinsic  # its own hints would count `typing` as an argument

LANES = 16
ROW = 8
_INDEX = ir.IntType(32)
# Without reference counts, passing arrays between kernels costs nothing, but none may allocate.
_OPTIONS: Any = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls."""
    return compiled(function, **_OPTIONS)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return njit(function, forceinline=True, **_OPTIONS | {"no_cpython_wrapper": True})


class Vector(types.Type):
    """The Numba type of a vector."""

    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(lanes))(lanes))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    scalar = context.cast(builder, value, given, vector.dtype)
    one = builder.insert_element(context.get_value_type(vector)(None), scalar, _INDEX(0))
    return _shuffle(builder, one, one, [0] * vector.lanes)


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    """Point at `args[0][args[1]]`.

    If the index leaves out the last axis, that counts as long as the vector pointed at. The last
    of three axes otherwise counts as 16 long. Both save a multiplication.
    """
    kind, index_kind = signature.args[:2]
    assert kind.layout == "C"
    parts = [(args[1], index_kind)]
    if not isinstance(index_kind, types.Integer):
        parts = list(zip(cgutils.unpack_tuple(builder, args[1]), index_kind, strict=True))
    index = [context.cast(builder, value, given, types.intp) for value, given in parts]
    array = context.make_array(kind)(context, builder, args[0])
    shape = cgutils.unpack_tuple(builder, array.shape)
    if len(index) < kind.ndim or kind.ndim == 3:
        shape[-1] = cgutils.intp_t(getattr(pointee, "count", LANES))
    index += [cgutils.intp_t(0)] * (kind.ndim - len(index))
    offset = index[0]
    for size, part in zip(shape[1:], index[1:], strict=True):
        offset = builder.add(builder.mul(offset, size), part)
    return builder.bitcast(builder.gep(array.data, [offset], inbounds=True), pointee.as_pointer())


def _reader(kind_of: Callable[[Any, Any], Any]) -> Any:
    def read(typing: Any, array: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pointee = context.get_value_type(signature.return_type)
            return builder.load(_address(context, builder, signature, args, pointee), align=4)

        return kind_of(array, index)(array, index), emit

    return intrinsic(read)


def _row_or_number(array: Any, index: Any) -> Any:
    axes = 1 if isinstance(index, types.Integer) else len(index)
    return Vector(array.dtype, ROW) if axes < array.ndim else array.dtype


load = _reader(lambda array, _: Vector(array.dtype))
"""`load(array, index)`: the 16 numbers from that index on."""
item = _reader(lambda array, _: array.dtype)
"""`item(array, index)`: one number, without the test for a negative index."""
row = _reader(_row_or_number)
"""`row(array, index)`: a row of 8 if the index leaves out the last axis, or else one number."""


@intrinsic
def column(typing: Any, array: Any, index: Any, like: Any) -> Any:
    """Return a tuple as long as `like`: the number at the index, and every 16th after it."""
    result = types.UniTuple(array.dtype, len(like))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = _address(context, builder, signature, args, context.get_value_type(array.dtype))
        items = [builder.load(builder.gep(first, [_INDEX(k * LANES)])) for k in range(len(like))]
        return context.make_tuple(builder, result, items)

    return result(array, index, like), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector or a number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = args[2]
        if not isinstance(value, Vector):
            data = context.cast(builder, data, value, array.dtype)
        builder.store(data, _address(context, builder, signature, args, data.type), align=4)

    fits = not isinstance(value, Vector) or value.dtype == array.dtype
    return (types.void(array, index, value), emit) if fits else None


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Ask for a cache line ahead of its use. An index past the end does no harm."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        shape = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        call = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(call, [address, _INDEX(0), _INDEX(2), _INDEX(1)])

    return types.void(array, index), emit


@intrinsic
def full(typing: Any, value: Any) -> Any:
    """Return a vector of one number: float32 for a float."""
    vector = Vector(types.float32 if isinstance(value, types.Float) else value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[0], value, vector)

    return vector(value), emit


@intrinsic
def lane(typing: Any, vector: Any, index: Any) -> Any:
    """Return one lane."""
    return vector.dtype(vector, index), lambda _, builder, __, args: builder.extract_element(*args)


@intrinsic
def with_lane(typing: Any, vector: Any, index: Any, value: Any) -> Any:
    """Return the vector with one lane replaced."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.insert_element(args[0], args[2], args[1])

    return vector(vector, index, vector.dtype), emit


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, other: Any) -> Any:
    """Choose lane by lane. `chosen` is a vector, and `other` a vector or a number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rest = _as_vector(context, builder, args[2], other, chosen)
        return builder.select(args[0], args[1], rest)

    return chosen(mask, chosen, other), emit


@intrinsic
def lane_bits(typing: Any, mask: Any) -> Any:
    """Return a number with one bit set for each lane in which a comparison held."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """Return the position of the lowest bit that is set. There must be one."""
    return bits(bits), lambda _, builder, __, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """Add up the lanes of a float vector."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = args[0]
        for step in (8, 4, 2, 1)[vector.lanes == ROW :]:
            swapped = _shuffle(builder, value, value, [i ^ step for i in range(vector.lanes)])
            value = builder.fadd(value, swapped)
        return builder.extract_element(value, _INDEX(0))

    return vector.dtype(vector), emit


@intrinsic
def sqrt(typing: Any, vector: Any) -> Any:
    """Return the square roots."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        shape = ir.FunctionType(args[0].type, [args[0].type])
        call = cgutils.get_or_insert_function(builder.module, shape, f"llvm.sqrt.v{LANES}f32")
        return builder.call(call, args)

    return vector(vector), emit


def _transposition(count: int, inverse: bool = False) -> Any:
    """Transpose `count` vectors by perfect shuffles, each of which rotates the bits of an index."""
    half = count // 2
    zips = [[start + i // 2 + i % 2 * LANES for i in range(LANES)] for start in (0, LANES // 2)]
    unzips = [list(range(start, 2 * LANES, 2)) for start in (0, 1)]
    steps = [(i, i + half, lanes) for i in range(half) for lanes in zips]
    if inverse:
        steps = [(2 * i, 2 * i + 1, lanes) for lanes in unzips for i in range(half)]

    def transpose(typing: Any, array: Any, first: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            vector = ir.VectorType(ir.FloatType(), LANES)
            start = _address(context, builder, signature, args, vector)
            places = [builder.gep(start, [_INDEX(i)]) for i in range(count)]
            values = [builder.load(place, align=4) for place in places]
            for _ in range(half.bit_length()):
                values = [_shuffle(builder, values[a], values[b], lanes) for a, b, lanes in steps]
            for value, place in zip(values, places, strict=True):
                builder.store(value, place, align=4)

        return types.void(array, first), emit

    return intrinsic(transpose)


to_rows = _transposition(ROW)
"""`to_rows(array, first)`: turn 8 float vectors, from `first` on, into 16 rows, in place."""
to_vectors = _transposition(ROW, inverse=True)
"""`to_vectors(array, first)`: undo `to_rows`."""
to_pairs = _transposition(2)
"""`to_pairs(array, first)`: interleave two float vectors, in place."""


def _conversion(instruction: str, dtype: Any) -> Any:
    def convert(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            target = context.get_value_type(signature.return_type)
            return getattr(builder, instruction)(args[0], target)

        return Vector(dtype)(vector), emit

    return intrinsic(convert)


truncate = _conversion("fptosi", types.int32)
to_float = _conversion("sitofp", types.float32)
widen = _conversion("sext", types.int64)
narrow = _conversion("trunc", types.uint32)
float_bits = _conversion("bitcast", types.int32)
from_bits = _conversion("bitcast", types.float32)


def _define(function: Any, for_floats: str, for_integers: str) -> None:
    compares = not for_floats.isalpha()

    @type_callable(function)
    def _(context: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            vectors = {side for side in (left, right) if isinstance(side, Vector)}
            if len(vectors) != 1:
                return None
            vector = vectors.pop()
            return Vector(types.boolean, vector.lanes) if compares else vector

        return result

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = next(side for side in signature.args if isinstance(side, Vector))
        sides = zip(args, signature.args, strict=True)
        left, right = (_as_vector(context, builder, *side, vector) for side in sides)
        if compares:
            compare = builder.fcmp_ordered if vector.dtype == types.float32 else builder.icmp_signed
            return compare(for_floats, left, right)
        if vector.dtype == types.float32:
            return getattr(builder, for_floats)(left, right, flags=["contract"])
        return getattr(builder, for_integers)(left, right)

    for sides in list(product([Vector, types.Number], repeat=2))[:3]:
        lower_builtin(function, *sides)(emit)


for _function, _for_floats, _for_integers in [
    (operator.add, "fadd", "add"),
    (operator.iadd, "fadd", "add"),
    (operator.sub, "fsub", "sub"),
    (operator.mul, "fmul", "mul"),
    (operator.truediv, "fdiv", "sdiv"),
    (operator.lshift, "none", "shl"),
    (operator.rshift, "none", "ashr"),
    (operator.and_, "none", "and_"),
    (operator.xor, "none", "xor"),
    (operator.eq, "==", ""),
    (operator.lt, "<", ""),
    (operator.le, "<=", ""),
    (operator.gt, ">", ""),
    (operator.ge, ">=", ""),
]:
    _define(_function, _for_floats, _for_integers)
