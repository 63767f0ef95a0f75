"""The two vector steps of the search, on C-ordered rows of 16 int32, one for each cell.

Nothing here checks bounds. numba's cache does not see edits to this file.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.cpython.unsafe import numbers

WIDTH = 16

_ROW = ir.VectorType(ir.IntType(32), WIDTH)
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic
trailing_zeros: Callable[[int], int] = numbers.trailing_zeros  # type: ignore[assignment]


@_intrinsic
def add_looked_up(
    _: Any,
    out: Any,
    row: Any,
    starts: Any,
    start: Any,
    table: Any,
    codes: Any,
    at: Any,
    count: Any,
    step: Any,
) -> Any:
    """Set ``out[row]`` to ``starts[start]`` plus ``table[step * i + codes[at + i]]``, i < count."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        out, row, starts, start, table, codes, at, count, step = _unwrap(
            context, builder, signature, arguments
        )
        total = cgutils.alloca_once_value(builder, _load(builder, starts, start))
        with cgutils.for_range(builder, count) as loop:
            code = builder.load(builder.gep(codes, [builder.add(at, loop.index)]))
            entry = builder.add(builder.mul(loop.index, step), builder.zext(code, at.type))
            builder.store(builder.add(builder.load(total), _load(builder, table, entry)), total)
        builder.store(builder.load(total), _address(builder, out, row), align=4)

    return types.void(out, row, starts, start, table, codes, at, count, step), emit


@_intrinsic
def reaching(_: Any, scores: Any, row: Any, floors: Any) -> Any:
    """Return a bit for each cell whose ``scores[row]`` is at least its entry in `floors`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        scores, row, floors = _unwrap(context, builder, signature, arguments)
        sides = _load(builder, scores, row), _load(builder, floors, row.type(0))
        bits = builder.bitcast(builder.icmp_signed(">=", *sides), ir.IntType(WIDTH))
        return builder.zext(bits, row.type)

    return types.intp(scores, row, floors), emit


def _unwrap(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Return arrays as pointers, and numbers as indices."""
    return [
        context.make_array(kind)(context, builder, value).data
        if isinstance(kind, types.Array)
        else context.cast(builder, value, kind, types.intp)
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _address(builder: Any, data: Any, row: Any) -> Any:
    return builder.bitcast(
        builder.gep(data, [builder.mul(row, row.type(WIDTH))]), _ROW.as_pointer()
    )


def _load(builder: Any, data: Any, row: Any) -> Any:
    return builder.load(_address(builder, data, row), align=4)
