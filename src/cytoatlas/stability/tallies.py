"""Kernels that add one trial on one chunk to the running sums."""

import numpy as np

from cytoatlas.arrays import Bools, Floats, Ints
from cytoatlas.engine.jit import kernel


@kernel
def add_overlaps(
    density: Floats, fitted: Bools, support: Bools, parts: Ints, density_sum: Floats, sums: Floats
) -> None:
    """Add to `sums` by type: the total, what is supported, and squares by part from part -1."""
    for voxel in range(density.shape[0]):
        if not fitted[voxel]:
            continue
        part = 3 + parts[voxel]
        for t in range(density.shape[1]):
            density_sum[voxel, t] += density[voxel, t]
            sums[0, t] += density[voxel, t]
            sums[1, t] += density[voxel, t] * support[voxel, t]
        for t in range(density.shape[1]):
            sums[part, t] += density[voxel, t] * density[voxel, t]


@kernel
def add_halves(first: Floats, second: Floats, fitted: Bools, counts: Ints, moments: Floats) -> None:
    """Count detections (first, second, both), and add n, x, y, xx, yy and xy by type."""
    for voxel in range(first.shape[0]):
        if not fitted[voxel]:
            continue
        for t in range(first.shape[1]):
            x, y = first[voxel, t] > 0, second[voxel, t] > 0
            counts[0, voxel, t] += x
            counts[1, voxel, t] += y
            counts[2, voxel, t] += x & y
        for t in range(first.shape[1]):
            a, b = first[voxel, t], second[voxel, t]
            moments[0, t] += 1
            moments[1, t] += a
            moments[2, t] += b
            moments[3, t] += a * a
            moments[4, t] += b * b
            moments[5, t] += a * b


@kernel
def relative_residuals(density: Floats, product: Floats, squares: Floats, residual: Floats) -> None:
    """Find each voxel's residual from its product and its expression's sum of squares."""
    for voxel in range(density.shape[0]):
        explained = 0.0  # at the optimum, the fit is orthogonal to what it leaves
        for t in range(density.shape[1]):
            explained += density[voxel, t] * product[voxel, t]
        left = 1 - explained / squares[voxel] if squares[voxel] > 0 else 0.0
        residual[voxel] = np.sqrt(max(left, 0.0))
