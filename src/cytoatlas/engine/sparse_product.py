"""Expression times a sparse set of profiles, vectorised over voxels."""

import numpy as np
from scipy.sparse import csr_array

from cytoatlas.arrays import Floats, Ints
from cytoatlas.engine.chunk import Chunk
from cytoatlas.engine.jit import as_input, kernel
from cytoatlas.engine.lanes import WIDTH, aligned_zeros, load, padded, repeated, store, widened


class VoxelTiles:
    """A copy of a chunk in which each gene's values for `WIDTH` voxels lie together."""

    def __init__(self, chunk: Chunk) -> None:
        self._n_genes, filled = len(chunk.filled_columns), as_input(chunk.filled)
        shape = padded(len(filled)) // WIDTH * self._n_genes, WIDTH
        self._tiles = aligned_zeros(shape, filled.dtype)
        _transpose(filled, chunk.filled_columns.astype(np.uint64), self._tiles)

    def add_product(self, profiles: csr_array, product: Floats) -> None:
        """Add the expression times (types, genes) to (voxels, padded types), in float64."""
        sparse = profiles.indptr.astype(np.uint32), profiles.indices.astype(np.uint32)
        sums = np.empty((profiles.shape[0], WIDTH))
        _add_product(self._tiles, self._n_genes, *sparse, profiles.data, sums, product)


@kernel
def _transpose(expression: Floats, columns: Ints, tiles: Floats) -> None:
    for first in range(0, len(expression), WIDTH):
        tile = first // WIDTH * columns.size
        for start in range(0, columns.size, 64):
            for lane in range(min(WIDTH, len(expression) - first)):
                for gene in range(start, min(start + 64, columns.size)):
                    tiles[np.uint64(tile + gene), lane] = expression[first + lane, columns[gene]]


@kernel
def _add_product(
    tiles: Floats,
    n_genes: int,
    starts: Ints,
    genes: Ints,
    values: Floats,
    sums: Floats,
    product: Floats,
) -> None:
    for first in range(0, len(product), WIDTH):
        tile = first // WIDTH * n_genes
        for t in range(len(sums)):
            total = repeated(0.0)
            for entry in range(starts[t], starts[t + 1]):
                total = total + values[entry] * widened(load(tiles, tile + genes[entry], 0))
            store(sums, t, 0, total)
        for lane in range(min(WIDTH, len(product) - first)):
            for t in range(len(sums)):
                product[first + lane, t] += sums[t, lane]
