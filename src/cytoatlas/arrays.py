"""Names for array types, and the checks that arrays get on their way in."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cytoatlas.errors import InputError

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

Array = TypeVar("Array", bound=NDArray[Any])


def read_only(array: Array) -> Array:
    """Return a view that cannot be written to. The caller's array keeps its flags."""
    view = array.view()
    view.flags.writeable = False
    return view


def as_float_matrix(values: ArrayLike, label: str) -> Floats:
    """Return a matrix of float32 or float64, without a copy if it is one already."""
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(np.ma.asarray(values) * np.float32(1), np.nan)
    try:
        matrix = np.asarray(values)
        exact_in_float32 = matrix.dtype.kind in "fiub" and np.can_cast(matrix.dtype, np.float32)
        matrix = matrix.astype(np.float32 if exact_in_float32 else np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"Expected a dense array of numbers for {label}: {error}") from None
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(f"Expected rows and columns in {label}, but its shape is {matrix.shape}.")
    return matrix


def take_columns(matrix: Floats, columns: Ints) -> Floats:
    """Select columns that are in rising order, without a copy if they are all of them."""
    return matrix if len(columns) == matrix.shape[1] else matrix.take(columns, 1, mode="clip")


def spread_over(count: int, most: int) -> Ints:
    """Return up to `most` evenly spaced positions among `count`."""
    return np.arange(count) if count <= most else np.arange(most) * count // most


def reciprocal(values: Floats) -> Floats:
    """Return one over each value, and 0 where it is not positive."""
    result: Floats = np.divide(1, values, out=np.zeros_like(values), where=values > 0)
    return result


def ratio(numerator: NDArray[Any], denominator: NDArray[Any]) -> Floats:
    """Divide, with 0 where the denominator is 0."""
    zeros = np.zeros(np.broadcast_shapes(numerator.shape, denominator.shape))
    result: Floats = np.divide(numerator, denominator, out=zeros, where=denominator != 0)
    return result
