"""A value of 16 doubles for numba kernels, which LLVM maps to the CPU's own vectors.

The solver's loops run over a few dozen types. At that length, the alias checks and remainder
handling of automatic vectorisation cost more than the arithmetic. Arrays must be C-ordered
float64 with rows padded to whole lanes: nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
POSITIONS = 1 << 16  # `best_ratio` keeps a position in the low bits of its key

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _DOUBLES)


_LANES = _LanesType()


def padded(count: int) -> int:
    """Round up to whole lanes."""
    return -(-count // WIDTH) * WIDTH


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    row, column = (
        context.cast(builder, arguments[i], signature.args[i], types.intp) for i in (1, 2)
    )
    offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    return builder.bitcast(builder.gep(array.data, [offset]), _DOUBLES.as_pointer())


def _spread(builder: Any, value: Any) -> Any:
    """Repeat a scalar in every lane."""
    if isinstance(value.type, ir.VectorType):
        return value
    blank = ir.Constant(ir.VectorType(value.type, WIDTH), ir.Undefined)
    first = builder.insert_element(blank, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.Constant(_INTEGERS, None))


def _call(builder: Any, name: str, result: Any, argument: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [argument])


def _is_matrix(array: Any) -> bool:
    return bool(array.ndim == 2 and array.layout == "C" and array.dtype == types.float64)


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Read ``array[row, column:column + WIDTH]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return (_LANES(array, row, column), emit) if _is_matrix(array) else None


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    """Write lanes, or one float64, to ``array[row, column:column + WIDTH]``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        builder.store(_spread(builder, arguments[3]), address, align=8)

    return (types.void(array, row, column, value), emit) if _is_matrix(array) else None


@intrinsic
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


def _add_operator(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    """Let `operation` take lanes on either side, and a float64 on the other."""
    operands = [(_LANES, _LANES), (_LANES, types.float64), (types.float64, _LANES)]

    def result_type(left: Any, right: Any) -> Any:
        return _LANES if (left, right) in operands else None

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        left, right = (_spread(builder, argument) for argument in arguments)
        return getattr(builder, instruction)(left, right, flags=["contract"])

    type_callable(operation)(lambda _: result_type)
    for pair in operands:
        lower_builtin(operation, *pair)(emit)


_add_operator(operator.add, "fadd")
_add_operator(operator.sub, "fsub")
_add_operator(operator.mul, "fmul")
