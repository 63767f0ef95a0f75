"""Replace some rows of a sparse matrix in one pass. This module loads numba."""

import numpy as np
from scipy.sparse import csr_array

from cytoatlas.arrays import Bools, Floats, Ints
from cytoatlas.engine.jit import kernel


def spliced(old: csr_array, new_column: Ints, new: csr_array, is_new: Bools) -> csr_array:
    """Take some rows from `new`, and the rest from `old` with its columns renumbered."""
    most = old.nnz + new.nnz
    values, columns = np.empty(most, old.dtype), np.empty(most, np.int64)
    starts = np.zeros(len(is_new) + 1, np.int64)
    arrays = *_arrays(old, old.dtype), new_column, *_arrays(new, old.dtype), is_new
    _splice(*arrays, values, columns, starts)
    return csr_array((values[: starts[-1]], columns[: starts[-1]], starts), shape=new.shape)


def _arrays(matrix: csr_array, dtype: np.dtype) -> tuple[Floats, Ints, Ints]:
    """Return its values, columns and starts in set types, so that the kernel compiles once."""
    columns, starts = (np.asarray(part, np.int64) for part in (matrix.indices, matrix.indptr))
    return np.asarray(matrix.data, dtype), columns, starts


@kernel
def _splice(
    old_values: Floats,
    old_columns: Ints,
    old_starts: Ints,
    new_column: Ints,
    new_values: Floats,
    new_columns: Ints,
    new_starts: Ints,
    is_new: Bools,
    values: Floats,
    columns: Ints,
    starts: Ints,
) -> None:
    total = 0
    for row in range(is_new.size):
        if is_new[row]:
            for entry in range(new_starts[row], new_starts[row + 1]):
                values[total], columns[total] = new_values[entry], new_columns[entry]
                total += 1
        else:
            for entry in range(old_starts[row], old_starts[row + 1]):
                values[total], columns[total] = old_values[entry], new_column[old_columns[entry]]
                total += 1
        starts[row + 1] = total
