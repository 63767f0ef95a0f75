"""Keep only the non-zero densities: a voxel has about four."""

import numpy as np
from scipy.sparse import csr_array

from cytoatlas.arrays import Floats, Ints
from cytoatlas.engine.jit import kernel


def compress_rows(dense: Floats) -> tuple[Ints, Ints, Floats]:
    """Return each row's count of non-zero values, and their columns and values in order."""
    counts = np.empty(len(dense), np.int32)
    columns, values = np.empty(dense.size, np.int32), np.empty(dense.size)
    total = _compress(np.ascontiguousarray(dense, np.float64), counts, columns, values)
    return counts, columns[:total].copy(), values[:total].copy()


def as_sparse(dense: Floats) -> csr_array:
    """Return the matrix without its zeros."""
    counts, columns, values = compress_rows(dense)
    return csr_array((values, columns, np.append(0, counts.cumsum())), shape=dense.shape)


@kernel
def _compress(dense: Floats, counts: Ints, columns: Ints, values: Floats) -> int:
    total = 0
    for row in range(dense.shape[0]):
        before = total
        for column in range(dense.shape[1]):
            columns[total], values[total] = column, dense[row, column]
            total += dense[row, column] != 0
        counts[row] = total - before
    return total
