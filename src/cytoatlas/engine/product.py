"""Expression times profiles in float32, which is most of a fit's time.

Collinear profiles would magnify float32's rounding twice over. So the expression is projected
onto orthonormal axes, and taken back to the profiles in float64. The kernel reads the wanted
genes where they lie, and spares the copy into panels that BLAS makes first.
"""

import numpy as np

from cytoatlas.arrays import Floats, Ints
from cytoatlas.engine.jit import as_input, inlined, kernel
from cytoatlas.engine.lanes import WIDTH, aligned_zeros, load, repeated, store, widened

_TILE = 6  # voxels whose sums stay in registers
_VOXEL_BLOCK = 4 * _TILE  # their rows then stay in the second-level cache
_GENE_BLOCK = 448  # one panel of axes then fits the first-level cache
_RIDGE = 1e-10  # keeps dependent profiles factorable; the product is exact whatever it is


class Float32Product:
    """Multiplies by profiles, given as unit (genes, types), their Gram matrix and their lengths."""

    def __init__(self, gene_rows: Floats, gram: Floats, lengths: Floats) -> None:
        n_genes, n_types = gene_rows.shape
        self._triangle = aligned_zeros((n_types, n_types))
        self._triangle[:] = np.linalg.cholesky(gram + _RIDGE * np.eye(n_types), upper=True)
        axes = gene_rows @ np.linalg.inv(self._triangle)
        self._triangle *= lengths
        self._panels = aligned_zeros((n_genes * n_types // WIDTH, WIDTH), np.float32)
        by_panel = axes.reshape(n_genes, -1, WIDTH).transpose(1, 0, 2)
        self._panels.reshape(by_panel.shape)[:] = by_panel

    def __call__(self, expression: Floats, columns: Ints) -> Floats:
        """Return (voxels, types) in float64, from the given columns of the expression."""
        rows = -(-len(expression) // _TILE) * _TILE
        product = aligned_zeros((rows, len(self._triangle)))
        genes = columns.astype(np.uint64)
        _multiply(as_input(expression), genes, self._panels, self._triangle, product)
        return product[: len(expression)]


@kernel
def _multiply(
    expression: Floats, columns: Ints, panels: Floats, triangle: Floats, product: Floats
) -> None:
    n_voxels, n_types = product.shape
    for first in range(0, n_voxels, _VOXEL_BLOCK):
        last = min(first + _VOXEL_BLOCK, n_voxels)
        for start in range(0, columns.size, _GENE_BLOCK):
            stop = min(start + _GENE_BLOCK, columns.size)
            for t in range(0, n_types, WIDTH):
                for voxel in range(first, last, _TILE):
                    _add_tile(expression, columns, panels, product, voxel, t, start, stop)
        for t in range(n_types - WIDTH, -1, -WIDTH):  # in place, so the last types go first
            for voxel in range(first, last, 2):
                a = b = repeated(0.0)
                for axis in range(t + WIDTH):
                    row = load(triangle, axis, t)
                    a = a + product[voxel, axis] * row
                    b = b + product[voxel + 1, axis] * row
                store(product, voxel, t, a)
                store(product, voxel + 1, t, b)


@inlined
def _add_tile(
    expression: Floats,
    columns: Ints,
    panels: Floats,
    product: Floats,
    voxel: int,
    t: int,
    start: int,
    stop: int,
) -> None:
    end = expression.shape[0] - 1  # the last tile repeats the last voxel
    v0, v1, v2 = min(voxel, end), min(voxel + 1, end), min(voxel + 2, end)
    v3, v4, v5 = min(voxel + 3, end), min(voxel + 4, end), min(voxel + 5, end)
    s0 = s1 = s2 = s3 = s4 = s5 = repeated(np.float32(0))
    panel = t // WIDTH * columns.size
    for gene in range(start, stop):
        axes, column = load(panels, panel + gene, 0), columns[np.uint64(gene)]
        s0 = s0 + expression[v0, column] * axes
        s1 = s1 + expression[v1, column] * axes
        s2 = s2 + expression[v2, column] * axes
        s3 = s3 + expression[v3, column] * axes
        s4 = s4 + expression[v4, column] * axes
        s5 = s5 + expression[v5, column] * axes
    for offset, total in enumerate((s0, s1, s2, s3, s4, s5)):
        store(product, voxel + offset, t, load(product, voxel + offset, t) + widened(total))
