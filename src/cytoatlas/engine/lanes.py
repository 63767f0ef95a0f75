"""A value of 16 floats for numba kernels, which LLVM maps to the CPU's own vectors.

The solver's loops run over a few dozen types. At that length, the alias checks and remainder
handling of automatic vectorisation cost more than the arithmetic. Arrays must be C-ordered
matrices with rows padded to whole lanes: nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numpy.typing import DTypeLike

from cytoatlas.arrays import Floats

WIDTH = 16
POSITIONS = 1 << 16  # `best_ratio` keeps a position in the low bits of its key

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_CACHE_LINE = 64

# Kernels call an intrinsic without its first parameter, which the stubs do not know.
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


class _Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@extending.register_model(_Lanes)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Any) -> None:
        vector = _FLOATS if lanes.dtype == types.float32 else _DOUBLES
        super().__init__(manager, lanes, vector)  # type: ignore[no-untyped-call]


def padded(count: int) -> int:
    """Round up to whole lanes."""
    return -(-count // WIDTH) * WIDTH


def aligned_zeros(shape: tuple[int, int], dtype: DTypeLike = np.float64) -> Floats:
    """Allocate a matrix whose lanes do not straddle cache lines."""
    size = shape[0] * shape[1] * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


@_intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Read ``array[row, column:column + WIDTH]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return (_Lanes(array.dtype)(array, row, column), emit) if _is_matrix(array) else None


@_intrinsic
def store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """Write lanes to ``array[row, column:column + WIDTH]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _address(context, builder, signature, arguments), align=4)

    fits = _is_matrix(array) and value == _Lanes(array.dtype)
    return (types.void(array, row, column, value), emit) if fits else None


@_intrinsic
def repeated(_: Any, value: Any) -> Any:
    """Put one number in every lane."""
    return _Lanes(value)(value), lambda _c, builder, _s, arguments: _spread(builder, arguments[0])


@_intrinsic
def widened(_: Any, lanes: Any) -> Any:
    """Convert lanes to float64."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.fpext(arguments[0], _DOUBLES)  # llvmlite skips a cast to the same type

    return _Lanes(types.float64)(lanes), emit


@_intrinsic
def best_ratio(_: Any, numerator: Any, denominator: Any, first: Any) -> Any:
    """Rank ``n |n| / |d|`` to two digits, in a key that also holds the winner's position.

    Keys compare as their ratios do. A positive ratio gives a key of at least `POSITIONS`, and
    ``key % POSITIONS`` is `first` plus its lane.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        top, bottom = (builder.fptrunc(lanes, _FLOATS) for lanes in arguments[:2])
        sizes = [_call(builder, f"llvm.fabs.v{WIDTH}f32", _FLOATS, part) for part in (top, bottom)]
        bits = builder.bitcast(builder.fdiv(builder.fmul(top, sizes[0]), sizes[1]), _INTEGERS)
        start = context.cast(builder, arguments[2], signature.args[2], types.int32)
        positions = builder.add(_spread(builder, start), _INTEGERS(list(range(WIDTH))))
        keys = builder.or_(builder.and_(bits, _INTEGERS([-POSITIONS] * WIDTH)), positions)
        return _call(builder, f"llvm.vector.reduce.smax.v{WIDTH}i32", ir.IntType(32), keys)

    return types.int32(numerator, denominator, first), emit


def _is_matrix(array: Any) -> bool:
    return bool(array.ndim == 2 and array.layout == "C" and array.dtype in types.real_domain)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row, column = (
        context.cast(builder, arguments[i], signature.args[i], types.intp) for i in (1, 2)
    )
    offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    vector = context.get_value_type(_Lanes(signature.args[0].dtype))
    return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    if isinstance(value.type, ir.VectorType):
        return value
    blank = ir.Constant(ir.VectorType(value.type, WIDTH), ir.Undefined)
    first = builder.insert_element(blank, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.Constant(_INTEGERS, None))


def _call(builder: Any, name: str, result: Any, argument: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [argument])


def _add_operator(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    """Let `operation` take lanes on the right, and lanes or a number like them on the left."""

    def result_type(left: Any, right: Any) -> Any:
        return right if isinstance(right, _Lanes) and left in (right, right.dtype) else None

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        left = _spread(builder, arguments[0])
        return getattr(builder, instruction)(left, arguments[1], flags=["contract"])

    extending.type_callable(operation)(lambda _: result_type)
    for left_type in (_Lanes, types.Float):
        extending.lower_builtin(operation, left_type, _Lanes)(emit)


_add_operator(operator.add, "fadd")
_add_operator(operator.sub, "fsub")
_add_operator(operator.mul, "fmul")
